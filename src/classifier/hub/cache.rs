//! A model's place in the cache, in Python's layout: `refs/main` names a folder of `snapshots`, whose
//! files link to `blobs`. Files only ever arrive by renaming, so a reader needs no lock.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::content::{Hash, flaw, is_hex};
use crate::Result;
use crate::classifier::store::{Staged, mapped, unwritable};

pub(super) struct Cache {
    root: PathBuf,
    lock: PathBuf,
}

/// The right to write to a model's cache.
pub(super) struct Lock {
    _file: File,
    /// Part of the names of unfinished files.
    owner: String,
}

impl Cache {
    pub fn of(name: &str, cache: &Path) -> Self {
        let folder = format!("models--{}", name.replace('/', "--"));
        Self {
            root: cache.join(&folder),
            lock: cache.join(".locks").join(folder).join("wgpu-attn.lock"),
        }
    }

    /// The version that was downloaded last.
    pub fn current(&self) -> Option<Snapshot<'_>> {
        let commit = fs::read_to_string(self.root.join("refs/main")).ok()?;
        is_hex(commit.trim()).then(|| self.snapshot(commit.trim()))
    }

    pub fn snapshot(&self, commit: &str) -> Snapshot<'_> {
        let mut snapshot = Snapshot {
            root: &self.root,
            commit: commit.into(),
            ledger: BTreeMap::new(),
        };
        let ledger = fs::read(snapshot.ledger_path()).unwrap_or_default();
        snapshot.ledger = serde_json::from_slice(&ledger).unwrap_or_default();
        snapshot
    }

    /// Waits for any other wgpu-attn that is downloading the model. Python need not wait: its
    /// unfinished files have other names, and its finished ones the same bytes.
    pub fn lock(&self, before_waiting: impl FnOnce()) -> Result<Lock> {
        let file = make_room(&self.lock).and_then(|()| File::create(&self.lock));
        let file = file.map_err(|cause| unwritable(&self.lock, cause))?;
        let is_held = match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                before_waiting();
                file.lock().is_ok()
            }
            outcome => outcome.is_ok(),
        };
        // Some network file systems have no locks. There each process keeps to files of its own.
        let owner = match is_held {
            true => "wgpu-attn".into(),
            false => format!("{:x}", RandomState::new().hash_one(())),
        };
        Ok(Lock { _file: file, owner })
    }
}

/// The files of one commit, and what is known about them.
pub(super) struct Snapshot<'a> {
    root: &'a Path,
    pub commit: String,
    ledger: BTreeMap<String, Entry>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// It was right when it had this CRC-32, which is much quicker to compute than its hash.
    Checked(u32),
    /// The model has it, and the cache has no good copy.
    Due,
    /// The model has no such file.
    Absent,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    /// The right bytes, or none because the model has no such file.
    Sound,
    /// Only the server can tell whether it is right, or rightly missing.
    Unproven,
    Damaged,
}

