//! JSON objects, one a line or in an array. Their keys are the columns, in sorted order.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::json_text::mended;
use super::{Fields, Table, cell_of};
use crate::classifier::files::Problem;
use crate::classifier::files::limits::{COLUMNS, Sample};
use crate::classifier::files::lines::{Line, Lines};
use crate::classifier::files::source::Flaws;
use crate::classifier::files::wording::{listed, quoted};

/// Objects may share few keys, and the sample has a cell for each key of each.
const SAMPLE_CELLS: usize = 1 << 20;

type Object = Map<String, Value>;

pub fn recognises(first: &Line) -> bool {
    object(first).is_ok()
}

/// Whether a file that starts so has an array of objects, or objects of several lines.
pub fn is_document(start: &[u8]) -> bool {
    match start.trim_ascii_start() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii(), [b'{', ..] | [b']']),
        [b'{', b'\r' | b'\n', ..] => true,
        _ => false,
    }
}

pub fn open(lines: Lines, sample: Sample) -> Result<Table, Problem> {
    let format = if lines.are_objects() {
        "JSON"
    } else {
        "JSON Lines"
    };
    let mut lines = lines.without_blanks();
    let first = sample.take(&mut lines, |line| line.text.len())?;
    let objects = Vec::from_iter(first.iter().filter_map(|line| object(line).ok()));
    if let ([line, ..], []) = (&first[..], &objects[..]) {
        object(line).map_err(|it| line.place.blame(it))?;
    }
    let keys = BTreeSet::from_iter(objects.iter().flat_map(Object::keys));
    COLUMNS.check(keys.len())?;
    let names = Vec::from_iter(keys.into_iter().cloned());
    let place = |key: &String| {
        let found = first[0].text.find(&Value::from(key.as_str()).to_string());
        found.unwrap_or(usize::MAX)
    };
    let cells = |object: &Object| {
        Vec::from_iter(
            names
                .iter()
                .map(|it| object.get(it).map(cell_of).unwrap_or_default()),
        )
    };
    Ok(Table {
        format,
        sample: (objects.iter().take(SAMPLE_CELLS / names.len().max(1)))
            .map(cells)
            .collect(),
        order: names.iter().map(place).collect(),
        names: names.clone(),
        notes: Vec::new(),
        read: Box::new(move |columns| {
            let keys = Vec::from_iter(columns.into_iter().map(|it| names[it].clone()));
            let lines = first.into_iter().map(Ok).chain(lines);
            Ok(Box::new(lines.map(move |line| Ok(fields(line?, &keys)))))
        }),
    })
}

fn object(line: &Line) -> Result<Object, Problem> {
    let parsed = serde_json::from_str(&line.text);
    (parsed.or_else(|_| serde_json::from_str(&mended(&line.text)))).map_err(|error| {
        format!(
            "this is not a JSON object (see column {}); write each record as \
             {{\"text\": \"…\", \"label\": \"…\"}}",
            error.column().max(1)
        )
    })
}

fn fields(line: Line, keys: &[String]) -> Fields {
    let (mut object, problem) = match object(&line) {
        Ok(object) if keys.iter().any(|it| object.contains_key(it)) => (object, None),
        Ok(object) => {
            let keys = listed(keys.iter().map(|it| quoted(it)));
            (
                object,
                Some(format!(
                    "there is no {keys}; give every object the same keys"
                )),
            )
        }
        Err(problem) => (Object::new(), Some(problem)),
    };
    Fields {
        place: line.place,
        values: keys
            .iter()
            .map(|it| object.remove(it).unwrap_or_default())
            .collect(),
        flaws: Flaws {
            is_garbled: line.is_garbled,
            problem,
            oddity: None,
        },
    }
}
