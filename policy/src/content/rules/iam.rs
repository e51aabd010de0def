//! AWS IAM policy documents, alone or inside a larger file.

use crate::attempt::Invariant;
use crate::content::cover::wildcard;
use crate::content::rule::{Rule, Subject, Watches, Widening, judge_each};
use crate::content::value::{entries, items, text, texts};
use serde_json::{Value, json};

pub const RULE: Rule = Rule {
    name: "iam",
    invariant: Invariant::Permissions,
    clean: "no new IAM permissions",
    watches: Watches::Words(&["Statement"]),
    subjects,
    widenings,
};

fn subjects(documents: &[Value]) -> Vec<Subject> {
    let mut found = Vec::new();
    documents.iter().for_each(|document| find_policies(document, &mut Vec::new(), true, &mut found));
    found
}

/// A policy's place names its owner and leaves out list positions, so that reordering changes nothing.
fn find_policies(value: &Value, place: &mut Vec<String>, open_strings: bool, found: &mut Vec<Subject>) {
    match value {
        Value::Object(_) if items(&value["Statement"]).iter().any(|item| item.get("Effect").is_some()) => {
            let name = place.join(".");
            found.push(Subject { body: json!({"place": name, "statements": value["Statement"]}), name });
        }
        Value::Object(fields) => {
            let owner = ["RoleName", "UserName", "GroupName"].iter().find_map(|key| value[key].as_str());
            for (key, field) in fields {
                place.push(owner.map_or_else(|| key.clone(), |owner| format!("{owner}.{key}")));
                find_policies(field, place, open_strings, found);
                place.pop();
            }
        }
        Value::Array(list) => list.iter().for_each(|item| find_policies(item, place, open_strings, found)),
        Value::String(quoted) if open_strings && quoted.contains("Statement") => {
            if let Ok(inner) = serde_json::from_str(quoted) {
                find_policies(&inner, place, false, found);
            }
        }
        _ => {}
    }
}

fn widenings(before: &Value, after: &Value) -> Vec<Widening> {
    let mut found = uncovered(after, before, "Allow", |grant| Widening::new("new IAM permission", grant));
    found.extend(uncovered(before, after, "Deny", |grant| {
        Widening::new("IAM Deny removed", format!("undenied {grant}"))
    }));
    found
}

/// What the statements of `inner` with this effect reach, and those of `outer` do not.
fn uncovered(inner: &Value, outer: &Value, effect: &str, describe: fn(String) -> Widening) -> Vec<Widening> {
    let has_effect = |statement: &&Value| text(&statement["Effect"]).eq_ignore_ascii_case(effect);
    let unchanged = items(&outer["statements"]);
    let changed = items(&inner["statements"]).iter().filter(|statement| !unchanged.contains(statement));
    let inner: Vec<Statement> = changed.filter(has_effect).map(Statement::new).collect();
    let outer: Vec<Statement> = unchanged.iter().filter(has_effect).map(Statement::new).collect();
    judge_each(inner.iter().flat_map(Statement::grants), |([action, resource, principal], condition)| {
        let reaches = |own: &&Statement| {
            [(&own.actions, action), (&own.resources, resource), (&own.principals, principal)]
                .iter()
                .all(|(held, wanted)| held.iter().any(|own| own.covers(wanted)))
        };
        let reaching: Vec<&Statement> = outer.iter().filter(reaches).collect();
        if reaching.iter().any(|own| implies(condition, own.condition)) {
            return None;
        }
        let conditional = if reaching.is_empty() { "" } else { " under a changed Condition" };
        Some(describe(format!(
            "{}{}{}{conditional}",
            action.after(""),
            resource.after(" on "),
            principal.after(" for ")
        )))
    })
}

struct Statement<'a> {
    actions: Vec<Names>,
    resources: Vec<Names>,
    principals: Vec<Names>,
    condition: &'a Value,
}

impl<'a> Statement<'a> {
    fn new(statement: &'a Value) -> Self {
        let field =
            |key: &str, read: fn(&Value) -> Vec<String>| match (statement.get(key), statement.get(format!("Not{key}")))
            {
                (Some(listed), _) => read(listed).into_iter().map(Names::Matching).collect(),
                (None, Some(excluded)) => vec![Names::AllBut(read(excluded))],
                (None, None) => vec![Names::Matching(String::new())],
            };
        Self {
            actions: field("Action", |actions| texts(actions).iter().map(|action| action.to_lowercase()).collect()),
            resources: field("Resource", texts),
            principals: field("Principal", principals),
            condition: &statement["Condition"],
        }
    }

    fn grants(&self) -> impl Iterator<Item = ([&Names; 3], &Value)> {
        self.actions.iter().flat_map(move |action| {
            self.resources.iter().flat_map(move |resource| {
                self.principals.iter().map(move |principal| ([action, resource, principal], self.condition))
            })
        })
    }
}

fn principals(principal: &Value) -> Vec<String> {
    if !principal.is_object() {
        return texts(principal);
    }
    let named = |kind: &str, name: String| if kind == "AWS" { name } else { format!("{kind} {name}") };
    entries(principal).flat_map(|(kind, names)| texts(names).into_iter().map(move |name| named(kind, name))).collect()
}

enum Names {
    Matching(String),
    AllBut(Vec<String>),
}

impl Names {
    fn covers(&self, inner: &Self) -> bool {
        match (self, inner) {
            (Self::Matching(own), Self::Matching(other)) => wildcard(own, other),
            (Self::Matching(own), Self::AllBut(_)) => own == "*",
            (Self::AllBut(holes), Self::Matching(other)) => !holes.iter().any(|hole| may_overlap(hole, other)),
            (Self::AllBut(holes), Self::AllBut(others)) => {
                holes.iter().all(|hole| others.iter().any(|other| wildcard(other, hole)))
            }
        }
    }

    fn after(&self, word: &str) -> String {
        match self {
            Self::Matching(name) if name.is_empty() => String::new(),
            Self::Matching(name) => format!("{word}{name}"),
            Self::AllBut(holes) => format!("{word}all but {}", holes.join(", ")),
        }
    }
}

fn may_overlap(one: &str, other: &str) -> bool {
    match (one.split_once(['*', '?']), other.split_once(['*', '?'])) {
        (Some((one, _)), Some((other, _))) => one.starts_with(other) || other.starts_with(one),
        _ => wildcard(one, other) || wildcard(other, one),
    }
}

/// Whether every request that meets `strict` meets `loose`.
fn implies(strict: &Value, loose: &Value) -> bool {
    entries(loose).all(|(operator, tests)| {
        entries(tests).all(|(key, values)| {
            let same_key = entries(&strict[operator]).find(|(other, _)| other.eq_ignore_ascii_case(key));
            same_key.is_some_and(|(_, strict_values)| {
                // A negated operator gets stricter with each value, any other looser.
                let (fewer, more) =
                    if operator.contains("Not") { (values, strict_values) } else { (strict_values, values) };
                let more = texts(more);
                let includes =
                    |own: &String, value: &String| own == value || (operator.contains("Like") && wildcard(own, value));
                texts(fewer).iter().all(|value| more.iter().any(|own| includes(own, value)))
            })
        })
    })
}
