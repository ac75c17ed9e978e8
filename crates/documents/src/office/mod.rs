//! Word, Excel, PowerPoint and OpenDocument, and what their packages have in common.

mod cells;
mod drawings;
mod excel;
mod old_excel;
mod old_powerpoint;
mod old_word;
mod open_document;
mod powerpoint;
mod word;
mod word_lists;

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use crate::{
    Result,
    archive::{Archive, resolve},
    format::COMPOUND_FILE,
    tree::Node,
    writer::Writer,
    xml,
};

pub(crate) const LOCKED: &str = "it is locked with a password. Save a copy without one";
const UNKNOWN: &str = "it is not a Word, Excel, PowerPoint or OpenDocument file";

pub(crate) fn write(bytes: &[u8], out: &mut Writer) -> Result {
    if bytes.starts_with(COMPOUND_FILE) {
        return write_old(bytes, out);
    } else if !bytes.starts_with(b"PK") {
        return open_document::write_flat(&xml::decode(bytes, None), out);
    }
    let mut archive = Archive::open(bytes)?;
    if archive.has("content.xml") {
        return open_document::write(&mut archive, out);
    }
    let package = Relations::of(&mut archive, "")?;
    let main = package.first("officeDocument").ok_or(UNKNOWN)?;
    let properties = archive.optional_xml(package.first("core-properties").unwrap_or_default())?;
    describe(properties.root(), out);
    let (relations, text) = (Relations::of(&mut archive, main)?, archive.text(main)?);
    let opening = &text[..text.floor_char_boundary(4096)];
    match ["wordprocessingml", "presentationml", "spreadsheetml"].map(|kind| opening.contains(kind)) {
        [true, ..] => word::write(&mut archive, &text, &relations, out),
        [_, true, _] => powerpoint::write(&mut archive, &text, &relations, out),
        [_, _, true] => excel::write(&mut archive, &text, &relations, out),
        _ if main.ends_with(".bin") => Err("it is a binary workbook (.xlsb). Save it as .xlsx".into()),
        _ => Err(UNKNOWN.into()),
    }
}

fn describe(properties: Node, out: &mut Writer) {
    for field in properties.descendants() {
        match field.name() {
            "title" => out.title(&field.text()),
            "creator" | "initial-creator" => field.text().split(';').for_each(|name| out.author(name)),
            "created" | "creation-date" => out.date(&field.text()),
            _ => {}
        }
    }
}

/// The formats of Office 97 to 2003.
fn write_old(bytes: &[u8], out: &mut Writer) -> Result {
    let mut file = cfb::CompoundFile::open(Cursor::new(bytes)).map_err(|error| format!("it is damaged ({error})"))?;
    let mut stream = |name: &str| {
        let mut content = Vec::new();
        file.open_stream(name).ok()?.take(bytes.len() as u64).read_to_end(&mut content).ok().map(|_| content)
    };
    if stream("EncryptionInfo").or_else(|| stream("EncryptedSummary")).is_some() {
        Err(LOCKED.into())
    } else if let Some(document) = stream("WordDocument") {
        old_word::write(&document, stream, out)
    } else if let Some(workbook) = stream("Workbook") {
        old_excel::write(&workbook, out)
    } else if let Some(slides) = stream("PowerPoint Document") {
        old_powerpoint::write(&slides, out)
    } else {
        Err(format!("{UNKNOWN} of 1997 or later"))
    }
}

fn u16_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?).into())
}

fn u32_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn utf16(bytes: &[u8]) -> String {
    encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0.into_owned()
}

/// What one part of a package points at: by id, the kind of each thing and its part or address.
#[derive(Default)]
struct Relations(HashMap<String, (String, String)>);

impl Relations {
    fn of(archive: &mut Archive, part: &str) -> Result<Self> {
        let name = part.rsplit('/').next().unwrap_or_default();
        let list = archive.optional_xml(&resolve(part, &format!("_rels/{name}.rels")))?;
        let entry = |relation: Node| {
            let (kind, target) =
                (relation.attribute("Type").rsplit('/').next().unwrap_or_default(), relation.attribute("Target"));
            let target =
                if relation.attribute("TargetMode") == "External" { target.into() } else { resolve(part, target) };
            (relation.attribute("Id").into(), (kind.into(), target))
        };
        Ok(Self(list.root().all("Relationship").map(entry).collect()))
    }

    /// In order of name.
    fn all(&self, kind: &str) -> Vec<&str> {
        let mut targets: Vec<_> =
            self.0.values().filter(|(found, _)| found == kind).map(|(_, target)| &**target).collect();
        targets.sort_unstable();
        targets
    }

    fn first(&self, kind: &str) -> Option<&str> {
        self.all(kind).first().copied()
    }

    fn target(&self, node: Node) -> Option<&str> {
        let ids = node.attributes().filter(|(name, _)| ["id", "dm"].contains(name));
        ids.filter_map(|(_, id)| self.0.get(id)).last().map(|(_, target)| &**target)
    }
}
