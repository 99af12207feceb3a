//! The variables of `huggingface_hub`, read as it reads them.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use url::Url;

pub(super) fn cache() -> Option<PathBuf> {
    path("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")))
}

pub(super) fn is_offline() -> bool {
    is_on("HF_HUB_OFFLINE")
}

pub(super) fn endpoint() -> String {
    variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into())
}

pub(super) fn token() -> Option<String> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let file = || path("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")));
    let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(file()?).ok())?;
    Some(token.trim().to_owned()).filter(|it| !it.is_empty())
}

/// How long a server may stay silent.
pub(super) fn patience() -> Duration {
    let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|it| it.parse().ok());
    Duration::from_secs(seconds.filter(|it| *it > 0).unwrap_or(60))
}

/// Whether `NO_PROXY` covers an address. `ureq` asks too, but knows neither subdomains nor ports.
pub(super) fn bypasses_proxy(url: &Url) -> bool {
    let lists = ["NO_PROXY", "no_proxy"].map(variable);
    lists.iter().flatten().any(|list| covers(list, url))
}

fn covers(list: &str, url: &Url) -> bool {
    let host = format!(".{}", url.host_str().unwrap_or_default());
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    list.to_lowercase().split(',').any(|entry| {
        let ending = format!(".{}", entry.trim().trim_start_matches('.'));
        host.ends_with(&ending) || with_port.ends_with(&ending)
    })
}

fn home() -> Option<PathBuf> {
    path("HF_HOME")
        .or_else(|| Some(path("XDG_CACHE_HOME")?.join("huggingface")))
        .or_else(|| Some(env::home_dir()?.join(".cache/huggingface")))
}

/// No shell has expanded a `~` that comes from a Dockerfile or a service's settings.
fn path(name: &str) -> Option<PathBuf> {
    let value = variable(name)?;
    match Path::new(&value).strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(value.into()),
    }
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|it| ["1", "on", "yes", "true"].contains(&&*it.to_lowercase()))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_covers_subdomains_and_tells_ports_apart() {
        let url = Url::parse("https://hub.example.com/a").unwrap();
        for list in ["example.com", "a, .Example.com", "hub.example.com:443"] {
            assert!(covers(list, &url), "{list}");
        }
        for list in ["ample.com", "hub", "example.com:80", "a,,b"] {
            assert!(!covers(list, &url), "{list}");
        }
    }
}
