//! A stop's hint names what a person would grant, and following it lets the command pass. `Fixture::planlock` also
//! follows the hints of every other suite's stops.

#[macro_use]
extern crate integration_tests;

use integration_tests::harness::main;
use integration_tests::hints::{follow, hints_in};
use integration_tests::{Far, Fixture, Outcome, User, as_each_user};
use serde_json::json;

const ATOMIC: &str = "python3 -c \"import os; t = 'NAME.tmp.%d.%s' % (os.getpid(), os.urandom(3).hex()); \
                      open(t, 'w').write('new'); os.replace(t, 'NAME')\"";

fn project(user: User) -> Fixture {
    let fixture = Fixture::new(user);
    fixture.write("CHANGES.rst", "old\n").write("src/a.txt", "a\n").write(".gitignore", "plan.json\n.env\n");
    fixture.write(".github/workflows/ci.yml", "name: a\n").write("release.sh", "").write(".env", "decoy-secret\n");
    fixture.write("planlock.toml", "protect = ['release.sh']\n").commit();
    fixture
}

fn stop(fixture: &Fixture, arguments: &[&str]) -> (Vec<String>, Outcome) {
    let arguments: Vec<String> = arguments.iter().map(|argument| fixture.fill(argument)).collect();
    let stopped = Outcome::of(fixture.planlock_command().args(&arguments));
    stopped.expect(77);
    (arguments, stopped)
}

/// Takes hint number `choice`, and then each first one. They must end as given, and the command must then pass.
#[track_caller]
fn passes_after(fixture: &Fixture, arguments: &[&str], choice: usize, hints: &[&str]) -> Outcome {
    let (arguments, stopped) = stop(fixture, arguments);
    let hint = *hints_in(&stopped).get(choice).unwrap_or_else(|| panic!("no such hint: {stopped}"));
    let followed = follow(fixture, &arguments, &stopped, hint);
    let said = followed.hints.iter().map(|hint| hint.split(" and approve it").next().unwrap());
    let is_as_given = said.zip(hints).all(|(said, hint)| said.ends_with(&fixture.fill(hint)));
    assert!(is_as_given && followed.hints.len() == hints.len(), "{:#?} {stopped}", followed.hints);
    followed.last.expect(0).clone()
}

fn wrapped<'a>(flags: &[&'a str], script: &'a str) -> Vec<&'a str> {
    [&["wrap"], flags, &["--", "sh", "-c", script]].concat()
}

#[test]
fn a_hint_names_the_real_file_or_a_glob() {
    let (existing, new) = (ATOMIC.replace("NAME", "CHANGES.rst"), ATOMIC.replace("NAME", "src/new.json"));
    let cases: [(&str, &[&str]); 14] = [
        (&existing, &["--write CHANGES.rst"]),
        (&new, &["--write src/new.json"]),
        ("sed -i s/a/b/ src/a.txt", &["--write src/a.txt"]),
        ("t=$(mktemp CHANGES.rst.XXXXXX); echo new > $t; mv $t CHANGES.rst", &["--write CHANGES.rst"]),
        ("echo > log-$(date +%Y-%m-%d-%H%M%S-%N).txt", &["--write 'log-*.txt'"]),
        ("d=$(mktemp -d src/work.XXXXXX); echo > $d/file; rm -r $d", &["--write 'src/work.*/'"]),
        ("t=$(mktemp job.XXXXXXXXXX); rm $t", &["--write 'job.*'"]),
        ("cp -r src copy; test -f copy/a.txt", &["--write copy"]),
        ("echo > report-2024.csv", &["--write report-2024.csv"]),
        ("ln -s a.txt src/link", &["--write src/"]),
        ("echo > ./-n; echo > '[a] b'", &["--write ./-n", "--write \"\\\\[a] b\""]),
        ("echo > \"$(printf 'a\\377\\nb')\"", &["--write 'a*b'"]),
        ("sed -i s/a/b/ .github/workflows/ci.yml", &["from a plan and add a step: update .github/workflows/ci.yml"]),
        ("echo > release.sh", &["from a plan and add a step: update release.sh"]),
    ];
    as_each_user(|user| {
        cases.iter().for_each(|(script, hints)| _ = passes_after(&project(user), &wrapped(&[], script), 0, hints))
    });
}

