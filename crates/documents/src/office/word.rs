//! Word: the text as it stands with all changes accepted, and then its notes, comments, headers and footers.

use std::collections::{HashMap, HashSet};

use super::{
    Relations, drawings,
    word_lists::{Lists, value},
};
use crate::{
    Result,
    archive::Archive,
    math,
    scripts::{Runs, Script},
    table::{Cell, Table},
    tree::Node,
    writer::Writer,
    xml,
};

/// Removed text, and a second copy of something for older programs.
const UNREAD: [&str; 5] = ["del", "moveFrom", "Fallback", "rt", "instrText"];

struct Word<'a, 'z> {
    archive: &'a mut Archive<'z>,
    relations: &'a Relations,
    styles: HashMap<&'a str, Node<'a>>,
    lists: Lists<'a>,
    /// The kind and id of each note, in the order of their marks in the text.
    notes: Vec<String>,
    /// Lines in a style for code, which make one block together.
    code: String,
    /// The field that is open: its instruction, and the words that it shows.
    field: Option<(String, String)>,
}

pub(super) fn write(archive: &mut Archive, document: &str, relations: &Relations, out: &mut Writer) -> Result {
    let mut part = |kind| archive.optional_xml(relations.first(kind).unwrap_or_default());
    let (styles, numbering, comments) = (part("styles")?, part("numbering")?, part("comments")?);
    let (footnotes, endnotes) = (part("footnotes")?, part("endnotes")?);
    let styles = styles.root().all("style").map(|style| (style.attribute("styleId"), style)).collect();
    let lists = Lists::new(numbering.root());
    let mut word = Word { archive, relations, styles, lists, notes: Vec::new(), code: String::new(), field: None };
    word.body(xml::parse(document)?.root(), out)?;

    // The ids of links in other parts are not the body's.
    let none = Relations::default();
    let mut of =
        |kind| relations.first(kind).map_or(Ok(Relations::default()), |part| Relations::of(word.archive, part));
    let (of_footnotes, of_endnotes) = (of("footnotes")?, of("endnotes")?);
    let mut word = Word { relations: &none, ..word };
    let notes = footnotes.root().all("footnote").chain(endnotes.root().all("endnote"));
    let notes: HashMap<_, _> = notes.map(|note| (format!("{}{}", note.name(), note.attribute("id")), note)).collect();
    for (note, number) in std::mem::take(&mut word.notes).iter().zip(1..) {
        word.relations = if note.starts_with("footnote") { &of_footnotes } else { &of_endnotes };
        let text = notes.get(note).map(|note| word.line(*note, out)).transpose()?;
        out.paragraph(&format!("[^{number}]: {}", text.unwrap_or_default()));
    }
    word.relations = &none;
    for comment in comments.root().all("comment") {
        let text = word.line(comment, out)?;
        out.paragraph(&format!("Comment by {}: {text}", comment.attribute("author")));
    }
    let mut seen = HashSet::new();
    for (kind, name) in [("header", "Page header"), ("footer", "Page footer")] {
        for part in relations.all(kind) {
            let tree = word.archive.optional_xml(part)?;
            let text = word.line(tree.root(), out)?;
            if text.contains(char::is_alphabetic) && seen.insert(text.clone()) {
                out.paragraph(&format!("{name}: {text}"));
            }
        }
    }
    Ok(())
}

fn is_on(properties: Option<Node>, name: &str) -> bool {
    properties.and_then(|it| it.child(name)).is_some_and(|it| !matches!(it.attribute("val"), "0" | "false" | "off"))
}

pub(super) fn script(properties: Option<Node>) -> Script {
    match properties.and_then(|properties| value(properties, "vertAlign")) {
        Some("superscript") => Script::Raised,
        Some("subscript") => Script::Lowered,
        _ if is_on(properties, "strike") || is_on(properties, "dstrike") => Script::Struck,
        _ => Script::Normal,
    }
}

/// The children called `name`, through any controls that wrap them.
fn members<'a>(parent: Node<'a>, name: &str) -> Vec<Node<'a>> {
    let found = |child: Node<'a>| match child.name() {
        "sdt" | "sdtContent" | "customXml" => members(child, name),
        other => Vec::from_iter((other == name).then_some(child)),
    };
    parent.elements().flat_map(found).collect()
}

