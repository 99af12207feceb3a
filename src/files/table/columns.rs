//! Chooses the text and label columns: by the user's option, else by name, else by content.

use super::names::{Role, same_name};
use super::rows::Row;
use super::values::Values;
use crate::files::contents::Column;
use crate::files::wording::{listed, quoted};
use crate::files::{Labels, Problem, Request};

/// Among fewer rows than this, labels need not repeat.
const FEW_ROWS: usize = 10;

pub struct Columns<'a> {
    request: Request<'a>,
    /// Empty without a header.
    names: &'a [String],
    values: Vec<Values<'a>>,
    row_count: usize,
}

impl<'a> Columns<'a> {
    pub fn new(request: Request<'a>, names: &'a [String], rows: &'a [Row]) -> Self {
        let width = match names.len() {
            0 => rows.iter().map(Row::extent).max().unwrap_or(0),
            named => named,
        };
        let values = (0..width).map(|column| Values::new(rows, column)).collect();
        Self {
            request,
            names,
            values,
            row_count: rows.len(),
        }
    }

    /// The text column, and the label column if labels are required.
    pub fn choose(&self) -> Result<(Column, Option<Column>), Problem> {
        let wants_labels = self.request.labels == Labels::Required;
        let chosen_text = self.by_option(Role::Text)?;
        let chosen_label = match self.by_option(Role::Label) {
            Err(_) if !wants_labels => None,
            chosen => chosen?,
        };
        let label = chosen_label.or_else(|| only(&self.by_name(Role::Label, chosen_text)));
        let text = match chosen_text {
            Some(text) => text,
            None => self.find(Role::Text, label)?,
        };
        let label = match label {
            _ if !wants_labels => None,
            Some(label) if label == text => {
                return Err(
                    "--text-column and --label-column name the same column; change one".into(),
                );
            }
            Some(label) => Some(label),
            None => Some(self.find(Role::Label, Some(text))?),
        };
        Ok((self.column(text), label.map(|label| self.column(label))))
    }

    fn by_option(&self, role: Role) -> Result<Option<usize>, Problem> {
        let Some(choice) = role.option(self.request.options) else {
            return Ok(None);
        };
        let number = choice
            .parse()
            .ok()
            .filter(|number| (1..=self.values.len()).contains(number));
        let mut named: Vec<_> = (0..self.names.len()).collect();
        named.retain(|&column| same_name(&self.names[column], choice));
        prefer(&mut named, |column| self.names[column] == choice);
        let column = number.map(|number: usize| number - 1).or(only(&named));
        column.map(Some).ok_or_else(|| {
            let count = if named.is_empty() {
                "no"
            } else {
                "more than one"
            };
            self.ask_for(role, &format!("there is {count} column {}", quoted(choice)))
        })
    }

    fn find(&self, role: Role, taken: Option<usize>) -> Result<usize, Problem> {
        let mut candidates = self.by_name(role, taken);
        if candidates.is_empty() {
            candidates = self
                .others(taken)
                .filter(|&column| self.values[column].count() > 0)
                .collect();
            match role {
                Role::Text => self.narrow_to_text(&mut candidates),
                Role::Label => self.narrow_to_label(&mut candidates),
            }
        }
        only(&candidates).ok_or_else(|| {
            self.ask_for(
                role,
                &format!("it is not plain which column holds the {}s", role.word()),
            )
        })
    }

    /// The columns whose names suit the role best.
    fn by_name(&self, role: Role, taken: Option<usize>) -> Vec<usize> {
        let rank = |column: usize| role.rank(self.names.get(column)?, self.request.options);
        let best = self.others(taken).filter_map(rank).max();
        let mut named = self
            .others(taken)
            .filter(|&column| best.is_some() && rank(column) == best)
            .collect();
        prefer(&mut named, |column| self.values[column].count() > 0);
        named
    }

    fn narrow_to_text(&self, candidates: &mut Vec<usize>) {
        candidates.retain(|&column| !self.values[column].are_numbers());
        prefer(candidates, |column| !self.values[column].are_identifiers());
        prefer(candidates, |column| !self.holds_known_labels(column));
        prefer(candidates, |column| self.is_mostly_filled(column));
        prefer(candidates, |column| !self.values[column].recur());
        prefer(candidates, |column| self.values[column].are_prose());
    }

    fn narrow_to_label(&self, candidates: &mut Vec<usize>) {
        prefer(candidates, |column| self.holds_known_labels(column));
        prefer(candidates, |column| self.is_mostly_filled(column));
        candidates.retain(|&column| {
            let values = &self.values[column];
            self.holds_known_labels(column)
                || !values.are_unique()
                || values.count() < FEW_ROWS && !values.are_identifiers()
        });
        prefer(candidates, |column| self.values[column].recur());
    }

    fn holds_known_labels(&self, column: usize) -> bool {
        self.values[column].mostly(|cell| self.request.options.hints.knows_label(cell))
    }

    fn is_mostly_filled(&self, column: usize) -> bool {
        2 * self.values[column].count() > self.row_count
    }

    fn others(&self, taken: Option<usize>) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(move |&column| Some(column) != taken)
    }

    fn column(&self, index: usize) -> Column {
        Column {
            index,
            name: self
                .names
                .get(index)
                .filter(|name| !name.is_empty())
                .cloned(),
        }
    }

    fn ask_for(&self, role: Role, cause: &str) -> Problem {
        let described = self.others(None).filter_map(|index| {
            let number = index + 1;
            Some(match self.column(index).name {
                Some(name) => format!("{number} {}", quoted(&name)),
                None => format!(
                    "{number} (starting with {})",
                    quoted(self.values[index].first()?)
                ),
            })
        });
        format!(
            "{cause}; the columns are {}; choose one with --{}-column NAME_OR_NUMBER",
            listed(described),
            role.word()
        )
    }
}

/// Keeps the candidates that pass, unless none does.
fn prefer(candidates: &mut Vec<usize>, test: impl Fn(usize) -> bool) {
    if candidates.iter().any(|&column| test(column)) {
        candidates.retain(|&column| test(column));
    }
}

fn only(candidates: &[usize]) -> Option<usize> {
    (candidates.len() == 1).then(|| candidates[0])
}
