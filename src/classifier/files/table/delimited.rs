//! Splits the lines of CSV and TSV into rows of cells.
//!
//! The `csv` crate repairs broken quoting without a word, so that one unclosed quote swallows the
//! rows after it. Here that has to be an error with a line number.

use super::grid::Row;
use crate::classifier::files::Problem;
use crate::classifier::files::limits::{COLUMNS, RECORD_BYTES};
use crate::classifier::files::lines::{Line, Lines};

const BROKEN_QUOTE: &str = "a quote opens a field here and is not closed at the field's end; \
    close it, and double any quote inside the field (\"\")";

/// The default is a single column.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    /// A space stands for any run of white space.
    pub separator: Option<char>,
    pub quotes: Quotes,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Quotes {
    /// They enclose a field that starts with one, and are text elsewhere.
    #[default]
    Enclose,
    /// They enclose fields, and are an error elsewhere.
    EncloseOnly,
    AreText,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        match self.separator {
            Some('\t') => "TSV",
            Some(';') => "CSV with semicolons",
            Some('|') => "CSV with pipes",
            Some(' ') => "numbers between spaces",
            Some(_) => "CSV",
            None => "CSV with one column",
        }
    }

    /// Programs write TSV and single columns both with and without quoting, and no one line tells which.
    pub fn with_quotes_of(
        self,
        file: impl FnOnce() -> Result<Lines, Problem>,
    ) -> Result<Self, Problem> {
        let with = |quotes| Self { quotes, ..self };
        if !matches!(self.separator, Some('\t') | None) {
            return Ok(self);
        }
        // An unreadable line says nothing about quoting, and is reported when its turn comes.
        let lines = file()?
            .map_while(Result::ok)
            .skip_while(|it| !it.text.contains('"'));
        Ok(
            match with(Quotes::EncloseOnly)
                .rows(lines.map(Ok))
                .all(|row| row.is_ok())
            {
                true => with(Quotes::Enclose),
                false => with(Quotes::AreText),
            },
        )
    }

    pub fn rows(
        self,
        mut lines: impl Iterator<Item = Result<Line, Problem>>,
    ) -> impl Iterator<Item = Result<Row, Problem>> {
        std::iter::from_fn(move || {
            Some(lines.next()?.and_then(|mut line| {
                let cells = self
                    .split(&mut line, &mut lines)
                    .map_err(|it| line.place.blame(it))?;
                let Line {
                    place, is_garbled, ..
                } = line;
                Ok(Row {
                    place,
                    cells,
                    is_garbled,
                })
            }))
        })
    }

    /// `line` gains the following ones as far as a quoted field goes.
    fn split(
        self,
        line: &mut Line,
        following: &mut impl Iterator<Item = Result<Line, Problem>>,
    ) -> Result<Vec<String>, Problem> {
        let (mut cells, mut start) = (Vec::new(), 0);
        loop {
            let mut enclosed = None;
            start = line.text.len() - line.text[start..].trim_start_matches(' ').len();
            if self.quotes != Quotes::AreText && line.text[start..].starts_with('"') {
                let closing = read_to_closing_quote(line, start, following)?;
                enclosed = Some(line.text[start + 1..closing].trim().replace("\"\"", "\""));
                start = closing + 1;
            }
            let rest = &line.text[start..];
            let length = self.separator.and_then(|separator| rest.find(separator));
            let bare = rest[..length.unwrap_or(rest.len())].trim();
            cells.push(match enclosed {
                Some(cell) if bare.is_empty() => cell,
                None if self.quotes != Quotes::EncloseOnly || !bare.contains('"') => {
                    bare.to_owned()
                }
                _ => return Err(BROKEN_QUOTE.into()),
            });
            COLUMNS.check(cells.len())?;
            match length {
                Some(length) => start += length + 1,
                None if self.has_swallowed_rows(line, cells.len()) => {
                    return Err(BROKEN_QUOTE.into());
                }
                None => return Ok(cells),
            }
        }
    }

    /// Texts seldom hold tabs. So if each line of a row has them all, two stray quotes have met.
    fn has_swallowed_rows(self, line: &Line, cells: usize) -> bool {
        let mut lines = line.text.lines().filter(|it| !it.is_empty());
        self.separator == Some('\t')
            && cells > 1
            && line.text.contains('\n')
            && lines.all(|it| it.split('\t').count() == cells)
    }
}

/// Appends lines until the quote at `opening` is closed, and tells where.
fn read_to_closing_quote(
    line: &mut Line,
    opening: usize,
    following: &mut impl Iterator<Item = Result<Line, Problem>>,
) -> Result<usize, Problem> {
    let mut searched = opening + 1;
    loop {
        let text = &mut line.text;
        match text[searched..].find('"').map(|offset| searched + offset) {
            Some(quote) if text[quote + 1..].starts_with('"') => searched = quote + 2,
            Some(quote) => return Ok(quote),
            None => {
                searched = text.len();
                let next = following.next().filter(|_| searched < RECORD_BYTES.most);
                let next = next.ok_or(BROKEN_QUOTE)??;
                text.extend(["\n", &next.text]);
                line.is_garbled |= next.is_garbled;
            }
        }
    }
}
