//! Runs a command that may write `out/` and `../scratch/`, refusing each attempt and letting it go on, so that a race is really run.

use supervisor::{Error, Options, Scope, Workspace};

fn main() -> Result<(), Error> {
    let mut options = Options::default();
    (options.unattended, options.keep_going) = (true, true);
    let scope = Scope { write: Some(vec!["out/".to_owned(), "../scratch/".to_owned()]), ..Scope::default() };
    let command: Vec<_> = std::env::args_os().skip(1).collect();
    std::process::exit(Workspace::open(".".as_ref())?.wrap(scope, &command, &options)?.exit_code)
}
