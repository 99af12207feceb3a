//! A classifier on a device: its graph, and batches for it.

use std::collections::VecDeque;
use std::ops::Range;

use super::pretrained::Lookups;
use super::{Architecture, Config, Evaluation, Prediction};
use crate::data::{Dataset, Features, Thinning, Tokens};
use crate::error::ensure;
use crate::nn::Embedding;
use crate::{
    Batch, Device, Error, Graph, Ids, Implementation, Init, Metrics, Result, Sequences, Session,
    Tensor, Weights,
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

/// What only a trainer or an explainer asks of a [`Network`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras<'a> {
    /// Those of [`Graph::weighted_cross_entropy`].
    pub class_weights: &'a [f32],
    /// Of how many unfused attentions, from the last down, to keep the weights.
    pub explained_layers: usize,
}

#[derive(Debug, Clone, Copy)]
enum Input {
    Ids(Ids),
    Subwords(Lookups),
    Vectors(Tensor),
}

/// A classifier's [`Session`], with the inputs and outputs of its graph.
#[derive(Debug)]
pub struct Network {
    /// For gradients, weights and the optimiser's state.
    pub session: Session,
    pub(super) capacity: Capacity,
    sequences: Sequences,
    input: Input,
    pub(super) logits: Tensor,
    /// The weights of the [explained layers](Extras::explained_layers).
    pub(super) attention: Vec<Tensor>,
}

impl Network {
    /// Builds a classifier with these weights, or with random ones.
    pub fn new(
        device: &Device,
        config: &Config,
        weights: Option<Weights>,
        capacity: Capacity,
        purpose: Purpose,
        implementation: Implementation,
    ) -> Result<Self> {
        Self::with_extras(
            device,
            config,
            weights,
            capacity,
            purpose,
            implementation,
            Extras::default(),
        )
    }

    pub(crate) fn with_extras(
        device: &Device,
        config: &Config,
        weights: Option<Weights>,
        capacity: Capacity,
        purpose: Purpose,
        implementation: Implementation,
        extras: Extras,
    ) -> Result<Self> {
        let seed = match purpose {
            Purpose::Inference => 0,
            Purpose::Training { seed, .. } => seed,
        };
        let mut graph = Graph::new(capacity.examples, seed);
        let sequences = graph.sequences_within(capacity.longest.max(1), capacity.tokens.max(1));
        let pretrained = config.pretrained()?;
        let (input, x) = match &config.features {
            Features::MaxIndex(task) => {
                let (ids, table) = (
                    graph.ids(sequences)?,
                    graph.constant(task.table()?, task.dim)?,
                );
                (Input::Ids(ids), graph.lookup(table, ids)?)
            }
            Features::Text(text) => {
                let ids = graph.ids(sequences)?;
                let embedding = Embedding::new(text.vocabulary.len(), config.architecture.dim())
                    .init(Init::Normal(Architecture::EMBEDDING_SCALE))
                    .sparse(true);
                (
                    Input::Ids(ids),
                    embedding.apply(&mut graph, "embedding", ids)?,
                )
            }
            Features::Subwords(_) => {
                let (encoder, _) = pretrained.ok_or_else(Config::unpaired)?;
                let (lookups, x) = encoder.embed(&mut graph, sequences)?;
                (Input::Subwords(lookups), x)
            }
            Features::Vectors(vectors) => {
                let x = graph.vectors(sequences, vectors.mean.len())?;
                (Input::Vectors(x), x)
            }
        };
        let tokens = (x, matches!(config.features, Features::Text(_)));
        let logits = (config.architecture).logits(
            &mut graph,
            tokens,
            config.labels.0.len(),
            implementation,
        )?;
        let mut attention = graph.attention_weights.clone();
        attention.drain(..attention.len().saturating_sub(extras.explained_layers));
        attention.iter().try_for_each(|it| graph.keep(*it))?;
        match purpose {
            Purpose::Inference => graph.measure(logits)?,
            Purpose::Training {
                label_smoothing, ..
            } => graph.weighted_cross_entropy(logits, label_smoothing, extras.class_weights)?,
        };
        Ok(Self {
            session: Session::start(device, graph, weights, None)?,
            capacity,
            sequences,
            input,
            logits,
            attention,
        })
    }

