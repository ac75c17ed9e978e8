use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Redirect},
    routing::get,
};
use pagu_web::{Fetched, Fetcher, Request};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

#[tokio::test]
async fn redirects_of_both_kinds_are_followed_and_guarded() {
    let other = Site::new(Router::new().fallback("secret"));
    let refresh = |target: &str| get(Html(format!("<meta http-equiv=refresh content='0;url={target}'>Redirecting…")));
    let gate = async |headers: HeaderMap| match headers.get(header::COOKIE) {
        Some(cookie) if cookie == "seen=1" => Html("<h2 id=b>Ebb</h2>").into_response(),
        _ => ([(header::SET_COOKIE, "seen=1; Path=/")], Redirect::to("/gate")).into_response(),
    };
    let site = Site::new(
        Router::new()
            .route("/a", refresh("gate"))
            .route("/gate", get(gate))
            .route("/out", refresh(&other.server.url("/")))
            .route("/ping", refresh("/pong"))
            .route("/pong", get(Redirect::to("/ping"))),
    );
    let page = site.page("/a#b", true).await.unwrap();
    assert_eq!((&*page.document.text, page.url.path(), page.anchor().as_deref()), ("## Ebb", "/gate", Some("b")));
    assert!(site.page("/out", true).await.unwrap_err().contains("allow_hosts") && other.heard.lock().is_empty());
    assert!(site.page("/ping", true).await.unwrap_err().contains("more than 10 times"));
}

#[tokio::test]
async fn a_page_that_is_held_already_is_asked_for_conditionally() {
    let tagged = async |headers: HeaderMap| match headers.get(header::IF_NONE_MATCH) {
        Some(tag) if tag == "\"1\"" => StatusCode::NOT_MODIFIED.into_response(),
        _ => ([(header::ETAG, "\"1\"")], "Ebb").into_response(),
    };
    let site = Site::new(Router::new().route("/old", get(Redirect::to("/a"))).fallback(tagged));
    let validators = site.page("/old", true).await.unwrap().validators;
    let again =
        async |path| site.fetch(Request { validators: validators.clone(), ..site.request(path, true) }).await.unwrap();
    assert!(matches!(again("/old").await, Fetched::Unchanged));
    assert!(matches!(again("/b").await, Fetched::Page(_)), "another address may use the same tag");
}

#[tokio::test]
async fn robots_txt_binds_pagu_but_not_a_person() {
    let rules = "User-agent: *\nDisallow: /\n\nUser-agent: Pagu\nDisallow: /private\nAllow: /private/open$";
    let router = Router::new().route("/robots.txt", get(rules)).route("/way", get(Redirect::to("/private/a")));
    let site = Site::new(router.fallback("Ebb"));
    assert!(site.page("/private/a", true).await.is_ok());
    for (path, is_allowed) in [("/a", true), ("/private/a", false), ("/private/open", true), ("/way", false)] {
        assert_eq!(
            site.page(path, false).await.err().map(|why| why.contains("robots.txt")),
            (!is_allowed).then_some(true)
        );
    }
    assert_eq!(*site.heard.lock(), ["/private/a", "/robots.txt", "/a", "/private/open", "/way"]);
}

#[tokio::test]
async fn a_host_gets_the_pace_and_the_rest_that_it_asks_for() {
    let slow = Site::new(Router::new().route("/robots.txt", get("User-agent: *\nCrawl-delay: 30")).fallback("Ebb"));
    slow.page("/a", false).await.unwrap();
    let refused = tokio::select! {
        second = slow.page("/b", false) => second,
        third = slow.page("/c", false) => third,
    };
    assert!(refused.unwrap_err().contains("try again in"));
    assert_eq!(*slow.heard.lock(), ["/robots.txt", "/a"]);

    let busy = Site::new(Router::new().fallback((StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "900")])));
    assert!(busy.page("/a", true).await.unwrap_err().contains("left alone for 900 s"));
    assert!(busy.page("/b", true).await.unwrap_err().contains("try again in") && busy.heard.lock().len() == 1);
}

#[tokio::test]
async fn one_connection_serves_many_fetches() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    // Once it has accepted one connection, it refuses all others.
    tokio::spawn(async move {
        let (reading, mut writing) = listener.accept().await.unwrap().0.into_split();
        drop(listener);
        let mut lines = BufReader::new(reading).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if line.is_empty() {
                writing.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nEbb").await.unwrap();
            }
        }
    });
    for path in ["a", "b", "c"] {
        let request = Request::new(format!("http://{address}/{path}").parse().unwrap(), true);
        Fetcher::new(&config(address, &[])).unwrap().fetch(request).await.unwrap();
    }
}
