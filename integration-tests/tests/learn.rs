//! `learn` drafts the tightest readable plan, and the draft passes `run` unchanged.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::{Far, Fixture, Outcome, User, as_each_user, has_programs, in_own_network, rule};
use serde_json::{Value, json};
use std::io::Write;

fn repository(user: User) -> Fixture {
    let fixture = Fixture::new(user);
    fixture.write("a.txt", "a\n").write("src/b.txt", "b\n").write(".gitignore", "out/\ntarget/\n").commit();
    (1..9).for_each(|number| _ = fixture.write(fixture.outside.join(format!("many/{number}")), ""));
    fixture
}

/// What `learn` said, with the draft's scope and file steps.
fn learn(fixture: &Fixture, script: &str) -> (Outcome, Value, Vec<String>) {
    let outcome = fixture.planlock(&["learn", "--", "sh", "-c", script]);
    outcome.expect(0).says("wide rights");
    fixture.write("plan.json", &outcome.stdout);
    let plan: Value = serde_json::from_str(&outcome.stdout).expect("standard output holds the draft alone");
    let steps = plan["plan"].as_array().unwrap().iter().filter(|step| step["action"] != "exec");
    let steps = steps.map(|step| format!("{} {}", step["action"].as_str().unwrap(), step["target"].as_str().unwrap()));
    let scope = plan.get("scope").cloned().unwrap_or(json!({}));
    (outcome, scope, steps.collect())
}

#[track_caller]
fn drafts(fixture: &Fixture, script: &str, scope: Value, steps: &[&str]) {
    let (outcome, drafted, drafted_steps) = learn(fixture, script);
    assert_eq!(drafted, serde_json::from_str::<Value>(&fixture.fill(&scope.to_string())).unwrap(), "{outcome}");
    assert_eq!(drafted_steps, steps, "{outcome}");
    fixture.approve().planlock(&["run", "plan.json"]).expect(0);
}

#[test]
fn files_become_exact_steps_and_many_files_their_folder() {
    let cases: [(&str, Value, &[&str]); 9] = [
        ("echo noise", json!({}), &[]),
        ("sed -i s/a/b/ a.txt", json!({}), &["update a.txt"]),
        ("rm src/b.txt; mkdir -p new/er; echo > new/er/c", json!({}), &["create new/er/c", "delete src/b.txt"]),
        ("mv src lib", json!({}), &["create lib/b.txt", "delete src"]),
        ("mkdir out; echo > out/$$", json!({"write": ["out/"]}), &[]),
        ("mkdir made; cd made; touch 1 2 3 4 5 6 7", json!({"write": ["made/"]}), &[]),
        ("mkdir links; ln -s ../a.txt links/a", json!({"write": ["links/"]}), &[]),
        ("mkdir .vscode; echo {} > .vscode/tasks.json", json!({}), &["create .vscode/tasks.json"]),
        ("cat {outside}/many/* {outside}/dir/inner", json!({"read": ["{outside}/dir/inner", "{outside}/many/"]}), &[]),
    ];
    as_each_user(|user| {
        cases.iter().for_each(|(script, scope, steps)| drafts(&repository(user), script, scope.clone(), steps))
    });
}

#[test]
fn a_name_that_varies_is_drafted_as_its_file_or_a_glob() {
    let replace = |text: &str| format!("t=a.txt.tmp.$$.$(date +%N); echo {text} > $t; mv $t a.txt");
    let cases: [(&str, Value, &[&str]); 5] = [
        (&replace("b"), json!({}), &["update a.txt"]),
        (&replace("a"), json!({"write": ["a.txt"]}), &[]),
        ("echo > run-$(date +%s%N).log", json!({"write": ["run-*.log"]}), &[]),
        ("d=$(mktemp -d job.XXXXXX); echo > $d/kept", json!({"write": ["job.*/"]}), &[]),
        ("d=$(mktemp -d job.XXXXXXXXXX); echo > $d/gone; rm -r $d", json!({"write": ["job.*/"]}), &[]),
    ];
    cases
        .iter()
        .for_each(|(script, scope, steps)| drafts(&repository(User::Unprivileged), script, scope.clone(), steps));
}

#[test]
fn a_draft_passes_with_cold_and_warm_caches() {
    let script = "mkdir -p .tool_cache; for file in .tool_cache/a .lintcache state.db; do date +%N > $file; done";
    let (cool, scope) =
        ("rm -r .tool_cache .lintcache state.db", json!({"write": [".lintcache", ".tool_cache/", "state.db"]}));
    for learns_warm in [false, true] {
        let fixture = repository(User::Unprivileged);
        fixture.write(".gitignore", "*.db\n").commit().bare(if learns_warm { script } else { "true" }).expect(0);
        drafts(&fixture, script, scope.clone(), &[]);
        for before in [script, cool] {
            fixture.bare(before).expect(0);
            fixture.planlock(&["run", "plan.json"]).expect(0);
        }
    }
}

#[test]
fn a_program_outside_scope_is_drafted_when_it_is_the_command_itself() {
    let fixture = repository(User::Current);
    fixture.planlock(&["learn", "-o", "plan.json", "--", "{outside}/program"]).expect(0).prints("decoy-program");
    fixture.approve().planlock(&["run", "plan.json"]).expect(0).prints("decoy-program");
}

#[test]
fn a_commit_calls_for_the_git_profile() {
    let script = "echo more >> a.txt; git commit -qam more";
    as_each_user(|user| drafts(&repository(user), script, json!({"profiles": ["git"]}), &["update a.txt"]));
}

