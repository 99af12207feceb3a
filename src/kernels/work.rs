//! Planned work that the caller encodes and submits.

use std::ops::Range;

use super::{Commands, Feed, Kernels};
use crate::Result;

/// Dispatches with their buffers bound, ready for a command encoder. It can be encoded any number
/// of times, and each run reads what the buffers hold then.
#[derive(Debug)]
#[must_use = "work does nothing until it is encoded and submitted"]
pub struct Work {
    commands: Commands,
    feed: Feed,
}

/// A part of some [`Work`] that is short enough for one submit.
#[derive(Debug)]
pub struct Part<'a> {
    work: &'a Work,
    dispatches: Range<usize>,
}

impl Work {
    pub(super) fn new(kernels: &Kernels, commands: Commands) -> Result<Self> {
        commands.compile(kernels)?;
        let feed = Feed::new(kernels, commands.words(), commands.words().len())?;
        Ok(Self { commands, feed })
    }

    /// Encodes all of it as one compute pass.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        (self.commands).encode(0..self.commands.len(), &self.feed, encoder);
    }

    /// The same work in parts, to be submitted one by one and in order. Drivers reset a GPU whose
    /// submit runs for about two seconds, which attention over tens of thousands of tokens can.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Part<'_>> {
        let submits = self.commands.submits().into_iter();
        submits.map(|dispatches| Part {
            work: self,
            dispatches,
        })
    }
}

impl Part<'_> {
    /// Encodes this part as one compute pass.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        let Work { commands, feed } = self.work;
        commands.encode(self.dispatches.clone(), feed, encoder);
    }
}
