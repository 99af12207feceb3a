//! Gives a table's columns their roles: those that the options name, and then those that are [guessed](super::guess).

use std::collections::BTreeSet;

use super::guess::{Role, Values, same_name};
use crate::classifier::files::layout::Column;
use crate::classifier::files::limits::TEXTS;
use crate::classifier::files::wording::{listed, quoted};
use crate::classifier::files::{LabelForm, Layout, Problem, Request};

pub struct Columns<'a> {
    pub request: Request<'a>,
    /// Empty without a header.
    pub names: &'a [String],
    pub values: Vec<Values<'a>>,
    /// As a [`Table`](super::Table) has it.
    pub order: &'a [usize],
}

impl<'a> Columns<'a> {
    pub fn new(
        request: Request<'a>,
        names: &'a [String],
        sample: &'a [Vec<String>],
        order: &'a [usize],
    ) -> Self {
        let width = match names.len() {
            0 => sample.iter().map(Vec::len).max().unwrap_or(0),
            named => named,
        };
        Self {
            request,
            names,
            order,
            values: (0..width)
                .map(|column| Values::new(sample, column))
                .collect(),
        }
    }

    pub fn choose(&self, format: &'static str) -> Result<Layout, Problem> {
        let Request {
            options,
            wants_labels,
            ..
        } = self.request;
        let group = self
            .chosen(options.group_column.as_slice(), "group_column")?
            .pop();
        let series = options
            .series_column
            .as_ref()
            .or(options.hints.series_column.as_ref());
        let series = self
            .chosen(series.cloned().as_slice(), "series_column")?
            .pop();
        let chosen = self.chosen(&options.text_columns, "text_columns")?;
        let mut labels = match self.chosen(&options.label_columns, "label_columns") {
            Err(_) if !wants_labels => Vec::new(),
            labels => labels?,
        };
        let mut taken = Vec::from_iter(group.into_iter().chain(series).chain(chosen.clone()));
        if labels.is_empty() {
            labels = self.named_labels(&taken);
        }
        taken.extend(&labels);

        let mut layout = Layout::of(format, LabelForm::Unknown);
        let mut inputs = chosen.clone();
        if series.is_none() && chosen.is_empty() {
            self.check_no_steps(&taken)?;
        }
        if series.is_some() || chosen.is_empty() && self.has_sequences(&taken, !labels.is_empty()) {
            if labels.is_empty() && chosen.is_empty() {
                labels.extend(self.label_of_sequences(&taken)?);
                taken.extend(&labels);
            }
            if chosen.is_empty() {
                inputs = self.numbers(&taken, series.is_some())?;
            }
            layout.time = self
                .time(&[&taken[..], &inputs].concat())
                .map(|it| self.column(it));
            layout.numbers = self.columns(&inputs);
        } else {
            let texts = match chosen.is_empty() {
                true => self.texts(&taken, !labels.is_empty())?,
                false => self.in_trained_places(&chosen),
            };
            TEXTS.check(texts.len())?;
            inputs = texts.iter().flatten().copied().collect();
            layout.texts = texts.into_iter().map(|it| Some(self.column(it?))).collect();
        }
        if !wants_labels {
            labels.clear();
        } else if labels.is_empty() {
            labels.push(self.find(Role::Label, &[taken, inputs.clone()].concat())?);
        }
        if BTreeSet::from_iter(inputs.iter().chain(&labels)).len() < inputs.len() + labels.len() {
            return Err(
                "`text_columns` and `label_columns` name the same column twice; change one".into(),
            );
        }
        layout.kept = self.columns(&match options.keep.iter().any(|it| it == "all") {
            true => self.others(&[]).filter(|it| self.is_there(*it)).collect(),
            false => self.chosen(&options.keep, "keep")?,
        });
        layout.labels = self.columns(&labels);
        if labels.len() > 1 {
            layout.declared = layout.label_columns();
        }
        [layout.group, layout.series] = [group, series].map(|it| Some(self.column(it?)));
        Ok(layout)
    }

