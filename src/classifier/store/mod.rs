//! Models as folders, and runs as checkpoints. `docs/model-folder.md` describes the files.

mod checkpoint;
mod folder;
mod format_1;
mod held;
mod int8;
mod replacement;
mod spec;
mod staged;
mod tensors;
pub(crate) mod transformers;

use std::path::Path;

pub use checkpoint::Checkpoint;
#[cfg(not(target_family = "wasm"))]
pub(crate) use tensors::mapped;
pub(crate) use {
    checkpoint::Start,
    folder::{Files, Folder},
    replacement::finish as finish_saving,
    staged::{Staged, is_out_of_room, unwritable},
};

use super::encoders::{Architecture, Features};
use super::model::Model;
use crate::{Error, Result};

type Cause = Box<dyn std::error::Error>;

const FORMAT_VERSION: u32 = 2;
pub(crate) const CONFIG: &str = "config.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";

impl Model {
    /// The names of all files that [`Self::save`] may write.
    pub const FILES: [&str; 5] = [
        CONFIG,
        WEIGHTS,
        spec::VOCABULARY,
        transformers::FILES[2],
        transformers::FILES[3],
    ];

    /// Those of [`Self::FILES`] that belong to a model that was saved in a folder. Without one, or
    /// with one that another program wrote, there are none.
    pub fn files_in(folder: &Path) -> &'static [&'static str] {
        files_of(Folder::at(folder))
    }

    /// Writes the model's files into a folder, replacing those of the same names.
    ///
    /// However that fails, and wherever the process is killed, [`Self::load`] then finds the model that
    /// was there or this one, whole.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let stage_weights = |next: &Path| self.weights_file(&next.join(WEIGHTS));
        replacement::replace(folder, &self.describe()?, stage_weights)
    }

    fn weights_file<W: held::Written>(&self, path: &Path) -> Result<W> {
        for (name, array) in &self.weights {
            let blame = |problem| Error::Invalid(format!("the tensor {name:?} {problem}"));
            tensors::check_finite(array).map_err(blame)?;
        }
        match &self.config.architecture {
            Architecture::Pretrained(encoder) => transformers::stage_weights(path, self, encoder),
            _ => spec::stage_weights(path, self),
        }
    }

    /// Reads what [`Self::save`] wrote, or a BERT-family classifier that `transformers` saved.
    pub fn load(folder: &Path) -> Result<Self> {
        Self::read_folder(Folder::at(folder), None)?.with_head(folder)
    }

    /// Like [`Self::load`], but also takes a pretrained encoder without a head. That has no labels
    /// until it is [adapted](Self::adapted). As it is for training, an int8 model becomes one in f32.
    pub fn load_base(folder: &Path) -> Result<Self> {
        Ok(Self {
            is_int8: false,
            ..Self::read_folder(Folder::at(folder), None)?
        })
    }

    /// Reads only as much of a model as these texts need, which is quick however large its
    /// vocabulary is. The result is right for no other text.
    pub fn load_for(folder: &Path, texts: &[String]) -> Result<Self> {
        Self::read_folder(Folder::at(folder), Some(texts))?.with_head(folder)
    }

    fn with_head(self, folder: &Path) -> Result<Self> {
        let problem = "it has no head that gives a text labels or a number; fine-tune it first, by training with `from`";
        match self.config.labels.0.is_empty() {
            true => Err(Error::file(folder, problem)),
            false => Ok(self),
        }
    }

    fn read_folder(folder: Folder, texts: Option<&[String]>) -> Result<Self> {
        let model = match is_for_transformers(folder)? {
            true => transformers::load(folder)?,
            false => spec::load(folder, texts)?,
        };
        let is_int8 = int8::is_marked(folder);
        Ok(Self { is_int8, ..model })
    }

    /// All its files but the weights.
    fn describe(&self) -> Result<Files> {
        self.config.encoder()?;
        let files = match (&self.config.architecture, &self.config.features) {
            (Architecture::Pretrained(encoder), Features::Subwords(features)) => {
                transformers::describe(self, encoder, features)
            }
            _ => spec::describe(self),
        };
        let files = files.and_then(|mut files| match self.is_int8 {
            true => int8::mark(&mut files).map(|()| files),
            false => Ok(files),
        });
        files.map_err(|cause| Error::Invalid(format!("the model cannot be described: {cause}")))
    }

    /// The reverse of [`Self::describe`].
    fn interpret(folder: Folder) -> Result<Self> {
        match is_for_transformers(folder)? {
            true => transformers::interpret(folder),
            false => Ok(spec::interpret(folder, None)?.0),
        }
    }
}

/// The files of a model of ours, by its configuration alone.
fn files_of(folder: Folder) -> &'static [&'static str] {
    match folder
        .ours(CONFIG, spec::decode_spec)
        .map(|model| model.config.features)
    {
        Ok(Features::Text(_)) => &[CONFIG, WEIGHTS, spec::VOCABULARY],
        Ok(_) => &[CONFIG, WEIGHTS],
        Err(_) if transformers::describes(folder) && version(folder).is_ok() => {
            &transformers::FILES
        }
        Err(_) => &[],
    }
}

/// What `config.json` has in every format, unless `transformers` wrote it.
fn version(folder: Folder) -> Result<u32> {
    #[derive(serde::Deserialize)]
    struct Header {
        format_version: u32,
    }
    folder.ours(CONFIG, |bytes| {
        Ok(serde_json::from_slice::<Header>(bytes)?.format_version)
    })
}

/// Which of the two layouts a folder has. It refuses a format that is yet to come.
fn is_for_transformers(folder: Folder) -> Result<bool> {
    if !folder.has(CONFIG) {
        let problem = format!(
            "there is no {CONFIG} here; name the folder of a finished run, or a model on the Hugging Face Hub as OWNER/NAME"
        );
        return Err(Error::file(folder.path, problem));
    }
    let is_theirs = transformers::describes(folder);
    match version(folder) {
        Ok(1..=int8::FORMAT_VERSION) => Ok(is_theirs),
        Ok(version) => Err(folder.blame(
            CONFIG,
            format!("its format is version {version}, and this wgpu-attn reads up to {}; use a newer wgpu-attn", int8::FORMAT_VERSION),
        )),
        Err(_) if is_theirs => Ok(true),
        Err(error) => Err(error),
    }
}
