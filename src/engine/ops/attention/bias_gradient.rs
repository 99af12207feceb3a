//! The gradient of an attention's bias, where those of all its scores are stored.

use crate::Result;
use crate::engine::cpu::Frame;
use crate::engine::cpu::math::zip;
use crate::engine::graph::{Op, Tape};
use crate::engine::ops::scores::{Scoring, table_row};
use crate::engine::tensor::Tensor;

impl Tape<'_> {
    /// Passes on to the bias the gradient of the scores, which has their [shape](Scoring::shape) and
    /// zeros as padding.
    pub(in super::super) fn add_to_bias(
        &mut self,
        scoring: Scoring,
        d_scores: Tensor,
    ) -> Result<()> {
        let Some(bias) = scoring.bias else {
            return Ok(());
        };
        let d_bias = self.graph.tensor(bias.shape);
        self.graph.push(BiasGradient {
            scoring,
            d_scores,
            d_bias,
        })?;
        self.add(bias, d_bias)
    }
}

#[derive(Clone, Copy)]
struct BiasGradient {
    scoring: Scoring,
    d_scores: Tensor,
    d_bias: Tensor,
}

impl Op for BiasGradient {
    fn name(&self) -> &'static str {
        "bias_gradient"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.d_scores]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.d_bias]
    }

    fn cpu(&self, frame: &mut Frame) {
        let (d_scores, mut d_bias) = (frame.read(self.d_scores), frame.write(self.d_bias));
        let (settings, step) = (self.scoring.settings, frame.step);
        let queries = step.sizes.of(self.d_scores.shape.rows);
        let [_, by_sequence, by_head, by_row] =
            (self.scoring.bias_strides(step)).map(|it| it as usize);
        d_bias.clear();
        let (rows, d_bias) = (d_bias.height(), d_bias.into_flat());
        for (sequence, span) in self.scoring.spans(step).into_iter().enumerate() {
            for head in 0..settings.heads {
                let d_bias = &mut d_bias[sequence * by_sequence + head * by_head..];
                for query in 0..span.queries as usize {
                    let terms = d_scores.row((sequence * settings.heads + head) * queries + query);
                    if self.scoring.radius.is_none() {
                        let sums = &mut d_bias[query * by_row..][..by_row];
                        zip(sums, terms, |sum, term| sum + term);
                        continue;
                    }
                    let position = query as isize + settings.diagonal(span);
                    for (distance, term) in (-position..).zip(terms) {
                        d_bias[table_row(distance, rows) * by_row] += term;
                    }
                }
            }
        }
    }
}
