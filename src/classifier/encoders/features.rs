//! How a model's inputs become tokens. It is learned from the training rows, and saved with the model.

use serde::{Deserialize, Serialize};

use super::words::PieceChoice;
use super::{Dataset, MaxIndex, SubwordFeatures, TextFeatures, VectorFeatures, WideSettings};
use crate::classifier::files::Inputs;
use crate::error::ensure;
use crate::{Error, Result, Weights};

/// The kind of input that a model takes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Features {
    /// Rows of the built-in task's table.
    MaxIndex(MaxIndex),
    /// Words, each the sum of its pieces' embeddings.
    Text(TextFeatures),
    /// The tokens of a pretrained model.
    #[serde(skip_deserializing)]
    Subwords(SubwordFeatures),
    /// Vectors, standardised.
    Vectors(VectorFeatures),
}

impl Features {
    /// The words of a text that count, unless told otherwise.
    pub const DEFAULT_TEXT_LEN: usize = 512;

    /// Learns from the examples of `inputs` with the numbers `rows`. A vocabulary is kept small
    /// enough that its table, `width` columns wide, fits on every device, and leaves out the numbers
    /// and names that only one example has.
    pub fn learn(
        inputs: &Inputs,
        rows: &[usize],
        max_len: Option<usize>,
        width: usize,
    ) -> Result<Self> {
        Self::learn_by(PieceChoice::Shared, inputs, rows, max_len, width)
    }

    pub(crate) fn learn_by(
        choice: PieceChoice,
        inputs: &Inputs,
        rows: &[usize],
        max_len: Option<usize>,
        width: usize,
    ) -> Result<Self> {
        check_max_len(max_len)?;
        check_rows(inputs, rows)?;
        Ok(match inputs {
            Inputs::Vectors(sequences) => {
                Self::Vectors(VectorFeatures::learn(sequences, rows, max_len)?)
            }
            texts => {
                let max_len = max_len.unwrap_or(Self::DEFAULT_TEXT_LEN);
                Self::Text(TextFeatures::learn(choice, texts, rows, max_len, width)?)
            }
        })
    }

    /// Makes room for further training data: a vocabulary gains the new pieces, and its table in `weights`
    /// their rows. Statistics stay, as the weights depend on them. The rest is as for [`Self::learn`].
    pub(crate) fn extend(
        &mut self,
        choice: PieceChoice,
        inputs: &Inputs,
        rows: &[usize],
        max_len: Option<usize>,
        width: usize,
        weights: &mut Weights,
    ) -> Result<()> {
        check_max_len(max_len)?;
        check_rows(inputs, rows)?;
        match (&mut *self, inputs) {
            (Self::Vectors(old), Inputs::Vectors(sequences)) => {
                let new = VectorFeatures::learn(sequences, rows, max_len.or(old.max_len))?;
                old.max_len = new.max_len;
                Ok(())
            }
            (Self::Text(old), texts) if texts.most_texts() > 0 => {
                let max_len = max_len.unwrap_or(old.max_len);
                old.extend(choice, texts, rows, max_len, width, weights)
            }
            _ => Err(self.refuse(inputs)),
        }
    }

    /// Learns the features of a linear path with so many outputs, if this kind of input has any. A path
    /// that is in `weights` keeps what it has learned. `is_cut` says that the user has limited the length.
    pub(crate) fn widen(
        &mut self,
        inputs: &Inputs,
        is_cut: bool,
        outputs: usize,
        weights: &mut Weights,
    ) -> Result<()> {
        match self {
            Self::Text(text) => text.widen(inputs, is_cut, outputs, weights),
            _ => Ok(()),
        }
    }

    /// Unless it has no wide features.
    pub(crate) fn wide(&self) -> Option<WideSettings> {
        match self {
            Self::Text(text) => text.wide(),
            Self::Vectors(series) => series.wide(),
            _ => None,
        }
    }

