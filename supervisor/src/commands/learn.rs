//! `learn`.

use super::cli::Learn;
use super::output::print;
use super::running::{given, options, secrets_from};
use crate::error::{Context, Error, Result};
use crate::history::History;
use crate::project::Project;
use crate::run::Runner;
use crate::terminal::say;
use nix::unistd::dup2_stdout;
use policy::plan::Document;
use policy::scope::Scope;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;

pub fn learn(project: &Project, arguments: Learn) -> Result<i32> {
    if let Some(file) = arguments.output.as_ref().filter(|file| file.symlink_metadata().is_ok()) {
        return Err(Error::usage(
            format!("{} exists", file.display()),
            "name a new file, and compare the two with `planlock diff`",
        ));
    }
    let secrets = secrets_from(&arguments.secrets)?;
    let network = given(secrets.iter().flatten().flat_map(|secret| secret.hosts.clone()).collect());
    let scope = Scope { env: given(arguments.env), secrets, network, ..Scope::default() };
    say(
        "learn runs this command with wide rights: it can read and write your files and reach any host. Use it only on a command that you trust.",
    );
    let (output, errors, stream) = (std::io::stdout(), std::io::stderr(), "standard output".as_ref());
    let original = output.as_fd().try_clone_to_owned().at("copy", stream)?;
    // Standard output is for the draft alone, unless the draft goes to a file.
    if arguments.output.is_none() {
        dup2_stdout(&errors).at("redirect", stream)?;
    }
    let learned = Runner::new(project, &options(true)).learn(scope, &arguments.command);
    dup2_stdout(&original).at("restore", stream)?;
    let (report, draft) = learned?;
    // The report lists no change to git's own folder or to a cache.
    if !arguments.keep {
        History::of(project).undo(&report.run_id, true)?;
    }
    if !arguments.keep && !report.changes.is_empty() {
        say("the command's changes were put back, so that the draft can make them; --keep leaves them");
    }
    draft.flagged.iter().for_each(|line| say(&format!("flagged, and not granted: the command {line}")));
    let document = Document::from_plan(&draft.plan)?;
    match &arguments.output {
        Some(file) => {
            File::create_new(file).and_then(|mut new| new.write_all(document.text().as_bytes())).at("write", file)?
        }
        None => print(document.text()),
    }
    if report.exit_code != 0 {
        say(&format!(
            "the command ended with status {}, so the draft may lack what it would have needed next",
            report.exit_code
        ));
    }
    Ok(report.exit_code)
}
