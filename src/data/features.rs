//! How a model's inputs become tokens. It is learned from the training rows, and saved with the model.

use serde::{Deserialize, Serialize};

use super::words::Corpus;
use super::{Dataset, MaxIndex, SubwordFeatures, Tokens, Vocabulary};
use crate::error::ensure;
use crate::files::{Inputs, VectorSequences};
use crate::{Error, Result};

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

/// A vocabulary, and a limit on a text's length.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TextFeatures {
    /// Words past this many are ignored.
    pub max_len: usize,
    /// It has a file of its own.
    #[serde(skip)]
    pub(crate) vocabulary: Vocabulary,
}

/// Each feature's mean and spread in the training rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VectorFeatures {
    /// Steps past this many are ignored.
    pub max_len: Option<usize>,
    pub(crate) mean: Vec<f64>,
    pub(crate) deviation: Vec<f64>,
}

impl Features {
    /// The words of a text that count, unless told otherwise.
    pub const DEFAULT_TEXT_LEN: usize = 512;

    /// Learns from the examples of `inputs` with the numbers `rows`. A vocabulary is kept small
    /// enough that its table, `width` columns wide, fits on every device.
    pub fn learn(
        inputs: &Inputs,
        rows: &[usize],
        max_len: Option<usize>,
        width: usize,
    ) -> Result<Self> {
        check_max_len(max_len)?;
        ensure!(
            rows.iter().all(|row| *row < inputs.len()),
            "a training row's number is past the {} examples",
            inputs.len()
        );
        Ok(match inputs {
            Inputs::Texts(texts) => {
                let max_len = max_len.unwrap_or(Self::DEFAULT_TEXT_LEN);
                let corpus = Corpus::new(rows.iter().map(|row| texts[*row].as_str()), max_len);
                ensure!(!corpus.words.is_empty(), "the training texts have no words");
                let vocabulary = Vocabulary::learn(&corpus, most_pieces(width));
                Self::Text(TextFeatures {
                    max_len,
                    vocabulary,
                })
            }
            Inputs::Vectors(sequences) => {
                Self::Vectors(VectorFeatures::learn(sequences, rows, max_len)?)
            }
        })
    }

    /// Makes room for further training data: a vocabulary gains the new pieces, after those that it
    /// has. Statistics stay, as the weights depend on them. The arguments are those of [`Self::learn`].
    pub(crate) fn extend(
        &mut self,
        inputs: &Inputs,
        rows: &[usize],
        max_len: Option<usize>,
        width: usize,
    ) -> Result<()> {
        let max_len = max_len.or(self.max_len());
        match (&mut *self, Self::learn(inputs, rows, max_len, width)?) {
            (Self::Text(old), Self::Text(new)) => {
                old.max_len = new.max_len;
                old.vocabulary.extend(&new.vocabulary, most_pieces(width));
            }
            (Self::Vectors(old), Self::Vectors(new)) => old.max_len = new.max_len,
            _ => return Err(self.refuse(inputs)),
        }
        Ok(())
    }

