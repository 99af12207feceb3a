//! A model as the folder that `transformers` reads and writes.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::settings::{Settings, describe, read_object};
use super::{Pretrained, head, tokenizer};
use crate::data::{Features, SubwordFeatures};
use crate::model::folder::{CONFIG, FORMAT_VERSION, WEIGHTS};
use crate::model::storage::{Cause, Staged, mapped};
use crate::model::{Architecture, Columns, Config, Model};
use crate::{Array, Error, Result};

pub(in crate::model) const FILES: [&str; 4] =
    [CONFIG, WEIGHTS, tokenizer::DEFINITION, tokenizer::SETTINGS];
const PICKLE: &str = "pytorch_model.bin";
/// The key of [`Extras`] in the configuration.
const EXTRAS: &str = "wgpu_attn";

/// What `transformers` has no place for.
#[derive(Serialize, Deserialize)]
struct Extras {
    /// The stored classifier is already divided by it, so that `transformers` is calibrated too.
    temperature: f64,
    columns: Columns,
}

/// Whether a folder's configuration is one of `transformers`.
pub(in crate::model) fn describes(folder: &Path) -> bool {
    read_object(&folder.join(CONFIG)).is_ok_and(|it| it.contains_key("model_type"))
}

/// A checkpoint without a classification head has no labels.
pub(in crate::model) fn load(folder: &Path) -> Result<Model> {
    let path = folder.join(CONFIG);
    let settings = Settings::read(&path)?;
    let interpret = || -> Result<_, Cause> {
        let extras = settings.get::<Extras>(EXTRAS)?;
        if extras.as_ref().is_some_and(|it| it.temperature <= 0.0) {
            return Err("the temperature must be above 0".into());
        }
        Ok((settings.encoder()?, settings.labels()?, extras))
    };
    let (encoder, labels, extras) = interpret().map_err(|cause| Error::file(&path, cause))?;

    let path = folder.join(WEIGHTS);
    if !path.exists() && folder.join(PICKLE).exists() {
        let problem = format!(
            "it is a pickle, which can run code and is not read; write a {WEIGHTS} with `save_pretrained` of transformers"
        );
        return Err(Error::file(folder.join(PICKLE), problem));
    }
    let weights = mapped(&path, |bytes| encoder.decode(bytes, labels.0.len()))
        .map_err(|cause| Error::file(&path, format!("cannot be read: {cause}")))?
        .map_err(|cause| Error::file(&path, cause))?;
    let config = Config {
        architecture: Architecture::Pretrained(encoder),
        features: Features::Subwords(tokenizer::load(folder, encoder.longest())?),
        labels,
    };
    let mut model = Model::new(config, weights);
    if let Some(extras) = extras {
        (model.temperature, model.columns) = (extras.temperature, extras.columns);
        for (_, array) in model.weights.iter_mut().filter(|it| is_classifier(it.0)) {
            *array = scaled(array, extras.temperature);
        }
    }
    Ok(model)
}

/// The files of a model with this encoder and these features. The configuration is the last.
pub(in crate::model) fn stage(
    folder: &Path,
    model: &Model,
    (encoder, features): (&Pretrained, &SubwordFeatures),
) -> Result<Vec<Staged>> {
    let mut tensors = Vec::new();
    for entry in encoder.tensors(model.config.labels.0.len()) {
        let absent = || Error::Invalid(format!("the tensor `{}` is missing", entry.ours));
        let array = model.weights.get(&entry.ours).ok_or_else(absent)?;
        let array = match is_classifier(&entry.ours) {
            true => Cow::Owned(scaled(array, model.temperature.recip())),
            false => Cow::Borrowed(array),
        };
        tensors.push((entry.theirs, array));
    }
    let tensors = tensors.iter().map(|(name, it)| (name.clone(), &**it));
    let metadata = Some([("format".into(), "pt".into())].into());
    let mut files = vec![Staged::tensors(&folder.join(WEIGHTS), tensors, metadata)?];
    files.extend(tokenizer::stage(folder, features)?);

    let extras = Extras {
        temperature: model.temperature,
        columns: model.columns.clone(),
    };
    let mut settings = describe(encoder, &model.config.labels);
    settings.insert("format_version".into(), FORMAT_VERSION.into());
    settings.insert(EXTRAS.into(), json!(extras));
    let settings = serde_json::to_vec_pretty(&settings);
    files.push(Staged::new(&folder.join(CONFIG), settings)?);
    Ok(files)
}

fn is_classifier(name: &str) -> bool {
    name.starts_with(head::LAYERS[1])
}

fn scaled(array: &Array, factor: f64) -> Array {
    let scale = |value: &f32| (f64::from(*value) * factor) as f32;
    Array {
        shape: array.shape.clone(),
        values: array.values.iter().map(scale).collect(),
    }
}