    /// The examples of `data` with these numbers.
    pub fn batch(&self, data: &Dataset, examples: &[usize]) -> Result<Batch<'static>> {
        self.thinned_batch(data, examples, &mut Thinning::new(0.0, 0.0, 0))
    }

    /// Like [`Self::batch`], with parts left out at random. No example loses all its tokens.
    pub(crate) fn thinned_batch(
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

        let mut batch = Batch::new(examples.len()).lengths(self.sequences, lengths.iter().copied());
        if let Some(classes) = &data.classes {
            batch = batch.labels(examples.iter().map(|example| classes[*example]));
        }
        let kept = kept.into_iter();
        Ok(match (&*data.tokens, self.input) {
            (Tokens::Rows(rows), Input::Ids(ids)) => batch.ids(ids, kept.map(|token| rows[token])),
            (Tokens::Words { words, bags, .. }, Input::Ids(ids)) => {
                let bags = kept.map(|token| &bags[words[token] as usize]);
                batch.bags_by(ids, bags, |pieces, all| thinning.thin(pieces, all))
            }
            (Tokens::Subwords { ids, .. }, Input::Subwords(lookups)) => {
                lookups.fill(batch, kept.map(|token| ids[token]).collect(), &lengths)
            }
            (Tokens::Vectors { values, width }, Input::Vectors(x)) => {
                let rows = kept.map(|token| &values[token * width..][..*width]);
                batch.values(x, rows.collect::<Vec<_>>().concat())
            }
            _ => {
                return Err(Error::Invalid(
                    "the examples were encoded for another model".into(),
                ));
            }
        })
    }

    /// The loss and accuracy on labelled examples. The metrics of earlier batches are discarded.
    pub async fn evaluate(&mut self, data: &Dataset) -> Result<Metrics> {
        data.required_classes()?;
        self.session.take_metrics().await?;
        for examples in self.batches(data.lengths()) {
            self.forward(data, examples)?;
        }
        self.session.take_metrics().await
    }

    /// Scores labelled examples on the host, by the probabilities `softmax(logits / temperature)`. A class past
    /// the network's own counts as a mistake.
    pub(crate) async fn score(&mut self, data: &Dataset, temperature: f64) -> Result<Evaluation> {
        let (inputs, classes) = (data.unlabelled(), data.required_classes()?);
        let mut evaluation = Evaluation::default();
        let width = self.logits.width();
        self.for_each_batch(&inputs, |examples, logits| {
            for (logits, class) in logits.chunks(width).zip(&classes[examples]) {
                evaluation.add(&Prediction::new(logits, temperature)?, *class as usize);
            }
            Ok(())
        })
        .await?;
        Ok(evaluation)
    }

    /// `[examples, classes]`
    pub async fn logits(&mut self, data: &Dataset) -> Result<Vec<f32>> {
        let mut all = Vec::with_capacity(data.len() * self.logits.width());
        self.for_each_batch(data, |_, logits| {
            all.extend(logits);
            Ok(())
        })
        .await?;
        Ok(all)
    }

    /// Hands over each batch's examples and logits, in order. A GPU has the next batches meanwhile.
    async fn for_each_batch(
        &mut self,
        data: &Dataset,
        mut take: impl FnMut(Range<usize>, Vec<f32>) -> Result<()>,
    ) -> Result<()> {
        const AHEAD: usize = 3;
        let mut waiting = self.batches(data.lengths()).into_iter();
        let mut queued = VecDeque::new();
        loop {
            for examples in waiting.by_ref().take(AHEAD - queued.len()) {
                self.forward(data, examples.clone())?;
                queued.push_back((examples, self.session.start_reading(self.logits)?));
            }
            let Some((examples, logits)) = queued.pop_front() else {
                return Ok(());
            };
            take(examples, logits.finish().await?)?;
        }
    }

    /// Runs one batch.
    pub(super) fn forward(&mut self, data: &Dataset, examples: Range<usize>) -> Result<()> {
        let batch = self.batch(data, &Vec::from_iter(examples))?;
        self.session.forward(&batch)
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
