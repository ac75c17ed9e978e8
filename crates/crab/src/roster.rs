//! What the home remembers of its crabs, so that listing them or starting up need not open each one.
//!
//! A note is believed only while the files that it was made from are unchanged. So no writer has to keep the roster
//! up to date, and losing it costs only time.

use std::{
    collections::HashMap,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::Path,
    sync::Arc,
};

use jiff::Timestamp;
use pagu_config::Config;
use pagu_protocol::{Clock, SystemClock};
use pagu_store::Db;
use rusqlite::{Connection, OptionalExtension};

use crate::{Crab, Error, Result, Status, crab_ids, files, journal::BELL};

const SCHEMA: &str = "
    CREATE TABLE statuses (crab TEXT PRIMARY KEY, stamp INTEGER NOT NULL, status TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE wakes (crab TEXT PRIMARY KEY, stamp INTEGER NOT NULL, at INTEGER NOT NULL, looked INTEGER NOT NULL)
        WITHOUT ROWID;
";

/// The kernel dates files by a clock that lags by up to a tick.
const FILE_TICK_MILLIS: i64 = 10;

/// Every crab, by id. One that cannot be opened is listed with its `problem`.
pub fn statuses(config: &Config) -> Result<Vec<Status>> {
    Roster::open(config, Arc::new(SystemClock))?.statuses()
}

pub(crate) struct Roster {
    db: Db,
    config: Config,
    clock: Arc<dyn Clock>,
    /// All that a step depends on, beside the crab's own files.
    surroundings: String,
}

impl Roster {
    pub fn open(config: &Config, clock: Arc<dyn Clock>) -> Result<Self> {
        let open = |path: &Path| Db::open(path).and_then(|db| db.migrate("roster", &[SCHEMA]).map(|()| db));
        // Whoever needs the ledger reports a damaged file. The crabs can still be listed.
        let db = open(&config.home.database()).or_else(|_| open(Path::new(":memory:")))?;
        let (settings, now) = (serde_json::to_string(&**config)?, clock.local());
        let surroundings = format!("{} {settings} {:?}", env!("CARGO_PKG_VERSION"), now.time_zone().iana_name());
        Ok(Self { db, config: config.clone(), clock, surroundings })
    }

    pub fn statuses(&self) -> Result<Vec<Status>> {
        let mut noted: HashMap<String, (i64, String)> = self.db.read(|tx| {
            let mut select = tx.prepare_cached("SELECT crab, stamp, status FROM statuses")?;
            select.query_map([], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?.collect()
        })?;
        let (home, mut all, mut fresh) = (self.home_stamp(), Vec::new(), Vec::new());
        for id in crab_ids(&self.config.home)? {
            let stamp = self.status_stamp(&id, home);
            let note = noted.remove(&id).filter(|(old, _)| Some(*old) == stamp);
            all.push(note.and_then(|(_, status)| serde_json::from_str(&status).ok()).unwrap_or_else(|| {
                match Crab::open(&self.config, &id, self.clock.clone()).and_then(|crab| crab.status()) {
                    Ok(status) => {
                        fresh.extend(stamp.map(|stamp| (stamp, status.clone())));
                        status
                    }
                    Err(error) => {
                        Status { name: id.clone(), id, problem: Some(error.to_string()), ..Status::default() }
                    }
                }
            }));
        }
        if !fresh.is_empty() || !noted.is_empty() {
            let _ = self.db.write(|tx| {
                for gone in noted.keys() {
                    tx.execute("DELETE FROM statuses WHERE crab = ?", [gone])?;
                    tx.execute("DELETE FROM wakes WHERE crab = ?", [gone])?;
                }
                fresh.iter().try_for_each(|(stamp, status)| note_status(tx, *stamp, status))
            });
        }
        Ok(all)
    }

    /// When a crab that was left dormant is next due, if nothing has changed since.
    pub fn wake_of(&self, id: &str) -> Option<Timestamp> {
        let noted = self.db.read(|tx| {
            let mut select = tx.prepare_cached("SELECT stamp, at, looked FROM wakes WHERE crab = ?")?;
            select.query_row([id], |row| <(i64, i64, i64)>::try_from(row)).optional()
        });
        let (stamp, at, looked) = noted.ok()??;
        let the_box = self.config.home.crabs().join(id).join("box");
        let mut entries = files::walk(&the_box).into_values().chain(fs::metadata(&the_box));
        let is_untouched =
            entries.all(|it| it.ctime() * 1_000 + it.ctime_nsec() / 1_000_000 + FILE_TICK_MILLIS < looked);
        Timestamp::from_millisecond(at).ok().filter(|_| is_untouched && self.wake_stamp(id) == Some(stamp))
    }

    /// Notes that a crab has nothing to do before `until`, if a restart would not rouse it either. `seen` is its
    /// [`Crab::outside_changes`] before the step that said so, and `looked` the system's time then.
    pub fn note_sleep(&self, crab: &Crab, seen: i64, looked: Timestamp, until: Timestamp) -> Result<()> {
        if !crab.is_dormant()? {
            return Ok(());
        }
        crab.db.read(|tx| tx.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())))?;
        let id = &crab.identity.id;
        let (stamps, status) = (self.status_stamp(id, self.home_stamp()).zip(self.wake_stamp(id)), crab.status()?);
        let Some((status_stamp, wake_stamp)) = stamps else { return Ok(()) };
        if crab.outside_changes()? != seen {
            return Ok(());
        }
        self.db.write(|tx| {
            let mut replace = tx.prepare_cached("REPLACE INTO wakes VALUES (?, ?, ?, ?)")?;
            replace.execute((id, wake_stamp, until.as_millisecond(), looked.as_millisecond()))?;
            note_status(tx, status_stamp, &status)
        })
    }

    fn home_stamp(&self) -> i64 {
        let home = &self.config.home;
        hash((self.config.life.reflect_at, stamp(&home.config()), stamp(&home.path().join(".env"))))
    }

    /// `None` while a part of the crab's state is in its write-ahead log.
    fn status_stamp(&self, id: &str, home: i64) -> Option<i64> {
        let folder = self.config.home.crabs().join(id);
        let is_whole = !fs::metadata(folder.join("state.db-wal")).is_ok_and(|log| log.len() > 0);
        is_whole.then(|| hash((home, ["state.db", "crab.toml", BELL].map(|name| stamp(&folder.join(name))))))
    }

    fn wake_stamp(&self, id: &str) -> Option<i64> {
        let checklist = stamp(&self.config.home.crabs().join(id).join("HEARTBEAT.md"));
        Some(hash((self.status_stamp(id, self.home_stamp())?, &self.surroundings, checklist)))
    }
}

impl Crab {
    /// A number that changes whenever another handle has written to the crab.
    pub(crate) fn outside_changes(&self) -> Result<i64> {
        Ok(self.db.read(|tx| tx.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0)))?)
    }

    /// Whether the start of a driver means nothing to it.
    fn is_dormant(&self) -> Result<bool> {
        let status = self.status()?;
        Ok((status.paused || self.pace().is_none() && status.problem.is_none() && status.resting.is_none())
            && self.config.duty.boot_skill.is_none()
            && self.monitors().wanted()?.is_empty()
            && !self.has_any_work()?
            && self.vault.collections()?.is_empty())
    }
}

fn note_status(tx: &Connection, stamp: i64, status: &Status) -> Result<(), Error> {
    let mut replace = tx.prepare_cached("REPLACE INTO statuses VALUES (?, ?, ?)")?;
    Ok(replace.execute((&status.id, stamp, serde_json::to_string(status)?)).map(drop)?)
}

fn stamp(path: &Path) -> Option<impl Hash + use<>> {
    fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

fn hash(value: impl Hash) -> i64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() as i64
}
