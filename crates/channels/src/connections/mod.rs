//! What channels and webhooks share: a file in the crab's folder, and a task for each record in it.

mod failure;
mod tasks;

use std::path::{Path, PathBuf};

pub(crate) use failure::{Backoff, Failure};
use pagu_crab::{Crab, Error, Result};
use pagu_protocol::text::one_line;
use pagu_store::Db;
use rusqlite::Params;
use serde::{Serialize, de::DeserializeOwned};
pub(crate) use tasks::Line;
pub use tasks::{Lines, keep_open};

/// A record's number is never used again, so a record that is replaced gets a new task.
const TABLES: &str = "
    CREATE TABLE channels (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, data TEXT NOT NULL);
    CREATE TABLE webhooks (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, data TEXT NOT NULL);
";

pub(crate) trait Record: Serialize + DeserializeOwned {
    const KIND: &str;
}

/// One crab's channels and webhooks. Any process may change them, and a running server follows.
#[derive(Clone)]
pub struct Connections {
    pub(crate) crab: Crab,
    db: Db,
}

/// It is a file of its own because it holds secrets, and so that a crab without one costs the server nothing.
fn file_in(folder: &Path) -> PathBuf {
    folder.join("connections.db")
}

impl Connections {
    pub fn open(crab: Crab) -> Result<Self> {
        Self::at(&file_in(&crab.folder()), crab)
    }

    /// For reading: it makes no file where there is none.
    pub fn look(crab: Crab) -> Result<Self> {
        let path = file_in(&crab.folder());
        Self::at(if pagu_store::existed(&path) { &path } else { Path::new(":memory:") }, crab)
    }

    fn at(path: &Path, crab: Crab) -> Result<Self> {
        let db = Db::open(path)?;
        db.migrate("connections", &[TABLES])?;
        Ok(Self { crab, db })
    }

    /// A restore can shorten the journal, and a cursor beyond its end would skip what comes next.
    fn rewind_to_journal(&self) -> Result<()> {
        let end = self.crab.status()?.last_seq as i64;
        self.db.write(|tx| {
            ["channels", "webhooks"].iter().try_for_each(|table| {
                let set = "data = json_set(data, '$.cursor', ?1) WHERE data ->> 'cursor' > ?1";
                Ok(tx.execute(&format!("UPDATE {table} SET {set}"), [end]).map(drop)?)
            })
        })
    }

    fn select<T: Record>(&self, rest: &str, params: impl Params) -> Result<Vec<(i64, T)>> {
        self.db.read(|tx| {
            let mut select = tx.prepare_cached(&format!("SELECT number, data FROM {}s {rest}", T::KIND))?;
            let rows = select.query_map(params, |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
            rows.map(|row| {
                row.map_err(Error::from).and_then(|(number, data)| Ok((number, serde_json::from_str(&data)?)))
            })
            .collect()
        })
    }

    pub(crate) fn all<T: Record>(&self) -> Result<Vec<(i64, T)>> {
        self.select("ORDER BY name", [])
    }

    pub(crate) fn named<T: Record>(&self, name: &str) -> Result<(i64, T)> {
        let missing = || Error::Missing(format!("there is no {} `{}`", T::KIND, one_line(name, 64)));
        self.select("WHERE name = lower(?)", [name])?.pop().ok_or_else(missing)
    }

    fn numbered<T: Record>(&self, number: i64) -> Result<T> {
        let found = self.select("WHERE number = ?", [number])?.pop();
        found.map(|(_, record)| record).ok_or_else(|| Error::Missing(format!("the {} was removed", T::KIND)))
    }

    fn update<T: Record>(&self, number: i64, change: impl FnOnce(&mut T)) -> Result<T> {
        self.db.write(|tx| {
            let mut record = self.numbered(number)?;
            change(&mut record);
            let query = format!("UPDATE {}s SET data = ? WHERE number = ?", T::KIND);
            tx.prepare_cached(&query)?.execute((serde_json::to_string(&record)?, number))?;
            Ok(record)
        })
    }

    /// The owner's change: on disk when this returns, and the server told.
    fn change<T>(&self, work: impl FnOnce(&rusqlite::Connection) -> Result<T>) -> Result<T> {
        self.db.write_synced(work).inspect(|_| self.crab.journal().ring())
    }

    pub(crate) fn put<T: Record>(&self, name: &str, record: &T) -> Result<()> {
        let query = format!("REPLACE INTO {}s (name, data) VALUES (?, ?)", T::KIND);
        self.change(|tx| Ok(tx.execute(&query, (name, serde_json::to_string(record)?)).map(drop)?))
    }

    pub(crate) fn edit<T: Record>(&self, name: &str, change: impl FnOnce(&mut T)) -> Result<T> {
        self.change(|_| self.update(self.named::<T>(name)?.0, change))
    }

    pub(crate) fn delete<T: Record>(&self, name: &str) -> Result<()> {
        let query = format!("DELETE FROM {}s WHERE number = ?", T::KIND);
        self.change(|tx| Ok(tx.execute(&query, [self.named::<T>(name)?.0]).map(drop)?))
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(bytes)
}
