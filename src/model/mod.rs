//! The built-in classifiers: what they are, how they are saved, and running them on a device.

mod adapt;
mod architecture;
mod calibration;
mod evaluation;
mod explainer;
mod folder;
#[cfg(not(target_family = "wasm"))]
mod hub;
mod network;
mod prediction;
mod predictor;
mod pretrained;
pub(crate) mod storage;

pub use architecture::{Architecture, Encoder};
pub use evaluation::{ClassScore, Confusion, Evaluation, Mistake};
pub use explainer::{AttentionMap, Explainer, Explanation};
#[cfg(not(target_family = "wasm"))]
pub use hub::{Download, locate};
pub(crate) use network::Extras;
pub use network::{Capacity, Network, Purpose};
pub use prediction::Prediction;
pub use predictor::Predictor;
pub use pretrained::{Family, Pretrained};

use serde::{Deserialize, Serialize};

use crate::data::{Features, Labels, SubwordFeatures};
use crate::files::Hints;
use crate::{Error, Result, Weights};

/// All that describes a classifier besides its weights.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// Its layers.
    pub architecture: Architecture,
    /// Its input.
    pub features: Features,
    /// Its outputs.
    pub labels: Labels,
}

impl Config {
    /// The encoder and the tokenizer of a pretrained model. Neither works without the other.
    fn pretrained(&self) -> Result<Option<(&Pretrained, &SubwordFeatures)>> {
        match (&self.architecture, &self.features) {
            (Architecture::Pretrained(encoder), Features::Subwords(features)) => {
                Ok(Some((encoder, features)))
            }
            (Architecture::Pretrained(_), _) | (_, Features::Subwords(_)) => Err(Self::unpaired()),
            _ => Ok(None),
        }
    }

    fn unpaired() -> Error {
        Error::Invalid("a pretrained encoder and its tokenizer work only together".into())
    }
}

/// A classifier with its weights. It is complete by itself, and runs on any device.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// What it is.
    pub config: Config,
    /// What it has learned.
    pub weights: Weights,
    /// What the logits are divided by before the softmax. It is 1 unless the model is calibrated.
    pub temperature: f64,
    /// The names that the training file gave its columns.
    pub columns: Columns,
}

/// The columns of a training file, which later files are likely to share.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Columns {
    /// The name of the column of texts.
    pub text: Option<String>,
    /// The name of the column of labels.
    pub label: Option<String>,
}

impl Columns {
    /// What helps to read a further file for a model with these labels.
    pub fn hints(&self, labels: &Labels) -> Hints {
        Hints {
            text_column: self.text.clone(),
            label_column: self.label.clone(),
            labels: labels.0.clone(),
        }
    }
}

impl Model {
    /// A model that is not calibrated.
    pub fn new(config: Config, weights: Weights) -> Self {
        Self {
            config,
            weights,
            temperature: 1.0,
            columns: Columns::default(),
        }
    }
}

/// The tensor of a text model that has a row for each piece of its vocabulary.
const EMBEDDING: &str = "embedding.weight";
