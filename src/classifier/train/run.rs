//! A whole run: a trainer, its curves, and the best epoch so far.

use serde::{Deserialize, Serialize};
use web_time::Instant;

use super::Trainer;
use crate::classifier::encoders::Dataset;
use crate::classifier::model::Model;
use crate::classifier::recipe::ClassWeights;
use crate::classifier::tasks::Figure;
use crate::{Error, Result, Weights};

/// Reading the loss makes a GPU wait, so the training curve has only about this many points.
const TRAINING_POINTS: usize = 50;

/// The loss and accuracy at some step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// The steps done by then.
    pub step: usize,
    /// The mean of the task's loss.
    pub loss: f64,
    /// The share that was exactly right.
    pub accuracy: f64,
    /// On the validation rows, the task's [headline figure](Run::headline).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
}

/// What a [`Run`] has measured.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// Each point covers the batches since the last, with their dropout and label smoothing.
    pub training: Vec<Point>,
    /// One point an epoch, before calibration.
    pub validation: Vec<Point>,
    /// The step that ended the best epoch so far, and its score.
    pub best: Option<(usize, f64)>,
    /// The time in training steps, until the device had finished them.
    pub seconds: f64,
    /// The examples since the last training point, their summed loss, and their hits.
    pending: [f64; 3],
}

/// A [`Trainer`] that measures itself, keeps its best epoch, and can be saved and resumed.
#[derive(Debug)]
pub struct Run {
    pub(crate) trainer: Trainer,
    pub(crate) validation: Option<Dataset>,
    pub(crate) history: History,
    /// Empty until an epoch has been judged.
    pub(crate) best_weights: Weights,
    /// When the clock last started, if it is running.
    clock: Option<Instant>,
}

impl Run {
    /// With fewer validation examples the best epoch would be the luckiest, so the last is kept.
    pub const FEWEST_TO_JUDGE: usize = 30;

    /// The trainer needs room for the longest example of `validation`.
    pub fn new(trainer: Trainer, validation: Option<Dataset>) -> Self {
        Self {
            trainer,
            validation: validation.filter(|data| !data.is_empty()),
            history: History::default(),
            best_weights: Weights::new(),
            clock: None,
        }
    }

    /// For its counts of steps and examples.
    pub fn trainer(&self) -> &Trainer {
        &self.trainer
    }

    /// The curves so far.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// The first of the task's figures, as it was at the last validation.
    pub fn headline(&self) -> Option<Figure> {
        let value = self.history.validation.last()?.score?;
        Some(Figure {
            value,
            ..self.trainer.network.model.task.headline()
        })
    }

    /// Takes the next step and any measurement that is due, or returns `false` if the run is over.
    pub async fn step(&mut self) -> Result<bool> {
        // A run may have been interrupted in a validation.
        self.validate_if_due().await?;
        if self.clock.is_none() {
            self.trainer.network.session.finish().await?;
            self.clock = Some(Instant::now());
        }
        let stepped = self.trainer.step();
        if let Err(Error::Stopped { .. }) = stepped {
            // The sums hold a part of this step, which would count twice.
            self.trainer.network.session.take_metrics().await?;
        }
        if !stepped? {
            return Ok(false);
        }
        let (step, total) = (self.trainer.steps_done, self.trainer.total_steps());
        if step.is_multiple_of(total.div_ceil(TRAINING_POINTS)) || step == total {
            self.pause().await?;
            let [examples, loss, hits] = std::mem::take(&mut self.history.pending);
            let (loss, accuracy) = (loss / examples, hits / examples);
            self.history.training.push(Point {
                step,
                loss,
                accuracy,
                score: None,
            });
        }
        self.validate_if_due().await?;
        Ok(true)
    }

    /// The model of the best epoch, or else as it is now, and the curves.
    pub async fn finish(mut self) -> Result<(Model, History)> {
        let model = match self.history.best {
            Some(_) => Model {
                weights: self.best_weights,
                ..self.trainer.network.model
            },
            None => self.trainer.model().await?,
        };
        Ok((model, self.history))
    }

    /// Waits for the device, collects its sums, and stops the clock until the next step.
    pub(crate) async fn pause(&mut self) -> Result<()> {
        let metrics = self.trainer.network.session.take_metrics().await?;
        let means = [1.0, metrics.loss, metrics.accuracy];
        for (sum, mean) in self.history.pending.iter_mut().zip(means) {
            *sum += mean * metrics.examples as f64;
        }
        let elapsed = self.clock.take().map(|start| start.elapsed());
        self.history.seconds += elapsed.unwrap_or_default().as_secs_f64();
        Ok(())
    }

    async fn validate_if_due(&mut self) -> Result<()> {
        let step = self.trainer.steps_done;
        let last = self.history.validation.last().map_or(0, |it| it.step);
        let ends_epoch = step.is_multiple_of(self.trainer.steps_per_epoch());
        if self.validation.is_some() && ends_epoch && step > last {
            self.pause().await?;
            self.validate().await?;
        }
        Ok(())
    }

    async fn validate(&mut self) -> Result<()> {
        let Some(data) = &self.validation else {
            return Ok(());
        };
        let evaluation = self.trainer.network.evaluate(data).await?;
        let (step, loss, accuracy) = (
            self.trainer.steps_done,
            evaluation.loss(),
            evaluation.accuracy(),
        );
        self.history.validation.push(Point {
            step,
            loss,
            accuracy,
            score: Some(evaluation.figures()[0].value),
        });

        // Accuracy moves a row at a time, and would pick a lucky epoch over a better one. But the
        // plain loss would undo the class weights.
        let score = match self.trainer.recipe.class_weights {
            ClassWeights::None => -loss,
            ClassWeights::Balanced => evaluation.balanced,
        };
        let is_best = self.history.best.is_none_or(|(_, best)| score >= best);
        if is_best && data.len() >= Self::FEWEST_TO_JUDGE {
            self.best_weights = self.trainer.network.session.weights().await?;
            self.history.best = Some((step, score));
        }
        Ok(())
    }
}
