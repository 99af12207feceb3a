//! Reads examples from the files that users bring.
//!
//! Texts come from CSV, TSV, JSON Lines, fastText lines or a folder per class; vector sequences
//! from NumPy `.npz` or `.ts` files. `docs/data-files.md` describes each format and the limits.

mod contents;
mod format;
mod layout;
mod limits;
mod lines;
mod options;
mod origin;
mod stream;
mod table;
mod text;
mod vectors;
mod wording;

use std::iter;
use std::path::Path;

pub use contents::{Inputs, LabelledFile, VectorSequences};
pub use layout::Layout;
pub use options::{Hints, ReadOptions};
pub use origin::DataFile;
pub use stream::stream_texts;
pub(crate) use {
    layout::LabelForm,
    wording::{listed, quoted},
};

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

/// An open file, and how the caller wants it read.
#[derive(Clone, Copy)]
struct Request<'a> {
    content: &'a origin::Content,
    options: &'a ReadOptions,
    labels: Labels,
}

impl Request<'_> {
    fn lines(self) -> Result<lines::Lines, Problem> {
        lines::Lines::open(self.content.clone(), self.options)
    }
}

impl DataFile {
    /// Reads every example into memory.
    ///
    /// Records without a label or any text are left out, and [`LabelledFile::notes`] says which.
    /// A file with a single class is accepted.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file is unreadable, malformed, too large or without examples, or if it
    /// is not plain which columns hold the texts and the labels.
    pub fn labelled(&self, options: &ReadOptions) -> Result<LabelledFile> {
        let file = format::open(self, options, Labels::Required).and_then(|opened| match opened {
            Opened::Texts(source) => source.into_labelled(),
            Opened::Vectors(file) => Ok(file),
        });
        let mut file = file.map_err(|problem| Error::file(self.name(), problem))?;
        file.layout.separator.clone_from(&options.label_separator);
        Ok(file)
    }

    /// Reads the inputs of a file whose labels may be absent: exactly one per record, in order.
    ///
    /// Texts are streamed in chunks, so memory does not grow with the file. Vector sequences come as
    /// one chunk. A text file that is in none of the formats is read as one text a line.
    ///
    /// # Errors
    ///
    /// As [`Self::labelled`]. A fault further into the file is the iterator's last item, after all
    /// the records before it.
    pub fn inputs(
        &self,
        options: &ReadOptions,
    ) -> Result<impl Iterator<Item = Result<Inputs>> + use<>> {
        let name = self.name().to_owned();
        let blame = move |problem| Error::file(&name, problem);
        let chunks: Box<dyn Iterator<Item = Result<Inputs, Problem>> + Send> =
            match format::open(self, options, Labels::Ignored).map_err(&blame)? {
                Opened::Texts(source) => Box::new(source.into_chunks()),
                Opened::Vectors(file) => Box::new(iter::once(Ok(file.inputs))),
            };
        Ok(chunks.map(move |chunk| chunk.map_err(&blame)))
    }
}

/// [`DataFile::labelled`], for a file or folder on the disk.
pub fn read_labelled(path: &Path, options: &ReadOptions) -> Result<LabelledFile> {
    DataFile::at(path).labelled(options)
}

/// [`DataFile::inputs`], for a file or folder on the disk.
pub fn read_inputs(
    path: &Path,
    options: &ReadOptions,
) -> Result<impl Iterator<Item = Result<Inputs>> + use<>> {
    DataFile::at(path).inputs(options)
}
