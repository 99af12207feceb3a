//! What the caller knows about a file.

/// How to read a file. The default finds everything out from the file itself.
///
/// Formats ignore the options that do not apply to them.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// The column or JSON key that holds the texts: a name, or a number counted from 1.
    pub text_column: Option<String>,
    /// The column or JSON key that holds the labels: a name, or a number counted from 1.
    pub label_column: Option<String>,
    /// A WHATWG encoding label such as `windows-1252`, in place of UTF-8. A byte-order mark wins.
    pub encoding: Option<String>,
    /// What the training file looked like.
    pub hints: Hints,
}

/// Facts about the training file, for a later file that is too small to speak for itself.
///
/// Unlike an option, a hint that does not fit the file is no error.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    /// The training file's [`Layout::text_column`](super::Layout::text_column).
    pub text_column: Option<String>,
    /// The training file's [`Layout::label_column`](super::Layout::label_column).
    pub label_column: Option<String>,
    /// The model's classes.
    pub labels: Vec<String>,
}

impl Hints {
    pub(super) fn knows_label(&self, value: &str) -> bool {
        self.labels.iter().any(|label| label == value)
    }
}
