//! fastText's lines: a text, and a word that starts with `__label__` anywhere in it.

use super::{Place, Record, Source};
use crate::files::lines::{Line, Lines};
use crate::files::wording::{at_line, listed, quoted};
use crate::files::{Labels, Layout, Problem, Request};

const PREFIX: &str = "__label__";

pub fn recognises(sample: &[Line]) -> bool {
    let lines = sample.iter().filter(|line| !line.is_blank());
    let (labelled, others): (Vec<_>, Vec<_>) = lines.partition(|line| {
        line.text
            .split_whitespace()
            .any(|word| word.starts_with(PREFIX))
    });
    !labelled.is_empty() && labelled.len() >= others.len()
}

pub fn open(request: Request) -> Result<Source, Problem> {
    let wanted = request.labels;
    let lines = Lines::open(request.path, request.options)?.without_blanks();
    Ok(Source {
        layout: Layout::without_columns("fastText lines"),
        notes: Vec::new(),
        records: Box::new(lines.map(move |line| record(&line?, wanted))),
    })
}

fn record(line: &Line, wanted: Labels) -> Result<Record, Problem> {
    let mut text = String::new();
    let mut labels = Vec::new();
    for word in line.text.split_inclusive(char::is_whitespace) {
        match word.strip_prefix(PREFIX) {
            Some(label) => labels.push(label.trim_end()),
            None => text.push_str(word),
        }
    }
    labels.dedup();
    if labels.len() > 1 && wanted == Labels::Required {
        let labels = listed(labels.into_iter().map(quoted));
        let problem = format!("an example has one label, but this has {labels}; keep one");
        return Err(at_line(line.number, problem));
    }
    Ok(Record::new(
        Place::Line(line.number),
        &text,
        labels.first().unwrap_or(&""),
    ))
}
