//! The gradients so far, while the ops append their backwards.

use std::collections::HashMap;

use super::Graph;
use crate::Result;
use crate::engine::tensor::Tensor;
use crate::error::ensure;

pub(crate) struct Tape<'a> {
    pub graph: &'a mut Graph,
    /// The sum so far of each tensor's gradient. Sums are new tensors, never changed in place, so
    /// two tensors can have the same one.
    pub gradients: HashMap<usize, Tensor>,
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
}
