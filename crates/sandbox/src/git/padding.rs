//! Giving a pack the size of the one that it stands in for, since git takes the size from the name.
//!
//! The padding lies before the first object. After the last, git would send it along as a part of that object.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::Path,
};

const PACK_HEADER_BYTES: u64 = 12;
/// After the header, how many ids start with each byte or less.
const INDEX_HEADER_BYTES: usize = 8 + 256 * 4;
/// The place is the number of one in the table of wide places.
const IS_WIDE: u32 = 1 << 31;

/// Gives how many bytes were put in.
pub(super) fn pad(pack: &Path, size: u64, padded: &Path) -> io::Result<u64> {
    let (mut pack, mut padded) = (File::open(pack)?, File::create(padded)?);
    let padding = size.saturating_sub(pack.metadata()?.len());
    io::copy(&mut (&pack).take(PACK_HEADER_BYTES), &mut padded)?;
    padded.seek(io::SeekFrom::Start(PACK_HEADER_BYTES + padding))?;
    io::copy(&mut pack, &mut padded).map(|_| padding)
}

/// The index of the padded pack. It has the ids, a checksum for each, their places, the wide places and two more ids.
pub(super) fn shift(mut index: Vec<u8>, padding: u64, id_bytes: usize) -> Option<Vec<u8>> {
    let count = u32::from_be_bytes(*index.get(..INDEX_HEADER_BYTES)?.last_chunk()?) as usize;
    let tables = INDEX_HEADER_BYTES + count * (id_bytes + 4)..index.len().checked_sub(2 * id_bytes)?;
    let (narrow, wide) = index.get_mut(tables)?.split_at_mut_checked(count * 4)?;
    for place in narrow.as_chunks_mut().0.iter_mut().filter(|place| u32::from_be_bytes(**place) < IS_WIDE) {
        let moved = u32::try_from(u64::from(u32::from_be_bytes(*place)) + padding).ok();
        *place = moved.filter(|moved| *moved < IS_WIDE)?.to_be_bytes();
    }
    wide.as_chunks_mut().0.iter_mut().for_each(|place| *place = (u64::from_be_bytes(*place) + padding).to_be_bytes());
    Some(index)
}
