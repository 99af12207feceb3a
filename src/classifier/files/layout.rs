//! How a file was understood.

use std::fmt;

use super::wording::{listed, quoted};

/// A file's format and the columns in use. It displays as `CSV, text in "message", labels in "category"`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub(super) format: &'static str,
    /// None stands for one of the model's texts that this file lacks.
    pub(super) texts: Vec<Option<Column>>,
    pub(super) labels: Vec<Column>,
    pub(crate) form: LabelForm,
    /// The caller's [`label_separator`](super::ReadOptions::label_separator).
    pub(crate) separator: Option<String>,
}

/// What a format itself says about its labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LabelForm {
    Unknown,
    Classes,
    Lists,
    Numbers,
}

impl LabelForm {
    /// The cell of an example that has these labels.
    pub(super) fn list(labels: impl IntoIterator<Item: Into<serde_json::Value>>) -> String {
        serde_json::Value::from_iter(labels).to_string()
    }
}

impl Layout {
    pub(super) fn without_columns(format: &'static str, form: LabelForm) -> Self {
        Self {
            format,
            texts: Vec::new(),
            labels: Vec::new(),
            form,
            separator: None,
        }
    }

    /// What later files can know the text columns by: their names, or if there are several, their numbers.
    pub fn text_columns(&self) -> Vec<String> {
        keys(&Vec::from_iter(self.texts.iter().flatten().cloned()))
    }

    /// As [`Self::text_columns`], for the labels.
    pub fn label_columns(&self) -> Vec<String> {
        keys(&self.labels)
    }
}

fn keys(columns: &[Column]) -> Vec<String> {
    match columns {
        [only] => Vec::from_iter(only.name.clone()),
        several => several.iter().map(Column::key).collect(),
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.format)?;
        if !self.texts.is_empty() {
            let word = if self.texts.len() > 1 {
                "texts"
            } else {
                "text"
            };
            write!(f, ", {word} in {}", listed(self.texts.iter().flatten()))?;
        }
        if !self.labels.is_empty() {
            write!(f, ", labels in {}", listed(&self.labels))?;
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
