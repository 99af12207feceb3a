//! A model in memory: as its files, or as a zip archive of its folder.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{CONFIG, Cause, Files, Folder, Staged, WEIGHTS, tensors};
use crate::classifier::model::Model;
use crate::{Error, Result};

/// A browser has twice as much memory, and holds the weights once more when they are decoded.
const MOST_UNPACKED_BYTES: u64 = 2_000_000_000;

impl Model {
    /// Like [`Self::load`], for files in memory with their paths. The model is the one whose `config.json`
    /// is the least deep. Messages call its folder `name`.
    pub fn from_files(
        name: impl AsRef<Path>,
        files: impl IntoIterator<Item = (impl Into<PathBuf>, Vec<u8>)>,
    ) -> Result<Self> {
        let path = name.as_ref();
        let files = BTreeMap::from_iter(files.into_iter().map(|(it, bytes)| (it.into(), bytes)));
        let root = root_of(path, files.keys())?;
        let inside = |(file, bytes): (PathBuf, _)| Some((name_in(&root, &file)?, bytes));
        let files = Files::from_iter(files.into_iter().filter_map(inside));
        let held = Some(&files);
        Self::read_folder(Folder { path, held }, None)?.with_head(path)
    }

    /// Like [`Self::from_files`], for a zip archive of them or of their folder.
    pub fn from_zip(name: impl AsRef<Path>, archive: &[u8]) -> Result<Self> {
        let name = name.as_ref();
        let files = unpack(archive).map_err(|cause| Error::file(name, cause))?;
        Self::from_files(name, files)
    }

    /// A zip archive that unpacks to a folder of this name, with the files that [`Self::save`] writes.
    pub fn to_zip(&self, folder: &str) -> Result<Vec<u8>> {
        let mut files = self.describe()?;
        files.insert(WEIGHTS.into(), self.weights_file(WEIGHTS.as_ref())?);
        pack(folder, files).map_err(|cause| Error::file(folder, cause))
    }
}

/// The folder of the least deep configuration.
fn root_of<'a>(name: &Path, files: impl Iterator<Item = &'a PathBuf>) -> Result<PathBuf> {
    let configs = files.filter(|it| it.ends_with(CONFIG));
    let mut roots = Vec::from_iter(configs.filter_map(|it| it.parent()));
    roots.sort_by_key(|it| it.iter().count());
    let problem = match roots[..] {
        [] => format!("there is no {CONFIG} in it, so it is not a model's folder"),
        [first, second, ..] if first.iter().count() == second.iter().count() => {
            "it holds several models; give the folder of one".into()
        }
        [root, ..] => return Ok(root.into()),
    };
    Err(Error::file(name, problem))
}

fn name_in(root: &Path, file: &Path) -> Option<String> {
    Some(file.strip_prefix(root).ok()?.to_str()?.into())
}

fn unpack(archive: &[u8]) -> Result<Vec<(String, Vec<u8>)>, Cause> {
    let damaged = |cause: &dyn std::error::Error| {
        format!("this is not a whole zip archive ({cause}); copy or download it again")
    };
    let mut archive = ZipArchive::new(Cursor::new(archive)).map_err(|it| damaged(&it))?;
    let count = archive.len();
    let size = |index| archive.by_index_raw(index).map_or(0, |it| it.size());
    if (0..count).map(size).fold(0, u64::saturating_add) > MOST_UNPACKED_BYTES {
        return Err(format!("past the limit of {MOST_UNPACKED_BYTES} bytes when unpacked").into());
    }
    let file = |index| {
        let entry = archive.by_index(index)?;
        // Some archivers on Windows write its separator.
        let (name, size) = (entry.name()?.replace('\\', "/"), entry.size());
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize)?;
        match entry.take(size + 1).read_to_end(&mut bytes)? as u64 == size {
            true => Ok((name, bytes)),
            false => Err(io::Error::other("a file is not of its stated size")),
        }
    };
    (0..count)
        .map(file)
        .collect::<io::Result<_>>()
        .map_err(|it| damaged(&it).into())
}

fn pack(folder: &str, files: Files) -> io::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        // Weights hardly compress.
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(u32::try_from(bytes.len()).is_err());
        archive.start_file(format!("{folder}/{name}"), options)?;
        archive.write_all(&bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}

impl Folder<'_> {
    /// Like [`tensors::mapped`], for one of its files.
    pub(super) fn mapped<T>(self, name: &str, decode: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
        match self.held {
            None => tensors::mapped(&self.path.join(name), decode),
            Some(_) => Ok(decode(&self.bytes(name)?)),
        }
    }
}

/// A file that is written in parts: on the disk, or in memory.
pub(super) trait Written: Sized {
    fn of<'a>(path: &Path, parts: impl Iterator<Item = &'a [u8]>) -> Result<Self>;
}

impl Written for Staged {
    fn of<'a>(path: &Path, parts: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        Self::new(path, parts)
    }
}

impl Written for Vec<u8> {
    fn of<'a>(_: &Path, parts: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        Ok(Vec::from_iter(parts).concat())
    }
}
