//! The mean over the tokens, in a form that the stock classes of `transformers` can run.
//!
//! Their heads read only the first token. So a saved model has one more encoder layer, which attends to
//! all tokens evenly and does nothing else. Here that layer is only the pooling that it comes to.

use super::head::diagonal;
use super::{Family, Pretrained};
use crate::classifier::encoders::Encoder;
use crate::nn::LayerNorm;
use crate::{Graph, Pooling, Result, Tensor, Weights};

/// How far the mean outweighs the layer's residual, which is the first token. More could overflow f16.
const GAIN: f32 = 256.0;

impl Pretrained {
    /// `norm(mean + first / GAIN)`, from `[tokens, dim]` to `[examples, dim]`.
    pub(super) fn pool(&self, graph: &mut Graph, x: Tensor) -> Result<Tensor> {
        let (mean, first) = (
            graph.pool(x, Pooling::Mean)?,
            graph.pool(x, Pooling::First)?,
        );
        let shrinking = graph.constant(diagonal(self.dim, GAIN.recip()), self.dim)?;
        let residual = graph.matmul(first, shrinking)?;
        let sum = graph.add(mean, residual)?;
        let norm = LayerNorm::new().epsilon(self.epsilon as f32 / GAIN.powi(2));
        norm.learned(false).apply(graph, "mean.norm", sum)
    }

    /// In MPNet the layer could not attend evenly, as it would get the others' bias by position.
    pub(crate) fn can_take_mean_layer(&self) -> bool {
        self.modern.is_none() && self.family != Family::MpNet && self.layers < Encoder::MOST_LAYERS
    }

    /// Whether it is saved with such a layer. ModernBERT's stock head can read the mean by itself.
    pub(crate) fn has_mean_layer(&self) -> bool {
        self.reads_mean && self.modern.is_none()
    }

    /// The encoder as `transformers` sees it, where the mean is a layer.
    pub(crate) fn as_stock(&self) -> Self {
        match self.has_mean_layer() {
            true => Self {
                layers: self.layers + 1,
                reads_mean: false,
                ..*self
            },
            false => *self,
        }
    }

    /// The tensors that [`Self::as_stock`] adds.
    pub(crate) fn mean_layer(&self) -> Weights {
        let prefix = format!("layers.{}.", self.layers);
        let tensors = self.as_stock().encoder_tensors().into_iter();
        let of_layer = tensors.filter_map(|entry| {
            let values = match entry.ours[0].strip_prefix(&prefix)? {
                "attention.value.weight" => diagonal(self.dim, 1.0),
                "attention.output.weight" => diagonal(self.dim, GAIN),
                // Beside so large an input, the second norm's ε is nothing.
                "attention_norm.weight" => vec![GAIN; self.dim],
                "feed_forward_norm.weight" => vec![1.0; self.dim],
                _ => vec![0.0; entry.shape.iter().product()],
            };
            Some(entry.split(values))
        });
        of_layer.flatten().collect()
    }

    /// Takes [`Self::mean_layer`] out of the weights of [`Self::as_stock`]. If another program has
    /// trained that layer since, it is an ordinary one and stays.
    pub(crate) fn absorb_mean_layer(&mut self, weights: &mut Weights) {
        let layer = self.mean_layer();
        match layer.iter().all(|(name, it)| weights.get(name) == Some(it)) {
            true => weights.retain(|name, _| !layer.contains_key(name)),
            false => *self = self.as_stock(),
        }
    }
}
