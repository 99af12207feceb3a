//! Files of tensors, in the safetensors format.

use std::collections::HashMap;
use std::path::Path;

use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};

use super::{Cause, Staged, replacement};
use crate::{Array, Error, Result};

/// One entry of a file that is to be written.
pub(super) struct Stored<'a> {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: &'a [u8],
}

impl<'a> Stored<'a> {
    pub fn array(name: String, array: &'a Array) -> Self {
        let (shape, bytes) = (array.shape.clone(), bytemuck::cast_slice(&array.values));
        Self {
            name,
            dtype: Dtype::F32,
            shape,
            bytes,
        }
    }

    pub fn bytes(name: String, bytes: &'a [u8]) -> Self {
        Self {
            name,
            dtype: Dtype::U8,
            shape: vec![bytes.len()],
            bytes,
        }
    }
}

pub(super) fn stage<'a>(
    path: &Path,
    entries: impl IntoIterator<Item = Stored<'a>>,
    metadata: Option<HashMap<String, String>>,
) -> Result<Staged> {
    let mut entries = Vec::from_iter(entries);
    // Bytes come last, so that the numbers stay aligned.
    entries.sort_by_cached_key(|it| (it.dtype == Dtype::U8, it.name.clone()));
    let header = header_of(&entries, metadata).map_err(|cause| Error::file(path, cause))?;
    Staged::new(
        path,
        [&header[..]]
            .into_iter()
            .chain(entries.iter().map(|it| it.bytes)),
    )
}

/// What stands before the values. The crate's own writers would hold a second copy of the values in
/// memory, or make a file that only its owner can read.
fn header_of(
    entries: &[Stored],
    metadata: Option<HashMap<String, String>>,
) -> Result<Vec<u8>, Cause> {
    let mut end = 0;
    let place = |it: &Stored| {
        let start = end;
        end += it.bytes.len();
        let info = TensorInfo {
            dtype: it.dtype,
            shape: it.shape.clone(),
            data_offsets: (start, end),
        };
        (it.name.clone(), info)
    };
    let mut json = serde_json::to_vec(&Metadata::new(
        metadata,
        entries.iter().map(place).collect(),
    )?)?;
    json.resize(json.len().next_multiple_of(8), b' ');
    Ok([&(json.len() as u64).to_le_bytes(), &json[..]].concat())
}

/// Only the parts of the file that `decode` looks at are read from the disk.
pub(crate) fn mapped<T>(path: &Path, decode: impl FnOnce(&[u8]) -> T) -> std::io::Result<T> {
    let file = replacement::open(path)?;
    // SAFETY: a mapped file must not change. Ours and those of the Hub's cache are only ever replaced
    // by renaming, which leaves the mapped one as it is, and the map ends with this call.
    Ok(decode(&unsafe { Mmap::map(&file) }?))
}

/// A tensor in f32; or of a matrix, only these rows.
pub(super) fn decode(view: &TensorView, rows: Option<&[usize]>) -> Result<Array, String> {
    let (mut shape, mut bytes) = (view.shape().to_vec(), view.data());
    let picked;
    if let (Some(rows), [height @ (1..), (1..)]) = (rows, &mut shape[..]) {
        let row = |row: &usize| bytes.chunks(bytes.len() / *height).nth(*row);
        picked = rows
            .iter()
            .map(row)
            .collect::<Option<Vec<_>>>()
            .ok_or("lacks rows")?
            .concat();
        (bytes, *height) = (&picked, rows.len());
    }
    let halves = bytes.as_chunks().0.iter().copied();
    let values = match view.dtype() {
        Dtype::F32 => bytemuck::pod_collect_to_vec(bytes),
        Dtype::F16 => halves.map(f16::from_le_bytes).map(f32::from).collect(),
        Dtype::BF16 => halves.map(bf16::from_le_bytes).map(f32::from).collect(),
        other => return Err(format!("is {other}, not F32, F16 or BF16")),
    };
    Ok(Array { shape, values })
}

pub(super) fn check_finite(array: &Array) -> Result<(), String> {
    match array.values.iter().all(|it| it.is_finite()) {
        true => Ok(()),
        false => Err("holds NaN or infinity".into()),
    }
}
