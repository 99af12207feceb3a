//! Downloads from mocks of the Hub on loopback, into a cache of their own.

mod cache;
mod requests;
mod server;
mod transfers;

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::*;
use server::{Framing, Reply, Request, Server};

const MODEL: &str = "tests/fixtures/pretrained/distilbert";
const CONFIG: &str = "config.json";
const SETTINGS: &str = "tokenizer_config.json";
const VOCABULARY: &str = "vocab.txt";
const WEIGHTS: &str = "model.safetensors";
const FILES: [&str; 4] = [CONFIG, SETTINGS, VOCABULARY, WEIGHTS];
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const REPOSITORY: &str = "home/hub/models--owner--tiny";
const PAGE: &str = "<!DOCTYPE html>\n<html><body>Sign in to use this network</body></html>";
const OFFLINE: (&str, &str) = ("HF_HUB_OFFLINE", "1");

fn original(file: &str) -> Vec<u8> {
    fs::read(in_project(MODEL).join(file)).unwrap()
}

/// Of the same size, and as well formed.
fn corrupted(file: &str) -> Vec<u8> {
    let mut bytes = original(file);
    let index = match file {
        WEIGHTS => bytes.len() - 2,
        _ => bytes.iter().rposition(u8::is_ascii_digit).unwrap_or(1),
    };
    bytes[index] ^= 1;
    bytes
}

