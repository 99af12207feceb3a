//! Where a file's bytes come from: the disk, or memory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, iter};

use serde::{Deserialize, Serialize};

use super::Problem;
use super::wording::unreadable;

/// A file or folder of examples, or several that are read as one. Only the names are serialised.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Names", into = "Names")]
pub struct DataFile {
    name: PathBuf,
    origin: Origin,
    /// They have no others of their own.
    others: Vec<Self>,
}

#[derive(Clone)]
enum Origin {
    Disk,
    File(Arc<[u8]>),
    /// What is in it, by name.
    Folder(Arc<BTreeMap<OsString, Origin>>),
}

impl Origin {
    /// A path that leads through a file replaces that file.
    fn put(&mut self, mut path: std::path::Iter, bytes: Arc<[u8]>) {
        let Some(name) = path.next() else {
            return *self = Self::File(bytes);
        };
        if !matches!(self, Self::Folder(_)) {
            *self = Self::Folder(Arc::default());
        }
        if let Self::Folder(inside) = self {
            let next = Arc::make_mut(inside).entry(name.into());
            next.or_insert(Self::Disk).put(path, bytes);
        }
    }
}

impl DataFile {
    /// A file in memory. The ending of `name` helps to tell its format.
    pub fn from_bytes(name: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            origin: Origin::File(bytes.into().into()),
            ..Self::at(name)
        }
    }

    /// A folder in memory, from its files and their paths within it.
    pub fn from_folder(
        name: impl Into<PathBuf>,
        files: impl IntoIterator<Item = (impl AsRef<Path>, impl Into<Vec<u8>>)>,
    ) -> Self {
        let mut origin = Origin::Folder(Arc::default());
        for (path, bytes) in files {
            origin.put(path.as_ref().iter(), bytes.into().into());
        }
        Self {
            origin,
            ..Self::at(name)
        }
    }

    /// A file or folder on the disk.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        path.into().into()
    }

    /// These files or folders one after another, unless there are none.
    pub fn at_all(paths: impl IntoIterator<Item: Into<PathBuf>>) -> Option<Self> {
        paths.into_iter().map(Self::at).reduce(Self::followed_by)
    }

    /// Its examples, and then those of another.
    pub fn followed_by(mut self, mut next: Self) -> Self {
        let rest = std::mem::take(&mut next.others);
        self.others.extend(iter::once(next).chain(rest));
        self
    }

    /// Its path, or the name that it was given. Of several, that of the first.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Those of all.
    pub fn names(&self) -> impl Iterator<Item = &Path> {
        self.parts().map(Self::name)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Self> {
        iter::once(self).chain(&self.others)
    }

    pub(super) fn is_folder(&self) -> bool {
        match self.origin {
            Origin::Disk => self.name.is_dir(),
            Origin::File(_) => false,
            Origin::Folder(_) => true,
        }
    }

    /// The names in a folder, in any order.
    pub(super) fn listing(&self) -> Result<Vec<OsString>, Problem> {
        match &self.origin {
            Origin::Folder(inside) => Ok(inside.keys().cloned().collect()),
            _ => (fs::read_dir(&self.name).map_err(unreadable)?)
                .map(|entry| Ok(entry.map_err(unreadable)?.file_name()))
                .collect(),
        }
    }

    /// What a folder has at a path that its listings lead to.
    pub(super) fn inside(&self, path: impl AsRef<Path>) -> Self {
        let origin = (path.as_ref().iter()).fold(&self.origin, |origin, name| match origin {
            Origin::Folder(inside) => &inside[name],
            other => other,
        });
        Self {
            origin: origin.clone(),
            ..Self::at(self.name.join(path))
        }
    }

    pub(super) fn open(&self) -> Result<Content, Problem> {
        if let Origin::File(bytes) = &self.origin {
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
        Self {
            name,
            origin: Origin::Disk,
            others: Vec::new(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    Several(Vec<String>),
}

impl TryFrom<Names> for DataFile {
    type Error = &'static str;

    fn try_from(names: Names) -> Result<Self, Self::Error> {
        match names {
            Names::One(name) => Ok(Self::at(name)),
            Names::Several(names) => Self::at_all(names).ok_or("no file is named"),
        }
    }
}

impl From<DataFile> for Names {
    fn from(file: DataFile) -> Self {
        Self::Several(file.names().map(|it| it.to_string_lossy().into()).collect())
    }
}

impl fmt::Debug for DataFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

/// Such as `a.csv and 2 more`.
impl fmt::Display for DataFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.name.display())?;
        match self.others.len() {
            0 => Ok(()),
            others => write!(f, " and {others} more"),
        }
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
