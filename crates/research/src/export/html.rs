//! One page that needs no script and nothing from outside.

use pagu_evidence::CitationStatus::Verified;

use super::{
    Export, Note, Source, escaped,
    layout::{Block, Span, plain},
};

const OPENING_LETTERS: usize = 30;

pub(super) fn page(export: &Export) -> String {
    let (mut body, mut lists) = (String::new(), Vec::new());
    for block in &export.blocks {
        let (depth, list) = match block {
            Block::Item(depth, number, _) => (depth + 1, if number.is_some() { "ol" } else { "ul" }),
            _ => (0, ""),
        };
        while lists.len() > depth || lists.len() == depth && lists.last().is_some_and(|open| *open != list) {
            body.extend(lists.pop().map(|list| format!("</{list}>\n")));
        }
        while lists.len() < depth {
            body += &format!("<{list}>\n");
            lists.push(list);
        }
        body += &html(export, block);
    }
    body.extend(lists.iter().rev().map(|list| format!("</{list}>\n")));
    let source = |(index, source): (usize, &Source)| {
        let notes: String = export.notes_of(index).map(|(number, it)| note(number, it, source)).collect();
        let marks: String = export.notes_of(index).map(|(number, note)| mark(number, note, "")).collect();
        let (name, particulars) = (linked(&source.title, source.url.as_deref()), escaped(&source.particulars()));
        let address = linked(source.url.as_deref().unwrap_or_default(), source.url.as_deref());
        format!("<li>{marks} {name}, {particulars} <span class=address>{address}</span>\n{notes}</li>\n")
    };
    let sources: String = export.sources.iter().enumerate().map(source).collect();
    let sources =
        if sources.is_empty() { sources } else { format!("<h2>Sources</h2>\n<ul class=sources>\n{sources}</ul>") };
    let values = [
        ("title", &*escaped(&export.title)),
        ("style", include_str!("page.css")),
        ("summary", &escaped(&export.summary)),
        ("body", &body),
        ("sources", &sources),
    ];
    crate::fill(include_str!("page.html"), &values)
}

fn html(export: &Export, block: &Block) -> String {
    let inline = |spans: &[Span]| spans.iter().map(|it| span(export, it)).collect::<String>();
    match block {
        Block::Heading(level, spans) => format!("<h{level} dir=auto>{}</h{level}>\n", inline(spans)),
        Block::Paragraph(spans) => format!("<p dir=auto>{}</p>\n", inline(spans)),
        Block::Quote(spans) => {
            let (words, marks) =
                spans.split_at(spans.iter().rposition(|it| matches!(it, Span::Text(..))).map_or(0, |last| last + 1));
            let is_quoted = is_quoted_from(export, words, marks);
            let [open, close] =
                ['“', '”'].map(|it| if is_quoted { format!("<span class=quoting>{it}</span>") } else { String::new() });
            format!("<blockquote dir=auto>{open}{}{close}{}</blockquote>\n", inline(words), inline(marks))
        }
        Block::Item(_, Some(number), spans) => format!("<li dir=auto value={number}>{}\n", inline(spans)),
        Block::Item(_, None, spans) => format!("<li dir=auto>{}\n", inline(spans)),
        Block::Code(code) => format!("<pre>{}</pre>\n", escaped(code)),
        Block::Table(rows) => {
            let row = |cells: &[Vec<Span>], tag: &str| {
                let cells: String =
                    cells.iter().map(|cell| format!("<{tag} dir=auto>{}</{tag}>", inline(cell))).collect();
                format!("<tr>{cells}</tr>\n")
            };
            let head: String = rows.iter().take(1).map(|cells| row(cells, "th")).collect();
            let rest: String = rows.iter().skip(1).map(|cells| row(cells, "td")).collect();
            format!("<div class=table><table><thead>{head}</thead><tbody>{rest}</tbody></table></div>\n")
        }
    }
}

/// In print, and to a program that reads the page, a source's words have quotation marks, which say where they end.
/// A writer's own remark may be set off in the same way, and gets none.
fn is_quoted_from(export: &Export, words: &[Span], marks: &[Span]) -> bool {
    let letters = |text: &str| text.replace(|it: char| !it.is_alphanumeric(), "");
    let (text, Some(Span::Note(note))) = (plain(words), marks.first()) else { return false };
    let opening = String::from_iter(letters(&text).chars().take(OPENING_LETTERS));
    let is_in_passage = export.notes[*note].passage.as_ref().is_some_and(|it| letters(&it.concat()).contains(&opening));
    is_in_passage && !text.starts_with(['“', '"', '„', '«'])
}

fn span(export: &Export, span: &Span) -> String {
    match span {
        Span::Note(index) => {
            let note = &export.notes[*index];
            let doubt = if note.status == Verified { String::new() } else { format!(" ({})", note.status.name()) };
            // It must not begin a line.
            format!("<span class=held>&#8288;{}</span>", mark(index + 1, note, &doubt))
        }
        Span::Text(text, style) => {
            let tags = [(style.is_code, "code"), (style.is_italic, "em"), (style.is_bold, "strong")];
            let tags = tags.into_iter().filter(|(is_set, _)| *is_set);
            tags.fold(linked(text, style.link.as_deref()), |inner, (_, tag)| format!("<{tag}>{inner}</{tag}>"))
        }
    }
}

fn linked(text: &str, url: Option<&str>) -> String {
    match url.filter(|url| !url.is_empty()) {
        Some(url) => format!("<a href=\"{}\" rel=noreferrer>{}</a>", escaped(url), escaped(text)),
        None => escaped(text),
    }
}

/// A button on the screen. In print, and to a program that reads the page, it is `[1]` followed by `doubt`.
fn mark(number: usize, note: &Note, doubt: &str) -> String {
    let status = note.status.name();
    format!(
        "<span class=\"printed {status}\">[{number}]{doubt}</span><button class=\"mark {status}\" popovertarget=note-{number} \
         value={number} aria-label=\"Note {number}, {status}\"></button>"
    )
}

fn note(number: usize, note: &Note, source: &Source) -> String {
    let status = note.status.name();
    let fault = note.fault.as_ref().map(|fault| format!(": {}", escaped(fault))).unwrap_or_default();
    let passage = match note.passage.as_ref().map(|parts| parts.each_ref().map(|part| escaped(part))) {
        Some([before, words, after]) => {
            format!("<blockquote dir=auto>{before}<mark>{words}</mark>{after}</blockquote>")
        }
        None if source.read.is_some() && source.url.is_none() => "<p>The passage is private.</p>".into(),
        None => String::new(),
    };
    format!(
        "<aside popover id=note-{number}><p><b class={status}>{number} · {status}</b>{fault} <small>{}</small></p>{passage}\
         <p class=from>{}<br><small>{}</small></p></aside>\n",
        escaped(&note.section),
        linked(&source.title, note.link.as_deref()),
        escaped(&source.particulars()),
    )
}
