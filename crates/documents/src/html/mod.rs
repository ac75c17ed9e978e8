//! A web page: its main text, and after it whatever else a reader would see.

mod decoration;
mod fields;
mod furniture;
mod head;
mod main_text;
mod parse;
mod refresh;
mod render;
mod tables;
mod visible;

use encoding_rs::Encoding;
use pagu_protocol::text::decode_as;

pub(crate) use self::parse::parse;
use self::{main_text::Page, render::Renderer, visible::Hidden};
use crate::{Label, Result, document::MARGINS, format::encoding_after, tree::Node, writer::Writer};

pub(crate) fn write_page(bytes: &[u8], label: Label, out: &mut Writer) -> Result {
    let text = decode_as(bytes, label.charset());
    let mut tree = parse(&text)?;
    // Like a browser, start again on finding that the page names its encoding.
    let declared = tree.root().all("meta").find_map(charset).filter(|_| label.charset().is_none());
    if let Some(again) = declared.map(|declared| decode_as(bytes, Some(declared))).filter(|again| *again != text) {
        tree = parse(&again)?;
    }
    let root = tree.root();
    if out.nesting > 0 {
        return write_whole(root, out);
    }
    head::describe(root, out);
    let hidden = Hidden::find(root);
    let page = Page::new(root, &hidden);
    Renderer::new(out, &|node| hidden.has(node) || page.is_margin(node), &|node| page.is_main(node)).write(root)?;
    head::notice_placeholder(root, out);
    refresh::notice(root, out)?;
    out.show_title();

    let end = out.document.text.len();
    out.block(MARGINS);
    let start = out.document.text.len();
    Renderer::new(out, &|node| hidden.has(node), &|node| !page.is_main(node)).write(root)?;
    if end == 0 || out.document.text.len() == start {
        out.document.text.replace_range(end..(start + 2).min(out.document.text.len()), "");
    }
    if out.document.text.is_empty() && !out.document.needs_browser && out.document.redirect.is_none() {
        return Err("it has no text".into());
    }
    Ok(())
}

/// For a chapter, an e-mail or an entry of a feed, which has no furniture.
pub(crate) fn write_whole(root: Node, out: &mut Writer) -> Result {
    let hidden = Hidden::find(root);
    Renderer::new(out, &|node| hidden.has(node), &|_| true).write(root)
}

/// A label that could be read as ASCII is not in UTF-16, whatever it says.
fn charset(meta: Node) -> Option<&'static Encoding> {
    let named = meta.get("charset").and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let as_header = || encoding_after(meta.get("http-equiv").and(meta.get("content"))?, "charset");
    named.or_else(as_header).map(Encoding::output_encoding)
}
