//! Walking a folder of any workspace as git would see it.

use std::{
    io,
    ops::ControlFlow,
    path::{Component, Path},
    sync::LazyLock,
    time::{Duration, Instant},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use pagu_protocol::text::decode;
use pagu_sandbox::{Kind, Stat};

use super::{Files, is_outside_workspace};

const MAX_DEPTH: usize = 64;
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Weakest first.
const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];

/// Weaker than any ignore file, so `!build/` brings a folder back. Deeper down, `build` and its like are often source.
static CLUTTER: LazyLock<Gitignore> = LazyLock::new(|| {
    let anywhere = ".git node_modules/ .venv/ venv/ __pycache__/ .next/ .cache/ .idea/ .vscode/";
    rules(&format!("{anywhere} /env/ /dist/ /build/ /coverage/").replace(' ', "\n"))
});

pub(super) struct Found<'a> {
    /// As the file tools accept it.
    pub path: &'a str,
    /// From the folder in which the walk began.
    pub relative: &'a str,
    pub name: &'a str,
    /// 1 for that folder's own entries.
    pub depth: usize,
    pub stat: &'a Stat,
}

struct Walk<'a, F> {
    files: &'a Files,
    start: &'a str,
    max_depth: usize,
    deadline: Instant,
    /// Each folder's prefix with its rules, outermost first.
    ignores: Vec<(String, Gitignore)>,
    visit: F,
}

/// Visits what is under `folder`, in order of name, following no link. `folder` itself may be an ignored one.
pub(super) fn walk(
    files: &Files,
    folder: &str,
    max_depth: usize,
    visit: impl FnMut(Found) -> ControlFlow<()>,
) -> io::Result<()> {
    files.list(folder)?;
    let start = &prefix(files, folder);
    let (max_depth, deadline) = (max_depth.min(MAX_DEPTH), Instant::now() + TIME_LIMIT);
    let mut walk = Walk { files, start, max_depth, deadline, ignores: Vec::new(), visit };
    if !is_outside_workspace(start) {
        walk.load_ignores("", ".git/info/exclude");
        let mut above = String::new();
        for part in start.split_inclusive('/') {
            IGNORE_FILES.iter().for_each(|file| walk.load_ignores(&above, file));
            above += part;
        }
    }
    walk.folder(start, 1).break_value().unwrap_or(Ok(()))
}

/// `src/` for `./src`, `src/a/..` or an absolute path to it; nothing for the root.
fn prefix(files: &Files, folder: &str) -> String {
    if is_outside_workspace(folder) {
        return format!("{}/", folder.trim_end_matches('/'));
    }
    let path = Path::new(folder);
    let mut parts = Vec::new();
    for part in path.strip_prefix(files.workspace.root()).unwrap_or(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(parts.pop()),
            Component::RootDir => parts.push("/".into()),
            part => parts.push(format!("{}/", part.as_os_str().display())),
        }
    }
    parts.concat()
}

fn rules(text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    // Like git, carry on past a line that is not a pattern.
    text.lines().for_each(|line| drop(builder.add_line(None, line)));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

impl<F: FnMut(Found) -> ControlFlow<()>> Walk<'_, F> {
    fn load_ignores(&mut self, prefix: &str, file: &str) {
        if let Ok(bytes) = self.files.read(&format!("{prefix}{file}"), 1 << 20) {
            self.ignores.push((prefix.into(), rules(&decode(&bytes))));
        }
    }

    fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let verdicts = self.ignores.iter().rev().map(|(prefix, rules)| rules.matched(&path[prefix.len()..], is_folder));
        let mut verdicts = verdicts.chain(std::iter::once_with(|| CLUTTER.matched(path, is_folder)));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn folder(&mut self, prefix: &str, depth: usize) -> ControlFlow<io::Result<()>> {
        // A folder that cannot be read is no reason to give up on the others.
        let entries = self.files.list(prefix).unwrap_or_default();
        let outer_ignores = self.ignores.len();
        for file in IGNORE_FILES.iter().filter(|file| entries.iter().any(|entry| entry.name == **file)) {
            self.load_ignores(prefix, file);
        }
        for entry in &entries {
            if Instant::now() > self.deadline {
                let why = format!("gave up after {TIME_LIMIT:?}. Give a narrower `path`");
                return ControlFlow::Break(Err(io::Error::new(io::ErrorKind::TimedOut, why)));
            }
            let (path, is_folder) = (format!("{prefix}{}", entry.name), entry.stat.kind == Kind::Folder);
            if self.is_ignored(&path, is_folder) {
                continue;
            }
            let relative = &path[self.start.len()..];
            (self.visit)(Found { path: &path, relative, name: &entry.name, depth, stat: &entry.stat }).map_break(Ok)?;
            if is_folder && depth < self.max_depth {
                self.folder(&format!("{path}/"), depth + 1)?;
            }
        }
        self.ignores.truncate(outer_ignores);
        ControlFlow::Continue(())
    }
}
