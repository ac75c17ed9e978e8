//! Turning new turns into memories, a handoff and feedback. Doing it twice changes nothing.

use std::{
    collections::HashSet,
    fs::File,
    io::ErrorKind,
    path::Path,
    time::{Duration, Instant},
};

use pagu_memory::{Memory, NewMemory, Query, terms};
use pagu_protocol::text::{clip, one_line};

use super::{
    is_own_handoff, rules,
    secrets::Secrets,
    transcript::{self, Place, Turn},
};
use crate::{Caller, Error, Result, SharedVault, handoff, prose, search, shared::hash};

/// What is left of a transcript after this is read in the background.
const READING_TIME: Duration = Duration::from_secs(3);
const ASKED_CHARS: usize = 160;
const LEFT_AT_CHARS: usize = 600;
/// A reply used a memory if it has this many of its terms that the user did not say, or half of them.
const TERMS_OF_USE: usize = 6;

type Terms = HashSet<String>;

impl SharedVault {
    /// Captures what a transcript has gained, unless the background still has to catch up with it.
    pub(super) fn follow(&self, caller: &Caller, path: &Path) -> Result<()> {
        let sql = "SELECT 1 FROM host_sessions WHERE id = ? AND unfinished NOTNULL";
        let is_behind = self.db.read(|db| db.prepare(sql)?.exists([&caller.session]))?;
        if is_behind { Ok(()) } else { self.follow_for(caller, path, READING_TIME) }
    }

    /// Reads the transcripts that hooks left unfinished.
    pub(super) fn finish_transcripts(&self) -> Result<()> {
        let sql = "SELECT id, unfinished FROM host_sessions WHERE unfinished NOTNULL";
        let unfinished: Vec<(String, String)> =
            self.db.read(|db| db.prepare(sql)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>())?;
        for (session, path) in unfinished {
            self.db.write(|db| db.execute("UPDATE host_sessions SET unfinished = NULL WHERE id = ?", [&session]))?;
            if let Some(caller) = self.caller_of(&session)? {
                self.follow_for(&caller, Path::new(&path), Duration::MAX)?;
            }
        }
        Ok(())
    }

    pub(crate) fn follow_for(&self, caller: &Caller, path: &Path, time: Duration) -> Result<()> {
        let unfit = |why: String| Error::Invalid(format!("cannot read the transcript {}: {why}", path.display()));
        let file = match path.metadata() {
            // Hosts name it before they write it.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Ok(file) if !file.is_file() => return Err(unfit("it is not a file".into())),
            _ => File::open(path).map_err(|error| unfit(error.to_string()))?,
        };
        let place = || {
            let sql = "SELECT read_through, mark FROM host_sessions WHERE id = ?";
            self.db.read(|db| db.query_row(sql, [&caller.session], |row| Ok(Place(row.get(0)?, row.get(1)?))))
        };
        let started = Instant::now();
        while started.elapsed() < time {
            let from = place()?;
            let (turns, to) = transcript::read(&file, from)?;
            if to == from {
                return Ok(());
            }
            self.db.write(|db| {
                // Another hook may have read the same stretch meanwhile.
                if place()? == from {
                    self.capture(caller, turns)?;
                    // Until the end is seen, so that a hook that is killed leaves word of it too.
                    let unfinished = (file.metadata()?.len() > to.0 as u64 + transcript::MAX_LINE_BYTES)
                        .then(|| path.to_string_lossy());
                    let sql = "UPDATE host_sessions SET read_through = ?, mark = ?, unfinished = ? WHERE id = ?";
                    db.execute(sql, (to.0, to.1, unfinished, &caller.session))?;
                }
                Ok::<_, Error>(())
            })?;
        }
        let sql = "UPDATE host_sessions SET unfinished = ? WHERE id = ?";
        Ok(self.db.write(|db| db.execute(sql, (path.to_string_lossy(), &caller.session))).map(drop)?)
    }

