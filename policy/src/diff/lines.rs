//! A line for each step and setting that differs.

use crate::plan::{Action, Answer, Criterion, IntendedWidening, Plan, Roadmap, Step, StepIds};
use crate::scope::Scope;
use crate::text::{count, printable};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlanDiff {
    pub ids: StepIds,
    /// Each starts with `+` (added), `~` (changed), `-` (removed) or `>` (moved).
    /// The added steps come first and then the changed ones, each in the order of `ids`.
    pub lines: Vec<String>,
}

impl PlanDiff {
    /// With no old version, everything is added.
    pub fn new(old: Option<&Plan>, new: &Plan) -> Self {
        let empty = Plan::default();
        let mut diff = Self::default();
        diff.steps(&old.unwrap_or(&empty).steps, &new.steps);
        diff.settings(&settings(old.unwrap_or(&empty)), &settings(new));
        diff.lines = diff.lines.iter().map(|line| printable(line)).collect();
        diff
    }

    /// How a claimed `planDiff` differs from the truth; empty if it is honest.
    pub fn false_claims(&self, claim: &StepIds) -> Vec<String> {
        let lists = [
            ("added", &claim.added, &self.ids.added),
            ("changed", &claim.changed, &self.ids.changed),
            ("removed", &claim.removed, &self.ids.removed),
        ];
        let mut wrong = Vec::new();
        for (word, claimed, actual) in lists {
            let (claimed_set, actual_set): (HashSet<&String>, HashSet<&String>) =
                (claimed.iter().collect(), actual.iter().collect());
            wrong.extend(
                actual
                    .iter()
                    .filter(|id| !claimed_set.contains(id))
                    .map(|id| format!("planDiff omits that {id} is {word}")),
            );
            wrong.extend(
                claimed
                    .iter()
                    .filter(|id| !actual_set.contains(id))
                    .map(|id| format!("planDiff claims that {id} is {word}, but it is not")),
            );
        }
        wrong
    }

    fn steps(&mut self, old: &[Step], new: &[Step]) {
        let old_index: HashMap<&str, usize> =
            old.iter().enumerate().map(|(index, step)| (step.id.as_str(), index)).collect();
        let new_ids: HashSet<&str> = new.iter().map(|step| step.id.as_str()).collect();
        let kept: Vec<(usize, usize)> =
            new.iter().enumerate().filter_map(|(now, step)| Some((*old_index.get(step.id.as_str())?, now))).collect();

        for step in new.iter().filter(|step| !old_index.contains_key(step.id.as_str())) {
            self.ids.added.push(step.id.clone());
            let details = details(None, step);
            self.lines.push(format!("+ [{}] {}{details}", step.id, summary(step)));
        }
        for (before, after) in
            kept.iter().map(|(then, now)| (&old[*then], &new[*now])).filter(|(before, after)| before != after)
        {
            self.ids.changed.push(after.id.clone());
            let headline = match (before.action == after.action, before.target == after.target) {
                (true, true) => summary(after),
                (true, false) => format!("{} -> {}", summary(before), target(after)),
                (false, _) => format!("{} -> {}", summary(before), summary(after)),
            };
            self.lines.push(format!("~ [{}] {headline}{}", after.id, details(Some(before), after)));
        }
        for step in old.iter().filter(|step| !new_ids.contains(step.id.as_str())) {
            self.ids.removed.push(step.id.clone());
            self.lines.push(format!("- [{}] {}", step.id, summary(step)));
        }
        for (then, now) in moved(&kept) {
            self.lines.push(format!(
                "> [{}] {} moved from position {} to {}",
                new[now].id,
                summary(&new[now]),
                then + 1,
                now + 1
            ));
        }
    }

    fn settings(&mut self, old: &[String], new: &[String]) {
        for (sign, from, other) in [('+', new, old), ('-', old, new)] {
            let other: HashSet<&String> = other.iter().collect();
            self.lines.extend(from.iter().filter(|line| !other.contains(line)).map(|line| format!("{sign} {line}")));
        }
    }
}

