//! The run of a plain `wgpu-attn train`, with a live loss curve, for commands that save nothing.

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wgpu_attn::fit::{Job, Settings};
use wgpu_attn::model::Model;
use wgpu_attn::train::{History, Run};
use wgpu_attn::{Device, FutureExt};

use crate::cli::draw;
use crate::cli::input::positive;
use crate::cli::output::{is_software, note};

/// A software adapter would take a minute or more for the whole run.
const SOFTWARE_EPOCHS: usize = 250;

#[derive(Args)]
pub struct BuiltIn {
    /// Epochs of the max-index task to train for [default: 1000, or 250 on a software adapter]
    #[arg(long, value_parser = positive)]
    epochs: Option<usize>,
}

impl BuiltIn {
    pub fn train(&self, device: &Device) -> Result<(Model, History)> {
        let mut job = Job::new(Settings::default(), None, &mut ())?;
        if let Some(epochs) = self.epochs {
            job.recipe.epochs = epochs;
        } else if is_software(device) {
            let usual = std::mem::replace(&mut job.recipe.epochs, SOFTWARE_EPOCHS);
            note!(
                "A software adapter is slow, so this is {SOFTWARE_EPOCHS} of the usual {usual} epochs."
            );
        }
        let trainer = job.into_trainer(device)?;
        let steps = trainer.total_steps();

        let screen = ProgressBar::no_length()
            .with_style(ProgressStyle::with_template("\n{msg}")?)
            .with_finish(ProgressFinish::AndClear);
        let mut run = Run::new(trainer, None);
        let mut drawn = 0;
        while run.step().block_on()? {
            let points = &run.history().training;
            if std::mem::replace(&mut drawn, points.len()) < points.len() {
                screen.set_message(draw::loss_curve(points, steps, draw::width()).join("\n"));
            }
        }
        Ok(run.finish().block_on()?)
    }
}
