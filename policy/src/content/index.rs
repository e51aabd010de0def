//! Finds the earlier entries that could cover a grant without visiting the rest. Entries are known by position.

use super::cover::{Selector, Span, wildcard};
use super::work::{GRANT, LOOK_UP, Work};
use aho_corasick::{AhoCorasick, AhoCorasickKind};
use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

/// The union of some ascending lists of positions.
pub type Positions<'a> = Vec<&'a [usize]>;

/// The positions that are in every set, found by walking the smallest.
pub fn common<'a>(sets: &[&'a Positions<'a>], work: &'a Work) -> impl Iterator<Item = usize> + use<'a> {
    let mut sets = sets.to_vec();
    sets.sort_by_cached_key(|set| set.iter().inspect(|_| _ = work.spend(1)).map(|list| list.len()).sum::<usize>());
    let smallest = sets.first().copied().into_iter().flatten().flat_map(|list| list.iter().copied());
    smallest.take_while(|_| work.spend(1)).filter(move |position| {
        sets[1..].iter().all(|set| set.iter().any(|list| work.spend(LOOK_UP) && list.binary_search(position).is_ok()))
    })
}

/// Positions by exact key. They must be inserted in ascending order.
pub struct Index<K>(HashMap<K, Vec<usize>>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq> Index<K> {
    pub fn insert(&mut self, key: K, position: usize) {
        let positions = self.0.entry(key).or_default();
        if positions.last() != Some(&position) {
            positions.push(position);
        }
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> &[usize]
    where
        K: Borrow<Q>,
    {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }
}

impl<K: Hash + Eq> FromIterator<(K, usize)> for Index<K> {
    fn from_iter<I: IntoIterator<Item = (K, usize)>>(entries: I) -> Self {
        let mut index = Self::default();
        entries.into_iter().for_each(|(key, position)| index.insert(key, position));
        index
    }
}

/// Picks the key that the fewest entries share, so that each list of positions stays short.
pub struct Rarity<K>(HashMap<K, usize>);

impl<K: Hash + Eq> Rarity<K> {
    pub fn new(keys: impl Iterator<Item = K>) -> Self {
        let mut counts = HashMap::new();
        keys.for_each(|key| *counts.entry(key).or_default() += 1);
        Self(counts)
    }

    pub fn of(&self, key: &K) -> usize {
        self.0.get(key).copied().unwrap_or_default()
    }
}

/// Positions by patterns with `*` and `?`. A pattern is tried only on names that hold its rarest literal part.
pub struct Patterns {
    positions: Index<String>,
    wildcards: Vec<String>,
    /// Finds the literal parts, each with the wildcards that were filed under it.
    parts: Option<(AhoCorasick, Vec<Vec<usize>>)>,
    unfiled: Vec<usize>,
}

impl Patterns {
    /// Up to this many are simply tried in turn.
    const FEW: usize = 16;

    pub fn new(positions: Index<String>) -> Self {
        let mut wildcards: Vec<String> = positions.0.keys().filter(|key| key.contains(['*', '?'])).cloned().collect();
        // The work spent, and so the result, must not depend on a hash's seed.
        wildcards.sort_unstable();
        let (mut by_part, mut unfiled) = (Index::default(), Vec::new());
        let rarity = Rarity::new(wildcards.iter().flat_map(|pattern| literal_parts(pattern)));
        for (number, pattern) in wildcards.iter().enumerate() {
            match literal_parts(pattern).min_by_key(|part| (rarity.of(part), usize::MAX - part.len())) {
                Some(part) if wildcards.len() > Self::FEW => by_part.insert(part, number),
                _ => unfiled.push(number),
            }
        }
        let (texts, filed): (Vec<&str>, Vec<_>) = by_part.0.into_iter().unzip();
        // Without the finder only exact names are held, which is cautious.
        let build = || AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&texts).ok();
        let parts = (!texts.is_empty()).then(build).flatten().map(|finder| (finder, filed));
        Self { positions, wildcards, parts, unfiled }
    }

    /// Those whose pattern matches all that `name` does.
    pub fn covering(&self, name: &str, work: &Work) -> Positions<'_> {
        if work.is_spent() {
            return Vec::new();
        }
        let mut candidates = self.unfiled.clone();
        if let Some((finder, filed)) = &self.parts {
            let mut seen = HashSet::new();
            let parts = finder.find_overlapping_iter(name).map(|found| found.pattern().as_usize());
            for part in parts.take_while(|_| work.spend(LOOK_UP)).filter(|part| seen.insert(*part)) {
                candidates.extend(&filed[part]);
            }
        }
        let patterns = candidates.iter().map(|number| &self.wildcards[*number]).take_while(|_| work.spend(LOOK_UP));
        let matching = patterns.filter(|pattern| *pattern != name && wildcard(pattern, name, work));
        std::iter::once(name).chain(matching.map(String::as_str)).map(|key| self.positions.get(key)).collect()
    }

    /// Those with exactly this pattern.
    pub fn exactly(&self, pattern: &str) -> &[usize] {
        self.positions.get(pattern)
    }
}

fn literal_parts(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split(['*', '?']).filter(|part| !part.is_empty())
}

/// Positions by ranges of numbers, which are cut into aligned blocks like those of CIDR.
#[derive(Default)]
pub struct Ranges {
    /// By the first number, and the mask of the bits that vary.
    blocks: Index<(u128, u128)>,
    masks: BTreeSet<u128>,
}

impl Ranges {
    pub fn insert(&mut self, (first, last): Span, position: usize, work: &Work) {
        let mut next = Some(first);
        while let Some(start) = next.filter(|start| *start <= last && work.spend(GRANT)) {
            let mut mask = start.wrapping_sub(1) & !start;
            while start | mask > last {
                mask >>= 1;
            }
            self.blocks.insert((start, mask), position);
            self.masks.insert(mask);
            next = (start | mask).checked_add(1);
        }
    }

    /// The blocks that hold this number, largest first, each with its last number.
    pub fn around(&self, number: u128) -> impl Iterator<Item = (u128, &[usize])> {
        let blocks =
            self.masks.iter().rev().map(move |mask| (number | mask, self.blocks.get(&(number & !mask, *mask))));
        blocks.filter(|(_, positions)| !positions.is_empty())
    }
}

/// Positions of label selectors, by the rarest label that each requires.
pub struct Selectors<'a> {
    by_label: Index<(&'a str, &'a str)>,
    unfiled: Vec<usize>,
}

impl<'a> Selectors<'a> {
    /// Each entry is the selectors that must all match.
    pub fn new(entries: &[Vec<&'a Selector>]) -> Self {
        let labels = |entry: &[&'a Selector]| entry.iter().flat_map(|selector| selector.labels()).collect::<Vec<_>>();
        let rarity = Rarity::new(entries.iter().flat_map(|entry| labels(entry)));
        let mut index = Self { by_label: Index::default(), unfiled: Vec::new() };
        for (position, entry) in entries.iter().enumerate() {
            match labels(entry).into_iter().min_by_key(|label| rarity.of(label)) {
                Some((key, values)) => values.iter().for_each(|value| index.by_label.insert((key, value), position)),
                None => index.unfiled.push(position),
            }
        }
        index
    }

    /// A superset of the entries that cover these selectors.
    pub fn candidates(&self, wanted: &[&'a Selector]) -> impl Iterator<Item = usize> {
        let labels = wanted.iter().flat_map(|selector| selector.labels());
        let filed =
            labels.filter_map(|(key, values)| Some(self.by_label.get(&(key.as_str(), values.first()?.as_str()))));
        filed.flatten().chain(&self.unfiled).copied()
    }
}