    fn chosen(&self, choices: &[String], setting: &str) -> Result<Vec<usize>, Problem> {
        let column = |choice: &String| {
            let named = self.named(choice);
            self.numbered(choice).or(only(&named)).ok_or_else(|| {
                let count = if named.is_empty() {
                    "no"
                } else {
                    "more than one"
                };
                self.ask_for(
                    setting,
                    &format!("there is {count} column {}", quoted(choice)),
                )
            })
        };
        choices.iter().map(column).collect()
    }

    /// Some of a model's several texts, chosen by their names, are still those texts.
    fn in_trained_places(&self, chosen: &[usize]) -> Vec<Option<usize>> {
        let mut trained = self.by_hints(Role::Text);
        trained
            .iter_mut()
            .for_each(|it| *it = it.filter(|it| chosen.contains(it)));
        match trained.iter().flatten().count() == chosen.len() && chosen.len() < trained.len() {
            true => trained,
            false => chosen.iter().copied().map(Some).collect(),
        }
    }

    /// Where each of the training file's columns is in this one.
    pub fn by_hints(&self, role: Role) -> Vec<Option<usize>> {
        let column = |hint: &String| match self.names {
            [] => self.numbered(hint),
            _ => only(&self.named(hint)),
        };
        role.hints(self.request.options)
            .iter()
            .map(column)
            .collect()
    }

    fn numbered(&self, choice: &str) -> Option<usize> {
        let column = choice.parse::<usize>().ok()?.checked_sub(1)?;
        (column < self.values.len()).then_some(column)
    }

    fn named(&self, choice: &str) -> Vec<usize> {
        let mut named: Vec<_> = (0..self.names.len()).collect();
        named.retain(|&column| same_name(&self.names[column], choice));
        prefer(&mut named, |column| self.names[column] == choice);
        named
    }

    pub fn others(&self, taken: &[usize]) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|column| !taken.contains(column))
    }

    pub fn name(&self, column: usize) -> &str {
        self.names.get(column).map_or("", String::as_str)
    }

    /// Spreadsheets save spare columns.
    fn is_there(&self, column: usize) -> bool {
        !self.name(column).is_empty() || self.values[column].count() > 0
    }

    fn column(&self, index: usize) -> Column {
        let name = Some(self.name(index))
            .filter(|it| !it.is_empty())
            .map(Into::into);
        Column { index, name }
    }

    fn columns(&self, indices: &[usize]) -> Vec<Column> {
        indices.iter().map(|it| self.column(*it)).collect()
    }

    /// Names the columns that might have been inputs.
    pub fn note_on_unused(&self, layout: &Layout) -> Option<String> {
        let used = (layout.texts.iter().flatten())
            .chain(&layout.numbers)
            .chain(&layout.labels)
            .chain(&layout.group)
            .chain(&layout.series);
        let used = Vec::from_iter(used.map(|it| it.index));
        let (what, mut unused) = match layout.numbers.is_empty() {
            true => ("texts", self.prose(&used)),
            false => ("numbers", self.measured(&used)),
        };
        unused.retain(|it| self.request.wants_labels || !self.is_label(*it));
        (!unused.is_empty()).then(|| {
            format!(
                "passed over: the {what} in {}",
                listed(self.columns(&unused))
            )
        })
    }

    pub fn ask_for(&self, setting: &str, cause: &str) -> Problem {
        let described = self.others(&[]).filter_map(|index| {
            let number = index + 1;
            Some(match self.name(index) {
                "" => format!(
                    "{number} (starting with {})",
                    quoted(self.values[index].first()?)
                ),
                name => format!("{number} {}", quoted(name)),
            })
        });
        let columns = listed(described);
        format!("{cause}; the columns are {columns}; choose by name or number with `{setting}`")
    }
}

/// Keeps the candidates that pass, unless none does.
pub fn prefer(candidates: &mut Vec<usize>, test: impl Fn(usize) -> bool) {
    if candidates.iter().any(|&column| test(column)) {
        candidates.retain(|&column| test(column));
    }
}

pub fn only(candidates: &[usize]) -> Option<usize> {
    (candidates.len() == 1).then(|| candidates[0])
}
