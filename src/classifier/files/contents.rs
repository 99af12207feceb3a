//! What reading a file gives.

use std::path::Path;
use std::{fmt, mem};

use super::limits::EXAMPLES;
use super::source::Entry;
use super::{LabelForm, Layout, Problem};

/// The examples of a labelled file, in the file's order.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct LabelledFile {
    /// At least one input.
    pub inputs: Inputs,
    /// Each input's label, as written. Where the format itself lists several, they are a JSON list.
    /// A [`Task`](crate::model::Task) makes sense of them.
    pub labels: Vec<String>,
    /// Each input's value in the [`group_column`](super::ReadOptions::group_column), if there is one.
    pub groups: Vec<String>,
    /// Which record each input is.
    pub records: Vec<RecordId>,
    /// Those that were left out count too.
    pub(super) records_read: usize,
    /// How the file was understood.
    pub layout: Layout,
    /// What the user should be told, such as which lines were left out and why.
    pub notes: Vec<String>,
}

/// Names one of a file's [records](super::DataFile::records).
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[serde(untagged)]
pub enum RecordId {
    /// From 1, and on through any further files. Records without a label or a text count too.
    Number(usize),
    /// Its path within the folder that is read.
    File(String),
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::File(path) => path.fmt(f),
        }
    }
}

impl LabelledFile {
    /// Without any labels yet.
    pub(super) fn new(inputs: Inputs, layout: Layout) -> Self {
        Self {
            records: (1..=inputs.len()).map(RecordId::Number).collect(),
            records_read: inputs.len(),
            inputs,
            labels: Vec::new(),
            groups: Vec::new(),
            layout,
            notes: Vec::new(),
        }
    }

    /// Keeps the examples whose numbers pass the test.
    pub(crate) fn retain(&mut self, keeps: impl Fn(usize) -> bool) {
        self.inputs.retain(&keeps);
        retain_by_index(&mut self.labels, &keeps);
        retain_by_index(&mut self.groups, &keeps);
        retain_by_index(&mut self.records, &keeps);
    }

    /// Leaves out the examples whose label stands for none, with a note.
    pub(crate) fn leave_out_missing(&mut self, is_missing: impl Fn(&str) -> bool) {
        let are_kept = Vec::from_iter(self.labels.iter().map(|it| !is_missing(it)));
        let missing = are_kept.iter().filter(|it| !**it).count();
        if missing > 0 {
            self.retain(|example| are_kept[example]);
            let note = format!("left out, as their label is a missing value: {missing} records");
            self.notes.push(note);
        }
    }

    /// Adds the examples of a further file.
    pub(super) fn append(&mut self, name: &Path, other: Self) -> Result<(), Problem> {
        EXAMPLES.check(self.labels.len() + other.labels.len())?;
        let (name, layout) = (name.display(), other.layout);
        match (&mut self.inputs, other.inputs) {
            (Inputs::Texts(all), Inputs::Texts(more)) => all.extend(more),
            (Inputs::SeveralTexts(all), Inputs::SeveralTexts(more)) => all.extend(more),
            (Inputs::Vectors(all), Inputs::Vectors(more)) if all.features == more.features => {
                all.lengths.extend(more.lengths);
                all.values.extend(more.values);
            }
            _ => {
                return Err(format!(
                    "its examples ({layout}) are not of the first file's kind ({}); give all files the same columns",
                    self.layout
                ));
            }
        }
        if layout.to_string() != self.layout.to_string() {
            self.notes.push(format!("{name}: {layout}"));
        }
        (self.notes).extend(other.notes.iter().map(|it| format!("{name}: {it}")));
        if layout.form == LabelForm::Lists {
            self.layout.form = layout.form;
        }
        self.layout.declared.extend(layout.declared);
        self.labels.extend(other.labels);
        self.groups.extend(other.groups);
        (self.records).extend(other.records.into_iter().map(|record| match record {
            RecordId::Number(number) => RecordId::Number(self.records_read + number),
            file => file,
        }));
        self.records_read += other.records_read;
        Ok(())
    }
}

