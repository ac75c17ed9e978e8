//! Letting git do its ordinary work on files that are otherwise protected.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use cap_std::{ambient_authority, fs::Dir};

use super::{Act, Guard, No, Verb, ledger::Fact, rules::Protection};
use crate::{
    Loss, Risk, Stamp,
    git::{Index, Repository, Settings, with_logins_of},
};

const MOST_KEPT_BYTES: u64 = 16 << 20;

/// A file or a link, as git would store it.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Kept {
    content: Vec<u8>,
    /// Absent for a link.
    mode: Option<u32>,
}

impl Kept {
    fn at(path: &Path) -> io::Result<Option<Self>> {
        Ok(Some(match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                Self { content: fs::read_link(path)?.into_os_string().into_encoded_bytes(), mode: None }
            }
            Ok(found) if found.is_file() && found.len() <= MOST_KEPT_BYTES => {
                Self { content: fs::read(path)?, mode: Some(found.permissions().mode()) }
            }
            Ok(found) if !found.is_dir() => return Err(io::ErrorKind::FileTooLarge.into()),
            _ => return Ok(None),
        }))
    }
}

impl Guard {
    /// git replaces its settings with a draft. That passes if it differs only in settings that name no program.
    pub(super) fn vet_settings(&mut self, act: &Act) -> Result<(), No> {
        let (old, mut verdict) = (fs::read(&act.path).unwrap_or_default(), Ok(()));
        // Under another name, the draft could be read with the logins in it.
        let is_gits = act.source == act.path.with_added_extension("lock");
        let is_submodule =
            self.rules.in_git(&act.path).is_some_and(|(_, rest)| rest.iter().any(|part| part == "modules"));
        let mend = |draft: Vec<u8>| {
            let whole = with_logins_of(&old, &draft);
            if !(is_gits || whole == draft)
                || !Settings::differ_harmlessly(&self.rules.reach, &old, &whole, is_submodule)
            {
                verdict = self.needs(&act.path, Risk::Runs);
            }
            if is_gits && verdict.is_ok() { whole } else { draft }
        };
        self.seal(&act.source, mend).map_err(No::Failed).and(verdict)
    }

    /// Likewise its index, which must not start to list a secret.
    pub(super) fn vet_index(&mut self, act: &Act, verb: Verb) -> Result<(), No> {
        let repository = self.rules.authorities().into_iter().find(|repository| repository.index() == act.path);
        let repository = match (verb, repository) {
            (Verb::Remove | Verb::SetMode, _) => return Ok(()),
            (Verb::Rename, Some(repository)) => repository,
            _ => return Err(No::Failed(io::Error::other("git's index can only be replaced as git does it"))),
        };
        let new = Index::parse(self.seal(&act.source, |draft| draft).map_err(No::Failed)?, &repository);
        let old = self.rules.index(&repository, &act.path);
        for (inside, id) in new.without(&old) {
            let path = repository.top.join(inside);
            if old.get(inside).is_none() {
                self.may_read(&path)?;
            }
            // An edit of the owner's that git takes in is still the owner's version.
            let is_guarded = path.ends_with(".env") || self.rules.protection(&path).is_some();
            let is_staged = || Kept::at(&path).is_ok_and(|it| it.is_some_and(|it| repository.id_of(&it.content) == id));
            if is_guarded && !(self.on_trust.contains_key(&path) && self.writes.is_own(&path)) && is_staged() {
                self.rules.ledger.add(Fact::Vouched(&path, id));
            }
        }
        // So that `git reset` can bring back one that leaves the index.
        let gone =
            old.without(&new).filter(|(inside, _)| new.get(inside).is_none()).map(|(it, _)| repository.top.join(it));
        for path in gone.filter(|path| self.rules.is_hidden(path)) {
            Stamp::at(&path).into_iter().for_each(|stamp| self.rules.ledger.add(Fact::Open(&path, stamp)));
        }
        Ok(())
    }

    /// Puts a copy in the draft's place, which the command cannot hold open and change after the check.
    fn seal(&self, draft: &Path, mend: impl FnOnce(Vec<u8>) -> Vec<u8>) -> io::Result<Vec<u8>> {
        let (folder, name) = beside(draft)?;
        let found = folder.symlink_metadata(name)?;
        if !found.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        let (mut content, mut file) = (Vec::new(), folder.open(name)?.into_std());
        file.read_to_end(&mut content)?;
        let (content, found) = (mend(content), file.metadata()?);
        let mut copy = tempfile::NamedTempFile::with_prefix_in(name, draft.parent().unwrap_or(draft))?;
        copy.write_all(&content)?;
        let file: &File = copy.as_file();
        // git compares this time with those of the files that the index lists.
        file.set_permissions(found.permissions()).and_then(|()| file.set_modified(found.modified()?))?;
        copy.persist(draft)?;
        Ok(content)
    }

