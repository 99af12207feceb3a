//! JSON Lines: one object a line, whose keys are the columns.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Place, Record, Source};
use crate::files::limits::COLUMNS;
use crate::files::lines::{Line, Lines};
use crate::files::table::{Columns, Row};
use crate::files::wording::{at_line, quoted};
use crate::files::{Layout, Problem, Request};

type Object = Map<String, Value>;

pub fn recognises(first: &Line) -> bool {
    object(first).is_ok()
}

pub fn open(request: Request, sample: &[Line]) -> Result<Source, Problem> {
    let layout = find_keys(request, sample)?;
    let text_key = layout.text_column().unwrap_or_default().to_owned();
    let label_key = layout.label_column().map(str::to_owned);
    let records = Lines::open(request.path, request.options)?
        .without_blanks()
        .map(move |line| {
            let line = line?;
            record(&line, &text_key, label_key.as_deref())
                .map_err(|problem| at_line(line.number, problem))
        });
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
    let cell = |value: &Value| single_value(value).unwrap_or_default();
    let rows: Vec<_> = (objects.iter())
        .map(|(line, object)| Row {
            line: *line,
            cells: keys
                .iter()
                .map(|key| object.get(key).map(cell).unwrap_or_default())
                .collect(),
        })
        .collect();
    let (text, label) = Columns::new(request, &keys, &rows).choose()?;
    Ok(Layout {
        format: "JSON Lines",
        text: Some(text),
        label,
    })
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

fn record(line: &Line, text_key: &str, label_key: Option<&str>) -> Result<Record, Problem> {
    let object = object(line)?;
    let field = |key: &str| {
        single_value(object.get(key).unwrap_or(&Value::Null)).ok_or_else(|| {
            format!(
                "{} holds a list or an object, but an example has one text and one label; \
                 keep one value",
                quoted(key)
            )
        })
    };
    if !object.contains_key(text_key) {
        return Err(format!(
            "there is no {}; give every object that key",
            quoted(text_key)
        ));
    }
    let label = label_key.map(field).transpose()?.unwrap_or_default();
    Ok(Record::new(
        Place::Line(line.number),
        &field(text_key)?,
        &label,
    ))
}

fn single_value(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        // 2.0 is the class 2: pandas writes integers so once a column has a gap.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Array(items) if items.len() <= 1 => {
            single_value(items.first().unwrap_or(&Value::Null))
        }
        Value::Array(_) | Value::Object(_) => None,
    }
}
