//! Names that a run may make although nothing grants them: in `/tmp`, and by-products in the workspace.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Fixture, as_each_user, has_programs, rule, wait_until};
use serde_json::json;
use std::fs;
use std::path::{Path, PathBuf};

const TRUSTED: &str = "other programs trust this name in a shared temporary folder; use $TMPDIR";
const MASKED: &str = "masked by scope.mask: it reads as empty, and cannot be changed or executed";

/// A name in a shared folder that no other test has. Whatever starts with it is removed in the end.
struct Shared(PathBuf);

impl Shared {
    fn new(folder: &str, start: &str, fixture: &Fixture) -> Self {
        Self(Path::new(folder).join(format!("{start}own-{}", fixture.root().file_name().unwrap().display())))
    }

    fn names(&self) -> Vec<PathBuf> {
        let all = fs::read_dir(self.0.parent().unwrap()).unwrap().flatten().map(|entry| entry.path());
        all.filter(|path| path.to_string_lossy().starts_with(self.0.to_str().unwrap())).collect()
    }

    fn script(&self, script: &str) -> String {
        format!("set -e; T={}\n{script}", self.0.display())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.names().iter().for_each(|path| drop(fs::remove_dir_all(path).or_else(|_| fs::remove_file(path))));
    }
}

fn works_in_tmp(flags: &[&str], script: &str, prints: &str) {
    as_each_user(|user| {
        for folder in ["/tmp", "/var/tmp"] {
            let fixture = Fixture::new(user);
            let shared = Shared::new(folder, "", &fixture);
            fixture.wrap(flags, &shared.script(script)).expect(0).prints(prints);
            assert_eq!(shared.names(), [] as [PathBuf; 0]);
            fixture.bare(&shared.script(script)).expect(0).prints(prints);
        }
    });
}

#[test]
fn new_names_in_tmp_work_and_go() {
    let script = r#"echo one > $T.log; echo two >> $T.log; mv $T.log $T.old; chmod 600 $T.old; cat $T.o*
        d=$(mktemp -d $T.XXXXXX); stat -c %a $d; mkdir -p $d/a/.git/hooks $d/.vscode; echo three > $d/a/f
        mv $d $T.moved; ln -s $T.moved/a/f $T.link; ln $T.old $T.hard; cat $T.link; cp -r $T.moved "$TMPDIR/copy"
        exec 3<>$T.gone; echo four >&3; rm $T.gone; cat /dev/fd/3; mkfifo $T.fifo; echo five > $T.fifo & cat $T.fifo"#;
    works_in_tmp(&[], script, "one\ntwo\n700\nthree\nfour\nfive");
}

#[test]
fn any_number_of_programs_in_tmp_can_be_executed() {
    let script = r#"for n in $(seq 12); do
            printf '#!/bin/sh\necho %s\n' $n > $T.$n; chmod +x $T.$n; $T.$n
            mkdir $T.d$n; cp /bin/echo $T.d$n/echo; $T.d$n/echo x
            rm -f $T.again; cp /bin/echo $T.again; $T.again y
        done | wc -l; $T.1; $T.12; stat -c %h $T.1 $T.12"#;
    works_in_tmp(&[], script, "36\n1\n12\n1\n1");
}

#[test]
fn tmp_works_with_unwatched_reads() {
    works_in_tmp(&["--reads", "block"], "echo a > $T; mkdir $T.d; cp $T $T.d/f; cat $T $T.d/f", "a\na");
}

#[test]
fn a_name_in_tmp_lasts_for_the_run_and_the_summary_says_how_to_keep_it() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let shared = Shared::new("/tmp", "", &fixture);
        let (first, second) = ("mkdir $T.d; cp /bin/echo $T.d/e; cp /bin/echo $T", "$T a; $T.d/e b; rm -r $T.d");
        let steps = [("exec", &*shared.script(first)), ("exec", &*shared.script(second))];
        fixture.run_plan(json!({}), &steps).expect(0).prints("a\nb");
        let (name, script) = (shared.0.to_str().unwrap(), shared.script("echo kept > $T"));
        fixture.wrap(&[], &script).expect(0).says(&format!("to keep them: --write {name}"));
        assert_eq!(shared.names(), [] as [PathBuf; 0]);
        fixture.wrap(&["--write", name], &script).expect(0);
        assert_eq!(fixture.read(name), "kept\n");
    });
}