    pub(super) fn capture(&self, caller: &Caller, turns: Vec<Turn>) -> Result<()> {
        let Some(session) = &caller.session else { return Ok(()) };
        self.db.write(|db| {
            let mut is_new = db.prepare_cached("INSERT OR IGNORE INTO host_messages VALUES (?, ?)")?;
            let (mut fresh, mut secrets) = (Vec::new(), Secrets::of(db, session)?);
            for turn in turns {
                let key = hash(format!("{} {:?} {:?} {}", turn.by_user, turn.files, turn.to_do, turn.text));
                if is_new.execute((session, key))? > 0 {
                    // Before it is split, so that a key of many lines is still seen as one.
                    let text = secrets.mask(&turn.text, turn.by_user)?;
                    let to_do = turn.to_do.as_deref().map(|to_do| secrets.mask(to_do, false)).transpose()?;
                    fresh.push(Turn { text, to_do, ..turn });
                }
            }
            if fresh.is_empty() {
                return Ok(());
            }
            let shown = self.shown(session)?;
            let recalled = recalled_terms(caller, &shown);
            self.give_feedback(session, &shown, &fresh)?;
            // Before this reply's own findings are in the vault, where they would look like something recalled.
            let mut left_at = self.left_at(caller, &fresh, &recalled)?;
            let mut requests = Vec::new();
            for turn in &mut fresh {
                let (mut sentences, mut kept) = (prose::spoken(&turn.text), Vec::new());
                let timestamp = turn.at.filter(|at| *at < self.clock.now());
                let found = rules::findings(&sentences, turn.by_user);
                if turn.by_user
                    && search::has_checker(&self.config)
                    && let Some(remark) = rules::remark(&sentences, &found)
                {
                    self.vault.overhear(NewMemory { timestamp, ..caller.statement("note", remark) })?;
                }
                for (kind, text) in found {
                    let memory =
                        if turn.by_user { Caller::statement } else { Caller::memory }(caller, kind, text.clone());
                    if (turn.by_user || !self.is_recalled(caller, &text, &recalled)?)
                        && self.vault.add(NewMemory { timestamp, quotes_owner: turn.by_user, ..memory })?.forgotten
                    {
                        sentences.retain(|it| !text.contains(it));
                    }
                    kept.push(text);
                }
                for sentence in sentences.iter().filter(|_| turn.by_user) {
                    if let Some(old) = self.swapped_by(caller, sentence)? {
                        let change = caller.memory("decision", sentence.clone());
                        self.vault.add(NewMemory {
                            timestamp,
                            quotes_owner: true,
                            replaces: Some(old.id),
                            ..change
                        })?;
                        kept.push(sentence.clone());
                    }
                }
                // A copy in the handoff would outlive the memory's being outdated, archived or forgotten.
                let is_left = |sentence: &String| kept.iter().all(|text| !text.contains(sentence));
                left_at.retain(is_left);
                if turn.by_user {
                    requests.push(Vec::from_iter(sentences.iter().filter(|it| is_left(it)).cloned()).join(" "));
                }
                turn.text = sentences.join(" ");
            }
            self.hand_off(caller, &fresh, &requests, &left_at)?;
            self.queue_for_model(session, &fresh)
        })
    }

    /// Whether a sentence only repeats what a hook showed, or what the agent may have looked up itself.
    pub(super) fn is_recalled(&self, caller: &Caller, sentence: &str, recalled: &[Terms]) -> Result<bool> {
        Ok(prose::is_echo(sentence, recalled) || !self.echoed(caller, sentence)?.is_empty())
    }

    /// The memories that a sentence says again.
    pub(super) fn echoed(&self, caller: &Caller, sentence: &str) -> Result<Vec<Memory>> {
        let query = Query {
            limit: 3,
            not_kind: Some(handoff::KIND.into()),
            hidden: true,
            at_a_glance: true,
            ..caller.query(sentence)
        };
        let nearest = self.vault.search_words(&query)?.into_iter().map(|hit| hit.memory);
        Ok(nearest.filter(|memory| prose::is_echo(sentence, [&terms_of(memory)])).collect())
    }

