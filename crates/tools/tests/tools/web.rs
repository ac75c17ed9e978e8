//! `web_fetch` and `web_search`, against servers of the test's own that imitate the real services.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use pagu_config::{Config, Sources};
use pagu_testkit::{Served, Site, documents::pdf, serve};
use pagu_tools::{Output, Profile, standard, web_search_through};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{scope, whole};

fn config(variables: &[(&str, &str)]) -> Config {
    let home = tempfile::tempdir().unwrap();
    let variables = [("PAGU_HOME", home.path().to_str().unwrap())].into_iter().chain(variables.iter().copied());
    let environment = variables.map(|(name, value)| (name.into(), value.into())).collect();
    Config::load(Sources { environment, ..Sources::default() }).unwrap()
}

async fn call(config: Config, tool: &str, arguments: Value) -> Output {
    let scope = scope(config, Arc::new(pagu_sandbox::MemoryWorkspace::default()));
    whole(standard(&scope, Profile::Task).await.call(&scope, tool, arguments).await)
}

async fn fetch(server: &Served, path: &str) -> Output {
    let config = config(&[("PAGU_ALLOW_HOSTS", &server.address.to_string())]);
    call(config, "web_fetch", json!({"url": server.url(path), "timeout": 120})).await
}

async fn fetch_body(content_type: &'static str, body: impl Into<Vec<u8>>) -> Output {
    fetch(&serve(Router::new().route("/", get(([(header::CONTENT_TYPE, content_type)], body.into())))), "/").await
}

#[tokio::test]
async fn a_page_is_read_without_its_furniture() {
    let story = "<p>Hermit crabs queue by size when a shell washes up, and then they all move house at once.</p>";
    let page = format!(
        "<html><head><title>Vacancy chains</title><style>p {{}}</style></head><body><nav><a href=/shop>Shop</a></nav>\
         <div class=sidebar>Subscribe today</div><article>{}<p>See <a href='more#top'>the survey</a> &amp; R_2.</p>\
         </article><script>track()</script></body></html>",
        story.repeat(30)
    );
    let server = serve(Router::new().route("/old", get(Redirect::to("/a/new"))).route("/a/new", get(Html(page))));
    let Output { text, source, .. } = fetch(&server, "/old").await;
    assert!(text.starts_with("# Vacancy chains\n\nHermit crabs queue"), "{text}");
    assert!(
        text.contains(&format!("See the survey & R_2.\n\nLinks:\nthe survey: {}", server.url("/a/more#top"))),
        "{text}"
    );
    assert!(["Shop", "Subscribe", "track", "<"].iter().all(|noise| !text.contains(noise)), "{text}");
    assert_eq!(source, Some(server.url("/a/new")));
}

#[tokio::test]
async fn a_page_is_fetched_once_and_then_reread_searched_and_asked_for_conditionally() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    let page = format!(
        "<h1>Manual</h1>{}<h2 id=last>Vacuum</h2><p>Freed pages are truncated.",
        "<p>Filler of some length.".repeat(900)
    );
    let server = serve(Router::new().fallback(async move |headers: axum::http::HeaderMap| {
        let is_held = headers.contains_key(header::IF_NONE_MATCH);
        log.lock().push(is_held);
        if is_held {
            StatusCode::NOT_MODIFIED.into_response()
        } else {
            ([(header::ETAG, "\"1\"")], Html(page)).into_response()
        }
    }));
    let scope = scope(
        config(&[("PAGU_ALLOW_HOSTS", &server.address.to_string())]),
        Arc::new(pagu_sandbox::MemoryWorkspace::default()),
    );
    let (tools, url) = (standard(&scope, Profile::Task).await, server.url("/manual"));
    let call = async |tool, arguments| whole(tools.call(&scope, tool, arguments).await).text;

    let opening = call("web_fetch", json!({"url": url})).await;
    assert!(
        opening.contains("  - Vacuum") && !opening.contains("truncated") && opening.contains("Continue with offset"),
        "{opening}"
    );
    for (tool, arguments) in [
        ("web_fetch", json!({"url": url, "find": "freed pages"})),
        ("web_fetch", json!({"url": format!("{url}#last")})),
        ("sources", json!({"find": "which pages get truncated"})),
        ("sources", json!({"source": url, "section": "vacuum"})),
    ] {
        let text = call(tool, arguments).await;
        assert!(text.contains("Freed pages are truncated.") && !text.contains("Filler"), "{text}");
    }
    assert!(
        call("sources", json!({})).await.starts_with(&url)
            && call("sources", json!({"find": "gull"})).await.contains("Nothing")
    );
    assert_eq!(*heard.lock(), [false]);
    assert_eq!((call("web_fetch", json!({"url": url})).await, &heard.lock()[..]), (opening, &[false, true][..]));
}

