//! The built-in classifiers: what they are, how they are saved, and running them on a device.

mod architecture;
mod folder;
mod network;

pub use architecture::{Architecture, Encoder};
pub use network::{Capacity, Network, Purpose};

use serde::{Deserialize, Serialize};

use crate::Weights;
use crate::data::{Features, Labels};

/// All that describes a classifier besides its weights.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// Its layers.
    pub architecture: Architecture,
    /// Its input.
    pub features: Features,
    /// Its outputs.
    pub labels: Labels,
}

/// A classifier with its weights. It is complete by itself, and runs on any device.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// What it is.
    pub config: Config,
    /// What it has learned.
    pub weights: Weights,
}
