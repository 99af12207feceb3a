//! The part of the rig that users' cases see.

use super::rig::Rig;
use crate::{Graph, Result, Sequences, Tensor};

/// What a [`Case`](super::Case) of your own is built with. Its inputs are `[tokens, width]`, for three
/// sequences of different lengths. Parameters get noise on top of their first values.
pub struct Setup<'a> {
    rig: &'a mut Rig,
    sequences: Sequences,
}

impl<'a> Setup<'a> {
    pub(super) fn new(rig: &'a mut Rig) -> Self {
        let sequences = rig.sequences(20..=60);
        Self { rig, sequences }
    }

    /// The graph to add parameters and ops to.
    pub fn graph(&mut self) -> &mut Graph {
        &mut self.rig.graph
    }

    /// An input of standard normal values, whose gradient is checked.
    pub fn variable(&mut self, width: usize) -> Result<Tensor> {
        self.rig.vectors(self.sequences, width)
    }

    /// An input without a gradient, such as a mask. Each value is `of` a standard normal one.
    pub fn data(&mut self, width: usize, of: impl Fn(f32) -> f32) -> Result<Tensor> {
        let input = self.rig.graph.vectors(self.sequences, width)?;
        Ok(self.rig.fill(input, of))
    }
}

impl std::fmt::Debug for Setup<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Setup").field(&self.rig.graph).finish()
    }
}
