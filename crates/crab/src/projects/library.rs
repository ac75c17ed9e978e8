//! The reports as a library: the state of their claims, the index in the box, and the site that is made of them.

use std::{collections::BTreeSet, path::Path};

use pagu_evidence::{CitationStatus, Verdict, is_markdown};
use pagu_protocol::text::one_line;
use pagu_research::{
    export::{Entry, Export, site},
    is_address,
};

use super::{Claim, MOST_TITLE_CHARS, Project, ProjectState, Projects, Revision, RevisionKind, StepKind};
use crate::{Error, Result, files, schedule::rows};

pub(crate) const INDEX: &str = "library.md";
const MADE_BY_PAGU: &str = "<!-- pagu writes this index anew whenever a report changes. -->";
const MOST_UNCHECKED: usize = 20;
const MOST_ANSWER_CHARS: usize = 600;

/// A path, and the text that belongs there.
type SiteFile = (String, String);

impl Projects<'_> {
    /// Takes a report in the box into the library, whoever wrote it, so that it is kept true.
    pub fn keep(&self, path: &str, by_owner: bool) -> Result<Project> {
        if !is_markdown(path) || self.crab.box_file(path).is_none() {
            return Err(Error::Invalid(format!("{} is no Markdown file in the crab's box", one_line(path, 200))));
        }
        let project = self.journal.change(|_| {
            let known = self.select("report = ?", [path])?.pop();
            let (is_new, text) = (known.is_none(), self.crab.read_own(path)?);
            let title = one_line(pagu_memory::Document::parse(&text).title().unwrap_or(path), MOST_TITLE_CHARS);
            let mut project = known.map_or_else(|| self.create(&title), Ok)?;
            // Nothing is known of what went into it.
            (project.report, project.private) = (Some(path.into()), project.private || is_new);
            project.by_owner |= by_owner;
            if by_owner || project.state != ProjectState::Dropped {
                project.reopen();
            }
            self.store(&project)?;
            let (project, _) = self.assess(&project.id)?;
            let summary = format!("Took {path} into the library");
            if is_new { self.record(&project.id, Revision { summary, ..Revision::default() }) } else { Ok(project) }
        })?;
        self.write_index().map(|()| project)
    }

    pub(super) fn claims_of(&self, project: &Project) -> Result<Vec<Claim>> {
        self.db.read(|tx| rows(tx, "SELECT data FROM claims WHERE project = ?", [project.number()]))
    }

    /// By the rules and by what models have answered before. `None` if there is no report that can be checked.
    pub(super) fn verdict_of(&self, project: &Project) -> Result<Option<(String, Verdict)>> {
        let Some(path) = project.report.as_ref().filter(|path| self.crab.box_file(path).is_some()) else {
            return Ok(None);
        };
        match self.crab.runtime.report(Path::new(path)) {
            Ok(report) => match self.crab.receipts().check(path, &report.text) {
                Err(Error::Invalid(_)) => Ok(None),
                verdict => Ok(Some((report.text, verdict?))),
            },
            Err(_) => Ok(None),
        }
    }

    /// Brings the card in line with its report, and says whether a claim is outdated that was not before.
    pub(super) fn assess(&self, id: &str) -> Result<(Project, bool)> {
        let project = self.get(id)?;
        let stamp = project.report.as_ref().and_then(|path| self.crab.box_file(path)).map(|file| files::stamp(&file));
        let checked = self.verdict_of(&project)?;
        let (is_there, (text, verdict)) = (checked.is_some(), checked.unwrap_or_default());
        let cited = verdict.citations.iter().filter(|it| it.claims > 0 && project.state != ProjectState::Dropped);
        let claims = cited.map(|it| {
            let page = it.url.split('#').next().filter(|url| is_address(url));
            let source = page.or(it.receipt.as_ref().map(|receipt| &*receipt.source)).unwrap_or_default();
            (source, it, Claim { sentence: it.sentence.clone(), url: it.url.clone(), status: it.status })
        });
        let (claims, old): (Vec<_>, _) = (claims.collect(), self.claims_of(&project)?);
        let is_stale = claims.iter().any(|(.., it)| it.status == CitationStatus::Outdated && !old.contains(it));
        self.journal.commit(|tx| {
            self.crab.runtime.evidence.hold(&verdict)?;
            let mut forget = tx.prepare_cached("DELETE FROM claims WHERE project = ? RETURNING source")?;
            let before: BTreeSet<String> =
                forget.query_map([project.number()], |row| row.get(0))?.collect::<Result<_, _>>()?;
            for (source, citation, claim) in &claims {
                let row = (project.number(), source, serde_json::to_string(claim)?);
                tx.prepare_cached("INSERT INTO claims VALUES (?, ?, ?)")?.execute(row)?;
                if is_address(source) {
                    self.cite_page(source, citation.receipt.as_ref())?;
                }
            }
            let uncited =
                "DELETE FROM cited_pages WHERE url = ?1 AND NOT EXISTS (SELECT 1 FROM claims WHERE source = ?1)";
            before.iter().try_for_each(|url| tx.prepare_cached(uncited)?.execute([url]).map(drop))?;
            tx.execute("UPDATE projects SET stamp = ? WHERE number = ?", (stamp, project.number()))?;
            let project = self.edit(id, |project| {
                (project.claims, project.verified) = (verdict.claims, verdict.verified);
                let unchecked =
                    verdict.faults().map(|it| &it.sentence).chain(verdict.uncited.iter().map(|it| &it.sentence));
                project.unchecked = unchecked.take(MOST_UNCHECKED).map(|it| one_line(it, 300)).collect();
                project.unchecked.dedup();
                project.answer = one_line(&pagu_research::opening(&text), MOST_ANSWER_CHARS);
                project.gone.retain(|url| claims.iter().any(|(source, ..)| source == url));
                project.private |= verdict.citations.iter().any(|it| !is_address(&it.url));
                if !is_there {
                    project.steps.retain(|step| step.kind == StepKind::Research);
                }
            })?;
            Ok((project, is_stale))
        })
    }

    /// For when a source of the report may have changed.
    pub(super) fn reconsider(&self, id: &str) -> Result<()> {
        self.journal.commit(|_| if self.assess(id)?.1 { self.needs_revising(id) } else { Ok(()) })
    }

    pub(super) fn needs_revising(&self, id: &str) -> Result<()> {
        let project = self.edit(id, |project| {
            project.add_step(StepKind::Revise, "", false);
            if !project.is_shelved() {
                project.reopen();
            }
        })?;
        self.tell(&project, if project.news.is_empty() { "A cited passage has changed" } else { "There is news" })
    }

    pub(super) fn citing(&self, source: &str) -> Result<Vec<Project>> {
        self.select("number IN (SELECT project FROM claims WHERE source = ?)", [source])
    }

    /// The sources of this report, if it is a project's, have just been read again by other means.
    pub fn report_checked(&self, path: &str) -> Result<()> {
        self.journal.change(|_| self.select("report = ?", [path])?.iter().try_for_each(|it| self.reconsider(&it.id)))
    }

    /// The owner has put a new version of a document in the box.
    pub(crate) fn document_changed(&self, path: &str) -> Result<()> {
        self.citing(path)?.iter().try_for_each(|project| self.reconsider(&project.id))
    }

    /// Reports that have been edited, deleted or put back, by the owner or by the crab's other tools.
    pub(super) fn follow_edits(&self) -> Result<()> {
        let differs = "report NOTNULL AND stamp IS NOT (SELECT stamp FROM files WHERE path = report)";
        let mut has_changed = false;
        for project in self.select(differs, [])? {
            let stamp = project.report.as_ref().and_then(|path| self.crab.box_file(path)).map(|it| files::stamp(&it));
            let sql = "SELECT 1 FROM projects WHERE number = ? AND stamp IS ?";
            if self.db.read(|tx| tx.prepare_cached(sql)?.exists((project.number(), &stamp)))? {
                continue;
            }
            has_changed = true;
            self.journal.commit(|_| {
                let old = self.claims_of(&project)?;
                let (now, _) = self.assess(&project.id)?;
                // An old sentence that the owner has put back stays. One that held until now is revised.
                let held = |it: &Claim| old.contains(&Claim { status: CitationStatus::Verified, ..it.clone() });
                if self.claims_of(&now)?.iter().any(|it| it.status == CitationStatus::Outdated && held(it)) {
                    self.needs_revising(&project.id)?;
                }
                let summary = match stamp {
                    None => "The report is no longer in the box".into(),
                    Some(_) if old == self.claims_of(&now)? && project.answer == now.answer => return Ok(()),
                    Some(_) => format!("The report was edited: {} of {} claims verified", now.verified, now.claims),
                };
                self.record(&project.id, Revision { kind: RevisionKind::Edited, summary, ..Revision::default() })
                    .map(drop)
            })?;
        }
        if has_changed { self.write_index() } else { Ok(()) }
    }

    /// Those whose reports are there and wanted, the latest change first.
    pub fn library(&self) -> Result<Vec<Project>> {
        let mut all = self.select("report NOTNULL AND stamp NOTNULL AND data ->> 'state' != 'dropped'", [])?;
        all.sort_by_key(|project| std::cmp::Reverse((project.updated, project.number())));
        Ok(all)
    }

    /// A file of that name that is the owner's own stays as it is.
    pub(super) fn write_index(&self) -> Result<()> {
        let (old, all) = (self.crab.read_own(INDEX)?, self.library()?);
        if !old.is_empty() && !old.starts_with(MADE_BY_PAGU) || old.is_empty() && all.is_empty() {
            return Ok(());
        }
        let link = |project: &Project| {
            let (title, path) = (project.title.replace(['[', ']'], ""), project.report.as_deref().unwrap_or_default());
            format!("[{title}](<{path}>)")
        };
        let entry = |project: &Project| {
            let related = all.iter().filter(|other| are_related(project, other)).map(link).collect::<Vec<_>>();
            let related =
                if related.is_empty() { String::new() } else { format!(" · See also {}", related.join(", ")) };
            let (id, day, answer) = (&project.id, project.updated.strftime("%F"), one_line(&project.answer, 300));
            let checked = format!("{} of {} claims verified", project.verified, project.claims);
            format!("\n## {}\n\n{answer}\n\n{id} · {day} · {checked}{related}\n", link(project))
        };
        let index = format!("{MADE_BY_PAGU}\n# {}\n{}", self.name(), all.iter().map(entry).collect::<String>());
        if index == old { Ok(()) } else { self.crab.write_chore(INDEX, &index) }
    }

    fn name(&self) -> String {
        format!("{}'s library", one_line(&self.crab.identity.name, 40))
    }

    /// The files of a static site, and the private projects that it leaves out. Those that are `included` by id are in
    /// it even so; the passages of the owner's files only with `quotes_private`.
    pub fn site(&self, included: &[String], quotes_private: bool) -> Result<(Vec<SiteFile>, Vec<Project>)> {
        let included: Vec<_> = included.iter().map(|id| Ok(self.get(id)?.id)).collect::<Result<_>>()?;
        let (mut shown, mut left_out) = (Vec::new(), Vec::new());
        for project in self.library()? {
            let Some((text, verdict)) = self.verdict_of(&project)? else { continue };
            // It may have been edited since a step last looked.
            let is_private = project.private || verdict.citations.iter().any(|it| !is_address(&it.url));
            match is_private && !included.contains(&project.id) {
                true => left_out.push(project),
                false => shown.push((project, text, self.marking_gone(verdict)?)),
            }
        }
        let file = |project: &Project| format!("reports/{}.html", project.id);
        let entry = |(project, text, verdict): &(Project, String, Verdict)| {
            let export = Export::new(text, verdict, &self.crab.runtime.evidence, quotes_private);
            let related = shown.iter().map(|(other, ..)| other).filter(|other| are_related(project, other));
            Ok(Entry {
                file: file(project),
                export: export.map_err(std::io::Error::other)?,
                updated: format!("{:.0}", project.updated),
                related: related.map(file).collect(),
            })
        };
        let entries: Vec<_> = shown.iter().map(entry).collect::<Result<_>>()?;
        let id = format!("{:x}", self.crab.identity.genome.number("feed", 0));
        Ok((site(&self.name(), &id, &entries), left_out))
    }
}

fn are_related(a: &Project, b: &Project) -> bool {
    a.related.contains(&b.id) || b.related.contains(&a.id)
}
