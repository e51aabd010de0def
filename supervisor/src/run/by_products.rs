//! Removes what a run may make and may not keep, and says how to keep it next time.

use super::agreement::Agreement;
use super::recorder::Recorder;
use crate::error::{Context, Result};
use crate::user::quoted;
use policy::files::by_products::entries_to_keep;
use policy::report::Event;
use std::path::{Path, PathBuf};
use undo::{Plan, Restorer};

const MOST_NAMED: usize = 5;

/// Whatever it removes from the workspace, `recover` can give back.
pub fn remove(agreement: &Agreement, recorder: &mut Recorder) -> Result<()> {
    let mut tops: Vec<(PathBuf, bool)> = Vec::new();
    for path in std::mem::take(&mut recorder.by_products) {
        let is_beneath = tops.last().is_some_and(|(top, _)| path.starts_with(top));
        if let Some(about) = path.symlink_metadata().ok().filter(|_| !is_beneath) {
            tops.push((path, about.is_dir()));
        }
    }
    if tops.is_empty() {
        return Ok(());
    }
    let mut log = recorder.undo();
    let plan = Plan::for_new_names(&log, tops.iter().map(|(path, _)| path.as_path()));
    Restorer::begin(&mut log, plan).pause().at("remove the by-products in", &agreement.workdir().root)?;
    drop(log);
    let recover = format!("; to have them now: planlock recover {} --to DIR", recorder.folder.name());
    recorder.record(Event::Warned { warning: sentence("by-products", &tops, agreement) + &recover });
    Ok(())
}

/// `mentions` is false for a run that is undone, where they are nobody's concern.
pub fn remove_temporary_names(agreement: &Agreement, recorder: &mut Recorder, mentions: bool) {
    let removed = recorder.temporary_names().remove_all().at("remove all that the run made in", Path::new("/tmp"));
    match removed {
        Ok(names) if names.is_empty() || !mentions => {}
        Ok(names) => recorder.record(Event::Warned { warning: sentence("temporary files", &names, agreement) }),
        Err(error) => recorder.record(Event::Warned { warning: error.problem }),
    }
}

fn sentence(kind: &str, names: &[(PathBuf, bool)], agreement: &Agreement) -> String {
    let places = agreement.grants.places();
    let spell = |(path, is_folder): &(PathBuf, bool)| places.spell(path) + if *is_folder { "/" } else { "" };
    let mut shown: String = names.iter().take(MOST_NAMED).map(spell).collect::<Vec<_>>().join(", ");
    if names.len() > MOST_NAMED {
        shown += &format!(" and {} more", names.len() - MOST_NAMED);
    }
    let entries: Vec<String> = entries_to_keep(places, names);
    let how: String = match agreement.file {
        Some(_) => format!("add {} to scope.write", entries.join(", ")),
        None => entries.iter().map(|entry| format!("--write {}", quoted(entry))).collect::<Vec<_>>().join(" "),
    };
    format!("{kind} were removed when the run ended: {shown}; to keep them: {how}")
}
