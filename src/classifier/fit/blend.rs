//! Joins a trained network and a linear path into one calibrated model.
//!
//! The two make different mistakes, so their weighted sum is better than either. The weights come from
//! examples that neither has seen. The linear path then learns from those too.

use super::rows::Rows;
use crate::classifier::encoders::{LINEAR_TABLE, Wide};
use crate::classifier::linear::{Aim, LinearModel};
use crate::classifier::model::{HEAD_BIAS, HEAD_WEIGHT, Model, Predictor};
use crate::classifier::recipe::{ClassWeights, Recipe};
use crate::classifier::tasks::{Task, Truths, folds, shuffled};
use crate::{Array, Device, Result};

/// With fewer validation examples the linear path is calibrated by cross-validation.
const FEWEST_TO_CALIBRATE: usize = 60;
const FOLDS: usize = 5;
/// Cross-validation ends once it has scored so many examples.
const ENOUGH_TO_CALIBRATE: usize = 1000;
/// Each is a tenth of the one before.
const MOST_COSTS: usize = 4;
/// With this many validation examples, the share that is best for them is half believed.
const EXAMPLES_TO_TRUST: f64 = 40.0;
/// Few numbers are fitted, so a sample with this many outputs is enough.
const MOST_OUTPUTS: usize = 400_000;

pub(super) struct Blend {
    /// It has seen no validation row.
    pub held_out: Option<Model>,
    /// Its linear path has seen all.
    pub whole: Model,
    pub attention_share: f64,
}

/// Unless the model has no wide features.
pub(super) async fn blend(
    device: &Device,
    network: &Model,
    rows: &Rows,
    recipe: &Recipe,
) -> Result<Option<Blend>> {
    let (Some(settings), Some(wide)) = (network.config.features.wide(), &rows.data.wide) else {
        return Ok(None);
    };
    let aim = Aim {
        settings,
        outputs: network.config.labels.0.len(),
        scaling: network.task.rules().scaling(),
        is_balanced: recipe.class_weights == ClassWeights::Balanced,
        seed: recipe.seed,
    };
    let mut blender = Blender {
        network,
        rows,
        wide,
        truths: rows.data.required_truths()?,
        aim,
    };
    let (mut share, mut task) = (settings.attention_share, network.task.clone());
    let (mut sharpness, mut temperature, mut first) = ([1.0; 2], 1.0, None);

    let is_small = rows.validation.len() < FEWEST_TO_CALIBRATE;
    if matches!(blender.truths, Truths::Number(_)) && wide.is_dense(settings.width) {
        blender.lower_cost(is_small)?;
    }
    if is_small && let Some((scores, truths)) = blender.cross_validated() {
        sharpness[1] = task.rules_mut().calibrate(&scores, &truths)?.recip();
    }
    if !rows.validation.is_empty() {
        let linear = first.insert(blender.fit(|row| rows.validation.binary_search(&row).is_err()));
        let stride = (rows.validation.len() * blender.aim.outputs).div_ceil(MOST_OUTPUTS);
        let sample = Vec::from_iter(rows.validation.iter().copied().step_by(stride));
        let (data, truths) = (rows.data.subset(&sample), blender.truths.subset(&sample));
        let outputs = [
            Predictor::new(device, network.clone())?
                .logits(&data)
                .await?,
            blender.scores(linear, &sample),
        ];
        for part in 0..if is_small { 1 } else { 2 } {
            sharpness[part] = calibrated(&network.task, &outputs[part], &truths)?
                .1
                .recip();
        }
        let mixed = |share| mix(&outputs, factors(share, sharpness));
        let best = blender.best_share(mixed, &truths)?;
        let trust = sample.len() as f64 / (sample.len() as f64 + EXAMPLES_TO_TRUST);
        share += trust * (best - share);
        if !is_small {
            (task, temperature) = calibrated(&network.task, &mixed(share), &truths)?;
        }
    }
    let joined = |linear: &LinearModel| Model {
        task: task.clone(),
        temperature,
        ..join(network, linear, factors(share, sharpness))
    };
    Ok(Some(Blend {
        held_out: first.as_ref().map(joined),
        whole: joined(&blender.fit(|_| true)),
        attention_share: share,
    }))
}

struct Blender<'a> {
    network: &'a Model,
    rows: &'a Rows,
    wide: &'a Wide,
    truths: &'a Truths,
    aim: Aim,
}

