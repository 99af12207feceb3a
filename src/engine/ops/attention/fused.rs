//! Fused attention as an op, forward or backward.

use super::{Attended, cpu};
use crate::Result;
use crate::engine::cpu::{Frame, Matrix, MatrixMut};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Graph, Op, Tape};
use crate::engine::ops::scores::Scoring;
use crate::engine::ops::tensors;
use crate::engine::tensor::{Dim, Shape, Tensor};
use crate::kernels::attention::bias_gradient::BiasGradientKernel;
use crate::kernels::attention::passes::Bias;
use crate::kernels::{AttentionKernel, Live, Operand, Operands, Problem};

impl Graph {
    pub(super) fn fused_attention(
        &mut self,
        sources: Vec<Tensor>,
        scoring: Scoring,
        value_width: usize,
    ) -> Result<Attended> {
        let heads = scoring.settings.heads;
        let sources = self.rotate(sources, &scoring)?;
        let output = self.tensor(Shape::matrix(scoring.query_rows, heads * value_width));
        let op = Fused {
            forward: Arrays { sources, output },
            gradients: None,
            d_bias: None,
            stats: self.tensor(Shape::matrix(scoring.query_rows, 4 * heads)),
            scoring,
            value_width,
        };
        self.push(op)?;
        let weights = None;
        Ok(Attended { output, weights })
    }
}

/// An attention's arrays, or their gradients.
#[derive(Clone)]
struct Arrays {
    /// One to three tensors whose columns, side by side, are the queries, the keys and the values.
    sources: Vec<Tensor>,
    output: Tensor,
}

#[derive(Clone)]
struct Fused {
    forward: Arrays,
    /// These make it the backward.
    gradients: Option<Arrays>,
    d_bias: Option<Tensor>,
    stats: Tensor,
    scoring: Scoring,
    value_width: usize,
}

impl Fused {
    /// For queries, keys and values: which source holds them, from which column, and their width.
    fn columns(&self) -> [(usize, usize, usize); 3] {
        let (settings, key_width) = (self.scoring.settings, self.scoring.key_width);
        let widths = [
            settings.heads * key_width,
            settings.kv_heads * key_width,
            settings.kv_heads * self.value_width,
        ];
        let (mut source, mut first) = (0, 0);
        widths.map(|width| {
            if first == self.forward.sources[source].width() {
                (source, first) = (source + 1, 0);
            }
            first += width;
            (source, first - width, width)
        })
    }

    fn operands(&self, arrays: &Arrays, gpu: &Binder) -> Operands {
        let operand = |tensor: Tensor, first: usize, head_width: usize| {
            let strides = [first, 0, head_width, tensor.width()];
            Operand {
                region: gpu.region(tensor).in_quads_if(self.moves_quads()),
                strides: strides.map(|stride| stride as u32),
            }
        };
        let [query, key, value] = self.columns();
        [
            operand(arrays.sources[query.0], query.1, self.scoring.key_width),
            operand(arrays.sources[key.0], key.1, self.scoring.key_width),
            operand(arrays.sources[value.0], value.1, self.value_width),
            operand(arrays.output, 0, self.value_width),
        ]
    }
}

