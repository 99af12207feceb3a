//! What a caller can ask of a GPU.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use crate::kernels::KernelOptions;

/// Which device to open. It parses from `auto`, `gpu`, `cpu` or a name.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub enum DeviceChoice {
    /// The best hardware GPU that opens, or else the CPU back end.
    #[default]
    Auto,
    /// The shaders, on a software adapter if there is no other.
    Gpu,
    /// The CPU back end.
    Cpu,
    /// The best adapter whose name, followed by its back end, contains this in any letter case.
    Named(String),
}

impl FromStr for DeviceChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "gpu" => Self::Gpu,
            "cpu" => Self::Cpu,
            _ => Self::Named(text.into()),
        })
    }
}

/// What matmul and attention multiply in. Weights and sums are always f32.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "classifier", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "classifier", serde(rename_all = "snake_case"))]
pub enum Precision {
    /// True f32.
    #[default]
    F32,
    /// f16 on tensor cores, with loss scaling.
    F16,
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
        })
    }
}

/// How to open a GPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct DeviceOptions {
    /// Opening fails, and says why, if the device does not have it.
    pub precision: Precision,
    /// Keeps to what every WebGPU device has: no features, and the default limits.
    pub portable: bool,
    /// For tests and tuning.
    pub kernels: KernelOptions,
}
