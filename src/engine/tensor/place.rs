//! Where tensors lie in a back end's buffers.

use super::Tensor;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    pub buffer: usize,
    pub start: usize,
    pub len: usize,
}

impl Place {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start..self.start + self.len
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Plan {
    /// The length of each buffer.
    pub buffers: Vec<usize>,
    /// By tensor. One that no op uses, and that is not kept, has none.
    pub places: Vec<Option<Place>>,
    /// By tensor: whether only ops read it.
    pub is_transient: Vec<bool>,
}

impl Plan {
    pub fn find(&self, id: usize) -> Option<Place> {
        self.places[id]
    }

    pub fn place(&self, tensor: Tensor) -> Place {
        self.find(tensor.id)
            .expect("an op lists every tensor that it uses")
    }
}
