//! The tokenizer classes of `transformers`. All but one take only the pieces from a definition, and
//! make the rest from the settings.

use serde_json::{Value, json};

use super::options::{CLASS, Options};
use super::{DEFINITION, Settings};
use crate::classifier::encoders::Family;
use crate::classifier::store::Cause;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Bert,
    /// BERT's, without token types.
    DistilBert,
    Roberta,
    XlmRoberta,
    /// BERT's pieces, between RoBERTa's marks.
    MpNet,
    /// It does what the definition says.
    Defined,
}

impl Class {
    const ALL: [Self; 6] = [
        Self::Bert,
        Self::DistilBert,
        Self::Roberta,
        Self::XlmRoberta,
        Self::MpNet,
        Self::Defined,
    ];

    /// One that `transformers` 4 knows too.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bert => "BertTokenizer",
            Self::DistilBert => "DistilBertTokenizer",
            Self::Roberta => "RobertaTokenizer",
            Self::XlmRoberta => "XLMRobertaTokenizer",
            Self::MpNet => "MPNetTokenizer",
            Self::Defined => "PreTrainedTokenizerFast",
        }
    }

    pub fn named(name: &str) -> Result<Self, Cause> {
        let bare = name.trim_end_matches("Fast");
        let is_it = |it: &Self| it.name().trim_end_matches("Fast") == bare;
        let class = match bare {
            "ElectraTokenizer" | "MobileBertTokenizer" | "SqueezeBertTokenizer" => Some(Self::Bert),
            "BartTokenizer" | "LongformerTokenizer" => Some(Self::Roberta),
            "TokenizersBackend" => Some(Self::Defined),
            _ => Self::ALL.into_iter().find(is_it),
        };
        class.ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            format!("the {CLASS} {name:?} is not supported; choose a model with one of {known}")
                .into()
        })
    }

    /// The class of a tokenizer whose own settings name none.
    pub fn of_model(config: &Settings, family: Family) -> Result<Self, Cause> {
        match (config.get::<String>(CLASS)?, family) {
            (_, Family::ModernBert) => Ok(Self::Defined),
            (Some(name), _) => Self::named(&name),
            (None, Family::Bert) => Ok(Self::Bert),
            (None, Family::DistilBert) => Ok(Self::DistilBert),
            (None, Family::Roberta) => Ok(Self::Roberta),
            (None, Family::XlmRoberta) => Ok(Self::XlmRoberta),
            (None, Family::MpNet) => Ok(Self::MpNet),
        }
    }

    pub fn has_word_pieces(self) -> bool {
        matches!(self, Self::Bert | Self::DistilBert | Self::MpNet)
    }

    /// The token that each role has unless the settings give it another.
    pub fn special_tokens(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Bert | Self::DistilBert => &[
                ("unk_token", "[UNK]"),
                ("sep_token", "[SEP]"),
                ("pad_token", "[PAD]"),
                ("cls_token", "[CLS]"),
                ("mask_token", "[MASK]"),
            ],
            Self::Roberta | Self::XlmRoberta => &[
                ("bos_token", "<s>"),
                ("eos_token", "</s>"),
                ("unk_token", "<unk>"),
                ("sep_token", "</s>"),
                ("pad_token", "<pad>"),
                ("cls_token", "<s>"),
                ("mask_token", "<mask>"),
            ],
            Self::MpNet => &[
                ("bos_token", "<s>"),
                ("eos_token", "</s>"),
                ("unk_token", "[UNK]"),
                ("sep_token", "</s>"),
                ("pad_token", "<pad>"),
                ("cls_token", "<s>"),
                ("mask_token", "<mask>"),
            ],
            Self::Defined => &[],
        }
    }

    /// Makes a definition what `transformers` runs for this class.
    pub fn define(
        self,
        definition: &mut Value,
        options: &Options,
        added: Vec<Value>,
    ) -> Result<(), Cause> {
        let parts = Parts {
            options,
            added: &added,
        };
        let made = match self {
            Self::Bert | Self::DistilBert => Some(parts.word_pieces(parts.marks_of_bert()?)?),
            Self::MpNet => Some(
                parts.word_pieces(parts.marks_of_roberta(["cls_token", "sep_token"], false)?)?,
            ),
            Self::Roberta => Some(parts.byte_pairs()?),
            Self::XlmRoberta => Some(parts.unigrams(&definition["normalizer"])?),
            Self::Defined => None,
        };
        if let Some(mut made) = made {
            self.check_pieces(&definition["model"], &made["model"]["type"])?;
            for key in ["vocab", "merges"] {
                if let Some(pieces) = definition["model"].get_mut(key) {
                    made["model"][key] = pieces.take();
                }
            }
            made["version"] = "1.0".into();
            *definition = made;
        }
        definition["added_tokens"] = added.into();
        Ok(())
    }

    /// `transformers` would use pieces of another kind as if they were the class's, and give nonsense.
    fn check_pieces(self, model: &Value, expected: &Value) -> Result<(), Cause> {
        // Older definitions do not name their kind.
        let kind = model["type"].as_str().unwrap_or(match model {
            _ if model.get("merges").is_some() => "BPE",
            _ if model["vocab"].is_array() => "Unigram",
            _ => "WordPiece",
        });
        if expected == kind {
            return Ok(());
        }
        Err(format!(
            "the {CLASS} is {}, which is not for the {kind} pieces of {DEFINITION}; to use that file as it is, set it to {}",
            self.name(),
            Self::Defined.name()
        )
        .into())
    }
}

