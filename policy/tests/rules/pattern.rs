use crate::{places, same_every_time};
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use proptest::prelude::*;
use proptest::{collection::vec, sample::select};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const PARTS: &[&str] = &["a", "a", "b", "ab", "*", "*", "**", "**", "a*", "*b", "?", "[ab]", "{a,ab}", "\\*"];

/// Entries over so few names that they often overlap.
pub fn entry() -> impl Strategy<Value = String> {
    (select(&["", "", "", "/srv/", "../"][..]), vec(select(PARTS), 1..4), select(&["", "/"][..]))
        .prop_map(|(start, parts, end)| format!("{start}{}{end}", parts.join("/")))
}

/// Every short path over those names, inside the workspace and beside it.
pub static PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let deeper = |paths: &Vec<PathBuf>| {
        Some(paths.iter().flat_map(|path| ["a", "b", "ab", "*"].map(|name| path.join(name))).collect())
    };
    std::iter::successors(Some(vec!["/srv".into(), "/srv/app".into()]), deeper).take(5).flatten().collect()
});

#[test]
fn entries_match_what_the_manual_says() {
    let cases = [
        ("out", "/srv/app/out/a/b", true),
        ("out/", "/srv/app/output", false),
        ("src/*.ts", "/srv/app/src/.a.ts", true),
        ("src/*.ts", "/srv/app/src/a/b.ts", false),
        ("src/*.ts", "/srv/app/src/a.ts/b", false),
        ("src/**/*.ts", "/srv/app/src/a.ts", true),
        ("src/**/*.ts", "/srv/app/src/a/b/c.ts", true),
        ("*/dist/", "/srv/app/web/dist/a/b", true),
        ("*.{js,css}", "/srv/app/a.css", true),
        ("*.js", "/srv/app/a.JS", false),
        ("~/.cache/", "/home/dana/.cache/a", true),
        ("~x", "/srv/app/~x", true),
        ("../lib/", "/srv/lib/a", true),
    ];
    assert_eq!(cases.map(|(entry, path, _)| (entry, path, places().pattern(entry).matches(path.as_ref()))), cases);
}

#[test]
fn malformed_entries_are_refused() {
    for text in ["", " ", "a\0", "*/../a", "src\\main.rs", "[a", "{a/b,c}", &"*/".repeat(33)] {
        assert!(Pattern::check(text).is_err(), "{text:?}");
    }
}

proptest! {
    #![proptest_config(same_every_time(200))]

    #[test]
    fn a_set_agrees_with_its_patterns(entries in vec(entry(), 0..4)) {
        let patterns: Vec<Pattern> = entries.iter().map(|entry| places().pattern(entry)).collect();
        let set: PathSet = patterns.iter().cloned().collect();
        for path in PATHS.iter() {
            prop_assert_eq!(set.contains(path), patterns.iter().any(|pattern| pattern.matches(path)), "{:?}", path);
        }
    }

    #[test]
    fn an_escaped_name_matches_itself_alone(name in r"a[]\[a*?{},!\\]{1,5}") {
        let entry = Pattern::escape(&name);
        prop_assert_eq!(Pattern::check(&entry), Ok(()));
        let (pattern, folder) = (places().pattern(&entry), Path::new("/srv/app"));
        prop_assert!(pattern.matches(&folder.join(&name)));
        prop_assert!(!pattern.matches(&folder.join(name.replace(['*', '?'], "") + "b")));
    }
}
