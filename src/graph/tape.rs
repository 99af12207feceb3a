//! Reverse-mode differentiation: each op, last first, appends the ops of its backward.

use std::collections::HashMap;

use super::{Graph, Tensor};
use crate::Result;
use crate::error::ensure;
use crate::ops::{Add, Gate};

pub(crate) struct Tape<'a> {
    pub graph: &'a mut Graph,
    /// The sum so far of each tensor's gradient. Sums are new tensors, never changed in place, so
    /// two tensors can have the same one.
    gradients: HashMap<usize, Tensor>,
}

impl Tape<'_> {
    pub fn wants(&self, x: Tensor) -> bool {
        self.graph.slots[x.id].needs_gradient
    }

    /// The gradient of the output that the op at hand passes on. A backward is asked for only if
    /// there is one.
    pub fn upstream(&self, y: Tensor) -> Tensor {
        self.gradients[&y.id].reshaped(y.shape)
    }

    /// [`Self::upstream`] through a gate. The op that has just computed it may apply the gate
    /// itself, which saves a dispatch and a trip through memory: in place if nothing else needs it
    /// ungated, or else on a copy.
    pub fn gated_upstream(&mut self, y: Tensor, gate: Gate) -> Result<Tensor> {
        let d_y = self.upstream(y);
        let holders = self.gradients.values().filter(|it| it.id == d_y.id).count();
        let is_private = holders == 1 && !self.graph.watched.contains(&y.id);
        let last = self.graph.ops.last_mut().filter(|_| is_private);
        if gate.is_open() || last.is_some_and(|op| op.absorb(d_y, gate)) {
            return Ok(d_y);
        }
        let dropped = self.graph.tensor(d_y.shape);
        let last = self.graph.ops.last_mut().filter(|_| gate.slope.is_none());
        match last.is_some_and(|op| op.also_drop(d_y, gate.site, dropped)) {
            true => Ok(dropped),
            false => self.graph.gate(d_y, gate),
        }
    }

    /// Removes the sum so far, for a kernel that adds it to its own result at no cost.
    pub fn take(&mut self, x: Tensor) -> Option<Tensor> {
        (self.gradients.remove(&x.id)).map(|gradient| gradient.reshaped(x.shape))
    }

    /// If `x` is a parameter that learns, the tensor that its gradient is added to in place. The update clears it.
    pub fn parameter_gradient(&self, x: Tensor) -> Option<Tensor> {
        self.graph
            .learned(x)
            .map(|it| it.gradient.reshaped(x.shape))
    }

    /// The gradients of a layer's weight and bias, which one kernel computes together.
    pub fn layer_gradients(
        &self,
        weight: Tensor,
        bias: Option<Tensor>,
    ) -> Result<[Option<Tensor>; 2]> {
        let gradients = [Some(weight), bias].map(|it| self.parameter_gradient(it?));
        ensure!(
            bias.is_none() || gradients[0].is_some() == gradients[1].is_some(),
            "a layer's weight {weight} and its bias must be frozen together"
        );
        Ok(gradients)
    }

    /// Adds to the gradient of `x`.
    pub fn add(&mut self, x: Tensor, gradient: Tensor) -> Result<()> {
        if let Some(sum) = self.parameter_gradient(x) {
            return self.graph.push(Add::to(sum, gradient));
        }
        if self.wants(x) {
            let sum = match self.take(x) {
                Some(earlier) => self.graph.add(earlier, gradient)?,
                None => gradient,
            };
            self.gradients.insert(x.id, sum);
        }
        Ok(())
    }
}

impl Graph {
    /// Appends the backward of all ops, and returns the gradient of each watched tensor that has one.
    pub(super) fn differentiate(&mut self) -> Result<HashMap<usize, Tensor>> {
        let mut forward = std::mem::take(&mut self.ops);
        let seeds = self.seeds.clone();
        let mut tape = Tape {
            graph: self,
            gradients: HashMap::new(),
        };
        for (tensor, gradient) in seeds {
            tape.add(tensor, gradient)?;
        }
        for op in forward.iter_mut().rev() {
            let is_used = op
                .outputs()
                .iter()
                .any(|y| tape.gradients.contains_key(&y.id));
            if is_used && op.inputs().iter().any(|x| tape.wants(*x)) {
                op.backward(&mut tape)?;
            }
        }

        let mut gradients = tape.gradients;
        gradients.retain(|id, _| self.watched.contains(id));
        gradients
            .values()
            .try_for_each(|gradient| self.keep(*gradient))?;
        self.ops.splice(0..0, forward);
        Ok(gradients)
    }
}
