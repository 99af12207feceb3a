//! Finds the weights that the CPU can keep packed for its products.

use crate::engine::graph::Graph;
use crate::engine::tensor::{Plan, Tensor};

impl Graph {
    /// The parameters that no op writes, and that every op which reads them can take packed: those of
    /// the linear layers in prediction, and of the frozen ones that the backward does not reach.
    pub(super) fn fixed_weights(&self, plan: &Plan) -> Vec<Tensor> {
        // By buffer, as an update reaches a parameter through its group. The CPU gives each its own.
        let (mut uses, mut packed_uses) =
            (vec![0; plan.buffers.len()], vec![0; plan.buffers.len()]);
        let buffer = |tensor: Tensor| plan.place(tensor).buffer;
        for op in &self.ops {
            (op.inputs().into_iter().chain(op.outputs())).for_each(|it| uses[buffer(it)] += 1);
            (op.takes_packed().into_iter()).for_each(|it| packed_uses[buffer(it)] += 1);
        }
        let is_fixed = |it: &Tensor| packed_uses[buffer(*it)] == uses[buffer(*it)].max(1);
        let parameters = self.parameters.iter().map(|it| it.tensor);
        parameters.filter(is_fixed).collect()
    }
}
