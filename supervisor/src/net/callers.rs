//! Who made a connection. The relay may have to name a caller that has gone, so it is read for every one.

use super::lock;
use crate::witness::call::Call;
use policy::attempt::Caller;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Bounds how long a changed process title, or a reused id, keeps the old name in a report.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct LastCaller(Mutex<Option<(i32, Instant, Caller)>>);

impl LastCaller {
    pub fn of(&self, call: &Call) -> Caller {
        let mut last = lock(&self.0);
        last.take_if(|(thread, read_at, _)| *thread != call.thread() || read_at.elapsed() > FRESH);
        last.get_or_insert_with(|| (call.thread(), Instant::now(), call.caller())).2.clone()
    }

    /// For every new program.
    pub fn forget(&self) {
        lock(&self.0).take();
    }
}