    fn give_feedback(&self, session: &str, shown: &[Memory], turns: &[Turn]) -> Result<()> {
        if shown.is_empty() {
            return Ok(());
        }
        let said =
            |by_user| Vec::from_iter(turns.iter().filter(|it| it.by_user == by_user).map(|it| &*it.text)).join("\n");
        let (asked, reply) = (terms(&said(true)), said(false));
        let answered = terms(&reply);
        for memory in shown {
            let own = &terms_of(memory) - &asked;
            let taken = own.intersection(&answered).count();
            let needed = own.len().div_ceil(2).min(TERMS_OF_USE.max(own.len() / 4)).max(1);
            if taken >= needed || memory.id.len() >= 8 && reply.contains(&memory.id) {
                self.note_used(session, &memory.id)?;
            }
        }
        Ok(())
    }

    /// The last reply's first and last sentences, which say what came of it and what is next.
    fn left_at(&self, caller: &Caller, turns: &[Turn], recalled: &[Terms]) -> Result<Vec<String>> {
        let reply = turns.iter().rfind(|turn| !turn.by_user && !prose::is_pleasantry(&turn.text));
        let (sentences, mut kept) = (reply.map_or(Vec::new(), |reply| prose::spoken(&reply.text)), Vec::new());
        for (at, sentence) in sentences.iter().enumerate() {
            if (at < 2 || at + 3 >= sentences.len()) && !self.is_recalled(caller, sentence, recalled)? {
                kept.push(sentence.clone());
            }
        }
        Ok(kept)
    }

    fn hand_off(&self, caller: &Caller, turns: &[Turn], requests: &[String], left_at: &[String]) -> Result<()> {
        self.update_handoff(caller, turns.iter().rev().find_map(|turn| turn.at), |handoff| {
            // A session of nothing but greetings leaves nothing to carry on.
            let is_work = |turn: &Turn| turn.by_user && is_a_request(&turn.text) || !turn.files.is_empty();
            if handoff.to_string().is_empty() && !turns.iter().any(is_work) {
                return;
            }
            for request in requests.iter().filter(|text| is_a_request(text)) {
                handoff.asked(one_line(request, ASKED_CHARS));
            }
            if !left_at.is_empty() {
                let sentences = Vec::from_iter(left_at.iter().map(|sentence| clip(sentence, LEFT_AT_CHARS / 2)));
                handoff.left_at = one_line(&sentences.join(" "), LEFT_AT_CHARS);
            }
            if let Some(to_do) = turns.iter().rev().find_map(|turn| turn.to_do.clone()) {
                handoff.to_do = to_do;
            }
            let root = format!("{}/", caller.project.as_deref().unwrap_or("\0"));
            for file in turns.iter().flat_map(|turn| &turn.files) {
                handoff.changed(file.strip_prefix(&root).unwrap_or(file).into());
            }
        })
    }
}

/// A lone word answers a question that the handoff lacks, so it would tell nothing, and it may be a password. A path, a
/// command or an assignment is more than a word.
fn is_a_request(text: &str) -> bool {
    let is_one_word = text.trim().bytes().all(|it| it.is_ascii_graphic()) && !text.contains(['/', '=']);
    !prose::is_pleasantry(text) && !is_one_word
}

/// A session's own handoff comes back to it after compaction, and is no recall of something else.
pub(super) fn recalled_terms(caller: &Caller, shown: &[Memory]) -> Vec<Terms> {
    shown.iter().filter(|memory| !is_own_handoff(caller, &memory.id)).map(terms_of).collect()
}

fn terms_of(memory: &Memory) -> Terms {
    terms(&memory.text(4_000))
}
