//! Searching with a server's models, or by words alone. No model is ever loaded or downloaded in this process.

use std::{
    fs::File,
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    os::unix::fs::MetadataExt,
    time::{Duration, Instant},
};

use pagu_config::{Config, Home, VaultName};
use pagu_crab::HomeLock;
use pagu_memory::{Hit, Indexed, Profile, Query, Why};
use pagu_protocol::text;
use serde::Deserialize;

use crate::{Result, SharedVault};

const SEARCH_ROUTE: &str = "/api/memory/search";
const LOCK_FILE: &str = "memory.lock";
const START_WITHIN: Duration = Duration::from_millis(500);
const MAX_ANSWER_BYTES: u64 = 32 << 20;

/// Tells hooks where a server of the vault alone listens. The kernel frees it however its holder ends.
pub struct VaultLock {
    held: File,
}

impl VaultLock {
    /// `None` while another server has it.
    pub fn acquire(home: &Home, address: SocketAddr) -> io::Result<Option<Self>> {
        let mut file = File::options().write(true).create(true).truncate(false).open(home.path().join(LOCK_FILE))?;
        // A hook that looks for a server holds it for an instant.
        let is_taken = |_| file.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(5))).is_err();
        if (0..3).all(is_taken) {
            return Ok(None);
        }
        file.set_len(0)?;
        file.write_all(address.to_string().replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]").as_bytes())?;
        Ok(Some(Self { held: file }))
    }

    /// False once the home has been removed or replaced.
    pub fn still_stands(&self, home: &Home) -> bool {
        let inode = |file: io::Result<std::fs::Metadata>| file.ok().map(|file| file.ino());
        inode(self.held.metadata()) == inode(home.path().join(LOCK_FILE).metadata())
    }

    fn address(home: &Home) -> Option<String> {
        let file = File::open(home.path().join(LOCK_FILE)).ok().filter(|file| file.try_lock_shared().is_err())?;
        io::read_to_string(file).ok()
    }
}

/// Whether `pagu serve` watches this vault's folders and embeds it.
pub fn is_kept_by_serve(config: &Config) -> bool {
    config.memory.vault == VaultName::default() && HomeLock::is_held(&config.home)
}

/// Where a server listens that keeps the vault indexed and embedded.
pub(crate) fn server(config: &Config) -> Option<SocketAddr> {
    let whole = is_kept_by_serve(config).then(|| HomeLock::address(&config.home)).flatten();
    whole.or_else(|| VaultLock::address(&config.home))?.parse().ok()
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

/// Whether the settings let the checker look for changes of mind.
pub fn has_checker(config: &Config) -> bool {
    profile(config) != Profile::Speed
        && config.models.checker.as_ref().is_none_or(|it| !it.eq_ignore_ascii_case("none"))
}

#[derive(Deserialize)]
struct Found {
    id: String,
    score: f32,
}

impl SharedVault {
    /// A server that has not answered within `patience` is done without.
    pub(crate) fn search(&self, query: &Query, patience: Duration) -> Result<Vec<Hit>> {
        let asked = self.server_with_models(START_WITHIN)?.map(|address| self.ask(address, query, patience));
        let failed = |error: &io::Error| tracing::warn!("searching by words alone, without the server: {error}");
        let Some(found) = asked.and_then(|found| found.inspect_err(failed).ok()) else {
            return Ok(self.vault.search_words(query)?);
        };
        let load = |Found { id, score }| {
            self.vault.get(&id).map(|memory| Some(Hit { memory: memory?, score, why: Why::default() })).transpose()
        };
        Ok(found.into_iter().filter_map(load).collect::<Result<_, _>>()?)
    }

    /// Starts a server if the profile wants one and none runs, and gives it `time` to listen.
    pub(crate) fn server_with_models(&self, time: Duration) -> Result<Option<SocketAddr>> {
        if profile(&self.config) == Profile::Speed {
            return Ok(None);
        }
        let (running, began) = (server(&self.config), Instant::now());
        let Some(start) = self.start_server.as_ref().filter(|_| running.is_none()) else { return Ok(running) };
        if self.vault.count()? == 0 {
            return Ok(None);
        }
        let Ok(mut child) = start().inspect_err(|error| tracing::warn!("cannot start the vault's server: {error}"))
        else {
            return Ok(None);
        };
        while began.elapsed() < time && server(&self.config).is_none() && child.try_wait()?.is_none() {
            std::thread::sleep(Duration::from_millis(10));
        }
        // In a process that lives on, it would otherwise stay a zombie.
        std::thread::Builder::new().spawn(move || child.wait())?;
        Ok(server(&self.config))
    }

    /// Plain HTTP/1.0 by hand: a client library would cost a hook more time than the search does.
    fn ask(&self, address: SocketAddr, query: &Query, patience: Duration) -> io::Result<Vec<Found>> {
        let token = match self.config.variable("PAGU_TOKEN") {
            Some(token) => token.expose().into(),
            None => text::decode(&pagu_config::read_file(&self.config.home.path().join("token"))?),
        };
        let mut body = serde_json::to_value(query)?;
        body["vault"] = self.config.memory.vault.to_string().into();
        let (body, mut stream) = (body.to_string(), TcpStream::connect_timeout(&address, patience)?);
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
        if is_kept_by_serve(&self.config) { Ok(()) } else { self.index_collections().map(drop) }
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
