//! Finds a table's separator.

use super::header::{self, MOST_TITLE_ROWS, could_be_name};
use super::{Role, commonest};
use crate::classifier::files::limits::Sample;
use crate::classifier::files::lines::{Line, Lines};
use crate::classifier::files::table::delimited::{Dialect, Quotes};
use crate::classifier::files::table::grid::Row;
use crate::classifier::files::{Format, Problem, Request};

/// Of those that fit equally well the last wins, being the least likely to occur in a text.
const CANDIDATES: [(char, Quotes); 5] = [
    (',', Quotes::Enclose),
    (';', Quotes::Enclose),
    ('|', Quotes::Enclose),
    ('\t', Quotes::AreText),
    ('\t', Quotes::EncloseOnly),
];

impl Dialect {
    /// `None` if the file is no table. `named` is the format that its name or an option promises.
    pub fn detect(request: Request, sample: &[Line], named: Option<Format>) -> Option<Self> {
        let is_number = |word: &str| word.parse::<f64>().is_ok();
        let is_sequence = |it: &Line| {
            it.text
                .split(' ')
                .filter(|it| !it.is_empty())
                .all(is_number)
        };
        let takes_numbers = request.wants_labels || request.options.hints.texts == Some(0);
        let best = (CANDIDATES.into_iter())
            .map(|(separator, quotes)| Fit::new(request, sample, separator, quotes))
            .max_by_key(|fit| (fit.has_header, fit.even_percent))
            .filter(|fit| fit.is_convincing(request, named.is_some()));
        let has_a_column = named.is_some() || !request.options.text_columns.is_empty();
        let separator = match best {
            Some(fit) => Some(fit.separator),
            None if takes_numbers && sample.iter().all(is_sequence) => Some(' '),
            None if has_a_column && !request.wants_labels => None,
            None => return None,
        };
        Some(Self {
            separator,
            ..Self::default()
        })
    }

    /// It waits for a header that is known and one record, or for as many lines as titles can take. The
    /// sample has the rows that have come.
    pub fn of_stream(
        request: Request,
        lines: &mut Lines,
        named: Format,
    ) -> Result<(Self, Sample), Problem> {
        let mut wanted = 0;
        loop {
            wanted += 1;
            let first = lines.peek(Sample(wanted))?;
            let dialect = Self::detect(request, &first, Some(named)).unwrap_or_default();
            let rows = Vec::from_iter(dialect.rows(first.iter().cloned().map(Ok)).flatten());
            let filled = Vec::from_iter(rows.iter().filter(|it| it.extent() > 0));
            let has_record =
                header::by_names(request, &filled).is_some_and(|it| it + 1 < filled.len());
            if has_record || first.len() < wanted || wanted > MOST_TITLE_ROWS {
                return Ok((dialect, Sample(rows.len().max(2))));
            }
        }
    }
}

/// Whether lines that would be read as texts plainly start with the names of columns.
pub fn starts_with_header(request: Request, sample: &[Line]) -> bool {
    let first = &sample[..sample.len().min(1)];
    let is_own = |cell: &str| Role::Text.is_own(cell, request.options);
    let is_header = |(separator, quotes)| {
        let fit = Fit::new(request, first, separator, quotes);
        let cells = || fit.rows[0].filled();
        fit.has_header && (cells().all(could_be_name) || cells().any(is_own))
    };
    first.iter().any(|it| is_own(&it.text)) || CANDIDATES.into_iter().any(is_header)
}

/// How well one separator explains the sample.
struct Fit {
    separator: char,
    rows: Vec<Row>,
    has_header: bool,
    /// Whether it occurs only as it does in prose, before a space.
    is_spaced: bool,
    /// The share of rows that split into the usual number of cells, if that is two or more.
    even_percent: usize,
}

impl Fit {
    fn new(request: Request, sample: &[Line], separator: char, quotes: Quotes) -> Self {
        let dialect = Dialect {
            separator: Some(separator),
            quotes,
        };
        let mut all = Vec::from_iter(dialect.rows(sample.iter().cloned().map(Ok)));
        all.retain(|row| !row.as_ref().is_ok_and(|it| it.extent() == 0));
        let (count, rows) = (all.len(), Vec::from_iter(all.into_iter().flatten()));
        let widths = || rows.iter().map(|row| row.cells.len()).filter(|it| *it > 1);
        let usual = commonest(widths());
        let is_spaced = |line: &Line| {
            line.text
                .split(separator)
                .skip(1)
                .all(|it| it.starts_with(' '))
        };
        // "Message, when will it come" names a column only by chance.
        let is_header = |row: &&Row| {
            let is_prose = sample
                .iter()
                .any(|it| it.place == row.place && is_spaced(it));
            row.cells.len() > 1
                && (!is_prose
                    || header::names_both(request, row)
                    || !row.filled().any(|it| it.contains(' ')))
        };
        let header = header::by_names(request, &Vec::from_iter(&rows)).map(|it| &rows[it]);
        Self {
            separator,
            has_header: header.filter(is_header).is_some(),
            is_spaced: sample.iter().all(is_spaced),
            even_percent: (100 * widths().filter(|it| *it == usual).count()).div_ceil(count.max(1)),
            rows,
        }
    }

    /// Whether these are columns, and not just texts with punctuation in them.
    fn is_convincing(&self, request: Request, is_named: bool) -> bool {
        let is_under_lone_name = (self.rows.first()).is_some_and(
            |row| matches!(&row.cells[..], [name] if Role::Text.is_named_by(name, request.options)),
        );
        let with_class = self
            .rows
            .iter()
            .filter(|row| row.filled().any(|it| request.is_class(it)));
        let are_columns = self.separator == '\t'
            || request.options.hints.texts == Some(0)
            || (is_named || self.has_header) && !self.is_spaced
            || 2 * with_class.count() > self.rows.len();
        match self.has_header {
            true if is_named => true,
            _ if request.wants_labels => self.even_percent >= if is_named { 1 } else { 50 },
            true => are_columns && self.even_percent >= 50,
            false => are_columns && self.even_percent >= 75 && !is_under_lone_name,
        }
    }
}
