//! Records for prediction, a bounded number of bytes at a time.

use std::iter;

use serde_json::Value;

use super::source::{Entry, Place};
use super::{Inputs, Layout, Problem, ReadOptions};

const CHUNK_RECORDS: usize = 4_096;
pub const CHUNK_BYTES: usize = 4 << 20;

/// Some records that follow one another.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Chunk {
    /// One for each record. That of a record with a [fault](Record::fault) only holds its place.
    pub inputs: Inputs,
    /// What else is known about each.
    pub records: Vec<Record>,
    /// How their file was understood.
    pub layout: Layout,
    /// With a file's first chunk, lines for the user on how it is read.
    pub notes: Vec<String>,
}

/// Inputs that come from no file.
impl From<Inputs> for Chunk {
    fn from(inputs: Inputs) -> Self {
        Self {
            records: vec![Record::default(); inputs.len()],
            inputs,
            layout: Layout::default(),
            notes: Vec::new(),
        }
    }
}

/// What a record brings besides its input.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// Its path within the folder that is read, if it is a file.
    pub file: Option<String>,
    /// Its values in the layout's [kept columns](Layout::kept_columns).
    pub kept: Vec<Value>,
    /// Why it cannot be read, and where it is.
    pub fault: Option<String>,
}

impl Record {
    /// Its [kept](Self::kept) values as the cells of a table.
    pub fn kept_cells(&self) -> impl Iterator<Item = String> {
        self.kept.iter().map(|value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        })
    }
}

/// `None` says that the next entry has not come yet, so those before it should not wait.
pub type Arrival = Option<Result<Entry, Problem>>;

/// A problem ends the chunks, after the records that came before it.
pub fn of(
    layout: Layout,
    mut notes: Vec<String>,
    arrivals: impl Iterator<Item = Arrival> + Send,
    options: ReadOptions,
) -> impl Iterator<Item = Result<Chunk, Problem>> + Send {
    let mut arrivals = Some(arrivals.peekable());
    iter::from_fn(move || {
        let waiting = arrivals.as_mut()?;
        while waiting.next_if(Option::is_none).is_some() {}
        let (mut inputs, mut records) = (Inputs::for_entries_of(&layout), Vec::new());
        let mut bytes = 0;
        while records.len() < CHUNK_RECORDS
            && bytes < CHUNK_BYTES
            && let Some(Some(Ok(mut entry))) = waiting.next_if(|it| matches!(it, Some(Ok(_))))
        {
            bytes += entry.bytes();
            let fault = entry.fault(&options);
            inputs.push(&mut entry);
            let file = match entry.place {
                Place::File(name) => Some(name),
                _ => None,
            };
            let kept = entry.kept;
            records.push(Record { file, kept, fault });
        }
        if records.is_empty() {
            return arrivals.take()?.next()??.err().map(Err);
        }
        Some(Ok(Chunk {
            inputs: options.hints.placed(inputs),
            records,
            layout: layout.clone(),
            notes: std::mem::take(&mut notes),
        }))
    })
}
