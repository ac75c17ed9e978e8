//! The one history of work. A run, a request to the gateway, a cycle and a job are each a row here.

use std::sync::Arc;

use jiff::Timestamp;
use pagu_protocol::{Clock, Origin};
use pagu_store::Db;
use rusqlite::{OptionalExtension, Params, types::Type};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Result;

/// Work that goes a step at a time. It stores where it stands as it goes, so it may be dropped at any point and be
/// taken up again.
pub trait Task: Send {
    type End;

    /// `None` while there is more to do.
    fn step(&mut self) -> impl Future<Output = Option<Self::End>> + Send;
}

/// Steps a task to its end. Once `stop` completes, the step under way is dropped, which ends its model call or command.
pub async fn drive<T: Task>(task: &mut T, stop: impl Future<Output = ()>) -> Option<T::End> {
    let steps = async {
        loop {
            match task.step().await {
                Some(end) => return end,
                // Steps that never wait must not keep a stop from being seen.
                None => tokio::task::yield_now().await,
            }
        }
    };
    tokio::select! {
        biased;
        () = stop => None,
        end = steps => Some(end),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Of `pagu run` or the gateway.
    Run,
    /// A run in a program that embeds pagu. Its conversation is that program's to keep.
    Library,
    Cycle,
    Job,
    Research,
    /// A call that the owner has said yes to.
    Approved,
}

pub struct NewTask<'a> {
    pub id: &'a str,
    pub kind: Kind,
    pub origin: &'a Origin,
}

#[derive(Clone, Debug, Serialize)]
pub struct Record<T> {
    #[serde(skip)]
    pub number: i64,
    pub id: String,
    pub kind: Kind,
    pub origin: Origin,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// How it ended.
    pub status: Option<String>,
    /// The owner has asked for it to stop.
    pub stopping: bool,
    #[serde(skip)]
    pub data: T,
}

/// Every change joins the transaction that is open on the database, so a state commits together with its event.
#[derive(Clone)]
pub struct Tasks {
    pub(crate) db: Db,
    clock: Arc<dyn Clock>,
}

impl Tasks {
    pub fn open(db: Db, clock: Arc<dyn Clock>) -> Result<Self, pagu_store::Error> {
        db.migrate("tasks", &[include_str!("tasks.sql")])?;
        Ok(Self { db, clock })
    }

    pub fn start(&self, NewTask { id, kind, origin }: NewTask, data: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO tasks (id, kind, origin, started, data) VALUES (?, ? ->> '$', ?, ?, ?)";
        let now = self.clock.now().as_millisecond();
        self.execute(sql, (id, to_json(&kind)?, origin.to_string(), now, to_json(data)?))
    }

    pub fn update(&self, id: &str, data: &impl Serialize) -> Result<()> {
        self.execute("UPDATE tasks SET data = ? WHERE id = ?", (to_json(data)?, id))
    }

    pub fn end(&self, id: &str, status: &str) -> Result<()> {
        let now = self.clock.now().as_millisecond();
        self.execute("UPDATE tasks SET ended = ?, status = ?, stopping = 0 WHERE id = ?", (now, status, id))
    }

    /// Marks the open tasks that meet the condition. Whoever drives each one then drops its step and ends it.
    pub fn cancel(&self, condition: &str) -> Result<()> {
        self.execute(&format!("UPDATE tasks SET stopping = 1 WHERE ended IS NULL AND {condition}"), [])
    }

    pub fn get<T: DeserializeOwned>(&self, id: &str) -> Result<Option<Record<T>>> {
        Ok(self.select("id = ?", [id])?.pop())
    }

    /// `condition` is SQL over the columns of `tasks.sql`, and may go on to an order and a limit.
    pub fn select<T: DeserializeOwned>(&self, condition: &str, params: impl Params) -> Result<Vec<Record<T>>> {
        let instant = |millis| Timestamp::from_millisecond(millis).unwrap_or_default();
        self.db.read(|tx| {
            let mut select = tx.prepare_cached(&format!("SELECT * FROM tasks WHERE {condition}"))?;
            let records = select.query_and_then(params, |row| {
                Ok(Record {
                    number: row.get("number")?,
                    id: row.get("id")?,
                    kind: from_json(&format!("{:?}", row.get::<_, String>("kind")?))?,
                    origin: row.get::<_, String>("origin")?.into(),
                    started: instant(row.get("started")?),
                    ended: row.get::<_, Option<i64>>("ended")?.map(instant),
                    status: row.get("status")?,
                    stopping: row.get("stopping")?,
                    data: from_json(&row.get::<_, String>("data")?)?,
                })
            })?;
            records.collect()
        })
    }

    pub fn any(&self, condition: &str, params: impl Params) -> Result<bool> {
        Ok(self.db.read(|tx| tx.prepare_cached(&format!("SELECT 1 FROM tasks WHERE {condition}"))?.exists(params))?)
    }

    /// With all that they stored.
    pub fn delete(&self, condition: &str, params: impl Params) -> Result<()> {
        self.execute(&format!("DELETE FROM tasks WHERE number IN (SELECT number FROM tasks WHERE {condition})"), params)
    }

    /// Stores where a task stands.
    pub fn save(&self, id: &str, state: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO task_states SELECT number, ? FROM tasks WHERE id = ?
                   ON CONFLICT DO UPDATE SET state = excluded.state";
        self.execute(sql, (to_json(state)?, id))
    }

    pub fn saved<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        let sql = "SELECT state FROM task_states JOIN tasks ON task = number WHERE id = ?";
        let state: Option<String> =
            self.db.read(|tx| tx.prepare_cached(sql)?.query_row([id], |row| row.get(0)).optional())?;
        Ok(state.map(|state| from_json(&state)).transpose()?)
    }

    /// Drops the state and the conversation of a task that nothing will take up again.
    pub fn discard_state(&self, id: &str) -> Result<()> {
        let of_task = "WHERE task = (SELECT number FROM tasks WHERE id = ?)";
        let mut tables = ["task_states", "task_messages", "task_bases"].into_iter();
        self.db.write(|_| tables.try_for_each(|table| self.execute(&format!("DELETE FROM {table} {of_task}"), [id])))
    }

    /// Whether any task may have been at work then. One that never ended is given a day.
    pub(crate) fn covers(&self, instant: Timestamp) -> Result<bool> {
        // The kernel dates files by a clock that lags by up to a tick.
        self.any("?1 BETWEEN started - 10 AND coalesce(ended, started + 86400000)", [instant.as_millisecond()])
    }

    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        Ok(self.db.read(|tx| tx.prepare_cached(sql)?.execute(params).map(drop))?)
    }
}

pub(crate) fn to_json(value: &(impl Serialize + ?Sized)) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub(crate) fn from_json<T: DeserializeOwned>(stored: &str) -> rusqlite::Result<T> {
    serde_json::from_str(stored).map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}
