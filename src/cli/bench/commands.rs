//! Work that is a whole process of this program.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use wgpu_attn::DeviceChoice;

use super::Target;
use super::folder::Folder;
use super::models::{Model, Training};
use super::timing::Repeatable;

/// This program again, on the same device.
pub(super) struct Rerun(Command);

impl Rerun {
    fn new(subcommand: &str, target: &Target) -> Result<Self> {
        let device = match &target.choice {
            DeviceChoice::Auto => "auto",
            DeviceChoice::Gpu => "gpu",
            DeviceChoice::Cpu => "cpu",
            DeviceChoice::Named(name) => name,
        };
        let mut command = Command::new(std::env::current_exe().context("finding this program")?);
        command.args([subcommand, "--device", device]);
        Ok(Self(command))
    }

    /// Trains, evaluates, and saves the model in `folder`.
    pub fn train(target: &Target, folder: &Folder) -> Result<Self> {
        let mut rerun = Self::new("train", target)?;
        if target.device.adapter().is_some() {
            rerun.0.args(["--tier", &target.tier]);
        }
        (rerun.0.args(["--overwrite", "--out"])).arg(folder.join("trained"));
        Ok(rerun)
    }

    /// `bench` on the work of this name, with one more flag.
    pub fn bench(name: &str, target: &Target, flag: &str) -> Result<Self> {
        let mut rerun = Self::new("bench", target)?;
        (rerun.0).args(["--tier", &target.tier, "--exact", "--only", name, flag]);
        Ok(rerun)
    }

    pub fn first_step(target: &Target) -> Result<Self> {
        Self::bench(&Training::usual(Model::MaxIndex).name(), target, "--once")
    }

    /// Runs it, and returns its results. Its notes are shown only if it fails.
    pub fn output(&mut self) -> Result<Vec<u8>> {
        let output = self.0.output().context("starting this program again")?;
        let notes = String::from_utf8_lossy(&output.stderr);
        let last_note = notes.lines().last().unwrap_or_default();
        let status = output.status;
        ensure!(status.success(), "{last_note} ({status})");
        Ok(output.stdout)
    }
}

impl Repeatable for Rerun {
    fn step(&mut self) -> Result<()> {
        self.output().map(drop)
    }
}
