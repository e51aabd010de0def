//! `undo` and `recover`.

use super::output::warn;
use crate::error::{Result, exit};
use crate::history::{self, History};
use crate::project::Project;
use crate::terminal::say;
use policy::render;
use policy::report::{Report, UndoReport};
use policy::text::count;
use std::path::Path;

pub fn undo(project: &Project, id: &str, force: bool) -> Result<i32> {
    let history = History::of(project);
    let report: Report = history.undo(id, force)?;
    let outcome: UndoReport = report.undo.clone().unwrap_or_default();
    warn(&Report { warnings: outcome.warnings(), ..Report::default() });
    let earlier: Vec<String> = history.earlier_changes(id)?;
    let name: String =
        if earlier.is_empty() { id.to_owned() } else { format!("attempt {} of {}", report.attempt, report.run_id) };
    match outcome.total {
        0 => say(&format!("the files are as they were before {name}")),
        _ => say(&format!("undid {name}, except as the warnings say")),
    }
    for attempt in earlier {
        say(&format!("an earlier attempt's changes are still in place; take them back with: planlock undo {attempt}"));
    }
    render::recovery(&report).iter().for_each(|line| say(line));
    Ok(exit::PASSED)
}

pub fn recover(project: &Project, id: &str, to: &Path) -> Result<i32> {
    match history::recover(project, id, to)? {
        0 => say(&format!("nothing of {id} was replaced or removed")),
        written => say(&format!("recovered {} into {}", count(written, "file"), to.display())),
    }
    Ok(exit::PASSED)
}
