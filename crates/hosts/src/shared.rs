//! The shared vault, with what is kept beside it about other agents' sessions.

use std::{io, process::Child, sync::Arc};

use pagu_config::Config;
use pagu_memory::Vault;
use pagu_protocol::Clock;
use pagu_store::Db;
use sha2::{Digest, Sha256};

use crate::Result;

/// Both are in one file, so that a capture and its place in the transcript commit together.
#[derive(Clone)]
pub struct SharedVault {
    pub vault: Vault,
    pub(crate) config: Arc<Config>,
    pub(crate) db: Db,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) start_server: Option<StartServer>,
}

type StartServer = Arc<dyn Fn() -> io::Result<Child> + Send + Sync>;

impl SharedVault {
    pub fn open(config: Config, clock: Arc<dyn Clock>) -> Result<Self> {
        Self::in_file(Db::open(&config.vault_file())?, config, clock)
    }

    pub(crate) fn in_file(db: Db, config: Config, clock: Arc<dyn Clock>) -> Result<Self> {
        let vault = Vault::open(db.clone(), clock.clone())?.configured(&config);
        db.migrate(
            "hosts",
            &[include_str!("schema.sql"), include_str!("upgrade-2.sql"), include_str!("upgrade-3.sql")],
        )?;
        Ok(Self { vault, config: config.into(), db, clock, start_server: None })
    }

    /// With a way to start a server of the vault, for when there is none to lend its models.
    pub fn starting_servers(self, start: StartServer) -> Self {
        Self { start_server: Some(start), ..self }
    }

    pub fn file(&self) -> std::path::PathBuf {
        self.config.vault_file()
    }

    pub(crate) fn now(&self) -> i64 {
        self.clock.now().as_microsecond()
    }
}

pub(crate) fn hash(bytes: impl AsRef<[u8]>) -> i64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |hash, byte| hash << 8 | i64::from(*byte))
}
