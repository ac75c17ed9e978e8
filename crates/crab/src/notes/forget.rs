//! Forgetting a memory in the journal and the stored prompts too.

use std::{fs, io::ErrorKind, path::PathBuf};

use pagu_memory::{Eraser, Source, Traces};
use pagu_protocol::State;
use pagu_store::Db;
use serde::{Deserialize, Serialize};

use crate::Journal;
use crate::{
    Crab, Result,
    journal::{self, Slot},
    life::Life,
};

#[derive(Serialize, Deserialize)]
struct Sweep {
    eraser: Eraser,
    /// Events and prompts up to these numbers are clean.
    after: (i64, i64),
    /// So are memories up to this mark, or the owner has been shown them.
    last_memory: Option<u64>,
    /// No work had been stored, but a step may just have read the text.
    #[serde(default)]
    is_a_precaution: bool,
}

/// Takes a text out of all that the crab has stored.
#[derive(Clone, Copy)]
pub struct Forgetting<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
}

impl Forgetting<'_> {
    /// Removes a memory from the vault and [erases](Self::erase) its text.
    pub fn forget(&self, memory_id: &str) -> Result<()> {
        self.erase_then(&self.eraser(memory_id)?, || Ok(self.crab.vault.forget(memory_id).map(drop)?))
    }

    pub fn eraser(&self, memory_id: &str) -> Result<Eraser> {
        let memory =
            self.crab.vault.get(memory_id)?.ok_or_else(|| pagu_memory::Error::NoSuchMemory(memory_id.into()))?;
        Ok(self.crab.vault.eraser(&memory)?)
    }

    /// What [`Crab::erase`] would take. It changes nothing.
    pub fn traces(&self, eraser: &Eraser) -> Result<Traces> {
        let found = places((0, 0)).map(|(table, column, rows)| Ok(eraser.find(self.db, table, column, &rows)?.len()));
        let sources = self.crab.runtime.evidence.holding(|text| eraser.is_whole_in(text))?;
        let mut receipts: Vec<_> = sources.into_iter().map(|receipt| receipt.source).collect();
        receipts.sort();
        receipts.dedup();
        let undo_copies = self.crab.history().files_holding(|copy, made| eraser.is_in_file(copy, made))?;
        Ok(Traces { records: found.into_iter().sum::<Result<_>>()?, undo_copies, receipts })
    }

    /// Removes a text from the journal, the stored prompts, the receipts, and the job, chat and undo histories. The box
    /// is left alone.
    pub fn erase(&self, eraser: &Eraser) -> Result<()> {
        self.erase_then(eraser, || Ok(()))
    }

    /// The long search holds no lock, so the crab works on. `finish` comes last, so that after a crash the memory is
    /// still there to be forgotten again.
    fn erase_then(&self, eraser: &Eraser, finish: impl FnOnce() -> Result<()>) -> Result<()> {
        let (began, last_memory) = (self.newest_records()?, Some(self.crab.vault.last_added()?));
        let sweep = |after| Sweep { eraser: eraser.clone(), after, last_memory, is_a_precaution: false };
        sweep((0, 0)).clean(self.db)?;
        let sources = self.crab.runtime.evidence.holding(|text| eraser.is_whole_in(text))?;
        self.crab.history().erase(|copy, made| eraser.is_in_file(copy, made))?;
        self.clean_chat_history(eraser)?;
        self.crab.receipts().reader().clear()?;
        self.journal.commit(|tx| {
            sweep(began).clean(self.db)?;
            self.crab.runtime.evidence.remove(&sources)?;
            // A step under way holds the text in its own memory, and will write it again before it ends.
            let mut sweeps: Vec<Sweep> = Slot::Forgetting.get(tx)?;
            sweeps.push(Sweep { is_a_precaution: !self.is_at_work()?, ..sweep(self.newest_records()?) });
            Slot::Forgetting.set(tx, &sweeps)?;
            Slot::Erasures.set(tx, &(Slot::Erasures.get::<u64>(tx)? + 1))?;
            finish()
        })?;
        self.crab.vault.scrub()?;
        self.crab
            .sessions()
            .list(u32::MAX)?
            .iter()
            .rev()
            .try_for_each(|session| self.crab.sessions().write_files(session))?;
        self.crab.notes().write_soul()
    }

    fn is_at_work(&self) -> Result<bool> {
        let life: Life = self.db.read(|tx| Slot::Life.get(tx))?;
        Ok(self.crab.open_cycle()?.is_some() || matches!(life.state, State::Reflecting | State::Planning))
    }

    fn newest_records(&self) -> Result<(i64, i64)> {
        self.db.read(|tx| {
            let last_prompt = tx.query_row("SELECT ifnull(max(id), 0) FROM prompts", [], |row| row.get(0))?;
            Ok((journal::sql(journal::last_seq(tx)?), last_prompt))
        })
    }

    /// The file of the lines last typed in `pagu chat`.
    pub fn chat_history(&self) -> PathBuf {
        self.crab.folder().join(".chat-history")
    }

    fn clean_chat_history(&self, eraser: &Eraser) -> Result<()> {
        let path = self.chat_history();
        let typed = match pagu_config::read_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            read => read?,
        };
        let typed = String::from_utf8_lossy(&typed);
        // The line editor writes a line break inside an entry as `\n`.
        let kept = typed.split_inclusive('\n').filter(|entry| !eraser.is_in(&entry.replace("\\n", "\n")));
        Ok(fs::write(path, kept.collect::<String>())?)
    }

    /// Cleans up after a step that ran while something was forgotten. If none has, a precaution would take only what
    /// the owner has told again.
    pub(crate) fn finish(&self, has_stepped: bool) -> Result<()> {
        if self.db.read(|tx| Slot::Forgetting.get::<Vec<Sweep>>(tx))?.is_empty() {
            return Ok(());
        }
        let has_stepped = has_stepped || self.is_at_work()?;
        let has_swept = self.journal.commit(|tx| {
            let mut sweeps: Vec<Sweep> = Slot::Forgetting.get(tx)?;
            sweeps.retain(|sweep| has_stepped || !sweep.is_a_precaution);
            for sweep in &sweeps {
                sweep.clean(self.db)?;
                self.forget_echoes(sweep)?;
            }
            Slot::Forgetting.clear(tx).map(|()| !sweeps.is_empty())
        })?;
        if has_swept { Ok(self.crab.vault.scrub()?) } else { Ok(()) }
    }

    /// What the step has remembered of the text since, which the owner could not be shown.
    fn forget_echoes(&self, sweep: &Sweep) -> Result<()> {
        let (vault, Some(mark)) = (&self.crab.vault, sweep.last_memory) else { return Ok(()) };
        for memory in vault.added_after(mark)? {
            let sources = memory.sources.iter().map(|id| vault.get(id)).collect::<Result<Vec<_>, _>>()?;
            if memory.source != Source::Owner && (sweep.eraser.is_in(&memory.content) || sources.contains(&None)) {
                Sweep { eraser: vault.eraser(&memory)?, ..*sweep }.clean(self.db)?;
                vault.forget(&memory.id)?;
            }
        }
        Ok(())
    }
}

impl Sweep {
    fn clean(&self, db: &Db) -> Result<()> {
        for (table, column, rows) in places(self.after) {
            self.eraser.clean(db, table, column, &rows)?;
        }
        Ok(())
    }
}

/// Each table and column that may quote a memory, and the rows to look at.
fn places((last_event, last_prompt): (i64, i64)) -> [(&'static str, &'static str, String); 17] {
    [
        ("events", "data", format!("seq > {last_event}")),
        ("prompts", "request", format!("id > {last_prompt}")),
        ("tasks", "data", "kind = 'research'".into()),
        ("task_states", "state", "true".into()),
        ("task_messages", "message", "true".into()),
        ("task_bases", "messages", "true".into()),
        ("inbox", "waiting", "true".into()),
        ("assignments", "waiting", "true".into()),
        ("approvals", "data", "true".into()),
        ("tasks", "data", "true".into()),
        ("work_sessions", "data", "true".into()),
        ("proposals", "data", "true".into()),
        ("projects", "data", "true".into()),
        ("projects", "said", "said NOTNULL".into()),
        ("revisions", "data", "true".into()),
        ("claims", "data", "true".into()),
        ("watches", "target", "true".into()),
    ]
}
