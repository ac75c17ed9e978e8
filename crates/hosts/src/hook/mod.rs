//! A host's lifecycle hooks: JSON in, JSON out.

mod briefing;
mod capture;
mod distil;
mod recall;
mod rules;
mod secrets;
mod settled;
mod swaps;
mod transcript;

use std::{path::Path, time::Duration};

use pagu_config::{Capture, Config};
use pagu_memory::project_of;
use pagu_protocol::text::{decode, one_line};
use serde_json::{Value, json};

pub use self::distil::is_model_chosen;
use crate::{Caller, Error, Result, SharedVault, clawmem, handoff, search, shared::hash, show::Page};

pub const MAX_INPUT_BYTES: usize = 64 << 20;
const MAX_LABEL_CHARS: usize = 200;
/// How long a hook that the user waits for lets another writer hold up its bookkeeping.
const BOOKKEEPING_PATIENCE: Duration = Duration::from_millis(200);
const COMPACTED_CHARS: usize = 4_800;
/// Of more than 10,000, Claude Code shows its model only the start.
const BRIEFING_CHARS: usize = 9_500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hook {
    SessionStart,
    /// A session start that is taken to follow compaction, unless its input says otherwise.
    AfterCompact,
    Recall,
    Capture,
    PreCompact,
    SessionEnd,
    Nothing,
}

impl Hook {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name {
            "session-start" => Self::SessionStart,
            "recall" => Self::Recall,
            "capture" => Self::Capture,
            "pre-compact" => Self::PreCompact,
            "session-end" => Self::SessionEnd,
            other => clawmem::hook(other).ok_or_else(|| {
                let names = "session-start, recall, capture, pre-compact or session-end";
                Error::Invalid(format!("there is no hook `{}`. Use {names}", one_line(other, 80)))
            })?,
        })
    }

    /// When to give up, which is just before the most impatient host would.
    pub fn time_limit(self) -> Duration {
        Duration::from_secs(if self.event().is_some() { 7 } else { 28 })
    }

    /// The event whose output can add to a model's context. Claude Code drops text that names any other.
    fn event(self) -> Option<&'static str> {
        match self {
            Self::SessionStart | Self::AfterCompact => Some("SessionStart"),
            Self::Recall => Some("UserPromptSubmit"),
            _ => None,
        }
    }

    /// What a hook prints. It never blocks anything.
    pub fn output(self, context: &str) -> Value {
        let mut output = json!({"continue": true, "suppressOutput": false});
        if let Some(event) = self.event() {
            output["hookSpecificOutput"] = json!({"hookEventName": event, "additionalContext": context});
        }
        output
    }
}

/// What a host sent. A field of the wrong type counts as absent.
pub struct Input(pub(crate) Value);

impl Input {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let invalid = |why: String| Err(Error::Invalid(format!("the input {why}. Send one JSON object")));
        if bytes.len() > MAX_INPUT_BYTES {
            return invalid(format!("is over {} MiB", MAX_INPUT_BYTES >> 20));
        }
        let text = decode(bytes);
        match transcript::parse(if text.trim().is_empty() { "{}" } else { &text }) {
            Ok(object @ Value::Object(_)) => Ok(Self(object)),
            Ok(_) => invalid("is not an object".into()),
            Err(error) => invalid(format!("is not JSON: {error}")),
        }
    }

    /// Whether Claude Code is about to exit.
    pub fn ends_session(&self) -> bool {
        self.text("hook_event_name") == Some("SessionEnd")
    }

    /// `name` in snake case, or the same in camel case.
    fn text(&self, name: &str) -> Option<&str> {
        let is_it = |key: &str| key.replace('_', "").eq_ignore_ascii_case(&name.replace('_', ""));
        let mut fields = self.0.as_object()?.iter().filter(|(key, _)| is_it(key));
        fields.find_map(|(_, value)| value.as_str()).filter(|text| !text.trim().is_empty())
    }

    fn caller(&self, config: &Config) -> Caller {
        let transcript = self.text("transcript_path");
        let host = self.text("host").or(transcript.and_then(clawmem::host)).unwrap_or("claude-code");
        let unnamed = || transcript.map(String::from).or(self.0["messages"].get(0).map(Value::to_string));
        let session = match self.text("session_id") {
            Some(id) if id.len() <= MAX_LABEL_CHARS => Some(id.into()),
            long => long.map(String::from).or_else(unnamed).map(|text| format!("{:016x}", hash(text))),
        };
        let is_subagent = self.text("agent_id").is_some() || self.text("hook_event_name") == Some("SubagentStop");
        let folder = self.text("cwd").map(Into::into).or_else(|| std::env::current_dir().ok());
        Caller {
            host: one_line(host, MAX_LABEL_CHARS),
            session,
            project: folder.as_deref().and_then(project_of),
            may_write: Caller::is_primary(config, self.text("context")) && !is_subagent,
        }
    }
}

