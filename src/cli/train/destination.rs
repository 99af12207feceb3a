//! The folder that a run's model goes to.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use wgpu_attn::model::Model;

use super::Options;

/// A folder that can be written. If it was made for this run and stays empty, it is removed again.
pub(super) struct Destination {
    pub path: PathBuf,
    is_new: bool,
}

impl Destination {
    pub fn claim(options: &Options) -> Result<Self> {
        let Some(path) = &options.out else {
            let stem = options.data.as_deref().and_then(Path::file_stem);
            return Self::numbered(&stem.map_or("max-index".into(), |stem| stem.to_string_lossy()));
        };
        let taken = Model::FILES.iter().find(|name| path.join(name).exists());
        ensure!(
            taken.is_none() || options.overwrite,
            "{} already has a model; choose another --out, or replace it with --overwrite",
            path.display()
        );
        let destination = Self {
            path: path.clone(),
            is_new: !path.exists(),
        };
        let probe = path.join(".wgpu-attn-probe");
        (fs::create_dir_all(path).and_then(|()| fs::write(&probe, "")))
            .and_then(|()| fs::remove_file(&probe))
            .with_context(|| format!("--out {} cannot be written", path.display()))?;
        Ok(destination)
    }

    /// The first of `STEM-model`, `STEM-model-2` and so on that is not there yet.
    fn numbered(stem: &str) -> Result<Self> {
        let mut path = PathBuf::from(format!("{stem}-model"));
        for number in 2.. {
            match fs::create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    path = format!("{stem}-model-{number}").into()
                }
                made => {
                    made.with_context(|| {
                        format!(
                            "{} cannot be made; choose a folder with --out",
                            path.display()
                        )
                    })?;
                    break;
                }
            }
        }
        Ok(Self { path, is_new: true })
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_new {
            // This fails, as it should, once the folder holds anything.
            let _ = fs::remove_dir(&self.path);
        }
    }
}
