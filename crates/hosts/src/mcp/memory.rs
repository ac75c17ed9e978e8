//! The tools for the shared vault.

use std::time::Duration;

use pagu_memory::{Memory, NewMemory, Query};
use pagu_protocol::text::one_line;
use pagu_tools::{FnTool, Output, tool};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::Client;
use crate::{Result, Session, show};

const PATIENCE: Duration = Duration::from_secs(5);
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
    /// decision, antipattern (an approach that failed), preference, or note (the default)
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

pub(super) fn tools(client: &Client) -> [FnTool; 7] {
    let search = "Search the memory that the user's agents share: decisions, failed approaches, preferences, past \
                  sessions and indexed notes. Gives ids and excerpts, best first, favouring the current project.";
    let remember = "Keep a decision, a failed approach, a preference or a fact for later sessions and other agents.";
    let forget = "Delete a memory for good, when the user asks. To correct one, use memory_remember with `replaces`.";
    let sessions = "List the latest sessions of all agents: what was asked, where it was left, which files changed.";
    [
        client.tool("memory_search", search, Client::search).reads_only(),
        client.tool("memory_read", "Read one memory in full.", Client::read).reads_only().alias("docid", "id"),
        client.tool("memory_remember", remember, Client::remember).alias("text", "content"),
        client.tool("memory_forget", forget, Client::forget),
        client
            .tool("memory_timeline", "See what was remembered just before and after a memory.", Client::timeline)
            .reads_only(),
        client.tool("memory_sessions", sessions, Client::sessions).reads_only(),
        client.tool("memory_similar", "Find the memories most like a given one.", Client::similar).reads_only(),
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
        tool(name, description, move |arguments| std::future::ready(run(&client, arguments)))
    }

    fn memory(&self, id: &str) -> Result<Memory> {
        Ok(self.shared.vault.resolve(id.trim().trim_matches(['[', ']', '#']))?)
    }

    fn listed(&self, memories: impl IntoIterator<Item = Memory>, about: &str) -> Output {
        let line = |it: Memory| {
            format!("- {}{}", show::labels(&it, &self.caller), show::excerpt(&it.content, about, EXCERPT_CHARS))
        };
        match Vec::from_iter(memories.into_iter().map(line)).join("\n") {
            none if none.is_empty() => Output::ok("Nothing in memory matches."),
            lines => Output::ok(lines).outside(show::SOURCE),
        }
    }

    fn search(&self, Search { query, limit, kind }: Search) -> Result<Output> {
        self.shared.refresh()?;
        let (limit, kind, project) = (limit.unwrap_or(8), given(kind), self.caller.project.clone());
        let hits = self.shared.search(&Query { limit, kind, project, ..query.as_str().into() }, PATIENCE)?;
        Ok(self.listed(hits.into_iter().map(|hit| hit.memory), &query))
    }

    fn read(&self, Read { id, offset }: Read) -> Result<Output> {
        let (memory, offset) = (self.memory(&id)?, offset.unwrap_or(0));
        let mut rest = memory.content.chars().skip(offset);
        let mut text = show::labels(&memory, &self.caller) + &rest.by_ref().take(PAGE_CHARS).collect::<String>();
        if rest.next().is_some() {
            text += &format!("\n[It goes on at offset {}.]", offset + PAGE_CHARS);
        }
        Ok(Output::ok(text).outside(show::SOURCE))
    }

    fn remember(&self, Remember { content, kind, replaces, everywhere }: Remember) -> Result<Output> {
        let replaces = given(replaces).map(|id| self.memory(&id)).transpose()?.map(|memory| memory.id);
        let mut memory =
            NewMemory { replaces, importance: 6, ..self.caller.memory(&kind.unwrap_or_default(), content) };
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

    fn timeline(&self, Timeline { id, before, after }: Timeline) -> Result<Output> {
        let (vault, before, after) = (&self.shared.vault, before.unwrap_or(5), after.unwrap_or(5));
        let memories = match given(id) {
            Some(id) => vault.timeline(&self.memory(&id)?.id, before, after)?,
            None => vault.recent(before + after)?.into_iter().rev().collect(),
        };
        Ok(self.listed(memories, ""))
    }

    fn similar(&self, Around { id, limit }: Around) -> Result<Output> {
        let hits = self.shared.vault.similar(&self.memory(&id)?.id, limit.unwrap_or(5))?;
        Ok(self.listed(hits.into_iter().map(|hit| hit.memory), ""))
    }

    fn sessions(&self, Sessions { limit }: Sessions) -> Result<Output> {
        let line = |Session { id, host, project, started, handoff, .. }: Session| {
            let labels =
                [Some(started.strftime("%F %R UTC").to_string()), host, project, Some(format!("session {id}"))];
            let told = handoff.map(|it| format!("[{}] {}", it.id, one_line(&it.content, 2 * EXCERPT_CHARS)));
            let labels = Vec::from_iter(labels.into_iter().flatten()).join(", ");
            format!("- {labels}: {}", told.unwrap_or("nothing was captured".into()))
        };
        Ok(match Vec::from_iter(self.shared.sessions(limit.unwrap_or(5))?.into_iter().map(line)).join("\n") {
            none if none.is_empty() => Output::ok("No session has been recorded yet."),
            lines => Output::ok(lines).outside(show::SOURCE),
        })
    }
}
