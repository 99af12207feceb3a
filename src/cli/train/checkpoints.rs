//! When a run is saved, and how it is picked up again.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use wgpu_attn::train::{Checkpoint, Run};
use wgpu_attn::{FutureExt, Precision, Tier};

use super::signals::StopSignals;
use super::{Destination, Options};
use crate::cli::output::note;
use crate::cli::{Cli, Command};

const INTERVAL: Duration = Duration::from_secs(60);

/// Ends a run that was asked to stop, and has been saved.
#[derive(Debug, thiserror::Error)]
#[error("Stopped after step {step}, and saved. {how}")]
pub struct Interrupted {
    step: usize,
    how: HowToResume,
}

impl Interrupted {
    /// What shells report for Ctrl-C.
    pub const STATUS: u8 = 130;
}

#[derive(Debug)]
pub(super) struct HowToResume(pub PathBuf);

impl fmt::Display for HowToResume {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "To go on: wgpu-attn train --resume --out {:?}", self.0)
    }
}

/// With `--resume`, the checkpoint, and the first run's options with those of this one over them.
pub(super) fn recall(
    options: Options,
    destination: &Destination,
) -> Result<(Options, Option<Checkpoint>)> {
    if !options.resume {
        return Ok((options, None));
    }
    let (path, shown) = (destination.checkpoint(), destination.path.display());
    if !path.exists() {
        // Without a file there is no telling the max-index task from options that were left out.
        ensure!(
            options.data.is_some(),
            "{shown} has no checkpoint; run the first command again"
        );
        note!("{shown} has no checkpoint, so the run starts from its first step");
        return Ok((options, None));
    }
    let checkpoint = Checkpoint::load(&path)?;
    let unreadable = || {
        format!(
            "{}: its options cannot be read; start again with --overwrite",
            path.display()
        )
    };
    let mut cli = Cli::try_parse_from(checkpoint.command()).with_context(unreadable)?;
    cli.try_update_from(std::env::args_os())?;
    let Command::Train(mut recalled) = cli.command else {
        bail!(unreadable())
    };
    // A tier belongs to a device, which may be another one now. Only its precision is remembered.
    match (options.tier.tier, recalled.tier.tier.take()) {
        (Some(_), _) => (recalled.tier, recalled.precision) = (options.tier, options.precision),
        (None, Some(Tier::F16)) => recalled.precision = options.precision.or(Some(Precision::F16)),
        (None, _) => (),
    }
    Ok((*recalled, Some(checkpoint)))
}

/// Saves a run by time, by steps and on Ctrl-C.
pub(super) struct Saver<'a> {
    destination: &'a Destination,
    /// The command line of the run's first process.
    command: Vec<String>,
    every: Option<usize>,
    saved_at: Instant,
    signals: StopSignals,
}

impl<'a> Saver<'a> {
    pub fn new(
        destination: &'a Destination,
        options: &Options,
        checkpoint: Option<&Checkpoint>,
    ) -> Result<Self> {
        let arguments = std::env::args_os().map(|it| it.to_string_lossy().into());
        Ok(Self {
            destination,
            command: checkpoint.map_or(arguments.collect(), |it| it.command().into()),
            every: options.checkpoint_every,
            saved_at: Instant::now(),
            signals: StopSignals::catch()?,
        })
    }

    /// Fails with [`Interrupted`] if the run is to stop.
    pub fn after_step(&mut self, run: &mut Run) -> Result<()> {
        let (step, stops) = (run.trainer().steps_done(), self.signals.have_come());
        let is_due = self.every.is_some_and(|every| step.is_multiple_of(every));
        if stops || is_due || self.saved_at.elapsed() >= INTERVAL {
            run.save(&self.destination.checkpoint(), &self.command)
                .block_on()?;
            self.saved_at = Instant::now();
        }
        let how = || HowToResume(self.destination.path.clone());
        ensure!(!stops, Interrupted { step, how: how() });
        Ok(())
    }
}
