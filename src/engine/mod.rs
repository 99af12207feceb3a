//! Graphs, their ops and the two back ends. `docs/architecture.md` has the order of these modules.

pub mod check;
pub(crate) mod cpu;
pub(crate) mod device;
pub(crate) mod gpu;
pub(crate) mod graph;
pub mod nn;
pub(crate) mod ops;
pub(crate) mod profile;
pub(crate) mod session;
pub(crate) mod slices;
pub(crate) mod tensor;
