//! All that a run needs to go on, in one file: its model as a folder describes one, its recipe, and its state.

use std::path::{Path, PathBuf};

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use super::folder::as_ours;
use super::tensors::{self, Stored};
use super::{Cause, Files, Folder, Staged, format_1};
use crate::classifier::encoders::Architecture;
use crate::classifier::model::Model;
use crate::classifier::recipe::Recipe;
use crate::classifier::train::{Examples, History, Run};
use crate::{Error, Result, Weights};

/// The key of the [`Header`] among the file's metadata, by format. A new layout takes a new key.
const HEADERS: [&str; 2] = ["wgpu-attn checkpoint 1", "wgpu-attn checkpoint 2"];
/// Stands before the names of the best epoch's tensors.
const BEST: &str = "best.";
/// Stands before the names of the files that are held as tensors of bytes.
const FILE: &str = "file.";

#[derive(Debug, Serialize, Deserialize)]
struct Header {
    steps_done: usize,
    history: History,
    /// A checksum of the examples.
    data: u32,
    command: Vec<String>,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Settings {
    /// With how a pretrained encoder learns, which its files do not say.
    Resolved {
        recipe: Recipe,
        frozen: Option<usize>,
        has_new_head: bool,
        /// Where it is left out, a new head on a mean layer is fitted first, and no other.
        fits_head_first: Option<bool>,
    },
    /// Format 1 had only a checksum.
    Checksum { settings: u32 },
}

/// What a run began with. The model has no weights.
#[derive(Debug, Clone)]
pub(crate) struct Start {
    pub model: Model,
    pub recipe: Recipe,
}

/// A saved [`Run`]. On the same device, one that is restored ends with the bits of an unbroken one.
#[derive(Debug)]
pub struct Checkpoint {
    pub(crate) path: PathBuf,
    header: Header,
    tensors: Weights,
    /// The model's, and any of the caller's.
    pub(crate) files: Files,
    /// Format 1 has none.
    pub(crate) start: Option<Start>,
}

impl Checkpoint {
    /// Reads what [`Run::save`] wrote.
    pub fn load(path: &Path) -> Result<Self> {
        as_ours(
            path,
            tensors::mapped(path, |bytes| Self::decode(path, bytes)),
        )
    }

    fn decode(path: &Path, bytes: &[u8]) -> Result<Self, Cause> {
        let (_, layout) = SafeTensors::read_metadata(bytes)?;
        let header = HEADERS
            .iter()
            .find_map(|key| layout.metadata().as_ref()?.get(*key));
        let mut header: Header =
            serde_json::from_str(header.ok_or("it is no checkpoint of a known format")?)?;
        let (mut tensors, mut files) = (Weights::new(), Files::new());
        for (name, view) in SafeTensors::deserialize(bytes)?.tensors() {
            match name.strip_prefix(FILE) {
                Some(name) => drop(files.insert(name.into(), view.data().into())),
                None => drop(tensors.insert(name, tensors::decode(&view, None)?)),
            }
        }
        let start = match header.settings {
            Settings::Resolved {
                recipe,
                frozen,
                has_new_head,
                fits_head_first,
            } => {
                let mut model = Model::interpret(Folder {
                    path,
                    held: Some(&files),
                })?;
                if let Architecture::Pretrained(encoder) = &mut model.config.architecture {
                    (encoder.frozen, encoder.has_new_head) = (frozen, has_new_head);
                    encoder.fits_head_first =
                        fits_head_first.unwrap_or(has_new_head && encoder.has_mean_layer());
                }
                Some(Start { model, recipe })
            }
            Settings::Checksum { .. } => {
                header
                    .history
                    .validation
                    .iter_mut()
                    .for_each(|it| it.score = Some(it.accuracy));
                None
            }
        };
        Ok(Self {
            path: path.into(),
            header,
            tensors,
            files,
            start,
        })
    }

    /// Deletes a checkpoint that is no longer needed, and any half-written one, as far as it can.
    pub fn discard(path: &Path) {
        let _ = std::fs::remove_file(Staged::partial_of(path));
        let _ = std::fs::remove_file(path);
    }

