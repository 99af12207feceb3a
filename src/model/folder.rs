//! A model as a folder of files. `docs/model-folder.md` describes them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::storage::{Cause, Staged, decode_tensors, read, unwritable};
use super::{Columns, Config, EMBEDDING, Model, pretrained};
use crate::data::{Features, Vocabulary};
use crate::error::ensure;
use crate::{Error, Result, Weights};

pub(super) const FORMAT_VERSION: u32 = 1;
pub(super) const CONFIG: &str = "config.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
const VOCABULARY: &str = "vocabulary.json";

/// What `config.json` has in every version, unless `transformers` wrote it.
#[derive(Deserialize)]
struct Header {
    format_version: u32,
}

#[derive(Serialize, Deserialize)]
struct ConfigFile<'a> {
    format_version: u32,
    #[serde(flatten)]
    config: Cow<'a, Config>,
    temperature: Option<f64>,
    #[serde(default)]
    columns: Columns,
}

/// An entry of the vocabulary, which is copied only if it is needed.
#[derive(Deserialize)]
struct Piece<'a>(#[serde(borrow)] Cow<'a, str>);

impl Model {
    /// The names of all files that [`Self::save`] may write.
    pub const FILES: [&str; 5] = [
        CONFIG,
        WEIGHTS,
        VOCABULARY,
        pretrained::FILES[2],
        pretrained::FILES[3],
    ];

    /// Those of [`Self::FILES`] that belong to a model that was saved in a folder. Without one, or
    /// with one that another program wrote, there are none.
    pub fn files_in(folder: &Path) -> &'static [&'static str] {
        let config = read(&folder.join(CONFIG), decode_config);
        match config.map(|model| model.config.features) {
            Ok(Features::Text(_)) => &[CONFIG, WEIGHTS, VOCABULARY],
            Ok(_) => &[CONFIG, WEIGHTS],
            Err(_) if pretrained::describes(folder) && version(folder).is_ok() => {
                &pretrained::FILES
            }
            Err(_) => &[],
        }
    }

    /// Writes the model's files into a folder, replacing those of the same names.
    ///
    /// If writing fails, a model that was there is untouched. The files of two models are never
    /// taken for one.
    pub fn save(&self, folder: &Path) -> Result<()> {
        check_finite(&self.weights)?;
        fs::create_dir_all(folder).map_err(|cause| unwritable(folder, cause))?;
        let files = match self.config.pretrained()? {
            Some(parts) => pretrained::stage(folder, self, parts)?,
            None => self.stage(folder)?,
        };

        // The configuration goes first, and comes back last.
        for name in Self::files_in(folder) {
            let old = folder.join(name);
            match fs::remove_file(&old) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(unwritable(&old, cause));
                }
                _ => {}
            }
        }
        files.into_iter().try_for_each(Staged::commit)
    }

    /// The files of a built-in model. The configuration is the last.
    fn stage(&self, folder: &Path) -> Result<Vec<Staged>> {
        let stage = |name, json| Staged::new(&folder.join(name), json);
        let tensors = self.weights.iter().map(|(name, it)| (name.clone(), it));
        let mut files = vec![Staged::tensors(&folder.join(WEIGHTS), tensors, None)?];
        if let Features::Text(text) = &self.config.features {
            files.push(stage(
                VOCABULARY,
                serde_json::to_vec(&text.vocabulary.pieces()),
            )?);
        }
        let config = ConfigFile {
            format_version: FORMAT_VERSION,
            config: Cow::Borrowed(&self.config),
            temperature: Some(self.temperature),
            columns: self.columns.clone(),
        };
        files.push(stage(CONFIG, serde_json::to_vec_pretty(&config))?);
        Ok(files)
    }

    /// Reads what [`Self::save`] wrote, or a BERT-family classifier that `transformers` saved.
    pub fn load(folder: &Path) -> Result<Self> {
        Self::read_folder(folder, None)?.with_head(folder)
    }

    /// Like [`Self::load`], but also takes a pretrained encoder without a classification head. That
    /// has no labels until it is [adapted](Self::adapted).
    pub fn load_base(folder: &Path) -> Result<Self> {
        Self::read_folder(folder, None)
    }

    /// Reads only as much of a model as these texts need, which is quick however large its
    /// vocabulary is. The result is right for no other text.
    pub fn load_for(folder: &Path, texts: &[String]) -> Result<Self> {
        Self::read_folder(folder, Some(texts))?.with_head(folder)
    }

    fn with_head(self, folder: &Path) -> Result<Self> {
        let problem = "it has no head that gives a text one label; fine-tune it first, with `wgpu-attn train DATA --from`";
        match self.config.labels.0.is_empty() {
            true => Err(Error::file(folder, problem)),
            false => Ok(self),
        }
    }

    fn read_folder(folder: &Path, texts: Option<&[String]>) -> Result<Self> {
        if pretrained::describes(folder) {
            version(folder).map_or(Ok(()), |_| check_version(folder))?;
            return pretrained::load(folder);
        }
        check_version(folder)?;
        let mut model = read(&folder.join(CONFIG), decode_config)?;
        let mut rows = None;
        if let Features::Text(text) = &mut model.config.features {
            let wanted = texts.map(|texts| Vocabulary::of_texts(texts, text.max_len));
            let (kept, vocabulary) = read(&folder.join(VOCABULARY), |bytes| {
                decode_vocabulary(bytes, wanted.as_ref())
            })?;
            (rows, text.vocabulary) = (wanted.map(|_| kept), vocabulary);
        }
        model.weights = read(&folder.join(WEIGHTS), |bytes| {
            let weights = decode_tensors(bytes, rows.as_deref().map(|rows| (EMBEDDING, rows)))?;
            check_finite(&weights)?;
            Ok(weights)
        })?;
        Ok(model)
    }
}

fn check_finite(weights: &Weights) -> Result<()> {
    for (name, array) in weights {
        ensure!(
            array.values.iter().all(|it| it.is_finite()),
            "the tensor {name:?} holds NaN or infinity"
        );
    }
    Ok(())
}

fn version(folder: &Path) -> Result<u32> {
    read(&folder.join(CONFIG), |bytes| {
        Ok(serde_json::from_slice::<Header>(bytes)?.format_version)
    })
}

fn check_version(folder: &Path) -> Result<()> {
    if !folder.join(CONFIG).exists() {
        let problem = format!(
            "there is no {CONFIG} here; name the folder of a finished `wgpu-attn train`, or a model on the Hugging Face Hub as OWNER/NAME"
        );
        return Err(Error::file(folder, problem));
    }
    match version(folder)? {
        FORMAT_VERSION => Ok(()),
        version => Err(Error::file(
            folder.join(CONFIG),
            format!(
                "its format is version {version}, and this wgpu-attn reads {FORMAT_VERSION}; use a newer wgpu-attn"
            ),
        )),
    }
}

/// The model without its weights and vocabulary.
fn decode_config(bytes: &[u8]) -> Result<Model, Cause> {
    let file: ConfigFile = serde_json::from_slice(bytes)?;
    let (labels, temperature) = (&file.config.labels.0, file.temperature.unwrap_or(1.0));
    file.config.features.check()?;
    if labels.len() < 2 || BTreeSet::from_iter(labels).len() < labels.len() {
        return Err("it needs at least 2 labels, all different".into());
    }
    if temperature <= 0.0 {
        return Err("the temperature must be above 0".into());
    }
    Ok(Model {
        temperature,
        columns: file.columns,
        ..Model::new(file.config.into_owned(), Weights::new())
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