/// Everything but the steps, a line each.
fn settings(plan: &Plan) -> Vec<String> {
    let scope = plan.scope.settings().into_iter().map(|(key, value)| format!("scope.{key}: {value}"));
    scope
        .chain(plan.base_commit.iter().map(|hash| format!("baseCommit: {hash}")))
        .chain(plan.widens.iter().map(widening_line))
        .chain(plan.acceptance.iter().map(criterion_line))
        .chain(plan.roadmap.iter().map(roadmap_line))
        .chain(plan.answers.iter().map(answer_line))
        .collect()
}

pub fn widening_line(IntendedWidening { file, adds, reason }: &IntendedWidening) -> String {
    format!("widens {file}: {adds} ({reason})")
}

pub fn criterion_line(Criterion { id, description, command, file }: &Criterion) -> String {
    format!("acceptance [{id}] {command:?}: {description}{}", in_file(file))
}

pub fn roadmap_line(Roadmap { item, file }: &Roadmap) -> String {
    format!("roadmap: {item}{}", in_file(file))
}

pub fn answer_line(Answer { question, answer, file }: &Answer) -> String {
    format!("answer to {question:?}: {answer}{}", in_file(file))
}

fn in_file(file: &Option<String>) -> String {
    file.as_ref().map(|file| format!(" in {file}")).unwrap_or_default()
}

fn target(step: &Step) -> String {
    if step.action == Action::Exec { format!("{:?}", step.target) } else { step.target.clone() }
}

fn summary(step: &Step) -> String {
    format!("{} {}", step.action, target(step))
}

/// What else differs, in brackets.
fn details(before: Option<&Step>, after: &Step) -> String {
    let mut parts = Vec::new();
    let cwd = |step: &Step| format!("{:?}", step.cwd.as_deref().unwrap_or("."));
    match before.filter(|before| before.cwd != after.cwd) {
        Some(before) => parts.push(format!("cwd: {} -> {}", cwd(before), cwd(after))),
        None => parts.extend(after.cwd.is_some().then(|| format!("cwd: {}", cwd(after)))),
    }
    if before.and_then(|step| step.content.as_ref()) != after.content.as_ref() {
        parts.push(format!(
            "content: {}",
            after.content.as_ref().map_or("none".to_owned(), |text| count(text.lines().count(), "line"))
        ));
    }
    if before.and_then(|step| step.scope.as_ref()) != after.scope.as_ref() {
        let show = |scope: &Option<Box<Scope>>| {
            scope.as_ref().map_or("the plan's".to_owned(), |scope| serde_json::json!(scope).to_string())
        };
        parts.push(format!(
            "scope: {}{}",
            before.map(|step| show(&step.scope) + " -> ").unwrap_or_default(),
            show(&after.scope)
        ));
    }
    if let Some(before) = before {
        if before.kind != after.kind {
            parts.push(format!("kind: {} -> {}", serde_json::json!(before.kind), serde_json::json!(after.kind)));
        }
        if before.justification != after.justification {
            parts.push(format!("justification: {:?}", after.justification));
        }
    }
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join("; ")) }
}

/// The fewest steps whose moves explain the new order: those outside a longest increasing run.
fn moved(kept: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let mut tails: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(kept.len());
    for (index, (then, _)) in kept.iter().enumerate() {
        let length = tails.partition_point(|tail| kept[*tail].0 < *then);
        previous.push(length.checked_sub(1).map(|shorter| tails[shorter]));
        match tails.get_mut(length) {
            Some(tail) => *tail = index,
            None => tails.push(index),
        }
    }
    let in_place: HashSet<usize> = std::iter::successors(tails.last().copied(), |index| previous[*index]).collect();
    kept.iter().enumerate().filter(|(index, _)| !in_place.contains(index)).map(|(_, positions)| *positions).collect()
}
