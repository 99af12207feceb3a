//! From an example to one vector. An encoder owns its tokens, its layers, its tensors' names and its
//! default recipe.
//!
//! `words`, `series` and `max_index` embed their tokens and put an [`Architecture`] of ours on top.
//! `bert` is whole by itself.

mod architecture;
pub(crate) mod bert;
mod dataset;
mod features;
mod max_index;
mod series;
mod thinning;
mod wide;
pub(crate) mod words;

pub use architecture::{Architecture, Encoder};
pub use bert::{Family, Pretrained, SubwordFeatures};
pub use dataset::Dataset;
pub use features::Features;
pub use max_index::MaxIndex;
pub use series::VectorFeatures;
pub use words::TextFeatures;
pub(crate) use {dataset::Tokens, thinning::Thinning, wide::Wide, wide::WideSettings};

use super::recipe::Recipe;
use crate::{Batch, Error, Graph, Implementation, Result, Sequences, Tensor};

/// The tensor of the linear path: a row for each [wide](Wide) feature, and a column for each output.
pub(crate) const LINEAR_TABLE: &str = "linear.weight";

pub(crate) trait Encode {
    /// Adds its inputs and layers to a graph, and gives `[examples, width]`.
    fn build(
        &self,
        graph: &mut Graph,
        sequences: Sequences,
        implementation: Implementation,
    ) -> Result<(Feed, Tensor)>;

    /// Its defaults for training on this many examples.
    fn recipe(&self, examples: usize) -> Recipe;
}

/// Sets an encoder's inputs in a batch, unless the tokens are another encoder's.
pub(crate) type Feed = Box<dyn Fn(Batch<'static>, Chosen) -> Option<Batch<'static>> + Send + Sync>;

/// The tokens of one batch.
pub(crate) struct Chosen<'a> {
    pub all: &'a Tokens,
    /// Their places among all, example after example.
    pub places: &'a [usize],
    pub lengths: &'a [usize],
    pub thinning: &'a mut Thinning,
}

impl Chosen<'_> {
    /// Their values, of those for all tokens.
    fn of<T: Copy>(&self, values: &[T]) -> impl Iterator<Item = T> {
        self.places.iter().map(|place| values[*place])
    }
}

/// The encoder that these two describe. Everything past here has one that makes sense.
pub(crate) fn encoder<'a>(
    layers: &'a Architecture,
    features: &'a Features,
) -> Result<Box<dyn Encode + 'a>> {
    Ok(match (layers, features) {
        (Architecture::Pretrained(encoder), Features::Subwords(features)) => {
            Box::new((encoder, features))
        }
        (Architecture::Pretrained(_), _) | (_, Features::Subwords(_)) => {
            return Err(Error::Invalid(
                "a pretrained encoder and its tokenizer work only together".into(),
            ));
        }
        (_, Features::Text(words)) => Box::new((layers, words)),
        (_, Features::Vectors(series)) => Box::new((layers, series)),
        (_, Features::MaxIndex(task)) => Box::new((layers, task)),
    })
}

impl Recipe {
    /// The default for training from scratch: [`Self::text`] or [`Self::vectors`], for as many epochs as
    /// suit the number of examples.
    pub fn for_data(data: &Dataset) -> Self {
        match *data.tokens {
            Tokens::Words { .. } => words::recipe(data.len()),
            _ => series::recipe(data.len()),
        }
    }
}