#[tokio::test]
async fn charsets_are_honoured() {
    let cases: [(&str, &[u8], &str); 7] = [
        ("text/html; charset=ISO-8859-1", b"<p>caf\xE9", "café"),
        ("text/html", b"<meta charset='Shift_JIS'><p>\x8A\x49", "蟹"),
        ("text/html", b"<meta http-equiv=Content-Type content='text/html; charset=koi8-r'>\xCB\xD2\xC1\xC2", "краб"),
        ("text/html; charset=\"utf-8\"", "<meta charset=koi8-r>café".as_bytes(), "café"),
        ("text/plain", b"caf\xE9 \x80", "café €"),
        ("text/plain; charset=latin1", b"\xFF\xFEh\0i\0", "hi"),
        ("application/json", "{\"a\": \"<b>é\"}".as_bytes(), "{\"a\": \"<b>é\"}"),
    ];
    for (content_type, body, expected) in cases {
        assert_eq!(fetch_body(content_type, body).await.text, expected);
    }
}

#[tokio::test]
async fn a_pdf_is_read_whatever_its_label_and_a_bad_page_costs_only_itself() {
    let file = pdf(&["BT /F 12 Tf 20 200 Td (Spring tides) Tj ET", "BT /Missing 12 Tf (lost) Tj ET"]);
    let text = fetch_body("application/octet-stream", file).await.text;
    assert!(
        text.starts_with("[page 1]\n\nSpring tides\n\n[page 2]\n\n[part of this page could not be read]"),
        "{text}"
    );
}

#[tokio::test]
async fn what_cannot_be_read_says_why() {
    let endless =
        || async { Body::from_stream(futures_util::stream::repeat_with(|| std::io::Result::Ok("€".repeat(20_000)))) };
    let router = Router::new().route("/endless", get(endless)).route("/stall", get(std::future::pending::<()>));
    let server = serve(router);
    let text = fetch(&server, "/endless").await.text;
    assert!(text.starts_with("€€") && text.contains("Only the first 16 MiB were read"));

    let fetching =
        |arguments| call(config(&[("PAGU_ALLOW_HOSTS", &server.address.to_string())]), "web_fetch", arguments);
    for (output, expected) in [
        (fetch(&server, "/none").await, "404"),
        (fetch_body("video/mp4", b"\0\0\0").await, "video/mp4"),
        (fetch_body("text/html", "<script>draw()</script>").await, "JavaScript"),
        (fetching(json!({"url": server.url("/stall"), "timeout": 1})).await, "timed out after 1 s"),
        (fetching(json!({"url": "hermit crab shells"})).await, "web_search"),
        (fetching(json!({"url": "file:///nothing"})).await, "only http"),
        (call(config(&[]), "web_fetch", json!({"url": server.url("/none")})).await, "private address"),
    ] {
        assert!(!output.ok && output.text.contains(expected), "{expected}: {output:?}");
    }
}

