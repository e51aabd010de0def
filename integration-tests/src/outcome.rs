//! What a command did, and assertions that show all of it when they fail.

use serde_json::Value;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

#[derive(Clone)]
pub struct Outcome {
    pub command: String,
    /// 128 plus the signal for a killed process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// The JSON report, if one was asked for and written.
    pub report: Value,
}

impl Outcome {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        Self {
            command: format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>()),
            ..output.into()
        }
    }

    #[track_caller]
    pub fn expect(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    /// Standard output is exactly this, but for the final newline.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert_eq!(self.stdout.trim_end(), text, "{self}");
        self
    }

    /// Either stream holds this.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text:?} is missing: {self}");
        self
    }

    /// The exit code is `code`. If that is 77, the first reason in the report starts with `why`.
    #[track_caller]
    pub fn expect_or_blocked(&self, code: i32, why: &str) -> &Self {
        let reason = self.expect(code).report["blocking"][0].as_str().unwrap_or_default();
        assert!(code != 77 || reason.starts_with(why), "wanted {why:?}, got {reason:?}: {self}");
        self
    }

    /// The run was stopped by this rule, as the report gives it or, where none was asked for, the summary.
    #[track_caller]
    pub fn stopped_by(&self, rule: &str) -> &Self {
        let named = match &self.expect(77).report {
            Value::Null => self.stderr.lines().find_map(|line| line.strip_prefix("  rule:")).map(str::trim),
            report => report["attempts"][0]["rule"].as_str(),
        };
        let reason = named.and_then(|named| named.strip_prefix(rule));
        assert!(
            reason.is_some_and(|reason| reason.is_empty() || reason.starts_with(" (")),
            "wanted the rule {rule:?}, got {named:?}: {self}"
        );
        self
    }

    /// The run was stopped by this rule for this operation, on a target that holds `target`.
    #[track_caller]
    pub fn stopped(&self, operation: &str, target: &str, rule: &str) -> &Self {
        let attempt = &self.stopped_by(rule).report["attempts"][0];
        let text = |key: &str| attempt[key].as_str().unwrap_or_default();
        assert!(
            text("operation") == operation && text("target").contains(target),
            "wanted {operation} {target}, got {attempt}: {self}"
        );
        assert!(["step", "program", "commandLine"].iter().all(|key| !text(key).is_empty()), "{attempt}");
        assert_eq!(self.report["invariants"][text("invariant")]["status"], "fail", "{self}");
        self
    }
}

impl From<Output> for Outcome {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self {
            command: String::new(),
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
            stdout: text(stdout),
            stderr: text(stderr),
            report: Value::Null,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n$ {}\nexit {}\n--- stdout\n{}--- stderr\n{}", self.command, self.code, self.stdout, self.stderr)
    }
}
