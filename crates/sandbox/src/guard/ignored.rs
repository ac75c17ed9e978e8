//! What a command's git ignores: the owner's list, and the secrets, at which `git add -A` would otherwise fail.

use std::{collections::VecDeque, fs, os::unix::ffi::OsStrExt, path::Path};

use super::Guard;
use crate::{git::Settings, reach::Reach};

/// In a command's home.
pub(crate) const IGNORE_LIST: &str = ".config/git/ignored";
/// How many names are looked at, from the top down.
const MOST_ENTRIES: usize = 200_000;
/// Each marks a folder that is another repository, or that a tool has filled.
const MARKS: [&str; 3] = [".git", "CACHEDIR.TAG", "pyvenv.cfg"];

/// The part that takes no look at the files. Many files with a key's ending are public, and are meant to be added.
pub(crate) fn ignored_names(reach: &Reach, owners: &Settings) -> String {
    let secrets = reach.hidden.0.iter().filter(|name| !name.starts_with('*'));
    let anywhere =
        |name: &String| name.strip_prefix('!').map_or(format!("**/{name}\n"), |name| format!("!**/{name}\n"));
    secrets.map(anywhere).collect::<String>() + &owners.ignored
}

impl Guard {
    /// The whole list for a git in this current folder. A command looks through each repository once.
    pub(super) fn ignore_list(&mut self, git_folder: &Path) -> Vec<u8> {
        let Some(repository) = self.rules.repository_of(&git_folder.join(".git")) else { return Vec::new() };
        if !self.ignored_secrets.contains_key(&repository.top) {
            self.ignored_secrets.insert(repository.top.clone(), self.secrets_below(&repository.top));
        }
        let names = ignored_names(&self.rules.reach, &Settings::of(&self.rules.reach));
        [names.as_bytes(), b"\n", &self.ignored_secrets[&repository.top]].concat()
    }

    /// A pattern for each.
    fn secrets_below(&self, top: &Path) -> Vec<u8> {
        let (mut patterns, mut ahead, mut seen) = (Vec::new(), VecDeque::from([top.to_path_buf()]), 0);
        while let Some(folder) = ahead.pop_front().filter(|_| seen < MOST_ENTRIES) {
            let entries: Vec<_> = fs::read_dir(&folder).into_iter().flatten().flatten().take(MOST_ENTRIES).collect();
            seen += entries.len();
            if folder != top && entries.iter().any(|entry| MARKS.iter().any(|mark| entry.file_name() == *mark)) {
                continue;
            }
            for entry in entries.iter().filter(|entry| entry.file_name() != ".git") {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    ahead.extend((!self.rules.is_installed(&path)).then_some(path));
                } else if self.is_secret(&path) {
                    patterns.extend(pattern(path.strip_prefix(top).unwrap_or(&path)));
                }
            }
        }
        patterns
    }
}

fn pattern(inside: &Path) -> Vec<u8> {
    let mut line = vec![b'/'];
    for &byte in inside.as_os_str().as_bytes() {
        match byte {
            b'\n' | b'\r' => line.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.push(b'\n');
    line
}
