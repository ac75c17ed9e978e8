//! What waits for a crab's attention. An item leaves only once a model has answered a request that held it.

use pagu_protocol::{Event, Input, Origin};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::Journal;
use crate::{
    Crab, Error, Result,
    cycle::Cycle,
    journal::{self, Slot},
};
use pagu_store::Db;

pub(crate) const MAX_MESSAGE_CHARS: usize = 32_000;
/// From the owner, in any chat, this is no message for the model.
const STOP: &str = "/stop";
const MAX_KEY_BYTES: usize = 200;
const ID: &str = "coalesce(key, 'message ' || id)";
const MAX_SNAPSHOT_BYTES: usize = 2 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Item {
    Message(String),
    File(String),
}

/// An item that waits.
pub(crate) struct Unheard {
    pub number: i64,
    /// What answers to it are tied to.
    pub id: String,
    pub from: Origin,
    pub item: Item,
}

/// What a crab has said so far to one message.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Reply {
    pub words: Vec<String>,
    /// It will say no more until it is spoken to again.
    pub is_whole: bool,
}

/// What waits to be heard, and the answers to it.
#[derive(Clone, Copy)]
pub struct Inbox<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
}

impl Inbox<'_> {
    /// Takes an input, on disk when this returns. A repeat of `key` changes nothing. A message's id is returned.
    pub fn send(&self, input: Input, key: Option<&str>) -> Result<String> {
        check_input(&input, key)?;
        let key = key.filter(|key| !key.is_empty());
        let is_stop = matches!(&input, Input::Message { text, from: Origin::Owner } if text.trim() == STOP);
        let id = self.db.write_synced(|tx| {
            let id = match &input {
                Input::Message { .. } if is_stop => add(tx, key, &Origin::Owner, None)?,
                Input::Message { text, from } => add(tx, key, from, Some(&Item::Message(text.clone())))?,
                _ if key.is_some() => add(tx, key, &Origin::Owner, None)?,
                _ => Some(String::new()),
            };
            let Some(id) = id else { return Ok(key.unwrap_or_default().to_owned()) };
            match input {
                Input::Message { text, from } if is_stop => {
                    self.journal.log(Event::Message { text, id: id.clone(), from })?;
                    let (text, answers) = (self.crab.stop_words()?, vec![id.clone()]);
                    self.journal.log(Event::Said { text, until: None, answers })?;
                    self.crab.ask_to_stop(tx)
                }
                Input::Message { text, from } => self.journal.log(Event::Message { text, id: id.clone(), from }),
                Input::Snapshot { image } => Slot::Snapshot.set(tx, &image),
                Input::Focus { on } => Slot::Focus.set(tx, &on).and_then(|()| self.journal.log(Event::Focus { on })),
                Input::Pause { on } => Slot::Paused.set(tx, &on).and_then(|()| self.journal.log(Event::Pause { on })),
                Input::Stop => self.crab.ask_to_stop(tx),
            }
            .map(|()| id)
        })?;
        self.journal.announce();
        if self.journal.bell.is_none() {
            self.journal.ring();
        }
        Ok(id)
    }

    pub fn reply_to(&self, id: &str) -> Result<Reply> {
        // In this order, since a message goes from the inbox to a cycle to an answer, and a step may come between.
        let waits = self.db.read(|tx| waiting(tx, 0, u32::MAX))?.iter().any(|unheard| unheard.id == id);
        let is_answering = |cycle: &Cycle| cycle.listening_until.is_none() && cycle.answers.iter().any(|it| it == id);
        let is_whole = !waits && !self.crab.open_cycles()?.iter().any(is_answering);
        let query = "WHERE type = 'said' AND EXISTS (SELECT 1 FROM json_each(data, '$.answers') WHERE value = ?1)
                     AND seq > (SELECT seq FROM events WHERE type = 'message' AND data ->> 'id' = ?1 ORDER BY seq DESC)";
        let said = self.db.read(|tx| journal::select(tx, query, [id]))?.into_iter();
        let words = said.filter_map(|entry| if let Event::Said { text, .. } = entry.event { Some(text) } else { None });
        Ok(Reply { words: words.collect(), is_whole })
    }

    /// Whether the text that the model is writing now is for this message.
    pub fn is_answering(&self, id: &str) -> Result<bool> {
        Ok(self.crab.open_cycle()?.is_some_and(|cycle| cycle.answers.iter().any(|it| it == id)))
    }
}

/// Refuses what [`Inbox::send`] would.
pub fn check_input(input: &Input, key: Option<&str>) -> Result<()> {
    let problem = match input {
        _ if key.is_some_and(|key| key.len() > MAX_KEY_BYTES) => format!("a key is at most {MAX_KEY_BYTES} bytes"),
        Input::Message { text, .. } if text.trim().is_empty() => "the message is empty. Write something in it".into(),
        Input::Message { text, .. } if text.chars().count() > MAX_MESSAGE_CHARS => {
            format!("a message is at most {MAX_MESSAGE_CHARS} characters. Give the crab a longer text as a file")
        }
        Input::Snapshot { image } if image.base64.len() > MAX_SNAPSHOT_BYTES => "a snapshot is at most 2 MiB".into(),
        _ => return Ok(()),
    };
    Err(Error::Invalid(problem))
}

/// The item's id, or `None` when the key has been seen.
fn add(tx: &Connection, key: Option<&str>, from: &Origin, item: Option<&Item>) -> Result<Option<String>> {
    let sql = format!("INSERT OR IGNORE INTO inbox (key, origin, waiting) VALUES (?, ?, ?) RETURNING {ID}");
    let row = (key, from.to_string(), item.map(serde_json::to_string).transpose()?);
    Ok(tx.prepare_cached(&sql)?.query_row(row, |row| row.get(0)).optional()?)
}

pub(crate) fn add_file(tx: &Connection, path: &str) -> Result<()> {
    add(tx, None, &Origin::File, Some(&Item::File(path.into()))).map(drop)
}

/// The items that still wait and came after the number `after`, oldest first.
pub(crate) fn waiting(tx: &Connection, after: i64, limit: u32) -> Result<Vec<Unheard>> {
    let sql =
        format!("SELECT id, {ID}, origin, waiting FROM inbox WHERE waiting NOTNULL AND id > ? ORDER BY id LIMIT ?");
    let mut select = tx.prepare_cached(&sql)?;
    let items = select.query_and_then((after, limit), |row| {
        let (number, id, from, item): (_, _, String, String) = row.try_into()?;
        Ok(Unheard { number, id, from: from.into(), item: serde_json::from_str(&item)? })
    })?;
    items.collect()
}

/// The number of the newest item that still waits, or 0.
pub(crate) fn newest(tx: &Connection) -> Result<i64> {
    let mut select = tx.prepare_cached("SELECT coalesce(max(id), 0) FROM inbox WHERE waiting IS NOT NULL")?;
    Ok(select.query_row([], |row| row.get(0))?)
}

/// Takes out one item that code has dealt with.
pub(crate) fn take_one(tx: &Connection, id: i64) -> Result<()> {
    Ok(tx.execute("UPDATE inbox SET waiting = NULL WHERE id = ?", [id]).map(drop)?)
}

/// Takes out everything up to `id` and returns it. The rows stay, for their keys.
pub(crate) fn take(tx: &Connection, id: i64) -> Result<Vec<Unheard>> {
    let items = waiting(tx, 0, u32::MAX)?.into_iter().take_while(|unheard| unheard.number <= id);
    tx.prepare_cached("UPDATE inbox SET waiting = NULL WHERE waiting IS NOT NULL AND id <= ?")?.execute([id])?;
    Ok(items.collect())
}
