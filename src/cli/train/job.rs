//! What a run starts from, trains on and is scored on.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use wgpu_attn::Weights;
use wgpu_attn::data::{Dataset, Features, Labels, hold_out};
use wgpu_attn::files::Inputs;
use wgpu_attn::model::{Architecture, Columns, Config, Model, Pretrained};
use wgpu_attn::train::{Examples, Recipe};

use super::Options;
use crate::cli::download::locate;
use crate::cli::input::{HeldOut, encode_labelled};
use crate::cli::output::note;

/// Past this many, a column holds identifiers or measurements and not classes.
const MOST_CLASSES: usize = 20_000;

pub struct Job {
    pub config: Config,
    /// None for random ones.
    pub weights: Option<Weights>,
    pub columns: Columns,
    pub examples: Examples,
    pub recipe: Recipe,
    /// For choosing the epoch, and for calibration.
    pub validation: Option<Dataset>,
    pub evaluations: Vec<HeldOut>,
}

/// What the options say about the model, before any data is read.
enum Start {
    Random(Architecture),
    Saved(Box<Model>),
}

impl Start {
    fn new(options: &Options) -> Result<Self> {
        let Some(folder) = &options.from else {
            return options.architecture().map(Self::Random);
        };
        let mut model = Model::load_base(&locate(folder)?)?;
        if let Some(frozen) = options.freeze {
            let Architecture::Pretrained(encoder) = &mut model.config.architecture else {
                bail!("--freeze needs a pretrained encoder in --from; leave it out");
            };
            let layers = encoder.layers;
            ensure!(
                frozen <= layers,
                "--freeze {frozen} is past the encoder's {layers} layers; choose at most that many"
            );
            encoder.frozen = Some(frozen);
        }
        if let Some(rate) = options.dropout {
            model.config.architecture = model.config.architecture.with_dropout(rate);
        }
        Ok(Self::Saved(Box::new(model)))
    }
}

impl Job {
    pub fn new(options: &Options) -> Result<Self> {
        let start = Start::new(options)?;
        match &options.data {
            None => Self::max_index(start, options),
            Some(path) => Self::from_file(path, start, options),
        }
    }

    fn max_index(start: Start, options: &Options) -> Result<Self> {
        let (config, weights) = match start {
            Start::Saved(model) => (model.config, Some(model.weights)),
            Start::Random(architecture) => {
                let task = options.task();
                let (features, labels) = (Features::MaxIndex(task), Labels(task.labels()?));
                (
                    Config {
                        architecture,
                        features,
                        labels,
                    },
                    None,
                )
            }
        };
        let Features::MaxIndex(task) = config.features else {
            bail!(
                "the model of --from was trained on a file; name the data to go on with: train DATA --from DIR"
            );
        };
        let mut lengths = vec![task.seq_len, options.eval_seq_len.unwrap_or(12)];
        lengths.dedup();
        let evaluations = lengths
            .into_iter()
            .map(|length| HeldOut::max_index(&task, length));
        Ok(Self {
            config,
            weights,
            columns: Columns::default(),
            examples: Examples::MaxIndex(task),
            recipe: options.adjust(Recipe::max_index()),
            validation: None,
            evaluations: evaluations.collect::<Result<_>>()?,
        })
    }

    fn from_file(path: &Path, start: Start, options: &Options) -> Result<Self> {
        let hints = match &start {
            Start::Random(_) => Default::default(),
            Start::Saved(model) => model.columns.hints(&model.config.labels),
        };
        let file = options.reading.labelled(path, hints)?;
        let in_file = || path.display().to_string();
        let labels = Labels::of(&file.labels);
        check_classes(&labels).with_context(in_file)?;
        let classes: Vec<_> = labels.classes(&file.labels).into_iter().flatten().collect();
        let [training, validation] =
            hold_out(&classes, options.validation.unwrap_or(0.1), options.seed())?;

        let (config, weights) = match start {
            Start::Saved(model) => {
                let model = model
                    .adapted(&file, &training, options.max_len, options.seed())
                    .with_context(in_file)?;
                (model.config, Some(model.weights))
            }
            Start::Random(architecture) => {
                check_heads(&architecture, &file.inputs).with_context(in_file)?;
                let features =
                    Features::learn(&file.inputs, &training, options.max_len, architecture.dim());
                let features = features.with_context(in_file)?;
                (
                    Config {
                        architecture,
                        features,
                        labels,
                    },
                    None,
                )
            }
        };
        let data = encode_labelled(path, &file, &config.features, &config.labels)?;
        note!(
            "  {} for training and {} for validation",
            training.len(),
            validation.len()
        );
        let training = data.subset(&training);
        let validation = (!validation.is_empty()).then(|| data.subset(&validation));

        let columns = Columns {
            text: file.layout.text_column().map(String::from),
            label: file.layout.label_column().map(String::from),
        };
        let mut evaluations = Vec::from_iter(validation.clone().map(|data| HeldOut {
            name: "validation".into(),
            data,
            labels: config.labels.clone(),
        }));
        if let Some(test) = &options.test {
            evaluations.push(HeldOut::from_file(
                test,
                &options.reading,
                &config,
                &columns,
            )?);
        }
        let recipe = match &config.architecture {
            Architecture::Pretrained(encoder) => {
                note_head(encoder);
                Recipe::fine_tuning(encoder, &training)
            }
            _ => Recipe::for_data(&training),
        };
        Ok(Self {
            config,
            weights,
            columns,
            recipe: options.adjust(recipe),
            examples: Examples::Fixed(training),
            validation,
            evaluations,
        })
    }
}

fn note_head(encoder: &Pretrained) {
    match encoder.has_new_head {
        true => note!(
            "The encoder gets a new head for these labels, which learns at {} × --lr",
            Pretrained::NEW_HEAD_SPEED
        ),
        false => note!("The model has a head for these labels, and keeps it"),
    }
}

/// The attention model takes vectors at their own width, which the options could not know.
fn check_heads(architecture: &Architecture, inputs: &Inputs) -> Result<()> {
    if let (Architecture::Attention { heads, .. }, Inputs::Vectors(sequences)) =
        (architecture, inputs)
    {
        let width = sequences.features;
        ensure!(
            width.is_multiple_of(*heads),
            "its {width} features cannot be split evenly into --heads {heads}; choose heads that divide them"
        );
    }
    Ok(())
}

fn check_classes(labels: &Labels) -> Result<()> {
    const WAY_OUT: &str = "check the labels, or choose another column with --label-column";
    if let [only] = &labels.0[..] {
        bail!(
            "every example has the label {only:?}, and training needs at least 2 classes; {WAY_OUT}"
        );
    }
    let classes = labels.0.len();
    ensure!(
        classes <= MOST_CLASSES,
        "its {classes} classes are past the limit of {MOST_CLASSES}; {WAY_OUT}"
    );
    Ok(())
}
