//! Calls on files. A command's own Landlock lets it write only in its home and its temporary folder. All else that it
//! opens or changes is opened or changed here, after pagu's guard has agreed, and under the session's Landlock.

use std::{
    ffi::OsStr,
    fs,
    io::{self, Seek, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::FileTypeExt},
    },
    path::{Path, PathBuf},
};

use libc::*;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, Timespec, Timestamps};

use super::{
    Answer, Broker,
    caller::{Caller, Target, open_exactly},
    fail,
};
use crate::guard::{Act, Instead, Verb, is_within};

/// Each with the place of its flags.
#[rustfmt::skip]
pub(in crate::kernel::linux) const OPEN_CALLS: &[(c_long, u32)] = &[
    (SYS_openat, 2),
    #[cfg(target_arch = "x86_64")] (SYS_open, 1),
];

#[rustfmt::skip]
pub(in crate::kernel::linux) const FILE_CALLS: &[c_long] = &[
    SYS_mkdirat, SYS_mknodat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_truncate,
    SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat, RENAMEAT,
    #[cfg(target_arch = "x86_64")] SYS_creat,
    #[cfg(target_arch = "x86_64")] SYS_mkdir,
    #[cfg(target_arch = "x86_64")] SYS_mknod,
    #[cfg(target_arch = "x86_64")] SYS_unlink,
    #[cfg(target_arch = "x86_64")] SYS_rmdir,
    #[cfg(target_arch = "x86_64")] SYS_rename,
    #[cfg(target_arch = "x86_64")] SYS_link,
    #[cfg(target_arch = "x86_64")] SYS_symlink,
    #[cfg(target_arch = "x86_64")] SYS_chmod,
    #[cfg(target_arch = "x86_64")] SYS_chown,
    #[cfg(target_arch = "x86_64")] SYS_lchown,
];
/// libc does not name it for every ARM64 target.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
const HERE: u64 = AT_FDCWD as u64;
const NO_FOLLOW: u64 = AT_SYMLINK_NOFOLLOW as u64;
/// The rest are ignored by `open`, and refused by `openat2`.
#[rustfmt::skip]
const OPEN_FLAGS: c_int = O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC | O_DIRECT
    | O_TMPFILE | O_NOFOLLOW | O_NOATIME;

enum Attribute {
    Mode(u64),
    Owner(u64, u64),
    /// The address of two times, or 0 for now.
    Times(u64),
    Size(u64),
}

impl Broker {
    #[allow(non_upper_case_globals)]
    pub(super) fn file_call(&self, caller: Caller, call: c_long, arguments: [u64; 6]) -> io::Result<Answer> {
        let [a, b, c, d, e, _] = arguments;
        let name = |folder, path| self.locate(caller, folder, &caller.text(path)?, false)?.path();
        // Where the name must be new, a link counts as taken, though a slash follows it.
        let is_link = |folder, path| {
            let bare: PathBuf = caller.text(path)?.components().collect();
            io::Result::Ok(self.locate(caller, folder, &bare, false)?.path()?.is_symlink())
        };
        let new_name = |folder, path| match name(folder, path) {
            Err(_) if is_link(folder, path).unwrap_or(false) => fail(EEXIST),
            named => named,
        };
        let file = |folder, path, flags: u64| match caller.text(path)? {
            path if path.as_os_str().is_empty() && flags & AT_EMPTY_PATH as u64 != 0 => caller.descriptor(folder),
            path => self.locate(caller, folder, &path, flags & NO_FOLLOW == 0 || ends_in_slash(&path)),
        };
        // Only a folder can be made by a name that ends in a slash.
        let file_name = |folder, path| match new_name(folder, path)? {
            real if ends_in_slash(&caller.text(path)?) => vacant(&real).and(fail(ENOENT)),
            real => Ok(real),
        };
        let rename = |flags| {
            let from = name(a, not_dots(caller, b)?)?;
            let is_folder = from.symlink_metadata()?.is_dir();
            match if flags & RENAME_NOREPLACE == 0 { name(c, d) } else { new_name(c, d) }? {
                to if flags & RENAME_NOREPLACE != 0 && vacant(&to).is_err() => fail(EEXIST),
                _ if !is_folder && ends_in_slash(&caller.text(d)?) => fail(ENOTDIR),
                to => not_dots(caller, d).and_then(|_| self.rename(caller, from, to, flags)),
            }
        };
        let set = |target, attribute| self.set(caller, target, attribute);
        match call {
            SYS_openat => self.open(caller, a, b, c as c_int, d),
            SYS_mkdirat => self.make(caller, new_name(a, b)?, c & 0o7777 | u64::from(S_IFDIR)),
            SYS_mknodat => self.make(caller, file_name(a, b)?, c),
            SYS_symlinkat => self.symlink(caller, caller.text(a)?, file_name(b, c)?),
            SYS_unlinkat => self.remove(caller, name(a, not_dots(caller, b)?)?, c as c_int & AT_REMOVEDIR != 0),
            RENAMEAT => rename(0),
            SYS_renameat2 => rename(e as u32),
            SYS_linkat => {
                let follow = if e & AT_SYMLINK_FOLLOW as u64 == 0 { NO_FOLLOW } else { 0 };
                self.link(caller, file(a, b, e | follow)?, file_name(c, d)?)
            }
            SYS_truncate => set(file(HERE, a, 0)?, Attribute::Size(b)),
            SYS_fchmod => set(caller.descriptor(a)?, Attribute::Mode(b)),
            SYS_fchmodat => set(file(a, b, 0)?, Attribute::Mode(c)),
            SYS_fchown => set(caller.descriptor(a)?, Attribute::Owner(b, c)),
            SYS_fchownat => set(file(a, b, e)?, Attribute::Owner(c, d)),
            SYS_utimensat if b == 0 => set(caller.descriptor(a)?, Attribute::Times(c)),
            SYS_utimensat => set(file(a, b, d)?, Attribute::Times(c)),
            _ => {
                let (call, arguments) = as_newer_call(call, arguments)?;
                self.file_call(caller, call, arguments)
            }
        }
    }

