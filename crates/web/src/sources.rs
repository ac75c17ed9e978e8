//! What each search service is sent, and how its answer is read.

use std::time::Duration;

use dom_query::Document;
use pagu_config::Secret;
use reqwest::{Method, RequestBuilder, header::HeaderValue};
use serde_json::{Value, json};
use url::Url;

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
}

pub struct Hit {
    pub title: String,
    pub url: String,
    pub snippet: String,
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
            Self::Brave(_) => 1_000,
            Self::DuckDuckGo | Self::Arxiv => 3_000,
            Self::Wikipedia => 6_000,
        })
    }

    pub fn ask(&self, request: RequestBuilder, query: &str, count: usize) -> RequestBuilder {
        let most = count.to_string();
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
            Self::Arxiv => request.query(&[("search_query", &all_words(query)), ("max_results", &most)]),
        }
    }

    /// `None` if the answer is not the service's list of results, as a page that asks for proof of a human is not.
    pub fn read(&self, answer: &str) -> Option<Vec<Hit>> {
        let json = || serde_json::from_str::<Value>(answer).ok();
        let field = |result: &Value, name: &str| result[name].as_str().unwrap_or_default().to_owned();
        let hit = |result: &Value, snippet| Hit { title: field(result, "title"), url: field(result, "url"), snippet };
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
            Self::Arxiv => arxiv(answer)?,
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
        })
    });
    Some(hits.collect()).filter(|_| page.select("a.result__a, .no-results").exists())
}

fn arxiv(atom: &str) -> Option<Vec<Hit>> {
    let feed = roxmltree::Document::parse(atom).ok()?;
    let hits = feed.root_element().children().filter(|node| node.has_tag_name("entry")).filter_map(|entry| {
        let field = |name: &str| Some(entry.children().find(|node| node.has_tag_name(name))?.text()?.trim().to_owned());
        // A bad query is answered with an entry too, whose id is not a paper's.
        let url = field("id").filter(|id| id.contains("/abs/"))?.replacen("http://", "https://", 1);
        Some(Hit { title: field("title")?, url, snippet: field("summary").unwrap_or_default() })
    });
    Some(hits.collect())
}
