//! Searches, and fetches an address as a document, through the address guard. It keeps no page: its caller does.

mod browser;
mod devtools;
mod fetch;
mod libraries;
pub mod pace;
mod robots;
mod search;
mod sources;

use std::io;

use pagu_protocol::text::one_line;
use url::Url;

pub use self::fetch::{Fetched, Fetcher, Page, Request, Validators};
pub use self::{
    browser::print,
    libraries::{Library, Paper},
    search::{Found, Searcher, Wanted},
    sources::Hit,
};

const MAX_URL_BYTES: usize = 8192;

/// The address that someone means. Models drop the scheme, and copy the brackets around a link.
pub fn address(written: &str) -> io::Result<Url> {
    if written.len() > MAX_URL_BYTES {
        return Err(io::Error::other(format!("an address may have at most {MAX_URL_BYTES} bytes")));
    }
    let written = written.trim().trim_matches(['<', '>', '"']);
    let parsed = Url::parse(&if written.contains("://") { written.into() } else { format!("https://{written}") });
    parsed.map_err(|error| {
        let written = one_line(written, 100);
        io::Error::other(format!("`{written}` is not an address ({error}). To look for words, use web_search"))
    })
}

/// At most `max_bytes` of a body, counted after decompression, and whether that is all of it.
pub async fn body(mut response: reqwest::Response, max_bytes: usize) -> io::Result<(Vec<u8>, bool)> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(pagu_sandbox::describe)? {
        bytes.extend(chunk);
        if bytes.len() > max_bytes {
            bytes.truncate(max_bytes);
            return Ok((bytes, false));
        }
    }
    Ok((bytes, true))
}
