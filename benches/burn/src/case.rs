//! What `wgpu-attn bench --export` wrote.

use std::collections::BTreeMap;
use std::path::PathBuf;

use burn::prelude::*;
use safetensors::SafeTensors;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;

/// f32 arrays on the host, by name.
pub type Arrays = BTreeMap<String, TensorData>;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    Step {},
    Matmul {
        backward: bool,
    },
    Attention {
        /// Sequences, heads, the most tokens, and a head's width.
        shape: [usize; 4],
        mask: String,
        backward: bool,
    },
    #[serde(other)]
    Other,
}

pub struct Case {
    folder: PathBuf,
    pub device: Device,
    pub work: Work,
    details: Value,
}

impl Case {
    pub fn open(folder: PathBuf, device: &Device) -> Result<Self> {
        let mut described: Value =
            serde_json::from_slice(&std::fs::read(folder.join("case.json"))?)?;
        Ok(Self {
            folder,
            device: device.clone(),
            work: Work::deserialize(&described["work"])?,
            details: described["details"].take(),
        })
    }

    pub fn details<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(T::deserialize(&self.details)?)
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        Ok(serde_json::from_slice(&std::fs::read(
            self.folder.join(name),
        )?)?)
    }

    pub fn inputs(&self) -> Result<Arrays> {
        self.arrays("inputs.safetensors")
    }

    /// For each of our results, the largest difference and the largest value.
    pub fn errors(&self, results: &Arrays) -> Result<BTreeMap<String, [f32; 2]>> {
        // Unlike `f32::max`, this keeps a NaN.
        let larger = |a: f32, b: f32| std::cmp::max_by(a, b.abs(), f32::total_cmp);
        let mut errors = BTreeMap::new();
        for (name, expected) in self.arrays("results.safetensors")? {
            let actual = results
                .get(&name)
                .filter(|it| it.num_elements() == expected.num_elements());
            let actual = actual.ok_or(format!("`{name}` is missing or misshapen"))?;
            let differences = actual
                .iter::<f32>()
                .zip(expected.iter::<f32>())
                .map(|(a, b)| a - b);
            let figures = [
                differences.fold(0.0, larger),
                expected.iter::<f32>().fold(0.0, larger),
            ];
            errors.insert(name, figures);
        }
        Ok(errors)
    }

    fn arrays(&self, name: &str) -> Result<Arrays> {
        let bytes = std::fs::read(self.folder.join(name))?;
        let mut arrays = Arrays::new();
        for (name, view) in SafeTensors::deserialize(&bytes)?.tensors() {
            let values = view
                .data()
                .as_chunks()
                .0
                .iter()
                .map(|it| f32::from_le_bytes(*it));
            arrays.insert(
                name,
                TensorData::new(values.collect(), view.shape().to_vec()),
            );
        }
        Ok(arrays)
    }
}

/// The same values, laid out row by row.
pub fn contiguous<const D: usize>(tensor: Tensor<D>, device: &Device) -> Tensor<D> {
    Tensor::from_data(tensor.into_data(), device)
}
