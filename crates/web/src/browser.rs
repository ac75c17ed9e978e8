//! Running a page's scripts in the owner's own Chromium or Chrome.
//!
//! The browser has no network. It hands each request to pagu, which makes it through the address guard.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{StreamExt, stream::FuturesUnordered};
use pagu_config::Config;
use pagu_documents::{Document, Label};
use pagu_sandbox::{NetworkGuard, describe};
use serde_json::{Value, json};
use tokio::{sync::Semaphore, time::Instant};
use url::Url;

use crate::{body, devtools::DevTools, robots};

const PROGRAMS: [&str; 6] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
/// What a reader of the text has no use for.
const UNWANTED: [&str; 6] = ["Image", "Media", "Font", "Ping", "CSPViolationReport", "EventSource"];
const MAX_REQUESTS: usize = 300;
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_TOTAL_BYTES: usize = 128 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(15);
const START_TIME: Duration = Duration::from_secs(60);
/// A page that is still changing then is read as it stands.
const PAGE_TIME: Duration = Duration::from_secs(20);
const LOOK_EVERY: Duration = Duration::from_millis(400);
/// How long a placeholder that asks for nothing and does not change is given.
const PATIENCE: Duration = Duration::from_secs(5);
/// The page's address, the size of its text, and its markup with the parts that components keep to themselves.
const LOOK: &str = "(() => {
    const roots = [], collect = (node) => node.querySelectorAll('*').forEach((it) => it.shadowRoot && roots.push(it.shadowRoot) && collect(it.shadowRoot));
    collect(document);
    document.querySelectorAll('noscript').forEach((it) => it.remove());
    const markup = document.documentElement.getHTML?.({shadowRoots: roots}) ?? document.documentElement.outerHTML;
    const size = roots.reduce((size, root) => size + root.textContent.length, document.body?.innerText.length ?? 0);
    return [location.href, size, markup.toWellFormed?.() ?? markup];
})()";

/// Each takes a few hundred megabytes.
static BROWSERS: Semaphore = Semaphore::const_new(2);

/// A page that has been downloaded already.
pub(crate) struct Visit<'a> {
    pub config: &'a Config,
    pub guard: &'a NetworkGuard,
    pub url: &'a Url,
    pub content_type: &'a str,
    pub bytes: &'a [u8],
    pub asked_by_person: bool,
}

fn find(config: &Config) -> io::Result<PathBuf> {
    let names = match config.sandbox.browser.as_deref() {
        Some("off") => return Err(io::Error::other("the `browser` setting is `off`")),
        Some(name) => vec![name],
        None => PROGRAMS.into(),
    };
    let folders: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(|it| it.is_absolute()).collect();
    let mut places = names
        .iter()
        .flat_map(|name| folders.iter().map(|it| &**it).chain([Path::new("/")]).map(move |folder| folder.join(name)));
    places.find(|place| place.is_file()).ok_or_else(|| {
        io::Error::other("no browser was found. Install Chromium or Chrome, or name one in the `browser` setting")
    })
}

