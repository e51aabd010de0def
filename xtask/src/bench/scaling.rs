//! Whether cost stays in step with the job.

use super::site::Site;
use super::timing::{interleaved, time};
use super::workloads::FILES;
use crate::shell::Result;
use serde_json::{Value, json};
use std::path::Path;
use std::process::{Command, Stdio};

fn probes(count: usize) -> String {
    format!("n=0; while [ $n -lt {count} ]; do true < /missing/$n; n=$((n + 1)); done 2> /dev/null")
}

pub fn save_plan(folder: &Path, name: &str, scope: Value, steps: usize, command: &str) -> Result {
    let steps: Vec<Value> = (0..steps).map(|n| json!({"id": format!("P-{n}"), "action": "exec", "target": format!("{command} # {n}"), "justification": "measure"})).collect();
    Ok(std::fs::write(folder.join(name), json!({"runId": "bench", "scope": scope, "plan": steps}).to_string())?)
}

pub fn memory(site: &Site) -> Result {
    println!("\n| witnessed calls | the supervisor's peak memory |\n| --- | --- |");
    // The step's parent is its reaper, whose parent is the supervisor.
    let peak = "grep VmHWM /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/status";
    for calls in [10_000, 1_000_000] {
        let script = format!("{}; {peak}", probes(calls));
        let output =
            site.wrap(&site.workspace("empty", 0)?, &[], &["sh", "-c", &script]).stdout(Stdio::piped()).output()?;
        let kilobytes: f64 =
            String::from_utf8(output.stdout)?.split_whitespace().nth(1).ok_or("the step printed no figure")?.parse()?;
        println!("| {calls} | {:.1} MB |", kilobytes / 1024.0);
    }
    Ok(())
}

pub fn plans(site: &Site) -> Result {
    let folder = site.workspace("empty", 0)?;
    save_plan(&folder, "old.json", json!({}), 10_000, "true")?;
    save_plan(&folder, "new.json", json!({}), 10_000, "false")?;
    let mut commands = [&["check", "new.json", "--against", "old.json"][..], &["diff", "old.json", "new.json"]]
        .map(|words| site.planlock(&folder, words));
    let times = interleaved(&mut commands, site.rounds, &|| Ok(()))?;
    println!(
        "\n| 10,000 steps, all changed | time |\n| --- | --- |\n| `check` | {:.0} ms |\n| `diff` | {:.0} ms |",
        times[0].milliseconds(),
        times[1].milliseconds()
    );
    Ok(())
}

pub fn tenfold(site: &Site) -> Result {
    println!("\n| ten times the | small | large | ratio |\n| --- | --- | --- | --- |");
    let (empty, small, large) =
        (site.workspace("empty", 0)?, site.workspace("small", FILES / 10)?, site.workspace("large", FILES)?);
    let row = |name: &str, mut commands: [Command; 2], rounds: usize| -> Result {
        let times = interleaved(&mut commands, rounds, &|| Ok(()))?;
        let (small, large) = (times[0].milliseconds(), times[1].milliseconds());
        println!("| {name} | {small:.1} ms | {large:.1} ms | {} |", times[1].against(&times[0]));
        Ok(())
    };
    let approved = |name: String, scope: Value, steps: usize| -> Result<Command> {
        save_plan(&empty, &name, scope, steps, ":")?;
        time(&mut site.planlock(&empty, &["approve", &name, "--yes"]))?;
        Ok(site.planlock(&empty, &["run", &name]))
    };
    let steps = |count: usize| approved(format!("steps{count}.json"), json!({}), count);
    let grants = |count: usize| {
        let paths: Vec<String> =
            (0..count).map(|n| large.join(format!("tree/{}/{n}.txt", n / 100)).display().to_string()).collect();
        approved(format!("grants{count}.json"), json!({"read": paths}), 1)
    };
    let script = |text: String| site.wrap(&empty, &[], &["sh", "-c", &text]);
    let parallel = |count: usize| script(format!("for n in $(seq {count}); do ({}) & done; wait", probes(200)));

    row(
        "files read (2,000)",
        [&small, &large].map(|folder| site.wrap(folder, &[], &["grep", "-rc", "line", "tree"])),
        site.rounds,
    )?;
    row("steps (20)", [steps(20)?, steps(200)?], site.rounds)?;
    row("grants (1,000)", [grants(1000)?, grants(10_000)?], site.rounds)?;
    row("notes (5,000)", [5000, 50_000].map(|count| script(probes(count))), site.rounds)?;
    row("parallel processes (20)", [20, 200].map(parallel), site.rounds)?;
    row(
        "repository (2,000 files), start-up",
        [&small, &large].map(|folder| site.wrap(folder, &[], &["true"])),
        site.rounds * 30,
    )
}
