//! Choosing search services and asking them.

use std::{io, pin::pin, time::Duration};

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream::FuturesUnordered};
use pagu_config::{Config, SearchService, Secret};
use pagu_llm::Charge;
use pagu_protocol::text::one_line;
use pagu_sandbox::NetworkGuard;
use reqwest::{RequestBuilder, Response, header};
use url::Url;

use crate::{
    Library, body, pace,
    sources::{Hit, Source},
};

const MAX_QUERY_CHARS: usize = 400;
const MAX_ANSWER_BYTES: usize = 4 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(15);
/// How long the other sources may hold up results that are there.
const GRACE: Duration = Duration::from_millis(1_500);

const BETTER_SEARCH: &str = "Web search has no key, so it is rate-limited and finds less. For better search, put a \
    TAVILY_API_KEY, BRAVE_API_KEY or OLLAMA_API_KEY in the .env of pagu's home, or set `search_url` to a SearXNG instance.";

type Answer = (&'static str, io::Result<Vec<Hit>>);

pub struct Found {
    pub hits: Vec<Hit>,
    /// Each source that failed, and why.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Wanted {
    pub most: usize,
    /// Asked in place of the web at large.
    pub library: Option<Library>,
    /// Only papers from this day on, as `YYYY-MM-DD`.
    pub since: Option<String>,
}

impl Default for Wanted {
    fn default() -> Self {
        Self { most: 5, library: None, since: None }
    }
}

pub struct Searcher<'a> {
    wanted: Wanted,
    config: &'a Config,
    payer: Charge<'a>,
    /// For tests: `https://HOST/PATH` of each service becomes `imitation/HOST/PATH`.
    #[doc(hidden)]
    pub imitation: Option<&'a str>,
}

impl<'a> Searcher<'a> {
    pub fn new(config: &'a Config, payer: Charge<'a>) -> Self {
        Self { wanted: Wanted::default(), config, payer, imitation: None }
    }

    pub fn wanting(self, mut wanted: Wanted) -> Self {
        let is_day = |day: &String| {
            day.split('-').map(|part| part.parse::<u16>().map(|_| part.len()).ok()).eq([4, 2, 2].map(Some))
        };
        wanted.since = wanted.since.filter(is_day);
        Self { wanted, ..self }
    }

    pub async fn search(&self, query: &str) -> io::Result<Found> {
        let query = &one_line(query, MAX_QUERY_CHARS);
        if query.is_empty() {
            return Err(io::Error::other("`query` is empty. Give a few words to look for"));
        }
        let guard = NetworkGuard::new(self.config)?;
        let (chosen, mut answers) = (self.chosen()?, Vec::new());
        if let Some(library) = self.wanted.library {
            // An owner who names an instance wants no question to go anywhere else.
            let is_closed = matches!(chosen, Some(Source::Searxng(_)));
            let hits = if is_closed { Ok(Vec::new()) } else { self.ask_library(&guard, library, query).await };
            return Ok(Found { hits: interleaved(&[hits?], self.wanted.most), skipped: Vec::new() });
        }
        match &chosen {
            Some(source) => answers.push(self.ask(&guard, source, query).await),
            None if self.config.sandbox.search == SearchService::Auto => {
                pagu_llm::advise_owner(self.config, "search", BETTER_SEARCH);
            }
            None => {}
        }
        if !matches!(chosen, Some(Source::Searxng(_))) && answers.iter().all(|(_, answer)| answer.is_err()) {
            answers.extend(self.ask_free(&guard, query).await);
        }
        // That an encyclopedia has nothing does not show that the web has nothing.
        let counts = |(name, answer): &Answer| {
            let is_narrow = [Source::Wikipedia.name(), Source::Arxiv.name()].contains(name);
            answer.as_ref().is_ok_and(|hits| !hits.is_empty() || !is_narrow)
        };
        let is_answered = answers.iter().any(counts);
        let (mut lists, mut failures) = (Vec::new(), Vec::new());
        for (name, answer) in answers {
            match answer {
                Ok(hits) => lists.push(hits),
                Err(why) => failures.push(format!("{name}: {why}")),
            }
        }
        if !is_answered {
            return Err(io::Error::other(format!("the search failed. {}", failures.join(". "))));
        }
        Ok(Found { hits: interleaved(&lists, self.wanted.most), skipped: failures })
    }

