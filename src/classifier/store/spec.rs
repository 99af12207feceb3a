//! The files of a model that was trained from scratch: its versioned spec, its vocabulary and its weights.

use std::borrow::Cow;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use safetensors::SafeTensors;
use safetensors::tensor::Metadata;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::folder::as_ours;
use super::tensors::{self, Stored};
use super::{CONFIG, Cause, FORMAT_VERSION, Files, Folder, Staged, WEIGHTS, format_1};
use crate::classifier::encoders::Features;
use crate::classifier::encoders::words::{EMBEDDING, Piece, Vocabulary};
use crate::classifier::model::{Columns, Config, Model};
use crate::classifier::tasks::Task;
use crate::{Result, Weights};

pub(super) const VOCABULARY: &str = "vocabulary.json";
/// The key, among the metadata of the weights, of the checksum of the vocabulary that they go with.
const CHECKSUM: &str = "vocabulary";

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

/// The content of `vocabulary.json`.
#[derive(Serialize, Deserialize)]
struct Listing<'a> {
    /// All pieces' bytes in Base64, which is read several times as quickly as a list.
    #[serde(borrow)]
    hashes: Cow<'a, str>,
}

/// What a vocabulary's file says about its table.
pub(super) struct Table {
    rows: usize,
    checksum: String,
    /// The rows of the pieces that were read, unless all were.
    picked: Option<Vec<usize>>,
}

impl Table {
    /// Refuses the weights of another model. Those of format 1 have no checksum, and only their size tells.
    fn check(&self, weights: &Metadata, folder: Folder) -> Result<()> {
        let rows = weights.info(EMBEDDING).and_then(|it| it.shape.first());
        let checksum = weights.metadata().as_ref().and_then(|it| it.get(CHECKSUM));
        let problem = match rows.copied().unwrap_or(0) {
            rows if rows != self.rows => format!(
                "it lists {} pieces, but {EMBEDDING:?} in {WEIGHTS} has {rows} rows",
                self.rows
            ),
            _ if checksum.is_some_and(|it| *it != self.checksum) => {
                format!("{EMBEDDING:?} in {WEIGHTS} was trained with other pieces")
            }
            _ => return Ok(()),
        };
        let advice = "the two files are not of one model; copy the folder again, or train anew";
        Err(folder.blame(VOCABULARY, format!("{problem}, so {advice}")))
    }
}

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
        let hashes = BASE64_STANDARD
            .encode(bytemuck::cast_slice(text.vocabulary.pieces()))
            .into();
        files.insert(VOCABULARY.into(), serde_json::to_vec(&Listing { hashes })?);
    }
    Ok(files)
}

pub(super) fn stage_weights(path: &Path, model: &Model) -> Result<Staged> {
    let entries = model
        .weights
        .iter()
        .map(|(name, it)| Stored::array(name.clone(), it));
    let metadata = match &model.config.features {
        Features::Text(text) => {
            Some([(CHECKSUM.into(), checksum(text.vocabulary.pieces()))].into())
        }
        _ => None,
    };
    tensors::stage(path, entries, metadata)
}

/// The model without its weights. Given `texts`, it has only their pieces.
pub(super) fn interpret(
    folder: Folder,
    texts: Option<&[String]>,
) -> Result<(Model, Option<Table>)> {
    let mut model = folder.ours(CONFIG, decode_spec)?;
    let Features::Text(text) = &mut model.config.features else {
        return Ok((model, None));
    };
    let wanted = texts.map(|texts| Vocabulary::of_texts(texts, text.max_len.saturating_add(1)));
    let table;
    (text.vocabulary, table) = folder.ours(VOCABULARY, |it| decode_vocabulary(it, wanted))?;
    Ok((model, Some(table)))
}

pub(super) fn load(path: &Path, texts: Option<&[String]>) -> Result<Model> {
    let (folder, path) = (Folder::at(path), path.join(WEIGHTS));
    let (model, table) = interpret(folder, texts)?;
    let read = |bytes: &[u8]| {
        let (_, layout) = SafeTensors::read_metadata(bytes)?;
        if let Some(Err(mismatch)) = table.as_ref().map(|it| it.check(&layout, folder)) {
            return Ok(Err(mismatch));
        }
        decode_weights(bytes, table.and_then(|it| it.picked).as_deref()).map(Ok)
    };
    let weights = as_ours(&path, tensors::mapped(&path, read))??;
    Ok(Model { weights, ..model })
}

fn checksum(pieces: &[Piece]) -> String {
    format!("{:016x}", xxh3_64(bytemuck::cast_slice(pieces)))
}

/// Given `rows`, the embedding table has only those.
fn decode_weights(bytes: &[u8], rows: Option<&[usize]>) -> Result<Weights, Cause> {
    let mut weights = Weights::new();
    for (name, view) in SafeTensors::deserialize(bytes)?.tensors() {
        let array = tensors::decode(&view, rows.filter(|_| name == EMBEDDING));
        let array = array.and_then(|it| tensors::check_finite(&it).map(|()| it));
        let array = array.map_err(|problem| format!("the tensor {name:?} {problem}"))?;
        weights.insert(name, array);
    }
    Ok(weights)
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

/// The pieces that are wanted, or all. The first stays, so that there is a table.
fn decode_vocabulary(
    bytes: &[u8],
    wanted: Option<Vocabulary>,
) -> Result<(Vocabulary, Table), Cause> {
    let hashes = match format_1::pieces(bytes) {
        Some(pieces) => bytemuck::cast_vec::<_, [u8; 8]>(pieces?).into_flattened(),
        None => BASE64_STANDARD.decode(&*serde_json::from_slice::<Listing>(bytes)?.hashes)?,
    };
    let all: &[Piece] = bytemuck::try_cast_slice(&hashes).map_err(|_| "its last hash is cut")?;
    let is_wanted = |row: &usize| {
        wanted
            .as_ref()
            .is_none_or(|it| it.row(&all[*row]).is_some())
    };
    let rows = Vec::from_iter((0..all.len()).filter(|row| *row == 0 || is_wanted(row)));
    let vocabulary = Vocabulary::new(rows.iter().map(|row| all[*row]), usize::MAX);
    if vocabulary.len() < rows.len() {
        return Err("a piece is listed twice".into());
    }
    let table = Table {
        rows: all.len(),
        checksum: checksum(all),
        picked: wanted.map(|_| rows),
    };
    Ok((vocabulary, table))
}