    pub(super) fn locate(&self, caller: Caller, folder: u64, path: &Path, follow: bool) -> io::Result<Target> {
        let target = caller.resolve(folder, path, follow)?;
        let (Target::Path(path), Some(walls)) = (&target, &self.walls) else { return Ok(target) };
        let mut stand_ins = walls.stand_ins.iter().filter(|(asked, _)| is_within(path, asked));
        let Some((asked, given)) = stand_ins.next().filter(|_| !walls.is_granted_below_shm(path)) else {
            return Ok(target);
        };
        Ok(Target::Path(given.iter().chain(path.iter().skip(asked.iter().count())).collect()))
    }

    fn open(&self, caller: Caller, folder: u64, path: u64, asked: c_int, mode: u64) -> io::Result<Answer> {
        let has = |flag: c_int| asked & flag == flag;
        let flags = OFlags::from_bits_retain((asked & OPEN_FLAGS | O_NOCTTY) as u32);
        let (follow, closes) = (!has(O_NOFOLLOW) && !has(O_CREAT | O_EXCL), has(O_CLOEXEC));
        let written = caller.text(path)?;
        if has(O_CREAT) && ends_in_slash(&written) {
            return fail(EISDIR);
        }
        let path = match self.locate(caller, folder, &written, follow || ends_in_slash(&written))? {
            Target::Nameless(_) if self.walls.is_none() => return Ok(Answer::Proceed),
            Target::Path(path) => self.reachable(caller, path)?,
            Target::Nameless(entry) => {
                let (file, called) = hold(&self.reachable(caller, entry)?)?;
                // What was deleted anywhere else may have been a secret.
                if !is_in_memory(&called)
                    && !self.walls.iter().any(|walls| walls.own().any(|it| called.starts_with(it)))
                {
                    return fail(ENOENT);
                }
                let open =
                    move || rustix::fs::open(format!("/proc/self/fd/{}", file.as_raw_fd()), flags, Mode::empty());
                return Ok(Answer::Later(Box::new(move || Ok(Answer::Give(open()?, closes)))));
            }
        };
        let mode = if has(O_CREAT) || has(O_TMPFILE) { caller.masked(mode)? } else { Mode::empty() };
        let kind = path.symlink_metadata().map(|found| found.file_type());
        let open = |path: &Path| open_exactly(path, flags, mode).map(|file| Answer::Give(file, closes));
        let (is_writing, is_guarded) = (asked & O_ACCMODE != O_RDONLY, self.is_guarded(&path));
        let verb = match kind {
            Ok(_) if has(O_CREAT | O_EXCL) => return fail(EEXIST),
            Err(error) if !has(O_CREAT) => return Err(error),
            Ok(kind) if kind.is_fifo() && self.walls.is_some() => {
                let open = move || open_exactly(&path, flags, mode).map(|file| Answer::Give(file, closes));
                return Ok(Answer::Later(Box::new(open)));
            }
            // A file with no name could be given one unseen.
            _ if has(O_TMPFILE) && is_guarded => return fail(EOPNOTSUPP),
            Ok(kind) if !kind.is_file() => Verb::Read,
            _ if is_writing && is_guarded => Verb::Open,
            _ if (has(O_TRUNC) || kind.is_err()) && is_guarded => Verb::Write,
            _ => Verb::Read,
        };
        match verb {
            Verb::Read if self.walls.is_none() => Ok(Answer::Proceed),
            Verb::Read if !self.brief.screen.covers(&path) => open(&path),
            verb => self.with_consent(caller, verb, &path, Path::new(""), |instead| match (open(&path)?, instead) {
                (_, Instead::File(file)) => Ok(Answer::Give(file.into(), closes)),
                (Answer::Give(real, _), Instead::Text(text)) => {
                    let mut shown =
                        fs::File::from(rustix::fs::memfd_create("settings", rustix::fs::MemfdFlags::CLOEXEC)?);
                    // git gives a new version of the file the mode of the one that it read.
                    shown.set_permissions(fs::File::from(real).metadata()?.permissions())?;
                    shown.write_all(&text).and_then(|()| shown.rewind())?;
                    Ok(Answer::Give(shown.into(), closes))
                }
                (real, _) => Ok(real),
            }),
        }
    }

