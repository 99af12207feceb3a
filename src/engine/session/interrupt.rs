//! Giving up a forward or a backward on the way, because one can take a CPU half a minute.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Session;
use crate::engine::tensor::Step;
use crate::{Error, Result};

impl Session {
    /// Runs ops that change neither the parameters nor the optimiser, until the device's interrupt is
    /// set. It then fails with [`Error::Stopped`], whose step is for the training loop to fill in.
    pub(super) fn run_until_interrupted(&mut self, ops: Range<usize>, step: &Step) -> Result<()> {
        let goes_on = || !self.interrupt.load(Relaxed);
        if goes_on() {
            (self.executor).run_while(goes_on, &self.graph.ops, ops, step)?;
        }
        goes_on().then_some(()).ok_or(Error::Stopped { step: 0 })
    }

    /// Leaves the last backwards out of the [state](Self::state), so that a session that is restored
    /// from it draws their dropout masks again. This one keeps their gradients, and must not go on.
    #[cfg(feature = "classifier")]
    pub(crate) fn take_back(&mut self, backwards: u32) {
        self.backwards = self.backwards.wrapping_sub(backwards);
    }
}
