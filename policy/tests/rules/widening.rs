use crate::pattern::{PATHS, entry};
use crate::{places, same_every_time, scope};
use policy::host::Destination;
use policy::network::NetworkRules;
use policy::pathset::PathSet;
use policy::scope::{Scope, entries};
use policy::widening::{Bound, Places};
use proptest::prelude::*;
use proptest::{collection::vec, sample::select};
use serde_json::json;

const DESTINATIONS: &[&str] = &[
    "a.example",
    "a.example:80",
    "b.a.example",
    "c.b.a.example",
    "ba.example",
    "*.example",
    "*.a.example",
    "*.a.example:80",
    "localhost:80",
    "127.0.0.1:80",
    "127.0.0.0/8:80",
    "[::1]:80",
    "192.0.2.1:80",
    "192.0.2.0/24:80",
    "0.0.0.0/0:80",
    "unix:/run/a",
];

fn widenings(outer: &Scope, inner: &Scope) -> Vec<String> {
    Bound::new(outer, &places()).widenings(inner, &places()).into_iter().map(|found| found.evidence).collect()
}

fn any_scope() -> impl Strategy<Value = Scope> {
    let paths = || vec(entry(), 0..3);
    let (reads, seconds) = (select(&["stop", "note", "block"][..]), select(&[None, Some(1), Some(2)][..]));
    (paths(), paths(), paths(), vec(select(DESTINATIONS), 0..3), reads, seconds).prop_map(
        |(read, write, hide, network, reads, seconds)| {
            let limits = json!({ "seconds": seconds });
            scope(json!({ "read": read, "write": write, "hide": hide, "network": network, "reads": reads, "limits": limits }))
        },
    )
}

/// `candidate`, cut down until planlock finds it no wider than `outer`. Two random scopes would seldom nest.
fn fitted(outer: &Scope, mut candidate: Scope) -> Scope {
    let places = places();
    let found = Bound::new(outer, &places).widenings(&candidate, &places);
    let named = |key: &str, entry: &str| {
        found.iter().any(|new| new.key == key && new.evidence.ends_with(&format!(": {entry}")))
    };
    for (key, list) in
        [("read", &mut candidate.read), ("write", &mut candidate.write), ("network", &mut candidate.network)]
    {
        list.get_or_insert_default().retain(|entry| !named(key, entry));
    }
    let uncovered = entries(&outer.hide).iter().filter(|entry| named("hide", entry));
    candidate.hide.get_or_insert_default().extend(uncovered.cloned());
    candidate.reads = candidate.reads.min(outer.reads);
    if found.iter().any(|new| new.key == "limits") {
        candidate.limits = outer.limits;
    }
    candidate
}

/// For each sample path and destination, whether the scope allows it.
fn allowed(scope: &Scope) -> Vec<bool> {
    let places = places();
    let writable: PathSet = entries(&scope.write).iter().map(|entry| places.pattern(entry)).collect();
    let (readable, hidden): (PathSet, PathSet) =
        (places.trees(&scope.read).collect(), places.trees(&scope.hide).collect());
    let files = PATHS.iter().flat_map(|path| {
        let write = writable.contains(path);
        [write, write || readable.contains(path) || path.starts_with(&places.workspace), !hidden.contains(path)]
    });
    let rules = NetworkRules::new(scope, &places);
    let hosts = DESTINATIONS.iter().map(|text| rules.entry_for(&text.parse::<Destination>().unwrap()).is_some());
    files.chain(hosts).collect()
}

#[test]
fn each_key_can_widen() {
    let outer = scope(json!({ "read": ["/opt/a"], "write": ["*.ts"], "hide": [".env"], "limits": { "seconds": 5 } }));
    let inner = scope(json!({
        "profiles": ["base", "rust"], "read": ["/opt/ab", "src/"], "write": ["/opt/a", "a.ts"], "network": ["a.example"],
        "env": ["KEY"], "reads": "block", "limits": { "seconds": 6 },
    }));
    let expected = [
        "new profile: rust",
        "new readable path: /opt/ab",
        "new writable path: /opt/a",
        // It could be a folder, which the glob would not open.
        "new writable path: a.ts",
        "no longer hidden: .env",
        "new outbound host: a.example",
        "new variable passed in: KEY",
        "reads outside scope are watched less: stop -> block",
        "limit raised: seconds 5 -> 6",
    ];
    assert_eq!(widenings(&outer, &inner), expected);
}

