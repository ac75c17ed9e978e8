//! What a command's git ignores: the owner's list, and the secrets, at which `git add -A` would otherwise fail.

use std::{os::unix::ffi::OsStrExt, path::Path};

use super::Guard;
use crate::{git::Settings, reach::Reach};

/// In a command's home.
pub(crate) const IGNORE_LIST: &str = ".config/git/ignored";

/// The part that takes no look at the files. Many files with a key's ending are public, and are meant to be added.
pub(crate) fn ignored_names(reach: &Reach, owners: &Settings) -> String {
    let secrets = reach.hidden.0.iter().filter(|name| !name.starts_with('*'));
    let anywhere =
        |name: &String| name.strip_prefix('!').map_or(format!("**/{name}\n"), |name| format!("!**/{name}\n"));
    secrets.map(anywhere).collect::<String>() + &owners.ignored
}

impl Guard {
    /// The whole list for a git in this current folder.
    pub(super) fn ignore_list(&mut self, git_folder: &Path) -> Option<Vec<u8>> {
        let top = self.rules.repository_of(&git_folder.join(".git"))?.top;
        let names = ignored_names(&self.rules.reach, &Settings::of(&self.rules.reach)) + "\n";
        let secrets =
            self.survey(&top).secrets.iter().flat_map(|path| pattern(path.strip_prefix(&top).unwrap_or(path)));
        Some(names.bytes().chain(secrets).collect())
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