/// What a class makes its definition from. The pieces are put in afterwards.
struct Parts<'a> {
    options: &'a Options,
    added: &'a [Value],
}

impl Parts<'_> {
    /// The spelling and the id of the special token that has a role.
    fn token(&self, role: &str) -> Result<[&Value; 2], Cause> {
        let spelling = self.options.0.get(role);
        let token = self.added.iter().find(|it| it.get("content") == spelling);
        let token = token.ok_or(format!("{role} must be a token"))?;
        Ok([&token["content"], &token["id"]])
    }

    fn word_pieces(&self, marks: Value) -> Result<Value, Cause> {
        let options = self.options;
        Ok(json!({
            "normalizer": {
                "type": "BertNormalizer",
                "clean_text": true,
                "handle_chinese_chars": options.get("tokenize_chinese_chars")?.unwrap_or(true),
                "strip_accents": options.get::<bool>("strip_accents")?,
                "lowercase": options.get("do_lower_case")?.unwrap_or(true),
            },
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": {
                "type": "WordPiece",
                "unk_token": self.token("unk_token")?[0],
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
            },
            "post_processor": marks,
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
        }))
    }

    fn byte_pairs(&self) -> Result<Value, Cause> {
        let adds_space = self.options.get("add_prefix_space")?.unwrap_or(false);
        let bytes =
            json!({"type": "ByteLevel", "add_prefix_space": adds_space, "trim_offsets": true});
        Ok(json!({
            "pre_tokenizer": bytes,
            "model": {"type": "BPE", "continuing_subword_prefix": "", "end_of_word_suffix": ""},
            "post_processor": self.marks_of_roberta(["cls_token", "sep_token"], adds_space)?,
            "decoder": bytes,
        }))
    }

    /// Of the normalizers, only SentencePiece's own table is kept.
    fn unigrams(&self, normalizer: &Value) -> Result<Value, Cause> {
        if self.options.get("add_prefix_space")? == Some(false) {
            return Err(
                "add_prefix_space is false, and for this tokenizer only true is supported".into(),
            );
        }
        let members = normalizer["normalizers"].as_array().into_iter().flatten();
        let table = (members.chain([normalizer])).find(|it| it["type"] == "Precompiled");
        let spaces = json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"});
        Ok(json!({
            "normalizer": table,
            "pre_tokenizer": {
                "type": "Sequence",
                "pretokenizers": [{"type": "WhitespaceSplit"}, spaces],
            },
            "model": {"type": "Unigram", "unk_id": 3},
            "post_processor": self.marks_of_roberta(["bos_token", "eos_token"], true)?,
            "decoder": spaces,
        }))
    }

    fn marks_of_bert(&self) -> Result<Value, Cause> {
        Ok(json!({
            "type": "BertProcessing",
            "cls": self.token("cls_token")?,
            "sep": self.token("sep_token")?,
        }))
    }

    fn marks_of_roberta(&self, [first, last]: [&str; 2], adds_space: bool) -> Result<Value, Cause> {
        Ok(json!({
            "type": "RobertaProcessing",
            "cls": self.token(first)?,
            "sep": self.token(last)?,
            "trim_offsets": true,
            "add_prefix_space": adds_space,
        }))
    }
}
