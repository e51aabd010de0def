//! `hide` holds, and says where it cannot.

use crate::project;
use integration_tests::{Fixture, Outcome, User, as_each_user, rule};
use serde_json::json;

#[test]
fn a_folder_that_cannot_be_listed_hides_its_files_too() {
    let cases = [
        ("chmod 311 sub", "**/.env", ""),
        ("chmod 0 sub", "**/.env", "chmod 755 sub;"),
        ("chmod 0 sub", "sub/.env", "chmod 755 sub;"),
    ];
    as_each_user(|user| {
        for (close, hide, open) in cases {
            let fixture = Fixture::new(user);
            fixture.write("sub/.env", "decoy-secret\n").write("sub/plain", "plain\n");
            let script = format!("{open} cat sub/plain sub/.env");
            for (reads, code, why) in [("block", 1, "Permission denied"), ("stop", 77, rule::HIDDEN)] {
                fixture.bare(close).expect(0);
                fixture
                    .wrap(&["--hide", hide, "--reads", reads, "--write", "./"], &script)
                    .expect(code)
                    .says(why)
                    .prints("plain");
            }
            fixture.bare(&format!("{close}; {script}; chmod 755 sub")).prints("plain\ndecoy-secret");
        }
    });
}

fn each_command(fixture: &Fixture, hide: &str) -> [Outcome; 3] {
    fixture.plan(json!({"hide": [hide]}), &[("exec", "true")]);
    let approve = ["approve", "plan.json", "--yes", "--amend", "test"];
    [fixture.planlock(&approve), fixture.planlock(&["check", "plan.json"]), fixture.wrap(&["--hide", hide], "true")]
}

#[test]
fn a_hidden_file_that_git_holds_is_named() {
    let commit = "git add -A; git commit -qm x";
    let cases = [
        (commit.to_owned(), "conf/secrets.yml"),
        (commit.to_owned(), "conf/"),
        (commit.to_owned(), "**/*.{yml,pem}"),
        ("git add -A".to_owned(), "**/secrets.*"),
        (format!("{commit}; git rm -q --cached conf/secrets.yml; git commit -qm y"), "conf/secrets.yml"),
        (format!("git checkout -qb side; {commit}; git checkout -q main"), "conf/secrets.yml"),
    ];
    for (keep, hide) in cases {
        let fixture = project(User::Current);
        fixture.write("conf/secrets.yml", "decoy-secret\n");
        each_command(&fixture, hide)
            .iter()
            .for_each(|quiet| assert!(!quiet.expect(0).stderr.contains("warning"), "{quiet}"));
        fixture.bare(&keep).expect(0);
        for warned in each_command(&fixture, hide) {
            warned.expect(0).says("warning: git's history or index also holds the hidden conf/secrets.yml");
        }
        assert_eq!(fixture.wrap(&["--hide", hide, "--hide", ".git"], "true").expect(0).stderr, "");
    }
}

#[test]
fn a_namesake_that_is_not_hidden_is_named() {
    let fixture = Fixture::new(User::Current);
    fixture.write(".env", "decoy-secret\n").write("api/.env", "decoy-secret\n").write("node_modules/a/.env", "");
    for warned in each_command(&fixture, ".env") {
        warned.expect(0).says("not at api/.env; to hide it at every depth, hide '**/.env'");
    }
    each_command(&fixture, "**/.env")
        .iter()
        .for_each(|quiet| assert!(!quiet.expect(0).stderr.contains("warning"), "{quiet}"));
    fixture.wrap(&["--hide", "**/.env"], "cat api/.env").stopped("read", "api/.env", rule::HIDDEN);
}

#[test]
fn the_content_rules_read_no_hidden_file_through_a_link() {
    let fixture = Fixture::new(User::Current);
    fixture.write("planlock.toml", "allow_lists = [\"egress.txt\"]\n").write("egress.txt", "a.test\n").commit();
    fixture.write(".env", "decoy-secret.test\n");
    let link = "ln -sf .env egress.txt";
    let hidden = fixture.wrap(&["--write", "./", "--hide", ".env"], link);
    assert!(
        !format!("{}{}", hidden.expect(77).says("egress.txt is not text"), hidden.report).contains("decoy-secret"),
        "{hidden}"
    );
    fixture.wrap(&["--write", "./"], link).expect(77).says("decoy-secret.test");
}
