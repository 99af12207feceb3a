//! Who is answered.

use std::env;
use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, ensure};
use hyper::header::{AUTHORIZATION, HOST};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::refusal::Refusal;

const KEY_VARIABLE: &str = "WGPU_ATTN_API_KEY";

pub enum Access {
    /// Those who have the key of this hash. Comparing hashes hides its length too.
    Key([u8; 32]),
    /// This machine's programs, on a host of this name. A web page can have its own name resolve to
    /// loopback, but its requests then bear that name.
    Local(String),
    Anyone,
}

impl Access {
    /// For a server on `host`, which has these addresses.
    pub fn from_environment(host: &str, addresses: &[SocketAddr], no_key: bool) -> Result<Self> {
        if let Some(key) = env::var_os(KEY_VARIABLE) {
            let key = key.as_encoded_bytes().trim_ascii();
            ensure!(
                !key.is_empty() && key.iter().all(u8::is_ascii_graphic),
                "{KEY_VARIABLE} must be ASCII letters, digits or punctuation, and not empty"
            );
            ensure!(!no_key, "{KEY_VARIABLE} and --no-key contradict; keep one");
            return Ok(Self::Key(Sha256::digest(key).into()));
        }
        if no_key {
            return Ok(Self::Anyone);
        }
        ensure!(
            (addresses.iter()).all(|it| it.ip().to_canonical().is_loopback()),
            "other machines can reach --host {host}; set a key in {KEY_VARIABLE}, or pass --no-key to answer anyone"
        );
        Ok(Self::Local(host.into()))
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match self {
            Self::Key(hash) if !has_key(headers, hash) => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "send the server's key, as `Authorization: Bearer KEY`",
            )),
            Self::Local(own) if !names_this_machine(headers, own) => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "the Host header must be localhost or an address, unless the server has a key or --no-key",
            )),
            _ => Ok(()),
        }
    }
}

fn has_key(headers: &HeaderMap, hash: &[u8; 32]) -> bool {
    let given = headers.get(AUTHORIZATION);
    let given = given.and_then(|it| it.to_str().ok()?.split_once(' '));
    given.is_some_and(|(scheme, key)| {
        let is_right = Sha256::digest(key.trim())[..].ct_eq(hash);
        scheme.eq_ignore_ascii_case("bearer") && is_right.into()
    })
}

/// No browser leaves the header out.
fn names_this_machine(headers: &HeaderMap, own: &str) -> bool {
    headers.get_all(HOST).iter().all(|value| {
        Authority::try_from(value.as_bytes()).is_ok_and(|authority| {
            let host = authority.host().trim_matches(['[', ']']);
            let names = ["localhost", own];
            host.parse::<IpAddr>().is_ok() || names.iter().any(|it| it.eq_ignore_ascii_case(host))
        })
    })
}