    /// The supervisor can open more in `/proc` and `/dev` than its command may.
    fn reachable(&self, caller: Caller, path: PathBuf) -> io::Result<PathBuf> {
        let bytes = path.as_os_str().as_bytes();
        let number = |rest: &[u8]| str::from_utf8(rest.split(|byte| *byte == b'/').next()?).ok()?.parse::<i32>().ok();
        let terminal = || self.family.terminal(caller.0.cast_signed());
        if let Some(process) = bytes.strip_prefix(b"/proc/").and_then(number) {
            // `ps` looks at all, and only commands are there.
            return match self.family.has(process) {
                Some(true) => Ok(path),
                Some(false) => fail(EACCES),
                None => fail(ENOENT),
            };
        }
        let has_own_terminals = self.walls.as_ref().is_some_and(|walls| walls.namespaces);
        match bytes.strip_prefix(b"/dev/pts/").and_then(number) {
            Some(asked) if !has_own_terminals && terminal() != Some(asked) => fail(EACCES),
            _ if bytes == b"/dev/tty" => {
                terminal().map_or_else(|| fail(ENXIO), |own| Ok(format!("/dev/pts/{own}").into()))
            }
            _ => Ok(path),
        }
    }

    fn make(&self, caller: Caller, path: PathBuf, mode: u64) -> io::Result<Answer> {
        vacant(&path)?;
        let (kind, mode) = (mode as u32 & S_IFMT, caller.masked(mode)?);
        let verb = if kind == S_IFDIR { Verb::MakeFolder } else { Verb::Write };
        self.change(caller, verb, &path, Path::new(""), |folder, name| match kind {
            S_IFDIR => rustix::fs::mkdirat(folder, name, mode),
            0 => rustix::fs::mknodat(folder, name, FileType::RegularFile, mode, 0),
            _ => rustix::fs::mknodat(folder, name, FileType::from_raw_mode(kind), mode, 0),
        })
    }

    fn symlink(&self, caller: Caller, target: PathBuf, path: PathBuf) -> io::Result<Answer> {
        vacant(&path)?;
        self.change(caller, Verb::Symlink, &path, &target, |folder, name| rustix::fs::symlinkat(&target, folder, name))
    }

    fn remove(&self, caller: Caller, path: PathBuf, is_folder: bool) -> io::Result<Answer> {
        if path.symlink_metadata()?.is_dir() != is_folder {
            return fail(if is_folder { ENOTDIR } else { EISDIR });
        }
        let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        self.change(caller, Verb::Remove, &path, Path::new(""), |folder, name| {
            rustix::fs::unlinkat(folder, name, flags)
        })
    }

