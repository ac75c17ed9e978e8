//! What the hooks would have kept of sessions that ran before they were installed.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use pagu_config::Config;
use pagu_memory::{Listing, Memory, project_of};
use pagu_protocol::Clock;
use pagu_store::Db;
use serde_json::Value;

use crate::{Caller, Result, SharedVault, handoff};

/// A transcript says where and when it began within its first lines.
const OPENING_BYTES: u64 = 8 << 20;

/// One of Claude Code's transcripts.
pub struct Transcript {
    path: PathBuf,
    session: String,
    began: Timestamp,
    pub project: Option<String>,
}

impl Transcript {
    /// `None` if the file holds no conversation of a user's.
    pub fn open(path: &Path) -> std::io::Result<Option<Self>> {
        let lines = BufReader::new(File::open(path)?.take(OPENING_BYTES)).split(b'\n').map_while(Result::ok);
        let opening = |line: Value| {
            let began = line["timestamp"].as_str().filter(|_| line["isSidechain"] != true)?.parse().ok()?;
            let (session, project) = (line["sessionId"].as_str()?, project_of(Path::new(line["cwd"].as_str()?)));
            // A resumed session's file starts with the lines of the one before, under that one's id.
            let session = path.file_stem().and_then(|name| name.to_str()).unwrap_or(session).into();
            Some(Self { path: path.into(), session, began, project })
        };
        Ok(lines.filter_map(|line| serde_json::from_slice(&line).ok()).find_map(opening))
    }
}

/// The memories that these sessions leave, in the order in which they ran. Nothing is stored, and no model is asked.
pub fn replay(mut transcripts: Vec<Transcript>, scratch: &Config, clock: Arc<dyn Clock>) -> Result<Vec<Memory>> {
    let shared = SharedVault::in_file(Db::in_memory()?, scratch.clone(), clock)?;
    transcripts.sort_by_key(|transcript| transcript.began);
    for Transcript { path, session, project, .. } in transcripts {
        let caller = Caller { host: "claude-code".into(), session: Some(session), project, may_write: true };
        shared.touch(&caller)?;
        shared.follow_for(&caller, &path, std::time::Duration::MAX)?;
    }
    let mut memories =
        shared.vault.list(&Listing { limit: u32::MAX as usize, oldest_first: true, ..Listing::default() })?;
    // A request that nothing came of.
    let is_bare = |text: &str| !text.contains('\n') && !handoff::Handoff::parse(text).first_asked.is_empty();
    memories.retain(|memory| memory.kind != handoff::KIND || !is_bare(&memory.content));
    Ok(memories)
}
