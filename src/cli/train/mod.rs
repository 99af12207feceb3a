//! `wgpu-attn train`

mod destination;
mod job;
mod options;
mod progress;

use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use wgpu_attn::FutureExt;
use wgpu_attn::train::Trainer;

use super::Common;
use super::output::{device_json, note, say};
use destination::Destination;
use job::{Evaluation, Job};
pub(super) use options::Options;
use progress::Progress;

#[derive(Serialize)]
struct Score {
    name: String,
    examples: usize,
    accuracy: f64,
    loss: f64,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let destination = Destination::claim(options)?;
    let job = match &options.data {
        None => Job::max_index(options)?,
        Some(path) => Job::from_file(path, options)?,
    };
    let device = common.open(options.precision)?;
    let longest = job
        .evaluations
        .iter()
        .map(|it| it.data.longest())
        .max()
        .unwrap_or(0);
    let mut trainer = Trainer::new(&device, job.config, job.examples, job.recipe, longest)?;

    let seconds = train(&mut trainer)?;
    trainer.model().block_on()?.save(&destination.path)?;
    note!("Trained {} steps in {seconds:.1} s", trainer.steps_done());
    note!("Saved the model in {}", destination.path.display());

    let scores = job
        .evaluations
        .into_iter()
        .map(|evaluation| score(&mut trainer, evaluation));
    let scores = scores.collect::<Result<Vec<_>>>()?;
    if common.json {
        let result = json!({
            "device": device_json(&device),
            "precision": device.precision().to_string(),
            "steps": trainer.steps_done(),
            "train_seconds": seconds,
            "train_examples": trainer.epoch_len(),
            "evaluations": scores,
            "out": destination.path.to_string_lossy(),
        });
        return Ok(say!("{result}")?);
    }
    for Score {
        name,
        examples,
        accuracy,
        loss,
    } in scores
    {
        say!(
            "{name:<11} accuracy {:6.2} %   loss {loss:.4}   {examples} examples",
            100.0 * accuracy
        )?;
    }
    Ok(())
}

/// Takes all steps, and returns the seconds until the device had finished them.
fn train(trainer: &mut Trainer) -> Result<f64> {
    let mut progress = Progress::new(trainer.steps_per_epoch(), trainer.total_steps());
    trainer.network.session.finish().block_on()?;
    let start = Instant::now();
    while trainer.step()? {
        if progress.is_due(trainer.steps_done()) {
            let metrics = trainer.network.session.take_metrics().block_on()?;
            progress.show(trainer.steps_done(), metrics);
        }
    }
    trainer.network.session.finish().block_on()?;
    Ok(start.elapsed().as_secs_f64())
}

fn score(
    trainer: &mut Trainer,
    Evaluation {
        name,
        data,
        unknown,
    }: Evaluation,
) -> Result<Score> {
    let metrics = trainer.network.evaluate(&data).block_on()?;
    let examples = metrics.examples + unknown;
    Ok(Score {
        name,
        examples,
        accuracy: metrics.accuracy * (metrics.examples as f64 / examples as f64),
        loss: metrics.loss,
    })
}
