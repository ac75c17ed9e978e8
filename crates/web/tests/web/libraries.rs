use std::sync::Arc;

use axum::{Router, http::Uri};
use pagu_llm::Charge;
use pagu_web::{Library, Searcher, Wanted};
use parking_lot::Mutex;

use crate::support::Site;

pub const OPENALEX: &str = r#"{"results": [{"id": "https://openalex.org/W1", "doi": "https://doi.org/10.1/a", "title": "Limpets",
    "publication_date": "2024-05-06", "is_retracted": true, "authorships": [{"author": {"display_name": "A Shore"}}],
    "abstract_inverted_index": {"home": [2], "They": [0], "come": [1]}}]}"#;
pub const PUBMED: &str = r#"<!DOCTYPE PubmedArticleSet PUBLIC "-//NLM//DTD" "https://dtd.example/p.dtd">
    <PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>7</PMID><Article><PubDate><Year>2024</Year></PubDate>
    <ArticleTitle>Limpets</ArticleTitle><Abstract><AbstractText>They <i>come</i> home</AbstractText></Abstract>
    <Author><LastName>Shore</LastName><ForeName>A</ForeName></Author></Article>
    <CommentsCorrections RefType="RetractionIn"><PMID>8</PMID></CommentsCorrections>
    </MedlineCitation></PubmedArticle></PubmedArticleSet>"#;
pub const ARXIV: &str = r#"<feed xmlns:arxiv="http://arxiv.org/schemas/atom"><entry><id>http://arxiv.org/abs/1v2</id>
    <title>Limpets</title><summary>They come home</summary><published>2024-05-06T00:00:00Z</published>
    <author><name>A Shore</name></author><arxiv:comment>Withdrawn by the author</arxiv:comment></entry></feed>"#;

#[tokio::test]
async fn each_library_is_asked_from_a_date_and_tells_of_retractions() {
    let asked = Arc::new(Mutex::new(String::new()));
    let heard = asked.clone();
    let mut site = Site::new(Router::new().fallback(move |uri: Uri| async move {
        *heard.lock() += &uri.to_string();
        match uri.path().rsplit('/').next() {
            Some("works") => OPENALEX,
            Some("esearch.fcgi") => r#"{"esearchresult": {"idlist": ["7"]}}"#,
            Some("efetch.fcgi") => PUBMED,
            _ => ARXIV,
        }
    }));
    let imitation = site.server.url("");
    let search = async |site: &Site, library| {
        let wanted = Wanted { most: 3, library: Some(library), since: Some("2024-01-02".into()) };
        let mut searcher = Searcher::new(&site.config, Charge::owner("search")).wanting(wanted);
        searcher.imitation = Some(&imitation);
        searcher.search("limpets").await.unwrap().hits
    };
    for (library, filter, url) in [
        (Library::OpenAlex, "from_publication_date%3A2024-01-02", "https://doi.org/10.1/a"),
        (Library::PubMed, "mindate=2024%2F01%2F02", "https://pubmed.ncbi.nlm.nih.gov/7/"),
        (Library::Arxiv, "submittedDate%3A%5B202401020000", "https://arxiv.org/abs/1v2"),
    ] {
        let hit = search(&site, library).await.remove(0);
        let paper = hit.paper.unwrap();
        assert_eq!((&*hit.url, &*paper.summary, &*paper.authors[0]), (url, "They come home", "A Shore"));
        assert!(paper.is_retracted && paper.date.unwrap().starts_with("2024") && asked.lock().contains(filter));
    }
    site.set(&[("search_url", &imitation)]);
    assert!(search(&site, Library::PubMed).await.is_empty());
}
