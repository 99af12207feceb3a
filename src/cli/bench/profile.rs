//! `wgpu-attn bench --profile`

use std::collections::BTreeMap;
use std::io;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use wgpu_attn::Profile;

use super::folder::Folder;
use super::timing::{Pace, repeat};
use super::{Target, Task};
use crate::cli::output::say;

/// The profile covers as many steps as this many samples.
const SAMPLES: usize = 3;
/// A kernel's shapes are printed if they take this share of the time.
const NOTABLE: f64 = 0.01;

/// All figures are for one step.
#[derive(Serialize)]
pub(super) struct Breakdown {
    name: String,
    tier: String,
    /// Without timing the kernels, as are the next two.
    seconds: f64,
    /// Making the batch, recording and submitting, but not waiting. On the CPU: all but the kernels.
    host_seconds: f64,
    dispatches: f64,
    is_timed_by_host: bool,
    /// The slowest first.
    kernels: Vec<Share>,
}

/// Of a kernel, or of its calls on some shapes.
#[derive(Serialize)]
struct Share {
    name: String,
    calls: f64,
    seconds: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shapes: Vec<Share>,
}

impl Breakdown {
    pub fn measure(task: &Task, target: &Target) -> Result<Self> {
        let (device, profiler) = target.device.profiled();
        let folder = Folder::temporary()?;
        let work = &mut *task.work.prepare(&target.on(device), &folder)?;
        let steps = SAMPLES * Pace::FULL.warm_up(work, task.least_steps)?;
        profiler.restart(false);
        let start = Instant::now();
        let seconds = repeat(work, steps)?;
        let (elapsed, plain) = (start.elapsed(), profiler.restart(true));
        repeat(work, steps)?;
        let timed = profiler.restart(false);

        let steps = steps as f64;
        Ok(Self {
            name: task.name.clone(),
            tier: target.tier.clone(),
            seconds,
            host_seconds: elapsed.saturating_sub(plain.waiting).as_secs_f64() / steps,
            dispatches: plain.dispatches as f64 / steps,
            is_timed_by_host: timed.is_timed_by_host,
            kernels: shares(timed, steps),
        })
    }

    pub fn print(&self) -> io::Result<()> {
        let (step, host) = (1e6 * self.seconds, 1e6 * self.host_seconds);
        say!("\n{}, {}", self.name, self.tier)?;
        match self.dispatches {
            0.0 => say!("{step:.1} µs a step, of which {host:.1} µs are outside the kernels")?,
            count => say!("{step:.1} µs a step, {count:.1} dispatches, {host:.1} µs on the host")?,
        }
        if self.is_timed_by_host {
            say!("This tier has no timestamps: each time includes a submit and the wait for it.")?;
        }
        say!("{:>12}{:>8}{:>8}  kernel", "µs", "share", "calls")?;
        let total: f64 = self.kernels.iter().map(|it| it.seconds).sum();
        for kernel in &self.kernels {
            kernel.print("", total)?;
            let notable = |it: &&Share| it.seconds >= NOTABLE * total && kernel.shapes.len() > 1;
            (kernel.shapes.iter().filter(notable)).try_for_each(|it| it.print("    ", total))?;
        }
        say!("{:>12.1}{:16}  all", 1e6 * total, "")
    }
}

impl Share {
    fn print(&self, indent: &str, total: f64) -> io::Result<()> {
        let (time, share) = (1e6 * self.seconds, 100.0 * self.seconds / total);
        say!(
            "{time:>12.1}{share:>7.1}%{:>8.1}  {indent}{}",
            self.calls,
            self.name
        )
    }
}

fn shares(profile: Profile, steps: f64) -> Vec<Share> {
    let mut by_kernel = BTreeMap::<_, Vec<_>>::new();
    for ((kernel, name), (calls, time)) in profile.kernels {
        by_kernel.entry(kernel).or_default().push(Share {
            name,
            calls: calls as f64 / steps,
            seconds: time.as_secs_f64() / steps,
            shapes: Vec::new(),
        });
    }
    let sum = |(kernel, shapes): (&str, Vec<Share>)| Share {
        name: kernel.into(),
        calls: shapes.iter().map(|it| it.calls).sum(),
        seconds: shapes.iter().map(|it| it.seconds).sum(),
        shapes: slowest_first(shapes),
    };
    slowest_first(by_kernel.into_iter().map(sum).collect())
}

fn slowest_first(mut shares: Vec<Share>) -> Vec<Share> {
    shares.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    shares
}
