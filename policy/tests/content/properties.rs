//! The indexes against a count of every case, and the readers against damaged text.

use crate::{adds, review};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use std::collections::HashSet;

/// The last byte of an address and how many of its bits vary, one address left out, and the first and last port.
type Egress = (u8, u8, u8, u8, u8);

fn addresses((address, bits, hole, ..): Egress) -> impl Iterator<Item = u8> {
    (0..8).filter(move |own| own >> bits == address >> bits && (*own != hole || bits == 0))
}

fn network_policy(rules: &[Egress]) -> String {
    let rule = |&(address, bits, hole, first, more): &Egress| {
        let except = Vec::from_iter((bits > 0).then(|| format!("10.0.0.{hole}/32")));
        let block = json!({"cidr": format!("10.0.0.{address}/{}", 32 - bits), "except": except});
        json!({"to": [{"ipBlock": block}], "ports": [{"port": first, "endPort": first + more}]})
    };
    let spec = json!({"egress": rules.iter().map(rule).collect::<Value>()});
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": spec}).to_string()
}

fn reached(rules: &[Egress]) -> HashSet<(u8, u8)> {
    let pairs =
        |&rule: &Egress| addresses(rule).flat_map(move |to| (rule.3..=rule.3 + rule.4).map(move |port| (to, port)));
    rules.iter().flat_map(pairs).collect()
}

fn egress() -> impl Strategy<Value = Egress> {
    (0..8u8, 0..4u8, 0..12u8, 1..5u8, 0..4u8)
}

fn iam_policy(resources: &[String]) -> String {
    let statement = |resource| json!({"Effect": "Allow", "Action": "a", "Resource": resource});
    json!({"Statement": resources.iter().map(statement).collect::<Value>()}).to_string()
}

fn word(letters: &'static [char]) -> impl Strategy<Value = String> {
    vec(proptest::sample::select(letters), 4..8).prop_map(String::from_iter)
}

proptest! {
    #[test]
    fn egress_widens_exactly_when_it_reaches_more(before in vec(egress(), 1..12), after in egress()) {
        let found = adds(&[("a.json", Some(&network_policy(&before)), Some(&network_policy(&[after])))]);
        prop_assert_eq!(found.is_empty(), reached(&[after]).is_subset(&reached(&before)));
    }

    #[test]
    fn a_resource_is_held_exactly_when_a_pattern_matches(
        patterns in vec(word(&['a', 'b', 'c', '*', '?']), 10..40),
        name in word(&['a', 'b', 'c']),
    ) {
        let glob = |pattern: &String| globset::Glob::new(&pattern.replace("**", "*").replace("**", "*").replace("**", "*"));
        let is_held = patterns.iter().any(|pattern| glob(pattern).unwrap().compile_matcher().is_match(&name));
        let found = adds(&[("a.json", Some(&iam_policy(&patterns)), Some(&iam_policy(&[name])))]);
        prop_assert_eq!(found.is_empty(), is_held);
    }

    #[test]
    fn a_damaged_template_is_no_wider_than_itself(
        template in proptest::sample::select(&[include_str!("chart/role.yaml"), include_str!("chart/deployment.yaml")][..]),
        damage in vec((any::<proptest::sample::Index>(), proptest::sample::select(DAMAGE)), 1..5),
    ) {
        let mut text = template.to_owned();
        for (place, insert) in damage {
            text.insert_str(text.floor_char_boundary(place.index(text.len())), insert);
        }
        let (checks, _) = review(&[("a.yaml", Some(&text), Some(&format!("{text}\n")))], &[]);
        prop_assert!(!checks.iter().any(|check| check.has_failed()), "{checks:#?}");
    }
}

const DAMAGE: &[&str] = &[
    "{{",
    "}}",
    "{{ end }}",
    "{{ else }}",
    "{{ if . }}",
    "\n",
    "\n---\n",
    "- ",
    ": ",
    "\"",
    "[",
    "&a ",
    "*a",
    "!If ",
    "é",
    "\u{e000}",
];
