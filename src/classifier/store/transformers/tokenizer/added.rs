//! The tokens that are found in a text before it is split: special ones, and those that were added to
//! the vocabulary. Four files can list them.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::class::Class;
use super::options::{ADDED, Options};
use super::{ADDED_TOKENS, DEFINITION, SETTINGS, SPECIAL_TOKENS, object_or_empty};
use crate::Result;
use crate::classifier::store::{Cause, Folder};

/// In the order in which `transformers` numbers those that the vocabulary lacks.
const ROLES: [&str; 7] = [
    "bos_token",
    "eos_token",
    "unk_token",
    "sep_token",
    "pad_token",
    "cls_token",
    "mask_token",
];
/// A list of special tokens without a role, or a map from further roles to theirs.
const EXTRA: &str = "extra_special_tokens";
/// The older name of that list.
const ADDITIONAL: &str = "additional_special_tokens";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Token {
    id: u64,
    content: String,
    single_word: bool,
    lstrip: bool,
    rstrip: bool,
    /// Unless it says, only a special token is looked for in the text as it was written.
    normalized: Option<bool>,
    special: bool,
}

/// In the order in which they are added. Of two with one spelling, the later has the first one's id.
pub(super) struct AddedTokens(Vec<Token>);

impl AddedTokens {
    /// Also brings the special tokens of an older checkpoint into its settings.
    pub fn read(
        folder: Folder,
        options: &mut Options,
        definition: &Value,
        class: Class,
    ) -> Result<Self> {
        let defined = Option::<Vec<Token>>::deserialize(&definition["added_tokens"])
            .map_err(|cause| folder.blame(DEFINITION, format!("added_tokens: {cause}")))?
            .unwrap_or_default();
        let declared = (options.get(ADDED)).map_err(|cause| folder.blame(SETTINGS, cause))?;
        options.0.remove(ADDED);
        if options.0.contains_key(ADDITIONAL) && members(options.0.get(EXTRA)).is_empty() {
            let list = options.0.remove(ADDITIONAL);
            options.0.insert(EXTRA.into(), list.into());
        }
        let declared: BTreeMap<u64, Token> = match declared {
            Some(declared) => declared,
            None => {
                let mut declared = read_older_files(folder, options)?;
                declared.extend(defined.iter().map(|it| (it.id, it.clone())));
                declared
            }
        };
        let kept = defined.into_iter().filter(|_| class == Class::Defined);
        Ok(Self(kept.chain(declared.into_values()).collect()))
    }

    /// These and the special tokens, as a definition lists them. That list says how each is matched, so
    /// the settings are left with their spellings.
    pub fn numbered(mut self, options: &mut Options, model: &Value) -> Result<Vec<Value>, Cause> {
        let (with_roles, others) = special_tokens(options)?;
        for token in &mut self.0 {
            token.special |= with_roles.iter().any(|it| it.content == token.content);
        }
        let mut seen: HashSet<_> = self.0.iter().map(|it| it.content.clone()).collect();
        let special = with_roles.into_iter().chain(others);
        self.0
            .extend(special.filter(|it| seen.insert(it.content.clone())));

        // `transformers` counts on from the vocabulary, whatever ids the files give.
        let pieces = pieces(model);
        let mut next = pieces.len() as u64;
        let mut ids: HashMap<_, _> = pieces.into_iter().collect();
        let mut numbered = BTreeMap::new();
        for token in self.0.iter().filter(|it| !it.content.is_empty()) {
            let id = *ids.entry(&token.content).or_insert_with(|| {
                next += 1;
                next - 1
            });
            numbered.insert(id, token.defined_as(id));
        }
        Ok(numbered.into_values().collect())
    }
}

impl Token {
    /// From a spelling, or from a whole description.
    fn special(value: &Value) -> serde_json::Result<Self> {
        let token = match value {
            Value::String(content) => Self::deserialize(json!({"content": content})),
            _ => Self::deserialize(value),
        };
        token.map(|token| Self {
            special: true,
            ..token
        })
    }

