//! The run of a format 1 checkpoint, which kept only the command line that had started it.
//!
//! Nothing here may follow a change elsewhere: it spells out that command's options and defaults.
//! The checkpoint's checksums then prove that the run is the one that began.

use serde_json::{Value, json};

use super::prepare::Defaults;
use super::{ModelKind, Settings};
use crate::classifier::encoders::words::PieceChoice;
use crate::classifier::encoders::{Architecture, Features};
use crate::classifier::model::Model;
use crate::classifier::recipe::{ClassWeights, Recipe, Schedule};
use crate::{AdamW, Implementation, Precision, Result};

pub(super) const DEFAULTS: Defaults = Defaults {
    recipe,
    pieces: PieceChoice::Format1,
    has_linear_path: false,
    keeps_copies_together: false,
    gives_series_a_front_end: false,
    fits_head_first: false,
};

pub(super) fn settings(command: &[String]) -> Option<Settings> {
    let mut settings: Settings = serde_json::from_value(parse(command)?).ok()?;
    // Each example had one text, and its label was the whole cell, as it was spelt.
    settings.reading.exact_labels = true;
    settings.reading.hints.has_whole_cells = true;
    settings.reading.hints.texts = Some(1);
    settings.task = Some("single".into());
    settings.validation.get_or_insert(0.1);
    settings.seed.get_or_insert(0);
    if settings.from.is_none() {
        let usual = if settings.data.is_some() {
            ModelKind::Encoder
        } else {
            ModelKind::Attention
        };
        if *settings.model.get_or_insert(usual) == ModelKind::Encoder {
            settings.layers.get_or_insert(1);
        }
        settings.dim.get_or_insert(128);
        settings.heads.get_or_insert(4);
        settings.dropout.get_or_insert(0.1);
        settings.size.get_or_insert(256);
        settings.seq_len.get_or_insert(8);
        settings.classes.get_or_insert(3);
    }
    Some(settings)
}

/// The options as the JSON of [`Settings`], which passes over those that it does not have.
fn parse(command: &[String]) -> Option<Value> {
    let (mut json, mut positionals) = (json!({"reading": {}}), Vec::new());
    let mut words = command.iter().skip(1);
    while let Some(word) = words.next() {
        let (name, value) = match word.strip_prefix("--") {
            Some("") => {
                positionals.extend(words.by_ref());
                continue;
            }
            Some("overwrite" | "resume" | "json") => continue,
            Some(option) => option
                .split_once('=')
                .or_else(|| Some((option, words.next()?)))?,
            None => {
                positionals.push(word);
                continue;
            }
        };
        let whole = value.parse::<u64>().ok().map(Value::from);
        let number = whole.or_else(|| value.parse::<f64>().ok().map(Value::from));
        match name {
            "text-column" => json["reading"]["text_columns"] = json!([value]),
            "label-column" => json["reading"]["label_columns"] = json!([value]),
            "encoding" => json["reading"]["encoding"] = value.into(),
            "test" | "from" => json[name] = value.into(),
            "tier" if value == "f16" => json["precision"] = json!(Precision::F16),
            _ => json[name.replace('-', "_")] = number.unwrap_or(value.into()),
        }
    }
    json["data"] = json!(positionals.get(1));
    (*positionals.first()? == "train").then_some(json)
}

fn recipe(model: &Model, examples: usize, _: usize) -> Result<Recipe> {
    let epochs =
        |scale: f64, most| ((scale / (examples as f64).sqrt()).round() as usize).clamp(2, most);
    let mut it = Recipe {
        epochs: epochs(2000.0, 300),
        batch_size: 32,
        optimiser: AdamW {
            learning_rate: 2e-3,
            weight_decay: 0.01,
            clip: 0.0,
            betas: [0.9, 0.999],
            epsilon: 1e-8,
        },
        schedule: Schedule::Cosine,
        label_smoothing: 0.1,
        class_weights: ClassWeights::None,
        token_dropout: 0.0,
        piece_dropout: 0.0,
        largest_activation: 1 << 24,
        implementation: Implementation::Fused,
        seed: 0,
    };
    match (model.config.architecture, &model.config.features) {
        (Architecture::Pretrained(encoder), _) => {
            it.optimiser.learning_rate = 1e-4 * (384.0 / encoder.dim as f32).min(1.0);
            (it.epochs, it.optimiser.clip) = (epochs(400.0, 20), 1.0);
        }
        (_, Features::MaxIndex(_)) => {
            (it.epochs, it.optimiser.weight_decay, it.label_smoothing) = (1000, 0.0, 0.0)
        }
        (_, Features::Text(_)) => {
            (it.epochs, it.token_dropout, it.piece_dropout) = (epochs(1000.0, 100), 0.1, 0.5)
        }
        _ => {}
    }
    Ok(it)
}
