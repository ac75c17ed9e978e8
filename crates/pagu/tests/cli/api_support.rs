//! Requests exactly as a test writes them, with nothing added or tidied on the way.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use pagu_testkit::TestHome;
use serde_json::Value;
use tungstenite::{HandshakeError, WebSocket, client::IntoClientRequest, http::HeaderName};

use crate::support::{Server, pagu};

pub const PNG: &str = "data:image/png;base64,iVBORw0KGgo=";

/// Serves a crab, Coral, that acts only on inputs.
pub fn coral(home: TestHome) -> (Server, TestHome) {
    let home = home.set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    (Server::start(&home), home)
}

pub struct Answer {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|_| panic!("not JSON: {}", String::from_utf8_lossy(&self.body)))
    }

    /// Why it was refused, with this status.
    #[track_caller]
    pub fn refused(&self, status: u16) -> String {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.body));
        self.json()["error"].as_str().expect("a refusal says why").into()
    }
}

impl Server {
    /// `line` is a method and a path. `Host` and `Content-Length` are added unless they are given; the token is not.
    pub fn bare(&self, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
        let length = body.len().to_string();
        let usual = [("Host", self.address.as_str()), ("Content-Length", &length)];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let head: String = usual.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = self.connect();
        stream.write_all(&[format!("{line} HTTP/1.0\r\n{head}\r\n").as_bytes(), body].concat()).unwrap();
        let mut response = Vec::new();
        stream.read_to_end(&mut response).unwrap();
        let split = response.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
        let head = String::from_utf8_lossy(&response[..split]).into_owned();
        Answer { status: head[9..12].parse().unwrap(), head, body: response.split_off(split + 4) }
    }

    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.token)
    }

    /// With the token.
    pub fn ask(&self, line: &str, body: impl ToString) -> Answer {
        self.bare(line, &[("Authorization", &self.bearer())], body.to_string().as_bytes())
    }

    #[track_caller]
    pub fn fetch(&self, path: &str) -> Value {
        let answer = self.ask(&format!("GET {path}"), "");
        assert_eq!(answer.status, 200, "{}", answer.json());
        answer.json()
    }

    /// An open WebSocket, or the status with which it was refused.
    pub fn socket(&self, path: &str, headers: &[(&'static str, &str)]) -> Result<Socket, u16> {
        let mut request = format!("ws://{}{path}", self.address).into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(HeaderName::from_static(name), value.parse().unwrap());
        }
        match tungstenite::client(request, self.connect()) {
            Ok((socket, _)) => Ok(Socket(socket)),
            Err(HandshakeError::Failure(tungstenite::Error::Http(response))) => Err(response.status().as_u16()),
            Err(other) => panic!("{other}"),
        }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream
    }
}

pub struct Socket(WebSocket<TcpStream>);

impl Socket {
    /// The frames up to and including the first that is `last`.
    pub fn until(&mut self, last: impl Fn(&Value) -> bool) -> Vec<Value> {
        let mut frames = Vec::new();
        while frames.last().is_none_or(|frame| !last(frame)) {
            frames.push(serde_json::from_str(self.0.read().unwrap().to_text().unwrap()).unwrap());
        }
        frames
    }
}
