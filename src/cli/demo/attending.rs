//! Where the trained max-index model looks: counted on all fresh examples, and drawn for the first.

use anyhow::Result;
use serde_json::{Value, json};
use wgpu_attn::data::{Dataset, MaxIndex};
use wgpu_attn::model::{Explainer, Explanation, Model};
use wgpu_attn::{Device, FutureExt};

use crate::cli::draw::{self, HeatMap, Page};

/// The length of training, and one that the model has never seen.
const LENGTHS: [usize; 2] = [8, 12];

/// A fresh example, and what the model made of it.
struct Outcome {
    rows: Vec<u32>,
    class: usize,
    explanation: Explanation,
}

impl Outcome {
    fn all(explainer: &mut Explainer, data: &Dataset) -> Result<Vec<Self>> {
        let explanations = explainer.explain(data).block_on()?;
        let classes = data.classes().unwrap_or_default();
        let outcome = |(example, explanation)| Self {
            rows: data.table_rows(example).unwrap_or_default().into(),
            class: classes[example] as usize,
            explanation,
        };
        Ok(explanations.into_iter().enumerate().map(outcome).collect())
    }

    fn highest(&self) -> u32 {
        self.rows.iter().copied().max().unwrap_or(0)
    }

    fn answer(&self) -> usize {
        self.explanation.prediction.best().0
    }

    fn is_right(&self) -> bool {
        self.answer() == self.class
    }

    /// Whether the highest row has the largest weight of some head. Each head ranks only part of the
    /// table well; see `docs/max-index.md`.
    fn finds_highest(&self) -> bool {
        let mut favourites = self.explanation.layers[0].favourites().into_iter();
        favourites.any(|token| self.rows[token] == self.highest())
    }

    /// Whether no token has more attention than the highest row, in the mean of the heads.
    fn favours_highest(&self) -> bool {
        let tokens = self.rows.iter().zip(self.explanation.layers[0].shares());
        let favourite = tokens.max_by(|a, b| a.1.total_cmp(&b.1));
        favourite.is_some_and(|(row, _)| *row == self.highest())
    }

    fn draw(&self, page: &Page) -> Result<()> {
        let mark = |row: &u32| if *row == self.highest() { "*" } else { "" };
        let tokens = Vec::from_iter(self.rows.iter().map(|row| format!("{}{row}", mark(row))));
        let all = Vec::from_iter(0..tokens.len());
        let map = HeatMap::of_layer(&self.explanation.layers[0], &tokens, &all);
        Ok(page.figure(map.lines(draw::width()))?)
    }
}

pub(super) fn show(page: &Page, device: &Device, model: Model) -> Result<Value> {
    let mut explainer = Explainer::new(device, model, LENGTHS[1])?;
    let mut results = Vec::new();
    for (part, length) in (4..).zip(LENGTHS) {
        let outcomes = Outcome::all(&mut explainer, &MaxIndex::default().evaluation(length)?)?;
        let (examples, first) = (outcomes.len(), &outcomes[0]);
        let share = |holds: fn(&Outcome) -> bool| {
            outcomes.iter().filter(|it| holds(it)).count() as f64 / examples as f64
        };
        let [accuracy, in_a_head, in_the_mean] = [
            Outcome::is_right,
            Outcome::finds_highest,
            Outcome::favours_highest,
        ]
        .map(share);

        let remark = if length == LENGTHS[0] {
            ""
        } else {
            ", which it has never seen"
        };
        page.heading(&format!("{part}. Its attention at length {length}{remark}"))?;
        page.prose(&format!(
            "Of {examples} fresh examples {:.1} % are right. The highest row (*) gets the most \
             attention from some head in {:.1} %, and in their mean in {:.1} %. Here is the first \
             example; its class is {}, and the model says {}.",
            100.0 * accuracy,
            100.0 * in_a_head,
            100.0 * in_the_mean,
            first.class,
            first.answer()
        ))?;
        first.draw(page)?;
        results.push(json!({
            "name": format!("length {length}"),
            "examples": examples,
            "accuracy": accuracy,
            "highest_leads_a_head": in_a_head,
            "highest_leads_the_mean": in_the_mean,
            "first_example": {
                "rows": first.rows,
                "class": first.class,
                "predicted": first.answer(),
                "weights": first.explanation.layers[0].shares_by_head(),
            },
        }));
    }
    Ok(results.into())
}
