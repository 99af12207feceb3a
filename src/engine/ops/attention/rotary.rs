//! Rotary positions, as one light pass over the queries and keys. Its backward turns the other way.

use crate::Result;
use crate::engine::cpu::math::combine;
use crate::engine::cpu::{Frame, for_rows, vectorized};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Graph, Op, Tape};
use crate::engine::ops::scores::Scoring;
use crate::engine::tensor::{Shape, Tensor};
use crate::kernels::Operand;
use crate::kernels::attention::rotary::{Angles, RotaryKernel, Rotation};

impl Graph {
    /// `sources` with their queries and keys turned, if the settings ask for it. Their columns, side by
    /// side, are the queries, the keys and the values.
    pub(super) fn rotate(
        &mut self,
        mut sources: Vec<Tensor>,
        scoring: &Scoring,
    ) -> Result<Vec<Tensor>> {
        let Some(base) = scoring.settings.rotary else {
            return Ok(sources);
        };
        let angles = self.angles(base, scoring)?;
        let mut heads_left = scoring.settings.heads + scoring.settings.kv_heads;
        for (index, source) in sources.iter_mut().enumerate() {
            let heads = heads_left.min(source.width() / scoring.key_width);
            if heads == 0 {
                break;
            }
            let op = Rotate {
                x: *source,
                y: self.tensor(source.shape),
                angles,
                rotation: Rotation {
                    heads,
                    width: scoring.key_width,
                    rest: source.width() - heads * scoring.key_width,
                    has_queries: index == 0,
                    is_packed: true,
                    backwards: false,
                },
                scoring: *scoring,
            };
            self.push(op)?;
            (*source, heads_left) = (op.y, heads_left - heads);
        }
        Ok(sources)
    }

    /// The table of cosines and sines, which layers of the same base and size share.
    fn angles(&mut self, base: f32, scoring: &Scoring) -> Result<Tensor> {
        let Shape { rows, columns, .. } = scoring.shape(self.examples());
        let (positions, width) = (
            rows.capacity().max(columns.capacity()).max(1),
            scoring.key_width,
        );
        let angles = Angles::new(base, width, positions)?;
        let last_row = Vec::from_iter(angles.row(positions - 1));
        let known = self.constants.iter().find(|(tensor, values)| {
            tensor.shape == Shape::fixed(positions, width) && values.ends_with(&last_row)
        });
        match known {
            Some((tensor, _)) => Ok(*tensor),
            None => self.constant(angles.table(), width),
        }
    }
}

#[derive(Clone, Copy)]
struct Rotate {
    x: Tensor,
    y: Tensor,
    angles: Tensor,
    rotation: Rotation,
    scoring: Scoring,
}

impl Op for Rotate {
    fn name(&self) -> &'static str {
        "attention_rotary"
    }

    fn inputs(&self) -> Vec<Tensor> {
        vec![self.x, self.angles]
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.y]
    }

    fn moves_quads(&self) -> bool {
        self.rotation.moves_quads()
    }

    fn formula(&self, name: &dyn Fn(Tensor) -> String) -> String {
        format!("rotary({})", name(self.x))
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let op = Self {
            x: tape.upstream(self.y),
            y: tape.graph.tensor(self.x.shape),
            rotation: Rotation {
                backwards: true,
                ..self.rotation
            },
            ..*self
        };
        tape.graph.push(op)?;
        tape.add(self.x, op.y)
    }

    fn cpu(&self, frame: &mut Frame) {
        let (x, angles) = (frame.read(self.x), frame.read(self.angles));
        let (settings, width) = (self.scoring.settings, self.scoring.key_width);
        let mut positions = Vec::with_capacity(x.height());
        for span in self.scoring.spans(frame.step) {
            let (rows, first) = match self.rotation.has_queries {
                true => (span.queries, settings.diagonal(span)),
                false => (span.keys, 0),
            };
            // A query before the first key sees nothing, so any position will do.
            positions.extend((0..rows as usize).map(|row| row.saturating_add_signed(first)));
        }
        let (half, turned) = (width / 2, self.rotation.heads * width);
        let sign = if self.rotation.backwards { -1.0 } else { 1.0 };
        for_rows([frame.write(self.y)], 30, |rows, [mut y]| {
            vectorized!(for (local, row) in rows.enumerate() {
                let (x, y) = (x.row(row), y.row(local));
                let (cosines, sines) = angles.row(positions[row]).split_at(half);
                for (x, y) in x[..turned].chunks(width).zip(y.chunks_mut(width)) {
                    let ((a, b), (new_a, new_b)) = (x.split_at(half), y.split_at_mut(half));
                    let terms = [a, b, cosines, sines];
                    combine(new_a, terms, |_, _, [a, b, cos, sin]| {
                        a * cos - sign * b * sin
                    });
                    combine(new_b, terms, |_, _, [a, b, cos, sin]| {
                        b * cos + sign * a * sin
                    });
                }
                y[turned..].copy_from_slice(&x[turned..]);
            })
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let (scoring, angles) = (self.scoring, gpu.region(self.angles));
        let [x, y] = [self.x, self.y].map(|it| Operand {
            region: gpu.region(it),
            strides: [0, 0, scoring.key_width as u32, it.width() as u32],
        });
        let kernel = RotaryKernel::new(scoring.settings, self.rotation, &angles, Some(&x), &y);
        Ok(Box::new(move |step, commands| {
            kernel.record(&scoring.spans(step), commands)
        }))
    }
}
