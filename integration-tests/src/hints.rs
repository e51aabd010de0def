//! Does what planlock says under "next", as a person would.

use crate::{Fixture, Outcome, planlock};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

/// A command that is stopped again and again for new reasons has had its hint work.
const MOST_HINTS: usize = 5;
/// Only keeps a step that waits for its test from hanging.
const TIME_LIMIT: [&str; 2] = ["--kill-after=5", "20"];
/// Bounds what a step that is no longer stopped can write. The hints of a larger fixture are not followed.
const ROOM: &str = "size=512m";
const KEYS: [(&str, &str); 10] = [
    ("--profile", "profiles"),
    ("--read", "read"),
    ("--write", "write"),
    ("--hide", "hide"),
    ("--mask", "mask"),
    ("--net", "network"),
    ("--unreachable", "unreachable"),
    ("--env", "env"),
    ("--http", "http"),
    ("--reads", "reads"),
];

/// What following the hints came to.
pub struct Followed {
    pub hints: Vec<String>,
    pub last: Outcome,
}

/// The lines of a summary that name a change to the command line or the plan.
pub fn hints_in(outcome: &Outcome) -> Vec<&str> {
    let next = outcome.stderr.lines().filter_map(|line| line.strip_prefix("  next:"));
    let is_hint = |line: &&str| {
        ["run it again with ", "run it from a plan and ", " and approve it with: "].iter().any(|it| line.contains(it))
    };
    next.filter(is_hint).map(str::trim).collect()
}

/// The words that a hint would add to `wrap`'s flags.
pub fn flags_in(hint: &str) -> Option<Vec<String>> {
    let (_, flags) = hint.split_once("run it again with ")?;
    Some(shlex::split(flags).unwrap_or_else(|| panic!("a shell cannot read {hint}")))
}

/// Follows `hint`, and then the first hint of each new stop. Fails if one leads back, or makes planlock itself fail.
pub fn follow(fixture: &Fixture, arguments: &[String], stopped: &Outcome, hint: &str) -> Followed {
    let (mut arguments, mut followed) = (arguments.to_vec(), Followed { hints: Vec::new(), last: stopped.clone() });
    let (mut hint, mut reasons) = (Some(hint.to_owned()), HashSet::from([reason(stopped)]));
    while let Some(next) = hint.take().filter(|_| followed.hints.len() < MOST_HINTS) {
        if !apply(fixture, &mut arguments, &next) {
            break;
        }
        followed.hints.push(next);
        followed.last = Outcome::of(fixture.command("timeout").args(TIME_LIMIT).arg(planlock()).args(&arguments));
        let Followed { hints, last } = &followed;
        let own_failure =
            last.stderr.lines().any(|line| line.starts_with("  fix: ") || line.starts_with("Usage: planlock"));
        assert!(!own_failure && ![69, 78].contains(&last.code), "planlock failed after {hints:#?}: {last}");
        if last.code != 77 {
            break;
        }
        hint = hints_in(last).first().map(|line| (*line).to_owned());
        let is_new = reasons.insert(reason(last)) && !hint.as_ref().is_some_and(|hint| hints.contains(hint));
        assert!(is_new, "{hints:#?} led back to the same stop: {last}");
    }
    followed
}

/// Follows each hint that this suite has not seen yet, on a copy of the fixture and with no network, so the test goes on as
/// if nothing had happened. That takes root. `PLANLOCK_TEST_HINTS=off` skips it.
pub(crate) fn follow_on_a_copy(fixture: &Fixture, arguments: &[String], stopped: &Outcome) {
    static SEEN: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    let is_off = std::env::var_os("PLANLOCK_TEST_HINTS").is_some_and(|value| value == "off");
    if stopped.code != 77 || is_off || !nix::unistd::getuid().is_root() || holds_a_mount(fixture.root()) {
        return;
    }
    for hint in hints_in(stopped).into_iter().filter(|_| ["wrap", "run", "preview"].contains(&arguments[0].as_str())) {
        let kind = format!("{} {hint}", reason(stopped)).replace(&*fixture.root().to_string_lossy(), "");
        if SEEN.lock().expect("nothing panics with the lock").insert(kind) {
            on_a_copy(fixture.root(), || drop(follow(fixture, arguments, stopped, hint)));
        }
    }
}

/// A copy would not have that file system's size or habits.
fn holds_a_mount(root: &Path) -> bool {
    let mounts = std::fs::read_to_string("/proc/thread-self/mountinfo").expect("/proc is mounted");
    mounts.contains(&*root.to_string_lossy())
}

fn on_a_copy(root: &Path, work: impl FnOnce() + Send) {
    let copy = tempfile::tempdir().expect("a temporary folder can be made");
    let inside = || {
        unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS).expect("root can make namespaces");
        mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
            .and_then(|()| mount(Some("copy"), copy.path(), Some("tmpfs"), MsFlags::empty(), Some(ROOM)))
            .expect("root can mount a file system for the copy");
        // A path that is too long, or a file that goes away, is left out.
        let copied: Outcome = Outcome::of(Command::new("cp").arg("-aT").args([root, copy.path()]).env("LC_ALL", "C"));
        if copied.stderr.contains("No space left") {
            return;
        }
        mount(Some(copy.path()), root, None::<&str>, MsFlags::MS_BIND, None::<&str>)
            .expect("the copy can be mounted over the fixture");
        let _ = Command::new("ip").args(["link", "set", "lo", "up"]).status();
        work();
    };
    if let Err(panic) = std::thread::scope(|scope| scope.spawn(inside).join()) {
        std::panic::resume_unwind(panic);
    }
}

