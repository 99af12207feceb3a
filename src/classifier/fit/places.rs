//! Keeps what a run writes out of the folders that it reads, where the next run would take it for data.

use std::fs;
use std::path::{Path, PathBuf};

use super::Settings;
use crate::{Error, Result};

impl Settings {
    /// Refuses a file or folder to write that lies in a folder of the data or of the test rows. The folder
    /// above it must exist. `setting` is what the message says to change.
    pub fn check_outside_data(&self, path: &Path, setting: &str) -> Result<()> {
        let mut inputs = self.data.iter().chain(&self.test).flat_map(|it| it.names());
        inputs.find(|it| contains(it, path)).map_or(Ok(()), |folder| {
            Err(Error::Invalid(format!(
                "{} is inside the data folder {}, where it would be read as data; choose a place outside with `{setting}`",
                path.display(),
                folder.display()
            )))
        })
    }

    /// What a new folder for the model is named after: the data, in the working folder, or else beside
    /// a data folder that the working folder is part of.
    pub fn stem(&self) -> PathBuf {
        let Some(data) = self.data.as_ref().map(|it| it.name()) else {
            return "max-index".into();
        };
        let real = fs::canonicalize(data).unwrap_or(data.into());
        match contains(data, Path::new(".")) {
            true => real,
            false => (Path::new(
                data.to_str()
                    .map_or(data.as_os_str(), |it| it.trim_end_matches(".gz").as_ref()),
            )
            .file_stem()
            .or(real.file_name()))
            .unwrap_or("data".as_ref())
            .into(),
        }
    }
}

/// Whether reading a folder, and the links that it shows, comes by this path.
fn contains(folder: &Path, path: &Path) -> bool {
    let if_it_were_made = || {
        let above = fs::canonicalize(Path::new(".").join(path).parent()?).ok()?;
        Some(above.join(path.file_name()?))
    };
    let real = fs::canonicalize(path).ok().or_else(if_it_were_made);
    let (Some(real), Ok(entries)) = (real, fs::read_dir(folder)) else {
        return false;
    };
    let links = entries.flatten().filter(|it| {
        it.file_type().is_ok_and(|kind| kind.is_symlink())
            && !it.file_name().as_encoded_bytes().starts_with(b".")
    });
    (links.map(|it| it.path()).chain([folder.into()]))
        .flat_map(fs::canonicalize)
        .any(|root| real.starts_with(root))
}
