//! AWS IAM policies and what else grants access beside them, alone or inside a larger file.

mod attachment;
mod condition;
mod find;
mod guard;
mod intrinsic;
mod names;
mod statement;
mod translate;

use crate::attempt::Invariant;
use crate::content::index::{Positions, common};
use crate::content::rule::{Rule, Watches};
use crate::content::value::items;
use crate::content::widening::Widening;
use crate::content::work::Work;
use condition::Conditions;
use guard::Guard;
use names::{Name, NameIndex, Spelling};
use serde_json::Value;
use statement::{Effect, Statement};
use std::collections::HashSet;

pub const RULE: Rule = Rule {
    name: "iam",
    invariant: Invariant::Permissions,
    clean: "no new IAM permissions",
    watches: Watches::Words(&[
        "Statement",
        "Effect",
        "AWS::",
        "aws_iam_",
        "aws_lambda_",
        "anagedPolic",
        "managed_policy",
        "ermissionsBoundary",
    ]),
    marks: &["aws_iam_", "aws_lambda_permission", "AWS::IAM::", "2012-10-17"],
    subjects: find::subjects,
    widenings,
};

fn widenings(before: &Value, after: &Value, work: &Work) -> Vec<Widening> {
    let mut found = uncovered(after, before, Effect::Allow, work);
    found.extend(uncovered(before, after, Effect::Deny, work));
    found.extend(attachment::widenings(before, after, work));
    found
}

/// What the statements of `inner` with this effect reach, and those of `outer` do not.
fn uncovered(inner: &Value, outer: &Value, effect: Effect, work: &Work) -> Vec<Widening> {
    let (inner, outer) = (items(&inner["statements"]), items(&outer["statements"]));
    let read = |entry: &Value| statement::read(&entry["statement"], &Guard::from_json(&entry["when"]), effect, work);
    let unchanged: HashSet<&Value> = outer.iter().collect();
    let changed: Vec<Statement> = inner.iter().filter(|entry| !unchanged.contains(entry)).flat_map(read).collect();
    if changed.is_empty() {
        return Vec::new();
    }
    let outer: Vec<Statement> = outer.iter().flat_map(read).collect();
    let held = Held {
        names: [0, 1, 2].map(|field| NameIndex::new(outer.iter().map(|statement| &statement.fields[field][..]))),
        conditions: Conditions::new(outer.iter().map(|statement| &*statement.condition)),
        statements: &outer,
    };
    changed.iter().flat_map(|statement| held.lacks(statement, effect, work)).collect()
}

struct Held<'a> {
    statements: &'a [Statement],
    names: [NameIndex<'a>; 3],
    conditions: Conditions,
}

impl Held<'_> {
    fn lacks(&self, wanted: &Statement, effect: Effect, work: &Work) -> Vec<Widening> {
        let fields: [Vec<(&Name, Positions)>; 3] = [0, 1, 2].map(|field| {
            wanted.fields[field].iter().map(|name| (name, self.names[field].covering(name, work))).collect()
        });
        let by_condition = self.conditions.candidates(&wanted.condition, work);
        let holds = |sets: &[&Positions]| {
            let reaching = common(&[sets, &[&by_condition]].concat(), work).map(|position| &self.statements[position]);
            let applying = reaching.filter(|own| wanted.condition.implies(&own.condition, work));
            wanted.guard.is_within(applying.map(|own| &own.guard), work)
        };
        // One statement that covers the whole saves multiplying the lists out.
        if holds(&fields.iter().flatten().map(|(_, positions)| positions).collect::<Vec<_>>()) {
            return Vec::new();
        }
        work.judge_each(fields.each_ref().map(Vec::as_slice), |grant| {
            let sets = grant.map(|(_, positions)| positions);
            let is_conditional = || common(&sets, work).next().is_some();
            (!holds(&sets)).then(|| describe(grant.map(|(name, _)| *name), is_conditional(), effect, work))
        })
    }
}

fn describe([action, resource, principal]: [&Name; 3], is_conditional: bool, effect: Effect, work: &Work) -> Widening {
    let (heading, start) =
        if effect == Effect::Allow { ("new IAM permission", "") } else { ("IAM Deny removed", "undenied ") };
    let end = if is_conditional { " under a changed Condition" } else { "" };
    let spell = |spelling: Spelling| {
        let [action, resource, principal] =
            [(action, ""), (resource, " on "), (principal, " for ")].map(|(name, word)| name.after(word, spelling));
        format!("{start}{action}{resource}{principal}{end}")
    };
    let mut widening = Widening::new(heading, spell(Spelling::Substitution));
    work.spend(widening.adds.len());
    widening.aliases = [Spelling::Json, Spelling::Untagged].map(spell).into();
    widening.aliases.retain(|alias| *alias != widening.adds);
    widening
}
