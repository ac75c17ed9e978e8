//! Excel: each sheet as a table.

use super::{
    Relations,
    cells::{Format, Sheet},
    drawings,
};
use crate::{
    Result,
    archive::Archive,
    scripts::{Runs, Script},
    tree::Node,
    writer::Writer,
    xml,
};

struct Workbook {
    strings: Vec<String>,
    formats: Vec<Format>,
    is_from_1904: bool,
}

pub(super) fn write(archive: &mut Archive, workbook: &str, relations: &Relations, out: &mut Writer) -> Result {
    let (tree, mut strings) = (xml::parse(workbook)?, Vec::new());
    if let Some(part) = relations.first("sharedStrings").filter(|part| archive.has(part)) {
        xml::parse_streaming(&archive.text(part)?, "si", |string| {
            strings.push(rich_text(string));
            Ok(())
        })?;
    }
    let styles = archive.optional_xml(relations.first("styles").unwrap_or_default())?;
    let own = styles.root().find("numFmts").into_iter().flat_map(Node::elements);
    let own = own.filter_map(|it| Some((it.number("numFmtId")?, it.attribute("formatCode").into()))).collect();
    let formats = styles.root().find("cellXfs").into_iter().flat_map(Node::elements);
    let formats = formats.map(|style| Format::numbered(style.number("numFmtId").unwrap_or(0), &own)).collect();
    let is_from_1904 =
        tree.root().find("workbookPr").is_some_and(|it| matches!(it.attribute("date1904"), "1" | "true"));
    let workbook = Workbook { strings, formats, is_from_1904 };

    for entry in tree.root().all("sheet") {
        let Some(part) = relations.target(entry) else { continue };
        let sheet = workbook.sheet(&archive.text(part)?)?;
        sheet.write(entry.attribute("name"), entry.get("state").is_some_and(|state| state != "visible"), out)?;
        let beside = Relations::of(archive, part)?;
        for comment in archive.optional_xml(beside.first("comments").unwrap_or_default())?.root().all("comment") {
            let text = comment.child("text").map(rich_text).unwrap_or_default();
            out.paragraph(&format!("Comment on {}: {text}", comment.attribute("ref")));
        }
        for part in beside.all("drawing") {
            let (drawing, relations) = (archive.optional_xml(part)?, Relations::of(archive, part)?);
            for node in drawing.root().descendants() {
                let text = if node.name() == "p" { drawings::text(node, &relations, out) } else { String::new() };
                out.paragraph(&text);
                drawings::write(node, archive, &relations, out)?;
            }
        }
    }
    Ok(())
}

/// Without the readings that Japanese text carries beside it.
fn rich_text(string: Node) -> String {
    let mut runs = Runs::default();
    runs.push(Script::Normal, &string.text_at("t"));
    for run in string.named("r") {
        runs.push(super::word::script(run.child("rPr")), &run.text_at("t"));
    }
    runs.take().replace("_x000D_", "").replace("_x000A_", "\n").replace("_x0009_", " ").replace("_x005F_", "_")
}

/// The row and column of a name such as `B7`.
fn place(name: &str) -> Option<(usize, usize)> {
    let (letters, row) = name.split_at(name.find(|letter: char| !letter.is_ascii_uppercase()).filter(|at| *at <= 3)?);
    let column = letters.bytes().fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1);
    Some((row.parse::<u32>().ok()? as usize, column.checked_sub(1)?))
}

impl Workbook {
    fn sheet(&self, text: &str) -> Result<Sheet> {
        let (mut sheet, mut row) = (Sheet::default(), 0);
        let rest = xml::parse_streaming(text, "row", |cells| {
            row = cells.number::<u32>("r").map_or(row + 1, |row| row as usize);
            let mut column = 0;
            cells.named("c").try_for_each(|cell| {
                column = place(cell.attribute("r")).map_or(column, |(_, column)| column) + 1;
                sheet.set((row, column - 1), self.value(cell))
            })
        })?;
        let ranges = rest.root().all("mergeCell").filter_map(|merged| merged.attribute("ref").split_once(':'));
        ranges
            .filter_map(|(first, last)| place(first).zip(place(last)))
            .try_for_each(|(first, last)| sheet.merge(first, last))?;
        Ok(sheet)
    }

    fn value(&self, cell: Node) -> String {
        let value = cell.text_at("v");
        match (cell.attribute("t"), cell.child("f")) {
            ("inlineStr", _) => cell.child("is").map_or(value, rich_text),
            ("s", _) => {
                value.parse().ok().and_then(|index: usize| self.strings.get(index).cloned()).unwrap_or_default()
            }
            // A program that wrote the file may not have calculated it.
            ("" | "n", Some(formula)) if value.is_empty() => format!("={}", formula.text()),
            ("b", _) => if value == "1" { "TRUE" } else { "FALSE" }.into(),
            ("" | "n", _) => {
                let format = self.formats.get(cell.number("s").unwrap_or(0)).unwrap_or(&Format::Plain);
                value.parse().map_or(value, |number| format.show(number, self.is_from_1904))
            }
            _ => value,
        }
    }
}
