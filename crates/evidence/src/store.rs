//! The pages and documents that tasks were shown. They lie in a database, where no tool reaches.

use std::{collections::HashSet, path::Path, sync::Arc, time::Duration};

use jiff::Timestamp;
use pagu_config::HomeTime;
use pagu_documents::Document;
use pagu_protocol::{Clock, text::hex};
use pagu_store::Db;
use rusqlite::OptionalExtension;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Error, Report, Result, Verdict, address};

/// `held` is when a receipt was last fetched or last found to be cited.
const SCHEMA: &str = "
    CREATE TABLE pages (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
    CREATE TABLE receipts (
        key TEXT, hash TEXT, source TEXT NOT NULL, at INTEGER NOT NULL, bytes INTEGER NOT NULL,
        held INTEGER NOT NULL, cited INTEGER NOT NULL, PRIMARY KEY (key, hash)
    );
    CREATE INDEX receipts_by_hash ON receipts (hash);
";
/// `structure` is the document but for its text, if the two together are all of it.
const STRUCTURE: &str =
    "ALTER TABLE receipts ADD COLUMN structure TEXT; ALTER TABLE receipts ADD COLUMN validators TEXT;";
/// One-off tasks share a database, and each sees only what was read in its own folder.
const FOLDERS: &str = "
    CREATE TABLE receipt_folders (key TEXT, hash TEXT, folder TEXT, PRIMARY KEY (key, hash, folder)) WITHOUT ROWID;
    CREATE TRIGGER receipt_removed AFTER DELETE ON receipts BEGIN
        DELETE FROM receipt_folders WHERE key = old.key AND hash = old.hash;
    END;
";
/// Whether a row of `receipts` was read in the folder `?1`, or there is no folder to ask about.
pub(crate) const IS_HERE: &str = "(?1 IS NULL OR EXISTS (
    SELECT 1 FROM receipt_folders it WHERE it.key = receipts.key AND it.hash = receipts.hash AND folder = ?1
))";
pub const MOST_TEXT_BYTES: usize = 6 << 20;
const MOST_UNCITED_BYTES: i64 = 256 << 20;
/// A citation is checked against this many versions of a page: those found cited before, then the newest.
const MOST_VERSIONS: u32 = 20;

/// Proof that a task was shown a text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Receipt {
    /// The address that answered, or the document's path.
    pub source: String,
    pub at: Timestamp,
    /// SHA-256 of the text.
    pub hash: String,
}

impl Receipt {
    pub fn of(source: &str, text: &str, at: Timestamp) -> Self {
        Self { source: source.into(), at, hash: hex(&Sha256::digest(text)) }
    }
}

#[derive(Clone)]
pub struct Evidence {
    pub(crate) db: Db,
    clock: Arc<dyn Clock>,
    pub(crate) folder: Option<Arc<str>>,
}

impl Evidence {
    pub fn open(db: Db, clock: Arc<dyn Clock>) -> Result<Self, pagu_store::Error> {
        db.migrate("receipts", &[SCHEMA, STRUCTURE, crate::judges::SCHEMA, FOLDERS])?;
        Ok(Self { db, clock, folder: None })
    }

    /// Leaves out what was read in other folders. A report may still cite a page of the web that was.
    pub fn read_in(self, folder: &Path) -> Self {
        Self { folder: Some(folder.to_string_lossy().into()), ..self }
    }

    /// Keeps a page under both the address that was asked for and the one that answered.
    pub fn keep_page(&self, asked: &str, answered: &str, page: &Document, validators: Option<&str>) -> Result<()> {
        self.keep(&[address::of_page(asked), address::of_page(answered)], answered, page, validators)
    }

    /// Keeps a document that the owner gave.
    pub fn keep_file(&self, path: &str, document: &Document) -> Result<()> {
        self.keep(&[address::of_file(path)], path, document, None)
    }

