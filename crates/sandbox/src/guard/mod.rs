//! The one judge of what a tool or a command does to the owner's files. It is asked before each change and before a
//! read that may be of a secret. It says yes or no, and tells the observers what was changed.

mod act;
mod copies;
mod ignored;
mod ledger;
mod names;
mod rules;
mod survey;
mod vetting;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

#[cfg(target_os = "linux")]
pub(crate) use self::names::is_within;
pub(crate) use self::{
    act::{Act, Instead, Verb, read_flag},
    ignored::{IGNORE_LIST, ignored_names},
    names::{Names, Screen},
};
use self::{
    copies::Copies,
    ledger::Fact,
    rules::{Protection, Rules},
    survey::Survey,
    vetting::Kept,
    writes::Writes,
};
use crate::{
    Loss, Observer, Refusal, Risk, Stamp, git,
    reach::{Access, Reach},
    workspace::refusal,
};

/// Of each kind. More irreversible ones become one, for the folder that holds them all.
const MOST_REFUSALS: usize = 20;
const MOST_NOTES: usize = 10;

enum No {
    Secret(PathBuf),
    /// A file of git's objects with a secret in it.
    Copy(PathBuf),
    /// One that git does as well without.
    Needless,
    /// Outside the workspace, in the rest of its repository.
    Beyond(PathBuf),
    Unless(PathBuf, Risk),
    Failed(io::Error),
}

/// For one command, or one call of a tool.
pub(crate) struct Guard {
    rules: Rules,
    writes: Writes,
    command: String,
    leave: Vec<Refusal>,
    /// With the sandbox off it refuses nothing, and hears of each call before the kernel makes it.
    only_watches: bool,
    /// The paths that the act under way changes, each with the one whose file moves there.
    under_way: Vec<(PathBuf, Option<PathBuf>)>,
    /// What was at the protected paths that git has changed. They are checked when the shell ends.
    on_trust: BTreeMap<PathBuf, Option<Kept>>,
    surveys: BTreeMap<PathBuf, Survey>,
    copies: Copies,
    has_shell_ended: bool,
    refused: BTreeSet<(Risk, PathBuf)>,
    notes: BTreeSet<String>,
}

impl Guard {
    pub fn for_tool(reach: Arc<Reach>, observers: Vec<Arc<dyn Observer>>) -> Self {
        Self { writes: Writes::new(observers, false), ..Self::for_command(reach, Vec::new(), "", &[], false) }
    }

    pub fn for_command(
        reach: Arc<Reach>,
        observers: Vec<Arc<dyn Observer>>,
        command: &str,
        leave: &[Refusal],
        only_watches: bool,
    ) -> Self {
        let real = |given: &Refusal| Refusal { path: reach.roots[0].join(&given.path), risk: given.risk };
        Self {
            command: command.into(),
            leave: leave.iter().map(real).collect(),
            rules: Rules::new(reach),
            writes: Writes::new(observers, true),
            only_watches,
            under_way: Vec::new(),
            on_trust: BTreeMap::new(),
            surveys: BTreeMap::new(),
            copies: Copies::default(),
            has_shell_ended: false,
            refused: BTreeSet::new(),
            notes: BTreeSet::new(),
        }
    }

    pub fn screen(&self) -> &Screen {
        &self.rules.screen
    }

    /// Judges an act. After a yes, the caller performs it and calls [`Self::end`]. The error does not name the path.
    pub fn begin(&mut self, act: &Act) -> io::Result<Instead> {
        self.writes.hear_closes();
        let stand_in = if self.only_watches { Ok(Instead::Nothing) } else { self.keep_copies(act) };
        let no = match stand_in.and_then(|stand_in| self.judge(act).map(|()| stand_in)) {
            Ok(stand_in) => return Ok(self.text_for(act).map_or(stand_in, Instead::Text)),
            Err(no) => no,
        };
        let (path, why) = match no {
            No::Unless(path, risk) => {
                self.refused.insert((risk, path));
                return Err(refusal(format!("{risk}. Only a command can change it, after the owner's yes")));
            }
            No::Secret(path) => (path, "it may hold keys, so the `hidden_paths` setting keeps it from tools".into()),
            No::Copy(path) => (path, "git keeps a copy of a secret there, which the owner stashed or staged".into()),
            No::Needless => return Err(refusal("it lists a copy of a secret")),
            No::Beyond(path) => (path, "it is outside the workspace, where only git works, on what it tracks".into()),
            No::Failed(error) => (act.path.clone(), error.to_string()),
        };
        self.note(format!("Refused: {}: {why}.", self.rules.name(&path).display()));
        Err(refusal(why))
    }

