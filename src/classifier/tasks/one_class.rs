//! One class an example: a softmax under cross-entropy, calibrated by a temperature.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::answer::for_another_task;
use super::evaluation::{LabelCounts, Scorer};
use super::prediction::largest;
use super::{
    Answer, Answers, Confusion, Evaluation, Feed, Figure, HOTTEST, Labels, Prediction, Rules,
    Truths, spellings,
};
use crate::classifier::files::{LabelForm, LabelledFile, Layout, listed, lists, quoted};
use crate::classifier::recipe::{ClassWeights, Recipe};
use crate::error::ensure;
use crate::{Error, Graph, Result, Tensor};

const CALIBRATION_BINS: usize = 15;
/// From this many examples on, classes have to repeat.
const MANY_EXAMPLES: usize = 10;
/// Once a class is this many times as large as another, accuracy can hide that the small one fails.
const UNEVEN: usize = 2;

/// It learns nothing but the model's temperature.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct OneClass;

impl Rules for OneClass {
    fn description(&self) -> &'static str {
        "one class an example"
    }

    fn problem_type(&self) -> &'static str {
        "single_label_classification"
    }

    fn recognises(&self, file: &LabelledFile) -> Result<bool> {
        let (examples, classes) = (file.labels.len(), Labels::of(&file.labels).0.len());
        ensure!(
            examples < MANY_EXAMPLES || 5 * classes <= 4 * examples,
            "its {examples} examples have {classes} different labels, such as {}, so nearly none repeats; \
             choose another column with `label_columns`, or pass `task` single if they are classes",
            quoted(&file.labels[0])
        );
        Ok(true)
    }

    fn is_missing(&self, cell: &str, layout: &Layout) -> bool {
        layout.form == LabelForm::Lists && cell == "[]"
    }

    fn read(&self, file: &LabelledFile, known: &Labels) -> Result<Answers> {
        let unlisted: Vec<_>;
        let mut names = &file.labels;
        if file.layout.form == LabelForm::Lists {
            unlisted = names
                .iter()
                .map(|it| only_label(it))
                .collect::<Result<_>>()?;
            names = &unlisted;
        }
        let spellings::Numbered {
            labels,
            numbers,
            note,
        } = spellings::number(names, known, &file.layout);
        let truths = Truths::Label(numbers);
        Ok(Answers {
            labels,
            truths,
            note,
        })
    }

    fn summarise(&self, truths: &Truths) -> String {
        format!("in {} classes", truths.distinct_labels())
    }

    fn check(&self, labels: &Labels) -> Result<()> {
        labels.check(2, "classes")
    }

    fn loss(
        &self,
        graph: &mut Graph,
        outputs: Tensor,
        recipe: &Recipe,
        training: &Truths,
    ) -> Result<Feed> {
        let (classes, examples) = (outputs.width(), training.len());
        let weight = |count| match count {
            0 => 1.0,
            _ => examples as f32 / (classes * count) as f32,
        };
        let weights = match recipe.class_weights {
            ClassWeights::None => Vec::new(),
            ClassWeights::Balanced => training.counts(classes).into_iter().map(weight).collect(),
        };
        let targets = graph.weighted_cross_entropy(outputs, recipe.label_smoothing, &weights)?;
        Ok(Box::new(move |batch, truths| {
            Ok(batch.classes(targets, classes_of(truths)?.iter().copied()))
        }))
    }

    /// The likeliest class stays the same.
    fn hedge(&self, logits: &mut [f32], familiarity: f32) {
        logits
            .iter_mut()
            .for_each(|it| *it *= familiarity.max(0.02));
    }

    fn calibrate(&mut self, outputs: &[f32], truths: &Truths) -> Result<f64> {
        Ok(fit_temperature(outputs, classes_of(truths)?))
    }

    fn decode(&self, logits: Vec<f64>) -> Prediction {
        let (class, peak) = largest(&logits);
        let log_total = logits.iter().map(|it| (it - peak).exp()).sum::<f64>().ln();
        Prediction {
            answer: Answer::Label(class),
            log_probabilities: logits.iter().map(|it| it - peak - log_total).collect(),
            logits,
        }
    }

    fn scorer(&self) -> Box<dyn Scorer> {
        Box::<Sums>::default()
    }
}

fn classes_of(truths: &Truths) -> Result<&[u32]> {
    match truths {
        Truths::Label(classes) => Ok(classes),
        _ => Err(for_another_task()),
    }
}

fn only_label(cell: &str) -> Result<String> {
    let labels = lists::items(cell).unwrap_or_else(|| vec![cell.into()]);
    let [label] = labels.try_into().map_err(|labels: Vec<String>| {
        Error::Invalid(format!(
            "the task is one class an example, but one has the labels {}; keep one, or train with `task` multi",
            listed(labels.iter().map(|it| quoted(it)))
        ))
    })?;
    Ok(label)
}

