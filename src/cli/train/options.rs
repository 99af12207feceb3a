//! The options of `train`. Each has the name of the library's setting, which its messages rely on.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use wgpu_attn::files::{DataFile, ReadOptions};
use wgpu_attn::fit::{ModelKind, Settings};
use wgpu_attn::model::Task;
use wgpu_attn::train::{ClassWeights, Schedule};
use wgpu_attn::{Implementation, Precision, Tier};

use crate::cli::input::{Reading, one_of, positive};
use crate::cli::opening::TierOption;

const MODELS: [(&str, &str); 2] = [
    (
        "attention",
        "One multi-head attention, and a linear layer on the first position",
    ),
    (
        "encoder",
        "Positions, encoder layers, pooling and a linear layer",
    ),
];
const SCHEDULES: [(&str, &str); 2] = [
    (
        "cosine",
        "Up in a line over the first 5 % of the steps, then down to 0 along a cosine",
    ),
    ("constant", "The same at every step"),
];
const CLASS_WEIGHTS: [(&str, &str); 2] = [
    ("none", "Every example counts the same"),
    (
        "balanced",
        "Every label counts the same, however few examples it has",
    ),
];
const KERNELS: [(&str, &str); 2] = [
    ("fused", "One kernel that never stores the weights"),
    (
        "unfused",
        "Split heads, matmul, softmax, matmul and combine heads",
    ),
];
const PRECISIONS: [(&str, &str); 2] = [
    ("f32", "True f32"),
    ("f16", "f16 on tensor cores, with loss scaling"),
];

fn tasks() -> Vec<(&'static str, &'static str)> {
    Task::all()
        .iter()
        .rev()
        .map(|it| (it.name(), it.description()))
        .collect()
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// Labelled texts or sequences: CSV, TSV, Excel, Parquet, JSON, fastText, a folder per class, .npz or .ts [default: the max-index task]
    data: Vec<PathBuf>,
    /// The folder to save the model in [default: a new one, named after the data]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The file for the report, which quotes some of the data [default: DIR.report.html, beside the folder]
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Replace a model that is already in --out
    #[arg(long, requires = "out")]
    pub overwrite: bool,
    /// Go on with the run that was stopped in --out; its data and options are remembered
    #[arg(long, requires = "out")]
    pub resume: bool,
    /// Save a checkpoint after this many steps, besides the one each minute
    #[arg(long, value_name = "STEPS", value_parser = positive)]
    checkpoint_every: Option<usize>,
    /// A second labelled file to evaluate on
    #[arg(long, value_name = "FILE", requires = "data", help_heading = "Data")]
    test: Option<PathBuf>,
    #[command(flatten)]
    pub choices: Choices,

    /// The rows of the table [default: 256]
    #[arg(long, conflicts_with_all = ["data", "from"], value_parser = positive, help_heading = "The max-index task")]
    size: Option<usize>,
    /// The rows in a training example [default: 8]
    #[arg(long, conflicts_with_all = ["data", "from"], value_parser = positive, help_heading = "The max-index task")]
    seq_len: Option<usize>,
    /// The number of classes [default: 3]
    #[arg(long, conflicts_with_all = ["data", "from"], value_parser = positive, help_heading = "The max-index task")]
    classes: Option<usize>,
    /// The length of the second evaluation [default: 12]
    #[arg(long, conflicts_with = "data", value_parser = positive, help_heading = "The max-index task")]
    eval_seq_len: Option<usize>,
}

impl Options {
    pub fn settings(&self) -> Settings {
        Settings {
            test: self.test.as_ref().map(DataFile::at),
            checkpoint_every: self.checkpoint_every,
            size: self.size,
            seq_len: self.seq_len,
            classes: self.classes,
            eval_seq_len: self.eval_seq_len,
            ..self.choices.settings(&self.data)
        }
    }
}

// How a file is read, and a model of it built and trained. `audit` has these too.
#[derive(Args)]
pub struct Choices {
    /// Decides the split, the first weights, the order of the examples and dropout [default: 0]
    #[arg(long)]
    seed: Option<u64>,

