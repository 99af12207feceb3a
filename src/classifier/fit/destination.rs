//! The folder that a run's checkpoint and model go to.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::classifier::model::Model;
use crate::classifier::store::{finish_saving, unwritable};
use crate::error::ensure;
use crate::{Error, Result};

const CHECKPOINT: &str = "wgpu-attn.checkpoint";
/// The checkpoint of a run that is being overwritten, until the new run has proved able to start.
const SET_ASIDE: &str = ".wgpu-attn-set-aside";
const LOCK: &str = ".wgpu-attn-lock";

/// A folder that one run alone may write, and where it can replace nothing unasked. If it was made for
/// the run and stays empty, it is removed again.
#[derive(Debug)]
pub struct Destination {
    path: PathBuf,
    pub(super) resumes: bool,
    /// The folders that were made for it, from the innermost.
    made: Vec<PathBuf>,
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
        let made = out.ancestors().take_while(|it| !it.exists());
        Self::lock(out.into(), made.map(PathBuf::from).collect(), earlier)
    }

    /// Makes the first of `STEM-model`, `STEM-model-2` and so on that is not there yet.
    pub fn numbered(stem: impl AsRef<Path>) -> Result<Self> {
        let ending_in = |ending: &str| {
            let mut path = stem.as_ref().to_owned();
            path.as_mut_os_string().push(ending);
            path
        };
        let mut path = ending_in("-model");
        for number in 2.. {
            match fs::create_dir(&path) {
                Ok(()) => break,
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                    path = ending_in(&format!("-model-{number}"))
                }
                Err(cause) => {
                    return Err(Error::file(
                        path,
                        format!("cannot be made: {cause}; choose a folder with `out`"),
                    ));
                }
            }
        }
        Self::lock(path.clone(), vec![path], Earlier::default())
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where an unfinished run has its checkpoint.
    pub fn checkpoint(&self) -> PathBuf {
        self.path.join(CHECKPOINT)
    }

    /// Whether a run may write this file.
    pub fn writes(&self, file: &Path) -> bool {
        let real = |path: &Path| fs::canonicalize(Path::new(".").join(path)).ok();
        let mut names = Model::FILES.into_iter().chain([CHECKPOINT, LOCK]);
        names.any(|name| file.ends_with(name)) && file.parent().and_then(real) == real(&self.path)
    }

    /// Saves a model there, in place of an earlier one and of its checkpoint.
    pub fn save(&self, model: &Model) -> Result<()> {
        model.save(&self.path)?;
        self.give_up_earlier_run();
        Ok(())
    }

    /// From now on the checkpoint that was set aside does not come back.
    pub(super) fn give_up_earlier_run(&self) {
        let _ = fs::remove_file(self.path.join(SET_ASIDE));
    }

    fn lock(path: PathBuf, made: Vec<PathBuf>, earlier: Earlier) -> Result<Self> {
        let shown = path.display();
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        let lock = fs::create_dir_all(&path).and_then(|()| options.open(path.join(LOCK)));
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
            made,
            _lock: lock,
        };
        // What a run that was killed has left.
        destination.give_up_earlier_run();
        finish_saving(&destination.path)?;

        destination.check_nothing_is_lost(earlier)?;
        let checkpoint = destination.checkpoint();
        if earlier.overwrite && !earlier.resume && checkpoint.exists() {
            // At once, so that after a kill there is no old run to be resumed in place of this one.
            fs::rename(&checkpoint, destination.path.join(SET_ASIDE))
                .map_err(|cause| unwritable(&checkpoint, cause))?;
        }
        Ok(destination)
    }

    fn check_nothing_is_lost(&self, earlier: Earlier) -> Result<()> {
        let (ours, has_run) = (Model::files_in(&self.path), self.checkpoint().exists());
        for file in Model::FILES.into_iter().filter(|it| !ours.contains(it)) {
            let file = self.path.join(file);
            ensure!(
                file.symlink_metadata().is_err(),
                "{} is not part of a wgpu-attn model, and saving one would replace it; move it, or choose another `out`",
                file.display()
            );
        }
        let problem = match (has_run, !ours.is_empty()) {
            _ if earlier.overwrite => return Ok(()),
            (true, _) if earlier.resume => return Ok(()),
            (false, false) => return Ok(()),
            (true, _) => {
                "has an unfinished run; train on with `resume`, or replace it with `overwrite`"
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
}

impl Drop for Destination {
    fn drop(&mut self) {
        let _ = fs::rename(self.path.join(SET_ASIDE), self.checkpoint());
        let _ = fs::remove_file(self.path.join(LOCK));
        for folder in &self.made {
            // This fails, as it should, once the folder holds anything.
            let _ = fs::remove_dir(folder);
        }
    }
}
