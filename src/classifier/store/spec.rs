//! The files of a model that was trained from scratch: its versioned spec, its vocabulary and its weights.

use std::borrow::Cow;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use safetensors::SafeTensors;
use safetensors::tensor::Metadata;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3Default;

use super::folder::as_ours;
use super::tensors::{self, Stored};
use super::{CONFIG, Cause, FORMAT_VERSION, Files, Folder, WEIGHTS, format_1, held::Written, int8};
use crate::classifier::encoders::words::{EMBEDDING, Piece, Vocabulary, grams};
use crate::classifier::encoders::{Features, LINEAR_TABLE, TextFeatures};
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
    /// Those of the linear path, likewise.
    #[serde(borrow, default)]
    grams: Cow<'a, str>,
}

/// What a vocabulary's file says about the tensors that have a row for each of its entries.
pub(super) struct Tables {
    checksum: String,
    tables: [Table; 2],
}

struct Table {
    name: &'static str,
    rows: usize,
    /// The rows of the pieces that were read, unless all were.
    picked: Option<Vec<usize>>,
}

impl Tables {
    /// Refuses the weights of another model. Those of format 1 have no checksum, and only their size tells.
    fn check(&self, weights: &Metadata, folder: Folder) -> Result<()> {
        let rows = |name| weights.info(name).and_then(|it| it.shape.first().copied());
        let misfit = self
            .tables
            .iter()
            .find(|it| rows(it.name).is_some_and(|rows| rows != it.rows));
        let checksum = weights.metadata().as_ref().and_then(|it| it.get(CHECKSUM));
        let problem = match misfit {
            Some(Table {
                name, rows: listed, ..
            }) => {
                let rows = rows(name).unwrap_or(0);
                format!("it lists {listed} pieces, but {name:?} in {WEIGHTS} has {rows} rows")
            }
            None if checksum.is_some_and(|it| *it != self.checksum) => {
                format!("{EMBEDDING:?} in {WEIGHTS} was trained with other pieces")
            }
            None => return Ok(()),
        };
        let advice = "the two files are not of one model; copy the folder again, or train anew";
        Err(folder.blame(VOCABULARY, format!("{problem}, so {advice}")))
    }

    fn picked(&self, name: &str) -> Option<&[usize]> {
        self.tables
            .iter()
            .find(|it| it.name == name)?
            .picked
            .as_deref()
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
        let [hashes, grams] = [&text.vocabulary, &text.grams].map(|it| {
            BASE64_STANDARD
                .encode(bytemuck::cast_slice(it.pieces()))
                .into()
        });
        files.insert(
            VOCABULARY.into(),
            serde_json::to_vec(&Listing { hashes, grams })?,
        );
    }
    Ok(files)
}

pub(super) fn stage_weights<W: Written>(path: &Path, model: &Model) -> Result<W> {
    let entries = model
        .weights
        .iter()
        .flat_map(|(name, it)| Stored::weight(name.clone(), it, model.is_int8));
    let metadata = match &model.config.features {
        Features::Text(text) => Some(
            [(
                CHECKSUM.into(),
                checksum([text.vocabulary.pieces(), text.grams.pieces()]),
            )]
            .into(),
        ),
        _ => None,
    };
    tensors::stage(path, entries, metadata)
}

/// The model without its weights. Given `texts`, it has only their pieces.
pub(super) fn interpret(
    folder: Folder,
    texts: Option<&[String]>,
) -> Result<(Model, Option<Tables>)> {
    let mut model = folder.ours(CONFIG, decode_spec)?;
    let Features::Text(text) = &mut model.config.features else {
        return Ok((model, None));
    };
    let tables = folder.ours(VOCABULARY, |it| decode_vocabulary(it, text, texts))?;
    Ok((model, Some(tables)))
}

pub(super) fn load(folder: Folder, texts: Option<&[String]>) -> Result<Model> {
    let path = folder.path.join(WEIGHTS);
    let (model, table) = interpret(folder, texts)?;
    let read = |bytes: &[u8]| {
        let (_, layout) = SafeTensors::read_metadata(bytes)?;
        if let Some(Err(mismatch)) = table.as_ref().map(|it| it.check(&layout, folder)) {
            return Ok(Err(mismatch));
        }
        decode_weights(bytes, table.as_ref()).map(Ok)
    };
    let weights = as_ours(&path, folder.mapped(WEIGHTS, read))??;
    Ok(Model { weights, ..model })
}

fn checksum(lists: [&[Piece]; 2]) -> String {
    let mut hasher = Xxh3Default::new();
    lists
        .iter()
        .for_each(|it| hasher.update(bytemuck::cast_slice(it)));
    format!("{:016x}", hasher.digest())
}

/// Tables have only the rows that were picked.
fn decode_weights(bytes: &[u8], tables: Option<&Tables>) -> Result<Weights, Cause> {
    let (file, mut weights) = (SafeTensors::deserialize(bytes)?, Weights::new());
    for name in file
        .names()
        .into_iter()
        .filter(|it| !it.ends_with(int8::SCALE))
    {
        let array = tensors::weight(&file, name, tables.and_then(|it| it.picked(name)));
        let array = array
            .transpose()
            .map_err(|problem| format!("the tensor {name:?} {problem}"))?;
        weights.extend(array.map(|it| (name.into(), it)));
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
        is_int8: false,
    })
}

/// Gives `features` the pieces and grams that these texts have, or all.
fn decode_vocabulary(
    bytes: &[u8],
    features: &mut TextFeatures,
    texts: Option<&[String]>,
) -> Result<Tables, Cause> {
    let (hashes, grams) = match format_1::pieces(bytes) {
        Some(pieces) => (
            bytemuck::cast_vec::<_, [u8; 8]>(pieces?).into_flattened(),
            Vec::new(),
        ),
        None => {
            let Listing { hashes, grams } = serde_json::from_slice(bytes)?;
            (
                BASE64_STANDARD.decode(&*hashes)?,
                BASE64_STANDARD.decode(&*grams)?,
            )
        }
    };
    let [pieces, grams] = [&hashes, &grams]
        .map(|it| bytemuck::try_cast_slice(it).map_err(|_| "its last hash is cut"));
    let (pieces, grams, max_len) = (pieces?, grams?, features.max_len);
    let wanted_pieces = texts.map(|it| Vocabulary::of_texts(it, max_len.saturating_add(1)));
    let wanted_grams = texts.map(|it| grams::all_of(it, features.linear_len()));
    Ok(Tables {
        checksum: checksum([pieces, grams]),
        tables: [
            pick(EMBEDDING, pieces, wanted_pieces, &mut features.vocabulary)?,
            pick(LINEAR_TABLE, grams, wanted_grams, &mut features.grams)?,
        ],
    })
}

/// The first stays, so that there is a table.
fn pick(
    name: &'static str,
    all: &[Piece],
    wanted: Option<Vocabulary>,
    into: &mut Vocabulary,
) -> Result<Table, Cause> {
    let is_wanted = |row: &usize| {
        wanted
            .as_ref()
            .is_none_or(|it| it.row(&all[*row]).is_some())
    };
    let rows = Vec::from_iter((0..all.len()).filter(|row| *row == 0 || is_wanted(row)));
    *into = Vocabulary::new(rows.iter().map(|row| all[*row]), usize::MAX);
    if into.len() < rows.len() {
        return Err("a piece is listed twice".into());
    }
    Ok(Table {
        name,
        rows: all.len(),
        picked: wanted.map(|_| rows),
    })
}
