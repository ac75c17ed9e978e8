//! Rereading cited pages, each as often as it tends to change. No model has any part in it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    io,
};

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use pagu_evidence::{CitationStatus, Receipt, Verdict};
use pagu_protocol::{Origin, text::one_line};
use pagu_runtime::{Chooser, Scope};
use pagu_web::{Fetched, Validators};
use serde::{Deserialize, Serialize};

use super::{Project, Projects, Revision, RevisionKind};
use crate::{Author, Result, Step, schedule::rows};

const LEAST_HOURS: i64 = 24;
const MOST_HOURS: i64 = 7 * 24;
const PAGES_AT_ONCE: u32 = 200;
/// Of one host in a batch, so that a slow one holds up no other for long.
const PAGES_OF_A_HOST: usize = 40;
const HOSTS_AT_ONCE: usize = 8;
/// A page is gone once it has been missing so often in a row, and for so long. One that merely fails gets a month.
const MISSES: u32 = 3;
const MISSING_FOR: SignedDuration = SignedDuration::from_hours(40);
const FAILING_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
const MADE_UP: &str = "it may be made up. If you trust it, run `pagu verify --fetch` on the report";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CitedPage {
    pub url: String,
    /// When it last answered.
    pub checked: Option<Timestamp>,
    pub next: Timestamp,
    /// Since when it has been gone.
    pub gone: Option<Timestamp>,
    pub problem: Option<String>,
    hours: i64,
    /// Of the text that it last had, which is stored only if a claim is the worse for it.
    hash: String,
    validators: Option<Validators>,
    failing_since: Option<Timestamp>,
    failures: u32,
    /// Of those, the latest that said that it is not there.
    misses: u32,
}

enum Reading {
    Same,
    /// The new text is stored, for the check. `is_spare` if nothing but that needs it.
    Changed {
        receipt: Receipt,
        is_spare: bool,
        is_another_page: bool,
    },
    Failed {
        why: String,
        is_missing: bool,
    },
    /// It was not asked for, and this is why.
    Held(String),
}

