//! `wgpu-attn predict`

mod printer;

use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use wgpu_attn::data::Features;
use wgpu_attn::files::{Chunk, DataFile, ReadOptions, stream_records};
use wgpu_attn::model::Model;
use wgpu_attn::results::Tally;
use wgpu_attn::{Device, DeviceChoice, FutureExt};

use super::Common;
use super::input::{Reading, positive, predictor, typed};
use super::notes::{locate, note_all, with_options};
use super::opening::TierOption;
use super::output::note;
use printer::{Format, Printer};

/// The most of the head's outputs that are held at once.
const OUTPUTS_AT_ONCE: usize = 1 << 20;
const STANDARD_INPUT: &str = "standard input";

#[derive(Args)]
pub struct Options {
    /// The folder that `train` wrote, or a BERT-family classifier by its folder or Hugging Face name
    model: PathBuf,
    /// Files in any format that `train` reads, with or without labels [default: one text a line on standard input]
    data: Vec<PathBuf>,
    /// A text to classify; it may be given several times
    #[arg(long, conflicts_with = "table", allow_hyphen_values = true)]
    text: Vec<String>,
    /// The second text of each --text, for a model of pairs; one --text may have several
    #[arg(long, requires = "text", allow_hyphen_values = true)]
    pair: Vec<String>,
    /// A column to copy into each result, or all; it may be given several times
    #[arg(long, value_name = "COLUMN", requires = "table")]
    keep: Vec<String>,
    /// How many of the likeliest labels to give with their probabilities [default: 1; all in JSON, and in CSV for several labels]
    #[arg(long, value_name = "K", value_parser = positive)]
    top_k: Option<usize>,
    /// Leave a record without a label if the model is less sure than this; `eval` shows what each value leaves
    #[arg(long, value_name = "P", value_parser = probability)]
    min_confidence: Option<f64>,
    /// [default: table, or jsonl with --json]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    tier: TierOption,
}

impl Options {
    fn files(&self) -> Option<DataFile> {
        DataFile::at_all(&self.data).filter(|_| self.data != [Path::new("-")])
    }
}

fn probability(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|it| (0.0..=1.0).contains(it));
    number.ok_or("it must be from 0 to 1, such as 0.9")
}

/// What to call the records' origin, and the records a chunk at a time.
type Source = (String, Box<dyn Iterator<Item = wgpu_attn::Result<Chunk>>>);

pub(super) fn run(options: &Options, common: &Common) -> Result<()> {
    let format = common.format(options.format, Format::Table, Format::Jsonl)?;
    let has_texts = !options.text.is_empty();
    let folder = locate(&options.model)?;
    let model = match has_texts {
        true => Model::load_for(&folder, &[&options.text[..], &options.pair].concat())?,
        false => Model::load(&folder)?,
    };
    ensure!(
        options.min_confidence.is_none() || model.task.has_confidence(),
        "--min-confidence needs probabilities, but this model's task is {}; leave it out",
        model.task.description()
    );
    let (origin, chunks) = open_source(options, &model)?;
    let device = if has_texts && common.device == DeviceChoice::Auto && options.tier.tier.is_none()
    {
        note!("Device: CPU, which answers before a GPU would have started");
        Device::cpu()
    } else {
        common.open(options.tier, None)?
    };
    let mut predictor = predictor(&device, model, &options.model)?;

    let labels = &predictor.config().labels.0;
    let at_once = (OUTPUTS_AT_ONCE / labels.len()).max(1);
    let mut printer = Printer::new(
        BufWriter::new(io::stdout()),
        format,
        labels,
        options.top_k,
        options.min_confidence,
    );
    let (mut tally, is_file) = (Tally::default(), options.files().is_some());
    for (index, chunk) in chunks.enumerate() {
        let chunk = chunk?;
        chunk
            .notes
            .iter()
            .for_each(|it| note!("{}", with_options(it)));
        let features = &predictor.config().features;
        let (data, cut) = features
            .encode(&chunk.inputs)
            .with_context(|| origin.clone())?;
        if let (0, Features::Subwords(subwords)) = (index, features) {
            // A file's first records speak for it. A stream's first may be just one odd line.
            let unknown = match subwords.check_known(&chunk.inputs) {
                Err(most) if !is_file => Some(most.to_string()),
                other => other.with_context(|| origin.clone())?,
            };
            note_all(unknown.into_iter());
        }
        note_all(tally.add(features, &chunk, &data, cut).into_iter());
        for records in Vec::from_iter(0..data.len()).chunks(at_once) {
            let predictions = predictor.predict(&data.subset(records)).block_on();
            let predictions = predictions.with_context(|| origin.clone())?;
            printer.print(&chunk, records.iter().copied().zip(&predictions))?;
        }
    }
    note_all(tally.notes(&predictor.config().features, printer.unsure));
    Ok(())
}

fn open_source(options: &Options, model: &Model) -> Result<Source> {
    if !options.text.is_empty() {
        let texts = typed(&options.text, &options.pair, model)?;
        return Ok(("--text".into(), Box::new([Ok(texts.into())].into_iter())));
    }
    let reading = ReadOptions {
        keep: options.keep.clone(),
        ..options.reading.options(model.hints())
    };
    if let Some(data) = options.files() {
        return Ok((data.to_string(), Box::new(data.records(&reading)?)));
    }
    if io::stdin().is_terminal() {
        note!("Type one text a line. Ctrl-C ends.");
    }
    let records = stream_records(STANDARD_INPUT, io::stdin(), &reading)?;
    Ok((STANDARD_INPUT.into(), Box::new(records)))
}