    fn rename(&self, caller: Caller, from: PathBuf, to: PathBuf, flags: u32) -> io::Result<Answer> {
        if flags & !RENAME_NOREPLACE != 0 && self.is_guarded(&to) {
            return fail(EINVAL);
        }
        let (old_folder, old_name) = self.same_side(&from, &to)?;
        self.change(caller, Verb::Rename, &to, &from, |folder, name| {
            rustix::fs::renameat_with(old_folder, old_name, folder, name, RenameFlags::from_bits_retain(flags))
        })
    }

    fn link(&self, caller: Caller, from: Target, to: PathBuf) -> io::Result<Answer> {
        let Target::Path(from) = from else {
            return if self.is_guarded(&to) { fail(EXDEV) } else { Ok(Answer::Proceed) };
        };
        from.symlink_metadata().and(vacant(&to))?;
        let (old_folder, old_name) = self.same_side(&from, &to)?;
        self.change(caller, Verb::Link, &to, &from, |folder, name| {
            rustix::fs::linkat(old_folder, old_name, folder, name, AtFlags::empty())
        })
    }

    /// A file enters or leaves the workspace as a copy, as it would another disk, so that the guard sees it written.
    fn same_side<'a>(&self, from: &'a Path, to: &Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        if self.walls.is_some() && self.is_guarded(from) != self.is_guarded(to) { fail(EXDEV) } else { beside(from) }
    }

    fn set(&self, caller: Caller, target: Target, attribute: Attribute) -> io::Result<Answer> {
        let (file, path) = match target {
            Target::Path(path) => (open_exactly(&path, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())?, path),
            Target::Nameless(entry) => hold(&self.reachable(caller, entry)?)?,
        };
        if !is_in_memory(&path) && self.walls.as_ref().is_some_and(|walls| !walls.is_writable(&path)) {
            return fail(EPERM);
        }
        let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
        let verb = match attribute {
            Attribute::Size(_) => Verb::Write,
            Attribute::Mode(_) => Verb::SetMode,
            Attribute::Owner(..) | Attribute::Times(_) => Verb::Touch,
        };
        let act = || {
            match attribute {
                Attribute::Mode(mode) => rustix::fs::chmod(handle, Mode::from_bits_truncate(mode as u32))?,
                Attribute::Owner(user, group) => {
                    std::os::unix::fs::chown(handle, Some(user as u32), Some(group as u32))?
                }
                Attribute::Times(at) => rustix::fs::utimensat(CWD, handle, &times(caller, at)?, AtFlags::empty())?,
                Attribute::Size(size) if self.brief.limits.file_bytes.is_some_and(|most| size > most) => fail(EFBIG)?,
                Attribute::Size(size) => rustix::fs::ftruncate(
                    rustix::fs::open(handle, OFlags::WRONLY | OFlags::NONBLOCK, Mode::empty())?,
                    size,
                )?,
            }
            Ok(Answer::Done)
        };
        match self.is_guarded(&path) {
            true => self.with_consent(caller, verb, &path, Path::new(""), |_| act()),
            false if self.walls.is_none() => Ok(Answer::Proceed),
            false => act(),
        }
    }

    /// Changes a name in its folder.
    fn change(
        &self,
        caller: Caller,
        verb: Verb,
        path: &Path,
        source: &Path,
        act: impl FnOnce(OwnedFd, &OsStr) -> rustix::io::Result<()>,
    ) -> io::Result<Answer> {
        let (folder, name) = beside(path)?;
        let act = || Ok(act(folder, name).map(|()| Answer::Done)?);
        if self.is_guarded(path) || verb == Verb::Rename && self.is_guarded(source) {
            self.with_consent(caller, verb, path, source, |_| act())
        } else if self.walls.is_some() {
            act()
        } else {
            Ok(Answer::Proceed)
        }
    }

    fn with_consent(
        &self,
        caller: Caller,
        verb: Verb,
        path: &Path,
        source: &Path,
        act: impl FnOnce(Instead) -> io::Result<Answer>,
    ) -> io::Result<Answer> {
        let is_installed = |program: &PathBuf| self.walls.as_ref().is_none_or(|walls| !walls.is_writable(program));
        let is_git = |name: &OsStr| name == "git" || name.as_bytes().starts_with(b"git-");
        let by_git = caller.program().ok().filter(is_installed).is_some_and(|it| it.file_name().is_some_and(is_git));
        let git_folder =
            by_git.then(|| caller.descriptor(HERE).and_then(Target::path).ok()).flatten().unwrap_or_default();
        let asked = Act { verb, path: path.into(), source: source.into(), by_git, git_folder };
        asked.perform(&self.guard, |instead| if self.walls.is_some() { act(instead) } else { Ok(Answer::Proceed) })
    }

    fn is_guarded(&self, path: &Path) -> bool {
        self.brief.guarded.iter().any(|folder| is_within(path, folder))
    }
}

