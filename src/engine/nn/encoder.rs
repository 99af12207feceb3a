use super::{LayerNorm, Linear, MultiHeadAttention, setters};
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
/// `feed_forward_norm`.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct EncoderLayer {
    settings: Attention,
    feed_forward: usize,
    activation: Activation,
    dropout: f32,
    dropout_after_attention: bool,
    first_only: bool,
    norm: NormPlacement,
    epsilon: f32,
    implementation: Implementation,
    mask: Option<Tensor>,
    bias: Option<Tensor>,
}

impl EncoderLayer {
    /// With `feed_forward` columns between the two linear layers, GELU, the norms before, and the
    /// dropout rate of the attention's weights.
    pub fn new(settings: Attention, feed_forward: usize) -> Self {
        Self {
            settings,
            feed_forward,
            activation: Activation::Gelu,
            dropout: settings.dropout,
            dropout_after_attention: true,
            first_only: false,
            norm: NormPlacement::Before,
            epsilon: 1e-5,
            implementation: Implementation::Fused,
            mask: None,
            bias: None,
        }
    }

    setters! {
        /// The function between the two linear layers.
        activation: Activation,
        /// The rate at the end of each part.
        dropout: f32,
        /// Whether the attention's part ends in dropout too. In DistilBERT it does not.
        dropout_after_attention: bool,
        /// Whether to compute only each sequence's first token, which gives `[examples, width]`.
        first_only: bool,
        /// Where the norms stand.
        norm: NormPlacement,
        /// The norms' ε.
        epsilon: f32,
        /// [`Implementation::Unfused`] also gives the weights.
        implementation: Implementation,
        /// See [`AttentionInputs::mask`].
        mask: Tensor,
        /// See [`AttentionInputs::bias`].
        bias: Tensor,
    }

    /// Keeps the shape `[tokens, width]`.
    pub fn apply(self, graph: &mut Graph, name: &str, x: Tensor) -> Result<Attended> {
        let norm = |graph: &mut Graph, placement, part: &str, x| match placement == self.norm {
            true => (LayerNorm::new().epsilon(self.epsilon)).apply(
                graph,
                &format!("{name}.{part}_norm"),
                x,
            ),
            false => Ok(x),
        };
        let last_layer = |x: Tensor| Linear::new(x.width()).dropout(self.dropout).residual(x);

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
            ..AttentionInputs::new(query, all, all)
        };
        let output = match self.dropout_after_attention {
            true => last_layer(x),
            false => last_layer(x).dropout(0.0),
        };
        let attention = MultiHeadAttention::new(self.settings).implementation(self.implementation);
        let mut attended =
            attention.apply_with(graph, &format!("{name}.attention"), inputs, output)?;
        let x = norm(graph, NormPlacement::After, "attention", attended.output)?;

        let input = norm(graph, NormPlacement::Before, "feed_forward", x)?;
        let up = Linear::new(self.feed_forward).activation(self.activation);
        let hidden = up.apply(graph, &format!("{name}.feed_forward.up"), input)?;
        let sum = last_layer(x).apply(graph, &format!("{name}.feed_forward.down"), hidden)?;
        attended.output = norm(graph, NormPlacement::After, "feed_forward", sum)?;
        Ok(attended)
    }
}
