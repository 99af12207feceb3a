//! CSV and TSV, as programs and spreadsheets write them.

mod columns;
mod companions;
mod dialect;
mod header;
mod names;
mod rows;
mod values;

use std::iter;

pub use columns::Columns;
pub use dialect::Dialect;
pub use rows::Row;

use super::layout::Column;
use super::lines::Line;
use super::text::{Place, Record, Source};
use super::wording::{NO_EXAMPLES, at_line, listed, quoted};
use super::{LabelForm, Labels, Layout, Problem, Request};

pub fn open(request: Request, sample: &[Line], dialect: Dialect) -> Result<Source, Problem> {
    let file_rows = || request.lines().map(|lines| dialect.rows(lines));
    let (rows, _) = dialect.sample_rows(sample);
    let named_header = header::by_names(request, &rows);
    let header_index = named_header.or_else(|| header::by_contrast(request, &rows));
    let header = header_index.map(|index| rows[index].clone());
    let body = &rows[header_index.map_or(0, |index| index + 1)..];

    // A broken quote hides rows from the sample, so it is the likelier cause of any trouble here.
    let or_broken_row = |problem: Problem| {
        let broken = file_rows()
            .ok()
            .and_then(|rows| rows.take(sample.len()).find_map(Result::err));
        broken.unwrap_or(problem)
    };
    if body.is_empty() && request.labels == Labels::Required {
        return Err(or_broken_row(NO_EXAMPLES.into()));
    }
    if rows.is_empty() && sample.iter().all(Line::is_blank) {
        let layout = Layout::without_columns(dialect.name(), LabelForm::Unknown);
        return Ok(Source {
            layout,
            notes: Vec::new(),
            records: Box::new(iter::empty()),
        });
    }
    let names = header.as_ref().map_or(&[][..], |header| &header.cells);
    let layout = Columns::new(request, names, body)
        .choose(dialect.name())
        .map_err(or_broken_row)?;

    let mut notes = Vec::new();
    if let Some(index) = header_index {
        notes.extend(note_on_titles(&rows[..index]));
        notes.extend(
            named_header
                .is_none()
                .then(|| note_on_guessed_header(&rows[index])),
        );
    } else if let [label] = &layout.labels[..] {
        notes.extend(header::doubtful(&rows, label.index).map(note_on_doubtful_row));
    }
    let shape = Shape {
        width: match &header {
            Some(header) => header.cells.len(),
            None => rows::commonest(body.iter().map(|row| row.cells.len())),
        },
        header,
        layout: layout.clone(),
        keeps_blank_rows: dialect.separator.is_none(),
    };
    let records =
        file_rows()?.filter_map(move |row| row.and_then(|row| shape.record(&row)).transpose());
    Ok(Source {
        layout,
        notes,
        records: Box::new(records),
    })
}

/// Where a table keeps its records.
struct Shape {
    header: Option<Row>,
    width: usize,
    layout: Layout,
    /// In a single column, a blank row is an empty text and not a spacer.
    keeps_blank_rows: bool,
}

impl Shape {
    /// `None` for a row that is no record.
    fn record(&self, row: &Row) -> Result<Option<Record>, Problem> {
        // Files that were joined end to end repeat their header. A lone word may be a text.
        let is_heading = self.header.as_ref().is_some_and(|header| {
            row.line <= header.line || self.width > 1 && row.cells == header.cells
        });
        if is_heading || row.is_blank() && !self.keeps_blank_rows {
            return Ok(None);
        }
        if row.extent() > self.width {
            let problem = format!(
                "there are {} fields where the table has {}; put quotes around a text that \
                 contains the separator",
                row.extent(),
                self.width
            );
            return Err(at_line(row.line, problem));
        }
        let cell = |column: &Column| Ok(row.cell(column.index).to_owned());
        let mut record = Record::of_cells(row.line, &self.layout, cell)?;
        let in_use = self
            .layout
            .texts
            .iter()
            .flatten()
            .chain(&self.layout.labels);
        let last_in_use = in_use.map(|column| column.index).fold(0, usize::max);
        if self
            .header
            .as_ref()
            .is_some_and(|header| row.extent() > header.extent().max(last_in_use + 1))
        {
            record.oddity = Some("values past the last named column, which were ignored");
        }
        Ok(Some(record))
    }
}

fn note_on_titles(titles: &[Row]) -> Option<String> {
    let places = listed(titles.iter().map(|row| Place::Line(row.line)));
    (!titles.is_empty()).then(|| format!("left out as a title above the header: {places}"))
}

fn note_on_guessed_header(header: &Row) -> String {
    format!(
        "line {} was taken as the header: {}",
        header.line,
        listed(header.filled().map(quoted))
    )
}

fn note_on_doubtful_row(row: &Row) -> String {
    format!(
        "line {} was read as an example; if it is the header, name its columns with \
         `text_columns` and `label_columns`",
        row.line
    )
}
