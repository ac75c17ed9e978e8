//! Signatures: Standard Webhooks both ways, and for incoming posts those of GitHub and GitLab too.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use pagu_protocol::text::hex;
use reqwest::header::HeaderMap;
use ring::{digest, hmac};

use crate::connections::random;

const TOLERANCE_SECONDS: u64 = 300;
const MOST_ID_BYTES: usize = 200;
const MOST_SIGNATURES: usize = 10;

pub(super) fn new_secret() -> pagu_crab::Result<String> {
    Ok(format!("whsec_{}", BASE64_STANDARD.encode(random::<32>()?)))
}

pub(super) fn key(secret: &str) -> Option<hmac::Key> {
    let bytes = BASE64_STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok()?;
    (24..=64).contains(&bytes.len()).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}

fn content(id: &str, time: &str, body: &[u8]) -> Vec<u8> {
    [id.as_bytes(), time.as_bytes(), body].join(&b'.')
}

pub(super) fn sign(key: &hmac::Key, id: &str, time: &str, body: &[u8]) -> String {
    format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, &content(id, time, body))))
}

/// What tells a post from its repeats, if it was sent by someone who knows the secret.
pub(super) fn delivery(secret: &str, headers: &HeaderMap, body: &[u8]) -> Option<String> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    if let Some(id) = key(secret).and_then(|key| verify(&key, headers, body)) {
        return Some(id.into());
    }
    // Comparing digests takes a time that says nothing about the secret.
    let sum = |bytes: &[u8]| hex(digest::digest(&digest::SHA256, bytes).as_ref());
    let same = |given: &str, right: &str| sum(given.trim().as_bytes()) == sum(right.as_bytes());
    if let Some(given) = header("x-hub-signature-256") {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body);
        // GitHub signs neither its delivery's id nor a time, so only the body shows that a post is replayed.
        return same(given, &format!("sha256={}", hex(tag.as_ref()))).then(|| sum(body));
    }
    let token = header("x-gitlab-token").or_else(|| header("authorization")?.strip_prefix("Bearer "))?;
    same(token, secret).then(|| unsigned_delivery(headers))?
}

/// For a sender that shows a token. Without an id of its own, each post is a new one.
pub(super) fn unsigned_delivery(headers: &HeaderMap) -> Option<String> {
    let named = ["idempotency-key", "x-gitlab-event-uuid"].iter().find_map(|name| headers.get(*name)?.to_str().ok());
    let named = named.filter(|id| (1..=MOST_ID_BYTES).contains(&id.len()));
    named.map(Into::into).or_else(|| Some(hex(&random::<16>().ok()?)))
}

/// The id of a post that was signed with `key` just now.
fn verify<'a>(key: &hmac::Key, headers: &'a HeaderMap, body: &[u8]) -> Option<&'a str> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let (id, time) = (header("webhook-id")?, header("webhook-timestamp")?);
    let is_fresh = time.parse::<i64>().ok()?.abs_diff(Timestamp::now().as_second()) <= TOLERANCE_SECONDS;
    let content = content(id, time, body);
    let offered = header("webhook-signature")?.split(' ').take(MOST_SIGNATURES);
    let mut tags = offered.filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok());
    let is_signed = tags.any(|tag| hmac::verify(key, &content, &tag).is_ok());
    (is_fresh && is_signed && (1..=MOST_ID_BYTES).contains(&id.len())).then_some(id)
}
