//! Attention in a graph: its shapes, and the choice between one fused op and several plain ones.

mod bias_gradient;
mod cpu;
mod fused;
mod inputs;
mod one_query;
mod rotary;

use super::Affine;
use super::heads::Heads;
use super::scores::Scoring;
use super::softmax::Softmax;
use crate::engine::graph::Graph;
use crate::engine::tensor::{Dim, Shape, Tensor};
use crate::error::ensure;
use crate::{Attention, Error, Result};
pub use inputs::AttentionInputs;
use one_query::OneQuery;

/// Which kernels compute an attention. They agree, dropout included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "classifier", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "classifier", serde(rename_all = "snake_case"))]
pub enum Implementation {
    /// One kernel that never stores the weights. Heads wider than 256 are computed unfused.
    #[default]
    Fused,
    /// Split heads, matmul, softmax, matmul and combine heads. It stores the weights, so they can be read.
    Unfused,
}

/// What an attention gives.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Attended {
    /// A row for each query.
    pub output: Tensor,
    /// From [`Implementation::Unfused`], the weights that were applied, after dropout:
    /// `[examples, heads, queries, keys]`, padded with zeros to the batch's longest sequences.
    /// [Keep](Graph::keep) them to read them.
    pub weights: Option<Tensor>,
}

impl Graph {
    /// Attention with no projections: `[queries, heads × value width]`.
    pub fn attention(
        &mut self,
        inputs: impl Into<AttentionInputs>,
        settings: Attention,
        implementation: Implementation,
    ) -> Result<Attended> {
        let inputs = self.with_a_query_each(inputs.into())?;
        let AttentionInputs {
            query, key, value, ..
        } = inputs;
        let widths = [query, key, value].map(Tensor::width);
        let (scoring, value_width) = self.scoring(inputs, settings, widths)?;
        match implementation.is_fused_at(scoring.key_width.max(value_width)) {
            true => self.fused_attention(vec![query, key, value], scoring, value_width),
            false => self.unfused_attention([query, key, value], scoring, value_width),
        }
    }

    /// Fused attention on `sources` whose columns, side by side, are queries, keys and values of
    /// `widths`. `inputs` are what they were projected from.
    pub(crate) fn attention_on_joined(
        &mut self,
        sources: Vec<Tensor>,
        widths: [usize; 3],
        inputs: AttentionInputs,
        settings: Attention,
    ) -> Result<Attended> {
        let (scoring, value_width) = self.scoring(inputs, settings, widths)?;
        self.fused_attention(sources, scoring, value_width)
    }

    /// Fused attention of `query` on the keys and values that `layers` make, side by side, of
    /// `inputs.key`.
    pub(crate) fn attention_through(
        &mut self,
        query: Tensor,
        layers: Affine,
        widths: [usize; 3],
        inputs: AttentionInputs,
        settings: Attention,
    ) -> Result<Attended> {
        let (scoring, value_width) = self.scoring(inputs, settings, widths)?;
        let joined = self.affine(inputs.key, layers)?;
        let attended = self.fused_attention(vec![query, joined], scoring, value_width)?;
        if OneQuery::suits(&scoring, inputs.key, joined) {
            let tensors = [query, inputs.key, layers.weight, attended.output];
            let shortcut = OneQuery::new(self, scoring, tensors, layers.bias);
            self.shorten_on_cpu(2, shortcut);
        }
        Ok(attended)
    }

    /// Checks all shapes, and also returns the width of a head of values.
    fn scoring(
        &mut self,
        inputs: AttentionInputs,
        settings: Attention,
        widths: [usize; 3],
    ) -> Result<(Scoring, usize)> {
        let AttentionInputs {
            query,
            key,
            value,
            mask,
            ..
        } = inputs;
        let Attention {
            heads, kv_heads, ..
        } = settings;
        settings.check()?;
        let longest = [longest("queries", query)?, longest("keys", key)?];
        ensure!(
            value.is_matrix() && value.shape.rows == key.shape.rows,
            "attention: the keys {key} and the values {value} must have the same rows"
        );
        for (width, heads) in widths.into_iter().zip([heads, kv_heads, kv_heads]) {
            ensure!(
                width > 0 && width % heads == 0,
                "attention: a width of {width} cannot be split evenly into {heads} heads"
            );
        }
        let (query_width, key_width) = (widths[0] / heads, widths[1] / kv_heads);
        ensure!(
            query_width == key_width,
            "attention: the heads of the queries are {query_width} wide, and those of the keys {key_width}"
        );

        inputs.check_masks_and_biases(heads, longest)?;
        ensure!(
            !mask.map_or(Ok(false), |mask| self.needs_gradient(mask))?,
            "attention: the mask has no gradient, so it cannot be watched or depend on a parameter"
        );
        let scoring = Scoring {
            settings,
            key_width,
            query_rows: query.shape.rows,
            key_rows: key.shape.rows,
            mask,
            bias: inputs.bias.or(inputs.relative_bias),
            radius: (inputs.relative_bias).map(|table| table.shape.rows.times / 2),
            site: self.dropout_site(settings.dropout)?,
        };
        Ok((scoring, widths[2] / kv_heads))
    }

    fn unfused_attention(
        &mut self,
        operands: [Tensor; 3],
        scoring: Scoring,
        value_width: usize,
    ) -> Result<Attended> {
        let heads = scoring.settings.heads;
        let operands = self.rotate(operands.into(), &scoring)?;
        let mut split = |joined: Tensor, width| {
            let split = self.tensor(Shape {
                blocks: self.examples().times(heads),
                rows: longest("rows", joined)?,
                columns: Dim::fixed(width),
            });
            let splits = true;
            self.push(Heads {
                joined,
                split,
                splits,
            })
            .map(|()| split)
        };
        let query = split(operands[0], scoring.key_width)?;
        let key = split(operands[1], scoring.key_width)?;
        let value = split(operands[2], value_width)?;

        let products = self.matmul_transposed(query, key)?;
        let weights = self.tensor(products.shape);
        self.push(Softmax {
            products,
            weights,
            scoring,
        })?;
        self.attention_weights.push(weights);
        let weights = self.gate(weights, scoring.site.into())?;
        let mixed = self.matmul(weights, value)?;

        let output = self.tensor(Shape::matrix(scoring.query_rows, heads * value_width));
        self.push(Heads {
            joined: output,
            split: mixed,
            splits: false,
        })?;
        let weights = Some(weights);
        Ok(Attended { output, weights })
    }
}

impl Implementation {
    pub(crate) fn is_fused_at(self, head_width: usize) -> bool {
        self == Self::Fused && head_width <= Attention::WIDEST_FUSED_HEAD
    }
}

/// The most rows of `x` that one example has.
fn longest(name: &str, x: Tensor) -> Result<Dim> {
    let wrong = || {
        format!(
            "attention: the {name} must be [tokens, width] or [examples, width], but they are {x}"
        )
    };
    let longest = x.shape.rows.longest().filter(|_| x.is_matrix());
    longest.ok_or_else(|| Error::Invalid(wrong()))
}
