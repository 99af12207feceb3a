//! Texts in formats that have no columns.

pub mod fasttext;
pub mod folder;
pub mod plain;

use super::{Problem, Request};

/// A choice of columns would be passed over in silence.
pub fn refuse_columns(request: Request, format: &str) -> Result<(), Problem> {
    let options = request.options;
    let chosen = [
        ("group_column", options.group_column.is_some()),
        ("series_column", options.series_column.is_some()),
        ("keep", options.keep.iter().any(|it| it != "all")),
    ];
    match chosen.into_iter().find(|(_, is_given)| *is_given) {
        Some((name, _)) => Err(format!(
            "it is read as {format}, with no column for `{name}`"
        )),
        None => Ok(()),
    }
}
