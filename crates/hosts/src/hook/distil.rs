//! The work that no hook waits for: long transcripts, changed collections, and a model's reading of new turns.

use std::{
    collections::HashSet,
    fs::{self, File},
};

use pagu_config::{Capture, Config, Provider};
use pagu_llm::{Budget, Charged, ModelError, Providers, Request};
use pagu_memory::{Listing, Memory, NewMemory, Query, STATEMENT_KINDS, terms};
use pagu_protocol::{
    Message,
    text::{as_data, clip, one_line},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{capture::recalled_terms, rules, transcript::Turn};
use crate::{Caller, Result, SharedVault, clawmem, handoff, prose};

const MESSAGE_CHARS: usize = 2_000;
const CALL_CHARS: usize = 12_000;
const OUTPUT_TOKENS: u32 = 1_000;
const MOST_KNOWN: usize = 12;
/// For turns that settle something. What they overturn may share no word with them, and only the model can tell.
const MOST_AT_STAKE: usize = 100;
const MOST_MEMORIES: usize = 6;
/// While the model fails, only the latest messages keep waiting for it.
const MOST_WAITING: u32 = 200;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
struct Reading {
    summary: String,
    memories: Vec<Finding>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
struct Finding {
    #[schemars(extend("enum" = STATEMENT_KINDS))]
    kind: String,
    text: String,
    replaces: String,
}

/// A key that merely lies in a host's environment is not the owner's choice to spend it. Nor is the default local model
/// worth loading after every turn.
pub fn is_model_chosen(config: &Config) -> bool {
    let models = &config.models;
    match models.provider {
        Some(Provider::None) => false,
        Some(Provider::Local) => models.model.is_some() || models.chore_model.is_some(),
        provider => provider.is_some() || models.base_url.is_some(),
    }
}

impl SharedVault {
    fn has_model(&self) -> bool {
        is_model_chosen(&self.config)
            && (self.config.memory.capture == Capture::Model || clawmem::asks_for_a_reader(&self.config))
    }

    pub(super) fn has_work(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM host_sessions WHERE unfinished NOTNULL UNION ALL SELECT 1 FROM host_backlog WHERE ?";
        Ok(self.db.read(|db| db.prepare(sql)?.exists([self.has_model()]))?)
    }

    pub(super) fn queue_for_model(&self, session: &str, turns: &[Turn]) -> Result<()> {
        if !self.has_model() {
            return Ok(());
        }
        Ok(self.db.write(|db| {
            for turn in turns.iter().filter(|turn| !prose::is_pleasantry(&turn.text)) {
                let speaker = if turn.by_user { "User" } else { "Assistant" };
                let text = format!("{speaker}: {}", clip(&turn.text, MESSAGE_CHARS));
                db.prepare_cached("INSERT INTO host_backlog (session, text) VALUES (?, ?)")?
                    .execute((session, text))?;
            }
            db.execute("DELETE FROM host_backlog WHERE n <= (SELECT max(n) FROM host_backlog) - ?", [MOST_WAITING])
                .map(drop)
        })?)
    }

    /// One process at a time does it. Nobody reads its output, so the last failure is kept in `capture.log`.
    pub async fn catch_up(&self, providers: &Providers) -> Result<()> {
        let name =
            self.config.vault_file().file_stem().unwrap_or_default().to_string_lossy().replacen("vault", "capture", 1);
        let [lock, log] = ["lock", "log"].map(|ending| self.config.home.path().join(format!("{name}.{ending}")));
        let lock = File::create(lock)?;
        while lock.try_lock().is_ok() {
            if let Err(error) = self.work(providers).await {
                fs::write(log, format!("{:.0} {error}\n", self.clock.now()))?;
                return Err(error);
            }
            let _ = fs::remove_file(&log);
            // A hook may have left more just now, and seen its own helper turned away.
            lock.unlock()?;
            if !self.has_work()? {
                break;
            }
        }
        Ok(())
    }

    async fn work(&self, providers: &Providers) -> Result<()> {
        self.finish_transcripts()?;
        self.refresh()?;
        if self.has_model() && self.has_work()? {
            let budget = Budget { crab: None, purpose: "capture".into(), for_owner: false, allowance: None };
            let models = Charged::new(providers.models(&self.config).await?, budget).for_chore("capture");
            while self.distil(&models).await? {}
        }
        Ok(())
    }

    /// The project's standing statements that a conversation may have overturned: those that match it, and the latest.
    fn known_about(&self, caller: &Caller, turns: &[&str]) -> Result<Vec<Memory>> {
        let said = turns.iter().rev().filter_map(|turn| turn.strip_prefix("User: "));
        let said = Vec::from_iter(said.map(prose::spoken));
        let mut known = Vec::<Memory>::new();
        // In a search for all of it at once, no memory would hold enough of the words.
        for sentence in said.iter().flatten().take(MOST_KNOWN) {
            let query = Query { limit: MOST_KNOWN, not_kind: Some(handoff::KIND.into()), ..caller.query(sentence) };
            let found = self.vault.search_words(&query)?.into_iter().filter(|hit| hit.why.words > 0.0);
            let stands = |it: &Memory| caller.sees(it) && it.collection.is_none() && it.superseded_by.is_none();
            known.extend(found.map(|hit| hit.memory).filter(stands).take(MOST_KNOWN / 3));
        }
        let settles = said.iter().any(|sentences| !rules::findings(sentences, true).is_empty());
        let (kinds, most) =
            if settles { (&STATEMENT_KINDS[..], MOST_AT_STAKE) } else { (&["decision"][..], MOST_KNOWN) };
        let mut latest = Vec::new();
        for kind in kinds {
            latest.extend(self.latest(
                Some(caller),
                Listing { kind: Some((*kind).into()), ..Listing::default() },
                most,
                |_| true,
            )?);
        }
        latest.retain(|it| it.collection.is_none());
        latest.sort_by_key(|it| std::cmp::Reverse(it.timestamp));
        let mut seen = HashSet::new();
        let all = known.into_iter().chain(latest.into_iter().take(most));
        Ok(all.filter(|it| seen.insert(it.id.clone())).collect())
    }

    /// Has the model read the oldest waiting stretch of one session. False when there is none.
    async fn distil(&self, models: &Charged) -> Result<bool> {
        let sql = "SELECT n, session, text FROM host_backlog
                   WHERE session = (SELECT session FROM host_backlog ORDER BY n LIMIT 1) ORDER BY n";
        let mut waiting: Vec<(i64, String, String)> =
            self.db.read(|db| db.prepare(sql)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>())?;
        let (room, mut taken) = (CALL_CHARS.min(models.info().context_window as usize), 0);
        waiting.retain(|(.., text)| {
            taken += text.len();
            taken - text.len() < room
        });
        let Some((last, session, _)) = waiting.last() else { return Ok(false) };
        let turns = Vec::from_iter(waiting.iter().map(|(.., text)| text.as_str()));
        let so_far = self.vault.get(&handoff::id(session))?.map(|it| handoff::Handoff::parse(&it.content).summary);
        let so_far = so_far.filter(|summary| !summary.is_empty()).map(|it| as_data("the summary so far", &it) + "\n");
        let material = so_far.unwrap_or_default() + &as_data("the conversation", &turns.join("\n\n"));
        let caller = self.caller_of(session)?;
        let known = caller.as_ref().map_or(Ok(Vec::new()), |caller| self.known_about(caller, &turns))?;
        let mut left = room;
        let lines = known.iter().map(|it| format!("[{}] {}", it.id, it.text(300)));
        let lines = lines.take_while(|line| left.checked_sub(line.len()).inspect(|rest| left = *rest).is_some());
        let lines = Vec::from_iter(lines).join("\n");
        let remembered = if known.is_empty() { lines } else { as_data("what is already remembered", &lines) + "\n" };
        let reading = read(models, &(remembered + &material)).await?;

        self.db.write(|db| {
            db.execute("DELETE FROM host_backlog WHERE session = ? AND n <= ?", (session, last))?;
            let Some(caller) = caller else { return Ok(true) };
            let (recalled, said) = (recalled_terms(&caller, &self.shown(session)?), terms(&material));
            // A model may make things up, and what it makes up has words that nobody said.
            let is_grounded = |text: &str| {
                let words = terms(text);
                !words.is_empty() && 2 * words.intersection(&said).count() >= words.len()
            };
            for Finding { kind, text, replaces } in reading.memories.iter().take(MOST_MEMORIES) {
                let kind = STATEMENT_KINDS.into_iter().find(|known| known.eq_ignore_ascii_case(kind)).unwrap_or("note");
                if !is_grounded(text) {
                    continue;
                }
                let memory = caller.statement(kind, one_line(text, 600));
                let named = known.iter().find(|old| old.id == replaces.trim_matches(['[', ']', ' ']));
                // It may have been forgotten while the model read.
                match named.map(|old| self.vault.get(&old.id)).transpose()?.flatten() {
                    Some(old) => match self.echoed(&caller, text)?.iter().find(|new| new.timestamp > old.timestamp) {
                        Some(new) => self.vault.supersede(&old.id, &new.id)?,
                        None => drop(self.vault.add(NewMemory { replaces: Some(old.id), ..memory })?),
                    },
                    None if self.is_recalled(&caller, text, &recalled)? => {}
                    None => drop(self.vault.add(memory)?),
                }
            }
            let summary = prose::sentences(&reading.summary).filter(|sentence| !prose::is_echo(sentence, &recalled));
            let summary = one_line(&summary.collect::<Vec<_>>().join(" "), 600);
            if !terms(&summary).is_disjoint(&said) {
                self.update_handoff(&caller, None, |handoff| handoff.summary = summary)?;
            }
            Ok(true)
        })
    }
}

/// An answer that cannot be read is an empty one: the rules have had these turns, and asking again costs again.
async fn read(models: &Charged, material: &str) -> Result<Reading, ModelError> {
    let messages = [Message::user(material)];
    match models.ask(&Request::new(include_str!("../../prompts/distil.md"), &messages, OUTPUT_TOKENS)).await {
        Err(ModelError::Overflow(_)) => Ok(Reading::default()),
        answer => Ok(answer?.value.unwrap_or_default()),
    }
}
