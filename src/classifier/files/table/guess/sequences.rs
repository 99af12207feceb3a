//! Finds the sequences in a table of numbers.

use super::Role;
use super::names::{TIMES, is_among, is_identifier, is_measurement};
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

    /// Refuses a table whose times or identifiers repeat beside numbers.
    pub fn check_no_steps(&self, taken: &[usize]) -> Result<(), Problem> {
        let repeats = |it: usize| {
            self.values[it].recur()
                && (is_identifier(self.name(it)) || is_among(TIMES, self.name(it)))
        };
        let has_texts = self
            .others(taken)
            .any(|it| self.values[it].are_prose() && !self.values[it].recur())
            || !self.by_name(Role::Text, taken).is_empty();
        match !has_texts && self.measured(taken).len() > 1 && self.others(taken).any(repeats) {
            true => Err(self.ask_for(
                "series_column",
                "unless `text_columns` names texts, each row may be one step of a sequence",
            )),
            false => Ok(()),
        }
    }

    /// The only column of words, or else the first or the last, if its numbers are those of classes.
    pub fn label_of_sequences(&self, taken: &[usize]) -> Result<Option<usize>, Problem> {
        let (mut ends, trained) = (
            self.measured(taken),
            &self.request.options.hints.text_columns,
        );
        match ends
            .len()
            .checked_sub(trained.len())
            .filter(|_| self.names.is_empty() && !trained.is_empty())
        {
            Some(0) if !self.request.wants_labels => return Ok(None),
            Some(1) if trained[0] == "1" => return Ok(ends.pop()),
            Some(1) if trained[0] == "2" => return Ok(Some(ends[0])),
            _ => {}
        }
        let last = ends.last().copied();
        let measurements = Vec::from_iter(last.filter(|it| {
            self.request.wants_labels && is_measurement(self.name(*it)) && !self.values[*it].recur()
        }));
        ends = Vec::from_iter(ends.first().copied().into_iter().chain(last));
        ends.dedup();
        let values = |column: usize| &self.values[column];
        ends.retain(|&it| {
            !values(it).have_fractions()
                && (self.is_label(it) || self.request.wants_labels && values(it).recur())
        });
        // Counts may repeat too, but have far more values than a label before them.
        ends.dedup_by(|last, first| values(*last).distinct() >= 3 * values(*first).distinct());
        let words = self.words(taken);
        match only(
            &[
                if words.is_empty() {
                    ends.clone()
                } else {
                    words
                },
                measurements,
            ]
            .concat(),
        ) {
            None if self.request.wants_labels || !ends.is_empty() => Err(self.ask_for(
                "label_columns",
                "it is not plain which column holds the labels",
            )),
            label => Ok(label),
        }
    }

    /// In the file's order. Under a header, a column without a name is pandas' index.
    pub fn measured(&self, taken: &[usize]) -> Vec<usize> {
        let is_measured = |it: &usize| {
            let (name, values) = (self.name(*it), &self.values[*it]);
            let is_index = name.is_empty() != self.names.is_empty() || values.count_rows();
            values.are_numbers() && !is_identifier(name) && !is_among(TIMES, name) && !is_index
        };
        let mut measured = Vec::from_iter(self.others(taken).filter(is_measured));
        measured.sort_by_key(|it| self.order.get(*it));
        measured
    }

    /// The columns of a sequence's steps, or if a row `is_a_step`, of its features.
    pub fn numbers(&self, taken: &[usize], is_a_step: bool) -> Result<Vec<usize>, Problem> {
        let mut numbers = self.measured(taken);
        // Beside `t1`, `t2` and so on, a column of another name is no step.
        let is_numbered = |it: &usize| self.name(*it).contains(|it: char| it.is_ascii_digit());
        if !is_a_step && 2 * numbers.iter().copied().filter(is_numbered).count() > numbers.len() {
            numbers.retain(is_numbered);
        }
        let trained: Option<Vec<_>> = self.by_hints(Role::Text).into_iter().collect();
        match trained {
            Some(trained) if !trained.is_empty() && (is_a_step || !self.names.is_empty()) => {
                Ok(trained)
            }
            trained if !numbers.is_empty() && (trained.is_some() || !is_a_step) => Ok(numbers),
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