#[tokio::test]
async fn searxng_is_the_only_source_when_it_is_set() {
    let site = Site::new(&[("/a", "Shells", "Crabs swap shells. More."), ("/b", "Tides", "The moon\npulls the sea.")]);
    let url = site.0.url("/");
    let search = async |more: (&str, &str)| {
        call(config(&[("PAGU_SEARCH_URL", &url), more]), "web_search", json!({"query": "moon & sea"})).await
    };
    let expected = format!("1. Tides\n{url}b\nThe moon pulls the sea\n\n2. Shells\n{url}a\nCrabs swap shells");
    assert_eq!(search(("BRAVE_API_KEY", "unused")).await, Output::ok(expected).outside("web_search"));
    assert!(search(("PAGU_ALLOW_HOSTS", "other.test")).await.text.contains("`allow_hosts`"));
}

/// Every service on one server. It keeps each request as a line of text.
struct Services {
    server: Served,
    heard: Arc<Mutex<Vec<String>>>,
    /// Services are told apart by address, and a later test may get this one's port.
    prefix: String,
    home: tempfile::TempDir,
}

impl Services {
    fn new(prefix: &str, failing: fn(&str) -> Option<Response>) -> Self {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let log = heard.clone();
        let server = serve(Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, 9999).await.unwrap();
            let line = format!("{} {} {:?} {}", head.method, head.uri, head.headers, String::from_utf8_lossy(&body));
            log.lock().push(line);
            let host = head.uri.path().split('/').nth(2).unwrap();
            let host = if head.headers.contains_key("x-tavily-access-mode") { "keyless" } else { host };
            failing(host).unwrap_or_else(|| Self::answer(host).into_response())
        }));
        Self { server, heard, prefix: format!("/{prefix}"), home: tempfile::tempdir().unwrap() }
    }

    fn answer(host: &str) -> &'static str {
        match host {
            "html.duckduckgo.com" => {
                r#"<div class="result result--ad"><a class="result__a" href="https://duckduckgo.com/y.js?ad=1">Buy</a></div>
                <div class="result"><a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fsea.test%2F%3Fa%3D1&amp;rut=9">The <b>sea</b></a>
                <a class="result__snippet">Salt &amp; water</a></div>
                <div class="result"><a class="result__a" href="https://en.wikipedia.org/wiki/Why_tides%3F">Again</a></div>"#
            }
            "en.wikipedia.org" => {
                r#"{"query":{"search":[{"title":"Why tides?","snippet":"A <span class=\"searchmatch\">tide</span> &quot;turns&quot;"}]}}"#
            }
            "export.arxiv.org" => {
                r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>http://arxiv.org/abs/0000.00001v1</id>
                <title>Tidal
                  locking</title><summary> We study moons. </summary></entry></feed>"#
            }
            "keyless" => r#"{"results":[{"title":"The sea","url":"https://sea.test/?a=1","content":"Salt & water"}]}"#,
            "api.search.brave.com" => {
                r#"{"web":{"results":[{"title":"Paid","url":"https://paid.test/","description":"<strong>Found</strong>"}]}}"#
            }
            _ => r#"{"results":[{"title":"Paid","url":"https://paid.test/","content":"Found"}]}"#,
        }
    }

    async fn search(&self, variables: &[(&str, &str)]) -> Output {
        let address = self.server.address.to_string();
        let own = [("PAGU_ALLOW_HOSTS", address.as_str()), ("PAGU_HOME", self.home.path().to_str().unwrap())];
        let config = config(&[variables, &own].concat());
        whole(web_search_through(&config, &self.server.url(&self.prefix), "the sea's tides").await)
    }

    fn heard(&self, text: &str) -> Vec<String> {
        self.heard.lock().iter().filter(|line| line.contains(text)).cloned().collect()
    }
}

