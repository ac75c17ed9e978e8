//! A formula, in MathML or in Office's markup, as one line of plain text.

use crate::{
    tree::Node,
    writer::{grouped, tidy},
};

pub(crate) fn formula(node: Node) -> String {
    tidy(&text(node))
}

fn text(node: Node) -> String {
    if let Some(text) = node.as_text() {
        return text.trim().replace(['\u{2061}', '\u{2062}', '\u{2063}', '\u{2064}'], " ");
    }
    let name = node.name();
    if name.starts_with("annotation") || name.ends_with("Pr") || ["mphantom", "del"].contains(&name) {
        return String::new();
    }
    let children = node.children().filter(|child| child.as_text().is_none_or(|text| !text.trim().is_empty()));
    let parts: Vec<_> = children.filter(|child| !child.name().ends_with("Pr")).map(text).collect();
    let part = |index: usize| parts.get(index).map_or("", |part| part.trim());
    let marked = |mark: &str, index| {
        if part(index).is_empty() { String::new() } else { format!("{mark}{}", grouped(part(index))) }
    };
    let sign = |name, usual| node.elements().next().and_then(|it| it.child(name)?.get("val")).unwrap_or(usual);
    match name {
        "mfrac" | "f" => format!(" {}/{} ", grouped(part(0)), grouped(part(1))),
        "msup" | "mover" | "sSup" | "limUpp" => format!("{}{} ", part(0), marked("^", 1)),
        "msub" | "munder" | "sSub" | "limLow" => format!("{}{} ", part(0), marked("_", 1)),
        "msubsup" | "munderover" | "sSubSup" => format!("{}{}{} ", part(0), marked("_", 1), marked("^", 2)),
        "nary" => format!("{}{}{} {}", sign("chr", "∫"), marked("_", 0), marked("^", 1), part(2)),
        "msqrt" => format!("√{} ", grouped(&parts.concat())),
        "mroot" => format!("{}^(1/{})", grouped(part(0)), part(1)),
        "rad" if part(0).is_empty() => format!("√{} ", grouped(part(1))),
        "rad" => format!("{}^(1/{})", grouped(part(1)), part(0)),
        "mfenced" => {
            format!("{}{}{}", node.get("open").unwrap_or("("), parts.join(", "), node.get("close").unwrap_or(")"))
        }
        "d" => format!("{}{}{}", sign("begChr", "("), parts.join(", "), sign("endChr", ")")),
        "mtable" | "m" | "eqArr" => format!("[{}]", parts.join("; ")),
        "mtr" | "mr" => parts.join(", "),
        "mo" if ["=", "<", ">", "≤", "≥", "≈", "≠"].contains(&part(0)) => format!(" {} ", part(0)),
        "mtext" | "mspace" | "func" | "fName" => format!(" {} ", parts.concat()),
        _ => parts.concat().replace(" )", ")"),
    }
}
