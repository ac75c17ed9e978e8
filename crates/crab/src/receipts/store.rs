//! The pages and documents that a crab was shown. They lie in its database, where none of its tools reach.

use std::{collections::HashSet, path::Path};

use jiff::Timestamp;
use pagu_protocol::text::hex;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{address, is_markdown};
use crate::{Crab, Error, Result, research};

/// `held` is when a receipt was last fetched or last found to be cited. `unkept` lists the owner's documents
/// that have yet to be read.
const SCHEMA: &str = "
    CREATE TABLE pages (hash TEXT PRIMARY KEY, text TEXT NOT NULL);
    CREATE TABLE receipts (
        key TEXT, hash TEXT, source TEXT NOT NULL, at INTEGER NOT NULL, bytes INTEGER NOT NULL,
        held INTEGER NOT NULL, cited INTEGER NOT NULL, PRIMARY KEY (key, hash)
    );
    CREATE INDEX receipts_by_hash ON receipts (hash);
    CREATE TABLE unkept (path TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE research (folder TEXT PRIMARY KEY, question TEXT NOT NULL);
";
const MOST_TEXT_BYTES: usize = 6 << 20;
const MOST_UNCITED_BYTES: i64 = 256 << 20;
/// A citation is checked against this many versions of a page: those found cited before, then the newest.
const MOST_VERSIONS: u32 = 20;

/// Proof that the crab was shown a text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Receipt {
    /// The address that answered, or the document's path in the box.
    pub source: String,
    pub at: Timestamp,
    /// SHA-256 of the text.
    pub hash: String,
}

impl Receipt {
    pub(super) fn of(source: &str, text: &str, at: Timestamp) -> Self {
        let hash = hex(&Sha256::digest(text));
        Self { source: source.into(), at, hash }
    }
}

pub(crate) fn migrate(db: &pagu_store::Db) -> Result<()> {
    Ok(db.migrate("receipts", &[SCHEMA])?)
}

/// Only what the owner wrote last is kept as a document.
pub(crate) fn note_change(tx: &Connection, path: &str, by_owner: bool) -> Result<()> {
    let sql = if by_owner { "INSERT OR IGNORE INTO unkept VALUES (?)" } else { "DELETE FROM unkept WHERE path = ?" };
    tx.prepare_cached(sql)?.execute([path])?;
    Ok(())
}

pub(super) fn versions(tx: &Connection, key: &str) -> Result<Vec<Receipt>> {
    let sql = "SELECT source, at, hash FROM (SELECT * FROM receipts WHERE key = ? ORDER BY cited DESC, at DESC LIMIT ?)
               ORDER BY at DESC";
    let receipt =
        |(source, at, hash)| Receipt { source, at: Timestamp::from_millisecond(at).unwrap_or_default(), hash };
    let mut select = tx.prepare_cached(sql)?;
    Ok(select.query_map((key, MOST_VERSIONS), |row| row.try_into().map(receipt))?.collect::<Result<_, _>>()?)
}

impl Crab {
    /// The text behind a receipt, while it is kept.
    pub fn stored_text(&self, hash: &str) -> Result<Option<String>> {
        let sql = "SELECT text FROM pages WHERE hash = ?";
        Ok(self.db.read(|tx| tx.query_row(sql, [hash], |row| row.get(0)).optional())?)
    }

    pub(super) fn keep_receipt(&self, keys: &[String], source: &str, text: &str) -> Result<()> {
        let text = &text[..text.floor_char_boundary(MOST_TEXT_BYTES)];
        let Receipt { source, at, hash } = Receipt::of(source, text, self.clock.now());
        self.db.write(|tx| {
            tx.prepare_cached("INSERT OR IGNORE INTO pages VALUES (?, ?)")?.execute((&hash, text))?;
            let sql =
                "INSERT INTO receipts VALUES (?1, ?2, ?3, ?4, ?5, ?4, 0) ON CONFLICT DO UPDATE SET at = ?4, held = ?4";
            for key in keys {
                tx.prepare_cached(sql)?.execute((key, &hash, &source, at.as_millisecond(), text.len() as i64))?;
            }
            Ok(())
        })
    }

    /// Keeps the text of what the owner has dropped since the last call.
    pub(crate) async fn keep_documents(&self) -> Result<()> {
        let mut bytes = 0;
        for path in self.documents_waiting()? {
            if bytes < MOST_UNCITED_BYTES
                && let Some(text) = self.document(&path).await?
            {
                bytes += text.len() as i64;
                self.keep_receipt(&[address::of_file(&path)], &path, &text)?;
            }
            self.db.write(|tx| note_change(tx, &path, false))?;
        }
        Ok(())
    }

    pub(super) fn documents_waiting(&self) -> Result<Vec<String>> {
        self.db.read(|tx| {
            let mut select = tx.prepare_cached("SELECT path FROM unkept")?;
            Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// `None` for a picture, and for what cannot be read.
    pub(super) async fn document(&self, path: &str) -> Result<Option<String>> {
        let read = pagu_tools::read_document(&*self.workspace()?, Path::new(path), MOST_TEXT_BYTES).await;
        Ok((read.ok && read.source.is_some()).then_some(read.text))
    }

    /// Drops the receipts that are old or over the limit, unless a report rests on them. Finding that out means
    /// reading every report, so it waits until there is a batch.
    pub(crate) fn expire_receipts(&self) -> Result<()> {
        let Some(keep) = self.config.life.keep_pages.value() else { return Ok(()) };
        let (now, time) = (self.clock.now().as_millisecond(), self.config.home.time(&*self.clock));
        let [old, overdue] = [keep.0, keep.0 + keep.0 / 30].map(|age| time.ago(age).as_millisecond());
        let due = self.db.read(|tx| {
            let sql = "SELECT key, hash FROM (
                           SELECT *, sum(bytes * (1 - cited)) OVER (ORDER BY held DESC, rowid DESC) AS total FROM receipts
                       ) WHERE held <= ? OR total > ? AND NOT cited";
            let mut select = tx.prepare_cached(sql)?;
            if !select.exists((overdue, MOST_UNCITED_BYTES))? {
                return Ok(Vec::new());
            }
            let rows = select.query_map((old, MOST_UNCITED_BYTES / 4 * 3), |row| row.try_into())?;
            rows.collect::<Result<Vec<(String, String)>, _>>()
        })?;
        if due.is_empty() {
            return Ok(());
        }
        let needed = self.needed(&due.iter().map(|(key, _)| key.as_str()).collect())?;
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
            Ok::<_, Error>(())
        })
    }

    /// The hashes, among those of `keys`, that a citation rests on, and those of documents still in the box.
    fn needed(&self, keys: &HashSet<&str>) -> Result<HashSet<String>> {
        let mut needed = HashSet::new();
        for (path, _) in self.box_files() {
            let as_document = address::of_file(&path);
            if keys.contains(&*as_document) {
                let newest = self.db.read(|tx| versions(tx, &as_document))?.into_iter().next();
                needed.extend(newest.map(|receipt| receipt.hash));
            }
            let is_report = is_markdown(&path) && !research::is_reading_list(&path);
            let Some(report) = is_report.then(|| self.read_report(&path).ok()).flatten() else { continue };
            if self.keys_cited(&path, &report).iter().any(|key| keys.contains(key.as_str())) {
                let citations = match self.check(&path, &report, &[]) {
                    Err(Error::Invalid(_)) => continue,
                    checked => checked?.citations,
                };
                needed.extend(citations.into_iter().filter_map(|citation| Some(citation.receipt?.hash)));
            }
        }
        Ok(needed)
    }
}
