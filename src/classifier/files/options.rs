//! What the caller knows about a file.

use std::iter;

use serde::{Deserialize, Serialize};

use super::table::is_heading;
use super::{Inputs, Layout};

/// How to read a file. The default finds everything out from the file itself.
///
/// A column or JSON key is given by its name, or by its number from 1.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// The columns of an example's texts, in the order that the model takes them. With a
    /// [`series_column`](Self::series_column), those of a step's features.
    pub text_columns: Vec<String>,
    /// The column of labels; or a column of 0 and 1 for each label, which it is named after.
    pub label_columns: Vec<String>,
    /// What stands between the labels in one cell.
    pub label_separator: Option<String>,
    /// Keeps labels apart that differ only in letter case, spacing or the spelling of a number.
    pub exact_labels: bool,
    /// Rows with the same value here are all trained on, or all held out.
    pub group_column: Option<String>,
    /// Each row is a step of the sequence that this column names.
    pub series_column: Option<String>,
    /// Columns to pass on with each [record](super::Record), or `all`.
    pub keep: Vec<String>,
    /// The format, whatever the file's name and content suggest.
    pub input_format: Option<Format>,
    /// The sheet of a workbook that has several.
    pub sheet: Option<String>,
    /// A WHATWG encoding label such as `windows-1252`, in place of UTF-8. A byte-order mark wins.
    pub encoding: Option<String>,
    /// What the training file looked like.
    #[serde(skip)]
    pub hints: Hints,
}

impl ReadOptions {
    /// For a file that goes on where one with this layout and these inputs ends.
    pub(super) fn after(&self, layout: &Layout, inputs: &Inputs) -> Self {
        let mut options = self.clone();
        if options.hints.text_columns.is_empty() {
            options.hints.text_columns = layout.text_columns();
        }
        options.hints.label_columns = layout.label_columns();
        options.hints.texts = Some(inputs.most_texts());
        options
    }
}

/// The formats of text that can be mistaken for one another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// One text a line.
    Lines,
    /// A table with commas, semicolons or bars.
    Csv,
    /// A table with tabs.
    Tsv,
    /// One JSON object a line, or an array of them.
    Jsonl,
}

/// Facts about the training file, for a later file that is too small to speak for itself.
///
/// Unlike an option, a hint that does not fit the file is no error.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    /// The training file's [`Layout::text_columns`](super::Layout::text_columns).
    pub text_columns: Vec<String>,
    /// The training file's [`Layout::label_columns`](super::Layout::label_columns).
    pub label_columns: Vec<String>,
    /// The training file's [`Layout::series_column`](super::Layout::series_column).
    pub series_column: Option<String>,
    /// How many texts the model takes, if that is known. It is 0 for vector sequences.
    pub texts: Option<usize>,
    /// The model's classes.
    pub labels: Vec<String>,
    /// Whether a cell is one label, even if it looks like a list.
    pub has_whole_cells: bool,
}

impl Hints {
    /// The inputs as the model takes them: a lone text is a body, and not its subject or title.
    pub fn placed(&self, inputs: Inputs) -> Inputs {
        let slot = (self.text_columns.iter()).position(|it| !is_heading(it));
        match (inputs, slot) {
            (Inputs::Texts(texts), Some(slot @ 1..)) => {
                let placed = |text| iter::repeat_n(String::new(), slot).chain([text]).collect();
                Inputs::SeveralTexts(texts.into_iter().map(placed).collect())
            }
            (inputs, _) => inputs,
        }
    }
}
