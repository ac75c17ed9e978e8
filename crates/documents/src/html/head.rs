//! What a page says about itself: its title, date and authors, and whether it only waits for its scripts.

use serde_json::Value;

use crate::{tree::Node, writer::Writer};

/// A page with more text than this has something to say, whatever else it does.
pub(super) const PLACEHOLDER_BYTES: usize = 400;

pub(super) fn describe(root: Node, out: &mut Writer) {
    if let Some(base) =
        root.all("base").find_map(|base| url::Url::options().base_url(out.here.as_ref()).parse(base.get("href")?).ok())
    {
        out.base = Some(base);
    }
    let metas: Vec<_> = root.all("meta").collect();
    let said = |names: &'static [&str]| {
        let is_named = |meta: &Node, name: &str| {
            ["name", "property", "itemprop"].iter().any(|it| meta.attribute(it).eq_ignore_ascii_case(name))
        };
        let metas = &metas;
        names
            .iter()
            .flat_map(move |name| metas.iter().filter(move |meta| is_named(meta, name)))
            .map(|meta| meta.attribute("content"))
    };
    let data = root.all("script").filter(|script| script.attribute("type") == "application/ld+json");
    let data: Vec<Value> = data.filter_map(|script| serde_json::from_str(&script.text()).ok()).collect();
    let things = data.iter().flat_map(each).flat_map(|thing| each(thing.get("@graph").unwrap_or(thing)));
    let work = things.into_iter().find(|thing| thing["datePublished"].is_string() || thing["headline"].is_string());

    said(&["citation_title", "og:title"]).for_each(|title| out.title(title));
    let title = root.all("title").find(|title| title.ancestors().all(|above| above.name() != "svg"));
    out.title(&title.map(Node::text).unwrap_or_default());

    let dates = said(&["citation_publication_date", "citation_date", "article:published_time", "datePublished"]);
    let dates = dates.chain(work.and_then(|work| work["datePublished"].as_str())).chain(said(&[
        "dc.date",
        "dcterms.date",
        "date",
    ]));
    let is_published = |time: &Node| time.get("pubdate").is_some() || time.attribute("itemprop") == "datePublished";
    dates
        .chain(root.all("time").filter(is_published).map(|time| time.attribute("datetime")))
        .for_each(|date| out.date(date));

    let named =
        work.into_iter().flat_map(|work| each(&work["author"])).filter_map(|it| it.as_str().or(it["name"].as_str()));
    let sources =
        [said(&["citation_author"]).collect(), named.collect(), said(&["author", "dc.creator"]).collect::<Vec<_>>()];
    sources.into_iter().find(|names| !names.is_empty()).into_iter().flatten().for_each(|name| out.author(name));
}

fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Called when the main text has been written.
pub(super) fn notice_placeholder(root: Node, out: &mut Writer) {
    let text = out.document.text.to_lowercase();
    let frames: Vec<_> =
        root.all("frame").chain(root.all("iframe")).filter_map(|frame| Some((frame, frame.get("src")?))).collect();

    let is_code =
        |script: Node| matches!(script.attribute("type"), "" | "module" | "text/javascript" | "application/javascript");
    let is_waiting = text.len() < PLACEHOLDER_BYTES
        && text.lines().any(asks_to_wait)
        && text.lines().all(|line| line.len() < 80 || asks_to_wait(line));
    let is_mount = |node: Node| {
        ["root", "app", "__next", "__nuxt", "main", "content"].contains(&node.attribute("id")) || node.name() == "main"
    };
    let has_empty_mount = || root.descendants().any(|node| is_mount(node) && node.text().trim().is_empty());
    let has_only_headings = text.lines().all(|line| line.is_empty() || line.starts_with('#'));
    let has_code = root.all("script").any(is_code);
    out.document.is_placeholder = has_code && (has_only_headings && text.lines().count() < 2 || is_waiting);
    out.document.needs_browser = out.document.is_placeholder
        || has_code && (has_only_headings || text.len() < PLACEHOLDER_BYTES && has_empty_mount());

    for (frame, address) in frames.into_iter().filter(|_| text.len() < PLACEHOLDER_BYTES) {
        let name = format!("Frame {}", frame.get("title").unwrap_or(frame.attribute("name")));
        if frame.name() == "frame" {
            out.paragraph(&name);
        }
        out.link(&name, address);
    }
}

pub(super) fn asks_to_wait(line: &str) -> bool {
    let words = line.trim_matches(|letter: char| !letter.is_alphabetic());
    let trails_off = line.ends_with('…') || line.ends_with("...");
    let needs_script = words.contains("javascript")
        && ["enable", "require", "need", "turn on", "disabled"].iter().any(|it| words.contains(it));
    needs_script
        || words.len() < 60 && trails_off
        || ["loading", "please wait", "just a moment", "redirecting"].contains(&words)
}
