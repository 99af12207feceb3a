//! `wgpu-attn train`

mod built_in;
mod options;
mod progress;
mod signals;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use wgpu_attn::fit::{Destination, Earlier, HeldOut, Job, Outcome};
use wgpu_attn::model::Evaluation;
use wgpu_attn::{Device, Error, FutureExt};

use super::notes::Notes;
use super::output::{device_json, note, say};
use super::{Common, answers, eval, report};
pub(super) use built_in::BuiltIn;
pub(super) use options::Options;
use progress::Watcher;

/// Ends a run that was asked to stop, and has been saved.
#[derive(Debug, thiserror::Error)]
#[error("Stopped after step {step}, and saved. {}", how_to_resume(folder))]
pub struct Interrupted {
    step: usize,
    folder: PathBuf,
}

impl Interrupted {
    /// What shells report for Ctrl-C.
    pub const STATUS: u8 = 130;
}

fn how_to_resume(folder: &Path) -> String {
    format!("To go on: wgpu-attn train --resume --out {folder:?}")
}

pub(super) fn run(options: Options, common: &Common) -> Result<()> {
    let destination = claim(&options)?;
    let job = Job::new(
        options.settings(),
        Some(&destination),
        &mut Notes::default(),
    )?;
    let device = common.open(options.tier, job.settings().precision)?;
    let folder = destination.path();
    let mut outcome = match job.fit(&device, &mut Watcher::new()?).block_on() {
        Err(Error::Stopped { step }) => {
            return Err(Interrupted {
                step,
                folder: folder.into(),
            }
            .into());
        }
        Err(lost @ Error::Device(_)) if destination.checkpoint().exists() => {
            note!("The last checkpoint is safe. {}", how_to_resume(folder));
            return Err(lost.into());
        }
        outcome => outcome?,
    };
    report::write(&folder.join(report::FILE), &mut outcome);
    match common.json {
        true => Ok(say!("{}", as_json(&outcome, &device, folder))?),
        false => outcome.scores.iter().try_for_each(print_score),
    }
}

fn claim(options: &Options) -> Result<Destination> {
    let stem = options.data.as_deref().and_then(Path::file_stem);
    let destination = match &options.out {
        Some(out) => Destination::claim(
            out,
            Earlier {
                overwrite: options.overwrite,
                resume: options.resume,
            },
        ),
        None => Destination::numbered(&stem.map_or("max-index".into(), |it| it.to_string_lossy())),
    }?;
    destination.check_replaceable(
        report::FILE,
        report::is_ours(&destination.path().join(report::FILE)),
    )?;
    Ok(destination)
}

fn as_json(outcome: &Outcome, device: &Device, folder: &Path) -> Value {
    let score = |(held_out, evaluation): &(HeldOut, Evaluation)| {
        let mut score = eval::summary(evaluation);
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
    })
}

fn print_score((HeldOut { name, .. }, evaluation): &(HeldOut, Evaluation)) -> Result<()> {
    let figures = evaluation
        .figures()
        .iter()
        .filter(|it| it.is_main)
        .map(|it| {
            let width = if it.is_share { 8 } else { 0 };
            format!("{} {:>width$}   ", it.title, answers::figure(it))
        });
    Ok(say!(
        "{name:<11} {}{} examples",
        String::from_iter(figures),
        evaluation.examples()
    )?)
}
