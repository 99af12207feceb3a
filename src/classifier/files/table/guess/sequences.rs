//! Finds the sequences in a table of numbers.

use super::Role;
use super::names::{TIMES, is_among, is_identifier};
use crate::classifier::files::Problem;
use crate::classifier::files::table::columns::{Columns, only};

/// Unless a model says so, fewer columns of numbers are no sequence.
const FEWEST_STEPS: usize = 3;

impl Columns<'_> {
    /// Whether there are numbers, and nothing that could be a text.
    pub fn has_sequences(&self, taken: &[usize], has_labels: bool) -> bool {
        let numbers = self
            .others(taken)
            .filter(|it| self.values[*it].are_numbers())
            .count();
        let words = self.words(taken);
        let are_labels = words.len() <= usize::from(!has_labels) && self.prose(taken).is_empty();
        let fewest = match self.request.options.hints.texts {
            None => FEWEST_STEPS + usize::from(!has_labels && words.is_empty()),
            Some(0) => 1,
            Some(_) => return false,
        };
        numbers >= fewest && are_labels && self.by_name(Role::Text, taken).is_empty()
    }

    fn words(&self, taken: &[usize]) -> Vec<usize> {
        let are_words = |it: &usize| {
            let values = &self.values[*it];
            values.count() > 0
                && !values.are_numbers()
                && !values.are_numeric()
                && !values.are_identifiers()
        };
        self.others(taken)
            .filter(are_words)
            .filter(|it| !is_identifier(self.name(*it)))
            .collect()
    }

    /// The only column of words, or else the first or the last, if its numbers are those of classes.
    pub fn label_of_sequences(&self, taken: &[usize]) -> Result<Option<usize>, Problem> {
        let numbers = self.measured(taken);
        let mut ends = Vec::from_iter(
            [numbers.first(), numbers.last()]
                .into_iter()
                .flatten()
                .copied(),
        );
        ends.retain(|&it| match self.request.wants_labels {
            true => {
                !self.values[it].have_fractions() && self.values[it].recur() || self.is_label(it)
            }
            false => !self.values[it].have_fractions() && self.is_label(it),
        });
        let fewest = ends.iter().map(|it| self.values[*it].distinct()).min();
        ends.retain(|it| Some(self.values[*it].distinct() / 3) < fewest);
        match only(&self.words(taken)).or(only(&ends)) {
            None if self.request.wants_labels || !ends.is_empty() => Err(self.ask_for(
                "label_columns",
                "it is not plain which column holds the labels",
            )),
            label => Ok(label),
        }
    }

    fn measured(&self, taken: &[usize]) -> Vec<usize> {
        let is_measured = |it: &usize| {
            let (name, values) = (self.name(*it), &self.values[*it]);
            values.are_numbers()
                && !is_identifier(name)
                && !is_among(TIMES, name)
                && !values.count_rows()
        };
        self.others(taken).filter(is_measured).collect()
    }

    /// The columns of a sequence's steps, or if a row `is_a_step`, of its features.
    pub fn numbers(&self, taken: &[usize], is_a_step: bool) -> Result<Vec<usize>, Problem> {
        let names_series = |it: usize| is_identifier(self.name(it)) && self.values[it].recur();
        if !is_a_step && self.others(taken).any(names_series) {
            return Err(self.ask_for("series_column", "each row may be one step of a sequence"));
        }
        let mut numbers = self.measured(taken);
        // Beside `t1`, `t2` and so on, a column of another name is no step.
        let is_numbered = |it: &usize| self.name(*it).contains(|it: char| it.is_ascii_digit());
        if !is_a_step && 2 * numbers.iter().copied().filter(is_numbered).count() > numbers.len() {
            numbers.retain(is_numbered);
        }
        let trained: Option<Vec<_>> = self.by_hints(Role::Text).into_iter().collect();
        match trained {
            Some(trained) if !trained.is_empty() => Ok(trained),
            Some(_) if !numbers.is_empty() => Ok(numbers),
            _ => Err(self.ask_for(
                "text_columns",
                "it is not plain which columns hold the features",
            )),
        }
    }

    pub fn time(&self, taken: &[usize]) -> Option<usize> {
        only(&Vec::from_iter(
            self.others(taken)
                .filter(|it| is_among(TIMES, self.name(*it))),
        ))
    }
}
