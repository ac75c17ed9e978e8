//! From an address to a document.

use std::{collections::BTreeMap, io, time::Duration};

use futures_util::future::BoxFuture;
use pagu_config::Config;
use pagu_documents::{Document, Format, Label, MAX_BYTES};
use pagu_sandbox::{NetworkGuard, describe};
use reqwest::{Method, Response, StatusCode, header};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use url::Url;

use crate::{body, browser::Visit, pace, robots};

const ACCEPT: &str = "text/html, text/markdown, text/plain, application/pdf, */*;q=0.5";
const MAX_REDIRECTS: usize = 10;
/// Text has no end that a reader needs, so a longer one is cut where any other file would be refused.
const MAX_TEXT_BYTES: usize = 16 << 20;
const GAP: Duration = Duration::from_millis(250);
const BURST: u32 = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const USUAL_REST: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Fetcher<'a> {
    config: &'a Config,
    guard: NetworkGuard,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub url: Url,
    /// `robots.txt` speaks to programs that choose addresses by themselves.
    pub asked_by_person: bool,
    /// For the download. Waiting for a turn, parsing and a browser each have a limit of their own.
    pub timeout: Duration,
    /// Those of the copy that the caller has.
    pub validators: Option<Validators>,
}

/// What lets a server say that a page has not changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validators {
    /// The address that gave them. They mean nothing at any other.
    pub url: String,
    pub etag: Option<String>,
    pub last_modified: Option<String>,
}

#[derive(Debug)]
pub enum Fetched {
    /// Only in answer to validators.
    Unchanged,
    Page(Box<Page>),
}

#[derive(Clone, Debug)]
pub struct Page {
    /// The address that answered.
    pub url: Url,
    pub document: Document,
    pub validators: Option<Validators>,
}

/// One answer, with its body.
struct Answer {
    status: StatusCode,
    headers: header::HeaderMap,
    bytes: Vec<u8>,
    is_whole: bool,
}

/// A site may set a cookie, redirect, and expect it back. They last for one fetch, and go only to their own origin.
type Cookies = BTreeMap<(String, String), String>;

impl Request {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

    pub fn new(url: Url, asked_by_person: bool) -> Self {
        Self { url, asked_by_person, timeout: Self::DEFAULT_TIMEOUT, validators: None }
    }
}

impl Page {
    /// The `#anchor` in its address, if the document has such a place.
    pub fn anchor(&self) -> Option<String> {
        let anchor = percent_encoding::percent_decode_str(self.url.fragment()?).decode_utf8_lossy().into_owned();
        Some(anchor).filter(|anchor| self.document.has_section(anchor))
    }
}

impl Answer {
    fn header(&self, name: header::HeaderName) -> Option<String> {
        self.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    }
}

impl<'a> Fetcher<'a> {
    pub fn new(config: &'a Config) -> io::Result<Self> {
        Ok(Self { config, guard: NetworkGuard::new(config)? })
    }

