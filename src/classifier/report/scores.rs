//! The figures of each set of rows, and what to hold them against.

use serde_json::{Value, json};

use super::wording;
use crate::Result;
use crate::classifier::encoders::Dataset;
use crate::classifier::fit::Outcome;
use crate::classifier::tasks::{Coverage, Evaluation, Figure, Truths, shuffled};

/// A tenth of the training rows is scored, as for validation, but within these bounds.
const FEWEST_SAMPLED: usize = 200;
const MOST_SAMPLED: usize = 1000;

/// The figures to trust most come first, and those of the training rows last.
pub async fn cards(outcome: &mut Outcome) -> Result<Vec<Value>> {
    let training = outcome.background.training.as_ref();
    let mut cards = Vec::new();
    for (held_out, evaluation) in &outcome.scores {
        let mut card = card(&held_out.name, evaluation);
        if let Some(naive) = training.and_then(|it| error_of_median(it, &held_out.data)) {
            card["error_of_median"] = wording::amount(naive).into();
            card["is_weak"] = (evaluation.figure("mae") >= naive).into();
        }
        cards.push(card);
    }
    if let Some(training) = training.filter(|_| !cards.is_empty()) {
        let mut sample = shuffled(training.len(), outcome.background.recipe.seed);
        sample.truncate((training.len() / 10).clamp(FEWEST_SAMPLED, MOST_SAMPLED));
        let evaluation = outcome
            .predictor
            .evaluate(&training.subset(&sample))
            .await?;
        cards.reverse();
        cards.push(card("training", &evaluation));
    }
    Ok(cards)
}

fn card(name: &str, evaluation: &Evaluation) -> Value {
    let examples = evaluation.examples();
    let figure = |it: &Figure| {
        let value = wording::value(it, examples);
        json!({"title": it.title, "value": value, "context": wording::context(it)})
    };
    let hits = evaluation.figures().iter().find_map(|it| it.hits);
    json!({
        "name": name,
        "examples": examples,
        "figures": Value::from_iter(evaluation.figures().iter().map(figure)),
        "hits": hits.map(|it| json!({"right": it.right, "majority": it.majority})),
        "is_weak": evaluation.figures()[0].hits.map(|it| it.interval()[0] <= it.majority_share()),
    })
}

/// For numbers, the mean absolute error of always giving the training rows' median.
fn error_of_median(training: &Dataset, scored: &Dataset) -> Option<f64> {
    let (Some(Truths::Number(seen)), Some(Truths::Number(truths))) =
        (&training.truths, &scored.truths)
    else {
        return None;
    };
    let mut sorted = seen.clone();
    sorted.sort_by(f64::total_cmp);
    let median = sorted.get(sorted.len() / 2)?;
    Some(truths.iter().map(|it| (it - median).abs()).sum::<f64>() / truths.len() as f64)
}

/// Those that leave any answers.
pub fn thresholds(evaluation: &Evaluation) -> Value {
    let row = |it: &Coverage| {
        json!({
            "threshold": wording::share(it.threshold, 0),
            "answered": wording::share(it.share, evaluation.examples()),
            "right": wording::share(it.hits.accuracy(), it.hits.examples),
            "interval": wording::interval(it.hits),
        })
    };
    let all = evaluation.coverage();
    all.iter()
        .filter(|it| it.hits.examples > 0)
        .map(row)
        .collect()
}
