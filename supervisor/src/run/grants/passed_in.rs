//! The variables that `scope.env` takes from planlock's own environment.

use policy::scope::{Scope, entries};
use policy::secret::holds_url_password;
use policy::variables::{Selection, select};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

/// A pattern brings short values such as `main` and `test`. They are no secrets, and occur all over a record.
const SHORTEST_MATCHED_SECRET: usize = 16;

pub fn selected(scope: &Scope, wanted: Selection) -> impl Iterator<Item = (OsString, OsString)> {
    let all = scope.env.iter().flat_map(|_| std::env::vars_os());
    all.filter(move |(name, _)| select(entries(&scope.env), &name.to_string_lossy()) == wanted)
}

/// The values that must never be recorded. The name of a file is none, and a stop may have to show it.
pub fn secrets(scope: &Scope) -> impl Iterator<Item = String> {
    let values = |wanted| {
        selected(scope, wanted)
            .filter(|(_, value)| !names_a_file(value.as_ref()))
            .map(|(_, value)| value.to_string_lossy().into_owned())
    };
    let could_be_secret = |value: &String| value.len() >= SHORTEST_MATCHED_SECRET || holds_url_password(value);
    values(Selection::Named).chain(values(Selection::Matched).filter(could_be_secret))
}

/// It may not have been made yet.
fn names_a_file(value: &Path) -> bool {
    value.is_absolute() && value.ancestors().any(|above| (above == value || above.parent().is_some()) && above.exists())
}

/// Names the variables that a pattern has left out, since the command may act otherwise without them.
pub fn warning(scope: &Scope) -> Option<String> {
    let names: BTreeSet<String> =
        selected(scope, Selection::Withheld).map(|(name, _)| name.to_string_lossy().into_owned()).collect();
    let names = Vec::from_iter(names).join(", ");
    (!names.is_empty()).then(|| format!("not passed in, since no pattern matches what looks like a secret: {names}"))
}
