//! Markdown with a list of sources, and BibTeX.

use super::{
    Export, Source,
    layout::{Block, Span},
};

pattern!(ACTIVE, r"[\\`*\[\]<|]|\b_|_\b");

/// Citations are links to their passages, numbered by source.
pub(super) fn markdown(export: &Export) -> String {
    let inline = |spans: &[Span]| inline(export, spans);
    let mut out = String::new();
    for (index, block) in export.blocks.iter().enumerate() {
        out += &match block {
            Block::Heading(level, spans) => format!("{} {}\n", "#".repeat(*level), inline(spans)),
            Block::Paragraph(spans) => inline(spans) + "\n",
            Block::Quote(spans) => format!("> {}\n", inline(spans)),
            Block::Item(depth, number, spans) => {
                let marker = number.map_or("-".into(), |number| format!("{number}."));
                format!("{}{marker} {}\n", "    ".repeat(*depth), inline(spans))
            }
            Block::Code(code) => format!("````\n{code}````\n"),
            Block::Table(rows) => {
                let row = |cells: &Vec<Vec<Span>>| {
                    format!("|{}\n", cells.iter().map(|it| format!(" {} |", inline(it))).collect::<String>())
                };
                let mut lines: Vec<_> = rows.iter().map(row).collect();
                lines.insert(1.min(lines.len()), format!("|{}\n", "---|".repeat(rows.first().map_or(0, Vec::len))));
                lines.concat()
            }
        };
        if !matches!((block, export.blocks.get(index + 1)), (Block::Item(..), Some(Block::Item(..)))) {
            out.push('\n');
        }
    }
    out += if export.sources.is_empty() { "" } else { "## Sources\n\n" };
    for (source, number) in export.sources.iter().zip(1..) {
        out += &format!("{number}. {}, {}\n", linked(&source.title, source.url.as_deref()), source.particulars());
    }
    out
}

fn inline(export: &Export, spans: &[Span]) -> String {
    let (mut out, mut open) = (String::new(), "");
    for span in spans {
        let Span::Text(text, style) = span else {
            let Span::Note(index) = span else { continue };
            let (note, number) = (&export.notes[*index], export.notes[*index].source + 1);
            let link = note.link.as_ref().map(|link| format!(" [[{number}]](<{link}>)"));
            out += &link.unwrap_or(format!(" [{number}]"));
            out.extend(note.fault.as_ref().map(|_| format!(" ({})", note.status.name())));
            continue;
        };
        let marks = ["", "*", "**", "***"][usize::from(style.is_italic) + 2 * usize::from(style.is_bold)];
        out.extend([open, marks].into_iter().filter(|_| open != marks));
        out += &if style.is_code { format!("`{text}`") } else { linked(text, style.link.as_deref()) };
        open = marks;
    }
    out + open
}

fn linked(text: &str, url: Option<&str>) -> String {
    let text = ACTIVE.replace_all(text, r"\$0");
    url.filter(|url| !url.is_empty()).map_or(text.to_string(), |url| format!("[{text}](<{url}>)"))
}

pub(super) fn bibtex(export: &Export) -> String {
    let entry = |(source, number): (&Source, usize)| {
        let words = source.title.split(|letter: char| !letter.is_ascii_alphabetic()).filter(|word| word.len() > 2);
        let key = words.take(2).collect::<String>().to_lowercase();
        let doi = source.url.as_deref().and_then(|url| url.strip_prefix("https://doi.org/"));
        let authors = source.authors.iter().map(|author| latex(author)).collect::<Vec<_>>().join(" and ");
        let fields = [
            ("title", Some(format!("{{{}}}", latex(&source.title)))),
            ("author", Some(authors).filter(|authors| !authors.is_empty())),
            ("year", source.date.as_ref().and_then(|date| Some(date.get(..4)?.into()))),
            ("doi", doi.map(|doi| doi.replace(['{', '}'], ""))),
            ("url", source.url.as_ref().map(|url| url.replace('{', "%7B").replace('}', "%7D"))),
            ("urldate", source.read.clone().filter(|_| source.url.is_some())),
            ("note", source.url.is_none().then(|| "Private file".into())),
        ];
        let fields = fields.into_iter().filter_map(|(name, value)| Some(format!("  {name} = {{{}}},\n", value?)));
        format!("@misc{{{key}{number},\n{}}}\n", fields.collect::<String>())
    };
    export.sources.iter().zip(1..).map(entry).collect::<Vec<_>>().join("\n")
}

/// BibTeX counts even escaped braces, so those are named.
fn latex(text: &str) -> String {
    let written = |letter: char| match letter {
        '&' | '%' | '$' | '#' | '_' => format!("\\{letter}"),
        '{' => "\\textbraceleft{}".into(),
        '}' => "\\textbraceright{}".into(),
        '\\' => "\\textbackslash{}".into(),
        '~' | '^' => format!("\\{letter}{{}}"),
        _ => letter.into(),
    };
    text.chars().map(written).collect()
}