impl Projects<'_> {
    pub fn sources(&self, id: &str) -> Result<Vec<CitedPage>> {
        let query = "SELECT data FROM cited_pages WHERE url IN (SELECT source FROM claims WHERE project = ?)";
        let number = self.get(id)?.number();
        self.db.read(|tx| rows(tx, query, [number]))
    }

    pub(super) fn cite_page(&self, url: &str, receipt: Option<&Receipt>) -> Result<()> {
        if self.db.read(|tx| tx.prepare_cached("SELECT 1 FROM cited_pages WHERE url = ?")?.exists([url]))? {
            return Ok(());
        }
        let kept = receipt.map(|_| self.crab.runtime.evidence.source(url)).transpose()?.flatten();
        let mut page =
            CitedPage { url: url.into(), hours: LEAST_HOURS, next: self.clock.now(), ..CitedPage::default() };
        if let Some(kept) = kept {
            (page.checked, page.hash) = (Some(kept.at), Receipt::of(url, &kept.document.text, kept.at).hash);
            page.validators = kept.validators.and_then(|validators| serde_json::from_str(&validators).ok());
            page.wait(kept.at, LEAST_HOURS);
        }
        self.store_page(&page, "INSERT INTO cited_pages VALUES (?1, ?2, ?3)")
    }

    fn store_page(&self, page: &CitedPage, sql: &str) -> Result<()> {
        let row = (&page.url, page.next.as_millisecond(), serde_json::to_string(page)?);
        Ok(self.db.write(|tx| tx.prepare_cached(sql)?.execute(row).map(drop))?)
    }

    /// Has the sources and watches of one project, or of all, looked at now.
    pub fn make_due(&self, project: Option<&Project>) -> Result<()> {
        let number = project.map(Project::number);
        self.journal.change(|tx| {
            let cited = "UPDATE cited_pages SET due = 0 WHERE url IN (SELECT source FROM claims WHERE project = ifnull(?, project))";
            tx.execute(cited, [number])?;
            Ok(tx.execute("UPDATE watches SET due = 0 WHERE project = ifnull(?, project)", [number]).map(drop)?)
        })
    }

    pub(crate) fn has_reading_due(&self) -> Result<bool> {
        let query = "SELECT 1 FROM cited_pages WHERE due <= ?1 UNION ALL SELECT 1 FROM watches WHERE due <= ?1";
        Ok(self.db.read(|tx| tx.prepare_cached(query)?.exists([self.clock.now().as_millisecond()]))?)
    }

    /// Rereads the pages and looks at the watches that are due, a batch of each. False once none is left.
    pub async fn read_due(&self) -> Result<bool> {
        self.reread().await?;
        self.look_at_watches().await?;
        self.has_reading_due()
    }

    /// Why the owner's rules keep the crab from this tool's work, if they do.
    pub(super) async fn refusal(&self, tool: &str, args: serde_json::Value) -> Result<Option<String>> {
        let scope = self.crab.scope("rereading", &Origin::Crab, false)?;
        let tools = self.crab.actions().job_tools(scope, Author::Crab).await;
        Ok(tools.permit(&Step { tool: tool.into(), args }).await.err())
    }

    async fn reread(&self) -> Result<()> {
        let query = "SELECT data FROM cited_pages WHERE due <= ? ORDER BY due, rowid LIMIT ?";
        let due: Vec<CitedPage> =
            self.db.read(|tx| rows(tx, query, (self.clock.now().as_millisecond(), PAGES_AT_ONCE)))?;
        let Some(first) = due.first() else { return Ok(()) };
        let refusal = self.refusal("web_fetch", serde_json::json!({"url": first.url})).await?;
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for page in due {
            by_host.entry(page.url.split('/').nth(2).unwrap_or_default().to_owned()).or_default().push(page);
        }
        let mut scope = self.crab.scope("rereading", &Origin::Crab, false)?;
        scope.chooser = Chooser::Plan;
        let of_host = async |pages: Vec<CitedPage>| {
            let mut readings = Vec::new();
            for mut page in pages.into_iter().take(PAGES_OF_A_HOST) {
                let reading = match &refusal {
                    Some(why) => Reading::Held(why.clone()),
                    None => self.read(&scope, &mut page).await?,
                };
                readings.push((page, reading));
            }
            Ok::<_, crate::Error>(readings)
        };
        let hosts: Vec<_> = by_host.into_values().map(of_host).collect();
        let readings = stream::iter(hosts).buffer_unordered(HOSTS_AT_ONCE).collect::<Vec<_>>().await;
        let readings: Vec<_> = readings.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let changed = readings.iter().filter(|(_, reading)| matches!(reading, Reading::Changed { .. }));
        let harmed = self.harmed(changed.map(|(page, _)| &*page.url).collect()).await?;
        let mut touched = BTreeSet::new();
        self.journal.commit(|_| {
            for (mut page, reading) in readings {
                let is_harmed = harmed.contains(&page.url);
                self.conclude(&mut page, reading, is_harmed, &mut touched)?;
                self.store_page(&page, "UPDATE cited_pages SET due = ?2, data = ?3 WHERE url = ?1")?;
            }
            touched.iter().try_for_each(|id| self.reconsider(id))
        })
    }

    async fn read(&self, scope: &Scope, page: &mut CitedPage) -> Result<Reading> {
        // What other work has stored since may have been an error page, so it must not stay the newest unexamined.
        let old = self.crab.runtime.evidence.source(&page.url)?;
        let was_read_since = old.as_ref().is_some_and(|old| page.checked.is_some_and(|checked| old.at > checked));
        if was_read_since {
            (page.validators, page.hash) = Default::default();
        }
        let new = match scope.web().reread(&page.url, page.validators.clone()).await {
            Ok(None) => return Ok(Reading::Held(MADE_UP.into())),
            Ok(Some(Fetched::Unchanged)) => return Ok(Reading::Same),
            Ok(Some(Fetched::Page(new))) if !new.document.is_placeholder && !new.document.is_only_pictures() => new,
            Ok(Some(Fetched::Page(_))) => {
                return Ok(Reading::Failed { why: "it answers with no text".into(), is_missing: false });
            }
            Err(error) => {
                let is_missing = error.kind() == io::ErrorKind::NotFound;
                return Ok(Reading::Failed { why: one_line(&error.to_string(), 200), is_missing });
            }
        };
        let (evidence, text) = (&self.crab.runtime.evidence, &new.document.text);
        let receipt =
            Receipt::of(&page.url, &text[..text.floor_char_boundary(pagu_evidence::MOST_TEXT_BYTES)], self.clock.now());
        page.validators = new.validators.clone();
        if receipt.hash == page.hash {
            return Ok(Reading::Same);
        }
        let is_spare = old.is_some() && !was_read_since && evidence.text(&receipt.hash)?.is_none();
        let is_another_page = old.is_some_and(|old| pagu_research::is_another_page(&old.document.text, text));
        let validators = new.validators.as_ref().map(serde_json::to_string).transpose()?;
        let answered = new.url.as_str().split('#').next().unwrap_or_default();
        evidence.keep_page(&page.url, answered, &new.document, validators.as_deref())?;
        Ok(Reading::Changed { receipt, is_spare, is_another_page })
    }

    /// Those of these pages whose new text leaves a claim outdated. Each report is checked once.
    async fn harmed(&self, changed: Vec<&str>) -> Result<HashSet<String>> {
        let (mut checked, mut harmed) = (HashSet::new(), HashSet::new());
        for url in changed {
            for project in self.citing(url)?.into_iter().filter(|project| checked.insert(project.id.clone())) {
                let citations = self.verdict_of(&project)?.into_iter().flat_map(|(_, verdict)| verdict.citations);
                let outdated = citations.filter(|citation| citation.status == CitationStatus::Outdated);
                harmed.extend(outdated.map(|it| it.url.split('#').next().unwrap_or_default().to_owned()));
            }
            tokio::task::yield_now().await;
        }
        Ok(harmed)
    }

    /// Notes in `touched` the projects whose claims may now stand otherwise.
    fn conclude(
        &self,
        page: &mut CitedPage,
        reading: Reading,
        is_harmed: bool,
        touched: &mut BTreeSet<String>,
    ) -> Result<()> {
        let (now, evidence) = (self.clock.now(), &self.crab.runtime.evidence);
        let hours = match reading {
            Reading::Same => page.hours * 3 / 2,
            Reading::Changed { receipt, is_another_page: true, .. } if is_harmed => {
                evidence.remove(&[receipt])?;
                page.validators = None;
                return self.failed(page, "it now holds something else".into(), true);
            }
            Reading::Changed { receipt, is_spare, .. } => {
                page.hash.clone_from(&receipt.hash);
                match is_spare && !is_harmed {
                    true => evidence.remove(&[receipt])?,
                    false => touched.extend(self.citing(&page.url)?.into_iter().map(|project| project.id)),
                }
                if is_harmed { LEAST_HOURS } else { page.hours * 3 / 4 }
            }
            Reading::Held(why) => {
                page.problem = Some(why);
                page.wait(now, LEAST_HOURS);
                return Ok(());
            }
            Reading::Failed { why, is_missing } => return self.failed(page, why, is_missing),
        };
        if page.gone.take().is_some() {
            for project in self.citing(&page.url)? {
                let project = self.edit(&project.id, |project| project.gone.retain(|url| *url != page.url))?;
                self.tell(&project, &format!("{} is back", page.url))?;
            }
        }
        (page.checked, page.problem, page.failing_since, page.failures, page.misses) = (Some(now), None, None, 0, 0);
        page.hours = hours.clamp(LEAST_HOURS, MOST_HOURS);
        page.wait(now, page.hours);
        Ok(())
    }

    fn failed(&self, page: &mut CitedPage, why: String, is_missing: bool) -> Result<()> {
        let now = self.clock.now();
        let since = *page.failing_since.get_or_insert(now);
        (page.failures, page.misses) = (page.failures + 1, if is_missing { page.misses + 1 } else { 0 });
        let long_enough = if page.misses >= MISSES { MISSING_FOR } else { FAILING_FOR };
        if page.gone.is_none() && page.failures >= MISSES && now.duration_since(since) >= long_enough {
            page.gone = Some(since);
            for project in self.citing(&page.url)? {
                self.edit(&project.id, |project| project.gone.push(page.url.clone()))?;
                let summary = format!("A source is gone, and its stored copy stands: {} ({why})", page.url);
                self.record(&project.id, Revision { kind: RevisionKind::Gone, summary, ..Revision::default() })?;
            }
        }
        page.problem = Some(why);
        page.wait(now, if page.gone.is_some() { MOST_HOURS } else { LEAST_HOURS });
        Ok(())
    }

    /// The verdict, with a word on each cited page that is gone.
    pub fn marking_gone(&self, mut verdict: Verdict) -> Result<Verdict> {
        let mut gone = HashMap::new();
        for citation in &verdict.citations {
            let url = citation.url.split('#').next().unwrap_or_default();
            let page: Option<CitedPage> =
                self.db.read(|tx| rows(tx, "SELECT data FROM cited_pages WHERE url = ?", [url]))?.pop();
            let since = page.and_then(|page| page.gone).map(|since| format!("gone since {}", since.strftime("%F")));
            gone.extend(since.or(citation.unreachable.clone()).map(|why| (citation.url.clone(), why)));
        }
        verdict.note_unreachable(&gone);
        Ok(verdict)
    }
}

impl CitedPage {
    /// Up to a tenth early, by its address, so that pages which were read together drift apart.
    fn wait(&mut self, from: Timestamp, hours: i64) {
        let early = i64::from_str_radix(&Receipt::of("", &self.url, from).hash[..2], 16).unwrap_or_default();
        self.next = from + SignedDuration::from_secs(hours * 3600 - hours * 360 * early / 255);
    }
}
