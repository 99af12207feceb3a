use super::{GatedFeedForward, LayerNorm, Linear, MultiHeadAttention, setters};
use crate::{
    Activation, Attended, Attention, AttentionInputs, Graph, Implementation, Pooling, Result,
    Tensor,
};

/// Where an [`EncoderLayer`] normalises.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NormPlacement {
    /// `x + f(norm(x))`, which trains more easily from scratch.
    Before,
    /// `norm(x + f(x))`, as in BERT.
    After,
}

/// Multi-head self-attention, then two linear layers. Each of the two parts ends in dropout, and has
/// a residual and a layer norm.
///
/// Its layers are `attention`, `attention_norm`, `feed_forward.up`, `feed_forward.down` and
/// `feed_forward_norm`. If it is [gated](Self::gated), there is also `feed_forward.gate`.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct EncoderLayer {
    settings: Attention,
    feed_forward: usize,
    activation: Activation,
    gated: bool,
    biases: bool,
    dropout: f32,
    dropout_after_attention: bool,
    first_only: bool,
    norm: NormPlacement,
    rms: bool,
    epsilon: f32,
    implementation: Implementation,
    mask: Option<Tensor>,
    bias: Option<Tensor>,
    relative_bias: Option<Tensor>,
}

impl EncoderLayer {
    /// With `feed_forward` columns between the two linear layers, GELU, the norms before, and the
    /// dropout rate of the attention's weights.
    pub fn new(settings: Attention, feed_forward: usize) -> Self {
        Self {
            settings,
            feed_forward,
            activation: Activation::Gelu,
            gated: false,
            biases: true,
            dropout: settings.dropout,
            dropout_after_attention: true,
            first_only: false,
            norm: NormPlacement::Before,
            rms: false,
            epsilon: 1e-5,
            implementation: Implementation::Fused,
            mask: None,
            bias: None,
            relative_bias: None,
        }
    }

    setters! {
        /// The function between the two linear layers.
        activation: Activation,
        /// Whether a [`GatedFeedForward`] takes the place of the two linear layers.
        gated: bool,
        /// Whether its linear layers and layer norms have biases.
        biases: bool,
        /// The rate at the end of each part.
        dropout: f32,
        /// Whether the attention's part ends in dropout too. In DistilBERT it does not.
        dropout_after_attention: bool,
        /// Whether to compute only each sequence's first token, which gives `[examples, width]`.
        first_only: bool,
        /// Where the norms stand.
        norm: NormPlacement,
        /// Whether they are [RMS norms](LayerNorm::rms).
        rms: bool,
        /// The norms' ε.
        epsilon: f32,
        /// [`Implementation::Unfused`] also gives the weights.
        implementation: Implementation,
        /// See [`AttentionInputs::mask`].
        mask: Tensor,
        /// See [`AttentionInputs::bias`].
        bias: Tensor,
        /// See [`AttentionInputs::relative_bias`].
        relative_bias: Tensor,
    }

    /// Keeps the shape `[tokens, width]`.
    pub fn apply(self, graph: &mut Graph, name: &str, x: Tensor) -> Result<Attended> {
        let norm = |graph: &mut Graph, placement, part: &str, x| match placement == self.norm {
            true => (self.norm_layer()).apply(graph, &format!("{name}.{part}_norm"), x),
            false => Ok(x),
        };

        let all = norm(graph, NormPlacement::Before, "attention", x)?;
        let (query, x) = match self.first_only {
            true => {
                let first = graph.pool(x, Pooling::First)?;
                (
                    norm(graph, NormPlacement::Before, "attention", first)?,
                    first,
                )
            }
            false => (all, x),
        };
        let inputs = AttentionInputs {
            mask: self.mask,
            bias: self.bias,
            relative_bias: self.relative_bias,
            ..AttentionInputs::new(query, all, all)
        };
        let dropout = match self.dropout_after_attention {
            true => self.dropout,
            false => 0.0,
        };
        let mut attended = MultiHeadAttention::new(self.settings)
            .implementation(self.implementation)
            .bias(self.biases)
            .dropout(dropout)
            .residual(x)
            .apply(graph, &format!("{name}.attention"), inputs)?;
        let x = norm(graph, NormPlacement::After, "attention", attended.output)?;

        let input = norm(graph, NormPlacement::Before, "feed_forward", x)?;
        let sum = self.feed_forward(graph, &format!("{name}.feed_forward"), input, x)?;
        attended.output = norm(graph, NormPlacement::After, "feed_forward", sum)?;
        Ok(attended)
    }

    fn norm_layer(self) -> LayerNorm {
        let layer = match self.rms {
            true => LayerNorm::rms(),
            false => LayerNorm::new().bias(self.biases),
        };
        layer.epsilon(self.epsilon)
    }

    fn feed_forward(
        self,
        graph: &mut Graph,
        name: &str,
        x: Tensor,
        residual: Tensor,
    ) -> Result<Tensor> {
        if self.gated {
            return GatedFeedForward::new(self.feed_forward)
                .activation(self.activation)
                .bias(self.biases)
                .dropout(self.dropout)
                .residual(residual)
                .apply(graph, name, x);
        }
        let up = Linear::new(self.feed_forward).activation(self.activation);
        let hidden = (up.bias(self.biases)).apply(graph, &format!("{name}.up"), x)?;
        let down = Linear::ending(x.width(), self.biases, self.dropout, Some(residual));
        down.apply(graph, &format!("{name}.down"), hidden)
    }
}
