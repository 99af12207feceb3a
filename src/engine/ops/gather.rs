//! Weighted sums of chosen rows: embedding, broadcasts and pooling, and the backward of each.

use super::grids::{THREADS, quad_grid};
use super::selection::{Selection, Sparse};
use super::tensors;
use crate::engine::cpu::{Frame, add_rows, for_bands, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Graph, Op, Tape};
use crate::engine::tensor::{Count, Dim, Ids, Shape, Step, Tensor};
use crate::error::ensure;
use crate::kernels::{Kernel, Shader, shared_struct};
use crate::{Error, Result};

impl Graph {
    /// For each token, the row of `table` that its id names: `[tokens, width]`.
    pub fn lookup(&mut self, table: Tensor, ids: Ids) -> Result<Tensor> {
        self.lookup_in_shard(table, ids, [0, table.shape.rows.capacity()], None)
    }

    /// Adds to `sum` what the ids find in `table`, which holds the rows from `first` on of one that
    /// has `all`.
    pub(crate) fn lookup_in_shard(
        &mut self,
        table: Tensor,
        ids: Ids,
        [first, all]: [usize; 2],
        sum: Option<Tensor>,
    ) -> Result<Tensor> {
        self.check_ids(ids)?;
        ensure!(
            table.is_matrix() && table.shape.rows.count == Count::One,
            "lookup: the table must be a parameter or a constant, but it is {table}"
        );
        let tokens = Count::Tokens(ids.sequences).into();
        let end = first + table.shape.rows.capacity();
        let rows = self.gather(
            table,
            Selection::Bags {
                ids,
                first,
                end,
                all,
            },
            tokens,
            sum,
        )?;
        self.note_lookup(table, ids);
        Ok(rows)
    }

    pub(super) fn gather(
        &mut self,
        x: Tensor,
        selection: Selection,
        rows: Dim,
        addend: Option<Tensor>,
    ) -> Result<Tensor> {
        let y = self.tensor(Shape::matrix(rows, x.width()));
        self.push(Gather {
            x,
            y,
            addend,
            selection,
            direction: Direction::Forward,
        })?;
        Ok(y)
    }
}

#[derive(Clone, Copy)]
struct Gather {
    x: Tensor,
    y: Tensor,
    addend: Option<Tensor>,
    selection: Selection,
    direction: Direction,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    /// By the transposed selection.
    Backward,
    /// The same, added to a parameter's gradient in only the rows that were selected.
    Scatter,
}

shared_struct! {
    struct Params { rows: u32, columns: u32, starts: u32, terms: u32, targets: u32 }
}

impl Gather {
    fn matrix(&self, step: &Step) -> Sparse {
        let matrix = self.selection.matrix(step);
        match self.direction {
            Direction::Forward => matrix,
            Direction::Backward => matrix.transposed(Some(step.sizes.of(self.y.shape.rows))),
            Direction::Scatter => matrix.transposed(None),
        }
    }
}

impl Op for Gather {
    fn name(&self) -> &'static str {
        "gather"
    }

    fn inputs(&self) -> Vec<Tensor> {
        tensors![self.x, self.addend]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.y]
    }

    fn formula(&self, name: &dyn Fn(Tensor) -> String) -> String {
        let (selection, x) = (self.selection.name(), name(self.x));
        match self.addend {
            Some(addend) => format!("{} + {selection}({x})", name(addend)),
            None => format!("{selection}({x})"),
        }
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let d_y = tape.upstream(self.y);
        if let Some(addend) = self.addend {
            tape.add(addend, d_y)?;
        }
        let transposed = |y, addend, direction| Self {
            x: d_y,
            y,
            addend,
            direction,
            ..*self
        };
        if let Some(gradient) = tape.parameter_gradient(self.x) {
            tape.graph
                .push(transposed(gradient, None, Direction::Scatter))?;
        } else if tape.wants(self.x) {
            let (d_x, earlier) = (tape.graph.tensor(self.x.shape), tape.take(self.x));
            tape.graph
                .push(transposed(d_x, earlier, Direction::Backward))?;
            tape.add(self.x, d_x)?;
        }
        Ok(())
    }

    fn check(&self, step: &Step) -> Result<()> {
        let (
            Selection::Bags {
                ids,
                first: 0,
                all: rows,
                ..
            },
            Direction::Forward,
        ) = (self.selection, self.direction)
        else {
            return Ok(());
        };
        let bags = step.bags(ids);
        let Some(at) = bags.ids.iter().position(|id| *id as usize >= rows) else {
            return Ok(());
        };
        let token = bags.offsets.partition_point(|start| *start <= at) - 1;
        let by_example = step.rows_by_example(self.y.shape.rows);
        let example = by_example.take_while(|tokens| tokens.end <= token).count();
        Err(Error::Invalid(format!(
            "lookup: row {example} of the batch has the id {}, and the table has {rows} rows",
            bags.ids[at]
        )))
    }

    fn cpu(&self, frame: &mut Frame) {
        let (x, addend) = (frame.read(self.x), frame.optional(self.addend));
        let matrix = self.matrix(frame.step);
        let scatters = self.direction == Direction::Scatter;
        let target = |row: usize| {
            if scatters {
                matrix.targets[row] as usize
            } else {
                row
            }
        };
        let cost = 40 * x.width() * (1 + matrix.terms.len() / matrix.height().max(1));
        for_bands(
            matrix.height(),
            target,
            [frame.write(self.y)],
            cost,
            |rows, [mut y]| {
                let top = target(rows.start);
                vectorized!(for row in rows {
                    let y = y.row(target(row) - top);
                    match addend {
                        Some(addend) => y.copy_from_slice(addend.row(row)),
                        None if scatters => {}
                        None => y.fill(0.0),
                    }
                    let own = matrix.starts[row] as usize..matrix.starts[row + 1] as usize;
                    add_rows(y, x, (&matrix.terms, own), |it| {
                        (it.source as usize, it.weight)
                    });
                })
            },
        );
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let shader = Shader::new::<Params>(self.name(), THREADS)
            .table(true)
            .set("scatter", self.direction == Direction::Scatter)
            .read("x", gpu.region(self.x))
            .read("addend", gpu.optional(self.addend))
            .write("y", gpu.region(self.y));
        let (kernel, op) = (Kernel::new(shader), *self);
        Ok(Box::new(move |step, commands| {
            let matrix = op.matrix(step);
            let size = [matrix.height(), op.x.width()];
            let params = Params {
                rows: size[0] as u32,
                columns: size[1] as u32,
                starts: commands.table(&matrix.starts),
                terms: commands.table(bytemuck::cast_slice(&matrix.terms)),
                targets: commands.table(&matrix.targets),
            };
            let mut grid = quad_grid(size, matrix.terms.len() / size[0].max(1));
            grid.turns = matrix.longest_row();
            commands.dispatch(&kernel, params, grid)
        }))
    }
}
