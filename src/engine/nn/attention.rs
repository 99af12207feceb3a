use super::{LayerNorm, Linear, setters};
use crate::engine::ops::Affine;
use crate::engine::tensor::Shape;
use crate::{Attended, Attention, AttentionInputs, Graph, Implementation, Init, Result, Tensor};

/// The linear layers `query`, `key` and `value`, and the attention on them.
struct Projected {
    widths: [usize; 3],
    bias: bool,
    settings: Attention,
    implementation: Implementation,
}

impl Projected {
    fn apply(&self, graph: &mut Graph, name: &str, inputs: AttentionInputs) -> Result<Attended> {
        self.settings.check()?;
        let inputs = graph.with_a_query_each(inputs)?;
        let widest_head = self.widths[1].max(self.widths[2]) / self.settings.kv_heads;
        if !self.implementation.is_fused_at(widest_head) {
            let projected = self.separately(graph, name, inputs)?;
            return graph.attention(projected, self.settings, self.implementation);
        }
        // Neighbours with the same input become one matmul, and the kernel reads its columns.
        let from = [inputs.query, inputs.key, inputs.value];
        if inputs.query != inputs.key && inputs.key == inputs.value {
            let query = self.project(graph, name, &[0], inputs.query)?;
            let layers = self.layers(graph, name, &[1, 2], inputs.key)?;
            return graph.attention_through(query, layers, self.widths, inputs, self.settings);
        }
        let sources = [0, 1, 2].chunk_by(|a, b| from[*a] == from[*b]);
        let sources = sources.map(|parts| self.project(graph, name, parts, from[parts[0]]));
        let sources = sources.collect::<Result<_>>()?;
        graph.attention_on_joined(sources, self.widths, inputs, self.settings)
    }

    fn separately(
        &self,
        graph: &mut Graph,
        name: &str,
        inputs: AttentionInputs,
    ) -> Result<AttentionInputs> {
        Ok(AttentionInputs {
            query: self.project(graph, name, &[0], inputs.query)?,
            key: self.project(graph, name, &[1], inputs.key)?,
            value: self.project(graph, name, &[2], inputs.value)?,
            ..inputs
        })
    }

    fn project(&self, graph: &mut Graph, name: &str, parts: &[usize], x: Tensor) -> Result<Tensor> {
        let layers = self.layers(graph, name, parts, x)?;
        graph.affine(x, layers)
    }

    fn layers(&self, graph: &mut Graph, name: &str, parts: &[usize], x: Tensor) -> Result<Affine> {
        let layer = |part: &usize| {
            (
                format!("{name}.{}", ["query", "key", "value"][*part]),
                self.widths[*part],
            )
        };
        let layers: Vec<_> = parts.iter().map(layer).collect();
        Linear::new(0).bias(self.bias).joined(graph, &layers, x)
    }
}

/// One head: the bias-free projections `query`, `key` and `value`, then attention.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct SelfAttention {
    key_width: usize,
    value_width: usize,
    implementation: Implementation,
}

impl SelfAttention {
    /// Queries and keys are `key_width` wide, and values and outputs `value_width`.
    pub fn new(key_width: usize, value_width: usize) -> Self {
        Self {
            key_width,
            value_width,
            implementation: Implementation::Fused,
        }
    }

    setters! {
        /// [`Implementation::Unfused`] also gives the weights.
        implementation: Implementation,
    }

    /// From `[tokens, width]` to `[tokens, value_width]`.
    pub fn apply(
        self,
        graph: &mut Graph,
        name: &str,
        x: impl Into<AttentionInputs>,
    ) -> Result<Attended> {
        let projected = Projected {
            widths: [self.key_width, self.key_width, self.value_width],
            bias: false,
            settings: Attention::new(1),
            implementation: self.implementation,
        };
        projected.apply(graph, name, x.into())
    }
}

