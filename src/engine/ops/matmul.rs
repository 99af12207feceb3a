//! `c = residual + dropout(activation(a · b + bias))`, whose backward is two more matmuls.

use std::ops::Range;

use super::dropout::drop_row;
use super::tensors;
use crate::Result;
use crate::engine::cpu::math::zip;
use crate::engine::cpu::{Frame, Matrix, MatrixMut, for_blocks, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Activation, Gate, Graph, Op, Tape};
use crate::engine::tensor::{Dim, Shape, Tensor};
use crate::error::ensure;
use crate::kernels::{Epilogue, MatmulKernel, MatmulSize};

/// A linear layer's parameters, and what follows it within the same kernel.
#[derive(Clone, Copy)]
pub(crate) struct Affine {
    /// A parameter `[outputs, inputs]`.
    pub weight: Tensor,
    /// A parameter `[outputs]`.
    pub bias: Option<Tensor>,
    pub activation: Option<Activation>,
    pub dropout: f32,
    pub residual: Option<Tensor>,
}

impl Graph {
    /// `a · b`, block by block if they have blocks.
    pub fn matmul(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.product([(a, false), (b, false)], |_| ())
    }

    /// `a · bᵀ`
    pub fn matmul_transposed(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        self.product([(a, false), (b, true)], |_| ())
    }

    pub(crate) fn affine(&mut self, x: Tensor, layer: Affine) -> Result<Tensor> {
        let site = self.dropout_site(layer.dropout)?;
        self.product([(x, false), (layer.weight, true)], |op| {
            (op.bias, op.activation) = (layer.bias, layer.activation);
            (op.gate.site, op.residual) = (site, layer.residual);
        })
    }

    pub(crate) fn product(
        &mut self,
        operands: Operands,
        finish: impl FnOnce(&mut Matmul),
    ) -> Result<Tensor> {
        let [a, b] = operands.map(|(tensor, transpose)| tensor.shape.transposed_if(transpose));
        ensure!(
            a.blocks == b.blocks && a.columns == b.rows,
            "matmul: {a} cannot be multiplied by {b}"
        );
        let c = self.tensor(Shape {
            columns: b.columns,
            ..a
        });
        let mut op = Matmul::new(operands, c);
        finish(&mut op);
        if let Some(residual) = op.residual {
            ensure!(
                residual.shape == c.shape,
                "matmul: the residual {residual} cannot be added to the result {c}"
            );
        }
        self.push(op)?;
        Ok(c)
    }
}

/// Two tensors, each with whether to transpose it.
type Operands = [(Tensor, bool); 2];

#[derive(Clone, Copy)]
pub(crate) struct Matmul {
    operands: Operands,
    c: Tensor,
    bias: Option<Tensor>,
    activation: Option<Activation>,
    pre_activation: Option<Tensor>,
    gate: Gate,
    residual: Option<Tensor>,
    /// Whether `c` is a parameter's gradient, which is added to.
    accumulate: bool,
    /// A bias's gradient, to which each row of a transposed `a` adds its sum.
    row_sums: Option<Tensor>,
}

impl Matmul {
    fn new(operands: Operands, c: Tensor) -> Self {
        Self {
            operands,
            c,
            bias: None,
            activation: None,
            pre_activation: None,
            gate: Gate::default(),
            residual: None,
            accumulate: false,
            row_sums: None,
        }
    }

    fn size(&self, of: impl Fn(Dim) -> usize) -> MatmulSize {
        let (a, transpose) = self.operands[0];
        let [blocks, rows, columns] = self.c.shape.dims().map(&of);
        MatmulSize {
            blocks,
            rows,
            columns,
            depth: of(a.shape.transposed_if(transpose).columns),
        }
    }
}

