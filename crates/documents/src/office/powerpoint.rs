//! PowerPoint: each slide with its notes.

use super::{Relations, drawings};
use crate::{
    Result,
    archive::Archive,
    table::{Cell, Table},
    tree::Node,
    writer::{Writer, numeral},
    xml,
};

pub(super) fn write(archive: &mut Archive, presentation: &str, relations: &Relations, out: &mut Writer) -> Result {
    let presentation = xml::parse(presentation)?;
    for (part, number) in presentation.root().all("sldId").filter_map(|slide| relations.target(slide)).zip(1..) {
        let (slide, relations) = (archive.xml(part)?, Relations::of(archive, part)?);
        out.place("slide", number);
        for title in slide.root().all("sp").filter(|shape| is_title(*shape)) {
            let lines: Vec<_> = title.all("p").map(|line| drawings::text(line, &relations, out)).collect();
            out.heading(2, &lines.join(" "));
        }
        shapes(slide.root(), archive, &relations, out)?;
        let notes = archive.optional_xml(relations.first("notesSlide").unwrap_or_default())?;
        let notes =
            notes.root().all("sp").filter(|shape| role(*shape) == Some("body")).flat_map(|shape| shape.all("p"));
        let notes: Vec<_> = notes.map(|line| drawings::text(line, &Relations::default(), out)).collect();
        if !notes.concat().trim().is_empty() {
            out.paragraph(&format!("Speaker's notes: {}", notes.join("\n")));
        }
        out.check_size(0)?;
    }
    Ok(())
}

/// What the slide's layout keeps the shape for.
fn role(shape: Node<'_>) -> Option<&str> {
    shape.at("nvSpPr/nvPr/ph").map(|placeholder| placeholder.get("type").unwrap_or("body"))
}

fn is_title(shape: Node) -> bool {
    matches!(role(shape), Some("title" | "ctrTitle"))
}

fn shapes(parent: Node, archive: &mut Archive, relations: &Relations, out: &mut Writer) -> Result {
    for node in parent.elements() {
        match node.name() {
            "sp" if is_title(node) || role(node) == Some("sldNum") => {}
            "sp" => paragraphs(node, role(node) == Some("body"), relations, out),
            "pic" => {
                let description = node.find("cNvPr").and_then(|it| it.get("descr")).filter(|it| it.contains(' '));
                description
                    .into_iter()
                    .for_each(|text| out.paragraph(&format!("[picture: {}]", text.replace('\n', " "))));
            }
            "tbl" => {
                let mut table = Table::default();
                for row in node.named("tr") {
                    let is_covered =
                        |cell: &Node| ["hMerge", "vMerge"].iter().any(|it| matches!(cell.attribute(it), "1" | "true"));
                    table.push(row.named("tc").filter(|cell| !is_covered(cell)).map(|cell| Cell {
                        text: out.cell(|out| paragraphs(cell, false, relations, out)),
                        columns: cell.number("gridSpan").unwrap_or(1),
                        rows: cell.number("rowSpan").unwrap_or(1),
                    }))?;
                }
                table.write(out)?;
            }
            "Fallback" => {}
            _ => {
                drawings::write(node, archive, relations, out)?;
                shapes(node, archive, relations, out)?;
            }
        }
    }
    Ok(())
}

fn paragraphs(shape: Node, is_list: bool, relations: &Relations, out: &mut Writer) {
    let mut counts = [0; 9];
    for paragraph in shape.all("p") {
        let text = drawings::text(paragraph, relations, out);
        let depth = paragraph.child("pPr").and_then(|it| it.number("lvl")).unwrap_or(0).min(8);
        let has_bullet = paragraph.at("pPr/buChar").is_some() || is_list && paragraph.at("pPr/buNone").is_none();
        match paragraph.at("pPr/buAutoNum") {
            _ if text.trim().is_empty() => {}
            Some(numbering) => {
                let styles = [("alphaLc", "a"), ("alphaUc", "A"), ("romanLc", "i"), ("romanUc", "I")];
                let style = styles
                    .iter()
                    .find(|(kind, _)| numbering.attribute("type").starts_with(kind))
                    .map_or("1", |it| it.1);
                let number = i64::from(numbering.number::<i32>("startAt").unwrap_or(1)) + counts[depth];
                counts[depth] += 1;
                counts[depth + 1..].fill(0);
                out.item(depth, &format!("{}.", numeral(number, style)), &text);
            }
            None if has_bullet => out.item(depth, "-", &text),
            None => out.paragraph(&text),
        }
    }
}
