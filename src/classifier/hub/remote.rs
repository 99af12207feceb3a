//! A model's files on the Hub, asked for as its Python client does: a HEAD to learn what a file should
//! be, then a GET. `hf-hub` needs an async runtime, and checks no hash.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use ureq::http::Method;

use super::Download;
use super::cache::checksum;
use super::client::{Client, Failure, Response, header};
use super::content::{Hash, is_hex, is_web_page};
use crate::classifier::store::unwritable;
use crate::{Error, Result};

const RETRIES: u32 = 5;
/// It doubles with each failure.
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// The Hub counts requests over five minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(310);

/// What the server says of a file.
#[derive(Default)]
pub(super) struct Listing {
    pub commit: String,
    pub hash: Option<Hash>,
    size: Option<u64>,
}

pub(super) struct Remote<'a> {
    client: Client,
    name: &'a str,
    progress: &'a mut dyn FnMut(Download),
    /// Whether a failure that may pass is waited out.
    pub is_patient: bool,
}

impl<'a> Remote<'a> {
    pub fn new(name: &'a str, progress: &'a mut dyn FnMut(Download)) -> Result<Self> {
        Ok(Self {
            client: Client::from_environment().map_err(|problem| Error::file(name, problem))?,
            name,
            progress,
            is_patient: true,
        })
    }

    /// None if there is no such file.
    pub fn list(&mut self, revision: &str, file: &str) -> Result<Option<Listing>> {
        self.persist(file, |remote| remote.head(revision, file))
    }

    /// Completes the file at `path`, and returns its [`checksum`]. What is wrong is deleted, and
    /// what is only short is kept.
    pub fn download(&mut self, file: &str, listing: &Listing, path: &Path) -> Result<u32> {
        let length = || fs::metadata(path).map_or(0, |it| it.len());
        let mut furthest = length();
        self.persist(file, |remote| {
            match remote.append(file, listing, path, length()) {
                Err(Failure::Passing(..)) if length() > furthest => {
                    furthest = length();
                    return Err(Failure::Advanced);
                }
                outcome => outcome?,
            }
            let sum = match listing.size.is_none_or(|size| size == length()) {
                true => checksum(path, file, listing.hash.as_ref()),
                false => Err("has the wrong size".into()),
            };
            sum.map_err(|flaw| {
                let _ = fs::remove_file(path);
                furthest = 0;
                Failure::Wrong(flaw)
            })
        })
    }

    pub fn note(&mut self, file: &str, note: &str) {
        (self.progress)(Download::noting(file, note));
    }

    pub fn refuse(&self, problem: impl ToString) -> Error {
        Error::file(self.name, problem)
    }

    fn persist<T>(
        &mut self,
        file: &str,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Failure>,
    ) -> Result<T> {
        let (mut failures, mut was_wrong) = (0, false);
        let cause = loop {
            match attempt(self) {
                Ok(value) => return Ok(value),
                Err(Failure::Other(error)) => return Err(error),
                Err(Failure::Advanced) => failures = 0,
                Err(Failure::Wrong(_)) if !was_wrong => was_wrong = true,
                Err(Failure::Wrong(flaw)) => break format!("the {file} that arrived {flaw}"),
                Err(Failure::Passing(cause, Some(wait))) if wait > LONGEST_WAIT => {
                    break format!("{cause}, with a request to wait {} s", wait.as_secs());
                }
                Err(Failure::Passing(cause, wait)) if self.is_patient && failures < RETRIES => {
                    let wait = wait.unwrap_or(FIRST_WAIT * (1 << failures));
                    let seconds = wait.as_secs_f32();
                    self.note(
                        file,
                        &format!("{file}: {cause}; trying again in {seconds:.1} s"),
                    );
                    sleep(wait);
                    failures += 1;
                }
                Err(Failure::Passing(cause, _) | Failure::Lasting(cause)) => break cause,
            }
        };
        Err(self.refuse(format!(
            "it is no folder, and its download from the Hugging Face Hub failed ({cause}); check the network and any proxy, and try again"
        )))
    }

