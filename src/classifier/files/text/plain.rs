//! One text a line, without labels. An empty line is an empty text.

use crate::classifier::files::lines::Lines;
use crate::classifier::files::source::{Entry, Source};
use crate::classifier::files::{LabelForm, Layout, Problem, Request};

const FORMAT: &str = "one text a line";

pub fn open(lines: Lines, request: Request) -> Result<Source, Problem> {
    if request.wants_labels {
        return Err(
            "no labels were found; give each line a text and a label, separated by \
            a comma or a tab, under a header such as text,label"
                .into(),
        );
    }
    super::refuse_columns(request, FORMAT)?;
    let entries =
        lines.map(|line| line.map(|it| Entry::of_text(it.place, &it.text, it.is_garbled)));
    Ok(Source::new(Layout::of(FORMAT, LabelForm::Unknown), entries))
}
