//! ClawMem's REST routes, over the shared vault. A `docid` is a memory's id, or its first digits.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequest, FromRequestParts, Path, Query as Parameters, Request},
    http::request::Parts,
    routing::{get, post},
};
use jiff::{SignedDuration, Timestamp};
use pagu_config::VaultName;
use pagu_hosts::{Session, SharedVault, excerpt};
use pagu_memory::{Hit, Listing, Memory, Profile, Query, Vault, parse_time};
use pagu_protocol::{Clock, SystemClock, text};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    VaultServer,
    extract::{MAX_JSON_BYTES, body},
    on_disk,
    refusal::{Refusal, Result},
};

type Answer = Result<Json<Value>>;

const MOST: usize = 50;
const ALL: usize = u32::MAX as usize;
const SNIPPET_CHARS: usize = 300;
const SNOOZE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A handoff that nobody pinned or used is swept into the archive at this age.
const STALE: SignedDuration = SignedDuration::from_hours(90 * 24);

pub(crate) fn routes() -> Router<Arc<VaultServer>> {
    Router::new()
        .route("/health", get(health))
        .route("/stats", get(health))
        .route("/search", post(retrieve))
        .route("/retrieve", post(retrieve))
        .route("/documents", get(documents))
        .route("/documents/{docid}", get(document))
        .route("/documents/{docid}/{change}", post(change))
        .route("/sessions", get(sessions))
        .route("/timeline/{docid}", get(timeline))
        .route("/graph/similar/{docid}", get(similar))
        .route("/lifecycle/status", get(status))
        .route("/lifecycle/sweep", post(sweep))
        .route("/lifecycle/restore", post(restore))
        .route("/collections", get(collections))
        .route("/profile", get(profile))
        .route("/export", get(export))
        .route("/reindex", post(reindex))
        .fallback(async || Refusal::missing("there is no such route. See pagu's docs/reference/hosts.md"))
}

/// The fields of every route, from a query string or a body. A body may be left out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    vault: Option<VaultName>,
    query: Option<String>,
    project: Option<String>,
    collection: Option<String>,
    pattern: Option<String>,
    mode: Option<String>,
    until: Option<String>,
    limit: Option<usize>,
    before: Option<usize>,
    after: Option<usize>,
    compact: Option<bool>,
    dry_run: Option<bool>,
    unpin: bool,
    unsnooze: bool,
    all: bool,
}

impl<S: Send + Sync> FromRequest<S> for Fields {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let Parameters::<Self>(in_address) = Parameters::try_from_uri(request.uri()).map_err(Refusal::invalid)?;
        let sent: Self = match text::decode(&body(request, MAX_JSON_BYTES).await?).trim() {
            "" => return Ok(in_address),
            sent => serde_json::from_str(sent).map_err(|error| {
                Refusal::invalid(format!(
                    "the body is not the JSON that this route takes: {}",
                    text::clip(&error.to_string(), 300)
                ))
            })?,
        };
        if sent.vault.is_some() && sent.vault != in_address.vault {
            return Err(Refusal::invalid("name the vault in the address, as in /search?vault=work"));
        }
        Ok(sent)
    }
}

/// The vault that `?vault=NAME` names, or else the server's own.
struct Chosen(SharedVault);

impl FromRequestParts<Arc<VaultServer>> for Chosen {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, server: &Arc<VaultServer>) -> Result<Self> {
        let Parameters(Fields { vault, .. }) = Parameters::try_from_uri(&request.uri).map_err(Refusal::invalid)?;
        server.open(vault).map(Self)
    }
}

impl Fields {
    fn query(&self) -> Option<Query> {
        let names = self.collection.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|it| !it.is_empty());
        let text = self.query.as_deref().filter(|text| !text.trim().is_empty())?;
        let (collections, project) = (names.map(String::from).collect(), self.project.clone());
        Some(Query { limit: count(self.limit, 10), collections, confined: project.is_some(), project, ..text.into() })
    }
}

fn count(asked: Option<usize>, usual: usize) -> usize {
    asked.unwrap_or(usual).min(MOST)
}

fn find(vault: &Vault, docid: &str) -> Result<Memory> {
    Ok(vault.resolve(docid.trim_start_matches('#'))?)
}

fn collection(memory: &Memory) -> &str {
    memory.collection.as_deref().unwrap_or("_pagu")
}

fn inner_path(memory: &Memory) -> String {
    let of_file = memory.collection.as_ref().and(memory.path.clone());
    of_file.unwrap_or_else(|| format!("{}/{}", memory.kind, memory.id))
}

/// What every route says of a memory, with `more`.
fn entry(memory: &Memory, more: Value) -> Value {
    let mut entry = json!({
        "docid": memory.id,
        "path": format!("{}/{}", collection(memory), inner_path(memory)),
        "title": memory.title.clone().unwrap_or_else(|| text::one_line(&memory.content, 80)),
        "collection": collection(memory),
        "contentType": memory.kind,
        "modifiedAt": memory.timestamp,
    });
    more.as_object().into_iter().flatten().for_each(|(key, value)| entry[key] = value.clone());
    entry
}

