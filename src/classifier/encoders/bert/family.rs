//! What `transformers` calls each family, and its layers.

use serde::Serialize;

/// A kind of pretrained encoder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Family {
    /// BERT, which includes MiniLM and e5.
    Bert,
    /// DistilBERT.
    DistilBert,
    /// RoBERTa.
    Roberta,
    /// XLM-RoBERTa.
    XlmRoberta,
}

/// A family's names in `config.json` and `model.safetensors`.
pub(crate) struct Names {
    pub model_type: &'static str,
    /// The class with the classification head.
    pub class: &'static str,
    /// Stands before the encoder's tensors, unless the file has nothing else.
    pub prefix: &'static str,
    /// Stands between the prefix and a layer's number.
    pub stack: &'static str,
    /// In the order of [`LAYER_PARTS`].
    pub parts: [&'static str; 8],
    /// In the order of [`LAYERS`](super::head::LAYERS).
    pub head: [&'static str; 2],
}

/// Our names for the parts of an encoder layer.
pub(super) const LAYER_PARTS: [&str; 8] = [
    "attention.query",
    "attention.key",
    "attention.value",
    "attention.output",
    "attention_norm",
    "feed_forward.up",
    "feed_forward.down",
    "feed_forward_norm",
];

const BERT: Names = Names {
    model_type: "bert",
    class: "BertForSequenceClassification",
    prefix: "bert.",
    stack: "encoder.layer",
    parts: [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    ],
    head: ["bert.pooler.dense", "classifier"],
};

const DISTILBERT: Names = Names {
    model_type: "distilbert",
    class: "DistilBertForSequenceClassification",
    prefix: "distilbert.",
    stack: "transformer.layer",
    parts: [
        "attention.q_lin",
        "attention.k_lin",
        "attention.v_lin",
        "attention.out_lin",
        "sa_layer_norm",
        "ffn.lin1",
        "ffn.lin2",
        "output_layer_norm",
    ],
    head: ["pre_classifier", "classifier"],
};

const ROBERTA: Names = Names {
    model_type: "roberta",
    class: "RobertaForSequenceClassification",
    prefix: "roberta.",
    head: ["classifier.dense", "classifier.out_proj"],
    ..BERT
};

const XLM_ROBERTA: Names = Names {
    model_type: "xlm-roberta",
    class: "XLMRobertaForSequenceClassification",
    ..ROBERTA
};

impl Family {
    pub(crate) const ALL: [Self; 4] = [
        Self::Bert,
        Self::DistilBert,
        Self::Roberta,
        Self::XlmRoberta,
    ];

    pub(crate) fn names(self) -> &'static Names {
        match self {
            Self::Bert => &BERT,
            Self::DistilBert => &DISTILBERT,
            Self::Roberta => &ROBERTA,
            Self::XlmRoberta => &XLM_ROBERTA,
        }
    }

    pub(crate) fn is_roberta(self) -> bool {
        matches!(self, Self::Roberta | Self::XlmRoberta)
    }
}
