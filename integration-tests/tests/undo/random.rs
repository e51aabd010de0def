//! Seeded sequences: a step and a person take turns at files and git, and the run then ends in one of several ways.
//!
//! Every line that either side writes is unique, so a line that is nowhere to be found has been lost.

use crate::session::{Session, assert_sound, recovered};
use integration_tests::{Fixture, Outcome, User, wait_until};
use serde_json::json;
use std::collections::BTreeSet;
use std::path::Path;

/// For each user. `PLANLOCK_TEST_SEQUENCES` sets another number, and `PLANLOCK_TEST_SEED` the first seed.
const SEQUENCES: u64 = 15;
const NAMES: [&str; 8] = ["a", "b", "c", "dir/d", "dir/e", "dir/sub/f", "new/g", "new/deep/h"];
/// `F` and `G` stand for names, `LINE` for a new line and `N` for a new number.
const FILE_WORK: [&str; 12] = [
    "mkdir -p $(dirname F); echo LINE > F",
    "mkdir -p $(dirname F); echo LINE >> F",
    "echo LINE >> F",
    "sed -i '1i LINE' F",
    "sed -i '2s/.*/LINE/' F",
    "rm -f F",
    "mv F G",
    "ln -f F G",
    "chmod +x F",
    "rm -rf dir",
    "mv dir new",
    "mkdir -p new; echo LINE > new/WHO-N",
];
const GIT_WORK: [&str; 7] = [
    "git add -A",
    "git add -A; git commit -qm N",
    "git commit -qam N",
    "git branch WHO-N",
    "git checkout -qb WHO-N",
    "git pack-refs --all",
    "git status",
];
const STEPS_GIT_WORK: [&str; 7] = [
    "git reset -q --hard HEAD~",
    "git stash -q",
    "git gc -q",
    "git tag tN",
    "git update-ref -d refs/heads/old",
    "git checkout -qf main",
    "git reflog expire --expire=now --all",
];

struct Dice {
    state: u64,
    numbers: u32,
    /// Shown if the sequence fails.
    story: String,
}

impl Drop for Dice {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.story);
        }
    }
}

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % count
    }

    fn command(&mut self, who: &str, with_git: bool) -> String {
        let list = match self.below(10) {
            0..3 if with_git => &GIT_WORK[..],
            3 if with_git && who == "run" => &STEPS_GIT_WORK,
            _ => &FILE_WORK,
        };
        self.numbers += 1;
        let command = list[self.below(list.len())].replace("LINE", "line-WHO-N").replace("WHO", who);
        let command = command.replace('N', &self.numbers.to_string());
        let command = command.replace('F', NAMES[self.below(NAMES.len())]).replace('G', NAMES[self.below(NAMES.len())]);
        self.story += &format!("{who}: {command}\n");
        command
    }
}

fn lines_in(folder: &Path) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
        match entry.file_type().unwrap().is_dir() {
            true => lines.extend(lines_in(&entry.path())),
            false => {
                lines.extend(String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).lines().map(Into::into))
            }
        }
    }
    lines.retain(|line| line.starts_with("line-"));
    lines
}

fn prepared(user: User) -> Fixture {
    let fixture = Fixture::new(user);
    for name in &NAMES[..6] {
        fixture.write(name, (1..=4).map(|number| format!("line-found-{name}-{number}\n")).collect::<String>());
    }
    let history = "git branch old; echo line-found-second >> a; git commit -qam second; echo line-found-draft >> b";
    fixture.commit().bare(history).expect(0);
    fixture
}

/// What git must still have after any undo: objects, reflog lines, and the person's branches where they stand.
fn facts_of_git(fixture: &Fixture, persons_branches: &BTreeSet<String>) -> BTreeSet<String> {
    let names: String = persons_branches.iter().map(|name| format!(" refs/heads/{name}")).collect();
    let script = format!(
        "git cat-file --batch-all-objects --batch-check; find .git/logs -type f ! -name stash -exec grep -H . {{}} +
        git for-each-ref refs/none{names}"
    );
    fixture.bare(&script).expect(0).stdout.lines().map(Into::into).collect()
}

#[track_caller]
fn assert_none_lost(fixture: &Fixture, run: &str, wanted: &BTreeSet<String>) {
    let found = &lines_in(&fixture.workspace) | &lines_in(&recovered(fixture, run));
    assert_eq!(wanted - &found, BTreeSet::new(), "these lines are lost");
    assert_sound(fixture);
}

/// Someone else's file may stand where the run's folder was, or their folder where its file was.
fn is_blocked(outcome: &Outcome) -> bool {
    let mut failures = outcome.stderr.split("could not be put back: ").skip(1).peekable();
    failures.peek().is_some()
        && failures
            .all(|why| ["Directory not empty", "File exists", "not a directory"].iter().any(|it| why.starts_with(it)))
}

fn undo(fixture: &Fixture, run: &str) {
    let before = fixture.snapshot(".");
    let outcome = fixture.planlock(&["undo", run]);
    if outcome.code != 0 && !is_blocked(outcome.expect(1)) {
        outcome.says("nothing was undone");
        assert_eq!(fixture.snapshot("."), before);
        let forced = fixture.planlock(&["undo", run, "--force"]);
        assert!(forced.code == 0 || is_blocked(forced.expect(1)), "{forced}");
    }
}

