//! Chooses the text and label columns: by the user's option, else by name, else by content.

use std::collections::BTreeSet;

use super::names::{MEASUREMENTS, Role, is_spelling_of, same_name};
use super::rows::Row;
use super::values::Values;
use crate::classifier::files::layout::Column;
use crate::classifier::files::limits::TEXTS;
use crate::classifier::files::wording::{listed, quoted};
use crate::classifier::files::{LabelForm, Labels, Layout, Problem, Request};

/// Among fewer rows than this, labels need not repeat.
const FEW_ROWS: usize = 10;

pub struct Columns<'a> {
    pub(super) request: Request<'a>,
    /// Empty without a header.
    names: &'a [String],
    pub(super) values: Vec<Values<'a>>,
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

    /// The text columns, and the label columns if labels are required.
    pub fn choose(&self, format: &'static str) -> Result<Layout, Problem> {
        let wants_labels = self.request.labels == Labels::Required;
        let chosen_texts = self.by_option(Role::Text)?;
        let mut labels = match self.by_option(Role::Label) {
            Err(_) if !wants_labels => Vec::new(),
            chosen => chosen?,
        };
        if labels.is_empty() {
            let several = self
                .by_hints(Role::Label)
                .into_iter()
                .collect::<Option<Vec<_>>>();
            let named = || Vec::from_iter(only(&self.by_name(Role::Label, &chosen_texts)));
            labels = several.filter(|it| it.len() > 1).unwrap_or_else(named);
        }
        let texts = match chosen_texts.is_empty() {
            true => self.find_texts(&labels)?,
            false => chosen_texts.into_iter().map(Some).collect(),
        };
        let mut used = Vec::from_iter(texts.iter().flatten().copied());
        if !wants_labels {
            labels.clear();
        } else if labels.is_empty() {
            labels.push(self.find(Role::Label, &used)?);
        }
        used.extend(&labels);
        if BTreeSet::from_iter(&used).len() < used.len() {
            return Err(
                "`text_columns` and `label_columns` name the same column twice; change one".into(),
            );
        }
        TEXTS.check(texts.len())?;
        Ok(Layout {
            texts: texts.into_iter().map(|it| Some(self.column(it?))).collect(),
            labels: labels.into_iter().map(|it| self.column(it)).collect(),
            ..Layout::without_columns(format, LabelForm::Unknown)
        })
    }

    fn by_option(&self, role: Role) -> Result<Vec<usize>, Problem> {
        let column = |choice: &String| {
            let named = self.named(choice);
            self.numbered(choice).or(only(&named)).ok_or_else(|| {
                let count = if named.is_empty() {
                    "no"
                } else {
                    "more than one"
                };
                self.ask_for(role, &format!("there is {count} column {}", quoted(choice)))
            })
        };
        role.option(self.request.options)
            .iter()
            .map(column)
            .collect()
    }

    /// Where each of the training file's columns is in this one.
    pub(super) fn by_hints(&self, role: Role) -> Vec<Option<usize>> {
        let column = |hint: &String| match self.names {
            [] => self.numbered(hint),
            _ => only(&self.named(hint)),
        };
        role.hints(self.request.options)
            .iter()
            .map(column)
            .collect()
    }

    fn numbered(&self, choice: &str) -> Option<usize> {
        let column = choice.parse::<usize>().ok()?.checked_sub(1)?;
        (column < self.values.len()).then_some(column)
    }

    fn named(&self, choice: &str) -> Vec<usize> {
        let mut named: Vec<_> = (0..self.names.len()).collect();
        named.retain(|&column| same_name(&self.names[column], choice));
        prefer(&mut named, |column| self.names[column] == choice);
        named
    }

    pub(super) fn find(&self, role: Role, taken: &[usize]) -> Result<usize, Problem> {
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
    pub(super) fn by_name(&self, role: Role, taken: &[usize]) -> Vec<usize> {
        let rank = |column: usize| role.rank(self.names.get(column)?, self.request.options);
        let best = self.others(taken).filter_map(rank).max();
        let mut named = self
            .others(taken)
            .filter(|&column| best.is_some() && rank(column) == best)
            .collect();
        prefer(&mut named, |column| self.values[column].count() > 0);
        prefer(&mut named, |column| !self.values[column].are_lists());
        named
    }

    fn narrow_to_text(&self, candidates: &mut Vec<usize>) {
        candidates.retain(|&column| !self.values[column].are_numbers());
        prefer(candidates, |column| !self.values[column].are_lists());
        prefer(candidates, |column| !self.values[column].are_identifiers());
        prefer(candidates, |column| !self.holds_known_labels(column));
        prefer(candidates, |column| self.is_mostly_filled(column));
        prefer(candidates, |column| !self.values[column].recur());
        prefer(candidates, |column| self.values[column].are_prose());
    }

    fn narrow_to_label(&self, candidates: &mut Vec<usize>) {
        prefer(candidates, |column| self.holds_known_labels(column));
        prefer(candidates, |column| self.is_mostly_filled(column));
        let may_be_classes = |column: usize| {
            let values = &self.values[column];
            self.holds_known_labels(column)
                || !values.are_unique()
                || values.count() < FEW_ROWS && !values.are_identifiers()
        };
        let may_be_other_labels = |column: usize| {
            let values = &self.values[column];
            values.are_lists()
                || values.are_decimals()
                || values.are_numbers() && self.is_called(column, MEASUREMENTS)
        };
        candidates.retain(|&column| may_be_classes(column) || may_be_other_labels(column));
        prefer(candidates, may_be_classes);
        prefer(candidates, |column| self.values[column].recur());
    }

    pub(super) fn is_called(&self, column: usize, usual_names: &[&str]) -> bool {
        let name = self.names.get(column);
        name.is_some_and(|name| usual_names.iter().any(|usual| is_spelling_of(usual, name)))
    }

    fn holds_known_labels(&self, column: usize) -> bool {
        self.values[column].mostly(|cell| self.request.options.hints.knows_label(cell))
    }

    fn is_mostly_filled(&self, column: usize) -> bool {
        2 * self.values[column].count() > self.row_count
    }

    pub(super) fn others(&self, taken: &[usize]) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|column| !taken.contains(column))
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

    pub(super) fn ask_for(&self, role: Role, cause: &str) -> Problem {
        let described = self.others(&[]).filter_map(|index| {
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
            "{cause}; the columns are {}; choose by name or number with `{}_columns`",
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

pub(super) fn only(candidates: &[usize]) -> Option<usize> {
    (candidates.len() == 1).then(|| candidates[0])
}
