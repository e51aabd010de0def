use policy::case::{CaseProbe, fold};
use policy::files::protected::{ByName, Place, listed};
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use std::path::Path;

fn is_protected(workspace: &str, git: &str, path: &str, case: CaseProbe) -> bool {
    let names = ByName { repository: Some(workspace.into()), git_folders: vec![git.into()], case };
    names.reason(workspace.as_ref(), path.as_ref(), false).is_some()
}

#[test]
fn gits_folders_hold_data_and_settings() {
    let cases = [
        (".git/modules/a/b/config", true),
        (".git/worktrees/w/modules/a/hooks/pre-commit", true),
        (".git/modules/logs/x/config.worktree", true),
        (".git/.git", true),
        ("a/.git", true),
        ("a/.git/modules/b/commondir", true),
        (".git/modules/a/refs/heads/config", false),
        (".git/modules/a/logs/refs/remotes/origin/hooks", false),
        (".git/modules/hooks/index", false),
        (".git/refs/heads/opencode.json", false),
        ("a/.git/index", false),
        ("a/config", false),
    ];
    for (path, protected) in cases {
        assert_eq!(is_protected("/w", "/w/.git", &format!("/w/{path}"), CaseProbe::default()), protected, "{path}");
    }
}

#[test]
fn a_bare_repository_may_hold_its_worktrees() {
    for (path, protected) in [("/b/config", true), ("/b/main/a/.envrc", true), ("/b/main/config", false)] {
        assert_eq!(is_protected("/b/main", "/b", path, CaseProbe::default()), protected, "{path}");
    }
}

#[test]
fn other_spellings_count_only_where_case_is_ignored() {
    for ignores in [true, false] {
        let case = if ignores { CaseProbe(|_| true) } else { CaseProbe::default() };
        for path in
            ["/W/a/.ENVRC", "/w/.git./config", "/w/.g\u{200c}it/index", "/w/.v\u{17f}code/a", "/w/.envrc::$DATA"]
        {
            assert_eq!(is_protected("/w", "/w/.git", path, case), ignores, "{path}");
        }
        let set = PathSet::denying(case).with([Pattern::parse("Caf\u{e9}/*.PEM", "/w".as_ref(), "/h".as_ref())]);
        assert_eq!(set.contains("/w/cafe\u{301}/a.pem".as_ref()), ignores);
        assert!(set.contains("/w/Caf\u{e9}/a.PEM".as_ref()) && !set.contains("/w/cafe/a.pem".as_ref()));
    }
}

#[test]
fn names_that_go_by_depth_are_listed_folded() {
    let names: Vec<_> = listed(Path::new(""), &[Place::AnyFolder, Place::GitFolder]).collect();
    assert!(names.len() > 20 && names.iter().all(|(name, why)| fold(name) == *name && !why.is_empty()));
}