/// A handle on a file with no name, and what the kernel calls it. The caller could swap its own descriptor.
fn hold(entry: &Path) -> io::Result<(OwnedFd, PathBuf)> {
    let file = rustix::fs::open(entry, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    match Caller(std::process::id()).descriptor(file.as_raw_fd() as u64)? {
        Target::Nameless(called) => Ok((file, fs::read_link(called)?)),
        Target::Path(_) => fail(EPERM),
    }
}

/// Whether a file with no name never had one on a disk.
fn is_in_memory(called: &Path) -> bool {
    called.is_relative()
        || called.parent() == Some(Path::new("/")) && called.as_os_str().as_bytes().starts_with(b"/memfd:")
}

/// The folder that holds a path, and its name there.
fn beside(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    let Some((folder, name)) = path.parent().zip(path.file_name()) else { return fail(EBUSY) };
    Ok((open_exactly(folder, OFlags::PATH | OFlags::DIRECTORY, Mode::empty())?, name))
}

fn ends_in_slash(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
}

/// A call that would fail anyway is not worth a question.
fn vacant(path: &Path) -> io::Result<()> {
    if fs::symlink_metadata(path).is_ok() { fail(EEXIST) } else { Ok(()) }
}

/// The kernel neither removes nor renames a folder by the name `.` or `..`.
fn not_dots(caller: Caller, address: u64) -> io::Result<u64> {
    let path = caller.text(address)?;
    let last = path.as_os_str().as_bytes().rsplit(|byte| *byte == b'/').find(|part| !part.is_empty());
    if matches!(last, Some(b"." | b"..")) { fail(EINVAL) } else { Ok(address) }
}

fn times(caller: Caller, address: u64) -> io::Result<Timestamps> {
    let mut words = [0, UTIME_NOW, 0, UTIME_NOW].map(i64::to_ne_bytes);
    if address != 0 {
        caller.read(address, words.as_flattened_mut())?;
    }
    let time =
        |at: usize| Timespec { tv_sec: i64::from_ne_bytes(words[at]), tv_nsec: i64::from_ne_bytes(words[at + 1]) };
    Ok(Timestamps { last_access: time(0), last_modification: time(2) })
}

#[allow(non_upper_case_globals, unused_variables, unreachable_code)]
fn as_newer_call(call: c_long, [a, b, c, ..]: [u64; 6]) -> io::Result<(c_long, [u64; 6])> {
    #[cfg(target_arch = "x86_64")]
    return Ok(match call {
        SYS_open => (SYS_openat, [HERE, a, b, c, 0, 0]),
        SYS_creat => (SYS_openat, [HERE, a, (O_CREAT | O_WRONLY | O_TRUNC) as u64, b, 0, 0]),
        SYS_mkdir => (SYS_mkdirat, [HERE, a, b, 0, 0, 0]),
        SYS_mknod => (SYS_mknodat, [HERE, a, b, c, 0, 0]),
        SYS_unlink => (SYS_unlinkat, [HERE, a, 0, 0, 0, 0]),
        SYS_rmdir => (SYS_unlinkat, [HERE, a, AT_REMOVEDIR as u64, 0, 0, 0]),
        SYS_rename => (RENAMEAT, [HERE, a, HERE, b, 0, 0]),
        SYS_link => (SYS_linkat, [HERE, a, HERE, b, 0, 0]),
        SYS_symlink => (SYS_symlinkat, [a, HERE, b, 0, 0, 0]),
        SYS_chmod => (SYS_fchmodat, [HERE, a, b, 0, 0, 0]),
        SYS_chown => (SYS_fchownat, [HERE, a, b, c, 0, 0]),
        SYS_lchown => (SYS_fchownat, [HERE, a, b, c, NO_FOLLOW, 0]),
        _ => return fail(ENOSYS),
    });
    fail(ENOSYS)
}
