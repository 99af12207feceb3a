//! A classifier on a device: its graph, and batches for it.

use std::ops::Range;

use super::{Config, HEAD, HEAD_BIAS, Model};
use crate::classifier::encoders::{self, Chosen, Dataset, LINEAR_TABLE, Thinning};
use crate::classifier::recipe::Recipe;
use crate::classifier::tasks::{self, Truths};
use crate::error::ensure;
use crate::nn::{Embedding, Linear};
use crate::{
    Batch, Device, Error, Graph, Ids, Implementation, Pooling, Result, Sequences, Session, Tensor,
    Weights,
};

/// The largest batch that a [`Network`] takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capacity {
    /// Its examples.
    pub examples: usize,
    /// The tokens of its longest example.
    pub longest: usize,
    /// The tokens of all together.
    pub tokens: usize,
}

/// What a [`Network`] is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Prediction and evaluation only.
    Inference,
    /// Training too.
    Training {
        /// The share of each label that is spread over all classes.
        label_smoothing: f32,
        /// Decides the first weights and the dropout masks.
        seed: u64,
    },
}

/// A [`Purpose`], with all that a trainer or an explainer asks.
#[derive(Clone, Copy)]
pub(crate) enum Role<'a> {
    /// It keeps the weights of so many unfused attentions, from the last down.
    Predicting {
        implementation: Implementation,
        explained_layers: usize,
    },
    /// With the training examples' answers.
    Training(&'a Recipe, &'a Truths),
}

/// A classifier's [`Session`], with the inputs and outputs of its graph.
pub struct Network {
    /// For gradients, weights and the optimiser's state.
    pub session: Session,
    /// What it runs. The session has the weights.
    pub(crate) model: Model,
    pub(super) capacity: Capacity,
    sequences: Sequences,
    inputs: encoders::Feed,
    /// The linear path's input: one token an example.
    wide: Option<(Sequences, Ids)>,
    targets: Option<tasks::Feed>,
    /// The head's input.
    pub(super) summary: Tensor,
    pub(super) outputs: Tensor,
    /// The weights of the explained layers.
    pub(super) attention: Vec<Tensor>,
}

impl Network {
    /// Builds a classifier of one class an example, with these weights or with random ones.
    pub fn new(
        device: &Device,
        config: &Config,
        weights: Option<Weights>,
        capacity: Capacity,
        purpose: Purpose,
        implementation: Implementation,
    ) -> Result<Self> {
        let model = Model::new(config.clone(), weights.unwrap_or_default());
        let role = match purpose {
            Purpose::Inference => Role::Predicting {
                implementation,
                explained_layers: 0,
            },
            Purpose::Training {
                label_smoothing,
                seed,
            } => Role::Training(
                &Recipe {
                    label_smoothing,
                    seed,
                    implementation,
                    ..Recipe::plain(0)
                },
                &Truths::Label(Vec::new()),
            ),
        };
        Self::of(device, model, capacity, role)
    }

    /// A model without any weights gets random ones.
    pub(crate) fn of(
        device: &Device,
        mut model: Model,
        capacity: Capacity,
        role: Role,
    ) -> Result<Self> {
        let (seed, implementation) = match role {
            Role::Predicting { implementation, .. } => (0, implementation),
            Role::Training(recipe, _) => (recipe.seed, recipe.implementation),
        };
        // Training moves the weights off their levels.
        model.is_int8 &= matches!(role, Role::Predicting { .. });
        let (rules, labels) = (model.task.rules(), &model.config.labels);
        rules.check(labels)?;
        let mut graph = Graph::new(capacity.examples, seed);
        graph.is_int8 = model.is_int8;
        let sequences = graph.sequences_within(capacity.longest.max(1), capacity.tokens.max(1));
        let (inputs, summary) =
            model
                .config
                .encoder()?
                .build(&mut graph, sequences, implementation)?;
        let mut outputs = Linear::new(labels.0.len()).apply(&mut graph, HEAD, summary)?;
        let mut wide = None;
        if let Some(settings) = model.config.features.wide()
            && model.weights.contains_key(LINEAR_TABLE)
        {
            let whole = graph.sequences(1);
            let features = wide.insert((whole, graph.ids(whole)?)).1;
            let scores = Embedding::new(settings.width, labels.0.len())
                .apply(&mut graph, "linear", features)?;
            let scores = graph.pool(scores, Pooling::First)?;
            outputs = graph.add(outputs, scores)?;
            graph.freeze(LINEAR_TABLE);
        }

        let mut weights = Some(std::mem::take(&mut model.weights)).filter(|it| !it.is_empty());
        let (mut targets, mut attention) = (None, Vec::new());
        match role {
            Role::Predicting {
                explained_layers, ..
            } => {
                let all = &graph.attention_weights;
                attention.extend(&all[all.len().saturating_sub(explained_layers)..]);
            }
            Role::Training(recipe, truths) => {
                targets = Some(rules.loss(&mut graph, outputs, recipe, truths)?);
                if let (None, Some(bias)) = (&weights, rules.first_bias(truths, outputs.width())) {
                    let first = weights.insert(graph.first_weights());
                    first.entry(HEAD_BIAS.into()).or_default().values = bias;
                }
            }
        }
        (attention.iter().chain([&summary, &outputs])).try_for_each(|it| graph.keep(*it))?;
        let session = Session::start(device, graph, weights, None)?;
        Ok(Self {
            session,
            model,
            capacity,
            sequences,
            inputs,
            wide,
            targets,
            summary,
            outputs,
            attention,
        })
    }

