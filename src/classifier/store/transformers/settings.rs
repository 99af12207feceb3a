//! The `config.json` of `transformers`.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::modern;
use crate::classifier::encoders::bert::BUCKETS;
use crate::classifier::encoders::{Encoder, Family, Pretrained, SubwordFeatures};
use crate::classifier::store::{CONFIG, Cause, Folder};
use crate::classifier::tasks::{Labels, Task};
use crate::kernels::dropout::check_rate;
use crate::{Activation, Result};

/// BERT's keys, and DistilBERT's for the same.
const DISTILBERT_KEYS: [(&str, &str); 8] = [
    ("hidden_size", "dim"),
    ("num_attention_heads", "n_heads"),
    ("num_hidden_layers", "n_layers"),
    ("intermediate_size", "hidden_dim"),
    ("hidden_act", "activation"),
    ("hidden_dropout_prob", "dropout"),
    ("attention_probs_dropout_prob", "attention_dropout"),
    ("classifier_dropout", "seq_classif_dropout"),
];

const MODERNBERT_KEYS: [(&str, &str); 4] = [
    ("hidden_act", "hidden_activation"),
    ("layer_norm_eps", "norm_eps"),
    ("hidden_dropout_prob", "embedding_dropout"),
    ("attention_probs_dropout_prob", "attention_dropout"),
];

const ACTIVATIONS: [(&str, Activation); 3] = [
    ("gelu", Activation::Gelu),
    ("relu", Activation::Relu),
    ("silu", Activation::Silu),
];

/// A checkpoint's configuration. It is asked by BERT's keys, whatever its family.
pub(super) struct Settings {
    family: Family,
    values: Map<String, Value>,
}

/// Fails unless a folder's `config.json` is that of an encoder that can be run.
#[cfg(not(target_family = "wasm"))]
pub(crate) fn check_supported(folder: Folder) -> Result<()> {
    let encoder = Settings::read(folder)?.encoder();
    encoder
        .map(drop)
        .map_err(|cause| folder.blame(CONFIG, cause))
}

fn key_in(family: Family, key: &str) -> &str {
    let keys: &[_] = match family {
        Family::DistilBert => &DISTILBERT_KEYS,
        Family::ModernBert => &MODERNBERT_KEYS,
        _ => &[],
    };
    let renamed = keys.iter().find(|(bert, _)| *bert == key);
    renamed.map_or(key, |(_, renamed)| renamed)
}

impl Settings {
    pub fn read(folder: Folder) -> Result<Self> {
        let values = folder.object(CONFIG)?;
        let kind = values.get("model_type").unwrap_or(&Value::Null);
        let is_it = |family: &Family| kind == family.names().model_type;
        let Some(family) = Family::ALL.into_iter().find(is_it) else {
            let known = Family::ALL.map(|it| it.names().model_type).join(", ");
            let problem = format!(
                "the architecture {kind} is not supported; choose a model whose model_type is one of {known}"
            );
            return Err(folder.blame(CONFIG, problem));
        };
        Ok(Self { family, values })
    }

