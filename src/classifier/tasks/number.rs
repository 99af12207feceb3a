//! A number an example: one output under squared error, on the scale of the training rows' spread.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::answer::for_another_task;
use super::evaluation::Scorer;
use super::{
    Answer, Answers, Evaluation, Feed, Figure, Labels, Prediction, Rules, Scaling, Truths,
};
use crate::classifier::files::spelling::{self, is_missing};
use crate::classifier::files::{LabelForm, LabelledFile, Layout, quoted};
use crate::classifier::recipe::{ClassWeights, Recipe};
use crate::error::ensure;
use crate::{Error, Graph, Result, Tensor};

/// A saved model holds the scale in f32.
const LARGEST: f64 = 1e30;
/// Up to this many values that repeat may well be classes.
const FEW_VALUES: usize = 20;

/// The answer is `mean + deviation · output`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Number {
    mean: f64,
    deviation: f64,
}

impl Default for Number {
    fn default() -> Self {
        Self {
            mean: 0.0,
            deviation: 1.0,
        }
    }
}

impl Number {
    fn of(numbers: &[f64]) -> Self {
        let mut moments = Moments::default();
        numbers.iter().for_each(|it| moments.add([*it; 2]));
        let deviation = Some((moments.squares[0] / moments.count).sqrt());
        Self {
            mean: moments.means[0],
            deviation: deviation.filter(|it| *it > LARGEST.recip()).unwrap_or(1.0),
        }
    }
}

impl Rules for Number {
    fn description(&self) -> &'static str {
        "a number an example"
    }

    fn problem_type(&self) -> &'static str {
        "regression"
    }

    fn recognises(&self, file: &LabelledFile) -> Result<bool> {
        if ![LabelForm::Unknown, LabelForm::Whole].contains(&file.layout.form) {
            return Ok(file.layout.form == LabelForm::Numbers);
        }
        let cells = || file.labels.iter().filter(|it| !is_missing(it));
        let mut counts = BTreeMap::<u64, usize>::new();
        for value in cells().filter_map(|it| parse(it)) {
            *counts.entry(value.to_bits()).or_default() += 1;
        }
        let (rows, distinct) = (counts.values().sum::<usize>(), counts.len());
        // Among measurements, a stray word is refused when they are read.
        if 10 * rows < 9 * cells().count() || distinct < 3 {
            return check_no_units(cells()).map(|()| false);
        }
        let values = || counts.keys().map(|it| f64::from_bits(*it));
        let (least, most) = (
            values().fold(LARGEST, f64::min),
            values().fold(-LARGEST, f64::max),
        );
        let are_whole = values().all(|it| it.fract() == 0.0);
        let are_few = distinct <= FEW_VALUES;
        let are_numbered = least >= -1.0 && most <= 1.25 * distinct as f64;
        let are_mostly_new = 2 * distinct > rows;
        // Codes are far apart, and each is used again and again.
        let are_codes = least >= 0.0
            && most - least > 4.0 * distinct as f64
            && rows >= 10 * distinct
            && 3 * counts.values().filter(|it| **it == 1).count() <= distinct;
        let may_be_classes = are_few || !file.layout.names_a_measurement();
        match are_whole {
            true if are_numbered && may_be_classes => Ok(false),
            _ if are_mostly_new && (!are_whole || rows >= 10) => Ok(true),
            true if are_few || are_codes && may_be_classes => Ok(false),
            false if !(are_few || are_codes && may_be_classes) => Ok(true),
            _ => Err(Error::Invalid(format!(
                "its {distinct} numbers may be classes or measurements; say which with `task` single or `task` regression"
            ))),
        }
    }

    fn is_missing(&self, cell: &str, _: &Layout) -> bool {
        is_missing(cell)
    }

    /// Whether the numbers have the name and the scale that it has learned.
    fn goes_on_with(&self, file: &LabelledFile, known: &Labels) -> bool {
        let numbers: Option<Vec<_>> = file
            .labels
            .iter()
            .filter(|it| !is_missing(it))
            .map(|it| parse(it))
            .collect();
        let numbers = numbers.unwrap_or_default();
        let found = Self::of(&numbers);
        file.layout
            .label_columns()
            .iter()
            .all(|it| known.0.contains(it))
            && !numbers.iter().all(|it| [0.0, 1.0].contains(it))
            && (found.mean - self.mean).abs() < 3.0 * self.deviation
            && (numbers.len() < 10 || (0.2..5.0).contains(&(found.deviation / self.deviation)))
    }

    fn read(&self, file: &LabelledFile, known: &Labels) -> Result<Answers> {
        spelling::check_commas(file.labels.iter()).map_err(Error::Invalid)?;
        let number = |cell: &String| {
            parse(cell).ok_or_else(|| {
                Error::Invalid(format!(
                    "the label {} is not a number below {LARGEST:e}; correct it, or train with `task` single",
                    quoted(cell)
                ))
            })
        };
        let numbers = file.labels.iter().map(number).collect::<Result<_>>()?;
        let mut names = known.0.iter().cloned().chain(file.layout.label_columns());
        let name = names.next().unwrap_or("value".into());
        Ok(Answers {
            labels: Labels(vec![name]),
            truths: Truths::Number(numbers),
            note: None,
        })
    }

    fn summarise(&self, truths: &Truths) -> String {
        let numbers = || numbers_of(truths).unwrap_or_default().iter().copied();
        let (least, most) = (
            numbers().fold(LARGEST, f64::min),
            numbers().fold(-LARGEST, f64::max),
        );
        format!("with numbers from {least} to {most}")
    }

    fn check(&self, labels: &Labels) -> Result<()> {
        ensure!(
            labels.0.len() == 1,
            "a model answers with one number, and this has {} outputs",
            labels.0.len()
        );
        ensure!(self.deviation > 0.0, "the deviation must be above 0");
        Ok(())
    }

    /// A head that is kept keeps its scale.
    fn learn(&mut self, _: &LabelledFile, training: &Truths) {
        if *self == Self::default() {
            *self = Self::of(numbers_of(training).unwrap_or_default());
        }
    }

    fn adjust(&self, recipe: &mut Recipe) {
        recipe.label_smoothing = 0.0;
    }

    fn loss(
        &self,
        graph: &mut Graph,
        outputs: Tensor,
        recipe: &Recipe,
        _: &Truths,
    ) -> Result<Feed> {
        ensure!(
            recipe.label_smoothing == 0.0 && recipe.class_weights == ClassWeights::None,
            "`label_smoothing` and `class_weights` are for labels, and the task is a number; leave them out"
        );
        let (targets, Self { mean, deviation }) = (graph.squared_error(outputs)?, *self);
        Ok(Box::new(move |batch, truths| {
            let standardised = numbers_of(truths)?
                .iter()
                .map(|it| ((it - mean) / deviation) as f32);
            Ok(batch.numbers(targets, standardised))
        }))
    }

    fn scaling(&self) -> Scaling {
        Scaling {
            factor: self.deviation,
            offset: self.mean,
        }
    }

    fn decode(&self, outputs: Vec<f64>) -> Prediction {
        Prediction {
            answer: Answer::Number(outputs[0]),
            log_probabilities: Vec::new(),
            logits: outputs,
        }
    }

    fn scorer(&self) -> Box<dyn Scorer> {
        Box::new(Sums {
            deviation: self.deviation,
            ..Sums::default()
        })
    }
}

