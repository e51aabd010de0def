//! Whether one pattern, range or selector includes another. A "no" may be cautious; a "yes" never is.

use super::value::{entries, items, text, texts};
use super::work::{LOOK_UP, Work};
use serde_json::Value;

/// Whether `outer`, with `*` and `?`, matches all that `inner` does.
pub fn wildcard(outer: &str, inner: &str, work: &Work) -> bool {
    let (outer, inner) = (outer.as_bytes(), inner.as_bytes());
    let (mut at_outer, mut at_inner, mut last_star) = (0, 0, None);
    while let Some(&next) = inner.get(at_inner) {
        match (outer.get(at_outer), last_star) {
            _ if !work.spend(1) => return false,
            (Some(b'*'), _) => {
                at_outer += 1;
                last_star = Some((at_outer, at_inner));
            }
            (Some(&own), _) if own == next || (own == b'?' && next != b'*') => {
                (at_outer, at_inner) = (at_outer + 1, at_inner + 1);
            }
            (_, Some((after_star, taken))) => {
                (at_outer, at_inner) = (after_star, taken + 1);
                last_star = Some((at_outer, at_inner));
            }
            _ => return false,
        }
    }
    outer[at_outer..].iter().all(|byte| *byte == b'*' && work.spend(1))
}

/// First and last, both included.
pub type Span = (u128, u128);

/// What is left of a span without `holes`, which lie inside it.
pub fn subtract((first, last): Span, mut holes: Vec<Span>) -> Vec<Span> {
    holes.sort_unstable();
    let (mut left, mut next) = (Vec::new(), Some(first));
    for (start, end) in holes {
        left.extend(next.filter(|next| *next < start).map(|next| (next, start - 1)));
        next = next.zip(end.checked_add(1)).map(|(next, after)| next.max(after));
    }
    left.extend(next.filter(|next| *next <= last).map(|next| (next, last)));
    left
}

/// A Kubernetes label selector, as sorted requirements of key, operator and values.
pub struct Selector(Vec<(String, String, Vec<String>)>);

impl Selector {
    pub fn new(selector: &Value) -> Self {
        let labels =
            entries(&selector["matchLabels"]).map(|(key, value)| (key.clone(), "In".into(), vec![text(value)]));
        let expressions = items(&selector["matchExpressions"])
            .iter()
            .map(|item| (text(&item["key"]), text(&item["operator"]), texts(&item["values"])));
        let mut requirements: Vec<_> = labels.chain(expressions).collect();
        requirements.iter_mut().for_each(|(_, _, values)| values.sort());
        requirements.sort();
        Self(requirements)
    }

    /// Each key that must have one of some values, with them.
    pub fn labels(&self) -> impl Iterator<Item = (&String, &Vec<String>)> {
        self.0.iter().filter(|(_, operator, _)| operator == "In").map(|(key, _, values)| (key, values))
    }

    pub fn covers(&self, inner: &Self, work: &Work) -> bool {
        let has = |values: &[String], value: &String| values.binary_search(value).is_ok();
        self.0.iter().all(|(key, operator, values)| {
            let from_key = &inner.0[inner.0.partition_point(|(other, ..)| other < key)..];
            from_key.iter().take_while(|(other, ..)| other == key).any(|(_, inner_operator, inner_values)| {
                match (operator.as_str(), inner_operator.as_str()) {
                    _ if !work.spend(LOOK_UP * (1 + values.len().min(inner_values.len()))) => false,
                    ("In", "In") => inner_values.iter().all(|value| has(values, value)),
                    ("NotIn", "NotIn") => values.iter().all(|value| has(inner_values, value)),
                    ("NotIn", "In") => inner_values.iter().all(|value| work.spend(LOOK_UP) && !has(values, value)),
                    ("Exists", "In") | ("NotIn", "DoesNotExist") => true,
                    _ => operator == inner_operator,
                }
            })
        })
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown = self.0.iter().map(|(key, operator, values)| match operator.as_str() {
            "In" => format!("{key}={}", values.join("|")),
            "NotIn" => format!("{key}!={}", values.join("|")),
            _ => format!("{key} {operator}"),
        });
        write!(f, "[{}]", shown.collect::<Vec<_>>().join(","))
    }
}