async fn health(Chosen(shared): Chosen) -> Answer {
    let (vault, stats) = (&shared.vault, shared.vault.stats()?);
    Ok(Json(json!({
        "status": "ok",
        "service": "clawmem",
        "version": pagu_hosts::clawmem::VERSION,
        "pagu": env!("CARGO_PKG_VERSION"),
        "database": shared.file(),
        "documents": stats.memories - stats.archived,
        "needsEmbedding": vault.unembedded()?,
        "hasVectors": stats.embedded > 0,
    })))
}

async fn retrieve(Chosen(shared): Chosen, fields: Fields) -> Answer {
    let query = fields.query().ok_or(Refusal::invalid("`query` is missing"))?;
    let (vault, mode) = (&shared.vault, fields.mode.as_deref().unwrap_or("auto"));
    let result = |Hit { memory, score, .. }: Hit| match fields.compact {
        Some(false) => {
            let confidence = f64::from(memory.importance) / 10.0;
            entry(&memory, json!({"score": score, "body": memory.content, "confidence": confidence}))
        }
        _ => entry(&memory, json!({"score": score, "snippet": excerpt(&memory.content, &query.text, SNIPPET_CHARS)})),
    };
    let told = |session: Session| {
        let handoff = session.handoff.map_or(String::new(), |handoff| text::one_line(&handoff.content, 1_000));
        json!(format!("{:.0} {}: {handoff}", session.started, session.id))
    };
    let (mode, results): (_, Vec<_>) = match mode {
        "timeline" => (mode, shared.sessions(query.limit)?.into_iter().map(told).collect()),
        "keyword" => (mode, vault.search_words(&query)?.into_iter().map(result).collect()),
        "auto" | "semantic" | "causal" | "hybrid" => {
            let mode = if vault.profile() == Profile::Speed { "keyword" } else { "hybrid" };
            (mode, vault.search(&query).await?.into_iter().map(result).collect())
        }
        _ => return Err(Refusal::invalid("`mode` is auto, keyword, semantic, causal, timeline or hybrid")),
    };
    Ok(Json(json!({"query": query.text, "mode": mode, "count": results.len(), "results": results})))
}

async fn document(Chosen(shared): Chosen, Path(docid): Path<String>) -> Answer {
    let memory = find(&shared.vault, &docid)?;
    Ok(Json(in_full(&memory)))
}

fn in_full(memory: &Memory) -> Value {
    entry(memory, json!({"bodyLength": memory.content.chars().count(), "body": memory.content, "context": null}))
}

async fn documents(Chosen(shared): Chosen, fields: Fields) -> Answer {
    let pattern = fields.pattern.ok_or(Refusal::invalid("`pattern` is missing. It looks like notes/*.md"))?;
    let (files, limit) = (Some(pattern.replace("**/", "*")), count(fields.limit, MOST));
    let found = shared.vault.list(&Listing { files, limit, oldest_first: true, ..Listing::default() })?;
    Ok(Json(json!({"pattern": pattern, "count": found.len(), "documents": Vec::from_iter(found.iter().map(in_full))})))
}

async fn change(Chosen(shared): Chosen, Path((docid, change)): Path<(String, String)>, fields: Fields) -> Answer {
    let vault = &shared.vault;
    let memory = find(vault, &docid)?;
    let done = match change.as_str() {
        "pin" => vault.pin(&memory.id, !fields.unpin).map(|()| json!({"pinned": !fields.unpin}))?,
        "snooze" => {
            let until = match &fields.until {
                _ if fields.unsnooze => Timestamp::UNIX_EPOCH,
                None => SystemClock.now() + SNOOZE,
                Some(date) => parse_time(date, &SystemClock.zone())
                    .ok_or(Refusal::invalid("`until` is a date such as 2030-03-14"))?,
            };
            vault.snooze(&memory.id, until)?;
            json!({"snoozed": !fields.unsnooze, "until": (!fields.unsnooze).then_some(until)})
        }
        "forget" => {
            let (shared, id) = (shared.clone(), memory.id.clone());
            on_disk(move || Ok(shared.forget(&id)?)).await?;
            return Ok(Json(json!({"docid": memory.id, "forgotten": true})));
        }
        _ => return Err(Refusal::missing("a document takes pin, snooze or forget")),
    };
    Ok(Json(entry(&memory, done)))
}

async fn sessions(Chosen(shared): Chosen, fields: Fields) -> Answer {
    let told = |session: &Session| {
        json!({
            "sessionId": session.id,
            "startedAt": session.started,
            "endedAt": session.ended,
            "handoffPath": session.handoff.as_ref().map(inner_path),
            "docid": session.handoff.as_ref().map(|handoff| &handoff.id),
            "machine": null,
            "host": session.host,
            "project": session.project,
            "filesChanged": session.files(),
            "summary": session.handoff.as_ref().map(|handoff| &handoff.content),
        })
    };
    let sessions = Vec::from_iter(shared.sessions(count(fields.limit, 10))?.iter().map(told));
    Ok(Json(json!({"count": sessions.len(), "sessions": sessions})))
}

