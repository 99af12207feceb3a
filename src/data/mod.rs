//! Examples as a model takes them: the built-in task, and users' texts and vectors.

mod dataset;
mod features;
mod max_index;
mod split;
mod subwords;
mod thinning;
mod vocabulary;
mod words;

pub use dataset::Dataset;
pub use features::{Features, TextFeatures, VectorFeatures};
pub use max_index::MaxIndex;
pub use split::{Labels, hold_out};
pub use subwords::SubwordFeatures;

pub(crate) use dataset::Tokens;
pub(crate) use split::shuffled;
pub(crate) use subwords::Tokenizer;
pub(crate) use thinning::Thinning;
pub(crate) use vocabulary::Vocabulary;