/// The linear layers `query`, `key` and `value`, attention on slices of their columns, and a linear
/// layer `output`. All are as wide as the query input, but for shared key/value heads.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct MultiHeadAttention {
    settings: Attention,
    implementation: Implementation,
    bias: bool,
    dropout: f32,
    residual: Option<Tensor>,
}

impl MultiHeadAttention {
    /// The number of heads must divide the width.
    pub fn new(settings: Attention) -> Self {
        Self {
            settings,
            implementation: Implementation::Fused,
            bias: true,
            dropout: 0.0,
            residual: None,
        }
    }

    setters! {
        /// [`Implementation::Unfused`] also gives the weights.
        implementation: Implementation,
        /// Whether the four layers have biases, as they do at first.
        bias: bool,
        /// Drops this share of the outputs in training. [`Attention::dropout`] is that of the weights.
        dropout: f32,
        /// Adds a tensor last.
        residual: Tensor,
    }

    /// Gives the shape of the query input. Pass one tensor for self-attention. A parameter `[width]`
    /// as the query pools each sequence, and gives `[examples, width]`.
    pub fn apply(
        self,
        graph: &mut Graph,
        name: &str,
        inputs: impl Into<AttentionInputs>,
    ) -> Result<Attended> {
        let inputs = inputs.into();
        self.settings.check()?;
        let width = inputs.query.width();
        let kv_width = (width / self.settings.heads).max(1) * self.settings.kv_heads;
        let projected = Projected {
            widths: [width, kv_width, kv_width],
            bias: self.bias,
            settings: self.settings,
            implementation: self.implementation,
        };
        let mut attended = projected.apply(graph, name, inputs)?;
        let output = Linear::ending(width, self.bias, self.dropout, self.residual);
        attended.output = output.apply(graph, &format!("{name}.output"), attended.output)?;
        Ok(attended)
    }
}

/// One head of width `hidden` between the linear layers `query`, `key`, `value` and `output`. The
/// input is added to the result, which is normalised without a weight or a bias.
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct SelfAttentionBlock {
    hidden: Option<usize>,
    learned_scale: bool,
    implementation: Implementation,
}

impl SelfAttentionBlock {
    /// With a head of half the input's width, and the scale `1/√hidden`.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// The head's width.
        hidden: usize,
        /// Whether the scale is a parameter `scale`, which starts at `1/√hidden`.
        learned_scale: bool,
        /// [`Implementation::Unfused`] also gives the weights.
        implementation: Implementation,
    }

    /// Keeps the shape `[tokens, width]`.
    pub fn apply(
        self,
        graph: &mut Graph,
        name: &str,
        x: impl Into<AttentionInputs>,
    ) -> Result<Attended> {
        let inputs = graph.with_a_query_each(x.into())?;
        let x = inputs.query;
        let hidden = self.hidden.unwrap_or((x.width() / 2).max(1));
        let projected = Projected {
            widths: [hidden; 3],
            bias: true,
            settings: Attention::new(1),
            implementation: self.implementation,
        };
        let mut attended = if self.learned_scale {
            let start = Init::Constant(projected.settings.scale_for(hidden));
            let scale = graph.parameter(&format!("{name}.scale"), &[1], start)?;
            let mut inputs = projected.separately(graph, name, inputs)?;
            // The queries as one long column, times a 1 × 1 matrix.
            let shape = inputs.query.shape;
            let column = inputs
                .query
                .reshaped(Shape::matrix(shape.rows.times(hidden), 1));
            inputs.query = graph.matmul(column, scale)?.reshaped(shape);
            graph.attention(inputs, projected.settings.scale(1.0), self.implementation)?
        } else {
            projected.apply(graph, name, inputs)?
        };
        let output = Linear::new(x.width()).residual(x);
        let sum = output.apply(graph, &format!("{name}.output"), attended.output)?;
        attended.output = LayerNorm::new().learned(false).apply(graph, name, sum)?;
        Ok(attended)
    }
}
