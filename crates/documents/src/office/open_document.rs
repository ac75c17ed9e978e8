//! OpenDocument: texts, spreadsheets and presentations, which share one markup.

use std::collections::HashMap;

use super::{LOCKED, describe};
use crate::{
    Result,
    archive::{Archive, resolve},
    math,
    scripts::{Runs, Script},
    table::{Cell, Table},
    tree::Node,
    writer::{Writer, numeral},
    xml,
};

const UNREAD: [&str; 6] =
    ["tracked-changes", "forms", "sequence-decls", "binary-data", "ruby-text", "index-source-styles"];
/// A spreadsheet ends each row and sheet with an empty cell that is repeated to the edge.
const MAX_REPEATS: usize = 1 << 20;

#[derive(Default)]
struct Reader<'a, 'z> {
    archive: Option<&'a mut Archive<'z>>,
    scripts: HashMap<String, Script>,
    /// For each style of list, the numbering of each level. A bullet has none.
    lists: HashMap<String, Vec<Option<String>>>,
    notes: Vec<String>,
    slides: usize,
    /// Of the last list, which the next may continue.
    last_number: i64,
}

pub(super) fn write(archive: &mut Archive, out: &mut Writer) -> Result {
    if archive.optional_xml("META-INF/manifest.xml")?.root().find("encryption-data").is_some() {
        return Err(LOCKED.into());
    }
    describe(archive.optional_xml("meta.xml")?.root(), out);
    let (styles, content) = (archive.optional_xml("styles.xml")?, archive.text("content.xml")?);
    let mut reader = Reader { archive: Some(archive), ..Reader::default() };
    reader.learn_styles(styles.root());
    reader.content(&content, out)
}

/// The whole document in one XML file.
pub(super) fn write_flat(content: &str, out: &mut Writer) -> Result {
    Reader::default().content(content, out)
}

impl Reader<'_, '_> {
    fn content(&mut self, content: &str, out: &mut Writer) -> Result {
        if content.contains("<office:spreadsheet") {
            return self.spreadsheet(content, out);
        }
        let tree = xml::parse(content)?;
        self.learn_styles(tree.root());
        self.blocks(tree.root().find("body").unwrap_or(tree.root()), out)?;
        self.notes.iter().for_each(|note| out.paragraph(note));
        Ok(())
    }

    fn spreadsheet(&mut self, content: &str, out: &mut Writer) -> Result {
        // Each sheet is a slice of the text, so that its rows can be read one at a time.
        let mut sheets = content.match_indices("<table:table ").map(|(at, _)| at).peekable();
        let opening = &content[..sheets.peek().copied().unwrap_or(0)];
        xml::parse_streaming(opening, "style", |style| {
            self.learn_style(style);
            Ok(())
        })
        .ok();
        for start in sheets {
            let end = content[start..]
                .find("</table:table>")
                .map_or(content.len(), |end| start + end + "</table:table>".len());
            let mut table = Table::default();
            let rest = xml::parse_streaming(&content[start..end], "table-row", |row| self.row(row, &mut table, out))?;
            if table.rows.iter().any(|row| !row.is_empty()) {
                out.heading(2, rest.root().child("table").map_or("", |sheet| sheet.attribute("name")));
            }
            table.write(out)?;
            self.notes.drain(..).for_each(|note| out.paragraph(&note));
        }
        Ok(())
    }

    fn learn_styles(&mut self, root: Node) {
        root.all("style").for_each(|style| self.learn_style(style));
        for style in root.all("list-style") {
            let numbering = |level: Node| level.get("num-format").filter(|it| !it.is_empty()).map(String::from);
            self.lists.insert(style.attribute("name").into(), style.elements().map(numbering).collect());
        }
    }

    fn learn_style(&mut self, style: Node) {
        let Some(text) = style.child("text-properties") else { return };
        let script = match text.attribute("text-position").split([' ', '%']).next().unwrap_or_default() {
            "" | "0" if text.get("text-line-through-style").is_some_and(|line| line != "none") => Script::Struck,
            "" | "0" => return,
            position if position == "sub" || position.starts_with('-') => Script::Lowered,
            _ => Script::Raised,
        };
        self.scripts.insert(style.attribute("name").into(), script);
    }

    fn blocks(&mut self, parent: Node, out: &mut Writer) -> Result {
        parent.elements().try_for_each(|node| self.block(node, out))
    }

    fn line(&mut self, parent: Node, out: &mut Writer) -> Result<String> {
        let outer = out.begin_cell();
        self.blocks(parent, out).map(|()| out.end_cell(outer))
    }

