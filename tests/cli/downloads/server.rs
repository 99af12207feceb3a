//! A small HTTP server on loopback, which answers as a test tells it and keeps the requests.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// How often this method and path were asked for before.
    pub repeat: usize,
}

impl Request {
    pub fn file(&self) -> &str {
        self.path.rsplit('/').next().unwrap()
    }

    pub fn gets(&self, file: &str) -> bool {
        self.method == "GET" && self.file() == file
    }

    /// The first byte that is wanted.
    pub fn start(&self) -> usize {
        let first = |range: &String| range["bytes=".len()..range.len() - 1].parse().unwrap();
        self.headers.get("range").map_or(0, first)
    }
}

/// How a reply shows where its body ends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Framing {
    #[default]
    Length,
    Chunks,
    Closing,
}

#[derive(Default)]
pub struct Reply {
    pub status: u16,
    pub headers: BTreeMap<&'static str, String>,
    pub body: Vec<u8>,
    pub framing: Framing,
    /// The connection breaks after so many bytes of the body.
    pub cut: Option<usize>,
    /// It then stays open until the client gives up.
    pub stalls: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            body: body.into(),
            ..Self::default()
        }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.insert(name, value.to_string());
        self
    }

    fn bytes(&self, method: &str) -> Vec<u8> {
        let mut head = format!("HTTP/1.1 {} -\r\nconnection: close\r\n", self.status);
        head.extend(
            self.headers
                .iter()
                .map(|(name, it)| format!("{name}: {it}\r\n")),
        );
        head += &match self.framing {
            Framing::Length => format!("content-length: {}\r\n\r\n", self.body.len()),
            Framing::Chunks => "transfer-encoding: chunked\r\n\r\n".into(),
            Framing::Closing => "\r\n".into(),
        };
        let sent = &self.body[..self.cut.unwrap_or(usize::MAX).min(self.body.len())];
        let body = match (method, self.framing) {
            ("HEAD", _) => vec![],
            (_, Framing::Chunks) => {
                let end = if sent == self.body {
                    "\r\n0\r\n\r\n"
                } else {
                    "\r\n"
                };
                [
                    format!("{:x}\r\n", sent.len()).as_bytes(),
                    sent,
                    end.as_bytes(),
                ]
                .concat()
            }
            _ => sent.into(),
        };
        [head.into_bytes(), body].concat()
    }
}

pub struct Server {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (answer, requests) = (Arc::new(answer), server.requests.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let (request, answer) = (read(&stream, &requests), answer.clone());
                thread::spawn(move || {
                    let reply = answer(&request);
                    // The client hangs up when it has seen enough.
                    let _ = stream.write_all(&reply.bytes(&request.method));
                    if reply.stalls {
                        let _ = stream.peek(&mut [0]);
                    }
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The first byte of each GET of a file.
    pub fn starts(&self, file: &str) -> Vec<usize> {
        let requests = self.requests().into_iter();
        requests
            .filter(|it| it.gets(file))
            .map(|it| it.start())
            .collect()
    }
}

fn read(stream: &TcpStream, requests: &Mutex<Vec<Request>>) -> Request {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let words: Vec<_> = lines[0].split(' ').collect();
    let headers = lines[1..].iter().map(|it| it.split_once(": ").unwrap());
    let mut requests = requests.lock().unwrap();
    let is_same = |it: &&Request| it.method == words[0] && it.path == words[1];
    let request = Request {
        method: words[0].into(),
        path: words[1].into(),
        headers: headers
            .map(|(name, it)| (name.to_lowercase(), it.into()))
            .collect(),
        repeat: requests.iter().filter(is_same).count(),
    };
    requests.push(request.clone());
    request
}