#[tokio::test]
async fn with_no_key_three_sources_are_merged() {
    let services = Services::new("free", |_| None);
    assert_eq!(
        services.search(&[("PAGU_SEARCH_CONTACT", "me@sea.test")]).await.text,
        "1. The sea\nhttps://sea.test/?a=1\nSalt & water\n\n\
         2. Why tides?\nhttps://en.wikipedia.org/wiki/Why_tides%3F\nA tide \"turns\"\n\n\
         3. Tidal locking\nhttps://arxiv.org/abs/0000.00001v1\nWe study moons."
    );
    assert!(services.heard("arxiv")[0].contains("search_query=all%3Asea+AND+all%3Atides"));
    assert!(services.heard("wikipedia")[0].contains("(me@sea.test)"));
    assert!(services.heard("keyless")[0].starts_with("POST /free/api.tavily.com/search"));
    assert_eq!((services.heard("me@sea.test").len(), services.heard("duckduckgo").len()), (2, 0));
}

fn keyless_limit() -> Option<Response> {
    Some((StatusCode::TOO_MANY_REQUESTS, r#"{"error":{"retry_after_seconds":1800}}"#).into_response())
}

#[tokio::test]
async fn duckduckgo_stands_in_at_the_keyless_limit_and_a_stalled_source_is_not_waited_for() {
    let services = Services::new("stalled", |host| match host {
        "keyless" => keyless_limit(),
        "export.arxiv.org" => {
            Some(Body::from_stream(futures_util::stream::pending::<std::io::Result<String>>()).into_response())
        }
        _ => None,
    });
    let text = services.search(&[]).await.text;
    assert!(text.starts_with("1. The sea\nhttps://sea.test/?a=1\nSalt & water\n\n2. Why tides?"), "{text}");
    assert!(text.contains("left alone for 1800 s") && text.ends_with("arXiv: it is slow to answer]"), "{text}");
    assert!(services.heard("duckduckgo")[0].ends_with(" q=the+sea%27s+tides"));
}

#[tokio::test]
async fn a_challenge_is_a_failure_and_only_an_empty_list_is_no_results() {
    fn answer(host: &str, duckduckgo: &'static str) -> Option<Response> {
        match host {
            "keyless" => keyless_limit(),
            "html.duckduckgo.com" => Some(Html(duckduckgo).into_response()),
            "en.wikipedia.org" => Some(r#"{"query":{"search":[]}}"#.into_response()),
            _ => Some("<feed/>".into_response()),
        }
    }
    let challenged = Services::new("challenge", |host| answer(host, "<form id=challenge-form>Select the ducks</form>"));
    let output = challenged.search(&[]).await;
    assert!(!output.ok && output.text.contains("challenge in place of results; it is left alone"), "{output:?}");
    let empty = Services::new("empty", |host| answer(host, "<div class=no-results>No results.</div>"));
    assert!(empty.search(&[]).await.text.starts_with("No results"));

    let blocked = serve(Router::new().fallback(r#"{"results":[],"unresponsive_engines":[["one","CAPTCHA"]]}"#));
    let output = call(config(&[("PAGU_SEARCH_URL", &blocked.url("/"))]), "web_search", json!({"query": "tides"})).await;
    assert!(!output.ok && output.text.contains("engines did not answer"), "{output:?}");
}

#[tokio::test]
async fn the_owner_is_told_once_how_to_get_better_search() {
    let (services, clock) = (Services::new("advice", |_| None), Arc::new(pagu_protocol::SystemClock));
    let meter =
        pagu_llm::Meter::open(pagu_store::Db::open(&services.home.path().join("home.db")).unwrap(), clock.clone());
    let models = pagu_llm::Models::absent(meter.unwrap(), clock);
    for (key, told) in [("hush", 0), ("", 1), ("", 0)] {
        assert!(services.search(&[("OLLAMA_API_KEY", key), ("PAGU_SEARCH_CONTACT", "me@sea.test")]).await.ok);
        let alerts = models.take_alerts(None).unwrap();
        assert!(alerts.len() == told && alerts.iter().all(|alert| alert.contains("TAVILY_API_KEY")), "{alerts:?}");
    }
}

#[tokio::test]
async fn a_source_that_asks_for_rest_gets_it() {
    let services = Services::new("rest", |host| match host {
        "html.duckduckgo.com" => Some(StatusCode::ACCEPTED.into_response()),
        _ => Some((StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "900")]).into_response()),
    });
    let first = services.search(&[]).await;
    assert!(!first.ok && first.text.contains("Wikipedia: it answered 429; it is left alone for 900 s"), "{first:?}");
    assert!(services.search(&[]).await.text.contains("try again in"));
    assert_eq!(services.heard("").len(), 4);
}

#[tokio::test]
async fn a_key_goes_only_to_its_own_service() {
    let services = Services::new("keys", |_| None);
    let keys = [("BRAVE_API_KEY", "hush-brave"), ("TAVILY_API_KEY", "hush-tavily"), ("OLLAMA_API_KEY", "hush-ollama")];
    for (setting, name, request) in [
        ("auto", "brave", "GET /keys/api.search.brave.com/res/v1/web/search?q=the+sea%27s+tides&count=5"),
        ("tavily", "tavily", "POST /keys/api.tavily.com/search"),
        ("ollama", "ollama", "POST /keys/ollama.com/api/web_search"),
    ] {
        let output = services.search(&[&keys[..], &[("PAGU_SEARCH", setting)]].concat()).await;
        assert_eq!(output.text, "1. Paid\nhttps://paid.test/\nFound");
        let heard = services.heard(&format!("hush-{name}"));
        assert!(heard.len() == 1 && heard[0].starts_with(request), "{heard:?}");
    }
    assert!(services.search(&[("PAGU_SEARCH", "tavily")]).await.text.contains("TAVILY_API_KEY"));
}

#[tokio::test]
async fn search_fees_count_against_the_daily_cap_and_then_the_free_sources_stand_in() {
    let services = Services::new("fees", |_| None);
    let settings = [("TAVILY_API_KEY", "hush"), ("PAGU_USD_PER_DAY", "0.025")];
    for _ in 0..3 {
        assert!(services.search(&settings).await.text.starts_with("1. Paid"));
    }
    let text = services.search(&settings).await.text;
    assert!(text.starts_with("1. The sea") && text.contains("Tavily") && text.contains("`usd_per_day`"), "{text}");
    assert_eq!(services.heard("hush").len(), 3);
    assert!(services.search(&[settings[0], settings[1], ("PAGU_SEARCH_USD", "0")]).await.text.starts_with("1. Paid"));
}

#[tokio::test]
async fn a_clock_that_is_ahead_after_a_restart_buys_no_more_searches() {
    let services = Services::new("clock", |host| {
        Some(([("date", pagu_testkit::true_date())], Services::answer(host)).into_response())
    });
    let settings = [("TAVILY_API_KEY", "hush"), ("PAGU_USD_PER_DAY", "0.01")];
    pagu_testkit::jump_ahead(services.home.path(), false);
    assert!(services.search(&settings).await.text.starts_with("1. Paid"));
    pagu_testkit::jump_ahead(services.home.path(), true);
    let text = services.search(&settings).await.text;
    assert!(text.contains("`usd_per_day`") && services.heard("hush").len() == 1, "{text}");
}

#[tokio::test]
async fn a_failed_service_shows_no_key_and_the_free_ones_stand_in() {
    let services = Services::new("failing", |host| match host {
        "api.tavily.com" => Some((StatusCode::UNAUTHORIZED, "hush is not a key").into_response()),
        "api.search.brave.com" => Some(Redirect::temporary("/failing/thief.test").into_response()),
        _ => None,
    });
    for (variable, note) in [("TAVILY_API_KEY", "Tavily: it answered 401; check its key"), ("BRAVE_API_KEY", "307")] {
        let text = services.search(&[(variable, "hush"), ("PAGU_SEARCH_CONTACT", "me@sea.test")]).await.text;
        assert!(text.starts_with("1. The sea") && text.contains(note) && !text.contains("hush"), "{text}");
    }
    assert_eq!((services.heard("hush").len(), services.heard("thief").len()), (2, 0));
}
