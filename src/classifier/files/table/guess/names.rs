//! The names that people give to columns, each list as words in lower case.

use super::values::is_numeric;
use crate::classifier::files::ReadOptions;

const TEXTS: &str = "body comment content description document message query question review sentence tweet utterance";
const LABELS: &str = "category class intent sentiment tag target topic";
/// Two texts that make one example.
pub const PAIRS: &str = "text+textpair text1+text2 texta+textb sentence1+sentence2 sentencea+sentenceb question1+question2 \
    premise+hypothesis query+passage query+document question+passage question+sentence title+abstract";
pub const TIMES: &str = "date datetime frame index step t time timestamp timestep";

/// What stands above a text of one of the usual names.
pub fn is_heading(name: &str) -> bool {
    is_among("headline subject title", name)
}

/// Measurements need not repeat, so nothing but a name tells whole ones from identifiers.
pub fn is_measurement(name: &str) -> bool {
    is_among("age amount count price rating score value y", name)
}

pub fn is_identifier(name: &str) -> bool {
    is_among("id indexlevel0 instance sequence series unnamed:0", name)
        || ["_id", " id", "Id", "ID"]
            .iter()
            .any(|it| name.ends_with(it))
}

/// Whether a name is one of these, but for its letter case and what stands between its words.
pub fn is_among(usual: &str, name: &str) -> bool {
    let letters = name.bytes().filter(|it| !b"_- ".contains(it));
    (usual.split([' ', '+'])).any(|it| {
        letters
            .clone()
            .map(|it| it.to_ascii_lowercase())
            .eq(it.bytes())
    })
}

pub fn same_name(a: &str, b: &str) -> bool {
    let folded = |name| str::trim(name).chars().flat_map(char::to_lowercase);
    folded(a).eq(folded(b))
}

/// What a column is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Text,
    Label,
}

/// What a name says about a column's role, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    Usual,
    Plain,
    Trained,
}

impl Role {
    pub fn word(self) -> &'static str {
        if self == Self::Text { "text" } else { "label" }
    }

    /// The training file's columns.
    pub fn hints(self, options: &ReadOptions) -> &[String] {
        if self == Self::Text {
            &options.hints.text_columns
        } else {
            &options.hints.label_columns
        }
    }

    pub fn naming(self, name: &str, options: &ReadOptions) -> Option<Naming> {
        let is =
            |usual| is_among(usual, name) || is_among(usual, name.trim_end_matches(['s', 'S']));
        match self.hints(options).iter().any(|hint| same_name(hint, name)) {
            true => Some(Naming::Trained),
            false if is(self.word()) => Some(Naming::Plain),
            false => is(if self == Self::Text { TEXTS } else { LABELS }).then_some(Naming::Usual),
        }
    }

    /// Whether an option or the training file has a column of this name.
    pub fn is_own(self, cell: &str, options: &ReadOptions) -> bool {
        let chosen = if self == Self::Text {
            &options.text_columns
        } else {
            &options.label_columns
        };
        let mut own = (chosen.iter().chain(self.hints(options))).chain(&options.series_column);
        !is_numeric(cell) && own.any(|it| same_name(it, cell))
    }

    /// Whether this cell would name the role's column, if it stood in a header.
    pub fn is_named_by(self, cell: &str, options: &ReadOptions) -> bool {
        self.is_own(cell, options)
            || !is_numeric(cell) && self.naming(cell, options).is_some()
            || self == Self::Text && is_among(PAIRS, cell)
    }
}
