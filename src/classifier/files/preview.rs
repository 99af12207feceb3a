//! The start of a table with the use of each column, for a user who is to choose them.

use serde::Serialize;

use super::format::{self, Found};
use super::{DataFile, Layout, ReadOptions, Request};
use crate::{Error, Result};

/// One column of a [preview](DataFile::preview).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ColumnPreview {
    /// Empty without a header.
    pub name: String,
    /// Its cells in the first records.
    pub cells: Vec<String>,
    /// What it is read as, if anything.
    pub role: Option<ColumnRole>,
}

/// What a column is read as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnRole {
    /// One of an example's texts.
    Text,
    /// A step of a sequence, or a feature of a step.
    Number,
    /// The labels, or one label's 0 and 1.
    Label,
    /// The [`series_column`](ReadOptions::series_column).
    Series,
    /// What orders the steps of a series.
    Time,
    /// The [`group_column`](ReadOptions::group_column).
    Group,
}

impl DataFile {
    /// The columns of a labelled table, or of the first of several, in the order that options number them.
    /// Other formats have none.
    ///
    /// Where [`Self::labelled`] fails because it cannot choose the columns, none has a role.
    pub fn preview(&self, options: &ReadOptions, records: usize) -> Result<Vec<ColumnPreview>> {
        Request::with(options, true, |request| match format::find(self, request) {
            Ok(Found::Table(table)) => Ok(table.preview(request, records)),
            Ok(Found::Opened(_)) => Ok(Vec::new()),
            Err(problem) => Err(Error::file(self.name(), problem)),
        })
    }
}

impl Layout {
    pub(super) fn roles(&self) -> impl Iterator<Item = (usize, ColumnRole)> {
        use ColumnRole::{Group, Label, Number, Series, Text, Time};
        let roles = [
            (Vec::from_iter(self.texts.iter().flatten()), Text),
            (Vec::from_iter(&self.numbers), Number),
            (Vec::from_iter(&self.labels), Label),
            (Vec::from_iter(&self.series), Series),
            (Vec::from_iter(&self.time), Time),
            (Vec::from_iter(&self.group), Group),
        ];
        (roles.into_iter()).flat_map(|(all, role)| all.into_iter().map(move |it| (it.index, role)))
    }
}