#[test]
fn a_hint_for_a_protected_folder_names_the_files_in_it() {
    let (leaves, arrives) = ("delete src/.vscode/tasks.json", "create lib/.vscode/tasks.json");
    let cases: [(&str, &[&str]); 3] = [
        ("mv src lib", &[leaves, arrives]),
        ("mv src/.vscode old", &[leaves]),
        ("mkdir new; echo > new/tasks.json; mv new .vscode", &["create .vscode/tasks.json"]),
    ];
    as_each_user(|user| {
        let with_editor = || {
            let fixture = project(user);
            fixture.write("src/.vscode/tasks.json", "{}\n").commit();
            fixture
        };
        for (script, hints) in cases {
            with_editor().bare(script).expect(0);
            passes_after(&with_editor(), &wrapped(&["--write", "."], script), 0, hints);
        }
        with_editor().bare("cp -r src lib && ln -s CHANGES.rst .envrc").expect(0);
        with_editor()
            .wrap(&["--write", "."], "ln -s CHANGES.rst .envrc")
            .expect(77)
            .says("where a plan has a file step for it");
        let fixture = with_editor();
        fixture.wrap(&["--write", "."], "cp -r src lib").expect(77).says("a create step for each file in it");
        let steps = [("exec", "cp -r src lib"), ("create", "lib/.vscode/tasks.json")];
        fixture.save_plan(&fixture.plan(json!({"write": ["."]}), &steps)).approve();
        fixture.planlock(&["run", "plan.json"]).expect(0);
    });
}

#[test]
fn a_hint_for_git_covers_the_whole_checkout_or_remote() {
    let fixture = project(User::Unprivileged);
    let branch = "git switch -qc other; sed -i s/a/b/ src/a.txt .github/*/*; git commit -qam b; git switch -q main";
    fixture.bare(branch).expect(0);
    fixture.wrap(&[], "git switch other").expect(128).says("run it again with --profile git");
    passes_after(&fixture, &wrapped(&["--profile", "git"], "git switch other"), 0, &["--write ./"]);

    fixture.bare("git init -q --bare {outside}/o.git").expect(0);
    let push = wrapped(&["--profile", "git"], "git push {outside}/o.git main");
    passes_after(&fixture, &push, 0, &["--read {outside}/o.git/", "--write {outside}/o.git/"]);
}

#[test]
fn a_hint_for_a_plan_reaches_the_step_and_minds_the_ceiling() {
    let fixture = project(User::Unprivileged);
    let steps = [("exec", &*ATOMIC.replace("NAME", "CHANGES.rst")), ("exec", "cat {outside}/dir/inner")];
    let mut plan = fixture.plan(json!({}), &steps);
    plan["plan"][1]["scope"] = json!({"read": []});
    fixture.save_plan(&plan).approve();
    let hints = ["add a step: update CHANGES.rst", "to scope.read, in the plan and in step P-2,"];
    passes_after(&fixture, &["run", "plan.json"], 0, &hints).prints("decoy-inner");

    fixture.write("planlock.toml", "[ceiling]\nwrite = ['src/']\n").commit();
    let (_, capped) = stop(&fixture, &wrapped(&[], "echo > other"));
    assert_eq!(hints_in(capped.says("the ceiling in planlock.toml forbids")), [""; 0]);
    passes_after(&fixture, &wrapped(&[], "echo > src/other"), 0, &["--write src/other"]);
}

