//! Where reports go: standard output, `--report` files, and GitHub's job summary.

use super::cli::ReportFiles;
use crate::error::{Context, Error, Result};
use crate::terminal::{say, wants_colour};
use crate::workspace::Workspace;
use policy::render::{self, Format, Options};
use policy::report::Report;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// A reader that has gone, as after `| head`, is no error.
pub fn print(text: &str) {
    let mut output = std::io::stdout().lock();
    let _ = output.write_all(text.as_bytes()).and_then(|()| output.flush());
}

pub fn summarize(report: &Report) {
    let _ = std::io::stderr().write_all(render::summary(report, wants_colour(&std::io::stderr())).as_bytes());
}

pub fn stored_report(workspace: &Workspace, id: &str, format: &str, notes: bool) -> Result<String> {
    let run = workspace.store.find_run(id)?;
    let format = format.parse().map_err(|_| {
        Error::usage(
            format!("there is no report format {format:?}"),
            format!("use one of: {}", Format::NAMES.join(", ")),
        )
    })?;
    Ok(render::render(
        &run.report()?,
        format,
        Options { colour: wants_colour(&std::io::stdout()), notes, patch: run.shown_patch().as_deref() },
    ))
}

/// Report files, checked before anything runs.
pub struct Destinations(Vec<(PathBuf, Format)>);

impl Destinations {
    pub fn new(files: &ReportFiles) -> Result<Self> {
        let check = |file: &PathBuf| {
            let format = Format::from_extension(&file.to_string_lossy());
            let format = format.ok_or_else(|| {
                Error::usage(
                    format!("--report {}: the extension names no format", file.display()),
                    "use .txt, .yaml, .json, .md, .sarif, .xml or .html",
                )
            })?;
            let path = std::path::absolute(file).at("find", file)?;
            let folder = path
                .parent()
                .map(crate::paths::real)
                .filter(|_| !path.is_dir())
                .filter(|folder| folder.ancestors().find(|above| above.exists()).is_some_and(Path::is_dir));
            let folder = folder.ok_or_else(|| {
                Error::usage(
                    format!("--report {}: no file can be made there", file.display()),
                    "name a file in a folder",
                )
            })?;
            Ok((folder.join(path.file_name().unwrap_or_default()), format))
        };
        files.files.iter().map(check).collect::<Result<_>>().map(Self)
    }

    /// A report that cannot be written is said, and fails only a run that had passed.
    pub fn write(&self, workspace: &Workspace, report: &Report) -> i32 {
        let patch = self
            .0
            .iter()
            .any(|(_, format)| *format == Format::Html)
            .then(|| {
                workspace.store.find_run(&report.run_id).ok().filter(|run| run.attempt == report.attempt)?.shown_patch()
            })
            .flatten();
        let mut exit_code = report.exit_code;
        for (file, format) in &self.0 {
            if let Err(error) = replace(
                file,
                &render::render(report, *format, Options { patch: patch.as_deref(), ..Options::default() }),
            )
            .at("write", file)
            {
                say(&error.problem);
                exit_code = exit_code.max(error.exit_code);
            }
        }
        tell_github(report);
        exit_code
    }
}

/// A step may have left a link where the report goes, so none is followed.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    if crate::paths::real(folder) != folder {
        return Err(std::io::Error::other("a link now stands in its path"));
    }
    std::fs::create_dir_all(folder)?;
    crate::state::or_absent(std::fs::remove_file(file))?;
    File::create_new(file)?.write_all(text.as_bytes())
}

fn tell_github(report: &Report) {
    if std::env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
        return;
    }
    // The runner reads commands from either stream, and only at the start of a line.
    let annotations = render::github_annotations(report);
    if !annotations.is_empty() {
        let _ = write!(std::io::stderr(), "\n{annotations}");
    }
    if let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from) {
        let summary = render::render(report, Format::Markdown, Options::default());
        let written =
            File::options().create(true).append(true).open(&file).and_then(|mut file| writeln!(file, "{summary}"));
        let _ = written.at("write", &file).inspect_err(|error| say(&error.problem));
    }
}