    /// What git will write is not known before it has, and stopping it halfway would lose the owner's work.
    pub(super) fn trust_git(&mut self, path: &Path) -> Result<(), No> {
        // The owner may have saved it again since git last wrote it.
        if !(self.on_trust.contains_key(path) && self.writes.is_own(path)) {
            let kept = Kept::at(path).map_err(|_| No::Unless(path.into(), Risk::Runs))?;
            if let Some((kept, repository)) = kept.as_ref().zip(self.rules.repository_of(path)) {
                self.rules.ledger.add(Fact::Vouched(path, &repository.id_of(&kept.content)));
            }
            self.on_trust.insert(path.into(), kept);
        }
        Ok(())
    }

    /// Takes back what git wrote at a protected path, unless it is a version of the owner's.
    pub(super) fn check_gits_work(&mut self) {
        self.writes.hear_closes();
        let trusted = std::mem::take(&mut self.on_trust);
        for (path, old) in &trusted {
            let is_fine = match Kept::at(path) {
                Ok(None) => true,
                Ok(Some(new)) => {
                    old.as_ref().is_some_and(|old| old.content == new.content) || self.is_owners(path, &new)
                }
                Err(_) => false,
            };
            if is_fine || !self.writes.is_own(path) {
                continue;
            }
            let held = Kept::at(path).ok().flatten();
            let put_back = self.put(path, old.as_ref());
            if let Some(held) =
                held.and_then(|held| serde_json::to_vec(&(Stamp::at(path).map(|it| it.to_string()), held)).ok())
            {
                self.rules.ledger.hold(&self.command, path, &held);
            }
            self.refused.insert((Risk::Runs, path.clone()));
            let name = self.rules.name(path);
            self.note(match put_back {
                Ok(()) => {
                    format!(
                        "git wrote a version of {} that is not the owner's, which waits for their yes.",
                        name.display()
                    )
                }
                Err(error) => {
                    format!("The owner should look at {}, which could not be put back: {error}.", name.display())
                }
            });
        }
        // A process that lives on may hold one open.
        self.on_trust = trusted;
    }

    /// After a yes, puts in place what was taken back from git, unless the path has changed since. Gives whether that
    /// is all that the leave is for, so that the command need not run again.
    pub fn release_held(&mut self) -> bool {
        let paths: Vec<_> = self.leave.iter().map(|given| given.path.clone()).collect();
        let mut release = |path: &Path| {
            let held = self.rules.ledger.take_held(&self.command, path)?;
            let (stamp, held): (Option<String>, Kept) = serde_json::from_slice(&held).ok()?;
            (stamp == Stamp::at(path).map(|it| it.to_string())).then(|| self.put(path, Some(&held)).ok())?
        };
        !paths.is_empty() && paths.iter().filter(|path| release(path).is_some()).count() == paths.len()
    }

    fn put(&mut self, path: &Path, kept: Option<&Kept>) -> io::Result<()> {
        self.writes.before(path, self.rules.in_git(path).is_none(), Loss::Allowed, &|| self.rules.is_listed(path))?;
        let outcome = put(path, kept);
        self.writes.removed(path);
        self.writes.done(path, false);
        outcome
    }

    fn is_owners(&self, path: &Path, new: &Kept) -> bool {
        if self.rules.protection(path) == Some(Protection::GitLink) {
            return new.mode.is_some() && self.leads_to_guarded_data(path, &new.content);
        }
        self.rules.repository_of(path).is_some_and(|repository| {
            let (id, ledger) = (repository.id_of(&new.content), &self.rules.ledger);
            ledger.has(Fact::Vouched(path, &id)) || repository.files_with(&id).any(|it| !ledger.has(Fact::Object(&it)))
        })
    }

    /// As the links of a submodule and of a linked worktree do.
    fn leads_to_guarded_data(&self, path: &Path, content: &[u8]) -> bool {
        let target = match path.ends_with("commondir") {
            true => path
                .parent()
                .and_then(|folder| folder.join(OsStr::from_bytes(content.trim_ascii_end())).canonicalize().ok()),
            false => path.parent().and_then(Repository::at).map(|repository| repository.own),
        };
        target.is_some_and(|target| self.rules.protection(&target.join("config")) == Some(Protection::GitSettings))
    }
}

/// A handle on the folder of a real path, which a link that is swapped in meanwhile cannot lead out of.
fn beside(path: &Path) -> io::Result<(Dir, &OsStr)> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    let opened = Dir::open_ambient_dir(folder, ambient_authority())?;
    if folder.canonicalize()? == folder { Ok((opened, name)) } else { Err(io::Error::other("its folder has moved")) }
}

fn put(path: &Path, kept: Option<&Kept>) -> io::Result<()> {
    let (folder, name) = beside(path)?;
    folder
        .remove_file(name)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    match kept {
        None => Ok(()),
        Some(Kept { content, mode: None }) => folder.symlink_contents(OsStr::from_bytes(content), name),
        Some(Kept { content, mode: Some(mode) }) => {
            let mut file = folder.create(name)?.into_std();
            file.write_all(content).and_then(|()| file.set_permissions(fs::Permissions::from_mode(*mode)))
        }
    }
}
