//! Searching with a running server's models, or by words alone. No model is ever loaded or downloaded here.

use std::{
    fs::File,
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use pagu_config::{Config, Home};
use pagu_crab::HomeLock;
use pagu_memory::{Hit, Indexed, Profile, Query, Why};
use pagu_protocol::text;
use serde::Deserialize;

use crate::{Result, SharedVault};

const SEARCH_ROUTE: &str = "/api/memory/search";
const LOCK_FILE: &str = "memory.lock";
const MAX_ANSWER_BYTES: u64 = 32 << 20;

/// Tells hooks where a server of the vault alone listens. The kernel frees it however its holder ends.
pub struct VaultLock {
    _held: File,
}

impl VaultLock {
    /// `None` while another server has it.
    pub fn acquire(home: &Home, address: SocketAddr) -> io::Result<Option<Self>> {
        let mut file = File::options().write(true).create(true).truncate(false).open(home.path().join(LOCK_FILE))?;
        if file.try_lock().is_err() {
            return Ok(None);
        }
        file.set_len(0)?;
        file.write_all(address.to_string().replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]").as_bytes())?;
        Ok(Some(Self { _held: file }))
    }

    fn address(home: &Home) -> Option<String> {
        let file = File::open(home.path().join(LOCK_FILE)).ok().filter(|file| file.try_lock_shared().is_err())?;
        io::read_to_string(file).ok()
    }
}

/// Where a server listens that keeps the vault indexed and embedded.
pub(crate) fn server(home: &Home) -> Option<SocketAddr> {
    let whole = HomeLock::is_held(home).then(|| HomeLock::address(home)).flatten();
    whole.or_else(|| VaultLock::address(home))?.parse().ok()
}

/// The profile that the settings ask for, whether or not a server is there to run it.
pub(crate) fn profile(config: &Config) -> Profile {
    let is_on = |model: &Option<String>| model.as_ref().map(|name| !name.eq_ignore_ascii_case("none"));
    config.memory.memory_profile.unwrap_or(match (is_on(&config.models.embedder), is_on(&config.models.reranker)) {
        (Some(false), _) => Profile::Speed,
        (_, Some(true)) => Profile::Deep,
        _ => Profile::Balanced,
    })
}

#[derive(Deserialize)]
struct Found {
    id: String,
    score: f32,
}

impl SharedVault {
    /// A server that has not answered within `patience` is done without.
    pub(crate) fn search(&self, query: &Query, patience: Duration) -> Result<Vec<Hit>> {
        let server = Some(&self.config.home).filter(|_| profile(&self.config) > Profile::Speed).and_then(server);
        let asked = server.map(|address| self.ask(address, query, patience));
        let failed = |error: &io::Error| tracing::warn!("searching by words alone, without the server: {error}");
        let Some(found) = asked.and_then(|found| found.inspect_err(failed).ok()) else {
            return Ok(self.vault.search_words(query)?);
        };
        let load = |Found { id, score }| {
            self.vault.get(&id).map(|memory| Some(Hit { memory: memory?, score, why: Why::default() })).transpose()
        };
        Ok(found.into_iter().filter_map(load).collect::<Result<_, _>>()?)
    }

    /// Plain HTTP/1.0 by hand: a client library would cost a hook more time than the search does.
    fn ask(&self, address: SocketAddr, query: &Query, patience: Duration) -> io::Result<Vec<Found>> {
        let token = match self.config.variable("PAGU_TOKEN") {
            Some(token) => token.expose().into(),
            None => text::decode(&pagu_config::read_file(&self.config.home.path().join("token"))?),
        };
        let (body, mut stream) = (serde_json::to_string(query)?, TcpStream::connect_timeout(&address, patience)?);
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        let head =
            format!("Host: {address}\r\nAuthorization: Bearer {}\r\nContent-Length: {}", token.trim(), body.len());
        stream.write_all(format!("POST {SEARCH_ROUTE} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
        let answer = io::read_to_string(stream.take(MAX_ANSWER_BYTES))?;
        let (_, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
        serde_json::from_str(body).map_err(|_| io::Error::other(text::one_line(body, 200)))
    }

    /// Reads the collections' changed files, unless a server watches them.
    pub(crate) fn refresh(&self) -> Result<()> {
        if server(&self.config.home).is_none() { self.index_collections().map(drop) } else { Ok(()) }
    }

    /// A folder that cannot be read is among the `skipped`, and keeps what was last indexed.
    pub fn index_collections(&self) -> Result<Indexed> {
        let mut all = Indexed::default();
        for collection in self.vault.collections()? {
            match self.vault.index_collection(&collection) {
                Ok(Indexed { added, changed, removed, skipped }) => {
                    (all.added, all.changed, all.removed) =
                        (all.added + added, all.changed + changed, all.removed + removed);
                    all.skipped.extend(skipped);
                }
                Err(error) => all.skipped.push(error.to_string()),
            }
        }
        Ok(all)
    }
}
