//! Reverse-mode differentiation: each op, last first, appends the ops of its backward.

use std::collections::HashMap;

use crate::Result;
use crate::engine::graph::{Graph, Tape};
use crate::engine::tensor::Tensor;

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