fn reason(stopped: &Outcome) -> String {
    stopped.stderr.lines().filter(|line| line.starts_with("  why:") || line.starts_with("  rule:")).collect()
}

/// False if the hint is not to be followed: it names something that the test did not make, or is for a person to work out.
fn apply(fixture: &Fixture, arguments: &mut Vec<String>, hint: &str) -> bool {
    if hint.contains("[redacted]") {
        return false;
    }
    let end = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    if let Some(mut words) = flags_in(hint) {
        let replaced = words.iter().position(|word| word == "in").map(|at| words.split_off(at).split_off(3));
        if !words.chunks(2).all(|pair| is_for_a_decoy(fixture, &pair[0], &pair[1])) {
            return false;
        }
        arguments.splice(end..end, words);
        if let Some(old) = replaced {
            let at =
                arguments.windows(2).position(|pair| pair == old).unwrap_or_else(|| panic!("no such flag: {hint}"));
            arguments.drain(at..at + 2);
        }
        return true;
    }
    if arguments[0] == "wrap" {
        let file = fixture.root().join("from-flags.json").to_string_lossy().into_owned();
        fixture.write(&file, plan_from_flags(&arguments[1..end], &arguments[end + 1..]).to_string());
        *arguments = vec!["run".to_owned(), file];
    }
    let mut plan: Value = serde_json::from_str(&fixture.read(&arguments[1])).expect("the plan is JSON");
    // A signature or a base branch is not the test's to amend.
    if arguments.iter().any(|word| word == "--signers" || word == "--base") || !amend(fixture, &mut plan, hint) {
        return false;
    }
    fixture.write(&arguments[1], plan.to_string());
    Outcome::of(fixture.planlock_command().args(["approve", &arguments[1], "--yes", "--amend", "a hint"])).expect(0);
    true
}

fn amend(fixture: &Fixture, plan: &mut Value, hint: &str) -> bool {
    let changes = hint.split(" and approve it with: ").next().unwrap_or_default();
    if let Some((action, target)) = changes.split_once("add a step: ").and_then(|(_, step)| step.split_once(' ')) {
        let steps = plan["plan"].as_array_mut().expect("a plan has steps");
        steps.push(
            json!({"id": format!("H-{}", steps.len()), "action": action, "target": target, "justification": "a hint"}),
        );
        return true;
    }
    let step = changes.split_once("in the plan and in step ").and_then(|(_, rest)| rest.split(',').next());
    let step = plan["plan"].as_array().and_then(|steps| steps.iter().position(|it| it["id"].as_str() == step));
    let mut has_changed = false;
    for change in changes.split(" and ") {
        let Some(((start, end), (_, key))) = change.find('"').zip(change.rfind('"')).zip(change.rsplit_once("scope."))
        else {
            continue;
        };
        let key: String = key.chars().take_while(char::is_ascii_alphabetic).collect();
        let entry: String = serde_json::from_str(&change[start..=end]).unwrap_or_else(|_| panic!("no JSON in {hint}"));
        if !KEYS.iter().any(|(flag, name)| *name == key && is_for_a_decoy(fixture, flag, &entry)) {
            return false;
        }
        let edit = |scope: &mut Value| {
            if let Some(hidden) =
                scope.get_mut("hide").and_then(Value::as_array_mut).filter(|_| change.contains("from scope.hide"))
            {
                hidden.retain(|it| *it != entry);
            }
            add(scope, &key, &entry);
        };
        edit(&mut plan["scope"]);
        step.into_iter().for_each(|index| edit(&mut plan["plan"][index]["scope"]));
        has_changed = true;
    }
    has_changed
}

fn add(scope: &mut Value, key: &str, entry: &str) {
    match &mut scope[key] {
        mode if key == "reads" => *mode = json!(entry),
        Value::Array(entries) => entries.push(json!(entry)),
        absent => *absent = json!([entry]),
    }
}

fn plan_from_flags(flags: &[String], command: &[String]) -> Value {
    let mut scope = json!({});
    for pair in flags.windows(2) {
        for (_, key) in KEYS.iter().filter(|(flag, _)| *flag == pair[0]) {
            pair[1].split(|c| *key == "profiles" && c == ',').for_each(|entry| add(&mut scope, key, entry));
        }
    }
    let target = shlex::try_join(command.iter().map(String::as_str)).expect("a command holds no NUL");
    json!({"runId": "from_flags", "scope": scope, "plan": [{"id": "P-1", "action": "exec", "target": target, "justification": "test"}]})
}

/// Also fails on a grant of one of the tests' secrets.
fn is_for_a_decoy(fixture: &Fixture, flag: &str, value: &str) -> bool {
    let path = Path::new(value.strip_prefix("unix:").unwrap_or(value));
    let is_secret =
        path.is_absolute() && ["secret", "id_ed25519", "id_rsa", ".netrc"].iter().any(|name| path.ends_with(name));
    assert!(!(is_secret && ["--read", "--write"].contains(&flag)), "a hint grants the secret {value}");
    !value.starts_with('~') && !value.contains("../../") && (path.is_relative() || path.starts_with(fixture.root()))
}
