//! What the guard must remember from one command to the next. Without it, the guard only refuses more files, but for
//! git objects: it then takes all for the owner's, and no longer knows those of secrets that have since changed.

use std::{
    collections::BTreeSet,
    fs::{self, OpenOptions},
    io::{self, Write},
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
    /// The git object with this id is a copy of a secret, unless it is also known to be public.
    Secret(&'a str),
    Public(&'a str),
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

    pub fn public_contents(&self) -> BTreeSet<String> {
        self.lines("public")
    }

    pub fn secret_contents(&self) -> BTreeSet<String> {
        &self.lines("secret") - &self.public_contents()
    }

    /// The parts of a repository's objects in which secrets have been looked for.
    pub fn looked_through(&self, data: &Path) -> BTreeSet<String> {
        self.lines(&named("looked", data))
    }

    pub fn set_looked_through<'a>(&self, data: &Path, parts: impl Iterator<Item = &'a String>) {
        // If it is lost, they are looked through again.
        let _ = fs::remove_file(self.0.join(named("looked", data)));
        self.append(&named("looked", data), &parts.map(String::as_str).collect::<Vec<_>>().join("\n"));
    }

    /// The folder of the pack that stands in for one with these secrets. `make` fills it the first time.
    pub fn stand_in(
        &self,
        index: &Path,
        secrets: &BTreeSet<String>,
        make: impl FnOnce(&Path) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let all = self.0.join("packs");
        let folder = all.join(named("pack", (index, secrets)));
        if !folder.exists() {
            let is_left_over = |it: &PathBuf| fs::read_link(it.join("original")).is_ok_and(|it| !it.exists());
            let known = fs::read_dir(&all).into_iter().flatten().flatten().map(|entry| entry.path());
            known.filter(is_left_over).for_each(|left| drop(fs::remove_dir_all(left)));
            let draft = fs::create_dir_all(&all).and_then(|()| tempfile::tempdir_in(&all))?;
            std::os::unix::fs::symlink(index, draft.path().join("original")).and_then(|()| make(draft.path()))?;
            // Another command may have been quicker.
            fs::rename(draft.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(folder)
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
        self.0.join(named("held", format_args!("{path:?} {command}")))
    }

    fn append(&self, kind: &str, line: &str) {
        let open = |()| OpenOptions::new().create(true).append(true).open(self.0.join(kind));
        let written =
            fs::create_dir_all(&self.0).and_then(open).and_then(|mut it| it.write_all(format!("{line}\n").as_bytes()));
        written.unwrap_or_else(|error| tracing::warn!("cannot write in {}: {error}", self.0.display()));
    }

    fn lines(&self, kind: &str) -> BTreeSet<String> {
        self.read(kind).lines().map(String::from).collect()
    }

    fn read(&self, kind: &str) -> String {
        fs::read_to_string(self.0.join(kind)).unwrap_or_default()
    }
}

fn named(kind: &str, what: impl std::fmt::Debug) -> String {
    format!("{kind}-{}", pagu_protocol::text::hex(&Sha256::digest(format!("{what:?}"))))
}

fn spell(fact: Fact) -> (&'static str, String) {
    match fact {
        Fact::Open(path, stamp) => ("open", format!("{stamp} {path:?}")),
        Fact::Vouched(path, id) => ("vouched", format!("{} {path:?}", pagu_protocol::text::hex(id))),
        Fact::Object(path) => ("objects", format!("{path:?}")),
        Fact::Secret(id) => ("secret", id.into()),
        Fact::Public(id) => ("public", id.into()),
    }
}
