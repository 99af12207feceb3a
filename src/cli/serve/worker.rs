//! Runs the model on the queue's batches, and keeps one example's fault from the others.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use wgpu_attn::Error;
use wgpu_attn::data::{Dataset, Features};
use wgpu_attn::model::Prediction;

use super::example::{Cutting, Example, together};
use super::limits::EXAMPLE_TOKENS;
use super::queue::{Inbox, Job};
use super::refusal::Refusal;
use crate::cli::notes::with_options;
use crate::cli::output::note;

pub struct Worker<P> {
    features: Features,
    /// An example that a working device always answers.
    probe: Example,
    predict: P,
}

enum Failure {
    /// Of some example in the batch.
    Example(Refusal),
    Device(Error),
}

impl<P: FnMut(&Dataset) -> wgpu_attn::Result<Vec<Prediction>>> Worker<P> {
    pub fn new(features: Features, probe: Example, predict: P) -> Self {
        Self {
            features,
            probe,
            predict,
        }
    }

    pub fn try_device(&mut self) -> wgpu_attn::Result<()> {
        let (data, _) = self.features.encode(&together([&self.probe]))?;
        self.run(&data).map(drop)
    }

    /// Until the queue is gone.
    pub fn work(mut self, mut inbox: Inbox) {
        while let Some(jobs) = inbox.next_batch() {
            self.settle(jobs, &inbox);
        }
    }

    /// A batch that fails is halved, until the fault is one example's.
    fn settle(&mut self, mut jobs: Vec<Job>, inbox: &Inbox) {
        let refusal = match self.answer(&jobs) {
            Ok(predictions) => {
                inbox.has_failed.store(false, Relaxed);
                return (jobs.into_iter().zip(predictions))
                    .for_each(|(job, it)| job.finish(Ok(it)));
            }
            Err(Failure::Example(_)) if jobs.len() > 1 => {
                let halves = [jobs.split_off(jobs.len() / 2), jobs];
                return halves.into_iter().for_each(|it| self.settle(it, inbox));
            }
            Err(Failure::Example(refusal)) => refusal,
            Err(Failure::Device(error)) => {
                if !inbox.has_failed.swap(true, Relaxed) {
                    note!("error: {}", with_options(&error.to_string()));
                }
                Refusal::unhealthy()
            }
        };
        (jobs.into_iter()).for_each(|job| job.finish(Err(refusal.clone())));
    }

    fn answer(&mut self, jobs: &[Job]) -> Result<Vec<Prediction>, Failure> {
        let data = self.encode(jobs).map_err(Failure::Example)?;
        // An error of the device may only mean that these examples are too large for it.
        self.run(&data).map_err(|error| match self.try_device() {
            Ok(()) => Failure::Example(Refusal::backend(with_options(&error.to_string()))),
            Err(error) => Failure::Device(error),
        })
    }

    fn encode(&self, jobs: &[Job]) -> Result<Dataset, Refusal> {
        let refusal = |error: Error| Refusal::tokenizer(with_options(&error.to_string()));
        let inputs = together(jobs.iter().map(|it| &it.example));
        let (data, cut) = without_panic(|| self.features.encode(&inputs)).map_err(refusal)?;
        let most = self.features.max_len().unwrap_or(EXAMPLE_TOKENS);
        let unit = match self.features.are_texts() {
            true => "tokens",
            false => "steps",
        };
        let too_long = || Refusal::too_large(format!("an input may have at most {most} {unit}"));
        let is_usual = |job: &Job| cut == 0 || job.cutting == Cutting::AsPredictDoes;
        match jobs {
            _ if data.longest() > most => Err(too_long()),
            _ if jobs.iter().all(is_usual) => Ok(data),
            [job] if job.cutting != Cutting::Never => {
                let cuts_the_start = job.cutting == Cutting::Start;
                without_panic(|| job.example.encode_cut(&self.features, cuts_the_start))
                    .map_err(refusal)
            }
            _ => Err(too_long()),
        }
    }

    fn run(&mut self, data: &Dataset) -> wgpu_attn::Result<Vec<Prediction>> {
        without_panic(|| (self.predict)(data))
    }
}

/// No request may end the server, even through a fault of ours or of the tokenizer's.
fn without_panic<T>(work: impl FnOnce() -> wgpu_attn::Result<T>) -> wgpu_attn::Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    outcome.unwrap_or_else(|_| Err(Error::Invalid("an internal error".into())))
}
