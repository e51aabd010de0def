//! `scope.limits`: those that the kernel keeps, and those that are measured while a step runs.

use crate::ending::{Ending, Limit};
use crate::process::Tree;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use policy::scope::Limits;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub const TICK: Duration = Duration::from_millis(100);

/// Resource, soft limit and hard limit, for the step's `setrlimit`. The first call raises planlock's own `RLIMIT_NOFILE`.
pub fn for_kernel(limits: Limits) -> Vec<(i32, u64, u64)> {
    // The broker needs several descriptors for each of the step's, but the step keeps the limit that it was given.
    static OPEN_FILES: OnceLock<Option<(u64, u64)>> = OnceLock::new();
    let open_files = OPEN_FILES.get_or_init(|| {
        getrlimit(Resource::RLIMIT_NOFILE)
            .ok()
            .filter(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, *hard, *hard).is_ok())
    });
    let in_bytes = [(Resource::RLIMIT_DATA, limits.memory_mb), (Resource::RLIMIT_FSIZE, limits.file_mb)]
        .into_iter()
        .filter_map(|(resource, megabytes)| {
            let bytes = megabytes?.get().saturating_mul(1 << 20).min(getrlimit(resource).ok()?.1);
            Some((resource as i32, bytes, bytes))
        });
    // A core dump would be written by the kernel, past the witness.
    let no_cores = (Resource::RLIMIT_CORE as i32, 0, 0);
    in_bytes
        .chain(open_files.map(|(soft, hard)| (Resource::RLIMIT_NOFILE as i32, soft, hard)))
        .chain([no_cores])
        .collect()
}

pub struct Meter {
    limits: Limits,
    tree: Tree,
    memory_measured: Instant,
}

impl Meter {
    pub fn new(limits: Limits, tree: Tree) -> Self {
        Self { limits, tree, memory_measured: Instant::now() }
    }

    pub fn needs_ticks(&self) -> bool {
        self.limits.seconds.is_some() || self.limits.memory_mb.is_some()
    }

    pub fn check_time(&self, running_time: Duration) -> Option<Ending> {
        self.limits.seconds.filter(|most| running_time.as_secs() >= most.get()).map(Limit::Seconds).map(Ending::Limit)
    }

    /// `RLIMIT_DATA` bounds each process. This bounds their sum.
    pub fn check_memory(&mut self) -> Option<Ending> {
        let most = self.limits.memory_mb.filter(|_| self.memory_measured.elapsed() >= TICK)?;
        self.memory_measured = Instant::now();
        match self.tree.memory() {
            Ok(bytes) => (bytes >> 20 > most.get()).then_some(Ending::Limit(Limit::MemoryMb(most))),
            Err(errno) => Some(Ending::Broken(format!("the step's memory could not be measured: {errno}"))),
        }
    }

    /// The kernel enforces `RLIMIT_FSIZE` with SIGXFSZ.
    pub fn ending_for(&self, status: i32) -> Ending {
        let hit = self.limits.file_mb.filter(|_| status == 128 + libc::SIGXFSZ);
        hit.map_or(Ending::Exited(status), |most| Ending::Limit(Limit::FileMb(most)))
    }
}
