//! What is explained: a model, and its pass over one input.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use wgpu_attn::data::{Dataset, Features, MaxIndex};
use wgpu_attn::files::{Inputs, read_inputs};
use wgpu_attn::model::{Answer, AttentionMap, Explainer, Model, Predictor};
use wgpu_attn::{Device, FutureExt, Operation};

use super::Options;
use crate::cli::answers;
use crate::cli::draw::isolated;
use crate::cli::input::{blame_folder, typed};
use crate::cli::notes::{locate, note_all};
use crate::cli::output::{note, percent, printable};
use crate::cli::walk_through::WalkThrough;

const LABELS_SHOWN: usize = 3;

#[derive(Default)]
pub(super) struct Subject {
    pub flow: Vec<Operation>,
    /// Without an input there are none, and the rest is empty too.
    pub tokens: Vec<String>,
    /// The input as it was given, if it is of texts.
    pub texts: Vec<String>,
    pub layers: Vec<AttentionMap>,
    /// The model's answer, and the labels that it counts in.
    pub answer: Option<(Answer, Vec<String>)>,
    /// Labels with their probabilities, the likeliest first.
    pub ranking: Vec<(String, f64)>,
    /// The right label, which is known for the max-index task.
    pub truth: Option<String>,
}

impl Subject {
    pub fn new(options: &Options, device: &Device) -> Result<Self> {
        match (&options.model, &options.text) {
            (Some(name), _) => {
                // All of it, so that the flow shows the true size of its vocabulary.
                let model = Model::load(&locate(name)?)?;
                let (input, texts) = input_for(&model, options)?.unzip();
                Ok(Self {
                    texts: texts.unwrap_or_default(),
                    ..Self::of_model(device, model, input, name)?
                })
            }
            (None, Some(text)) => {
                note!("There is no MODEL, so this is one self-attention with random weights.");
                let it = WalkThrough::new(device, text)?;
                Ok(Self {
                    flow: it.flow,
                    tokens: it.words,
                    texts: vec![text.clone()],
                    layers: vec![it.attention],
                    ..Self::default()
                })
            }
            (None, None) => {
                let input = max_index_input(&MaxIndex::default(), options)?;
                note!("There is no MODEL, so the max-index model is trained first.");
                let (model, _) = options.training.train(device)?;
                Self::of_model(device, model, Some(input), Path::new(""))
            }
        }
    }

    fn of_model(
        device: &Device,
        model: Model,
        input: Option<Dataset>,
        folder: &Path,
    ) -> Result<Self> {
        let labels = model.config.labels.0.clone();
        let most = model
            .config
            .features
            .max_len()
            .unwrap_or(usize::MAX)
            .min(Predictor::LONGEST_EXPLAINED);
        let length = input.as_ref().map_or(most, Dataset::longest);
        let mut explainer =
            Explainer::new(device, model, length).map_err(|it| blame_folder(it, folder))?;
        let Some(input) = input else {
            note!("For the attention too, give an input: --text, or a DATA file.");
            let flow = explainer.flow()?;
            return Ok(Self {
                flow,
                ..Self::default()
            });
        };
        let explanation = explainer.explain(&input).block_on()?.remove(0);
        let ranking = explanation.prediction.ranked().into_iter();
        Ok(Self {
            flow: explainer.flow()?,
            tokens: input.token_names(0),
            texts: Vec::new(),
            layers: explanation.layers,
            ranking: ranking
                .map(|(class, share)| (labels[class].clone(), share))
                .collect(),
            truth: input.classes().map(|classes| classes[0].to_string()),
            answer: Some((explanation.prediction.answer().clone(), labels)),
        })
    }

    /// The model's answer in a sentence.
    pub fn verdict(&self) -> Option<String> {
        let describe = |(label, share): &(String, f64)| {
            format!("\"{}\" {}", isolated(&printable(label)), percent(*share))
        };
        let likeliest = Vec::from_iter(self.ranking.iter().take(LABELS_SHOWN).map(describe));
        let truth = (self.truth.as_ref()).map_or(String::new(), |it| {
            format!(" The highest row has the class \"{it}\".")
        });
        let likeliest = likeliest.join(", ");
        let (answer, labels) = self.answer.as_ref()?;
        let answer_text = isolated(&printable(&answers::text(answer, labels)));
        Some(match answer {
            Answer::Label(_) => format!("{likeliest}.{truth}"),
            Answer::Labels(given) if given.is_empty() => {
                format!("No label. The likeliest are {likeliest}.")
            }
            Answer::Labels(_) => format!("{answer_text}. The likeliest are {likeliest}."),
            Answer::Number(_) => answer_text,
        })
    }
}

/// One example and its texts, if the options give one.
fn input_for(model: &Model, options: &Options) -> Result<Option<(Dataset, Vec<String>)>> {
    let features = &model.config.features;
    let (inputs, origin) = match (&options.text, &options.data, features) {
        (Some(text), ..) => (
            typed(std::slice::from_ref(text), options.pair.as_slice(), model)?,
            "--text".into(),
        ),
        (_, Some(path), _) => (record(path, model, options)?, path.display().to_string()),
        (.., Features::MaxIndex(task)) => {
            return Ok(Some((max_index_input(task, options)?, Vec::new())));
        }
        _ => {
            ensure!(
                options.rows.is_empty(),
                "--rows needs a max-index model; give this one --text, or a DATA file"
            );
            ensure!(
                options.example.is_none(),
                "--example needs a DATA file to take it from"
            );
            return Ok(None);
        }
    };
    let (input, cut) = features.encode(&inputs).context(origin.clone())?;
    note_all(features.notes(cut, features.count_partial(&inputs)));
    ensure!(
        input.longest() > 0,
        "{origin}: the text has no word that the model knows; try another"
    );
    check_length(input.longest(), &origin)?;
    Ok(Some((input, inputs.texts_of(0).into())))
}

fn max_index_input(task: &MaxIndex, options: &Options) -> Result<Dataset> {
    let (input, origin) = match options.rows.is_empty() {
        true => {
            let (number, fresh) = (options.example.unwrap_or(1), task.evaluation(task.seq_len)?);
            ensure!(
                number <= fresh.len(),
                "--example {number} is past the task's {} fresh examples",
                fresh.len()
            );
            (fresh.subset(&[number - 1]), "--example")
        }
        false => (task.example(&options.rows).context("--rows")?, "--rows"),
    };
    check_length(input.longest(), origin)?;
    Ok(input)
}

/// The record of a file that `--example` names.
fn record(path: &Path, model: &Model, options: &Options) -> Result<Inputs> {
    let number = options.example.unwrap_or(1);
    let reading = options.reading.options(model.hints());
    let mut passed = 0;
    for chunk in read_inputs(path, &reading)? {
        let mut chunk = chunk?;
        if number <= passed + chunk.len() {
            chunk.retain(|index| index == number - 1 - passed);
            return Ok(chunk);
        }
        passed += chunk.len();
    }
    bail!(
        "{}: --example {number} is past its {passed} records",
        path.display()
    )
}

fn check_length(length: usize, origin: &str) -> Result<()> {
    let most = Predictor::LONGEST_EXPLAINED;
    ensure!(
        length <= most,
        "{origin}: the input has {length} tokens, and attention is shown for up to {most}; use a shorter one"
    );
    Ok(())
}
