//! The files of a model that was trained from scratch: its versioned spec, its vocabulary and its weights.

use std::borrow::Cow;
use std::path::Path;

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::folder::as_ours;
use super::tensors::{self, Stored};
use super::{CONFIG, Cause, FORMAT_VERSION, Files, Folder, Staged, WEIGHTS, format_1};
use crate::classifier::encoders::Features;
use crate::classifier::encoders::words::{EMBEDDING, Vocabulary};
use crate::classifier::model::{Columns, Config, Model};
use crate::classifier::tasks::Task;
use crate::{Result, Weights};

pub(super) const VOCABULARY: &str = "vocabulary.json";

/// The content of `config.json`. Neither half of a pretrained encoder can stand in it.
#[derive(Serialize, Deserialize)]
struct Spec<'a> {
    format_version: u32,
    #[serde(flatten)]
    config: Cow<'a, Config>,
    task: Cow<'a, Task>,
    temperature: Option<f64>,
    #[serde(default)]
    columns: Columns,
}

/// An entry of the vocabulary, which is copied only if it is needed.
#[derive(Deserialize)]
struct Piece<'a>(#[serde(borrow)] Cow<'a, str>);

pub(super) fn describe(model: &Model) -> Result<Files, Cause> {
    let spec = Spec {
        format_version: FORMAT_VERSION,
        config: Cow::Borrowed(&model.config),
        task: Cow::Borrowed(&model.task),
        temperature: Some(model.temperature),
        columns: model.columns.clone(),
    };
    let mut files = Files::from([(CONFIG.into(), serde_json::to_vec_pretty(&spec)?)]);
    if let Features::Text(text) = &model.config.features {
        files.insert(
            VOCABULARY.into(),
            serde_json::to_vec(&text.vocabulary.pieces())?,
        );
    }
    Ok(files)
}

pub(super) fn stage_weights(path: &Path, model: &Model) -> Result<Staged> {
    let entries = model
        .weights
        .iter()
        .map(|(name, it)| Stored::array(name.clone(), it));
    tensors::stage(path, entries, None)
}

/// The model without its weights. Given `texts`, it has only their pieces, whose rows come with it.
pub(super) fn interpret(
    folder: Folder,
    texts: Option<&[String]>,
) -> Result<(Model, Option<Vec<usize>>)> {
    let mut model = folder.ours(CONFIG, decode_spec)?;
    let mut rows = None;
    if let Features::Text(text) = &mut model.config.features {
        let wanted = texts.map(|texts| Vocabulary::of_texts(texts, text.max_len.saturating_add(1)));
        let (kept, vocabulary) = folder.ours(VOCABULARY, |bytes| {
            decode_vocabulary(bytes, wanted.as_ref())
        })?;
        (rows, text.vocabulary) = (wanted.map(|_| kept), vocabulary);
    }
    Ok((model, rows))
}

pub(super) fn load(folder: &Path, texts: Option<&[String]>) -> Result<Model> {
    let (model, rows) = interpret(Folder::at(folder), texts)?;
    let decode = |bytes: &[u8]| {
        let mut weights = Weights::new();
        for (name, view) in SafeTensors::deserialize(bytes)?.tensors() {
            let array = tensors::decode(&view, rows.as_deref().filter(|_| name == EMBEDDING));
            let array = array.and_then(|it| tensors::check_finite(&it).map(|()| it));
            let array = array.map_err(|problem| format!("the tensor {name:?} {problem}"))?;
            weights.insert(name, array);
        }
        Ok(weights)
    };
    let path = folder.join(WEIGHTS);
    let weights = as_ours(&path, tensors::mapped(&path, decode))?;
    Ok(Model { weights, ..model })
}

/// The model without its weights and vocabulary.
pub(super) fn decode_spec(bytes: &[u8]) -> Result<Model, Cause> {
    let mut json: Value = serde_json::from_slice(bytes)?;
    if json["format_version"] == 1 {
        format_1::upgrade_spec(&mut json);
    }
    let spec: Spec = serde_json::from_value(json)?;
    let temperature = spec.temperature.unwrap_or(1.0);
    spec.config.features.check()?;
    spec.task.rules().check(&spec.config.labels)?;
    if temperature <= 0.0 {
        return Err("the temperature must be above 0".into());
    }
    Ok(Model {
        config: spec.config.into_owned(),
        task: spec.task.into_owned(),
        weights: Weights::new(),
        temperature,
        columns: spec.columns,
    })
}

/// The pieces that are wanted, or all, with their rows. The first stays, so that there is a table.
fn decode_vocabulary(
    bytes: &[u8],
    wanted: Option<&Vocabulary>,
) -> Result<(Vec<usize>, Vocabulary), Cause> {
    let pieces = serde_json::from_slice::<Vec<Piece>>(bytes)?.into_iter();
    let (rows, pieces): (Vec<_>, Vec<_>) = (pieces.enumerate())
        .filter(|(row, piece)| *row == 0 || wanted.is_none_or(|wanted| wanted.has(&piece.0)))
        .map(|(row, piece)| (row, piece.0.into()))
        .unzip();
    let vocabulary = Vocabulary::from_pieces(pieces);
    match vocabulary.len() == rows.len() {
        true => Ok((rows, vocabulary)),
        false => Err("a piece is listed twice".into()),
    }
}
