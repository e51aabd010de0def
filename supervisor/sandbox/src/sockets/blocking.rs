//! Answers a call that must wait, from another thread.

use crate::call::Call;
use crate::enforcer::Enforcer;
use crate::reply::{CallResult, Reply};
use egress::Tasks;
use std::sync::Arc;
use std::time::Duration;
use undo::handle::errno;

/// How often a wait on a step's behalf looks for a signal.
const SIGNAL_CHECK: Duration = Duration::from_millis(25);

/// A signal interrupts `work` as it would the kernel's own wait.
pub fn later(
    enforcer: &Arc<Enforcer>,
    tasks: &Tasks,
    call: &Call,
    work: impl Future<Output = CallResult> + Send + 'static,
) -> CallResult {
    let (call, enforcer) = (call.clone(), enforcer.clone());
    tasks.spawn(&tasks.runtime().map_err(errno)?, async move {
        let interrupted = async {
            tokio::time::sleep(SIGNAL_CHECK).await;
            while !call.is_interrupted() {
                tokio::time::sleep(SIGNAL_CHECK).await;
            }
        };
        let reply = tokio::select! {
            reply = work => reply,
            () = interrupted => Ok(Reply::Interrupted),
        };
        if let Err(errno) = reply {
            enforcer.end_if_exhausted(errno);
        }
        if !enforcer.is_over() {
            call.answer(reply);
        }
    });
    Ok(Reply::Later)
}
