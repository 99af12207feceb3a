//! The options of `train`, and the settings that they come to.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use wgpu_attn::data::MaxIndex;
use wgpu_attn::model::{Architecture, Encoder};
use wgpu_attn::train::{ClassWeights, Recipe, Schedule};
use wgpu_attn::{Implementation, Precision};

use crate::cli::input::{Reading, positive};
use crate::cli::opening::TierOption;

/// At this width one encoder layer already takes 8 GiB to train.
const WIDEST: usize = 8192;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ModelKind {
    /// One multi-head attention, and a linear layer on the first position
    Attention,
    /// Positions, encoder layers, pooling and a linear layer
    Encoder,
}

#[derive(Args, Default)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// Labelled texts (CSV, TSV, JSON Lines, fastText, a folder per class) or vectors (.npz, .ts) [default: the max-index task]
    pub data: Option<PathBuf>,
    /// The folder to save the model in [default: a new one, named after the data]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace a model that is already in --out
    #[arg(long, requires = "out")]
    pub overwrite: bool,
    /// Go on with the run that was stopped in --out; its data and options are remembered
    #[arg(long, requires = "out")]
    pub resume: bool,
    /// Save a checkpoint after this many steps, besides the one each minute
    #[arg(long, value_name = "STEPS", value_parser = positive)]
    pub checkpoint_every: Option<usize>,
    /// Decides the split, the first weights, the order of the examples and dropout [default: 0]
    #[arg(long)]
    seed: Option<u64>,

    /// A second labelled file to evaluate on
    #[arg(long, value_name = "FILE", requires = "data", help_heading = "Data")]
    pub test: Option<PathBuf>,
    /// The share of each class to hold out for validation; 0 for none [default: 0.1]
    #[arg(long, value_name = "FRACTION", requires = "data", value_parser = below_one::<f64>, help_heading = "Data")]
    pub validation: Option<f64>,
    #[command(flatten)]
    pub reading: Reading,
    /// Cut longer examples to this many tokens [default: 512 for texts, none for vectors]
    #[arg(long, value_name = "TOKENS", requires = "data", value_parser = positive, help_heading = "Data")]
    pub max_len: Option<usize>,

    /// Start from a saved model or a pretrained BERT-family encoder: a folder, or a Hugging Face name
    #[arg(long, value_name = "DIR_OR_HUB_NAME", conflicts_with_all = ["model", "dim", "heads", "layers", "size", "seq_len", "classes"], help_heading = "Model")]
    pub from: Option<PathBuf>,
    /// Leave a pretrained encoder's embeddings and this many of its lowest layers as they are
    #[arg(long, value_name = "LAYERS", requires = "from", help_heading = "Model")]
    pub freeze: Option<usize>,
    /// [default: encoder for a file, attention for the max-index task]
    #[arg(long, help_heading = "Model")]
    model: Option<ModelKind>,
    /// The width of a token's vector [default: 128]
    #[arg(long, value_parser = positive, help_heading = "Model")]
    dim: Option<usize>,
    /// Attention heads; they must divide the width [default: 4]
    #[arg(long, value_parser = positive, help_heading = "Model")]
    heads: Option<usize>,
    /// Encoder layers [default: 1]
    #[arg(long, value_parser = positive, help_heading = "Model")]
    layers: Option<usize>,
    /// The dropout rate; 0 also stops words and their pieces being left out [default: 0.1]
    #[arg(long, value_name = "RATE", value_parser = below_one::<f32>, help_heading = "Model")]
    pub dropout: Option<f32>,

    /// Passes over the data; 0 saves the initial model [default: fewer for more rows; 1000 for the max-index task]
    #[arg(long, help_heading = "Training")]
    epochs: Option<usize>,
    /// Examples in a step [default: 32]
    #[arg(long, value_name = "EXAMPLES", value_parser = positive, help_heading = "Training")]
    batch_size: Option<usize>,
    /// The highest learning rate [default: 0.002; at most 0.0001 for a pretrained encoder]
    #[arg(long, value_parser = not_negative, help_heading = "Training")]
    lr: Option<f32>,
    /// How the learning rate changes [default: cosine]
    #[arg(long, help_heading = "Training")]
    schedule: Option<Schedule>,
    /// [default: 0.01, or 0 for the max-index task]
    #[arg(long, value_name = "RATE", value_parser = not_negative, help_heading = "Training")]
    weight_decay: Option<f32>,
    /// Whether rare classes count as much as common ones [default: none]
    #[arg(long, help_heading = "Training")]
    class_weights: Option<ClassWeights>,
    /// [default: 0.1, or 0 with class weights and for the max-index task]
    #[arg(long, value_name = "SHARE", value_parser = below_one::<f32>, help_heading = "Training")]
    label_smoothing: Option<f32>,
    /// The largest norm of the gradients; 0 for no clipping [default: 0, or 1 for a pretrained encoder]
    #[arg(long, value_name = "NORM", value_parser = not_negative, help_heading = "Training")]
    clip: Option<f32>,
    /// The attention kernels [default: fused]
    #[arg(long, help_heading = "Training")]
    attention: Option<Implementation>,
    /// What matmul and attention multiply in [default: f32]
    #[arg(long, help_heading = "Training")]
    pub precision: Option<Precision>,
    #[command(flatten, next_help_heading = "Training")]
    pub tier: TierOption,

    /// The rows of the table [default: 256]
    #[arg(long, conflicts_with = "data", value_parser = positive, help_heading = "The max-index task")]
    size: Option<usize>,
    /// The rows in a training example [default: 8]
    #[arg(long, conflicts_with = "data", value_parser = positive, help_heading = "The max-index task")]
    seq_len: Option<usize>,
    /// The number of classes [default: 3]
    #[arg(long, conflicts_with = "data", value_parser = positive, help_heading = "The max-index task")]
    classes: Option<usize>,
    /// The length of the second evaluation [default: 12]
    #[arg(long, conflicts_with = "data", value_parser = positive, help_heading = "The max-index task")]
    pub eval_seq_len: Option<usize>,
}

