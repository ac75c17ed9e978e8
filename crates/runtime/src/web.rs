//! The web as a task reaches it: no made-up address goes out unasked, fees are charged, and what is read is kept.

use std::{io, time::Duration};

use jiff::Timestamp;
use pagu_protocol::{Origin, text::decode};
use pagu_sandbox::NetworkGuard;
use pagu_web::{Fetched, Fetcher, Found, Page, Request, Searcher, Validators, Wanted};
use url::Url;

use crate::{Advisor, Chooser, Result, Scope, Why, addresses};

const MOST_FILE_BYTES: u64 = 4 << 20;
const JUST_READ: Duration = Duration::from_secs(15 * 60);

pub struct Web<'a>(pub(crate) &'a Scope);

impl Web<'_> {
    pub async fn search(&self, query: &str) -> io::Result<Found> {
        if let Some(advisor) = self.advisor()
            && let Some(note) = advisor.before_search(query).await
        {
            self.0.advise(note);
        }
        self.search_for(query, Wanted::default()).await
    }

    pub async fn search_for(&self, query: &str, wanted: Wanted) -> io::Result<Found> {
        let Self(scope) = self;
        let found = Searcher::new(scope.config(), scope.budget.charge()).wanting(wanted).search(query).await?;
        let urls = found.hits.iter().filter_map(|hit| pagu_web::address(&hit.url).ok());
        // A service that repeats what it was sent must not vouch for it.
        let sent = unescaped(query);
        self.learn(urls.filter(|url| !sent.contains(&unescaped(addresses::key(url)))));
        Ok(found)
    }

    pub async fn fetch(&self, written: &str, timeout: Duration) -> io::Result<Page> {
        let (Self(scope), url) = (self, pagu_web::address(written)?);
        let is_owners = scope.chooser == Chooser::Owner || self.is_owners(&url);
        if !is_owners {
            self.guard(&url).await?;
        }
        let held = self.held(&url).map(|(page, _)| page);
        let validators = held.as_ref().and_then(|page| page.validators.clone());
        let request = Request { url: url.clone(), asked_by_person: is_owners, timeout, validators };
        let page = match Fetcher::new(scope.config())?.fetch(request).await {
            Ok(Fetched::Page(page)) => *page,
            Ok(Fetched::Unchanged) => held.ok_or_else(|| io::Error::other("the server sent nothing"))?,
            Err(error) => {
                held.inspect(|_| scope.advise("An earlier copy is kept. Read it with the tool `sources`."));
                return Err(error);
            }
        };
        self.keep(&url, &page).map_err(io::Error::other)?;
        // A site that repeats what it was sent must not vouch for it.
        let sent = unescaped(url.as_str());
        let is_echo = |link: &Url| link.host() != url.host() && sent.contains(link.host_str().unwrap_or_default());
        let links = page.document.links.iter().filter_map(|link| pagu_web::address(&link.url).ok());
        let links = links.chain(addresses::written_in(&page.document.text, false)).filter(|link| !is_echo(link));
        self.learn([url.clone(), page.url.clone()].into_iter().chain(links));
        Ok(page)
    }

    /// Asks for a cited page again, and keeps nothing. None if a report's model may have made the address up.
    pub async fn reread(&self, written: &str, validators: Option<Validators>) -> io::Result<Option<Fetched>> {
        let (Self(scope), url) = (self, pagu_web::address(written)?);
        let is_kept = scope.runtime.evidence.page(written).map_err(io::Error::other)?.is_some();
        if !is_kept && !self.is_owners(&url) && self.guard(&url).await.is_err() {
            return Ok(None);
        }
        Fetcher::new(scope.config())?.fetch(Request { validators, ..Request::new(url, false) }).await.map(Some)
    }

    /// The copy of a page that was read a moment ago, for looking at another part of it. A schedule exists to see
    /// what is new, so it gets none.
    pub fn just_read(&self, written: &str) -> Option<Page> {
        let (Self(scope), (page, at)) = (self, self.held(&pagu_web::address(written).ok()?)?);
        let age = Duration::try_from(scope.runtime.clock.now().duration_since(at)).ok()?;
        (age < JUST_READ && (at >= scope.began || !matches!(scope.origin(), Origin::Schedule(_)))).then_some(page)
    }

    fn held(&self, asked: &Url) -> Option<(Page, Timestamp)> {
        let source = self.0.runtime.evidence.source(asked.as_str()).ok()?.filter(|source| source.is_whole)?;
        let mut url = Url::parse(&source.name).ok()?;
        url.set_fragment(asked.fragment());
        let validators = source.validators.and_then(|validators| serde_json::from_str(&validators).ok());
        Some((Page { url, document: source.document, validators }, source.at))
    }

    /// A model is first told to search for an address that it made up. Only then is the owner asked.
    async fn guard(&self, url: &Url) -> io::Result<()> {
        let (Self(scope), known) = (self, &self.0.runtime.addresses);
        if NetworkGuard::settles(scope.config(), url) || known.has(url).map_err(io::Error::other)? {
            return Ok(());
        }
        // The owner may have said "always" since the task began.
        if scope.config().reload().is_ok_and(|config| NetworkGuard::settles(&config, url)) {
            return Ok(());
        }
        let is_seen = !scope.call.granted.lock().is_empty();
        if scope.chooser == Chooser::Model && !is_seen && !known.is_wanted_again(url).map_err(io::Error::other)? {
            return Err(io::Error::other(include_str!("../prompts/made-up.md").trim()));
        }
        let host = url[url::Position::BeforeHost..url::Position::AfterPort].to_owned();
        scope.approve(Why::Address(host)).await.map_err(|why| io::Error::other(format!("not fetched: {why}")))
    }

    fn is_owners(&self, url: &Url) -> bool {
        let (Self(scope), host) = (self, url.host_str().unwrap_or_default());
        let names = |text: &str| text.to_lowercase().contains(host) && addresses::names(text, url);
        scope.told.iter().any(|text| names(text))
            || scope.advisor.iter().flat_map(|advisor| advisor.owners_texts(host)).any(|text| names(&text))
            || (scope.files().read_so_far().iter())
                .filter_map(|path| scope.owners_file(path, MOST_FILE_BYTES))
                .any(|content| names(&decode(&content)))
    }

    fn keep(&self, asked: &Url, Page { url, document, validators }: &Page) -> Result<(), pagu_evidence::Error> {
        let (Self(scope), evidence) = (self, &self.0.runtime.evidence);
        let validators = validators.as_ref().and_then(|validators| serde_json::to_string(validators).ok());
        evidence.keep_page(asked.as_str(), &url[..url::Position::AfterQuery], document, validators.as_deref())?;
        // A crab tidies up by the clock, and looks through its reports first.
        let keep = scope.config().life.keep_pages.value().filter(|_| scope.runtime.crab().is_none());
        keep.map_or(Ok(()), |keep| evidence.expire_uncited(&scope.config().home.time(&*scope.runtime.clock), keep.0))
    }

    /// Only a model has a use for advice.
    fn advisor(&self) -> Option<&dyn Advisor> {
        self.0.advisor.as_deref().filter(|_| self.0.chooser == Chooser::Model)
    }

    fn learn(&self, urls: impl Iterator<Item = Url>) {
        if let Err(error) = self.0.runtime.addresses.learn(urls) {
            tracing::warn!("these links will count as made up: {error}");
        }
    }
}

fn unescaped(text: &str) -> String {
    let parts = url::form_urlencoded::parse(text.as_bytes()).flat_map(|(name, value)| [name, value]);
    parts.collect::<String>().to_lowercase()
}
