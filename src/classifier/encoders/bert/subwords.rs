//! Texts as the tokenizer of a pretrained model splits them.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};
use tokenizers::{EncodeOptions, Encoding, TruncationParams};

use crate::classifier::encoders::{Dataset, Tokens};
use crate::classifier::files::Inputs;
use crate::error::ensure;
use crate::{Error, Result};

/// A pretrained model's tokenizer, and a limit on an example's length.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SubwordFeatures {
    /// Tokens past this many are ignored. The marks at a text's two ends count, and of a pair the longer
    /// text is cut first.
    pub max_len: usize,
    /// The texts of an example. A model from elsewhere does not say.
    #[serde(skip)]
    pub(crate) texts: Option<usize>,
    #[serde(skip)]
    pub(crate) tokenizer: Arc<Tokenizer>,
}

/// A tokenizer, with what it was made from, so that it can be saved as it came.
pub(crate) struct Tokenizer {
    /// The content of `tokenizer.json`.
    pub definition: String,
    /// The content of `tokenizer_config.json`.
    pub settings: Map<String, Value>,
    pipeline: tokenizers::Tokenizer,
}

impl SubwordFeatures {
    /// One token, between the two marks.
    pub(crate) const SHORTEST: usize = 3;

    /// A token of each text of a pair, and up to four marks.
    const SHORTEST_PAIR: usize = 6;

    /// The examples as ids, and how many of them were cut.
    pub(crate) fn encode(&self, inputs: &Inputs) -> Result<(Dataset, usize)> {
        let has_pairs = inputs.most_texts() > 1;
        ensure!(
            !has_pairs || self.max_len >= Self::SHORTEST_PAIR,
            "a pair of texts needs a `max_len` of at least {}",
            Self::SHORTEST_PAIR
        );
        let encoded = (0..inputs.len())
            .into_par_iter()
            .map(|example| {
                self.tokenizer
                    .encode(inputs.texts_of(example), self.max_len)
            })
            .collect::<tokenizers::Result<Vec<_>>>()
            .map_err(|cause| Error::Invalid(format!("the tokenizer failed: {cause}")))?;
        let (mut ids, mut types) = (Vec::new(), Vec::new());
        let has_types = has_pairs && self.tokenizer.gives_types();
        for (example, _) in &encoded {
            ids.extend(example.ids());
            if has_types {
                types.extend(example.type_ids().unwrap_or_default());
                types.resize(ids.len(), 0);
            }
        }
        let tokenizer = self.tokenizer.clone();
        let lengths = encoded.iter().map(|(example, _)| example.len());
        let cut = encoded.iter().filter(|(_, was_cut)| *was_cut).count();
        Ok((
            Dataset::new(
                Tokens::Subwords {
                    ids,
                    types,
                    tokenizer,
                },
                lengths,
            ),
            cut,
        ))
    }
}

impl Tokenizer {
    pub fn new(definition: String, settings: Map<String, Value>) -> tokenizers::Result<Self> {
        Ok(Self {
            pipeline: tokenizers::from_str(&definition)?,
            definition,
            settings,
        })
    }

    pub fn spelling(&self, id: u32) -> String {
        self.pipeline.id_to_token(id).unwrap_or_default()
    }

    /// Whether `transformers` hands its token types to the model.
    fn gives_types(&self) -> bool {
        let class = self.settings.get("tokenizer_class").and_then(Value::as_str);
        match self
            .settings
            .get("model_input_names")
            .and_then(Value::as_array)
        {
            Some(names) => names.iter().any(|it| it == "token_type_ids"),
            None => class.is_none_or(|it| it.starts_with("Bert")),
        }
    }

    /// An example's tokens, and whether it was cut. The texts after the first are the second of a pair,
    /// unless they are empty. A definition may ask for padding and for a shorter limit, which
    /// `transformers` ignores too.
    fn encode(&self, texts: &[String], max_length: usize) -> tokenizers::Result<(Encoding, bool)> {
        let first = texts.first().map_or("", |it| it);
        let rest = texts
            .iter()
            .skip(1)
            .filter(|it| !it.is_empty())
            .map(String::as_str);
        let second = Vec::from_iter(rest).join(" ");
        let encode = |options: EncodeOptions| -> tokenizers::Result<Encoding> {
            let options = options.without_padding();
            let encoding = match second.as_str() {
                "" => self.pipeline.encode(first, &options),
                second => self.pipeline.encode((first, second), &options),
            };
            encoding.wait()?.pop().ok_or("it gave no tokens".into())
        };
        let whole = encode(EncodeOptions::default().without_truncation())?;
        if whole.len() <= max_length {
            return Ok((whole, false));
        }
        let limit = TruncationParams::new(max_length);
        Ok((
            encode(EncodeOptions::default().with_truncation(limit))?,
            true,
        ))
    }
}

impl PartialEq for Tokenizer {
    fn eq(&self, other: &Self) -> bool {
        self.definition == other.definition
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Tokenizer").finish_non_exhaustive()
    }
}
