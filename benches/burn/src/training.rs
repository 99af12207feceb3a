//! Training steps by wgpu-attn's recipe, on batches that are on the device before the clock starts.

use std::iter::repeat_n;

use burn::grad_clipping::GradientClippingConfig;
use burn::nn::loss::{CrossEntropyLoss, CrossEntropyLossConfig};
use burn::optim::{AdamWConfig, GradientsParams};
use burn::prelude::*;
use serde::Deserialize;

use crate::case::{Arrays, Case};
use crate::layers::{Loader, Padding};
use crate::models::{Architecture, Bert, Classifier, MaxIndex, Text};
use crate::{Result, Step};

#[derive(Deserialize)]
struct Recipe {
    architecture: Architecture,
    learning_rate: f64,
    weight_decay: f32,
    clip: f32,
    label_smoothing: f32,
}

/// As `benches/batches.py` writes it.
#[derive(Deserialize)]
struct Padded {
    lengths: Vec<usize>,
    labels: Vec<i32>,
    sizes: Vec<usize>,
    ids: Vec<i32>,
}

pub struct Batch {
    /// Examples, and the tokens of the longest.
    pub shape: [usize; 2],
    pub ids: Tensor<1, Int>,
    /// For each id, the token that it belongs to.
    pub owners: Tensor<1, Int>,
    /// For each token, `1 / √(its ids)`.
    pub bag_scales: Tensor<3>,
    /// For each token, its weight in the example's mean.
    pub shares: Tensor<3>,
    pub padding: Padding,
    labels: Tensor<1, Int>,
}

impl Batch {
    fn new(padded: &Padded, device: &Device) -> Self {
        let Padded { lengths, sizes, .. } = padded;
        let (examples, tokens) = (lengths.len(), sizes.len() / lengths.len());
        let list = |values: &[i32]| Tensor::from_ints(values, device);
        let column = |values: Vec<f32>| {
            Tensor::from_data(TensorData::new(values, [examples, tokens, 1]), device)
        };
        let owners = (0..)
            .zip(sizes)
            .flat_map(|(token, size)| repeat_n(token, *size));
        let shares =
            |&length: &usize| (0..tokens).map(move |it| f32::from(it < length) / length as f32);
        let shares: Tensor<3> = column(lengths.iter().flat_map(shares).collect());
        let is_padded = lengths.iter().any(|length| *length < tokens);
        let padding = is_padded.then(|| shares.clone().squeeze_dim::<2>(2).equal_scalar(0.0));
        Self {
            shape: [examples, tokens],
            ids: list(&padded.ids),
            owners: list(&Vec::from_iter(owners)),
            bag_scales: column(
                sizes
                    .iter()
                    .map(|it| (*it as f32).max(1.0).powf(-0.5))
                    .collect(),
            ),
            shares,
            padding,
            labels: list(&padded.labels),
        }
    }
}

/// A run before its model is loaded.
struct Run {
    recipe: Recipe,
    loader: Loader,
    criterion: CrossEntropyLoss,
    batches: Vec<Batch>,
}

pub fn results(case: &Case) -> Result<Arrays> {
    let mut run = Run::new(case, "checked.json")?;
    run.loader.dropout = 0.0;
    Ok(match &*run.recipe.architecture.kind {
        "attention" => run.results::<MaxIndex>(),
        "encoder" => run.results::<Text>(),
        _ => run.results::<Bert>(),
    })
}

pub fn step(case: &Case) -> Result<Step> {
    let run = Run::new(case, "sorted.json")?;
    Ok(match &*run.recipe.architecture.kind {
        "attention" => run.step::<MaxIndex>(),
        "encoder" => run.step::<Text>(),
        _ => run.step::<Bert>(),
    })
}

impl Run {
    fn new(case: &Case, batches: &str) -> Result<Self> {
        let (recipe, device) = (case.details::<Recipe>()?, case.device.clone().autodiff());
        let batches: Vec<Padded> = case.read(batches)?;
        let smoothing = Some(recipe.label_smoothing).filter(|it| *it > 0.0);
        Ok(Self {
            criterion: CrossEntropyLossConfig::new()
                .with_smoothing(smoothing)
                .init(&device),
            batches: batches.iter().map(|it| Batch::new(it, &device)).collect(),
            loader: Loader {
                weights: case.inputs()?,
                device,
                dropout: recipe.architecture.dropout,
                epsilon: recipe.architecture.epsilon.unwrap_or(1e-5),
                loaded: Vec::new(),
            },
            recipe,
        })
    }

    fn backward(&self, model: &impl Classifier, batch: &Batch) -> (Tensor<1>, GradientsParams) {
        let loss = self
            .criterion
            .forward(model.logits(batch), batch.labels.clone());
        let gradients = GradientsParams::from_grads(loss.backward(), model);
        (loss, gradients)
    }

    fn results<M: Classifier>(mut self) -> Arrays {
        let model = M::load(&mut self.loader, &self.recipe.architecture);
        let (loss, gradients) = self.backward(&model, &self.batches[0]);
        let mut results = self.loader.named(&gradients);
        results.insert("loss".into(), loss.into_data());
        results
    }

    /// burn has no sparse update, and clips each tensor by its own norm.
    fn step<M: Classifier>(mut self) -> Step {
        let Recipe {
            learning_rate,
            weight_decay,
            clip,
            ..
        } = self.recipe;
        let mut optimiser = AdamWConfig::new()
            .with_epsilon(1e-8)
            .with_weight_decay(weight_decay)
            .with_grad_clipping((clip > 0.0).then_some(GradientClippingConfig::Norm(clip)))
            .init();
        let mut model = Some(M::load(&mut self.loader, &self.recipe.architecture));
        let mut turns = (0..self.batches.len()).cycle();
        Box::new(move || {
            model = model.take().zip(turns.next()).map(|(model, turn)| {
                let (_, gradients) = self.backward(&model, &self.batches[turn]);
                optimiser.step(learning_rate, model, gradients)
            });
        })
    }
}
