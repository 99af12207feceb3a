//! `wgpu-attn eval`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use wgpu_attn::FutureExt;
use wgpu_attn::data::Features;
use wgpu_attn::files::DataFile;
use wgpu_attn::fit::HeldOut;
use wgpu_attn::model::{Coverage, Evaluation, Model};

use super::Common;
use super::input::{Reading, positive, predictor};
use super::notes::{Notes, locate};
use super::opening::TierOption;
use super::output::{column, say};
use super::scores::{self, CONFUSIONS_SHOWN};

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
        true => Ok(say!(
            "{}",
            scores::in_full(&evaluation, &held_out.labels.0)
        )?),
        false => print_tables(&evaluation, &held_out.labels.0),
    }
}

fn print_coverage(evaluation: &Evaluation) -> Result<()> {
    let coverage = evaluation.coverage();
    if !coverage.is_empty() {
        say!("\n--min-confidence  coverage  examples  accuracy  95 % interval  majority class")?;
    }
    for Coverage {
        threshold,
        share,
        hits,
        ..
    } in coverage
    {
        let (share, examples) = (scores::share(share, evaluation.examples()), hits.examples);
        let [accuracy, interval, majority] = match examples {
            0 => ["–"; 3].map(String::from),
            _ => [
                scores::share(hits.accuracy(), examples),
                scores::interval(hits),
                scores::share(hits.majority_share(), examples),
            ],
        };
        say!(
            "{threshold:<16}  {share:>8}  {examples:>8}  {accuracy:>8}  {interval:>13}  {majority:>14}"
        )?;
    }
    Ok(())
}

fn print_tables(evaluation: &Evaluation, labels: &[String]) -> Result<()> {
    say!("examples           {}", evaluation.examples())?;
    for figure in evaluation.figures() {
        let value = scores::in_context(figure, evaluation.examples());
        say!("{:<18} {value}", figure.title)?;
    }
    print_coverage(evaluation)?;

    let (heading, names) = column("label", labels);
    let classes = evaluation.classes();
    if !classes.is_empty() {
        say!("\n{heading}  examples  precision    recall        F1")?;
    }
    for it in classes {
        let [precision, recall, f1] = scores::of_class(&it);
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
