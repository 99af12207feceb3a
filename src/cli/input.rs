//! What the commands share in reading data and models, and in saying what they read.

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use wgpu_attn::Device;
use wgpu_attn::data::{Dataset, Features, Labels, MaxIndex};
use wgpu_attn::files::{Hints, Inputs, LabelledFile, ReadOptions, read_labelled};
use wgpu_attn::model::{Columns, Config, Model, Predictor};

use super::output::{note, printable};

#[derive(Args, Default)]
pub struct Reading {
    /// The column of texts, by name or by number from 1
    #[arg(long, value_name = "COLUMN", requires = "data", help_heading = "Data")]
    text_column: Option<String>,
    /// The column of labels, by name or by number from 1
    #[arg(long, value_name = "COLUMN", requires = "data", help_heading = "Data")]
    label_column: Option<String>,
    /// The encoding, such as windows-1252 [default: UTF-8, or UTF-16 by its mark]
    #[arg(long, help_heading = "Data")]
    encoding: Option<String>,
}

impl Reading {
    pub fn options(&self, hints: Hints) -> ReadOptions {
        ReadOptions {
            text_column: self.text_column.clone(),
            label_column: self.label_column.clone(),
            encoding: self.encoding.clone(),
            hints,
        }
    }

    pub fn labelled(&self, path: &Path, hints: Hints) -> Result<LabelledFile> {
        let file = read_labelled(path, &self.options(hints))?;
        let (examples, classes) = (file.labels.len(), Labels::of(&file.labels).0.len());
        note!(
            "{}: {examples} examples in {classes} classes ({})",
            path.display(),
            file.layout
        );
        file.notes.iter().for_each(|remark| note!("  {remark}"));
        Ok(file)
    }
}

/// Labelled examples to score a model on.
pub struct HeldOut {
    pub name: String,
    pub data: Dataset,
    /// The model's labels, then any others that the examples have.
    pub labels: Labels,
}

impl HeldOut {
    pub fn max_index(task: &MaxIndex, length: usize) -> Result<Self> {
        Ok(Self {
            name: format!("length {length}"),
            data: task.evaluation(length)?,
            labels: Labels(task.labels()?),
        })
    }

    pub fn from_file(
        path: &Path,
        reading: &Reading,
        config: &Config,
        columns: &Columns,
    ) -> Result<Self> {
        let file = reading.labelled(path, columns.hints(&config.labels))?;
        let labels = config.labels.extended(&file.labels);
        let data = encode_labelled(path, &file, &config.features, &labels)?;
        let known = config.labels.0.len();
        if let unknown @ [_, ..] = &labels.0[known..] {
            let classes = data.classes().unwrap_or_default().iter();
            let count = classes.filter(|class| **class as usize >= known).count();
            let more = if unknown.len() > 10 { ", …" } else { "" };
            let names = printable(&unknown[..unknown.len().min(10)].join("\", \""));
            note!(
                "  {count} examples have labels that the model lacks: \"{names}\"{more}. They count as mistakes, and are left out of the loss"
            );
        }
        Ok(Self {
            name: "test".into(),
            data,
            labels,
        })
    }
}

/// `labels` has all those of the file.
pub fn encode_labelled(
    path: &Path,
    file: &LabelledFile,
    features: &Features,
    labels: &Labels,
) -> Result<Dataset> {
    let (data, cut) = features
        .encode(&file.inputs)
        .with_context(|| path.display().to_string())?;
    let unit = match &file.inputs {
        Inputs::Texts(_) if matches!(features, Features::Subwords(_)) => "tokens".into(),
        Inputs::Texts(_) => "words".into(),
        Inputs::Vectors(sequences) => format!("steps of {} features", sequences.features),
    };
    let mut lengths: Vec<_> = data.lengths().filter(|length| *length > 0).collect();
    lengths.sort_unstable();
    if let (Some(shortest), Some(longest)) = (lengths.first(), lengths.last()) {
        note!(
            "  {shortest} to {longest} {unit}, median {}",
            lengths[lengths.len() / 2]
        );
    }
    note_cut(cut, features);
    Ok(data.labelled(labels.classes(&file.labels).into_iter().flatten().collect())?)
}

pub fn note_cut(cut: usize, features: &Features) {
    if let (1.., Some(most)) = (cut, features.max_len()) {
        note!("  Examples cut to their first {most} tokens (`train --max-len`): {cut}");
    }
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
