//! Reading a vault without a question: by id, by time, by kind.

use jiff::Timestamp;
use rusqlite::{Params, types::Value};
use serde::Serialize;

use crate::{Error, Memory, Profile, Result, Vault, rows};

/// Which memories [`Vault::list`] returns. Every field that is set must hold.
#[derive(Clone, Debug)]
pub struct Listing {
    pub limit: usize,
    pub kind: Option<String>,
    pub session: Option<String>,
    pub project: Option<String>,
    /// Only those of no project.
    pub general: bool,
    /// Without one, sections of files are left out.
    pub collection: Option<String>,
    /// Only the sections of files whose `COLLECTION/PATH` matches this SQLite glob.
    pub files: Option<String>,
    pub since: Option<Timestamp>,
    pub before: Option<Timestamp>,
    pub pinned: bool,
    /// The archived and snoozed memories, in place of those in use.
    pub hidden: bool,
    /// Only those whose `review_by` date has come.
    pub to_review: bool,
    pub oldest_first: bool,
}

impl Default for Listing {
    fn default() -> Self {
        Self {
            limit: 20,
            kind: None,
            session: None,
            project: None,
            general: false,
            collection: None,
            files: None,
            since: None,
            before: None,
            pinned: false,
            hidden: false,
            to_review: false,
            oldest_first: false,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Stats {
    pub memories: u64,
    pub archived: u64,
    pub superseded: u64,
    pub pinned: u64,
    pub profile: Profile,
    /// The model that made the stored vectors.
    pub embedder: Option<String>,
    pub embedded: u64,
    pub bytes: u64,
}

impl Vault {
    /// Any memory, archived or not.
    pub fn get(&self, id: &str) -> Result<Option<Memory>> {
        Ok(self.db.read(|db| rows::find(db, id))?.map(|stored| stored.memory))
    }

    /// The memory with this id, or the only one whose id starts with these four or more characters.
    pub fn resolve(&self, id: &str) -> Result<Memory> {
        let mut found = self.select("WHERE id BETWEEN ?1 AND ?1 || char(0x10ffff) ORDER BY id LIMIT 2", [id])?;
        // Ids that a person chose, such as `note-1` and `note-12`, are never guessed at.
        let may_be_short = id.len() >= 4 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        match found.as_slice() {
            [first, ..] if first.id == id => Ok(found.swap_remove(0)),
            [only] if may_be_short && [8, 12].contains(&only.id.len()) => Ok(found.swap_remove(0)),
            [_, _] if may_be_short => Err(Error::Invalid(format!("several ids start with `{id}`. Give more of it"))),
            _ => Err(Error::NoSuchMemory(id.into())),
        }
    }

    /// How many memories there are, archived ones included.
    pub fn count(&self) -> Result<u64> {
        self.number("SELECT memories FROM memory_state")
    }

    /// The latest memories that are in use, newest first.
    pub fn recent(&self, limit: usize) -> Result<Vec<Memory>> {
        self.list(&Listing { limit, ..Listing::default() })
    }

    /// A mark for [`Vault::added_after`], which no clock moves.
    pub fn last_added(&self) -> Result<u64> {
        self.number("SELECT ifnull(max(n), 0) FROM memories")
    }

    /// Without sections of files.
    pub fn added_after(&self, mark: u64) -> Result<Vec<Memory>> {
        self.select("WHERE n > ? AND collection ISNULL ORDER BY n", [mark as i64])
    }

    /// Sections of files and snoozed memories included, in the order in which they came.
    pub fn unarchived(&self) -> Result<Vec<Memory>> {
        self.select("WHERE archived_at ISNULL ORDER BY n", [])
    }

    pub fn list(&self, listing: &Listing) -> Result<Vec<Memory>> {
        let time = |time: Option<Timestamp>| time.map(|time| Value::Integer(time.as_microsecond()));
        let text = |text: &Option<String>| text.clone().map(Value::Text);
        let now = time(Some(self.clock.now()));
        let today = listing.to_review.then(|| self.clock.local().date().to_string());
        // Only the tests that apply enter the statement, so that SQLite can choose an index.
        let tests = [
            ("kind = ?", text(&listing.kind)),
            ("session = ?", text(&listing.session)),
            ("project = ?", text(&listing.project)),
            ("collection = ?", text(&listing.collection)),
            ("collection || '/' || path GLOB ?", text(&listing.files)),
            ("substr(extra ->> 'review_by', 1, 10) <= ?", text(&today)),
            ("at >= ?", time(listing.since)),
            ("at < ?", time(listing.before)),
            ("(archived_at NOTNULL OR snoozed_until > ?)", now.clone().filter(|_| listing.hidden)),
            ("archived_at ISNULL AND ifnull(snoozed_until, 0) <= ?", now.filter(|_| !listing.hidden)),
        ];
        let (mut tests, values): (Vec<_>, Vec<_>) =
            tests.into_iter().filter_map(|(test, value)| Some((test, value?))).unzip();
        tests.extend(listing.pinned.then_some("pinned"));
        tests.extend(listing.general.then_some("project ISNULL"));
        let wants_files = listing.collection.is_some() || listing.files.is_some() || listing.pinned || listing.hidden;
        tests.extend(listing.to_review.then_some("extra ->> 'review_by' NOTNULL"));
        tests.extend((!wants_files && !listing.to_review).then_some("+collection ISNULL"));
        let order = if listing.oldest_first { "at, n" } else { "at DESC, n DESC" };
        let clause = format!("WHERE {} ORDER BY {order} LIMIT {}", tests.join(" AND "), listing.limit as i64);
        self.select(&clause, rusqlite::params_from_iter(values))
    }

    /// A memory among those just before and after it in time, oldest first.
    pub fn timeline(&self, id: &str, before: usize, after: usize) -> Result<Vec<Memory>> {
        self.snapshot(|db| {
            let focus = rows::require(db, id)?;
            let side = |clause: &str, limit: usize| {
                let place = (focus.memory.timestamp.as_microsecond(), focus.n, limit as i64);
                self.select(&format!("WHERE archived_at ISNULL AND (at, n) {clause} LIMIT ?"), place)
            };
            let earlier = side("< (?, ?) ORDER BY at DESC, n DESC", before)?;
            let later = side("> (?, ?) ORDER BY at, n", after)?;
            Ok(earlier.into_iter().rev().chain([focus.memory]).chain(later).collect())
        })
    }

    /// The memories that name `id` among their sources.
    pub fn citing(&self, id: &str) -> Result<Vec<Memory>> {
        self.select("WHERE depth > 0 AND instr(sources, json_quote(?))", [id])
    }

    /// The agent's own thoughts from before a time that nothing has shown to matter, oldest first.
    pub fn faded_thoughts(&self, before: Timestamp, most_importance: u8, limit: usize) -> Result<Vec<Memory>> {
        let clause = "WHERE at < ?1 AND ifnull(confirmed_at, at) < ?1 AND importance <= ?2 AND kind = 'thought'
                      AND source = 'thought' AND archived_at ISNULL AND NOT pinned AND uses = 0 ORDER BY at, n LIMIT ?3";
        self.select(clause, (before.as_microsecond(), most_importance, limit as i64))
    }

    pub fn stats(&self) -> Result<Stats> {
        let count = |test: &str| self.number(&format!("SELECT count(*) FROM memories WHERE {test}"));
        Ok(Stats {
            memories: self.count()?,
            archived: count("archived_at NOTNULL")?,
            superseded: count("superseded_by NOTNULL")?,
            pinned: count("pinned")?,
            profile: self.profile(),
            embedder: self.db.read(|db| db.query_row("SELECT embedder FROM memory_state", [], |row| row.get(0)))?,
            embedded: self.number("SELECT count(*) FROM memory_vectors")?,
            bytes: self.bytes()?,
        })
    }

    pub(crate) fn bytes(&self) -> Result<u64> {
        self.number("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    }

    pub(crate) fn number(&self, sql: &str) -> Result<u64> {
        Ok(self.db.read(|db| db.prepare_cached(sql)?.query_row([], |row| row.get::<_, i64>(0)))? as u64)
    }

    pub(crate) fn select(&self, clause: &str, values: impl Params) -> Result<Vec<Memory>> {
        Ok(self.db.read(|db| rows::select(db, clause, values))?.into_iter().map(|stored| stored.memory).collect())
    }
}
