//! The thread that made a call: its memory, and where its paths lead.

use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::{
        fd::OwnedFd,
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Path, PathBuf},
};

use libc::*;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::{checked, fail};
use crate::reach::MAX_LINKS;

const PAGE: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) struct Caller(pub u32);

/// Where a path leads.
pub(super) enum Target {
    /// Absolute, with no link on the way. It need not exist.
    Path(PathBuf),
    /// A descriptor's entry in `/proc`, for a pipe or a deleted file.
    Nameless(PathBuf),
}

impl Target {
    pub fn path(self) -> io::Result<PathBuf> {
        match self {
            Self::Path(path) => Ok(path),
            Self::Nameless(_) => fail(ENOENT),
        }
    }
}

/// Opens a judged path. A link that was swapped in since the judgement makes it fail.
pub(super) fn open_exactly(path: &Path, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
    Ok(openat2(CWD, path, flags | OFlags::CLOEXEC, mode, ResolveFlags::NO_SYMLINKS)?)
}

impl Caller {
    /// Reads as far as the caller's memory goes.
    pub fn read(self, address: u64, into: &mut [u8]) -> io::Result<usize> {
        let first = into.len().min((PAGE - address % PAGE) as usize);
        let part = |start: u64, iov_len| iovec { iov_base: start as *mut c_void, iov_len };
        let theirs = [part(address, first), part(address.wrapping_add(first as u64), into.len() - first)];
        let ours = iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        // SAFETY: the only memory of this process that the call touches is `into`.
        checked(unsafe { process_vm_readv(self.0 as i32, &ours, 1, theirs.as_ptr(), 2, 0) } as c_long)
            .map(|size| size as usize)
    }

    pub fn text(self, address: u64) -> io::Result<PathBuf> {
        // Most paths are short.
        for size in [256, PATH_MAX as usize] {
            let mut bytes = vec![0; size];
            let size = self.read(address, &mut bytes)?;
            if let Ok(text) = std::ffi::CStr::from_bytes_until_nul(&bytes[..size]) {
                return Ok(OsStr::from_bytes(text.to_bytes()).into());
            }
        }
        fail(ENAMETOOLONG)
    }

    /// A number from one of its files in `/proc`.
    pub fn fact(self, file: &str, key: &str, radix: u32) -> io::Result<u32> {
        let text = fs::read(format!("/proc/{}/{file}", self.0))?;
        let text = String::from_utf8_lossy(&text);
        let value = text.lines().find_map(|line| u32::from_str_radix(line.strip_prefix(key)?.trim(), radix).ok());
        value.map_or_else(|| fail(ESRCH), Ok)
    }

    pub fn masked(self, mode: u64) -> io::Result<Mode> {
        Ok(Mode::from_bits_truncate(mode as u32 & 0o7777 & !self.fact("status", "Umask:", 8)?))
    }

    pub fn program(self) -> io::Result<PathBuf> {
        fs::read_link(format!("/proc/{}/exe", self.0))
    }

    pub fn descriptor(self, number: u64) -> io::Result<Target> {
        let name = if number as i32 == AT_FDCWD { "cwd".into() } else { format!("fd/{}", number as i32) };
        let entry = PathBuf::from(format!("/proc/{}/{name}", self.0));
        let called = fs::read_link(&entry).or_else(|_| fail(EBADF))?;
        Ok(if is_nameless(&called) { Target::Nameless(entry) } else { Target::Path(called) })
    }

    /// Where `path` leads from the caller's descriptor `folder`. With `follow`, also through a last link.
    pub fn resolve(self, folder: u64, path: &Path, follow: bool) -> io::Result<Target> {
        let written = path.as_os_str().as_bytes();
        if written.is_empty() {
            return fail(ENOENT);
        }
        let start = if path.is_absolute() { "/".into() } else { self.descriptor(folder)?.path()? };
        let wants_folder = written.ends_with(b"/") || written.ends_with(b"/.");
        let (mut real, mut ahead) = (start.into_os_string().into_vec(), parts(written));
        let whole = [&real[..], b"/", written].concat();
        let last = if follow { OFlags::empty() } else { OFlags::NOFOLLOW };
        let is_plain = match open_exactly(Path::new(OsStr::from_bytes(&whole)), OFlags::PATH | last, Mode::empty()) {
            Ok(_) => true,
            Err(error) if error.raw_os_error() == Some(ELOOP) => false,
            Err(error) if error.raw_os_error() == Some(ENOENT) && !ahead.iter().any(|part| part == b"..") => true,
            Err(error) if error.raw_os_error() == Some(ENOENT) => false,
            Err(error) => return Err(error),
        };
        let mut links = 0;
        real.truncate(if real == b"/" { 0 } else { real.len() });
        while let Some(part) = ahead.pop() {
            if part == b".." {
                real.truncate(real.iter().rposition(|byte| *byte == b'/').unwrap_or_default());
                continue;
            }
            let above = real.len();
            real.push(b'/');
            real.extend(part);
            if is_plain || ahead.is_empty() && !follow && !wants_folder {
                continue;
            }
            let target = match self.link(&real) {
                Ok(target) => target,
                Err(error) if error.raw_os_error() == Some(EINVAL) || ahead.is_empty() => continue,
                Err(error) => return Err(error),
            };
            // `rm -r link/` must not remove what the link leads to.
            if ahead.is_empty() && !follow {
                return fail(ENOTDIR);
            }
            let is_descriptor = real.starts_with(b"/proc/") && real[..above].ends_with(b"/fd");
            if ahead.is_empty() && is_descriptor && is_nameless(&target) {
                return Ok(Target::Nameless(OsString::from_vec(real).into()));
            }
            links += 1;
            if links > MAX_LINKS {
                return fail(ELOOP);
            }
            real.truncate(if target.is_absolute() { 0 } else { above });
            ahead.extend(parts(target.as_os_str().as_bytes()));
        }
        let real = PathBuf::from(if real.is_empty() { "/".into() } else { OsString::from_vec(real) });
        if wants_folder && real.metadata().is_ok_and(|found| !found.is_dir()) {
            fail(ENOTDIR)
        } else {
            Ok(Target::Path(real))
        }
    }

    /// Reads a link as the caller would.
    fn link(self, path: &[u8]) -> io::Result<PathBuf> {
        match path {
            b"/proc/self" => Ok(self.fact("status", "Tgid:", 10)?.to_string().into()),
            b"/proc/thread-self" => Ok(format!("self/task/{}", self.0).into()),
            _ => fs::read_link(OsStr::from_bytes(path)),
        }
    }
}

/// The last comes first.
fn parts(path: &[u8]) -> Vec<Vec<u8>> {
    path.rsplit(|byte| *byte == b'/').filter(|part| !matches!(*part, b"" | b".")).map(Vec::from).collect()
}

fn is_nameless(called: &Path) -> bool {
    called.is_relative() || called.as_os_str().as_bytes().ends_with(b" (deleted)") && called.symlink_metadata().is_err()
}
