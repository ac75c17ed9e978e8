//! The numbers that Word shows before items and headings. The file holds only the rules for them.

use std::collections::HashMap;

use crate::{tree::Node, writer::numeral};

const LEVELS: usize = 9;

#[derive(Default)]
pub(super) struct Lists<'a> {
    definitions: HashMap<&'a str, Node<'a>>,
    /// Those that have not been used yet may restart their definition's count.
    lists: HashMap<&'a str, (Node<'a>, bool)>,
    counts: HashMap<&'a str, [Option<i64>; LEVELS]>,
}

pub(super) fn value<'a>(node: Node<'a>, path: &str) -> Option<&'a str> {
    node.at(path)?.get("val")
}

impl<'a> Lists<'a> {
    pub fn new(numbering: Node<'a>) -> Self {
        Self {
            definitions: numbering.all("abstractNum").map(|it| (it.attribute("abstractNumId"), it)).collect(),
            lists: numbering.all("num").map(|it| (it.attribute("numId"), (it, false))).collect(),
            ..Self::default()
        }
    }

    /// The marker of the list's next item at this depth.
    pub fn next(&mut self, id: &str, depth: usize) -> Option<String> {
        let (list, is_used) =
            self.lists.get_mut(id).map(|(list, is_used)| (*list, std::mem::replace(is_used, true)))?;
        let name = value(list, "abstractNumId")?;
        let (definition, counts) = (*self.definitions.get(name)?, self.counts.entry(name).or_default());
        let at = |parent: Node<'a>, name, depth| parent.named(name).find(|it| it.number("ilvl") == Some(depth));
        let level =
            |depth| at(list, "lvlOverride", depth).and_then(|it| it.child("lvl")).or(at(definition, "lvl", depth));
        let restart = |depth| value(at(list, "lvlOverride", depth)?, "startOverride");
        let start =
            |depth| restart(depth).or_else(|| value(level(depth)?, "start")).and_then(|it| it.parse::<i32>().ok());
        let (depth, start) = (depth.min(LEVELS - 1), |depth| start(depth).map_or(1, i64::from));
        let before = counts[depth].filter(|_| is_used || restart(depth).is_none());
        counts[depth..].fill(None);
        counts[depth] = Some(before.map_or_else(|| start(depth), |count| count + 1));
        if value(level(depth)?, "numFmt") == Some("bullet") {
            return Some("-".into());
        }
        let mut marker = value(level(depth)?, "lvlText")?.to_owned();
        for (above, count) in counts.iter().enumerate().take(depth + 1) {
            let style = match level(above).and_then(|level| value(level, "numFmt")) {
                Some("lowerLetter") => "a",
                Some("upperLetter") => "A",
                Some("lowerRoman") => "i",
                Some("upperRoman") => "I",
                _ => "1",
            };
            marker = marker.replace(&format!("%{}", above + 1), &numeral(count.unwrap_or_else(|| start(above)), style));
        }
        Some(marker.trim().to_owned()).filter(|marker| !marker.is_empty())
    }
}