impl<'a> Word<'a, '_> {
    fn body(&mut self, node: Node, out: &mut Writer) -> Result {
        self.blocks(node, out)?;
        out.code("", &std::mem::take(&mut self.code));
        Ok(())
    }

    fn line(&mut self, node: Node, out: &mut Writer) -> Result<String> {
        let outer = out.begin_cell();
        self.body(node, out).map(|()| out.end_cell(outer))
    }

    fn blocks(&mut self, node: Node, out: &mut Writer) -> Result {
        node.elements().try_for_each(|child| match child.name() {
            "p" => self.paragraph(child, out),
            "tbl" => self.table(child, out),
            "altChunk" => {
                let name = self.relations.target(child).unwrap_or_default();
                let (bytes, label) = (self.archive.bytes(name)?, crate::Label::file(name));
                out.nesting += 1;
                let is_read = out.nesting < 3 && crate::write(&bytes, label, out).is_ok();
                out.nesting -= 1;
                out.document.notes.extend((!is_read).then(|| "An inserted file could not be read.".into()));
                Ok(())
            }
            name if UNREAD.contains(&name) => Ok(()),
            _ => self.blocks(child, out),
        })
    }

    fn table(&mut self, node: Node, out: &mut Writer) -> Result {
        out.code("", &std::mem::take(&mut self.code));
        let rows: Vec<_> = members(node, "tr").into_iter().filter(|row| row.at("trPr/del").is_none()).collect();
        // A box around text.
        if rows.iter().all(|row| members(*row, "tc").len() == 1) {
            return rows.into_iter().try_for_each(|row| self.blocks(row, out));
        }
        let (mut table, mut above) = (Table::default(), HashMap::new());
        for row in rows {
            let number = |node, path| value(node, path).and_then(|it| it.parse::<u16>().ok()).map(usize::from);
            let mut column = number(row, "trPr/gridBefore").unwrap_or(0);
            let mut cells = Vec::from_iter((column > 0).then(|| Cell { columns: column, ..Cell::default() }));
            for cell in members(row, "tc") {
                let text = match cell.at("tcPr/vMerge").is_some_and(|merge| merge.attribute("val") != "restart") {
                    true => above.get(&column).cloned().unwrap_or_default(),
                    false => self.line(cell, out)?,
                };
                let columns = number(cell, "tcPr/gridSpan").unwrap_or(1);
                above.insert(column, text.clone());
                cells.push(Cell { text, columns, rows: 1 });
                column += columns;
            }
            table.push(cells)?;
        }
        table.write(out)
    }

    /// A style and those that it is based on.
    fn lineage(&self, id: Option<&str>) -> Vec<Node<'a>> {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        std::iter::successors(style(id), |above| style(value(*above, "basedOn"))).take(16).collect()
    }

    fn paragraph(&mut self, node: Node, out: &mut Writer) -> Result {
        let (mut runs, mut floating) = (Runs::default(), Vec::new());
        self.inline(node, Script::Normal, &mut runs, &mut floating, out);
        let (text, id) = (runs.take(), value(node, "pPr/pStyle"));
        let styles = self.lineage(id);
        let own = |path| value(node, path).or_else(|| styles.iter().find_map(|style| value(*style, path)));
        let style = styles.first().and_then(|style| value(*style, "name")).or(id).unwrap_or_default().to_lowercase();
        let outline = own("pPr/outlineLvl").and_then(|level| level.parse::<usize>().ok()).filter(|level| *level < 9);
        let level = style.strip_prefix("heading").and_then(|level| level.trim().parse().ok());
        let level = level.or(outline.map(|level| level + 1)).or((style == "title").then_some(1));
        let depth = own("pPr/numPr/ilvl").and_then(|depth| depth.parse().ok()).unwrap_or(0);
        let marker = own("pPr/numPr/numId").and_then(|list| self.lists.next(list, depth));
        if ["code", "preformatted", "verbatim"].iter().any(|word| style.contains(word)) {
            self.code.extend([&text, "\n"]);
            return Ok(());
        }
        out.code("", &std::mem::take(&mut self.code));
        match (level, marker) {
            (Some(level), Some(number)) if number != "-" && !text.trim().is_empty() => {
                out.heading(level, &format!("{number} {text}"))
            }
            (Some(level), _) => out.heading(level, &text),
            (None, Some(marker)) => out.item(depth, &marker, &text),
            (None, None) if style.ends_with("quote") && !text.trim().is_empty() => {
                let outer = out.open(">");
                out.paragraph(&text);
                out.close(outer);
            }
            (None, None) => out.paragraph(&text),
        }
        floating.into_iter().try_for_each(|node| match node.name() {
            "txbxContent" => self.blocks(node, out),
            _ => drawings::write(node, self.archive, self.relations, out),
        })
    }

    /// `floating` gets the text boxes and charts, which follow the paragraph.
    fn inline<'n>(
        &mut self,
        node: Node<'n>,
        outer: Script,
        runs: &mut Runs,
        floating: &mut Vec<Node<'n>>,
        out: &mut Writer,
    ) {
        for child in node.elements() {
            match child.name() {
                "t" => {
                    self.field.iter_mut().for_each(|(_, words)| *words += &child.text());
                    runs.push(outer, &child.text());
                }
                "instrText" => self.field.iter_mut().for_each(|(instruction, _)| *instruction += &child.text()),
                "tab" | "ptab" => runs.push(Script::Normal, "\t"),
                "br" | "cr" => runs.push(Script::Normal, "\n"),
                "noBreakHyphen" => runs.push(outer, "-"),
                "sym" => runs.push(outer, &symbol(child).to_string()),
                "checkBox" => {
                    let state = if child.child("checked").is_some() { "checked" } else { "default" };
                    runs.push(Script::Normal, if is_on(Some(child), state) { "☑" } else { "☐" });
                }
                "oMath" => runs.formula(&math::formula(child)),
                "footnoteReference" | "endnoteReference" => {
                    self.notes.push(format!("{}{}", child.name().trim_end_matches("Reference"), child.attribute("id")));
                    runs.push(Script::Normal, &format!("[^{}]", self.notes.len()));
                }
                "docPr" if !child.attribute("descr").is_empty() => {
                    runs.push(Script::Normal, &format!(" [picture: {}] ", child.attribute("descr").replace('\n', " ")));
                }
                "txbxContent" | "chart" | "relIds" => floating.push(child),
                "r" if is_on(child.child("rPr"), "vanish") => {}
                "r" => {
                    let styled = self.lineage(value(child, "rPr/rStyle")).into_iter();
                    let mut scripts = [child].into_iter().chain(styled).map(|it| script(it.child("rPr")));
                    self.inline(
                        child,
                        scripts.find(|it| *it != Script::Normal).unwrap_or_default(),
                        runs,
                        floating,
                        out,
                    );
                }
                name if name.ends_with("Pr") || UNREAD.contains(&name) => {}
                name => {
                    let words = || child.all("t").map(Node::text).collect::<String>();
                    match (name, child.attribute("fldCharType")) {
                        ("hyperlink", _) => {
                            self.relations.target(child).into_iter().for_each(|to| out.link(&words(), to))
                        }
                        ("fldSimple", _) => link_of_field(child.attribute("instr"), &words(), out),
                        (_, "begin") => self.field = Some(Default::default()),
                        (_, "end") => {
                            self.field.take().iter().for_each(|(order, words)| link_of_field(order, words, out))
                        }
                        _ => {}
                    }
                    self.inline(child, outer, runs, floating, out);
                }
            }
        }
    }
}

fn link_of_field(instruction: &str, words: &str, out: &mut Writer) {
    let address = instruction.trim().strip_prefix("HYPERLINK").and_then(|rest| rest.split('"').nth(1));
    address.into_iter().for_each(|address| out.link(words, address));
}

/// A character of the fonts Symbol and Wingdings, which have codes of their own.
fn symbol(node: Node) -> char {
    const GREEK: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ";
    let code = u32::from_str_radix(node.attribute("char"), 16).unwrap_or(0);
    let known = match (node.attribute("font"), code as u8) {
        ("Symbol", code @ 0x20..=0x3F) => Some(char::from(code)),
        ("Symbol", code @ 0x41..=0x7A) => GREEK.chars().nth(usize::from(code - 0x41)),
        ("Symbol", code @ 0xA2..=0xBB) => "′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈".chars().nth(usize::from(code - 0xA2)),
        ("Wingdings", code @ 0xFB..=0xFE) => "✗✓☒☑".chars().nth(usize::from(code - 0xFB)),
        ("Wingdings", 0x6F | 0xA8) => Some('☐'),
        _ => char::from_u32(code).filter(|_| (0x100..0xE000).contains(&code)),
    };
    known.unwrap_or(char::REPLACEMENT_CHARACTER)
}
