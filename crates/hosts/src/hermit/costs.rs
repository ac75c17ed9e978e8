//! What Claude Code's turns cost, read from where its transcript was last left.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use jiff::Timestamp;
use pagu_config::Config;
use pagu_llm::{Listing, Meter, Reported};
use pagu_protocol::{SystemClock, Usage, text::one_line};
use rusqlite::OptionalExtension;
use serde::Deserialize;
use serde_json::Value;

/// Of a longer stretch, as in an old session that is resumed, only the end is booked.
const MOST_BYTES: u64 = 64 << 20;
/// By then Claude Code has deleted the transcript; if not, reading it again books nothing twice.
const KEPT_SECONDS: i64 = 90 * 86_400;
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// A call that is about to run stands this near the end.
const TAIL_BYTES: u64 = 1 << 20;
const WRITING_TOOLS: [&str; 4] = ["Edit", "MultiEdit", "NotebookEdit", "Write"];

#[derive(Default)]
pub(super) struct Turn {
    pub usage: Usage,
    pub changed: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Line {
    r#type: String,
    timestamp: Timestamp,
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    id: String,
    #[serde(default)]
    model: String,
    #[serde(default)]
    usage: Tokens,
    content: Vec<Block>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    id: String,
    name: String,
    input: Value,
    tool_use_id: String,
    is_error: bool,
}

/// Claude Code writes its transcript a moment behind. Once a call is in it, so is all that came before.
pub(super) fn wait_for_call(transcript: &Path, id: &str) -> io::Result<()> {
    let mut at = transcript.metadata().map_or(0, |file| file.len().saturating_sub(TAIL_BYTES));
    let (began, mut is_there) = (Instant::now(), false);
    loop {
        at = read_on(transcript, at, |line| is_there |= line.message.content.iter().any(|block| block.id == id))?;
        if is_there || began.elapsed() > LONGEST_WAIT {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Enters the new replies in the ledger, and returns their sum.
pub(super) fn book(config: &Config, transcript: &Path, crab: Option<&String>) -> Result<Turn> {
    let (db, name, now) = (super::database(config)?, transcript.to_string_lossy(), Timestamp::now());
    let query = "SELECT bytes FROM billed WHERE transcript = ?";
    let from: Option<i64> = db.read(|tx| tx.query_row(query, [&name], |row| row.get(0)).optional())?;
    let (mut replies, mut writes, mut turn) = (BTreeMap::new(), HashMap::new(), Turn::default());
    let end = read_on(transcript, from.unwrap_or_default().unsigned_abs(), |mut line| {
        for block in std::mem::take(&mut line.message.content) {
            let file = block.input["file_path"].as_str().or(block.input["notebook_path"].as_str());
            match file.filter(|_| line.r#type == "assistant" && WRITING_TOOLS.contains(&block.name.as_str())) {
                Some(path) => drop(writes.insert(block.id, PathBuf::from(path))),
                None => turn.changed.extend(writes.remove(&block.tool_use_id).filter(|_| !block.is_error)),
            }
        }
        // One reply spans several lines, and the last has its final count.
        if line.r#type == "assistant" && line.message.usage.output_tokens > 0 {
            replies.insert(line.message.id.clone(), line);
        }
    })?;
    let mut listings = HashMap::new();
    let priced = replies.into_iter().map(|(id, Line { timestamp: at, message, .. })| {
        let (model, usage) = (one_line(&message.model, 100), message.usage.into());
        let listing = listings.entry(model.clone()).or_insert_with(|| Listing::look_up("anthropic", &model, now));
        let (key, usage) = (format!("claude-code {id}"), Usage { usd: listing.usd(&usage), ..usage });
        Reported { key, at, crab: crab.cloned(), model, source: "claude-code".into(), usage }
    });
    let (priced, meter) = (priced.collect::<Vec<_>>(), Meter::open(db.clone(), Arc::new(SystemClock))?);
    db.write(|tx| {
        for reply in &priced {
            if meter.report(reply)? {
                turn.usage += reply.usage;
            }
        }
        tx.execute("DELETE FROM billed WHERE seen < ?", [now.as_second() - KEPT_SECONDS])?;
        tx.execute("REPLACE INTO billed VALUES (?, ?, ?)", (&name, i64::try_from(end)?, now.as_second()))?;
        Ok(turn)
    })
}

/// Returns where the last whole line ends.
fn read_on(transcript: &Path, from: u64, mut each: impl FnMut(Line)) -> io::Result<u64> {
    let Some(size) = transcript.metadata().ok().filter(|file| file.is_file()).map(|file| file.len()) else {
        return Ok(from);
    };
    let mut at = if from > size { 0 } else { from }.max(size.saturating_sub(MOST_BYTES));
    let mut file = pagu_config::open_file(transcript)?;
    file.seek(SeekFrom::Start(at))?;
    let (mut lines, mut line) = (BufReader::new(file.take(size - at)), Vec::new());
    while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        at += line.len() as u64;
        serde_json::from_slice(&line).into_iter().for_each(&mut each);
        line.clear();
    }
    Ok(at)
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let cache_read_tokens = tokens.cache_read_input_tokens.unwrap_or_default();
        let cache_write_tokens = tokens.cache_creation_input_tokens.unwrap_or_default();
        let input_tokens = tokens.input_tokens.saturating_add(cache_read_tokens).saturating_add(cache_write_tokens);
        let output_tokens = tokens.output_tokens;
        Self { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, ..Self::default() }
    }
}
