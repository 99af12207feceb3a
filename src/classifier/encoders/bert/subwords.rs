//! Texts as the tokenizer of a pretrained model splits them.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value};
use tokenizers::pipeline::Normalize;
use tokenizers::{EncodeOptions, Encoding, TruncationDirection, TruncationParams};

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

/// A tokenizer, with what it was made from, so that it can be saved.
pub(crate) struct Tokenizer {
    /// The content of `tokenizer.json`.
    pub definition: String,
    /// The content of `tokenizer_config.json`.
    pub settings: Map<String, Value>,
    usage: Usage,
    /// The id of whatever it has no pieces for.
    unknown: Option<u32>,
    pipeline: tokenizers::Tokenizer,
}

/// What a definition does not say about a tokenizer's use.
#[derive(Default, PartialEq)]
pub(crate) struct Usage {
    /// Whether the model is told which text of a pair a token is from.
    pub gives_types: bool,
    /// Whether a text that is too long loses its start, and not its end.
    pub cuts_the_start: bool,
    /// Whether a special token that a text spells out is split like any other word.
    pub splits_special_tokens: bool,
    /// The rows of the model's table of tokens.
    pub rows: usize,
}

impl SubwordFeatures {
    /// One token, between the two marks.
    pub(crate) const SHORTEST: usize = 3;

    /// A token of each text of a pair, and up to four marks.
    const SHORTEST_PAIR: usize = 6;

    /// The examples as ids, and how many of them were cut.
    pub(crate) fn encode(&self, inputs: &Inputs) -> Result<(Dataset, usize)> {
        self.encode_cutting(inputs, self.tokenizer.usage.cuts_the_start)
    }

    /// The examples as ids, and how many lost their `start`, or else their end, whatever the tokenizer is set to.
    pub fn encode_cutting(&self, inputs: &Inputs, start: bool) -> Result<(Dataset, usize)> {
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
                    .encode(inputs.texts_of(example), self.max_len, start)
            })
            .collect::<tokenizers::Result<Vec<_>>>()
            .map_err(|cause| Error::Invalid(format!("the tokenizer failed: {cause}")))?;
        let (mut ids, mut types) = (Vec::new(), Vec::new());
        let has_types = has_pairs && self.tokenizer.usage.gives_types;
        for (example, _) in &encoded {
            ids.extend(example.ids());
            if has_types {
                types.extend(example.type_ids().unwrap_or_default());
                types.resize(ids.len(), 0);
            }
        }
        let tokenizer = self.tokenizer.clone();
        // Checkpoints with tokens to spare are common, and work until a text has one.
        if let Some(id) = ids.iter().find(|id| **id as usize >= tokenizer.usage.rows) {
            return Err(Error::Invalid(format!(
                "the tokenizer has the token {:?}, which is past the model's vocab_size; use the tokenizer that the model was trained with",
                tokenizer.spelling(*id)
            )));
        }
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

    /// A note for the user if the tokenizer has no pieces for much of these texts. It fails if that is most.
    pub fn check_known(&self, inputs: &Inputs) -> Result<Option<String>> {
        let share = self.unknown_share(inputs);
        let note = format!(
            "{:.0} % of the text is unknown to the model's tokenizer, and says nothing to the model; \
             train `from` sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, or from scratch",
            100.0 * share
        );
        crate::error::ensure!(share <= 0.5, "{note}");
        Ok((share >= 0.1).then_some(note))
    }

    /// The share of an example that the tokenizer has no pieces for, on average over a sample. It counts
    /// bytes without spaces, and not tokens, as one unknown token can stand for a whole sentence.
    fn unknown_share(&self, inputs: &Inputs) -> f64 {
        const SAMPLE: usize = 500;
        let shares: Vec<f64> = (0..inputs.len())
            .into_par_iter()
            .step_by(inputs.len().div_ceil(SAMPLE).max(1))
            .filter_map(|example| self.tokenizer.unknown_share(inputs.texts_of(example)))
            .collect();
        shares.iter().fold(0.0, |sum, it| sum + it) / shares.len().max(1) as f64
    }
}

impl Tokenizer {
    pub fn new(
        mut definition: Value,
        settings: Map<String, Value>,
        usage: Usage,
    ) -> tokenizers::Result<Self> {
        let text = definition.to_string();
        tokenizers::canonicalize_value(&mut definition)?;
        let pipeline = tokenizers::from_json(&definition.to_string())?;
        let model = &definition["model"];
        let unknown = match model["unk_token"].as_str() {
            Some(spelling) => pipeline.token_to_id(spelling),
            None => model["unk_id"].as_u64().map(|id| id as u32),
        };
        Ok(Self {
            definition: text,
            settings,
            usage,
            unknown,
            pipeline,
        })
    }

