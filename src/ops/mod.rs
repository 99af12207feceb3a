//! One file an op: its shapes, its backward, its CPU kernel and its GPU dispatch.

mod activation;
mod adamw;
mod add;
mod attention;
mod control;
mod cross_entropy;
mod dropout;
mod gather;
mod gradient_norm;
mod grids;
mod group;
mod heads;
mod late_decay;
mod layer_norm;
mod matmul;
mod scores;
mod selection;
mod softmax;

pub use activation::Activation;
pub use adamw::AdamW;
pub use attention::{Attended, AttentionInputs, Implementation};
pub use gather::Pooling;
pub(crate) use {
    add::Add, control::Control, dropout::Gate, group::Group, late_decay::LateDecay, matmul::Affine,
};

use crate::cpu::Frame;
use crate::gpu::{Binder, Recorder};
use crate::graph::{DropoutSite, Step, Tape, Tensor};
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

    /// Only a [shortcut](crate::Graph::shorten_on_cpu) and its backward do without.
    fn gpu(&self, _gpu: &mut Binder) -> Result<Recorder> {
        Err(Error::Invalid(format!("{} has no shader", self.name())))
    }
}

/// A list of tensors, some of them optional.
macro_rules! tensors {
    ($($tensor:expr),*) => {
        [$(Option::<$crate::graph::Tensor>::from($tensor)),*].into_iter().flatten().collect()
    };
}
use tensors;
