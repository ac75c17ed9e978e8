//! A crab's box. It is read through the crab's own workspace, so no path or link leads out of it.

use std::{collections::VecDeque, io, path::PathBuf};

use axum::{
    Json,
    extract::{Path, Query, Request},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use pagu_crab::Crab;
use pagu_protocol::text;
use pagu_sandbox::{Kind, Workspace};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{CrabId, Named, body},
    on_disk,
    refusal::Result,
};

const MAX_UPLOAD_BYTES: usize = 32 << 20;
const MAX_DOWNLOAD_BYTES: u64 = 256 << 20;
/// Folders count too, so that a maze of empty ones cannot hold up a listing.
const MAX_LISTED: usize = 5000;
/// Each step down costs a look at every folder above it.
const DEEPEST: usize = 32;
const UNLISTED: [&str; 2] = ["node_modules", "__pycache__"];
const IMAGES: [&str; 6] = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/svg+xml"];

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(list_files, give_file)).routes(routes!(get_file))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Listing {
    /// Sorted by path, without links and names that start with a dot.
    pub files: Vec<BoxFile>,
    /// False past 5,000 entries or 32 levels. Those nearest the top of the box are listed.
    complete: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct BoxFile {
    pub path: String,
    size: u64,
    #[schema(value_type = String, format = DateTime)]
    modified: Timestamp,
}

pub(crate) async fn listing(crab: Crab) -> Result<Listing> {
    on_disk(move || Ok(walk(&*crab.workspace()?)?)).await
}

pub(crate) async fn read(crab: Crab, path: PathBuf, max_bytes: u64) -> Result<Vec<u8>> {
    on_disk(move || Ok(crab.read_in_box(&path, max_bytes)?)).await
}

fn walk(workspace: &dyn Workspace) -> io::Result<Listing> {
    let (mut files, mut seen, mut is_too_deep) = (Vec::new(), 0, false);
    let mut folders = VecDeque::from([PathBuf::new()]);
    while let Some(folder) = folders.pop_front().filter(|_| seen <= MAX_LISTED) {
        let entries = match workspace.list(&std::path::Path::new(".").join(&folder)) {
            // The crab may be removing it right now.
            Err(_) if seen > 0 => continue,
            entries => entries?,
        };
        for entry in entries.iter().filter(|entry| !entry.name.starts_with('.') && !UNLISTED.contains(&&*entry.name)) {
            let path = folder.join(&entry.name);
            seen += 1;
            match entry.stat.kind {
                _ if seen > MAX_LISTED => break,
                Kind::Folder if path.iter().count() >= DEEPEST => is_too_deep = true,
                Kind::Folder => folders.push_back(path),
                Kind::File => files.push(BoxFile {
                    path: path.to_string_lossy().into(),
                    size: entry.stat.size,
                    modified: entry.stat.modified.try_into().unwrap_or_default(),
                }),
                Kind::Link | Kind::Other => {}
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Listing { files, complete: seen <= MAX_LISTED && !is_too_deep })
}

/// The files in a crab's box.
#[utoipa::path(get, path = "/api/crabs/{id}/files", params(CrabId), responses((status = OK, body = Listing)))]
async fn list_files(Named(crab): Named) -> Result<Json<Listing>> {
    listing(crab).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Reading {
    /// As UTF-8 with plain line ends, however it was saved.
    #[serde(default)]
    text: bool,
}

/// A file of at most 256 MiB, as a download. Only an image is given its own content type.
#[utoipa::path(
    get, path = "/api/crabs/{id}/files/{*path}",
    params(CrabId, ("path" = String, Path, description = "Relative to the box"), Reading),
    responses((status = OK, content_type = "application/octet-stream")),
)]
async fn get_file(
    Named(crab): Named,
    Path((_, path)): Path<(String, String)>,
    Query(reading): Query<Reading>,
) -> Result<Response> {
    let kind = mime_guess::from_path(&path).first_raw().filter(|kind| IMAGES.contains(kind));
    let head = [
        (header::CONTENT_TYPE, kind.unwrap_or("application/octet-stream")),
        (header::CONTENT_DISPOSITION, "attachment"),
        // An SVG may style itself, and do nothing else.
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; sandbox"),
    ];
    let bytes = read(crab, path.into(), MAX_DOWNLOAD_BYTES).await?;
    let bytes = if reading.text { on_disk(move || Ok(text::decode(&bytes).into_bytes())).await? } else { bytes };
    Ok((head, bytes).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Gift {
    /// The file's name.
    name: String,
    /// If this very file was given before, its path is the answer and nothing changes.
    #[serde(default)]
    once: bool,
}

/// Gives a crab a file of at most 32 MiB, and answers with its `path` in the box.
#[utoipa::path(
    post, path = "/api/crabs/{id}/files", params(CrabId, Gift),
    request_body(content_type = "application/octet-stream"),
    responses((status = CREATED, body = Object)),
)]
async fn give_file(
    Named(crab): Named,
    Query(gift): Query<Gift>,
    request: Request,
) -> Result<(StatusCode, Json<Value>)> {
    let content = body(request, MAX_UPLOAD_BYTES).await?;
    let give = if gift.once { Crab::give_file_once } else { Crab::give_file };
    let path = on_disk(move || Ok(give(&crab, &gift.name, &content)?)).await?;
    Ok((StatusCode::CREATED, Json(json!({"path": path}))))
}
