//! Reading one address.

use std::{io, sync::Arc, time::Duration};

use pagu_config::Config;
use pagu_documents::Part;
use pagu_web::{Fetched, Fetcher, Request};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Output, Tool, documents, tool};

const MAX_SECONDS: u64 = 120;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    url: String,
    // Only the passages about these words. Each answer that is cut short tells of this and the next.
    find: Option<String>,
    section: Option<String>,
    // Passages to skip. An answer that stops short says what to pass.
    #[serde(default)]
    offset: usize,
    /// Seconds
    timeout: Option<u64>,
}

/// `web_fetch`: a page or a document, or the part of it that is asked for.
pub fn web_fetch(config: &Config) -> Arc<dyn Tool> {
    let config = Arc::new(config.clone());
    let run = move |arguments| fetch(config.clone(), arguments);
    // The download and the parser each have a limit of their own.
    Arc::new(tool("web_fetch", "Read a web page or document.", run).reads_only().with_time_limit(None))
}

async fn fetch(config: Arc<Config>, arguments: Arguments) -> io::Result<Output> {
    let timeout = arguments
        .timeout
        .map_or(Request::DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.clamp(1, MAX_SECONDS)));
    let request = Request { timeout, ..Request::new(pagu_web::address(&arguments.url)?, true) };
    let Fetched::Page(page) = Fetcher::new(&config)?.fetch(request).await? else {
        return Err(io::Error::other("the server sent no page"));
    };
    let section = arguments.section.or_else(|| page.anchor().filter(|_| arguments.find.is_none()));
    let part = Part { find: arguments.find.as_deref(), section: section.as_deref(), offset: arguments.offset };
    let is_whole = part.find.or(part.section).is_none() && part.offset == 0;
    // A receipt is made of the whole output, which the toolbox then cuts.
    Ok(documents::show(&page.document, &part, page.url.as_str(), is_whole))
}
