//! What a preview costs over the same run in place, and whether a large file shows in memory.

use super::scaling::save_plan;
use super::site::Site;
use super::timing::{interleaved, time};
use crate::shell::Result;
use serde_json::json;
use std::path::Path;

const CHANGES: usize = 50_000;
/// A round takes a minute, and six are the fewest that give a range.
const MOST_ROUNDS: usize = 6;
const COMMIT: &str =
    "git add -A && git -c user.name=bench -c user.email=bench@example.test -c gc.auto=0 commit -qm files";

fn approve(site: &Site, folder: &Path, command: &str) -> Result {
    save_plan(folder, "plan.json", json!({"write": ["tree/", "copy/"]}), 1, command)?;
    time(&mut site.planlock(folder, &["approve", "plan.json", "--yes"])).map(drop)
}

fn shell(site: &Site, folder: &Path, script: &str) -> Result {
    time(&mut site.command(folder, &["sh", "-c", script])).map(drop)
}

pub fn measure(site: &Site) -> Result {
    large_file(site).and_then(|()| many_changes(site))
}

fn many_changes(site: &Site) -> Result {
    println!("\n| 50,000 tracked files | `run` | `preview` | ratio | within 3x |\n| --- | --- | --- | --- | --- |");
    let folder = site.workspace("tracked", CHANGES)?;
    shell(site, &folder, &format!("{COMMIT} && git gc -q"))?;
    let steps = [
        ("each is edited", "find tree -type f -exec sh -c 'for file; do echo more >> $file; done' sh {} +"),
        ("each is copied", "cp -r tree copy"),
    ];
    for (name, command) in steps {
        approve(site, &folder, command)?;
        // Nothing is removed between rounds, which on some disks takes longer than the rounds.
        let reset = || shell(site, &folder, "test ! -e copy || mv copy $(mktemp -d -p ..); sync");
        let mut commands = ["run", "preview"].map(|mode| site.planlock(&folder, &[mode, "plan.json"]));
        let times = interleaved(&mut commands, site.rounds.min(MOST_ROUNDS), &reset)?;
        let ([run, preview], ratio) =
            ([0, 1].map(|index| times[index].milliseconds() / 1e3), times[1].against(&times[0]));
        println!("| {name} | {run:.1} s | {preview:.1} s | {ratio} | {} |", ratio.verdict(3.0));
    }
    Ok(())
}

/// GNU time gives the peak of the largest process: planlock, a git that it starts, or the step.
fn large_file(site: &Site) -> Result {
    println!("\n| peak memory, with a 1 GB file | `preview` | `merge --branch` | `merge` |\n| --- | --- | --- | --- |");
    let folder = site.workspace("gigabyte", 1)?;
    let steps = [
        ("that the step makes", "head -c 1G /dev/urandom > tree/large"),
        ("that is tracked, and edited", "echo more >> tree/large"),
    ];
    for ((name, command), branch) in steps.into_iter().zip(["made", "edited"]) {
        shell(site, &folder, COMMIT)?;
        approve(site, &folder, command)?;
        print!("| {name} |");
        for arguments in [&["preview", "plan.json"][..], &["merge", "bench", "--branch", branch], &["merge", "bench"]] {
            let timed = ["time", "-f", "%M", "-o", ".git/peak", &site.planlock.to_string_lossy()];
            time(&mut site.command(&folder, &[&timed, arguments].concat()))?;
            let kilobytes: f64 = std::fs::read_to_string(folder.join(".git/peak"))?.trim().parse()?;
            print!(" {:.0} MB |", kilobytes / 1024.0);
        }
        println!();
    }
    Ok(())
}
