//! What the caller knows about a file.

use serde::{Deserialize, Serialize};

/// How to read a file. The default finds everything out from the file itself.
///
/// Formats ignore the options that do not apply to them. A column or JSON key is given by its name,
/// or by its number from 1.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// The columns of an example's texts, in the order that the model takes them.
    pub text_columns: Vec<String>,
    /// The column of labels; or a column of 0 and 1 for each label, which it is named after.
    pub label_columns: Vec<String>,
    /// What stands between the labels in one cell.
    pub label_separator: Option<String>,
    /// A WHATWG encoding label such as `windows-1252`, in place of UTF-8. A byte-order mark wins.
    pub encoding: Option<String>,
    /// What the training file looked like.
    #[serde(skip)]
    pub hints: Hints,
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
    /// How many texts the model takes, if that is known.
    pub texts: Option<usize>,
    /// The model's classes.
    pub labels: Vec<String>,
}

impl Hints {
    pub(super) fn knows_label(&self, value: &str) -> bool {
        self.labels.iter().any(|label| label == value)
    }
}
