//! RSS and Atom.

use crate::{Label, Result, html, tree::Node, writer::Writer, xml};

pub(crate) fn write(bytes: &[u8], label: Label, out: &mut Writer) -> Result {
    let text = xml::decode(bytes, label.charset());
    let Ok(tree) = xml::parse(&text) else {
        out.note("The feed is not well-formed, so it is shown as it is written.");
        out.lines(&text);
        return Ok(());
    };
    let feed = tree.root().find("channel").or(tree.root().child("feed")).unwrap_or(tree.root());
    let title = line(feed, &["title"], out);
    out.title(&title);
    out.date(&first(feed, &["updated", "lastBuildDate", "pubDate", "date"]).map(Node::text).unwrap_or_default());
    out.heading(1, &title);
    first(feed, &["description", "subtitle"]).map(|about| content(about, out)).transpose()?;
    for entry in tree.root().descendants().filter(|node| ["item", "entry"].contains(&node.name())) {
        let title = line(entry, &["title"], out);
        let link = entry.named("link").find(|link| link.get("rel").is_none_or(|relation| relation == "alternate"));
        let address = link.map(|link| link.get("href").map_or_else(|| link.text(), String::from)).unwrap_or_default();
        out.link(&title, address.trim());
        out.heading(2, &title);
        let authors = entry.elements().filter(|it| ["author", "creator"].contains(&it.name()));
        let authors = authors.map(|author| author.child("name").unwrap_or(author).text());
        let date = first(entry, &["published", "pubDate", "date", "updated"]).map(Node::text);
        out.paragraph(&format!("{}\n{address}", authors.chain(date).collect::<Vec<_>>().join(", ")));
        let body = first(entry, &["encoded", "content", "description", "summary", "group/description"]);
        body.map(|body| content(body, out)).transpose()?;
    }
    Ok(())
}

fn first<'a>(node: Node<'a>, paths: &[&str]) -> Option<Node<'a>> {
    paths.iter().find_map(|path| node.at(path).filter(|found| !found.text().trim().is_empty()))
}

fn line(node: Node, paths: &[&str], out: &mut Writer) -> String {
    match first(node, paths) {
        Some(found) if found.attribute("type") == "html" => out.cell(|out| drop(content(found, out))),
        found => found.map(Node::text).unwrap_or_default(),
    }
}

fn content(node: Node, out: &mut Writer) -> Result {
    let is_plain =
        node.get("type").map_or(["summary", "content", "subtitle"].contains(&node.name()), |kind| kind == "text");
    out.nesting += 1;
    let written = match node.elements().next() {
        Some(_) => html::write_whole(node, out),
        None if is_plain => {
            node.text().split("\n\n").for_each(|paragraph| out.paragraph(&paragraph.replace('\n', " ")));
            Ok(())
        }
        None => html::parse(&node.text()).and_then(|tree| html::write_whole(tree.root(), out)),
    };
    out.nesting -= 1;
    written
}