    /// Whether the inputs are texts.
    pub fn are_texts(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Subwords(_))
    }

    /// How many texts an example has. A model from elsewhere does not say.
    pub fn texts(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.texts),
            Self::Subwords(subwords) => subwords.texts,
            Self::MaxIndex(_) | Self::Vectors(_) => Some(0),
        }
    }

    /// What its tokens are called, such as "words".
    pub(crate) fn unit(&self) -> String {
        match self {
            Self::MaxIndex(_) => "rows".into(),
            Self::Text(_) => "words".into(),
            Self::Subwords(_) => "tokens".into(),
            Self::Vectors(vectors) => format!("steps of {} features", vectors.mean.len()),
        }
    }

    /// The tokens of a text or the steps of a series that count, if there is a limit.
    pub fn max_len(&self) -> Option<usize> {
        match self {
            Self::MaxIndex(_) => None,
            Self::Text(text) => Some(text.max_len),
            Self::Subwords(subwords) => Some(subwords.max_len),
            Self::Vectors(vectors) => vectors.max_len,
        }
    }

    /// Refuses what [`Self::learn`] cannot have made.
    pub(crate) fn check(&self) -> Result<()> {
        check_max_len(self.max_len())?;
        match self {
            Self::Text(text) => text.check(),
            Self::Vectors(vectors) => vectors.check(),
            Self::MaxIndex(_) | Self::Subwords(_) => Ok(()),
        }
    }

    /// The examples as tokens, and how many of them were cut to the length limit. A text
    /// without any known word has no tokens.
    pub fn encode(&self, inputs: &Inputs) -> Result<(Dataset, usize)> {
        let (given, taken) = (
            inputs.most_texts(),
            self.texts().unwrap_or(Inputs::MOST_TEXTS),
        );
        ensure!(
            given <= taken || taken == 0,
            "an example has {given} texts, and the model takes {taken}; train one on as many, with `text_columns`"
        );
        match (self, inputs) {
            (Self::Vectors(features), Inputs::Vectors(sequences)) => features.encode(sequences),
            (Self::Text(features), _) if given > 0 => Ok(features.encode(inputs)),
            (Self::Subwords(features), _) if given > 0 => features.encode(inputs),
            _ => Err(self.refuse(inputs)),
        }
    }

    /// How many examples lack some of the model's several texts.
    pub fn count_partial(&self, inputs: &Inputs) -> usize {
        let given = |example| {
            inputs
                .texts_of(example)
                .iter()
                .filter(|it| !it.is_empty())
                .count()
        };
        let taken = self.texts().filter(|it| *it > 1);
        taken.map_or(0, |taken| {
            (0..inputs.len()).filter(|it| given(*it) < taken).count()
        })
    }

    /// What a user should know about examples of which so many were [cut](Self::encode), and so many
    /// [partial](Self::count_partial).
    pub fn notes(&self, cut: usize, partial: usize) -> impl Iterator<Item = String> {
        let most = self.max_len().filter(|_| cut > 0);
        let texts = self.texts().filter(|_| partial > 0);
        let unit = match self {
            Self::Vectors(_) => "steps",
            _ => "tokens",
        };
        let notes = [
            most.map(|most| {
                format!("Examples cut to their first {most} {unit} (`max_len` in training): {cut}")
            }),
            texts.map(|texts| {
                format!("Examples with only some of the model's {texts} texts: {partial}")
            }),
        ];
        notes.into_iter().flatten()
    }

    fn refuse(&self, inputs: &Inputs) -> Error {
        let given = match inputs {
            Inputs::Vectors(_) => "vector sequences",
            _ => "texts",
        };
        let taken = match self {
            Self::MaxIndex(_) => "the max-index task",
            Self::Text(_) | Self::Subwords(_) => "texts",
            Self::Vectors(_) => "vector sequences",
        };
        Error::Invalid(format!(
            "these are {given}, and the model is for {taken}; use a model that was trained on {given}"
        ))
    }
}

fn check_rows(inputs: &Inputs, rows: &[usize]) -> Result<()> {
    ensure!(
        rows.iter().all(|row| *row < inputs.len()),
        "a training row's number is past the {} examples",
        inputs.len()
    );
    Ok(())
}

fn check_max_len(max_len: Option<usize>) -> Result<()> {
    ensure!(max_len != Some(0), "the length limit must be at least 1");
    Ok(())
}
