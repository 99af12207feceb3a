//! The files of a tokenizer, read as `transformers` 5 reads them.
//!
//! They are settled into one definition and settings that agree with it. Those two are what is saved,
//! and reading them again changes nothing.

mod added;
mod class;
mod options;

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::settings::Settings;
use crate::classifier::encoders::bert::Tokenizer;
use crate::classifier::encoders::{Family, Pretrained, SubwordFeatures};
use crate::classifier::store::{CONFIG, Cause, Files, Folder};
use crate::{Error, Result};
use added::AddedTokens;
use class::Class;
use options::{CLASS, MAX_LEN, Options};

pub(super) const DEFINITION: &str = "tokenizer.json";
pub(super) const SETTINGS: &str = "tokenizer_config.json";
const SPECIAL_TOKENS: &str = "special_tokens_map.json";
const ADDED_TOKENS: &str = "added_tokens.json";
/// Older BERT checkpoints have only this list of pieces.
const WORD_PIECES: &str = "vocab.txt";

/// The files that are read if they are there: those that can define the tokenizer, and the rest.
#[cfg(not(target_family = "wasm"))]
pub(crate) const SOURCES: [&[&str]; 2] = [
    &[DEFINITION, WORD_PIECES],
    &[SETTINGS, SPECIAL_TOKENS, ADDED_TOKENS],
];

/// The tokenizer of the model that has this configuration.
pub(super) fn load(
    folder: Folder,
    config: &Settings,
    encoder: &Pretrained,
) -> Result<SubwordFeatures> {
    let in_settings = |cause| folder.blame(SETTINGS, cause);
    let mut options = Options(object_or_empty(folder, SETTINGS)?);
    if config.is_format_1() {
        options.leave_all_to_the_definition();
    }
    options.check_supported().map_err(in_settings)?;
    let class = match options.get::<String>(CLASS).map_err(in_settings)? {
        // For ModernBERT, `transformers` does not believe the name.
        Some(name) if encoder.family != Family::ModernBert => {
            Class::named(&name).map_err(in_settings)?
        }
        _ => Class::of_model(config, encoder.family).map_err(|it| folder.blame(CONFIG, it))?,
    };
    let (source, mut definition) = read_definition(folder, class)?;
    let added = AddedTokens::read(folder, &mut options, &definition, class)?;
    let settle = || -> Result<_, Cause> {
        options.fill_in(class, &definition);
        let added = added.numbered(&mut options, &definition["model"])?;
        class.define(&mut definition, &options, added)?;
        Ok((options.usage(encoder.vocabulary)?, options.max_len()?))
    };
    let (usage, limit) = settle().map_err(in_settings)?;
    let tokenizer = Tokenizer::new(definition, options.0, usage)
        .map_err(|cause| folder.blame(source, format!("cannot be read: {cause}")))?;
    Ok(SubwordFeatures {
        max_len: limit.clamp(SubwordFeatures::SHORTEST, encoder.longest()),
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

/// The file that has the pieces, and as much of a definition as it gives.
fn read_definition(folder: Folder, class: Class) -> Result<(&'static str, Value)> {
    if folder.has(DEFINITION) {
        return Ok((DEFINITION, folder.object(DEFINITION)?.into()));
    }
    if !class.has_word_pieces() || !folder.has(WORD_PIECES) {
        let problem = format!(
            "there is no {DEFINITION} here, or {WORD_PIECES} of a BERT tokenizer; write one with `AutoTokenizer.save_pretrained` of transformers"
        );
        return Err(Error::file(folder.path, problem));
    }
    let read = || -> Result<_, Cause> { Ok(String::from_utf8(folder.bytes(WORD_PIECES)?.into())?) };
    let list = read().map_err(|it| folder.blame(WORD_PIECES, format!("cannot be read: {it}")))?;
    let ids: Map<_, _> = (list.lines().zip(0..))
        .map(|(piece, id)| (piece.trim_end().into(), json!(id)))
        .collect();
    Ok((WORD_PIECES, json!({"model": {"vocab": ids}})))
}

fn object_or_empty(folder: Folder, name: &str) -> Result<Map<String, Value>> {
    match folder.has(name) {
        true => folder.object(name),
        false => Ok(Map::new()),
    }
}
