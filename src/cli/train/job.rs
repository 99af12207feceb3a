//! What a run trains on and evaluates on.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use wgpu_attn::data::{Dataset, Features, Labels, hold_out};
use wgpu_attn::files::{Hints, Inputs, LabelledFile, ReadOptions, read_labelled};
use wgpu_attn::model::Config;
use wgpu_attn::train::{Examples, Recipe};

use super::Options;
use crate::cli::output::note;

pub(super) struct Job {
    pub config: Config,
    pub examples: Examples,
    pub recipe: Recipe,
    pub evaluations: Vec<Evaluation>,
}

pub(super) struct Evaluation {
    pub name: String,
    pub data: Dataset,
    /// Further examples, whose labels the model does not have. They count as mistakes.
    pub unknown: usize,
}

impl Evaluation {
    fn new(name: impl Into<String>, data: Dataset) -> Self {
        let name = name.into();
        Self {
            name,
            data,
            unknown: 0,
        }
    }
}

impl Job {
    pub fn max_index(options: &Options) -> Result<Self> {
        let (architecture, task) = (options.architecture()?, options.task());
        let mut lengths = vec![task.seq_len, options.eval_seq_len];
        lengths.dedup();
        let evaluation = |length| {
            Ok(Evaluation::new(
                format!("length {length}"),
                task.evaluation(length)?,
            ))
        };
        Ok(Self {
            evaluations: lengths.into_iter().map(evaluation).collect::<Result<_>>()?,
            config: Config {
                architecture,
                features: Features::MaxIndex(task),
                labels: Labels(task.labels()?),
            },
            examples: Examples::MaxIndex(task),
            recipe: options.adjust(Recipe::max_index()),
        })
    }

    pub fn from_file(path: &Path, options: &Options) -> Result<Self> {
        let architecture = options.architecture()?;
        let file = read(path, &options.read_options())?;
        let labels = Labels::of(&file.labels);
        ensure!(
            labels.0.len() > 1,
            "{}: every example has the label {:?}; training needs at least 2 classes",
            path.display(),
            labels.0[0]
        );
        let classes: Vec<_> = labels.classes(&file.labels).into_iter().flatten().collect();
        let [training, validation] =
            hold_out(&classes, options.validation.unwrap_or(0.1), options.seed)?;
        let features = Features::learn(&file.inputs, &training, options.max_len, options.dim)?;
        let data = encode(path, &features, &file.inputs)?.labelled(classes)?;
        note!(
            "{} classes; {} examples for training and {} for validation",
            labels.0.len(),
            training.len(),
            validation.len()
        );

        let config = Config {
            architecture,
            features,
            labels,
        };
        let mut evaluations = Vec::new();
        if !validation.is_empty() {
            evaluations.push(Evaluation::new("validation", data.subset(&validation)));
        }
        if let Some(test) = &options.test {
            let mut reading = options.read_options();
            reading.hints = Hints {
                text_column: file.layout.text_column().map(String::from),
                label_column: file.layout.label_column().map(String::from),
                labels: config.labels.0.clone(),
            };
            evaluations.push(test_set(test, &reading, &config)?);
        }
        Ok(Self {
            config,
            examples: Examples::Fixed(data.subset(&training)),
            recipe: options.adjust(match file.inputs {
                Inputs::Texts(_) => Recipe::text(),
                Inputs::Vectors(_) => Recipe::vectors(),
            }),
            evaluations,
        })
    }
}

fn read(path: &Path, options: &ReadOptions) -> Result<LabelledFile> {
    let file = read_labelled(path, options)?;
    note!(
        "{}: {} examples ({})",
        path.display(),
        file.labels.len(),
        file.layout
    );
    file.notes.iter().for_each(|remark| note!("  {remark}"));
    Ok(file)
}

fn encode(path: &Path, features: &Features, inputs: &Inputs) -> Result<Dataset> {
    let (data, cut) = features
        .encode(inputs)
        .with_context(|| path.display().to_string())?;
    if cut > 0 {
        note!(
            "  {cut} examples were cut to {} tokens; --max-len sets that",
            data.longest()
        );
    }
    Ok(data)
}

fn test_set(path: &Path, options: &ReadOptions, config: &Config) -> Result<Evaluation> {
    let file = read(path, options)?;
    let classes = config.labels.classes(&file.labels);
    let (known, unknown): (Vec<_>, Vec<_>) =
        (0..classes.len()).partition(|row| classes[*row].is_some());
    if !unknown.is_empty() {
        let labels: Vec<_> = unknown
            .iter()
            .map(|row| file.labels[*row].clone())
            .collect();
        let names = Labels::of(&labels).0;
        let (count, shown) = (unknown.len(), &names[..names.len().min(10)]);
        note!(
            "  {count} examples have labels that training lacks, and count as mistakes: {shown:?}"
        );
    }
    let data = encode(path, &config.features, &file.inputs)?.subset(&known);
    Ok(Evaluation {
        unknown: unknown.len(),
        ..Evaluation::new(
            "test",
            data.labelled(classes.into_iter().flatten().collect())?,
        )
    })
}
