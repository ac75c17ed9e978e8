//! The shared vault over HTTP: the search that hooks ask for, and a server of nothing but the vault.

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::{Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::post,
};
use pagu_config::{Config, Secret};
use pagu_crab::HomeLock;
use pagu_hosts::{SharedVault, VaultLock};
use pagu_llm::Providers;
use pagu_memory::{Hit, Query, Vault};
use pagu_protocol::SystemClock;
use tokio::{net::TcpListener, time::sleep};
use utoipa_axum::routes;

use crate::{
    Routes, Shared, clawmem,
    extract::Sent,
    guard, on_disk,
    refusal::{self, Refusal, Result},
};

const MAX_FOUND: usize = 300;
const EMBEDDED_AT_ONCE: usize = 16;
const LOOK_EVERY: Duration = Duration::from_secs(2);
const INDEX_EVERY: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(search_shared_vault))
}

/// Searches the shared vault, best first. It takes `query`, and may take `limit`, `kind` and `project`.
#[utoipa::path(
    post, path = "/api/memory/search", request_body = Object, responses((status = OK, body = Vec<Object>)),
)]
async fn search_shared_vault(State(app): State<Shared>, Sent(query): Sent<Query>) -> Result<Json<Vec<Hit>>> {
    let config = app.config.reload().map_err(Refusal::internal)?;
    let vault = Vault::shared(&config, Arc::new(SystemClock))?;
    search(&vault.with_models(app.providers.embedder(&config), app.providers.reranker(&config)), query).await
}

async fn search(vault: &Vault, query: Query) -> Result<Json<Vec<Hit>>> {
    Ok(Json(vault.search(&Query { limit: query.limit.min(MAX_FOUND), ..query }).await?))
}

pub struct VaultServer {
    pub(crate) shared: SharedVault,
    pub(crate) config: Config,
    address: SocketAddr,
    /// Either lets a caller in. With none, only the names that a request uses are checked.
    tokens: Option<[Secret; 2]>,
}

impl VaultServer {
    pub fn new(
        mut shared: SharedVault,
        config: Config,
        providers: &Providers,
        address: SocketAddr,
        tokens: Option<[Secret; 2]>,
    ) -> Self {
        shared.vault = shared.vault.with_models(providers.embedder(&config), providers.reranker(&config));
        Self { shared, config, address, tokens }
    }

    /// Serves, indexes and embeds until the future is dropped.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        let server = Arc::new(self);
        let for_hooks = async |State(it): State<Arc<Self>>, Sent(query)| search(&it.shared.vault, query).await;
        let router = clawmem::routes()
            .route("/api/memory/search", post(for_hooks))
            .layer(middleware::map_response(refusal::as_json))
            .layer(middleware::from_fn_with_state(server.clone(), admit))
            .with_state(server.clone());
        tokio::select! {
            served = crate::listen(listener, router) => served,
            failed = server.keep() => failed,
        }
    }

    /// Of several servers one does this, and `pagu serve` before all others.
    async fn keep(&self) -> io::Result<()> {
        let (vault, home) = (&self.shared.vault, &self.config.home);
        let (mut lock, mut indexed) = (None, None::<Instant>);
        loop {
            if lock.is_none() {
                lock = VaultLock::acquire(home, self.address)?;
            }
            if lock.is_none() || HomeLock::is_held(home) {
                sleep(LOOK_EVERY).await;
                continue;
            }
            if indexed.is_none_or(|at| at.elapsed() > INDEX_EVERY) {
                let shared = self.shared.clone();
                if let Err(refusal) = on_disk(move || Ok(shared.index_collections()?)).await {
                    tracing::warn!("{}", refusal.error);
                }
                indexed = Some(Instant::now());
            }
            let started = Instant::now();
            let rest = match vault.embed_some(EMBEDDED_AT_ONCE).await {
                // A long backlog takes half the time at most, so that the machine stays usable.
                Ok(EMBEDDED_AT_ONCE) => started.elapsed().min(LOOK_EVERY),
                Ok(_) => LOOK_EVERY,
                Err(error) => {
                    tracing::warn!("new memories are found by their words alone for now: {error}");
                    RETRY_AFTER
                }
            };
            sleep(rest).await;
        }
    }
}

async fn admit(State(server): State<Arc<VaultServer>>, request: Request, next: Next) -> Response {
    let given = guard::bearer(request.headers());
    let has = |token: &Secret| given.is_some_and(|given| guard::same(given, token.expose()));
    let refusal = match guard::check_names(&server.config, server.address, request.headers()) {
        Err(why) => Some(Refusal::new(StatusCode::FORBIDDEN, why)),
        Ok(()) if server.tokens.as_ref().is_none_or(|tokens| tokens.iter().any(has)) => {
            crate::listener::trust(&request);
            None
        }
        Ok(()) => {
            let why = "the token is missing or wrong. Send `Authorization: Bearer TOKEN`, with PAGU_TOKEN or the text \
                       of the file `token` in pagu's home";
            Some(Refusal::new(StatusCode::UNAUTHORIZED, why))
        }
    };
    guard::answer(refusal.map(IntoResponse::into_response), request, next).await
}
