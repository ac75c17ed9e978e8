//! A crab's vault.

use axum::{
    Json,
    extract::{Path, Query},
    http::StatusCode,
};
use pagu_memory::Memory;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, Named},
    on_disk,
    refusal::Result,
};

const MAX_FOUND: usize = 300;

pub(crate) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(search_memories))
        .routes(routes!(get_memory, forget_memory))
        .routes(routes!(memory_traces))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Plain words. Without them, the newest memories.
    q: Option<String>,
    /// 30 by default, and at most 300.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Found {
    /// How many memories the crab has.
    total: u64,
    #[schema(value_type = Vec<Object>)]
    memories: Vec<Memory>,
}

/// Searches a crab's memories, best first.
#[utoipa::path(get, path = "/api/crabs/{id}/memories", params(CrabId, Search), responses((status = OK, body = Found)))]
async fn search_memories(Named(crab): Named, Query(search): Query<Search>) -> Result<Json<Found>> {
    let (vault, limit) = (crab.vault(), search.limit.unwrap_or(30).clamp(1, MAX_FOUND));
    let memories = match search.q.filter(|text| !text.trim().is_empty()) {
        Some(text) => {
            let hits = vault.search(&pagu_memory::Query { text, limit, ..Default::default() }).await?;
            hits.into_iter().map(|hit| hit.memory).collect()
        }
        None => vault.recent(limit)?,
    };
    Ok(Json(Found { total: vault.count()?, memories }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct MemoryId {
    /// The memory's id.
    memory: String,
}

#[derive(Serialize, ToSchema)]
struct Traced {
    #[schema(value_type = Object)]
    memory: Memory,
    /// The memories that it cites, but for those that were forgotten.
    #[schema(value_type = Vec<Object>)]
    sources: Vec<Memory>,
}

/// One memory, with its sources.
#[utoipa::path(
    get, path = "/api/crabs/{id}/memories/{memory}", params(CrabId, MemoryId), responses((status = OK, body = Traced)),
)]
async fn get_memory(Named(crab): Named, Path(id): Path<MemoryId>) -> Result<Json<Traced>> {
    let vault = crab.vault();
    let memory = vault.get(&id.memory)?.ok_or(pagu_memory::Error::NoSuchMemory(id.memory))?;
    let sources = memory.sources.iter().filter_map(|id| vault.get(id).transpose()).collect::<Result<_, _>>()?;
    Ok(Json(Traced { memory, sources }))
}

/// What would go with a memory: how many `records` quote it, and which `undo_copies` and `receipts` hold it.
#[utoipa::path(
    get, path = "/api/crabs/{id}/memories/{memory}/traces", params(CrabId, MemoryId),
    responses((status = OK, body = Object)),
)]
async fn memory_traces(Named(crab): Named, Path(id): Path<MemoryId>) -> Result<Json<pagu_memory::Traces>> {
    on_disk(move || Ok(crab.forgetting().traces(&crab.forgetting().eraser(&id.memory)?)?)).await.map(Json)
}

/// Forgets a memory for good, in the journal and the stored prompts too.
#[utoipa::path(
    delete, path = "/api/crabs/{id}/memories/{memory}", params(CrabId, MemoryId), responses((status = NO_CONTENT)),
)]
async fn forget_memory(Named(crab): Named, Path(id): Path<MemoryId>) -> Result<StatusCode> {
    // Forgetting may rewrite the whole file.
    on_disk(move || Ok(crab.forgetting().forget(&id.memory)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}
