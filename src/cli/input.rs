//! What the commands share in reading arguments, data and models.

use std::path::Path;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use serde::de::DeserializeOwned;
use wgpu_attn::Device;
use wgpu_attn::files::{Format, Hints, Inputs, ReadOptions};
use wgpu_attn::model::{Model, Predictor};

const FORMATS: [(&str, &str); 4] = [
    ("lines", "One text a line"),
    ("csv", "A table with commas, semicolons or bars"),
    ("tsv", "A table with tabs"),
    ("jsonl", "One JSON object a line, or an array of them"),
];

#[derive(Args, Default)]
#[command(group(ArgGroup::new("table").args(["data", "input_format"]).multiple(true)))]
pub struct Reading {
    /// The column of texts, by name or by number from 1; repeat it for several texts an example
    #[arg(
        long = "text-column",
        value_name = "COLUMN",
        requires = "table",
        help_heading = "Data"
    )]
    text_columns: Vec<String>,
    /// The column of labels, by name or by number from 1; repeat it for a column of 0 and 1 for each label
    #[arg(
        long = "label-column",
        value_name = "COLUMN",
        requires = "table",
        help_heading = "Data"
    )]
    label_columns: Vec<String>,
    /// What stands between several labels in one cell [default: a comma, semicolon or bar, if that is plain]
    #[arg(
        long,
        value_name = "TEXT",
        requires = "table",
        allow_hyphen_values = true,
        help_heading = "Data"
    )]
    label_separator: Option<String>,
    /// Keep labels apart that differ only in letter case, spacing or the spelling of a number
    #[arg(long, help_heading = "Data")]
    exact_labels: bool,
    /// In a table of numbers with a row a step, the column that names each row's sequence
    #[arg(long, value_name = "COLUMN", requires = "table", help_heading = "Data")]
    series_column: Option<String>,
    /// The format [default: what a file's name and content show; lines on standard input]
    #[arg(long, value_name = "FORMAT", value_parser = one_of::<Format>(FORMATS), help_heading = "Data")]
    input_format: Option<Format>,
    /// The sheet of a workbook that has several
    #[arg(long, value_name = "NAME", requires = "data", help_heading = "Data")]
    sheet: Option<String>,
    /// The encoding, such as windows-1252 [default: UTF-8, or UTF-16 by its mark]
    #[arg(long, help_heading = "Data")]
    encoding: Option<String>,
}

impl Reading {
    pub fn options(&self, hints: Hints) -> ReadOptions {
        ReadOptions {
            text_columns: self.text_columns.clone(),
            label_columns: self.label_columns.clone(),
            label_separator: self.label_separator.clone(),
            exact_labels: self.exact_labels,
            series_column: self.series_column.clone(),
            input_format: self.input_format,
            sheet: self.sheet.clone(),
            encoding: self.encoding.clone(),
            hints,
            ..ReadOptions::default()
        }
    }
}

/// The examples of `--text` and `--pair`. A single text goes with each of several pairs.
pub fn typed(texts: &[String], pairs: &[String], model: &Model) -> Result<Inputs> {
    if pairs.is_empty() {
        return Ok(model.hints().placed(Inputs::Texts(texts.into())));
    }
    anyhow::ensure!(
        [1, pairs.len()].contains(&texts.len()),
        "there are {} --text and {} --pair; give each text one pair, or one text for all",
        texts.len(),
        pairs.len()
    );
    let examples = texts
        .iter()
        .cycle()
        .zip(pairs)
        .map(|(text, pair)| vec![text.clone(), pair.clone()]);
    Ok(Inputs::SeveralTexts(examples.collect()))
}

/// `model` was loaded from `folder`.
pub fn predictor(device: &Device, model: Model, folder: &Path) -> Result<Predictor> {
    Predictor::new(device, model).map_err(|error| blame_folder(error, folder))
}

/// Words an error in building the network of a model that was loaded from `folder`.
pub fn blame_folder(error: wgpu_attn::Error, folder: &Path) -> anyhow::Error {
    match error {
        wgpu_attn::Error::Invalid(cause) => anyhow::anyhow!(
            "{}: config.json and the files beside it do not make a model that can run here: {cause}; \
             copy the folder again, or train anew",
            folder.display()
        ),
        other => other.into(),
    }
}

pub fn positive(text: &str) -> Result<usize, &'static str> {
    let number = text.parse().ok().filter(|number| *number > 0);
    number.ok_or("it must be a whole number of at least 1")
}

/// Parses one of the library's enums, by the names that it is stored under. Each comes with its help.
pub fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    values: impl IntoIterator<Item = (&'static str, &'static str)>,
) -> impl TypedValueParser<Value = T> {
    let values = values
        .into_iter()
        .map(|(name, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(values).try_map(|name| serde_json::from_value(name.into()))
}
