//! The names that people give to text and label columns.

use crate::classifier::files::ReadOptions;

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

/// Two texts that make one example.
pub const PAIRS: &[[&str; 2]] = &[
    ["text", "textpair"],
    ["text1", "text2"],
    ["texta", "textb"],
    ["sentence1", "sentence2"],
    ["sentencea", "sentenceb"],
    ["question1", "question2"],
    ["premise", "hypothesis"],
    ["query", "passage"],
    ["query", "document"],
    ["question", "passage"],
    ["question", "sentence"],
    ["title", "abstract"],
];
/// What stands above a text of one of the usual names.
pub const HEADINGS: &[&str] = &["headline", "subject", "title"];
/// Labels that are measurements need not repeat, so nothing but a name tells whole ones from identifiers.
pub const MEASUREMENTS: &[&str] = &["amount", "count", "price", "rating", "score", "value", "y"];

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

    /// The user's choice of columns.
    pub fn option(self, options: &ReadOptions) -> &[String] {
        match self {
            Self::Text => &options.text_columns,
            Self::Label => &options.label_columns,
        }
    }

    /// The training file's columns.
    pub fn hints(self, options: &ReadOptions) -> &[String] {
        match self {
            Self::Text => &options.hints.text_columns,
            Self::Label => &options.hints.label_columns,
        }
    }

    /// How surely a column of this name has the role: the higher, the surer.
    pub fn rank(self, name: &str, options: &ReadOptions) -> Option<u8> {
        let usual_names = match self {
            Self::Text => TEXT_NAMES,
            Self::Label => LABEL_NAMES,
        };
        let is = |usual: &str| {
            [name, name.trim_end_matches(['s', 'S'])]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(usual))
        };
        if self.hints(options).iter().any(|hint| same_name(hint, name)) {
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
            .iter()
            .any(|choice| same_name(choice, cell));
        let is_paired = || {
            matches!(self, Self::Text)
                && PAIRS
                    .as_flattened()
                    .iter()
                    .any(|it| is_spelling_of(it, cell))
        };
        !is_number(cell) && (is_chosen || self.rank(cell, options).is_some() || is_paired())
    }
}

/// Whether a name is a usual one, but for its letter case and what stands between its words.
pub fn is_spelling_of(usual: &str, name: &str) -> bool {
    let letters = name.bytes().filter(|it| !b"_- ".contains(it));
    letters.map(|it| it.to_ascii_lowercase()).eq(usual.bytes())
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
