//! What the guard must remember from one command to the next. Without it, the guard only refuses more files, but for
//! git objects, which it then takes for the owner's.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

use crate::Stamp;

/// A fact is a line in the file of its kind.
pub(super) enum Fact<'a> {
    /// A file with a hidden name is no secret while it is like this: a command made it, or git tracked it.
    Open(&'a Path, Stamp),
    /// The owner had this git object id at a protected path.
    Vouched(&'a Path, &'a [u8]),
    /// A command wrote this file of git objects.
    Object(&'a Path),
}

pub(super) struct Ledger(pub PathBuf);

impl Ledger {
    pub fn add(&self, fact: Fact) {
        let (kind, line) = spell(fact);
        self.append(kind, &line);
    }

    pub fn has(&self, fact: Fact) -> bool {
        let (kind, line) = spell(fact);
        self.read(kind).lines().any(|known| known == line)
    }

    /// Notes that a command gave a file a second name.
    pub fn add_link(&self, inode: u64, paths: [&Path; 2]) {
        for path in paths.into_iter().filter_map(|path| serde_json::to_string(path).ok()) {
            self.append("links", &format!("{inode} {path}"));
        }
    }

    pub fn links(&self, inode: u64) -> Vec<PathBuf> {
        let (links, start) = (self.read("links"), format!("{inode} "));
        links.lines().filter_map(|line| serde_json::from_str(line.strip_prefix(&start)?).ok()).collect()
    }

    /// Keeps what a command had git write at a path, until the owner's yes.
    pub fn hold(&self, command: &str, path: &Path, held: &[u8]) {
        let kept = fs::create_dir_all(&self.0).and_then(|()| fs::write(self.held(command, path), held));
        kept.unwrap_or_else(|error| tracing::warn!("cannot write in {}: {error}", self.0.display()));
    }

    pub fn take_held(&self, command: &str, path: &Path) -> Option<Vec<u8>> {
        let file = self.held(command, path);
        fs::read(&file).ok().inspect(|_| drop(fs::remove_file(&file)))
    }

    fn held(&self, command: &str, path: &Path) -> PathBuf {
        self.0.join(format!("held-{}", pagu_protocol::text::hex(&Sha256::digest(format!("{path:?} {command}")))))
    }

    fn append(&self, kind: &str, line: &str) {
        let open = |()| OpenOptions::new().create(true).append(true).open(self.0.join(kind));
        let written =
            fs::create_dir_all(&self.0).and_then(open).and_then(|mut it| it.write_all(format!("{line}\n").as_bytes()));
        written.unwrap_or_else(|error| tracing::warn!("cannot write in {}: {error}", self.0.display()));
    }

    fn read(&self, kind: &str) -> String {
        fs::read_to_string(self.0.join(kind)).unwrap_or_default()
    }
}

fn spell(fact: Fact) -> (&'static str, String) {
    match fact {
        Fact::Open(path, stamp) => ("open", format!("{stamp} {path:?}")),
        Fact::Vouched(path, id) => ("vouched", format!("{} {path:?}", pagu_protocol::text::hex(id))),
        Fact::Object(path) => ("objects", format!("{path:?}")),
    }
}
