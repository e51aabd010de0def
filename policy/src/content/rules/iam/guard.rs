//! The outcomes of CloudFormation conditions under which a part of a template is deployed.

use crate::content::value::{entries, text};
use crate::content::work::{LOOK_UP, Work};
use serde_json::Value;
use std::collections::BTreeMap;

/// How many conditions one comparison may try both ways.
pub const MAX_SPLITS: usize = 16;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Guard(BTreeMap<String, bool>);

impl Guard {
    pub fn from_json(outcomes: &Value) -> Self {
        Self(entries(outcomes).map(|(name, outcome)| (name.clone(), *outcome == true)).collect())
    }

    pub fn to_json(&self) -> Value {
        self.0.iter().map(|(name, outcome)| (name.clone(), *outcome)).collect()
    }

    pub fn outcome(&self, condition: &Value) -> Option<bool> {
        self.0.get(&text(condition)).copied()
    }

    /// `None` if that contradicts what is known.
    pub fn assuming(&self, condition: &str, outcome: bool) -> Option<Self> {
        let mut guard = self.clone();
        (*guard.0.entry(condition.to_owned()).or_insert(outcome) == outcome).then_some(guard)
    }

    pub fn and(&self, other: &Self) -> Option<Self> {
        let agree = other.0.iter().all(|(name, outcome)| self.0.get(name).is_none_or(|own| own == outcome));
        agree.then(|| Self(self.0.iter().chain(&other.0).map(|(name, outcome)| (name.clone(), *outcome)).collect()))
    }

    /// Whether one of `others` holds whenever this does.
    pub fn is_within<'a>(&self, others: impl Iterator<Item = &'a Self>, work: &Work) -> bool {
        self.split_over(&mut others.into_iter(), MAX_SPLITS, work)
    }

    fn split_over(&self, others: &mut dyn Iterator<Item = &Self>, splits: usize, work: &Work) -> bool {
        let mut possible = Vec::new();
        for other in others.take_while(|other| work.spend(LOOK_UP * (1 + other.0.len()))) {
            if other.0.iter().all(|(name, outcome)| self.0.get(name) == Some(outcome)) {
                return true;
            }
            if other.0.iter().all(|(name, outcome)| self.0.get(name).is_none_or(|own| own == outcome)) {
                possible.push(other);
            }
        }
        let open = possible.iter().flat_map(|other| other.0.keys()).find(|name| !self.0.contains_key(*name));
        open.filter(|_| splits > 0).is_some_and(|name| {
            let mut cases = [true, false].into_iter().filter_map(|outcome| self.assuming(name, outcome));
            cases.all(|case| case.split_over(&mut possible.iter().copied(), splits - 1, work))
        })
    }
}
