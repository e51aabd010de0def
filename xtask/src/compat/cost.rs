//! What planlock costs each project that takes a second or more.

use super::project::Project;
use super::site::{Site, Under};
use super::source;
use crate::bench::{floor_in, median};
use crate::shell::Result;
use std::path::PathBuf;

const HEADINGS: [&str; 3] = ["floor", "planlock", "planlock against the floor"];

/// The sides take turns to go first.
pub fn measure(site: &Site, projects: &[Project], rounds: usize) -> Result {
    let floor: String = floor_in(site.planlock.parent().ok_or("planlock is in no folder")?)?.display().to_string();
    let (sides, mut columns) = ([Under::Nothing, Under::Floor(&floor), Under::Planlock], <[Vec<f64>; 3]>::default());
    println!("| project | bare | {} |\n{}|", HEADINGS.join(" | "), "| --- ".repeat(5));
    for project in projects {
        let pristine: PathBuf = source::prepared(project, &site.root)?;
        // These fill the caches.
        let (_, bare) =
            (site.test(project, &pristine, Under::Planlock)?, site.test(project, &pristine, Under::Nothing)?);
        let round = |number: usize| -> Result<[f64; 3]> {
            let mut seconds = [0.0; 3];
            for index in (number..number + 3).map(|turn| turn % 3) {
                let side = site.test(project, &pristine, sides[index])?;
                if (side.status == 0) != (bare.status == 0) {
                    return Err(format!("{} did not end alike on every side; see its logs", project.name).into());
                }
                seconds[index] = side.seconds;
            }
            Ok(seconds)
        };
        let times: Vec<[f64; 3]> = (0..rounds).filter(|_| bare.seconds >= 1.0).map(round).collect::<Result<_>>()?;
        let over = |above: usize, below: usize| median(times.iter().map(|it| it[above] / it[below]).collect());
        if !times.is_empty() && median(times.iter().map(|it| it[0]).collect()) >= 1.0 {
            let ratios: [f64; 3] = [over(1, 0), over(2, 0), over(2, 1)];
            columns.iter_mut().zip(ratios).for_each(|(column, ratio)| column.push(ratio));
            println!(
                "| {} | {:.1} s | {} |",
                project.name,
                bare.seconds,
                ratios.map(|it| format!("{it:.2}x")).join(" | ")
            );
        }
    }
    for (heading, column) in HEADINGS.into_iter().zip(columns).filter(|(_, column)| !column.is_empty()) {
        let worst: f64 = column.iter().copied().fold(0.0, f64::max);
        println!("{heading}, over {} projects: median {:.2}x, worst {worst:.2}x", column.len(), median(column));
    }
    Ok(())
}
