//! Standard Webhooks signatures.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use ring::hmac;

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

/// The id of a post that was signed with `key` just now.
pub(super) fn verify<'a>(key: &hmac::Key, headers: &'a HeaderMap, body: &[u8]) -> Option<&'a str> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let (id, time) = (header("webhook-id")?, header("webhook-timestamp")?);
    let is_fresh = time.parse::<i64>().ok()?.abs_diff(Timestamp::now().as_second()) <= TOLERANCE_SECONDS;
    let content = content(id, time, body);
    let offered = header("webhook-signature")?.split(' ').take(MOST_SIGNATURES);
    let mut tags = offered.filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok());
    let is_signed = tags.any(|tag| hmac::verify(key, &content, &tag).is_ok());
    (is_fresh && is_signed && (1..=MOST_ID_BYTES).contains(&id.len())).then_some(id)
}