    fn keep(&self, keys: &[String], source: &str, document: &Document, validators: Option<&str>) -> Result<()> {
        let text = &document.text[..document.text.floor_char_boundary(MOST_TEXT_BYTES)];
        let is_whole = text.len() == document.text.len() && document.pictures.is_empty();
        let structure = is_whole
            .then(|| serde_json::to_string(&Document { text: String::new(), ..document.clone() }).ok())
            .flatten();
        let bytes = (text.len() + structure.as_ref().map_or(0, String::len)) as i64;
        let Receipt { source, at, hash } = Receipt::of(source, text, self.clock.now());
        self.db.write(|tx| {
            tx.prepare_cached("INSERT OR IGNORE INTO pages VALUES (?, ?)")?.execute((&hash, text))?;
            let sql = "INSERT INTO receipts VALUES (?1, ?2, ?3, ?4, ?5, ?4, 0, ?6, ?7)
                       ON CONFLICT DO UPDATE SET source = ?3, at = ?4, held = ?4, structure = ?6, validators = ?7";
            for key in keys {
                tx.prepare_cached(sql)?.execute((
                    key,
                    &hash,
                    &source,
                    at.as_millisecond(),
                    bytes,
                    &structure,
                    validators,
                ))?;
                if let Some(folder) = &self.folder {
                    let sql = "INSERT OR IGNORE INTO receipt_folders VALUES (?, ?, ?)";
                    tx.prepare_cached(sql)?.execute((key, &hash, folder))?;
                }
            }
            Ok(())
        })
    }

    /// The text behind a receipt, while it is kept.
    pub fn text(&self, hash: &str) -> Result<Option<String>> {
        let sql = "SELECT text FROM pages WHERE hash = ?";
        Ok(self.db.read(|tx| tx.query_row(sql, [hash], |row| row.get(0)).optional())?)
    }

    /// The text of a page as it was last fetched.
    pub fn page(&self, url: &str) -> Result<Option<String>> {
        let newest = self.versions(&address::of_page(url))?.into_iter().next();
        newest.map_or(Ok(None), |receipt| self.text(&receipt.hash))
    }

