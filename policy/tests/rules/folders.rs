use crate::pattern::{PATHS, entry};
use crate::{places, same_every_time};
use policy::attempt::Operation;
use policy::files::protected::is_protected_name;
use policy::files::{Change, Effect, Effects, Entry, FileRules, Writable};
use policy::pathset::PathSet;
use proptest::collection::vec;
use proptest::prelude::*;
use std::path::Path;

fn set(entries: &[impl AsRef<str>]) -> PathSet {
    entries.iter().map(|entry| places().pattern(entry.as_ref())).collect()
}

#[test]
fn a_folder_is_granted_whole_only_if_nothing_in_it_is_special() {
    let rules = FileRules {
        places: places(),
        granted: set(&["out/", "src/*.ts"]),
        hidden: set(&["out/keys/*.pem"]),
        protected: set(&["out/ci/plan.json"]),
        scratch: set(&["out/work/cache/"]),
        ..FileRules::default()
    };
    let whole = |folder: &&str| rules.grants_all_in(&Path::new("/srv/app").join(folder));
    let folders = ["out", "out/a", "out/a/b", "out/keys", "out/keys/a", "out/ci", "out/work", "out/.vscode/a", "src"];
    assert_eq!(folders.into_iter().filter(whole).collect::<Vec<_>>(), ["out/a", "out/a/b", "out/keys/a"]);
}

proptest! {
    #![proptest_config(same_every_time(60))]

    #[test]
    fn a_verdict_on_a_folder_holds_for_each_name_in_it(granted in vec(entry(), 1..4), others in vec(vec(entry(), 0..2), 4)) {
        let [hidden, sealed, protected, scratch] = [0, 1, 2, 3].map(|index| set(&others[index]));
        let rules = FileRules { places: places(), granted: set(&granted), hidden, sealed, protected, scratch, ..FileRules::default() };
        let mut effects = Effects::new(&rules);
        for folder in PATHS.iter().filter(|folder| folder.iter().count() <= 6) {
            for name in ["a", "b", "ab", ".envrc"] {
                let path = &folder.join(name);
                prop_assert!(rules.has_hole_in(folder) || !rules.is_hole(path), "{:?}", path);
                if rules.grants_all_in(folder) && !is_protected_name(name.as_ref()) {
                    let change = Change { operation: Operation::Create, path, is_folder: false, is_new: true, removes: false, in_provisional: false };
                    prop_assert_eq!(rules.write(change), Ok(Writable::Granted), "{:?}", path);
                }
                for after in [Entry::File, Entry::Link, Entry::Folder] {
                    let effect = Effect { path, before: Entry::Absent, after };
                    prop_assert_eq!(effects.allows(effect), rules.net_effect(effect).is_ok(), "{:?}", effect);
                }
            }
        }
    }
}
