//! Runs a command from your own program, lets it write only to `out/`, and prints what it did.
//!
//! ```sh
//! cargo run --example confine -- sh -c 'date > out/today'
//! ```

use std::ffi::OsString;
use supervisor::{Error, Options, Scope, Workspace};

fn main() {
    std::process::exit(confine().unwrap_or_else(|error| {
        eprintln!("{error}");
        error.exit_code
    }))
}

fn confine() -> Result<i32, Error> {
    let command: Vec<OsString> = std::env::args_os().skip(1).collect();
    let scope = Scope { write: Some(vec!["out/".to_owned()]), ..Scope::default() };
    let mut options = Options::default();
    options.unattended = true;

    let report = Workspace::open(".".as_ref())?.wrap(scope, &command, &options)?;

    // A step chooses these texts, so they are printed escaped.
    report.changes.iter().for_each(|change| println!("{} {:?}", change.change, change.path));
    report.blocking.iter().for_each(|reason| println!("blocked: {reason:?}"));
    println!("result: {}", report.result);
    Ok(report.exit_code)
}