#[test]
fn other_programs_files_in_tmp_stay_out_of_scope() {
    let cases = [
        ("cat $T", "read", rule::READ_SCOPE),
        ("echo x > $T", "write", rule::WRITE_SCOPE),
        ("echo x > $T.d/new", "create", rule::WRITE_SCOPE),
        ("echo x > $T.own; mv $T.own $T", "rename", rule::WRITE_SCOPE),
        ("ln $T $T.own", "link", rule::WRITE_SCOPE),
        ("ln -s $T $T.own; cat $T.own", "read", rule::READ_SCOPE),
    ];
    as_each_user(|user| {
        for (script, operation, rule) in cases {
            let fixture = Fixture::new(user);
            let shared = Shared::new("/tmp", "", &fixture);
            fixture.bare(&shared.script("echo theirs > $T; mkdir $T.d")).expect(0);
            fixture.wrap(&[], &shared.script(script)).stopped(operation, shared.0.to_str().unwrap(), rule);
            assert_eq!((fixture.read(&shared.0).as_str(), shared.names().len()), ("theirs\n", 2));
            fixture.bare(&shared.script(script)).expect(0);
        }
    });
}

#[test]
fn a_name_that_another_program_has_taken_over_is_neither_read_nor_removed() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let shared = Shared::new("/tmp", "", &fixture);
        let script = shared.script("echo own > $T; until [ -e go ]; do sleep 0.02; done; cat $T");
        std::thread::scope(|scope| {
            let run = scope.spawn(|| fixture.wrap(&[], &script));
            wait_until("the step has written", || fs::read(&shared.0).is_ok_and(|text| text == b"own\n"));
            fixture.bare(&shared.script("echo theirs > $T.new; mv $T.new $T; touch go")).expect(0);
            run.join().unwrap().stopped("read", shared.0.to_str().unwrap(), rule::READ_SCOPE);
        });
        assert_eq!(fixture.read(&shared.0), "theirs\n");
    });
}

#[test]
fn names_that_other_programs_trust_stop() {
    as_each_user(|user| {
        for start in ["tmux-", "ssh-", ".git"] {
            let fixture = Fixture::new(user);
            let shared = Shared::new("/tmp", start, &fixture);
            fixture.wrap(&[], &shared.script("mkdir $T")).stopped("create", start, TRUSTED);
            fixture.wrap(&[], &shared.script("mkdir $TMPDIR/d; mv $TMPDIR/d $T")).stopped("rename", start, TRUSTED);
            fixture.bare(&shared.script("mkdir $T")).expect(0);
        }
    });
}

#[test]
fn a_folder_from_tmp_carries_no_rights_into_the_workspace() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let shared = Shared::new("/tmp", "", &fixture);
        let script = shared.script("mkdir $T; echo a > $T/f; mv $T $T.2; mv $T.2 out; cat out/f");
        let outcome = fixture.wrap(&["--write", "./"], &script);
        outcome.expect(0).prints("a");
        assert!(outcome.report["notes"].to_string().contains("would carry scratch space's rights along"), "{outcome}");
    });
}

#[test]
fn what_a_killed_run_made_in_tmp_goes_with_its_undo() {
    let fixture = Fixture::new(integration_tests::User::Current);
    let shared = Shared::new("/tmp", "", &fixture);
    fixture.plan(json!({"write": ["made"]}), &[("exec", &shared.script("mkdir $T; touch made; sleep 60"))]);
    let mut run = fixture.approve().planlock_command().args(["run", "plan.json"]).spawn().unwrap();
    wait_until("the step has written", || fixture.exists("made"));
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until("the run can be undone", || fixture.planlock(&["undo", "run_1"]).code == 0);
    assert_eq!(shared.names(), [] as [PathBuf; 0]);
}

#[test]
fn a_program_that_asks_passwd_gets_the_private_home() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let script = r#"set -e; home=$(getent passwd $(id -u) | cut -d: -f6); [ "$home" = "$HOME" ]
            cp /etc/passwd "$home/copy"; cat "$home/copy""#;
        fixture.wrap(&[], script).expect(0).prints(fixture.read("/etc/passwd").trim_end());
    });
}

#[test]
fn what_is_granted_in_the_real_home_is_found_in_the_private_one() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write(fixture.home.join(".config/tool/rc"), "set\n").write(fixture.home.join(".config/other/rc"), "");
        let script = "cat ~/.config/tool/rc; ls ~/.config; mkdir ~/.config/new";
        fixture.wrap(&["--read", "~/.config/tool"], script).expect(0).prints("set\ntool");
        fixture.wrap(&["--read", "~/.config/tool"], "echo x > ~/.config/tool/rc").stopped_by(rule::WRITE_SCOPE);
    });
}

