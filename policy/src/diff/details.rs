//! What a reviewer approves that the diff's own lines leave out.

use super::content;
use super::lines::{answer_line, criterion_line, roadmap_line, widening_line};
use crate::plan::{Action, Plan, Step, StepIds};
use crate::scope::entries;
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use std::time::Instant;

/// Gives the text that a step's target holds now, or says why it is not to be compared.
pub type ReadTarget<'a> = &'a mut dyn FnMut(&str) -> Result<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Starts with planlock's own words.
    Field(String),
    /// One line of the value that the last field announced.
    Quoted(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    /// For each added step and then each changed one, which is the order of the diff's first lines.
    pub steps: Vec<Vec<Detail>>,
    pub plan: Vec<Detail>,
}

impl Details {
    /// `ids` are those of the diff that is shown. `deadline` bounds the search for short content diffs.
    pub fn new(old: Option<&Plan>, new: &Plan, ids: &StepIds, read: ReadTarget<'_>, deadline: Instant) -> Self {
        let (before, after) = (old.map(by_id).unwrap_or_default(), by_id(new));
        let steps = ids.added.iter().chain(&ids.changed).map(|id| {
            let Some((index, step)) = after.get(id.as_str()) else { return Vec::new() };
            let before = before.get(id.as_str()).map(|(_, step)| *step);
            let mut details = vec![Detail::Field(format!("justification: {}", step.justification))];
            details.extend(serde_json::json!(step.kind).as_str().map(|kind| Detail::Field(format!("kind: {kind}"))));
            if old.is_some() && before.is_none() {
                details.push(Detail::Field(format!("position: {} of {}", index + 1, new.steps.len())));
            }
            details.extend(content_of(before, step, read, deadline));
            details
        });
        Self { steps: steps.collect(), plan: of_plan(old, new) }
    }
}

fn by_id(plan: &Plan) -> HashMap<&str, (usize, &Step)> {
    plan.steps.iter().enumerate().map(|(index, step)| (step.id.as_str(), (index, step))).collect()
}

fn content_of(before: Option<&Step>, step: &Step, read: ReadTarget<'_>, deadline: Instant) -> Vec<Detail> {
    let Some(text) = &step.content else { return Vec::new() };
    // Text that was approved for one file has not been approved for another.
    let same_write = before.filter(|before| before.action == step.action && before.target == step.target);
    let against = |what: &str, old: &str| match old == text {
        true => (format!("content: the same as {what}"), Vec::new()),
        false => (format!("content, against {what}:"), content::changes(old, text, deadline)),
    };
    let (heading, lines) = match same_write.and_then(|before| before.content.as_ref()) {
        Some(old) => against("the earlier version of this step", old),
        None if text.is_empty() && step.action == Action::Create => ("content: empty".to_owned(), Vec::new()),
        None if step.action == Action::Create => ("content:".to_owned(), content::whole(text)),
        None => match read(&step.target) {
            Ok(old) => against("the file in the workspace", &old),
            Err(why) => (format!("content, in full ({why}):"), content::whole(text)),
        },
    };
    [Detail::Field(heading)].into_iter().chain(lines.into_iter().map(Detail::Quoted)).collect()
}

fn of_plan(old: Option<&Plan>, new: &Plan) -> Vec<Detail> {
    let Some(old) = old else { return vec![Detail::Field(format!("runId: {}", new.run_id))] };
    let renamed = (old.run_id != new.run_id).then(|| Detail::Field(format!("runId: {} -> {}", old.run_id, new.run_id)));
    let lists = [
        unexplained("scope.profiles", entries(&old.scope.profiles), entries(&new.scope.profiles), String::clone),
        unexplained("widens", &old.widens, &new.widens, widening_line),
        unexplained("acceptance", &old.acceptance, &new.acceptance, criterion_line),
        unexplained("roadmap", old.roadmap.as_slice(), new.roadmap.as_slice(), roadmap_line),
        unexplained("answers", &old.answers, &new.answers, answer_line),
    ];
    renamed.into_iter().chain(lists.into_iter().flatten()).collect()
}

/// The whole list, if its `+` and `-` lines do not tell how it changed. They cannot show a new order, an entry that
/// goes ahead of an old one, or two values that read alike.
fn unexplained<T: PartialEq + Serialize>(key: &str, old: &[T], new: &[T], line: fn(&T) -> String) -> Vec<Detail> {
    let lines: HashSet<String> = new.iter().map(line).collect();
    let kept: Vec<&T> = old.iter().filter(|entry| lines.contains(&line(entry))).collect();
    if new.iter().take(kept.len()).eq(kept) {
        return Vec::new();
    }
    let entries = new.iter().map(|entry| Detail::Quoted(serde_json::json!(entry).to_string()));
    [Detail::Field(format!("{key}, in full and in order:"))].into_iter().chain(entries).collect()
}
