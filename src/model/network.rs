//! A classifier on a device: its graph, and batches for it.

use std::ops::Range;

use super::{Architecture, Config};
use crate::data::{Dataset, Features, Tokens};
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

#[derive(Debug, Clone, Copy)]
enum Input {
    Ids(Ids),
    Vectors(Tensor),
}

/// A classifier's [`Session`], with the inputs and outputs of its graph.
#[derive(Debug)]
pub struct Network {
    /// For gradients, weights and the optimiser's state.
    pub session: Session,
    capacity: Capacity,
    sequences: Sequences,
    input: Input,
    logits: Tensor,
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
        let seed = match purpose {
            Purpose::Inference => 0,
            Purpose::Training { seed, .. } => seed,
        };
        let mut graph = Graph::new(capacity.examples, seed);
        let sequences = graph.sequences_within(capacity.longest.max(1), capacity.tokens.max(1));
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
        match purpose {
            Purpose::Inference => graph.measure(logits)?,
            Purpose::Training {
                label_smoothing, ..
            } => graph.cross_entropy(logits, label_smoothing)?,
        }
        Ok(Self {
            session: Session::start(device, graph, weights, None)?,
            capacity,
            sequences,
            input,
            logits,
        })
    }

    /// The examples of `data` with these numbers.
    pub fn batch(&self, data: &Dataset, examples: &[usize]) -> Result<Batch<'static>> {
        self.batch_without(data, examples, || false)
    }

    /// Like [`Self::batch`], without the tokens for which `drops` says so. No example loses all.
    pub(crate) fn batch_without(
        &self,
        data: &Dataset,
        examples: &[usize],
        mut drops: impl FnMut() -> bool,
    ) -> Result<Batch<'static>> {
        let (mut kept, mut lengths) = (Vec::new(), Vec::with_capacity(examples.len()));
        for &example in examples {
            ensure!(
                example < data.len(),
                "there is no example {example} among {}",
                data.len()
            );
            let (tokens, start) = (data.examples[example].clone(), kept.len());
            kept.extend(tokens.clone().filter(|_| !drops()));
            if kept.len() == start {
                kept.extend(tokens);
            }
            lengths.push(kept.len() - start);
        }

        let mut batch = Batch::new(examples.len()).lengths(self.sequences, lengths);
        if let Some(classes) = &data.classes {
            batch = batch.labels(examples.iter().map(|example| classes[*example]));
        }
        let kept = kept.into_iter();
        Ok(match (&*data.tokens, self.input) {
            (Tokens::Rows(rows), Input::Ids(ids)) => batch.ids(ids, kept.map(|token| rows[token])),
            (Tokens::Words { words, bags }, Input::Ids(ids)) => {
                batch.bags(ids, kept.map(|token| &bags[words[token] as usize]))
            }
            (Tokens::Vectors { values, width }, Input::Vectors(x)) => {
                let rows = kept.flat_map(|token| &values[token * width..][..*width]);
                batch.values(x, rows.copied().collect::<Vec<_>>())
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
        ensure!(
            data.classes.is_some(),
            "an evaluation needs labelled examples"
        );
        self.session.take_metrics().await?;
        for examples in self.batches(data) {
            let batch = self.batch(data, &Vec::from_iter(examples))?;
            self.session.forward(&batch)?;
        }
        self.session.take_metrics().await
    }

    /// `[examples, classes]`
    pub async fn logits(&mut self, data: &Dataset) -> Result<Vec<f32>> {
        let mut logits = Vec::with_capacity(data.len() * self.logits.width());
        for examples in self.batches(data) {
            let batch = self.batch(data, &Vec::from_iter(examples))?;
            self.session.forward(&batch)?;
            logits.extend(self.session.read(self.logits).await?);
        }
        Ok(logits)
    }

    /// All examples in order, in the longest runs that fit.
    fn batches(&self, data: &Dataset) -> Vec<Range<usize>> {
        let mut batches: Vec<Range<usize>> = Vec::new();
        let mut tokens = 0;
        for (example, length) in data.lengths().enumerate() {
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
