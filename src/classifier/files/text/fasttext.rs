//! fastText's lines: a text, and words that start with `__label__` anywhere in it.

use crate::classifier::files::lines::{Line, Lines};
use crate::classifier::files::source::{Entry, Source};
use crate::classifier::files::{LabelForm, Layout, Problem, Request, lists, quoted};

const FORMAT: &str = "fastText lines";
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

pub fn open(lines: Lines, request: Request) -> Result<Source, Problem> {
    super::refuse_columns(request, FORMAT)?;
    let options = request.options;
    let allows_commas = options.exact_labels || options.label_separator.is_some();
    let entries = (lines.without_blanks()).map(move |line| entry(line?, allows_commas));
    Ok(Source::new(Layout::of(FORMAT, LabelForm::Classes), entries))
}

fn entry(line: Line, allows_commas: bool) -> Result<Entry, Problem> {
    let mut text = String::new();
    let mut labels = Vec::new();
    for word in line.text.split_inclusive(char::is_whitespace) {
        match word.strip_prefix(PREFIX) {
            Some(label) => labels.push(label.trim_end()),
            None => text.push_str(word),
        }
    }
    labels.dedup();
    let is_glued = |label: &&&str| !allows_commas && label.trim_end_matches(',').contains(',');
    if let Some(glued) = labels.iter().find(is_glued) {
        return Err(line.place.blame(format!(
            "the label {} may run into its text; put a space after each label, or pass `exact_labels`",
            quoted(glued)
        )));
    }
    Ok(Entry {
        label: match labels[..] {
            [] | [_] => labels.concat(),
            _ => lists::cell_of(labels.iter().copied()),
        },
        has_list: labels.len() > 1,
        ..Entry::of_text(line.place.clone(), &text, line.is_garbled)
    })
}
