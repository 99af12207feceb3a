//! Texts as a stream of records, whatever the format.

mod chunks;
pub mod fasttext;
pub mod folder;
pub mod json_lines;
mod labelled;
pub mod plain;

use std::fmt;
use std::path::PathBuf;

use super::wording::quoted;
use super::{Layout, Problem};

/// An opened file of texts.
pub struct Source {
    pub layout: Layout,
    pub notes: Vec<String>,
    pub records: Box<dyn Iterator<Item = Result<Record, Problem>> + Send>,
}

pub struct Record {
    pub place: Place,
    /// Trimmed, and empty if absent.
    pub text: String,
    /// Trimmed, and empty if absent.
    pub label: String,
    /// Something about the record that the user should check; it completes "1 record has …".
    pub oddity: Option<&'static str>,
}

impl Record {
    pub fn new(place: Place, text: &str, label: &str) -> Self {
        Self {
            place,
            text: text.trim().to_owned(),
            label: label.trim().to_owned(),
            oddity: None,
        }
    }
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