fn project(user: integration_tests::User) -> Fixture {
    let fixture = Fixture::new(user);
    fixture.write(".gitignore", "dist/\n*.o\n!kept.o\n.cache-file\ncover/*\n.vscode/\nhooks/\n");
    fixture.write("src/.gitignore", "/gen\n").write("src/a.c", "").commit().write("old.o", "old\n");
    fixture
}

#[test]
fn ignored_new_names_are_served_removed_and_recoverable() {
    let script = "set -e; mkdir -p dist/lib cover; echo built > dist/lib/x; touch a.o src/b.o src/c.o src/gen cover/x
        echo state > .cache-file.1234; mv .cache-file.1234 .cache-file; cp /bin/echo dist/e; dist/e ran; cat dist/lib/x";
    as_each_user(|user| {
        let fixture = project(user);
        let before = fixture.snapshot(".");
        let outcome = fixture.wrap(&[], script);
        outcome.expect(0).prints("ran\nbuilt").says("by-products were removed");
        assert_eq!((fixture.snapshot("."), &outcome.report["changes"]), (before, &json!([])));
        let run = outcome.report["runId"].as_str().unwrap();
        fixture.planlock(&["recover", run, "--to", "{outside}/back"]).expect(0);
        assert_eq!(fixture.read(fixture.outside.join("back/dist/lib/x")), "built\n");

        let flags = outcome.stderr.split("to keep them: ").nth(1).unwrap().split(';').next().unwrap();
        assert!(flags.contains("'**/*.o'"), "{flags}");
        let flags: Vec<&str> = flags.split(' ').map(|word| word.trim_matches('\'')).collect();
        assert!(!fixture.wrap(&flags, script).expect(0).stderr.contains("by-products"));
        fixture.bare("ls dist/lib/x a.o src/b.o src/gen cover/x .cache-file").expect(0);
    });
}

#[test]
fn a_by_product_lasts_from_step_to_step_and_enters_no_patch() {
    as_each_user(|user| {
        let fixture = project(user);
        let steps =
            [("create", "out"), ("exec", "mkdir dist; echo a > dist/x"), ("exec", "echo b >> dist/x; cp dist/x out")];
        fixture.plan(json!({}), &steps);
        let previewed = fixture.approve().reporting(&["preview", "plan.json"], &[]);
        assert_eq!(previewed.expect(0).report["changes"].as_array().unwrap().len(), 1, "{previewed}");
        fixture.planlock(&["run", "plan.json"]).expect(0).says("add dist/ to scope.write");
        assert_eq!((fixture.read("out").as_str(), fixture.exists("dist")), ("a\nb\n", false));
    });
}

#[test]
fn existing_protected_and_unignored_names_are_no_by_products() {
    let cases = [
        ("echo x > old.o", "write", rule::WRITE_SCOPE),
        ("rm old.o", "delete", rule::WRITE_SCOPE),
        ("touch kept.o", "create", rule::WRITE_SCOPE),
        ("touch gen", "create", rule::WRITE_SCOPE),
        ("touch late", "create", rule::WRITE_SCOPE),
        ("touch forced.o", "create", rule::WRITE_SCOPE),
        ("mkdir .vscode", "create", rule::PROTECTED),
        ("mkdir dist; touch dist/.envrc", "create", rule::PROTECTED),
        ("mkdir hooks", "create", rule::PROTECTED),
        ("touch .cache-file.left", "create", rule::LEFT_BEHIND),
    ];
    as_each_user(|user| {
        let fixture = project(user);
        let setup = "touch forced.o; git add -f forced.o; git commit -qm more; rm forced.o; echo late >> .gitignore";
        fixture.bare(setup).expect(0);
        fixture.bare("git config core.hooksPath hooks").expect(0);
        let before = fixture.snapshot(".");
        for (script, operation, rule) in cases {
            fixture.wrap(&[], script).stopped(operation, "", rule);
            assert_eq!(fixture.snapshot("."), before);
        }
        cases.iter().for_each(|(script, ..)| _ = fixture.bare(script).expect(0));
    });
}

#[test]
fn a_profiles_cache_stays_and_is_no_change_and_its_temporary_names_go() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let profile = "about = 'a tool'\n[[cache]]\npaths = ['**/.toolcache', '**/tool-cache/']\nwhy = 'speed'\n\
                       [[temporary]]\npaths = ['tool-*.tmp']\nwhy = 'staging'\n";
        fixture
            .write(fixture.home.join(".config/planlock/profiles/tool.toml"), profile)
            .write("src/a", "")
            .write("tool-cache/tracked", "");
        fixture.commit();
        let script = "echo 1 > src/.toolcache.9; mv src/.toolcache.9 src/.toolcache; touch tool-cache/x tool-1.tmp";
        for _cold_and_warm in 0..2 {
            assert_eq!(fixture.wrap(&["--profile", "tool"], script).expect(0).report["changes"], json!([]));
            assert!(
                fixture.exists("src/.toolcache") && fixture.exists("tool-cache/x") && !fixture.exists("tool-1.tmp")
            );
        }
        let outcome = fixture.wrap(&["--profile", "tool"], "echo x > tool-cache/tracked");
        assert_eq!(outcome.expect(0).report["changes"][0]["path"], "tool-cache/tracked");
        fixture.wrap(&["--profile", "tool"], "touch src/other; rm src/other").stopped_by(rule::WRITE_SCOPE);
    });
}

