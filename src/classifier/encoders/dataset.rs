//! Encoded examples, packed end to end.

use std::ops::Range;
use std::sync::Arc;

use super::Wide;
use super::bert::Tokenizer;
use crate::classifier::tasks::{Answer, Truths};
use crate::error::ensure;
use crate::{Error, Result};

/// Sequences that are ready for a model, and perhaps their right answers. Clones and subsets share the tokens.
#[derive(Debug, Clone)]
pub struct Dataset {
    pub(crate) tokens: Arc<Tokens>,
    /// Each example's place among the tokens.
    pub(crate) examples: Vec<Range<usize>>,
    pub(crate) truths: Option<Truths>,
    /// For a model that has a linear path.
    pub(crate) wide: Option<Wide>,
}

#[derive(Debug)]
pub(crate) enum Tokens {
    /// Rows of the max-index task's table.
    Rows(Vec<u32>),
    /// Numbers of distinct words, each of which has a bag of rows of the embedding table.
    Words {
        words: Vec<u32>,
        bags: Vec<Vec<u32>>,
        spellings: Vec<String>,
        /// For a model of several texts, each word's row of the table of types.
        types: Vec<u8>,
    },
    /// The ids that a pretrained model's tokenizer gave.
    Subwords {
        ids: Vec<u32>,
        /// For pairs, each token's type.
        types: Vec<u8>,
        tokenizer: Arc<Tokenizer>,
    },
    Vectors {
        /// `[tokens, width]`
        values: Vec<f32>,
        width: usize,
        /// Each token's steps within its example, unless each is one step.
        stretches: Option<Vec<Range<usize>>>,
    },
}

impl Dataset {
    pub(crate) fn new(tokens: Tokens, lengths: impl IntoIterator<Item = usize>) -> Self {
        let place = |end: &mut usize, length| {
            *end += length;
            Some(*end - length..*end)
        };
        Self {
            tokens: Arc::new(tokens),
            examples: lengths.into_iter().scan(0, place).collect(),
            truths: None,
            wide: None,
        }
    }

    /// Gives each example its class, by number.
    pub fn labelled(self, classes: Vec<u32>) -> Result<Self> {
        self.with_truths(Truths::Label(classes))
    }

    pub(crate) fn with_truths(self, truths: Truths) -> Result<Self> {
        let (examples, given) = (self.len(), truths.len());
        ensure!(
            given == examples,
            "there are {examples} examples, but {given} labels"
        );
        let truths = Some(truths);
        Ok(Self { truths, ..self })
    }

    /// The examples with these numbers, in that order. Numbers past the end are left out.
    pub fn subset(&self, examples: &[usize]) -> Self {
        Self {
            tokens: self.tokens.clone(),
            examples: examples
                .iter()
                .filter_map(|it| self.examples.get(*it).cloned())
                .collect(),
            truths: self.truths.as_ref().map(|it| it.subset(examples)),
            wide: self.wide.as_ref().map(|it| it.subset(examples)),
        }
    }

    /// The number of examples.
    pub fn len(&self) -> usize {
        self.examples.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.examples.is_empty()
    }

    /// Each example's number of tokens.
    pub fn lengths(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.examples.iter().map(Range::len)
    }

    /// Like [`Self::lengths`], but a series counts its steps.
    pub(crate) fn input_lengths(&self) -> impl Iterator<Item = usize> {
        let length = |tokens: &Range<usize>| match &*self.tokens {
            Tokens::Vectors {
                stretches: Some(all),
                ..
            } => all[tokens.clone()].last().map_or(0, |it| it.end),
            _ => tokens.len(),
        };
        self.examples.iter().map(length)
    }

    /// The most tokens of one example.
    pub fn longest(&self) -> usize {
        self.lengths().max().unwrap_or(0)
    }

    /// Each example's class, if each is labelled with one.
    pub fn classes(&self) -> Option<&[u32]> {
        match &self.truths {
            Some(Truths::Label(classes)) => Some(classes),
            _ => None,
        }
    }

    /// An example's right answer, if it is labelled.
    pub fn truth(&self, example: usize) -> Option<Answer> {
        let truths = self.truths.as_ref().filter(|it| example < it.len());
        truths.map(|it| it.get(example))
    }

    pub(crate) fn required_truths(&self) -> Result<&Truths> {
        let unlabelled = || Error::Invalid("this needs labelled examples".into());
        self.truths.as_ref().ok_or_else(unlabelled)
    }

    /// An example's tokens for a reader: its words, its rows of the table, or its steps, such as `9-16`.
    pub fn token_names(&self, example: usize) -> Vec<String> {
        let tokens = self.examples.get(example).cloned().unwrap_or_default();
        let name = |(step, token): (usize, usize)| match &*self.tokens {
            Tokens::Rows(rows) => rows[token].to_string(),
            Tokens::Words {
                words, spellings, ..
            } => spellings[words[token] as usize].clone(),
            Tokens::Subwords { ids, tokenizer, .. } => tokenizer.spelling(ids[token]),
            Tokens::Vectors { stretches, .. } => match stretches.as_ref().map(|it| &it[token]) {
                Some(steps) if steps.len() > 1 => format!("{}-{}", steps.start + 1, steps.end),
                one => one.map_or(step + 1, |it| it.end).to_string(),
            },
        };
        tokens.enumerate().map(name).collect()
    }

    /// For each of an example's tokens, the rows of the model's table that it is made of. A vector
    /// has none.
    pub fn token_ids(&self, example: usize) -> Vec<&[u32]> {
        let tokens = self.examples.get(example).cloned().unwrap_or_default();
        let ids = |token: usize| match &*self.tokens {
            Tokens::Rows(ids) | Tokens::Subwords { ids, .. } => &ids[token..=token],
            Tokens::Words { words, bags, .. } => &bags[words[token] as usize],
            Tokens::Vectors { .. } => &[],
        };
        tokens.map(ids).collect()
    }

    /// The row numbers of an example of the max-index task.
    pub fn table_rows(&self, example: usize) -> Option<&[u32]> {
        match &*self.tokens {
            Tokens::Rows(rows) => Some(&rows[self.examples.get(example)?.clone()]),
            _ => None,
        }
    }

    /// Adds what training sees of the examples to a checksum. Checkpoints hold it, so it must not change.
    pub(crate) fn add_to(&self, checksum: &mut crc32fast::Hasher) {
        let mut add = |numbers: &[u32]| {
            checksum.update(&(numbers.len() as u64).to_le_bytes());
            checksum.update(bytemuck::cast_slice(numbers));
        };
        self.truths.iter().for_each(|it| it.add_to(&mut add));
        for example in self.examples.iter().cloned() {
            add(match &*self.tokens {
                Tokens::Rows(tokens)
                | Tokens::Words { words: tokens, .. }
                | Tokens::Subwords { ids: tokens, .. } => &tokens[example],
                Tokens::Vectors { values, width, .. } => {
                    bytemuck::cast_slice(&values[example.start * width..example.end * width])
                }
            });
        }
        if let Tokens::Words { bags, .. } = &*self.tokens {
            bags.iter().for_each(|bag| add(bag));
        }
    }

    /// The most tokens that a batch of this many examples can have.
    pub(crate) fn largest_batch(&self, batch_size: usize) -> usize {
        let mut lengths: Vec<_> = self.lengths().collect();
        lengths.sort_unstable();
        lengths.iter().rev().take(batch_size).sum()
    }
}
