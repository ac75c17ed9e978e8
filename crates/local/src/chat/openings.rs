//! The fixed start of a prompt (system text, tools, examples), read once and kept on disk.
//!
//! Without it every `pagu run` would spend most of its time reading the same tool descriptions again.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter},
    path::{Path, PathBuf},
    time::SystemTime,
};

use pagu_math::PAGE;
use pagu_protocol::text::hex;
use sha2::{Digest, Sha256};

use crate::decoder::{Cache, Decoder};

/// A shorter opening is read about as fast as it is loaded.
const LEAST_TOKENS: usize = 256;
const MOST_BYTES: u64 = 1 << 30;

pub struct Openings {
    folder: PathBuf,
    /// Of all that the saved numbers depend on, beside the tokens.
    model: Sha256,
}

impl Openings {
    pub fn new(folder: PathBuf, model: &Path) -> Self {
        let mut files = fs::read_dir(model)
            .map_or_else(|_| vec![model.into()], |all| all.flatten().map(|file| file.path()).collect());
        files.sort();
        let stamp = |file: &PathBuf| fs::metadata(file).map(|file| (file.len(), file.modified().ok())).ok();
        let stamps: Vec<_> = files.iter().map(stamp).collect();
        Self { folder, model: Sha256::new_with_prefix(format!("{} {files:?} {stamps:?}", env!("CARGO_PKG_VERSION"))) }
    }

    /// Starts the decoder on `prompt`, whose first `opening` tokens are fixed.
    /// The folder is only a cache: trouble with it costs time, nothing else.
    pub fn recall(
        &self,
        decoder: &mut Decoder,
        prompt: &[u32],
        opening: usize,
        cancelled: &dyn Fn() -> bool,
    ) -> anyhow::Result<Recalled> {
        let known = decoder.rewind(prompt);
        let opening = &prompt[..opening / PAGE * PAGE];
        if opening.len() < LEAST_TOKENS || known >= opening.len() {
            return Ok(Recalled { known, reused: known });
        }
        let mut hash = self.model.clone();
        opening.iter().for_each(|token| hash.update(token.to_le_bytes()));
        let path = self.folder.join(hex(&hash.finalize()));
        if load(&mut decoder.cache, opening, &path).is_ok() {
            return Ok(Recalled { known: opening.len(), reused: opening.len() });
        }
        anyhow::ensure!(decoder.read(&opening[known..], cancelled)?.is_some(), "the call was cancelled");
        let part = path.with_extension(std::process::id().to_string());
        if let Err(error) = self.save(&decoder.cache, &part).and_then(|()| fs::rename(&part, &path)) {
            tracing::debug!("cannot keep a prompt's opening in {}: {error}", self.folder.display());
            let _ = fs::remove_file(part);
        }
        Ok(Recalled { known: opening.len(), reused: known })
    }

    fn save(&self, cache: &Cache, path: &Path) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = BufWriter::new(File::create(path)?);
        cache.save(&mut file)?;
        file.into_inner()?.sync_all()?;

        let describe = |entry: fs::DirEntry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?, file.len(), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > MOST_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

pub struct Recalled {
    /// Tokens of the prompt that the decoder now knows.
    pub known: usize,
    /// Those of them that it did not have to read.
    pub reused: usize,
}

fn load(cache: &mut Cache, opening: &[u32], path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    cache.restore(opening, &mut BufReader::new(&file))?;
    let _ = file.set_modified(SystemTime::now());
    Ok(())
}
