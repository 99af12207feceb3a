//! Finds all the texts of an example: those that the model takes, or else the usual companions.

use super::columns::{Columns, only};
use super::names::{HEADINGS, PAIRS, Role};
use crate::classifier::files::{Labels, Problem};

impl Columns<'_> {
    /// None stands for one of the model's texts that this file lacks.
    pub(super) fn find_texts(&self, labels: &[usize]) -> Result<Vec<Option<usize>>, Problem> {
        let wanted = self.request.options.hints.texts;
        let mut hinted = self.by_hints(Role::Text);
        for column in &mut hinted {
            column.take_if(|it| labels.contains(it) || self.values[*it].are_numbers());
        }
        let found = hinted.iter().flatten().count();
        let companions = || self.pair(labels).or_else(|| self.with_headings(labels));
        let texts = match (wanted != Some(1)).then(companions).flatten() {
            _ if found > 1 && found == hinted.len() => hinted,
            Some(companions) => companions.into_iter().map(Some).collect(),
            None if found > 0 && hinted.len() > 1 => hinted,
            None => vec![Some(self.find(Role::Text, labels)?)],
        };

        // A text that the model takes must not be passed over for its name.
        let used = Vec::from_iter(texts.iter().flatten().chain(labels).copied());
        let has_more = self.others(&used).any(|it| self.values[it].are_prose());
        match wanted {
            Some(wanted) if has_more && used.len() - labels.len() < wanted => Err(self.ask_for(
                Role::Text,
                &format!(
                    "the model takes {wanted} texts, and it is not plain which columns hold them"
                ),
            )),
            _ => Ok(texts),
        }
    }

    fn pair(&self, labels: &[usize]) -> Option<Vec<usize>> {
        let column = |name: &&str| only(&self.texts_called(&[name], labels));
        PAIRS
            .iter()
            .find_map(|pair| pair.iter().map(column).collect())
    }

    /// A text of a usual name, after its subject or title. A subject may also be a class, so one that
    /// could be the labels is left for them.
    fn with_headings(&self, labels: &[usize]) -> Option<Vec<usize>> {
        let body =
            only(&self.by_name(Role::Text, labels)).filter(|it| !self.values[*it].are_numbers())?;
        let seeks_labels = labels.is_empty() && self.request.labels == Labels::Required;
        let mut texts = self.texts_called(HEADINGS, &[labels, &[body]].concat());
        texts.retain(|it| !(seeks_labels && self.values[*it].recur()));
        texts.push(body);
        let leaves_labels =
            !seeks_labels || self.others(&texts).any(|it| self.values[it].count() > 0);
        (texts.len() > 1 && leaves_labels).then_some(texts)
    }

    fn texts_called(&self, names: &[&str], taken: &[usize]) -> Vec<usize> {
        let holds_text = |it: usize| self.values[it].count() > 0 && !self.values[it].are_numbers();
        self.others(taken)
            .filter(|it| self.is_called(*it, names) && holds_text(*it))
            .collect()
    }
}