impl Blender<'_> {
    fn fit(&self, takes: impl Fn(usize) -> bool) -> LinearModel {
        let rows = Vec::from_iter((0..self.wide.len()).filter(|it| takes(*it)));
        LinearModel::fit(
            &self.wide.subset(&rows),
            &self.truths.subset(&rows),
            &self.aim,
        )
    }

    /// As the whole model would give them.
    fn scores(&self, linear: &LinearModel, rows: &[usize]) -> Vec<f32> {
        let mut scores = linear.scores(&self.wide.subset(rows));
        self.network
            .hedge(&self.rows.data.subset(rows), 0..rows.len(), &mut scores);
        scores
    }

    /// Examples' scores and answers, each from a linear model that has not seen its group. It needs a group for each fold.
    fn cross_validated(&self) -> Option<(Vec<f32>, Truths)> {
        let (strata, seed) = (self.truths.strata(self.aim.outputs), self.aim.seed);
        let (mut scores, mut scored) = (Vec::new(), Vec::new());
        for fold in folds(&strata, &self.rows.groups, FOLDS, seed).ok()? {
            let sample = shuffled(fold.len(), seed).into_iter().map(|it| fold[it]);
            let sample = Vec::from_iter(sample.take(ENOUGH_TO_CALIBRATE - scored.len()));
            if !sample.is_empty() {
                let linear = self.fit(|row| fold.binary_search(&row).is_err());
                scores.extend(self.scores(&linear, &sample));
                scored.extend(sample);
            }
        }
        Some((scores, self.truths.subset(&scored)))
    }

    /// Dense features can fit any noise in numbers, so the cost falls for as long as unseen examples gain.
    fn lower_cost(&mut self, is_small: bool) -> Result<()> {
        let mut best = (f64::MAX, self.aim.settings.cost);
        for _ in 0..MOST_COSTS {
            match self.unseen_loss(is_small)? {
                Some(loss) if loss < best.0 => best = (loss, self.aim.settings.cost),
                _ => break,
            }
            self.aim.settings.cost /= 10.0;
        }
        self.aim.settings.cost = best.1;
        Ok(())
    }

    /// That of the linear path alone, unless there are too few examples to tell.
    fn unseen_loss(&self, is_small: bool) -> Result<Option<f64>> {
        let held = &self.rows.validation;
        let scored = match is_small {
            true => self.cross_validated(),
            false => {
                let linear = self.fit(|row| held.binary_search(&row).is_err());
                Some((self.scores(&linear, held), self.truths.subset(held)))
            }
        };
        let evaluation =
            scored.map(|(scores, truths)| self.network.task.score(&scores, &truths, 1.0));
        Ok(evaluation.transpose()?.map(|it| it.loss()))
    }

    /// The attention's share, in tenths, by the measure that chose its epoch.
    fn best_share(&self, mixed: impl Fn(f64) -> Vec<f32>, truths: &Truths) -> Result<f64> {
        let mut best = (f64::MIN, self.aim.settings.attention_share);
        for share in (0..=10).map(|it| f64::from(it) / 10.0) {
            let outputs = mixed(share);
            let (task, temperature) = calibrated(&self.network.task, &outputs, truths)?;
            let evaluation = task.score(&outputs, truths, temperature)?;
            let merit = if self.aim.is_balanced {
                evaluation.balanced
            } else {
                -evaluation.loss()
            };
            if merit > best.0 {
                best = (merit, share);
            }
        }
        Ok(best.1)
    }
}

fn calibrated(task: &Task, outputs: &[f32], truths: &Truths) -> Result<(Task, f64)> {
    let mut task = task.clone();
    let temperature = task.rules_mut().calibrate(outputs, truths)?;
    Ok((task, temperature))
}

/// What the network's and the linear path's outputs are multiplied by. `sharpness` calibrates each alone.
fn factors(attention_share: f64, sharpness: [f64; 2]) -> [f32; 2] {
    [
        attention_share * sharpness[0],
        (1.0 - attention_share) * sharpness[1],
    ]
    .map(|it| it as f32)
}

fn mix([network, linear]: &[Vec<f32>; 2], [a, b]: [f32; 2]) -> Vec<f32> {
    network
        .iter()
        .zip(linear)
        .map(|(x, y)| a * x + b * y)
        .collect()
}

/// The model whose outputs are `a · network + b · linear`. The network may have a linear path already.
fn join(network: &Model, linear: &LinearModel, [a, b]: [f32; 2]) -> Model {
    let (mut model, outputs) = (network.clone(), linear.bias.len());
    model
        .weights
        .entry(LINEAR_TABLE.into())
        .or_insert_with(|| Array {
            shape: vec![linear.table.len() / outputs, outputs],
            values: vec![0.0; linear.table.len()],
        });
    for (name, added) in [
        (HEAD_WEIGHT, &[][..]),
        (HEAD_BIAS, &linear.bias),
        (LINEAR_TABLE, &linear.table),
    ] {
        let values = model
            .weights
            .get_mut(name)
            .into_iter()
            .flat_map(|it| &mut it.values);
        for (index, value) in values.enumerate() {
            *value = a * *value + b * added.get(index).unwrap_or(&0.0);
        }
    }
    model
}
