//! Finds a model's folder: on the disk, in the cache of the Hugging Face Hub, or by downloading it.

use std::env;
use std::path::{Path, PathBuf};

use hf_hub::api::sync::{ApiBuilder, ApiError, ApiRepo};
use hf_hub::{Cache, CacheRepo};

use super::folder::{CONFIG, WEIGHTS};
use super::pretrained::{TOKENIZER_FILES, check_supported};
use crate::{Error, Result};

/// The starts of the names that were known before names had owners, and those owners.
const OWNERS: [(&str, &str); 7] = [
    ("bert-base-", "google-bert"),
    ("bert-large-", "google-bert"),
    ("distilbert-base-", "distilbert"),
    ("distilroberta-base", "distilbert"),
    ("roberta-base", "FacebookAI"),
    ("roberta-large", "FacebookAI"),
    ("xlm-roberta-", "FacebookAI"),
];

/// How far a download has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Download<'a> {
    /// The file's name.
    pub file: &'a str,
    /// The bytes so far.
    pub done: usize,
    /// The bytes in all.
    pub size: usize,
}

/// The folder of a model, for [`Model::load`](super::Model::load).
///
/// A name such as `google-bert/bert-base-uncased` that is nothing on the disk is looked up on the
/// Hugging Face Hub, unless its cache has the model. Any other path is returned as it is. The
/// variables `HF_HOME`, `HF_HUB_CACHE`, `HF_HUB_OFFLINE`, `HF_ENDPOINT` and `HF_TOKEN` apply.
pub fn locate(model: &Path, mut progress: impl FnMut(Download)) -> Result<PathBuf> {
    let Some(name) = hub_name(model) else {
        return Ok(model.into());
    };
    let home = (variable("HF_HOME").map(PathBuf::from))
        .or_else(|| Some(Path::new(&variable("XDG_CACHE_HOME")?).join("huggingface")))
        .or_else(|| Some(env::home_dir()?.join(".cache/huggingface")))
        .ok_or_else(|| Error::file(model, "there is no home folder to cache it in; set HF_HOME"))?;
    let cache = variable("HF_HUB_CACHE").map_or(home.join("hub"), PathBuf::from);
    let cached = Cache::new(cache.clone()).model(name.clone());
    if let Some(folder) = complete_folder(&cached) {
        return Ok(folder);
    }
    let is_true = |it: String| ["1", "on", "yes", "true"].contains(&it.to_lowercase().as_str());
    if variable("HF_HUB_OFFLINE").is_some_and(is_true) {
        let problem = "it is no folder and is not cached, and HF_HUB_OFFLINE forbids a download";
        return Err(Error::file(model, problem));
    }

    // The token's file is in the home, wherever the cache is.
    let mut client = ApiBuilder::from_cache(Cache::new(home.join("hub"))).with_cache_dir(cache);
    if let Some(endpoint) = variable("HF_ENDPOINT") {
        client = client.with_endpoint(endpoint.trim_end_matches('/').into());
    }
    if let Some(token) = variable("HF_TOKEN") {
        client = client.with_token(Some(token));
    }
    let client = client.with_retries(3).build();
    let remote = client.map_err(|cause| failed(model, &cause))?.model(name);
    download(model, &remote, &cached, &mut progress)?;
    complete_folder(&cached)
        .ok_or_else(|| Error::file(model, "it changed during the download; try again"))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// A slip in the name of a local folder should not go out to the network.
fn hub_name(model: &Path) -> Option<String> {
    let is_word = |part: &str| {
        part.starts_with(|it: char| it.is_ascii_alphanumeric())
            && (part.chars()).all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    let name = model.to_str().filter(|_| !model.exists())?;
    match name.split_once('/') {
        Some((owner, rest)) => {
            (is_word(owner) && is_word(rest) && !Path::new(owner).is_dir()).then(|| name.into())
        }
        None => {
            let (_, owner) = OWNERS.iter().find(|(start, _)| name.starts_with(start))?;
            is_word(name).then(|| format!("{owner}/{name}"))
        }
    }
}

fn complete_folder(cached: &CacheRepo) -> Option<PathBuf> {
    cached.get(CONFIG)?;
    TOKENIZER_FILES[0].iter().find_map(|it| cached.get(it))?;
    Some(cached.get(WEIGHTS)?.parent()?.into())
}

/// The weights come last: they are large, and they mark the cached folder as complete.
fn download(
    model: &Path,
    remote: &ApiRepo,
    cached: &CacheRepo,
    progress: &mut dyn FnMut(Download),
) -> Result<()> {
    let mut fetch = |file| {
        let download = Download {
            file,
            done: 0,
            size: 0,
        };
        match remote.download_with_progress(file, Relay(download, progress)) {
            Ok(path) => Ok(Some(path)),
            Err(cause) if status(&cause) == Some(404) => Ok(None),
            Err(cause) => Err(failed(model, &cause)),
        }
    };
    let refuse = |problem: &str| Error::file(model, problem);
    let config = fetch(CONFIG)?.ok_or_else(|| {
        refuse("it is neither a folder nor a model on the Hugging Face Hub; check the name")
    })?;
    check_supported(&config)?;
    let [[definition, word_pieces], settings] = TOKENIZER_FILES;
    for file in settings {
        fetch(file)?;
    }
    if fetch(definition)?.is_none() && fetch(word_pieces)?.is_none() {
        return Err(refuse(&format!(
            "it has no {definition} or {word_pieces}; save it to a folder with `save_pretrained` of transformers"
        )));
    }
    if cached.get(WEIGHTS).is_none() && fetch(WEIGHTS)?.is_none() {
        return Err(refuse(&format!(
            "it has no {WEIGHTS}, and a pickle is not read, as it can run code; save it to a folder with `save_pretrained` of transformers"
        )));
    }
    Ok(())
}

fn status(error: &ApiError) -> Option<u16> {
    match error {
        ApiError::RequestError(cause) => match **cause {
            ureq::Error::Status(status, _) => Some(status),
            ureq::Error::Transport(_) => None,
        },
        _ => None,
    }
}

fn failed(model: &Path, cause: &ApiError) -> Error {
    let way_out = match status(cause) {
        Some(401 | 403) => "check the name, or set HF_TOKEN if the model is private",
        _ => "check the network and the free space, and try again",
    };
    let problem = format!(
        "it is no folder, and its download from the Hugging Face Hub failed ({cause}); {way_out}"
    );
    Error::file(model, problem)
}

/// Passes the client's progress on.
struct Relay<'a>(Download<'a>, &'a mut dyn FnMut(Download));

impl hf_hub::api::Progress for Relay<'_> {
    fn init(&mut self, size: usize, _: &str) {
        (self.0.done, self.0.size) = (0, size);
    }

    fn update(&mut self, bytes: usize) {
        self.0.done += bytes;
        self.1(self.0);
    }

    fn finish(&mut self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_like_a_name_on_the_hub_is_one() {
        let name = |text| hub_name(Path::new(text));
        assert_eq!(name("owner/model-v1.5").unwrap(), "owner/model-v1.5");
        assert_eq!(name("roberta-base").unwrap(), "FacebookAI/roberta-base");
        for path in [
            "model", "./a/b", "../b", "/a/b", "a/b/c", "a/b c", "src/slip",
        ] {
            assert_eq!(name(path), None, "{path}");
        }
    }
}
