//! An opened file as a run of entries, whatever its format.

use std::fmt;

use serde_json::Value;

use super::lines::not_text;
use super::wording::quoted;
use super::{Layout, Problem, ReadOptions};

/// What a reader gives one at a time. A problem ends it.
pub type Run<T> = Box<dyn Iterator<Item = Result<T, Problem>> + Send>;

pub struct Source {
    pub layout: Layout,
    pub notes: Vec<String>,
    pub entries: Run<Entry>,
}

impl Source {
    pub fn new(
        layout: Layout,
        entries: impl Iterator<Item = Result<Entry, Problem>> + Send + 'static,
    ) -> Self {
        Self {
            layout,
            notes: Vec::new(),
            entries: Box::new(entries),
        }
    }
}

/// One record as it was read. Its strings are trimmed, and empty if absent.
#[derive(Default)]
pub struct Entry {
    pub place: Place,
    /// One for each of the layout's.
    pub texts: Vec<String>,
    /// In place of texts: `[steps, features]`.
    pub steps: Vec<f32>,
    /// For a row that is one step: its sequence's name, and its time.
    pub step_of: Option<Box<(String, Option<f64>)>>,
    pub label: String,
    /// Whether the label is a [list](super::lists::cell_of).
    pub has_list: bool,
    pub group: String,
    pub kept: Vec<Value>,
    pub flaws: Flaws,
}

/// What is wrong with one record, and says nothing about the others.
#[derive(Default)]
pub struct Flaws {
    /// Whether its line is [garbled](super::lines::Line::is_garbled), if only in a column that is not used.
    pub is_garbled: bool,
    pub problem: Option<Problem>,
    /// Something that the user should check; it completes "1 record has …".
    pub oddity: Option<&'static str>,
}

impl Entry {
    pub fn of_text(place: Place, text: &str, is_garbled: bool) -> Self {
        Self {
            place,
            texts: vec![text.trim().to_owned()],
            flaws: Flaws {
                is_garbled,
                ..Flaws::default()
            },
            ..Self::default()
        }
    }

    /// Roughly, its memory.
    pub fn bytes(&self) -> usize {
        fn of_value(value: &Value) -> usize {
            size_of::<Value>()
                + match value {
                    Value::String(text) => text.len(),
                    Value::Array(items) => items.iter().map(of_value).sum(),
                    Value::Object(map) => {
                        map.iter().map(|(key, it)| key.len() + of_value(it)).sum()
                    }
                    _ => 0,
                }
        }
        let strings = self.texts.iter().chain([&self.label, &self.group]);
        strings.map(String::len).sum::<usize>()
            + size_of_val(&self.steps[..])
            + self.kept.iter().map(of_value).sum::<usize>()
    }

    /// Why it cannot be used, and where it is.
    pub fn fault(&self, options: &ReadOptions) -> Option<Problem> {
        let strings = self.texts.iter().chain([&self.label]).map(String::as_str);
        let mut used = strings.chain(self.kept.iter().filter_map(Value::as_str));
        let is_garbled =
            self.flaws.is_garbled && used.any(|it| it.contains(char::REPLACEMENT_CHARACTER));
        let problem = is_garbled.then(|| not_text(options));
        (problem.or_else(|| self.flaws.problem.clone())).map(|it| self.place.blame(it))
    }
}

/// Where a record is. Numbers count from 1, as editors do.
#[derive(Clone, PartialEq)]
pub enum Place {
    Line(usize),
    Row(usize),
    Record(usize),
    /// Relative to the folder being read.
    File(String),
}

impl Default for Place {
    fn default() -> Self {
        Self::Record(1)
    }
}

impl Place {
    pub fn blame(&self, problem: impl fmt::Display) -> Problem {
        format!("{self}: {problem}")
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}"),
            Self::Row(number) => write!(f, "row {number}"),
            Self::Record(number) => write!(f, "record {number}"),
            Self::File(path) => f.write_str(&quoted(path)),
        }
    }
}