    fn defined_as(&self, id: u64) -> Value {
        json!({
            "id": id,
            "content": self.content,
            "single_word": self.single_word,
            "lstrip": self.lstrip,
            "rstrip": self.rstrip,
            "normalized": self.normalized.unwrap_or(!self.special),
            "special": self.special,
        })
    }
}

/// The two files that count only if the settings list no added tokens. They overrule the settings.
fn read_older_files(folder: Folder, options: &mut Options) -> Result<BTreeMap<u64, Token>> {
    for (key, mut value) in object_or_empty(folder, SPECIAL_TOKENS)? {
        if let (EXTRA, Value::Array(list)) = (key.as_str(), &mut value) {
            list.splice(..0, members(options.0.get(EXTRA)).into_iter().cloned());
        }
        options.0.insert(key, value);
    }
    let with_roles = ROLES.iter().filter_map(|role| options.0.get(*role));
    let extra = options.0.get(EXTRA).and_then(Value::as_array);
    let special = Vec::from_iter(with_roles.chain(extra.into_iter().flatten()));
    let token = |(content, id): (String, Value)| {
        let unusable = || folder.blame(ADDED_TOKENS, format!("{content:?} has no id"));
        let id = id.as_u64().ok_or_else(unusable)?;
        let special = (special.iter()).any(|it| *it.get("content").unwrap_or(it) == content);
        let token = Token {
            content,
            special,
            normalized: Some(!special),
            ..Token::default()
        };
        Ok((id, token))
    };
    let listed = object_or_empty(folder, ADDED_TOKENS)?;
    listed.into_iter().map(token).collect()
}

/// Those with a role, and the others. In the settings, each becomes its bare spelling.
fn special_tokens(options: &mut Options) -> Result<(Vec<Token>, Vec<Token>), Cause> {
    let settings = &mut options.0;
    if settings.get(EXTRA).is_some_and(|it| !it.is_object()) {
        let list = settings.remove(EXTRA);
        settings.insert(ADDITIONAL.into(), list.unwrap_or_default());
    }
    // `add_bos_token` and its like are switches.
    let is_role = |key: &str, it: &Value| {
        key.ends_with("_token") && !ROLES.contains(&key) && (it.is_string() || it.is_object())
    };
    let further = settings.iter().filter(|(key, it)| is_role(key, it));
    let further = Vec::from_iter(further.map(|(key, _)| key.clone()));
    let mut take = |key: &str| -> Result<Vec<Token>, Cause> {
        let values = match settings.get_mut(key) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(list)) if key == ADDITIONAL => list.iter_mut().collect(),
            Some(Value::Object(roles)) if key == EXTRA => roles.values_mut().collect(),
            Some(value) => vec![value],
        };
        let take = |value: &mut Value| {
            let token = Token::special(value).map_err(|cause| format!("{key}: {cause}"))?;
            *value = token.content.as_str().into();
            Ok(token)
        };
        values.into_iter().map(take).collect()
    };
    let mut with_roles = Vec::new();
    let further = further.iter().map(String::as_str);
    for key in ROLES.into_iter().chain(further).chain([EXTRA]) {
        with_roles.extend(take(key)?);
    }
    Ok((with_roles, take(ADDITIONAL)?))
}

/// The values in a list or a map.
fn members(collection: Option<&Value>) -> Vec<&Value> {
    match collection {
        Some(Value::Array(list)) => list.iter().collect(),
        Some(Value::Object(map)) => map.values().collect(),
        _ => Vec::new(),
    }
}

/// The spelling and the id of each piece of a definition's model.
fn pieces(model: &Value) -> Vec<(&str, u64)> {
    match &model["vocab"] {
        Value::Object(ids) => (ids.iter())
            .filter_map(|(piece, id)| Some((piece.as_str(), id.as_u64()?)))
            .collect(),
        Value::Array(scored) => (scored.iter().zip(0..))
            .filter_map(|(piece, id)| Some((piece[0].as_str()?, id)))
            .collect(),
        _ => Vec::new(),
    }
}
