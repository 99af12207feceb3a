//! The whole workflow: read a file, hold rows out, build or adapt a model, train, calibrate, save and
//! score. The command line is this, with arguments and printing.
//!
//! [`Model::fit`] does it in one call. A [`Job`] also reports to an [`Observer`], keeps checkpoints in
//! a [`Destination`], and gives the scores.
//!
//! ```no_run
#![doc = include_str!("../../../examples/from_bytes.rs")]
//! ```

mod copies;
mod destination;
mod format_1;
mod observer;
mod prepare;
mod reading;
mod resume;
mod settings;

use web_time::{Duration, Instant};

pub use destination::{Destination, Earlier};
pub use observer::Observer;
pub use reading::HeldOut;
pub use settings::{ModelKind, Settings};

use super::encoders::Dataset;
use super::model::{Model, Predictor};
use super::recipe::Recipe;
use super::store::Checkpoint;
use super::tasks::Evaluation;
use super::train::{Examples, History, Run, Trainer};
use crate::{Device, Error, Result};
use observer::note;

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);

/// A run that is ready to start: its data is read, and every setting decided.
#[derive(Debug)]
pub struct Job<'a> {
    /// What it starts from. Without weights it starts from random ones.
    pub model: Model,
    /// How it trains.
    pub recipe: Recipe,
    /// With the defaults that applied filled in.
    settings: Settings,
    examples: Examples,
    /// For choosing the epoch, and for calibration.
    validation: Option<Dataset>,
    /// Their numbers among the file's examples.
    validation_rows: Vec<usize>,
    evaluations: Vec<HeldOut>,
    destination: Option<&'a Destination>,
    checkpoint: Option<Checkpoint>,
}

/// What a [`Job`] has come to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The calibrated model of the best epoch.
    pub model: Model,
    /// That model, on the run's device.
    pub predictor: Predictor,
    /// The curves.
    pub history: History,
    /// The validation rows and any test rows, each with the model's figures.
    pub scores: Vec<(HeldOut, Evaluation)>,
    /// The examples of an epoch.
    pub examples: usize,
    /// The steps of an epoch.
    pub epoch_steps: usize,
    /// The epochs of the run.
    pub epochs: usize,
    /// The epoch that the model is from.
    pub kept_epoch: usize,
}

impl Model {
    /// Trains a model, and saves nothing.
    pub async fn fit(device: &Device, settings: Settings) -> Result<Self> {
        Ok(Job::new(settings, None, &mut ())?
            .fit(device, &mut ())
            .await?
            .model)
    }
}

impl<'a> Job<'a> {
    /// Reads the data, and decides all that the settings leave open.
    ///
    /// If the destination has a run to resume, that run's model and settings apply. Those given
    /// here may say where its files are now, and must otherwise agree.
    pub fn new(
        settings: Settings,
        destination: Option<&'a Destination>,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let job = match destination.filter(|it| it.resumes) {
            Some(destination) => Job::resumed(settings, destination, observer)?,
            None => Job::fresh(settings, &prepare::DEFAULTS, observer)?,
        };
        Ok(Self { destination, ..job })
    }

    /// Its settings, with the defaults that applied filled in.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Its training loop, for a caller who takes the steps.
    pub fn into_trainer(self, device: &Device) -> Result<Trainer> {
        let longest = self.validation.as_ref().map_or(0, Dataset::longest);
        Trainer::of(device, self.model, self.examples, self.recipe, longest)
    }

    /// Trains, calibrates, saves and scores.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the observer asks for it. The destination then has a checkpoint.
    pub async fn fit(mut self, device: &Device, observer: &mut dyn Observer) -> Result<Outcome> {
        let (destination, validation, every) = (
            self.destination,
            self.validation.clone(),
            self.settings.checkpoint_every,
        );
        let (record, checkpoint) = (self.record()?, self.checkpoint.take());
        let (evaluations, epochs) = (std::mem::take(&mut self.evaluations), self.recipe.epochs);
        let trainer = self.into_trainer(device)?;
        let (examples, epoch_steps, steps) = (
            trainer.epoch_len(),
            trainer.steps_per_epoch(),
            trainer.total_steps(),
        );
        let mut run = Run::new(trainer, validation.clone());
        if let Some(checkpoint) = checkpoint {
            run.restore(checkpoint)?;
            note!(
                observer,
                "Resuming after step {} of {steps}",
                run.trainer().steps_done()
            );
        }

        observer.progress(&run);
        let mut saved_at = Instant::now();
        while run.step().await? {
            observer.progress(&run);
            let (step, stops) = (run.trainer().steps_done(), observer.should_stop());
            let is_due = every.is_some_and(|it| step.is_multiple_of(it))
                || saved_at.elapsed() >= CHECKPOINT_INTERVAL;
            if let Some(destination) = destination.filter(|_| stops || is_due) {
                run.save_with(&destination.checkpoint(), &[], &record)
                    .await?;
                saved_at = Instant::now();
            }
            if stops {
                return Err(Error::Stopped { step });
            }
        }
        let (mut model, history) = run.finish().await?;
        note!(
            observer,
            "Trained {steps} steps in {:.1} s",
            history.seconds
        );
        let kept_epoch = history.best.map_or(steps, |(step, _)| step) / epoch_steps;
        if history.best.is_some() {
            note!(
                observer,
                "Kept epoch {kept_epoch} of {epochs}, the best on the validation rows"
            );
        }

        let mut predictor = Predictor::new(device, model.clone())?;
        if let Some(validation) = validation.filter(|_| steps > 0) {
            model.temperature = predictor.calibrate(&validation).await?;
            model.task = predictor.task().clone();
        }
        if let Some(destination) = destination {
            model.save(destination.path())?;
            Checkpoint::discard(&destination.checkpoint());
            observer.saved(destination.path());
        }
        let mut scores = Vec::new();
        for held_out in evaluations {
            let evaluation = predictor.evaluate(&held_out.data).await?;
            scores.push((held_out, evaluation));
        }
        Ok(Outcome {
            model,
            predictor,
            history,
            scores,
            examples,
            epoch_steps,
            epochs,
            kept_epoch,
        })
    }
}
