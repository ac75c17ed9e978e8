//! The libraries that are asked by subject, and how their records of papers are read.

use roxmltree::{Node, ParsingOptions};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Hit;

pub(crate) const OPENALEX_FIELDS: &str =
    "id,doi,title,publication_date,authorships,is_retracted,abstract_inverted_index";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    Wikipedia,
    Arxiv,
    OpenAlex,
    PubMed,
}

#[derive(Clone, Debug, Default)]
pub struct Paper {
    /// The whole abstract.
    pub summary: String,
    /// `YYYY-MM-DD`, or only the year.
    pub date: Option<String>,
    pub authors: Vec<String>,
    /// Retracted, or withdrawn by its authors.
    pub is_retracted: bool,
}

impl Library {
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.to_lowercase().into()).ok()
    }
}

fn hit(title: String, url: String, paper: Paper) -> Hit {
    Hit { title, url, snippet: paper.summary.clone(), paper: Some(paper) }
}

fn all<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.descendants().filter(move |node| node.has_tag_name(name))
}

/// With the words inside marks such as `<i>`.
fn words(node: Node) -> String {
    let text: String = node.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn arxiv(atom: &str) -> Option<Vec<Hit>> {
    let feed = roxmltree::Document::parse(atom).ok()?;
    let hits = all(feed.root(), "entry").filter_map(|entry| {
        let field = |name| all(entry, name).next().map(words);
        // A bad query is answered with an entry too, whose id is not a paper's.
        let url = field("id").filter(|id| id.contains("/abs/"))?.replacen("http://", "https://", 1);
        let paper = Paper {
            summary: field("summary").unwrap_or_default(),
            date: field("published").and_then(|instant| Some(instant.get(..10)?.into())),
            authors: all(entry, "name").map(words).collect(),
            // It has no field for this. Authors say so in their comment.
            is_retracted: field("comment").is_some_and(|comment| comment.to_lowercase().contains("withdrawn")),
        };
        Some(hit(field("title")?, url, paper))
    });
    Some(hits.collect())
}

pub(crate) fn openalex(answer: &Value) -> Option<Vec<Hit>> {
    let hits = answer["results"].as_array()?.iter().filter_map(|work| {
        // An abstract comes as each word with its places.
        let index = work["abstract_inverted_index"].as_object().into_iter().flatten();
        let places =
            index.flat_map(|(word, at)| at.as_array().into_iter().flatten().map(move |at| (at.as_u64(), &**word)));
        let mut places: Vec<_> = places.collect();
        places.sort_unstable();
        let authors = work["authorships"].as_array().into_iter().flatten();
        let paper = Paper {
            summary: places.into_iter().map(|(_, word)| word).collect::<Vec<_>>().join(" "),
            date: work["publication_date"].as_str().map(Into::into),
            authors: authors.filter_map(|it| it["author"]["display_name"].as_str()).map(Into::into).collect(),
            is_retracted: work["is_retracted"] == true,
        };
        Some(hit(work["title"].as_str()?.into(), work["doi"].as_str().or(work["id"].as_str())?.into(), paper))
    });
    Some(hits.collect())
}

pub(crate) fn pubmed(xml: &str) -> Option<Vec<Hit>> {
    let set =
        roxmltree::Document::parse_with_options(xml, ParsingOptions { allow_dtd: true, ..Default::default() }).ok()?;
    let hits = all(set.root(), "PubmedArticle").filter_map(|article| {
        let field = |name| all(article, name).next().map(words);
        let parts = all(article, "Abstract")
            .flat_map(|summary| all(summary, "AbstractText"))
            .map(|part| part.attribute("Label").map(|label| format!("{label}: ")).unwrap_or_default() + &words(part));
        let name = |author| ["ForeName", "LastName", "CollectiveName"].map(|part| all(author, part).next().map(words));
        let paper = Paper {
            summary: parts.collect::<Vec<_>>().join("\n\n"),
            date: field("PubDate").and_then(|date| Some(date.get(..4)?.into())),
            authors: all(article, "Author")
                .map(|it| name(it).into_iter().flatten().collect::<Vec<_>>().join(" "))
                .collect(),
            is_retracted: all(article, "PublicationType").any(|kind| words(kind) == "Retracted Publication")
                || all(article, "CommentsCorrections").any(|note| note.attribute("RefType") == Some("RetractionIn")),
        };
        Some(hit(field("ArticleTitle")?, format!("https://pubmed.ncbi.nlm.nih.gov/{}/", field("PMID")?), paper))
    });
    Some(hits.collect())
}
