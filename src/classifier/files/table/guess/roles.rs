//! Finds the columns of texts and labels: by name, else by content.

use super::Role;
use super::names::{Naming, PAIRS, is_among, is_heading, is_measurement};
use crate::classifier::files::Problem;
use crate::classifier::files::table::columns::{Columns, only, prefer};

/// Among fewer rows than this, labels need not repeat.
const FEW_ROWS: usize = 10;

impl Columns<'_> {
    pub fn named_labels(&self, taken: &[usize]) -> Vec<usize> {
        let ticks: Option<Vec<_>> = self.by_hints(Role::Label).into_iter().collect();
        let named = || Vec::from_iter(only(&self.by_name(Role::Label, taken)));
        ticks.filter(|it| it.len() > 1).unwrap_or_else(named)
    }

    /// Those that the model takes, or else the usual companions, or else one. `None` stands for one of
    /// the model's texts that this file lacks.
    pub fn texts(&self, taken: &[usize], has_labels: bool) -> Result<Vec<Option<usize>>, Problem> {
        let (hints, wants_labels) = (&self.request.options.hints, self.request.wants_labels);
        let mut trained = self.by_hints(Role::Text);
        trained
            .iter_mut()
            .for_each(|it| *it = it.filter(|it| self.may_be_text(*it, taken)));
        let found = trained.iter().flatten().count();
        if found > 0 && found == trained.len() && hints.texts.is_some() {
            return Ok(trained);
        }
        let companions = || {
            self.pair(taken)
                .or_else(|| self.with_headings(taken, wants_labels && !has_labels))
        };
        let texts = match (hints.texts != Some(1)).then(companions).flatten() {
            Some(companions) => companions.into_iter().map(Some).collect(),
            None if found > 0 => trained,
            None => vec![Some(self.find(Role::Text, taken)?)],
        };

        // Where the columns are not the model's own, no other that could be its text is passed over.
        let used = Vec::from_iter(texts.iter().flatten().copied());
        let is_sure = used.len() > 1 || self.naming(Role::Text, used[0]) > Some(Naming::Usual);
        let lacks_one = hints.texts.is_some_and(|wanted| used.len() < wanted);
        let is_for_a_model = !wants_labels || !hints.text_columns.is_empty();
        let mut rivals = self.prose(&[taken, &used].concat());
        rivals.retain(|it| !self.is_label(*it) && (lacks_one || !is_heading(self.name(*it))));
        let cause = match hints.texts {
            _ if rivals.is_empty() => return Ok(texts),
            Some(wanted) if lacks_one => format!(
                "the model takes {wanted} texts, and it is not plain which columns hold them"
            ),
            _ if is_for_a_model && !is_sure => {
                "it is not plain which column holds the texts".into()
            }
            _ => return Ok(texts),
        };
        Err(self.ask_for("text_columns", &cause))
    }

    fn pair(&self, taken: &[usize]) -> Option<Vec<usize>> {
        let column = |usual| only(&self.texts_where(|name| is_among(usual, name), taken));
        PAIRS
            .split(' ')
            .find_map(|pair| pair.split('+').map(column).collect())
    }

    /// A text of a usual name, after its subject or title. A subject may also be a class, so one that
    /// could be the labels is left for them.
    fn with_headings(&self, taken: &[usize], seeks_labels: bool) -> Option<Vec<usize>> {
        let mut texts = self.texts_where(is_heading, taken);
        let body = only(&self.by_name(Role::Text, &[taken, &texts].concat()))?;
        texts.retain(|it| !(seeks_labels && self.values[*it].recur()));
        texts.push(body);
        let leaves_labels =
            !seeks_labels || self.others(&texts).any(|it| self.values[it].count() > 0);
        (texts.len() > 1 && leaves_labels).then_some(texts)
    }

    fn texts_where(&self, is_called: impl Fn(&str) -> bool, taken: &[usize]) -> Vec<usize> {
        let is_text = |it: &usize| self.values[*it].count() > 0 && self.may_be_text(*it, taken);
        self.others(&[])
            .filter(|it| is_called(self.name(*it)))
            .filter(is_text)
            .collect()
    }

    /// A column called "comments" may count them.
    fn may_be_text(&self, column: usize, taken: &[usize]) -> bool {
        let is_sure = self.naming(Role::Text, column) == Some(Naming::Plain);
        !taken.contains(&column) && (is_sure || !self.values[column].are_numeric())
    }

    pub fn prose(&self, taken: &[usize]) -> Vec<usize> {
        let values = |it: &usize| &self.values[*it];
        self.others(taken)
            .filter(|it| values(it).are_prose() && !values(it).recur() && !values(it).are_lists())
            .collect()
    }

    pub fn is_label(&self, column: usize) -> bool {
        self.values[column].mostly(|cell| self.request.is_class(cell))
    }

    pub fn find(&self, role: Role, taken: &[usize]) -> Result<usize, Problem> {
        let values = |column: usize| &self.values[column];
        let mut fitting = self.by_name(role, taken);
        if fitting.is_empty() {
            fitting = self
                .others(taken)
                .filter(|it| values(*it).count() > 0)
                .collect();
            prefer(&mut fitting, |it| {
                self.is_label(it) == (role == Role::Label)
            });
            prefer(&mut fitting, |it| values(it).is_mostly_filled());
            match role {
                Role::Text => {
                    fitting.retain(|it| !values(*it).are_numeric());
                    prefer(&mut fitting, |it| {
                        !values(it).are_lists() && !values(it).are_identifiers()
                    });
                    prefer(&mut fitting, |it| !values(it).recur());
                    prefer(&mut fitting, |it| values(it).are_prose());
                }
                Role::Label => self.narrow_to_labels(&mut fitting),
            }
        }
        let (setting, word) = (format!("{}_columns", role.word()), role.word());
        only(&fitting).ok_or_else(|| {
            self.ask_for(
                &setting,
                &format!("it is not plain which column holds the {word}s"),
            )
        })
    }

    fn narrow_to_labels(&self, fitting: &mut Vec<usize>) {
        let values = |column: usize| &self.values[column];
        let is_measured = |it: usize| values(it).are_numbers() && is_measurement(self.name(it));
        let may_be_classes = |it: usize| {
            self.is_label(it)
                || values(it).distinct() < values(it).count()
                || values(it).count() < FEW_ROWS && !values(it).are_identifiers()
        };
        fitting.retain(|&it| {
            may_be_classes(it)
                || is_measured(it)
                || values(it).are_lists()
                || values(it).have_fractions()
        });
        prefer(fitting, |it| may_be_classes(it) || is_measured(it));
        prefer(fitting, |it| values(it).recur() || is_measured(it));
    }

    fn naming(&self, role: Role, column: usize) -> Option<Naming> {
        role.naming(self.names.get(column)?, self.request.options)
    }

    /// The columns whose names suit the role best.
    pub(super) fn by_name(&self, role: Role, taken: &[usize]) -> Vec<usize> {
        let mut named = Vec::from_iter(
            self.others(taken)
                .filter(|it| role == Role::Label || self.may_be_text(*it, taken)),
        );
        let best = named.iter().filter_map(|it| self.naming(role, *it)).max();
        named.retain(|it| best.is_some() && self.naming(role, *it) == best);
        prefer(&mut named, |column| self.values[column].count() > 0);
        prefer(&mut named, |column| !self.values[column].are_lists());
        named
    }
}
