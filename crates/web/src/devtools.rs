//! Chromium's DevTools protocol over a pipe: JSON messages, each ended by a zero byte.

use std::{io, path::Path};

use pagu_config::Config;
use pagu_protocol::text::one_line;
use pagu_sandbox::Offline;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// Where the kernel does not take the network away, the last three do.
const FLAGS: [&str; 16] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--use-mock-keychain",
    "--js-flags=--max-old-space-size=1024",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
];

pub(crate) struct DevTools {
    browser: Offline,
    received: Vec<u8>,
    /// How much of that has been searched for the end of a message.
    searched: usize,
    last_id: u64,
}

impl DevTools {
    pub fn start(program: &Path, config: &Config) -> io::Result<Self> {
        let arguments = |folder: &Path| {
            let own = [
                Some(format!("--user-data-dir={}", folder.display())),
                Offline::is_root().then(|| "--no-sandbox".into()),
            ];
            FLAGS.map(String::from).into_iter().chain(own.into_iter().flatten()).chain(["about:blank".into()]).collect()
        };
        Ok(Self { browser: Offline::start(program, arguments, config)?, received: Vec::new(), searched: 0, last_id: 0 })
    }

    /// To a page's session, or with none to the browser. Gives the id that the answer will have.
    pub async fn send(&mut self, session: Option<&str>, method: &str, parameters: Value) -> io::Result<u64> {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": parameters});
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        // If the browser has gone, the next read says why.
        let _ = self.browser.socket.write_all(format!("{message}\0").as_bytes()).await;
        Ok(self.last_id)
    }

    /// Drops the events that come before the answer.
    pub async fn call(&mut self, session: Option<&str>, method: &str, parameters: Value) -> io::Result<Value> {
        let id = self.send(session, method, parameters).await?;
        loop {
            let mut message = self.receive().await?;
            match message["error"]["message"].as_str() {
                _ if message["id"] != id => {}
                Some(why) => return Err(io::Error::other(format!("{method} failed: {why}"))),
                None => return Ok(message["result"].take()),
            }
        }
    }

    /// Loses nothing if it is cancelled.
    pub async fn receive(&mut self) -> io::Result<Value> {
        loop {
            if let Some(length) = self.received[self.searched..].iter().position(|byte| *byte == 0) {
                let message: Vec<_> = self.received.drain(..=std::mem::take(&mut self.searched) + length).collect();
                // A page can hold half a character, which JSON in Rust cannot.
                return Ok(serde_json::from_slice(&message[..message.len() - 1]).unwrap_or_default());
            } else if self.received.len() > MAX_MESSAGE_BYTES {
                return Err(io::Error::other(format!("the page grew to over {} MiB", MAX_MESSAGE_BYTES >> 20)));
            }
            self.searched = self.received.len();
            self.received.reserve(64 << 10);
            if self.browser.socket.read_buf(&mut self.received).await.unwrap_or(0) == 0 {
                let said = one_line(&String::from_utf8_lossy(&self.received), 200);
                return Err(io::Error::other(if said.is_empty() {
                    "it ended at once, as one from Snap or Flatpak does".into()
                } else {
                    said
                }));
            }
        }
    }
}
