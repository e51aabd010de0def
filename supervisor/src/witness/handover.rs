//! Keeps a thread that gets one descriptor after another on the witness's CPU.
//!
//! The kernel hands the CPU straight over for every answer but a descriptor. For that it wakes the caller on an idle
//! CPU, and the two then chase each other, which costs more than the call. So the caller is tied to this CPU while
//! it takes the descriptor, and untied before its call returns.

use super::call::Call;
use crate::sys::Reply;
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;
use std::os::fd::AsRawFd;

/// This many descriptors in a row, for one thread, go the usual way.
const BURST: u32 = 16;
/// So does one in this many, which lets the scheduler leave a CPU that has become busy.
const RETHINK: u32 = 128;
const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Default)]
pub struct Handover {
    thread: i32,
    in_a_row: u32,
    /// The one CPU that the witness is tied to, and those that it had before.
    tied: Option<(usize, CpuSet)>,
}

impl Handover {
    /// In a burst, gives the caller the descriptor at once, and turns the reply into its number.
    pub fn hasten(&mut self, call: &Call, reply: Reply) -> Reply {
        if call.thread() != self.thread {
            self.end_burst();
            self.thread = call.thread();
        }
        let Reply::Descriptor { fd, close_on_exec } = &reply else { return reply };
        self.in_a_row = self.in_a_row.wrapping_add(1);
        if self.in_a_row <= BURST || self.in_a_row.is_multiple_of(RETHINK) || !call.listener.hands_cpu_over() {
            self.untie();
            return reply;
        }
        let caller = Pid::from_raw(call.thread());
        let Some(own_cpus) = self.tie_to_witness(caller) else { return reply };
        let added = call.listener.add(call.notification.id, fd.as_raw_fd(), *close_on_exec, 0);
        // It fails only if the caller has gone, or if the kernel has given it other CPUs meanwhile.
        let _ = sched_setaffinity(caller, &own_cpus);
        added.map_or_else(Reply::Error, |number| Reply::Value(number.into()))
    }

    /// Call before the witness may start a busy thread, which would inherit its one CPU.
    pub fn end_burst(&mut self) {
        self.in_a_row = 0;
        self.untie();
    }

    fn untie(&mut self) {
        if let Some((_, before)) = self.tied.take() {
            let _ = sched_setaffinity(THIS_THREAD, &before);
        }
    }

    /// Returns the CPUs that the caller had, unless it may not run here or can run nowhere else.
    fn tie_to_witness(&mut self, caller: Pid) -> Option<CpuSet> {
        if self.tied.is_none() {
            let (cpu, before) = (sched_getcpu().ok()?, sched_getaffinity(THIS_THREAD).ok()?);
            sched_setaffinity(THIS_THREAD, &only(cpu)).ok()?;
            self.tied = Some((cpu, before));
        }
        let (cpu, before) = (self.tied?.0, sched_getaffinity(caller).ok()?);
        (before.is_set(cpu) == Ok(true) && before != only(cpu) && sched_setaffinity(caller, &only(cpu)).is_ok())
            .then_some(before)
    }
}

/// Empty, which the kernel refuses, for a number past the set's size.
fn only(cpu: usize) -> CpuSet {
    let mut set = CpuSet::new();
    let _ = set.set(cpu);
    set
}
