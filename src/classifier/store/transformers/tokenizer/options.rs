//! The `tokenizer_config.json` of `transformers`.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::class::Class;
use crate::classifier::encoders::bert::Usage;
use crate::classifier::store::Cause;

pub(super) const CLASS: &str = "tokenizer_class";
pub(super) const MAX_LEN: &str = "model_max_length";
pub(super) const ADDED: &str = "added_tokens_decoder";
const INPUTS: &str = "model_input_names";
const SIDE: &str = "truncation_side";
const SPLITS_SPECIAL: &str = "split_special_tokens";
const TYPES: &str = "token_type_ids";

/// Each has the tokenizer made by a checkpoint's own code, or from somewhere else than the usual files.
const UNSUPPORTED: [&str; 5] = [
    "auto_map",
    "fast_tokenizer_files",
    "gguf_file",
    "init_inputs",
    "vocab",
];

pub(super) struct Options(pub Map<String, Value>);

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Side {
    Left,
    Right,
}

impl Options {
    /// A null counts as absent.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Cause> {
        let value = self.0.get(key).unwrap_or(&Value::Null);
        Deserialize::deserialize(value).map_err(|cause| format!("{key}: {cause}").into())
    }

    pub fn check_supported(&self) -> Result<(), Cause> {
        let is_set = |key: &&str| match self.0.get(*key) {
            None | Some(Value::Null | Value::Bool(false)) => false,
            Some(Value::Array(items)) => !items.is_empty(),
            Some(Value::Object(map)) if *key == "auto_map" => map.contains_key("AutoTokenizer"),
            Some(_) => true,
        };
        match UNSUPPORTED.into_iter().find(is_set) {
            Some(key) => Err(format!(
                "a tokenizer with the setting {key} is not supported; choose another model"
            )
            .into()),
            None => Ok(()),
        }
    }

    /// A model of format 1 learned from the ids of its definition, whatever its settings say.
    pub fn leave_all_to_the_definition(&mut self) {
        let class = self.0.insert(CLASS.into(), Class::Defined.name().into());
        if (class.as_ref().and_then(Value::as_str)).is_none_or(|it| it.starts_with("Bert")) {
            self.default_to(INPUTS, json!(["input_ids", TYPES, "attention_mask"]));
        }
        self.0.insert(SIDE.into(), "right".into());
        for key in UNSUPPORTED.into_iter().chain([ADDED, SPLITS_SPECIAL]) {
            self.0.remove(key);
        }
    }

    /// Spells out what `transformers` takes from the class and from the definition.
    pub fn fill_in(&mut self, class: Class, definition: &Value) {
        self.0.insert(CLASS.into(), class.name().into());
        for (role, token) in class.special_tokens() {
            self.default_to(role, json!(token));
        }
        if let Some(token) = definition["padding"].get("pad_token") {
            self.default_to("pad_token", token.clone());
        }
        if definition["truncation"]["direction"] == "Left" {
            self.default_to(SIDE, json!("left"));
        }
        let mut inputs = vec!["input_ids", TYPES, "attention_mask"];
        inputs.retain(|it| *it != TYPES || class == Class::Bert);
        self.default_to(INPUTS, json!(inputs));
    }

    fn default_to(&mut self, key: &str, value: Value) {
        self.0.entry(key).or_insert(value);
    }

    /// For a model whose table of tokens has this many rows.
    pub fn usage(&self, rows: usize) -> Result<Usage, Cause> {
        let inputs: Vec<String> = self.get(INPUTS)?.unwrap_or_default();
        Ok(Usage {
            gives_types: inputs.iter().any(|it| it == TYPES),
            cuts_the_start: self.get(SIDE)? == Some(Side::Left),
            splits_special_tokens: self.get(SPLITS_SPECIAL)?.unwrap_or(false),
            rows,
        })
    }

    /// "No limit" is written as 10³⁰, which only a float holds.
    pub fn max_len(&self) -> Result<usize, Cause> {
        let key = match self.0.contains_key(MAX_LEN) {
            true => MAX_LEN,
            false => "max_len",
        };
        Ok(self.get::<f64>(key)?.map_or(usize::MAX, |it| it as usize))
    }
}
