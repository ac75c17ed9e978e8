//! One file for each program. Its `read` returns `None` for a path that is not that program's.

mod chats;
mod claude_code;
mod clawmem;
mod hermit;
mod hermitclaw;
mod openclaw;
mod shadowclaw;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use pagu_config::Config;
use pagu_protocol::Clock;

use crate::{Error, Result, collected::Collected, workbench::Workbench};

type Reader = fn(&Path, &Setting) -> Result<Option<Collected>>;

/// Those with the clearest signs come first.
const READERS: [Reader; 7] =
    [hermitclaw::read, hermit::read, shadowclaw::read, clawmem::read, openclaw::read, chats::read, claude_code::read];

pub(crate) struct Setting<'a> {
    pub config: &'a Config,
    pub clock: &'a Arc<dyn Clock>,
    pub bench: &'a Workbench,
}

impl Setting<'_> {
    /// A path from the environment, such as `HOME`.
    fn path(&self, variable: &str) -> Option<PathBuf> {
        self.config.variable(variable).map(|path| path.expose().into())
    }

    /// A time without a zone is the machine's.
    fn time(&self, text: &str) -> Option<Timestamp> {
        pagu_memory::parse_time(text, &self.clock.zone())
    }
}

pub(crate) fn read(path: &Path, setting: &Setting) -> Result<Collected> {
    READERS.iter().find_map(|read| read(path, setting).transpose()).unwrap_or_else(|| {
        Err(Error::Refused(format!(
            "{} holds nothing that pagu can import. Name one of these:\n  \
             a HermitClaw box (with identity.json)\n  \
             a ClawMem vault (with index.sqlite, usually ~/.cache/clawmem)\n  \
             a hermit's project (with .claude-code-hermit)\n  \
             Shadowclaw's folder (with shadowclaw.bin or shadowsoul.md)\n  \
             an OpenClaw home (usually ~/.openclaw)\n  \
             Claude Code's history (usually ~/.claude)\n  \
             an unpacked export from ChatGPT or Claude (with conversations.json)\n\
             For JSON Lines use `pagu memory import`, and for a folder of notes `pagu memory collection add`",
            path.display()
        )))
    })
}
