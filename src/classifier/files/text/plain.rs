//! One text a line, without labels. An empty line is an empty text.

use super::{Place, Record, Source};
use crate::classifier::files::{LabelForm, Labels, Layout, Problem, Request};

pub fn open(request: Request) -> Result<Source, Problem> {
    if request.labels == Labels::Required {
        return Err(
            "no labels were found; give each line a text and a label, separated by \
            a comma or a tab, under a header such as text,label"
                .into(),
        );
    }
    let records = request
        .lines()?
        .map(|line| line.map(|line| Record::new(Place::Line(line.number), &line.text, "")));
    Ok(Source {
        layout: Layout::without_columns("one text a line", LabelForm::Unknown),
        notes: Vec::new(),
        records: Box::new(records),
    })
}