/// The temperature with the least cross-entropy on held-out `logits`, `[examples, classes]`.
///
/// As in Platt's scaling, `1 / (examples + 2)` of each label goes to the other classes. Otherwise a
/// few examples that happen to be all right would make the model certain of everything.
fn fit_temperature(logits: &[f32], classes: &[u32]) -> f64 {
    let width = logits.len() / classes.len();
    let doubt = 1.0 / (classes.len() + 2) as f64;
    // By 1 / temperature the loss is convex. Its slope is the mean logit under the predicted
    // probabilities, less that under the wanted ones.
    let slope = |temperature: f64| -> f64 {
        let of_example = |(logits, class): (&[f32], &u32)| {
            let peak = f64::from(logits.iter().copied().fold(f32::MIN, f32::max));
            let (mut total, mut predicted, mut wanted) = (0.0, 0.0, 0.0);
            for (other, logit) in (0..).zip(logits) {
                let logit = f64::from(*logit) - peak;
                let odds = (logit / temperature).exp();
                total += odds;
                predicted += odds * logit;
                wanted += match other == *class {
                    true => logit * (1.0 - doubt),
                    false => logit * doubt / (width - 1) as f64,
                };
            }
            predicted / total - wanted
        };
        logits.chunks(width).zip(classes).map(of_example).sum()
    };
    let (mut cold, mut hot) = (HOTTEST.recip(), HOTTEST);
    for _ in 0..20 {
        let middle = (cold * hot).sqrt();
        *(if slope(middle) > 0.0 {
            &mut cold
        } else {
            &mut hot
        }) = middle;
    }
    (cold * hot).sqrt()
}

#[derive(Default)]
struct Sums {
    evaluation: Evaluation,
    labels: LabelCounts,
    /// By the true and the predicted class.
    cells: BTreeMap<(usize, usize), usize>,
    /// Of the examples whose class the model has: their number, and the sum of their losses.
    losses: (usize, f64),
    /// For each range of confidence, the hits less the sum of the confidences.
    surplus: [f64; CALIBRATION_BINS],
}

impl Scorer for Sums {
    fn add(&mut self, prediction: &Prediction, truth: Answer) -> Result<()> {
        let Answer::Label(class) = truth else {
            return Err(for_another_task());
        };
        let (predicted, probability) = prediction.best();
        self.labels.add(&[class], &[predicted]);
        *self.cells.entry((class, predicted)).or_default() += 1;
        if let Some(loss) = prediction.loss(class) {
            self.losses = (self.losses.0 + 1, self.losses.1 + loss);
        }
        let bin = ((probability * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1);
        self.surplus[bin] += f64::from(predicted == class) - probability;
        self.evaluation.count(
            prediction,
            truth,
            (predicted != class).then_some(probability),
        );
        Ok(())
    }

    fn finish(self: Box<Self>) -> Evaluation {
        let mut it = self.evaluation;
        let cell = |((truth, predicted), examples)| Confusion {
            truth,
            predicted,
            examples,
        };
        it.matrix = self.cells.into_iter().map(cell).collect();
        it.classes = self.labels.scores();
        it.balanced = it.balanced_accuracy();
        let gap = self.surplus.iter().map(|it| it.abs()).sum::<f64>() / it.examples().max(1) as f64;
        let sizes = || it.classes.iter().map(|it| it.examples).filter(|it| *it > 0);
        let are_uneven = sizes().max() >= sizes().min().map(|fewest| UNEVEN * fewest);
        it.figures = vec![
            Figure::accuracy("accuracy", "accuracy", &it),
            Figure::share("macro_f1", "macro-F1", it.macro_f1()).main_if(are_uneven),
            Figure::number("loss", "loss", self.losses.1 / self.losses.0 as f64),
            Figure::number("calibration_error", "calibration error", gap).minor(),
        ];
        it
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    /// Each pair is the probability of class 0, of two, and the truth.
    fn evaluate(examples: &[(f32, usize)]) -> Evaluation {
        let mut scorer = OneClass.scorer();
        for &(first, truth) in examples {
            let logits = [first.ln(), (1.0 - first).ln()];
            scorer
                .add(
                    &Prediction::new(&logits, 1.0).unwrap(),
                    Answer::Label(truth),
                )
                .unwrap();
        }
        scorer.finish()
    }

    #[test]
    fn a_class_that_the_model_lacks_counts_as_a_mistake() {
        let evaluation = evaluate(&[(0.9, 0), (0.25, 1), (0.7, 2), (0.9, 2)]);
        assert_eq!((evaluation.examples(), evaluation.accuracy()), (4, 0.5));
        // F1 is 1/2, 1 and 0, and recall 1, 1 and 0.
        assert_eq!(evaluation.macro_f1(), 0.5);
        assert_eq!(evaluation.balanced_accuracy(), 2.0 / 3.0);
        assert_abs_diff_eq!(
            evaluation.loss(),
            -(0.9_f64 * 0.75).ln() / 2.0,
            epsilon = 1e-6
        );
        let gaps = (1.8 - 1.0) + (1.0 - 0.75) + 0.7;
        assert_abs_diff_eq!(evaluation.calibration_error(), gaps / 4.0, epsilon = 1e-6);
        let mistaken = evaluation.mistakes().iter().map(|it| it.example);
        assert_eq!(Vec::from_iter(mistaken), [3, 2]);
    }

    #[test]
    fn the_probability_becomes_the_share_that_was_right() {
        for (right, wanted) in [(6, 0.7_f64), (8, 0.9)] {
            let classes: Vec<_> = (0..8).map(|row| u32::from(row >= right)).collect();
            let temperature = fit_temperature(&[1.0, 0.0].repeat(8), &classes);
            let log_odds = (wanted / (1.0 - wanted)).ln();
            approx::assert_relative_eq!(temperature, log_odds.recip(), max_relative = 1e-4);
        }
    }
}
