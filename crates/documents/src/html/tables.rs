//! A page's tables: those that hold data, and those that only lay the page out.

use super::{
    render::{Renderer, heading_level},
    visible::{has_class, takes_no_room},
};
use crate::{
    Result,
    table::{Cell, Table},
    tree::Node,
};

/// In a table with no header, a cell with more text is a column of the page.
const LONGEST_CELL_BYTES: usize = 1000;

fn cells(row: Node) -> impl Iterator<Item = Node> {
    let has_role = |cell: &Node| matches!(cell.attribute("role"), "cell" | "gridcell" | "columnheader" | "rowheader");
    row.elements().filter(move |cell| matches!(cell.name(), "td" | "th") || has_role(cell))
}

fn is_layout(table: Node, rows: &[Node]) -> bool {
    let has_header =
        rows.iter().any(|row| row.child("th").is_some() || row.parent().is_some_and(|it| it.name() == "thead"));
    let is_structure = |node: Node| match node.name() {
        "pre" => !has_header || node.text().trim().contains('\n'),
        name => !has_header && (name == "table" || heading_level(name).is_some()),
    };
    let is_long = |cell: Node| {
        cell.descendants().filter_map(Node::as_text).map(|it| it.trim().len()).sum::<usize>() > LONGEST_CELL_BYTES
    };
    table.attribute("role") == "presentation"
        || rows.iter().all(|row| cells(*row).count() < 2)
        || table.descendants().any(is_structure)
        || !has_header && rows.iter().flat_map(|row| cells(*row)).any(is_long)
}

/// What a cell with no text shows: the name of its icon, or the sign that its classes suggest.
fn icon(cell: Node) -> Option<String> {
    let nodes = || cell.descendants().chain([cell]);
    let name = |node: Node| {
        ["aria-label", "alt", "title"].iter().find_map(|it| node.get(it).filter(|it| !it.is_empty())).map(String::from)
    };
    let sign = |node: Node| {
        let file = ["src", "href", "data-icon"].iter().filter_map(|it| node.attribute(it).rsplit('/').next());
        let is = |words: &[&str]| {
            has_class(node, words)
                || file.clone().flat_map(|it| it.split(['-', '_', '.', '#'])).any(|it| words.contains(&it))
        };
        match node.name() {
            "input" if node.attribute("type") == "checkbox" => Some("☐"),
            "a" => None,
            _ if is(&["check", "checkmark", "tick", "yes"]) => Some("✓"),
            // These are also parts of classes that only set a style, such as `no-wrap`.
            "td" | "th" | "div" => matches!(node.attribute("class"), "no" | "cross").then_some("✗"),
            _ => is(&["cross", "times", "xmark", "x", "close", "no"]).then_some("✗"),
        }
    };
    let shown = || {
        Some(
            nodes()
                .filter(|it| !matches!(it.name(), "style" | "script"))
                .flat_map(|it| it.children())
                .filter_map(Node::as_text)
                .collect::<String>(),
        )
    };
    let shown = || shown().filter(|text| (1..20).contains(&text.trim().len()));
    nodes().find_map(name).or_else(shown).or_else(|| nodes().find_map(sign).map(String::from))
}

impl Renderer<'_> {
    pub fn table(&mut self, node: Node) -> Result {
        let mut groups: Vec<_> = node.elements().filter(|group| !(self.is_skipped)(*group)).collect();
        groups.sort_by_key(|group| group.name() == "tfoot");
        let rows = groups.iter().flat_map(|group| [*group].into_iter().chain(group.elements()));
        let rows: Vec<_> = rows
            .filter(|row| (row.name() == "tr" || row.attribute("role") == "row") && !(self.is_skipped)(*row))
            .collect();
        // A table made of other elements may hold more than its rows' cells.
        let bytes =
            |node: Node| node.descendants().filter_map(Node::as_text).map(|text| text.trim().len()).sum::<usize>();
        let has_more = || {
            node.name() != "table" && rows.iter().flat_map(|row| cells(*row)).map(bytes).sum::<usize>() < bytes(node)
        };
        if is_layout(node, &rows) || has_more() {
            return self.block(node);
        }
        self.end_line();
        node.child("caption").map(|caption| self.block(caption)).transpose()?;
        let (mut table, mut group) = (Table::default(), None);
        for row in rows {
            if std::mem::replace(&mut group, row.parent().map(|it| it.id)) != group {
                table.end_group();
            }
            row.get("id").into_iter().for_each(|id| self.out.anchor(id));
            let is_skipped = self.is_skipped;
            let placed = cells(row).filter(|cell| !(is_skipped(*cell) && takes_no_room(*cell)));
            table.push(placed.map(|cell| self.cell(cell)).collect::<Result<Vec<_>>>()?)?;
        }
        table.write(self.out)
    }

    /// One that is left blank keeps its column, so that the rest stay under their headings.
    fn cell(&mut self, cell: Node) -> Result<Cell> {
        let outer = self.out.begin_cell();
        self.node(cell)?;
        self.end_line();
        let mut text = self.out.end_cell(outer);
        if text.is_empty() && !(self.is_skipped)(cell) && (self.is_wanted)(cell) {
            text = icon(cell).unwrap_or_default();
        }
        let rows = cell.number("rowspan").map_or(1, |rows| if rows == 0 { usize::MAX } else { rows });
        Ok(Cell { text, columns: cell.number("colspan").unwrap_or(1).min(1000), rows })
    }
}