    /// The model as it is now. It fails if training has diverged.
    pub(crate) async fn current(&mut self) -> Result<Model> {
        Ok(self.model.with_weights(self.session.weights().await?))
    }

    /// The examples of `data` with these numbers.
    pub fn batch(&self, data: &Dataset, examples: &[usize]) -> Result<Batch<'static>> {
        let batch = self.inputs(data, examples, &mut Thinning::none())?;
        self.with_targets(batch, data, examples)
    }

    /// Adds the examples' answers to a batch, if they have any and the network learns.
    pub(crate) fn with_targets(
        &self,
        batch: Batch<'static>,
        data: &Dataset,
        examples: &[usize],
    ) -> Result<Batch<'static>> {
        match (&self.targets, &data.truths) {
            (Some(feed), Some(truths)) => feed(batch, &truths.subset(examples)),
            _ => Ok(batch),
        }
    }

    /// A batch without targets, with parts left out at random. No example loses all its tokens.
    pub(crate) fn inputs(
        &self,
        data: &Dataset,
        examples: &[usize],
        thinning: &mut Thinning,
    ) -> Result<Batch<'static>> {
        let (mut kept, mut lengths) = (Vec::new(), Vec::with_capacity(examples.len()));
        for &example in examples {
            ensure!(
                example < data.len(),
                "there is no example {example} among {}",
                data.len()
            );
            let (tokens, start) = (data.examples[example].clone(), kept.len());
            kept.extend(tokens.clone().filter(|_| thinning.keeps_token()));
            if kept.len() == start {
                kept.extend(tokens);
            }
            lengths.push(kept.len() - start);
        }

        let for_another = || Error::Invalid("the examples were encoded for another model".into());
        let mut batch = Batch::new(examples.len()).lengths(self.sequences, lengths.iter().copied());
        if let Some((whole, features)) = self.wide {
            let wide = data.wide.as_ref().ok_or_else(for_another)?;
            let bags = examples.iter().map(|it| wide.terms(*it).iter().copied());
            batch = batch
                .lengths(whole, examples.iter().map(|_| 1))
                .weighted_bags(features, bags);
        }
        let chosen = Chosen {
            all: &data.tokens,
            places: &kept,
            lengths: &lengths,
            thinning,
        };
        (self.inputs)(batch, chosen).ok_or_else(for_another)
    }

    /// Cuts examples of these lengths, in order, into the longest runs that fit.
    pub(crate) fn batches(&self, lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
        let mut batches: Vec<Range<usize>> = Vec::new();
        let mut tokens = 0;
        for (example, length) in lengths.enumerate() {
            tokens += length;
            match batches.last_mut() {
                Some(last)
                    if last.len() < self.capacity.examples && tokens <= self.capacity.tokens =>
                {
                    last.end += 1
                }
                _ => {
                    batches.push(example..example + 1);
                    tokens = length;
                }
            }
        }
        batches
    }
}

impl std::fmt::Debug for Network {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Network").field(&self.session).finish()
    }
}