impl Op for Fused {
    fn name(&self) -> &'static str {
        if self.gradients.is_some() {
            "attention_backward"
        } else {
            "attention"
        }
    }

    fn inputs(&self) -> Vec<Tensor> {
        [
            tensors![self.scoring.mask, self.scoring.bias],
            self.factors(),
        ]
        .concat()
    }

    fn factors(&self) -> Vec<Tensor> {
        let saved = (self.gradients.iter()).flat_map(|of| [self.forward.output, of.output]);
        self.forward.sources.iter().copied().chain(saved).collect()
    }

    /// All operands must agree on this, since they may share a binding.
    fn moves_quads(&self) -> bool {
        (self.scoring.key_width | self.value_width).is_multiple_of(4)
    }

    fn outputs(&self) -> Vec<Tensor> {
        match &self.gradients {
            None => vec![self.forward.output, self.stats],
            Some(of) => [tensors![self.stats, self.d_bias], of.sources.clone()].concat(),
        }
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let sources = &self.forward.sources;
        let gradients = Arrays {
            sources: sources
                .iter()
                .map(|source| tape.graph.tensor(source.shape))
                .collect(),
            output: tape.upstream(self.forward.output),
        };
        let bias = self.scoring.bias.filter(|bias| tape.wants(*bias));
        let d_bias = bias.map(|bias| tape.graph.tensor(bias.shape));
        tape.graph.push(Self {
            gradients: Some(gradients.clone()),
            d_bias,
            ..self.clone()
        })?;
        let mut pairs = (sources.iter().zip(gradients.sources)).chain(bias.iter().zip(d_bias));
        pairs.try_for_each(|(source, gradient)| tape.add(*source, gradient))
    }

    fn cpu(&self, frame: &mut Frame) {
        let read = |(source, first, width): (usize, usize, usize)| -> Matrix {
            frame
                .read(self.forward.sources[source])
                .columns(first..first + width)
        };
        let [query, key, value] = self.columns().map(read);
        let problem = cpu::Problem {
            scorer: self.scoring.on_cpu(frame),
            key_width: self.scoring.key_width,
            value_width: self.value_width,
            scale: self.scoring.scale(),
            query,
            key,
            value,
        };
        let stats = frame.write(self.stats);
        let Some(gradients) = &self.gradients else {
            return problem.forward(frame.write(self.forward.output), stats);
        };
        let mut sources: Vec<MatrixMut> = gradients
            .sources
            .iter()
            .map(|it| frame.write(*it))
            .collect();
        let saved = cpu::Saved {
            output: frame.read(self.forward.output),
            d_output: frame.read(gradients.output),
            stats: stats.into_matrix(),
        };
        let gradients =
            (self.columns()).map(|(source, _, width)| sources[source].take_columns(width));
        let mut d_bias = self.d_bias.map(|it| frame.write(it));
        problem.backward(
            saved,
            gradients,
            d_bias.take_if(|_| self.scoring.radius.is_some()),
        );
        if let Some(d_bias) = d_bias {
            problem.bias_gradient(saved, self.scoring.bias_strides(frame.step), d_bias);
        }
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let scoring = self.scoring;
        let problem = Problem {
            settings: scoring.settings,
            key_width: scoring.key_width,
            value_width: self.value_width,
            padded: None,
            operands: self.operands(&self.forward, gpu),
            stats: gpu.region(self.stats),
            mask: gpu.optional(scoring.mask),
            bias: gpu.optional(scoring.bias).map(|region| Bias {
                region,
                radius: scoring.radius,
            }),
        };
        let gradients = self
            .gradients
            .as_ref()
            .map(|arrays| self.operands(arrays, gpu));
        let kernel = AttentionKernel::new(&gpu.kernels, &problem, gradients.as_ref());
        let Shape { rows, columns, .. } = scoring.shape(Dim::fixed(1));
        let for_bias = self.d_bias.zip(gradients).map(|(d_bias, gradients)| {
            let (kernels, d_bias) = (gpu.kernels.clone(), gpu.region(d_bias));
            let (room, scratch) = ([rows, columns].map(Dim::capacity), &mut |len| {
                gpu.scratch(len)
            });
            BiasGradientKernel::new(&kernels, &problem, &gradients, d_bias, room, scratch)
        });
        let for_bias = for_bias.transpose()?;
        Ok(Box::new(move |step, commands| {
            let live = Live {
                spans: &scoring.spans(step),
                mask_strides: Scoring::strides(scoring.mask, step),
                bias_strides: scoring.bias_strides(step),
                dropout: step.mask(scoring.site),
            };
            kernel.record(&live, commands)?;
            let size = [rows, columns].map(|dim| step.sizes.of(dim));
            (for_bias.iter()).try_for_each(|it| it.record(&live, live.bias_strides, size, commands))
        }))
    }
}
