//! All that a run needs to go on, in one file.

use std::path::{Path, PathBuf};

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use super::{Examples, History, Run};
use crate::model::storage::{Cause, Staged, decode_tensors, read};
use crate::{Error, Result, Weights};

/// The key of the [`Header`] among the file's metadata. A new layout takes a new key.
const HEADER: &str = "wgpu-attn checkpoint 1";
/// Stands before the names of the best epoch's tensors.
const BEST: &str = "best.";

#[derive(Debug, Serialize, Deserialize)]
struct Header {
    steps_done: usize,
    history: History,
    settings: u32,
    data: u32,
    command: Vec<String>,
}

/// A saved [`Run`]. On the same device, one that is restored ends with the bits of an unbroken one.
#[derive(Debug)]
pub struct Checkpoint {
    path: PathBuf,
    header: Header,
    tensors: Weights,
}

impl Checkpoint {
    /// Reads what [`Run::save`] wrote.
    pub fn load(path: &Path) -> Result<Self> {
        read(path, |bytes| {
            let (_, file) = SafeTensors::read_metadata(bytes)?;
            let header = file.metadata().as_ref().and_then(|it| it.get(HEADER));
            let header = header.ok_or(Cause::from("it is no checkpoint of this version"))?;
            Ok(Self {
                path: path.into(),
                header: serde_json::from_str(header)?,
                tensors: decode_tensors(bytes, None)?,
            })
        })
    }

    /// Deletes a checkpoint that is no longer needed, and any half-written one, as far as it can.
    pub fn discard(path: &Path) {
        let _ = std::fs::remove_file(Staged::partial_of(path));
        let _ = std::fs::remove_file(path);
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
        self.pause().await?;
        let state = self.trainer.network.session.state().await?;
        let header = Header {
            steps_done: self.trainer.steps_done,
            history: self.history.clone(),
            settings: self.settings_checksum(),
            data: self.data_checksum(),
            command: command.into(),
        };
        let header = serde_json::to_string(&header).map_err(|cause| Error::file(path, cause))?;
        let tensors = [("", &state), (BEST, &self.best_weights)]
            .into_iter()
            .flat_map(|(prefix, tensors)| {
                (tensors.iter()).map(move |(name, array)| (format!("{prefix}{name}"), array))
            });
        Staged::tensors(path, tensors, Some([(HEADER.into(), header)].into()))?.commit()
    }

    /// Goes on from a checkpoint. It refuses that of a run with other settings or examples.
    pub fn restore(&mut self, checkpoint: Checkpoint) -> Result<()> {
        let Checkpoint {
            path,
            header,
            mut tensors,
        } = checkpoint;
        let changed = match (
            header.data == self.data_checksum(),
            header.settings == self.settings_checksum(),
        ) {
            (true, true) => None,
            (true, false) => Some("the settings have"),
            (false, true) => Some("the data has"),
            (false, false) => Some("the data or the settings have"),
        };
        if let Some(what) = changed {
            let problem = format!(
                "{what} changed since this checkpoint; resume with those of the first run, or start again"
            );
            return Err(Error::file(path, problem));
        }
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

    fn settings_checksum(&self) -> u32 {
        let settings = (self.trainer.recipe, self.trainer.config.architecture);
        crc32fast::hash(format!("{settings:?}").as_bytes())
    }

    fn data_checksum(&self) -> u32 {
        let (config, mut checksum) = (&self.trainer.config, crc32fast::Hasher::new());
        checksum.update(
            serde_json::json!([config.labels, config.features])
                .to_string()
                .as_bytes(),
        );
        if let Examples::Fixed(data) = &self.trainer.examples {
            data.add_to(&mut checksum);
        }
        self.validation
            .iter()
            .for_each(|data| data.add_to(&mut checksum));
        checksum.finalize()
    }
}