impl Options {
    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or(0)
    }

    fn dim(&self) -> usize {
        self.dim.unwrap_or(128)
    }

    pub fn task(&self) -> MaxIndex {
        let usual = MaxIndex::default();
        MaxIndex {
            size: self.size.unwrap_or(usual.size),
            dim: self.dim(),
            seq_len: self.seq_len.unwrap_or(usual.seq_len),
            classes: self.classes.unwrap_or(usual.classes),
            seed: self.seed(),
        }
    }

    pub fn architecture(&self) -> Result<Architecture> {
        let (dim, heads) = (self.dim(), self.heads.unwrap_or(4));
        let dropout = self.dropout.unwrap_or(0.1);
        ensure!(
            dim <= WIDEST,
            "--dim {dim} is past the limit of {WIDEST}; choose a smaller width"
        );
        let usual = if self.data.is_some() {
            ModelKind::Encoder
        } else {
            ModelKind::Attention
        };
        let kind = self.model.unwrap_or(usual);
        // The attention model takes a file's vectors at their own width, which is not known yet.
        let may_ignore_dim = kind == ModelKind::Attention && self.data.is_some();
        ensure!(
            may_ignore_dim || dim.is_multiple_of(heads),
            "--dim {dim} cannot be split evenly into --heads {heads}; choose heads that divide the width"
        );
        Ok(match kind {
            ModelKind::Attention => {
                ensure!(self.layers.is_none(), "--layers needs --model encoder");
                Architecture::Attention {
                    dim,
                    heads,
                    dropout,
                }
            }
            ModelKind::Encoder => Architecture::Encoder(Encoder {
                dim,
                heads,
                layers: self.layers.unwrap_or(1),
                feed_forward: dim.saturating_mul(2),
                dropout,
            }),
        })
    }

    /// `recipe`, with the settings that were given.
    pub fn adjust(&self, mut recipe: Recipe) -> Recipe {
        fn set<T>(setting: &mut T, given: Option<T>) {
            given.into_iter().for_each(|value| *setting = value);
        }
        set(&mut recipe.epochs, self.epochs);
        set(&mut recipe.batch_size, self.batch_size);
        set(&mut recipe.optimiser.learning_rate, self.lr);
        set(&mut recipe.optimiser.weight_decay, self.weight_decay);
        set(&mut recipe.optimiser.clip, self.clip);
        set(&mut recipe.schedule, self.schedule);
        set(&mut recipe.class_weights, self.class_weights);
        if recipe.class_weights != ClassWeights::None {
            // The smoothed share is weighted too, and would draw every example to the rare classes.
            recipe.label_smoothing = 0.0;
        }
        set(&mut recipe.label_smoothing, self.label_smoothing);
        if let Some(rate) = self.dropout.filter(|_| recipe.token_dropout > 0.0) {
            recipe.token_dropout = rate;
            recipe.piece_dropout = recipe.piece_dropout.min(5.0 * rate);
        }
        set(&mut recipe.implementation, self.attention);
        recipe.seed = self.seed();
        recipe
    }
}

fn not_negative(text: &str) -> Result<f32, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.0..=f32::MAX).contains(number));
    number.ok_or("it must be a number of at least 0")
}

fn below_one<T: FromStr + Into<f64> + Copy>(text: &str) -> Result<T, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|number: &T| (0.0..1.0).contains(&(*number).into()));
    number.ok_or("it must be at least 0 and below 1")
}