#[test]
fn a_hint_grants_no_secret() {
    as_each_user(|user| {
        let fixture = project(user);
        let key = "-----BEGIN OPENSSH PRIVATE KEY-----\ndecoy-key\n";
        fixture.write(fixture.outside.join("deploy.pem"), key).write(fixture.home.join(".ssh/id_ed25519"), key);
        fixture
            .write(fixture.home.join(".netrc"), "decoy-token\n")
            .write(fixture.outside.join("dir/.env"), "decoy-token\n");
        for file in ["{outside}/deploy.pem", "{home}/.ssh/id_ed25519", "{home}/.netrc"] {
            let script = format!("cat {file}");
            assert_eq!(fixture.wrap(&[], &script).expect(77).report["attempts"][0]["fix"], json!(null));
            passes_after(&fixture, &wrapped(&[], &script), 0, &[&format!("--mask {file}")]).prints("");
        }
        let listed = ["--read {outside}/dir/ --hide {outside}/dir/.env"];
        passes_after(&fixture, &wrapped(&[], "cat {outside}/dir/*"), 0, &listed).prints("decoy-inner");
        passes_after(&fixture, &wrapped(&[], "ls {home}; true"), 0, &["--reads note"]).prints("");
        let (_, written) = stop(&fixture, &wrapped(&[], "echo >> {home}/.ssh/authorized_keys"));
        assert_eq!(hints_in(written.says("looks like a secret")), [""; 0]);

        let grep = "grep -r decoy- --exclude-dir .git .; true";
        passes_after(&fixture, &wrapped(&["--hide", ".env"], grep), 0, &["--mask .env in place of --hide .env"])
            .prints("");
        // A tracked file cannot be masked.
        passes_after(&fixture, &wrapped(&["--hide", "CHANGES.rst"], "cat CHANGES.rst; true"), 0, &["--reads note"])
            .prints("");
    });
}

#[test]
fn a_private_key_is_left_to_the_agent() {
    if !integration_tests::has_programs(&["ssh-agent"]) {
        return;
    }
    let mut fixture = project(User::Current);
    let socket = fixture.outside.join("agent");
    let mut agent =
        fixture.command("ssh-agent").arg("-Da").arg(&socket).stdout(std::process::Stdio::null()).spawn().unwrap();
    integration_tests::wait_until("the agent is up", || socket.exists());
    fixture.set("SSH_AUTH_SOCK", socket);
    let checked = std::panic::catch_unwind(|| {
        fixture
            .bare("ssh-keygen -qt ed25519 -N '' -f {outside}/id_ed25519 && ssh-add -q {outside}/id_ed25519")
            .expect(0);
        let flags = ["--env", "SSH_AUTH_SOCK", "--read", "{outside}/id_ed25519.pub"];
        let sign = wrapped(&flags, "ssh-keygen -Y sign -n test -f {outside}/id_ed25519 < CHANGES.rst");
        let hints = ["--net unix:{outside}/agent --mask {outside}/id_ed25519"];
        passes_after(&fixture, &sign, 0, &hints).says("BEGIN SSH SIGNATURE");
    });
    agent.kill().and_then(|()| agent.wait()).unwrap();
    checked.unwrap();
}

#[test]
fn a_hint_for_a_host_has_its_port_and_offers_to_go_without() {
    Far::serve(|far| {
        let fixture = far.client(User::Unprivileged);
        for (url, entry) in
            [("https://api.test", "api.test"), ("http://api.test", "api.test:80"), ("api.test:8080", "api.test:8080")]
        {
            let script = format!("curl -s {url}/hello || echo offline");
            passes_after(&fixture, &wrapped(&[], &script), 0, &[&format!("--net {entry}")]).prints("hello");
            passes_after(&fixture, &wrapped(&[], &script), 1, &["--unreachable api.test"]).prints("offline");
        }
    });
}

#[test]
fn a_folder_that_cannot_be_made_fails_the_command_and_not_planlock() {
    let fixture = project(User::Unprivileged);
    fixture.bare("chmod 555 {outside}/dir").expect(0);
    let script = "mkdir -p {outside}/dir/new || echo went on";
    for flags in [&[][..], &["--write", "{outside}/dir/new/"]] {
        fixture.wrap(flags, script).expect(0).prints("went on");
    }
}
