//! burn's layers with wgpu-attn's weights, and an encoder layer made of them.

use burn::module::{Param, ParamId};
use burn::nn::attention::{MhaInput, MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::{Dropout, DropoutConfig, LayerNorm, LayerNormConfig, Linear};
use burn::optim::GradientsParams;
use burn::prelude::*;
use burn::tensor::activation::gelu;

use crate::case::{Arrays, contiguous};

/// Makes layers of named weights, and remembers the names.
pub struct Loader {
    pub weights: Arrays,
    pub device: Device,
    pub dropout: f64,
    pub epsilon: f64,
    pub loaded: Vec<(String, ParamId, Layout)>,
}

#[derive(Clone, Copy)]
pub enum Layout {
    Vector,
    Matrix,
    Transposed,
}

impl Loader {
    pub fn tensor<const D: usize>(&mut self, name: &str) -> Tensor<D> {
        let data = self.weights.remove(name);
        Tensor::from_data(data.unwrap_or_else(|| panic!("no `{name}`")), &self.device)
    }

    fn parameter<const D: usize>(&mut self, name: String, layout: Layout) -> Param<Tensor<D>> {
        let parameter = Param::from_tensor(match layout {
            Layout::Transposed => contiguous(self.tensor::<D>(&name).transpose(), &self.device),
            _ => self.tensor(&name),
        });
        self.loaded.push((name, parameter.id, layout));
        parameter
    }

    pub fn table(&mut self, name: &str) -> Param<Tensor<2>> {
        self.parameter(format!("{name}.weight"), Layout::Matrix)
    }

    pub fn linear(&mut self, name: &str) -> Linear {
        Linear {
            weight: self.parameter(format!("{name}.weight"), Layout::Transposed),
            bias: Some(self.parameter(format!("{name}.bias"), Layout::Vector)),
        }
    }

    pub fn norm(&mut self, name: &str) -> LayerNorm {
        let config = LayerNormConfig::new(1).with_epsilon(self.epsilon);
        let mut norm = config.init(&self.device);
        norm.gamma = self.parameter(format!("{name}.weight"), Layout::Vector);
        norm.beta = Some(self.parameter(format!("{name}.bias"), Layout::Vector));
        norm
    }

    pub fn attention(&mut self, name: &str, heads: usize) -> MultiHeadAttention {
        let width = self.weights[&format!("{name}.query.bias")].num_elements();
        let config = MultiHeadAttentionConfig::new(width, heads).with_dropout(self.dropout);
        let mut layer = config.init(&self.device);
        [layer.query, layer.key, layer.value, layer.output] =
            ["query", "key", "value", "output"].map(|part| self.linear(&format!("{name}.{part}")));
        layer
    }

    pub fn dropout(&self) -> Dropout {
        DropoutConfig::new(self.dropout).init()
    }

    /// Under wgpu-attn's names, and in its layout.
    pub fn named(&self, gradients: &GradientsParams) -> Arrays {
        let named = self.loaded.iter().filter_map(|(name, id, layout)| {
            let data = match layout {
                Layout::Vector => gradients.get::<1>(*id)?.into_data(),
                Layout::Matrix => gradients.get::<2>(*id)?.into_data(),
                Layout::Transposed => gradients.get::<2>(*id)?.transpose().into_data(),
            };
            Some((name.clone(), data))
        });
        named.collect()
    }
}

/// True for the padding, if there is any: `[examples, tokens]`.
pub type Padding = Option<Tensor<2, Bool>>;

pub fn attend(
    layer: &MultiHeadAttention,
    queries: Tensor<3>,
    x: Tensor<3>,
    padding: &Padding,
) -> Tensor<3> {
    let mut input = MhaInput::new(queries, x.clone(), x);
    if let Some(padding) = padding {
        input = input.mask_pad(padding.clone());
    }
    layer.forward(input).context
}

#[derive(Module, Debug)]
pub struct EncoderLayer {
    attention: MultiHeadAttention,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    feed_forward_norm: LayerNorm,
    dropout: Dropout,
}

impl EncoderLayer {
    pub fn load(loader: &mut Loader, index: usize, heads: usize) -> Self {
        let name = |part: &str| format!("layers.{index}.{part}");
        Self {
            attention: loader.attention(&name("attention"), heads),
            attention_norm: loader.norm(&name("attention_norm")),
            up: loader.linear(&name("feed_forward.up")),
            down: loader.linear(&name("feed_forward.down")),
            feed_forward_norm: loader.norm(&name("feed_forward_norm")),
            dropout: loader.dropout(),
        }
    }

    pub fn with_norms_before(&self, x: Tensor<3>, padding: &Padding) -> Tensor<3> {
        let normed = self.attention_norm.forward(x.clone());
        let x = x + self
            .dropout
            .forward(attend(&self.attention, normed.clone(), normed, padding));
        x.clone() + self.feed_forward(self.feed_forward_norm.forward(x))
    }

    pub fn with_norms_after(&self, x: Tensor<3>, padding: &Padding) -> Tensor<3> {
        let attended = attend(&self.attention, x.clone(), x.clone(), padding);
        let x = self
            .attention_norm
            .forward(x + self.dropout.forward(attended));
        self.feed_forward_norm
            .forward(x.clone() + self.feed_forward(x))
    }

    fn feed_forward(&self, x: Tensor<3>) -> Tensor<3> {
        self.dropout
            .forward(self.down.forward(gelu(self.up.forward(x))))
    }
}