impl Visit<'_> {
    /// The address that the browser ends at, and the page as it shows it.
    pub async fn render(&self) -> io::Result<(Url, Document)> {
        let program = find(self.config)?;
        let _turn = BROWSERS.acquire().await;
        let mut tools = DevTools::start(&program, self.config)?;
        let opened = tokio::time::timeout(START_TIME, open(&mut tools)).await.unwrap_or_else(|late| Err(late.into()));
        let session = opened.map_err(|why| io::Error::other(format!("{} did not start: {why}", program.display())))?;
        let watched = tokio::time::timeout(PAGE_TIME + REQUEST_TIME, self.watch(&mut tools, &session)).await;
        watched.unwrap_or_else(|_| Err(io::Error::other("its scripts did not finish in the browser")))
    }

    /// Answers the page's requests until it stops changing.
    async fn watch(&self, tools: &mut DevTools, session: &str) -> io::Result<(Url, Document)> {
        tools.send(Some(session), "Page.navigate", json!({"url": self.url.as_str()})).await?;
        let at_once = Semaphore::new(6);
        let mut answers = FuturesUnordered::new();
        let (mut requests, mut bytes, mut refusal) = (0, 0, None);
        let (started, mut changed, mut last_size, mut looking) = (Instant::now(), Instant::now(), Value::Null, None);
        let mut next_look = Box::pin(tokio::time::sleep(LOOK_EVERY));
        loop {
            let mut message = tokio::select! {
                message = tools.receive() => message?,
                Some((id, answer)) = answers.next() => {
                    let (method, mut reply): (_, Value) = match answer {
                        Ok(Some(reply)) => ("Fetch.fulfillRequest", reply),
                        failed => {
                            refusal = refusal.or(failed.err().map(|why: io::Error| format!(" One of its requests failed: {why}")));
                            ("Fetch.failRequest", json!({"errorReason": "Failed"}))
                        }
                    };
                    bytes += reply["body"].as_str().map_or(0, str::len) / 4 * 3;
                    (reply["requestId"], changed) = (id, Instant::now());
                    tools.send(None, method, reply).await?;
                    continue;
                }
                () = &mut next_look, if looking.is_none() => {
                    looking = Some(tools.send(Some(session), "Runtime.evaluate", json!({"expression": LOOK, "returnByValue": true})).await?);
                    continue;
                }
            };
            if message["method"] == "Fetch.requestPaused" {
                let (mut paused, at_once) = (message["params"].take(), &at_once);
                let is_icon = paused["request"]["url"].as_str().is_some_and(|url| url.ends_with(".ico"));
                let is_wanted = !is_icon && !UNWANTED.iter().any(|kind| paused["resourceType"] == *kind);
                let is_first = requests == 0 && paused["resourceType"] == "Document";
                // What the browser asks for itself comes from no frame.
                let is_allowed =
                    is_wanted && paused["frameId"].is_string() && requests < MAX_REQUESTS && bytes < MAX_TOTAL_BYTES;
                requests += usize::from(is_allowed);
                answers.push(async move {
                    let _turn = at_once.acquire().await;
                    let answer = match is_allowed {
                        true if is_first => Ok(Some(reply(200, [("content-type", self.content_type)], self.bytes))),
                        true => self.relay(&paused).await.map(Some),
                        false => Ok(None),
                    };
                    (paused["requestId"].take(), answer)
                });
            } else if message["method"] == "Page.javascriptDialogOpening" {
                tools.send(Some(session), "Page.handleJavaScriptDialog", json!({"accept": false})).await?;
            } else if looking.take_if(|id| message["id"] == *id).is_some() {
                next_look.as_mut().reset(Instant::now() + LOOK_EVERY);
                let (seen, is_late) = (&message["result"]["result"]["value"], started.elapsed() > PAGE_TIME);
                if std::mem::replace(&mut last_size, seen[1].clone()) != seen[1] || !answers.is_empty() {
                    changed = Instant::now();
                }
                if changed.elapsed() < 2 * LOOK_EVERY && !is_late {
                    continue;
                }
                match read(seen).await {
                    Some(page) => return Ok(page),
                    None if is_late || changed.elapsed() > PATIENCE => {
                        return Err(io::Error::other(format!(
                            "it showed no text in the browser either.{}",
                            refusal.unwrap_or_default()
                        )));
                    }
                    None => {}
                }
            }
        }
    }

    /// Makes the browser's request. A redirect goes back to the browser, and so comes here again.
    async fn relay(&self, paused: &Value) -> io::Result<Value> {
        let asked = &paused["request"];
        let url = crate::address(asked["url"].as_str().unwrap_or_default())?;
        let method = asked["method"].as_str().unwrap_or_default().parse().map_err(io::Error::other)?;
        let mut request = self.guard.request(method, url.clone()).await?.timeout(REQUEST_TIME);
        if paused["resourceType"] == "Document" && !self.asked_by_person {
            robots::check(self.guard, &url).await?;
        }
        // pagu gives its own name, and only it knows which compressions it can undo.
        let is_passed =
            |name: &str| !["user-agent", "accept-encoding"].iter().any(|own| name.eq_ignore_ascii_case(own));
        for (name, value) in asked["headers"].as_object().into_iter().flatten().filter(|(name, _)| is_passed(name)) {
            request = request.header(name, value.as_str().unwrap_or_default());
        }
        if let Some(parts) = asked["postDataEntries"].as_array() {
            request = request.body(
                parts
                    .iter()
                    .filter_map(|part| BASE64_STANDARD.decode(part["bytes"].as_str()?).ok())
                    .flatten()
                    .collect::<Vec<_>>(),
            );
        }
        let response = request.send().await.map_err(describe)?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let headers = headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        Ok(reply(status, headers, &body(response, MAX_BODY_BYTES).await?.0))
    }
}

/// A page that needs nothing from the network, as a PDF.
pub async fn print(config: &Config, html: &str) -> io::Result<Vec<u8>> {
    let mut tools = DevTools::start(&find(config)?, config)?;
    let printed = async {
        let session = open(&mut tools).await?;
        let frames = tools.call(Some(&session), "Page.getFrameTree", json!({})).await?;
        let content = json!({"frameId": frames["frameTree"]["frame"]["id"], "html": html});
        tools.call(Some(&session), "Page.setDocumentContent", content).await?;
        tools
            .call(Some(&session), "Page.printToPDF", json!({"preferCSSPageSize": true, "generateTaggedPDF": true}))
            .await
    };
    let printed = tokio::time::timeout(START_TIME + PAGE_TIME, printed).await;
    let printed = printed.map_err(|_| io::Error::other("the browser did not finish printing"))??;
    BASE64_STANDARD.decode(printed["data"].as_str().unwrap_or_default()).map_err(io::Error::other)
}

/// Gives the session of a new page. Requests are taken at the browser, so that those of frames and workers are too.
async fn open(tools: &mut DevTools) -> io::Result<String> {
    let page = tools.call(None, "Target.createTarget", json!({"url": "about:blank"})).await?;
    let attached =
        tools.call(None, "Target.attachToTarget", json!({"targetId": page["targetId"], "flatten": true})).await?;
    let session = attached["sessionId"].as_str().unwrap_or_default();
    tools.call(Some(session), "Page.enable", json!({})).await?;
    tools.call(None, "Browser.setDownloadBehavior", json!({"behavior": "deny"})).await?;
    tools.call(None, "Fetch.enable", json!({})).await?;
    Ok(session.into())
}

fn reply<'a>(status: u16, headers: impl IntoIterator<Item = (&'a str, &'a str)>, body: &[u8]) -> Value {
    let headers: Vec<_> = headers.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    json!({"responseCode": status, "responsePhrase": "-", "responseHeaders": headers, "body": BASE64_STANDARD.encode(body)})
}

/// Nothing, while it is a placeholder or the browser's own page for an error.
async fn read(seen: &Value) -> Option<(Url, Document)> {
    let url = Url::parse(seen[0].as_str()?).ok().filter(|url| url.scheme().starts_with("http"))?;
    let label = Label { name: url.as_str(), content_type: "text/html; charset=utf-8" };
    let document =
        pagu_documents::read(seen[2].as_str()?.as_bytes(), label).await.ok().filter(|page| !page.is_placeholder)?;
    Some((url, Document { redirect: None, needs_browser: false, ..document }))
}
