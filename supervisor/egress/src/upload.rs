//! Counts the connections that may still have bytes from the step to pass on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

#[derive(Default)]
pub(crate) struct Uploads(Arc<AtomicUsize>);

/// One such connection, until it is dropped.
pub struct Upload {
    count: Arc<AtomicUsize>,
    is_counted: AtomicBool,
}

impl Uploads {
    pub fn begin(&self) -> Upload {
        let upload = Upload { count: self.0.clone(), is_counted: false.into() };
        upload.resume();
        upload
    }

    pub fn are_under_way(&self) -> bool {
        self.0.load(SeqCst) > 0
    }
}

impl Upload {
    /// While the connection only waits for its host.
    pub(crate) fn pause(&self) {
        if self.is_counted.swap(false, SeqCst) {
            self.count.fetch_sub(1, SeqCst);
        }
    }

    pub(crate) fn resume(&self) {
        if !self.is_counted.swap(true, SeqCst) {
            self.count.fetch_add(1, SeqCst);
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.pause();
    }
}
