//! A model as the folder that `transformers` reads and writes.

mod modern;
mod settings;
mod tokenizer;
mod weights;

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[cfg(not(target_family = "wasm"))]
pub(crate) use {
    settings::check_supported, tokenizer::SOURCES as TOKENIZER_FILES, weights::INDEX,
    weights::shards,
};

use super::tensors::{self, Stored};
use super::{CONFIG, Cause, FORMAT_VERSION, Files, Folder, WEIGHTS, format_1, held::Written};
use crate::classifier::encoders::{Architecture, Features, Pretrained, SubwordFeatures};
use crate::classifier::files::Inputs;
use crate::classifier::model::{Columns, Config, HEAD_BIAS, HEAD_WEIGHT, Model};
use crate::classifier::tasks::{Scaling, Task};
use crate::{Array, Error, Result, Weights};
use settings::Settings;

pub(super) const FILES: [&str; 4] = [CONFIG, WEIGHTS, tokenizer::DEFINITION, tokenizer::SETTINGS];
/// The key of [`Extras`] in the configuration.
const EXTRAS: &str = "wgpu_attn";

/// What `transformers` has no place for. The stored head already has the temperature and the task's
/// scaling in it, so that `transformers` gives the same outputs.
#[derive(Serialize, Deserialize)]
struct Extras {
    task: Task,
    temperature: f64,
    texts: Option<usize>,
    columns: Columns,
    /// Whether the last encoder layer only takes the mean of the tokens.
    #[serde(default)]
    mean_layer: bool,
}

/// Whether a folder's configuration is one of `transformers`.
pub(super) fn describes(folder: Folder) -> bool {
    folder
        .object(CONFIG)
        .is_ok_and(|it| it.contains_key("model_type"))
}

/// The model without its weights. One without a head has no labels.
pub(super) fn interpret(folder: Folder) -> Result<Model> {
    let settings = Settings::read(folder)?;
    let parts =
        || -> Result<_, Cause> { Ok((settings.encoder()?, settings.head()?, extras(&settings)?)) };
    let (mut encoder, (task, labels), extras) =
        parts().map_err(|cause| folder.blame(CONFIG, cause))?;
    let below_the_mean = Pretrained {
        layers: encoder.layers - 1,
        reads_mean: true,
        ..encoder
    };
    if extras.as_ref().is_some_and(|it| it.mean_layer)
        && encoder.layers > 1
        && below_the_mean.can_take_mean_layer()
    {
        encoder = below_the_mean;
    }
    let mut features = tokenizer::load(folder, &settings, &encoder)?;
    // `transformers` keeps them even if it gives the model another head.
    let extras =
        extras.filter(|it| it.task.name() == task.name() && it.task.rules().check(&labels).is_ok());
    let Extras {
        task,
        temperature,
        texts,
        columns,
        ..
    } = extras.unwrap_or(Extras {
        task,
        temperature: 1.0,
        texts: None,
        columns: Columns::default(),
        mean_layer: false,
    });
    features.texts = texts;
    let config = Config {
        architecture: Architecture::Pretrained(encoder),
        features: Features::Subwords(features),
        labels,
    };
    Ok(Model {
        config,
        task,
        weights: Weights::new(),
        temperature,
        columns,
        is_int8: false,
    })
}

fn extras(settings: &Settings) -> Result<Option<Extras>, Cause> {
    let Some(mut json) = settings.get::<Value>(EXTRAS)? else {
        return Ok(None);
    };
    if settings.is_format_1() {
        format_1::upgrade_extras(&mut json);
    }
    let extras: Extras =
        serde_json::from_value(json).map_err(|cause| format!("{EXTRAS}: {cause}"))?;
    if extras.temperature <= 0.0 {
        return Err("the temperature must be above 0".into());
    }
    if extras
        .texts
        .is_some_and(|it| !(1..=Inputs::MOST_TEXTS).contains(&it))
    {
        return Err(format!("an example has from 1 to {} texts", Inputs::MOST_TEXTS).into());
    }
    Ok(Some(extras))
}

pub(super) fn load(folder: Folder) -> Result<Model> {
    let mut model = interpret(folder)?;
    let Architecture::Pretrained(encoder) = &mut model.config.architecture else {
        unreachable!("`interpret` gives no other")
    };
    model.weights = weights::read(folder, &encoder.as_stock(), model.config.labels.0.len())?;
    encoder.absorb_mean_layer(&mut model.weights);
    let Scaling { factor, offset } = model.task.scaling(model.temperature);
    let undoing = Scaling {
        factor: factor.recip(),
        offset: -offset / factor,
    };
    for (name, array) in &mut model.weights {
        if let Cow::Owned(plain) = with_scaling(name, array, undoing) {
            *array = plain;
        }
    }
    Ok(model)
}

pub(super) fn describe(
    model: &Model,
    encoder: &Pretrained,
    features: &SubwordFeatures,
) -> Result<Files, Cause> {
    let extras = Extras {
        task: model.task.clone(),
        temperature: model.temperature,
        texts: features.texts,
        columns: model.columns.clone(),
        mean_layer: encoder.has_mean_layer(),
    };
    let mut settings = settings::describe(&encoder.as_stock(), &model.task, &model.config.labels);
    settings.insert("format_version".into(), FORMAT_VERSION.into());
    settings.insert(EXTRAS.into(), json!(extras));
    let mut files = tokenizer::describe(features)?;
    files.insert(CONFIG.into(), serde_json::to_vec_pretty(&settings)?);
    Ok(files)
}

pub(super) fn stage_weights<W: Written>(
    path: &Path,
    model: &Model,
    encoder: &Pretrained,
) -> Result<W> {
    let (mut arrays, scaling) = (Vec::new(), model.task.scaling(model.temperature));
    let mean_layer = encoder.mean_layer();
    let ours = |name: &String| match mean_layer.get(name).or(model.weights.get(name)) {
        Some(array) => Ok(with_scaling(name, array, scaling)),
        None => Err(Error::Invalid(format!("the tensor `{name}` is missing"))),
    };
    for entry in encoder.as_stock().tensors(model.config.labels.0.len()) {
        let array = entry.stack(entry.ours.iter().map(ours).collect::<Result<_>>()?);
        arrays.push((entry.theirs, array));
    }
    let entries = arrays
        .iter()
        .flat_map(|(name, it)| Stored::weight(name.clone(), it, model.is_int8));
    tensors::stage(path, entries, Some([("format".into(), "pt".into())].into()))
}

/// A tensor as it is in a model whose outputs are scaled so.
fn with_scaling<'a>(name: &str, array: &'a Array, scaling: Scaling) -> Cow<'a, Array> {
    let offset = match name {
        HEAD_WEIGHT => 0.0,
        HEAD_BIAS => scaling.offset,
        _ => return Cow::Borrowed(array),
    };
    let scale = |value: &f32| (f64::from(*value) * scaling.factor + offset) as f32;
    Cow::Owned(Array {
        shape: array.shape.clone(),
        values: array.values.iter().map(scale).collect(),
    })
}
