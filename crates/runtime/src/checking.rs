//! Checking a report or a claim against its sources.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use pagu_evidence::{Error, Finding, Given, Judges, Report, Verdict};
use pagu_sandbox::{DiskWorkspace, Workspace};
use pagu_web::{Fetched, Fetcher, Request};

use crate::{Place, Runtime, Scope};

/// Long enough to download the checker's model on a slow line, once.
const PATIENCE: Duration = Duration::from_secs(180);
const FETCHES_AT_ONCE: usize = 4;
const MOST_FETCHES: usize = 500;
/// Of the owner's texts, the latest count.
const MOST_SAID_BYTES: usize = 200_000;

#[derive(Clone, Copy)]
pub struct Fetching {
    /// Also the pages that are kept.
    pub again: bool,
    /// A person asked, so `robots.txt` does not apply.
    pub for_person: bool,
}

impl Runtime {
    /// A Markdown report here, by its whole path, or by its path in the folder or the crab's box.
    pub fn report(&self, path: &Path) -> Result<Report, Error> {
        Report::read(self.folder_of(path)?, &path.to_string_lossy())
    }

    /// The same in any format.
    pub async fn any_report(&self, path: &Path) -> Result<Report, Error> {
        Report::open(self.folder_of(path)?, &path.to_string_lossy()).await
    }

    fn folder_of(&self, path: &Path) -> Result<Arc<dyn Workspace>, Error> {
        let root = match &*self.place {
            Place::Given(workspace) => return Ok(workspace.clone()),
            Place::Folder(root) => root,
            Place::Crab { project: Some(project), .. } if path.starts_with(project) => project,
            Place::Crab { the_box, .. } => the_box,
        };
        Ok(Arc::new(DiskWorkspace::open(root, &self.config)?))
    }

    /// Reads the pages that a report cites and that are not kept yet. Returns why each that failed did.
    /// `progress` hears how many are done, and of how many.
    pub async fn fetch_sources(
        &self,
        report: &Report,
        how: Fetching,
        progress: impl Fn(usize, usize),
    ) -> Result<HashMap<String, String>, Error> {
        // Links to parts of one page need one fetch.
        let mut pages = HashMap::<_, Vec<_>>::new();
        for written in report.addresses_cited() {
            if how.again || self.evidence.page(&written)?.is_none() {
                pages.entry(written.split('#').next().unwrap_or_default().to_owned()).or_default().push(written);
            }
        }
        if pages.len() > MOST_FETCHES {
            return Err(Error::Invalid(format!("{} cites over {MOST_FETCHES} pages. Split it", report.path)));
        }
        let (all, mut done, mut failures) = (pages.len(), 0, HashMap::new());
        let fetches =
            pages.into_iter().map(|(page, links)| async move { (self.fetch_source(&page, how).await, links) });
        let mut fetches = stream::iter(fetches).buffer_unordered(FETCHES_AT_ONCE);
        while let Some((result, links)) = fetches.next().await {
            if let Err(error) = result {
                failures.extend(links.into_iter().map(|link| (link, error.to_string())));
            }
            done += 1;
            progress(done, all);
        }
        Ok(failures)
    }

    async fn fetch_source(&self, written: &str, how: Fetching) -> Result<(), Error> {
        match Fetcher::new(&self.config)?.fetch(Request::new(pagu_web::address(written)?, how.for_person)).await? {
            Fetched::Page(page) if !page.document.is_placeholder && !page.document.is_only_pictures() => {
                self.evidence.keep_page(written, &page.url[..url::Position::AfterQuery], &page.document, None)
            }
            _ => Err(Error::Invalid("it answers, but with no text".into())),
        }
    }
}

/// The latest of the owner's texts, which come oldest first, as a source.
pub fn owners_word(texts: Vec<String>) -> Vec<String> {
    let mut bytes = 0;
    let fits = |text: &String| {
        bytes += text.len();
        bytes <= MOST_SAID_BYTES
    };
    texts.into_iter().rev().filter(|text| text.len() <= MOST_SAID_BYTES / 4).take_while(fits).collect()
}

impl Scope {
    /// By the rules, the checker's model and, charged to the budget, a second look. Only what is new is judged.
    pub async fn check(&self, report: &Report) -> Result<Verdict, Error> {
        self.check_within(report, PATIENCE).await
    }

    /// The same for pairs of a claim and the text of its source.
    pub async fn check_claims(&self, pairs: &[(String, String)]) -> Result<Vec<Finding>, Error> {
        Ok(self.runtime.evidence.judge_claims(pairs.into(), &self.judges(PATIENCE)).await?.0)
    }

    pub(crate) async fn check_within(&self, report: &Report, patience: Duration) -> Result<Verdict, Error> {
        let earlier = self.advisor.iter().flat_map(|advisor| advisor.owners_texts(""));
        let said = owners_word(earlier.chain(self.told.iter().map(|text| text.to_string())).collect());
        self.runtime.evidence.judge(report, Given { said, unkept: Vec::new() }, &self.judges(patience)).await
    }

    fn judges(&self, patience: Duration) -> Judges {
        Judges { patience: Some(patience), ..Judges::of(self.models()) }
    }
}
