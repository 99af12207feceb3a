//! The routes and the worker without sockets, where a test decides when the model runs and how it fails.

use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Waker};

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use wgpu_attn::data::Dataset;
use wgpu_attn::model::Predictor;
use wgpu_attn::{Device, Error, Precision};

use super::limits::{BODY_BYTES, HELD_BYTES, QUEUED_EXAMPLES, REQUEST_EXAMPLES};
use super::queue::Inbox;
use super::routes::Response;
use super::*;

type Asked<'a> = Pin<Box<dyn Future<Output = Response> + 'a>>;

fn model() -> Model {
    Model::load(Path::new("tests/models/text")).unwrap()
}

struct Server(Routes, Runtime);

impl Server {
    fn new() -> (Self, Inbox) {
        let (queue, inbox) = queue::open();
        let limits = Limits {
            timeout: Duration::from_secs(600),
            connections: 1,
        };
        let routes = Routes::new("", &model(), Precision::F32, Access::Anyone, limits, queue);
        let runtime = Builder::new_current_thread().enable_time().build();
        (Self(routes.unwrap(), runtime.unwrap()), inbox)
    }

    /// Runs the model from now on, unless `fault` fails for a batch.
    fn start(
        &self,
        inbox: Inbox,
        mut fault: impl FnMut(&Dataset) -> Result<(), Error> + Send + 'static,
    ) {
        let probe = self.0.probe();
        thread::spawn(move || {
            let mut predictor = Predictor::new(&Device::cpu(), model()).unwrap();
            let features = predictor.config().features.clone();
            let predict =
                |data: &Dataset| fault(data).and_then(|()| predictor.predict(data).block_on());
            Worker::new(features, probe, predict).work(inbox);
        });
    }

    fn request(&self, method: &str, path: &str, body: impl Into<Bytes>) -> Asked<'_> {
        let request = hyper::Request::builder().method(method).uri(path);
        let request = request.header("content-type", "application/json");
        Box::pin(
            self.0
                .respond(request.body(Full::new(body.into())).unwrap()),
        )
    }

    fn predict(&self, inputs: Value) -> Asked<'_> {
        self.request("POST", "/predict", json!({"inputs": inputs}).to_string())
    }

    /// Takes a request as far as the queue.
    fn queue<'a>(&self, mut asked: Asked<'a>) -> Asked<'a> {
        let (_clock, mut context) = (self.1.enter(), Context::from_waker(Waker::noop()));
        assert!(asked.as_mut().poll(&mut context).is_pending());
        asked
    }

    /// The status, and the first label or the kind of error.
    fn outcome(&self, asked: Asked) -> String {
        let (head, body) = self.1.block_on(asked).into_parts();
        let body = body.collect().block_on().unwrap().to_bytes();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let name = body["error_type"].as_str().or(body[0]["label"].as_str());
        format!("{} {}", head.status.as_u16(), name.unwrap_or("-"))
    }
}

const PARCEL: &str = "My parcel never arrived";

#[test]
fn waiting_requests_share_a_batch_without_those_who_have_gone() {
    let (server, inbox) = Server::new();
    let mut asked = Vec::from_iter((0..5).map(|_| server.queue(server.predict(json!(PARCEL)))));
    drop(asked.remove(1));
    let (sender, sizes) = std::sync::mpsc::channel();
    server.start(inbox, move |data| {
        sender.send(data.len()).unwrap();
        Ok(())
    });
    (asked.into_iter()).for_each(|it| assert_eq!(server.outcome(it), "200 delivery"));
    assert_eq!(
        server.outcome(server.predict(json!(PARCEL))),
        "200 delivery"
    );
    assert_eq!(Vec::from_iter(sizes.try_iter()), [4, 1]);
}

#[test]
fn a_small_request_passes_a_large_one_whose_rest_is_dropped_with_its_client() {
    let (server, mut inbox) = Server::new();
    let large = server.queue(server.predict(json!(vec![["word ".repeat(800)]; 100])));
    let _small = server.queue(server.predict(json!("four")));
    let mut next = || {
        Vec::from_iter(
            inbox
                .next_batch()
                .unwrap()
                .iter()
                .map(|it| it.example.rough_tokens()),
        )
    };
    assert_eq!(next(), [999, 1, 999, 999, 999, 999, 999, 999, 999, 999]);
    drop(large);
    let _later = server.queue(server.predict(json!("just two")));
    assert_eq!(next(), [2]);
}

#[test]
fn a_bad_example_fails_only_its_own_request() {
    let (server, inbox) = Server::new();
    let texts = [
        PARCEL,
        "parcel parcel",
        PARCEL,
        "parcel parcel parcel",
        PARCEL,
    ];
    let asked = texts.map(|it| server.queue(server.predict(json!(it))));
    let uncut = json!({"inputs": "parcel ".repeat(513), "truncate": false}).to_string();
    let uncut = server.queue(server.request("POST", "/predict", uncut));
    server.start(inbox, |data| {
        assert!(data.lengths().all(|it| it != 3), "a fault in the library");
        match data.lengths().any(|it| it == 2) {
            true => Err(Error::Device("out of memory".into())),
            false => Ok(()),
        }
    });
    let [good, bad] = ["200 delivery", "424 Backend"];
    assert_eq!(
        asked.map(|it| server.outcome(it)),
        [good, bad, good, bad, good]
    );
    assert_eq!(server.outcome(uncut), "413 Validation");
    assert_eq!(
        server.outcome(server.request("GET", "/health", "")),
        "200 -"
    );
}

#[test]
fn a_lost_device_fails_the_health_check_even_if_nobody_has_used_it() {
    let (server, inbox) = Server::new();
    let mut batches = 0..;
    server.start(inbox, move |_| match batches.next() {
        Some(0) => Ok(()),
        _ => Err(Error::Device("the GPU was lost".into())),
    });
    let health = || server.outcome(server.request("GET", "/health", ""));
    assert_eq!([health(), health()], ["200 -", "503 Unhealthy"]);
    assert_eq!(
        server.outcome(server.predict(json!(PARCEL))),
        "503 Unhealthy"
    );
}

#[test]
fn a_full_queue_refuses_until_it_has_been_worked_off() {
    let (server, mut inbox) = Server::new();
    let full = || server.queue(server.predict(json!(vec![["a"]; REQUEST_EXAMPLES])));
    let _asked = Vec::from_iter((0..QUEUED_EXAMPLES / REQUEST_EXAMPLES).map(|_| full()));
    assert_eq!(server.outcome(server.predict(json!("a"))), "429 Overloaded");
    assert_eq!(
        server.outcome(server.request("GET", "/health", "")),
        "200 -"
    );
    drop(inbox.next_batch());
    drop(full());
}

#[test]
fn a_request_holds_its_memory_until_its_answer_is_sent() {
    let (server, inbox) = Server::new();
    server.start(inbox, |_| Ok(()));
    let mut body = br#"{"inputs": "My parcel never arrived"}"#.to_vec();
    body.resize(BODY_BYTES, b' ');
    let body = Bytes::from(body);
    let large = || server.request("POST", "/predict", body.clone());
    let answers = std::iter::repeat_with(|| server.1.block_on(large()));
    let mut unsent = Vec::from_iter(answers.take(HELD_BYTES / (2 * BODY_BYTES) - 1));
    assert!(unsent.iter().all(|it| it.status() == 200));
    assert_eq!(server.outcome(large()), "429 Overloaded");
    unsent.pop();
    assert_eq!(server.outcome(large()), "200 delivery");
}
