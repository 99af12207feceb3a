//! The parts of buffers that shaders bind.

use std::ops::Range;

/// A run of elements in a buffer, starting where a binding may.
#[derive(Debug, Clone)]
pub(crate) struct Region {
    pub buffer: wgpu::Buffer,
    pub start: usize,
    pub len: usize,
    /// The WGSL type that it is an array of. The elements of `vec4h` have 2 bytes, and all others 4.
    /// Quads need rows that start on multiples of 4.
    pub element: &'static str,
    /// A buffer with the same elements in f16, which every store keeps up to date.
    pub twin: Option<wgpu::Buffer>,
}

impl Region {
    pub fn of(self, element: &'static str) -> Self {
        Self { element, ..self }
    }

    /// Read as `f32` unless it is `aligned`, and then in quads.
    pub fn in_quads_if(self, aligned: bool) -> Self {
        match aligned {
            true if self.is_halves() => self,
            true => self.of("vec4f"),
            false => self.of("f32"),
        }
    }

    /// As a product reads it: in f16, if it is kept so.
    pub fn as_factor(&self) -> Self {
        let mut factor = self.clone();
        if let Some(twin) = factor.twin.take().filter(|_| self.element == "vec4f") {
            (factor.buffer, factor.element) = (twin, "vec4h");
        }
        factor
    }

    pub fn is_halves(&self) -> bool {
        self.element == "vec4h"
    }

    pub fn bytes(&self) -> Range<u64> {
        let size = if self.is_halves() { 2 } else { 4 };
        size * self.start as u64..size * (self.start + self.len) as u64
    }
}

#[derive(Debug, Clone)]
pub(super) struct Binding {
    pub name: &'static str,
    pub region: Region,
    pub writable: bool,
}

impl Binding {
    pub fn access(&self) -> &'static str {
        if self.writable { "read_write" } else { "read" }
    }

    /// The f16 copy that its stores also go to.
    pub fn twin(&self) -> Option<Self> {
        let region = self.region.as_factor();
        (self.writable && region.buffer != self.region.buffer).then_some(Self { region, ..*self })
    }

    /// Whether one variable can serve both.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.region.bytes(), it.region.element, it.writable);
        self.region.buffer == other.region.buffer && key(self) == key(other)
    }

    /// Whether two shaders with these bindings must run one after the other. wgpu refuses a buffer
    /// that one dispatch both reads and writes, even in different places.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.region.bytes(), other.region.bytes());
        let overlap = ours.start < theirs.end && theirs.start < ours.end;
        self.region.buffer == other.region.buffer
            && (self.writable != other.writable || self.writable && overlap)
    }
}
