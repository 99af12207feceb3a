//! Texts as a stream of records, whatever the format.

mod chunks;
pub mod fasttext;
pub mod folder;
pub mod json_lines;
mod labelled;
pub mod plain;

use std::fmt;
use std::path::PathBuf;

use super::layout::Column;
use super::wording::{at_line, quoted};
use super::{LabelForm, Layout, Problem};

/// An opened file of texts.
pub struct Source {
    pub layout: Layout,
    pub notes: Vec<String>,
    pub records: Box<dyn Iterator<Item = Result<Record, Problem>> + Send>,
}

pub struct Record {
    pub place: Place,
    /// One for each of the layout's. Trimmed, and empty if absent.
    pub texts: Vec<String>,
    /// Trimmed, and empty if absent.
    pub label: String,
    /// Whether the label is a [list](LabelForm::list).
    pub has_list: bool,
    /// Something about the record that the user should check; it completes "1 record has …".
    pub oddity: Option<&'static str>,
}

impl Record {
    pub fn new(place: Place, text: &str, label: &str) -> Self {
        Self {
            place,
            texts: vec![text.trim().to_owned()],
            label: label.trim().to_owned(),
            has_list: false,
            oddity: None,
        }
    }

    /// The record of a table's row or a JSON object. `cell` gives the value in a column.
    pub fn of_cells(
        line: usize,
        layout: &Layout,
        cell: impl Fn(&Column) -> Result<String, Problem>,
    ) -> Result<Self, Problem> {
        let cell = |column| cell(column).map_err(|problem| at_line(line, problem));
        let texts = layout
            .texts
            .iter()
            .map(|it| it.as_ref().map_or(Ok(String::new()), cell));
        let label = match &layout.labels[..] {
            [] => String::new(),
            [only] => cell(only)?,
            several => {
                let cells: Vec<_> = several.iter().map(cell).collect::<Result<_, _>>()?;
                ticked(several, &cells).map_err(|problem| at_line(line, problem))?
            }
        };
        Ok(Self {
            place: Place::Line(line),
            texts: texts.collect::<Result<_, _>>()?,
            label,
            has_list: layout.labels.len() > 1,
            oddity: None,
        })
    }

    pub fn bytes(&self) -> usize {
        self.texts.iter().map(String::len).sum::<usize>() + self.label.len()
    }
}

/// The list of the columns that hold a 1. If all are empty, the record has no label.
fn ticked(columns: &[Column], cells: &[String]) -> Result<String, Problem> {
    if cells.iter().all(String::is_empty) {
        return Ok(String::new());
    }
    let mut labels = Vec::new();
    for (column, cell) in columns.iter().zip(cells) {
        match cell.to_ascii_lowercase().as_str() {
            "1" | "1.0" | "true" | "yes" | "x" => labels.push(column.key()),
            "" | "0" | "0.0" | "false" | "no" => {}
            _ => {
                return Err(format!(
                    "{column} holds {}; with several `label_columns`, each holds 0 or 1",
                    quoted(cell)
                ));
            }
        }
    }
    Ok(LabelForm::list(labels))
}

pub enum Place {
    Line(usize),
    /// Relative to the folder being read.
    File(PathBuf),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}"),
            Self::File(path) => f.write_str(&quoted(&path.to_string_lossy())),
        }
    }
}
