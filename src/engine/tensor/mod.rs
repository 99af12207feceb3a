//! The plain data that graphs, ops and both back ends share: shapes, batches, steps and places.

mod batch;
mod group;
mod optimiser;
mod place;
mod shape;
mod step;
mod table;
mod weights;

pub use batch::Batch;
pub use optimiser::AdamW;
pub use shape::{Ids, Sequences, Targets, Tensor};
pub use weights::{Array, Weights};
pub(crate) use {
    group::{Group, Rows},
    place::{Place, Plan},
    shape::{Count, Dim, Shape},
    step::{DropoutSite, Inputs, Sizes, Step, Wanted},
    table::Table,
};
