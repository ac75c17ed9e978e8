//! What each search service is sent, and how its answer is read.

use std::time::Duration;

use dom_query::Document;
use pagu_config::Secret;
use reqwest::{Method, RequestBuilder, header::HeaderValue};
use serde_json::{Value, json};
use url::Url;

use crate::{Paper, Wanted, libraries};

#[derive(Clone)]
pub(super) enum Source {
    Searxng(String),
    Brave(Secret),
    Tavily(Secret),
    Ollama(Secret),
    /// Tavily lets anyone search a little without an account.
    TavilyKeyless,
    DuckDuckGo,
    Wikipedia,
    Arxiv,
    OpenAlex(Option<Secret>),
    PubMed,
    /// Asked for the numbers that a search of PubMed gave.
    PubMedRecords,
}

#[derive(Default)]
pub struct Hit {
    pub title: String,
    pub url: String,
    pub snippet: String,
    /// What a library of papers says of it.
    pub paper: Option<Paper>,
}

impl Source {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Searxng(_) => "SearXNG",
            Self::Brave(_) => "Brave",
            Self::Tavily(_) => "Tavily",
            Self::TavilyKeyless => "Tavily without a key",
            Self::Ollama(_) => "Ollama",
            Self::DuckDuckGo => "DuckDuckGo",
            Self::Wikipedia => "Wikipedia",
            Self::Arxiv => "arXiv",
            Self::OpenAlex(_) => "OpenAlex",
            Self::PubMed | Self::PubMedRecords => "PubMed",
        }
    }

    pub fn endpoint(&self) -> (Method, String) {
        match self {
            Self::Searxng(instance) => {
                (Method::GET, format!("{}/search", instance.trim_end_matches('/').trim_end_matches("/search")))
            }
            Self::Brave(_) => (Method::GET, "https://api.search.brave.com/res/v1/web/search".into()),
            Self::Tavily(_) | Self::TavilyKeyless => (Method::POST, "https://api.tavily.com/search".into()),
            Self::Ollama(_) => (Method::POST, "https://ollama.com/api/web_search".into()),
            Self::DuckDuckGo => (Method::POST, "https://html.duckduckgo.com/html/".into()),
            Self::Wikipedia => (Method::GET, "https://en.wikipedia.org/w/api.php".into()),
            Self::Arxiv => (Method::GET, "https://export.arxiv.org/api/query".into()),
            Self::OpenAlex(_) => (Method::GET, "https://api.openalex.org/works".into()),
            Self::PubMed => (Method::GET, "https://eutils.ncbi.nlm.nih.gov/entrez/eutils/esearch.fcgi".into()),
            Self::PubMedRecords => (Method::GET, "https://eutils.ncbi.nlm.nih.gov/entrez/eutils/efetch.fcgi".into()),
        }
    }

    /// The list price of one search at a service with a key.
    pub fn usd(&self) -> Option<f64> {
        match self {
            Self::Brave(_) => Some(0.005),
            Self::Tavily(_) => Some(0.008),
            Self::Ollama(_) => Some(0.0),
            _ => None,
        }
    }

    /// The least time between two requests.
    pub fn gap(&self, has_contact: bool) -> Duration {
        Duration::from_millis(match self {
            Self::Searxng(_) | Self::Tavily(_) | Self::TavilyKeyless | Self::Ollama(_) => 0,
            Self::Wikipedia if has_contact => 300,
            Self::Brave(_) | Self::OpenAlex(_) | Self::PubMed | Self::PubMedRecords => 1_000,
            Self::DuckDuckGo | Self::Arxiv => 3_000,
            Self::Wikipedia => 6_000,
        })
    }

    pub fn ask(&self, request: RequestBuilder, query: &str, wanted: &Wanted) -> RequestBuilder {
        let (count, most, since) = (wanted.most, wanted.most.to_string(), wanted.since.as_deref());
        match self {
            Self::Searxng(_) => request.query(&[("q", query), ("format", "json")]),
            Self::Brave(key) => {
                let mut token = HeaderValue::from_str(key.expose()).unwrap_or(HeaderValue::from_static(""));
                token.set_sensitive(true);
                let request = request.header("X-Subscription-Token", token).header("Accept", "application/json");
                request.query(&[("q", query), ("count", &most)])
            }
            Self::Tavily(key) | Self::Ollama(key) => {
                request.bearer_auth(key.expose()).json(&json!({"query": query, "max_results": count}))
            }
            Self::TavilyKeyless => {
                request.header("X-Tavily-Access-Mode", "keyless").json(&json!({"query": query, "max_results": count}))
            }
            Self::DuckDuckGo => request.form(&[("q", query)]),
            Self::Wikipedia => request
                .query(&[("action", "query"), ("list", "search"), ("format", "json")])
                .query(&[("srsearch", query), ("srlimit", &most)]),
            Self::Arxiv => {
                let days =
                    since.map(|day| format!(" AND submittedDate:[{}0000 TO 299912312359]", day.replace('-', "")));
                request.query(&[("search_query", all_words(query) + &days.unwrap_or_default()), ("max_results", most)])
            }
            Self::OpenAlex(key) => {
                let filter = since.map(|day| format!(",from_publication_date:{day}")).unwrap_or_default();
                // It takes these for wildcards.
                let query = query.replace(['?', '*'], " ");
                request
                    .query(&[("search", query), ("filter", format!("has_abstract:true{filter}")), ("per_page", most)])
                    .query(&[
                        ("select", Some(libraries::OPENALEX_FIELDS)),
                        ("api_key", key.as_ref().map(Secret::expose)),
                    ])
            }
            Self::PubMed => {
                let days = since.map(|day| {
                    [("datetype", "pdat".into()), ("mindate", day.replace('-', "/")), ("maxdate", "3000".into())]
                });
                request
                    .query(&[("db", "pubmed"), ("tool", "pagu"), ("retmode", "json"), ("sort", "relevance")])
                    .query(&[("term", query), ("retmax", &most)])
                    .query(days.as_ref().map_or(&[][..], |days| &days[..]))
            }
            Self::PubMedRecords => {
                request.query(&[("db", "pubmed"), ("tool", "pagu"), ("retmode", "xml"), ("id", query)])
            }
        }
    }

    /// `None` if the answer is not the service's list of results, as a page that asks for proof of a human is not.
    pub fn read(&self, answer: &str) -> Option<Vec<Hit>> {
        let json = || serde_json::from_str::<Value>(answer).ok();
        let field = |result: &Value, name: &str| result[name].as_str().unwrap_or_default().to_owned();
        let hit = |result: &Value, snippet| Hit {
            title: field(result, "title"),
            url: field(result, "url"),
            snippet,
            paper: None,
        };
        Some(match self {
            Self::Searxng(_) | Self::Tavily(_) | Self::TavilyKeyless | Self::Ollama(_) => {
                let answer = json()?;
                // SearXNG lists nothing, with status 200, when the engines behind it have blocked it.
                let is_blocked = answer["unresponsive_engines"].as_array().is_some_and(|engines| !engines.is_empty());
                let results = answer["results"].as_array().filter(|results| !(results.is_empty() && is_blocked))?;
                results.iter().map(|result| hit(result, field(result, "content"))).collect()
            }
            // With no results, `web` is left out.
            Self::Brave(_) => (json()?["web"]["results"].as_array().into_iter().flatten())
                .map(|result| hit(result, without_markup(&field(result, "description"))))
                .collect(),
            Self::Wikipedia => (json()?["query"]["search"].as_array()?.iter())
                .map(|page| Hit {
                    url: article(&field(page, "title")),
                    ..hit(page, without_markup(&field(page, "snippet")))
                })
                .collect(),
            Self::DuckDuckGo => duckduckgo(answer)?,
            Self::Arxiv => libraries::arxiv(answer)?,
            Self::OpenAlex(_) => libraries::openalex(&json()?)?,
            Self::PubMed => (json()?["esearchresult"]["idlist"].as_array()?.iter())
                .filter_map(|number| Some(Hit { title: number.as_str()?.into(), ..Hit::default() }))
                .collect(),
            Self::PubMedRecords => libraries::pubmed(answer)?,
        })
    }
}

