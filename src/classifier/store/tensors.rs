//! Files of tensors, in the safetensors format.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo, TensorView};
use safetensors::{Dtype, SafeTensors};

use super::{Cause, held::Written, int8, replacement};
use crate::{Array, Error, Result};

/// One entry of a file that is to be written.
pub(super) struct Stored<'a> {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Cow<'a, [u8]>,
}

impl<'a> Stored<'a> {
    pub fn array(name: String, array: &'a Array) -> Self {
        let (shape, bytes) = (
            array.shape.clone(),
            bytemuck::cast_slice(&array.values).into(),
        );
        Self {
            name,
            dtype: Dtype::F32,
            shape,
            bytes,
        }
    }

    /// A model's tensor. In an int8 model, a matrix that was rounded is two entries.
    pub fn weight(name: String, array: &'a Array, is_int8: bool) -> Vec<Self> {
        let Some((numbers, scales)) = is_int8.then(|| int8::narrow(array)).flatten() else {
            return vec![Self::array(name, array)];
        };
        let scales = Self {
            name: name.clone() + int8::SCALE,
            dtype: Dtype::F32,
            shape: scales.shape,
            bytes: bytemuck::pod_collect_to_vec(&scales.values).into(),
        };
        let numbers = Self {
            name,
            dtype: Dtype::I8,
            shape: [&array.shape[..], &[1]].concat(),
            bytes: bytemuck::cast_vec(numbers).into(),
        };
        vec![numbers, scales]
    }

    pub fn bytes(name: String, bytes: &'a [u8]) -> Self {
        Self {
            name,
            dtype: Dtype::U8,
            shape: vec![bytes.len()],
            bytes: bytes.into(),
        }
    }
}

pub(super) fn stage<'a, W: Written>(
    path: &Path,
    entries: impl IntoIterator<Item = Stored<'a>>,
    metadata: Option<HashMap<String, String>>,
) -> Result<W> {
    let mut entries = Vec::from_iter(entries);
    // Bytes come last, so that the numbers stay aligned.
    entries.sort_by_cached_key(|it| (it.dtype != Dtype::F32, it.name.clone()));
    let header = header_of(&entries, metadata).map_err(|cause| Error::file(path, cause))?;
    W::of(
        path,
        [&header[..]]
            .into_iter()
            .chain(entries.iter().map(|it| &*it.bytes)),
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

/// A model's tensor in f32, unless the file lacks it; or of a matrix, only these rows.
pub(super) fn weight(
    file: &SafeTensors,
    name: &str,
    rows: Option<&[usize]>,
) -> Option<Result<Array, String>> {
    let view = file.tensor(name).ok()?;
    let array = match file.tensor(&format!("{name}{}", int8::SCALE)) {
        Ok(scales) if view.dtype() == Dtype::I8 => int8::widen(&view, &scales, rows),
        _ => decode(&view, rows),
    };
    Some(array.and_then(|it| check_finite(&it).map(|()| it)))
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
    // Without stopping early, it compiles to vectors.
    match array
        .values
        .iter()
        .fold(true, |all, it| all & it.is_finite())
    {
        true => Ok(()),
        false => Err("holds NaN or infinity".into()),
    }
}
