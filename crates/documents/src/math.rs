//! A formula, in MathML or in Office's markup, as one line of plain text.

use crate::{scripts::grouped, tree::Node, writer::tidy};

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
    let children: Vec<_> = children.filter(|child| !child.name().ends_with("Pr")).collect();
    let parts: Vec<_> = children.iter().copied().map(text).collect();
    let part = |index: usize| parts.get(index).map_or("", |part| part.trim());
    let marked = |mark: &str, index| match part(index) {
        "" => String::new(),
        part => format!("{mark}{}", if mark == "^" { operand(part) } else { grouped(part) }),
    };
    // Pairs of a lowered and a raised part.
    let scripts = |from: usize, to: usize| {
        (from..to).step_by(2).map(|index| marked("_", index) + &marked("^", index + 1)).collect::<String>()
    };
    let sign = |name, usual| node.elements().next().and_then(|it| it.child(name)?.get("val")).unwrap_or(usual);
    let has_no_bar = || {
        let thickness = node.attribute("linethickness").trim_end_matches(char::is_alphabetic);
        thickness.parse::<f32>() == Ok(0.0) || sign("type", "bar") == "noBar"
    };
    match name {
        "mfrac" | "f" if has_no_bar() => format!("[{}; {}]", part(0), part(1)),
        "mfrac" | "f" => format!(" {}/{} ", grouped(part(0)), operand(part(1))),
        "msup" | "mover" | "sSup" | "limUpp" => format!("{}{} ", base(part(0)), marked("^", 1)),
        "msub" | "munder" | "sSub" | "limLow" => format!("{}{} ", base(part(0)), marked("_", 1)),
        "msubsup" | "munderover" | "sSubSup" => format!("{}{} ", base(part(0)), scripts(1, 3)),
        "sPre" => format!(" {} {}", scripts(0, 2), part(2)),
        "mmultiscripts" => {
            let turn = children.iter().position(|child| child.name() == "mprescripts").unwrap_or(parts.len());
            format!(" {} {}{} ", scripts(turn + 1, parts.len()), base(part(0)), scripts(1, turn))
        }
        "nary" => format!("{}{} {}", sign("chr", "∫"), scripts(0, 2), part(2)),
        "msqrt" => format!("√{} ", operand(&row(&children, &parts))),
        "mroot" => format!("{}^(1/{})", whole(part(0)), operand(part(1))),
        "rad" if part(0).is_empty() => format!("√{} ", operand(part(1))),
        "rad" => format!("{}^(1/{})", whole(part(1)), operand(part(0))),
        "mfenced" => {
            format!("{}{}{}", node.get("open").unwrap_or("("), parts.join(", "), node.get("close").unwrap_or(")"))
        }
        "d" => format!("{}{}{}", sign("begChr", "("), parts.join(", "), sign("endChr", ")")),
        "mtable" | "m" | "eqArr" => format!("[{}]", parts.join("; ")),
        "mtr" | "mr" => parts.join(", "),
        "mo" if ["=", "<", ">", "≤", "≥", "≈", "≠"].contains(&part(0)) => format!(" {} ", part(0)),
        "mtext" | "mspace" | "func" | "fName" => format!(" {} ", parts.concat()),
        _ => row(&children, &parts),
    }
}

/// Side by side. A fraction gets brackets where its neighbour could be taken for a part of it: `(1/2) x`.
fn row(children: &[Node], parts: &[String]) -> String {
    let mut row = String::new();
    for (index, (child, part)) in children.iter().zip(parts).enumerate() {
        let next = || parts[index + 1..].iter().find_map(|part| part.trim_start().chars().next());
        let is_factor = |next: char| next.is_alphanumeric() || "([√∫∑∏!/".contains(next);
        let is_open = is_fraction(*child) && part.starts_with(' ');
        if is_open && (row.trim_end().ends_with(['/', '÷']) || next().is_some_and(is_factor)) {
            row.extend([" (", part.trim(), ") "]);
        } else {
            row += part;
        }
    }
    row.replace(" )", ")").replace("( ", "(")
}

fn is_fraction(node: Node) -> bool {
    match node.name() {
        "mfrac" | "f" => true,
        "mrow" | "mstyle" | "mpadded" => node.elements().nth(1).is_none() && node.elements().any(is_fraction),
        _ => false,
    }
}

/// What follows `/`, `^` or `√`. Letters side by side are a product: `1/(ab)`.
fn operand(text: &str) -> String {
    let text = grouped(text);
    if !text.starts_with('(') && text.matches(char::is_alphabetic).count() > 1 { format!("({text})") } else { text }
}

/// What carries a script, which may be a name such as `sin`. A sign belongs to it: `(-2)^2`.
fn base(text: &str) -> String {
    if text.starts_with(['-', '−']) && text.chars().count() > 1 { format!("({text})") } else { grouped(text) }
}

/// What stands under a root.
fn whole(text: &str) -> String {
    operand(&base(text))
}