#[test]
fn a_mask_may_only_stay_or_become_a_hide() {
    let outer = scope(json!({ "mask": [".env"], "hide": ["keys/"] }));
    let against = |inner| widenings(&outer, &scope(inner));
    assert_eq!(against(json!({ "mask": ["**/.env", "more"], "hide": ["keys/"] })), [""; 0]);
    assert_eq!(against(json!({ "hide": ["keys/", ".env"] })), [""; 0]);
    assert_eq!(against(json!({ "mask": ["keys/"] })), ["no longer hidden: keys/", "no longer masked: .env"]);
}

#[test]
fn unreachable_widens_where_a_stop_is_lost_or_a_name_is_opened() {
    let outer = scope(json!({ "network": ["*.a.example"], "unreachable": ["t.a.example", "*.ads.example"] }));
    let against = |inner| widenings(&outer, &scope(inner));
    assert_eq!(widenings(&outer, &outer), [""; 0]);
    assert_eq!(against(json!({ "unreachable": ["x.ads.example", "*.a.example"] })), [""; 0]);
    assert_eq!(against(json!({ "network": ["b.a.example"] })), [""; 0]);
    assert_eq!(against(json!({ "unreachable": ["*.example"] })), ["look-up no longer stops the run: *.example"]);
    for opened in
        [json!({ "network": ["*.a.example"] }), json!({ "network": ["t.a.example"], "unreachable": ["*.a.example"] })]
    {
        assert_eq!(against(opened), ["no longer unreachable: t.a.example"]);
    }
}

#[test]
fn a_pattern_covers_no_secrets_name() {
    let outer = scope(json!({ "env": ["CI_*", "*_DIR"] }));
    let inner = scope(json!({ "env": ["CI_SHA", "CI_JOB_*", "A*B_DIR", "CI_*_TOKEN", "CI_JOB_TOKEN", "CI*", "*"] }));
    assert_eq!(
        widenings(&outer, &inner),
        ["CI_JOB_TOKEN", "CI*", "*"].map(|it| format!("new variable passed in: {it}"))
    );
}

#[test]
fn an_entry_is_judged_by_where_it_leads() {
    let outer = scope(json!({ "write": ["out/"] }));
    assert!(widenings(&outer, &scope(json!({ "write": ["./out//a", "/srv/app/out", "../app/out/**"] }))).is_empty());
    assert_eq!(widenings(&outer, &scope(json!({ "write": ["out/../src"] }))), ["new writable path: out/../src"]);
    let linked = Places { links: [("/srv/app/out".into(), "/opt".into())].into(), ..places() };
    assert_eq!(Bound::new(&outer, &places()).widenings(&outer, &linked).len(), 1);
}

proptest! {
    #![proptest_config(same_every_time(200))]

    #[test]
    fn no_scope_widens_itself(scope in any_scope()) {
        prop_assert_eq!(widenings(&scope, &scope), [""; 0]);
    }

    #[test]
    fn narrowing_twice_is_narrowing(outer in any_scope(), middle in any_scope(), inner in any_scope()) {
        let middle = fitted(&outer, middle);
        let inner = fitted(&middle, inner);
        prop_assert_eq!([widenings(&outer, &middle), widenings(&middle, &inner)].concat(), [""; 0]);
        prop_assert_eq!(widenings(&outer, &inner), [""; 0]);
    }

    #[test]
    fn a_scope_found_no_wider_allows_nothing_more(outer in any_scope(), inner in any_scope()) {
        let inner = fitted(&outer, inner);
        prop_assert_eq!(widenings(&outer, &inner), [""; 0]);
        prop_assert!(allowed(&inner).into_iter().zip(allowed(&outer)).all(|(inner, outer)| outer || !inner));
    }

    #[test]
    fn what_lies_under_a_grant_is_not_new(folder in entry(), below in "([ab*]{1,2}/?){1,3}", host in "([a-z]{1,5}\\.){1,3}") {
        let path = format!("{folder}/{below}");
        let outer = scope(json!({ "write": [format!("{folder}/")], "network": ["*.ok.example"] }));
        let inner = scope(json!({ "read": [path], "write": [path], "network": [format!("{host}ok.example")] }));
        prop_assert_eq!(widenings(&outer, &inner), [""; 0]);
    }
}
