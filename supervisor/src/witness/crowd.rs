//! Tells when more threads are calling at once than there are CPUs.
//!
//! Handing the CPU straight over suits a lone caller. It draws a crowd onto the witness's CPU, and leaves the others
//! idle.

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

/// Calls between two verdicts.
const WINDOW: u32 = 128;
/// The turns among them that make a crowd. Half as many keep it.
const ENOUGH: u32 = 32;
const MOST_RECENT: usize = 1024;

pub struct Crowd {
    cpus: usize,
    /// Recent callers, the latest first.
    recent: Vec<i32>,
    calls: u32,
    /// Calls by a thread that has seen others fill every CPU since its last.
    turns: u32,
    has_come: bool,
}

impl Crowd {
    fn new(cpus: usize) -> Self {
        Self { cpus, recent: Vec::new(), calls: 0, turns: 0, has_come: false }
    }

    /// For the CPUs that this thread may use, which the step began with too.
    pub fn here() -> Self {
        let count = |set: CpuSet| (0..CpuSet::count()).filter(|cpu| set.is_set(*cpu) == Ok(true)).count();
        Self::new(sched_getaffinity(Pid::from_raw(0)).map_or(usize::MAX, count))
    }

    /// Counts a call. Returns whether there is a crowd, if that has just changed.
    pub fn count(&mut self, thread: i32) -> Option<bool> {
        match self.recent.iter().position(|known| *known == thread) {
            Some(others_since) => {
                self.recent[..=others_since].rotate_right(1);
                self.turns += u32::from(others_since >= self.cpus);
            }
            // A first call is no turn, or a script's one program after another would pass for a crowd.
            None => {
                self.recent.truncate(MOST_RECENT - 1);
                self.recent.insert(0, thread);
            }
        }
        self.calls += 1;
        if self.calls < WINDOW {
            return None;
        }
        let is_here = self.turns >= if self.has_come { ENOUGH / 2 } else { ENOUGH };
        (self.calls, self.turns) = (0, 0);
        (std::mem::replace(&mut self.has_come, is_here) != is_here).then_some(is_here)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(crowd: &mut Crowd, threads: impl Iterator<Item = i32>) -> Vec<bool> {
        threads.take(10_000).filter_map(|thread| crowd.count(thread)).collect()
    }

    #[test]
    fn a_crowd_is_more_callers_than_cpus_and_is_seen_to_leave() {
        let mut crowd = Crowd::new(4);
        assert!(changes(&mut crowd, (1..=4).cycle()).is_empty());
        assert_eq!(changes(&mut crowd, (1..=5).cycle()), [true]);
        assert_eq!(changes(&mut crowd, std::iter::repeat(1)), [false]);
    }

    #[test]
    fn one_program_after_another_is_no_crowd() {
        let (shell, mut crowd) = (1, Crowd::new(2));
        assert!(changes(&mut crowd, (2..).flat_map(|child| [shell, child, child])).is_empty());
        assert_eq!(crowd.recent.len(), MOST_RECENT);
    }

    #[test]
    fn a_few_quiet_threads_do_not_slow_a_busy_one() {
        let threads = (0..).map(|call| if call % 20 == 0 { 2 + call / 20 % 8 } else { 1 });
        assert!(changes(&mut Crowd::new(2), threads).is_empty());
    }
}