/// Demanding every word keeps papers out of a search that is not about science.
fn all_words(query: &str) -> String {
    const COMMON: [&str; 15] =
        ["an", "and", "are", "do", "for", "how", "in", "is", "not", "of", "or", "the", "to", "what", "why"];
    let query = query.to_lowercase();
    let words = query.split(|letter: char| !letter.is_alphanumeric()).filter(|word| word.len() > 1);
    words.filter(|word| !COMMON.contains(word)).map(|word| format!("all:{word}")).collect::<Vec<_>>().join(" AND ")
}

fn article(title: &str) -> String {
    let mut url = Url::parse("https://en.wikipedia.org/wiki").expect("the address is valid");
    if let Ok(mut path) = url.path_segments_mut() {
        path.extend(title.replace(' ', "_").split('/'));
    }
    url.into()
}

fn without_markup(html: &str) -> String {
    Document::fragment(html).text().into()
}

fn duckduckgo(html: &str) -> Option<Vec<Hit>> {
    let page = Document::from(html);
    let hits = page.select(".result").iter().filter_map(|result| {
        let link = result.select_single("a.result__a");
        let href = Url::parse("https://duckduckgo.com").ok()?.join(&link.attr("href")?).ok()?;
        let wrapped = href.query_pairs().find(|(name, _)| name == "uddg");
        let url = wrapped.map_or_else(|| href.to_string(), |(_, url)| url.into());
        let is_advert = url.contains("duckduckgo.com/y.js");
        (!is_advert).then(|| Hit {
            title: link.text().into(),
            url,
            snippet: result.select(".result__snippet").text().into(),
            paper: None,
        })
    });
    Some(hits.collect()).filter(|_| page.select("a.result__a, .no-results").exists())
}
