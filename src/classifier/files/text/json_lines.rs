//! JSON Lines: one object a line, whose keys are the columns.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Record, Source};
use crate::classifier::files::layout::Column;
use crate::classifier::files::limits::COLUMNS;
use crate::classifier::files::lines::Line;
use crate::classifier::files::table::{Columns, Row};
use crate::classifier::files::wording::{at_line, listed};
use crate::classifier::files::{LabelForm, Layout, Problem, Request};

type Object = Map<String, Value>;

pub fn recognises(first: &Line) -> bool {
    object(first).is_ok()
}

pub fn open(request: Request, sample: &[Line]) -> Result<Source, Problem> {
    let layout = find_keys(request, sample)?;
    let keys = layout.clone();
    let records = request
        .lines()?
        .without_blanks()
        .map(move |line| record(&line?, &keys));
    Ok(Source {
        layout,
        notes: Vec::new(),
        records: Box::new(records),
    })
}

/// Lays the sample out as a table, so that keys are chosen just as columns are.
fn find_keys(request: Request, sample: &[Line]) -> Result<Layout, Problem> {
    let mut objects = Vec::new();
    for line in sample.iter().filter(|line| !line.is_blank()) {
        objects.push((
            line.number,
            object(line).map_err(|problem| at_line(line.number, problem))?,
        ));
    }
    let keys: BTreeSet<_> = objects
        .iter()
        .flat_map(|(_, object)| object.keys())
        .collect();
    COLUMNS.check(keys.len())?;
    let keys: Vec<_> = keys.into_iter().cloned().collect();
    let cell = |value: &Value| {
        list_of(value)
            .or_else(|| single_value(value))
            .unwrap_or_default()
    };
    let rows: Vec<_> = (objects.iter())
        .map(|(line, object)| Row {
            line: *line,
            cells: keys
                .iter()
                .map(|key| object.get(key).map(cell).unwrap_or_default())
                .collect(),
        })
        .collect();
    Columns::new(request, &keys, &rows).choose("JSON Lines")
}

fn object(line: &Line) -> Result<Object, Problem> {
    if matches!(line.text.trim(), "{" | "[") || line.text.trim_start().starts_with('[') {
        return Err(
            "JSON Lines has one whole object a line; convert an array with jq -c '.[]', \
            or indented objects with jq -c ."
                .into(),
        );
    }
    serde_json::from_str(&line.text).map_err(|error| {
        format!(
            "this is not a JSON object (see column {}); write each line as \
             {{\"text\": \"…\", \"label\": \"…\"}}",
            error.column().max(1)
        )
    })
}

fn record(line: &Line, layout: &Layout) -> Result<Record, Problem> {
    let object = object(line).map_err(|problem| at_line(line.number, problem))?;
    let value = |column: &Column| object.get(column.name.as_deref().unwrap_or_default());
    let texts = || layout.texts.iter().flatten();
    if texts().all(|column| value(column).is_none()) {
        let problem = format!(
            "there is no {}; give every object that key",
            listed(texts())
        );
        return Err(at_line(line.number, problem));
    }
    let list = match &layout.labels[..] {
        [only] => value(only).and_then(list_of).map(|list| (only, list)),
        _ => None,
    };
    let mut record = Record::of_cells(line.number, layout, |column| {
        match &list {
        Some((labels, list)) if *labels == column => Ok(list.clone()),
        _ => single_value(value(column).unwrap_or(&Value::Null)).ok_or_else(|| {
            format!("{column} holds a list or an object; give it one value, or for labels a list of values")
        }),
    }
    })?;
    record.has_list |= list.is_some();
    Ok(record)
}

/// A list of one is no more than its item.
fn list_of(value: &Value) -> Option<String> {
    let items = value.as_array().filter(|items| items.len() != 1)?;
    let items: Option<Vec<_>> = items.iter().map(single_value).collect();
    items.map(LabelForm::list)
}

fn single_value(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.trim().to_owned()),
        // 2.0 is the class 2: pandas writes integers so once a column has a gap.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Array(items) if items.len() <= 1 => {
            single_value(items.first().unwrap_or(&Value::Null))
        }
        Value::Array(_) | Value::Object(_) => None,
    }
}
