//! How a file was understood.

use std::fmt;

use super::wording::{listed, quoted};

/// A file's format and the columns in use. It displays as `CSV, text in "message", labels in "category"`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Layout {
    pub(super) format: &'static str,
    /// None stands for one of the model's texts that this file lacks.
    pub(super) texts: Vec<Option<Column>>,
    /// In place of texts: a sequence's steps, or with a `series` column, one step's features.
    pub(super) numbers: Vec<Column>,
    pub(super) series: Option<Column>,
    /// What orders the steps of a `series`.
    pub(super) time: Option<Column>,
    pub(super) labels: Vec<Column>,
    pub(super) group: Option<Column>,
    pub(super) kept: Vec<Column>,
    pub(crate) form: LabelForm,
    /// The classes that the file itself lists.
    pub(crate) declared: Vec<String>,
    /// The caller's [`label_separator`](super::ReadOptions::label_separator).
    pub(crate) separator: Option<String>,
    /// The caller's [`exact_labels`](super::ReadOptions::exact_labels).
    pub(crate) is_exact: bool,
}

/// What the way that they are written says about a file's labels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum LabelForm {
    #[default]
    Unknown,
    /// Each cell is one value, whatever separators it has.
    Whole,
    Classes,
    Lists,
    Numbers,
}

impl Layout {
    pub(super) fn of(format: &'static str, form: LabelForm) -> Self {
        Self {
            format,
            form,
            ..Self::default()
        }
    }

    /// What later files can know the columns of texts or numbers by: their names, or if there are
    /// several, their numbers.
    pub fn text_columns(&self) -> Vec<String> {
        keys(self.texts.iter().flatten().chain(&self.numbers))
    }

    /// As [`Self::text_columns`], for the labels.
    pub fn label_columns(&self) -> Vec<String> {
        keys(&self.labels)
    }

    /// The column that says which sequence a row is a step of.
    pub fn series_column(&self) -> Option<String> {
        self.series.as_ref().map(Column::key)
    }

    /// The headings of each record's [kept](super::Record::kept) values.
    pub fn kept_columns(&self) -> Vec<String> {
        self.kept.iter().map(Column::key).collect()
    }

    /// Those headings beside a result's own, which get `input_` in front until they differ. A file's own
    /// labels must not be taken for the model's.
    pub fn kept_columns_beside(&self, own: &[String]) -> Vec<String> {
        let mut kept = Vec::new();
        for mut name in self.kept_columns() {
            while own.contains(&name) || kept.contains(&name) {
                name.insert_str(0, "input_");
            }
            kept.push(name);
        }
        kept
    }

    /// Whether those include the texts.
    pub fn keeps_texts(&self) -> bool {
        !self.texts.is_empty() && self.texts.iter().flatten().all(|it| self.kept.contains(it))
    }

    /// Whether the labels' column is named as measurements are.
    pub(crate) fn names_a_measurement(&self) -> bool {
        (self.label_columns().iter()).any(|it| super::table::is_measurement(it))
    }
}

fn keys<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Vec<String> {
    match Vec::from_iter(columns)[..] {
        [only] => Vec::from_iter(only.name.clone()),
        ref several => several.iter().map(|it| it.key()).collect(),
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.format)?;
        match (&self.series, &self.numbers[..]) {
            (Some(series), features) => write!(
                f,
                ", a row a step of {series}, features in {}",
                listed(features)
            )?,
            (None, [first, .., last]) => write!(f, ", a row a sequence, from {first} to {last}")?,
            (None, _) => {}
        }
        let texts = Vec::from_iter(self.texts.iter().flatten());
        for (what, columns) in [
            (if texts.len() > 1 { "texts" } else { "text" }, texts),
            ("labels", self.labels.iter().collect()),
            ("groups", self.group.iter().collect()),
        ] {
            if !columns.is_empty() {
                write!(f, ", {what} in {}", listed(columns))?;
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Column {
    pub index: usize,
    pub name: Option<String>,
}

impl Column {
    /// Its name, or else its number from 1.
    pub fn key(&self) -> String {
        self.name
            .clone()
            .unwrap_or_else(|| (self.index + 1).to_string())
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(&quoted(name)),
            None => write!(f, "column {}", self.index + 1),
        }
    }
}
