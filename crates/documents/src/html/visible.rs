//! What a reader of a page cannot see, even by opening its tabs and folds.

use std::collections::HashSet;

use super::decoration::is_decoration;
use crate::tree::Node;

/// Attributes in which a control names what it opens.
const OPENERS: [&str; 2] = ["aria-controls", "onclick"];

pub(super) struct Hidden(Vec<bool>);

/// Whether one of the words in the node's classes is among `wanted`.
pub(super) fn has_class(node: Node, wanted: &[&str]) -> bool {
    let mut words = node.attribute("class").as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    words.any(|word| wanted.iter().any(|wanted| word.eq_ignore_ascii_case(wanted.as_bytes())))
}

/// Whether the node's own style gives the property a value that starts so.
pub(super) fn has_style(node: Node, property: &str, start: &str) -> bool {
    let mut rules = node.attribute("style").split(';').filter_map(|rule| rule.split_once(':'));
    rules.any(|(name, value)| {
        name.trim().eq_ignore_ascii_case(property) && value.trim().to_ascii_lowercase().starts_with(start)
    })
}

fn is_never_text(node: Node) -> bool {
    match node.name() {
        "head" | "title" | "script" | "style" | "svg" | "iframe" | "option" | "datalist" | "audio" | "video"
        | "canvas" => true,
        "rp" | "noembed" | "noframes" | "map" => true,
        "template" => node.get("shadowrootmode").is_none(),
        _ => false,
    }
}

pub(super) fn is_concealed(node: Node) -> bool {
    node.name() == "noscript"
        || node.name() == "dialog" && node.get("open").is_none()
        || has_style(node, "visibility", "hidden")
        || takes_no_room(node)
}

/// It is not merely blank: what follows it moves into its place.
pub(super) fn takes_no_room(node: Node) -> bool {
    node.attributes().any(|(name, value)| match name {
        "hidden" => value != "until-found",
        "style" => has_style(node, "display", "none"),
        "class" => {
            let classes = || value.split_ascii_whitespace();
            let is_undone = |class: &str| class.contains(':') || class.starts_with("d-") && class != "d-none";
            classes().any(|class| ["hidden", "d-none", "hide", "is-hidden"].contains(&class))
                && !classes().any(is_undone)
        }
        _ => false,
    })
}

/// A permalink, a button to copy code, or line numbers.
fn is_ornament(node: Node) -> bool {
    let is_sign = || ["¶", "#", "§", "🔗", "", "\u{200B}"].contains(&node.text().trim());
    node.name() == "a"
        && node.attribute("href").starts_with('#')
        && node.get("id").or(node.get("name")).is_none()
        && is_sign()
        || node.name() != "pre" && has_class(node, &["linenos", "lineno", "lnt", "editsection"])
        || node.name() == "td" && has_class(node, &["gutter"])
}

impl Hidden {
    pub fn find(root: Node) -> Self {
        let size = root.descendants().map(|node| node.id).max().unwrap_or(0).max(root.id) + 1;
        let (mut hidden, mut concealed) = (Self(vec![false; size]), Vec::new());
        let opened: HashSet<_> = root
            .descendants()
            .flat_map(Node::attributes)
            .filter(|(name, _)| OPENERS.contains(name))
            .flat_map(|(_, value)| value.split(['"', '\'', '#', ' ']))
            .filter(|id| !id.is_empty())
            .collect();
        let shown = hidden.mark(root, &opened, &mut concealed);
        // A page may hide all its text until a script has run, or offer it only where there are no scripts.
        for (id, _) in concealed.into_iter().filter(|(_, bytes)| *bytes > 200 && *bytes > 2 * shown) {
            hidden.0[id] = false;
        }
        hidden
    }

    /// Gives the bytes of text that are shown.
    fn mark(&mut self, node: Node, opened: &HashSet<&str>, concealed: &mut Vec<(usize, usize)>) -> usize {
        if let Some(text) = node.as_text() {
            return text.trim().len();
        } else if is_never_text(node) || is_ornament(node) {
            self.0[node.id] = true;
            return 0;
        }
        let bytes = node.children().map(|child| self.mark(child, opened, concealed)).sum();
        let is_fold = || {
            opened.contains(node.attribute("id"))
                || matches!(node.attribute("role"), "tabpanel" | "region")
                || has_class(
                    node,
                    &["tab", "tabs", "accordion", "collapse", "collapsible", "answer", "faq", "spoiler", "mathml"],
                )
        };
        let is_unread = is_concealed(node) || node.attribute("aria-hidden") == "true" && is_decoration(node);
        if !is_unread || matches!(node.name(), "html" | "body") || is_fold() {
            return bytes;
        }
        self.0[node.id] = true;
        concealed.push((node.id, bytes));
        0
    }

    /// One more than the highest id of a node.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, node: Node) -> bool {
        self.0[node.id]
    }
}