    /// Follows redirects, by header or by `<meta>`, and checks each address as it checked the first.
    pub fn fetch(&self, request: Request) -> BoxFuture<'_, io::Result<Fetched>> {
        Box::pin(async move {
            let (mut url, mut cookies, mut time_left) = (request.url.clone(), Cookies::new(), request.timeout);
            for hop in 0..=MAX_REDIRECTS {
                let answer =
                    self.ask(&url, &request, &mut cookies, &mut time_left).await.map_err(|error| match hop {
                        0 => error,
                        _ => io::Error::new(error.kind(), format!("the page redirects elsewhere, and {error}")),
                    })?;
                let next = match answer.header(header::LOCATION).filter(|_| answer.status.is_redirection()) {
                    _ if answer.status == StatusCode::NOT_MODIFIED && request.validators.is_some() => {
                        return Ok(Fetched::Unchanged);
                    }
                    Some(location) => location,
                    None => {
                        let page = self.read(url.clone(), answer, request.asked_by_person).await?;
                        match page.document.redirect {
                            Some(target) => target,
                            None => return Ok(Fetched::Page(Box::new(page))),
                        }
                    }
                };
                let next = url
                    .join(&next)
                    .map_err(|error| io::Error::other(format!("the page redirects to a bad address: {error}")))?;
                let before = std::mem::replace(&mut url, next);
                if url.fragment().is_none() {
                    url.set_fragment(before.fragment());
                }
            }
            Err(io::Error::other(format!("the page redirects more than {MAX_REDIRECTS} times")))
        })
    }

    async fn ask(
        &self,
        url: &Url,
        request: &Request,
        cookies: &mut Cookies,
        time_left: &mut Duration,
    ) -> io::Result<Answer> {
        let late = |_| {
            let why = format!("timed out after {} s; a larger `timeout` allows more", request.timeout.as_secs());
            io::Error::new(io::ErrorKind::TimedOut, why)
        };
        let (origin, started) = (url.origin().ascii_serialization(), Instant::now());
        let allowed = async {
            let asking = self.guard.request(Method::GET, url.clone()).await?;
            io::Result::Ok((
                asking,
                if request.asked_by_person { None } else { robots::check(&self.guard, url).await? },
            ))
        };
        let (mut asking, delay) = tokio::time::timeout(*time_left, allowed).await.map_err(late)??;
        *time_left = time_left.saturating_sub(started.elapsed());
        let (gap, burst) = delay.map_or((GAP, BURST), |delay| (delay.max(GAP), 1));
        pace::take_turn_in_bursts(&origin, gap, burst, LONGEST_WAIT).await?;

        let own =
            cookies.iter().filter(|((from, _), _)| *from == origin).map(|((_, name), value)| format!("{name}={value}"));
        let own = Some(own.collect::<Vec<_>>().join("; ")).filter(|own| !own.is_empty());
        let known = request.validators.clone().filter(|known| known.url == url[..url::Position::AfterQuery]);
        let (etag, date) = known.map(|known| (known.etag, known.last_modified)).unwrap_or_default();
        for (name, value) in [
            (header::ACCEPT, Some(ACCEPT.into())),
            (header::COOKIE, own),
            (header::IF_NONE_MATCH, etag),
            (header::IF_MODIFIED_SINCE, date),
        ] {
            asking = value.into_iter().fold(asking, |asking, value| asking.header(&name, value));
        }
        let started = Instant::now();
        let download = async { download(asking.send().await.map_err(describe)?, &origin).await };
        let answer = tokio::time::timeout(*time_left, download).await.map_err(late)??;
        *time_left = time_left.saturating_sub(started.elapsed());
        let set = answer
            .headers
            .get_all(header::SET_COOKIE)
            .iter()
            .filter_map(|it| it.to_str().ok()?.split(';').next()?.split_once('='));
        cookies.extend(set.map(|(name, value)| ((origin.clone(), name.into()), value.into())));
        Ok(answer)
    }

    async fn read(&self, url: Url, answer: Answer, asked_by_person: bool) -> io::Result<Page> {
        if !answer.status.is_success() {
            let is_gone = matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::GONE);
            let kind = if is_gone { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
            return Err(io::Error::new(kind, format!("the server answered {}", answer.status)));
        }
        let content_type = answer.header(header::CONTENT_TYPE).unwrap_or_default();
        let label = Label { name: url.as_str(), content_type: &content_type };
        let is_text =
            matches!(Format::of(&answer.bytes, label), Format::Text | Format::Markdown | Format::Csv | Format::Html);
        if !answer.is_whole && !is_text {
            return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
        }
        let bytes = &answer.bytes[..answer.bytes.len().min(if is_text { MAX_TEXT_BYTES } else { usize::MAX })];
        let mut document = pagu_documents::read(bytes, label).await.map_err(unread)?;
        if bytes.len() < answer.bytes.len() {
            document.notes.push(format!("Only the first {} MiB were read.", MAX_TEXT_BYTES >> 20));
        }
        let (etag, last_modified) = (answer.header(header::ETAG), answer.header(header::LAST_MODIFIED));
        let validators = (etag.is_some() || last_modified.is_some()).then(|| Validators {
            url: url[..url::Position::AfterQuery].into(),
            etag,
            last_modified,
        });
        if document.needs_browser && document.redirect.is_none() {
            let visit = Visit {
                config: self.config,
                guard: &self.guard,
                url: &url,
                content_type: &content_type,
                bytes,
                asked_by_person,
            };
            match visit.render().await {
                // What its scripts fetch can change while the page itself does not, so it gets no validators.
                Ok((url, document)) => return Ok(Page { url, document, validators: None }),
                Err(why) if document.is_placeholder => {
                    return Err(io::Error::other(format!("the page needs JavaScript, and {why}")));
                }
                Err(_) => {
                    document.notes.push("The page may have more text, which needs JavaScript and a browser.".into())
                }
            }
        }
        Ok(Page { url, document, validators })
    }
}

fn unread(why: io::Error) -> io::Error {
    io::Error::new(why.kind(), format!("cannot read it: {why}"))
}

async fn download(response: Response, origin: &str) -> io::Result<Answer> {
    let (status, headers) = (response.status(), response.headers().clone());
    let asked = headers
        .get(header::RETRY_AFTER)
        .and_then(|seconds| seconds.to_str().ok()?.parse().ok())
        .map(Duration::from_secs);
    let rest = match status {
        StatusCode::TOO_MANY_REQUESTS => asked.or(Some(USUAL_REST)),
        StatusCode::SERVICE_UNAVAILABLE => asked,
        _ => None,
    };
    if let Some(rest) = rest {
        pace::rest(origin, rest);
        return Err(io::Error::other(format!(
            "the server answered {status}; it is left alone for {} s",
            rest.as_secs()
        )));
    }
    let is_declared_text = headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/"));
    if status.is_success() && !is_declared_text && response.content_length().is_some_and(|length| length > MAX_BYTES) {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    // The body of a redirect or an error is not wanted, and may never end.
    let (bytes, is_whole) =
        if status.is_success() { body(response, MAX_BYTES as usize).await? } else { (Vec::new(), true) };
    Ok(Answer { status, headers, bytes, is_whole })
}
