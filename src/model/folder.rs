//! A model as a folder of files.

use std::fs;
use std::io::Write;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::{Config, Model};
use crate::data::{Features, Vocabulary};
use crate::{Array, Error, Result, Weights};

const FORMAT_VERSION: u32 = 1;
const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const VOCABULARY: &str = "vocabulary.json";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

impl Model {
    /// The names of all files that [`Self::save`] may write.
    pub const FILES: [&str; 3] = [CONFIG, WEIGHTS, VOCABULARY];

    /// Writes the model's files into a folder, replacing those of the same names.
    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).map_err(|error| Error::file(folder, error))?;
        write(&folder.join(WEIGHTS), encode_weights(&self.weights))?;
        if let Features::Text(text) = &self.config.features {
            write(
                &folder.join(VOCABULARY),
                serde_json::to_vec(&text.vocabulary.pieces()),
            )?;
        }
        let config = Versioned {
            format_version: FORMAT_VERSION,
            content: &self.config,
        };
        write(&folder.join(CONFIG), serde_json::to_vec_pretty(&config))
    }

    /// Reads what [`Self::save`] wrote.
    pub fn load(folder: &Path) -> Result<Self> {
        let mut config = read(&folder.join(CONFIG), decode_config)?;
        if let Features::Text(text) = &mut config.features {
            let pieces = read(&folder.join(VOCABULARY), |bytes| {
                serde_json::from_slice::<Vec<Box<str>>>(bytes)
            })?;
            text.vocabulary = Vocabulary::from_pieces(pieces);
        }
        let weights = read(&folder.join(WEIGHTS), decode_weights)?;
        Ok(Self { config, weights })
    }
}

type Cause = Box<dyn std::error::Error>;

fn decode_config(bytes: &[u8]) -> Result<Config, Cause> {
    let version = serde_json::from_slice::<Versioned<()>>(bytes)?.format_version;
    if version != FORMAT_VERSION {
        return Err(format!(
            "its format is version {version}, and this wgpu-attn reads {FORMAT_VERSION}"
        )
        .into());
    }
    Ok(serde_json::from_slice::<Versioned<Config>>(bytes)?.content)
}

fn encode_weights(weights: &Weights) -> Result<Vec<u8>, Cause> {
    let mut views = Vec::new();
    for (name, Array { shape, values }) in weights {
        views.push((
            name,
            TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))?,
        ));
    }
    Ok(safetensors::serialize(views, None)?)
}

fn decode_weights(bytes: &[u8]) -> Result<Weights, Cause> {
    let decode = |(name, view): (String, TensorView)| {
        if view.dtype() != Dtype::F32 {
            return Err(format!("the tensor {name:?} is {}, not F32", view.dtype()).into());
        }
        let (shape, values) = (
            view.shape().to_vec(),
            bytemuck::pod_collect_to_vec(view.data()),
        );
        Ok((name, Array { shape, values }))
    };
    SafeTensors::deserialize(bytes)?
        .tensors()
        .into_iter()
        .map(decode)
        .collect()
}

fn read<T, E: Into<Cause>>(path: &Path, decode: impl FnOnce(&[u8]) -> Result<T, E>) -> Result<T> {
    let bytes = fs::read(path).map_err(|error| Error::file(path, error))?;
    decode(&bytes).map_err(|error| {
        Error::file(
            path,
            format!("not a whole wgpu-attn model file: {}", error.into()),
        )
    })
}

/// By way of a temporary file, so that the file is never seen half written.
fn write<E: ToString>(path: &Path, bytes: Result<Vec<u8>, E>) -> Result<()> {
    let bytes = bytes.map_err(|error| Error::file(path, error))?;
    let partial = path.with_added_extension("partial");
    let written = fs::File::create(&partial).and_then(|mut file| {
        file.write_all(&bytes)?;
        file.sync_all()?;
        fs::rename(&partial, path)
    });
    written.map_err(|error| Error::file(path, error))
}
