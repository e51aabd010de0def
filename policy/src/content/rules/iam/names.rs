//! The actions, resources and principals of statements, and which of them cover which.

use super::intrinsic::{render, untagged};
use crate::content::cover::wildcard;
use crate::content::index::{Index, Patterns, Positions};
use crate::content::value::text;
use crate::content::work::{LOOK_UP, Work};
use serde_json::Value;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

/// How a function is written in a declaration. planlock prints the first and accepts all three.
#[derive(Clone, Copy)]
pub enum Spelling {
    Substitution,
    Json,
    Untagged,
}

#[derive(Clone, Default)]
pub struct Word {
    pattern: String,
    /// In each `Spelling`, unless all are the pattern.
    spellings: Option<Rc<[String; 3]>>,
}

impl Word {
    pub fn new(value: &Value, finish: impl Fn(String) -> String) -> Self {
        let shown = finish(render(value));
        let pattern = partition_free(&shown);
        let differs = value.is_object() || pattern != shown;
        let spellings = differs.then(|| Rc::new([shown, finish(text(value)), finish(text(&untagged(value)))]));
        Self { pattern, spellings }
    }

    fn spell(&self, spelling: Spelling) -> &str {
        self.spellings.as_ref().map_or(&self.pattern, |all| &all[spelling as usize])
    }
}

/// A stack is deployed in one partition, so naming it by the variable reaches nothing new.
pub fn partition_free(arn: &str) -> String {
    arn.replace("arn:${AWS::Partition}:", "arn:aws:")
}

#[derive(Clone)]
pub enum Name {
    /// Empty if the statement has no such field.
    Matching(Word),
    AllBut(Vec<Word>),
}

impl Name {
    pub fn after(&self, word: &str, spelling: Spelling) -> String {
        match self {
            Self::Matching(name) if name.pattern.is_empty() => String::new(),
            Self::Matching(name) => format!("{word}{}", name.spell(spelling)),
            Self::AllBut(holes) => {
                format!(
                    "{word}all but {}",
                    holes.iter().map(|hole| hole.spell(spelling)).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

/// One field of all the earlier statements.
pub struct NameIndex<'a> {
    patterns: Patterns,
    /// Each distinct list of exceptions, with the statements that have it.
    exceptions: Vec<(Vec<&'a str>, Vec<usize>)>,
}

impl<'a> NameIndex<'a> {
    pub fn new(statements: impl Iterator<Item = &'a [Name]>) -> Self {
        let (mut patterns, mut exceptions) = (Index::default(), BTreeMap::<_, Vec<usize>>::new());
        for (position, names) in statements.enumerate() {
            for name in names {
                match name {
                    Name::Matching(word) => patterns.insert(word.pattern.clone(), position),
                    Name::AllBut(holes) => exceptions.entry(patterns_of(holes).collect()).or_default().push(position),
                }
            }
        }
        Self { patterns: Patterns::new(patterns), exceptions: exceptions.into_iter().collect() }
    }

    /// The statements that reach all that this name does.
    pub fn covering(&self, name: &Name, work: &Work) -> Positions<'_> {
        let (mut positions, others): (_, HashSet<&str>) = match name {
            Name::Matching(word) => (self.patterns.covering(&word.pattern, work), HashSet::new()),
            Name::AllBut(others) => (vec![self.patterns.exactly("*")], patterns_of(others).collect()),
        };
        let spares = |hole: &&str| match name {
            _ if !work.spend(LOOK_UP) => false,
            Name::Matching(word) => !may_overlap(hole, &word.pattern, work),
            Name::AllBut(listed) => others.contains(hole) || patterns_of(listed).any(|own| wildcard(own, hole, work)),
        };
        let exceptions = self.exceptions.iter().take_while(|_| work.spend(1));
        positions.extend(exceptions.filter(|(holes, _)| holes.iter().all(spares)).map(|(_, own)| own.as_slice()));
        positions
    }
}

fn patterns_of(words: &[Word]) -> impl Iterator<Item = &str> {
    words.iter().map(|word| word.pattern.as_str())
}

/// A variable may stand for anything.
fn may_overlap(one: &str, other: &str, work: &Work) -> bool {
    work.spend(one.len() + other.len());
    let [own_start, other_start] = [one, other].map(|name| name.split(['*', '?', '$']).next().unwrap_or_default());
    let is_open = (own_start != one && other_start != other) || one.contains('$') || other.contains('$');
    if is_open {
        own_start.starts_with(other_start) || other_start.starts_with(own_start)
    } else {
        wildcard(one, other, work) || wildcard(other, one, work)
    }
}
