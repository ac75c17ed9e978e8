//! EPUB: a book's chapters, in reading order.

use std::collections::HashMap;

use crate::{
    Result,
    archive::{Archive, resolve},
    html,
    writer::Writer,
    xml,
};

pub(crate) fn write(bytes: &[u8], out: &mut Writer) -> Result {
    let mut archive = Archive::open(bytes)?;
    let container = archive.xml("META-INF/container.xml")?;
    let path = container.root().find("rootfile").map_or("", |file| file.attribute("full-path"));
    let (package, encryption) = (archive.xml(path)?, archive.optional_xml("META-INF/encryption.xml")?);
    let package = package.root();
    for field in package.find("metadata").iter().flat_map(|metadata| metadata.descendants()) {
        match field.name() {
            "title" => out.title(&field.text()),
            "creator" => out.author(&field.text()),
            "date" => out.date(&field.text()),
            _ => {}
        }
    }
    let files: HashMap<_, _> = package.all("item").map(|item| (item.attribute("id"), item.attribute("href"))).collect();
    let locked: Vec<_> = encryption.root().all("CipherReference").map(|it| resolve("", it.attribute("URI"))).collect();
    for (entry, number) in package.all("itemref").zip(1..) {
        let chapter = resolve(path, files.get(entry.attribute("idref")).unwrap_or(&""));
        if locked.contains(&chapter) {
            return Err("it is locked by its seller (DRM)".into());
        } else if !archive.has(&chapter) {
            out.note(format!("Part {number} of the book is missing from the file."));
            continue;
        }
        // Not every book keeps to XML.
        let text = archive.text(&chapter)?;
        html::write_whole(xml::parse(&text).or_else(|_| html::parse(&text))?.root(), out)?;
    }
    out.show_title();
    Ok(())
}
