//! From a labelled file to examples for a model, with notes on what was found.

use std::cmp::Reverse;
use std::path::Path;

use super::copies::Fingerprints;
use super::observer::{Observer, note};
use super::rows::Originals;
use crate::classifier::encoders::{Dataset, Features, MaxIndex};
use crate::classifier::files::{DataFile, Hints, LabelledFile, ReadOptions, listed, quoted};
use crate::classifier::model::Model;
use crate::classifier::tasks::{Answers, Labels, Task, Truths};
use crate::error::ensure;
use crate::{Error, Result};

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
    /// For the report of a job, unless the examples are generated.
    pub(crate) originals: Option<Originals>,
}

impl HeldOut {
    /// Fresh examples of the max-index task.
    pub fn max_index(task: &MaxIndex, length: usize) -> Result<Self> {
        Ok(Self {
            name: format!("length {length}"),
            data: task.evaluation(length)?,
            labels: Labels(task.labels()?),
            originals: None,
        })
    }

    /// The examples of a file, as a model and its task take them. It fails if none has a label that the
    /// model has.
    pub fn read(
        data: &DataFile,
        options: &ReadOptions,
        model: &Model,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        Ok(Self {
            originals: None,
            ..Self::with_fingerprints(data, options, model, observer)?.0
        })
    }

    pub(super) fn with_fingerprints(
        data: &DataFile,
        options: &ReadOptions,
        model: &Model,
        observer: &mut dyn Observer,
    ) -> Result<(Self, Fingerprints)> {
        let options = ReadOptions {
            group_column: None,
            ..options.clone()
        };
        let (name, known) = (data.name(), &model.config.labels);
        let mut file = open(data, &options, model.hints())?;
        let mut answers = answers(name, &mut file, &model.task, known)?;
        if let Some(by_number) = by_number(&file, &answers, model) {
            answers = by_number;
        }
        describe(data, &file, &model.task, &answers, observer);
        let is_unknown = |label: &u32| *label as usize >= known.0.len();
        let strangers = answers
            .truths
            .labels()
            .filter(|it| it.iter().any(is_unknown))
            .count();
        let names = |labels: &[String]| listed(labels.iter().map(|it| quoted(it)));
        let (unknown, shares_labels) = (
            names(&answers.labels.0[known.0.len()..]),
            answers.shares_labels_with(known),
        );
        let data = encode(
            name,
            &file,
            &model.config.features,
            answers.truths,
            observer,
        )?;
        if strangers > 0 && !shares_labels {
            let problem = format!(
                "none of its labels is one of the model's: it has {unknown}, and the model {}; \
                 spell them alike, or choose another column with `label_columns`",
                names(&known.0)
            );
            return Err(Error::file(name, problem));
        }
        if strangers > 0 {
            note!(
                observer,
                "  {strangers} examples have labels that the model lacks: {unknown}. They count as mistakes, and are left out of the loss"
            );
        }
        let fingerprints = Fingerprints::of(&file.inputs);
        let held_out = Self {
            name: "test".into(),
            data,
            labels: answers.labels,
            originals: Some(file.into()),
        };
        Ok((held_out, fingerprints))
    }
}

/// Data sets for a model from elsewhere number their labels as its `id2label` does. Ours are in no
/// order that a file could know.
fn by_number(file: &LabelledFile, by_name: &Answers, model: &Model) -> Option<Answers> {
    let known = &model.config.labels;
    let is_foreign = model.config.features.texts().is_none();
    if !is_foreign || by_name.labels == *known || by_name.shares_labels_with(known) {
        return None;
    }
    let numbers = Labels((0..known.0.len()).map(|it| it.to_string()).collect());
    let answers = model.task.rules().read(file, &numbers).ok()?;
    let meanings =
        (known.0.iter().enumerate()).map(|(number, it)| format!("{number} as {}", quoted(it)));
    (answers.labels == numbers).then(|| Answers {
        labels: known.clone(),
        note: Some(format!(
            "read through the model's id2label: {}",
            listed(meanings)
        )),
        ..answers
    })
}

pub(super) fn open(data: &DataFile, options: &ReadOptions, hints: Hints) -> Result<LabelledFile> {
    data.labelled(&ReadOptions {
        hints,
        ..options.clone()
    })
}

/// It leaves out the file's examples that have none.
pub(super) fn answers(
    name: &Path,
    file: &mut LabelledFile,
    task: &Task,
    known: &Labels,
) -> Result<Answers> {
    let (rules, layout) = (task.rules(), file.layout.clone());
    file.leave_out_missing(|cell| rules.is_missing(cell, &layout));
    let read = || {
        ensure!(!file.labels.is_empty(), "every label is a missing value");
        rules.read(file, known)
    };
    read().map_err(|it| it.within(name))
}

/// Says how a file was read, and what is in it.
pub(super) fn describe(
    data: &DataFile,
    file: &LabelledFile,
    task: &Task,
    Answers {
        labels,
        truths,
        note,
    }: &Answers,
    observer: &mut dyn Observer,
) {
    let (examples, summary) = (truths.len(), task.rules().summarise(truths));
    note!(
        observer,
        "{data}: {examples} examples {summary} ({})",
        file.layout
    );
    for remark in counts(labels, truths).iter().chain(note).chain(&file.notes) {
        note!(observer, "  {remark}");
    }
}

/// The commonest labels, and the rarest.
fn counts(labels: &Labels, truths: &Truths) -> Option<String> {
    let mut counts = Vec::from_iter(labels.0.iter().zip(truths.counts(labels.0.len())));
    counts.retain(|(_, count)| *count > 0);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let shown = |(label, count): &(&String, usize)| format!("{} {count}", quoted(label));
    let (all, rarest) = (listed(counts.iter().map(shown)), shown(counts.last()?));
    Some(if all.ends_with(&rarest) {
        all
    } else {
        format!("{all}, down to {rarest}")
    })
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
    let mut lengths = Vec::from_iter(data.input_lengths().filter(|length| *length > 0));
    lengths.sort_unstable();
    if let (Some(shortest), Some(longest)) = (lengths.first(), lengths.last()) {
        let (unit, median) = (features.unit(), lengths[lengths.len() / 2]);
        note!(
            observer,
            "  {shortest} to {longest} {unit}, median {median}"
        );
    }
    if let Features::Subwords(subwords) = features
        && let Some(unknown) = subwords
            .check_known(&file.inputs)
            .map_err(|it| it.within(name))?
    {
        note!(observer, "  {unknown}");
    }
    let partial = features.count_partial(&file.inputs);
    features
        .notes(cut, partial)
        .for_each(|it| note!(observer, "  {it}"));
    data.with_truths(truths)
}