    /// Two files of git's read otherwise for a command.
    fn text_for(&mut self, act: &Act) -> Option<Vec<u8>> {
        let path = Some(&act.path).filter(|_| act.verb == Verb::Read)?;
        if act.by_git && names::is_ignore_list(path) {
            return self.ignore_list(&act.git_folder);
        }
        let is_settings = names::is_git_settings(path) && self.rules.in_git(path).is_some() && path.is_file();
        git::without_logins(&is_settings.then(|| fs::read(path).ok())??)
    }

    pub fn end(&mut self, act: &Act, is_done: bool) {
        for (path, source) in std::mem::take(&mut self.under_way) {
            if self.only_watches {
                self.writes.leave_open(&path);
            } else if is_done {
                match (act.verb, source) {
                    (Verb::Rename, Some(source)) => self.writes.moved(&source, &path),
                    (Verb::Rename | Verb::Remove, _) => self.writes.removed(&path),
                    (verb, _) => self.writes.done(&path, verb == Verb::Open),
                }
            }
        }
        if is_done
            && act.verb == Verb::Link
            && self.rules.in_git(&act.path).is_none()
            && !self.writes.has_made(&act.source)
        {
            let inode = Stamp::at(&act.path).map_or(0, |stamp| stamp.inode);
            self.rules.ledger.add_link(inode, [&act.source, &act.path]);
        }
    }

    fn judge(&mut self, act: &Act) -> Result<(), No> {
        let (path, source) = (act.path.as_path(), act.source.as_path());
        // Each path that changes, with the one whose file moves there.
        let changes = match act.verb {
            Verb::Read => return self.may_read(path),
            Verb::Rename if Stamp::at(path) == Stamp::at(source) => Vec::new(),
            Verb::Rename => {
                let moves = self.judge_rename(act)?;
                let gone: Vec<_> = moves.iter().map(|(from, _)| (from.clone(), None)).collect();
                moves.into_iter().map(|(from, to)| (to, Some(from))).chain(gone).collect()
            }
            Verb::Link => {
                self.may_read(source)?;
                // Through its second name, it could be changed unseen.
                self.rules.protection(source).map_or(Ok(()), |_| self.needs(source, Risk::Runs))?;
                self.may_change(act, path, Verb::Link, source.is_symlink())?;
                vec![(path.into(), None)]
            }
            verb => {
                self.may_change(act, path, verb, verb == Verb::Symlink)?;
                let names =
                    path.symlink_metadata().ok().filter(|it| it.is_file() && it.nlink() > 1 && verb != Verb::Remove);
                let is_same = |other: &PathBuf| other != path && Stamp::at(other) == Stamp::at(path);
                let others = names.map(|file| self.rules.ledger.links(file.ino())).unwrap_or_default();
                [path.into()].into_iter().chain(others.into_iter().filter(is_same)).map(|it| (it, None)).collect()
            }
        };
        // A file that moves to where no observer follows it needs a copy. New paths come first.
        let mut followed = BTreeSet::new();
        for (path, moved_from) in &changes {
            let in_git = self.rules.in_git(path).map(|(_, rest)| rest);
            let is_object = in_git.is_some_and(|rest| rest.iter().any(|part| part == "objects"));
            if is_object
                && matches!(act.verb, Verb::Open | Verb::Rename | Verb::Link)
                && path == &act.path
                && !is_draft(path)
            {
                self.rules.ledger.add(Fact::Object(path));
            }
            let is_public = in_git.is_none() && !self.is_secret(path);
            let loss = match act.verb {
                Verb::Touch | Verb::SetMode => Loss::Allowed,
                Verb::Rename if followed.contains(path) => Loss::OnlyMoves,
                _ if self.has_leave(path, Risk::Irreversible) => Loss::Allowed,
                _ => Loss::Forbidden,
            };
            if !self.writes.before(path, is_public, loss, &|| self.rules.is_listed(path)).map_err(No::Failed)? {
                return Err(No::Unless(path.clone(), Risk::Irreversible));
            }
            followed.extend(moved_from.as_ref().filter(|_| self.writes.is_noted(path)));
            if act.verb == Verb::Open || moved_from.as_ref().is_some_and(|from| self.writes.is_open(from)) {
                self.writes.watch(path, self.rules.is_hidden(path) || self.on_trust.contains_key(path));
            }
        }
        self.under_way.extend(changes);
        Ok(())
    }

