//! One workload, bare and in each sandbox.

use super::site::Site;
use super::timing::{Times, interleaved, time};
use crate::shell::Result;
use std::fs;
use std::path::Path;
use std::process::Command;

pub const HEADING: &str = "| work | bare | bubblewrap | sandlock | floor | floor with paths | planlock | target |
| --- | --- | --- | --- | --- | --- | --- | --- |";

/// The target of work that has a floor and none of its own.
const OVER_FLOOR: f64 = 1.1;
const BUBBLEWRAP: &str = "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all --die-with-parent";

#[derive(Clone, Copy, Default)]
pub struct Workload<'a> {
    pub name: &'static str,
    pub flags: &'a [&'a str],
    pub words: &'a [&'a str],
    /// A shell command that takes away the last run's output.
    pub reset: Option<&'a str>,
    /// The mode of `floor.c`, if it can stand for this work.
    pub floor: Option<&'a str>,
    /// For work that names its files from the root and makes other calls besides, which no shortcut serves.
    pub has_floor_with_paths: bool,
    pub baseline: Baseline,
    /// The most that planlock may take, as a ratio to the baseline.
    pub target: Option<f64>,
}

impl Workload<'_> {
    /// Times these commands, each of which does this work in `folder`.
    pub fn rounds(&self, site: &Site, folder: &Path, commands: &mut [Command], rounds: usize) -> Result<Vec<Times>> {
        ["scratch", "out"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        let reset = || match self.reset {
            Some(line) => time(&mut site.command(folder, &["sh", "-c", &format!("{line} && sync -f .")])).map(drop),
            None => Ok(()),
        };
        interleaved(commands, rounds, &reset)
    }
}

#[derive(Clone, Copy, Default)]
pub enum Baseline {
    #[default]
    Bare,
    /// For start-up, where a ratio to `true` says little.
    Bubblewrap,
}

pub struct Row {
    pub name: &'static str,
    /// Ratios to the bare command.
    pub planlock: f64,
    pub bubblewrap: f64,
}

/// Prints a line of the table.
pub fn compare(site: &Site, folder: &Path, workload: &Workload<'_>, rounds: usize) -> Result<Row> {
    let here = &*folder.to_string_lossy();
    let under = |sandbox: &[&str]| site.command(folder, &[sandbox, workload.words].concat());
    let bubblewrap: Vec<&str> = BUBBLEWRAP.split(' ').chain(["--bind", here, here, "--"]).collect();
    let mut commands = vec![under(&[]), site.wrap(folder, workload.flags, workload.words), under(&bubblewrap)];
    let mut add = |sandbox: &[&str]| {
        commands.push(under(sandbox));
        commands.len() - 1
    };
    let sandlock = time(&mut site.command(folder, &["sandlock", "--help"]))
        .is_ok()
        .then(|| add(&["sandlock", "run", "-r", "/", "-w", here, "-w", "/tmp", "-w", "/dev/null", "--"]));
    let [program, filter] = [site.floor()?, site.filter()?].map(|file| file.display().to_string());
    let floor = workload.floor.map(|mode| add(&[&program, mode, if mode == "brokered" { "out" } else { "scratch" }]));
    let with_paths = workload.has_floor_with_paths.then(|| add(&[&program, "--paths", &filter, "all", "scratch"]));

    let times = workload.rounds(site, folder, &mut commands, rounds)?;

    let (bare, planlock, bubblewrap) = (&times[0], &times[1], &times[2]);
    let show = |index: usize| match workload.baseline {
        Baseline::Bare => format!("{:.2}x", times[index].against(bare).median),
        Baseline::Bubblewrap => format!("{:.1} ms", times[index].milliseconds()),
    };
    let (ratio, ours) = match workload.baseline {
        Baseline::Bare => (planlock.against(bare), planlock.against(bare).to_string()),
        Baseline::Bubblewrap => {
            (planlock.against(bubblewrap), format!("{}, {} of bubblewrap's", show(1), planlock.against(bubblewrap)))
        }
    };
    let own: Option<String> = workload.target.map(|most| format!("{most}x: {}", ratio.verdict(most)));
    let over = [(floor, "the floor"), (with_paths, "the floor with paths")].into_iter().filter_map(|(index, name)| {
        let over = planlock.against(&times[index.filter(|_| matches!(workload.baseline, Baseline::Bare))?]);
        Some(format!("{over} {name}, {OVER_FLOOR}x: {}", over.verdict(OVER_FLOOR)))
    });
    let target: String = Vec::from_iter(own.into_iter().chain(over)).join("; ");
    println!(
        "| {} | {:.1} ms | {} | {} | {} | {} | {ours} | {target} |",
        workload.name,
        bare.milliseconds(),
        show(2),
        sandlock.map_or("not installed".to_owned(), show),
        floor.map(show).unwrap_or_default(),
        with_paths.map(|index| times[index].against(bare).to_string()).unwrap_or_default(),
    );
    Ok(Row {
        name: workload.name,
        planlock: planlock.against(bare).median,
        bubblewrap: bubblewrap.against(bare).median,
    })
}
