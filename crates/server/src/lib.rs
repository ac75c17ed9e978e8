//! pagu over HTTP: the API, the gateway and the room.
//!
//! Handlers send inputs to the [`Driver`] and read what crabs have stored, nothing more. A route that is merged in
//! [`router`] is behind the guard and in the OpenAPI document with no further work.

mod approvals;
mod changes;
mod channels;
mod clawmem;
mod crabs;
mod duty;
mod extract;
mod files;
mod gateway;
mod guard;
mod hermitclaw;
mod journal;
mod lanes;
mod listener;
mod live;
mod memories;
mod metrics;
mod models;
mod one_off;
mod openai;
mod openapi;
mod page;
mod projects;
mod receipts;
mod refusal;
mod research;
mod rhythm;
mod search;
mod settings;
mod shapes;
mod token;
mod vault;
mod webhooks;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    middleware,
};
pub use guard::bears_token;
pub use listener::listen;
use pagu_config::{Config, Current, Secret};
use pagu_crab::Driver;
use pagu_llm::Providers;
use refusal::{Refusal, Result};
use serde_json::{Value, json};
pub use token::{link, token};
use tokio::{net::TcpListener, task::JoinSet};
use utoipa_axum::{router::OpenApiRouter, routes};
pub use vault::VaultServer;

pub struct App {
    /// As it was at the start.
    config: Config,
    current: Current,
    driver: Arc<dyn Driver>,
    providers: Arc<Providers>,
    token: Secret,
    /// Where the server listens.
    address: SocketAddr,
}

impl App {
    pub fn new(
        config: Config,
        driver: Arc<dyn Driver>,
        providers: Arc<Providers>,
        token: Secret,
        address: SocketAddr,
    ) -> Self {
        Self { current: config.clone().into(), config, driver, providers, token, address }
    }

    /// With any edit since the start.
    fn settings(&self) -> Result<Arc<Config>> {
        self.current.get().map_err(Refusal::internal)
    }
}

type Shared = Arc<App>;
type Routes = OpenApiRouter<Shared>;

/// Serves, and keeps every channel and webhook going, until the future is dropped.
pub async fn serve(listener: TcpListener, app: App) -> io::Result<()> {
    let _connections = JoinSet::from_iter([pagu_channels::keep_open(app.config.home.clone(), app.driver.clone())]);
    listen(listener, router(app)).await
}

pub fn router(app: App) -> Router {
    router_with(app, |routes| routes)
}

/// What `inside` adds to the routes is behind the guard.
pub fn router_with(app: App, inside: impl FnOnce(Router<Arc<App>>) -> Router<Arc<App>>) -> Router {
    let app = Arc::new(app);
    let routes = Routes::new()
        .routes(routes!(health))
        .merge(page::routes())
        .merge(hermitclaw::widen(crabs::list_and_hatch()))
        .merge(approvals::routes())
        .merge(crabs::routes())
        .merge(journal::routes())
        .merge(duty::routes())
        .merge(files::routes())
        .merge(changes::routes())
        .merge(projects::routes())
        .merge(receipts::routes())
        .merge(memories::routes())
        .merge(vault::routes())
        .merge(metrics::routes())
        .merge(models::routes())
        .merge(settings::routes())
        .merge(search::routes())
        .merge(rhythm::routes())
        .merge(channels::routes())
        .merge(webhooks::routes())
        .merge(gateway::routes(&app.config))
        .merge(hermitclaw::routes());
    inside(openapi::described(routes))
        .fallback(page::asset)
        .layer(DefaultBodyLimit::max(extract::MAX_JSON_BYTES))
        .layer(middleware::map_response(refusal::as_json))
        .layer(middleware::from_fn_with_state(app.clone(), guard::admit))
        .layer(middleware::from_fn(openai::shape_refusals))
        .with_state(app)
}

/// Disk work that may be long is kept off the threads that answer requests.
async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Refusal::internal)?
}

/// Whether the server is ready. This route alone needs no token.
#[utoipa::path(get, path = "/health", security(()), responses((status = OK, body = Object)))]
async fn health(State(app): State<Shared>) -> Json<Value> {
    // Finding a default model may mean asking its server, which must not make this one look dead.
    let choice = tokio::time::timeout(Duration::from_millis(500), app.providers.choice(&app.config)).await;
    let choice = choice.ok().and_then(Result::ok).map(|choice| (choice.provider.to_string(), choice.model));
    let (provider, model) = choice.unwrap_or(("unknown".into(), String::new()));
    Json(json!({"status": "ok", "version": env!("CARGO_PKG_VERSION"), "provider": provider, "model": model}))
}