    fn block(&mut self, node: Node, out: &mut Writer) -> Result {
        match node.name() {
            "p" | "h" => {
                let (mut runs, mut floating) = (Runs::default(), Vec::new());
                self.inline(node, Script::Normal, &mut runs, &mut floating, out)?;
                match node.name() {
                    "h" => out.heading(node.number::<u8>("outline-level").unwrap_or(1).into(), &runs.take()),
                    _ if node.attribute("style-name") == "Title" => out.heading(1, &runs.take()),
                    _ => out.paragraph(&runs.take()),
                }
                floating.into_iter().try_for_each(|frame| self.block(frame, out))?;
            }
            "list" => self.list(node, out)?,
            "table" => {
                let mut table = Table::default();
                let is_own =
                    |row: &Node| row.ancestors().find(|it| it.name() == "table").is_some_and(|it| it.id == node.id);
                node.all("table-row").filter(is_own).try_for_each(|row| self.row(row, &mut table, out))?;
                table.write(out)?;
            }
            "page" => {
                self.slides += 1;
                out.place("slide", self.slides);
                self.blocks(node, out)?;
            }
            "frame" if node.attribute("class") == "title" => {
                let title = self.line(node, out)?;
                out.heading(2, &title);
            }
            "notes" | "annotation" => match (node.name(), self.line(node, out)?) {
                (_, text) if text.is_empty() => {}
                ("notes", text) => out.paragraph(&format!("Speaker's notes: {text}")),
                (_, text) => self.notes.push(format!("Comment: {text}")),
            },
            "object" => {
                let part = resolve("", &format!("{}/content.xml", node.attribute("href")));
                let Some(object) = self.archive.as_mut().map(|archive| archive.optional_xml(&part)).transpose()? else {
                    return Ok(());
                };
                // A chart has its titles and a table of its data. What is inside it is not followed further.
                Reader::default().blocks(object.root(), out)?;
            }
            "math" => out.paragraph(&math::formula(node)),
            "desc" => out.paragraph(&format!("[picture: {}]", node.text().replace('\n', " "))),
            name if UNREAD.contains(&name) || name.ends_with("-source") => {}
            _ => self.blocks(node, out)?,
        }
        Ok(())
    }

    fn list(&mut self, list: Node, out: &mut Writer) -> Result {
        let outer: Vec<_> = list.ancestors().filter(|above| above.name() == "list").collect();
        let style = [list].iter().chain(&outer).find_map(|list| self.lists.get(list.get("style-name")?));
        let style = style.and_then(|levels| levels.get(outer.len())?.clone());
        let goes_on = list.attribute("continue-numbering") == "true" || list.get("continue-list").is_some();
        let mut number = if goes_on && outer.is_empty() { self.last_number } else { 0 };
        for item in list.elements() {
            let has_text = item.elements().next().is_some_and(|first| first.name() != "list");
            number = item.number::<i32>("start-value").map_or(number + i64::from(has_text), i64::from);
            let marker = style.as_ref().map_or("-".into(), |style| format!("{}.", numeral(number, style)));
            let outer = out.open(if has_text { &marker } else { " " });
            self.blocks(item, out)?;
            out.close(outer);
        }
        self.last_number = number;
        Ok(())
    }

    fn row(&mut self, row: Node, table: &mut Table, out: &mut Writer) -> Result {
        let repeats = |node: Node, name| node.number(name).unwrap_or(1).clamp(1, MAX_REPEATS);
        let mut cells = Vec::new();
        for cell in row.named("table-cell") {
            let (mut text, times) = (self.line(cell, out)?, repeats(cell, "number-columns-repeated"));
            if text.is_empty() {
                text = cell.get("value").or(cell.get("date-value")).unwrap_or_default().into();
            }
            let (columns, rows) = (repeats(cell, "number-columns-spanned"), repeats(cell, "number-rows-spanned"));
            match text.is_empty() && times > 1 {
                true if cell.next().is_none() => {}
                true => cells.push(Cell { text, columns: times, rows }),
                false => {
                    out.check_size((cells.len() + times) * text.len())?;
                    cells.extend(std::iter::repeat_n(Cell { text, columns, rows }, times));
                }
            }
        }
        let is_empty = cells.iter().all(|cell| cell.text.is_empty());
        (0..if is_empty { 1 } else { repeats(row, "number-rows-repeated") }).try_for_each(|_| table.push(cells.clone()))
    }

    /// `floating` gets the frames, which follow the paragraph.
    fn inline<'n>(
        &mut self,
        parent: Node<'n>,
        script: Script,
        runs: &mut Runs,
        floating: &mut Vec<Node<'n>>,
        out: &mut Writer,
    ) -> Result {
        for node in parent.children() {
            match node.name() {
                "" => runs.push(script, &node.as_text().unwrap_or_default().replace('\n', " ")),
                "s" | "tab" => runs.push(script, " "),
                "line-break" => runs.push(Script::Normal, "\n"),
                "note" => {
                    let (mark, text) = (format!("[^{}]", node.text_at("note-citation")), self.line(node, out)?);
                    runs.push(Script::Normal, &mark);
                    self.notes.push(format!("{mark}: {text}"));
                }
                "frame" | "custom-shape" | "g" | "annotation" => floating.push(node),
                name if UNREAD.contains(&name) => {}
                _ => {
                    node.get("href").into_iter().for_each(|address| out.link(&node.text(), address));
                    let script = self.scripts.get(node.attribute("style-name")).copied().unwrap_or(script);
                    self.inline(node, script, runs, floating, out)?;
                }
            }
        }
        Ok(())
    }
}
