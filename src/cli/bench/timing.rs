//! How work is timed. `benches/timing.py` does the same with the peers.

use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use wgpu_attn::{FutureExt, Session};

/// Work that is ready to be repeated.
pub(super) trait Repeatable {
    /// A GPU may only queue it.
    fn step(&mut self) -> Result<()>;

    /// The session that steps are queued on, unless they wait for their own results.
    fn session(&mut self) -> Option<&mut Session> {
        None
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Timing {
    /// The median sample's time for one step.
    pub seconds: f64,
    /// The slowest sample less the fastest, over the median.
    pub spread: f64,
    pub samples: usize,
    /// Those of one sample.
    pub steps: usize,
}

/// How long to measure for.
pub(super) struct Pace {
    /// A sample repeats the work for about this long.
    sample_seconds: f64,
    /// Sampling ends at the first of these to be reached: so many samples, after so many seconds.
    enough: [(usize, f64); 3],
}

impl Pace {
    pub const FULL: Self = Self {
        sample_seconds: 0.1,
        enough: [(7, 0.0), (3, 2.0), (1, 5.0)],
    };
    /// For hundreds of measurements.
    pub const QUICK: Self = Self {
        sample_seconds: 0.03,
        enough: [(5, 0.0), (3, 0.3), (1, 1.0)],
    };

    /// Warms up, and finds how many steps make a sample.
    pub fn warm_up(&self, work: &mut dyn Repeatable, least_steps: usize) -> Result<usize> {
        let mut seconds = repeat(work, 1)?;
        // The first step may have been slow for being the first.
        if seconds < 1.0 {
            seconds = repeat(work, 1)?;
        }
        let mut steps = 1;
        while seconds * (steps as f64) < self.sample_seconds / 1.5 {
            steps *= 2;
            seconds = repeat(work, steps)?;
        }
        Ok(steps.max(least_steps))
    }

    /// Takes samples of this many steps.
    pub fn sample(&self, work: &mut dyn Repeatable, steps: usize) -> Result<Timing> {
        let (start, mut samples) = (Instant::now(), Vec::new());
        while !(self.enough.iter()).any(|(count, seconds)| {
            samples.len() >= *count && start.elapsed().as_secs_f64() >= *seconds
        }) {
            samples.push(repeat(work, steps)?);
        }
        samples.sort_by(f64::total_cmp);
        let count = samples.len();
        let seconds = samples[(count - 1) / 2].midpoint(samples[count / 2]);
        Ok(Timing {
            seconds,
            spread: (samples[count - 1] - samples[0]) / seconds,
            samples: count,
            steps,
        })
    }
}

/// The seconds a step, from an idle device until it has finished them all.
pub(super) fn repeat(work: &mut dyn Repeatable, steps: usize) -> Result<f64> {
    finish(work)?;
    let start = Instant::now();
    (0..steps).try_for_each(|_| work.step())?;
    finish(work)?;
    Ok(start.elapsed().as_secs_f64() / steps as f64)
}

/// Waits for the steps so far.
pub(super) fn finish(work: &mut dyn Repeatable) -> Result<()> {
    let session = work.session();
    Ok(session.map_or(Ok(()), |it| it.finish().block_on())?)
}