#[derive(Default)]
pub struct Answer {
    /// For the host's model.
    pub context: String,
    /// Whether [`SharedVault::catch_up`] has work to do.
    pub leaves_work: bool,
}

impl SharedVault {
    pub fn hook(&self, hook: Hook, input: &Input) -> Result<Answer> {
        let mut caller = input.caller(&self.config);
        caller.may_write &= self.config.memory.capture != Capture::Off;
        if hook.event().is_some() {
            self.db.read(|db| db.busy_timeout(BOOKKEEPING_PATIENCE))?;
        }
        match hook {
            Hook::SessionStart | Hook::AfterCompact => {
                let follows_compaction = input.text("source").map_or(hook == Hook::AfterCompact, |it| it == "compact");
                self.start(&caller, follows_compaction)
            }
            Hook::Recall => self.prompted(&caller, input.text("prompt").unwrap_or_default()),
            Hook::Capture | Hook::PreCompact | Hook::SessionEnd if caller.may_write => self.stop(hook, &caller, input),
            _ => Ok(Answer::default()),
        }
    }

    fn start(&self, caller: &Caller, follows_compaction: bool) -> Result<Answer> {
        let mut page = Page::new(caller, BRIEFING_CHARS);
        if follows_compaction {
            self.state(caller, &mut page)?;
        }
        self.brief(caller, &mut page, !follows_compaction)?;
        self.keep_books(caller, &page, |session| {
            self.set_compacted(session, false).and_then(|()| self.set_ended(session, false))
        });
        // So that the first prompt finds it ready.
        self.server_with_models(Duration::ZERO)?;
        let is_unwatched = search::server(&self.config).is_none() && !self.vault.collections()?.is_empty();
        Ok(Answer { context: page.text(), leaves_work: caller.may_write && (is_unwatched || self.has_work()?) })
    }

    fn prompted(&self, caller: &Caller, prompt: &str) -> Result<Answer> {
        // Not every host says when compaction is over.
        let is_compacted =
            caller.may_write && caller.session.as_deref().map_or(Ok(false), |it| self.is_compacted(it))?;
        let budget = recall::Budget::of(search::profile(&self.config));
        let mut page = Page::new(caller, budget.chars + if is_compacted { COMPACTED_CHARS } else { 0 });
        if is_compacted {
            self.state(caller, &mut page)?;
        }
        page.list("", &self.recall(caller, prompt, &budget)?, prompt, budget.chars);
        if is_compacted || !page.ids.is_empty() {
            self.keep_books(
                caller,
                &page,
                |session| if is_compacted { self.set_compacted(session, false) } else { Ok(()) },
            );
        }
        self.db.close_lightly()?;
        Ok(Answer { context: page.text(), leaves_work: false })
    }

    /// Notes what a session was shown. Failing at that must not cost it the page.
    fn keep_books(&self, caller: &Caller, page: &Page, also: impl FnOnce(&str) -> Result<()>) {
        let Some(session) = caller.session.as_deref().filter(|_| caller.may_write) else { return };
        let kept = self.db.write(|_| {
            self.touch(caller)?;
            self.note_shown(session, &page.ids)?;
            also(session)
        });
        kept.unwrap_or_else(|error| tracing::warn!("what was recalled will earn no feedback: {error}"));
    }

    fn stop(&self, hook: Hook, caller: &Caller, input: &Input) -> Result<Answer> {
        let Some(session) = &caller.session else { return Ok(Answer::default()) };
        self.touch(caller)?;
        let caller = self.caller_of(session)?.unwrap_or_else(|| caller.clone());
        match hook {
            Hook::PreCompact => self.set_compacted(session, true)?,
            Hook::SessionEnd => self.set_ended(session, true)?,
            _ => {}
        }
        match (input.0["messages"].as_array().filter(|messages| !messages.is_empty()), input.text("transcript_path")) {
            (Some(messages), _) => self.capture(&caller, messages.iter().filter_map(transcript::Turn::of).collect())?,
            (None, Some(path)) => self.follow(&caller, Path::new(path))?,
            (None, None) => {}
        }
        Ok(Answer { context: String::new(), leaves_work: self.has_work()? })
    }
}

fn is_own_handoff(caller: &Caller, id: &str) -> bool {
    caller.session.as_deref().is_some_and(|session| handoff::id(session) == id)
}
