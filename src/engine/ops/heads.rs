//! Moves between packed rows with their heads side by side, and a padded matrix for each head.
//! Each direction is the other's backward.

use super::grids::{THREADS, quad_grid};
use crate::Result;
use crate::engine::cpu::Frame;
use crate::engine::cpu::math::zip;
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Op, Tape};
use crate::engine::tensor::Tensor;
use crate::kernels::{Kernel, Shader, shared_struct};

#[derive(Clone, Copy)]
pub(super) struct Heads {
    /// `[rows, heads / sharers × width]`
    pub joined: Tensor,
    /// `[examples × heads, longest, width]`
    pub split: Tensor,
    /// From `joined` to `split`, or else back.
    pub splits: bool,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, heads: u32, sharers: u32, longest: u32, table: u32 }
}

impl Heads {
    /// The heads of `split`, and how many of them in a row stand for one of `joined`.
    fn counts(&self) -> (usize, usize) {
        let heads = self.split.shape.blocks.times;
        (heads, heads * self.split.width() / self.joined.width())
    }

    /// The input and the output.
    fn ends(&self) -> (Tensor, Tensor) {
        match self.splits {
            true => (self.joined, self.split),
            false => (self.split, self.joined),
        }
    }
}

impl Op for Heads {
    fn name(&self) -> &'static str {
        if self.splits {
            "split_heads"
        } else {
            "combine_heads"
        }
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.ends().0]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.ends().1]
    }

    fn moves_quads(&self) -> bool {
        self.split.width().is_multiple_of(4)
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let (x, y) = self.ends();
        let (d_x, d_y) = (tape.graph.tensor(x.shape), tape.upstream(y));
        let (joined, split) = if self.splits { (d_x, d_y) } else { (d_y, d_x) };
        let splits = !self.splits;
        tape.graph.push(Self {
            joined,
            split,
            splits,
        })?;
        tape.add(x, d_x)
    }

    fn cpu(&self, frame: &mut Frame) {
        let (x, mut y) = (frame.read(self.ends().0), frame.write(self.ends().1));
        let ((heads, sharers), width) = (self.counts(), self.split.width());
        let longest = frame.step.sizes.of(self.split.shape.rows);
        y.clear();
        for (example, rows) in frame
            .step
            .rows_by_example(self.joined.shape.rows)
            .enumerate()
        {
            for head in 0..heads {
                let columns = head / sharers * width..(head / sharers + 1) * width;
                for (padded, row) in ((example * heads + head) * longest..).zip(rows.clone()) {
                    match self.splits {
                        true => y.row(padded).copy_from_slice(&x.row(row)[columns.clone()]),
                        false => zip(&mut y.row(row)[columns.clone()], x.row(padded), |y, x| {
                            y + x
                        }),
                    }
                }
            }
        }
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let (op, (heads, sharers), columns) = (*self, self.counts(), self.split.width());
        let [joined, split] =
            [op.joined, op.split].map(|it| gpu.region(it).in_quads_if(op.moves_quads()));
        let shader = Shader::new::<Params>(self.name(), THREADS).table(true);
        let kernel = Kernel::new(match op.splits {
            true => shader.read("joined", joined).write("split", split),
            false => shader.read("split", split).write("joined", joined),
        });
        Ok(Box::new(move |step, commands| {
            let by_example = step.rows_by_example(op.joined.shape.rows);
            let table: Vec<u32> = match op.splits {
                true => [0]
                    .into_iter()
                    .chain(by_example.map(|rows| rows.end as u32))
                    .collect(),
                false => ((0..).zip(by_example))
                    .flat_map(|(example, rows)| {
                        (0..rows.len() as u32).flat_map(move |at| [example, at])
                    })
                    .collect(),
            };
            let rows = step.sizes.len(op.ends().1.shape) / columns;
            let params = Params {
                rows: rows as u32,
                columns: columns as u32,
                heads: heads as u32,
                sharers: sharers as u32,
                longest: step.sizes.of(op.split.shape.rows) as u32,
                table: commands.table(&table),
            };
            commands.dispatch(&kernel, params, quad_grid([rows, columns], sharers))
        }))
    }
}
