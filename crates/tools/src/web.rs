//! Searching and reading the web.

use std::{io, time::Duration};

use pagu_config::Config;
use pagu_documents::Part;
use pagu_llm::Charge;
use pagu_protocol::Activity;
use pagu_runtime::Scope;
use pagu_web::{Found, Hit, Request, Searcher};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, Output, Target, documents, scoped_tool};

const MAX_SECONDS: u64 = 120;

#[derive(Deserialize, JsonSchema)]
struct Search {
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct Fetch {
    url: String,
    /// Only passages on this
    find: Option<String>,
    /// A heading or page
    section: Option<String>,
    // Passages to skip. An answer that stops short says what to pass.
    #[serde(default)]
    offset: usize,
    /// Seconds
    timeout: Option<u64>,
}

pub(crate) fn web_search() -> FnTool {
    let search = async |scope: Scope, Search { query }| scope.web().search(&query).await.map(listing);
    scoped_tool("web_search", "Search the web. Read a result with web_fetch.", search)
        .reads_only()
        .alias("q", "query")
        .shown_as(Activity::Searching)
}

/// For tests: what `web_search` gives when every service is imitated at one address.
#[doc(hidden)]
pub async fn web_search_through(config: &Config, imitation: &str, query: &str) -> Output {
    let mut searcher = Searcher::new(config, Charge::owner("search"));
    searcher.imitation = Some(imitation);
    searcher.search(query).await.map(listing).into()
}

fn listing(Found { hits, skipped }: Found) -> Output {
    let entry = |(number, Hit { title, url, snippet, .. })| {
        format!("{number}. {title}\n{url}\n{snippet}").trim_end().to_owned()
    };
    let entries: Vec<_> = (1..).zip(hits).map(entry).collect();
    let output = match entries.is_empty() {
        true => Output::ok("No results. Try fewer or other words."),
        false => Output::ok(entries.join("\n\n")).outside("web_search"),
    };
    output.noting(skipped.iter().map(|failure| format!("skipped {failure}")))
}

pub(crate) fn web_fetch() -> FnTool {
    // The download and the parser each have a limit of their own.
    scoped_tool("web_fetch", "Read a web page or document.", fetch)
        .reads_only()
        .with_time_limit(None)
        .shown_as(Activity::Reading)
        .acting_on(&[Target::Address("url")])
}

async fn fetch(scope: Scope, asked: Fetch) -> io::Result<Output> {
    let timeout =
        asked.timeout.map_or(Request::DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.clamp(1, MAX_SECONDS)));
    let is_part = asked.find.is_some() || asked.section.is_some() || asked.offset > 0 || asked.url.contains('#');
    let page = match is_part.then(|| scope.web().just_read(&asked.url)).flatten() {
        Some(page) => page,
        None => scope.web().fetch(&asked.url, timeout).await?,
    };
    let section = asked.section.or_else(|| page.anchor().filter(|_| asked.find.is_none()));
    let part = Part { find: asked.find.as_deref(), section: section.as_deref(), offset: asked.offset };
    Ok(documents::show(&page.document, &part, page.url.as_str(), documents::room()))
}
