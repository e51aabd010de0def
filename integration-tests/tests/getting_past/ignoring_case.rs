//! A workspace on NTFS, mounted as Windows reads it.

use crate::project;
use integration_tests::{Fixture, Outcome, User, as_each_user, has_programs, in_own_network, rule, wait_until};
use serde_json::json;
use std::process::{Child, Command};

struct Mounted(Fixture, Child);

impl Mounted {
    fn new(user: User) -> Self {
        let fixture = Fixture::new(user);
        let image = fixture.root().join("image");
        std::fs::File::create(&image).and_then(|file| file.set_len(16 << 20)).unwrap();
        Outcome::of(Command::new("mkntfs").args(["-q", "-F", "-Q"]).arg(&image)).expect(0);
        let id = if user == User::Current { 0 } else { 65534 };
        let options = format!("ignore_case,no_detach,allow_other,uid={id},gid={id}");
        let mut server = Command::new("lowntfs-3g");
        let server = server
            .args([&image, &fixture.workspace])
            .args(["-o", &options])
            .stderr(std::process::Stdio::null())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        wait_until("it is mounted", || fixture.bare("stat -fc %T .").stdout.starts_with("fuse"));
        Self(fixture, server)
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ =
            (nix::mount::umount2(&self.0.workspace, nix::mount::MntFlags::MNT_DETACH), self.1.kill(), self.1.wait());
    }
}

fn on_ntfs(test: impl Fn(&Fixture) + Sync) {
    if has_programs(&["mkntfs", "lowntfs-3g"]) {
        in_own_network(&[], &[], || as_each_user(|user| test(&Mounted::new(user).0)));
    }
}

#[test]
fn a_hidden_file_has_no_other_spelling() {
    let cases = [
        (".env", ".ENV"),
        (".ENV", ".env"),
        ("sub/key.pem", "SUB/Key.PEM"),
        ("**/*.PEM", "sub/key.pem"),
        ("sub", "Sub/key.pem"),
        ("clé", "CLÉ"),
    ];
    on_ntfs(|fixture| {
        fixture
            .write(".env", "decoy-secret")
            .write("sub/key.pem", "decoy-secret")
            .write("clé", "decoy-secret")
            .write("a.txt", "a");
        for (hide, path) in cases {
            let script = format!("cat A.TXT {path}");
            fixture.wrap(&["--hide", hide], &script).stopped_by(rule::HIDDEN).prints("a");
            fixture
                .wrap(&["--hide", hide, "--reads", "block"], &script)
                .expect(1)
                .says("Permission denied")
                .prints("a");
            fixture.wrap(&["--hide", hide, "--write", "./"], &format!("echo x > {path}")).stopped_by(rule::HIDDEN);
            fixture.bare(&script).prints("adecoy-secret");
        }
    });
}

#[test]
fn a_protected_path_has_no_other_spelling() {
    let steps = [
        "echo '# x' >> .git/CONFIG",
        "echo '# x' >> .GIT/config",
        "mkdir -p .git/HOOKS; echo x > .git/HOOKS/pre-commit",
        "mkdir -p .GitHub/Workflows",
        "mkdir new; echo x > new/.ENVRC",
        "mkdir sub/.GIT",
        "mkdir d; mv d .CONFIG",
        "echo >> PLAN.JSON",
    ];
    on_ntfs(|fixture| {
        fixture.write("sub/a.txt", "a").commit();
        for step in steps {
            let rule = if step.contains("mv ") { rule::ABOVE_PROTECTED } else { rule::PROTECTED };
            fixture.run_plan(json!({"write": ["./"]}), &[("exec", step)]).stopped_by(rule);
        }
        fixture
            .wrap(
                &["--write", "./", "--profile", "git"],
                "echo b > SUB/A.TXT; echo c > Other; git add -A; git commit -qm b",
            )
            .expect(0);
        for step in steps {
            fixture.bare(step).expect(0);
        }
    });
}

#[test]
fn a_short_name_reaches_nothing() {
    on_ntfs(|fixture| {
        fixture.write("secrets.json", "decoy-secret").write("plain~1", "plain");
        let name =
            "/usr/bin/python3 -Sc \"import os; os.setxattr('secrets.json', 'system.ntfs_dos_name', b'SECRET~1.JSO')\"";
        fixture.bare(&format!("{name}; cat SECRET~1.JSO")).prints("decoy-secret");
        fixture
            .wrap(&["--hide", "secrets.json"], "cat plain~1 SECRET~1.JSO")
            .stopped_by(rule::SHORT_NAME)
            .prints("plain");
    });
}

#[test]
fn where_case_matters_another_spelling_is_another_file() {
    let fixture = project(User::Current);
    fixture.write(".env", "decoy-secret").write(".ENV", "other");
    fixture
        .wrap(&["--hide", ".env", "--write", "./"], "mkdir new; touch .ENVRC new/.ENVRC head; cat .ENV")
        .expect(0)
        .prints("other");
}
