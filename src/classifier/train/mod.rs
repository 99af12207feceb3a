//! The training loop, one step at a time, so that its caller decides when to report, save or stop.

mod run;

pub use run::{History, Point, Run};

use super::encoders::{Dataset, MaxIndex, Thinning};
use super::model::{Capacity, Config, Model, Network, Role};
use super::recipe::Recipe;
use super::tasks::shuffled;
use crate::error::ensure;
use crate::seed::derive_seed;
use crate::{Batch, Device, Result, Weights};

/// What a [`Trainer`] learns from.
#[derive(Debug, Clone)]
pub enum Examples {
    /// The same ones in every epoch, in a new order.
    Fixed(Dataset),
    /// New ones in every epoch.
    MaxIndex(MaxIndex),
}

impl Examples {
    fn of_epoch(&self, epoch: usize) -> Result<Dataset> {
        match self {
            Self::Fixed(data) => Ok(data.clone()),
            Self::MaxIndex(task) => task.epoch(epoch),
        }
    }
}

/// One epoch's examples, and the order to take them in.
#[derive(Debug)]
struct Epoch {
    number: usize,
    data: Dataset,
    order: Vec<usize>,
}

/// A training run. What a step does depends only on the recipe, the examples and the step's number.
#[derive(Debug)]
pub struct Trainer {
    /// The model as it is so far, for metrics and evaluations.
    pub network: Network,
    pub(crate) recipe: Recipe,
    pub(crate) examples: Examples,
    epoch: Epoch,
    pub(crate) steps_done: usize,
}

impl Trainer {
    /// Prepares a run of one class an example, from random weights. The network also gets room for evaluations on examples
    /// of up to `longest` tokens.
    pub fn new(
        device: &Device,
        config: Config,
        examples: Examples,
        recipe: Recipe,
        longest: usize,
    ) -> Result<Self> {
        Self::with_weights(device, config, None, examples, recipe, longest)
    }

    /// Like [`Self::new`], from these weights if there are any.
    pub fn with_weights(
        device: &Device,
        config: Config,
        weights: Option<Weights>,
        examples: Examples,
        recipe: Recipe,
        longest: usize,
    ) -> Result<Self> {
        let model = Model::new(config, weights.unwrap_or_default());
        Self::of(device, model, examples, recipe, longest)
    }

    /// For a model of any task. Without weights it gets random ones.
    pub(crate) fn of(
        device: &Device,
        model: Model,
        examples: Examples,
        recipe: Recipe,
        longest: usize,
    ) -> Result<Self> {
        recipe.check()?;
        let epoch = Epoch::new(&examples, 0, recipe.seed)?;
        ensure!(!epoch.data.is_empty(), "there are no examples to train on");
        let longest = longest.max(epoch.data.longest());
        let most_tokens = recipe.largest_activation / model.config.architecture.widest().max(1);
        let capacity = Capacity {
            examples: recipe.batch_size.min(epoch.data.len()),
            longest,
            tokens: longest.max(epoch.data.largest_batch(recipe.batch_size).min(most_tokens)),
        };
        let role = Role::Training(&recipe, epoch.data.required_truths()?);
        Ok(Self {
            network: Network::of(device, model, capacity, role)?,
            recipe,
            examples,
            epoch,
            steps_done: 0,
        })
    }

    /// The examples in an epoch.
    pub fn epoch_len(&self) -> usize {
        self.epoch.data.len()
    }

    /// The examples of the current epoch, in the order that its steps take them.
    pub fn epoch(&self) -> Dataset {
        self.epoch.data.subset(&self.epoch.order)
    }

    /// The steps in an epoch, the last of which may have a short batch.
    pub fn steps_per_epoch(&self) -> usize {
        self.epoch_len().div_ceil(self.recipe.batch_size)
    }

    /// The steps of the whole run.
    pub fn total_steps(&self) -> usize {
        self.recipe.epochs.saturating_mul(self.steps_per_epoch())
    }

    /// The steps so far.
    pub fn steps_done(&self) -> usize {
        self.steps_done
    }

    /// Takes the next step, or returns `false` if the run is over. A GPU may only queue it.
    pub fn step(&mut self) -> Result<bool> {
        let (step, recipe) = (self.steps_done, &self.recipe);
        if step >= self.total_steps() {
            return Ok(false);
        }
        let (epoch, first) = (
            step / self.steps_per_epoch(),
            step % self.steps_per_epoch() * recipe.batch_size,
        );
        if epoch != self.epoch.number {
            self.epoch = Epoch::new(&self.examples, epoch, recipe.seed)?;
        }
        let rest = &self.epoch.order[first..];
        let examples = &rest[..rest.len().min(recipe.batch_size)];

        let seed = derive_seed(derive_seed(recipe.seed, u64::MAX), step as u64);
        let mut thinning = Thinning::new(recipe.token_dropout, recipe.piece_dropout, seed);
        let (network, data) = (&mut self.network, &self.epoch.data);
        // A batch that is too large for one pass takes several, whose gradients add up.
        let parts = network.batches(examples.iter().map(|example| data.examples[*example].len()));
        let whole = match parts.len() {
            1 => None,
            _ => Some(network.with_targets(Batch::default(), data, examples)?),
        };
        for (done, part) in (0..).zip(parts) {
            let batch = network.inputs(data, &examples[part.clone()], &mut thinning)?;
            let batch = network.with_targets(batch, data, &examples[part])?;
            let batch = match &whole {
                Some(whole) => batch.within(whole),
                None => batch,
            };
            let outcome = network.session.backward(&batch);
            // A checkpoint after an interrupt must be that of the last whole step.
            outcome.inspect_err(|_| network.session.take_back(done))?;
        }
        let optimiser = recipe.optimiser(step, self.total_steps());
        self.network.session.update(&optimiser)?;
        self.steps_done += 1;
        Ok(true)
    }

    /// The model as it is now. It fails if training has diverged.
    pub async fn model(&mut self) -> Result<Model> {
        self.network.current().await
    }
}

impl Epoch {
    fn new(examples: &Examples, number: usize, seed: u64) -> Result<Self> {
        let data = examples.of_epoch(number)?;
        let order = shuffled(
            data.len(),
            derive_seed(derive_seed(seed, u64::MAX - 1), number as u64),
        );
        Ok(Self {
            number,
            data,
            order,
        })
    }
}
