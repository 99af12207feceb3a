//! The whole workflow: read a file, hold rows out, build or adapt a model, train, calibrate, save and
//! score. The command line is this, with arguments and printing.
//!
//! [`Model::fit`] does it in one call. A [`Job`] also reports to an [`Observer`], keeps checkpoints in
//! a [`Destination`], and gives the scores.
//!
//! ```no_run
#![doc = include_str!("../../../examples/from_bytes.rs")]
//! ```

mod audit;
mod base;
mod blend;
mod copies;
mod destination;
mod format_1;
mod head_first;
mod keeper;
mod observer;
mod outcome;
mod places;
mod prepare;
mod reading;
mod resume;
mod rows;
mod settings;

pub use audit::{Audit, Findings, Suspect};
pub use destination::{Destination, Earlier};
pub use observer::Observer;
pub use outcome::Outcome;
pub use reading::HeldOut;
pub(crate) use rows::Originals;
pub use settings::{ModelKind, Settings};

use super::encoders::Dataset;
use super::model::{Model, Predictor};
use super::recipe::Recipe;
use super::store::Checkpoint;
use super::train::{Examples, Run, Trainer};
use crate::{Device, Error, Result};
use blend::blend;
use keeper::Keeper;
use observer::note;
use outcome::Background;
use rows::Rows;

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
    /// Unless the examples are generated.
    rows: Option<Rows>,
    evaluations: Vec<HeldOut>,
    destination: Option<&'a Destination>,
    checkpoint: Option<Checkpoint>,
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
        if let Some(destination) = destination {
            settings.check_outside_data(destination.path(), "out")?;
        }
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

    /// For choosing the epoch, and for calibration.
    fn validation(&self) -> Option<Dataset> {
        let rows = self.rows.as_ref().filter(|it| !it.validation.is_empty())?;
        Some(rows.data.subset(&rows.validation))
    }

    /// Its training loop, for a caller who takes the steps.
    pub fn into_trainer(self, device: &Device) -> Result<Trainer> {
        let longest = self.validation().as_ref().map_or(0, Dataset::longest);
        Trainer::of(device, self.model, self.examples, self.recipe, longest)
    }

    /// Trains, calibrates, saves and scores.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the observer asks for it. The destination then has a checkpoint, or the
    /// model if only the scores were left.
    pub async fn fit(mut self, device: &Device, observer: &mut dyn Observer) -> Result<Outcome> {
        let (destination, validation, every) = (
            self.destination,
            self.validation(),
            self.settings.checkpoint_every,
        );
        let (record, checkpoint) = (self.record()?, self.checkpoint.take());
        let (evaluations, rows) = (std::mem::take(&mut self.evaluations), self.rows.clone());
        let (recipe, epochs) = (self.recipe, self.recipe.epochs);
        let groups = rows.as_ref().map_or(Vec::new(), Rows::training_groups);
        let background = Background {
            settings: self.settings.clone(),
            recipe,
            folder: destination.map(|it| it.path().into()),
            training: rows.as_ref().map(Rows::training),
        };
        let mut interruptible = device.clone();
        interruptible.interrupt = observer.interrupt();
        let trainer = self.into_trainer(&interruptible)?;
        let (examples, epoch_steps, steps) = (
            trainer.epoch_len(),
            trainer.steps_per_epoch(),
            trainer.total_steps(),
        );
        let (mut run, mut resumed_step) = (Run::new(trainer, validation.clone()), None);
        if let Some(checkpoint) = checkpoint {
            run.restore(checkpoint)?;
            let step = resumed_step.insert(run.trainer().steps_done());
            note!(observer, "Resuming after step {step} of {steps}");
        }

        let mut keeper = destination.map(|it| Keeper::begin(it, record, every, resumed_step));
        let training = async {
            head_first::before_steps(&mut run, &groups, observer).await?;
            train(&mut run, keeper.as_mut(), observer).await?;
            head_first::after_steps(&mut run).await
        };
        match training.await {
            Err(Error::Stopped { .. }) => stop(&mut run, keeper.as_mut()).await?,
            other => other?,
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

        let may_stop = keeper.as_ref().is_none_or(|it| it.has_kept(steps));
        let stoppable = if may_stop { &interruptible } else { device };
        let mut held_out_model = None;
        if let Some(rows) = rows.filter(|_| steps > 0) {
            (model, held_out_model) = finish(stoppable, model, &rows, &recipe, observer)
                .await
                .map_err(after_step(steps))?;
        }
        if let Some(keeper) = keeper {
            keeper.save_model(&model, observer)?;
        }
        let mut predictor = Predictor::new(&interruptible, model.clone())?;
        let mut scores = Vec::new();
        for held_out in evaluations {
            // The validation rows come first.
            let evaluation = match held_out_model.take() {
                Some(model) => {
                    Predictor::new(&interruptible, model)?
                        .evaluate(&held_out.data)
                        .await
                }
                None => predictor.evaluate(&held_out.data).await,
            };
            scores.push((held_out, evaluation.map_err(after_step(steps))?));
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
            background,
        })
    }
}

/// Takes all the steps that are left, unless it is stopped.
async fn train(
    run: &mut Run,
    mut keeper: Option<&mut Keeper<'_>>,
    observer: &mut dyn Observer,
) -> Result<()> {
    observer.progress(run);
    while run.step().await? {
        observer.progress(run);
        if observer.should_stop() {
            return Err(Error::Stopped { step: 0 });
        }
        if let Some(keeper) = &mut keeper {
            keeper.after_step(run, observer).await?;
        }
    }
    Ok(())
}

/// Saves the run, and says how far it has come.
async fn stop(run: &mut Run, keeper: Option<&mut Keeper<'_>>) -> Result<()> {
    if let Some(keeper) = keeper {
        keeper.save_checkpoint(run).await?;
    }
    let step = run.trainer().steps_done();
    Err(Error::Stopped { step })
}

/// The calibrated model, with its linear path if it has one. If that has learned from the validation
/// rows too, a model that has not comes with it.
async fn finish(
    device: &Device,
    mut model: Model,
    rows: &Rows,
    recipe: &Recipe,
    observer: &mut dyn Observer,
) -> Result<(Model, Option<Model>)> {
    let start = web_time::Instant::now();
    if let Some(blend) = blend(device, &model, rows, recipe).await? {
        note!(
            observer,
            "Fitted the linear path in {:.1} s; the attention has {:.0} % of the say",
            start.elapsed().as_secs_f64(),
            100.0 * blend.attention_share
        );
        return Ok((blend.whole, blend.held_out));
    }
    if !rows.validation.is_empty() {
        let mut predictor = Predictor::new(device, model.clone())?;
        model.temperature = predictor
            .calibrate(&rows.data.subset(&rows.validation))
            .await?;
        model.task = predictor.task().clone();
    }
    Ok((model, None))
}

/// Says of an interrupt how far the run had come.
fn after_step(step: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Stopped { .. } => Error::Stopped { step },
        other => other,
    }
}
