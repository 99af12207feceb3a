//! The files that describe a model: in its folder, or inside a checkpoint.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use serde_json::{Map, Value};

use super::{Cause, replacement};
use crate::{Error, Result};

/// Files in memory, by their names.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy)]
pub(crate) struct Folder<'a> {
    pub path: &'a Path,
    /// What stands in for the disk.
    pub held: Option<&'a Files>,
}

impl<'a> Folder<'a> {
    pub fn at(path: &'a Path) -> Self {
        Self { path, held: None }
    }

    pub fn has(self, name: &str) -> bool {
        let path = self.path.join(name);
        match self.held {
            None => path.exists() || replacement::open(&path).is_ok(),
            Some(files) => files.contains_key(name),
        }
    }

    pub fn bytes(self, name: &str) -> io::Result<Cow<'a, [u8]>> {
        match self.held {
            None => {
                let mut bytes = Vec::new();
                replacement::open(&self.path.join(name))?.read_to_end(&mut bytes)?;
                Ok(bytes.into())
            }
            Some(files) => files
                .get(name)
                .map(Cow::from)
                .ok_or(io::ErrorKind::NotFound.into()),
        }
    }

    /// Decodes a file of any program, which holds one JSON object.
    pub fn object(self, name: &str) -> Result<Map<String, Value>> {
        let read = || -> Result<_, Cause> { Ok(serde_json::from_slice(&self.bytes(name)?)?) };
        read().map_err(|cause| self.blame(name, format!("cannot be read: {cause}")))
    }

    /// Decodes one of our files.
    pub fn ours<T>(self, name: &str, decode: impl FnOnce(&[u8]) -> Result<T, Cause>) -> Result<T> {
        as_ours(
            &self.path.join(name),
            self.bytes(name).map(|it| decode(&it)),
        )
    }

    pub fn blame(self, name: &str, problem: impl ToString) -> Error {
        Error::file(self.path.join(name), problem)
    }
}

/// Words the failure to read, or else to decode, one of our files.
pub(super) fn as_ours<T>(path: &Path, outcome: io::Result<Result<T, Cause>>) -> Result<T> {
    let outcome = match outcome {
        Ok(decoded) => {
            decoded.map_err(|cause| format!("it is damaged, or not wgpu-attn's ({cause})"))
        }
        Err(cause) => Err(format!("cannot be read: {cause}")),
    };
    outcome.map_err(|problem| {
        Error::file(
            path,
            format!("{problem}; copy the folder again, or train anew"),
        )
    })
}
