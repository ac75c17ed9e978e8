//! The room and the API, as `pagu serve` opens them.

use std::sync::Arc;

use anyhow::{Context, Result};
use pagu_config::{Config, Secret};
use pagu_crab::{Driver, HomeLock};
use pagu_llm::Providers;
use tokio::net::TcpListener;

pub struct Room {
    listener: TcpListener,
    token: Secret,
}

impl Room {
    /// Takes the port, and notes it in the lock for other commands to find.
    pub async fn open(
        host: Option<String>,
        port: Option<u16>,
        config: &Config,
        lock: HomeLock,
    ) -> Result<(Self, HomeLock)> {
        let listener = listen(host, port, config).await?;
        let lock = lock.serving(listener.local_addr()?)?;
        Ok((Self { listener, token: pagu_server::token(config)? }, lock))
    }

    pub async fn serve(self, config: Config, driver: Arc<dyn Driver>, providers: Arc<Providers>) -> Result<()> {
        let (address, token) = (self.listener.local_addr()?, self.token);
        println!("The room: {}", pagu_server::link(address, &token));
        Ok(pagu_server::serve(self.listener, pagu_server::App::new(config, driver, providers, token, address)).await?)
    }
}

pub async fn listen(host: Option<String>, port: Option<u16>, config: &Config) -> Result<TcpListener> {
    let (host, port) = (host.unwrap_or(config.server.host.clone()), port.unwrap_or(config.server.port));
    (TcpListener::bind((host.as_str(), port)).await)
        .with_context(|| format!("cannot listen on {host}:{port}; choose another --port or --host"))
}
