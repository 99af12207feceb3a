//! The folder that a run's checkpoint and model go to.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::classifier::model::Model;
use crate::error::ensure;
use crate::{Error, Result};

const CHECKPOINT: &str = "wgpu-attn.checkpoint";
const LOCK: &str = ".wgpu-attn-lock";

/// A folder that one run alone may write, and where it can replace nothing unasked. If it was made for
/// the run and stays empty, it is removed again.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    pub(super) resumes: bool,
    is_new: bool,
    _lock: File,
}

/// What a run may do with an earlier one in its [`Destination`]. By default that is refused.
#[derive(Debug, Clone, Copy, Default)]
pub struct Earlier {
    /// Replace its model or its checkpoint.
    pub overwrite: bool,
    /// Go on from its checkpoint.
    pub resume: bool,
}

impl Destination {
    /// Takes this folder, and makes it if need be.
    pub fn claim(out: &Path, earlier: Earlier) -> Result<Self> {
        Self::lock(out.into(), !out.exists(), earlier)
    }

    /// Makes the first of `STEM-model`, `STEM-model-2` and so on that is not there yet.
    pub fn numbered(stem: &str) -> Result<Self> {
        let mut path = PathBuf::from(format!("{stem}-model"));
        for number in 2.. {
            match fs::create_dir(&path) {
                Ok(()) => break,
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                    path = format!("{stem}-model-{number}").into()
                }
                Err(cause) => {
                    return Err(Error::file(
                        path,
                        format!("cannot be made: {cause}; choose a folder with `out`"),
                    ));
                }
            }
        }
        Self::lock(path, true, Earlier::default())
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where an unfinished run has its checkpoint.
    pub fn checkpoint(&self) -> PathBuf {
        self.path.join(CHECKPOINT)
    }

    fn lock(path: PathBuf, is_new: bool, earlier: Earlier) -> Result<Self> {
        let shown = path.display();
        let lock = fs::create_dir_all(&path).and_then(|()| File::create(path.join(LOCK)));
        let lock = lock.map_err(|cause| {
            Error::Invalid(format!(
                "`out` {shown} cannot be written, so choose another folder: {cause}"
            ))
        })?;
        // Some network file systems have no locks, which is no reason to refuse.
        ensure!(
            !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)),
            "another run is training into {shown}; wait for it, or choose another `out`"
        );
        let destination = Self {
            path,
            resumes: earlier.resume,
            is_new,
            _lock: lock,
        };
        destination.check_nothing_is_lost(earlier)?;
        Ok(destination)
    }

    fn check_nothing_is_lost(&self, earlier: Earlier) -> Result<()> {
        let (ours, has_run) = (Model::files_in(&self.path), self.checkpoint().exists());
        // A run that was killed while it saved its model has written some files, but not the first.
        let was_cut_short = has_run && !self.path.join(Model::FILES[0]).exists();
        for name in Model::FILES {
            self.check_replaceable(name, was_cut_short || ours.contains(&name))?;
        }
        let problem = match (has_run, !ours.is_empty()) {
            _ if earlier.overwrite => return Ok(()),
            (true, _) if earlier.resume => return Ok(()),
            (false, false) => return Ok(()),
            (true, _) => {
                "has an unfinished run; go on with `resume`, or start again with `overwrite`"
            }
            (false, true) if earlier.resume => {
                "has a finished model and nothing to resume; train it further with `from`, or replace it with `overwrite`"
            }
            (false, true) => {
                "already has a model; choose another `out`, or replace it with `overwrite`"
            }
        };
        Err(Error::Invalid(format!("{} {problem}", self.path.display())))
    }

    /// Refuses the folder if it has a file of this name that an earlier run did not write.
    pub fn check_replaceable(&self, name: &str, is_ours: bool) -> Result<()> {
        let file = self.path.join(name);
        ensure!(
            is_ours || file.symlink_metadata().is_err(),
            "{} is not part of a wgpu-attn model, and training would replace it; move it, or choose another `out`",
            file.display()
        );
        Ok(())
    }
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
