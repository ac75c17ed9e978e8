//! The crab's side of receipts: its owner's documents are sources too, and its reports keep theirs from expiring.

use std::path::Path;

use pagu_documents::{Document, Label, MAX_BYTES, Reader};
use pagu_evidence::{Given, Judges, MOST_TEXT_BYTES, Receipt, Report, Verdict, is_markdown};
use pagu_runtime::{Advisor, owners_word};
use rusqlite::Connection;

use crate::{Crab, Result, research};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

/// Only what the owner wrote last is kept as a document.
pub(crate) fn note_change(tx: &Connection, path: &str, by_owner: bool) -> Result<()> {
    let sql = if by_owner { "INSERT OR IGNORE INTO unkept VALUES (?)" } else { "DELETE FROM unkept WHERE path = ?" };
    tx.prepare_cached(sql)?.execute([path])?;
    Ok(())
}

/// The owner's documents as sources, and the sources of the crab's reports.
#[derive(Clone, Copy)]
pub struct Receipts<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Receipts<'_> {
    /// Checks a report in the box or the project. It needs no driver.
    pub async fn verify(&self, path: &str, judges: &Judges) -> Result<Verdict> {
        let report = self.crab.runtime.any_report(Path::new(path)).await?;
        let verdict = self.crab.runtime.evidence.judge(&report, self.given(&report).await?, judges).await?;
        self.crab.projects().marking_gone(verdict)
    }

    /// A report's sources beside those that are stored.
    pub async fn given(&self, report: &Report) -> Result<Given> {
        let mut unkept = Vec::new();
        // The owner's documents that no step has seen or kept yet, as when no server runs.
        for file in report.files_cited() {
            if let Some(stamp) = self.crab.box_file(&file).filter(|stamp| crate::files::is_watched(&file, stamp))
                && (self.is_unkept(&file)? || self.crab.is_unnoticed(&file, &stamp)?)
                && let Some(Document { mut text, .. }) = self.source(&file).await
            {
                text.truncate(text.floor_char_boundary(MOST_TEXT_BYTES));
                unkept.push((Receipt::of(&file, &text, self.clock.now()), text));
            }
        }
        Ok(Given { unkept, said: owners_word(self.crab.owners_texts("")) })
    }

    /// Checks `text` as if it were the file `path` in the box.
    pub(crate) fn check(&self, path: &str, text: &str) -> Result<Verdict> {
        let report = Report { folder: self.crab.workspace()?, path: path.into(), text: text.into() };
        let given = Given { unkept: Vec::new(), said: owners_word(self.crab.owners_texts("")) };
        Ok(self.crab.runtime.evidence.check_with(&report, &given)?)
    }

    pub(crate) fn next_unkept(&self) -> Result<Option<String>> {
        self.db.read(|tx| Ok(tx.prepare_cached("SELECT min(path) FROM unkept")?.query_row([], |row| row.get(0))?))
    }

    pub(crate) fn is_unkept(&self, path: &str) -> Result<bool> {
        Ok(self.db.read(|tx| tx.prepare_cached("SELECT 1 FROM unkept WHERE path = ?")?.exists([path]))?)
    }

    /// Keeps the text of a file that the owner has dropped, and its addresses, unless that is done.
    pub(crate) async fn keep_document(&self, path: &str) -> Result<()> {
        let document = if self.is_unkept(path)? { self.source(path).await } else { return Ok(()) };
        self.db.write(|tx| {
            // A task may have written to it while it was read.
            if let Some(document) = document.filter(|_| self.is_unkept(path).unwrap_or(false)) {
                self.crab.runtime.evidence.keep_file(path, &document)?;
                let links: String = document.links.iter().flat_map(|link| [&link.url, "\n"]).collect();
                self.crab.runtime.addresses.learn_given(&(links + &document.text))?;
            }
            note_change(tx, path, false)
        })?;
        self.crab.projects().document_changed(path)?;
        self.crab.notes().index_changes()
    }

    pub(crate) fn reader(&self) -> Reader {
        Reader::in_home(self.config.home.path())
    }

    pub(crate) async fn read_document(&self, path: &str) -> Result<Document> {
        let bytes = self.crab.workspace()?.read(Path::new(path), MAX_BYTES)?;
        Ok(self.reader().read(&bytes, Label::file(path)).await?)
    }

    /// `None` for a picture, and for what cannot be read.
    async fn source(&self, path: &str) -> Option<Document> {
        self.read_document(path).await.ok().filter(|document| !document.text.is_empty())
    }

    pub(crate) fn expire(&self) -> Result<()> {
        let Some(keep) = self.config.life.keep_pages.value() else { return Ok(()) };
        let with_report = |(path, _): (String, _)| {
            let is_report = is_markdown(&path) && !research::is_reading_list(&path);
            let report = is_report.then(|| self.crab.runtime.report(Path::new(&path)).ok()).flatten();
            (path, report)
        };
        Ok(self.crab.runtime.evidence.expire(&self.config.home.time(self.clock), keep.0, || {
            self.crab.notes().box_files().into_iter().map(with_report)
        })?)
    }
}
