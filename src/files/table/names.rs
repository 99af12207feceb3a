//! The names that people give to text and label columns.

use crate::files::ReadOptions;

const TEXT_NAMES: &[&str] = &[
    "body",
    "comment",
    "content",
    "description",
    "document",
    "message",
    "query",
    "question",
    "review",
    "sentence",
    "tweet",
    "utterance",
];
const LABEL_NAMES: &[&str] = &[
    "category",
    "class",
    "intent",
    "sentiment",
    "tag",
    "target",
    "topic",
];

/// What a column is for.
#[derive(Clone, Copy)]
pub enum Role {
    Text,
    Label,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Label => "label",
        }
    }

    /// The user's choice of column.
    pub fn option(self, options: &ReadOptions) -> Option<&str> {
        match self {
            Self::Text => options.text_column.as_deref(),
            Self::Label => options.label_column.as_deref(),
        }
    }

    /// How surely a column of this name has the role: the higher, the surer.
    pub fn rank(self, name: &str, options: &ReadOptions) -> Option<u8> {
        let (hint, usual_names) = match self {
            Self::Text => (&options.hints.text_column, TEXT_NAMES),
            Self::Label => (&options.hints.label_column, LABEL_NAMES),
        };
        let is = |usual: &str| {
            [name, name.trim_end_matches(['s', 'S'])]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(usual))
        };
        if hint.as_deref().is_some_and(|hint| same_name(hint, name)) {
            Some(2)
        } else if is(self.word()) {
            Some(1)
        } else {
            usual_names.iter().any(|usual| is(usual)).then_some(0)
        }
    }

    /// Whether this cell would name the role's column, if it stood in a header.
    pub fn is_named_by(self, cell: &str, options: &ReadOptions) -> bool {
        let is_chosen = self
            .option(options)
            .is_some_and(|choice| same_name(choice, cell));
        !is_number(cell) && (is_chosen || self.rank(cell, options).is_some())
    }
}

pub fn same_name(a: &str, b: &str) -> bool {
    let folded = |name| str::trim(name).chars().flat_map(char::to_lowercase);
    folded(a).eq(folded(b))
}

/// A number, date or time, however it is punctuated.
pub fn is_number(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
        && cell
            .chars()
            .all(|c| c.is_ascii_digit() || c.is_ascii_punctuation() || c == ' ')
}
