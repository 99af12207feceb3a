//! A model is an encoder, a head and a task. The head is one linear layer, with an output for each label.

mod adapt;
mod explainer;
mod forward;
mod network;
mod predictor;
mod summaries;

pub use explainer::{AttentionMap, Explainer, Explanation};
pub(crate) use network::Role;
pub use network::{Capacity, Network, Purpose};
pub use predictor::Predictor;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::encoders::{Architecture, Dataset, Encode, Features, encoder};
use super::files::{Hints, LabelledFile};
use super::tasks::{Labels, Task};
use crate::{Result, Weights};

/// The head's layer, and its tensors, which have a row for each output.
const HEAD: &str = "classifier";
pub(crate) const HEAD_WEIGHT: &str = "classifier.weight";
pub(crate) const HEAD_BIAS: &str = "classifier.bias";

/// A model's encoder and head.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// The encoder's layers.
    pub architecture: Architecture,
    /// The encoder's input.
    pub features: Features,
    /// The head's outputs.
    pub labels: Labels,
}

impl Config {
    pub(crate) fn encoder(&self) -> Result<Box<dyn Encode + '_>> {
        encoder(&self.architecture, &self.features)
    }
}

/// A classifier with its weights. It is complete by itself, and runs on any device.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// Its encoder and head.
    pub config: Config,
    /// What its outputs mean.
    pub task: Task,
    /// What it has learned.
    pub weights: Weights,
    /// What the head's outputs are divided by. It is 1 unless the model is calibrated.
    pub temperature: f64,
    /// The names that the training file gave its columns.
    pub columns: Columns,
    /// Whether it has been [rounded to 8 bits](Self::into_int8).
    pub is_int8: bool,
}

/// The columns of a training file, which later files are likely to share.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Columns {
    /// Its [`Layout::text_columns`](crate::files::Layout::text_columns).
    pub texts: Vec<String>,
    /// Its [`Layout::label_columns`](crate::files::Layout::label_columns).
    pub labels: Vec<String>,
    /// Its [`Layout::series_column`](crate::files::Layout::series_column).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
}

impl Columns {
    /// Takes those of a training file. One that has only some of the model's texts leaves their names.
    pub(crate) fn follow(&mut self, file: &LabelledFile) {
        let texts = file.layout.text_columns();
        if texts.len() >= file.inputs.most_texts() || file.inputs.most_texts() != self.texts.len() {
            self.texts = texts;
        }
        (self.labels, self.series) = (file.layout.label_columns(), file.layout.series_column());
    }
}

impl Model {
    /// A model of one class an example, not calibrated.
    pub fn new(config: Config, weights: Weights) -> Self {
        Self {
            config,
            task: Task::default(),
            weights,
            temperature: 1.0,
            columns: Columns::default(),
            is_int8: false,
        }
    }

    /// What helps to read a further file for it.
    pub fn hints(&self) -> Hints {
        Hints {
            text_columns: self.columns.texts.clone(),
            label_columns: self.columns.labels.clone(),
            texts: self.config.features.texts(),
            labels: self.config.labels.0.clone(),
            series_column: self.columns.series.clone(),
            has_whole_cells: false,
        }
    }

    /// Takes the certainty from the `outputs` of those examples that are unlike anything in training.
    pub(crate) fn hedge(&self, data: &Dataset, examples: Range<usize>, outputs: &mut [f32]) {
        let Some(wide) = &data.wide else { return };
        for (example, row) in examples.zip(outputs.chunks_mut(self.config.labels.0.len())) {
            self.task.rules().hedge(row, wide.familiarity(example));
        }
    }

    /// The same model with other weights.
    pub(crate) fn with_weights(&self, weights: Weights) -> Self {
        Self {
            config: self.config.clone(),
            task: self.task.clone(),
            weights,
            temperature: self.temperature,
            columns: self.columns.clone(),
            is_int8: self.is_int8,
        }
    }
}