/// What a model classifies.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Inputs {
    /// Texts, without surrounding white space.
    Texts(Vec<String>),
    /// Several texts an example, such as a subject and a body. Some may be empty.
    SeveralTexts(Vec<Vec<String>>),
    /// Sequences of feature vectors.
    Vectors(VectorSequences),
}

impl Inputs {
    /// The most texts that one example may have.
    pub const MOST_TEXTS: usize = 64;

    /// The number of examples.
    pub fn len(&self) -> usize {
        match self {
            Self::Texts(texts) => texts.len(),
            Self::SeveralTexts(examples) => examples.len(),
            Self::Vectors(sequences) => sequences.lengths.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One example's texts. A sequence of vectors has none.
    pub fn texts_of(&self, example: usize) -> &[String] {
        let texts = match self {
            Self::Texts(texts) => texts.get(example).map(std::slice::from_ref),
            Self::SeveralTexts(examples) => examples.get(example).map(Vec::as_slice),
            Self::Vectors(_) => None,
        };
        texts.unwrap_or_default()
    }

    /// The most texts of one example.
    pub fn most_texts(&self) -> usize {
        match self {
            Self::Texts(_) => 1,
            Self::SeveralTexts(examples) => examples.iter().map(Vec::len).fold(1, usize::max),
            Self::Vectors(_) => 0,
        }
    }

    /// What they are called.
    pub(crate) fn word(&self) -> &'static str {
        match self {
            Self::Vectors(_) => "sequences",
            _ => "texts",
        }
    }

    /// Keeps the examples whose numbers pass the test.
    pub fn retain(&mut self, keeps: impl Fn(usize) -> bool) {
        match self {
            Self::Texts(texts) => retain_by_index(texts, keeps),
            Self::SeveralTexts(examples) => retain_by_index(examples, keeps),
            Self::Vectors(VectorSequences {
                features,
                lengths,
                values,
            }) => {
                let example_of = |(example, length): (usize, &usize)| {
                    std::iter::repeat_n(example, length * *features)
                };
                let mut examples = lengths.iter().enumerate().flat_map(example_of);
                values.retain(|_| examples.next().is_some_and(&keeps));
                retain_by_index(lengths, keeps);
            }
        }
    }

    /// No examples yet, of the kind that a layout gives.
    pub(super) fn for_entries_of(layout: &Layout) -> Self {
        match (layout.texts.len(), layout.numbers.len()) {
            (..=1, 0) => Self::Texts(Vec::new()),
            (_, 0) => Self::SeveralTexts(Vec::new()),
            (_, numbers) => Self::Vectors(VectorSequences {
                features: if layout.series.is_some() { numbers } else { 1 },
                ..VectorSequences::default()
            }),
        }
    }

    /// Takes an entry's input. One without any steps gets a step of zeros.
    pub(super) fn push(&mut self, entry: &mut Entry) {
        match self {
            Self::Texts(all) => all.push(entry.texts.pop().unwrap_or_default()),
            Self::SeveralTexts(all) => all.push(mem::take(&mut entry.texts)),
            Self::Vectors(all) => {
                entry.steps.resize(entry.steps.len().max(all.features), 0.0);
                all.lengths.push(entry.steps.len() / all.features);
                all.values.append(&mut entry.steps);
            }
        }
    }
}

fn retain_by_index<T>(items: &mut Vec<T>, keeps: impl Fn(usize) -> bool) {
    let mut indices = 0..;
    items.retain(|_| indices.next().is_some_and(&keeps));
}

/// Sequences of vectors, packed end to end without padding.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct VectorSequences {
    /// The width of each vector.
    pub features: usize,
    /// The number of steps in each sequence, at least 1.
    pub lengths: Vec<usize>,
    /// `[total steps, features]`, all finite.
    pub values: Vec<f32>,
}
