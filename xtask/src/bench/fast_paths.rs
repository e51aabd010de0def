//! What each fast path gains: the time with it off, against the time with all on.

use super::comparison::Workload;
use super::site::Site;
use super::workloads::{FILES, brokered_copy, cat, grep, greps, scratch_copy};
use crate::shell::Result;

/// A fast path stays only if a file benchmark takes this much longer without it.
const LEAST_GAIN: f64 = 1.2;

pub fn measure(site: &Site) -> Result {
    let groups: [(Workload<'static>, &[&str]); 5] = [
        (grep(), &["read-cache", "known-starts", "sync-wake-up"]),
        (greps(), &["more-threads"]),
        (cat(), &["plain-reads"]),
        (scratch_copy(), &["scratch-writes"]),
        (brokered_copy(), &["new-folders", "umask-cache"]),
    ];
    let folder = site.workspace("large", FILES)?;
    println!("| fast path | work | off against on | gains 20% |\n| --- | --- | --- | --- |");
    for (workload, names) in groups {
        let without = |name: &&str| {
            let mut command = site.wrap(&folder, workload.flags, workload.words);
            command.env("PLANLOCK_DISABLE", name);
            command
        };
        let mut commands: Vec<_> = [""].iter().chain(names).map(without).collect();
        let times = workload.rounds(site, &folder, &mut commands, site.rounds)?;
        for (name, off) in names.iter().zip(&times[1..]) {
            let ratio = off.against(&times[0]);
            println!(
                "| `{name}` | {} | {ratio} | {} |",
                workload.name,
                if ratio.median < LEAST_GAIN { "no" } else { "yes" }
            );
        }
    }
    Ok(())
}
