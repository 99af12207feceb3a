//! fastText's lines: a text, and words that start with `__label__` anywhere in it.

use super::{Place, Record, Source};
use crate::classifier::files::lines::Line;
use crate::classifier::files::{LabelForm, Layout, Problem, Request};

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
    let lines = request.lines()?.without_blanks();
    Ok(Source {
        layout: Layout::without_columns("fastText lines", LabelForm::Classes),
        notes: Vec::new(),
        records: Box::new(lines.map(|line| Ok(record(&line?)))),
    })
}

fn record(line: &Line) -> Record {
    let mut text = String::new();
    let mut labels = Vec::new();
    for word in line.text.split_inclusive(char::is_whitespace) {
        match word.strip_prefix(PREFIX) {
            Some(label) => labels.push(label.trim_end()),
            None => text.push_str(word),
        }
    }
    labels.dedup();
    let place = Place::Line(line.number);
    match labels[..] {
        [] => Record::new(place, &text, ""),
        [label] => Record::new(place, &text, label),
        _ => Record {
            has_list: true,
            ..Record::new(place, &text, &LabelForm::list(labels))
        },
    }
}
