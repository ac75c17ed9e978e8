use std::{fs, os::unix::fs::PermissionsExt, sync::Arc, time::Duration};

use axum::{Router, http::Uri, routing::get};
use pagu_llm::Charge;
use pagu_testkit::fuzz;
use pagu_web::{Library, Searcher, Wanted, pace};
use parking_lot::Mutex;

use crate::{libraries::*, support::*};

#[tokio::test]
async fn the_answers_of_libraries() {
    let answers = Arc::new(Mutex::new(Vec::<Vec<u8>>::new()));
    let served = answers.clone();
    let site = Site::new(Router::new().fallback(async move |uri: Uri| {
        let number = ["works", "esearch.fcgi", "efetch.fcgi"].iter().position(|end| uri.path().ends_with(end));
        served.lock()[number.unwrap_or(3)].clone()
    }));
    let samples = [OPENALEX, r#"{"esearchresult": {"idlist": ["7"]}}"#, PUBMED, ARXIV];
    for (number, parts) in fuzz(200, &samples).parts().enumerate() {
        let damaged = parts.iter().zip(samples).position(|(part, sample)| part != sample.as_bytes());
        let library =
            [Library::OpenAlex, Library::PubMed, Library::PubMed, Library::Arxiv][damaged.unwrap_or(number % 4)];
        *answers.lock() = parts;
        // Each address is paced by itself.
        let imitation = site.server.url(&format!("/{number}"));
        let wanted = Wanted { most: 2, library: Some(library), since: None };
        let mut searcher = Searcher::new(&site.config, Charge::owner("search")).wanting(wanted);
        searcher.imitation = Some(&imitation);
        let hits = searcher.search("limpets").await.map(|found| found.hits).unwrap_or_default();
        assert!(damaged.is_some() || hits[0].title == "Limpets");
        assert!(hits.len() <= 2 && hits.iter().all(|hit| hit.url.starts_with("http") && hit.snippet.len() < 1_000));
    }
}

/// The process remembers the rules of 64 sites, and more cases would push out those of other tests.
#[tokio::test]
async fn robots_txt() {
    let rules = Arc::new(Mutex::new(Vec::new()));
    let served = rules.clone();
    let site = Site::new(Router::new().route("/robots.txt", get(async move || served.lock().clone())).fallback("Ebb"));
    let sample = "User-agent: a\nUser-agent: Pagu # us\nCrawl-delay: 1.5\nDisallow: /*/b$\n\nUser-agent: *\r\nCrawl-delay: 9\r\nAllow: /%61";
    let samples = [sample.into(), format!("# {}\n{sample}", "潮".repeat(6_002))];
    for (number, input) in fuzz(50, &samples).enumerate() {
        *rules.lock() = input;
        // A login makes it another site's rules.
        let mut request = site.request("/a/b", false);
        request.url.set_username(&number.to_string()).unwrap();
        let refusal = site.fetch(request).await.err().map(|why| why.to_string());
        assert!(refusal.as_ref().map_or(number >= samples.len(), |why| why.contains("robots.txt asks")), "{refusal:?}");
        // Whatever delay was asked for, the next turn is at most half a minute off.
        let origin = site.server.url("");
        if let Ok(Err(why)) = tokio::time::timeout(Duration::ZERO, pace::take_turn(&origin, Duration::ZERO)).await {
            assert!(why.to_string().split(' ').filter_map(|word| word.parse::<u64>().ok()).all(|wait| wait <= 30));
        }
        pace::rest(&origin, Duration::ZERO);
    }
    assert!(site.heard.lock().iter().filter(|path| *path == "/robots.txt").count() > 50);
}

/// A script stands in for the browser, and says its lines whatever it is asked.
#[tokio::test]
async fn the_replies_of_a_browser() {
    let sample = r#"{"id":1,"result":{"targetId":"t"}}
{"method":"Target.attachedToTarget","params":{"sessionId":"s"}}
{"id":2,"result":{"sessionId":"s"}}
{"id":3,"result":{}}
{"id":4,"result":{}}
{"id":99,"error":{"code":-32000,"message":"No"}}
{"id":5,"result":{}}
{"id":6,"result":{"frameTree":{"frame":{"id":"f"}}}}
{"id":7,"result":{}}
{"id":8,"result":{"data":"JVBERi0="}}
"#;
    let (folder, mut site) = (tempfile::tempdir().unwrap(), Site::new(Router::new()));
    let (program, lines) = (folder.path().join("browser"), folder.path().join("lines"));
    fs::write(&program, format!("#!/bin/sh\nexec tr '\\n' '\\000' < {lines:?} >&4\n")).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    site.set(&[("browser", program.to_str().unwrap()), ("sandbox", "off")]);
    for (number, input) in fuzz(50, &[sample]).enumerate() {
        fs::write(&lines, &input).unwrap();
        match pagu_web::print(&site.config, "<p>Ebb").await {
            Ok(file) => assert!(file == b"%PDF-" || number > 0 && file.len() < input.len()),
            Err(why) => assert!(number > 0 && !why.to_string().contains("did not finish"), "{why}"),
        }
    }
}
