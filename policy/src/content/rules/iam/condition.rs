//! The `Condition` block of a statement.

use super::intrinsic::{call, render};
use super::names::partition_free;
use crate::content::cover::wildcard;
use crate::content::index::{Index, Patterns, Positions, Rarity};
use crate::content::value::{entries, items};
use crate::content::work::{LOOK_UP, Work};
use serde_json::Value;
use std::collections::BTreeSet;

/// Sorted tests, all of which a request must meet.
pub struct Condition(Vec<Test>);

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Test {
    /// The operator and the key.
    name: String,
    values: BTreeSet<String>,
    is_negated: bool,
    has_wildcards: bool,
}

impl Test {
    fn new(operator: &str, key: &str, values: &Value) -> Self {
        Self {
            name: format!("{operator} {}", key.to_lowercase()),
            values: items(values).iter().map(|value| partition_free(&render(value))).collect(),
            is_negated: operator.contains("Not"),
            has_wildcards: operator.contains("Like"),
        }
    }

    fn implies(&self, loose: &Self, work: &Work) -> bool {
        // A negated operator gets stricter with each value, any other looser.
        let (fewer, more) = if self.is_negated { (&loose.values, &self.values) } else { (&self.values, &loose.values) };
        fewer.iter().all(|value| {
            work.spend(LOOK_UP + value.len())
                && (more.contains(value) || (self.has_wildcards && more.iter().any(|own| wildcard(own, value, work))))
        })
    }
}

impl Condition {
    pub fn new(block: &Value) -> Self {
        let mut tests = Vec::new();
        for (operator, keys) in entries(block) {
            // What a function returns is only known to equal itself.
            if call(keys).is_some() || !keys.is_object() {
                tests.push(Test::new(operator, "", &render(keys).into()));
            } else {
                tests.extend(entries(keys).map(|(key, values)| Test::new(operator, key, values)));
            }
        }
        tests.sort();
        Self(tests)
    }

    /// Whether every request that meets this meets `loose`.
    pub fn implies(&self, loose: &Self, work: &Work) -> bool {
        loose.0.iter().all(|test| {
            let from_name = &self.0[self.0.partition_point(|own| own.name < test.name)..];
            work.spend(LOOK_UP)
                && from_name.iter().take_while(|own| own.name == test.name).any(|own| own.implies(test, work))
        })
    }
}

/// The conditions of the earlier statements, each filed under the values of its rarest test.
pub struct Conditions(Patterns);

impl Conditions {
    pub fn new<'a>(conditions: impl Iterator<Item = &'a Condition> + Clone) -> Self {
        let rarity = Rarity::new(conditions.clone().flat_map(|condition| &condition.0));
        let mut index = Index::default();
        for (position, condition) in conditions.enumerate() {
            let usable =
                condition.0.iter().filter(|test| !(test.values.is_empty() || (test.is_negated && test.has_wildcards)));
            match usable.min_by_key(|test| rarity.of(test)) {
                Some(test) => {
                    test.values.iter().for_each(|value| index.insert(format!("{} {value}", test.name), position));
                }
                None => index.insert(String::new(), position),
            }
        }
        Self(Patterns::new(index))
    }

    /// A superset of the statements whose condition this one implies.
    pub fn candidates(&self, strict: &Condition, work: &Work) -> Positions<'_> {
        let mut positions = vec![self.0.exactly("")];
        for test in &strict.0 {
            for value in test.values.iter().take(if test.is_negated { usize::MAX } else { 1 }) {
                positions.extend(self.0.covering(&format!("{} {value}", test.name), work));
            }
        }
        positions.retain(|list| !list.is_empty());
        positions
    }
}
