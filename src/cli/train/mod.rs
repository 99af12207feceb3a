//! `wgpu-attn train`

mod built_in;
mod options;
mod progress;
pub(super) mod signals;

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use wgpu_attn::fit::{Destination, Earlier, HeldOut, Job, Outcome, Settings};
use wgpu_attn::model::Evaluation;
use wgpu_attn::{Device, Error, FutureExt};

use super::notes::Notes;
use super::output::{OutputFile, device_json, note, say};
use super::{Common, report, scores};
pub(super) use built_in::BuiltIn;
pub(super) use options::{Choices, Options};
use progress::Stage;
pub(super) use progress::Watcher;

/// Fewer texts than this hold too little of their language to learn it from them alone.
const FEW_TEXTS: usize = 2_000;

/// Ends a run that was asked to stop, and has been saved.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(String);

impl Interrupted {
    /// What shells report for Ctrl-C.
    pub const STATUS: u8 = 130;
}

pub(super) fn run(options: Options, common: &Common) -> Result<()> {
    let settings = options.settings();
    let destination = claim(&options, &settings)?;
    let report = report::claim(options.report.as_deref(), &destination)?;
    let job = Job::new(settings, Some(&destination), &mut Notes::default())?;
    if let Some(report) = &report {
        // Only the job knows the data of a run that is resumed.
        job.settings().check_outside_data(report.path(), "report")?;
    }
    let device = common.open(options.choices.tier, job.settings().precision)?;
    let is_from_scratch = job.settings().from.is_none();
    let mut watcher = Watcher::new()?;
    let outcome = job.fit(&device, &mut watcher).block_on();
    let stage = watcher.finish();
    let mut outcome = outcome.map_err(|error| cut_short(error, stage, &destination, &options))?;
    let folder = destination.path().to_owned();
    // From here on a signal ends the process, and should leave no lock behind.
    drop(destination);

    if is_from_scratch {
        suggest_pretrained(&outcome);
    }
    let report = report.filter(|file| report::write(file, &mut outcome));
    if report.as_ref().is_some_and(OutputFile::is_standard_output) {
        return Ok(());
    }
    let report = report.as_ref().map(OutputFile::path);
    match common.json {
        true => Ok(say!("{}", as_json(&outcome, &device, &folder, report))?),
        false => outcome.scores.iter().try_for_each(print_score),
    }
}

fn suggest_pretrained(outcome: &Outcome) {
    if outcome.model.config.features.are_texts() && outcome.examples < FEW_TEXTS {
        note!(
            "With so few texts, a pretrained encoder is usually more accurate: add --from sentence-transformers/all-MiniLM-L6-v2, \
             or for other languages than English --from sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
        );
    }
}

fn claim(options: &Options, settings: &Settings) -> Result<Destination> {
    let earlier = Earlier {
        overwrite: options.overwrite,
        resume: options.resume,
    };
    Ok(match &options.out {
        Some(out) => Destination::claim(out, earlier)?,
        None => Destination::numbered(settings.stem())?,
    })
}

/// Says what is safe of a run that did not reach its end, and how to go on.
fn cut_short(
    error: Error,
    stage: Stage,
    destination: &Destination,
    options: &Options,
) -> anyhow::Error {
    let mut way_on = format!(
        "To go on: wgpu-attn train --resume --out {:?}",
        destination.path()
    );
    way_on.extend(options.report.iter().map(|it| format!(" --report {it:?}")));
    match (&error, stage) {
        (Error::Stopped { .. }, Stage::Saved) => {
            Interrupted("Stopped before the scores and the report. The model is saved.".into())
                .into()
        }
        (Error::Stopped { step }, _) => {
            Interrupted(format!("Stopped after step {step}, and saved. {way_on}")).into()
        }
        (Error::Device(_), _) | (Error::File { .. }, Stage::Training)
            if destination.checkpoint().exists() =>
        {
            note!("The last checkpoint is safe. {way_on}");
            error.into()
        }
        _ => error.into(),
    }
}

fn as_json(outcome: &Outcome, device: &Device, folder: &Path, report: Option<&Path>) -> Value {
    let score = |(held_out, evaluation): &(HeldOut, Evaluation)| {
        let mut score = scores::summary(evaluation);
        score["name"] = held_out.name.clone().into();
        score
    };
    let headline = outcome.model.task.headline().key;
    let by_epoch = (outcome.history.validation.iter())
        .map(|it| json!({"step": it.step, "loss": it.loss, headline: it.score}));
    json!({
        "device": device_json(device),
        "precision": device.precision().to_string(),
        "task": outcome.model.task.name(),
        "steps": outcome.epochs * outcome.epoch_steps,
        "epochs": outcome.epochs,
        "kept_epoch": outcome.kept_epoch,
        "train_seconds": outcome.history.seconds,
        "train_examples": outcome.examples,
        "validation_by_epoch": Value::from_iter(by_epoch),
        "evaluations": Value::from_iter(outcome.scores.iter().map(score)),
        "out": folder.to_string_lossy(),
        "report": report.map(Path::to_string_lossy),
    })
}

fn print_score((HeldOut { name, .. }, evaluation): &(HeldOut, Evaluation)) -> Result<()> {
    Ok(say!("{name:<11} {}", scores::line(evaluation))?)
}