    /// The Hub describes a large file in its redirect to a store. The store is not asked: it may
    /// refuse a HEAD, and its etag is a hash of another kind.
    fn head(&self, revision: &str, file: &str) -> Result<Option<Listing>, Failure> {
        let mut listing = Listing::default();
        let learn = |response: &Response, leads_away: bool| {
            let value = |name| header(response.headers(), name);
            if let Some(commit) = value("x-repo-commit").filter(|it| is_hex(it)) {
                listing.commit = commit.into();
            }
            listing.hash = (value("x-linked-etag").or(value("etag"))).and_then(Hash::in_etag);
            let length = value("content-length").filter(|_| response.status().is_success());
            let size = value("x-linked-size")
                .or(length)
                .and_then(|it| it.parse().ok());
            // Some servers give every HEAD the length of its own empty body.
            listing.size = size.filter(|size| *size > 0);
            !listing.commit.is_empty() && (leads_away || value("x-linked-etag").is_some())
        };
        let response = (self.client).request(Method::HEAD, &self.path(revision, file), 0, learn)?;
        match response.status().as_u16() {
            404 => Ok(None),
            200..400 if listing.commit.is_empty() => Err(Failure::Lasting(
                "the reply names no commit, so it is not the Hub's".into(),
            )),
            200..400 => Ok(Some(listing)),
            status => Err(self.refusal(status)),
        }
    }

    /// Adds the rest of a file to the `held` bytes at `path`.
    fn append(
        &mut self,
        file: &str,
        listing: &Listing,
        path: &Path,
        held: u64,
    ) -> Result<(), Failure> {
        if listing.size.is_some_and(|size| held >= size) {
            return Ok(());
        }
        let address = self.path(&listing.commit, file);
        let response = self
            .client
            .request(Method::GET, &address, held, |_, _| false)?;
        let (start, size) = match response.status().as_u16() {
            // The server may ignore the range.
            200 => (0, response.body().content_length()),
            206 => (range(&response).filter(|(start, _)| *start <= held))
                .ok_or_else(|| Failure::Wrong("is another part than was asked for".into()))?,
            416 if held > 0 => return Ok(()),
            status => return Err(self.refusal(status)),
        };
        // One byte too many is enough to tell a reply that never ends.
        let limit = listing
            .size
            .map_or(u64::MAX, |it| (it - start).saturating_add(1));
        let body = response.into_body().into_reader().take(limit);
        let mut body = BufReader::with_capacity(1 << 16, body);
        if start == 0 && is_web_page(body.fill_buf().map_err(cut)?) {
            return Err(Failure::Wrong("is a web page".into()));
        }
        if size
            .zip(listing.size)
            .is_some_and(|(sent, due)| sent != due)
        {
            return Err(Failure::Wrong("has the wrong size".into()));
        }
        let download = Download {
            file,
            done: start,
            size: listing.size.or(size),
            note: None,
        };
        self.copy(body, path, download)
    }

    fn copy(
        &mut self,
        mut body: impl BufRead,
        path: &Path,
        mut download: Download,
    ) -> Result<(), Failure> {
        let unwritable = |cause| Failure::Other(unwritable(path, cause));
        let mut target = open_at(path, download.done).map_err(unwritable)?;
        while let bytes @ [_, ..] = body.fill_buf().map_err(cut)? {
            target.write_all(bytes).map_err(unwritable)?;
            let count = bytes.len();
            body.consume(count);
            download.done += count as u64;
            (self.progress)(download);
        }
        if download.size.is_some_and(|size| download.done < size) {
            return Err(cut("it ended early"));
        }
        target.sync_all().map_err(unwritable)
    }

    fn path(&self, revision: &str, file: &str) -> String {
        format!("{}/resolve/{revision}/{file}", self.name)
    }

    fn refusal(&self, status: u16) -> Failure {
        match status {
            401 | 403 => Failure::Other(self.refuse(format!(
                "it is no folder, and the Hugging Face Hub refuses it (status {status}); check the name, or set HF_TOKEN if the model is private"
            ))),
            _ => Failure::Lasting(format!("status {status}")),
        }
    }
}

fn cut(cause: impl Display) -> Failure {
    Failure::Passing(format!("the reply was cut: {cause}"), None)
}

/// The first byte of a partial reply, and the size of the whole, from `bytes FIRST-LAST/SIZE`.
fn range(response: &Response) -> Option<(u64, Option<u64>)> {
    let range = header(response.headers(), "content-range")?.strip_prefix("bytes ")?;
    let (first, size) = (range.split_once('-')?.0, range.split_once('/')?.1);
    Some((first.parse().ok()?, size.parse().ok()))
}

/// For writing, without what lay beyond `start`.
fn open_at(path: &Path, start: u64) -> io::Result<File> {
    let mut file = (File::options().write(true).create(true).truncate(false)).open(path)?;
    file.set_len(start)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file)
}
