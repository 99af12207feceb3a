//! The files of a tokenizer, as `transformers` keeps them.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::classifier::encoders::SubwordFeatures;
use crate::classifier::encoders::bert::Tokenizer;
use crate::classifier::store::{Cause, Files, Folder};
use crate::{Error, Result};

pub(super) const DEFINITION: &str = "tokenizer.json";
pub(super) const SETTINGS: &str = "tokenizer_config.json";
const SPECIAL_TOKENS: &str = "special_tokens_map.json";
/// Older BERT checkpoints have only this list of pieces.
const WORD_PIECES: &str = "vocab.txt";
const MAX_LEN: &str = "model_max_length";

/// The files that are read if they are there: those that can define the tokenizer, and the rest.
pub(crate) const SOURCES: [[&str; 2]; 2] = [[DEFINITION, WORD_PIECES], [SETTINGS, SPECIAL_TOKENS]];

/// The tokenizer of a model that has positions for `longest` tokens.
pub(super) fn load(folder: Folder, longest: usize) -> Result<SubwordFeatures> {
    let mut settings = Map::new();
    for name in [SPECIAL_TOKENS, SETTINGS] {
        if folder.has(name) {
            settings.extend(folder.object(name)?);
        }
    }
    let Some(name) = SOURCES[0].into_iter().find(|it| folder.has(it)) else {
        let problem = format!(
            "there is no {DEFINITION} or {WORD_PIECES} here; write one with `AutoTokenizer.save_pretrained` of transformers"
        );
        return Err(Error::file(folder.path, problem));
    };
    let limit = settings.get(MAX_LEN).and_then(Value::as_u64);
    let read = || {
        let text = String::from_utf8(folder.bytes(name)?.into())?;
        let definition = match name {
            WORD_PIECES => define_word_pieces(&text, &settings)?.to_string(),
            _ => text,
        };
        Tokenizer::new(definition, settings)
    };
    let tokenizer =
        read().map_err(|cause| folder.blame(name, format!("cannot be read: {cause}")))?;
    let limit = limit.and_then(|it| usize::try_from(it).ok());
    Ok(SubwordFeatures {
        max_len: limit.map_or(longest, |it| it.clamp(SubwordFeatures::SHORTEST, longest)),
        texts: None,
        tokenizer: Arc::new(tokenizer),
    })
}

pub(super) fn describe(features: &SubwordFeatures) -> Result<Files, Cause> {
    let mut settings = features.tokenizer.settings.clone();
    settings.insert(MAX_LEN.into(), features.max_len.into());
    Ok(Files::from([
        (
            DEFINITION.into(),
            features.tokenizer.definition.clone().into(),
        ),
        (SETTINGS.into(), serde_json::to_vec_pretty(&settings)?),
    ]))
}

/// The definition of BERT's tokenizer, for a list with one piece a line.
fn define_word_pieces(list: &str, settings: &Map<String, Value>) -> Result<Value, String> {
    let ids: Map<_, _> = (list.lines().zip(0..))
        .map(|(piece, id)| (piece.into(), json!(id)))
        .collect();
    let special = |role: &str, usual| {
        let given = settings.get(role).map(|it| it.get("content").unwrap_or(it));
        given.and_then(Value::as_str).unwrap_or(usual)
    };
    let specials @ [unknown, first, last, ..] = [
        special("unk_token", "[UNK]"),
        special("cls_token", "[CLS]"),
        special("sep_token", "[SEP]"),
        special("pad_token", "[PAD]"),
        special("mask_token", "[MASK]"),
    ];
    if let Some(absent) = specials.iter().find(|piece| !ids.contains_key(**piece)) {
        return Err(format!("it lacks the piece {absent}"));
    }
    let added = specials.map(|piece| {
        json!({
            "id": ids[piece], "content": piece, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    let is_on = |key: &str| settings.get(key).and_then(Value::as_bool).unwrap_or(true);
    Ok(json!({
        "version": "1.0",
        "added_tokens": added,
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": is_on("tokenize_chinese_chars"),
            "strip_accents": settings.get("strip_accents"),
            "lowercase": is_on("do_lower_case"),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "cls": [first, ids[first]],
            "sep": [last, ids[last]],
        },
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
        "model": {
            "type": "WordPiece",
            "unk_token": unknown,
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    }))
}
