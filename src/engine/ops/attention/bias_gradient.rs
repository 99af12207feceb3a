//! The gradient of an attention's bias, where those of all its scores are stored.

use crate::Result;
use crate::engine::cpu::Frame;
use crate::engine::cpu::math::zip;
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Op, Tape};
use crate::engine::ops::grids::{THREADS, quad_grid};
use crate::engine::ops::scores::{Scoring, table_row};
use crate::engine::tensor::{Count, Tensor};
use crate::kernels::attention::bias_gradient::DiagonalSums;
use crate::kernels::{Kernel, Shader, shared_struct};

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

shared_struct! {
    struct Params { rows: u32, columns: u32, queries: u32, sequences: u32, heads: u32, bias_sequences: u32, bias_heads: u32 }
}

impl BiasGradient {
    fn pairwise_on_gpu(self, gpu: &Binder) -> Recorder {
        let shader = Shader::new::<Params>(self.name(), THREADS)
            .read("d_scores", gpu.region(self.d_scores))
            .write("d_bias", gpu.region(self.d_bias));
        let (kernel, shape) = (Kernel::new(shader), self.d_bias.shape);
        Box::new(move |step, commands| {
            let heads = self.scoring.settings.heads;
            let (size, blocks) = (
                step.sizes.flat(shape),
                step.sizes.of(self.d_scores.shape.blocks),
            );
            let is_shared = shape.blocks.count == Count::One;
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                queries: step.sizes.of(shape.rows) as u32,
                sequences: (blocks / heads) as u32,
                heads: heads as u32,
                bias_sequences: if is_shared {
                    1
                } else {
                    (blocks / heads) as u32
                },
                bias_heads: shape.blocks.times as u32,
            };
            let turns = 2 * blocks / step.sizes.of(shape.blocks);
            commands.dispatch(&kernel, params, quad_grid(size, turns))
        })
    }

    fn relative_on_gpu(self, gpu: &Binder, radius: usize) -> Recorder {
        let (settings, shape) = (self.scoring.settings, self.d_scores.shape);
        let [terms, sums] = [self.d_scores, self.d_bias].map(|it| gpu.region(it));
        let kernel = DiagonalSums::new(terms, sums, settings.heads, radius, |it| it.table(true));
        Box::new(move |step, commands| {
            let spans = self.scoring.spans(step);
            let diagonals = Vec::from_iter(spans.iter().map(|it| settings.diagonal(*it) as u32));
            let size = [
                spans.len(),
                step.sizes.of(shape.rows),
                step.sizes.of(shape.columns),
            ];
            let (strides, diagonals) =
                (self.scoring.bias_strides(step), commands.table(&diagonals));
            kernel.record(size, diagonals, strides, commands)
        })
    }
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

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        Ok(match self.scoring.radius {
            Some(radius) => self.relative_on_gpu(gpu, radius),
            None => self.pairwise_on_gpu(gpu),
        })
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