    /// The share of each class to hold out for validation; 0 for none [default: 0.1; less for a pretrained encoder's new head]
    #[arg(long, value_name = "FRACTION", requires = "data", value_parser = below_one::<f64>, help_heading = "Data")]
    validation: Option<f64>,
    /// Rows with the same value in this column are all trained on, or all held out
    #[arg(long, value_name = "COLUMN", requires = "data", help_heading = "Data")]
    group_column: Option<String>,
    #[command(flatten)]
    reading: Reading,
    /// What the labels are [default: what the file shows]
    #[arg(long, requires = "data", value_parser = one_of::<String>(tasks()), help_heading = "Data")]
    task: Option<String>,
    /// Cut longer examples to this many tokens [default: 512 for texts, none for vectors, or a pretrained encoder's own]
    #[arg(long, value_name = "TOKENS", requires = "data", value_parser = positive, help_heading = "Data")]
    max_len: Option<usize>,

    /// Start from a saved model or a pretrained BERT-family encoder: a folder, or a Hugging Face name
    #[arg(long, value_name = "DIR_OR_HUB_NAME", conflicts_with_all = ["model", "dim", "heads", "layers"], help_heading = "Model")]
    from: Option<PathBuf>,
    /// Leave a pretrained encoder's embeddings and this many of its lowest layers as they are
    #[arg(long, value_name = "LAYERS", requires = "from", help_heading = "Model")]
    freeze: Option<usize>,
    /// [default: encoder for a file, attention for the max-index task]
    #[arg(long, value_parser = one_of::<ModelKind>(MODELS), help_heading = "Model")]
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
    /// The dropout rate; 0 also stops words and their pieces being left out [default: 0.1, or a pretrained encoder's own]
    #[arg(long, value_name = "RATE", value_parser = below_one::<f32>, help_heading = "Model")]
    dropout: Option<f32>,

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
    #[arg(long, value_parser = one_of::<Schedule>(SCHEDULES), help_heading = "Training")]
    schedule: Option<Schedule>,
    /// [default: 0.01, or 0 for the max-index task]
    #[arg(long, value_name = "RATE", value_parser = not_negative, help_heading = "Training")]
    weight_decay: Option<f32>,
    /// Whether rare classes count as much as common ones [default: none]
    #[arg(long, value_parser = one_of::<ClassWeights>(CLASS_WEIGHTS), help_heading = "Training")]
    class_weights: Option<ClassWeights>,
    /// [default: 0.1, or 0 with class weights and for any other task than one class]
    #[arg(long, value_name = "SHARE", value_parser = below_one::<f32>, help_heading = "Training")]
    label_smoothing: Option<f32>,
    /// The largest norm of the gradients; 0 for no clipping [default: 0, or 1 for a pretrained encoder]
    #[arg(long, value_name = "NORM", value_parser = not_negative, help_heading = "Training")]
    clip: Option<f32>,
    /// The attention kernels [default: fused]
    #[arg(long, value_parser = one_of::<Implementation>(KERNELS), help_heading = "Training")]
    attention: Option<Implementation>,
    /// What matmul and attention multiply in [default: f32]
    #[arg(long, value_parser = one_of::<Precision>(PRECISIONS), help_heading = "Training")]
    precision: Option<Precision>,
    #[command(flatten, next_help_heading = "Training")]
    pub tier: TierOption,
}

impl Choices {
    pub fn settings(&self, data: &[PathBuf]) -> Settings {
        Settings {
            data: DataFile::at_all(data),
            reading: ReadOptions {
                group_column: self.group_column.clone(),
                ..self.reading.options(Default::default())
            },
            task: self.task.clone(),
            validation: self.validation,
            max_len: self.max_len,
            seed: self.seed,
            from: self.from.clone(),
            freeze: self.freeze,
            model: self.model,
            dim: self.dim,
            heads: self.heads,
            layers: self.layers,
            dropout: self.dropout,
            epochs: self.epochs,
            batch_size: self.batch_size,
            lr: self.lr,
            schedule: self.schedule,
            weight_decay: self.weight_decay,
            class_weights: self.class_weights,
            label_smoothing: self.label_smoothing,
            clip: self.clip,
            attention: self.attention,
            // A tier belongs to a device, which may be another one later. Only its precision is remembered.
            precision: self.precision.or(self.tier.tier.map(|tier| match tier {
                Tier::F16 => Precision::F16,
                _ => Precision::F32,
            })),
            ..Settings::default()
        }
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
