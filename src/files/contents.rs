//! What reading a file gives.

use std::fmt;

use super::wording::quoted;

/// The examples of a labelled file, in the file's order.
#[derive(Debug, Clone, PartialEq)]
pub struct LabelledFile {
    /// At least one input.
    pub inputs: Inputs,
    /// One label per input.
    pub labels: Vec<String>,
    /// How the file was understood.
    pub layout: Layout,
    /// What the user should be told, such as which lines were left out and why.
    pub notes: Vec<String>,
}

/// What a model classifies.
#[derive(Debug, Clone, PartialEq)]
pub enum Inputs {
    /// Texts, without surrounding white space.
    Texts(Vec<String>),
    /// Sequences of feature vectors.
    Vectors(VectorSequences),
}

impl Inputs {
    /// The number of texts or sequences.
    pub fn len(&self) -> usize {
        match self {
            Self::Texts(texts) => texts.len(),
            Self::Vectors(sequences) => sequences.lengths.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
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

/// A file's format and the columns in use. It displays as `CSV, text in "message", labels in "category"`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub(super) format: &'static str,
    pub(super) text: Option<Column>,
    pub(super) label: Option<Column>,
}

impl Layout {
    pub(super) fn without_columns(format: &'static str) -> Self {
        Self {
            format,
            text: None,
            label: None,
        }
    }

    /// The name of the text column, if the file names it.
    pub fn text_column(&self) -> Option<&str> {
        self.text.as_ref()?.name.as_deref()
    }

    /// The name of the label column, if the file names it.
    pub fn label_column(&self) -> Option<&str> {
        self.label.as_ref()?.name.as_deref()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.format)?;
        if let Some(column) = &self.text {
            write!(f, ", text in {column}")?;
        }
        if let Some(column) = &self.label {
            write!(f, ", labels in {column}")?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Column {
    pub index: usize,
    pub name: Option<String>,
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(&quoted(name)),
            None => write!(f, "column {}", self.index + 1),
        }
    }
}
