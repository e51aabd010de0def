//! Tells when more threads are calling at once than there are CPUs.
//!
//! `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP` suits a lone caller. It draws many callers onto the witness's CPU, and leaves
//! the other CPUs idle.

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

/// Calls between two decisions.
const WINDOW: u32 = 128;
/// The turns among them that count as contention. Half as many keep it.
const ENOUGH: u32 = 32;
const MOST_RECENT: usize = 1024;

pub struct Contention {
    cpus: usize,
    /// Recent callers, the latest first.
    recent: Vec<i32>,
    calls: u32,
    /// Calls by a thread that has seen others fill every CPU since its last.
    turns: u32,
    is_present: bool,
}

impl Contention {
    fn new(cpus: usize) -> Self {
        Self { cpus, recent: Vec::new(), calls: 0, turns: 0, is_present: false }
    }

    /// For the CPUs that this thread may use, which the step began with too.
    pub fn here() -> Self {
        let count = |set: CpuSet| (0..CpuSet::count()).filter(|cpu| set.is_set(*cpu) == Ok(true)).count();
        Self::new(sched_getaffinity(Pid::from_raw(0)).map_or(usize::MAX, count))
    }

    /// Counts a call. Returns whether there is contention, if that has just changed.
    pub fn count(&mut self, thread: i32) -> Option<bool> {
        match self.recent.iter().position(|known| *known == thread) {
            Some(others_since) => {
                self.recent[..=others_since].rotate_right(1);
                self.turns += u32::from(others_since >= self.cpus);
            }
            // A first call is no turn, or a script's one program after another would pass for contention.
            None => {
                self.recent.truncate(MOST_RECENT - 1);
                self.recent.insert(0, thread);
            }
        }
        self.calls += 1;
        if self.calls < WINDOW {
            return None;
        }
        let now = self.turns >= if self.is_present { ENOUGH / 2 } else { ENOUGH };
        (self.calls, self.turns) = (0, 0);
        (std::mem::replace(&mut self.is_present, now) != now).then_some(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(contention: &mut Contention, threads: impl Iterator<Item = i32>) -> Vec<bool> {
        threads.take(10_000).filter_map(|thread| contention.count(thread)).collect()
    }

    #[test]
    fn contention_is_more_callers_than_cpus_and_is_seen_to_end() {
        let mut contention = Contention::new(4);
        assert!(changes(&mut contention, (1..=4).cycle()).is_empty());
        assert_eq!(changes(&mut contention, (1..=5).cycle()), [true]);
        assert_eq!(changes(&mut contention, std::iter::repeat(1)), [false]);
    }

    #[test]
    fn one_program_after_another_is_no_contention() {
        let (shell, mut contention) = (1, Contention::new(2));
        assert!(changes(&mut contention, (2..).flat_map(|child| [shell, child, child])).is_empty());
        assert_eq!(contention.recent.len(), MOST_RECENT);
    }

    #[test]
    fn a_few_quiet_threads_do_not_slow_a_busy_one() {
        let threads = (0..).map(|call| if call % 20 == 0 { 2 + call / 20 % 8 } else { 1 });
        assert!(changes(&mut Contention::new(2), threads).is_empty());
    }
}
