//! The files of one piece of work: those that it reads, and those that a peer is given.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use wgpu_attn::data::Dataset;
use wgpu_attn::model::Model;
use wgpu_attn::{Array, Weights};

use super::Task;

pub(super) struct Folder {
    path: PathBuf,
    is_temporary: bool,
}

impl Folder {
    /// A new one, which is removed with this value.
    pub fn temporary() -> Result<Self> {
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        let name = format!("wgpu-attn-bench-{unique:x}");
        let mut folder = Self::lasting(&std::env::temp_dir().join(name))?;
        folder.is_temporary = true;
        Ok(folder)
    }

    /// A new one, which stays.
    pub fn lasting(path: &Path) -> Result<Self> {
        fs::create_dir(path).with_context(|| format!("making the folder {}", path.display()))?;
        Ok(Self {
            path: path.into(),
            is_temporary: false,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.join(name);
        fs::write(&path, content).with_context(|| path.display().to_string())?;
        Ok(path)
    }

    pub fn write_tensors(&self, name: &str, tensors: &Weights) -> Result<()> {
        let mut views = Vec::new();
        for (name, Array { shape, values }) in tensors {
            let bytes = bytemuck::cast_slice(values);
            views.push((name, TensorView::new(Dtype::F32, shape.clone(), bytes)?));
        }
        let path = self.join(name);
        safetensors::serialize_to_file(views, None, &path)
            .with_context(|| path.display().to_string())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_temporary {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}

/// All that it takes to do some work elsewhere, and to check the outcome.
pub(super) struct Case {
    /// The inputs that are not floats: settings, lengths or texts.
    pub details: Value,
    /// A kernel's operands, or a model's weights.
    pub inputs: Weights,
    /// What they give without dropout. A gradient has the name of its input.
    pub results: Weights,
    /// A model, and if it trains, its first epoch's examples in their order.
    pub run: Option<(Model, Option<Dataset>)>,
}

impl Case {
    pub fn save(&self, task: &Task, folder: &Folder) -> Result<()> {
        let description = json!({"name": task.name, "work": task.work, "details": self.details});
        folder.write("case.json", description.to_string())?;
        if let Some((model, _)) = &self.run {
            model.save(&folder.join("model"))?;
        }
        if let Some((_, Some(data))) = &self.run {
            let ids = (0..data.len()).map(|example| data.token_ids(example));
            let examples = Vec::from_iter(ids.zip(data.classes().unwrap_or_default()));
            folder.write("examples.json", serde_json::to_vec(&examples)?)?;
        }
        folder.write_tensors("inputs.safetensors", &self.inputs)?;
        folder.write_tensors("results.safetensors", &self.results)
    }
}

/// Values drawn evenly from `-bound` to `bound`.
pub(super) fn uniform(shape: &[usize], bound: f32, random: &mut fastrand::Rng) -> Array {
    let values = (0..shape.iter().product()).map(|_| bound * (2.0 * random.f32() - 1.0));
    Array {
        shape: shape.into(),
        values: values.collect(),
    }
}
