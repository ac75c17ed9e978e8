//! One search over what a crab has written, read and remembers.

use std::collections::HashSet;

use axum::{Json, extract::Query};
use pagu_evidence::{Receipt, Source};
use pagu_memory::{Memory, terms};
use pagu_protocol::text::one_line;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, Named},
    on_disk,
    refusal::Result,
};

const MOST_OF_A_KIND: usize = 10;
/// A long file can fill many places with its sections.
const CANDIDATES: usize = 60;
const EXCERPT_CHARS: usize = 280;

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(search))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Words {
    /// Plain words.
    q: String,
}

#[derive(Default, Serialize, ToSchema)]
struct Matches {
    /// Its reports and other files, by path.
    files: Vec<Match>,
    /// The pages that it has read, by address.
    sources: Vec<Match>,
    /// By id.
    memories: Vec<Match>,
}

#[derive(Serialize, ToSchema)]
struct Match {
    name: String,
    title: Option<String>,
    excerpt: String,
    /// Of a source's stored text.
    hash: Option<String>,
}

/// The 10 best files, sources and memories for some words.
#[utoipa::path(get, path = "/api/crabs/{id}/search", params(CrabId, Words), responses((status = OK, body = Matches)))]
async fn search(Named(crab): Named, Query(Words { q }): Query<Words>) -> Result<Json<Matches>> {
    let mut found = Matches::default();
    if q.trim().is_empty() {
        return Ok(Json(found));
    }
    let query = pagu_memory::Query { text: q.clone(), limit: CANDIDATES, ..Default::default() };
    for hit in crab.vault().search(&query).await? {
        let Memory { id, content, path, title, .. } = hit.memory;
        let (list, name) = match path.filter(|path| !path.contains("://")) {
            Some(path) => (&mut found.files, path),
            None => (&mut found.memories, id),
        };
        if list.len() < MOST_OF_A_KIND && list.iter().all(|other| other.name != name) {
            list.push(Match { name, title, excerpt: excerpt(&content, &q), hash: None });
        }
    }
    on_disk(move || {
        let sources = crab.runtime().evidence.sources(&q, MOST_OF_A_KIND).map_err(pagu_crab::Error::from)?;
        let shown = |Source { name, at, document, .. }| Match {
            hash: Some(Receipt::of(&name, &document.text, at).hash),
            excerpt: excerpt(&document.text, &q),
            title: document.title,
            name,
        };
        found.sources = sources.into_iter().filter(|source| source.name.contains("://")).map(shown).collect();
        Ok(Json(found))
    })
    .await
}

/// The first line that holds most of the words, and is no heading if that can be helped.
fn excerpt(text: &str, words: &str) -> String {
    let wanted = HashSet::<_>::from_iter(terms(words));
    let held = |line: &&str| (HashSet::from_iter(terms(line)).intersection(&wanted).count(), !line.starts_with('#'));
    one_line(
        text.lines().rev().filter(|line| !line.trim().is_empty()).max_by_key(held).unwrap_or_default(),
        EXCERPT_CHARS,
    )
}
