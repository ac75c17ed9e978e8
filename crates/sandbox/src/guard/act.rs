//! What a command is about to do to a file, as its supervisor puts it to the guard.
//!
//! The supervisor sends the act, gets a yes or a no, and after a yes says whether the act succeeded. A yes comes with
//! what is to be read in the file's place, if anything is: an open file, or a length and then a text.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, BufRead, Read, Write},
    os::{
        fd::AsFd,
        unix::{
            ffi::{OsStrExt, OsStringExt},
            net::UnixStream,
        },
    },
    path::{Path, PathBuf},
};

use crate::helper;

/// What [`helper::send`] sends.
const FILE: u8 = 0;
const TEXT: u8 = 1;
const YES: u8 = 2;
const NO: u8 = 3;

/// What is read in a file's place.
pub(crate) enum Instead {
    Nothing,
    Text(Vec<u8>),
    File(File),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    Read,
    /// For writing, until it is closed.
    Open,
    /// Makes, replaces or empties a file at once.
    Write,
    SetMode,
    /// Sets times or an owner.
    Touch,
    MakeFolder,
    Symlink,
    Link,
    Remove,
    Rename,
}

pub(crate) struct Act {
    pub verb: Verb,
    pub path: PathBuf,
    /// The old name in a rename, and what a link leads to.
    pub source: PathBuf,
    /// Whether the program is a git that commands cannot change.
    pub by_git: bool,
    /// The current folder of such a git, which tells the repository that it works in.
    pub git_folder: PathBuf,
}

impl Act {
    pub fn of_tool(verb: Verb, path: &Path) -> Self {
        Self { verb, path: path.into(), source: PathBuf::new(), by_git: false, git_folder: PathBuf::new() }
    }

    /// Runs in the supervisor.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn perform<T>(&self, mut guard: &UnixStream, act: impl FnOnce(Instead) -> io::Result<T>) -> io::Result<T> {
        let [path, source, folder] =
            [&self.path, &self.source, &self.git_folder].map(|path| path.as_os_str().as_bytes());
        guard
            .write_all(&[&[self.verb as u8, self.by_git.into()], path, b"\0", source, b"\0", folder, b"\0"].concat())?;
        let instead = match helper::receive_byte(guard)? {
            (Some(YES), _) => Instead::Nothing,
            (Some(FILE), mut given) if !given.is_empty() => Instead::File(given.remove(0).into()),
            (Some(TEXT), _) => {
                let (mut length, mut text) = ([0; 8], Vec::new());
                guard.read_exact(&mut length)?;
                guard.take(u64::from_ne_bytes(length)).read_to_end(&mut text)?;
                Instead::Text(text)
            }
            _ => return Err(io::Error::from_raw_os_error(libc::EACCES)),
        };
        let outcome = act(instead);
        guard.write_all(&[outcome.is_ok().into()]).and(outcome)
    }

    /// `verdict` is that of [`Guard::begin`](super::Guard::begin).
    pub fn answer(mut supervisor: &UnixStream, verdict: Option<&Instead>) -> io::Result<()> {
        match verdict {
            None => supervisor.write_all(&[NO]),
            Some(Instead::Nothing) => supervisor.write_all(&[YES]),
            Some(Instead::Text(text)) => {
                supervisor.write_all(&[&[TEXT], &(text.len() as u64).to_ne_bytes()[..], text].concat())
            }
            Some(Instead::File(file)) => helper::send(supervisor, &[file.as_fd()]),
        }
    }

    pub fn receive(supervisor: &mut impl BufRead) -> io::Result<Self> {
        use Verb::*;
        let mut head = [0; 2];
        supervisor.read_exact(&mut head)?;
        let mut path = || {
            let mut bytes = Vec::new();
            supervisor.read_until(0, &mut bytes)?;
            bytes.pop();
            io::Result::Ok(PathBuf::from(OsString::from_vec(bytes)))
        };
        let verbs = [Read, Open, Write, SetMode, Touch, MakeFolder, Symlink, Link, Remove, Rename];
        let verb = verbs.into_iter().find(|verb| *verb as u8 == head[0]).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { verb, path: path()?, source: path()?, by_git: head[1] == 1, git_folder: path()? })
    }
}

pub(crate) fn read_flag(from: &mut impl Read) -> io::Result<bool> {
    let mut flag = [0];
    from.read_exact(&mut flag).map(|()| flag == [1])
}
