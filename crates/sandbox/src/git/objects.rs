//! Questions about a repository's objects, which the owner's git answers.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Seek, Write},
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::{Repository, settings::git};
use crate::reach::Reach;

/// How the commit begins in which a stash keeps what git does not track.
const UNTRACKED: &str = "untracked files on ";
/// That commit has only a tree, two names and one line.
const MOST_UNTRACKED_COMMIT_BYTES: u64 = 2048;
const MOST_SEARCHED_BYTES: u64 = 1 << 20;
/// They must fit on a command line.
const IDS_AT_ONCE: usize = 2_000;

/// Ids are in hexadecimal.
pub(crate) struct Objects<'a> {
    pub reach: &'a Reach,
    pub repository: &'a Repository,
}

impl Objects<'_> {
    /// Each folder of loose objects and each pack's index, with a text that changes when it gains an object.
    pub fn parts(&self) -> Vec<(PathBuf, String)> {
        let folder = self.repository.shared.join("objects");
        let loose = entries(&folder).filter(|path| path.file_name().is_some_and(|name| name.len() == 2));
        let packs = entries(&folder.join("pack")).filter(|path| path.extension().is_some_and(|it| it == "idx"));
        let stamped = |path: PathBuf| {
            let found = path.symlink_metadata().ok().filter(|found| found.is_dir() || found.is_file())?;
            let stamp = format!("{} {} {path:?}", found.ctime(), found.ctime_nsec());
            Some((path, stamp))
        };
        loose.chain(packs).filter_map(stamped).collect()
    }

    /// The name and id of each file that was stashed untracked, by the stashes in these parts. A stash that was popped
    /// or dropped is listed nowhere, so all commits are looked at.
    pub fn stashed(&self, parts: &[&Path]) -> io::Result<Vec<(PathBuf, String)>> {
        let ids = parts.iter().map(|part| self.ids_in(part)).collect::<io::Result<Vec<_>>>()?.concat();
        let small = self.small(&ids, "commit", MOST_UNTRACKED_COMMIT_BYTES)?.join("\n");
        let asked = ["rev-list", "--no-walk=unsorted", "--max-parents=0", &format!("--grep=^{UNTRACKED}"), "--stdin"];
        let stashes = if small.is_empty() { small } else { self.ask(&asked, small)? };
        // git may have pruned a part of an old one.
        let listings = stashes.lines().filter_map(|commit| self.ask(&["ls-tree", "-r", "-z", commit], "").ok());
        let file = |entry: &str| {
            let (about, name) = entry.split_once('\t')?;
            Some((name.into(), about.strip_prefix("100")?.split_once(" blob ")?.1.into()))
        };
        Ok(listings.flat_map(|listing| listing.split('\0').filter_map(file).collect::<Vec<_>>()).collect())
    }

    /// The objects in these parts that have one of these lines, but for those that are known. What no commit has is
    /// loose, or in a pack with times.
    pub fn with_lines(&self, parts: &[&Path], lines: &[u8], known: &BTreeSet<String>) -> io::Result<Vec<String>> {
        let parts =
            parts.iter().filter(|part| !lines.is_empty() && (part.is_dir() || part.with_extension("mtimes").exists()));
        let mut ids = parts.map(|part| self.ids_in(part)).collect::<io::Result<Vec<_>>>()?.concat();
        ids.retain(|id| !known.contains(id));
        let (blobs, mut found) = (self.small(&ids, "blob", MOST_SEARCHED_BYTES)?, Vec::new());
        for blobs in blobs.chunks(IDS_AT_ONCE) {
            let asked = ["grep", "-l", "-F", "-f", "-"].into_iter().chain(blobs.iter().map(String::as_str));
            found.extend(self.ask(&asked.chain(["--"]).collect::<Vec<_>>(), lines)?.lines().map(String::from));
        }
        Ok(found)
    }

    fn small(&self, ids: &[String], kind: &str, most_bytes: u64) -> io::Result<Vec<String>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let (kinds, kind) =
            (self.ask(&["cat-file", "--batch-check", "--buffer"], ids.join("\n"))?, format!(" {kind} "));
        let sizes = kinds.lines().filter_map(|line| line.split_once(&kind));
        Ok(sizes.filter(|(_, size)| size.parse().is_ok_and(|it: u64| it <= most_bytes)).map(|it| it.0.into()).collect())
    }

    /// The commits that bring in or take out this content: in the history or, `widely`, also in stashes and reflogs.
    pub fn commits_with(&self, id: &str, widely: bool) -> io::Result<Vec<String>> {
        let find = format!("--find-object={id}");
        let history = ["log", "--format=%H %s", &find, "--branches", "--tags", "--remotes", "--ignore-missing", "HEAD"];
        let more: &[&str] = if widely { &["--reflog", "-m", "--no-patch"] } else { &[] };
        let listing = self.ask(&[&history, more].concat(), "")?;
        let commits = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(commits.filter(|(_, subject)| !subject.starts_with(UNTRACKED)).map(|(id, _)| id.into()).collect())
    }

    pub fn text(&self, id: &str) -> io::Result<String> {
        self.ask(&["cat-file", "blob", id], "")
    }

    /// Writes `pack.pack`, `pack.idx` and `pack.rev` in an empty folder: a pack's objects but for some.
    pub fn repack(&self, index: &Path, without: &BTreeSet<String>, into: &Path) -> io::Result<()> {
        let kept = self.ids_in(index)?.into_iter().filter(|id| !without.contains(id));
        let (kept, start): (String, _) = (kept.map(|id| id + "\n").collect(), into.join("new"));
        let (size, start) = (index.with_extension("pack").metadata()?.len(), start.to_string_lossy());
        // What was stored as a difference from a secret now takes more room, which packing harder makes up for.
        for effort in [&[][..], &["--no-reuse-object", "--compression=9", "--window=50"]] {
            let asked = [&["pack-objects", "-q", "--delta-base-offset"], effort, &[&start]].concat();
            let name = self.ask(&asked, &kept)?;
            let made = |ending: &str| PathBuf::from(format!("{start}-{}.{ending}", name.trim()));
            if made("pack").metadata()?.len() <= size {
                fs::set_permissions(made("pack"), fs::Permissions::from_mode(0o600))?;
                pad(&File::options().read(true).write(true).open(made("pack"))?, size, name.trim().len() / 2)?;
                let mut endings = ["pack", "idx", "rev"].into_iter().filter(|ending| made(ending).exists());
                return endings.try_for_each(|it| fs::rename(made(it), into.join(format!("pack.{it}"))));
            }
        }
        Err(io::Error::other("its other objects cannot be packed apart. `git gc` in your own shell may mend that"))
    }

    /// Those of a pack come in its own order, in which git reads them quickest.
    fn ids_in(&self, part: &Path) -> io::Result<Vec<String>> {
        if part.is_dir() {
            return Ok(entries(part).filter(|path| path.is_file()).filter_map(|path| loose_id(&path)).collect());
        }
        let listing = self.ask(&["show-index"], fs::read(part)?)?;
        let placed = |line: &str| {
            let mut words = line.split(' ');
            Some((words.next()?.parse::<u64>().ok()?, words.next()?.to_owned()))
        };
        Ok(listing.lines().filter_map(placed).collect::<BTreeSet<_>>().into_iter().map(|(_, id)| id).collect())
    }

    /// A command can write in a repository, so git is told to believe nothing there but the objects themselves.
    fn ask(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> io::Result<String> {
        let mut given = tempfile::tempfile()?;
        given.write_all(input.as_ref()).and_then(|()| given.rewind())?;
        let mut git = git(self.reach);
        git.env("GIT_DIR", &self.repository.own).env("GIT_GRAFT_FILE", "/dev/null").env("GIT_NO_LAZY_FETCH", "1");
        git.arg("--no-replace-objects");
        for setting in ["core.commitGraph=false", "protocol.allow=never", "log.showSignature=false"] {
            git.args(["-c", setting]);
        }
        let said = git.args(arguments).stdin(given).output()?;
        // A search that finds nothing ends with 1, and says nothing.
        match said.status.success() || said.status.code() == Some(1) && said.stderr.is_empty() {
            true => Ok(String::from_utf8_lossy(&said.stdout).into_owned()),
            false => Err(io::Error::other(format!("git says {:?}", String::from_utf8_lossy(&said.stderr).trim()))),
        }
    }
}

/// The id that a loose object's path spells.
pub(crate) fn loose_id(path: &Path) -> Option<String> {
    let id = [path.parent()?.file_name()?.to_str()?, path.file_name()?.to_str()?].concat();
    (matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// git takes a pack's size from its name, and looks for its checksum at that end.
fn pad(pack: &File, size: u64, checksum_bytes: usize) -> io::Result<()> {
    let mut checksum = vec![0; checksum_bytes];
    pack.read_exact_at(&mut checksum, pack.metadata()?.len() - checksum_bytes as u64)?;
    pack.write_all_at(&checksum, size - checksum_bytes as u64)
}
