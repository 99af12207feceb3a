//! What format 1 stored, in today's terms. It had one text and one class an example.
//!
//! Nothing here may follow a change elsewhere: it spells out what was.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::classifier::encoders::Architecture;
use crate::classifier::encoders::words::Piece;
use crate::classifier::model::Config;
use crate::classifier::recipe::Recipe;

/// The `config.json` of a model that was trained from scratch.
pub(super) fn upgrade_spec(spec: &mut Value) {
    upgrade_task_and_columns(spec);
    if spec["features"]["kind"] == "text" {
        spec["features"]["texts"] = 1.into();
    }
}

/// `vocabulary.json`, which was a list of the pieces' texts. There are none if these bytes are no list.
pub(super) fn pieces(bytes: &[u8]) -> Option<serde_json::Result<Vec<Piece>>> {
    /// It is copied only if it has an escape.
    #[derive(Deserialize)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

    let hash = |texts: Vec<Text>| texts.iter().map(|it| Piece::of(&it.0)).collect();
    let is_list = bytes.trim_ascii_start().starts_with(b"[");
    is_list.then(|| serde_json::from_slice(bytes).map(hash))
}

/// Our part of a fine-tuned model's `config.json`.
pub(super) fn upgrade_extras(extras: &mut Value) {
    if extras.is_object() {
        upgrade_task_and_columns(extras);
        extras["texts"] = 1.into();
    }
}

fn upgrade_task_and_columns(object: &mut Value) {
    let list = |key: &str| Value::from_iter(object["columns"][key].as_str());
    object["columns"] = json!({"texts": list("text"), "labels": list("label")});
    object["task"] = json!({"kind": "single"});
}

/// What a checkpoint's checksum of the data began with.
pub(super) fn data_prefix(config: &Config) -> String {
    let mut features = json!(config.features);
    features.as_object_mut().map(|it| it.remove("texts"));
    json!([config.labels, features]).to_string()
}

/// Some fields of a struct, as `Debug` wrote them.
macro_rules! fields {
    ($it:expr => $($field:ident)*) => {
        [$(format!("{}: {:?}", stringify!($field), $it.$field)),*].join(", ")
    };
}

/// A checkpoint's checksum of the settings, which was that of their `Debug` text.
pub(super) fn settings_checksum(recipe: Recipe, architecture: Architecture) -> u32 {
    let before = fields!(recipe => epochs batch_size);
    let optimiser = fields!(recipe.optimiser => learning_rate weight_decay clip);
    let after = fields!(recipe => schedule label_smoothing class_weights token_dropout piece_dropout
        largest_activation implementation seed);
    let layers = match architecture {
        Architecture::Attention {
            dim,
            heads,
            dropout,
        } => {
            format!("Attention {{ dim: {dim}, heads: {heads}, dropout: {dropout:?} }}")
        }
        Architecture::Encoder(it) => {
            let fields = fields!(it => dim heads layers feed_forward dropout);
            format!("Encoder(Encoder {{ {fields} }})")
        }
        Architecture::Pretrained(it) => {
            let fields = fields!(it => family dim heads layers feed_forward vocabulary frozen
                has_new_head positions token_types padding_id epsilon activation dropout
                attention_dropout head_dropout);
            format!("Pretrained(Pretrained {{ {fields} }})")
        }
    };
    let text =
        format!("(Recipe {{ {before}, optimiser: AdamW {{ {optimiser} }}, {after} }}, {layers})");
    crc32fast::hash(text.as_bytes())
}