    async fn ask_library(&self, guard: &NetworkGuard, library: Library, query: &str) -> io::Result<Vec<Hit>> {
        let source = match library {
            Library::Wikipedia => Source::Wikipedia,
            Library::Arxiv => Source::Arxiv,
            Library::OpenAlex => Source::OpenAlex(self.config.variable("OPENALEX_API_KEY").cloned()),
            Library::PubMed => Source::PubMed,
        };
        let hits = async {
            let hits = self.hits(guard, &source, query).await?;
            if library != Library::PubMed || hits.is_empty() {
                return Ok(hits);
            }
            // Its search gives only numbers.
            let numbers: Vec<_> = hits.iter().map(|hit| &*hit.title).collect();
            self.hits(guard, &Source::PubMedRecords, &numbers.join(",")).await
        };
        hits.await.map_err(|why: io::Error| io::Error::other(format!("{}: {why}", source.name())))
    }

    /// The web at large, and Wikipedia and arXiv beside it if they are quick.
    async fn ask_free(&self, guard: &NetworkGuard, query: &str) -> Vec<Answer> {
        let mut web = pin!(async {
            let mut answers = vec![self.ask(guard, &Source::TavilyKeyless, query).await];
            if answers[0].1.is_err() {
                answers.push(self.ask(guard, &Source::DuckDuckGo, query).await);
            }
            answers
        });
        let others = [Source::Wikipedia, Source::Arxiv];
        let mut asking = FuturesUnordered::from_iter(others.iter().map(|source| self.ask(guard, source, query)));
        let (mut answers, mut beside) = (Vec::new(), Vec::<Answer>::new());
        loop {
            let has_hits =
                answers.iter().chain(&beside).any(|(_, answer)| answer.as_ref().is_ok_and(|hits| !hits.is_empty()));
            tokio::select! {
                found = &mut web, if answers.is_empty() => answers = found,
                Some(answer) = asking.next() => beside.push(answer),
                () = tokio::time::sleep(GRACE), if has_hits && !answers.is_empty() => break,
            }
            if asking.is_empty() && !answers.is_empty() {
                break;
            }
        }
        for name in others.iter().map(Source::name) {
            let answer = beside.iter().position(|(answered, _)| *answered == name).map(|at| beside.remove(at));
            answers.push(answer.unwrap_or_else(|| (name, Err(io::Error::other("it is slow to answer")))));
        }
        answers
    }