    /// A null counts as absent.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Cause> {
        let key = key_in(self.family, key);
        let value = self.values.get(key).unwrap_or(&Value::Null);
        serde::Deserialize::deserialize(value).map_err(|cause| format!("{key}: {cause}").into())
    }

    pub fn is_null(&self, key: &str) -> bool {
        self.values.get(key) == Some(&Value::Null)
    }

    /// Fails if a key is there with another value.
    pub fn require(&self, key: &str, supported: Value) -> Result<(), Cause> {
        match self.get::<Value>(key)?.filter(|it| *it != supported) {
            Some(other) => {
                Err(format!("{key} is {other}, and only {supported} is supported").into())
            }
            None => Ok(()),
        }
    }

    /// Whether wgpu-attn wrote it, in its first format.
    pub fn is_format_1(&self) -> bool {
        self.values.get("format_version") == Some(&json!(1))
    }

    fn size(&self, key: &str) -> Result<usize, Cause> {
        let size = self.get(key)?.filter(|size| *size > 0);
        size.ok_or_else(|| format!("{} must be at least 1", key_in(self.family, key)).into())
    }

    pub fn rate(&self, key: &str, default: f32) -> Result<f32, Cause> {
        let rate = self.get(key)?.unwrap_or(default);
        check_rate(rate)?;
        Ok(rate)
    }

    pub fn activation(&self, key: &str) -> Result<Activation, Cause> {
        let function: String = self.get(key)?.unwrap_or("gelu".into());
        let known = ACTIVATIONS.into_iter().find(|(name, _)| *name == function);
        Ok(known
            .ok_or(format!("the activation {function:?} is not supported"))?
            .1)
    }

    /// What is left out has the default that `transformers` gives it.
    pub fn encoder(&self) -> Result<Pretrained, Cause> {
        let (family, layers) = (self.family, self.size("num_hidden_layers")?);
        if layers > Encoder::MOST_LAYERS {
            return Err(format!("an encoder has at most {} layers", Encoder::MOST_LAYERS).into());
        }
        self.require("is_decoder", json!(false))?;
        let (usual_rate, usual_epsilon) = match family {
            Family::ModernBert => (0.0, 1e-5),
            _ => (0.1, 1e-12),
        };
        let dropout = self.rate("hidden_dropout_prob", usual_rate)?;
        let mut encoder = Pretrained {
            family,
            dim: self.size("hidden_size")?,
            heads: self.size("num_attention_heads")?,
            layers,
            feed_forward: self.size("intermediate_size")?,
            vocabulary: self.size("vocab_size")?,
            frozen: None,
            has_new_head: false,
            reads_mean: false,
            fits_head_first: false,
            positions: self.size("max_position_embeddings")?,
            token_types: 0,
            padding_id: (self.get("pad_token_id")?).unwrap_or(family.follows_roberta().into()),
            epsilon: self.get("layer_norm_eps")?.unwrap_or(usual_epsilon),
            activation: self.activation("hidden_act")?,
            dropout,
            attention_dropout: self.rate("attention_probs_dropout_prob", usual_rate)?,
            head_dropout: dropout,
            modern: None,
        };
        // What a family's class does not read stays without effect here too.
        match family {
            Family::Bert | Family::Roberta | Family::XlmRoberta => {
                self.require("position_embedding_type", json!("absolute"))?;
                encoder.token_types = self.get("type_vocab_size")?.unwrap_or(2);
                encoder.head_dropout = self.rate("classifier_dropout", dropout)?;
            }
            Family::DistilBert => {
                encoder.epsilon = usual_epsilon;
                encoder.head_dropout = self.rate("classifier_dropout", 0.2)?;
            }
            Family::MpNet => {
                self.require("relative_attention_num_buckets", json!(BUCKETS))?;
                encoder.padding_id = 1;
            }
            Family::ModernBert => {
                let (modern, reads_mean) = modern::read(self, layers)?;
                (encoder.modern, encoder.reads_mean) = (Some(modern), reads_mean);
                encoder.head_dropout = self.rate("classifier_dropout", 0.0)?;
            }
        }
        if encoder.longest() < SubwordFeatures::SHORTEST {
            return Err("max_position_embeddings leaves no room for a text".into());
        }
        Ok(encoder)
    }

    /// The task and the labels of a head for whole texts. Other heads, such as those for masked words
    /// or for several numbers, have no labels.
    pub fn head(&self) -> Result<(Task, Labels), Cause> {
        let classes: Vec<String> = self.get("architectures")?.unwrap_or_default();
        let names: BTreeMap<usize, String> = match self.get("id2label")? {
            Some(names) => names,
            None => (0..self.get::<u16>("num_labels")?.unwrap_or(2))
                .map(|class| (class.into(), format!("LABEL_{class}")))
                .collect(),
        };
        let usual = if names.len() == 1 {
            "regression"
        } else {
            "single_label_classification"
        };
        let problem: String = self.get("problem_type")?.unwrap_or(usual.into());
        let task = Task::all()
            .into_iter()
            .find(|it| it.rules().problem_type() == problem);
        let is_numbered = names.keys().copied().eq(0..names.len());
        let labels = Labels(names.into_values().collect());
        match task.filter(|_| {
            classes
                .iter()
                .any(|it| it.ends_with("ForSequenceClassification"))
        }) {
            Some(_) if !is_numbered || Labels::of(&labels.0).0.len() < labels.0.len() => {
                Err("id2label must number different labels from 0".into())
            }
            Some(task) if task.rules().check(&labels).is_ok() => Ok((task, labels)),
            _ => Ok((Task::default(), Labels(Vec::new()))),
        }
    }
}

/// The configuration of a classifier with these layers and this head.
pub(super) fn describe(encoder: &Pretrained, task: &Task, labels: &Labels) -> Map<String, Value> {
    let (family, classes) = (encoder.family, || labels.0.iter().enumerate());
    let mut values = vec![
        ("model_type", json!(family.names().model_type)),
        ("architectures", json!([family.names().class])),
        ("problem_type", json!(task.rules().problem_type())),
        ("hidden_size", json!(encoder.dim)),
        ("num_attention_heads", json!(encoder.heads)),
        ("num_hidden_layers", json!(encoder.layers)),
        ("intermediate_size", json!(encoder.feed_forward)),
        ("vocab_size", json!(encoder.vocabulary)),
        ("max_position_embeddings", json!(encoder.positions)),
        ("pad_token_id", json!(encoder.padding_id)),
        ("hidden_act", activation_name(encoder.activation)),
        ("hidden_dropout_prob", decimal(encoder.dropout)),
        (
            "attention_probs_dropout_prob",
            decimal(encoder.attention_dropout),
        ),
        ("classifier_dropout", decimal(encoder.head_dropout)),
        (
            "id2label",
            classes()
                .map(|(class, name)| (class.to_string(), name.as_str()))
                .collect(),
        ),
        (
            "label2id",
            classes().map(|(class, name)| (name, class)).collect(),
        ),
    ];
    if family != Family::DistilBert {
        values.push(("layer_norm_eps", json!(encoder.epsilon)));
    }
    if matches!(family, Family::Bert | Family::Roberta | Family::XlmRoberta) {
        values.push(("type_vocab_size", json!(encoder.token_types)));
    }
    if let Some(own) = &encoder.modern {
        values.extend(modern::describe(own, encoder.reads_mean));
    }
    let rename = |(key, value)| (key_in(family, key).into(), value);
    values.into_iter().map(rename).collect()
}

pub(super) fn activation_name(activation: Activation) -> Value {
    let known = ACTIVATIONS.iter().find(|it| it.1 == activation);
    json!(known.map(|(name, _)| name))
}

/// By way of its digits, so that 0.1 does not become 0.10000000149.
pub(super) fn decimal(value: f32) -> Value {
    json!(value.to_string().parse::<f64>().ok())
}
