//! A user's function on some tensors, in the forward or the backward.

use super::{Function, Matrix, OUTPUT_NAMES};
use crate::engine::cpu::{Frame, for_rows};
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::graph::{Op, Tape};
use crate::engine::tensor::{Sizes, Tensor};
use crate::kernels::{Grid, Kernel, Shader, shared_struct};
use crate::{Error, Result};

const THREADS: usize = 64;

pub(super) struct Node {
    pub name: &'static str,
    pub function: Function,
    /// One for each of the function's names.
    pub reads: Vec<Tensor>,
    pub result: Tensor,
    /// In the forward: those of its inputs, by name.
    pub gradients: Vec<(&'static str, Function)>,
    /// In the backward: the input whose gradient it computes.
    pub gradient_of: Option<&'static str>,
}

shared_struct! {
    /// The result's size. Those of the tensors that it reads follow, each in a quad.
    struct Params { rows: u32, columns: u32 }
}

/// What a function costs is unknown, so this takes it to read each of its tensors about once.
fn reads_per_element(sizes: &Sizes, reads: &[Tensor], result: Tensor) -> usize {
    let read: usize = reads.iter().map(|it| sizes.len(it.shape)).sum();
    read.div_ceil(sizes.len(result.shape).max(1))
}

impl Op for Node {
    fn name(&self) -> &'static str {
        self.name
    }

    fn inputs(&self) -> Vec<Tensor> {
        self.reads.clone()
    }

    fn outputs(&self) -> Vec<Tensor> {
        vec![self.result]
    }

    /// This keeps its tensors in f32 in the f16 tier.
    fn moves_quads(&self) -> bool {
        false
    }

    fn backward(&mut self, tape: &mut Tape) -> Result<()> {
        let inputs = (self.function.reads.iter().copied()).zip(self.reads.iter().copied());
        let outputs = [self.result, tape.upstream(self.result)];
        let named = Vec::from_iter(inputs.clone().chain(OUTPUT_NAMES.into_iter().zip(outputs)));
        for (input, x) in inputs {
            if !tape.wants(x) {
                continue;
            }
            let Some((_, function)) = self.gradients.iter().find(|it| it.0 == input) else {
                return Err(Error::Invalid(format!(
                    "{}: its input {input:?} needs a gradient; give it one with `Op::gradient`",
                    self.name
                )));
            };
            let tensor = |name: &&str| named.iter().find(|it| it.0 == *name).map(|it| it.1);
            let d_x = tape.graph.tensor(x.shape);
            tape.graph.push(Self {
                name: self.name,
                function: function.clone(),
                reads: function.reads.iter().filter_map(tensor).collect(),
                result: d_x,
                gradients: Vec::new(),
                gradient_of: Some(input),
            })?;
            tape.add(x, d_x)?;
        }
        Ok(())
    }

    fn cpu(&self, frame: &mut Frame) {
        let sizes = &frame.step.sizes;
        let tensors = Vec::from_iter(self.reads.iter().map(|it| Matrix {
            elements: frame.read(*it).flat(),
            size: sizes.flat(it.shape),
        }));
        let cost = 100 * reads_per_element(sizes, &self.reads, self.result);
        for_rows([frame.write(self.result)], cost, |rows, [mut result]| {
            for (local, row) in rows.enumerate() {
                let elements = result.row(local);
                elements.fill(0.0);
                (self.function.cpu)(&tensors, row, elements);
            }
        });
    }

    fn gpu(&self, gpu: &mut Binder) -> Result<Recorder> {
        let (function, region) = (&self.function, |it| gpu.region(it).of("f32"));
        let (reads, result, is_by_row) = (self.reads.clone(), self.result, function.is_by_row);
        // Users' names begin with a letter, so none is the result's.
        let shader = Shader::custom::<Params>(self.name, THREADS, &function.wgsl)
            .set("_by_row", is_by_row)
            .write("_result", region(result));
        let named = function.reads.iter().zip(&reads);
        let kernel = Kernel::new(named.fold(shader, |all, (name, it)| all.read(name, region(*it))));
        // Otherwise a mistake in it would show only at some later read.
        gpu.kernels
            .compile([&*kernel].into_iter())
            .map_err(|cause| {
                let part = (self.gradient_of)
                    .map_or("the forward".into(), |it| format!("the gradient of {it:?}"));
                Error::Invalid(format!("the WGSL for {part} does not compile: {cause}"))
            })?;

        Ok(Box::new(move |step, commands| {
            let size = |it: &Tensor| step.sizes.flat(it.shape).map(|len| len as u32);
            let sizes = Vec::from_iter(
                reads
                    .iter()
                    .map(size)
                    .flat_map(|[rows, columns]| [rows, columns, 0, 0]),
            );
            let ([rows, columns], turns) = (
                step.sizes.flat(result.shape),
                reads_per_element(&step.sizes, &reads, result),
            );
            let grid = match is_by_row {
                true => Grid::light(rows, THREADS, turns * columns.div_ceil(THREADS)),
                false => Grid::light((rows * columns).div_ceil(THREADS), THREADS, turns),
            };
            let [rows, columns] = size(&result);
            commands.dispatch_with(&kernel, Params { rows, columns }, &sizes, grid)
        }))
    }
}
