//! Whether one receiving thread has too much to do, or too little.

use crate::sys;
use std::time::{Duration, Instant};

/// The calls from which one estimate is made.
const WINDOW: u32 = 256;
/// The share of its time that a thread works. One that never waits for a call may still get little more than half, as
/// it shares its core with the callers.
const BUSY: f64 = 0.5;
const IDLE: f64 = 0.2;
/// While callers take turns, a thread starts or ends only after this many windows in a row have called for that.
const PATIENCE: i32 = 4;

#[derive(Debug, PartialEq)]
pub enum Advice {
    Stay,
    Grow,
    Retire,
}

#[derive(Default)]
pub struct Load {
    last_caller: i32,
    calls: u32,
    switches: u32,
    /// The clock and the thread's processor time when the window began.
    since: Option<(Instant, Duration)>,
    /// Windows in a row that were busy, or below zero that were idle.
    streak: i32,
}

impl Load {
    /// True if the last call was another thread's.
    pub fn note(&mut self, caller: i32) -> bool {
        let is_switch: bool = std::mem::replace(&mut self.last_caller, caller) != caller;
        (self.calls, self.switches) = (self.calls + 1, self.switches + u32::from(is_switch));
        is_switch
    }

    /// `None` until a window is full.
    pub fn advice(&mut self) -> Option<Advice> {
        let (now, used) = (self.calls >= WINDOW).then(|| (Instant::now(), sys::thread_time()))?;
        let share = self.since.replace((now, used)).map(|(then, before)| (used - before).div_duration_f64(now - then));
        Some(self.end_window(share.unwrap_or_default()))
    }

    fn end_window(&mut self, share: f64) -> Advice {
        // One caller waits for each reply, so it keeps only one thread busy. A second slows each of its calls.
        let takes_turns: bool = self.switches > WINDOW / 8;
        (self.calls, self.switches) = (0, 0);
        self.streak = match share {
            _ if !takes_turns => -PATIENCE,
            _ if share < IDLE => self.streak.min(0) - 1,
            _ if share > BUSY => self.streak.max(0) + 1,
            _ => 0,
        };
        match self.streak.abs() < PATIENCE {
            true => Advice::Stay,
            false if std::mem::take(&mut self.streak) > 0 => Advice::Grow,
            false => Advice::Retire,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(callers: i32, share: f64) -> Option<Advice> {
        let mut load = Load::default();
        let mut window = || {
            (0..WINDOW as i32).for_each(|call| _ = load.note(call % callers));
            load.end_window(share)
        };
        (0..PATIENCE).map(|_| window()).find(|advice| *advice != Advice::Stay)
    }

    #[test]
    fn only_a_busy_thread_with_several_callers_gets_help() {
        assert_eq!(advice(6, 0.6), Some(Advice::Grow));
        assert_eq!(advice(6, 0.4), None);
        assert_eq!(advice(6, 0.1), Some(Advice::Retire));
    }

    #[test]
    fn one_caller_retires_a_thread_at_once() {
        let mut load = Load::default();
        (0..WINDOW).for_each(|_| _ = load.note(7));
        assert_eq!(load.end_window(0.9), Advice::Retire);
    }
}
