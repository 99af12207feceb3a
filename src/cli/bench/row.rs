//! One line of the table: a piece of work, measured on a tier.

use std::io;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::commands::Rerun;
use super::folder::Folder;
use super::timing::{Pace, Repeatable, Timing};
use super::{Target, Task};
use crate::cli::output::say;

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    #[serde(flatten)]
    task: Task,
    tier: String,
    #[serde(flatten)]
    timing: Timing,
    tflops: Option<f64>,
    /// Those of one step.
    dispatches: Option<u64>,
    /// The size of the session's buffers, on whichever device.
    bytes: Option<u64>,
    /// The most memory that a model's process had on the host, where the system tells.
    peak_bytes: Option<u64>,
}

impl Row {
    pub fn measure(task: &Task, target: &Target) -> Result<Self> {
        let folder = Folder::temporary()?;
        let work = &mut *task.work.prepare(target, &folder)?;
        let footprint = |work: &mut dyn Repeatable| work.session().map(|it| it.footprint());
        let steps = Pace::FULL.warm_up(work, task.least_steps)?;
        let before = footprint(work);
        let timing = Pace::FULL.sample(work, steps)?;
        let after = footprint(work);
        let dispatches = (before.zip(after)).map(|(before, after)| {
            (after.dispatches - before.dispatches).div_ceil((steps * timing.samples) as u64)
        });
        Ok(Self {
            task: task.clone(),
            tier: target.tier.clone(),
            timing,
            tflops: task.work.flops().map(|it| it / timing.seconds / 1e12),
            dispatches,
            bytes: after.map(|it| it.bytes),
            peak_bytes: peak_bytes().filter(|_| task.work.has_model()),
        })
    }

    /// In a process of its own, so that the peak of its memory is this work's alone.
    pub fn measure_apart(task: &Task, target: &Target) -> Result<Self> {
        let output = Rerun::bench(&task.name, target, "--json")?.output()?;
        let mut table: Value = serde_json::from_slice(&output)?;
        Ok(serde_json::from_value(table["rows"][0].take())?)
    }

    pub fn print_heading() -> io::Result<()> {
        let figures = ["ms", "spread", "TFLOP/s", "dispatches", "MiB", "peak MiB"];
        print_line("work", "tier", figures.map(|it| Some(it.into())))
    }

    pub fn print(&self) -> io::Result<()> {
        let Timing {
            seconds,
            spread,
            samples,
            ..
        } = self.timing;
        let mebibytes = |bytes: u64| (bytes >> 20).to_string();
        let figures = [
            Some(format!("{:.3}", 1e3 * seconds)),
            (samples > 1).then(|| format!("{:.0}%", 100.0 * spread)),
            self.tflops.map(|it| format!("{it:.3}")),
            self.dispatches.map(|it| it.to_string()),
            self.bytes.map(mebibytes),
            self.peak_bytes.map(mebibytes),
        ];
        print_line(&self.task.name, &self.tier, figures)
    }
}

fn print_line(name: &str, tier: &str, figures: [Option<String>; 6]) -> io::Result<()> {
    let [ms, spread, tflops, dispatches, bytes, peak] = figures.map(Option::unwrap_or_default);
    let line = format!(
        "{name:<66}{tier:<10}{ms:>10}{spread:>7}{tflops:>8}{dispatches:>11}{bytes:>6}{peak:>9}"
    );
    say!("{}", line.trim_end())
}

/// The most resident memory that this process has had, on Linux.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let (_, rest) = status.split_once("VmHWM:")?;
    let kibibytes: u64 = rest.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}
