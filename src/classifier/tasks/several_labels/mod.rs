//! Several labels an example: a sigmoid for each under binary cross-entropy, and a threshold.

mod calibration;
mod separators;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::answer::for_another_task;
use super::evaluation::{LabelCounts, Scorer};
use super::prediction::largest;
use super::{
    Answer, Answers, Evaluation, Feed, Figure, Labels, Prediction, Rules, Scaling, Truths,
    spellings,
};
use crate::classifier::files::spelling::number;
use crate::classifier::files::{LabelForm, LabelledFile, lists, quoted};
use crate::classifier::recipe::{ClassWeights, Recipe};
use crate::error::ensure;
use crate::{Graph, Result, Tensor};
use calibration::{fit_line, fit_thresholds, sigmoid, softplus};

/// Unlike a temperature, thresholds change answers, and fewer examples would set them by luck.
const FEWEST_TO_CALIBRATE: usize = 30;

/// A label's probability is `sigmoid(logit / temperature + offset)`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SeveralLabels {
    /// What stood between the training file's labels.
    separator: Option<String>,
    /// Whether every training row had a label, so that an answer has at least the likeliest.
    is_never_empty: bool,
    offset: f64,
    /// The probability from which each label is given. Without any, it is a half.
    thresholds: Vec<f64>,
}

impl SeveralLabels {
    fn separator_of<'a>(
        &'a self,
        file: &'a LabelledFile,
        known: &BTreeSet<&String>,
    ) -> Option<&'a str> {
        let mut candidates = self
            .separator
            .as_deref()
            .into_iter()
            .chain(separators::USUAL);
        let unknown = || file.labels.iter().filter(|it| !known.contains(it));
        match file.layout.separator.as_deref() {
            None if file.layout.form == LabelForm::Unknown => {
                candidates.find(|separator| unknown().any(|it| it.contains(separator)))
            }
            given => given,
        }
    }
}

/// Refuses a file in which some cells have one separator, and some another.
fn check_one_separator(labels: &Labels) -> Result<()> {
    let all = BTreeSet::from_iter(&labels.0);
    for (label, separator) in labels
        .0
        .iter()
        .flat_map(|it| separators::USUAL.map(|separator| (it, separator)))
    {
        let parts = separators::split(label, separator);
        ensure!(
            parts.len() < 2 || !parts.iter().all(|it| all.contains(it)),
            "{} may be one label or several, as other cells have another separator; \
             use one throughout, or name it with `label_separator`",
            quoted(label)
        );
    }
    Ok(())
}

