//! The zip file that holds a document's parts.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use crate::{Result, tree::Tree, xml};

/// Of all the parts that are read, once unpacked.
const MAX_UNPACKED_BYTES: u64 = 256 << 20;

pub(crate) struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// By name in lower case, since programs disagree on that.
    indexes: HashMap<String, usize>,
    room: u64,
}

fn damaged(why: impl std::fmt::Display) -> String {
    format!("it is damaged ({why})")
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let zip = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let names = zip.file_names().enumerate();
        let indexes = names.filter_map(|(index, name)| Some((name.ok()?.replace('\\', "/").to_lowercase(), index)));
        Ok(Self { indexes: indexes.collect(), zip, room: MAX_UNPACKED_BYTES })
    }

    pub fn has(&self, name: &str) -> bool {
        self.indexes.contains_key(&name.to_lowercase())
    }

    pub fn bytes(&mut self, name: &str) -> Result<Vec<u8>> {
        let index = self.indexes.get(&name.to_lowercase()).ok_or_else(|| damaged("a part is missing"))?;
        let file = self.zip.by_index_raw(*index).map_err(damaged)?;
        if file.encrypted() {
            return Err(crate::office::LOCKED.into());
        }
        let size = file.size();
        let too_large = || format!("it unpacks to over the limit of {} MiB. Split it", MAX_UNPACKED_BYTES >> 20);
        self.room = self.room.checked_sub(size).ok_or_else(too_large)?;
        let mut bytes = Vec::with_capacity(size as usize + 1);
        let read = match file.compression() {
            CompressionMethod::Stored => file.take(size + 1).read_to_end(&mut bytes),
            _ => DeflateDecoder::new(file).take(size + 1).read_to_end(&mut bytes),
        };
        if read.map_err(damaged)? as u64 == size {
            Ok(bytes)
        } else {
            Err(damaged("a part is not of the size that it declares"))
        }
    }

    pub fn text(&mut self, name: &str) -> Result<String> {
        Ok(xml::decode(&self.bytes(name)?, None))
    }

    pub fn xml(&mut self, name: &str) -> Result<Tree> {
        xml::parse(&self.text(name)?)
    }

    /// An empty tree, if there is no such part.
    pub fn optional_xml(&mut self, name: &str) -> Result<Tree> {
        if self.has(name) { self.xml(name) } else { Ok(Tree::new()) }
    }
}

/// The part that `target` names from within the part `from`.
pub(crate) fn resolve(from: &str, target: &str) -> String {
    let target = percent_encoding::percent_decode_str(target.split('#').next().unwrap_or_default()).decode_utf8_lossy();
    let mut path: Vec<_> = if target.starts_with('/') { Vec::new() } else { from.split('/').collect() };
    path.pop();
    for name in target.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(path.pop()),
            name => path.push(name),
        }
    }
    path.join("/")
}
