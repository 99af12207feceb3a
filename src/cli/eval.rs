//! `wgpu-attn eval`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::{Value, json};
use wgpu_attn::FutureExt;
use wgpu_attn::data::Features;
use wgpu_attn::files::DataFile;
use wgpu_attn::fit::HeldOut;
use wgpu_attn::model::{ClassScore, Confusion, Evaluation, Model};

use super::input::{Reading, positive, predictor};
use super::notes::{Notes, locate};
use super::opening::TierOption;
use super::output::{column, percent, say};
use super::{Common, answers};

const CONFUSIONS_SHOWN: usize = 10;

#[derive(Args)]
pub struct Options {
    /// The folder that `train` wrote, or a BERT-family classifier by its folder or Hugging Face name
    model: PathBuf,
    /// Labelled examples, in any format that `train` reads [default: the max-index task]
    data: Vec<PathBuf>,
    /// The rows in an example of the max-index task [default: as in training]
    #[arg(long, conflicts_with = "data", value_parser = positive)]
    seq_len: Option<usize>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    tier: TierOption,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let model = Model::load(&locate(&options.model)?)?;
    let held_out = match (DataFile::at_all(&options.data), &model.config.features) {
        (Some(data), _) => {
            let reading = options.reading.options(Default::default());
            HeldOut::read(&data, &reading, &model, &mut Notes::default())?
        }
        (None, Features::MaxIndex(task)) => {
            HeldOut::max_index(task, options.seq_len.unwrap_or(task.seq_len))?
        }
        (None, _) => bail!(
            "{} was trained on a file; name a labelled file to score it on: eval MODEL DATA",
            options.model.display()
        ),
    };
    let mut predictor = predictor(&common.open(options.tier, None)?, model, &options.model)?;
    let evaluation = predictor.evaluate(&held_out.data).block_on()?;
    match common.json {
        true => Ok(say!("{}", in_full(&evaluation, &held_out.labels.0))?),
        false => print_tables(&evaluation, &held_out.labels.0),
    }
}

pub(super) fn summary(evaluation: &Evaluation) -> Value {
    let mut summary = Value::from_iter(evaluation.figures().iter().map(|it| (it.key, it.value)));
    summary["examples"] = evaluation.examples().into();
    summary
}

/// The summary, with the classes and the most frequent confusions, if the task has them.
pub(super) fn in_full(evaluation: &Evaluation, labels: &[String]) -> Value {
    let class = |it: ClassScore| {
        json!({
            "label": labels[it.class],
            "examples": it.examples,
            "precision": it.precision,
            "recall": it.recall,
            "f1": it.f1,
        })
    };
    let confusion = |it: Confusion| json!({"label": labels[it.truth], "predicted": labels[it.predicted], "examples": it.examples});
    let confusions = evaluation.confusions().into_iter().take(CONFUSIONS_SHOWN);
    let mut result = summary(evaluation);
    if !evaluation.classes().is_empty() {
        result["classes"] = evaluation.classes().into_iter().map(class).collect();
    }
    if evaluation.matrix().next().is_some() {
        result["confusions"] = confusions.map(confusion).collect();
    }
    result
}

fn print_tables(evaluation: &Evaluation, labels: &[String]) -> Result<()> {
    say!("examples           {}", evaluation.examples())?;
    for figure in evaluation.figures() {
        say!("{:<18} {}", figure.title, answers::figure(figure))?;
    }

    let (heading, names) = column("label", labels);
    let classes = evaluation.classes();
    if !classes.is_empty() {
        say!("\n{heading}  examples  precision    recall        F1")?;
    }
    for it in classes {
        let [precision, recall, f1] = [it.precision, it.recall, it.f1].map(percent);
        say!(
            "{}  {:>8}  {precision:>9}  {recall:>8}  {f1:>8}",
            names[it.class],
            it.examples
        )?;
    }

    let confusions = evaluation.confusions();
    if !confusions.is_empty() {
        say!("\nMost frequent confusions\nexamples  {heading}  taken for")?;
    }
    for it in confusions.iter().take(CONFUSIONS_SHOWN) {
        say!(
            "{:>8}  {}  {}",
            it.examples,
            names[it.truth],
            names[it.predicted].trim_end()
        )?;
    }
    Ok(())
}
