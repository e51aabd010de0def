//! Runs a suite as libtest would, but counts a test that cannot run here as ignored.
//!
//! A suite has `harness = false` in the manifest, and starts with:
//!
//! ```text
//! #[macro_use]
//! extern crate integration_tests;
//! use integration_tests::harness::main;
//! ```

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::cell::RefCell;
use std::process::ExitCode;

#[doc(hidden)]
pub use inventory::submit;

/// What `#[test]` registers.
pub struct Test {
    pub path: &'static str,
    pub run: fn(),
}

inventory::collect!(Test);

thread_local! {
    /// Why parts of this thread's test did not run. `None` on any other thread.
    static SKIPPED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

pub fn main() -> ExitCode {
    // planlock warns of a descriptor that it drops, so none that the test runner leaks may reach it.
    // SAFETY: the call only sets flags.
    #[allow(unsafe_code)]
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC)
    };
    let mut trials: Vec<Trial> = inventory::iter::<Test>.into_iter().map(trial).collect();
    assert!(!trials.is_empty(), "no test is registered; the suite needs `#[macro_use] extern crate integration_tests`");
    trials.sort_by(|one, other| one.name().cmp(other.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Says that the test, or a part of it, cannot run here. Unless the rest fails, it is ignored. In CI it fails.
#[track_caller]
pub fn cannot_run(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "this test cannot run: {why}");
    let is_recorded = SKIPPED.with_borrow_mut(|reasons| reasons.as_mut().map(|all| all.push(why.to_owned())).is_some());
    assert!(is_recorded, "only a test's own thread, under this harness, can skip: {why}");
}

fn trial(test: &'static Test) -> Trial {
    let name = test.path.split_once("::").map_or(test.path, |(_suite, name)| name);
    Trial::ignorable_test(name, move || {
        // A thread of its own, so that a panic's message names the test.
        let thread = std::thread::Builder::new().name(name.to_owned()).spawn(|| {
            SKIPPED.set(Some(Vec::new()));
            (test.run)();
            SKIPPED.take().unwrap_or_default()
        })?;
        let mut reasons = thread.join().map_err(|panic| match panic.downcast::<String>() {
            Ok(message) => Failed::from(message),
            Err(_) => Failed::from("it panicked; the message is above"),
        })?;
        reasons.sort();
        reasons.dedup();
        Ok(if reasons.is_empty() { Completion::Completed } else { Completion::ignored_with(reasons.join("; ")) })
    })
}
