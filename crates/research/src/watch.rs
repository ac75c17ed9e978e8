//! What is new in a feed, a page or a search, sifted by code for what bears on a report.

use std::{collections::HashSet, io};

use pagu_documents::{Document, Format};
use pagu_evidence::Receipt;
use pagu_protocol::text::one_line;
use pagu_runtime::{Chooser, Scope};
use pagu_web::{Hit, Library, Request, Wanted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    gather::abstract_of,
    quote::window,
    shelf::{body, subject_terms, terms},
};

/// What is left over comes up at the next look.
const MOST_AT_A_LOOK: usize = 4;
const MOST_REMEMBERED: usize = 3_000;
const RESULTS: usize = 10;
const PASSAGE_WORDS: usize = 120;
/// The share of a subject's words, or of a claim's, that a text must hold to bear on it.
const OF_SUBJECT: f32 = 0.6;
pub(crate) const OF_CLAIM: f32 = 0.6;
const FEWEST_CLAIM_TERMS: usize = 3;
/// A passage with so many of a claim's words, and all its figures, says that again.
const REPEATS: f32 = 0.95;

/// A passage that is new.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    pub url: String,
    pub title: String,
    pub text: String,
}

pub struct Sieve {
    subjects: Vec<HashSet<String>>,
    claims: Vec<HashSet<String>>,
    cited: HashSet<String>,
}

struct Candidate {
    key: String,
    /// As the feed, the page or the search gives it.
    item: Item,
    /// Where the whole of it is.
    link: Option<String>,
    paper: Option<Document>,
    /// Whether `item` may be cited if there is nothing better.
    is_kept: bool,
}

impl Sieve {
    /// `subjects` are wordings of the question, and `cited` the pages on which the `claims` rest.
    pub fn new(subjects: &[&str], claims: &[&str], cited: HashSet<String>) -> Self {
        let subjects = subjects.iter().map(|it| subject_terms(it)).filter(|it| !it.is_empty()).collect();
        Self { subjects, claims: claims.iter().map(|it| terms(it).into_iter().collect()).collect(), cited }
    }

    /// From 1, the text bears on the report. Where the subject is just a feed or a page, all of that does.
    fn bearing(&self, text: &str) -> f32 {
        let held: HashSet<_> = terms(text).into_iter().collect();
        let subjects = self.subjects.iter().map(|subject| share(subject, &held) / OF_SUBJECT);
        subjects
            .chain(self.claims.iter().map(|claim| nearness(claim, &held) / OF_CLAIM))
            .fold(f32::from(self.subjects.is_empty()), f32::max)
    }

    fn is_said(&self, text: &str) -> bool {
        let ours: HashSet<_> = terms(text).into_iter().collect();
        self.claims.iter().any(|claim| share(&ours, claim) >= REPEATS)
    }

    fn best_in(&self, document: &Document) -> Option<String> {
        let (title, main) = (document.title.as_deref().unwrap_or_default(), document.main_text().len());
        let passages = document.passages().into_iter().filter(|it| it.at < main).map(|it| body(&it));
        let scored = passages.filter(|text| terms(text).len() > 2 && !self.is_said(text));
        let scored = scored.map(|text| (self.bearing(&format!("{title} {text}")), self.bearing(&text), text));
        let best = scored.filter(|(whole, ..)| *whole >= 1.0).rev().max_by(|a, b| a.1.total_cmp(&b.1));
        best.map(|(.., text)| text)
    }

