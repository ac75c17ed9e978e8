//! Questions about a repository's objects, which the owner's git answers.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read, Seek, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use tempfile::{TempDir, tempfile};

use super::{Repository, padding, settings::git};
use crate::reach::Reach;

/// How the commit begins in which a stash keeps what git does not track.
const UNTRACKED: &str = "untracked files on ";
/// A stash's commits have a message of one line.
const MOST_STASH_COMMIT_BYTES: u64 = 2048;
const PATIENCE: Duration = Duration::from_secs(300);
const MOST_SEARCHED_BYTES: u64 = 1 << 20;
/// They must fit on a command line.
const IDS_AT_ONCE: usize = 2_000;

pub(crate) struct Stashed {
    pub commit: String,
    pub name: PathBuf,
    pub id: String,
}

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

    /// The files that the stashes in these parts have, and the commits beneath them have not. A stash that was popped
    /// or dropped is listed nowhere, so all objects are looked at but those that are known to be files.
    pub fn stashed(&self, parts: &[&Path], files: &BTreeSet<String>) -> io::Result<Vec<Stashed>> {
        let mut ids = parts.iter().map(|part| self.ids_in(part)).collect::<io::Result<Vec<_>>>()?.concat();
        ids.retain(|id| !files.contains(id));
        let small = self.small(&ids, "commit", MOST_STASH_COMMIT_BYTES)?.join("\n");
        let grep = format!("--grep=^({UNTRACKED}|index on |WIP on |On )(\\(no branch\\)|[^ ]+): ");
        let asked = ["rev-list", "--no-walk=unsorted", "--parents", "-E", &grep, "--stdin"];
        let (stashes, mut found) = (if small.is_empty() { small } else { self.ask(&asked, small)? }, Vec::new());
        for line in stashes.lines() {
            let mut pair: Vec<_> = line.split(' ').take(2).collect();
            let commit = pair[0];
            pair.reverse();
            let added = ["diff-tree", "-r", "-z", "--root", "--no-commit-id", "--diff-filter=A"];
            // git may have pruned a part of an old one.
            let listing = self.ask(&[&added[..], &pair].concat(), "").unwrap_or_default();
            for [about, name] in listing.split('\0').collect::<Vec<_>>().as_chunks().0 {
                let id = about.strip_prefix(":000000 100").and_then(|rest| rest.split(' ').nth(2));
                found.extend(id.map(|id| Stashed { commit: commit.into(), name: name.into(), id: id.into() }));
            }
        }
        Ok(found)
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
    /// A partial clone may lack what it takes to tell, and then there are none.
    pub fn commits_with(&self, id: &str, widely: bool) -> Vec<String> {
        let find = format!("--find-object={id}");
        let log = ["log", "--format=%H %s", "--no-renames", "--no-patch", &find];
        let history = ["--branches", "--tags", "--remotes", "--ignore-missing", "HEAD"];
        let more: &[&str] = if widely { &["--reflog", "-m"] } else { &[] };
        let listing = self.ask(&[&log[..], &history, more].concat(), "").unwrap_or_default();
        let commits = listing.lines().filter_map(|line| line.split_once(' '));
        commits.filter(|(_, subject)| !subject.starts_with(UNTRACKED)).map(|(id, _)| id.into()).collect()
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
            let asked = [&["pack-objects", "-q", "--local", "--delta-base-offset"], effort, &[&start]].concat();
            let name = self.ask(&asked, &kept)?;
            let made = |ending: &str| PathBuf::from(format!("{start}-{}.{ending}", name.trim()));
            if made("pack").metadata()?.len() <= size {
                let to = |ending: &str| into.join("pack").with_extension(ending);
                let padding = padding::pad(&made("pack"), size, &to("pack"))?;
                let index = padding::shift(fs::read(made("idx"))?, padding, name.trim().len() / 2);
                fs::write(to("idx"), index.ok_or(io::ErrorKind::FileTooLarge)?)?;
                made("rev").exists().then(|| fs::rename(made("rev"), to("rev"))).transpose()?;
                return fs::remove_file(made("pack")).and_then(|()| fs::remove_file(made("idx")));
            }
        }
        Err(io::Error::other("its other objects cannot be packed apart. `git gc` in your own shell may mend that"))
    }

    /// Those of a pack come in its own order, in which git reads them quickest.
    fn ids_in(&self, part: &Path) -> io::Result<Vec<String>> {
        if part.is_dir() {
            return Ok(entries(part).filter_map(|path| loose_id(&path)).collect());
        }
        let listing = self.ask(&["show-index"], fs::read(part)?)?;
        let placed = |line: &str| {
            let mut words = line.split(' ');
            Some((words.next()?.parse::<u64>().ok()?, words.next()?.to_owned()))
        };
        Ok(listing.lines().filter_map(placed).collect::<BTreeSet<_>>().into_iter().map(|(_, id)| id).collect())
    }

    fn ask(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> io::Result<String> {
        let (data, mut files) = (self.without_settings()?, [tempfile()?, tempfile()?, tempfile()?]);
        files[0].write_all(input.as_ref()).and_then(|()| files[0].rewind())?;
        let [given, said, complaint] = files.each_ref().map(File::try_clone);
        let mut git = git(self.reach);
        git.env("GIT_DIR", data.path()).arg("--no-replace-objects").args(arguments);
        let (mut git, began) = (git.stdin(given?).stdout(said?).stderr(complaint?).spawn()?, Instant::now());
        while git.try_wait()?.is_none() {
            // A named pipe among its files would hold it for ever.
            (began.elapsed() > PATIENCE).then(|| git.kill()).transpose()?;
            std::thread::sleep(Duration::from_micros(500) + began.elapsed() / 20);
        }
        let [_, said, complaint] = files.map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .map(|_| String::from_utf8_lossy(&bytes).into_owned())
        });
        match (git.wait()?.code(), complaint?.trim()) {
            // A search that finds nothing ends with 1.
            (Some(0), _) | (Some(1), "") => said,
            (_, complaint) => {
                // It may quote what it has read, so it is not for the model.
                tracing::debug!("git {}: {complaint}", arguments[0]);
                Err(io::Error::other("git could not look for secrets in it. The owner's `git fsck` may say why"))
            }
        }
    }

    /// This git runs outside the sandbox, and a command may have written the repository. So it is shown the objects and
    /// the names of commits, and nothing that could name a program.
    fn without_settings(&self) -> io::Result<TempDir> {
        let (Repository { own, shared, .. }, data) = (self.repository, tempfile::tempdir()?);
        for name in ["objects", "refs", "packed-refs", "reftable", "shallow"] {
            std::os::unix::fs::symlink(shared.join(name), data.path().join(name))?;
        }
        // git follows no link to these.
        fs::create_dir_all(data.path().join("logs/refs"))?;
        for (from, name) in [(own, "HEAD"), (own, "logs/HEAD"), (shared, "logs/refs/stash")] {
            pagu_config::read_file(&from.join(name)).map_or(Ok(()), |it| fs::write(data.path().join(name), it))?;
        }
        let hash = if self.repository.id_of(b"").len() == 20 { "sha1" } else { "sha256" };
        let refs = if shared.join("reftable").is_dir() { "refStorage = reftable" } else { "" };
        let core = "[core]\nrepositoryFormatVersion = 1\nbare = true\ncommitGraph = false";
        fs::write(data.path().join("config"), format!("{core}\n[extensions]\nobjectFormat = {hash}\n{refs}\n"))?;
        Ok(data)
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
