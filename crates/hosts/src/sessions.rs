//! Other agents' sessions: when they ran, and what they were shown.

use jiff::Timestamp;
use pagu_memory::{Listing, Memory, Source, mask_secrets};
use pagu_protocol::text::one_line;
use rusqlite::OptionalExtension;

use crate::{Caller, Result, SharedVault, handoff};

/// After this a session is known only by its memories.
const KEPT: std::time::Duration = std::time::Duration::from_secs(90 * 86_400);
const FOCUS_CHARS: usize = 200;
/// Claude Code does not tell an MCP server its session.
const THE_SESSION: &str =
    "ifnull(?1, (SELECT id FROM host_sessions WHERE project IS ?2 AND ended ISNULL ORDER BY active DESC LIMIT 1))";
/// A briefing, and many prompts after it.
const SHOWN_CONSIDERED: u32 = 200;

pub struct Session {
    pub id: String,
    pub host: Option<String>,
    pub project: Option<String>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub handoff: Option<Memory>,
}

impl Session {
    pub fn files(&self) -> Vec<String> {
        self.handoff.as_ref().map_or(Vec::new(), |memory| handoff::Handoff::parse(&memory.content).files)
    }

    fn last_active(&self) -> Timestamp {
        self.handoff.as_ref().map_or(self.started, |handoff| handoff.timestamp)
    }
}

impl SharedVault {
    /// The latest first. Old and imported sessions are known by their handoffs alone.
    pub fn sessions(&self, limit: usize) -> Result<Vec<Session>> {
        let time = |microseconds| Timestamp::from_microsecond(microseconds).unwrap_or_default();
        let mut sessions: Vec<_> = self.db.read(|db| {
            let sql = "SELECT id, host, project, started, ended FROM host_sessions ORDER BY active DESC LIMIT ?";
            let read = |row: &rusqlite::Row| {
                let (id, host, project, started, ended): (_, _, _, _, Option<_>) = row.try_into()?;
                Ok(Session { id, host, project, started: time(started), ended: ended.map(time), handoff: None })
            };
            db.prepare(sql)?.query_map([limit as i64], read)?.collect::<Result<_, _>>()
        })?;
        for session in &mut sessions {
            session.handoff = self.vault.get(&handoff::id(&session.id))?.filter(|memory| memory.archived_at.is_none());
        }
        for memory in self.vault.list(&Listing { kind: Some(handoff::KIND.into()), limit, ..Listing::default() })? {
            let id = memory.session.clone().unwrap_or_else(|| memory.id.clone());
            if sessions.iter().all(|session| session.id != id) {
                let host = if let Source::Host(name) = &memory.source { Some(name.clone()) } else { None };
                let (project, started) = (memory.project.clone(), memory.timestamp);
                sessions.push(Session { id, host, project, started, ended: Some(started), handoff: Some(memory) });
            }
        }
        sessions.sort_by_key(|session| std::cmp::Reverse(session.last_active()));
        sessions.truncate(limit);
        Ok(sessions)
    }

    /// Notes that the caller's session is alive. It keeps the host and the project with which it began.
    pub(crate) fn touch(&self, caller: &Caller) -> Result<()> {
        let sql = "INSERT INTO host_sessions (id, host, project, started, active) VALUES (?, ?, ?, ?4, ?4)
                   ON CONFLICT DO UPDATE SET active = ?4";
        let row = (&caller.session, &caller.host, &caller.project, self.now());
        Ok(self.db.write(|db| db.prepare_cached(sql)?.execute(row)).map(drop)?)
    }

    /// The caller as it was when the session began.
    pub(crate) fn caller_of(&self, session: &str) -> Result<Option<Caller>> {
        let read = |row: &rusqlite::Row| {
            Ok(Caller { host: row.get(0)?, project: row.get(1)?, session: Some(session.into()), may_write: true })
        };
        let sql = "SELECT host, project FROM host_sessions WHERE id = ?";
        Ok(self.db.read(|db| db.query_row(sql, [session], read).optional())?)
    }

    pub(crate) fn set_ended(&self, session: &str, ended: bool) -> Result<()> {
        Ok(self.db.write(|db| {
            db.execute("UPDATE host_sessions SET ended = ? WHERE id = ?", (ended.then(|| self.now()), session))?;
            let old = self.config.home.time(&*self.clock).ago(KEPT).as_microsecond();
            db.execute("DELETE FROM host_sessions WHERE active < ?", [old]).map(drop)
        })?)
    }

    /// Sets or clears what a session is working on. Without a session, it is the latest in the caller's project.
    /// False if there is none.
    pub fn set_focus(&self, caller: &Caller, topic: Option<&str>) -> Result<bool> {
        if caller.session.is_some() {
            self.touch(caller)?;
        }
        let topic =
            topic.map(|topic| mask_secrets(&one_line(topic, FOCUS_CHARS)).into_owned()).filter(|it| !it.is_empty());
        let sql = format!("UPDATE host_sessions SET focus = ?3 WHERE id = {THE_SESSION}");
        Ok(self.db.write(|db| db.execute(&sql, (&caller.session, &caller.project, topic)))? > 0)
    }

    pub fn focus(&self, caller: &Caller) -> Result<Option<String>> {
        let sql = format!("SELECT focus FROM host_sessions WHERE id = {THE_SESSION}");
        let set =
            self.db.read(|db| db.query_row(&sql, (&caller.session, &caller.project), |row| row.get(0)).optional())?;
        Ok(set.flatten().or_else(|| self.config.variable("CLAWMEM_SESSION_FOCUS").map(|topic| topic.expose().into())))
    }

    pub(crate) fn is_compacted(&self, session: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM host_sessions WHERE id = ? AND compacted";
        Ok(self.db.read(|db| db.prepare(sql)?.exists([session]))?)
    }

    pub(crate) fn set_compacted(&self, session: &str, compacted: bool) -> Result<()> {
        let sql = "UPDATE host_sessions SET compacted = ? WHERE id = ?";
        Ok(self.db.write(|db| db.execute(sql, (compacted, session))).map(drop)?)
    }

    pub(crate) fn note_shown(&self, session: &str, ids: &[String]) -> Result<()> {
        Ok(self.db.write(|db| {
            let sql =
                "INSERT INTO host_shown (session, memory, at) VALUES (?, ?, ?3) ON CONFLICT DO UPDATE SET at = ?3";
            ids.iter().try_for_each(|id| db.prepare_cached(sql)?.execute((session, id, self.now())).map(drop))
        })?)
    }

    /// The memories that a session was last shown.
    pub(crate) fn shown(&self, session: &str) -> Result<Vec<Memory>> {
        let ids: Vec<String> = self.db.read(|db| {
            let mut ids =
                db.prepare_cached("SELECT memory FROM host_shown WHERE session = ? ORDER BY at DESC LIMIT ?")?;
            ids.query_map((session, SHOWN_CONSIDERED), |row| row.get(0))?.collect::<Result<_, _>>()
        })?;
        Ok(ids.iter().filter_map(|id| self.vault.get(id).transpose()).collect::<Result<_, _>>()?)
    }

    /// A memory counts as used once in a session at most.
    pub(crate) fn note_used(&self, session: &str, id: &str) -> Result<()> {
        self.db.write(|db| {
            let sql = "UPDATE host_shown SET used = 1 WHERE session = ? AND memory = ? AND NOT used";
            if db.execute(sql, (session, id))? > 0 {
                self.vault.mark_used(id)?;
            }
            Ok(())
        })
    }
}
