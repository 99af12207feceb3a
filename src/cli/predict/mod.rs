//! `wgpu-attn predict`

mod printer;

use std::io::{self, IsTerminal, Write};
use std::iter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use wgpu_attn::files::{Inputs, ReadOptions, read_inputs, stream_texts};
use wgpu_attn::model::Model;
use wgpu_attn::{Device, DeviceChoice, FutureExt};

use super::Common;
use super::input::{Reading, positive, predictor, typed};
use super::notes::{locate, note_all};
use super::opening::TierOption;
use super::output::note;
use printer::{Format, Printer};

const STANDARD_INPUT: &str = "standard input";

#[derive(Args)]
pub struct Options {
    /// The folder that `train` wrote, or a BERT-family classifier by its folder or Hugging Face name
    model: PathBuf,
    /// A file in any format that `train` reads, with or without labels [default: one text a line on standard input]
    data: Option<PathBuf>,
    /// A text to classify; it may be given several times
    #[arg(long, conflicts_with = "data", allow_hyphen_values = true)]
    text: Vec<String>,
    /// The second text of each --text, for a model of pairs; one --text may have several
    #[arg(long, requires = "text", allow_hyphen_values = true)]
    pair: Vec<String>,
    /// How many of the likeliest labels to give with their probabilities [default: 1; all in JSON, and in CSV for several labels]
    #[arg(long, value_name = "K", value_parser = positive)]
    top_k: Option<usize>,
    /// [default: table, or jsonl with --json]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    tier: TierOption,
}

/// What to call the records' origin, and the records a chunk at a time.
type Source = (String, Box<dyn Iterator<Item = wgpu_attn::Result<Inputs>>>);

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let format = options.format.unwrap_or(if common.json {
        Format::Jsonl
    } else {
        Format::Table
    });
    ensure!(
        format == Format::Jsonl || !common.json,
        "--json and --format ask for different outputs; keep one"
    );
    let has_texts = !options.text.is_empty();
    let folder = locate(&options.model)?;
    let model = match has_texts {
        true => Model::load_for(&folder, &[&options.text[..], &options.pair].concat())?,
        false => Model::load(&folder)?,
    };
    let reading = options.reading.options(model.hints());
    let (origin, chunks) = open_source(options, &reading)?;
    let device = if has_texts && common.device == DeviceChoice::Auto && options.tier.tier.is_none()
    {
        note!("Device: CPU, which answers before a GPU would have started");
        Device::cpu()
    } else {
        common.open(options.tier, None)?
    };
    let mut predictor = predictor(&device, model, &options.model)?;

    let mut printer = Printer::new(format, &predictor.config().labels.0, options.top_k);
    let (mut cut, mut partial, mut unknown) = (0, 0, 0);
    for inputs in chunks {
        let inputs = inputs?;
        let encoded = predictor.config().features.encode(&inputs);
        let (data, cut_here) = encoded.with_context(|| origin.clone())?;
        let predictions = predictor
            .predict(&data)
            .block_on()
            .with_context(|| origin.clone())?;
        io::stdout().write_all(&printer.lines(&inputs, &predictions)?)?;
        cut += cut_here;
        partial += predictor.config().features.count_partial(&inputs);
        unknown += data.lengths().filter(|length| *length == 0).count();
    }
    note_all(predictor.config().features.notes(cut, partial));
    if unknown > 0 {
        note!("  Texts with no word that the model knows, whose results are guesses: {unknown}");
    }
    Ok(())
}

fn open_source(options: &Options, reading: &ReadOptions) -> Result<Source> {
    if !options.text.is_empty() {
        let texts = typed(&options.text, &options.pair)?;
        return Ok(("--text".into(), Box::new(iter::once(Ok(texts)))));
    }
    if let Some(path) = options
        .data
        .as_deref()
        .filter(|path| *path != Path::new("-"))
    {
        return Ok((
            path.display().to_string(),
            Box::new(read_inputs(path, reading)?),
        ));
    }
    if io::stdin().is_terminal() {
        note!("Type one text a line. Ctrl-C ends.");
    }
    let lines = stream_texts(STANDARD_INPUT, io::stdin(), reading);
    Ok((STANDARD_INPUT.into(), Box::new(lines)))
}
