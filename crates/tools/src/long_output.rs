//! Output too long for a model: it sees both ends, and the whole is saved in the home for `read_file`.

use std::{cmp::Reverse, fs, io, path::PathBuf, time::Duration};

use pagu_config::{Home, write_atomically};
use pagu_protocol::{SystemClock, text::hex};
use pagu_runtime::Scope;
use pagu_sandbox::Workspace;
use sha2::{Digest, Sha256};

use crate::Output;

pub(crate) const SCHEME: &str = "output://";

const MAX_OUTPUT_BYTES: usize = 32 << 20;
const MAX_TOTAL_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 500;
const MAX_AGE: Duration = Duration::from_secs(7 * 86_400);
const NOTICE_CHARS: usize = 200;

/// One workspace's view of a folder that all share, so that one bound holds for the whole home.
#[derive(Clone)]
pub(crate) struct SavedOutputs {
    home: Home,
    folder: PathBuf,
    workspace: String,
}

impl SavedOutputs {
    pub fn of(scope: &Scope) -> Self {
        let workspace = digest(scope.files().root().as_os_str().as_encoded_bytes());
        let home = scope.config().home.clone();
        Self { folder: home.path().join("output"), home, workspace }
    }

    pub fn file(&self, id: &str) -> Option<PathBuf> {
        let is_id = id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| self.folder.join(format!("{}-{id}.txt", self.workspace)))
    }

    /// Named by content, so a repeated output gives a repeated result, which is what loop detection looks for.
    fn save(&self, text: &str) -> io::Result<String> {
        let id = digest(text.as_bytes());
        fs::create_dir_all(&self.folder)?;
        write_atomically(&self.file(&id).ok_or(io::ErrorKind::InvalidFilename)?, text.as_bytes())?;
        self.prune()?;
        Ok(id)
    }

    fn prune(&self) -> io::Result<()> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
            Some((metadata.modified().ok()?, metadata.len(), path))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.filter_map(describe).collect();
        files.sort_by_key(|(modified, ..)| Reverse(*modified));
        let (mut total, old) = (0, self.home.time(&SystemClock).file_time_ago(MAX_AGE));
        for (index, (modified, size, path)) in files.iter().enumerate() {
            total += size;
            if index >= MAX_FILES || total > MAX_TOTAL_BYTES || *modified < old {
                // Another process may be pruning too.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes)[..6])
}

pub(crate) async fn fit(mut output: Output, max_chars: usize, saved: impl FnOnce() -> Option<SavedOutputs>) -> Output {
    if output.is_fitted || output.text.chars().nth(max_chars).is_none() {
        return output;
    }
    let whole = std::mem::take(&mut output.text);
    let room = max_chars - NOTICE_CHARS;
    let (head, tail) = (head(&whole, room - room / 4).to_owned(), tail(&whole, room / 4).to_owned());
    let cut = whole[head.len()..whole.len() - tail.len()].chars().count();
    if let Some(saved) = saved() {
        let kept = if whole.len() > MAX_OUTPUT_BYTES { "first 32 MiB" } else { "whole output" };
        let save = move || saved.save(&whole[..whole.floor_char_boundary(MAX_OUTPUT_BYTES)]);
        match tokio::task::spawn_blocking(save).await.unwrap_or_else(|error| Err(error.into())) {
            Ok(id) => {
                let offset = head.matches('\n').count();
                output
                    .notes
                    .push(format!("[The {kept} is in {SCHEME}{id}: grep it, or read_file it from offset {offset}]"));
            }
            Err(error) => output.notes.push(format!("[What was cut is not saved: {}]", error.kind())),
        }
    }
    output.text = format!("{}\n[{cut} characters cut here]\n{tail}", head.strip_suffix('\n').unwrap_or(&head));
    output
}

/// The first `chars` characters, less a broken last line unless that would lose half of them.
pub(crate) fn head(text: &str, chars: usize) -> &str {
    let Some((end, _)) = text.char_indices().nth(chars) else { return text };
    &text[..text[..end].rfind('\n').filter(|line_end| *line_end > end / 2).map_or(end, |line_end| line_end + 1)]
}

fn tail(text: &str, chars: usize) -> &str {
    let tail = &text[text.char_indices().rev().take(chars).last().map_or(0, |(start, _)| start)..];
    tail.split_once('\n').map(|(_, lines)| lines).filter(|lines| lines.len() > tail.len() / 2).unwrap_or(tail)
}