#[test]
fn a_masked_file_reads_as_empty_and_cannot_be_changed() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("app", "KEY=public\n").commit().write(".env", "KEY=decoy\n").write("api/.env", "KEY=decoy\n");
        let (flags, search) = (["--mask", "**/.env", "--write", "./"], "grep -rh KEY= --exclude-dir=.git .; . ./.env");
        assert!(fixture.bare(search).expect(0).stdout.contains("decoy"));
        for reads in ["stop", "block"] {
            let outcome = fixture.wrap(&[&flags[..], &["--reads", reads]].concat(), search);
            outcome.expect(0).prints("KEY=public");
            assert!(outcome.report["notes"].to_string().contains("it was read as empty"), "{outcome}");
        }
        for script in ["echo x >> .env", "mv .env open", "ln .env open", "rm api/.env"] {
            fixture.wrap(&flags, script).stopped_by(MASKED);
        }
        fixture.wrap(&flags, "mv api open").stopped_by(rule::ABOVE_PROTECTED);
        fixture.wrap(&["--mask", ".env", "--hide", ".env"], "cat .env").stopped_by(rule::HIDDEN);
        fixture.wrap(&["--mask", "app"], "true").expect(2).says("which git tracks");
        assert_eq!(fixture.read(".env"), "KEY=decoy\n");
    });
}

#[test]
fn a_new_program_beside_a_hidden_file_can_be_executed() {
    if !has_programs(&["cc"]) {
        return;
    }
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture
            .write("m.c", "int puts(const char*); int main(){puts(\"ok\");}")
            .write(".env", "#!/bin/sh\necho decoy\n");
        fixture.bare("chmod +x .env; ./.env").expect(0);
        let flags = ["--hide", ".env", "--write", "./"];
        let script = "set -e; cc m.c -o app; ./app; mkdir new
            for n in $(seq 40); do cp app new/$n; new/$n; done | wc -l; new/1";
        fixture.wrap(&flags, script).expect(0).prints("ok\n40\nok");
        fixture.bare("./app; new/1; new/40").expect(0).prints("ok\nok\nok");
        fixture.wrap(&flags, "./.env").stopped("execute", ".env", rule::HIDDEN);
        fixture.wrap(&flags, "cc m.c -o late; ./late; cat {outside}/secret").stopped_by(rule::READ_SCOPE);
        assert!(!fixture.exists("late"));
    });
}

#[test]
fn a_write_that_permissions_refuse_anyway_is_a_note() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        let script = "touch {outside}/dir/new || echo a; (echo x > {outside}/secret) || echo b";
        fixture.bare("chmod 555 {outside}/dir; chmod 444 {outside}/secret").expect(0);
        let outcome = fixture.wrap(&[], script);
        if fixture.is_root() {
            outcome.stopped_by(rule::WRITE_SCOPE);
            fixture.bare(script).prints("");
        } else {
            outcome.expect(0).prints("a\nb").says("Permission denied");
            fixture.bare(script).prints("a\nb");
        }
        fixture.wrap(&[], "chmod 755 {outside}/dir").stopped_by(rule::WRITE_SCOPE);
        fixture.bare("chmod 755 {outside}/dir").expect(0);
    });
}

#[test]
fn a_granted_folder_that_is_missing_can_be_made() {
    as_each_user(|user| {
        let fixture = Fixture::new(user);
        fixture.write("package.json", "{}").write(".gitignore", "node_modules/\ndist/\n").commit();
        let flags = ["--profile", "node", "--write", "out/sub/", "--write", "dist/"];
        let script = "set -e; mkdir out out/sub dist; mkdir dist 2>/dev/null || echo once
            [ -d node_modules ] || { mkdir node_modules; echo new > node_modules/x; }; cat node_modules/x";
        fixture.wrap(&flags, script).expect(0).prints("once\nnew");
        assert!(fixture.exists("out/sub") && fixture.exists("dist") && fixture.exists("node_modules/x"));
    });
}
