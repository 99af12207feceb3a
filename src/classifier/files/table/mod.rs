//! Files that have columns. Each format only gives a [`Table`], so the columns are chosen and read
//! in one way for all.

mod columns;
mod delimited;
mod entries;
mod grid;
mod guess;
pub mod json;
mod json_text;
pub mod parquet;
mod series;
pub mod xlsx;

use std::iter;

use serde_json::Value;

pub use delimited::Dialect;
pub use grid::of_rows;
pub use guess::{is_heading, is_measurement, starts_with_header};
pub use json_text::read_object;

use super::source::{Flaws, Place, Run, Source};
use super::wording::NO_EXAMPLES;
use super::{ColumnPreview, LabelForm, Layout, Problem, Request};
use columns::Columns;

/// Gives every record's values in some columns, which are in order.
type Read = Box<dyn FnOnce(Vec<usize>) -> Result<Run<Fields>, Problem>>;

/// A table whose columns are not chosen yet.
pub struct Table {
    format: &'static str,
    /// Empty without a header.
    names: Vec<String>,
    /// Where the file has each column, unless they are numbered in that order.
    order: Vec<usize>,
    /// The cells of the first records.
    sample: Vec<Vec<String>>,
    notes: Vec<String>,
    read: Read,
}

/// One record's values in the columns that were asked for.
struct Fields {
    place: Place,
    values: Vec<Value>,
    flaws: Flaws,
}

impl Table {
    pub fn preview(&self, request: Request, records: usize) -> Vec<ColumnPreview> {
        let columns = Columns::new(request, &self.names, &self.sample, &self.order);
        let cell = |row: &Vec<String>, index: usize| row.get(index).cloned().unwrap_or_default();
        let mut previews = Vec::from_iter(columns.others(&[]).map(|index| ColumnPreview {
            name: columns.name(index).into(),
            cells: (self.sample.iter().take(records).map(|row| cell(row, index))).collect(),
            role: None,
        }));
        for (index, role) in columns.choose(self.format).iter().flat_map(Layout::roles) {
            previews[index].role = Some(role);
        }
        previews
    }

    pub fn source(self, request: Request) -> Result<Source, Problem> {
        if self.sample.is_empty() && request.wants_labels {
            return Err(NO_EXAMPLES.into());
        }
        let columns = Columns::new(request, &self.names, &self.sample, &self.order);
        let layout = match columns.choose(self.format) {
            Ok(layout) => layout,
            Err(problem) => {
                let is_empty = self.sample.is_empty() && (self.read)(Vec::new())?.next().is_none();
                let layout = Layout::of(self.format, LabelForm::Unknown);
                return is_empty
                    .then(|| Source::new(layout, iter::empty()))
                    .ok_or(problem);
            }
        };
        let notes = [self.notes, Vec::from_iter(columns.note_on_unused(&layout))].concat();
        let reader = entries::Reader::new(layout.clone(), &self.sample)?;
        let fields = (self.read)(reader.columns.clone())?;
        let mut entries: Run<_> = Box::new(fields.map(move |fields| Ok(reader.entry(fields?))));
        if layout.series.is_some() {
            entries = series::of_steps(entries)?;
        }
        Ok(Source {
            layout,
            notes,
            entries,
        })
    }
}

/// How a value of a typed format stands in a sample.
fn cell_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().into(),
        // 2.0 is the class 2: pandas writes integers so once a column has a gap.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}
