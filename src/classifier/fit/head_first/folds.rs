//! Cross-validation of a head on fixed vectors.

use foldhash::HashSet;

use super::linear::Rows;
use crate::classifier::fit::Observer;
use crate::classifier::model::Model;
use crate::classifier::recipe::Recipe;
use crate::classifier::tasks::{Figure, folds};
use crate::{Error, Result};

const FOLDS: usize = 8;

/// Calibrates a model on each row's outputs from a head that has not seen the row's group, and gives
/// their headline figure. With only one group it does neither.
pub(super) async fn calibrate(
    model: &mut Model,
    recipe: &Recipe,
    rows: &Rows,
    groups: &[usize],
    observer: &mut dyn Observer,
) -> Result<Option<Figure>> {
    let count = HashSet::from_iter(groups).len().min(FOLDS);
    if count < 2 {
        return Ok(None);
    }
    let strata = rows.truths.strata(model.config.labels.0.len());
    let mut outputs = vec![Vec::new(); groups.len()];
    for held in folds(&strata, groups, count, recipe.seed)? {
        if observer.should_stop() {
            return Err(Error::Stopped { step: 0 });
        }
        let others = Vec::from_iter((0..groups.len()).filter(|it| held.binary_search(it).is_err()));
        let head = rows.fit(&others, model, recipe).await?;
        for row in held {
            outputs[row].extend(head.apply(rows.vector(row)));
        }
    }
    // The figure comes first, as thresholds from the same rows would flatter it.
    let mut scorer = model.task.rules().scorer();
    for (row, outputs) in outputs.iter().enumerate() {
        let prediction = model.task.predict(outputs, model.temperature)?;
        scorer.add(&prediction, rows.truths.get(row))?;
    }
    model.temperature = (model.task.rules_mut()).calibrate(&outputs.concat(), &rows.truths)?;
    Ok(Some(scorer.finish().figures()[0]))
}
