//! What pagu needs to know of a git repository: where its data lies, what it tracks, and which contents it holds.

mod index;
mod logins;
mod objects;
mod padding;
mod settings;

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use pagu_protocol::text::hex;
use ring::digest;

pub(crate) use self::{
    index::Index,
    logins::{with_logins_of, without_logins},
    objects::{Objects, Stashed, loose_id},
    settings::Settings,
};

const MOST_LINK_BYTES: u64 = 4096;

/// Every path is real.
#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The folder with this working tree's index.
    pub(crate) own: PathBuf,
    /// The folder with the objects and settings, which linked worktrees share.
    pub(crate) shared: PathBuf,
}

impl Repository {
    /// The one that a real folder belongs to. A `.git` file counts only if the repository that it names agrees, as a
    /// command could have written it.
    pub fn around(folder: &Path) -> Option<Self> {
        let found = folder.ancestors().find_map(Self::at)?;
        let is_worktree =
            || found.own != found.shared && leads_to(&found.own, "gitdir", b"") == Some(found.top.join(".git"));
        let is_submodule = || {
            let outer = found.top.parent().and_then(Self::around);
            outer.is_some_and(|outer| found.shared.starts_with(outer.own.join("modules")))
        };
        (found == Self::plain(&found.top) || is_worktree() || is_submodule()).then_some(found)
    }

    /// The one whose top this is, by its own account.
    pub(crate) fn at(top: &Path) -> Option<Self> {
        if top.join(".git").symlink_metadata().ok()?.is_dir() {
            return top.join(".git/HEAD").exists().then(|| Self::plain(top));
        }
        let own = leads_to(top, ".git", b"gitdir: ")?;
        Some(Self { top: top.into(), shared: leads_to(&own, "commondir", b"").unwrap_or_else(|| own.clone()), own })
    }

    pub(crate) fn plain(top: &Path) -> Self {
        Self { top: top.into(), own: top.join(".git"), shared: top.join(".git") }
    }

    pub(crate) fn index(&self) -> PathBuf {
        self.own.join("index")
    }

    fn algorithm(&self) -> &'static digest::Algorithm {
        let settings = pagu_config::read_file(&self.shared.join("config")).unwrap_or_default();
        let is_new = String::from_utf8_lossy(&settings).contains("objectformat = sha256");
        if is_new { &digest::SHA256 } else { &digest::SHA1_FOR_LEGACY_USE_ONLY }
    }

    /// The id that git gives this content.
    pub(crate) fn id_of(&self, content: &[u8]) -> Vec<u8> {
        let mut hash = digest::Context::new(self.algorithm());
        hash.update(format!("blob {}\0", content.len()).as_bytes());
        hash.update(content);
        hash.finish().as_ref().into()
    }

    /// The loose object with this id, and the index of each pack that has it.
    pub(crate) fn files_with<'a>(&self, id: &'a [u8]) -> impl Iterator<Item = PathBuf> + use<'a> {
        let loose = self.shared.join("objects").join(hex(&id[..1])).join(hex(&id[1..]));
        let packs = fs::read_dir(self.shared.join("objects/pack")).into_iter().flatten().flatten().map(|it| it.path());
        let lists = |path: &PathBuf| path.extension().is_some_and(|it| it == "idx") && lists(path, id).unwrap_or(false);
        loose.is_file().then_some(loose).into_iter().chain(packs.filter(lists))
    }

    /// The id under which git holds what a file holds, if it does.
    pub fn copy_of(&self, mut file: File) -> io::Result<Option<String>> {
        let (mut hash, mut buffer) = (digest::Context::new(self.algorithm()), vec![0; 1 << 16]);
        hash.update(format!("blob {}\0", file.metadata()?.len()).as_bytes());
        while let size @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..size]);
        }
        let id = hash.finish();
        Ok(self.files_with(id.as_ref()).next().map(|_| hex(id.as_ref())))
    }

    /// Writes out the content with this id.
    pub fn fetch(&self, id: &str, into: File) -> io::Result<()> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_DIR", &self.own);
        git.args(["--no-replace-objects", "cat-file", "blob", "--end-of-options", id]).env("GIT_NO_LAZY_FETCH", "1");
        let status = git.current_dir("/").stdin(Stdio::null()).stdout(into).stderr(Stdio::null()).status()?;
        if status.success() { Ok(()) } else { Err(io::Error::other("git no longer holds its content")) }
    }
}

/// The real path that a small file of git's names.
fn leads_to(folder: &Path, name: &str, start: &[u8]) -> Option<PathBuf> {
    let file = folder.join(name);
    file.metadata().ok().filter(|found| found.is_file() && found.len() < MOST_LINK_BYTES)?;
    folder.join(OsStr::from_bytes(fs::read(file).ok()?.strip_prefix(start)?.trim_ascii_end())).canonicalize().ok()
}

/// A pack's index has, after a header, how many ids start with each byte or less, and then the sorted ids.
fn lists(pack_index: &Path, id: &[u8]) -> io::Result<bool> {
    const COUNTS_AT: u64 = 8;
    const IDS_AT: u64 = COUNTS_AT + 256 * 4;
    if !pack_index.is_file() {
        return Ok(false);
    }
    let (file, mut count, mut found) = (File::open(pack_index)?, [0; 4], vec![0; id.len()]);
    file.read_exact_at(&mut count, IDS_AT - 4)?;
    let (mut low, mut high) = (0, u64::from(u32::from_be_bytes(count)));
    while low < high {
        let middle = low.midpoint(high);
        file.read_exact_at(&mut found, IDS_AT + middle * id.len() as u64)?;
        match found[..].cmp(id) {
            std::cmp::Ordering::Equal => return Ok(true),
            std::cmp::Ordering::Less => low = middle + 1,
            std::cmp::Ordering::Greater => high = middle,
        }
    }
    Ok(false)
}
