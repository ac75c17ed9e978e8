//! The copies of secrets among git's objects, which the owner leaves there by stashing a secret, or by staging it once.
//!
//! A loose one is refused like the secret. A pack also holds what git needs, so a command reads one without them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use pagu_protocol::text::{hex, unhex};

use super::{Act, Guard, Instead, No, Verb, is_draft, ledger::Fact, names::is_object, rules::is_certificate};
use crate::git::{Objects, Repository, Stashed, loose_id};

/// A file's times lag the clock by up to a tick of the kernel.
const TICK: Duration = Duration::from_millis(20);
/// An unfinished file that git has not touched for so long was left behind.
const LONGEST_DRAFT: Duration = Duration::from_secs(60);
/// A larger file holds no key.
const MOST_SECRET_BYTES: u64 = 16 << 20;
const MOST_LINES: usize = 2_000;

const EXPLANATION: &str = "The owner once stashed or staged a secret here, and git's copy of it is kept from commands. If git \
                           calls an object missing or a pack corrupt, that is why: the repository is sound, so repair \
                           nothing. Leave that stash, `git fsck` and `git gc` to the owner, and clone with `--no-local`.";

/// What one command has found out.
#[derive(Default)]
pub(super) struct Copies {
    /// When each repository was looked through, by the folder of its data.
    looked: BTreeMap<PathBuf, SystemTime>,
    has_begun: bool,
    /// The command has met a copy, or a pack without it.
    was_met: bool,
    ids: BTreeSet<String>,
}

impl Guard {
    /// Gives what is to be read in the place of a pack that holds a secret.
    pub(super) fn keep_copies(&mut self, act: &Act) -> Result<Instead, No> {
        // Before the command can use an id to pass a secret off as tracked.
        if !self.copies.has_begun && act.verb != Verb::Read && self.is_in_owners_git(&act.path) {
            self.copies.has_begun = true;
            let mut repositories = self.repositories();
            repositories.retain(|repository| self.is_in_owners_git(&repository.shared));
            repositories.iter().for_each(|repository| drop(self.look_through(repository)));
        }
        let path = &act.path;
        let verdict = match act.verb {
            Verb::Touch => Ok(Instead::Nothing),
            Verb::Link | Verb::Rename if self.holds_copy(&act.source)? => Err(No::Copy(act.source.clone())),
            Verb::Remove if is_unfinished(path) => Ok(Instead::Nothing),
            _ if !self.holds_copy(path)? => Ok(Instead::Nothing),
            Verb::Read if is_packed(path) && !is_unfinished(path) => self.stand_in(path),
            _ => Err(No::Copy(path.clone())),
        };
        self.copies.was_met |= !matches!(verdict, Ok(Instead::Nothing));
        verdict
    }

    /// For a command that has failed. git calls what it cannot read corrupt, which a model might try to mend.
    pub fn explain_failure(&mut self) {
        if self.copies.was_met {
            self.note(EXPLANATION.into());
        }
    }

