//! Finds a model's folder: on the disk, in the cache of the Hugging Face Hub, or by downloading it.

mod remote;

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use hf_hub::{Cache, CacheRepo, Repo};

use super::store::transformers::{TOKENIZER_FILES, check_supported};
use super::store::{CONFIG, Folder, WEIGHTS, unwritable};
use crate::{Error, Result};
use remote::Remote;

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
    pub done: u64,
    /// The bytes in all, if the server says.
    pub size: Option<u64>,
}

/// The folder of a model, for [`Model::load`](crate::model::Model::load).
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

    let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    // The token's file is in the home, wherever the cache is.
    let token = variable("HF_TOKEN").or_else(|| Cache::new(home.join("hub")).token());
    let remote = Remote::new(&endpoint, token.as_deref(), &name)?;
    let commit = remote.commit()?;
    let _lock = lock(&cache, &name)?;
    let folder = cached.pointer_path(&commit);
    download(&remote, &commit, &folder, &mut progress)?;
    (cached.create_ref(&commit)).map_err(|cause| unwritable(&cache, cause))?;
    Ok(folder)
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

/// Waits for any other wgpu-attn that is downloading the model.
fn lock(cache: &Path, name: &str) -> Result<File> {
    let folder = cache
        .join(".locks")
        .join(Repo::model(name.into()).folder_name());
    let file =
        fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("wgpu-attn.lock")));
    let file = file.map_err(|cause| unwritable(cache, cause))?;
    // Some network file systems have no locks, which is no reason to refuse.
    let _ = file.lock();
    Ok(file)
}

/// The weights come last: they are large, and they mark the cached folder as complete.
fn download(
    remote: &Remote,
    commit: &str,
    folder: &Path,
    progress: &mut impl FnMut(Download),
) -> Result<()> {
    const WAY_OUT: &str = "save it to a folder with `save_pretrained` of transformers";
    let mut fetch = |file| remote.fetch((commit, file), folder, progress);
    fetch(CONFIG)?;
    check_supported(Folder::at(folder))?;
    let [[definition, word_pieces], settings] = TOKENIZER_FILES;
    for file in settings {
        fetch(file)?;
    }
    if !fetch(definition)? && !fetch(word_pieces)? {
        return Err(remote.refuse(format!(
            "it has no {definition} or {word_pieces}; {WAY_OUT}"
        )));
    }
    if !fetch(WEIGHTS)? {
        return Err(remote.refuse(format!(
            "it has no {WEIGHTS}, and a pickle is not read, as it can run code; {WAY_OUT}"
        )));
    }
    Ok(())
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
