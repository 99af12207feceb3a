//! What `transformers` calls each family, and the parts that all of them have.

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
    /// MPNet.
    MpNet,
    /// ModernBERT.
    ModernBert,
}

/// A family's names in `config.json` and `model.safetensors`.
pub(crate) struct Names {
    pub model_type: &'static str,
    /// The class with the classification head.
    pub class: &'static str,
    /// Stands before the encoder's tensors, unless the file has nothing else.
    pub prefix: &'static str,
    /// In the order of [`LAYERS`](super::head::LAYERS).
    pub head: [&'static str; 2],
}

const ROBERTA: Names = Names {
    model_type: "roberta",
    class: "RobertaForSequenceClassification",
    prefix: "roberta.",
    head: ["classifier.dense", "classifier.out_proj"],
};

impl Family {
    pub(crate) const ALL: [Self; 6] = [
        Self::Bert,
        Self::DistilBert,
        Self::Roberta,
        Self::XlmRoberta,
        Self::MpNet,
        Self::ModernBert,
    ];

    pub(crate) fn names(self) -> Names {
        match self {
            Self::Bert => Names {
                model_type: "bert",
                class: "BertForSequenceClassification",
                prefix: "bert.",
                head: ["bert.pooler.dense", "classifier"],
            },
            Self::DistilBert => Names {
                model_type: "distilbert",
                class: "DistilBertForSequenceClassification",
                prefix: "distilbert.",
                head: ["pre_classifier", "classifier"],
            },
            Self::Roberta => ROBERTA,
            Self::XlmRoberta => Names {
                model_type: "xlm-roberta",
                class: "XLMRobertaForSequenceClassification",
                ..ROBERTA
            },
            Self::MpNet => Names {
                model_type: "mpnet",
                class: "MPNetForSequenceClassification",
                prefix: "mpnet.",
                ..ROBERTA
            },
            Self::ModernBert => Names {
                model_type: "modernbert",
                class: "ModernBertForSequenceClassification",
                prefix: "model.",
                head: ["head.dense", "classifier"],
            },
        }
    }

    /// Whether it has RoBERTa's way of counting positions, and RoBERTa's head.
    pub(crate) fn follows_roberta(self) -> bool {
        matches!(self, Self::Roberta | Self::XlmRoberta | Self::MpNet)
    }
}
