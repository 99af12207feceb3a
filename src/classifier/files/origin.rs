//! Where a file's bytes come from: the disk, or memory.

use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::Problem;
use super::wording::unreadable;

/// A file or folder of examples. Only its name is serialised.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "PathBuf", into = "String")]
pub struct DataFile {
    name: PathBuf,
    bytes: Option<Arc<[u8]>>,
}

impl DataFile {
    /// A file in memory. The ending of `name` helps to tell its format.
    pub fn from_bytes(name: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Self {
        let (name, bytes) = (name.into(), Some(bytes.into().into()));
        Self { name, bytes }
    }

    /// A file or folder on the disk.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        path.into().into()
    }

    /// Its path, or the name that it was given.
    pub fn name(&self) -> &Path {
        &self.name
    }

    pub(super) fn is_folder(&self) -> bool {
        self.bytes.is_none() && self.name.is_dir()
    }

    pub(super) fn open(&self) -> Result<Content, Problem> {
        if let Some(bytes) = &self.bytes {
            return Ok(Content::new(Cursor::new(bytes.clone()), bytes.len() as u64));
        }
        // Asked before it is opened, which for a pipe would wait for a writer.
        let metadata = fs::metadata(&self.name).map_err(unreadable)?;
        if !metadata.is_file() {
            return Err("this is a pipe or a device; save the data to a file first".into());
        }
        let file = File::open(&self.name).map_err(unreadable)?;
        Ok(Content::new(file, metadata.len()))
    }
}

impl From<PathBuf> for DataFile {
    fn from(name: PathBuf) -> Self {
        Self { name, bytes: None }
    }
}

impl From<DataFile> for String {
    fn from(file: DataFile) -> Self {
        file.name.to_string_lossy().into()
    }
}

impl std::fmt::Debug for DataFile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("DataFile").field(&self.name).finish()
    }
}

trait Bytes: Read + Seek + Send {}
impl<T: Read + Seek + Send> Bytes for T {}

/// An open file. Readers pass over it more than once, so each clone has a position of its own.
#[derive(Clone)]
pub struct Content {
    bytes: Arc<Mutex<dyn Bytes>>,
    position: u64,
    pub len: u64,
}

impl Content {
    fn new(bytes: impl Bytes + 'static, len: u64) -> Self {
        Self {
            bytes: Arc::new(Mutex::new(bytes)),
            position: 0,
            len,
        }
    }

    fn at_position<T>(
        &mut self,
        act: impl FnOnce(&mut dyn Bytes) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        bytes.seek(SeekFrom::Start(self.position))?;
        let outcome = act(&mut *bytes)?;
        self.position = bytes.stream_position()?;
        Ok(outcome)
    }
}

impl Read for Content {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.at_position(|bytes| bytes.read(buffer))
    }
}

impl Seek for Content {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.at_position(|bytes| bytes.seek(to))
    }
}