async fn timeline(Chosen(shared): Chosen, Path(docid): Path<String>, fields: Fields) -> Answer {
    let focus = find(&shared.vault, &docid)?;
    let around = shared.vault.timeline(&focus.id, count(fields.before, 5), count(fields.after, 5))?;
    let told = |it: &Memory| entry(it, json!({"id": it.id, "path": inner_path(it), "isFocus": it.id == focus.id}));
    let mut sides = around.split(|memory| memory.id == focus.id).map(|side| Vec::from_iter(side.iter().map(told)));
    Ok(Json(
        json!({"focus": told(&focus), "before": sides.next(), "after": sides.next(), "totalInRange": around.len()}),
    ))
}

/// A path alone cannot be read, so `results` has the same memories with their ids.
async fn similar(Chosen(shared): Chosen, Path(docid): Path<String>, fields: Fields) -> Answer {
    let id = find(&shared.vault, &docid)?.id;
    let hits = shared.vault.similar(&id, count(fields.limit, 5))?;
    let paths = Vec::from_iter(hits.iter().map(|hit| inner_path(&hit.memory)));
    let results = Vec::from_iter(hits.iter().map(|hit| entry(&hit.memory, json!({"score": hit.score}))));
    Ok(Json(json!({"docid": id, "count": hits.len(), "similar": paths, "results": results})))
}

async fn status(Chosen(shared): Chosen) -> Answer {
    let (vault, stats) = (&shared.vault, shared.vault.stats()?);
    let hidden = vault.list(&Listing { hidden: true, limit: ALL, ..Listing::default() })?;
    let snoozed = hidden.iter().filter(|memory| memory.archived_at.is_none()).count();
    let active = stats.memories - stats.archived;
    Ok(Json(json!({"active": active, "archived": stats.archived, "pinned": stats.pinned, "snoozed": snoozed})))
}

async fn sweep(Chosen(shared): Chosen, fields: Fields) -> Answer {
    let (vault, dry_run) = (&shared.vault, fields.dry_run != Some(false));
    let old = Listing { kind: Some("handoff".into()), before: Some(SystemClock.now() - STALE), ..Listing::default() };
    let mut stale = vault.list(&Listing { limit: ALL, ..old })?;
    stale.retain(|memory| !memory.pinned && memory.uses == 0);
    stale.iter().filter(|_| !dry_run).try_for_each(|memory| vault.archive(&memory.id))?;
    let documents = Vec::from_iter(stale.iter().take(MOST).map(|memory| entry(memory, Value::Null)));
    let archived = if dry_run { 0 } else { stale.len() };
    Ok(Json(json!({"dry_run": dry_run, "candidates": stale.len(), "archived": archived, "documents": documents})))
}

async fn restore(Chosen(shared): Chosen, fields: Fields) -> Answer {
    let vault = &shared.vault;
    let mut found = match (fields.query(), fields.collection) {
        (Some(query), _) => {
            let hits = vault.search_words(&Query { hidden: true, unasked: true, limit: MOST, ..query })?;
            hits.into_iter().map(|hit| hit.memory).collect()
        }
        (None, None) if !fields.all => return Err(Refusal::invalid("give `query`, `collection`, or `all: true`")),
        (None, collection) => vault.list(&Listing { hidden: true, collection, limit: ALL, ..Listing::default() })?,
    };
    found.retain(|memory| memory.archived_at.is_some());
    found.iter().try_for_each(|memory| vault.restore(&memory.id))?;
    Ok(Json(json!({"restored": found.len()})))
}

async fn collections(Chosen(shared): Chosen) -> Answer {
    let collections = shared.vault.collections()?;
    Ok(Json(json!({"count": collections.len(), "collections": collections})))
}

async fn profile(Chosen(shared): Chosen) -> Answer {
    Ok(Json(match shared.profile(None)? {
        none if none.is_empty() => json!({"profile": null, "message": "Nothing is known of the user yet."}),
        body => json!({"path": "_pagu/profile.md", "body": body}),
    }))
}

/// All that is not archived. `pagu memory export` writes the rest too, in a form that can be imported.
async fn export(Chosen(shared): Chosen) -> Answer {
    let document = |it: &Memory| {
        json!({
            "id": it.id,
            "collection": collection(it),
            "path": inner_path(it),
            "title": it.title,
            "content_type": it.kind,
            "confidence": f64::from(it.importance) / 10.0,
            "access_count": it.uses,
            "pinned": u8::from(it.pinned),
            "created_at": it.timestamp,
            "modified_at": it.timestamp,
            "project": it.project,
            "superseded_by": it.superseded_by,
            "body": it.content,
        })
    };
    let documents = on_disk(move || Ok(Vec::from_iter(shared.vault.unarchived()?.iter().map(document)))).await?;
    Ok(Json(
        json!({"version": "1.0.0", "exported_at": SystemClock.now(), "count": documents.len(), "documents": documents}),
    ))
}

async fn reindex(Chosen(shared): Chosen) -> Answer {
    let indexed = on_disk(move || Ok(shared.index_collections()?)).await?;
    Ok(Json(
        json!({"added": indexed.added, "updated": indexed.changed, "removed": indexed.removed, "skipped": indexed.skipped}),
    ))
}
