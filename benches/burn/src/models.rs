//! The three classifiers. Each computes only the queries that the loss needs.

use burn::module::Param;
use burn::nn::attention::MultiHeadAttention;
use burn::nn::{Dropout, DropoutConfig, LayerNorm, Linear};
use burn::prelude::*;
use burn::tensor::IndexingUpdateOp;
use burn::tensor::module::embedding;
use serde::Deserialize;

use crate::layers::{EncoderLayer, Loader, attend};
use crate::training::Batch;

#[derive(Deserialize)]
pub struct Architecture {
    pub kind: String,
    pub dim: usize,
    pub heads: usize,
    #[serde(default)]
    pub layers: usize,
    pub dropout: f64,
    pub epsilon: Option<f64>,
}

impl Architecture {
    fn load_layers(&self, loader: &mut Loader) -> Vec<EncoderLayer> {
        let load = |index| EncoderLayer::load(loader, index, self.heads);
        (0..self.layers).map(load).collect()
    }
}

pub trait Classifier: Module + 'static {
    fn load(loader: &mut Loader, sizes: &Architecture) -> Self;
    fn logits(&self, batch: &Batch) -> Tensor<2>;
}

fn first_token(x: Tensor<3>) -> Tensor<3> {
    x.narrow(1, 0, 1)
}

#[derive(Module, Debug)]
pub struct MaxIndex {
    table: Tensor<2>,
    attention: MultiHeadAttention,
    classifier: Linear,
}

impl Classifier for MaxIndex {
    fn load(loader: &mut Loader, sizes: &Architecture) -> Self {
        Self {
            table: loader.tensor("table"),
            attention: loader.attention("attention", sizes.heads),
            classifier: loader.linear("classifier"),
        }
    }

    fn logits(&self, batch: &Batch) -> Tensor<2> {
        let x = embedding(self.table.clone(), batch.ids.clone().reshape(batch.shape));
        let attended = attend(&self.attention, first_token(x.clone()), x, &None);
        self.classifier.forward(attended.squeeze_dim(1))
    }
}

#[derive(Module, Debug)]
pub struct Text {
    table: Param<Tensor<2>>,
    positions: Tensor<2>,
    word_dropout: Dropout,
    layers: Vec<EncoderLayer>,
    norm: LayerNorm,
    dropout: Dropout,
    classifier: Linear,
}

impl Classifier for Text {
    fn load(loader: &mut Loader, sizes: &Architecture) -> Self {
        let (longest, dim, rate) = (512, sizes.dim, loader.dropout);
        let wave = |index: usize| {
            let (position, column) = (index / dim, index % dim);
            let angle = position as f64 * 1e4_f64.powf(-((column / 2 * 2) as f64) / dim as f64);
            0.1 * [angle.sin(), angle.cos()][column % 2] as f32
        };
        let waves = TensorData::new((0..longest * dim).map(wave).collect(), [longest, dim]);
        Self {
            table: loader.table("embedding"),
            positions: Tensor::from_data(waves, &loader.device),
            word_dropout: DropoutConfig::new(rate * (2.0 - rate)).init(),
            layers: sizes.load_layers(loader),
            norm: loader.norm("norm"),
            dropout: loader.dropout(),
            classifier: loader.linear("classifier"),
        }
    }

    fn logits(&self, batch: &Batch) -> Tensor<2> {
        let ([examples, tokens], [_, dim]) = (batch.shape, self.positions.dims());
        // burn has no bags of embeddings: each piece is added to its word.
        let pieces = self.table.val().select(0, batch.ids.clone());
        let words = Tensor::zeros([examples * tokens, dim], &pieces.device()).select_assign(
            0,
            batch.owners.clone(),
            pieces,
            IndexingUpdateOp::Add,
        );
        let x = words.reshape([examples, tokens, dim]) * batch.bag_scales.clone()
            + self.positions.clone().narrow(0, 0, tokens).unsqueeze();
        let mut x = self.word_dropout.forward(x);
        for layer in &self.layers {
            x = layer.with_norms_before(x, &batch.padding);
        }
        let mean = (self.norm.forward(x) * batch.shares.clone()).sum_dim(1);
        self.classifier
            .forward(self.dropout.forward(mean.squeeze_dim(1)))
    }
}

#[derive(Module, Debug)]
pub struct Bert {
    tokens: Param<Tensor<2>>,
    positions: Param<Tensor<2>>,
    types: Param<Tensor<2>>,
    norm: LayerNorm,
    layers: Vec<EncoderLayer>,
    pooler: Linear,
    dropout: Dropout,
    classifier: Linear,
}

impl Classifier for Bert {
    fn load(loader: &mut Loader, sizes: &Architecture) -> Self {
        Self {
            tokens: loader.table("embeddings.tokens"),
            positions: loader.table("embeddings.positions"),
            types: loader.table("embeddings.types"),
            norm: loader.norm("embeddings.norm"),
            layers: sizes.load_layers(loader),
            pooler: loader.linear("pooler"),
            dropout: loader.dropout(),
            classifier: loader.linear("classifier"),
        }
    }

    fn logits(&self, batch: &Batch) -> Tensor<2> {
        let places =
            self.positions.val().narrow(0, 0, batch.shape[1]) + self.types.val().narrow(0, 0, 1);
        let x = embedding(self.tokens.val(), batch.ids.clone().reshape(batch.shape));
        let mut x = self
            .dropout
            .forward(self.norm.forward(x + places.unsqueeze()));
        for layer in &self.layers {
            x = layer.with_norms_after(x, &batch.padding);
        }
        // The head reads `norm(mean + first / 256)`, and that norm has no weights.
        let mean = (x.clone() * batch.shares.clone()).sum_dim(1);
        let sum = (mean + first_token(x).div_scalar(256.0)).squeeze_dim::<2>(1);
        let centred = sum.clone() - sum.mean_dim(1);
        let normed = centred.clone() / (centred.clone() * centred).mean_dim(1).sqrt();
        let pooled = self.pooler.forward(self.dropout.forward(normed)).tanh();
        self.classifier.forward(pooled)
    }
}
