//! The charts, diagrams and text that Word, Excel and PowerPoint all draw in the same markup.

use std::collections::BTreeMap;

use super::{Relations, cells};
use crate::{
    Result,
    archive::Archive,
    math,
    scripts::{Runs, Script},
    table::Table,
    tree::Node,
    writer::Writer,
};

/// The text of one paragraph.
pub(super) fn text(paragraph: Node, relations: &Relations, out: &mut Writer) -> String {
    let mut runs = Runs::default();
    for run in paragraph.elements() {
        let properties = run.child("rPr");
        let script = match properties.and_then(|it| it.number::<i32>("baseline")).unwrap_or(0) {
            1.. => Script::Raised,
            ..0 => Script::Lowered,
            0 if properties.is_some_and(|it| matches!(it.attribute("strike"), "sngStrike" | "dblStrike")) => {
                Script::Struck
            }
            0 => Script::Normal,
        };
        let text = match run.name() {
            "br" => "\n".into(),
            "r" | "fld" => run.text_at("t"),
            _ => run.find("oMath").map(math::formula).unwrap_or_default(),
        };
        if let Some(address) = run.at("rPr/hlinkClick").and_then(|link| relations.target(link)) {
            out.link(&text, address);
        }
        runs.push(script, &text);
    }
    runs.take()
}

/// Writes the chart or diagram that `node` stands for, if it does.
pub(super) fn write(node: Node, archive: &mut Archive, relations: &Relations, out: &mut Writer) -> Result {
    let Some(part) = relations.target(node).filter(|_| ["chart", "relIds"].contains(&node.name())) else {
        return Ok(());
    };
    let tree = archive.optional_xml(part)?;
    let titles: Vec<_> = tree.root().all("p").map(|line| text(line, &Relations::default(), out)).collect();
    if node.name() == "relIds" {
        titles.iter().for_each(|label| out.item(0, "-", label));
        return Ok(());
    }
    out.paragraph(&format!("Chart: {}", titles.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("; ")));
    let (mut header, mut rows) = (Vec::new(), BTreeMap::<usize, BTreeMap<usize, String>>::new());
    for (series, column) in tree.root().all("ser").zip(1..) {
        header.push((column, series.child("tx").and_then(|name| name.find("v")).map_or("Value".into(), Node::text)));
        for (name, column) in [("cat", 0), ("xVal", 0), ("val", column), ("yVal", column)] {
            let Some(values) = series.child(name) else { continue };
            let format = values.find("formatCode").map(|code| cells::Format::parse(&code.text()));
            for point in values.all("pt") {
                let value = point.text_at("v");
                let number = format.as_ref().zip(value.parse().ok()).map(|(format, number)| format.show(number, false));
                rows.entry(point.number("idx").unwrap_or(0))
                    .or_default()
                    .entry(column)
                    .or_insert(number.unwrap_or(value));
            }
        }
    }
    let mut table = Table::default();
    table.push_placed(header)?;
    rows.into_values().try_for_each(|row| table.push_placed(row.into_iter().collect()))?;
    table.write(out)
}
