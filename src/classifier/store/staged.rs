//! Writes files so that they are never seen half written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const NO_ROOM: &str = "cannot be written: there is no room on the disk; free some";

/// A file that is whole on the disk under a temporary name. It is removed unless it is committed.
pub(crate) struct Staged {
    path: PathBuf,
    partial: PathBuf,
}

impl Staged {
    /// With these parts, one after another.
    pub fn new<'a>(path: &Path, parts: impl IntoIterator<Item = &'a [u8]>) -> Result<Self> {
        Self::written_by(path, |file| {
            let written = parts.into_iter().try_for_each(|part| file.write_all(part));
            written.map_err(|cause| unwritable(path, cause))
        })
    }

    pub fn written_by(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        let staged = Self {
            path: path.into(),
            partial: Self::partial_of(path),
        };
        // Whatever has that name is not written into, as it may be a link.
        let _ = fs::remove_file(&staged.partial);
        let mut file =
            File::create_new(&staged.partial).map_err(|cause| unwritable(path, cause))?;
        write(&mut file)?;
        file.sync_all().map_err(|cause| unwritable(path, cause))?;
        Ok(staged)
    }

    /// The temporary name, which a process that is killed may leave behind.
    pub fn partial_of(path: &Path) -> PathBuf {
        path.with_added_extension("wgpu-attn-partial")
    }

    /// Takes the place of any file of its name.
    pub fn commit(self) -> Result<()> {
        fs::rename(&self.partial, &self.path).map_err(|cause| unwritable(&self.path, cause))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.partial);
    }
}

pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::file(path, NO_ROOM),
        _ => Error::file(
            path,
            format!("cannot be written: {cause}; check the free space and the permissions"),
        ),
    }
}

pub(crate) fn is_out_of_room(error: &Error) -> bool {
    matches!(error, Error::File { problem, .. } if problem == NO_ROOM)
}