    pub fn spelling(&self, id: u32) -> String {
        self.pipeline.id_to_token(id).unwrap_or_default()
    }

    /// The share of an example's bytes that no known piece spells, unless it has none. Tokens come
    /// without their places, so that is what the known ones leave of the normalised text.
    fn unknown_share(&self, texts: &[String]) -> Option<f64> {
        let size = |text: &str| -> usize {
            let parts = text.split(|it: char| it.is_whitespace() || it == '▁');
            parts.map(str::len).sum()
        };
        let mut text = texts.join(" ");
        let options = (EncodeOptions::no_specials().without_padding()).without_truncation();
        let encoding = self.pipeline.encode(&*text, &options).wait().ok()?.pop()?;
        let is_known = |id: &&u32| Some(**id) != self.unknown;
        if encoding.ids().iter().all(|id| is_known(&id)) {
            return (!encoding.is_empty()).then_some(0.0);
        }
        let known = encoding.ids().iter().filter(is_known);
        let known: usize =
            (known.map(|id| size(self.spelling(*id).trim_start_matches("##")))).sum();
        for normaliser in self.pipeline.get_normalizers() {
            text = normaliser.normalize(&text).ok()?.into_owned();
        }
        let whole = size(&text);
        Some(whole.saturating_sub(known) as f64 / whole.max(1) as f64)
    }

    /// An example's tokens, and whether it was cut. The texts after the first are the second of a pair,
    /// unless they are empty. A definition may ask for padding and for a shorter limit, which
    /// `transformers` ignores too.
    fn encode(
        &self,
        texts: &[String],
        max_length: usize,
        cuts_the_start: bool,
    ) -> tokenizers::Result<(Encoding, bool)> {
        let first = texts.first().map_or("", |it| it);
        let rest = texts
            .iter()
            .skip(1)
            .filter(|it| !it.is_empty())
            .map(String::as_str);
        let second = Vec::from_iter(rest).join(" ");
        let encode = |options: EncodeOptions| -> tokenizers::Result<Encoding> {
            let options = (options.without_padding())
                .with_encode_special_tokens(self.usage.splits_special_tokens);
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
        let limit = TruncationParams::new(max_length).with_direction(match cuts_the_start {
            true => TruncationDirection::Left,
            false => TruncationDirection::Right,
        });
        Ok((
            encode(EncodeOptions::default().with_truncation(limit))?,
            true,
        ))
    }
}

impl PartialEq for Tokenizer {
    fn eq(&self, other: &Self) -> bool {
        self.definition == other.definition && self.usage == other.usage
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Tokenizer").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn share(definition: &Value, inputs: Inputs) -> f64 {
        let tokenizer = Tokenizer::new(definition.clone(), Map::new(), Usage::default());
        let features = SubwordFeatures {
            max_len: 3,
            texts: None,
            tokenizer: Arc::new(tokenizer.unwrap()),
        };
        features.unknown_share(&inputs)
    }

    fn texts(texts: &[&str]) -> Inputs {
        Inputs::Texts(texts.iter().map(|it| it.to_string()).collect())
    }

    fn definition_of(family: &str) -> Value {
        let path = format!("tests/fixtures/pretrained/{family}/tokenizer.json");
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    }

    #[test]
    fn unknown_text_counts_by_its_bytes() {
        for family in ["bert", "xlm-roberta"] {
            let definition = definition_of(family);
            for (examples, expected) in [
                (&["today 😭"][..], 4.0 / 9.0),
                (&["today 😭😭😭"], 12.0 / 17.0),
                // The eight Thai letters are a single token.
                (&["อาหารมาก ??"], 24.0 / 26.0),
                (&["the card is late"], 0.0),
                (&["the card is late", "👍", " "], 0.5),
                (&[], 0.0),
            ] {
                assert_abs_diff_eq!(share(&definition, texts(examples)), expected);
            }
            let pair = Inputs::SeveralTexts(vec![vec!["card".into(), "👍".into()]]);
            assert_abs_diff_eq!(share(&definition, pair), 0.5);
        }
    }

    #[test]
    fn what_is_normalised_away_or_spelled_in_bytes_is_not_unknown() {
        assert_abs_diff_eq!(share(&definition_of("bert"), texts(&["CAFÉ 😭"])), 0.5);
        assert_abs_diff_eq!(share(&definition_of("roberta"), texts(&["CAFÉ 😭"])), 0.0);
    }
}
