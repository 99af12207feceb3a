//! Finds a model's folder: on the disk, in the cache of the Hugging Face Hub, or by downloading it.

mod cache;
mod client;
mod content;
mod environment;
mod name;
mod remote;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::slice;

use super::store::transformers::{INDEX, TOKENIZER_FILES, check_supported, shards};
use super::store::{CONFIG, Folder, WEIGHTS};
use crate::{Error, Result};
use cache::{Cache, Entry, Lock, Snapshot, State};
use remote::Remote;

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
    /// What the user should be told in place of these counts: of a wait, or of a cached file that is
    /// damaged or cannot be checked.
    pub note: Option<&'a str>,
}

impl<'a> Download<'a> {
    fn noting(file: &'a str, note: &'a str) -> Self {
        Self {
            file,
            done: 0,
            size: None,
            note: Some(note),
        }
    }
}

/// The folder of a model, for [`Model::load`](crate::model::Model::load).
///
/// A name such as `google-bert/bert-base-uncased` that is nothing on the disk is looked up on the
/// Hugging Face Hub, unless its cache has a sound copy. Any other path is returned as it is.
/// `docs/downloads.md` has the checks, and the variables that apply.
pub fn locate(model: &Path, mut progress: impl FnMut(Download)) -> Result<PathBuf> {
    let Some(name) = name::hub_name(model) else {
        return Ok(model.into());
    };
    let cache = environment::cache()
        .ok_or_else(|| Error::file(model, "there is no home folder to cache it in; set HF_HOME"))?;
    let cache = Cache::of(&name, &cache);
    let found = cache
        .current()
        .and_then(|mut it| Some((survey(&mut it)?.0, it)));
    let mut complete = |cached: Option<&str>, is_patient| {
        if environment::is_offline() {
            let problem = "it is no folder and has no sound copy in the cache, and HF_HUB_OFFLINE forbids a download";
            return Err(Error::file(model, problem));
        }
        let mut remote = Remote::new(&name, &mut progress)?;
        remote.is_patient = is_patient;
        download(&mut remote, &cache, cached)
    };
    let (outcome, commit) = match found {
        None => return complete(None, true),
        Some((State::Sound, it)) => return Ok(it.folder()),
        // A model that may well be right is not worth a wait for the Hub.
        Some((state, it)) => (
            complete(Some(&it.commit), state == State::Damaged),
            it.commit,
        ),
    };
    outcome.or_else(|cause| fall_back(cache.snapshot(&commit), cause, progress))
}

/// What is left when a cached model cannot be checked or mended.
fn fall_back(
    mut snapshot: Snapshot,
    cause: Error,
    mut progress: impl FnMut(Download),
) -> Result<PathBuf> {
    match survey(&mut snapshot) {
        None => return Err(cause),
        Some((State::Damaged, file)) => {
            let problem = format!("it is damaged or missing, and cannot be replaced. {cause}");
            return Err(Error::file(snapshot.folder().join(file), problem));
        }
        Some((State::Unproven, file)) => {
            let note = format!(
                "The cached model is unchecked, as only the Hugging Face Hub can tell what its {file} should be; run once with access to it"
            );
            progress(Download::noting(&file, &note));
        }
        Some((State::Sound, _)) => {}
    }
    Ok(snapshot.folder())
}

/// What a model is made of: the files of which the first that exists is read, and whether one must.
/// The weights come last, so that a model is refused before its largest file is fetched.
fn parts() -> impl Iterator<Item = (&'static [&'static str], bool)> {
    let [definitions, settings] = &TOKENIZER_FILES;
    let optional = settings.iter().map(|it| (slice::from_ref(it), false));
    [(&[CONFIG][..], true)]
        .into_iter()
        .chain(optional)
        .chain([(&definitions[..], true), (&[WEIGHTS, INDEX][..], true)])
}