    /// Gives each old and new path that is to be recorded. A folder takes all below it along.
    fn judge_rename(&mut self, act: &Act) -> Result<Vec<(PathBuf, PathBuf)>, No> {
        let (from, to) = (&act.source, &act.path);
        let mut moves = vec![(from.clone(), to.clone())];
        if from.is_symlink() || !from.is_dir() {
            self.may_change(act, from, Verb::Remove, false)?;
            return self.may_change(act, to, Verb::Rename, from.is_symlink()).map(|()| moves);
        }
        self.may_change(act, from, Verb::Remove, false)?;
        self.may_change(act, to, Verb::MakeFolder, false)?;
        let mut ahead = moves.clone();
        while let Some((old_folder, new_folder)) = ahead.pop() {
            for entry in fs::read_dir(&old_folder).map_err(No::Failed)?.flatten() {
                let (old, new) = (entry.path(), new_folder.join(entry.file_name()));
                let kind = entry.file_type().map_err(No::Failed)?;
                if kind.is_dir() {
                    ahead.push((old.clone(), new.clone()));
                } else if !self.only_watches && self.holds_copy(&old)? {
                    return Err(No::Copy(old));
                } else if self.is_secret(&old) {
                    // Undo could not move it back, and the owner's git might not ignore it there.
                    if !self.only_watches {
                        return Err(No::Secret(old));
                    }
                    continue;
                } else if self.screen().is_beyond(&old) || self.screen().is_beyond(&new) {
                    self.may_change(act, &old, Verb::Remove, false)?;
                }
                let enters_git =
                    kind.is_symlink() && self.rules.in_git(&new).is_some() && self.rules.in_git(&old).is_none();
                if enters_git || !kind.is_dir() && self.rules.protection(&old) != self.rules.protection(&new) {
                    let changed = if self.rules.protection(&old).is_some() { from } else { to };
                    self.needs(changed, Risk::Runs)?;
                }
                moves.push((old, new));
            }
        }
        Ok(moves)
    }

    fn may_read(&self, path: &Path) -> Result<(), No> {
        let is_for_git = || path.file_name().is_some_and(|name| name == ".gitignore" || name == ".gitattributes");
        match () {
            () if self.only_watches => Ok(()),
            () if self.is_secret(path) => Err(No::Secret(path.into())),
            () if self.screen().is_beyond(path)
                && path.symlink_metadata().is_ok_and(|found| !found.is_dir())
                && !(self.rules.in_git(path).is_some()
                    || self.rules.reach.permit(path, Access::Read).is_ok()
                    || is_for_git()
                    || self.writes.is_own(path)
                    || self.rules.is_tracked(path)
                    || self.rules.protection(path).is_some()) =>
            {
                Err(No::Beyond(path.into()))
            }
            () => Ok(()),
        }
    }

    fn may_change(&mut self, act: &Act, path: &Path, verb: Verb, is_link: bool) -> Result<(), No> {
        if self.only_watches {
            return Ok(());
        }
        self.may_read(path)?;
        let found = path.symlink_metadata().ok();
        let in_git = self.rules.in_git(path);
        if self.screen().is_beyond(path) && (!act.by_git || in_git.is_some_and(|(folder, _)| !folder.exists())) {
            return Err(No::Beyond(path.into()));
        }
        let is_folder = verb == Verb::MakeFolder || found.as_ref().is_some_and(fs::Metadata::is_dir);
        let is_owners = found.is_some() && !self.writes.has_made(path);
        if let Some((folder, rest)) = in_git.filter(|(folder, _)| folder.is_dir()) {
            // git tries out links with one of this target. Any other could lead git to settings that nobody guards.
            if is_link && (verb, act.source.as_path()) != (Verb::Symlink, Path::new("testing")) {
                return self.needs(path, Risk::Runs);
            }
            let loses_history = match verb {
                Verb::Remove => path.extension().is_none_or(|ending| ending != "lock"),
                Verb::Open | Verb::Write => rest.starts_with("objects"),
                _ => false,
            };
            let is_upkeep =
                || act.by_git && (act.verb != Verb::Remove || self.rules.is_kept_from(&act.git_folder, path));
            if loses_history && is_owners && !is_upkeep() {
                return self.needs(folder, Risk::Irreversible);
            }
            if verb == Verb::Remove
                && (act.by_git || !is_owners)
                && !rest.starts_with("hooks")
                && !rest.starts_with("config")
            {
                return Ok(());
            }
        }
        // pagu and many shells read it.
        let is_new_env =
            found.is_none() && path.ends_with(".env") && self.rules.is_hidden(path) && !self.rules.is_tracked(path);
        let protection = self.rules.protection(path).or(is_new_env.then_some(Protection::Runs));
        let is_at_top = || self.rules.authorities().iter().any(|it| Some(it.top.as_path()) == path.parent());
        match protection {
            _ if is_folder || verb == Verb::Touch => Ok(()),
            None => Ok(()),
            Some(Protection::GitIndex) => self.vet_index(act, verb),
            Some(Protection::GitSettings) if verb == Verb::Rename && !is_link => self.vet_settings(act),
            Some(_) if self.has_leave(path, Risk::Runs) || verb == Verb::Remove && !is_owners && !act.by_git => Ok(()),

            // `git init` tries out on this file whether the disk keeps modes.
            Some(Protection::GitSettings) if verb == Verb::SetMode && act.by_git => Ok(()),
            Some(Protection::GitLink) if is_at_top() => self.needs(path, Risk::Runs),
            Some(Protection::GitLink) if verb == Verb::Remove => Ok(()),
            Some(Protection::Runs | Protection::GitLink) if act.by_git && !self.has_shell_ended => self.trust_git(path),
            Some(_) => self.needs(path, Risk::Runs),
        }
    }

