//! Files of tensors, and writing files so that they are never seen half written.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};

use crate::{Array, Error, Result, Weights};

pub(crate) type Cause = Box<dyn std::error::Error>;

/// A file that is whole on the disk under a temporary name. It is removed unless it is committed.
pub(crate) struct Staged {
    path: PathBuf,
    partial: PathBuf,
}

impl Staged {
    /// `encoded` is the content, or why there is none.
    pub fn new(path: &Path, encoded: Result<Vec<u8>, impl Into<Cause>>) -> Result<Self> {
        let bytes = encoded.map_err(|cause| Error::file(path, cause.into()))?;
        Self::written_by(path, |file| {
            file.write_all(&bytes)
                .map_err(|cause| unwritable(path, cause))
        })
    }

    pub fn written_by(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        let staged = Self {
            path: path.into(),
            partial: Self::partial_of(path),
        };
        let mut file = File::create(&staged.partial).map_err(|cause| unwritable(path, cause))?;
        write(&mut file)?;
        file.sync_all().map_err(|cause| unwritable(path, cause))?;
        Ok(staged)
    }

    pub fn tensors<'a>(
        path: &Path,
        tensors: impl IntoIterator<Item = (String, &'a Array)>,
        metadata: Option<HashMap<String, String>>,
    ) -> Result<Self> {
        let mut tensors = Vec::from_iter(tensors);
        tensors.sort_by(|a, b| a.0.cmp(&b.0));
        let header = header_of(&tensors, metadata).map_err(|cause| Error::file(path, cause))?;
        let values = (tensors.iter()).map(|(_, array)| bytemuck::cast_slice(&array.values));
        let mut parts = [&header[..]].into_iter().chain(values);
        Self::written_by(path, |file| {
            (parts.try_for_each(|part| file.write_all(part)))
                .map_err(|cause| unwritable(path, cause))
        })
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

/// What stands before the values in a safetensors file. The crate's own writers would hold a second
/// copy of the values in memory, or make a file that only its owner can read.
fn header_of(
    tensors: &[(String, &Array)],
    metadata: Option<HashMap<String, String>>,
) -> Result<Vec<u8>, Cause> {
    let mut end = 0;
    let place = |(name, array): &(String, &Array)| {
        let start = end;
        end += size_of_val(&array.values[..]);
        let info = TensorInfo {
            dtype: Dtype::F32,
            shape: array.shape.clone(),
            data_offsets: (start, end),
        };
        (name.clone(), info)
    };
    let mut json = serde_json::to_vec(&Metadata::new(
        metadata,
        tensors.iter().map(place).collect(),
    )?)?;
    json.resize(json.len().next_multiple_of(8), b' ');
    Ok([&(json.len() as u64).to_le_bytes(), &json[..]].concat())
}

pub(super) fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::file(
        path,
        format!("cannot be written: {cause}; check the free space and the permissions"),
    )
}

/// Only the parts of the file that `decode` looks at are read from the disk.
pub(super) fn mapped<T>(path: &Path, decode: impl FnOnce(&[u8]) -> T) -> std::io::Result<T> {
    // SAFETY: a mapped file must not change. Ours and those of the Hub's cache are only ever replaced
    // by renaming, which leaves the mapped one as it is, and the map ends with this call.
    Ok(decode(&unsafe { Mmap::map(&File::open(path)?) }?))
}

/// Decodes one of our files.
pub(crate) fn read<T>(path: &Path, decode: impl FnOnce(&[u8]) -> Result<T, Cause>) -> Result<T> {
    let outcome = match mapped(path, decode) {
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

/// The tensors of a safetensors file. Of the matrix that `only` names, just those rows are read.
pub(crate) fn decode_tensors(
    bytes: &[u8],
    only: Option<(&str, &[usize])>,
) -> Result<Weights, Cause> {
    let mut weights = Weights::new();
    for (name, view) in SafeTensors::deserialize(bytes)?.tensors() {
        if view.dtype() != Dtype::F32 {
            return Err(format!("the tensor {name:?} is {}, not F32", view.dtype()).into());
        }
        let mut shape = view.shape().to_vec();
        let values = match (only, &mut shape[..]) {
            (Some((table, rows)), [height, width @ (1..)]) if table == name => {
                *height = rows.len();
                let row = |row: &usize| view.data().chunks(width.saturating_mul(4)).nth(*row);
                let rows: Option<Vec<_>> = rows.iter().map(row).collect();
                bytemuck::pod_collect_to_vec(&rows.ok_or("the table lacks rows")?.concat())
            }
            _ => bytemuck::pod_collect_to_vec(view.data()),
        };
        weights.insert(name, Array { shape, values });
    }
    Ok(weights)
}
