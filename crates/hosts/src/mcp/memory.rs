//! The tools for the shared vault.

use std::{sync::Arc, time::Duration};

use pagu_llm::Providers;
use pagu_memory::{Listing, Memory, NewMemory, Query};
use pagu_protocol::text::one_line;
use pagu_tools::{FnTool, Output, Role, tool};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::Client;
use crate::{Error, Result, Session, show};

const PATIENCE: Duration = Duration::from_secs(5);
const SNOOZE: Duration = Duration::from_secs(30 * 86_400);
/// Sessions and memories of other projects are skipped among this many.
const LOOKED_AT: usize = 200;
const EXCERPT_CHARS: usize = 500;
const PAGE_CHARS: usize = 20_000;

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A question or a few words, in any language. Dates such as "last week" are understood
    query: String,
    /// 8 unless given
    #[schemars(range(min = 1, max = 30))]
    limit: Option<usize>,
    /// Only this kind, such as decision, antipattern, preference or handoff
    kind: Option<String>,
    /// Other projects too. Only when the user asks about them
    everywhere: Option<bool>,
    /// Have a model try other wordings, when a first search missed
    expand: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// The id in square brackets
    id: String,
    /// The character to start at, for a very long memory
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Remember {
    /// One fact that makes sense alone, with its reason
    content: String,
    /// decision, antipattern (an approach that failed), preference, diary (an observation on today), or note (the default)
    kind: Option<String>,
    /// The id of a memory that this one corrects
    replaces: Option<String>,
    /// True if it holds beyond the current project
    everywhere: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Forget {
    /// The id in square brackets
    id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Pin,
    Unpin,
    Snooze,
    Archive,
    Restore,
}

#[derive(Deserialize, JsonSchema)]
struct Change {
    /// The id in square brackets
    id: String,
    action: Action,
    /// For snooze: a date such as 2030-03-14. 30 days ahead unless given
    until: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Focus {
    /// A few words. Empty ends the focus
    topic: String,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Around {
    /// The id in square brackets
    id: String,
    /// 5 unless given
    #[schemars(range(min = 1, max = 20))]
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Timeline {
    /// The id in square brackets. Without it, the latest memories
    id: Option<String>,
    /// Without an id: only this kind, such as diary
    kind: Option<String>,
    /// 5 unless given
    #[schemars(range(max = 15))]
    before: Option<usize>,
    /// 5 unless given
    #[schemars(range(max = 15))]
    after: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Sessions {
    /// 5 unless given
    #[schemars(range(min = 1, max = 20))]
    limit: Option<usize>,
}

pub(super) fn tools(client: &Client, providers: Arc<Providers>) -> [FnTool; 10] {
    let search = "Search the memory that the user's agents share: decisions, failed approaches, preferences, past \
                  sessions and indexed notes. Gives ids and excerpts, best first, from the current project and from none.";
    let remember = "Keep a decision, a failed approach, a preference or a fact for later sessions and other agents.";
    let forget = "Delete a memory for good, when the user asks. To correct one, use memory_remember with `replaces`.";
    let change = "Pin a memory so that it ranks higher and is in every briefing, hide it for a while (snooze) or until \
                  it is restored (archive), or bring it back (restore).";
    let focus = "Say what this session is working on, so that memories about it are recalled first.";
    let profile = "Read what is known of the user: core facts, pinned memories, preferences and the latest decisions.";
    let searcher = client.clone();
    let sessions = "List the latest sessions of all agents in this project: what was asked, where it was left, which files changed.";
    [
        tool("memory_search", search, move |it| searcher.clone().search(it, providers.clone())).reads_only(),
        client.tool("memory_read", "Read one memory in full.", Client::read).reads_only().alias("docid", "id"),
        client.tool("memory_remember", remember, Client::remember).alias("text", "content"),
        client.tool("memory_forget", forget, Client::forget).with_role(Role::Erasure),
        client
            .tool(
                "memory_timeline",
                "See what was remembered before and after a memory, or lately, as in the diary.",
                Client::timeline,
            )
            .reads_only(),
        client.tool("memory_sessions", sessions, Client::sessions).reads_only(),
        client.tool("memory_similar", "Find the memories most like a given one.", Client::similar).reads_only(),
        client.tool("memory_profile", profile, Client::profile).reads_only(),
        client.tool("memory_change", change, Client::change),
        client.tool("memory_focus", focus, Client::focus),
    ]
}

/// Models fill optional fields with empty strings.
pub(super) fn given(field: Option<String>) -> Option<String> {
    field.filter(|text| !text.trim().is_empty())
}

impl Client {
    fn tool<A: DeserializeOwned + JsonSchema + 'static>(
        &self,
        name: &str,
        description: &str,
        run: fn(&Self, A) -> Result<Output>,
    ) -> FnTool {
        let client = self.clone();
        tool(name, description, move |arguments| {
            std::future::ready(client.shared.refresh().and_then(|()| run(&client, arguments)))
        })
    }

    fn memory(&self, id: &str) -> Result<Memory> {
        let id = id.trim().trim_matches(['[', ']', '#']);
        // Another project's whole id comes only from a search that was asked to look there.
        let found = Some(self.shared.vault.resolve(id)?).filter(|it| it.id == id || self.may_look_at(it));
        Ok(found.ok_or_else(|| pagu_memory::Error::NoSuchMemory(id.into()))?)
    }

    fn listed(&self, memories: impl IntoIterator<Item = Memory>, about: &str) -> Output {
        let line = |it: Memory| {
            format!(
                "- {}{}",
                show::labels(&it, self.caller.project.as_deref()),
                show::excerpt(&it.content, about, EXCERPT_CHARS)
            )
        };
        match Vec::from_iter(memories.into_iter().map(line)).join("\n") {
            none if none.is_empty() => Output::ok("Nothing in memory matches."),
            lines => Output::ok(lines).outside(show::SOURCE),
        }
    }

    /// Outside every project there is nothing to keep apart.
    fn may_look_at(&self, memory: &Memory) -> bool {
        self.caller.project.is_none() || self.caller.sees(memory)
    }

    async fn search(self, search: Search, providers: Arc<Providers>) -> Result<Output> {
        let Search { query: text, limit, kind, everywhere, expand } = search;
        self.shared.refresh()?;
        let mut query = Query { limit: limit.unwrap_or(8), kind: given(kind), ..self.caller.query(&text) };
        query.confined = query.project.is_some() && everywhere != Some(true);
        query.focus = self.shared.focus(&self.caller)?;
        if expand == Some(true) && crate::hook::is_model_chosen(&self.shared.config) {
            let rewordings = crate::rewordings(&text, &self.shared.config, &providers).await;
            query.rewordings =
                rewordings.inspect_err(|error| tracing::warn!("searching as asked: {error}")).unwrap_or_default();
        }
        let find = || self.shared.search(&query, PATIENCE).map(|hits| hits.into_iter().map(|hit| hit.memory).collect());
        Ok(self.listed(self.shared.vault.current(find)?, &text))
    }

    fn change(&self, Change { id, action, until }: Change) -> Result<Output> {
        let (vault, clock, id) = (&self.shared.vault, &self.shared.clock, self.memory(&id)?.id);
        let done = match action {
            Action::Pin => vault.pin(&id, true).map(|()| "pinned".into()),
            Action::Unpin => vault.pin(&id, false).map(|()| "no longer pinned".into()),
            Action::Archive => vault.archive(&id).map(|()| "archived".into()),
            Action::Restore => vault.restore(&id).map(|()| "restored".into()),
            Action::Snooze => {
                let until = given(until)
                    .map_or(Some(clock.now() + SNOOZE), |date| pagu_memory::parse_time(&date, &clock.zone()));
                let until = until.filter(|until| *until > clock.now());
                let until = until.ok_or(Error::Invalid("`until` is a date ahead, such as 2030-03-14".into()))?;
                vault
                    .snooze(&id, until)
                    .map(|()| format!("snoozed until {}", until.to_zoned_datetime(clock.zone()).date()))
            }
        };
        Ok(Output::ok(format!("{id} is {}.", done?)))
    }

    fn focus(&self, Focus { topic }: Focus) -> Result<Output> {
        Ok(Output::ok(match self.shared.set_focus(&self.caller, Some(&topic))? {
            false => return Err(Error::Invalid("no session is under way here. The host's hooks start one".into())),
            true if topic.trim().is_empty() => "The session has no focus now.",
            true => "The session's focus is set.",
        }))
    }

    fn profile(&self, Nothing {}: Nothing) -> Result<Output> {
        Ok(match self.shared.profile(Some(&self.caller))? {
            none if none.is_empty() => Output::ok("Nothing is known of the user yet."),
            text => Output::ok(text).outside(show::SOURCE),
        })
    }

    fn read(&self, Read { id, offset }: Read) -> Result<Output> {
        let (memory, offset) = (self.memory(&id)?, offset.unwrap_or(0));
        let mut rest = memory.content.chars().skip(offset);
        let mut text =
            show::labels(&memory, self.caller.project.as_deref()) + &rest.by_ref().take(PAGE_CHARS).collect::<String>();
        if rest.next().is_some() {
            text += &format!("\n[It goes on at offset {}.]", offset + PAGE_CHARS);
        }
        Ok(Output::ok(text).outside(show::SOURCE))
    }

    fn remember(&self, Remember { content, kind, replaces, everywhere }: Remember) -> Result<Output> {
        let replaces = given(replaces).map(|id| self.memory(&id)).transpose()?.map(|memory| memory.id);
        let mut memory =
            NewMemory { replaces, importance: 6, ..self.caller.statement(&kind.unwrap_or_default(), content) };
        if everywhere == Some(false) {
            memory.project.clone_from(&self.caller.project);
        }
        memory.project.take_if(|_| everywhere == Some(true));
        let added = self.shared.vault.add(memory)?;
        Ok(Output::ok(match added.replaced {
            _ if added.forgotten => "Not kept: the user asked for this to be forgotten.".into(),
            Some(old) => format!("Remembered as {}, in place of {old}.", added.id),
            None if added.merged => format!("Already remembered as {}.", added.id),
            None => format!("Remembered as {}.", added.id),
        }))
    }

    fn forget(&self, Forget { id }: Forget) -> Result<Output> {
        Ok(Output::ok(format!("{} is forgotten.", self.shared.forget(&self.memory(&id)?.id)?.id)))
    }

    fn timeline(&self, Timeline { id, kind, before, after }: Timeline) -> Result<Output> {
        let (vault, before, after) = (&self.shared.vault, before.unwrap_or(5), after.unwrap_or(5));
        let memories = match given(id) {
            Some(id) => {
                let focus = self.memory(&id)?;
                let mut around = vault.timeline(&focus.id, LOOKED_AT, LOOKED_AT)?;
                around.retain(|it| self.may_look_at(it) || it.id == focus.id);
                let at = around.iter().position(|it| it.id == focus.id).unwrap_or(0);
                around.drain(at.saturating_sub(before)..around.len().min(at + after + 1)).collect()
            }
            None => {
                let latest = vault.list(&Listing { kind: given(kind), limit: LOOKED_AT, ..Listing::default() })?;
                let latest = Vec::from_iter(latest.into_iter().filter(|it| self.may_look_at(it)).take(before + after));
                Vec::from_iter(latest.into_iter().rev())
            }
        };
        Ok(self.listed(memories, ""))
    }

    fn similar(&self, Around { id, limit }: Around) -> Result<Output> {
        let like = self.shared.vault.similar(&self.memory(&id)?.id, LOOKED_AT)?.into_iter().map(|hit| hit.memory);
        Ok(self.listed(like.filter(|it| self.may_look_at(it)).take(limit.unwrap_or(5)), ""))
    }

    fn sessions(&self, Sessions { limit }: Sessions) -> Result<Output> {
        let line = |Session { id, host, project, started, handoff, .. }: Session| {
            let labels =
                [Some(started.strftime("%F %R UTC").to_string()), host, project, Some(format!("session {id}"))];
            let told = handoff.map(|it| format!("[{}] {}", it.id, one_line(&it.content, 2 * EXCERPT_CHARS)));
            let labels = Vec::from_iter(labels.into_iter().flatten()).join(", ");
            format!("- {labels}: {}", told.unwrap_or("it left no handoff".into()))
        };
        let is_near = |it: &Session| self.may_look_at(&Memory { project: it.project.clone(), ..Memory::default() });
        let sessions = self.shared.sessions(LOOKED_AT)?.into_iter().filter(is_near).take(limit.unwrap_or(5));
        Ok(match Vec::from_iter(sessions.map(line)).join("\n") {
            none if none.is_empty() => Output::ok("No session has been recorded yet."),
            lines => Output::ok(lines).outside(show::SOURCE),
        })
    }
}
