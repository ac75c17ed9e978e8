//! `remember` and `recall`.

use pagu_memory::{Error, NewMemory, Query, Source, Vault};
use pagu_protocol::{Activity, Origin};
use pagu_runtime::Scope;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, Output, scoped_tool};

const RECALLED: usize = 6;
const CHARS_EACH: usize = 700;

#[derive(Deserialize, JsonSchema)]
struct Remember {
    content: String,
    /// id of a memory this corrects
    replaces: Option<String>,
    /// page it came from
    url: Option<String>,
    /// for core memory, which you always see; empty content deletes it
    key: Option<String>,
    #[schemars(skip)]
    importance: Option<u8>,
    #[schemars(skip)]
    kind: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Recall {
    query: String,
}

fn vault(scope: &Scope) -> Result<Vault, String> {
    scope.memory().ok_or("this task has no memory".into())
}

pub(crate) fn remember() -> FnTool {
    let remember = async |scope, fact| store(&vault(&scope)?, scope.origin(), fact).map_err(|error| error.to_string());
    let tool = scoped_tool("remember", "Keep a fact for later.", remember);
    tool.alias("text", "content").alias("value", "content").shown_as(Activity::Remembering)
}

fn store(vault: &Vault, origin: &Origin, fact: Remember) -> Result<String, Error> {
    // Models fill optional fields with empty strings.
    let given = |field: Option<String>| field.filter(|text| !text.trim().is_empty());
    let path = given(fact.url);
    let source = match origin {
        _ if path.is_some() => Source::Web,
        Origin::Agent(name) => Source::Host(name.clone()),
        _ => Source::Thought,
    };
    let (key, replaces) = (given(fact.key), given(fact.replaces));
    let replaced = replaces.as_deref().map(|id| vault.get(id)).transpose()?.flatten();
    if origin.is_outsider() && (key.is_some() || replaced.is_some_and(|old| old.source == Source::Owner)) {
        return Err(Error::Invalid(format!(
            "this work is for {origin}, whose word changes neither core memory nor what your owner said. \
             Leave out `key` and `replaces`, and say whose claim it is"
        )));
    }
    if let Some(key) = key {
        if fact.content.trim().is_empty() {
            let was_there = vault.remove_core(&key)?;
            return Ok(format!("Core memory {} `{key}`.", if was_there { "no longer has" } else { "has no" }));
        }
        return vault.set_core(&key, &fact.content, source).map(|()| format!("Core memory now has `{key}`."));
    }
    let added = vault.add(NewMemory {
        content: fact.content,
        kind: fact.kind.unwrap_or_default(),
        importance: fact.importance.unwrap_or(6),
        replaces,
        source,
        path,
        ..NewMemory::default()
    })?;
    Ok(match added.replaced {
        _ if added.forgotten => "Not kept: the owner asked for this to be forgotten.".into(),
        Some(old) => format!("Remembered as {}, in place of {old}.", added.id),
        None if added.merged => format!("Already remembered as {}.", added.id),
        None => format!("Remembered as {}.", added.id),
    })
}

pub(crate) fn recall() -> FnTool {
    let recall = async |scope, Recall { query }| search(vault(&scope)?, query).await.map_err(|error| error.to_string());
    scoped_tool("recall", "Search your memory.", recall).reads_only().shown_as(Activity::Remembering)
}

async fn search(vault: Vault, query: String) -> Result<Output, Error> {
    // A model that saw a memory cut short asks for it by its id.
    if let Some(memory) = vault.get(query.trim().trim_matches(['[', ']']))? {
        return Ok(Output::ok(memory.line(usize::MAX)).outside("memory"));
    }
    let hits = vault.search(&Query { text: query, limit: RECALLED, ..Query::default() }).await?;
    let lines: Vec<_> = hits.iter().map(|hit| hit.memory.line(CHARS_EACH)).collect();
    Ok(match lines.is_empty() {
        true => Output::ok("Nothing in memory matches."),
        false => Output::ok(lines.join("\n")).outside("memory"),
    })
}