/// Adds a product to the gradient of `x`.
fn add_product(
    tape: &mut Tape,
    x: Tensor,
    operands: Operands,
    row_sums: Option<Tensor>,
) -> Result<()> {
    if let Some(gradient) = tape.parameter_gradient(x) {
        tape.graph.push(Matmul {
            accumulate: true,
            row_sums,
            ..Matmul::new(operands, gradient)
        })
    } else if tape.wants(x) {
        let earlier = tape.take(x);
        let sum = tape.graph.product(operands, |op| op.residual = earlier)?;
        tape.add(x, sum)
    } else {
        Ok(())
    }
}

impl Op for Matmul {
    fn name(&self) -> &'static str {
        "matmul"
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![
            self.operands[0].0,
            self.operands[1].0,
            self.bias,
            self.gate.slope_at(),
            self.residual
        ]
    }

    fn outputs(&self) -> Vec<Tensor> {
        tensors![self.c, self.pre_activation, self.row_sums]
    }

    fn factors(&self) -> Vec<Tensor> {
        tensors![self.operands[0].0, self.operands[1].0]
    }

    fn takes_packed(&self) -> Option<Tensor> {
        let [(_, transpose_a), (b, transpose_b)] = self.operands;
        (!transpose_a && transpose_b && !self.accumulate).then_some(b)
    }

    fn formula(&self, name: &dyn Fn(Tensor) -> String) -> String {
        let [a, b] =
            (self.operands).map(|(x, transpose)| name(x) + if transpose { "ᵀ" } else { "" });
        let mut formula = format!("{a}·{b}");
        if let Some(bias) = self.bias {
            formula = format!("{formula} + {}", name(bias));
        }
        if let Some(activation) = self.activation {
            formula = format!("{}({formula})", activation.name());
        }
        if self.gate.site.rate > 0.0 {
            formula = format!("dropout({formula})");
        }
        match self.residual {
            Some(residual) => format!("{} + {formula}", name(residual)),
            None => formula,
        }
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let d_c = tape.upstream(self.c);
        if let Some(residual) = self.residual {
            tape.add(residual, d_c)?;
        }
        self.pre_activation = self.activation.map(|_| tape.graph.tensor(self.c.shape));
        let slope = self.activation.zip(self.pre_activation);
        let d = tape.gated_upstream(self.c, Gate { slope, ..self.gate })?;

        // d_a = d · bᵀ and d_b = aᵀ · d, each transposed if its operand was.
        let [(a, transpose_a), (b, transpose_b)] = self.operands;
        let for_a = match transpose_a {
            false => [(d, false), (b, !transpose_b)],
            true => [(b, transpose_b), (d, true)],
        };
        let for_b = match transpose_b {
            false => [(a, !transpose_a), (d, false)],
            true => [(d, true), (a, transpose_a)],
        };
        let [_, d_bias] = tape.layer_gradients(b, self.bias)?;
        add_product(tape, b, for_b, d_bias)?;
        add_product(tape, a, for_a, None)
    }

    fn absorb(&mut self, y: Tensor, gate: Gate) -> bool {
        let is_plain = self.c == y && y.is_matrix() && self.residual.is_none();
        if is_plain {
            self.gate = gate;
        }
        is_plain
    }

    fn cpu(&self, frame: &mut Frame) {
        let size = self.size(|dim| frame.step.sizes.of(dim));
        let [(a, transpose_a), (b, transpose_b)] = self.operands;
        let (a, packed) = (frame.read(a), frame.packed(b));
        let b = frame.optional(packed.is_none().then_some(b));
        let (bias, residual) = (frame.optional(self.bias), frame.optional(self.residual));
        let slope_at = frame.optional(self.gate.slope_at());
        let mask = frame.step.mask(self.gate.site);

        let c = frame.write(self.c);
        let as_column = |sums: Tensor| sums.reshaped(Shape::fixed(size.rows, 1));
        let [saved, row_sums] = [self.pre_activation, self.row_sums.map(as_column)]
            .map(|output| output.map_or(MatrixMut::unused(c.height()), |it| frame.write(it)));

        // Takes a part of the product from its row and column on, and the same part of `saved`.
        let epilogue = |[top, left]: [usize; 2], mut c: MatrixMut, mut saved: Option<MatrixMut>| {
            let [bias, slope_at, residual] =
                [bias, slope_at, residual].map(|it| Some(it?.columns(left..left + c.width())));
            vectorized!(for local in 0..c.height() {
                let (c, row) = (c.row(local), top + local);
                if let Some(bias) = bias {
                    zip(c, bias.row(0), |c, bias| c + bias);
                }
                if let Some(saved) = &mut saved {
                    saved.row(local).copy_from_slice(c);
                }
                if let Some(activation) = self.activation {
                    activation.apply(c);
                }
                // A product with a gate has a single block.
                drop_row(c, mask, [0, row, left]);
                if let Some((activation, at)) = self.gate.activation().zip(slope_at) {
                    activation.apply_slope(c, at.row(row));
                }
                if let Some(residual) = residual {
                    zip(c, residual.row(row), |c, residual| c + residual);
                }
            })
        };

        let cost = 2 * size.depth + 20;
        for_blocks(
            [c, saved, row_sums],
            cost,
            |[rows, columns], [mut c, mut saved, row_sums]| {
                // A band of rows may reach into several blocks.
                for block in rows.start / size.rows..rows.end.div_ceil(size.rows) {
                    let top = block * size.rows;
                    let (start, end) = (rows.start.max(top), rows.end.min(top + size.rows));
                    let a = block_of(a, block, size.blocks).transposed_if(transpose_a);
                    let a = a.rows(start - top..end - top);
                    let (mut c, mut saved) = (c.take_rows(a.height()), saved.take_rows(a.height()));
                    let finish = &mut |[rows, part]: [Range<usize>; 2], c: MatrixMut| {
                        let corner = [start + rows.start, columns.start + part.start];
                        let saved = (self.pre_activation).map(|_| saved.block([rows, part]));
                        epilogue(corner, c, saved)
                    };
                    if let Some(b) = b {
                        let b = block_of(b, block, size.blocks).transposed_if(transpose_b);
                        c.multiply_then([a, b.columns(columns.clone())], self.accumulate, finish);
                    } else if let Some(packed) = packed {
                        packed.multiply_then(a, columns.start, &mut c, finish);
                    }
                }
                if row_sums.width() > 0 {
                    add_column_sums(row_sums.into_flat(), a, rows);
                }
            },
        );
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let op = *self;
        let epilogue = Epilogue {
            c: gpu.region(op.c),
            bias: gpu.optional(op.bias),
            pre_activation: gpu.optional(op.pre_activation),
            activation: op.activation.or(op.gate.activation()).map(Activation::name),
            slope_at: gpu.optional(op.gate.slope_at()),
            dropout: op.gate.site.rate > 0.0,
            residual: gpu.optional(op.residual),
            row_sums: gpu.optional(op.row_sums),
            accumulate: op.accumulate,
        };
        let kernel = MatmulKernel::new(
            &gpu.kernels.clone(),
            op.operands.map(|(tensor, _)| gpu.region(tensor)),
            op.operands.map(|(_, transpose)| transpose),
            &epilogue,
            op.size(Dim::capacity),
            &mut |len| gpu.scratch(len),
        )?;
        Ok(Box::new(move |step, commands| {
            kernel.record(
                op.size(|dim| step.sizes.of(dim)),
                step.mask(op.gate.site),
                commands,
            )
        }))
    }
}

fn block_of(all: Matrix, block: usize, blocks: usize) -> Matrix {
    let height = all.height() / blocks;
    all.rows(block * height..(block + 1) * height)
}

fn add_column_sums(sums: &mut [f32], matrix: Matrix, columns: Range<usize>) {
    let matrix = matrix.columns(columns);
    vectorized!(for row in 0..matrix.height() {
        zip(sums, matrix.row(row), |sum, value| sum + value);
    })
}
