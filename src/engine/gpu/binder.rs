//! A plan's buffers on the device, and the tensors that the f16 tier keeps in f16.

use std::collections::HashMap;

use crate::Result;
use crate::engine::tensor::{Count, Place, Plan, Tensor};
use crate::kernels::{Kernels, Region};

/// What an op binds its kernels with.
pub(crate) struct Binder {
    pub kernels: Kernels,
    plan: Plan,
    buffers: Vec<Region>,
    /// By tensor.
    halves: HashMap<usize, Halves>,
    /// From the smallest to the largest.
    scratch: Vec<Region>,
}

/// What one op does with its tensors.
pub(crate) struct Uses {
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
    /// The inputs that it only multiplies.
    pub factors: Vec<Tensor>,
    pub moves_quads: bool,
}

/// How the f16 tier stores a factor of some product. Whatever writes it does the rounding, once.
#[derive(Clone, Copy, PartialEq)]
enum Halves {
    /// Nothing reads it but products, so it is stored in f16 alone.
    Only,
    /// Its buffer has a twin in f16.
    Twin,
}

impl Binder {
    pub fn new(kernels: &Kernels, plan: &Plan, ops: &[Uses]) -> Result<Self> {
        let buffers = plan.buffers.iter().map(|len| kernels.allocate(*len));
        let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
        let halves = match kernels.uses_f16() {
            true => choose_halves(plan, ops),
            false => HashMap::new(),
        };
        let twinned = halves.iter().filter(|(_, it)| **it == Halves::Twin);
        for place in twinned.filter_map(|(id, _)| plan.find(*id)) {
            let buffer = &mut buffers[place.buffer];
            if buffer.twin.is_none() {
                buffer.twin = Some(kernels.allocate(buffer.len / 2)?.buffer);
            }
        }
        Ok(Self {
            kernels: kernels.clone(),
            plan: plan.clone(),
            buffers,
            halves,
            scratch: Vec::new(),
        })
    }

    pub fn region(&self, tensor: Tensor) -> Region {
        let region = (self.at(self.plan.place(tensor))).in_quads_if(is_aligned(tensor));
        let alone = |region| Region {
            twin: None,
            ..region
        };
        match self.halves.get(&tensor.id) {
            Some(Halves::Only) => alone(region.of("vec4h")),
            // The twin belongs to another tensor that has the buffer at another time.
            None if self.plan.is_transient[tensor.id] => alone(region),
            _ => region,
        }
    }

    pub fn optional(&self, tensor: Option<Tensor>) -> Option<Region> {
        tensor.map(|tensor| self.region(tensor))
    }

    /// At least `len` elements, which hold nothing from one op to the next.
    pub fn scratch(&mut self, len: usize) -> Result<Region> {
        if self.scratch.last().is_none_or(|largest| largest.len < len) {
            self.scratch.push(self.kernels.allocate(len)?);
        }
        Ok(self.scratch[self.scratch.len() - 1].clone())
    }

    pub(super) fn at(&self, Place { buffer, start, len }: Place) -> Region {
        let whole = self.buffers[buffer].clone();
        Region {
            start,
            len,
            ..whole
        }
    }

    /// The size of its buffers besides those of the plan.
    pub(super) fn working_bytes(&self) -> u64 {
        let twins = self.buffers.iter().filter_map(|it| it.twin.as_ref());
        let scratch = self.scratch.iter().map(|it| &it.buffer);
        twins.chain(scratch).map(wgpu::Buffer::size).sum()
    }
}

fn is_aligned(tensor: Tensor) -> bool {
    let columns = tensor.shape.columns;
    columns.count == Count::One && columns.times.is_multiple_of(4)
}

/// The factors that every op moves in quads.
fn choose_halves(plan: &Plan, ops: &[Uses]) -> HashMap<usize, Halves> {
    let count = |tensors: &dyn Fn(&Uses) -> Vec<Tensor>| {
        let mut counts = vec![0; plan.is_transient.len()];
        let all = ops.iter().flat_map(tensors);
        all.for_each(|tensor| counts[tensor.id] += 1);
        counts
    };
    let (products, reads) = (
        count(&|op| op.factors.clone()),
        count(&|op| op.inputs.clone()),
    );
    let scalar_uses = count(&|op| {
        let mut used = [&op.inputs[..], &op.outputs].concat();
        used.retain(|tensor| !(op.moves_quads && is_aligned(*tensor)));
        used
    });
    let choose = |id: usize| match plan.is_transient[id] && products[id] == reads[id] {
        true => (id, Halves::Only),
        false => (id, Halves::Twin),
    };
    let factors = (0..products.len()).filter(|id| products[*id] > 0 && scalar_uses[*id] == 0);
    factors.map(choose).collect()
}
