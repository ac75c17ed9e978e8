//! Searching and reading for one sub-question.

use futures_util::future::join_all;
use pagu_documents::Document;
use pagu_protocol::text::one_line;
use pagu_web::{Hit, Library, Request, Wanted};

use crate::{
    Research, Result,
    project::{Need, Source},
    shelf::terms,
};

const RESULTS: usize = 10;
/// Of the results for one sub-question, shared among its searches.
const PAGES: usize = 8;
/// The same where one sub-question is all that there is.
const ONLY_PAGES: usize = 20;
const PAPERS: usize = 5;
const LINKS_FOLLOWED: usize = 3;
const KEPT_SOURCES: usize = 4;
const MOST_PAGES: usize = 200;

pattern!(VERSION, r"/v?([0-9]{1,2}(?:\.[0-9]{1,2}){1,2})/|/docs?/v?([0-9]{1,2})/");

impl Research {
    pub(crate) async fn gather(&mut self, need: &Need) -> Result<()> {
        // The runs of all folders share their receipts, but a crab's are its own earlier work.
        if self.scope.budget.crab.is_some() && !self.project.is_offline {
            for kept in self.scope.runtime().evidence.sources(&need.ask, KEPT_SOURCES)? {
                let read = kept.at.strftime("%F").to_string();
                let link = if kept.name.contains("://") { kept.name.clone() } else { crate::files::link(&kept.name) };
                self.shelve(Source { link, name: kept.name, read, ..Source::default() }, &kept.document);
            }
        }
        if self.project.is_offline {
            return Ok(());
        }
        // What a crab wonders about by itself, all day long, gets fewer.
        let pages = match self.project.parts.iter().map(|part| part.needs.len()).sum::<usize>() {
            _ if !self.scope.budget.for_owner && self.is_capable() => PAGES / 2,
            _ if !self.scope.budget.for_owner => PAGES,
            1 => ONLY_PAGES,
            _ => PAGES,
        };
        let mut addresses = Vec::new();
        for query in &need.queries {
            let hits = self.search(query, None).await;
            addresses.extend(hits.into_iter().take(pages.div_ceil(need.queries.len())).map(|hit| hit.url));
        }
        for library in self.project.libraries.clone() {
            for hit in self.search(need.queries.first().unwrap_or(&need.ask), Some(library)).await {
                match hit.paper {
                    Some(_) => self.keep_abstract(hit)?,
                    None => addresses.push(hit.url),
                }
            }
        }
        self.read(addresses).await;
        self.read(self.leads(need)).await;
        Ok(())
    }

    async fn search(&mut self, query: &str, library: Option<Library>) -> Vec<Hit> {
        if !self.project.tried.insert(format!("{library:?} {}", query.to_lowercase())) {
            return Vec::new();
        }
        let most = if library.is_some() { PAPERS } else { RESULTS };
        let wanted = Wanted { most, library, since: self.project.since.clone() };
        self.scope.web().search_for(query, wanted).await.map(|found| found.hits).unwrap_or_else(|error| {
            self.trouble(format!("Not searched: {error}"));
            Vec::new()
        })
    }

    /// Reads them side by side.
    pub(crate) async fn read(&mut self, mut addresses: Vec<String>) {
        addresses.iter_mut().for_each(|address| address.truncate(address.find('#').unwrap_or(address.len())));
        let room = MOST_PAGES.saturating_sub(self.project.sources.iter().filter(|it| it.name.contains("://")).count());
        addresses.retain(|address| room > 0 && self.project.tried.insert(address.clone()));
        let scope = self.scope.clone();
        let web = scope.web();
        let pages = join_all(addresses.iter().map(|address| web.fetch(address, Request::DEFAULT_TIMEOUT))).await;
        for (address, page) in addresses.iter().zip(pages) {
            match page {
                Ok(page) => {
                    let name = page.url[..url::Position::AfterQuery].to_owned();
                    self.shelve(
                        Source { link: name.clone(), name, read: self.today(), ..Source::default() },
                        &page.document,
                    );
                }
                Err(error) => self.trouble(format!("Not read: {address}: {error}")),
            }
        }
    }

    /// The links in the best passages whose words bear on the question.
    fn leads(&self, need: &Need) -> Vec<String> {
        let asked = terms(&need.wordings().collect::<Vec<_>>().join(" "));
        let best = self.shelf.best(need.wordings());
        let links = best.iter().take(5).flat_map(|ranked| &ranked.entry.links);
        let bearing = |words: &str| terms(words).iter().filter(|term| asked.contains(term)).count();
        let is_new =
            |url: &str| url.starts_with("http") && !self.project.tried.contains(url.split('#').next().unwrap_or(url));
        let mut leads: Vec<_> =
            links.filter(|(_, url)| is_new(url)).map(|(words, url)| (bearing(words), url)).collect();
        leads.sort_by_key(|(bearing, _)| std::cmp::Reverse(*bearing));
        leads.into_iter().filter(|(bearing, _)| *bearing > 0).take(LINKS_FOLLOWED).map(|(_, url)| url.clone()).collect()
    }

    fn keep_abstract(&mut self, hit: Hit) -> Result<()> {
        let (Some(document), url) = (abstract_of(&hit), hit.url) else { return Ok(()) };
        if self.project.tried.insert(url.clone()) {
            self.scope.runtime().evidence.keep_page(&url, &url, &document, None)?;
            let source = Source { link: url.clone(), name: url, read: self.today(), ..Source::default() };
            self.shelve(source, &document);
        }
        Ok(())
    }

    pub(crate) fn shelve(&mut self, source: Source, document: &Document) {
        let title =
            document.title.as_deref().unwrap_or(source.name.rsplit('/').find(|it| !it.is_empty()).unwrap_or(""));
        let version = VERSION.captures(&source.name).and_then(|found| found.get(1).or(found.get(2)));
        let source = Source {
            title: one_line(title, 160),
            version: version.map(|version| version.as_str().into()),
            date: document.date.clone(),
            is_retracted: title.to_uppercase().starts_with("RETRACTED"),
            ..source.clone()
        };
        if self.project.sources.iter().all(|known| known.name != source.name) {
            self.shelf.add(self.project.sources.len(), &source, document);
            self.project.sources.push(source);
        }
    }

    pub(crate) fn trouble(&mut self, trouble: String) {
        let trouble = one_line(&trouble, 400);
        if !self.project.troubles.contains(&trouble) {
            self.show(&trouble);
            self.project.troubles.push(trouble);
        }
    }
}

/// Most papers lie behind a paywall, so the library's own record is the source.
pub(crate) fn abstract_of(hit: &Hit) -> Option<Document> {
    let paper = hit.paper.clone().filter(|paper| !paper.summary.is_empty())?;
    let title = format!("{}{} (abstract)", if paper.is_retracted { "RETRACTED: " } else { "" }, hit.title);
    let text = Document::markdown(format!("# {title}\n\n{}\n", paper.summary));
    Some(Document { date: paper.date, authors: paper.authors, ..text })
}
