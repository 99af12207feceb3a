//! What a model attends to, layer by layer and head by head.

use super::{Capacity, Model, Network, Predictor, Role};
use crate::classifier::encoders::Dataset;
use crate::classifier::tasks::Prediction;
use crate::engine::tensor::Count;
use crate::error::ensure;
use crate::{Device, Implementation, Operation, Result, Tensor};

/// A batch has up to this many examples, and this many weights in a head unless one example has more.
const BATCH_EXAMPLES: usize = 128;
const BATCH_WEIGHTS: usize = 1 << 14;

/// A [`Model`] on a device, with unfused attention whose weights are all kept.
#[derive(Debug)]
pub struct Explainer {
    network: Network,
}

/// A model's answer for one example, and what it attended to.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The answer.
    pub prediction: Prediction,
    /// Each layer's attention, from the input up.
    pub layers: Vec<AttentionMap>,
}

/// One attention's weights for one example. Each query's add up to 1.
#[derive(Debug, Clone, PartialEq)]
pub struct AttentionMap {
    /// `[heads, queries, keys]`. A layer of which only the first token's output is read has one query.
    pub heads: Vec<Vec<Vec<f32>>>,
}

impl Explainer {
    /// With room for examples of up to `longest` tokens, at most [`Predictor::LONGEST_EXPLAINED`].
    pub fn new(device: &Device, model: Model, longest: usize) -> Result<Self> {
        Self::of_last_layers(device, model, longest, usize::MAX)
    }

    pub(super) fn of_last_layers(
        device: &Device,
        model: Model,
        longest: usize,
        explained_layers: usize,
    ) -> Result<Self> {
        ensure!(
            longest <= Predictor::LONGEST_EXPLAINED,
            "attention is given for up to {} tokens, and the example has {longest}; use a shorter one",
            Predictor::LONGEST_EXPLAINED
        );
        let longest = longest.max(1);
        let examples = (BATCH_WEIGHTS / longest.pow(2)).clamp(1, BATCH_EXAMPLES);
        let capacity = Capacity {
            examples,
            longest,
            tokens: examples * longest,
        };
        ensure!(!model.weights.is_empty(), "the model's tensors are missing");
        let role = Role::Predicting {
            implementation: Implementation::Unfused,
            explained_layers,
        };
        let network = Network::of(device, model, capacity, role)?;
        Ok(Self { network })
    }

    /// One explanation for each example, in order. Its keys are the example's
    /// [tokens](Dataset::token_names).
    pub async fn explain(&mut self, data: &Dataset) -> Result<Vec<Explanation>> {
        let lengths = Vec::from_iter(data.lengths());
        let mut explanations = Vec::new();
        for batch in self.network.batches(data.lengths()) {
            self.network.forward(data, batch.clone())?;
            let mut logits = self.network.session.read(self.network.outputs).await?;
            self.network.model.hedge(data, batch.clone(), &mut logits);
            for prediction in self.network.predictions(&logits) {
                explanations.push(Explanation {
                    prediction: prediction?,
                    layers: Vec::new(),
                });
            }
            for tensor in self.network.attention.clone() {
                let padded = self.network.session.read(tensor).await?;
                let maps = unpad(tensor, &padded, &lengths[batch.clone()]);
                for (explanation, map) in explanations[batch.clone()].iter_mut().zip(maps) {
                    explanation.layers.push(map);
                }
            }
        }
        Ok(explanations)
    }

    /// The operations from the input to the logits, with their sizes in the last batch.
    pub fn flow(&self) -> Result<Vec<Operation>> {
        self.network.session.flow(self.network.outputs)
    }
}

/// Cuts `[examples × heads, longest queries, longest keys]` into each example's own weights.
fn unpad(tensor: Tensor, padded: &[f32], lengths: &[usize]) -> Vec<AttentionMap> {
    let heads = tensor.shape.blocks.times;
    let queries_of = |length: usize| match tensor.shape.rows.count {
        Count::One => 1,
        _ => length,
    };
    let longest = lengths.iter().copied().max().unwrap_or(0);
    let map = |(example, &length): (usize, &usize)| {
        let head = |head| {
            let first_row = (example * heads + head) * queries_of(longest);
            let row = |query| padded[(first_row + query) * longest..][..length].to_vec();
            (0..queries_of(length)).map(row).collect()
        };
        AttentionMap {
            heads: (0..heads).map(head).collect(),
        }
    };
    lengths.iter().enumerate().map(map).collect()
}

impl AttentionMap {
    /// Each token's share of all the attention: the mean over heads and queries.
    pub fn shares(&self) -> Vec<f32> {
        mean(&self.shares_by_head())
    }

    /// For each head, the token with its largest share.
    pub fn favourites(&self) -> Vec<usize> {
        let largest =
            |shares: &Vec<f32>| (0..shares.len()).max_by(|a, b| shares[*a].total_cmp(&shares[*b]));
        self.shares_by_head().iter().filter_map(largest).collect()
    }

    /// `[heads, keys]`: the mean over the queries.
    pub fn shares_by_head(&self) -> Vec<Vec<f32>> {
        self.heads.iter().map(|queries| mean(queries)).collect()
    }
}

fn mean(rows: &[Vec<f32>]) -> Vec<f32> {
    let column = |key| rows.iter().map(|row| row[key]).sum::<f32>() / rows.len() as f32;
    (0..rows.first().map_or(0, Vec::len)).map(column).collect()
}
