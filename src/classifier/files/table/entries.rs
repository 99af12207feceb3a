//! From the values of a table's row to an entry.

use std::mem;

use serde_json::Value;

use super::{Fields, cell_of};
use crate::classifier::files::layout::Column;
use crate::classifier::files::source::Entry;
use crate::classifier::files::spelling::{check_commas, is_missing, number};
use crate::classifier::files::{Layout, Problem, lists, quoted};

pub struct Reader {
    layout: Layout,
    /// Those that the layout uses, in order.
    pub columns: Vec<usize>,
    /// Whether columns of 0 and 1 spell out their zeros, so that a row of empty cells has no label.
    has_zeros: bool,
}

impl Reader {
    pub fn new(layout: Layout, sample: &[Vec<String>]) -> Result<Self, Problem> {
        let cells = |column: &Column| {
            let index = column.index;
            sample.iter().filter_map(move |row| row.get(index))
        };
        check_commas(layout.numbers.iter().flat_map(cells))?;
        let used = (layout.texts.iter().flatten())
            .chain(
                [&layout.numbers, &layout.labels, &layout.kept]
                    .into_iter()
                    .flatten(),
            )
            .chain([&layout.series, &layout.group].into_iter().flatten())
            .chain(&layout.time);
        let mut columns = Vec::from_iter(used.map(|it| it.index));
        columns.sort_unstable();
        columns.dedup();
        let has_zeros = (layout.labels.iter().flat_map(cells))
            .any(|it| !it.is_empty() && tick(it) == Some(false));
        Ok(Self {
            layout,
            columns,
            has_zeros,
        })
    }

    pub fn entry(&self, fields: Fields) -> Entry {
        let Fields {
            place,
            mut values,
            flaws,
        } = fields;
        let kept = self
            .layout
            .kept
            .iter()
            .map(|it| values[self.position(it)].clone());
        let mut entry = Entry {
            place,
            kept: kept.collect(),
            texts: vec![String::new(); self.layout.texts.len()],
            flaws,
            ..Entry::default()
        };
        if entry.flaws.problem.is_none() {
            entry.flaws.problem = self.fill(&mut entry, &mut values).err();
        }
        entry
    }

    fn position(&self, column: &Column) -> usize {
        self.columns.partition_point(|it| *it < column.index)
    }

    fn fill(&self, entry: &mut Entry, values: &mut [Value]) -> Result<(), Problem> {
        let layout = &self.layout;
        let shown = |column: &Option<Column>| {
            column
                .as_ref()
                .map(|it| cell_of(&values[self.position(it)]))
        };
        entry.group = shown(&layout.group).unwrap_or_default();
        entry.step_of = shown(&layout.series)
            .map(|series| Box::new((series, shown(&layout.time).and_then(|it| time(&it)))));
        if let [only] = &layout.labels[..]
            && let Value::Array(items) = &values[self.position(only)]
        {
            let items: Result<Vec<_>, _> =
                items.iter().map(|it| single(only, it.clone())).collect();
            (entry.label, entry.has_list) = (lists::cell_of(items?), true);
        }
        let mut cell =
            |column: &Column| single(column, mem::take(&mut values[self.position(column)]));
        for (text, column) in entry.texts.iter_mut().zip(&layout.texts) {
            *text = column.as_ref().map_or(Ok(String::new()), &mut cell)?;
        }
        match &layout.labels[..] {
            [] => {}
            [_] if entry.has_list => {}
            [only] => entry.label = cell(only)?,
            several => {
                let cells: Vec<_> = several.iter().map(&mut cell).collect::<Result<_, _>>()?;
                (entry.label, entry.has_list) = (self.ticked(&cells)?, true);
            }
        }
        let cells: Vec<_> = layout.numbers.iter().map(cell).collect::<Result<_, _>>()?;
        entry.steps = self.numbers(&cells)?;
        Ok(())
    }

    /// The list of the label columns that hold a 1.
    fn ticked(&self, cells: &[String]) -> Result<String, Problem> {
        if self.has_zeros && cells.iter().all(String::is_empty) {
            return Ok(String::new());
        }
        let mut labels = Vec::new();
        for (column, cell) in self.layout.labels.iter().zip(cells) {
            let is_ticked = tick(cell).ok_or_else(|| {
                let cell = quoted(cell);
                format!("{column} holds {cell}; with several `label_columns`, each holds 0 or 1")
            })?;
            labels.extend(is_ticked.then(|| column.key()));
        }
        Ok(lists::cell_of(labels))
    }

    /// A sequence that is shorter than its row ends in missing values.
    fn numbers(&self, cells: &[String]) -> Result<Vec<f32>, Problem> {
        let last = cells
            .iter()
            .rposition(|it| !it.is_empty() && !is_missing(it));
        let length = match self.layout.series {
            None => last.map_or(cells.len(), |last| last + 1),
            Some(_) => cells.len(),
        };
        let finite = |(column, cell): (&Column, &String)| {
            let number = number(cell).map(|it| it as f32).filter(|it| it.is_finite());
            number.ok_or_else(|| {
                let cell = quoted(cell);
                format!(
                    "{column} holds {cell}, which is not a finite number; fill in missing values"
                )
            })
        };
        self.layout
            .numbers
            .iter()
            .zip(&cells[..length])
            .map(finite)
            .collect()
    }
}

/// A number, or one that is in the order of dates such as `2026-01-31 10:00`.
fn time(cell: &str) -> Option<f64> {
    let digits = String::from_iter(cell.chars().filter(char::is_ascii_digit).take(17));
    let is_date = cell.find('-') == Some(4);
    number(cell).or_else(|| format!("0.{digits}").parse().ok().filter(|_| is_date))
}

fn tick(cell: &str) -> Option<bool> {
    match cell.to_ascii_lowercase().as_str() {
        "1" | "1.0" | "true" | "yes" | "x" => Some(true),
        "" | "0" | "0.0" | "false" | "no" => Some(false),
        _ => None,
    }
}

fn single(column: &Column, value: Value) -> Result<String, Problem> {
    match value {
        Value::String(text) if text.trim().len() == text.len() => Ok(text),
        Value::Array(mut items) if items.len() <= 1 => {
            single(column, items.pop().unwrap_or_default())
        }
        Value::Array(_) | Value::Object(_) => Err(format!(
            "{column} holds a list or an object; give it one value, or for labels a list of values \
             (pandas does so with orient=\"records\")"
        )),
        plain => Ok(cell_of(&plain)),
    }
}