fn in_place(fixture: &Fixture, dice: &mut Dice) {
    let state =
        || fixture.bare("git status -sb; git show-ref; find . -name .git -prune -o -printf '%p %m\\n' | sort").stdout;
    let (at_start, is_alone) = ((state(), lines_in(&fixture.workspace)), dice.below(4) == 0);
    let (mut session, mut wanted, mut branches) = (Session::start(fixture), BTreeSet::new(), BTreeSet::new());
    let mut by_step = BTreeSet::new();
    let person = |dice: &mut Dice, branches: &mut BTreeSet<String>| {
        let command = dice.command("person", true);
        branches.extend(command.strip_prefix("git branch ").map(str::to_owned));
        fixture.bare(&command);
    };
    for _ in 0..4 + dice.below(12) {
        if !is_alone && dice.below(5) < 2 {
            person(dice, &mut branches);
            continue;
        }
        let (command, before) = (dice.command("run", true), lines_in(&fixture.workspace));
        assert!(session.attempt(&command).is_some(), "the run ended: {}", session.said());
        let after = lines_in(&fixture.workspace);
        // The step may destroy what it wrote itself, or brought out of git.
        by_step.extend(&after - &before);
        wanted.extend(&(&before - &after) - &by_step);
    }
    let ending = ["stop", "kill", "pass"][dice.below(3)];
    dice.story += &format!("{ending}\n");
    match ending {
        "kill" => session.kill(),
        "pass" => _ = session.end().expect(0),
        _ => {}
    }
    let listed = || fixture.planlock(&["runs"]).expect(0).stdout.clone();
    let run = listed().split_whitespace().find(|word| word.starts_with("wrap_")).unwrap().to_owned();
    if ending != "stop" {
        wait_until("the run has ended", || !listed().contains("running"));
        (0..if is_alone { 0 } else { dice.below(3) }).for_each(|_| person(dice, &mut branches));
    }
    wanted.extend(lines_in(&fixture.workspace));
    let (git_before, own_files) =
        (facts_of_git(fixture, &branches), fixture.bare("grep -r . new --include 'person-*'").stdout);
    if ending == "stop" {
        let outcome = session.stop();
        assert!(outcome.report["state"] == "undone" || is_blocked(&outcome), "{outcome}");
        dice.story += &outcome.stderr;
    } else {
        undo(fixture, &run)
    }

    assert_none_lost(fixture, &run, &wanted);
    assert_eq!(&git_before - &facts_of_git(fixture, &branches), BTreeSet::new(), "git has lost these");
    let in_place = lines_in(&fixture.workspace);
    let mut own_lines = own_files.lines().filter_map(|row| row.split_once(':'));
    assert!(own_lines.all(|(_, line)| in_place.contains(line) || at_risk(fixture, line)), "{own_files}");
    if is_alone {
        assert_eq!((state(), in_place), at_start);
    }
}

/// git itself takes a file out of the tree and puts it back, once it is tracked. Then the step has made that name.
fn at_risk(fixture: &Fixture, line: &str) -> bool {
    fixture.bare(&format!("git cat-file --batch-all-objects --batch | grep -qax {line}")).code == 0
}

fn previewed(fixture: &Fixture, dice: &mut Dice) {
    let commands: Vec<String> = (0..2 + dice.below(6)).map(|_| dice.command("run", false)).collect();
    fixture.plan(json!({"write": ["./"]}), &[("exec", &(commands.join("; ") + "; true"))]);
    fixture.approve().planlock(&["preview", "plan.json"]).expect(0);
    let person = |dice: &mut Dice| {
        for command in (0..dice.below(3)).map(|_| dice.command("person", true)).collect::<Vec<_>>() {
            fixture.bare(&command);
        }
    };
    dice.story += "previewed\n";
    person(dice);
    let (before, wanted) = (fixture.snapshot("."), lines_in(&fixture.workspace));
    let merge = fixture.planlock(&["merge", "run_1"]);
    if merge.code != 0 {
        merge.expect(78);
        return assert_eq!(fixture.snapshot("."), before);
    }
    assert_none_lost(fixture, "run_1", &wanted);
    dice.story += "merged\n";
    let replaced = &wanted - &lines_in(&fixture.workspace);
    person(dice);
    let wanted = &replaced | &lines_in(&fixture.workspace);
    undo(fixture, "run_1");
    assert_none_lost(fixture, "run_1", &wanted);
}

fn sequences(user: User, offset: u64) {
    let setting = |name: &str| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let first = setting("PLANLOCK_TEST_SEED").unwrap_or(0);
    for seed in first..first + setting("PLANLOCK_TEST_SEQUENCES").unwrap_or(SEQUENCES) {
        let state = (seed * 2 + offset).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (fixture, mut dice) =
            (prepared(user), Dice { state, numbers: 0, story: format!("seed {seed}, as {user:?}\n") });
        if dice.below(5) == 0 { previewed(&fixture, &mut dice) } else { in_place(&fixture, &mut dice) }
    }
}

#[test]
fn no_line_is_lost_as_whoever_runs_the_tests() {
    sequences(User::Current, 0);
}

#[test]
fn no_line_is_lost_unprivileged() {
    sequences(User::Unprivileged, 1);
}
