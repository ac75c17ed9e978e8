//! What the fields of a form show.

use crate::tree::Node;

/// What is filled in or chosen. A password shows only dots, and a button is furniture.
pub(super) fn value(field: Node) -> Option<String> {
    let unread = ["hidden", "password", "checkbox", "radio", "submit", "reset", "button", "image", "file", "color"];
    let value = match field.name() {
        "select" => chosen(field),
        _ if unread.iter().any(|kind| field.attribute("type").eq_ignore_ascii_case(kind)) => return None,
        _ => field.attribute("value").into(),
    };
    Some(value).filter(|value| !value.trim().is_empty())
}

/// A closed list shows one option, and an open one all. An option with an empty value only asks for a choice.
fn chosen(list: Node) -> String {
    let options = list.all("option");
    let selected = options.clone().filter(|option| option.get("selected").is_some());
    let is_open = list.get("multiple").is_some() || list.number::<u32>("size").is_some_and(|rows| rows > 1);
    let shown: Vec<_> = match is_open {
        true => options.collect(),
        false => selected.last().or_else(|| list.find("option")).into_iter().collect(),
    };
    let label = |option: Node| {
        let tick = if is_open && option.get("selected").is_some() { "☑ " } else { "" };
        format!("{tick}{}", option.get("label").map_or_else(|| option.text(), String::from).trim())
    };
    shown.into_iter().filter(|option| option.get("value") != Some("")).map(label).collect::<Vec<_>>().join(", ")
}
