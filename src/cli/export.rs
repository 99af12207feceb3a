//! `wgpu-attn export`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::DecimalBytes;
use serde_json::json;
use wgpu_attn::FutureExt;
use wgpu_attn::files::DataFile;
use wgpu_attn::fit::{Destination, Earlier, HeldOut};
use wgpu_attn::model::{Evaluation, Model};

use super::input::{Reading, predictor};
use super::notes::{Notes, locate};
use super::opening::TierOption;
use super::output::{printable, say};
use super::{Common, scores};

pub const EXAMPLES: &str = "Examples:
  wgpu-attn export tickets-model --int8 --out tickets-int8
  wgpu-attn export tickets-model --int8 --out tickets-int8 --test held-out.csv";

#[derive(Args)]
pub struct Options {
    /// The folder that `train` wrote, or a BERT-family classifier by its folder or Hugging Face name
    model: PathBuf,
    /// Round the weights to 8 bits: a quarter of the size, and faster on the CPU
    #[arg(long, required = true)]
    int8: bool,
    /// The folder to write
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace another model that is in --out
    #[arg(long)]
    overwrite: bool,
    /// Score the model on these labelled examples, before and after
    #[arg(long = "test", value_name = "FILE", num_args = 1..)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let (folder, out) = (locate(&options.model)?, &options.out);
    let model = Model::load(&folder)?;
    let destination = claim(options, &folder)?;
    let small = model.clone().into_int8();
    let scores = match DataFile::at_all(&options.data) {
        Some(data) => Some(score([model, small.clone()], &data, options, common)?),
        None => None,
    };
    destination.save(&small)?;

    let sizes = [&folder, out].map(|it| size_of_model(it));
    if common.json {
        let side = |index: usize| {
            let test = scores.as_ref().map(|it| scores::summary(&it[index]));
            json!({"bytes": sizes[index], "test": test})
        };
        let out = out.display().to_string();
        return Ok(say!(
            "{}",
            json!({"out": out, "before": side(0), "after": side(1)})
        )?);
    }
    let [before, after] = sizes.map(DecimalBytes);
    let out = printable(&out.display().to_string());
    say!("Saved the model in {out}: {after}, from {before}")?;
    for (name, evaluation) in ["before", "after"].iter().zip(scores.iter().flatten()) {
        say!("{name:<6}  {}", scores::line(evaluation))?;
    }
    Ok(())
}

fn claim(options: &Options, source: &Path) -> Result<Destination> {
    let is_the_source = || fs::canonicalize(&options.out).ok() == fs::canonicalize(source).ok();
    let refuse_the_source = || {
        ensure!(
            !is_the_source(),
            "--out {} is the model itself, whose exact weights would be lost; choose another folder",
            options.out.display()
        );
        Ok(())
    };
    refuse_the_source()?;
    let earlier = Earlier {
        overwrite: options.overwrite,
        resume: false,
    };
    let destination = Destination::claim(&options.out, earlier)?;
    // A path such as `new/../model` leads somewhere only once its folders are made.
    refuse_the_source()?;
    Ok(destination)
}

fn score(
    models: [Model; 2],
    data: &DataFile,
    options: &Options,
    common: &Common,
) -> Result<Vec<Evaluation>> {
    let reading = options.reading.options(Default::default());
    let held_out = HeldOut::read(data, &reading, &models[0], &mut Notes::default())?;
    let device = common.open(TierOption::default(), None)?;
    let score = |model| {
        let mut predictor = predictor(&device, model, &options.model)?;
        Ok(predictor.evaluate(&held_out.data).block_on()?)
    };
    models.into_iter().map(score).collect()
}

/// The bytes of a model's own files, with any shards of its weights.
fn size_of_model(folder: &Path) -> u64 {
    let is_its = |path: &PathBuf| {
        let is_shard = path.extension().is_some_and(|it| it == "safetensors");
        is_shard || Model::FILES.iter().any(|name| path.ends_with(name))
    };
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path());
    let files = paths.filter(is_its).filter_map(|it| it.metadata().ok());
    files.map(|it| it.len()).sum()
}
