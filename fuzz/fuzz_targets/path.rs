//! Three lines: two entries and a path. An entry that covers another matches all that the other matches.

#![no_main]

use policy::pathset::PathSet;
use policy::pattern::Pattern;
use std::path::{Path, PathBuf};

fn entry(text: &str) -> Option<Pattern> {
    Pattern::check(text).ok().map(|()| Pattern::parse(text, Path::new("/w"), Path::new("/h")))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [outer, inner, path] = text.split('\n').collect::<Vec<_>>()[..] else { return };
    let (Some(outer), Some(inner)) = (entry(outer), entry(inner)) else { return };
    // The witness asks only about resolved paths.
    let names = path.split('/').filter(|name| !["", ".", ".."].contains(name));
    let path: PathBuf = ["/w"].into_iter().chain(names).collect();

    let mut set = PathSet::default();
    set.insert(outer.clone());
    assert_eq!(set.contains(&path), outer.matches(&path));
    assert!(!outer.matches(&path) || outer.reaches_into(path.parent().expect("the path is below the root")));

    // `covers` takes a plain path as one file.
    let is_named = if inner.is_glob() { inner.matches(&path) } else { inner.base == path };
    assert!(!(outer.covers(&inner) && is_named) || outer.matches(&path));

    if let Some(exact) = path.to_str().and_then(|path| entry(&Pattern::escape(path))) {
        assert!(exact.matches(&path), "an escaped path does not name itself");
    }
});