    /// Whether the inputs are texts.
    pub fn are_texts(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Subwords(_))
    }

    /// The tokens of an example that count, if there is a limit.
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
        if let Self::Vectors(VectorFeatures {
            mean, deviation, ..
        }) = self
        {
            ensure!(
                mean.len() == deviation.len() && deviation.iter().all(|it| *it > 0.0),
                "each feature needs a mean, and a deviation above 0"
            );
        }
        Ok(())
    }

    /// The examples as tokens, and how many of them were cut to the length limit. A text
    /// without any known word has no tokens.
    pub fn encode(&self, inputs: &Inputs) -> Result<(Dataset, usize)> {
        match (self, inputs) {
            (Self::Text(features), Inputs::Texts(texts)) => {
                let mut corpus = Corpus::new(texts.iter().map(String::as_str), features.max_len);
                let bags: Vec<_> = corpus
                    .distinct
                    .iter()
                    .map(|word| features.vocabulary.bag(word))
                    .collect();
                // Positions alone would still give some answer, and often a confident one.
                corpus.empty_texts_without(|word| !bags[word as usize].is_empty());
                let Corpus {
                    words,
                    distinct: spellings,
                    lengths,
                    cut,
                } = corpus;
                Ok((
                    Dataset::new(
                        Tokens::Words {
                            words,
                            bags,
                            spellings,
                        },
                        lengths,
                    ),
                    cut,
                ))
            }
            (Self::Subwords(features), Inputs::Texts(texts)) => features.encode(texts),
            (Self::Vectors(features), Inputs::Vectors(sequences)) => features.encode(sequences),
            _ => Err(self.refuse(inputs)),
        }
    }

    fn refuse(&self, inputs: &Inputs) -> Error {
        let given = match inputs {
            Inputs::Texts(_) => "texts",
            Inputs::Vectors(_) => "vector sequences",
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

fn check_max_len(max_len: Option<usize>) -> Result<()> {
    ensure!(max_len != Some(0), "the length limit must be at least 1");
    Ok(())
}

/// The rows of a table within 128 MiB, which every device can bind.
fn most_pieces(width: usize) -> usize {
    ((1 << 25) / width.max(1)).clamp(1, 200_000)
}

impl VectorFeatures {
    fn learn(sequences: &VectorSequences, rows: &[usize], max_len: Option<usize>) -> Result<Self> {
        let (examples, width) = (cut(sequences, max_len)?, sequences.features);
        let steps = || rows.iter().flat_map(|row| examples[*row].chunks(width));
        let count = steps().count().max(1) as f64;
        let means_of = |term: &dyn Fn(usize, f64) -> f64| {
            let mut means = vec![0.0; width];
            for step in steps() {
                for (feature, value) in step.iter().enumerate() {
                    means[feature] += term(feature, f64::from(*value));
                }
            }
            means.into_iter().map(|sum| sum / count).collect::<Vec<_>>()
        };
        let mean = means_of(&|_, value| value);
        let variance = means_of(&|feature, value| (value - mean[feature]).powi(2));
        // A feature that never varies is left at its scale.
        let deviation = variance
            .into_iter()
            .map(|it| if it > 0.0 { it.sqrt() } else { 1.0 });
        Ok(Self {
            max_len,
            deviation: deviation.collect(),
            mean,
        })
    }

    fn encode(&self, sequences: &VectorSequences) -> Result<(Dataset, usize)> {
        let (width, given) = (self.mean.len(), sequences.features);
        ensure!(
            given == width,
            "the sequences have {given} features, and the model takes {width}; give it the features that it was trained on"
        );
        let examples = cut(sequences, self.max_len)?;
        let statistics = self.mean.iter().zip(&self.deviation).cycle();
        let values = (examples.iter().copied().flatten().zip(statistics))
            .map(|(value, (mean, deviation))| ((f64::from(*value) - mean) / deviation) as f32)
            .collect();
        let lengths = examples.iter().map(|example| example.len() / width);
        let were_cut = lengths
            .clone()
            .zip(&sequences.lengths)
            .filter(|(kept, all)| kept < all)
            .count();
        Ok((
            Dataset::new(Tokens::Vectors { values, width }, lengths),
            were_cut,
        ))
    }
}

/// Each example's values, up to the length limit.
fn cut(sequences: &VectorSequences, max_len: Option<usize>) -> Result<Vec<&[f32]>> {
    let (width, mut rest) = (sequences.features, &sequences.values[..]);
    let steps = sequences
        .lengths
        .iter()
        .fold(0, |sum, length| length.saturating_add(sum));
    ensure!(
        width > 0 && steps.checked_mul(width) == Some(rest.len()),
        "{} values do not make {steps} steps of {width} features",
        rest.len()
    );
    let take = |&length: &usize| {
        let example;
        (example, rest) = rest.split_at(length * width);
        &example[..max_len.map_or(length, |most| length.min(most)) * width]
    };
    Ok(sequences.lengths.iter().map(take).collect())
}
