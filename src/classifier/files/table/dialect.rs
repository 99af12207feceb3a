//! Finds a table's separator, and what its quotes mean.

use super::header;
use super::names::Role;
use super::rows::{Quotes, Row, Rows, commonest};
use crate::classifier::files::lines::Line;
use crate::classifier::files::{Labels, Problem, Request};

/// Of those that fit equally well the last wins, being the least likely to occur in a text.
const CANDIDATES: [(char, Quotes); 5] = [
    (',', Quotes::Enclose),
    (';', Quotes::Enclose),
    ('|', Quotes::Enclose),
    ('\t', Quotes::AreText),
    ('\t', Quotes::EncloseOnly),
];

#[derive(Clone, Copy)]
pub struct Dialect {
    /// `None` for a single column.
    pub separator: Option<char>,
    quotes: Quotes,
}

impl Dialect {
    /// `None` if the file is no table. `is_named_table` says that its extension promises one.
    pub fn detect(
        request: Request,
        sample: &[Line],
        is_named_table: bool,
    ) -> Result<Option<Self>, Problem> {
        let best = CANDIDATES
            .into_iter()
            .map(|(separator, quotes)| Fit::new(request, sample, separator, quotes))
            .filter(|fit| fit.has_named_header || fit.even_percent > 0)
            .max_by_key(|fit| (fit.has_named_header, fit.even_percent))
            .filter(|fit| fit.is_convincing(request, sample, is_named_table));
        let may_be_one_column = request.labels == Labels::Ignored
            && (is_named_table || !request.options.text_columns.is_empty());
        let separator = match best {
            Some(fit) => Some(fit.separator),
            None if may_be_one_column => None,
            None => return Ok(None),
        };
        let quotes = match separator {
            Some('\t') | None => quotes_of_whole_file(request, separator)?,
            Some(_) => Quotes::Enclose,
        };
        Ok(Some(Self { separator, quotes }))
    }

    pub fn name(self) -> &'static str {
        match self.separator {
            Some('\t') => "TSV",
            Some(';') => "CSV with semicolons",
            Some('|') => "CSV with pipes",
            _ => "CSV",
        }
    }

    pub fn rows<L>(self, lines: L) -> Rows<L> {
        Rows {
            lines,
            separator: self.separator,
            quotes: self.quotes,
        }
    }

    /// The sample's rows that are not blank, and how many others were malformed.
    pub fn sample_rows(self, sample: &[Line]) -> (Vec<Row>, usize) {
        let rows: Vec<_> = self.rows(sample.iter().cloned().map(Ok)).collect();
        let malformed = rows.iter().filter(|row| row.is_err()).count();
        (
            rows.into_iter()
                .flatten()
                .filter(|row| !row.is_blank())
                .collect(),
            malformed,
        )
    }
}

/// Programs write TSV both with and without quoting, and a single line cannot tell which.
fn quotes_of_whole_file(request: Request, separator: Option<char>) -> Result<Quotes, Problem> {
    // An unreadable line says nothing about quoting, and is reported when its turn comes.
    let lines = request.lines()?.take_while(Result::is_ok);
    let is_well_formed = Rows {
        lines,
        separator,
        quotes: Quotes::EncloseOnly,
    }
    .all(|row| row.is_ok());
    Ok(if is_well_formed {
        Quotes::Enclose
    } else {
        Quotes::AreText
    })
}

/// How well one separator explains the sample.
struct Fit {
    separator: char,
    rows: Vec<Row>,
    has_named_header: bool,
    /// The share of rows that split into the usual number of cells, if that is two or more.
    even_percent: usize,
}

impl Fit {
    fn new(request: Request, sample: &[Line], separator: char, quotes: Quotes) -> Self {
        let (rows, malformed) = Dialect {
            separator: Some(separator),
            quotes,
        }
        .sample_rows(sample);
        let widths = || {
            rows.iter()
                .map(|row| row.cells.len())
                .filter(|&width| width > 1)
        };
        let usual = commonest(widths());
        let even = widths().filter(|&width| width == usual).count();
        let header = header::by_names(request, &rows);
        Self {
            separator,
            has_named_header: header.is_some_and(|index| rows[index].cells.len() > 1),
            even_percent: (100 * even).div_ceil((rows.len() + malformed).max(1)),
            rows,
        }
    }

    /// Whether these are columns, and not just texts with punctuation in them.
    fn is_convincing(&self, request: Request, sample: &[Line], is_named_table: bool) -> bool {
        let is_under_lone_name = self.rows.first().is_some_and(
            |row| matches!(&row.cells[..], [name] if Role::Text.is_named_by(name, request.options)),
        );
        let has_label = |row: &&Row| {
            row.filled()
                .any(|cell| request.options.hints.knows_label(cell))
        };
        // In prose, a space follows a comma or a semicolon.
        let is_unspaced = |line: &Line| {
            line.text
                .split(self.separator)
                .skip(1)
                .any(|after| !after.starts_with(' '))
        };
        match request.labels {
            _ if self.has_named_header => is_named_table || self.even_percent >= 50,
            Labels::Required => is_named_table || self.even_percent >= 50,
            Labels::Ignored if is_under_lone_name || self.even_percent < 75 => false,
            Labels::Ignored => {
                self.separator == '\t'
                    || 2 * self.rows.iter().filter(has_label).count() > self.rows.len()
                    || is_named_table && sample.iter().any(is_unspaced)
            }
        }
    }
}
