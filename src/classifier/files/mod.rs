//! Reads examples from the files that users bring.
//!
//! Texts come from tables (CSV, TSV, Excel, Parquet, JSON), fastText lines or a folder per class;
//! vector sequences from tables of numbers, NumPy `.npz` or `.ts` files. `docs/data-files.md`
//! describes each format and the limits.

mod chunks;
mod contents;
mod format;
mod labelled;
mod layout;
mod limits;
mod lines;
pub(crate) mod lists;
mod options;
mod origin;
mod preview;
mod source;
pub(crate) mod spelling;
mod stream;
mod table;
mod text;
mod vectors;
mod wording;

use std::collections::HashSet;
use std::iter;
use std::path::Path;

pub use chunks::{Chunk, Record};
pub use contents::{Inputs, LabelledFile, RecordId, VectorSequences};
pub use layout::Layout;
pub use options::{Format, Hints, ReadOptions};
pub use origin::DataFile;
pub use preview::{ColumnPreview, ColumnRole};
pub use stream::stream_records;
pub(crate) use {
    layout::LabelForm,
    wording::{listed, quoted},
};

use crate::{Error, Result};
use format::Opened;

/// The place in a file, the cause and the way out. The public functions add the file's name.
type Problem = String;

type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

/// How the caller wants a file read.
#[derive(Clone, Copy)]
struct Request<'a> {
    options: &'a ReadOptions,
    wants_labels: bool,
    /// The model's classes, [folded](spelling::folded).
    classes: &'a HashSet<String>,
}

impl Request<'_> {
    fn with<T>(options: &ReadOptions, wants_labels: bool, read: impl FnOnce(Request) -> T) -> T {
        let classes = options.hints.labels.iter().map(|it| spelling::folded(it));
        read(Request {
            options,
            wants_labels,
            classes: &classes.collect(),
        })
    }

    fn is_class(self, cell: &str) -> bool {
        !self.classes.is_empty() && self.classes.contains(&spelling::folded(cell))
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
        let read = |part: &Self, options: &ReadOptions| {
            Request::with(options, true, |request| labelled::read(part, request))
                .map_err(|problem| Error::file(part.name(), problem))
        };
        let mut file = read(self, options)?;
        let like_the_first = options.after(&file.layout, &file.inputs);
        for part in self.parts().skip(1) {
            file.append(part.name(), read(part, &like_the_first)?)
                .map_err(|problem| Error::file(part.name(), problem))?;
        }
        file.inputs = options.hints.placed(file.inputs);
        file.layout.separator.clone_from(&options.label_separator);
        file.layout.is_exact = options.exact_labels;
        lists::settle(&mut file, &options.hints);
        Ok(file)
    }

    /// Reads a file whose labels may be absent: every record, in order, even one that is unreadable.
    ///
    /// They come in chunks, so memory does not grow with the file. A text file that is in none of the
    /// formats is read as one text a line.
    ///
    /// # Errors
    ///
    /// As [`Self::labelled`]. A fault that hides where the next record starts is the iterator's last
    /// item, after all the records before it.
    pub fn records(
        &self,
        options: &ReadOptions,
    ) -> Result<impl Iterator<Item = Result<Chunk>> + Send + use<>> {
        let (layout, first) = self.chunks(options)?;
        let mut options = options.clone();
        options.keep = layout.kept_columns();
        let others = Vec::from_iter(self.parts().skip(1).cloned()).into_iter();
        Ok(
            first.chain(others.flat_map(move |part| match part.chunks(&options) {
                Ok((_, chunks)) => chunks,
                Err(error) => Box::new(iter::once(Err(error))),
            })),
        )
    }

    /// Only the inputs of [`Self::records`]. A record that is unreadable is an error too.
    pub fn inputs(
        &self,
        options: &ReadOptions,
    ) -> Result<impl Iterator<Item = Result<Inputs>> + use<>> {
        let name = self.name().to_owned();
        Ok(self.records(options)?.flat_map(move |chunk| match chunk {
            Ok(Chunk {
                mut inputs,
                records,
                ..
            }) => {
                let fault =
                    (records.into_iter().enumerate()).find_map(|(at, it)| Some((at, it.fault?)));
                inputs.retain(|index| fault.as_ref().is_none_or(|(at, _)| index < *at));
                let fault = fault.map(|(_, problem)| Err(Error::file(&name, problem)));
                iter::once(Ok(inputs)).chain(fault).collect()
            }
            Err(error) => vec![Err(error)],
        }))
    }

    /// Those of the first part alone.
    fn chunks(&self, options: &ReadOptions) -> Result<(Layout, Chunks)> {
        let name = self.name().to_owned();
        let blame = move |problem| Error::file(&name, problem);
        let opened = Request::with(options, false, |it| format::open(self, it));
        Ok(match opened.map_err(&blame)? {
            Opened::Entries(source) => {
                let notes = notes_on(self.name(), &source.layout, source.notes);
                let (layout, entries) = (source.layout, source.entries.map(Some));
                let chunks = chunks::of(layout.clone(), notes, entries, options.clone());
                (layout, Box::new(chunks.map(move |it| it.map_err(&blame))))
            }
            Opened::Whole(file) => {
                let chunk = Chunk {
                    notes: notes_on(self.name(), &file.layout, file.notes),
                    layout: file.layout.clone(),
                    ..file.inputs.into()
                };
                (file.layout, Box::new(iter::once(Ok(chunk))))
            }
        })
    }
}

fn notes_on(name: &Path, layout: &Layout, notes: Vec<String>) -> Vec<String> {
    let heading = format!("{}: {layout}", name.display());
    iter::once(heading)
        .chain(notes.iter().map(|it| format!("  {it}")))
        .collect()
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
