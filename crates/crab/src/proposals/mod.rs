//! Proposals: the one way in which a crab can change its orders, and only with its owner's yes.

mod patterns;
mod setting;
mod sign;

use std::{fs, io};

use jiff::{SignedDuration, Timestamp};
use pagu_config::write_atomically;
use pagu_memory::Memory;
use pagu_protocol::{Event, text};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::patterns::{Pattern, RECURS};
use crate::Journal;
use crate::sessions::{first, number_in};
use crate::{
    Action, Crab, Decision, Error, NewJob, Result, Schedule, identity::slug, schedule::rows, thought::is_same,
};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

/// With this many unanswered, a crab proposes nothing more.
const MOST_OPEN: usize = 5;
const MOST_TEXT_BYTES: usize = 3_000;
const MOST_EVIDENCE: usize = 10;
const DEFERRED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
const SHORTEST_ROUTINE: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    /// A recurring job on the prompt `text`.
    Routine { schedule: String, text: String },
    /// `text` is added to `OPERATOR.md`.
    Orders { text: String },
    /// `text` becomes a skill in the home.
    Skill { text: String },
    /// `text` is queued as a task. Only a proposal from an earlier life is of this kind.
    Task { text: String },
    /// `text` says the same in words.
    Setting { key: String, value: String, text: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProposalState {
    Proposed,
    Accepted,
    Deferred,
    Dismissed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// `PROP-001`.
    pub id: String,
    pub title: String,
    pub change: Change,
    pub evidence: Vec<String>,
    pub state: ProposalState,
    pub created: Timestamp,
    pub decided: Option<Timestamp>,
    /// The recurring things that it answers.
    #[serde(default)]
    pub patterns: Vec<String>,
    /// How to tell that it has worked.
    #[serde(default)]
    pub sign: Option<String>,
    /// What came of checking that.
    #[serde(default)]
    pub verdict: Option<String>,
}

/// A proposal as a reflection words it.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Suggestion {
    /// Positions among the memories and then the patterns that the model was shown, from 1.
    #[schemars(with = "Vec<usize>", length(min = 1, max = 10))]
    sources: std::collections::BTreeSet<usize>,
    kind: SuggestedKind,
    #[schemars(length(max = 1_500))]
    title: String,
    #[schemars(length(max = 1_500))]
    text: String,
    #[serde(default)]
    #[schemars(with = "String", length(max = 100))]
    schedule: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum SuggestedKind {
    Routine,
    Orders,
    Skill,
}

impl Change {
    fn text(&self) -> &str {
        let (Self::Routine { text, .. }
        | Self::Orders { text }
        | Self::Skill { text }
        | Self::Task { text }
        | Self::Setting { text, .. }) = self;
        text.trim()
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Routine { schedule, .. } => write!(out, "A routine at `{schedule}`:\n{}", self.text()),
            Self::Orders { .. } => write!(out, "A new standing order:\n{}", self.text()),
            Self::Skill { .. } => write!(out, "A new skill, which every crab can use:\n{}", self.text()),
            Self::Setting { .. } => write!(out, "A setting: {}", self.text()),
            Self::Task { .. } => write!(out, "A task:\n{}", self.text()),
        }
    }
}

