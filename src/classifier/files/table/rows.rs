//! Splits lines into rows of cells.
//!
//! The `csv` crate repairs broken quoting without a word, so that one unclosed quote swallows the
//! rows after it. Here that has to be an error with a line number.

use crate::classifier::files::Problem;
use crate::classifier::files::limits::{COLUMNS, RECORD_BYTES};
use crate::classifier::files::lines::Line;
use crate::classifier::files::wording::at_line;

const BROKEN_QUOTE: &str = "a quote opens a field here and is not closed at the field's end; \
    close it, and double any quote inside the field (\"\")";

#[derive(Clone)]
pub struct Row {
    /// Where the row starts.
    pub line: usize,
    /// Trimmed.
    pub cells: Vec<String>,
}

impl Row {
    /// Empty past the row's end, since writers often drop empty cells there.
    pub fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells
            .iter()
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    pub fn is_blank(&self) -> bool {
        self.filled().next().is_none()
    }

    /// The number of cells up to the last filled one.
    pub fn extent(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quotes {
    /// They enclose a field that starts with one, and are text elsewhere.
    Enclose,
    /// They enclose fields, and are an error elsewhere.
    EncloseOnly,
    AreText,
}

pub struct Rows<L> {
    pub lines: L,
    /// `None` for a single column.
    pub separator: Option<char>,
    pub quotes: Quotes,
}

impl<L: Iterator<Item = Result<Line, Problem>>> Rows<L> {
    fn split(&mut self, first: Line) -> Result<Row, Problem> {
        let Line {
            number: line,
            mut text,
        } = first;
        let mut cells = Vec::new();
        let mut start = 0;
        loop {
            let mut enclosed = None;
            let unindented = text[start..].trim_start_matches(' ');
            if self.quotes != Quotes::AreText && unindented.starts_with('"') {
                let opening = text.len() - unindented.len();
                let closing = self.read_to_closing_quote(&mut text, opening, line)?;
                enclosed = Some(text[opening + 1..closing].trim().replace("\"\"", "\""));
                start = closing + 1;
            }
            let rest = &text[start..];
            let length = self.separator.and_then(|separator| rest.find(separator));
            let bare = rest[..length.unwrap_or(rest.len())].trim();
            cells.push(match enclosed {
                Some(cell) if bare.is_empty() => cell,
                None if self.quotes != Quotes::EncloseOnly || !bare.contains('"') => {
                    bare.to_owned()
                }
                _ => return Err(at_line(line, BROKEN_QUOTE)),
            });
            COLUMNS
                .check(cells.len())
                .map_err(|problem| at_line(line, problem))?;
            match length {
                Some(length) => start += length + 1,
                None => return Ok(Row { line, cells }),
            }
        }
    }

    /// Appends lines to `text` until the quote at `opening` is closed, and tells where.
    fn read_to_closing_quote(
        &mut self,
        text: &mut String,
        opening: usize,
        line: usize,
    ) -> Result<usize, Problem> {
        let mut searched = opening + 1;
        loop {
            match text[searched..].find('"').map(|offset| searched + offset) {
                Some(quote) if text[quote + 1..].starts_with('"') => searched = quote + 2,
                Some(quote) => return Ok(quote),
                None => {
                    searched = text.len();
                    let next = self.lines.next().filter(|_| searched < RECORD_BYTES.most);
                    let next = next.ok_or_else(|| at_line(line, BROKEN_QUOTE))??;
                    text.extend(["\n", &next.text]);
                }
            }
        }
    }
}

impl<L: Iterator<Item = Result<Line, Problem>>> Iterator for Rows<L> {
    type Item = Result<Row, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.lines.next()?.and_then(|line| self.split(line)))
    }
}

/// The value that occurs most often; the largest of them if several do.
pub fn commonest(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values
        .chunk_by(usize::eq)
        .max_by_key(|run| run.len())
        .map_or(0, |run| run[0])
}
