//! CloudFormation's functions. Tags were turned into these long forms when the file was parsed.

use super::guard::{Guard, MAX_SPLITS};
use crate::content::value::{entries, items, text};
use crate::content::work::Work;
use serde_json::Value;
use std::collections::HashMap;

/// The longest text into which variables are put, since each use copies its value.
const MAX_SUBSTITUTED: usize = 1 << 16;

/// A function's name and argument.
pub fn call(value: &Value) -> Option<(&str, &Value)> {
    let (name, argument) = value.as_object().filter(|fields| fields.len() == 1)?.iter().next()?;
    (name == "Ref" || name.starts_with("Fn::")).then_some((name, argument))
}

/// The condition of an `Fn::If`, and its two branches.
fn choice(value: &Value) -> Option<(&Value, &Value, &Value)> {
    let (_, argument) = call(value).filter(|(name, _)| *name == "Fn::If")?;
    let [condition, then, otherwise] = items(argument) else { return None };
    Some((condition, then, otherwise))
}

fn is_no_value(value: &Value) -> bool {
    value["Ref"] == "AWS::NoValue"
}

/// What a value may be, and when. `AWS::NoValue` is null.
pub fn branches<'a>(value: &'a Value, guard: &Guard) -> Vec<(Guard, &'a Value)> {
    let Some((condition, then, otherwise)) = choice(value) else {
        return vec![(guard.clone(), if is_no_value(value) { &Value::Null } else { value })];
    };
    let side = |(outcome, branch)| Some(branches(branch, &guard.assuming(&text(condition), outcome)?));
    [(true, then), (false, otherwise)].into_iter().filter_map(side).flatten().collect()
}

/// The items that a list may have, and when. A lone value is a list of one.
pub fn members<'a>(value: &'a Value, guard: &Guard) -> Vec<(Guard, &'a Value)> {
    let open = |(guard, branch): (Guard, &'a Value)| match branch {
        Value::Array(list) => list.iter().flat_map(|item| members(item, &guard)).collect(),
        Value::Null => Vec::new(),
        one => vec![(guard, one)],
    };
    branches(value, guard).into_iter().flat_map(open).collect()
}

/// Copies of a value with every `Fn::If` in it decided, and `AWS::NoValue` left out.
pub fn cases(value: &Value, guard: &Guard, work: &Work) -> Vec<(Guard, Value)> {
    let (mut pending, mut done) = (vec![(guard.clone(), 0)], Vec::new());
    while let Some((guard, splits)) = pending.pop().filter(|_| !work.is_spent()) {
        match decide(value, &guard, work) {
            Ok(decided) => done.push((guard, decided)),
            Err(_) if splits == MAX_SPLITS => work.give_up(),
            Err(open) => {
                let outcomes = [false, true].into_iter().filter_map(|outcome| guard.assuming(&open, outcome));
                pending.extend(outcomes.map(|guard| (guard, splits + 1)));
            }
        }
    }
    done
}

/// Fails with the first condition whose outcome the guard does not know.
fn decide(value: &Value, guard: &Guard, work: &Work) -> Result<Value, String> {
    work.spend(16 + value.as_str().map_or(0, str::len));
    if let Some((condition, then, otherwise)) = choice(value) {
        let outcome = guard.outcome(condition).ok_or_else(|| text(condition))?;
        return decide(if outcome { then } else { otherwise }, guard, work);
    }
    let kept = |part: &Value| decide(part, guard, work).map(|part| (!part.is_null()).then_some(part)).transpose();
    match value {
        _ if is_no_value(value) => Ok(Value::Null),
        Value::Array(list) => list.iter().filter_map(kept).collect(),
        Value::Object(fields) => {
            fields.iter().filter_map(|(key, field)| Some(kept(field)?.map(|field| (key.clone(), field)))).collect()
        }
        other => Ok(other.clone()),
    }
}

/// A value as `Fn::Sub` would spell it, so that all spellings of one name are equal.
pub fn render(value: &Value) -> String {
    let Some((name, argument)) = call(value) else {
        let mut parts: Vec<String> = entries(value).map(|(key, field)| format!("{key}={}", render(field))).collect();
        parts.sort();
        return match value {
            Value::Array(list) => format!("[{}]", list.iter().map(render).collect::<Vec<_>>().join(", ")),
            Value::Object(_) => format!("({})", parts.join(", ")),
            scalar => text(scalar),
        };
    };
    let rendered = |parts: &[Value]| parts.iter().map(render).collect::<Vec<_>>();
    match (name, items(argument)) {
        ("Ref" | "Fn::GetAtt", parts) => format!("${{{}}}", rendered(parts).join(".")),
        ("Fn::Sub", [template]) => render(template),
        ("Fn::Sub", [Value::String(template), variables]) => substitute(template, variables),
        ("Fn::Join", [Value::String(glue), Value::Array(parts)]) if glue.len() < 16 => rendered(parts).join(glue),
        // A wildcard in an argument is not one in the result.
        _ => format!("${{{name} {}}}", render(argument).replace('*', "%2A").replace('?', "%3F")),
    }
}

fn substitute(template: &str, variables: &Value) -> String {
    let values: HashMap<&str, String> =
        entries(variables).map(|(name, value)| (name.as_str(), render(value))).collect();
    let mut parts = template.split("${");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(name, rest)| Some((values.get(name)?, rest))) {
            Some(_) if result.len() > MAX_SUBSTITUTED.max(2 * template.len()) => {
                let mut given: Vec<_> = values.into_iter().collect();
                given.sort();
                return format!("{template} with {given:?}");
            }
            Some((value, rest)) => result.extend([value, rest]),
            None => result.extend(["${", part]),
        }
    }
    result
}

/// A value as a YAML reader sees it that drops the tags.
pub fn untagged(value: &Value) -> Value {
    match (call(value), value) {
        (Some((_, argument)), _) => untagged(argument),
        (_, Value::Array(list)) => list.iter().map(untagged).collect(),
        (_, Value::Object(fields)) => fields.iter().map(|(key, field)| (key.clone(), untagged(field))).collect(),
        _ => value.clone(),
    }
}
