//! Reads a statement as written into one plain statement for each way that its conditions can turn out.

use super::condition::Condition;
use super::guard::Guard;
use super::intrinsic::{branches, call, cases, members, render};
use super::names::{Name, Word};
use crate::content::value::{entries, items};
use crate::content::work::{GRANT, Work};
use serde_json::Value;
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Allow,
    Deny,
}

const FIELDS: [(&str, &str); 3] = [("Action", "NotAction"), ("Resource", "NotResource"), ("Principal", "NotPrincipal")];

pub struct Statement {
    /// Actions, resources and principals.
    pub fields: [Rc<[Name]>; 3],
    pub condition: Rc<Condition>,
    pub guard: Guard,
}

pub fn read(written: &Value, guard: &Guard, effect: Effect, work: &Work) -> Vec<Statement> {
    // The items of a positive list are independent, so only the other fields are decided as a whole.
    let is_whole = |key: &str| key == "Effect" || key == "Condition" || key.starts_with("Not");
    let rest = entries(written).filter(|(key, _)| is_whole(key)).map(|(key, field)| (key.clone(), field.clone()));
    let mut statements = Vec::new();
    for (guard, rest) in cases(&rest.collect(), guard, work) {
        let Some(guard) = guard_for(effect, &render(&rest["Effect"]), guard) else { continue };
        let condition = Rc::new(Condition::new(&rest["Condition"]));
        let groups = FIELDS.map(|(key, negated)| by_guard(key, &written[key], &rest[negated], &guard, work));
        for (of_actions, actions) in &groups[0] {
            for (of_resources, resources) in &groups[1] {
                for (of_principals, principals) in &groups[2] {
                    if !work.spend(GRANT + actions.len() + resources.len() + principals.len()) {
                        return statements;
                    }
                    let guard = of_actions.and(of_resources).and_then(|guard| guard.and(of_principals));
                    let fields = [actions, resources, principals].map(Rc::clone);
                    statements.extend(guard.map(|guard| Statement { fields, condition: condition.clone(), guard }));
                }
            }
        }
    }
    statements
}

/// When a statement has this effect. One that a parameter fills in may be either.
fn guard_for(effect: Effect, written: &str, guard: Guard) -> Option<Guard> {
    match written.to_lowercase().as_str() {
        "allow" => (effect == Effect::Allow).then_some(guard),
        "deny" => (effect == Effect::Deny).then_some(guard),
        _ => guard.assuming(&format!("{written} allows"), effect == Effect::Allow),
    }
}

fn by_guard(key: &str, listed: &Value, excluded: &Value, guard: &Guard, work: &Work) -> Vec<(Guard, Rc<[Name]>)> {
    let mut groups: BTreeMap<Guard, Vec<Name>> = BTreeMap::new();
    for (guard, listed) in branches(listed, guard) {
        if listed.is_null() {
            let holes = words(key, excluded, &guard, work).into_iter().map(|(_, word)| word);
            let name = if excluded.is_null() { Name::Matching(Word::default()) } else { Name::AllBut(holes.collect()) };
            groups.entry(guard).or_default().push(name);
            continue;
        }
        for (guard, word) in words(key, listed, &guard, work) {
            groups.entry(guard).or_default().push(Name::Matching(word));
        }
    }
    groups.into_iter().map(|(guard, names)| (guard, names.into())).collect()
}

fn words(key: &str, list: &Value, guard: &Guard, work: &Work) -> Vec<(Guard, Word)> {
    let is_by_kind = key == "Principal" && list.is_object() && call(list).is_none();
    let lists = if is_by_kind {
        entries(list).map(|(kind, list)| (kind.as_str(), list)).collect()
    } else {
        vec![("AWS", list)]
    };
    let mut found = Vec::new();
    for (kind, list) in lists {
        let finish = |name: String| match (key, kind) {
            ("Action", _) => name.to_lowercase(),
            (_, "AWS") => name,
            _ => format!("{kind} {name}"),
        };
        for (guard, member) in members(list, guard) {
            for (guard, decided) in cases(member, &guard, work) {
                found.extend(items(&decided).iter().map(|one| (guard.clone(), Word::new(one, finish))));
            }
        }
    }
    found
}