/// The state of a snapshot's worst file, and its name. None if it was never complete.
fn survey(snapshot: &mut Snapshot) -> Option<(State, String)> {
    let mut worst = (State::Sound, CONFIG.to_string());
    for (files, is_required) in parts() {
        let found = files.iter().position(|file| snapshot.has(file));
        for file in &files[..found.map_or(files.len(), |index| index + 1)] {
            worst = worst.max((snapshot.examine(file), file.to_string()));
        }
        if is_required && found.is_none() && worst.0 != State::Damaged {
            return None;
        }
    }
    for file in shards_of(snapshot).unwrap_or_default() {
        let state = snapshot.examine(&file);
        if !snapshot.has(&file) && state != State::Damaged {
            return None;
        }
        worst = worst.max((state, file));
    }
    Some(worst)
}

/// The files of a model whose weights are not in one.
fn shards_of(snapshot: &Snapshot) -> Result<BTreeSet<String>> {
    match snapshot.has(WEIGHTS) {
        true => Ok(BTreeSet::new()),
        false => shards(Folder::at(&snapshot.folder())),
    }
}

/// Completes the `cached` commit if the Hub still has it, and else the newest.
fn download(remote: &mut Remote, cache: &Cache, cached: Option<&str>) -> Result<PathBuf> {
    let mut listings = (cached.into_iter().chain(["main"])).map(|it| remote.list(it, CONFIG));
    let Some(listing) = listings.find_map(Result::transpose).transpose()? else {
        let problem = "it is neither a folder nor a model on the Hugging Face Hub; check the name";
        return Err(remote.refuse(problem));
    };
    remote.is_patient = true;
    let lock = cache.lock(|| remote.note(CONFIG, "Waiting for another download of this model"))?;
    let mut snapshot = cache.snapshot(&listing.commit);
    for (files, is_required) in parts() {
        let mut fetched = files
            .iter()
            .map(|it| fetch(remote, &mut snapshot, &lock, it));
        let found = fetched.find(|it| !matches!(it, Ok(false))).transpose()?;
        if is_required && found.is_none() {
            return Err(remote.refuse(lacking(files)));
        }
        if files == [CONFIG] {
            check_supported(Folder::at(&snapshot.folder()))?;
        }
    }
    for file in shards_of(&snapshot)? {
        if !fetch(remote, &mut snapshot, &lock, &file)? {
            return Err(remote.refuse(format!("it has no {file}, which its {INDEX} names")));
        }
    }
    snapshot.make_current()?;
    Ok(snapshot.folder())
}

/// Makes a file sound. Returns whether the model has it.
fn fetch(remote: &mut Remote, snapshot: &mut Snapshot, lock: &Lock, file: &str) -> Result<bool> {
    let (state, is_cached) = (snapshot.examine(file), snapshot.has(file));
    if state == State::Sound {
        return Ok(is_cached);
    }
    let Some(listing) = remote.list(&snapshot.commit, file)? else {
        // The fault may be a mirror's, and the cached file the only copy.
        if is_cached && state == State::Unproven {
            return Err(remote.refuse(format!("the server does not have its cached {file}")));
        }
        snapshot.discard(file, Entry::Absent);
        return Ok(false);
    };
    let hash = listing.hash.as_ref();
    if hash.is_some_and(|hash| snapshot.verify(file, hash)) {
        return Ok(true);
    }
    // Without a hash, a file that may be right stays until its replacement has arrived.
    if !is_cached || state == State::Damaged || hash.is_some() {
        snapshot.discard(file, Entry::Due);
        if is_cached {
            remote.note(
                file,
                &format!("The cached {file} is damaged, and is replaced"),
            );
        }
    }
    if !hash.is_some_and(|hash| snapshot.reuse(file, hash)) {
        let path = snapshot.unfinished(file, lock)?;
        let sum = remote.download(file, &listing, &path)?;
        snapshot.admit(&path, file, hash, sum)?;
    }
    Ok(true)
}

fn lacking(files: &[&str]) -> String {
    let files = match files {
        [WEIGHTS, INDEX] => format!("{WEIGHTS}, and a pickle is not read, as it can run code"),
        _ => files.join(" or "),
    };
    format!("it has no {files}; save it to a folder with `save_pretrained` of transformers")
}
