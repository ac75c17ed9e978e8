//! Parsing each content once.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, SystemTime},
};

use pagu_protocol::text::hex;
use sha2::{Digest, Sha256};

use crate::{Document, Format, Label, Result, unreadable};

const MAX_TOTAL_BYTES: u64 = 512 << 20;
const MAX_AGE: Duration = Duration::from_secs(30 * 86_400);
/// Listing the folder at every write would make reading a large collection quadratic.
const PRUNE_EVERY_BYTES: u64 = 32 << 20;

/// Reads files like [`read`](crate::read), and keeps what it parsed in the home's cache.
#[derive(Clone, Debug)]
pub struct Reader {
    folder: PathBuf,
}

impl Reader {
    pub fn in_home(home: &Path) -> Self {
        Self { folder: home.join("cache/documents") }
    }

    pub async fn read(&self, bytes: &[u8], label: Label<'_>) -> io::Result<Document> {
        let Some(file) = self.file(bytes, label) else { return crate::read(bytes, label).await };
        match load(&file) {
            Some(known) => known,
            None => self.keep(&file, crate::read(bytes, label).await),
        }
    }

    pub fn read_blocking(&self, bytes: &[u8], label: Label) -> io::Result<Document> {
        let Some(file) = self.file(bytes, label) else { return crate::read_blocking(bytes, label) };
        load(&file).unwrap_or_else(|| self.keep(&file, crate::read_blocking(bytes, label)))
    }

    /// Drops all that is kept.
    pub fn clear(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.folder).or_else(|error| if self.folder.exists() { Err(error) } else { Ok(()) })
    }

    /// Another release or build may read the same bytes better.
    fn file(&self, bytes: &[u8], label: Label) -> Option<PathBuf> {
        let format = Format::of(bytes, label);
        let is_parsed = !matches!(format, Format::Text | Format::Markdown | Format::Picture | Format::Binary);
        let reader =
            format!("{} {} {format:?} {}", env!("CARGO_PKG_VERSION"), cfg!(feature = "pdf"), label.content_type);
        is_parsed.then(|| self.folder.join(hex(&Sha256::new_with_prefix(reader).chain_update(bytes).finalize())))
    }

    /// A refusal is kept too, so that a hostile file costs its time only once. A cache that fails costs only time.
    fn keep(&self, file: &Path, read: io::Result<Document>) -> io::Result<Document> {
        static UNPRUNED_BYTES: AtomicU64 = AtomicU64::new(PRUNE_EVERY_BYTES);
        let read: Result<Document> = match read {
            Err(error) if error.kind() != io::ErrorKind::InvalidData => return Err(error),
            read => read.map_err(|error| error.to_string()),
        };
        let save = || -> io::Result<()> {
            let json = serde_json::to_vec(&read)?;
            fs::create_dir_all(&self.folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&json)?;
            draft.persist(file)?;
            if UNPRUNED_BYTES.fetch_add(json.len() as u64, Ordering::Relaxed) >= PRUNE_EVERY_BYTES {
                UNPRUNED_BYTES.store(0, Ordering::Relaxed);
                self.prune()?;
            }
            Ok(())
        };
        let _ = save();
        read.map_err(unreadable)
    }

    fn prune(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let file = entry.metadata().ok()?;
            Some((Reverse(file.modified().ok()?), file.len(), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (Reverse(used), size, path) in files {
            total += size;
            if total > MAX_TOTAL_BYTES || used.elapsed().is_ok_and(|age| age > MAX_AGE) {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn load(file: &Path) -> Option<io::Result<Document>> {
    let known: Result<Document> = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    // A refusal is left to expire: a busy machine may have caused it.
    if known.is_ok() {
        let _ = File::open(file).and_then(|file| file.set_modified(SystemTime::now()));
    }
    Some(known.map_err(unreadable))
}