    /// Looks at `target`: an address, search words, or those after `arxiv:`, `openalex:` or `pubmed:`. `seen` is what
    /// earlier looks saw. The first only fills it.
    pub async fn look(&self, scope: &Scope, target: &str, seen: &mut Option<Vec<String>>) -> io::Result<Vec<Item>> {
        let mut candidates = candidates(scope, target).await?;
        let Some(seen) = seen else {
            *seen = Some(candidates.into_iter().map(|it| it.key).collect());
            return Ok(Vec::new());
        };
        let mut known: HashSet<_> = seen.iter().cloned().collect();
        candidates.retain(|it| known.insert(it.key.clone()));
        let (mut news, mut read) = (Vec::new(), 0);
        for Candidate { key, item, link, paper, is_kept } in candidates {
            let is_cited = link.as_ref().is_some_and(|link| self.cited.contains(link));
            if !is_cited && self.bearing(&format!("{} {}", item.title, item.text)) >= 1.0 {
                if read == MOST_AT_A_LOOK {
                    continue;
                }
                read += 1;
                let whole = match (&link, paper) {
                    (Some(url), Some(paper)) => {
                        scope.runtime().evidence.keep_page(url, url, &paper, None).map_err(io::Error::other)?;
                        Some(paper)
                    }
                    (Some(url), None) => {
                        scope.web().fetch(url, Request::DEFAULT_TIMEOUT).await.ok().map(|page| page.document)
                    }
                    (None, _) => None,
                };
                let found = match link.zip(whole) {
                    Some((url, whole)) => self.best_in(&whole).map(|text| Item { url, text, ..item }),
                    None => Some(item).filter(|item| is_kept && !self.is_said(&item.text)),
                };
                let about = self.subjects.iter().flatten().cloned().collect::<Vec<_>>().join(" ");
                news.extend(found.map(|it| Item { text: window(&it.text, &about, PASSAGE_WORDS), ..it }));
            }
            seen.push(key);
        }
        seen.drain(..seen.len().saturating_sub(MOST_REMEMBERED));
        Ok(news)
    }
}

pub(crate) fn share(of: &HashSet<String>, held: &HashSet<String>) -> f32 {
    of.intersection(held).count() as f32 / of.len().max(1) as f32
}

/// How much of a claim a text speaks of. Figures do not count, since other figures are just what is of interest.
pub(crate) fn nearness(claim: &HashSet<String>, held: &HashSet<String>) -> f32 {
    let words: HashSet<_> = claim.iter().filter(|it| !it.starts_with(char::is_numeric)).cloned().collect();
    if words.len() < FEWEST_CLAIM_TERMS { 0.0 } else { share(&words, held) }
}

pub fn is_address(target: &str) -> bool {
    target.starts_with("http://") || target.starts_with("https://")
}

async fn candidates(scope: &Scope, target: &str) -> io::Result<Vec<Candidate>> {
    let key = |text: &str| Receipt::of("", text, Default::default()).hash[..12].to_owned();
    if !is_address(target) {
        let named = target.split_once(':').and_then(|(name, words)| Some((Library::named(name)?, words)));
        let (library, words) = named.map_or((None, target), |(library, words)| (Some(library), words));
        let since = scope.runtime().clock.now() - std::time::Duration::from_secs(30 * 24 * 3600);
        let wanted = Wanted { most: RESULTS, library, since: Some(since.strftime("%F").to_string()) };
        let candidate = |hit: Hit| Candidate {
            key: key(&hit.url),
            paper: abstract_of(&hit),
            link: Some(hit.url.clone()),
            item: Item { url: hit.url, title: one_line(&hit.title, 160), text: hit.snippet },
            is_kept: false,
        };
        return Ok(scope.web().search_for(words, wanted).await?.hits.into_iter().map(candidate).collect());
    }
    // The owner named this address. Those that it leads to are the site's choice.
    let mut owners = scope.clone();
    owners.chooser = Chooser::Owner;
    let document = owners.web().fetch(target, Request::DEFAULT_TIMEOUT).await?.document;
    let (main, mut all) = (document.main_text().len(), Vec::<Candidate>::new());
    for passage in document.passages().into_iter().filter(|passage| passage.at < main) {
        let entry = passage.section.last().filter(|_| document.format == Format::Feed);
        let title = entry.copied().or(document.title.as_deref()).unwrap_or(target);
        let links = document.links.iter().filter(|link| entry.is_some_and(|entry| link.text == *entry));
        let link = links.min_by_key(|link| link.at.abs_diff(passage.at)).map(|link| link.url.clone());
        // Under an entry's title stand its date and its address.
        let text = body(&passage);
        let text = text.split_once(link.as_deref().unwrap_or("\0")).map_or(&*text, |(_, rest)| rest).trim().to_owned();
        let key = key(link.as_deref().unwrap_or(&text));
        match all.last_mut().filter(|last| last.key == key) {
            Some(last) => last.item.text += &format!("\n{text}"),
            None => {
                let item = Item { url: target.into(), title: one_line(title, 160), text };
                all.push(Candidate { key, item, link, paper: None, is_kept: true });
            }
        }
    }
    all.truncate(MOST_REMEMBERED / 2);
    Ok(all)
}
