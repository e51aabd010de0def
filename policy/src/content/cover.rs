//! Whether one pattern, range or selector includes another. A "no" may be cautious; a "yes" never is.

use super::value::{entries, items, text, texts};
use serde_json::Value;

/// Whether `outer`, with `*` and `?`, matches all that `inner` does.
pub fn wildcard(outer: &str, inner: &str) -> bool {
    let (outer, inner) = (outer.as_bytes(), inner.as_bytes());
    let (mut at_outer, mut at_inner, mut last_star) = (0, 0, None);
    while let Some(&next) = inner.get(at_inner) {
        match (outer.get(at_outer), last_star) {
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
    outer[at_outer..].iter().all(|byte| *byte == b'*')
}

/// First and last, both included.
pub type Span = (u128, u128);

/// What is left of `spans` without `holes`.
pub fn subtract(spans: Vec<Span>, holes: impl IntoIterator<Item = Span>) -> Vec<Span> {
    holes.into_iter().fold(spans, |spans, (start, end)| {
        let pieces = |(first, last): Span| {
            let below = (first < start).then(|| (first, last.min(start - 1)));
            let above = (last > end).then(|| (first.max(end + 1), last));
            below.into_iter().chain(above)
        };
        spans.into_iter().flat_map(pieces).collect()
    })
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

    pub fn covers(&self, inner: &Self) -> bool {
        self.0.iter().all(|(key, operator, values)| {
            inner.0.iter().filter(|(other, ..)| other == key).any(|(_, inner_operator, inner_values)| {
                match (operator.as_str(), inner_operator.as_str()) {
                    ("In", "In") => inner_values.iter().all(|value| values.contains(value)),
                    ("NotIn", "NotIn") => values.iter().all(|value| inner_values.contains(value)),
                    ("NotIn", "In") => !values.iter().any(|value| inner_values.contains(value)),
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