fn parse(cell: &str) -> Option<f64> {
    spelling::number(cell).filter(|it| it.abs() < LARGEST)
}

/// Refuses many values such as `$12.50`, `37.5 %` and `1,234.56`, which would each become a class.
fn check_no_units<'a>(cells: impl Iterator<Item = &'a String>) -> Result<()> {
    let is_amount = |cell: &&String| {
        let digits = cell.trim_matches(|it: char| "$€£¥₹%".contains(it) || it.is_whitespace());
        parse(&digits.replace(',', "")).is_some()
            && (digits.len() < cell.len() || cell.contains('.'))
    };
    let distinct = BTreeSet::from_iter(cells);
    let amounts = Vec::from_iter(distinct.iter().copied().filter(is_amount));
    ensure!(
        amounts.len() <= FEW_VALUES || 2 * amounts.len() < distinct.len(),
        "labels such as {} may be numbers; write them without units and thousands marks, or pass `task` single",
        quoted(amounts[0])
    );
    Ok(())
}

fn numbers_of(truths: &Truths) -> Result<&[f64]> {
    match truths {
        Truths::Number(numbers) => Ok(numbers),
        _ => Err(for_another_task()),
    }
}

/// Running means of two series, and sums about them (Welford), which a large mean does not spoil.
#[derive(Default)]
struct Moments {
    count: f64,
    means: [f64; 2],
    squares: [f64; 2],
    products: f64,
}

impl Moments {
    fn add(&mut self, values: [f64; 2]) {
        self.count += 1.0;
        let gaps = [0, 1].map(|it| values[it] - self.means[it]);
        let share = 1.0 - self.count.recip();
        for (it, gap) in gaps.into_iter().enumerate() {
            self.means[it] += gap / self.count;
            self.squares[it] += gap * gap * share;
        }
        self.products += gaps[0] * gaps[1] * share;
    }
}

#[derive(Default)]
struct Sums {
    evaluation: Evaluation,
    deviation: f64,
    moments: Moments,
    absolute: f64,
    squared: f64,
}

impl Scorer for Sums {
    fn add(&mut self, prediction: &Prediction, truth: Answer) -> Result<()> {
        let (&Answer::Number(predicted), &Answer::Number(wanted)) = (&prediction.answer, &truth)
        else {
            return Err(for_another_task());
        };
        let error = (predicted - wanted).abs();
        self.moments.add([predicted, wanted]);
        self.absolute += error;
        self.squared += error * error;
        self.evaluation
            .count(prediction, truth, (error > 0.0).then_some(error));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Evaluation {
        let (
            mut it,
            Moments {
                count,
                squares,
                products,
                ..
            },
        ) = (self.evaluation, self.moments);
        it.figures = vec![
            Figure::number("mae", "MAE", self.absolute / count),
            Figure::number("rmse", "RMSE", (self.squared / count).sqrt()),
            Figure::number(
                "pearson",
                "Pearson",
                products / (squares[0].sqrt() * squares[1].sqrt()),
            ),
            Figure::number(
                "loss",
                "loss",
                self.squared / count / self.deviation.powi(2),
            )
            .minor(),
        ];
        it
    }
}
