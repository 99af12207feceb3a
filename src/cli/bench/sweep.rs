//! `wgpu-attn bench --sweep`: every tile size against the rule's choice.

use std::io;

use anyhow::{Result, ensure};
use serde::Serialize;
use wgpu_attn::kernels::TileSize;
use wgpu_attn::{Device, Precision, Weights};

use super::folder::Folder;
use super::timing::Pace;
use super::{Target, Task};
use crate::cli::output::say;

/// The largest error, over the largest value of its tensor.
const F32_TOLERANCE: f32 = 1e-4;
const F16_TOLERANCE: f32 = 3e-2;

/// One piece of work on one tier.
#[derive(Serialize)]
pub(super) struct Sweep {
    name: String,
    tier: String,
    /// The rule's choice, and then each size.
    tiles: Vec<Trial>,
}

#[derive(Serialize)]
struct Trial {
    tile: String,
    seconds: Option<f64>,
    /// Why there is no time.
    failure: Option<String>,
}

fn choices() -> impl Iterator<Item = Option<TileSize>> {
    [None].into_iter().chain(TileSize::ALL.map(Some))
}

fn name(tile: Option<TileSize>) -> String {
    tile.map_or("rule".into(), |it| format!("{it:?}").to_lowercase())
}

impl Sweep {
    /// Each result is checked against the CPU's before it is timed.
    pub fn measure(task: &Task, target: &Target) -> Result<Self> {
        let folder = Folder::temporary()?;
        let expected = task.work.case(&Device::cpu(), &folder)?.results;
        let time = |target: Target| -> Result<f64> {
            let found = task.work.case(&target.device, &folder)?.results;
            check(&found, &expected, target.device.precision())?;
            let work = &mut *task.work.prepare(&target, &folder)?;
            let steps = Pace::QUICK.warm_up(work, task.least_steps)?;
            Ok(Pace::QUICK.sample(work, steps)?.seconds)
        };
        let trial = |tile| {
            let outcome = time(target.on(target.device.with_tile(tile)));
            Trial {
                tile: name(tile),
                failure: outcome.as_ref().err().map(|error| format!("{error:#}")),
                seconds: outcome.ok(),
            }
        };
        Ok(Self {
            name: task.name.clone(),
            tier: target.tier.clone(),
            tiles: choices().map(trial).collect(),
        })
    }

    pub fn has_failed(&self) -> bool {
        self.tiles.iter().any(|it| it.failure.is_some())
    }

    pub fn print_heading() -> io::Result<()> {
        let tiles = choices().map(|tile| format!("{} ms", name(tile)));
        print_line(
            "work",
            "tier",
            tiles,
            "the best, and its speed over the rule's",
        )
    }

    pub fn print(&self) -> io::Result<()> {
        let timed = self
            .tiles
            .iter()
            .filter_map(|it| it.seconds.zip(Some(&it.tile)));
        let best = timed.min_by(|a, b| a.0.total_cmp(&b.0));
        let verdict = (best.zip(self.tiles[0].seconds))
            .map(|((seconds, tile), rule)| format!("{tile:<7}{:.2}×", rule / seconds));
        let time = |it: &Trial| {
            it.seconds
                .map_or("failed".into(), |it| format!("{:.3}", 1e3 * it))
        };
        print_line(
            &self.name,
            &self.tier,
            self.tiles.iter().map(time),
            &verdict.unwrap_or_default(),
        )?;
        for Trial { tile, failure, .. } in &self.tiles {
            failure.iter().try_for_each(|it| say!("  {tile}: {it}"))?;
        }
        Ok(())
    }
}

fn print_line(
    name: &str,
    tier: &str,
    times: impl Iterator<Item = String>,
    verdict: &str,
) -> io::Result<()> {
    let times = String::from_iter(times.map(|it| format!("{it:>11}")));
    say!("{name:<66}{tier:<10}{times}  {verdict}")
}

fn check(found: &Weights, expected: &Weights, precision: Precision) -> Result<()> {
    let tolerance = match precision {
        Precision::F32 => F32_TOLERANCE,
        Precision::F16 => F16_TOLERANCE,
    };
    // Some gradients are 0 but for rounding, so no size counts as below 0.1 % of the largest.
    let floor = 1e-3 * largest(expected.values().flat_map(|it| it.values.iter().copied()));
    for ((name, expected), found) in expected.iter().zip(found.values()) {
        let differences = (found.values.iter().zip(&expected.values)).map(|(a, b)| a - b);
        let error = largest(differences) / largest(expected.values.iter().copied()).max(floor);
        ensure!(
            error <= tolerance,
            "`{name}` is off by {error:.1e} of its size"
        );
    }
    Ok(())
}

/// The largest magnitude, or NaN if there is one.
fn largest(values: impl Iterator<Item = f32>) -> f32 {
    values.map(f32::abs).max_by(f32::total_cmp).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_value_or_a_nan_fails_the_check() {
        let array = |last: f32| {
            let (shape, values) = (vec![2], vec![10.0, last]);
            Weights::from([("output".into(), wgpu_attn::Array { shape, values })])
        };
        let passes = |last, precision| check(&array(last), &array(1.0), precision).is_ok();
        assert!(passes(1.0005, Precision::F32) && passes(1.1, Precision::F16));
        assert!(!passes(1.1, Precision::F32) && !passes(f32::NAN, Precision::F16));
    }
}
