//! Reads the tensors of a `transformers` folder, from one file or from its shards.

use std::collections::BTreeSet;

use safetensors::SafeTensors;

use crate::classifier::encoders::Pretrained;
use crate::classifier::encoders::bert::Entry;
use crate::classifier::store::{Folder, WEIGHTS, tensors};
use crate::{Array, Result, Weights};

/// Stands in the place of [`WEIGHTS`], and names the shard of each tensor.
pub(crate) const INDEX: &str = "model.safetensors.index.json";
const PICKLES: [&str; 2] = ["pytorch_model.bin", "pytorch_model.bin.index.json"];
const MOST_SHARDS: usize = 1000;

/// The weights, under our names. Without `outputs` they are the encoder's, and the pooler's if there is
/// one. Whatever else the files hold belongs to another task.
pub(super) fn read(folder: Folder, encoder: &Pretrained, outputs: usize) -> Result<Weights> {
    let (source, files) = files_in(folder)?;
    let [pooler, classifier] = encoder.head_tensors(outputs);
    let spare = Vec::from_iter(pooler.iter().map(|it| it.theirs.clone()));
    let mut missing = encoder.encoder_tensors();
    missing.extend(pooler);
    missing.extend(classifier.into_iter().filter(|_| outputs > 0));

    let mut weights = Weights::new();
    for file in &files {
        let prefix = encoder.family.names().prefix;
        (folder.mapped(file, |it| take(it, prefix, &mut missing, &mut weights)))
            .map_err(|cause| folder.blame(file, format!("cannot be read: {cause}")))?
            .map_err(|cause| folder.blame(file, cause))?;
    }
    let is_bare = outputs == 0 && missing.iter().map(|it| &it.theirs).eq(&spare);
    match missing.first().filter(|_| !is_bare) {
        Some(entry) => Err(folder.blame(source, unusable(entry, "is missing"))),
        None => Ok(weights),
    }
}

/// The file that answers for the weights, and those that hold them.
fn files_in(folder: Folder) -> Result<(&'static str, BTreeSet<String>)> {
    if !folder.has(WEIGHTS) {
        if folder.has(INDEX) {
            return Ok((INDEX, shards(folder)?));
        }
        if let Some(pickle) = PICKLES.into_iter().find(|it| folder.has(it)) {
            let problem = format!(
                "it is a pickle, which can run code and is not read; write a {WEIGHTS} with `save_pretrained` of transformers"
            );
            return Err(folder.blame(pickle, problem));
        }
    }
    Ok((WEIGHTS, [WEIGHTS.into()].into()))
}

/// The files that a folder's [`INDEX`] names. They become paths and addresses, so they must be plain names.
pub(crate) fn shards(folder: Folder) -> Result<BTreeSet<String>> {
    let index = folder.object(INDEX)?;
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
    let shard = |file: &serde_json::Value| {
        let name = file
            .as_str()
            .filter(|it| it.ends_with(".safetensors") && it.chars().all(is_plain));
        let problem = || format!("{file} is not the name of a safetensors file beside it");
        name.map(String::from)
            .ok_or_else(|| folder.blame(INDEX, problem()))
    };
    let places = index.get("weight_map").and_then(|it| it.as_object());
    let files = places.into_iter().flat_map(|it| it.values()).map(shard);
    let files: BTreeSet<_> = files.collect::<Result<_>>()?;
    match files.len() {
        1..=MOST_SHARDS => Ok(files),
        _ => Err(folder.blame(
            INDEX,
            format!("its weight_map must name from 1 to {MOST_SHARDS} files"),
        )),
    }
}

/// Moves the tensors that a file has from `missing` to `weights`.
fn take(
    bytes: &[u8],
    prefix: &str,
    missing: &mut Vec<Entry>,
    weights: &mut Weights,
) -> Result<(), String> {
    let file = SafeTensors::deserialize(bytes)
        .map_err(|cause| format!("it is damaged ({cause}); copy or download it again"))?;
    let find = |name: &str| {
        let names = [Some(name), name.strip_prefix(prefix)]
            .into_iter()
            .flatten();
        let mut names = names.flat_map(|it| [it.into(), as_in_old_files(it)]);
        names.find_map(|name| tensors::weight(&file, &name, None))
    };
    for entry in std::mem::take(missing) {
        match find(&entry.theirs) {
            Some(array) => {
                let values = array.and_then(|it| values_of(it, &entry.shape));
                let values = values.map_err(|it| unusable(&entry, &it))?;
                weights.extend(entry.split(values));
            }
            None => missing.push(entry),
        }
    }
    Ok(())
}

fn values_of(array: Array, shape: &[usize]) -> Result<Vec<f32>, String> {
    match array.shape == shape {
        true => Ok(array.values),
        false => Err(format!("has the shape {:?}, not {shape:?}", array.shape)),
    }
}

fn unusable(entry: &Entry, problem: &str) -> String {
    format!(
        "the tensor {:?} {problem}; use a whole checkpoint, with its own config.json",
        entry.theirs
    )
}

fn as_in_old_files(name: &str) -> String {
    name.replace("LayerNorm.weight", "LayerNorm.gamma")
        .replace("LayerNorm.bias", "LayerNorm.beta")
}
