//! Rows of cells, as CSV and spreadsheets have them: perhaps titles, perhaps a header, then records.

use std::mem;

use super::guess::{self, commonest};
use super::{Fields, Table};
use crate::classifier::files::limits::Sample;
use crate::classifier::files::source::{Flaws, Place};
use crate::classifier::files::wording::{listed, quoted};
use crate::classifier::files::{Problem, Request};

#[derive(Clone)]
pub struct Row {
    /// Where it starts.
    pub place: Place,
    /// Trimmed. Writers often drop the empty ones at the end.
    pub cells: Vec<String>,
    pub is_garbled: bool,
}

impl Row {
    pub fn filled(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells
            .iter()
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    /// The number of cells up to the last filled one.
    pub fn extent(&self) -> usize {
        let last = self.cells.iter().rposition(|cell| !cell.is_empty());
        last.map_or(0, |last| last + 1)
    }

    fn bytes(&self) -> usize {
        self.cells.iter().map(|cell| cell.len() + 4).sum()
    }
}

pub fn of_rows(
    format: &'static str,
    mut rows: impl Iterator<Item = Result<Row, Problem>> + Send + 'static,
    sample: Sample,
    request: Request,
) -> Result<Table, Problem> {
    let mut first = sample.take(&mut rows, Row::bytes)?;
    let filled = Vec::from_iter(first.iter().filter(|row| row.extent() > 0));
    let header = guess::header(request, &filled)?;
    let (titles, body) = match &header {
        Some(header) => (&filled[..header.index], &filled[header.index + 1..]),
        None => (&[][..], &filled[..]),
    };
    let mut notes = Vec::new();
    if !titles.is_empty() {
        let places = listed(titles.iter().map(|row| &row.place));
        notes.push(format!("left out as a title above the header: {places}"));
    }
    let is_guessed = header.as_ref().is_some_and(|it| !it.is_named);
    let header = header.map(|it| filled[it.index].clone());
    if let Some(header) = header.as_ref().filter(|_| is_guessed) {
        let names = listed(header.filled().map(quoted));
        notes.push(format!("{} was taken as the header: {names}", header.place));
    }
    let sample = body.iter().map(|row| row.cells.clone()).collect();
    let usual_width = commonest(body.iter().map(|row| row.cells.len()));
    let above =
        (first.iter()).position(|row| header.as_ref().is_some_and(|it| it.place == row.place));
    first.drain(..above.map_or(0, |header| header + 1));
    Ok(Table {
        format,
        names: header.as_ref().map_or(Vec::new(), |it| it.cells.clone()),
        order: Vec::new(),
        sample,
        notes,
        read: Box::new(move |columns| {
            let used = columns.last().map_or(0, |last| last + 1);
            let shape = Shape {
                width: header
                    .as_ref()
                    .map_or(usual_width.max(used), |it| it.cells.len()),
                named: header
                    .as_ref()
                    .map_or(usize::MAX, |it| it.extent().max(used)),
                header,
                columns,
            };
            let rows = first.into_iter().map(Ok).chain(rows);
            Ok(Box::new(rows.filter_map(move |row| {
                row.map(|it| shape.fields(it)).transpose()
            })))
        }),
    })
}

struct Shape {
    header: Option<Row>,
    width: usize,
    /// The columns up to the last that has a name or a use.
    named: usize,
    columns: Vec<usize>,
}

impl Shape {
    /// `None` for a row that is no record.
    fn fields(&self, mut row: Row) -> Option<Fields> {
        let (extent, width) = (row.extent(), self.width);
        // Files that were joined end to end repeat their header. In a single column, a lone word or
        // an empty row is a text.
        let is_header = self.header.as_ref().is_some_and(|it| it.cells == row.cells);
        if width > 1 && (is_header || extent == 0) {
            return None;
        }
        let flaws = Flaws {
            is_garbled: row.is_garbled,
            problem: (extent > width).then(|| {
                format!(
                    "there are {extent} fields where the table has {width}; put quotes around a text \
                     that contains the separator"
                )
            }),
            oddity: (extent > self.named).then_some("values past the last named column, which were ignored"),
        };
        let value = |column: &usize| {
            row.cells
                .get_mut(*column)
                .map(mem::take)
                .unwrap_or_default()
                .into()
        };
        Some(Fields {
            values: self.columns.iter().map(value).collect(),
            place: row.place,
            flaws,
        })
    }
}
