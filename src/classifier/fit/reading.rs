//! From a labelled file to examples for a model, with notes on what was found.

use std::path::Path;

use super::observer::{Observer, note};
use crate::Result;
use crate::classifier::encoders::{Dataset, Features, MaxIndex};
use crate::classifier::files::{DataFile, Hints, LabelledFile, ReadOptions, listed, quoted};
use crate::classifier::model::Model;
use crate::classifier::tasks::{Labels, Task, Truths};
use crate::error::ensure;

/// Labelled examples to score a model on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct HeldOut {
    /// Such as `validation` or `test`.
    pub name: String,
    /// The examples.
    pub data: Dataset,
    /// The model's labels, then any others that the examples have.
    pub labels: Labels,
}

impl HeldOut {
    /// Fresh examples of the max-index task.
    pub fn max_index(task: &MaxIndex, length: usize) -> Result<Self> {
        Ok(Self {
            name: format!("length {length}"),
            data: task.evaluation(length)?,
            labels: Labels(task.labels()?),
        })
    }

    /// The examples of a file, as a model and its task take them.
    pub fn read(
        data: &DataFile,
        options: &ReadOptions,
        model: &Model,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let mut file = open(data, options, model.hints())?;
        let known = &model.config.labels;
        let (labels, truths) = read_answers(data.name(), &mut file, &model.task, known, observer)?;
        let is_unknown = |label: &u32| *label as usize >= known.0.len();
        let strangers = truths
            .labels()
            .filter(|it| it.iter().any(is_unknown))
            .count();
        let data = encode(data.name(), &file, &model.config.features, truths, observer)?;
        if strangers > 0 {
            let names = listed(labels.0[known.0.len()..].iter().map(|it| quoted(it)));
            note!(
                observer,
                "  {strangers} examples have labels that the model lacks: {names}. They count as mistakes, and are left out of the loss"
            );
        }
        Ok(Self {
            name: "test".into(),
            data,
            labels,
        })
    }
}

pub(super) fn open(data: &DataFile, options: &ReadOptions, hints: Hints) -> Result<LabelledFile> {
    data.labelled(&ReadOptions {
        hints,
        ..options.clone()
    })
}

/// The known labels followed by the file's others, and its answers. It leaves out the examples without one.
pub(super) fn read_answers(
    name: &Path,
    file: &mut LabelledFile,
    task: &Task,
    known: &Labels,
    observer: &mut dyn Observer,
) -> Result<(Labels, Truths)> {
    let rules = task.rules();
    let missing = file.retain(|cell, layout| !rules.is_missing(cell, layout));
    let read = || {
        ensure!(!file.labels.is_empty(), "every label is a missing value");
        rules.read(file, known)
    };
    let (labels, truths) = read().map_err(|it| it.within(name))?;
    let (examples, summary) = (truths.len(), rules.summarise(&truths));
    note!(
        observer,
        "{}: {examples} examples {summary} ({})",
        name.display(),
        file.layout
    );
    let missing = (missing > 0)
        .then(|| format!("left out, as their label is a missing value: {missing} records"));
    for remark in file
        .notes
        .iter()
        .chain(&missing)
        .chain(&labels.note_on_spellings())
    {
        note!(observer, "  {remark}");
    }
    Ok((labels, truths))
}

pub(super) fn encode(
    name: &Path,
    file: &LabelledFile,
    features: &Features,
    truths: Truths,
    observer: &mut dyn Observer,
) -> Result<Dataset> {
    let (data, cut) = features
        .encode(&file.inputs)
        .map_err(|it| it.within(name))?;
    let mut lengths = Vec::from_iter(data.lengths().filter(|length| *length > 0));
    lengths.sort_unstable();
    if let (Some(shortest), Some(longest)) = (lengths.first(), lengths.last()) {
        let (unit, median) = (features.unit(), lengths[lengths.len() / 2]);
        note!(
            observer,
            "  {shortest} to {longest} {unit}, median {median}"
        );
    }
    let partial = features.count_partial(&file.inputs);
    features
        .notes(cut, partial)
        .for_each(|it| note!(observer, "  {it}"));
    data.with_truths(truths)
}
