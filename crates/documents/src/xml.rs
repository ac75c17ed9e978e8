//! XML as a [`Tree`]. Prefixes are dropped, and no entity is ever expanded from the file or fetched.

use encoding_rs::Encoding;
use html5ever::{Attribute, QualName, data::NAMED_ENTITIES};
use pagu_protocol::text::decode_as;
use quick_xml::events::{BytesStart, Event};

use crate::{
    Result,
    format::encoding_after,
    tree::{Content, Node, ROOT, Tree},
};

pub(crate) fn decode(bytes: &[u8], declared: Option<&'static Encoding>) -> String {
    let declaration = bytes.split(|byte| *byte == b'>').next().filter(|tag| tag.starts_with(b"<?xml"));
    let own = || encoding_after(str::from_utf8(declaration?).ok()?, "encoding").map(Encoding::output_encoding);
    decode_as(bytes, declared.or_else(own))
}

pub(crate) fn parse(xml: &str) -> Result<Tree> {
    parse_streaming(xml, "", |_| Ok(()))
}

/// Hands each outermost element called `name` to `visit` and keeps none of them, so that memory stays small.
pub(crate) fn parse_streaming(xml: &str, name: &str, mut visit: impl FnMut(Node) -> Result) -> Result<Tree> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let config = reader.config_mut();
    (config.allow_dangling_amp, config.expand_empty_elements) = (true, true);
    let (mut tree, mut open, mut outer) = (Tree::new(), ROOT, None);
    let damaged = |why: &dyn std::fmt::Display| format!("it is damaged ({why})");
    loop {
        match reader.read_event().map_err(|error| damaged(&error))? {
            Event::Start(tag) => {
                if outer.is_none() && tag.local_name().as_ref() == name.as_bytes() {
                    outer = Some((std::mem::replace(&mut tree, Tree::new()), std::mem::replace(&mut open, ROOT)));
                }
                let id = tree.add(element(&tag));
                tree.insert(id, open, None);
                tree.check_limits()?;
                open = id;
            }
            Event::End(_) => {
                let closed = tree.node(open);
                open = closed.parent().map_or(ROOT, |parent| parent.id);
                if let Some(resumed) = outer.take_if(|_| open == ROOT) {
                    visit(closed)?;
                    (tree, open) = resumed;
                }
            }
            Event::Text(text) => tree.insert_text(utf8(&text).into(), open, None),
            Event::CData(text) => tree.insert_text(utf8(&text).into(), open, None),
            Event::GeneralRef(name) => tree.insert_text(entity(utf8(&name)).into(), open, None),
            Event::Eof if open != ROOT => return Err(damaged(&"it is cut short")),
            Event::Eof => return Ok(tree),
            _ => {}
        }
    }
}

fn utf8(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

fn element(tag: &BytesStart) -> Content {
    let mut attributes = tag.attributes();
    let attributes =
        attributes.with_checks(false).flatten().filter(|it| !it.key.as_ref().starts_with(b"xmlns")).map(|it| {
            let value = utf8(&it.value);
            let value = quick_xml::escape::unescape(value).unwrap_or(value.into());
            Attribute {
                name: QualName::new(None, "".into(), utf8(it.key.local_name().as_ref()).into()),
                value: (*value).into(),
            }
        });
    Content::Element {
        name: utf8(tag.local_name().as_ref()).into(),
        space: "".into(),
        attributes: attributes.collect(),
    }
}

/// Feeds and books use HTML's names too.
fn entity(name: &str) -> String {
    let number = name.strip_prefix('#').and_then(|number| match number.strip_prefix(['x', 'X']) {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => number.parse().ok(),
    });
    match number.map(|number| (number, 0)).or_else(|| NAMED_ENTITIES.get(&*format!("{name};")).copied()) {
        Some((first, second)) => {
            [first, second].into_iter().filter(|code| *code != 0).filter_map(char::from_u32).collect()
        }
        None => format!("&{name};"),
    }
}
