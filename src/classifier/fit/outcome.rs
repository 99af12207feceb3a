//! What a job leaves behind.

use std::path::PathBuf;

use super::{HeldOut, Settings};
use crate::classifier::encoders::Dataset;
use crate::classifier::model::{Model, Predictor};
use crate::classifier::recipe::Recipe;
use crate::classifier::tasks::Evaluation;
use crate::classifier::train::History;

/// What a [`Job`](super::Job) has come to.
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
    pub(crate) background: Background,
}

/// What a run was given, for its report.
#[derive(Debug)]
pub(crate) struct Background {
    pub settings: Settings,
    pub recipe: Recipe,
    /// Where the model is saved, if anywhere.
    pub folder: Option<PathBuf>,
    /// The training rows, unless the examples are generated.
    pub training: Option<Dataset>,
}
