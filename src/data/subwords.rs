//! Texts as the tokenizer of a pretrained model splits them.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};
use tokenizers::{EncodeOptions, TruncationParams};

use super::{Dataset, Tokens};
use crate::{Error, Result};

/// A pretrained model's tokenizer, and a limit on a text's length.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SubwordFeatures {
    /// Tokens past this many are ignored. The marks at a text's two ends count.
    pub max_len: usize,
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

    /// The texts as ids, and how many of them were cut.
    pub(super) fn encode(&self, texts: &[String]) -> Result<(Dataset, usize)> {
        let encoded = (texts.par_iter())
            .map(|text| self.tokenizer.encode(text, self.max_len))
            .collect::<tokenizers::Result<Vec<_>>>()
            .map_err(|cause| Error::Invalid(format!("the tokenizer failed: {cause}")))?;
        let tokens = Tokens::Subwords {
            ids: encoded.iter().flat_map(|(ids, _)| ids).copied().collect(),
            tokenizer: self.tokenizer.clone(),
        };
        let lengths = encoded.iter().map(|(ids, _)| ids.len());
        let cut = encoded.iter().filter(|(_, was_cut)| *was_cut).count();
        Ok((Dataset::new(tokens, lengths), cut))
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

    /// A text's ids, and whether it was cut. A definition may ask for padding and for a shorter
    /// limit, which `transformers` ignores too.
    fn encode(&self, text: &str, max_length: usize) -> tokenizers::Result<(Vec<u32>, bool)> {
        let ids = |options: EncodeOptions| -> tokenizers::Result<Vec<u32>> {
            let mut tokens = Vec::new();
            (self.pipeline).encode_into(text, &options.without_padding(), &mut tokens)?;
            Ok(tokens.into_iter().map(u32::from).collect())
        };
        let whole = ids(EncodeOptions::default().without_truncation())?;
        if whole.len() <= max_length {
            return Ok((whole, false));
        }
        let mut limit = TruncationParams::default();
        limit.max_length = max_length;
        Ok((ids(EncodeOptions::default().with_truncation(limit))?, true))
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