fn etag(file: &str) -> String {
    let bytes = original(file);
    let digest = match file {
        WEIGHTS => Sha256::digest(bytes).to_vec(),
        _ => Sha1::digest([format!("blob {}\0", bytes.len()).into(), bytes].concat()).to_vec(),
    };
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// As a store answers: with the bytes that were asked for, and no more.
fn stored(request: &Request) -> Reply {
    if !FILES.contains(&request.file()) {
        return Reply::new(404, "");
    }
    let bytes = original(request.file());
    match (request.start(), bytes.len()) {
        (0, _) => Reply::new(200, bytes),
        (start, size) if start >= size => Reply::new(416, ""),
        (start, size) => Reply::new(206, &bytes[start..]).with(
            "content-range",
            format!("bytes {start}-{}/{size}", size - 1),
        ),
    }
}

/// As a mirror answers whose etags are no hashes.
fn mirrored(request: &Request) -> Reply {
    (stored(request).with("x-repo-commit", COMMIT)).with("etag", "W/\"../5f3a\"")
}

/// As the Hub answers, but for its redirects.
fn faithful(request: &Request) -> Reply {
    match mirrored(request) {
        reply if reply.status == 404 => reply,
        reply => reply.with("etag", format!("\"{}\"", etag(request.file()))),
    }
}

/// A Hub that is faithful but for the GETs of one file.
fn hub_with(
    file: &'static str,
    change: impl Fn(&Request, Reply) -> Reply + Send + Sync + 'static,
) -> Server {
    Server::new(move |request| match request.gets(file) {
        true => change(request, faithful(request)),
        false => faithful(request),
    })
}

fn busy() -> Reply {
    Reply::new(503, PAGE).with("retry-after", 0)
}

/// Someone with an empty cache, who asks the model `owner/tiny` about a text.
struct User(Desk);

impl User {
    fn new() -> Self {
        Self(Desk(TempDir::new().unwrap()))
    }

    fn command(&self, hub: &Server, variables: &[(&str, &str)]) -> Command {
        let mut command = self.0.command("predict owner/tiny --text card --json");
        // Windows has no sockets without its root.
        command
            .env_clear()
            .envs(std::env::var("SYSTEMROOT").map(|it| ("SYSTEMROOT", it)));
        command
            .env("HF_HOME", self.0.path("home"))
            .env("HF_ENDPOINT", &hub.address);
        command.envs(variables.iter().copied());
        command
    }

    fn ask(&self, hub: &Server, variables: &[(&str, &str)]) -> Ran {
        self.command(hub, variables).output().unwrap().into()
    }

    /// Must leave the model's own files in the cache.
    #[track_caller]
    fn download(&self, hub: &Server, variables: &[(&str, &str)]) -> Ran {
        let ran = self.ask(hub, variables).succeeded();
        for file in FILES {
            assert!(
                fs::read(self.cached(file)).unwrap() == original(file),
                "{file}"
            );
        }
        assert_eq!(self.unfinished(), 0);
        ran
    }

    fn cached(&self, file: &str) -> PathBuf {
        self.0
            .path(&format!("{REPOSITORY}/snapshots/{COMMIT}/{file}"))
    }

    fn blob(&self, file: &str) -> PathBuf {
        self.0.path(&format!("{REPOSITORY}/blobs/{}", etag(file)))
    }

    fn unfinished(&self) -> usize {
        let blobs = fs::read_dir(self.0.path(REPOSITORY).join("blobs"))
            .into_iter()
            .flatten();
        blobs
            .filter(|it| it.as_ref().unwrap().path().extension().is_some())
            .count()
    }

    #[track_caller]
    fn assert_lacks(&self, file: &str) {
        assert!(
            !self.cached(file).exists() && !self.blob(file).exists(),
            "{file}"
        );
    }
}

#[test]
fn a_model_is_downloaded_once_into_pythons_layout() {
    let (user, hub) = (User::new(), Server::new(faithful));
    user.0.copy(MODEL, "base");
    let expected = user.0.run("predict base --text card --json").json();
    user.ask(&hub, &[OFFLINE]).refused(&["HF_HUB_OFFLINE"]);
    assert!(hub.requests().is_empty());

    assert_eq!(
        user.download(&hub, &[]).noted(&["Downloading"]).json(),
        expected
    );
    assert_eq!(user.0.read(&format!("{REPOSITORY}/refs/main")), COMMIT);
    #[cfg(unix)]
    for file in FILES {
        let target = fs::read_link(user.cached(file)).unwrap();
        assert_eq!(target, Path::new("../../blobs").join(etag(file)));
    }
    let asked = hub.requests().len();
    assert_eq!(user.ask(&hub, &[]).json(), expected);
    assert_eq!(user.ask(&hub, &[OFFLINE]).json(), expected);
    assert_eq!(hub.requests().len(), asked);
}

#[test]
fn a_model_that_cannot_be_had_is_refused_with_the_reason() {
    for (file, status, reason) in [
        (CONFIG, 404, "check the name"),
        (CONFIG, 401, "HF_TOKEN"),
        (VOCABULARY, 404, "no tokenizer.json or vocab.txt"),
        (WEIGHTS, 404, "no model.safetensors, and a pickle"),
    ] {
        let hub = Server::new(move |request| match request.file() == file {
            true => Reply::new(status, ""),
            false => faithful(request),
        });
        User::new().ask(&hub, &[]).refused(&["owner/tiny", reason]);
        assert!(hub.starts(WEIGHTS).is_empty());
    }
}

#[test]
fn a_model_in_shards_is_downloaded_whole_and_mended() {
    const SHARDED: &str = "tests/fixtures/pretrained/modernbert";
    let hub = Server::new(
        |request| match fs::read(in_project(SHARDED).join(request.file())) {
            Ok(bytes) => Reply::new(200, bytes).with("x-repo-commit", COMMIT),
            Err(_) => Reply::new(404, ""),
        },
    );
    let user = User::new();
    user.0.copy(SHARDED, "local");
    let expected = user.0.run("predict local --text card --json").json();
    assert_eq!(user.ask(&hub, &[]).json(), expected);
    assert_eq!(user.ask(&hub, &[OFFLINE]).json(), expected);

    let shard = "model-00002-of-00003.safetensors";
    fs::remove_file(user.cached(shard)).unwrap();
    user.ask(&hub, &[OFFLINE])
        .refused(&[shard, "damaged or missing"]);
    assert_eq!(user.ask(&hub, &[]).json(), expected);
}