    /// Newest first.
    pub(crate) fn versions(&self, key: &str) -> Result<Vec<Receipt>> {
        let sql = format!(
            "SELECT source, at, hash FROM (
                 SELECT *, rowid AS number FROM receipts WHERE {IS_HERE} AND key = ?2 ORDER BY cited DESC, at DESC LIMIT ?3
             ) ORDER BY at DESC, number DESC"
        );
        let asked = (address::path_in(key).and(self.folder.as_deref()), key, MOST_VERSIONS);
        let receipt =
            |(source, at, hash)| Receipt { source, at: Timestamp::from_millisecond(at).unwrap_or_default(), hash };
        self.db.read(|tx| {
            let mut select = tx.prepare_cached(&sql)?;
            Ok(select.query_map(asked, |row| row.try_into().map(receipt))?.collect::<Result<_, _>>()?)
        })
    }

    /// A receipt for each kept text that passes the test.
    pub fn holding(&self, test: impl Fn(&str) -> bool) -> Result<Vec<Receipt>, pagu_store::Error> {
        let sql = "SELECT min(source), text FROM pages JOIN receipts USING (hash) GROUP BY hash";
        self.db.read(|tx| {
            let (mut select, mut found) = (tx.prepare(sql)?, Vec::new());
            for page in select.query_map([], |row| <(String, String)>::try_from(row))? {
                let (source, text) = page?;
                found.extend(test(&text).then(|| Receipt::of(&source, &text, self.clock.now())));
            }
            Ok(found)
        })
    }

    pub fn remove(&self, receipts: &[Receipt]) -> Result<(), pagu_store::Error> {
        self.db.write(|tx| {
            for Receipt { hash, .. } in receipts {
                tx.execute("DELETE FROM receipts WHERE hash = ?", [hash])?;
                tx.execute("DELETE FROM pages WHERE hash = ?", [hash])?;
            }
            Ok(())
        })
    }

    /// Notes that a report rests on these receipts.
    pub fn hold(&self, verdict: &Verdict) -> Result<()> {
        let mut hashes = verdict.citations.iter().filter_map(|citation| Some(&citation.receipt.as_ref()?.hash));
        // The newest version stays too, or an outdated claim would turn green again.
        let sql = "UPDATE receipts SET cited = 1 WHERE hash = ?1 OR rowid IN (
                       SELECT later.rowid FROM receipts cited JOIN receipts later USING (key)
                       WHERE cited.hash = ?1 ORDER BY later.at DESC LIMIT 2
                   )";
        Ok(self.db.write(|tx| hashes.try_for_each(|hash| tx.prepare_cached(sql)?.execute([hash]).map(drop)))?)
    }

    /// Where reports cannot be looked for, all that one was ever seen to rest on stays.
    pub fn expire_uncited(&self, time: &HomeTime, keep: Duration) -> Result<()> {
        self.expire_among("NOT cited", time, keep, |_| Ok(HashSet::new()))
    }

    /// Drops the receipts that are old or over the limit, but for those that a report rests on and those of
    /// documents that are still there. `files` gives each path, with a report if it is one; reading them all is slow,
    /// so it waits until there is a batch.
    pub fn expire<I>(&self, time: &HomeTime, keep: Duration, files: impl FnOnce() -> I) -> Result<()>
    where
        I: Iterator<Item = (String, Option<Report>)>,
    {
        self.expire_among("true", time, keep, |keys| {
            let mut needed = HashSet::new();
            for (path, report) in files() {
                let as_document = address::of_file(&path);
                if keys.contains(&*as_document) {
                    needed.extend(self.versions(&as_document)?.into_iter().next().map(|receipt| receipt.hash));
                }
                let cites_any = |report: &Report| report.keys_cited().iter().any(|key| keys.contains(key.as_str()));
                let Some(report) = report.filter(cites_any) else { continue };
                for key in report.keys_cited() {
                    needed.extend(self.versions(&key)?.into_iter().next().map(|newest| newest.hash));
                }
                let citations = match self.check(&report, &[]) {
                    Err(Error::Invalid(_)) => continue,
                    checked => checked?.citations,
                };
                needed.extend(citations.into_iter().filter_map(|citation| Some(citation.receipt?.hash)));
            }
            Ok(needed)
        })
    }

    fn expire_among(
        &self,
        rows: &str,
        time: &HomeTime,
        keep: Duration,
        needed: impl FnOnce(HashSet<&str>) -> Result<HashSet<String>>,
    ) -> Result<()> {
        let now = self.clock.now().as_millisecond();
        let [old, overdue] = [keep, keep + keep / 30].map(|age| time.ago(age).as_millisecond());
        let due = self.db.read(|tx| {
            let mut select = tx.prepare_cached(&format!(
                "SELECT key, hash FROM (
                     SELECT *, sum(bytes * (1 - cited)) OVER (ORDER BY held DESC, rowid DESC) AS total FROM receipts
                 ) WHERE {rows} AND (held <= ? OR total > ? AND NOT cited)"
            ))?;
            if !select.exists((overdue, MOST_UNCITED_BYTES))? {
                return Ok(Vec::new());
            }
            let rows = select.query_map((old, MOST_UNCITED_BYTES / 4 * 3), |row| row.try_into())?;
            rows.collect::<Result<Vec<(String, String)>, _>>()
        })?;
        if due.is_empty() {
            return Ok(());
        }
        let needed = needed(due.iter().map(|(key, _)| key.as_str()).collect())?;
        self.db.write(|tx| {
            for (key, hash) in &due {
                if needed.contains(hash) {
                    tx.execute("UPDATE receipts SET held = ?, cited = 1 WHERE key = ? AND hash = ?", (now, key, hash))?;
                } else {
                    tx.execute("DELETE FROM receipts WHERE key = ? AND hash = ?", (key, hash))?;
                    let sql =
                        "DELETE FROM pages WHERE hash = ?1 AND NOT EXISTS (SELECT 1 FROM receipts WHERE hash = ?1)";
                    tx.execute(sql, [hash])?;
                }
            }
            Ok(())
        })
    }
}
