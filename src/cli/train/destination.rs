//! The folder that a run's checkpoint, model and report go to.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use wgpu_attn::model::Model;

use super::Options;
use crate::cli::report;

const CHECKPOINT: &str = "wgpu-attn.checkpoint";
const LOCK: &str = ".wgpu-attn-lock";

/// A folder that this run alone may write. If it was made for the run and stays empty, it is
/// removed again.
pub(super) struct Destination {
    pub path: PathBuf,
    is_new: bool,
    _lock: File,
}

impl Destination {
    pub fn claim(options: &Options) -> Result<Self> {
        let (path, is_new) = match &options.out {
            Some(path) => (path.clone(), !path.exists()),
            None => {
                let stem = options.data.as_deref().and_then(Path::file_stem);
                (
                    numbered(&stem.map_or("max-index".into(), |stem| stem.to_string_lossy()))?,
                    true,
                )
            }
        };
        let shown = path.display();
        let lock = (fs::create_dir_all(&path).and_then(|()| File::create(path.join(LOCK))))
            .with_context(|| {
                format!("--out {shown} cannot be written, so choose another folder")
            })?;
        // Some network file systems have no locks, which is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another run is training into {shown}; wait for it, or choose another --out");
        }
        let destination = Self {
            path,
            is_new,
            _lock: lock,
        };
        destination.check_nothing_is_lost(options)?;
        Ok(destination)
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.path.join(CHECKPOINT)
    }

    pub fn report(&self) -> PathBuf {
        self.path.join(report::FILE)
    }

    fn check_nothing_is_lost(&self, options: &Options) -> Result<()> {
        let (ours, has_run) = (Model::files_in(&self.path), self.checkpoint().exists());
        let has_model = !ours.is_empty();
        // A run that was killed while it saved its model has written some files, but not the first.
        let was_cut_short = has_run && !self.path.join(Model::FILES[0]).exists();
        let model_files =
            Model::FILES.map(|name| (self.path.join(name), was_cut_short || ours.contains(&name)));
        let report = (self.report(), report::is_ours(&self.report()));
        for (file, is_ours) in model_files.into_iter().chain([report]) {
            ensure!(
                is_ours || file.symlink_metadata().is_err(),
                "{} is not part of a wgpu-attn model, and training would replace it; move it, or choose another --out",
                file.display()
            );
        }
        let shown = self.path.display();
        match (has_run, has_model) {
            _ if options.overwrite => Ok(()),
            (true, _) if options.resume => Ok(()),
            (true, _) => bail!(
                "{shown} has an unfinished run; go on with --resume, or start again with --overwrite"
            ),
            (false, true) if options.resume => {
                bail!(
                    "{shown} has a finished model and nothing to resume; train it further with --from, or replace it with --overwrite"
                )
            }
            (false, true) => bail!(
                "{shown} already has a model; choose another --out, or replace it with --overwrite"
            ),
            (false, false) => Ok(()),
        }
    }
}

/// Makes the first of `STEM-model`, `STEM-model-2` and so on that is not there yet.
fn numbered(stem: &str) -> Result<PathBuf> {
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
    Ok(path)
}

impl Drop for Destination {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path.join(LOCK));
        if self.is_new {
            // This fails, as it should, once the folder holds anything.
            let _ = fs::remove_dir(&self.path);
        }
    }
}
