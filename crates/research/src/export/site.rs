//! Many reports as a static site, with an index that searches them and a feed.

use super::{
    Export, escaped,
    layout::{Block, plain},
};
use crate::fill;

pub struct Entry {
    /// Its file, from the top of the site.
    pub file: String,
    pub export: Export,
    /// RFC 3339.
    pub updated: String,
    /// The files of other entries.
    pub related: Vec<String>,
}

/// Each file's path and content. `id` is the same for every export of one library, and `entries` are newest first.
/// Every word comes from an [`Export`], so what that withholds is in no index or feed either.
pub fn site(title: &str, id: &str, entries: &[Entry]) -> Vec<(String, String)> {
    let (title, mut files, mut listed, mut fed) = (escaped(title), Vec::new(), String::new(), String::new());
    for Entry { file, export, updated, related } in entries {
        let up = "../".repeat(file.matches('/').count());
        let others = entries.iter().filter(|other| related.contains(&other.file));
        let others = others.map(|it| format!(" · <a href=\"{up}{}\">{}</a>", it.file, escaped(&it.export.title)));
        let bar = format!(
            "<main>\n<p class=summary><a href=\"{up}index.html\">{title}</a>{}</p>",
            others.collect::<String>()
        );
        files.push((file.clone(), export.html().replacen("<main>", &bar, 1)));

        let (name, texts) = (escaped(&export.title), texts(export));
        let opening = escaped(&pagu_protocol::text::one_line(texts.first().map_or("", String::as_str), 400));
        let (day, summary, whole) = (updated.get(..10).unwrap_or_default(), escaped(&export.summary), texts.join("\n"));
        listed += &format!(
            "<article data-text=\"{}\"><h2><a href=\"{file}\">{name}</a></h2><p dir=auto>{opening}</p>\
             <p class=summary>{day} · {summary}</p></article>\n",
            escaped(&whole)
        );
        fed += &format!(
            "<entry><id>urn:pagu:{id}:{file}</id><title>{name}</title><link href=\"{file}\"/>\
             <updated>{updated}</updated><summary>{opening}</summary></entry>\n"
        );
    }
    let values = [("title", &*title), ("style", include_str!("page.css")), ("entries", &listed)];
    let updated = entries.iter().map(|entry| &*entry.updated).max().unwrap_or("1970-01-01T00:00:00Z");
    let feed = format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<feed xmlns=\"http://www.w3.org/2005/Atom\">\n<id>urn:pagu:{id}</id>\
         <title>{title}</title><link href=\"index.html\"/><updated>{updated}</updated>\
         <author><name>{title}</name></author>\n{fed}</feed>\n"
    );
    files.extend([("index.html".into(), fill(include_str!("index.html"), &values)), ("feed.xml".into(), feed)]);
    files
}

fn texts(export: &Export) -> Vec<String> {
    let text = |block: &Block| match block {
        Block::Paragraph(spans) | Block::Quote(spans) | Block::Item(.., spans) => Some(plain(spans)),
        Block::Table(rows) => Some(rows.iter().flatten().map(|cell| plain(cell)).collect::<Vec<_>>().join(" · ")),
        Block::Heading(..) | Block::Code(_) => None,
    };
    export.blocks.iter().filter_map(text).filter(|text| text != crate::task::QUOTED).collect()
}