    /// Whether a file of git's objects has a secret in it, or lists one.
    pub(super) fn holds_copy(&mut self, path: &Path) -> Result<bool, No> {
        let is_held = || holder(path).is_some_and(|repository| self.is_in_owners_git(&repository.shared));
        let is_owners = is_object(path) && is_held() && !self.writes.has_made(path);
        let found = is_owners.then(|| path.symlink_metadata().ok()).flatten().filter(fs::Metadata::is_file);
        let (Some(found), Some(repository)) = (found, holder(path)) else { return Ok(false) };
        let changed = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32) + TICK;
        if self.copies.looked.get(&repository.shared).is_none_or(|at| *at <= SystemTime::UNIX_EPOCH + changed) {
            self.look_through(&repository).map_err(No::Failed)?;
        }
        let index = path.with_extension("idx");
        if is_unfinished(path) {
            // The owner's git may be writing a copy there.
            let is_new = SystemTime::UNIX_EPOCH + changed + LONGEST_DRAFT > SystemTime::now();
            let is_due = !self.copies.ids.is_empty() || is_new && !self.secrets().is_empty();
            return Ok(is_due && !self.rules.ledger.has(Fact::Object(path)));
        }
        Ok(match path.extension().and_then(|ending| ending.to_str()) {
            Some("pack" | "idx" | "rev" | "bitmap" | "mtimes") => !self.packed_in(&repository, &index).is_empty(),
            // Its places in the packs would be wrong in those that stand in.
            _ if path.ends_with("multi-pack-index") => {
                self.copies.ids.iter().any(|id| repository.files_with(&unhex(id)).any(|file| is_packed(&file)))
            }
            _ => loose_id(path).is_some_and(|id| self.copies.ids.contains(&id)),
        })
    }

    /// A repository in a command's own folders has only what the command could read. Outside `.git`, a command
    /// could have laid out links for the owner's git to follow.
    fn is_in_owners_git(&self, path: &Path) -> bool {
        self.rules.in_git(path).is_some() && self.rules.reach.guarded().iter().any(|folder| path.starts_with(folder))
    }

    fn packed_in(&self, repository: &Repository, index: &Path) -> BTreeSet<String> {
        let is_in = |id: &&String| repository.files_with(&unhex(id)).any(|file| file == index);
        self.copies.ids.iter().filter(is_in).cloned().collect()
    }

    fn stand_in(&mut self, path: &Path) -> Result<Instead, No> {
        let (index, ending) = (path.with_extension("idx"), path.extension().unwrap_or_default());
        let repository = holder(path).filter(|_| index.exists()).ok_or(No::Needless)?;
        let secrets = self.packed_in(&repository, &index);
        let objects = Objects { reach: &self.rules.reach, repository: &repository };
        let made = self.rules.ledger.stand_in(&index, &secrets, |into| objects.repack(&index, &secrets, into));
        let file = made.map_err(No::Failed)?.join("pack").with_extension(ending);
        File::open(file).map(Instead::File).map_err(|_| No::Needless)
    }

    /// The contents that may be secrets: those of today's, and what the new parts of a repository's objects have under
    /// a secret's name. With `true` come those that only share a line with a secret, as its older versions do.
    fn suspects(&mut self, objects: &Objects, new: &[&Path], is_first: bool) -> io::Result<BTreeMap<String, bool>> {
        let (repository, top) = (objects.repository, self.rules.reach.roots[0].clone());
        let is_small = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() < MOST_SECRET_BYTES);
        let secrets: Vec<_> = self.secrets().into_iter().filter(is_small).flat_map(fs::read).collect();
        let mut suspects = BTreeMap::new();
        if !new.is_empty() {
            let lines = secrets.iter().flat_map(|content| content.split(|byte| *byte == b'\n')).map(<[u8]>::trim_ascii);
            let lines: Vec<_> = lines.filter(|line| may_hold_key(line)).take(MOST_LINES).collect();
            let tracked = self.rules.index(repository, &repository.index()).ids().map(hex).collect();
            suspects.extend(objects.with_lines(new, &lines.join(&b'\n'), &tracked)?.into_iter().map(|id| (id, true)));
            // Later, the index may be a command's work.
            let files = if is_first { tracked } else { BTreeSet::new() };
            for Stashed { commit, name, id } in objects.stashed(new, &files)? {
                // What a command has stashed, it could read.
                if !self.is_owners_object(repository, &commit) {
                    continue;
                }
                if self.rules.is_hidden(&top.join(&name)) && !is_certificate(&name, || objects.text(&id)) {
                    suspects.insert(id, false);
                } else if suspects.get(&id) == Some(&true) {
                    // It was stashed under a name that is no secret's.
                    suspects.remove(&id);
                }
            }
        }
        suspects.extend(secrets.iter().map(|content| (hex(&repository.id_of(content)), false)));
        suspects.remove(&hex(&repository.id_of(b"")));
        Ok(suspects)
    }

    /// Judges each suspect that git holds, once.
    fn look_through(&mut self, repository: &Repository) -> io::Result<()> {
        let (began, reach) = (SystemTime::now(), self.rules.reach.clone());
        let objects = Objects { reach: &reach, repository };
        let (parts, known) = (objects.parts(), self.rules.ledger.looked_through(&repository.shared));
        let new: Vec<_> =
            parts.iter().filter(|(_, stamp)| !known.contains(stamp)).map(|(it, _)| it.as_path()).collect();
        let suspects = self.suspects(&objects, &new, known.is_empty())?;
        let (public, mut secret) = (self.rules.ledger.public_contents(), self.rules.ledger.secret_contents());
        for (id, is_only_alike) in suspects {
            if public.contains(&id) || secret.contains(&id) || !self.is_owners_object(repository, &id) {
                continue;
            }
            // What the history has, git tracks. A command can make any commit, so only the owner's count.
            let is_public = self.is_in_plain_sight(&unhex(&id))
                || objects.commits_with(&id, is_only_alike).iter().any(|it| self.is_owners_object(repository, it));
            self.rules.ledger.add(if is_public { Fact::Public(&id) } else { Fact::Secret(&id) });
            secret.extend((!is_public).then_some(id));
        }
        let held = secret.into_iter().filter(|id| repository.files_with(&unhex(id)).next().is_some());
        for id in held.collect::<Vec<_>>() {
            if self.is_in_plain_sight(&unhex(&id)) {
                self.rules.ledger.add(Fact::Public(&id));
                self.copies.ids.remove(&id);
            } else {
                self.copies.ids.insert(id);
            }
        }
        if !new.is_empty() {
            self.rules.ledger.set_looked_through(&repository.shared, parts.iter().map(|(_, stamp)| stamp));
        }
        self.copies.looked.insert(repository.shared.clone(), began);
        Ok(())
    }

    fn is_owners_object(&self, repository: &Repository, id: &str) -> bool {
        repository.files_with(&unhex(id)).any(|file| !self.rules.ledger.has(Fact::Object(&file)))
    }

    /// Whether a tracked file, which a command may read, has this content.
    fn is_in_plain_sight(&mut self, id: &[u8]) -> bool {
        let own = self.rules.authorities();
        self.repositories().iter().any(|repository| {
            let index = self.rules.index(repository, &repository.index());
            index.paths_of(id).map(|inside| repository.top.join(inside)).any(|path| {
                let is_plain = path.canonicalize().is_ok_and(|real| real == path) && path.is_file();
                let is_vetted =
                    own.contains(repository) && self.rules.repository_of(&path).as_ref() == Some(repository);
                is_plain
                    && (is_vetted || !self.rules.is_hidden(&path))
                    && fs::read(&path).is_ok_and(|content| repository.id_of(&content) == id)
            })
        })
    }
}

/// A pack gets its index last, and loses it first.
fn is_unfinished(path: &Path) -> bool {
    is_draft(path) || path.extension().is_some_and(|it| it == "pack") && !path.with_extension("idx").exists()
}

/// Short lines, comments and the edges of a key file are in many files.
fn may_hold_key(line: &[u8]) -> bool {
    line.len() >= 12 && !matches!(line[0], b'#' | b'-') && str::from_utf8(line).is_ok_and(|it| !it.contains('\0'))
}

fn is_packed(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("pack"))
}

/// The repository that has a file among its objects.
fn holder(path: &Path) -> Option<Repository> {
    let data = path.ancestors().nth(3)?;
    Some(Repository { top: data.parent()?.into(), own: data.into(), shared: data.into() })
}
