//! The stopwatch, and what its readings allow one to say.

use crate::shell::Result;
use std::fmt;
use std::process::Command;
use std::time::Instant;

/// Seconds.
pub fn time(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let status = command
        .status()
        .map_err(|error| format!("cannot run {}: {error}; install it", command.get_program().display()))?;
    if status.success() {
        Ok(start.elapsed().as_secs_f64())
    } else {
        Err(format!("{command:?} ended with {status}").into())
    }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// One command's seconds, round by round.
#[derive(Clone, Default)]
pub struct Times(Vec<f64>);

impl Times {
    pub fn milliseconds(&self) -> f64 {
        median(self.0.clone()) * 1e3
    }

    /// Round against round, so that a slow spell of the machine cancels out.
    pub fn against(&self, other: &Self) -> Ratio {
        Ratio::of(self.0.iter().zip(&other.0).map(|(ours, theirs)| ours / theirs).collect())
    }
}

/// The commands take turns, after one round that warms the caches. The order is shuffled, since each leaves work
/// for the kernel that slows the next.
pub fn interleaved(commands: &mut [Command], rounds: usize, reset: &dyn Fn() -> Result) -> Result<Vec<Times>> {
    let (mut times, mut dice) = (vec![Times::default(); commands.len()], fastrand::Rng::with_seed(0));
    let mut order: Vec<usize> = (0..commands.len()).collect();
    for round in 0..=rounds {
        dice.shuffle(&mut order);
        for &index in &order {
            reset()?;
            times[index].0.extend(Some(time(&mut commands[index])?).filter(|_| round > 0));
        }
    }
    Ok(times)
}

/// A median, with the range that holds the true one 95 times in 100 (the sign test).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub median: f64,
    /// Five rounds or fewer cannot give one.
    range: Option<(f64, f64)>,
}

impl Ratio {
    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let count = samples.len();
        // The chance that at most `below` samples fall short of the true median. Logarithms, or it would underflow.
        let tails = (0..count).scan((count as f64 * 0.5f64.ln(), 0.0), |(exactly, at_most), below| {
            *at_most += exactly.exp();
            *exactly += ((count - below) as f64 / (below + 1) as f64).ln();
            Some(*at_most)
        });
        let left_out = tails.take_while(|chance| *chance <= 0.025).count().checked_sub(1);
        Self { range: left_out.map(|each| (samples[each], samples[count - 1 - each])), median: median(samples) }
    }

    pub fn verdict(&self, target: f64) -> &'static str {
        match self.range {
            Some((_, high)) if high <= target => "met",
            Some((low, _)) if low > target => "missed",
            _ => "too close to tell",
        }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.2}x", self.median)?;
        self.range.map_or(Ok(()), |(low, high)| write!(out, " ({low:.2} to {high:.2})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranks(count: u32) -> Ratio {
        Ratio::of((1..=count).rev().map(f64::from).collect())
    }

    #[test]
    fn ranges_are_those_of_the_sign_test() {
        assert_eq!(ranks(5).range, None);
        assert_eq!(ranks(6).range, Some((1.0, 6.0)));
        assert_eq!(ranks(21), Ratio { median: 11.0, range: Some((6.0, 16.0)) });
        assert_eq!(ranks(100).range, Some((40.0, 61.0)));
        assert_eq!(ranks(2000).range, Some((956.0, 1045.0)));
    }

    #[test]
    fn a_target_is_met_or_missed_only_by_the_whole_range() {
        assert_eq!(
            [16.0, 11.0, 6.0, 5.9].map(|target| ranks(21).verdict(target)),
            ["met", "too close to tell", "too close to tell", "missed"]
        );
        assert_eq!(ranks(3).verdict(100.0), "too close to tell");
    }

    #[test]
    fn a_slow_spell_cancels_out() {
        let (bare, confined) = (Times(vec![1.0, 4.0, 8.0]), Times(vec![2.0, 40.0, 16.0]));
        assert_eq!(confined.against(&bare).median, 2.0);
    }
}
