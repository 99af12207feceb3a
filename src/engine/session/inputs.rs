//! A batch's values and targets against the session's inputs: none is missing, and none goes unused.

use super::Session;
use crate::engine::tensor::{Step, Tensor};
use crate::error::ensure;
use crate::{Error, Result};

impl Session {
    /// The input tensors that a step gives new values, among them `with_upstreams` the gradients.
    pub(super) fn checked_inputs<'a>(
        &self,
        step: &Step<'a>,
        with_upstreams: bool,
    ) -> Result<Vec<(Tensor, &'a [f32])>> {
        self.check_nothing_is_ignored(step, with_upstreams)?;
        let inputs = &self.graph.inputs;
        let upstreams = inputs.upstreams.iter().filter(|_| with_upstreams);
        let mut changed = Vec::new();
        for &input in inputs.tensors.iter().chain(upstreams) {
            let needed = step.sizes.len(input.shape);
            match step.batch.values.iter().find(|(it, _)| *it == input) {
                Some((_, Some(values))) => {
                    let given = values.len();
                    ensure!(
                        given == needed,
                        "the batch has {given} values for the input {input}, which needs {needed}"
                    );
                    changed.push((input, &values[..]));
                }
                Some((_, None)) => {
                    let given = self.given.get(&input.id).copied().unwrap_or(0);
                    ensure!(
                        given == needed,
                        "unchanged: the input {input} needs {needed} values, but holds {given} from earlier batches"
                    );
                }
                None => {
                    return Err(Error::Invalid(format!(
                        "the batch has no values for the input {input}; set them with `Batch::values`"
                    )));
                }
            }
        }
        Ok(changed)
    }

    pub(super) fn give(&mut self, input: Tensor, values: &[f32]) -> Result<()> {
        self.given.insert(input.id, values.len());
        self.write(input, values)
    }

    /// A batch may also serve other graphs, and a prediction may be given that of a training step.
    fn check_nothing_is_ignored(&self, step: &Step, with_upstreams: bool) -> Result<()> {
        let (graph, batch) = (&self.graph, step.batch);
        for (tensor, _) in &batch.values {
            let is_upstream = graph.inputs.upstreams.contains(tensor);
            ensure!(
                is_upstream
                    || graph.inputs.tensors.contains(tensor)
                    || graph.check_own(tensor.graph).is_err(),
                "the batch has values for {tensor}, which is not an input of the graph"
            );
            ensure!(
                !is_upstream || with_upstreams || !step.is_training(),
                "training_forward: the batch has the gradient {tensor} of outputs that are not \
                 computed yet; give it to `Pass::backward`"
            );
        }
        for (targets, values) in batch.targets.iter().filter(|_| step.is_training()) {
            let (number, losses) = (targets.0 + 1, graph.totals.len());
            ensure!(
                number <= losses,
                "the batch has labels for loss number {number}, but the graph has {losses} losses"
            );
            let kind = std::mem::discriminant;
            let mut whole = batch.whole.iter();
            ensure!(
                !batch.is_part || whole.any(|(of, all)| of == targets && kind(all) == kind(values)),
                "within: the whole batch has no labels for loss number {number}"
            );
        }
        Ok(())
    }
}
