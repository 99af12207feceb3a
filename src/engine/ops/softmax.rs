//! The scaled and masked softmax of unfused attention.

use super::grids::Lanes;
use super::scores::{Query, Scoring};
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::{dot, zip};
use crate::engine::cpu::{Frame, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Op, Tape};
use crate::engine::tensor::Tensor;
use crate::kernels::{Kernel, Strides, shared_struct};

/// Both tensors are `[examples × heads, longest queries, longest keys]`.
#[derive(Clone, Copy)]
pub(super) struct Softmax {
    pub products: Tensor,
    pub weights: Tensor,
    pub scoring: Scoring,
}

shared_struct! {
    struct Params {
        mask: Strides,
        bias: Strides,
        rows: u32,
        columns: u32,
        queries: u32,
        heads: u32,
        lengths: u32,
        scale: f32,
        reach: u32,
        radius: u32,
    }
}

impl Op for Softmax {
    fn name(&self) -> &'static str {
        "softmax"
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.products, self.scoring.mask, self.scoring.bias]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.weights]
    }

    fn formula(&self, name: &dyn Fn(Tensor) -> String) -> String {
        let Scoring {
            settings,
            key_width,
            mask,
            bias,
            radius,
            ..
        } = self.scoring;
        let scale = (settings.scale).map_or(format!(" / √{key_width}"), |it| format!(" × {it}"));
        let at = radius.map_or("", |_| "[key − query]");
        let bias = bias.map_or(String::new(), |it| format!(" + {}{at}", name(it)));
        let mask = mask.map_or(String::new(), |it| format!(" where {}", name(it)));
        format!("softmax({}{scale}{bias}{mask})", name(self.products))
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let op = SoftmaxBackward {
            weights: self.weights,
            d_weights: tape.upstream(self.weights),
            d_products: tape.graph.tensor(self.products.shape),
            scale: self.scoring.scale(),
        };
        tape.graph.push(op)?;
        tape.add(self.products, op.d_products)?;
        if self.scoring.bias.is_some_and(|bias| tape.wants(bias)) {
            let d_scores = tape.graph.tensor(self.products.shape);
            tape.graph.push(SoftmaxBackward {
                d_products: d_scores,
                scale: 1.0,
                ..op
            })?;
            tape.add_to_bias(self.scoring, d_scores)?;
        }
        Ok(())
    }

    fn cpu(&self, frame: &mut Frame) {
        let (products, scorer) = (frame.read(self.products), self.scoring.on_cpu(frame));
        let (heads, scale) = (self.scoring.settings.heads, self.scoring.scale());
        let queries = frame.step.sizes.of(self.products.shape.rows);
        for_rows([frame.write(self.weights)], 120, |rows, [mut weights]| {
            vectorized!(for (local, row) in rows.enumerate() {
                let query = Query {
                    sequence: row / queries / heads,
                    head: row / queries % heads,
                    index: row % queries,
                };
                let weights = weights.row(local);
                zip(weights, products.row(row), |_, product| product * scale);
                scorer.softmax(query, weights);
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let (scoring, shape) = (self.scoring, self.products.shape);
        let lanes = Lanes::for_width(self.products.width());
        let shader = lanes.shader::<Params>(self.name()).table(true);
        let shader = (scoring.settings.specialise(shader, scoring.radius))
            .read("products", gpu.region(self.products))
            .read(
                "mask",
                gpu.optional(scoring.mask).map(|mask| mask.of("u32")),
            )
            .read(
                "bias",
                gpu.optional(scoring.bias).map(|bias| bias.of("f32")),
            )
            .write("weights", gpu.region(self.weights));
        let kernel = Kernel::new(shader);
        Ok(Box::new(move |step, commands| {
            let size = step.sizes.flat(shape);
            let spans = scoring.spans(step).into_iter();
            let lengths: Vec<_> = spans.flat_map(|span| [span.queries, span.keys]).collect();
            let params = Params {
                mask: Scoring::strides(scoring.mask, step),
                bias: scoring.bias_strides(step),
                rows: size[0] as u32,
                columns: size[1] as u32,
                queries: step.sizes.of(shape.rows) as u32,
                heads: scoring.settings.heads as u32,
                lengths: commands.table(&lengths),
                scale: scoring.scale(),
                reach: scoring.settings.window.unwrap_or(0) as u32,
                radius: scoring.radius.unwrap_or(0) as u32,
            };
            commands.dispatch(&kernel, params, lanes.grid(size))
        }))
    }
}

#[derive(Clone, Copy)]
struct SoftmaxBackward {
    weights: Tensor,
    d_weights: Tensor,
    d_products: Tensor,
    scale: f32,
}

shared_struct! {
    struct BackwardParams { rows: u32, columns: u32, scale: f32 }
}

impl Op for SoftmaxBackward {
    fn name(&self) -> &'static str {
        "softmax_backward"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.weights, self.d_weights]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.d_products]
    }

    fn cpu(&self, frame: &mut Frame) {
        let (weights, d_weights) = (frame.read(self.weights), frame.read(self.d_weights));
        for_rows(
            [frame.write(self.d_products)],
            40,
            |rows, [mut d_products]| {
                vectorized!(for (local, row) in rows.enumerate() {
                    let d_products = d_products.row(local);
                    d_products.copy_from_slice(d_weights.row(row));
                    softmax_backward(d_products, weights.row(row), self.scale);
                })
            },
        );
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let lanes = Lanes::for_width(self.weights.width());
        let shader = (lanes.shader::<BackwardParams>(self.name()))
            .read("weights", gpu.region(self.weights))
            .read("d_weights", gpu.region(self.d_weights))
            .write("d_products", gpu.region(self.d_products));
        let (kernel, shape, scale) = (Kernel::new(shader), self.weights.shape, self.scale);
        Ok(Box::new(move |step, commands| {
            let size = step.sizes.flat(shape);
            let [rows, columns] = size.map(|size| size as u32);
            commands.dispatch(
                &kernel,
                BackwardParams {
                    rows,
                    columns,
                    scale,
                },
                lanes.grid(size),
            )
        }))
    }
}

/// Turns the gradients of a row's weights into those of the products that were scaled by `scale`.
#[inline(always)]
pub(super) fn softmax_backward(gradients: &mut [f32], weights: &[f32], scale: f32) {
    let delta = dot(weights, gradients);
    zip(gradients, weights, |d_weight, weight| {
        scale * (d_weight - delta) * weight
    });
}