#[test]
fn a_change_to_gits_settings_gets_a_step_only_if_it_needs_one() {
    let git = json!({"profiles": ["git"]});
    let cases: [(&str, &[&str]); 4] = [
        ("git config user.name Other; git branch -q --track topic main; git branch -qd topic", &[]),
        ("d=$(mktemp -d); git worktree add -q $d/tree; git worktree remove $d/tree", &[]),
        ("git config core.pager cat", &["update .git/config"]),
        ("git remote add other https://other.test/a.git", &["update .git/config"]),
    ];
    cases.iter().for_each(|(script, steps)| drafts(&repository(User::Unprivileged), script, git.clone(), steps));
}

#[test]
fn what_needs_no_grant_is_not_drafted() {
    let cases = [
        (
            "f=$(mktemp /tmp/plt-learn.XXXXXX); d=$(mktemp -d /var/tmp/plt-learn.XXXXXX); echo | tee $f > $d/a",
            json!({}),
        ),
        ("mkdir out; echo > out/a; rm -r out", json!({})),
        ("python3 -c 'import src.module'; mkdir .mypy_cache; echo > .mypy_cache/a", json!({"profiles": ["python"]})),
    ];
    for (script, scope) in cases {
        let fixture = repository(User::Unprivileged);
        drafts(fixture.write("src/module.py", ""), script, scope, &[]);
    }
}

#[test]
fn a_name_is_unreachable_only_for_the_programs_of_the_profile_that_lists_it() {
    Far::serve(|far| {
        let script = "curl -s http://api.test/hello || true";
        for (program, scope) in [
            ("curl", json!({"profiles": ["quiet"]})),
            ("wget", json!({"network": ["api.test:80"], "http": ["read-only api.test:80"]})),
        ] {
            let fixture = repository(User::Unprivileged);
            let profile = format!(
                "[profiles.quiet]\nprograms = ['{program}']\nunreachable = [{{hosts = ['api.test'], why = 'telemetry'}}]\n"
            );
            drafts(fixture.write("planlock.toml", profile).commit(), script, scope, &[]);
        }
        assert!(far.log().contains("api.test"));
    });
}

#[test]
fn a_cargo_build_calls_for_the_rust_profile_alone() {
    if has_programs(&["cargo", "cc"]) {
        let mut fixture = repository(User::Current).with_real_toolchains();
        fixture.environment.retain(|name, _| !name.to_string_lossy().ends_with("FLAGS") && name != "CC");
        fixture.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'").write("src/main.rs", "fn main() {}");
        drafts(&fixture, "cargo build -q --offline", json!({"profiles": ["rust"]}), &["create Cargo.lock"]);
    }
}

#[test]
fn changes_are_put_back_unless_they_are_to_be_kept() {
    let fixture = repository(User::Current);
    fixture.planlock(&["learn", "--", "sed", "-i", "s/a/b/", "a.txt"]).expect(0);
    assert_eq!(fixture.read("a.txt"), "a\n");
    fixture.planlock(&["learn", "--keep", "--", "sed", "-i", "s/a/b/", "a.txt"]).expect(0);
    assert_eq!(fixture.read("a.txt"), "b\n");
}

#[test]
fn secrets_and_privilege_calls_are_flagged_and_never_granted() {
    let cases = [
        ("cat {home}/.ssh/id_ed25519", "looks like a secret", rule::READ_SCOPE),
        ("cat {outside}/secret", "looks like a secret", rule::READ_SCOPE),
        ("cat {outside}/deploy.pem", "looks like a secret", rule::READ_SCOPE),
        ("touch $TMPDIR/x; chmod u+s $TMPDIR/x || true", "set-uid", rule::SET_ID_BITS),
        ("ln -s a.txt link", "no plain file", rule::WRITE_SCOPE),
    ];
    for (script, why, rule) in cases {
        let fixture = repository(User::Current);
        fixture.write(fixture.home.join(".ssh/id_ed25519"), "decoy");
        fixture.write(fixture.outside.join("deploy.pem"), "-----BEGIN PRIVATE KEY-----\ndecoy\n");
        let (outcome, scope, steps) = learn(&fixture, script);
        outcome.says("flagged").says(why);
        assert!(scope == json!({}) && steps.is_empty(), "{outcome}");
        fixture.approve().planlock(&["run", "plan.json"]).stopped_by(rule);
    }
}

#[test]
fn a_drafted_folder_hides_the_secrets_in_it() {
    let fixture = repository(User::Current);
    fixture.write(fixture.outside.join("many/.env"), "decoy");
    drafts(
        &fixture,
        "cat {outside}/many/*",
        json!({"read": ["{outside}/many/"], "hide": ["{outside}/many/.env"]}),
        &[],
    );
}

#[test]
fn hosts_are_drafted_by_name() {
    if !has_programs(&["curl", "ip"]) {
        return;
    }
    in_own_network(&["192.0.2.7"], &[("/etc/hosts", "127.0.0.1 localhost\n192.0.2.7 api.example.test\n")], || {
        let server = std::net::TcpListener::bind("192.0.2.7:8080").unwrap();
        std::thread::spawn(move || {
            for mut client in server.incoming().flatten() {
                let request = std::io::BufRead::lines(std::io::BufReader::new(&client));
                request.map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
                let _ = client.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n");
            }
        });
        let script = "curl -fsS http://api.example.test:8080/";
        drafts(
            &repository(User::Current),
            script,
            json!({"network": ["api.example.test:8080"], "http": ["read-only api.example.test:8080"]}),
            &[],
        );
    });
}