    fn is_secret(&self, path: &Path) -> bool {
        self.rules.is_hidden(path) && !self.writes.is_own(path) && self.rules.is_secret(path)
    }

    fn has_leave(&self, path: &Path, risk: Risk) -> bool {
        self.only_watches || self.leave.iter().any(|given| given.risk == risk && path.starts_with(&given.path))
    }

    fn needs(&self, path: &Path, risk: Risk) -> Result<(), No> {
        if self.has_leave(path, risk) { Ok(()) } else { Err(No::Unless(path.into(), risk)) }
    }

    pub fn note(&mut self, note: String) {
        if self.notes.len() < MOST_NOTES {
            self.notes.insert(note);
        }
    }

    /// Whether [`Self::settle`] has work.
    pub fn is_pending(&self) -> bool {
        self.writes.is_pending()
    }

    /// Tells the observers of files that have changed already.
    pub fn assume_changed(&mut self, paths: Vec<PathBuf>) {
        for path in paths {
            let _ = self.writes.before(
                &path,
                self.rules.in_git(&path).is_none() && !self.rules.is_secret(&path),
                Loss::Allowed,
                &|| self.rules.is_listed(&path),
            );
        }
    }

    /// How many bytes the command has added to the guarded folders.
    pub fn grown(&self) -> u64 {
        self.writes.grown()
    }

    /// Tells the observers of the files that are closed or, once all processes have ended, of all.
    pub fn settle(&mut self, has_ended: bool) {
        if has_ended {
            self.check_gits_work();
        }
        let settled = self.writes.settle(has_ended).unwrap_or_else(|error| {
            tracing::warn!("a command's changes may be beyond undo: {error}");
            self.note(format!("These changes may be beyond undo: {error}"));
            Vec::new()
        });
        for path in settled.iter().filter(|path| {
            self.rules.is_hidden(path)
                && self.writes.is_own(path)
                && !self.writes.is_as_found(path)
                && !self.only_watches
        }) {
            Stamp::at(path).into_iter().for_each(|stamp| self.rules.ledger.add(Fact::Open(path, stamp)));
        }
    }

    /// What was refused, and the notes for the model.
    pub fn report(&mut self, has_ended: bool) -> (Vec<Refusal>, Vec<String>) {
        self.has_shell_ended = true;
        self.check_gits_work();
        self.settle(has_ended);
        let mut refusals = Vec::new();
        for risk in [Risk::Runs, Risk::Irreversible] {
            let mut paths: Vec<_> =
                self.refused.iter().filter(|(it, _)| *it == risk).map(|(_, path)| path.as_path()).collect();
            if risk == Risk::Irreversible && paths.len() > MOST_REFUSALS {
                paths =
                    Vec::from_iter(paths[0].ancestors().find(|above| paths.iter().all(|path| path.starts_with(above))));
            }
            refusals.extend(
                paths.into_iter().take(MOST_REFUSALS).map(|path| Refusal { path: self.rules.name(path), risk }),
            );
        }
        (refusals, std::mem::take(&mut self.notes).into_iter().collect())
    }
}

/// git names an object only once it is written.
fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp_"))
}
