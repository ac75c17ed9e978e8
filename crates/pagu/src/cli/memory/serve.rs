//! `pagu memory serve`: the shared vault over HTTP, with no crab awake.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, Result};
use pagu_config::{Config, Secret};
use pagu_hosts::SharedVault;
use pagu_protocol::SystemClock;
use pagu_server::VaultServer;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::cli::wiring;

const PORT: u16 = 7438;

#[derive(clap::Args)]
pub struct Args {
    /// The port to listen on; 0 takes a free one [default: 7438]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// The address to listen on
    #[arg(long, value_name = "H", default_value = "127.0.0.1")]
    host: String,
    /// Stop after 15 minutes without a request, as when a hook starts it
    #[arg(long)]
    until_idle: bool,
}

/// `other_token` lets a caller in as well as the home's own.
pub async fn run(
    Args { port, host, until_idle }: Args,
    config: Config,
    other_token: Option<Secret>,
) -> Result<ExitCode> {
    let port = port.unwrap_or(PORT);
    let cannot_listen = || format!("cannot listen on {host}:{port}; choose another --port or --host");
    let listener = TcpListener::bind((host.as_str(), port)).await.with_context(cannot_listen)?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let address = listener.local_addr()?;
    let tokens = other_token.into_iter().chain([pagu_server::token(&config)?]).collect();
    // A vault that cannot be opened is said so now, and not at the first request.
    SharedVault::open(config.clone(), Arc::new(SystemClock))?;
    let server = VaultServer::new(config.clone(), &*wiring::providers(&config)?, address, tokens);
    println!("The shared vault: http://{address}");
    tokio::select! {
        served = server.serve(listener, until_idle) => served?,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    Ok(ExitCode::SUCCESS)
}
