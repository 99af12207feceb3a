//! What a job puts into its destination, and when: checkpoints, and at last the model.

use web_time::{Duration, Instant};

use super::Destination;
use super::observer::{Observer, note};
use crate::classifier::model::Model;
use crate::classifier::store::{Checkpoint, Files, is_out_of_room};
use crate::classifier::train::Run;
use crate::{Error, Result};

const INTERVAL: Duration = Duration::from_secs(60);
/// The longest that a request to stop should wait.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Keeper<'a> {
    destination: &'a Destination,
    /// The job's own files in a checkpoint.
    record: Files,
    /// The steps between checkpoints, besides those by the clock.
    every: Option<usize>,
    /// The step of the checkpoint that is on the disk.
    kept_step: Option<usize>,
    tried_at: Instant,
    stepped_at: Instant,
    has_warned: bool,
}

impl<'a> Keeper<'a> {
    /// Call it right before the first step: an earlier run that is to be overwritten is given up now.
    pub fn begin(
        destination: &'a Destination,
        record: Files,
        every: Option<usize>,
        resumed_step: Option<usize>,
    ) -> Self {
        destination.give_up_earlier_run();
        Self {
            destination,
            record,
            every,
            kept_step: resumed_step,
            tried_at: Instant::now(),
            stepped_at: Instant::now(),
            has_warned: false,
        }
    }

    /// Whether a stop after this step would lose nothing.
    pub fn has_kept(&self, step: usize) -> bool {
        self.kept_step == Some(step)
    }

    /// Saves a checkpoint if one is due. The run goes on if it cannot be written: the model is smaller.
    pub async fn after_step(&mut self, run: &mut Run, observer: &mut dyn Observer) -> Result<()> {
        let (step, now) = (run.trainer().steps_done(), Instant::now());
        // Calibration will take as long as the validation just did, and has no run left to save.
        let is_before_long_calibration = step == run.trainer().total_steps()
            && run.validation.is_some()
            && now - self.stepped_at >= PATIENCE;
        self.stepped_at = now;
        let is_due = self.every.is_some_and(|it| step.is_multiple_of(it))
            || now - self.tried_at >= INTERVAL
            || is_before_long_calibration;
        if !is_due {
            return Ok(());
        }
        match self.save_checkpoint(run).await {
            Err(failure @ Error::File { .. }) => {
                if !std::mem::replace(&mut self.has_warned, true) {
                    note!(observer, "Going on without a new checkpoint. {failure}");
                }
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub async fn save_checkpoint(&mut self, run: &mut Run) -> Result<()> {
        let (step, path) = (run.trainer().steps_done(), self.destination.checkpoint());
        let saved = run.save_with(&path, &[], &self.record).await;
        (self.tried_at, self.stepped_at) = (Instant::now(), Instant::now());
        saved.map(|()| self.kept_step = Some(step))
    }

    /// The checkpoint goes once the model is there, or else if that makes room for it.
    pub fn save_model(self, model: &Model, observer: &mut dyn Observer) -> Result<()> {
        let (folder, checkpoint) = (self.destination.path(), self.destination.checkpoint());
        // The files beside the weights are smaller than they are.
        let needed = 2 * model
            .weights
            .values()
            .map(|it| size_of_val(&it.values[..]))
            .sum::<usize>();
        let makes_room = checkpoint
            .metadata()
            .is_ok_and(|it| it.len() >= needed as u64);
        match model.save(folder) {
            Err(failure) if is_out_of_room(&failure) && self.kept_step.is_some() && makes_room => {
                Checkpoint::discard(&checkpoint);
                model.save(folder)?;
            }
            saved => saved?,
        }
        Checkpoint::discard(&checkpoint);
        observer.saved(folder);
        Ok(())
    }
}
