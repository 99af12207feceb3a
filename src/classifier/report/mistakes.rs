//! The largest mistakes, each with its example as the file has it.

use serde_json::{Value, json};

use super::{passage, series, wording};
use crate::Result;
use crate::classifier::files::Inputs;
use crate::classifier::fit::{HeldOut, Originals};
use crate::classifier::model::Predictor;
use crate::classifier::tasks::{Answer, Evaluation, Labels, Mistake};

pub async fn largest(
    held_out: &HeldOut,
    evaluation: &Evaluation,
    predictor: &mut Predictor,
) -> Result<Value> {
    let mistakes = evaluation.mistakes();
    if mistakes.is_empty() {
        return Ok(json!([]));
    }
    let examples = Vec::from_iter(mistakes.iter().map(|it| it.example));
    let attention = predictor
        .attention(&held_out.data.subset(&examples))
        .await?;
    let describe = |(mistake, shares): (&Mistake, &Vec<f32>)| {
        let mut it = example(held_out, mistake.example, shares);
        it["truth"] = parts(&mistake.truth, &mistake.predicted, &held_out.labels);
        it["predicted"] = parts(&mistake.predicted, &mistake.truth, &held_out.labels);
        match mistake.predicted {
            // Nearer to certainty, it would take many nines.
            Answer::Label(_) => {
                it["probability"] = wording::share(mistake.size.min(0.9999), 0).into()
            }
            Answer::Labels(_) => {}
            Answer::Number(_) => it["error"] = plain(mistake.size).into(),
        }
        it
    };
    Ok(mistakes.iter().zip(&attention).map(describe).collect())
}

/// Its record, and its texts or its series under the attention's `shares`.
fn example(held_out: &HeldOut, example: usize, shares: &[f32]) -> Value {
    let tokens = held_out.data.token_names(example);
    let Some(Originals { inputs, records }) = &held_out.originals else {
        let texts = passage::shaded(&[tokens.join(" ")], &tokens, shares);
        return json!({"number": example + 1, "texts": texts});
    };
    let record = records[example].to_string();
    match inputs {
        Inputs::Vectors(all) => {
            json!({"record": record, "series": series::drawing(all, &held_out.data, example, shares)})
        }
        _ => {
            json!({"record": record, "texts": passage::shaded(inputs.texts_of(example), &tokens, shares)})
        }
    }
}

/// Its labels or its number, and whether the `other` answer agrees on each.
fn parts(answer: &Answer, other: &Answer, labels: &Labels) -> Value {
    let label =
        |it: &usize| json!({"name": labels.0[*it], "is_shared": other.labels().contains(it)});
    match answer {
        Answer::Number(value) => json!([{"name": plain(*value)}]),
        _ => answer.labels().iter().map(label).collect(),
    }
}

/// Without the zeros at the end of its decimals.
fn plain(value: f64) -> String {
    match wording::amount(value) {
        text if text.contains('e') || !text.contains('.') => text,
        text => text.trim_end_matches('0').trim_end_matches('.').into(),
    }
}
