//! The shared vault over HTTP: the search that hooks ask for, and a server of nothing but the vault.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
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
use pagu_config::{Config, Secret, VaultName};
use pagu_hosts::{SharedVault, VaultLock, is_kept_by_serve};
use pagu_llm::{Checker, Embedder, Providers, Reranker};
use pagu_memory::{Hit, Query, Vault};
use pagu_protocol::SystemClock;
use serde::Deserialize;
use tokio::{net::TcpListener, time::sleep};
use utoipa_axum::routes;

use crate::{
    Routes, Shared, clawmem,
    extract::Sent,
    guard, on_disk,
    refusal::{self, Refusal, Result},
};

const MAX_FOUND: usize = 300;
const LOOK_EVERY: Duration = Duration::from_secs(2);
const INDEX_EVERY: Duration = Duration::from_secs(30);
const IDLE_AFTER: Duration = Duration::from_secs(15 * 60);

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(search_shared_vault))
}

#[derive(Deserialize)]
struct Search {
    vault: Option<VaultName>,
    #[serde(flatten)]
    query: Query,
}

/// A misspelt name must not make a vault.
fn chosen(config: &Config, name: Option<VaultName>) -> Result<Config> {
    match name {
        None => Ok(config.clone()),
        Some(name) if config.home.vaults().contains(&name) => Ok(config.in_vault(name)),
        Some(name) => Err(Refusal::missing(format!("there is no vault `{name}`. `pagu memory vaults` lists them"))),
    }
}

/// Searches the shared vault, best first. It takes `query`, and may take `limit`, `kind`, `project` and `vault`.
#[utoipa::path(
    post, path = "/api/memory/search", request_body = Object, responses((status = OK, body = Vec<Object>)),
)]
async fn search_shared_vault(
    State(app): State<Shared>,
    Sent(Search { vault, query }): Sent<Search>,
) -> Result<Json<Vec<Hit>>> {
    let config = chosen(&*app.settings()?, vault)?;
    let vault = Vault::shared(&config, Arc::new(SystemClock))?;
    search(&vault.served_by(&app.providers, &config), query).await
}

async fn search(vault: &Vault, query: Query) -> Result<Json<Vec<Hit>>> {
    Ok(Json(vault.search(&Query { limit: query.limit.min(MAX_FOUND), ..query }).await?))
}

pub struct VaultServer {
    pub(crate) config: Config,
    embedder: Option<Arc<dyn Embedder>>,
    reranker: Option<Arc<dyn Reranker>>,
    checker: Option<Arc<dyn Checker>>,
    address: SocketAddr,
    /// Each lets a caller in.
    tokens: Vec<Secret>,
    asked: Mutex<Instant>,
}

impl VaultServer {
    pub fn new(config: Config, providers: &Providers, address: SocketAddr, tokens: Vec<Secret>) -> Self {
        let (embedder, reranker) = (providers.embedder(&config), providers.reranker(&config));
        let checker = providers.checker(&config);
        Self { config, embedder, reranker, checker, address, tokens, asked: Mutex::new(Instant::now()) }
    }

    /// Opened for each use, so that a restore or a mend may put another file in its place.
    pub(crate) fn open(&self, name: Option<VaultName>) -> Result<SharedVault> {
        let mut shared = SharedVault::open(chosen(&self.config, name)?, Arc::new(SystemClock))?;
        shared.vault =
            shared.vault.with_models(self.embedder.clone(), self.reranker.clone()).with_checker(self.checker.clone());
        Ok(shared)
    }

    /// Serves, indexes, embeds and weighs until the future is dropped or, with `until_idle`, until nobody needs it.
    pub async fn serve(self, listener: TcpListener, until_idle: bool) -> io::Result<()> {
        let server = Arc::new(self);
        let for_hooks = async |State(it): State<Arc<Self>>, Sent(Search { vault, query })| {
            search(&it.open(vault)?.vault, query).await
        };
        let router = clawmem::routes()
            .route("/api/memory/search", post(for_hooks))
            .layer(middleware::map_response(refusal::as_json))
            .layer(middleware::from_fn_with_state(server.clone(), admit))
            .with_state(server.clone());
        tokio::select! {
            served = crate::listen(listener, router) => served,
            ended = server.keep(until_idle) => ended,
        }
    }

    /// Of several servers one does this.
    async fn keep(&self, until_idle: bool) -> io::Result<()> {
        let home = &self.config.home;
        let lock = loop {
            match VaultLock::acquire(home, self.address)? {
                Some(lock) => break lock,
                None if until_idle => return Ok(()),
                None => sleep(LOOK_EVERY).await,
            }
        };
        let (mut indexed, mut failed) = (None::<Instant>, Vec::new());
        while !until_idle || lock.still_stands(home) && !self.is_unwanted() {
            let (started, mut is_behind) = (Instant::now(), false);
            let indexes = indexed.is_none_or(|at| at.elapsed() > INDEX_EVERY);
            let mut names = home.vaults();
            names.retain(|name| home.vault(name).exists() && !is_kept_by_serve(&self.config.in_vault(name.clone())));
            // One that failed rests until the next indexing.
            failed.retain(|_| !indexes);
            names.retain(|name| !failed.contains(name));
            for name in names {
                match self.tend(name.clone(), indexes).await {
                    Ok(has_more) => is_behind |= has_more,
                    Err(refusal) => {
                        tracing::warn!("new memories are found by their words alone for now: {}", refusal.error);
                        failed.push(name);
                    }
                }
            }
            indexed = if indexes { Some(Instant::now()) } else { indexed };
            // A long backlog takes half the time at most, so that the machine stays usable.
            sleep(if is_behind { started.elapsed().min(LOOK_EVERY) } else { LOOK_EVERY }).await;
        }
        Ok(())
    }

    /// The next hook starts another, with the settings as they are then.
    fn is_unwanted(&self) -> bool {
        let is_idle = self.asked.lock().unwrap_or_else(PoisonError::into_inner).elapsed() > IDLE_AFTER;
        is_idle || !self.config.reload().is_ok_and(|now| now.all() == self.config.all())
    }

    /// Whether more waits for the models.
    async fn tend(&self, name: VaultName, indexes: bool) -> Result<bool> {
        let shared = self.open(Some(name))?;
        let vault = shared.vault.clone();
        if indexes {
            on_disk(move || Ok(shared.index_collections()?)).await?;
        }
        Ok(vault.catch_up().await?)
    }
}

async fn admit(State(server): State<Arc<VaultServer>>, request: Request, next: Next) -> Response {
    let given = guard::bearer(request.headers());
    let has = |token: &Secret| given.is_some_and(|given| guard::same(given, token.expose()));
    let refusal = match guard::check_names(&server.config, server.address, request.headers()) {
        Err(why) => Some(Refusal::new(StatusCode::FORBIDDEN, why)),
        Ok(()) if server.tokens.iter().any(has) => {
            *server.asked.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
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
