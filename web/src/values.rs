//! What crosses between JavaScript and Rust.

use std::path::{Path, PathBuf};

use js_sys::{Array, Function, JSON, Object, Reflect, Uint8Array};
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasm_bindgen::prelude::*;
use wgpu_attn::files::DataFile;

/// A result that JavaScript gets as a plain object, or as an exception.
pub type Answer = Result<JsValue, JsError>;

pub fn answer(value: Value) -> Answer {
    JSON::parse(&value.to_string()).map_err(|_| JsError::new("an answer is not JSON"))
}

/// The object, with these under the key `bytes`.
pub fn answer_with_bytes(object: Value, bytes: &[u8]) -> Answer {
    let object = answer(object)?;
    Reflect::set(&object, &"bytes".into(), &Uint8Array::from(bytes))
        .map_err(|_| JsError::new("an answer is not an object"))?;
    Ok(object)
}

pub fn parse<T: DeserializeOwned>(value: &JsValue) -> Result<T, JsError> {
    let json = JSON::stringify(value).ok().and_then(|it| it.as_string());
    Ok(serde_json::from_str(json.as_deref().unwrap_or("null"))?)
}

#[wasm_bindgen]
extern "C" {
    /// A function that hears of progress.
    #[wasm_bindgen(extends = Function)]
    pub type Listener;
}

impl Listener {
    /// The work goes on if the listener fails.
    pub fn tell(&self, news: Value) {
        if let Ok(news) = answer(news) {
            let _ = self.call1(&JsValue::NULL, &news);
        }
    }
}

/// An `ArrayBuffer` or a `Uint8Array`.
pub fn bytes_of(value: &JsValue) -> Option<Vec<u8>> {
    let is_bytes =
        value.is_instance_of::<js_sys::ArrayBuffer>() || value.is_instance_of::<Uint8Array>();
    is_bytes.then(|| Uint8Array::new(value).to_vec())
}

/// From an object with each file's bytes under its path.
pub fn files_of(files: &JsValue) -> Result<Vec<(PathBuf, Vec<u8>)>, JsError> {
    let file = |entry: JsValue| {
        let entry = Array::from(&entry);
        Some((entry.get(0).as_string()?.into(), bytes_of(&entry.get(1))?))
    };
    Object::try_from(files)
        .and_then(|it| Object::entries(it).into_iter().map(file).collect())
        .ok_or_else(|| JsError::new("files are an object with each one's bytes under its name"))
}

/// Those files one after another, where the files of a folder count as that folder.
pub fn data_of(files: &JsValue) -> Result<DataFile, JsError> {
    let mut files = files_of(files)?.into_iter().peekable();
    let parts = std::iter::from_fn(|| {
        let (path, bytes) = files.next()?;
        let root = Path::new(path.iter().next()?);
        if root == path {
            return Some(DataFile::from_bytes(root, bytes));
        }
        let others = std::iter::from_fn(|| files.next_if(|(it, _)| it.starts_with(root)));
        let inside = [(path.clone(), bytes)].into_iter().chain(others);
        let inside = inside.map(|(path, bytes)| (PathBuf::from_iter(path.iter().skip(1)), bytes));
        Some(DataFile::from_folder(root, inside))
    });
    (parts.reduce(DataFile::followed_by)).ok_or_else(|| JsError::new("there are no files"))
}
