//! `wgpu-attn train`

mod built_in;
mod checkpoints;
mod destination;
mod job;
mod options;
mod progress;
mod signals;

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use wgpu_attn::model::{Evaluation, Predictor};
use wgpu_attn::train::{Checkpoint, Run, Trainer};
use wgpu_attn::{Error, FutureExt};

use super::input::HeldOut;
use super::output::{device_json, note, percent, say};
use super::report::Report;
use super::{Common, eval};
pub(super) use built_in::BuiltIn;
pub(super) use checkpoints::Interrupted;
use checkpoints::{HowToResume, Saver, recall};
use destination::Destination;
pub(super) use job::Job;
pub(super) use options::Options;
use progress::Progress;

pub(super) fn run(options: Options, common: &Common) -> Result<()> {
    let destination = Destination::claim(&options)?;
    let (options, checkpoint) = recall(options, &destination)?;
    let job = Job::new(&options)?;
    let device = common.open(options.tier, options.precision)?;
    let longest = job.validation.as_ref().map_or(0, |data| data.longest());
    let trainer = Trainer::with_weights(
        &device,
        job.config,
        job.weights,
        job.examples,
        job.recipe,
        longest,
    )?;
    let (steps, epoch_steps, examples) = (
        trainer.total_steps(),
        trainer.steps_per_epoch(),
        trainer.epoch_len(),
    );

    let mut run = Run::new(trainer, job.validation.clone());
    let mut saver = Saver::new(&destination, &options, checkpoint.as_ref())?;
    if let Some(checkpoint) = checkpoint {
        run.restore(checkpoint)?;
        note!(
            "Resuming after step {} of {steps}",
            run.trainer().steps_done()
        );
    }
    train(&mut run, &mut saver).inspect_err(|error| {
        if matches!(error.downcast_ref(), Some(Error::Device(_)))
            && destination.checkpoint().exists()
        {
            note!(
                "The last checkpoint is safe. {}",
                HowToResume(destination.path.clone())
            );
        }
    })?;
    let (mut model, history) = run.finish().block_on()?;
    note!("Trained {steps} steps in {:.1} s", history.seconds);
    let kept_epoch = history.best.map_or(steps, |(step, _)| step) / epoch_steps;
    if history.best.is_some() {
        note!(
            "Kept epoch {kept_epoch} of {}, the best on the validation rows",
            job.recipe.epochs
        );
    }

    let mut predictor = Predictor::new(&device, model.clone())?;
    if let Some(validation) = job.validation.as_ref().filter(|_| steps > 0) {
        model.temperature = predictor.calibrate(validation).block_on()?;
    }
    model.columns = job.columns;
    model.save(&destination.path)?;
    Checkpoint::discard(&destination.checkpoint());
    // A report that is there tells of the model that has just been replaced.
    let _ = fs::remove_file(destination.report());
    drop(saver);
    note!("Saved the model in {}", destination.path.display());

    let mut scores = Vec::new();
    for held_out in &job.evaluations {
        scores.push((held_out, predictor.evaluate(&held_out.data).block_on()?));
    }
    let report = Report {
        history: &history,
        epoch_steps,
        kept_epoch,
        scores: &scores,
    };
    report.write(&destination.report(), &mut predictor);
    if !common.json {
        return print_scores(&scores);
    }
    let result = json!({
        "device": device_json(&device),
        "precision": device.precision().to_string(),
        "steps": steps,
        "epochs": job.recipe.epochs,
        "kept_epoch": kept_epoch,
        "train_seconds": history.seconds,
        "train_examples": examples,
        "validation_by_epoch": history.validation,
        "evaluations": Value::from_iter(scores.iter().map(score_json)),
        "out": destination.path.to_string_lossy(),
    });
    Ok(say!("{result}")?)
}

fn train(run: &mut Run, saver: &mut Saver) -> Result<()> {
    let mut progress = Progress::new(run.trainer());
    while run.step().block_on()? {
        progress.show(run);
        saver.after_step(run)?;
    }
    Ok(())
}

fn score_json((held_out, evaluation): &(&HeldOut, Evaluation)) -> Value {
    let mut score = eval::summary(evaluation);
    score["name"] = held_out.name.clone().into();
    score
}

fn print_scores(scores: &[(&HeldOut, Evaluation)]) -> Result<()> {
    for (HeldOut { name, .. }, evaluation) in scores {
        let (accuracy, loss) = (percent(evaluation.accuracy()), evaluation.loss());
        say!(
            "{name:<11} accuracy {accuracy:>8}   loss {loss:.4}   {} examples",
            evaluation.examples()
        )?;
    }
    Ok(())
}
