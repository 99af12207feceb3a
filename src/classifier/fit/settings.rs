//! What a user can choose about a run, and the layers and recipe that it comes to.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::classifier::encoders::{Architecture, Encoder, MaxIndex};
use crate::classifier::files::{DataFile, ReadOptions};
use crate::classifier::recipe::{ClassWeights, Recipe, Schedule};
use crate::error::ensure;
use crate::{Implementation, Precision, Result};

/// At this width one encoder layer already takes 8 GiB to train.
const WIDEST: usize = 8192;

/// Which [`Architecture`] to train from scratch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelKind {
    /// One multi-head attention, and a linear layer on the first position.
    Attention,
    /// Positions, encoder layers, pooling and a linear layer.
    Encoder,
}

/// The choices of a run, named as the options of `wgpu-attn train` are. What is not set gets the
/// default of `docs/training.md`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Labelled examples. Without any, the run is on the max-index task.
    pub data: Option<DataFile>,
    /// Further ones, only to score the model on.
    pub test: Option<DataFile>,
    /// How to read both.
    pub reading: ReadOptions,
    /// The [name](crate::model::Task::name) of the task, instead of the one that the labels show.
    pub task: Option<String>,
    /// The share of the examples to hold out.
    pub validation: Option<f64>,
    /// Longer examples are cut to this many tokens.
    pub max_len: Option<usize>,
    /// Decides the split, the first weights, the order of the examples and dropout.
    pub seed: Option<u64>,

    /// A saved model or a pretrained encoder to start from: a folder, or a name on the Hugging Face
    /// Hub. It brings its own layers.
    #[serde(serialize_with = "lossily")]
    pub from: Option<PathBuf>,
    /// Leaves a pretrained encoder's embeddings and this many of its lowest layers as they are.
    pub freeze: Option<usize>,
    /// The layers to train from scratch.
    pub model: Option<ModelKind>,
    /// The width of a token's vector.
    pub dim: Option<usize>,
    /// Attention heads.
    pub heads: Option<usize>,
    /// Encoder layers.
    pub layers: Option<usize>,
    /// The dropout rate, which also sets how many words and pieces are left out.
    pub dropout: Option<f32>,

    /// Passes over the data.
    pub epochs: Option<usize>,
    /// Examples in a step.
    pub batch_size: Option<usize>,
    /// The highest learning rate.
    pub lr: Option<f32>,
    /// How the learning rate changes.
    pub schedule: Option<Schedule>,
    /// AdamW's.
    pub weight_decay: Option<f32>,
    /// Whether rare labels count as much as common ones.
    pub class_weights: Option<ClassWeights>,
    /// The share of each label that is spread over all.
    pub label_smoothing: Option<f32>,
    /// The largest norm of the gradients, or 0.
    pub clip: Option<f32>,
    /// The attention kernels.
    pub attention: Option<Implementation>,
    /// What the caller opens the device with. A job only remembers it, for when it is resumed.
    pub precision: Option<Precision>,
    /// The steps between checkpoints, besides the one each minute.
    pub checkpoint_every: Option<usize>,

    /// The rows of the max-index task's table.
    pub size: Option<usize>,
    /// The rows in its training examples.
    pub seq_len: Option<usize>,
    /// Its classes.
    pub classes: Option<usize>,
    /// The length of its second evaluation.
    pub eval_seq_len: Option<usize>,
}

fn lossily<S: serde::Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(|it| it.to_string_lossy()).serialize(to)
}

impl Settings {
    /// The defaults, for these examples.
    pub fn on(data: DataFile) -> Self {
        Self {
            data: Some(data),
            ..Self::default()
        }
    }
}

/// Each of these fills in the defaults that it uses, so that a checkpoint has them.
impl Settings {
    pub(super) fn seed(&mut self) -> u64 {
        *self.seed.get_or_insert(0)
    }

    fn dim(&mut self) -> usize {
        *self.dim.get_or_insert(128)
    }

    pub(super) fn max_index(&mut self) -> MaxIndex {
        let usual = MaxIndex::default();
        MaxIndex {
            size: *self.size.get_or_insert(usual.size),
            dim: self.dim(),
            seq_len: *self.seq_len.get_or_insert(usual.seq_len),
            classes: *self.classes.get_or_insert(usual.classes),
            seed: self.seed(),
        }
    }

    pub(super) fn architecture(&mut self) -> Result<Architecture> {
        let (dim, heads) = (self.dim(), *self.heads.get_or_insert(4));
        let dropout = *self.dropout.get_or_insert(0.1);
        ensure!(
            dim <= WIDEST,
            "`dim` {dim} is past the limit of {WIDEST}; choose a smaller width"
        );
        let kind = *self.model.get_or_insert(match self.data {
            Some(_) => ModelKind::Encoder,
            None => ModelKind::Attention,
        });
        // The attention model takes a file's vectors at their own width, which is not known yet.
        let may_ignore_dim = kind == ModelKind::Attention && self.data.is_some();
        ensure!(
            may_ignore_dim || dim.is_multiple_of(heads),
            "`dim` {dim} cannot be split evenly into `heads` {heads}; choose heads that divide the width"
        );
        Ok(match kind {
            ModelKind::Attention => {
                ensure!(self.layers.is_none(), "`layers` needs `model` encoder");
                Architecture::Attention {
                    dim,
                    heads,
                    dropout,
                }
            }
            ModelKind::Encoder => Architecture::Encoder(Encoder {
                dim,
                heads,
                layers: *self.layers.get_or_insert(1),
                feed_forward: dim.saturating_mul(2),
                dropout,
            }),
        })
    }

    /// `recipe`, with the settings that were given.
    pub(super) fn adjust(&mut self, mut recipe: Recipe) -> Recipe {
        fn settle<T: Copy>(usual: &mut T, given: &mut Option<T>) {
            *usual = *given.get_or_insert(*usual);
        }
        settle(&mut recipe.epochs, &mut self.epochs);
        settle(&mut recipe.batch_size, &mut self.batch_size);
        settle(&mut recipe.optimiser.learning_rate, &mut self.lr);
        settle(&mut recipe.optimiser.weight_decay, &mut self.weight_decay);
        settle(&mut recipe.optimiser.clip, &mut self.clip);
        settle(&mut recipe.schedule, &mut self.schedule);
        settle(&mut recipe.class_weights, &mut self.class_weights);
        if recipe.class_weights != ClassWeights::None {
            // The smoothed share is weighted too, and would draw every example to the rare classes.
            recipe.label_smoothing = 0.0;
        }
        settle(&mut recipe.label_smoothing, &mut self.label_smoothing);
        if let Some(rate) = self.dropout.filter(|_| recipe.token_dropout > 0.0) {
            recipe.token_dropout = rate;
            recipe.piece_dropout = recipe.piece_dropout.min(5.0 * rate);
        }
        settle(&mut recipe.implementation, &mut self.attention);
        recipe.seed = self.seed();
        recipe
    }
}
