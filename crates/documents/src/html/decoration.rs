//! `aria-hidden` hides from a screen reader, not from the eye. This tells which of it says nothing.

use super::visible::{has_class, is_concealed};
use crate::tree::Node;

/// Classes of what a style sheet keeps closed, and of copies.
#[rustfmt::skip]
const UNREAD: [&str; 18] = [
    "modal", "popup", "popover", "overlay", "drawer", "offcanvas", "dropdown", "menu", "submenu", "tooltip", "clone",
    "cloned", "duplicate", "pullquote", "katex", "mathjax", "mjx", "gutter",
];
const ICONS: [&str; 7] = ["icon", "icons", "symbols", "fa", "glyphicon", "avatar", "dashicons"];
const FOR_SCREEN_READERS: [&str; 6] = ["sr", "offscreen", "visually", "visuallyhidden", "screen", "assistive"];
/// Signs that change a number beside them.
const SIGNS: &str = "−%$€£¥≤≥±";

/// An icon, a closed panel, or a second copy of the text beside it.
pub(super) fn is_decoration(node: Node) -> bool {
    let own = letters(node, 200);
    let is_icon = || {
        let is_ligature = node.name() == "i" && !node.text().trim().contains(' ') && !own.contains(char::is_numeric);
        own.len() < 30 && (has_class(node, &ICONS) || is_ligature || node.attribute("href").starts_with('#'))
    };
    let is_copy = |other: Node| {
        let said = letters(other, 2_000);
        let may_say_more = own.len() >= 20 || has_class(other, &FOR_SCREEN_READERS);
        node.name() == "span" && (other.name() == "math" || other.child("math").is_some())
            || !is_concealed(other) && (said == own || may_say_more && said.contains(&own))
    };
    let before = std::iter::successors(node.previous(), |it| it.previous()).take(4);
    let after = std::iter::successors(node.next(), |it| it.next()).take(4);
    // Of two copies that both have the attribute, the first stays.
    let mut beside = before.chain(after.filter(|it| it.attribute("aria-hidden") != "true"));
    own.is_empty()
        || is_icon()
        || has_class(node, &UNREAD)
        || matches!(node.attribute("role"), "dialog" | "alertdialog" | "menu" | "listbox" | "tooltip")
        || node.name().starts_with("mjx-")
        || node.ancestors().take(3).any(|it| it.name() == "pre")
        || !matches!(node.name(), "td" | "th") && beside.any(is_copy)
}

/// The start of its text, without spaces and punctuation.
fn letters(node: Node, most: usize) -> String {
    let is_shown = |it: &Node| it.parent().is_none_or(|it| !matches!(it.name(), "style" | "script" | "title"));
    let texts = [node].into_iter().chain(node.descendants()).take(most).filter(is_shown).filter_map(Node::as_text);
    let letters = texts.flat_map(str::chars).filter(|it| it.is_alphanumeric() || SIGNS.contains(*it));
    letters.take(most).flat_map(char::to_lowercase).collect()
}
