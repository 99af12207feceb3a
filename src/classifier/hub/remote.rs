//! A model's files on the Hub, asked for as its Python client does: a HEAD for the commit, then a
//! GET for each file. The client of `hf-hub` reads the commit from a ranged GET, where mirrors leave
//! it out.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use ureq::{Agent, RedirectAuthHeaders, Response};

use super::Download;
use crate::classifier::store::CONFIG;
use crate::classifier::store::{Staged, unwritable};
use crate::{Error, Result};

/// How long a server may stay silent.
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) struct Remote<'a> {
    agent: Agent,
    endpoint: &'a str,
    token: Option<&'a str>,
    name: &'a str,
}

impl<'a> Remote<'a> {
    pub fn new(endpoint: &'a str, token: Option<&'a str>, name: &'a str) -> Result<Self> {
        let agent = ureq::builder()
            .try_proxy_from_env(true)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_read(PATIENCE);
        #[cfg(any(windows, target_os = "macos"))]
        let agent = match ureq::native_tls::TlsConnector::new() {
            Ok(tls) => agent.tls_connector(tls.into()),
            Err(cause) => return Err(Error::file(name, format!("TLS cannot start: {cause}"))),
        };
        Ok(Self {
            agent: agent.build(),
            endpoint: endpoint.trim_end_matches('/'),
            token,
            name,
        })
    }

    /// The newest commit of the main branch.
    pub fn commit(&self) -> Result<String> {
        let response = self.request("HEAD", "main", CONFIG)?.ok_or_else(|| {
            self.refuse(
                "it is neither a folder nor a model on the Hugging Face Hub; check the name",
            )
        })?;
        // It becomes the name of a folder.
        let is_hash = |it: &&str| !it.is_empty() && it.chars().all(|it| it.is_ascii_hexdigit());
        let commit = response.header("x-repo-commit").filter(is_hash);
        (commit.map(String::from)).ok_or_else(|| self.failed("the server names no commit"))
    }

    /// Copies a file into `folder`, unless it is there. Returns whether the model has it.
    pub fn fetch(
        &self,
        (commit, file): (&str, &str),
        folder: &Path,
        progress: &mut impl FnMut(Download),
    ) -> Result<bool> {
        let path = folder.join(file);
        if path.exists() {
            return Ok(true);
        }
        let Some(response) = self.request("GET", commit, file)? else {
            return Ok(false);
        };
        let size = response
            .header("content-length")
            .and_then(|it| it.parse().ok());
        let mut download = Download {
            file,
            done: 0,
            size,
        };
        let (mut body, mut buffer) = (response.into_reader(), vec![0; 1 << 16]);
        fs::create_dir_all(folder).map_err(|cause| unwritable(folder, cause))?;
        let copy = |target: &mut File| loop {
            // A body that ends before its length is an error.
            let count = body.read(&mut buffer).map_err(|cause| self.failed(cause))?;
            if count == 0 {
                return Ok(());
            }
            (target.write_all(&buffer[..count])).map_err(|cause| unwritable(&path, cause))?;
            download.done += count as u64;
            progress(download);
        };
        Staged::written_by(&path, copy)?.commit()?;
        Ok(true)
    }

    pub fn refuse(&self, problem: impl ToString) -> Error {
        Error::file(self.name, problem)
    }

    /// None if there is no such file.
    fn request(&self, method: &str, revision: &str, file: &str) -> Result<Option<Response>> {
        let url = format!("{}/{}/resolve/{revision}/{file}", self.endpoint, self.name);
        let mut request = self.agent.request(method, &url);
        if let Some(token) = self.token {
            request = request.set("Authorization", &format!("Bearer {token}"));
        }
        match request.call() {
            Ok(response) => Ok(Some(response)),
            Err(ureq::Error::Status(404, _)) => Ok(None),
            Err(ureq::Error::Status(status @ (401 | 403), _)) => Err(self.refuse(format!(
                "it is no folder, and the Hugging Face Hub refuses it (status {status}); check the name, or set HF_TOKEN if the model is private"
            ))),
            // Its message would quote the token.
            Err(cause) if cause.kind() == ureq::ErrorKind::BadHeader => {
                Err(self.failed("the token or a header is malformed"))
            }
            Err(cause) => Err(self.failed(cause)),
        }
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        self.refuse(format!(
            "it is no folder, and its download from the Hugging Face Hub failed ({cause}); check the network, and try again"
        ))
    }
}
