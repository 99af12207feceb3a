//! Reads examples from the files that users bring.
//!
//! Texts come from CSV, TSV, JSON Lines, fastText lines or a folder per class; vector sequences
//! from NumPy `.npz` or `.ts` files. `docs/data-files.md` describes each format and the limits.

mod contents;
mod format;
mod limits;
mod lines;
mod options;
mod stream;
mod table;
mod text;
mod vectors;
mod wording;

use std::iter;
use std::path::Path;

pub use contents::{Inputs, LabelledFile, Layout, VectorSequences};
pub use options::{Hints, ReadOptions};
pub use stream::stream_texts;

use crate::{Error, Result};
use format::Opened;

/// The place in a file, the cause and the way out. The public functions add the file's name.
type Problem = String;

/// Whether the caller needs the file's labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Labels {
    Required,
    Ignored,
}

/// A file, and how the caller wants it read.
#[derive(Clone, Copy)]
struct Request<'a> {
    path: &'a Path,
    options: &'a ReadOptions,
    labels: Labels,
}

/// Reads every example of a labelled file or folder into memory.
///
/// Records without a label or a text are left out, and [`LabelledFile::notes`] says which.
/// A file with a single class is accepted.
///
/// # Errors
///
/// [`Error::File`] if the file is unreadable, malformed, too large or without examples, or if it is
/// not plain which columns hold the texts and the labels.
pub fn read_labelled(path: &Path, options: &ReadOptions) -> Result<LabelledFile> {
    let labels = Labels::Required;
    format::open(Request {
        path,
        options,
        labels,
    })
    .and_then(|opened| match opened {
        Opened::Texts(source) => source.into_labelled(),
        Opened::Vectors(file) => Ok(file),
    })
    .map_err(|problem| Error::file(path, problem))
}

/// Reads the inputs of a file whose labels may be absent: exactly one per record, in order.
///
/// Texts are streamed in chunks, so memory does not grow with the file. Vector sequences come as
/// one chunk. A text file that is in none of the formats is read as one text a line.
///
/// # Errors
///
/// As [`read_labelled`]. A fault further into the file is the iterator's last item, after all the
/// records before it.
pub fn read_inputs(
    path: &Path,
    options: &ReadOptions,
) -> Result<impl Iterator<Item = Result<Inputs>> + use<>> {
    let labels = Labels::Ignored;
    let opened = format::open(Request {
        path,
        options,
        labels,
    })
    .map_err(|problem| Error::file(path, problem))?;
    let chunks: Box<dyn Iterator<Item = Result<Inputs, Problem>> + Send> = match opened {
        Opened::Texts(source) => Box::new(source.into_chunks()),
        Opened::Vectors(file) => Box::new(iter::once(Ok(file.inputs))),
    };
    let path = path.to_owned();
    Ok(chunks.map(move |chunk| chunk.map_err(|problem| Error::file(&path, problem))))
}