impl Snapshot<'_> {
    pub fn folder(&self) -> PathBuf {
        self.root.join("snapshots").join(&self.commit)
    }

    pub fn has(&self, file: &str) -> bool {
        self.folder().join(file).exists()
    }

    /// What can be told without the network.
    pub fn examine(&mut self, file: &str) -> State {
        let (path, entry) = (self.folder().join(file), self.ledger.get(file).copied());
        let is_expected = matches!(entry, Some(Entry::Checked(_) | Entry::Due));
        if !path.exists() {
            let pythons_mark = self.root.join(".no_exist").join(&self.commit).join(file);
            return match entry {
                _ if is_expected || path.is_symlink() => State::Damaged,
                None if !pythons_mark.exists() => State::Unproven,
                _ => State::Sound,
            };
        }
        if let Some(Entry::Checked(sum)) = entry
            && mapped(&path, crc32fast::hash).is_ok_and(|found| found == sum)
        {
            return State::Sound;
        }
        let target = fs::read_link(&path).unwrap_or_default();
        match (target.file_name()).and_then(|name| Hash::in_etag(name.to_str()?)) {
            Some(hash) if self.verify(file, &hash) => State::Sound,
            None if !is_expected && checksum(&path, file, None).is_ok() => State::Unproven,
            _ => State::Damaged,
        }
    }

    /// Whether the file is here and has this hash.
    pub fn verify(&mut self, file: &str, hash: &Hash) -> bool {
        let sum = checksum(&self.folder().join(file), file, Some(hash));
        sum.map(|sum| self.record(file, Entry::Checked(sum)))
            .is_ok()
    }

    /// Takes the file from another commit that has the same, if one has. A damaged blob is deleted,
    /// because Python would link to it.
    pub fn reuse(&mut self, file: &str, hash: &Hash) -> bool {
        let blob = self.blob(hash.digits());
        let Ok(sum) = checksum(&blob, file, Some(hash)) else {
            let _ = fs::remove_file(blob);
            return false;
        };
        let linked = self.link(file, hash);
        (linked.map(|()| self.record(file, Entry::Checked(sum)))).is_ok()
    }

    /// Deletes what stands in the file's place, and records why nothing does.
    pub fn discard(&mut self, file: &str, entry: Entry) {
        self.record(file, entry);
        let _ = fs::remove_file(self.folder().join(file));
    }

    /// Where a download grows. It outlasts the process, so that the next can go on with it.
    pub fn unfinished(&self, file: &str, lock: &Lock) -> Result<PathBuf> {
        let path = self.blob(&format!("{}.{file}.{}.incomplete", self.commit, lock.owner));
        make_room(&path).map_err(|cause| unwritable(&path, cause))?;
        Ok(path)
    }

    /// Moves a finished download, with this [`checksum`], into its place.
    pub fn admit(&mut self, from: &Path, file: &str, hash: Option<&Hash>, sum: u32) -> Result<()> {
        let path = self.folder().join(file);
        let place = || {
            make_room(&path)?;
            let Some(hash) = hash else {
                return fs::rename(from, &path);
            };
            let blob = self.blob(hash.digits());
            fs::rename(from, &blob)?;
            // Where links cannot be made, Python too keeps the file itself in the snapshot.
            self.link(file, hash).or_else(|_| fs::rename(&blob, &path))
        };
        place().map_err(|cause| unwritable(&path, cause))?;
        self.record(file, Entry::Checked(sum));
        Ok(())
    }

    pub fn make_current(&self) -> Result<()> {
        replace(&self.root.join("refs/main"), self.commit.as_bytes())
    }

    fn record(&mut self, file: &str, entry: Entry) {
        self.ledger.insert(file.into(), entry);
        // A cache that cannot be written is still good. Its files are then hashed at every use.
        if let Ok(json) = serde_json::to_vec(&self.ledger) {
            let _ = replace(&self.ledger_path(), &json);
        }
    }

    fn ledger_path(&self) -> PathBuf {
        (self.root.join(".wgpu-attn")).join(format!("{}.json", self.commit))
    }

    fn blob(&self, name: &str) -> PathBuf {
        self.root.join("blobs").join(name)
    }

    fn link(&self, file: &str, hash: &Hash) -> io::Result<()> {
        let path = self.folder().join(file);
        make_room(&path)?;
        let target = PathBuf::from_iter(["..", "..", "blobs", hash.digits()]);
        let linked = cfg_select! {
            windows => { std::os::windows::fs::symlink_file(&target, &path) }
            _ => { std::os::unix::fs::symlink(&target, &path) }
        };
        // Python may have been quicker.
        linked.or_else(|cause| match fs::read_link(&path) {
            Ok(found) if found == target => Ok(()),
            _ => Err(cause),
        })
    }
}

/// The CRC-32 of what is at `path`, or why it cannot be this file.
pub(super) fn checksum(path: &Path, file: &str, hash: Option<&Hash>) -> Result<u32, String> {
    let check = |bytes: &[u8]| match flaw(file, hash, bytes) {
        Some(flaw) => Err(flaw.into()),
        None => Ok(crc32fast::hash(bytes)),
    };
    mapped(path, check).map_err(|cause| format!("cannot be read: {cause}"))?
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    make_room(path).map_err(|cause| unwritable(path, cause))?;
    Staged::new(path, [bytes])?.commit()
}

fn make_room(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}
