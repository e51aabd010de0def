//! Runs a plan in another planlock process, so that no step holds the protocol's streams.

use super::reply::Reply;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::path::Path;
use std::process::Stdio;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

/// How much of the end of each stream an agent gets.
const MOST_BYTES: usize = 16 << 10;

/// A run that nobody waits for is told to end, which lets it close its record.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // There is an id only until the child is reaped, so it is never another process's.
        let _ = self.0.id().map(|id| kill(Pid::from_raw(id as i32), Signal::SIGTERM));
    }
}

pub async fn run(workspace: &Path, command: &str, plan: &Path, cancelled: impl Future<Output = ()>) -> Reply {
    let plan = plan.strip_prefix(workspace).unwrap_or(plan);
    tokio::select! {
        ran = capture(workspace, command, plan) => ran.map_err(|error| format!("cannot run planlock: {error}"))?,
        () = cancelled => Err("the run was cancelled".to_owned()),
    }
}

async fn capture(workspace: &Path, command: &str, plan: &Path) -> std::io::Result<Reply> {
    let mut planlock = Command::new(std::env::current_exe()?);
    planlock.args([command, "--unattended", "--"]).arg(plan).current_dir(workspace);
    let mut running = Running(planlock.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?);
    let (output, errors) = (end_of(running.0.stdout.take()), end_of(running.0.stderr.take()));
    let (output, errors, status) = tokio::try_join!(output, errors, running.0.wait())?;
    let text = format!("{status}\n--- standard output\n{output}\n--- standard error\n{errors}");
    Ok(if status.success() { Ok(text) } else { Err(text) })
}

async fn end_of(stream: Option<impl AsyncRead + Unpin>) -> std::io::Result<String> {
    let mut stream = stream.expect("the stream is piped");
    let (mut kept, mut dropped) = (Vec::with_capacity(4 * MOST_BYTES), 0);
    while stream.read_buf(&mut kept).await? > 0 {
        dropped += kept.drain(..kept.len().saturating_sub(MOST_BYTES)).len();
    }
    let notice = if dropped > 0 { format!("[{dropped} earlier bytes are left out]\n") } else { String::new() };
    Ok(notice + &String::from_utf8_lossy(&kept))
}
