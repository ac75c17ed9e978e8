//! The paths in git's index. It is read here, as the guard needs it inside a command's system call.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use super::Repository;

/// Times, device, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u8 = 0x40;

/// Each path with the id of its content, sorted. What cannot be read is not listed.
pub(crate) struct Index(Vec<(Vec<u8>, Vec<u8>)>);

impl Index {
    pub fn parse(bytes: Vec<u8>, repository: &Repository) -> Self {
        let mut entries = Vec::new();
        read(&bytes, repository.algorithm().output_len(), &mut entries);
        entries.sort();
        Self(entries)
    }

    pub fn get(&self, path: &Path) -> Option<&[u8]> {
        let at = self.0.binary_search_by(|(known, _)| known[..].cmp(path.as_os_str().as_bytes())).ok()?;
        Some(&self.0[at].1)
    }

    pub fn ids(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|(_, id)| &id[..])
    }

    pub fn paths_of<'a>(&'a self, id: &'a [u8]) -> impl Iterator<Item = &'a Path> {
        self.0.iter().filter(move |(_, known)| known == id).map(|(path, _)| Path::new(OsStr::from_bytes(path)))
    }

    /// The entries that `other` lacks, or has with another content.
    pub fn without<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Path, &'a [u8])> {
        let mut others = other.0.iter().peekable();
        let is_missing = move |entry: &&(Vec<u8>, Vec<u8>)| {
            while others.next_if(|other| other < entry).is_some() {}
            others.peek() != Some(entry)
        };
        self.0.iter().filter(is_missing).map(|(path, id)| (Path::new(OsStr::from_bytes(path)), &id[..]))
    }
}

fn read(bytes: &[u8], id_bytes: usize, entries: &mut Vec<(Vec<u8>, Vec<u8>)>) -> Option<()> {
    let ([b'D', b'I', b'R', b'C', 0, 0, 0, version @ 2..=4, count @ ..], mut rest) = bytes.split_first_chunk::<12>()?
    else {
        return None;
    };
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let id = rest.get(STAT_BYTES..STAT_BYTES + id_bytes)?;
        let mut at = STAT_BYTES + id_bytes;
        at += if rest.get(at)? & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        // Version 4 says how much of the path before to drop, seven bits to a byte.
        let mut dropped = path.len();
        if *version == 4 {
            dropped = usize::from(rest.get(at)? & 0x7F);
            while rest[at] & 0x80 != 0 {
                at += 1;
                dropped = dropped.checked_add(1)?.checked_mul(0x80)? | usize::from(rest.get(at)? & 0x7F);
            }
            at += 1;
        }
        let name = std::ffi::CStr::from_bytes_until_nul(rest.get(at..)?).ok()?.to_bytes();
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend(name);
        entries.push((path.clone(), id.into()));
        at += name.len() + 1;
        rest = rest.get(if *version == 4 { at } else { at.next_multiple_of(8) }..)?;
    }
    Some(())
}
