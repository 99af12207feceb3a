//! One input of a request, and what becomes of it if it is too long.

use wgpu_attn::Result;
use wgpu_attn::data::{Dataset, Features};
use wgpu_attn::files::{Inputs, VectorSequences};

#[derive(Clone)]
pub enum Example {
    Texts(Vec<String>),
    /// `[steps, width]`
    Steps {
        values: Vec<f32>,
        width: usize,
    },
}

/// Which part an example loses, if it is past the model's length.
#[derive(Clone, Copy, PartialEq)]
pub enum Cutting {
    AsPredictDoes,
    Start,
    End,
    /// It is refused.
    Never,
}

impl Example {
    /// What it will cost, before it is encoded.
    pub fn rough_tokens(&self) -> usize {
        match self {
            Self::Texts(texts) => texts.iter().map(String::len).sum::<usize>() / 4,
            Self::Steps { values, width } => values.len() / width,
        }
    }

    /// Encodes one that is too long, without its start or else without its end.
    pub fn encode_cut(&self, features: &Features, cuts_the_start: bool) -> Result<Dataset> {
        let encode = |example: &Self| features.encode(&together([example]));
        let (data, _) = match (features, self) {
            (Features::Subwords(subwords), _) => {
                subwords.encode_cutting(&together([self]), cuts_the_start)?
            }
            _ if !cuts_the_start => encode(self)?,
            (_, Self::Steps { .. }) => {
                encode(&self.last(features.max_len().unwrap_or(usize::MAX)))?
            }
            (_, Self::Texts(texts)) => {
                // Only the features know what a word is, so this searches for the longest ends that fit.
                let (mut fit, mut too_many) = (0, texts.iter().map(String::len).sum::<usize>());
                while too_many - fit > 1 {
                    let bytes = fit.midpoint(too_many).min(2 * fit + 4096);
                    match encode(&self.last(bytes))? {
                        (_, 0) => fit = bytes,
                        _ => too_many = bytes,
                    }
                }
                encode(&self.last(fit))?
            }
        };
        Ok(data)
    }

    /// At most so many steps, or bytes of each text.
    fn last(&self, count: usize) -> Self {
        let end = |text: &String| {
            let start = text.ceil_char_boundary(text.len().saturating_sub(count));
            text[start..].trim_start().into()
        };
        match *self {
            Self::Texts(ref texts) => Self::Texts(texts.iter().map(end).collect()),
            Self::Steps { ref values, width } => Self::Steps {
                values: values[(values.len() / width).saturating_sub(count) * width..].into(),
                width,
            },
        }
    }
}

/// The examples of one model, which are all of a kind.
pub fn together<'a>(examples: impl IntoIterator<Item = &'a Example>) -> Inputs {
    let (mut all_texts, mut sequences) = (Vec::new(), VectorSequences::default());
    for example in examples {
        match example {
            Example::Texts(texts) => all_texts.push(texts.clone()),
            Example::Steps { values, width } => {
                sequences.features = *width;
                sequences.lengths.push(values.len() / width);
                sequences.values.extend(values);
            }
        }
    }
    match all_texts.is_empty() {
        true => Inputs::Vectors(sequences),
        false => Inputs::SeveralTexts(all_texts),
    }
}
