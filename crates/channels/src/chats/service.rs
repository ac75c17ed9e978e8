//! What a chat service must do. Everything else is the same for all of them.

use std::time::Duration;

use async_trait::async_trait;
use pagu_config::Secret;
use pagu_protocol::text::one_line;
use reqwest::{Client, RequestBuilder, Response, redirect::Policy};
use serde_json::Value;

use super::{Person, hearing::Ear};
use crate::connections::Failure;

/// Longer than a long poll.
pub(super) const TIMEOUT: Duration = Duration::from_secs(75);
const FILE_TIMEOUT: Duration = Duration::from_secs(600);
pub(super) const MOST_DOWNLOAD_BYTES: u64 = 20 << 20;

/// A message from a person in a private chat.
pub(super) struct Heard {
    pub id: u64,
    pub from: Person,
    pub text: String,
    pub files: Vec<Attachment>,
}

pub(super) struct Attachment {
    pub name: String,
    pub size: u64,
    /// Whatever the service needs to find it.
    pub handle: String,
}

pub(super) struct Limits {
    pub utf16_units: usize,
    pub upload_bytes: u64,
    /// Between two messages to one chat.
    pub gap: Duration,
}

#[async_trait]
pub(super) trait Service: Send + Sync {
    fn name(&self) -> &'static str;

    fn limits(&self) -> Limits;

    /// Hands over each message, those sent while nobody listened first, until something fails.
    async fn listen(&self, ear: &Ear<'_>) -> Result<(), Failure>;

    async fn say(&self, chat: &str, text: &str, nonce: u64) -> Result<(), Failure>;

    async fn upload(&self, chat: &str, name: &str, content: &[u8], nonce: u64) -> Result<(), Failure>;

    async fn download(&self, file: &Attachment) -> Result<Vec<u8>, Failure>;
}

/// HTTP/1.1, because only that can be upgraded to a WebSocket.
pub(super) fn client() -> std::io::Result<Client> {
    let builder = pagu_llm::http_client_builder().http1_only().redirect(Policy::none());
    builder.build().map_err(std::io::Error::other)
}

/// The service's own words about a failure, fit for a log.
pub(super) fn complaint(status: u16, words: &Value, token: &Secret) -> String {
    let words = words.as_str().unwrap_or("no reason given").replace(token.expose(), "[token]");
    format!("the service answered {status}: {}", one_line(&words, 200))
}

pub(super) fn bad_token(service: &str) -> Failure {
    Failure::Final(format!("the bot's token was refused. Give a new one with `pagu channel add {service}`"))
}

pub(super) fn too_large() -> Failure {
    Failure::Refused(format!("it is over {} MiB", MOST_DOWNLOAD_BYTES >> 20))
}

pub(super) async fn fetch(request: RequestBuilder) -> Result<Vec<u8>, Failure> {
    let (mut response, mut content) = (request.timeout(FILE_TIMEOUT).send().await?, Vec::new());
    if !response.status().is_success() {
        return Err(Failure::passing(format!("the service answered {}", response.status())));
    }
    while let Some(chunk) = response.chunk().await? {
        content.extend(chunk);
        if content.len() as u64 > MOST_DOWNLOAD_BYTES {
            return Err(too_large());
        }
    }
    Ok(content)
}

/// The status and JSON of an answer. A proxy's error page reads as null.
pub(super) async fn answer(response: Response) -> Result<(u16, Value), Failure> {
    Ok((response.status().as_u16(), serde_json::from_slice(&response.bytes().await?).unwrap_or_default()))
}

/// A form of one text field and one file.
pub(super) fn with_file(
    request: RequestBuilder,
    text: (&str, &str),
    file: (&str, &str),
    content: &[u8],
) -> RequestBuilder {
    let boundary = format!("pagu-{:032x}", fastrand::u128(..));
    let ((text_field, text), (file_field, name)) = (text, file);
    let name = name.replace(|letter: char| letter.is_control() || matches!(letter, '"' | '\\'), "_");
    let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let kind = mime_guess::from_path(&name).first_or_octet_stream();
    let head = format!(
        "{part}\"{text_field}\"\r\n\r\n{text}\r\n{part}\"{file_field}\"; filename=\"{name}\"\r\nContent-Type: {kind}\r\n\r\n"
    );
    let body = [head.as_bytes(), content, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
    request.header("content-type", format!("multipart/form-data; boundary={boundary}")).body(body).timeout(FILE_TIMEOUT)
}