    /// `what` is such as "the data has".
    pub(crate) fn refuse(&self, what: &str) -> Error {
        let problem = format!(
            "{what} changed since this checkpoint; resume with those of the first run, or start again"
        );
        Error::file(&self.path, problem)
    }

    /// What [`Run::save`] was told about how the run was started.
    pub fn command(&self) -> &[String] {
        &self.header.command
    }
}

impl Run {
    /// Writes a checkpoint. If that fails, or training has diverged, the earlier one is untouched.
    /// `command` is the caller's own record of how the run was started.
    pub async fn save(&mut self, path: &Path, command: &[String]) -> Result<()> {
        self.save_with(path, command, &Files::new()).await
    }

    /// Like [`Self::save`], with files of the caller's.
    pub(crate) async fn save_with(
        &mut self,
        path: &Path,
        command: &[String],
        own: &Files,
    ) -> Result<()> {
        self.pause().await?;
        let state = self.trainer.network.session.state().await?;
        let model = &self.trainer.network.model;
        let (frozen, has_new_head, fits_head_first) = match model.config.architecture {
            Architecture::Pretrained(it) => (it.frozen, it.has_new_head, Some(it.fits_head_first)),
            _ => (None, false, None),
        };
        let header = Header {
            steps_done: self.trainer.steps_done,
            history: self.history.clone(),
            data: self.data_checksum(""),
            command: command.into(),
            settings: Settings::Resolved {
                recipe: self.trainer.recipe,
                frozen,
                has_new_head,
                fits_head_first,
            },
        };
        let header = serde_json::to_string(&header).map_err(|cause| Error::file(path, cause))?;
        let arrays = [("", &state), (BEST, &self.best_weights)]
            .into_iter()
            .flat_map(|(prefix, tensors)| {
                (tensors.iter())
                    .map(move |(name, array)| Stored::array(format!("{prefix}{name}"), array))
            });
        let described = model.describe()?;
        let files = (described.iter().chain(own))
            .map(|(name, bytes)| Stored::bytes(format!("{FILE}{name}"), bytes));
        tensors::stage::<Staged>(
            path,
            arrays.chain(files),
            Some([(HEADERS[1].into(), header)].into()),
        )?
        .commit()
    }

    /// Goes on from a checkpoint. It refuses that of a run with other settings or examples.
    pub fn restore(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let changed = match self.matches(&checkpoint) {
            [true, true] => None,
            [true, false] => Some("the settings have"),
            [false, true] => Some("the data has"),
            [false, false] => Some("the data or the settings have"),
        };
        if let Some(what) = changed {
            return Err(checkpoint.refuse(what));
        }
        let Checkpoint {
            path,
            header,
            mut tensors,
            ..
        } = checkpoint;
        let best = tensors.extract_if(.., |name, _| name.starts_with(BEST));
        let best = best
            .map(|(name, array)| (name[BEST.len()..].into(), array))
            .collect();
        let restored = self.trainer.network.session.restore(tensors);
        restored.map_err(|cause| Error::file(path, cause))?;
        (self.trainer.steps_done, self.history, self.best_weights) =
            (header.steps_done, header.history, best);
        Ok(())
    }

    /// Whether a checkpoint has the same data, and the same settings.
    fn matches(&self, checkpoint: &Checkpoint) -> [bool; 2] {
        let (header, config, recipe) = (
            &checkpoint.header,
            &self.trainer.network.model.config,
            self.trainer.recipe,
        );
        let Some(start) = &checkpoint.start else {
            let checksum = format_1::settings_checksum(recipe, config.architecture);
            return [
                header.data == self.data_checksum(&format_1::data_prefix(config)),
                matches!(header.settings, Settings::Checksum { settings } if settings == checksum),
            ];
        };
        let first = &start.model.config;
        [
            header.data == self.data_checksum("")
                && (&first.features, &first.labels) == (&config.features, &config.labels),
            (start.recipe, first.architecture) == (recipe, config.architecture),
        ]
    }

    fn data_checksum(&self, prefix: &str) -> u32 {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(prefix.as_bytes());
        if let Examples::Fixed(data) = &self.trainer.examples {
            data.add_to(&mut checksum);
        }
        self.validation
            .iter()
            .for_each(|data| data.add_to(&mut checksum));
        checksum.finalize()
    }
}
