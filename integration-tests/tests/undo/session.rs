//! A wrapped shell that takes one command at a time, so that a person can work between its commands.

use integration_tests::{Fixture, Outcome, User};
use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

pub const STOP: &str = "cat {outside}/secret";
pub const EVERYTHING: [&str; 4] = ["--write", "./", "--profile", "git"];
const LOOP: &str = r#"while read -r line; do eval "$line" < /dev/null >&2; /bin/echo "$?"; done"#;

/// A repository with `src/a` and `src/b`.
pub fn project(user: User) -> Fixture {
    let fixture = Fixture::new(user);
    fixture.write("src/a", "one\ntwo\nthree\nfour\n").write("src/b", "b\n").commit();
    fixture
}

pub struct Session<'a> {
    fixture: &'a Fixture,
    child: Child,
    answers: BufReader<ChildStdout>,
    report: PathBuf,
    errors: PathBuf,
}

impl<'a> Session<'a> {
    pub fn start(fixture: &'a Fixture) -> Self {
        Self::start_in(fixture, &fixture.workspace)
    }

    pub fn start_in(fixture: &'a Fixture, folder: &Path) -> Self {
        let [report, errors] = ["json", "errors"].map(|end| folder.with_extension(end));
        let mut planlock = fixture.planlock_command();
        planlock.current_dir(folder).arg("wrap").args(EVERYTHING).arg("--report").arg(&report);
        planlock.args(["--", "sh", "-c", LOOP]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = planlock.stderr(std::fs::File::create(&errors).unwrap()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut session = Self { fixture, child, answers, report, errors };
        session.step("true");
        session
    }

    /// The command's status, unless the run has ended.
    pub fn attempt(&mut self, command: &str) -> Option<i32> {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", self.fixture.fill(command)).ok()?;
        let mut status = String::new();
        self.answers.read_line(&mut status).unwrap();
        status.trim().parse().ok()
    }

    #[track_caller]
    pub fn step(&mut self, command: &str) -> &mut Self {
        assert_eq!(self.attempt(command), Some(0), "{command}: {}", self.said());
        self
    }

    #[track_caller]
    pub fn person(&mut self, command: &str) -> &mut Self {
        self.fixture.bare(command).expect(0);
        self
    }

    pub fn said(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.errors).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn stop(&mut self) -> Outcome {
        assert_eq!(self.attempt(STOP), None);
        let outcome = self.end();
        outcome.stopped("read", "secret", integration_tests::rule::READ_SCOPE);
        outcome
    }

    pub fn kill(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        // The step's processes hold the pipe until the reaper has killed them.
        std::io::copy(&mut self.answers, &mut std::io::sink()).unwrap();
    }

    pub fn end(&mut self) -> Outcome {
        let code = self.child.wait().unwrap().code().unwrap();
        let report = std::fs::read(&self.report).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        Outcome { command: "a session".to_owned(), code, stdout: String::new(), stderr: self.said(), report }
    }
}

pub fn id_of(outcome: &Outcome) -> &str {
    outcome.report["runId"].as_str().unwrap()
}

/// Recovers into a new folder, and returns that.
#[track_caller]
pub fn recovered(fixture: &Fixture, run: &str) -> PathBuf {
    let folder = (0..).map(|number| fixture.root().join(format!("recovered{number}"))).find(|it| !it.exists()).unwrap();
    fixture.planlock(&["recover", run, "--to", folder.to_str().unwrap()]).expect(0);
    folder
}

/// What the report says of each name that was not simply put back, as `kind path`.
pub fn exceptions(outcome: &Outcome) -> Vec<String> {
    let listed = outcome.report["undo"]["exceptions"].as_array().cloned().unwrap_or_default();
    listed.iter().map(|it| format!("{} {}", it["kind"].as_str().unwrap(), it["path"].as_str().unwrap())).collect()
}

#[track_caller]
pub fn assert_sound(fixture: &Fixture) {
    let fsck =
        fixture.bare("git fsck --full --no-dangling && git status --short > /dev/null && find .git -name '*.lock'");
    assert_eq!(fsck.expect(0).prints("").stderr, "");
}