impl Rules for SeveralLabels {
    fn description(&self) -> &'static str {
        "several labels an example"
    }

    fn problem_type(&self) -> &'static str {
        "multi_label_classification"
    }

    fn recognises(&self, file: &LabelledFile) -> Result<bool> {
        Ok(match file.layout.form {
            _ if file.layout.separator.is_some() => true,
            LabelForm::Unknown => separators::are_separated(&file.labels)?,
            LabelForm::Lists => {
                let is_weight = |item: &String| number(item).is_some_and(|it| 0.0 < it && it < 1.0);
                let has_weights =
                    |cell: &&String| lists::items(cell).is_some_and(|it| it.iter().any(is_weight));
                if let Some(cell) = file.labels.iter().find(has_weights) {
                    return Err(crate::Error::Invalid(format!(
                        "{} is a list of decimals, and a model learns labels or one number; \
                         write the labels that apply, or pass `task` multi if these are their names",
                        quoted(cell)
                    )));
                }
                true
            }
            _ => false,
        })
    }

    fn read(&self, file: &LabelledFile, known: &Labels) -> Result<Answers> {
        let whole = BTreeSet::from_iter(&known.0);
        let separator = self.separator_of(file, &whole);
        ensure!(separator != Some(""), "`label_separator` must not be empty");
        // A list of one may have no quotes, as in `{a}`, and then it takes a model to know it.
        let is_list = |items: &Vec<String>| {
            file.layout.form == LabelForm::Lists || items.iter().all(|it| whole.contains(it))
        };
        let (mut names, mut lengths) = (Vec::new(), Vec::new());
        for cell in &file.labels {
            let listed = lists::items(cell).filter(|it| is_list(it) && !whole.contains(cell));
            let own = listed.or_else(|| Some(separators::split(cell, separator?)));
            let own = own.unwrap_or_else(|| vec![cell.clone()]);
            lengths.push(own.len());
            names.extend(own);
        }
        let spellings::Numbered {
            labels,
            numbers,
            note,
        } = spellings::number(&names, known, &file.layout);
        if separator.is_some() && file.layout.separator.is_none() && known.0.is_empty() {
            check_one_separator(&labels)?;
        }
        let mut numbers = numbers.into_iter();
        let set = |length| Vec::from_iter(BTreeSet::from_iter(numbers.by_ref().take(length)));
        let truths = Truths::Labels(lengths.into_iter().map(set).collect());
        Ok(Answers {
            labels,
            truths,
            note,
        })
    }

    fn summarise(&self, truths: &Truths) -> String {
        let each = truths.labels().flatten().count() as f64 / truths.len() as f64;
        format!(
            "with {} labels, {each:.2} an example",
            truths.distinct_labels()
        )
    }

    fn check(&self, labels: &Labels) -> Result<()> {
        ensure!(
            [0, labels.0.len()].contains(&self.thresholds.len())
                && self.thresholds.iter().all(|it| (0.0..=1.0).contains(it)),
            "each label needs a threshold from 0 to 1"
        );
        labels.check(1, "labels")
    }

    fn learn(&mut self, file: &LabelledFile, training: &Truths) {
        *self = Self {
            separator: self.separator_of(file, &BTreeSet::new()).map(String::from),
            is_never_empty: training.labels().all(|it| !it.is_empty()),
            ..Self::default()
        };
    }

    fn adjust(&self, recipe: &mut Recipe) {
        recipe.label_smoothing = 0.0;
    }

    /// Each label's log odds. From 0, a run would spend its start on learning that most labels are absent.
    fn first_bias(&self, training: &Truths, outputs: usize) -> Option<Vec<f32>> {
        let log_odds =
            |count| ((count as f32 + 0.5) / ((training.len() - count) as f32 + 0.5)).ln();
        Some(training.counts(outputs).into_iter().map(log_odds).collect())
    }

    fn loss(
        &self,
        graph: &mut Graph,
        outputs: Tensor,
        recipe: &Recipe,
        training: &Truths,
    ) -> Result<Feed> {
        let (width, smoothing) = (outputs.width(), recipe.label_smoothing);
        let weight = |count: usize| (training.len() - count).max(1) as f32 / count.max(1) as f32;
        let weights = match recipe.class_weights {
            ClassWeights::None => Vec::new(),
            ClassWeights::Balanced => training.counts(width).into_iter().map(weight).collect(),
        };
        let targets = graph.binary_cross_entropy(outputs, &weights)?;
        Ok(Box::new(move |batch, truths| {
            let wanted = |is_given| 0.5 * smoothing + (1.0 - smoothing) * f32::from(is_given);
            Ok(batch.numbers(targets, ticks(truths, width)?.into_iter().map(wanted)))
        }))
    }

    fn calibrate(&mut self, outputs: &[f32], truths: &Truths) -> Result<f64> {
        let width = outputs.len() / truths.len();
        let ticks = ticks(truths, width)?;
        if truths.len() < FEWEST_TO_CALIBRATE {
            return Ok(1.0);
        }
        let line @ Scaling { factor, offset } = fit_line(outputs, &ticks);
        self.thresholds = fit_thresholds(outputs, line, &ticks, width);
        self.offset = offset;
        Ok(factor.recip())
    }

    fn scaling(&self) -> Scaling {
        Scaling {
            factor: 1.0,
            offset: self.offset,
        }
    }

    fn decode(&self, logits: Vec<f64>) -> Prediction {
        let passes =
            |label: &usize| sigmoid(logits[*label]) >= *self.thresholds.get(*label).unwrap_or(&0.5);
        let mut labels = Vec::from_iter((0..logits.len()).filter(passes));
        if labels.is_empty() && self.is_never_empty {
            labels.push(largest(&logits).0);
        }
        labels.sort_by(|a, b| logits[*b].total_cmp(&logits[*a]));
        Prediction {
            answer: Answer::Labels(labels),
            log_probabilities: logits.iter().map(|it| -softplus(-*it)).collect(),
            logits,
        }
    }

    fn scorer(&self) -> Box<dyn Scorer> {
        Box::<Sums>::default()
    }
}

/// `[examples, width]`: whether an example has a label.
fn ticks(truths: &Truths, width: usize) -> Result<Vec<bool>> {
    let Truths::Labels(sets) = truths else {
        return Err(for_another_task());
    };
    let mut ticks = vec![false; sets.len() * width];
    for (row, labels) in ticks.chunks_mut(width).zip(sets) {
        let known = labels.iter().filter(|it| (**it as usize) < width);
        known.for_each(|label| row[*label as usize] = true);
    }
    Ok(ticks)
}

#[derive(Default)]
struct Sums {
    evaluation: Evaluation,
    labels: LabelCounts,
    loss: f64,
}

impl Scorer for Sums {
    fn add(&mut self, prediction: &Prediction, truth: Answer) -> Result<()> {
        let Answer::Labels(wanted) = &truth else {
            return Err(for_another_task());
        };
        let (given, logs) = (prediction.answer.labels(), &prediction.log_probabilities);
        self.labels.add(wanted, given);
        // The probability of what is true of a label.
        let of_truth = |label: usize| match (logs.get(label), wanted.binary_search(&label)) {
            (None, _) => 0.0,
            (Some(log), Ok(_)) => log.exp(),
            (Some(log), Err(_)) => -log.exp_m1(),
        };
        let losses = (0..logs.len()).map(|label| -of_truth(label).max(f64::MIN_POSITIVE).ln());
        self.loss += losses.sum::<f64>() / logs.len() as f64;
        let [wanted, given] = [&wanted[..], given].map(BTreeSet::from_iter);
        let wrong = wanted.symmetric_difference(&given);
        let size = wrong.map(|label| 1.0 - of_truth(**label)).reduce(f64::max);
        self.evaluation.count(prediction, truth, size);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Evaluation {
        let mut it = self.evaluation;
        it.classes = self.labels.scores();
        it.balanced = it.macro_f1();
        it.figures = vec![
            Figure::share("micro_f1", "micro-F1", self.labels.micro_f1()),
            Figure::share("macro_f1", "macro-F1", it.macro_f1()),
            Figure::accuracy("exact_match", "exact match", &it).minor(),
            Figure::number("loss", "loss", self.loss / it.examples() as f64),
        ];
        it
    }
}