/// Changes that the crab suggests.
#[derive(Clone, Copy)]
pub struct Proposals<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Proposals<'_> {
    /// Newest first.
    pub fn list(&self) -> Result<Vec<Proposal>> {
        self.db.read(|tx| rows(tx, "SELECT data FROM proposals ORDER BY number DESC", []))
    }

    /// Takes in a proposal from an earlier life as it stands. Nothing is applied.
    pub fn adopt(&self, proposal: &Proposal) -> Result<()> {
        self.journal.change(|tx| {
            if tx.prepare_cached("SELECT 1 FROM proposals WHERE number = ?")?.exists([number_in(&proposal.id)])? {
                return Err(Error::Invalid("the crab has a proposal of that number".into()));
            }
            store(tx, proposal)
        })
    }

    /// The owner's answer. Accepting applies the change; a deferred proposal comes back in a week.
    pub fn decide(&self, id: &str, decision: Decision) -> Result<Proposal> {
        self.journal.change(|tx| {
            let found = first(tx, "SELECT data FROM proposals WHERE number = ?", [number_in(id)])?;
            let missing = || Error::Missing(format!("there is no proposal `{}`", text::one_line(id, 40)));
            let mut proposal: Proposal = found.ok_or_else(missing)?;
            let (state, word) = match decision {
                Decision::Accept => (ProposalState::Accepted, "accepted"),
                Decision::Defer => (ProposalState::Deferred, "deferred"),
                Decision::Dismiss => (ProposalState::Dismissed, "dismissed"),
            };
            match (proposal.state, state) {
                (old, new) if old == new => return Ok(proposal),
                (ProposalState::Accepted, _) => {
                    let id = &proposal.id;
                    return Err(Error::Invalid(format!("{id} is applied. Remove its job, order or skill instead")));
                }
                (_, ProposalState::Accepted) => self.apply(&proposal)?,
                _ => {}
            }
            (proposal.state, proposal.decided) = (state, Some(self.clock.now()));
            self.journal.log(Event::Notice { text: format!("{} is {word}: {}", proposal.id, proposal.title) })?;
            store(tx, &proposal).map(|()| proposal)
        })
    }

    /// Harmless to repeat, since a crash may come between a file and the commit.
    fn apply(&self, proposal: &Proposal) -> Result<()> {
        let Proposal { id, title, change, .. } = proposal;
        let text = change.text();
        match change {
            Change::Routine { schedule, .. } => {
                let job = NewJob::new(schedule, Action::Prompt { text: text.into() });
                self.crab.jobs().add(NewJob { id: Some(id.to_lowercase()), ..job }).map(drop)
            }
            Change::Setting { key, value, .. } => self.save_setting(key, value),
            Change::Task { .. } => self.crab.sessions().queue_task(text).map(drop),
            Change::Orders { .. } if self.crab.prompts().orders()?.contains(text) => Ok(()),
            Change::Orders { .. }
                if self.crab.prompts().orders()?.len() + text.len() + 2 > crate::opening::MOST_ORDERS_BYTES =>
            {
                Err(Error::Invalid("OPERATOR.md has no room for it. Shorten that file, and accept again".into()))
            }
            Change::Orders { .. } => {
                let path = self.crab.folder().join("OPERATOR.md");
                let old = match pagu_config::read_file(&path) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
                    old => text::decode(&old?),
                };
                Ok(write_atomically(&path, format!("{}\n\n{text}\n", old.trim_end()).trim_start().as_bytes())?)
            }
            Change::Skill { .. } => {
                let plain: String = title.chars().filter(char::is_ascii).take(40).collect();
                let name = slug(&format!("{plain} {}", number_in(id)));
                let path = self.config.home.path().join("skills").join(&name).join("SKILL.md");
                let skill = format!("---\nname: {name}\ndescription: {}\n---\n\n{text}\n", serde_json::json!(title));
                if pagu_config::read_file(&path).is_ok_and(|old| old != skill.as_bytes()) {
                    return Err(Error::Invalid(format!("{} exists. Move it away, and accept again", path.display())));
                }
                fs::create_dir_all(path.parent().unwrap_or(&path))?;
                Ok(write_atomically(&path, skill.as_bytes())?)
            }
        }
    }

    /// Puts a suggestion to the owner if it rests on something that recurs, can be applied, and is new.
    pub(crate) fn propose(&self, suggestion: Suggestion, memories: &[Memory], patterns: &[Pattern]) -> Result<()> {
        let Suggestion { sources, kind, title, text, schedule } = suggestion;
        let change = match kind {
            SuggestedKind::Routine => Change::Routine { schedule: schedule.unwrap_or_default(), text },
            SuggestedKind::Orders => Change::Orders { text },
            SuggestedKind::Skill => Change::Skill { text },
        };
        let positions = sources.iter().filter_map(|source| source.checked_sub(1));
        let patterns: Vec<_> =
            positions.clone().filter_map(|at| patterns.get(at.checked_sub(memories.len())?)).collect();
        let remembered = positions.filter_map(|at| memories.get(at));
        let remembered =
            remembered.map(|memory| format!("memory {}: {}", memory.id, text::one_line(&memory.content, 200)));
        let evidence = patterns.iter().flat_map(|pattern| pattern.evidence.clone()).chain(remembered);
        let evidence: Vec<_> = evidence.take(MOST_EVIDENCE).collect();

        let is_sound = match &change {
            Change::Routine { schedule, .. } => self.is_leisurely(schedule),
            Change::Orders { .. } => true,
            Change::Task { .. } | Change::Setting { .. } => false,
            Change::Skill { .. } => patterns.iter().any(|pattern| pattern.is_clean_run),
        };
        let patterns = patterns.iter().map(|pattern| pattern.key.clone()).collect();
        match is_sound.then(|| self.offer(&title, change, evidence, patterns, None)) {
            None | Some(Ok(_) | Err(Error::Invalid(_))) => Ok(()),
            Some(Err(error)) => Err(error),
        }
    }

    /// A standing order that another agent suggests. It needs the owner's yes like the crab's own.
    pub fn propose_order(&self, title: &str, text: &str, evidence: &[String], sign: Option<&str>) -> Result<Proposal> {
        let lines = evidence.iter().map(|line| text::one_line(line, 200)).filter(|line| !line.is_empty());
        let change = Change::Orders { text: text.into() };
        self.journal.change(|_| self.offer(title, change, lines.take(MOST_EVIDENCE).collect(), Vec::new(), sign))
    }

    fn offer(
        &self,
        title: &str,
        change: Change,
        evidence: Vec<String>,
        patterns: Vec<String>,
        sign: Option<&str>,
    ) -> Result<Proposal> {
        let (title, earlier) = (text::one_line(title, 100), self.list()?);
        // The owner must be able to read all that they would accept, and a comment would hide their later orders.
        let is_plain = (1..=MOST_TEXT_BYTES).contains(&change.text().len())
            && !change.text().contains(|letter: char| letter.is_control() && letter != '\n')
            && !matches!(&change, Change::Orders { text } if text.contains("<!--"));
        let twin = earlier.iter().find(|old| is_same(&old.title, &title) || is_same(old.change.text(), change.text()));
        let refuse = |why: String| Err(Error::Invalid(why));
        if title.is_empty() || !is_plain {
            return refuse(format!("a proposal has a title, and up to {MOST_TEXT_BYTES} bytes of plain text"));
        } else if evidence.len() < RECURS {
            return refuse(format!("a proposal needs {RECURS} pieces of evidence"));
        } else if let Some(twin) = twin {
            return refuse(format!("{} says the same", twin.id));
        } else if earlier.iter().filter(|old| old.state == ProposalState::Proposed).count() >= MOST_OPEN {
            return refuse(format!("{MOST_OPEN} proposals wait already. Decide one first"));
        }
        let number = earlier.first().map_or(0, |last| number_in(&last.id)) + 1;
        let sign = sign.map(|sign| text::one_line(sign, 200)).filter(|sign| !sign.is_empty());
        let proposal = Proposal { evidence, patterns, sign, ..self.draft(number, title, change) };
        self.put_forward(&proposal).map(|()| proposal)
    }

    fn draft(&self, number: u32, title: String, change: Change) -> Proposal {
        let (id, state, created) = (format!("PROP-{number:03}"), ProposalState::Proposed, self.clock.now());
        let (evidence, decided, patterns, sign, verdict) = Default::default();
        Proposal { id, title, change, evidence, state, created, decided, patterns, sign, verdict }
    }

    fn is_leisurely(&self, schedule: &str) -> bool {
        let Ok(schedule) = Schedule::parse(schedule, self.clock.zone(), self.clock.now()) else { return false };
        let first = schedule.after(self.clock.now());
        first.is_some_and(|first| schedule.after(first).is_some_and(|second| second >= first + SHORTEST_ROUTINE))
    }

    fn put_forward(&self, proposal: &Proposal) -> Result<()> {
        self.journal.commit(|tx| store(tx, proposal).and_then(|()| self.crab.put_to_owner(proposal.clone().into())))
    }

    /// Brings back the deferred proposals whose week is over, and says when the next one's is.
    pub(crate) fn tick(&self) -> Result<Option<Timestamp>> {
        let query = "SELECT data FROM proposals WHERE data ->> 'state' = 'deferred'";
        let mut waits = Vec::new();
        for proposal in self.db.read(|tx| rows::<Proposal>(tx, query, []))? {
            match proposal.decided.unwrap_or_default() + DEFERRED_FOR {
                back if back > self.clock.now() => waits.push(back),
                _ => self.put_forward(&Proposal { state: ProposalState::Proposed, decided: None, ..proposal })?,
            }
        }
        Ok(waits.into_iter().min())
    }
}

fn store(tx: &Connection, proposal: &Proposal) -> Result<()> {
    tx.execute("REPLACE INTO proposals VALUES (?, ?)", (number_in(&proposal.id), serde_json::to_string(proposal)?))?;
    Ok(())
}
