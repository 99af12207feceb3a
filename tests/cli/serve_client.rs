//! A running `serve` on a free port of loopback, and just enough HTTP to talk to it.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::process::Child;
use std::time::Duration;

use super::*;

pub const KEY_VARIABLE: &str = "WGPU_ATTN_API_KEY";
pub const USUAL_HEADERS: &str = "Host: localhost\r\nContent-Type: application/json\r\n";

pub fn desk_with_saved(model: &str) -> Desk {
    let desk = Desk::new();
    desk.copy(&format!("tests/models/{model}"), "model");
    desk
}

pub struct Server {
    pub child: Child,
    port: u16,
}

impl Server {
    /// For the folder `model`.
    pub fn on(desk: &Desk, options: &str) -> Self {
        Self::start(Self::command(desk, options).env_remove(KEY_VARIABLE))
    }

    pub fn command(desk: &Desk, options: &str) -> Command {
        desk.command(&format!("serve model --port 0 --json {options}"))
    }

    pub fn start(command: &mut Command) -> Self {
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        let mut results = BufReader::new(child.stdout.as_mut().unwrap());
        results.read_line(&mut line).unwrap();
        let Ok(said) = serde_json::from_str::<Value>(&line) else {
            panic!("{:?}", child.wait_with_output());
        };
        let port = number(&said["port"]) as u16;
        assert_eq!(said["url"], format!("http://127.0.0.1:{port}"));
        Self { child, port }
    }

    pub fn connect(&self) -> Client {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        // A test fails after this long, and does not hang.
        (stream.set_read_timeout(Some(Duration::from_secs(120)))).unwrap();
        Client(BufReader::new(stream))
    }

    /// `start` is the method and the path.
    pub fn request(&self, start: &str, headers: &str, body: &str) -> Reply {
        let mut client = self.connect();
        client.send_head(start, headers, body.len());
        client.send(body);
        client.reply()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.request(&format!("GET {path}"), USUAL_HEADERS, "")
    }

    pub fn post(&self, body: Value) -> Reply {
        self.request("POST /predict", USUAL_HEADERS, &body.to_string())
    }

    #[track_caller]
    pub fn predict(&self, inputs: Value) -> Value {
        self.post(json!({"inputs": inputs})).json()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub fn send_head(&mut self, start: &str, headers: &str, length: usize) {
        self.send(&format!(
            "{start} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n"
        ));
    }

    /// The next reply's status and headers, and the length of its body.
    pub fn head(&mut self) -> (String, usize) {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).unwrap() > 0, "closed: {head}");
        }
        let mut lines = head.lines();
        let length = lines.find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
        (head, length.unwrap_or(0))
    }

    pub fn reply(&mut self) -> Reply {
        let (head, length) = self.head();
        let mut body = vec![0; length];
        self.0.read_exact(&mut body).unwrap();
        Reply {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
            head,
        }
    }

    /// Waits for the server to close, and gives the number of bytes until then.
    pub fn rest(&mut self) -> usize {
        self.0.read_to_end(&mut Vec::new()).unwrap()
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    body: Value,
}

impl Reply {
    #[track_caller]
    pub fn json(self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        self.body
    }

    /// With this status, and a message that has this part.
    #[track_caller]
    pub fn refused(self, status: u16, part: &str) -> Self {
        let kind = match status {
            424 => "Backend",
            429 => "Overloaded",
            _ => "Validation",
        };
        assert_eq!(self.status, status, "{self:?}");
        assert_eq!(self.body["error_type"], kind);
        let message = self.body["error"].as_str().unwrap();
        assert!(message.contains(part), "{part:?} is not in: {message}");
        self
    }
}
