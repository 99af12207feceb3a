//! From a request to its response.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes};
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Method, Request, StatusCode};
use serde_json::{Map, Value, json};
use tokio::time::timeout;
use wgpu_attn::Precision;
use wgpu_attn::model::Model;

use super::access::Access;
use super::example::{Cutting, Example};
use super::limits::{self, BODY_BYTES, Limits};
use super::queue::{Queue, Room};
use super::refusal::Refusal;
use super::request::Reader;
use super::scores;

const JSON: &str = "application/json";

pub type Response = hyper::Response<Full<Bytes>>;

pub struct Routes {
    access: Access,
    timeout: Duration,
    reader: Reader,
    queue: Queue,
    labels: Vec<String>,
    bytes_an_example: usize,
    info: Bytes,
}

/// An answer holds its request's room until the client has taken the last byte.
struct Held {
    json: Box<[u8]>,
    _room: Arc<Room>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

impl Routes {
    pub fn new(
        name: &str,
        model: &Model,
        precision: Precision,
        access: Access,
        limits: Limits,
        queue: Queue,
    ) -> anyhow::Result<Self> {
        let labels = model.config.labels.0.clone();
        let bytes_an_example = scores::bytes_an_example(&labels);
        let most_examples =
            (limits::ANSWER_BYTES / bytes_an_example.max(1)).clamp(1, limits::REQUEST_EXAMPLES);
        let info = info(name, model, precision, limits, most_examples);
        Ok(Self {
            access,
            timeout: limits.timeout,
            reader: Reader::new(model, most_examples)?,
            queue,
            labels,
            bytes_an_example,
            info: info.to_string().into(),
        })
    }

    pub fn probe(&self) -> Example {
        self.reader.probe()
    }

    pub async fn respond(&self, request: Request<impl Body<Data = Bytes>>) -> Response {
        self.route(request).await.unwrap_or_else(refuse)
    }

    async fn route(&self, request: Request<impl Body<Data = Bytes>>) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        if path != "/health" {
            self.access.check(&head.headers)?;
        }
        match (path, head.method) {
            ("/predict" | "/", Method::POST) => self.predict(&head.headers, body).await,
            ("/health", Method::GET | Method::HEAD) => self.health().await,
            ("/info", Method::GET | Method::HEAD) => Ok(with_json(self.info.clone())),
            ("/predict" | "/", _) => Ok(allow_only("POST")),
            ("/health" | "/info", _) => Ok(allow_only("GET, HEAD")),
            _ => Err(Refusal::new(
                StatusCode::NOT_FOUND,
                "there are only /predict, /health and /info",
            )),
        }
    }

    async fn predict(
        &self,
        headers: &HeaderMap,
        body: impl Body<Data = Bytes>,
    ) -> Result<Response, Refusal> {
        check_is_json(headers)?;
        let mut room = Room::default();
        let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
        let body = timeout(self.timeout, self.receive(body, &mut room)).await;
        let request = self.reader.read(&body.map_err(late)??)?;
        let answer_bytes = request.examples.len() * self.bytes_an_example;
        self.queue.enlarge(&mut room, answer_bytes)?;
        let room = Arc::new(room);
        let predictions = (self.queue.predict(request.examples, request.cutting, &room)).await?;
        let json = scores::json(&predictions, &self.labels, request.style).into();
        Ok(with_json(Bytes::from_owner(Held { json, _room: room })))
    }

    /// Only what has arrived takes room, so a client cannot take any by announcing a length.
    async fn receive(
        &self,
        body: impl Body<Data = Bytes>,
        room: &mut Room,
    ) -> Result<Vec<u8>, Refusal> {
        let (mut body, mut bytes) = (pin!(body), Vec::new());
        loop {
            if body.size_hint().lower().saturating_add(bytes.len() as u64) > BODY_BYTES as u64 {
                let message = format!("the body may have at most {BODY_BYTES} bytes");
                return Err(Refusal::too_large(message));
            }
            let Some(frame) = body.frame().await else {
                return Ok(bytes);
            };
            let broken = |_| Refusal::new(StatusCode::BAD_REQUEST, "the body is broken");
            let part = frame.map_err(broken)?.into_data().unwrap_or_default();
            // A growing vector may take twice its bytes, and so may the numbers that they spell.
            self.queue.enlarge(room, 2 * part.len())?;
            bytes.extend_from_slice(&part);
        }
    }

    /// A busy device has just shown how it is. An idle one is tried.
    async fn health(&self) -> Result<Response, Refusal> {
        if self.queue.is_empty() {
            let (probe, room) = (vec![self.probe()], Arc::default());
            (self.queue.predict(probe, Cutting::AsPredictDoes, &room)).await?;
        }
        match self.queue.has_failed() {
            true => Err(Refusal::unhealthy()),
            false => Ok(Response::default()),
        }
    }
}

/// A web page may send the other types to any server. For this one its browser asks first, and is refused.
fn check_is_json(headers: &HeaderMap) -> Result<(), Refusal> {
    let given = headers.get(header::CONTENT_TYPE);
    match given.and_then(|it| it.to_str().ok()?.split(';').next()) {
        Some(kind) if kind.trim().eq_ignore_ascii_case(JSON) => Ok(()),
        _ => Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format!("send `Content-Type: {JSON}`"),
        )),
    }
}

fn info(name: &str, model: &Model, precision: Precision, limits: Limits, batch: usize) -> Value {
    let labels = || model.config.labels.0.iter().enumerate();
    let by_id = Map::from_iter(labels().map(|(id, label)| (id.to_string(), json!(label))));
    let by_label = Map::from_iter(labels().map(|(id, label)| (label.clone(), json!(id))));
    let max_len = model.config.features.max_len();
    let dtype = match precision {
        _ if model.is_int8 => "int8",
        Precision::F16 => "float16",
        _ => "float32",
    };
    json!({
        "model_id": name,
        "model_dtype": dtype,
        "model_type": {"classifier": {"id2label": by_id, "label2id": by_label}},
        "task": model.task.name(),
        "max_concurrent_requests": limits.connections,
        "max_input_length": max_len.unwrap_or(limits::EXAMPLE_TOKENS),
        "max_batch_tokens": limits::BATCH_TOKENS,
        "max_batch_requests": limits::BATCH_EXAMPLES,
        "max_client_batch_size": batch,
        "auto_truncate": max_len.is_some(),
        "tokenization_workers": rayon::current_num_threads(),
        "version": env!("CARGO_PKG_VERSION"),
    })
}

pub fn refuse(refusal: Refusal) -> Response {
    let mut response = with_json(json!(refusal).to_string().into());
    *response.status_mut() = refusal.status;
    let (name, value) = match refusal.status {
        StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
        StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "1"),
        _ => return response,
    };
    with_header(response, name, value)
}

fn allow_only(methods: &'static str) -> Response {
    let refusal = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("use {methods}"));
    with_header(refuse(refusal), header::ALLOW, methods)
}

fn with_json(body: Bytes) -> Response {
    with_header(Response::new(body.into()), header::CONTENT_TYPE, JSON)
}

fn with_header(mut response: Response, name: header::HeaderName, value: &'static str) -> Response {
    (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    response
}
