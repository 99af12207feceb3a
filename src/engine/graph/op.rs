//! What a graph asks of each of its nodes.

use super::{Gate, Tape};
use crate::engine::cpu::Frame;
use crate::engine::gpu::{Binder, Recorder};
use crate::engine::tensor::{DropoutSite, Step, Tensor};
use crate::{Error, Result};

/// One node of a graph, in the forward, the backward or the update.
pub(crate) trait Op: Send + Sync {
    fn name(&self) -> &'static str;

    /// The tensors that it only reads.
    fn inputs(&self) -> Vec<Tensor>;

    /// The tensors that it writes, and may read too.
    fn outputs(&self) -> Vec<Tensor>;

    /// Those of its inputs that it only multiplies, and so can read in f16.
    fn factors(&self) -> Vec<Tensor> {
        Vec::new()
    }

    /// An input that the CPU may give it as [`Frame::packed`].
    fn takes_packed(&self) -> Option<Tensor> {
        None
    }

    /// Whether its shaders move whole quads wherever a tensor's width allows.
    fn moves_quads(&self) -> bool {
        true
    }

    /// What it computes, for a reader who knows its inputs by these names.
    fn formula(&self, name: &dyn Fn(Tensor) -> String) -> String {
        let inputs: Vec<_> = self.inputs().into_iter().map(name).collect();
        format!("{}({})", self.name(), inputs.join(", "))
    }

    /// Appends the ops that pass its output's gradient on to its inputs. It may also add to its own
    /// outputs what those ops need saved.
    fn backward(&mut self, _tape: &mut Tape) -> Result<()> {
        Err(Error::Invalid(format!("{} has no backward", self.name())))
    }

    /// Applies a gate to its output `y` within its own kernel, if it can.
    fn absorb(&mut self, _y: Tensor, _gate: Gate) -> bool {
        false
    }

    /// Also writes its output `y` through a site's mask to `dropped`, if it can.
    fn also_drop(&mut self, _y: Tensor, _site: DropoutSite, _dropped: Tensor) -> bool {
        false
    }

    /// Refuses a batch that would take a kernel out of bounds, before any op has run on it.
    fn check(&self, _step: &Step) -> Result<()> {
        Ok(())
    }

    fn cpu(&self, frame: &mut Frame);

    /// Only a [shortcut](super::Graph::shorten_on_cpu) and its backward do without.
    fn gpu(&self, _gpu: &mut Binder) -> Result<Recorder> {
        Err(Error::Invalid(format!("{} has no shader", self.name())))
    }
}