    /// The source that the owner set up, if any.
    fn chosen(&self) -> io::Result<Option<Source>> {
        let settings = &self.config.sandbox;
        if let Some(instance) = &settings.search_url {
            return Ok(Some(Source::Searxng(instance.clone())));
        }
        let services = [
            (SearchService::Brave, "BRAVE_API_KEY", Source::Brave as fn(Secret) -> Source),
            (SearchService::Tavily, "TAVILY_API_KEY", Source::Tavily),
            (SearchService::Ollama, "OLLAMA_API_KEY", Source::Ollama),
        ];
        for (service, variable, source) in services {
            match self.config.variable(variable) {
                Some(key) if [service, SearchService::Auto].contains(&settings.search) => {
                    return Ok(Some(source(key.clone())));
                }
                None if settings.search == service => {
                    return Err(io::Error::other(format!("the `search` setting needs {variable}, which is not set")));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    async fn ask(&self, guard: &NetworkGuard, source: &Source, query: &str) -> Answer {
        (source.name(), self.hits(guard, source, query).await)
    }

    fn hits<'b>(
        &'b self,
        guard: &'b NetworkGuard,
        source: &'b Source,
        query: &'b str,
    ) -> BoxFuture<'b, io::Result<Vec<Hit>>> {
        Box::pin(async move {
            let (method, mut endpoint) = source.endpoint();
            if let Some(imitation) = self.imitation {
                endpoint = endpoint.replacen("https:/", imitation, 1);
            }
            let url = Url::parse(&endpoint).ok().filter(Url::has_host);
            let url =
                url.ok_or_else(|| io::Error::other("`search_url` must be an address such as http://localhost:8888"))?;
            let guard = guard.for_service(&url);
            // A key has limits of its own, at the same address.
            let queue = format!("{} {endpoint}", source.name());
            let contact = self.config.sandbox.search_contact.as_ref();
            let prepare = |request: RequestBuilder| match (source, contact) {
                (
                    Source::Wikipedia | Source::Arxiv | Source::OpenAlex(_) | Source::PubMed | Source::PubMedRecords,
                    Some(contact),
                ) => {
                    let agent = format!("pagu/{} ({contact})", env!("CARGO_PKG_VERSION"));
                    source.ask(request.header(header::USER_AGENT, agent), query, &self.wanted)
                }
                _ => source.ask(request, query, &self.wanted),
            };
            let exchange = async {
                // A host that is not allowed must not use up a turn.
                let request = guard.request(method, url).await?;
                // As yet it has neither the key nor the query.
                let free_request = request.try_clone().ok_or_else(|| io::Error::other("its address is not valid"))?;
                pace::take_turn(&queue, source.gap(contact.is_some())).await?;
                let send = async {
                    let response = prepare(request).timeout(TIME_LIMIT).send().await.map_err(|error| {
                        // Other sources can stand in for one that stalls, but not for the owner's own instance.
                        if error.is_timeout() && !matches!(source, Source::Searxng(_)) {
                            rest(source, &queue, None);
                        }
                        pagu_sandbox::describe(error)
                    })?;
                    if response.status() == 200 { Ok(response) } else { Err(refusal(source, &queue, response).await) }
                };
                let usd = source.usd().map_or(0.0, |listed| self.config.sandbox.search_usd.unwrap_or(listed));
                let fee = pagu_llm::Fee { service: source.name(), usd, free_request };
                let response =
                    pagu_llm::paid_search(self.config, fee, &self.payer, send).await.map_err(io::Error::other)??;
                body(response, MAX_ANSWER_BYTES).await
            };
            let hits = source.read(&String::from_utf8_lossy(&exchange.await?.0));
            hits.ok_or_else(|| {
                io::Error::other(match source {
                    Source::DuckDuckGo => {
                        format!("it sent a challenge in place of results{}", rest(source, &queue, None))
                    }
                    Source::Searxng(_) => "its engines did not answer, or its answer is not a list of results".into(),
                    _ => "its answer is not a list of results".into(),
                })
            })
        })
    }
}

/// A failure is told by its status alone, because a body may repeat the key.
async fn refusal(source: &Source, queue: &str, response: Response) -> io::Error {
    let status = response.status().as_u16();
    let advice = match (source, status) {
        (Source::DuckDuckGo, 202 | 403) | (Source::TavilyKeyless, 400..) | (_, 429 | 503) => {
            let asked = response.headers().get(header::RETRY_AFTER).and_then(|delay| delay.to_str().ok()?.parse().ok());
            let (said, _) = body(response, MAX_ANSWER_BYTES).await.unwrap_or_default();
            let said: serde_json::Value = serde_json::from_slice(&said).unwrap_or_default();
            rest(source, queue, asked.or(said["error"]["retry_after_seconds"].as_u64()))
        }
        (Source::OpenAlex(_), 401..=409) => "; put a free OPENALEX_API_KEY in the .env of pagu's home".into(),
        (Source::Searxng(_), 403) => "; add `json` to `search.formats` in the instance's settings.yml".into(),
        (Source::Searxng(_), 300..=404) => "; check the address in `search_url`".into(),
        (Source::Brave(_) | Source::Tavily(_) | Source::Ollama(_), 401..=403 | 422 | 432 | 433) => {
            "; check its key and what is left of its quota".into()
        }
        _ => String::new(),
    };
    io::Error::other(format!("it answered {status}{advice}"))
}

/// Leaves a source alone for as long as it `asked`, and says so.
fn rest(source: &Source, queue: &str, asked: Option<u64>) -> String {
    let seconds = asked.unwrap_or(if matches!(source, Source::DuckDuckGo) { 600 } else { 60 });
    pace::rest(queue, Duration::from_secs(seconds));
    format!("; it is left alone for {seconds} s")
}

/// Takes from each list in turn.
fn interleaved(lists: &[Vec<Hit>], most: usize) -> Vec<Hit> {
    let mut chosen: Vec<&Hit> = Vec::new();
    for hit in (0..4 * most).flat_map(|rank| lists.iter().filter_map(move |hits| hits.get(rank))) {
        let is_address = hit.url.starts_with("http") && hit.url.len() < 1000 && !hit.url.contains(['\n', '\r']);
        if is_address && chosen.iter().all(|other| other.url != hit.url) {
            chosen.push(hit);
        }
    }
    let tidy = |Hit { title, url, snippet, paper }: &Hit| Hit {
        paper: paper.clone(),
        title: one_line(title, if paper.is_some() { 300 } else { 120 }),
        url: url.clone(),
        snippet: one_line(snippet, 240),
    };
    chosen.into_iter().take(most).map(tidy).collect()
}
