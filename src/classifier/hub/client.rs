//! One request at a time, with its redirects, and what its failure means.

use std::cell::Cell;
use std::io::ErrorKind;
use std::time::{Duration, SystemTime};

use ureq::http::header::{AUTHORIZATION, HeaderMap, HeaderValue, RANGE};
use ureq::http::{Method, Request};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};
use url::Url;

use super::environment;
use crate::Error;

const MOST_REDIRECTS: usize = 20;
const TIME_TO_CONNECT: Duration = Duration::from_secs(15);

pub(super) type Response = ureq::http::Response<Body>;

pub(super) enum Failure {
    /// Trying again may help, perhaps after a time that the server has named.
    Passing(String, Option<Duration>),
    /// A transfer broke off, but got further than any before it.
    Advanced,
    /// What arrived is not the file.
    Wrong(String),
    /// Trying again will not help.
    Lasting(String),
    /// The fault is not the network's.
    Other(Error),
}

pub(super) struct Client {
    endpoint: Url,
    token: Option<HeaderValue>,
    proxied: Agent,
    direct: Agent,
    has_connected: Cell<bool>,
}

impl Client {
    /// Its errors quote neither the endpoint nor the token, as both may be secret.
    pub fn from_environment() -> Result<Self, &'static str> {
        let endpoint = Url::parse(&format!(
            "{}/",
            environment::endpoint().trim_end_matches('/')
        ));
        let endpoint = (endpoint.ok())
            .filter(|it| ["http", "https"].contains(&it.scheme()))
            .ok_or("HF_ENDPOINT must be an address that starts with https:// or http://")?;
        let token = environment::token().map(|it| HeaderValue::try_from(format!("Bearer {it}")));
        let token = (token.transpose())
            .map_err(|_| "the Hugging Face token is malformed; check HF_TOKEN or its file")?;
        Ok(Self {
            endpoint,
            token,
            proxied: agent(Proxy::try_from_env()),
            direct: agent(None),
            has_connected: Cell::new(false),
        })
    }

    /// Asks for a path of the endpoint, from a byte on. `is_enough` sees each reply and whether it
    /// redirects to another server, and may end the redirects there.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        start: u64,
        mut is_enough: impl FnMut(&Response, bool) -> bool,
    ) -> Result<Response, Failure> {
        let astray = |_| Failure::Lasting("a redirect leads nowhere".into());
        let mut url = self.endpoint.join(path).map_err(astray)?;
        for _ in 0..MOST_REDIRECTS {
            let response = self.send(&method, &url, start)?;
            let location = header(response.headers(), "location");
            let location = location.filter(|_| response.status().is_redirection());
            let next = location
                .map(|it| url.join(it))
                .transpose()
                .map_err(astray)?;
            let leads_away = next.as_ref().is_some_and(|it| it.origin() != url.origin());
            match (is_enough(&response, leads_away), next) {
                (false, Some(next)) => url = next,
                _ => return Ok(response),
            }
        }
        Err(Failure::Lasting("its redirects never end".into()))
    }

    fn send(&self, method: &Method, url: &Url, start: u64) -> Result<Response, Failure> {
        let mut request = Request::builder().method(method).uri(url.as_str());
        // Another port or scheme is another server.
        if let Some(token) = &self.token
            && url.origin() == self.endpoint.origin()
        {
            request = request.header(AUTHORIZATION, token);
        }
        if start > 0 {
            request = request.header(RANGE, format!("bytes={start}-"));
        }
        let agent = match environment::bypasses_proxy(url) {
            true => &self.direct,
            false => &self.proxied,
        };
        let response = (request.body(()).map_err(ureq::Error::from))
            .and_then(|request| agent.run(request))
            .map_err(|cause| self.judge(cause))?;
        self.has_connected.set(true);
        match response.status().as_u16() {
            status @ (408 | 429 | 500..) => Err(Failure::Passing(
                format!("status {status}"),
                wait_in(response.headers(), SystemTime::now()),
            )),
            _ => Ok(response),
        }
    }

    /// Someone without a network should hear so at once, but one that worked may come back.
    fn judge(&self, cause: ureq::Error) -> Failure {
        let was_dropped = matches!(&cause, ureq::Error::Io(it)
            if [ErrorKind::ConnectionReset, ErrorKind::UnexpectedEof].contains(&it.kind()));
        match was_dropped || self.has_connected.get() {
            true => Failure::Passing(cause.to_string(), None),
            false => Failure::Lasting(cause.to_string()),
        }
    }
}

#[allow(
    deprecated,
    reason = "`ring` lacks post-quantum key exchange, but builds much sooner"
)]
fn agent(proxy: Option<Proxy>) -> Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let tls = cfg_select! {
        any(windows, target_os = "macos") => { tls.provider(ureq::tls::TlsProvider::NativeTls) }
        _ => { tls.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into()) }
    };
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .user_agent(concat!("wgpu-attn/", env!("CARGO_PKG_VERSION")))
        // Sizes and ranges count the file's own bytes.
        .accept_encoding("identity")
        // The Hub describes a file in the headers of a redirect, which `ureq` would pass over.
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_connect(Some(TIME_TO_CONNECT))
        .timeout_per_read(Some(environment::patience()));
    config.build().into()
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// How long a server asks to be left alone. The Hub's `RateLimit` is `"api";r=LEFT;t=SECONDS`.
fn wait_in(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let seconds = |text: &str| text.trim().parse().ok().map(Duration::from_secs);
    let retry_after = header(headers, "retry-after").and_then(|text| {
        let date = httpdate::parse_http_date(text).ok();
        seconds(text).or(date.map(|it| it.duration_since(now).unwrap_or_default()))
    });
    let limits = header(headers, "ratelimit").unwrap_or_default().split(',');
    let resets = limits.filter_map(|limit| {
        let value = |key| limit.split(';').find_map(|it| it.trim().strip_prefix(key));
        // It is rounded to seconds, so the limit may last one more.
        (value("r=")? == "0")
            .then_some(seconds(value("t=")?)?.saturating_add(Duration::from_secs(1)))
    });
    resets.chain(retry_after).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_each_of_its_forms() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(60);
        for (name, value, seconds) in [
            ("retry-after", "7", Some(7)),
            ("retry-after", "Thu, 01 Jan 1970 00:01:30 GMT", Some(30)),
            ("retry-after", "Thu, 01 Jan 1970 00:00:30 GMT", Some(0)),
            ("retry-after", "-1", None),
            ("ratelimit", "\"resolvers\"; r=0; t=55", Some(56)),
            ("ratelimit", "\"resolvers\";r=12;t=55", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(
                wait_in(&headers, now).map(|it| it.as_secs()),
                seconds,
                "{value}"
            );
        }
    }
}
