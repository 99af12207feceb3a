//! Fits a pretrained encoder's new head to the encoder as it is, before the first step. A random head
//! would send it noise, and few examples cannot repair what that does.
//!
//! Both stages change a run only once they have succeeded, and doing one again changes nothing. So a
//! checkpoint need not say whether they are done.

mod folds;
mod linear;
mod minimise;

use super::observer::{Observer, note};
use crate::Result;
use crate::classifier::encoders::{Architecture, Pretrained};
use crate::classifier::files::LabelledFile;
use crate::classifier::model::{HEAD_BIAS, HEAD_WEIGHT, Model};
use crate::classifier::tasks::{Task, shuffled};
use crate::classifier::train::{Examples, Run, Trainer};
use linear::Rows;

/// A sample of this many examples gives a good enough start, in bounded time and memory.
const MOST_ROWS: usize = 10_000;
/// Validation rows that are enough to choose an epoch and a temperature.
const ENOUGH_HELD_OUT: f64 = 500.0;

/// Whether a run from this model gets a new head that is fitted first.
pub(super) fn suits(base: &Model, task: &Task, file: &LabelledFile) -> Result<bool> {
    let Architecture::Pretrained(encoder) = base.config.architecture else {
        return Ok(false);
    };
    // How two texts relate is not in a frozen encoder's mean, and is learned sooner without it.
    let has_one_text = file.inputs.most_texts() == 1;
    Ok(has_one_text && encoder.can_fit_head_first() && !base.keeps_head(task, file)?)
}

/// What such a run holds out by default. Few examples are cross-validated instead.
pub(super) fn validation_share(examples: usize) -> f64 {
    match examples < Pretrained::FEW_EXAMPLES {
        true => 0.0,
        false => (ENOUGH_HELD_OUT / examples as f64).clamp(0.05, 0.1),
    }
}

/// Fits the head, unless the run is past that. `groups` has the group of each training example.
pub(super) async fn before_steps(
    run: &mut Run,
    groups: &[usize],
    observer: &mut dyn Observer,
) -> Result<()> {
    if run.trainer.steps_done > 0 {
        return Ok(());
    }
    let Some(sample) = Sample::of(&mut run.trainer).await? else {
        return Ok(());
    };
    if is_cross_validated(run) {
        let groups = Vec::from_iter(sample.examples.iter().map(|it| groups[*it]));
        let (model, recipe) = (&mut run.trainer.network.model, &run.trainer.recipe);
        if let Some(figure) =
            folds::calibrate(model, recipe, &sample.rows, &groups, observer).await?
        {
            let value = match figure.is_share {
                true => format!("{:.0} %", 100.0 * figure.value),
                false => format!("{:.2}", figure.value),
            };
            let title = figure.title;
            note!(
                observer,
                "Before fine-tuning, by cross-validation: {title} {value}"
            );
        }
    }
    sample.fit_head(&mut run.trainer).await
}

/// Fine-tuning makes a head surer of itself. One that is fitted anew, under the same penalty, is back on
/// the scale that cross-validation has calibrated.
pub(super) async fn after_steps(run: &mut Run) -> Result<()> {
    if run.trainer.steps_done > 0
        && is_cross_validated(run)
        && let Some(sample) = Sample::of(&mut run.trainer).await?
    {
        sample.fit_head(&mut run.trainer).await?;
    }
    Ok(())
}

/// After many steps the frozen encoder would say little about the model.
fn is_cross_validated(run: &Run) -> bool {
    let has_few = run.trainer.epoch_len() < Pretrained::FEW_EXAMPLES;
    run.trainer.total_steps() == 0 || has_few && run.validation.is_none()
}

/// Training examples, as the head sees them.
struct Sample {
    /// Their numbers.
    examples: Vec<usize>,
    rows: Rows,
    /// What the head's inputs were divided by, to be about 1 long.
    length: f32,
}

impl Sample {
    /// There is none unless the model's head is to be fitted.
    async fn of(trainer: &mut Trainer) -> Result<Option<Self>> {
        let architecture = trainer.network.model.config.architecture;
        let (encoder, data) = match (architecture, &trainer.examples) {
            (Architecture::Pretrained(it), Examples::Fixed(data)) if it.fits_head_first => {
                (it, data)
            }
            _ => return Ok(None),
        };
        let mut examples = shuffled(data.len(), trainer.recipe.seed);
        examples.truncate(MOST_ROWS);
        let (data, length) = (data.subset(&examples), encoder.summary_length());
        let rows = Rows {
            vectors: divided(trainer.network.summaries(&data).await?, length),
            width: encoder.dim,
            truths: data.required_truths()?.clone(),
        };
        Ok(Some(Self {
            examples,
            rows,
            length,
        }))
    }

    async fn fit_head(&self, trainer: &mut Trainer) -> Result<()> {
        let (all, network) = (Vec::from_iter(0..self.examples.len()), &mut trainer.network);
        let head = self.rows.fit(&all, &network.model, &trainer.recipe).await?;
        let mut state = network.session.state().await?;
        let weight = divided(head.weight, self.length);
        for (name, values) in [(HEAD_WEIGHT, weight), (HEAD_BIAS, head.bias)] {
            state.entry(name.into()).or_default().values = values;
        }
        network.session.restore(state)
    }
}

fn divided(values: Vec<f32>, divisor: f32) -> Vec<f32> {
    values.into_iter().map(|it| it / divisor).collect()
}
