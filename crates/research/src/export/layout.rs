//! A report as the blocks and spans that every format has.

use pagu_documents::Document;
use pagu_evidence::WITHHELD;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeWithOffset};

use super::is_web;

pattern!(NUMBER, r"^\s*\[?\^?[0-9]{1,3}\]?\s*$");
pattern!(NUMBERS_AT_END, r"\s*\[\^?[0-9,; ]+\]$");
pattern!(QUOTATION, r#"[“"„«][^“”"«»]{20,}[”"“»]"#);

pub(super) enum Block {
    Heading(usize, Vec<Span>),
    Paragraph(Vec<Span>),
    Quote(Vec<Span>),
    /// With its depth from 0, and its number in a numbered list.
    Item(usize, Option<u64>, Vec<Span>),
    /// The first row is the header.
    Table(Vec<Vec<Vec<Span>>>),
    Code(String),
}

#[derive(Clone)]
pub(super) enum Span {
    Text(String, Style),
    /// An index into the notes.
    Note(usize),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Style {
    pub is_bold: bool,
    pub is_italic: bool,
    pub is_code: bool,
    pub link: Option<String>,
}

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    spans: Vec<Span>,
    style: Style,
    /// Where the open link's spans begin.
    link_start: usize,
    lists: Vec<Option<u64>>,
    item: Option<(usize, Option<u64>)>,
    quotes: usize,
    rows: Vec<Vec<Vec<Span>>>,
    unshown: usize,
}

/// `marks` say where in the report each citation ends, in order, and which note it has.
pub(super) fn blocks(report: &str, marks: &[(usize, usize)]) -> Vec<Block> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let (mut reader, mut marks) = (Reader::default(), marks.iter().peekable());
    for (event, range) in TextMergeWithOffset::new(Parser::new_ext(report, options).into_offset_iter()) {
        let (is_link_end, mut done) = (event == Event::End(TagEnd::Link), 0);
        let holds_marks =
            is_link_end || matches!(event, Event::Text(_) | Event::FootnoteReference(_)) && reader.style.link.is_none();
        while let Some((end, note)) = marks.next_if(|(end, _)| holds_marks && *end <= range.end) {
            if let Event::Text(text) = &event {
                // Escapes make a text shorter than its source, so places are counted from its end.
                let until = text.floor_char_boundary(text.len().saturating_sub(range.end - end)).max(done);
                reader.text(&NUMBERS_AT_END.replace(&text[done..until], ""));
                done = until;
            } else if is_link_end && NUMBER.is_match(&plain(&reader.spans[reader.link_start.min(reader.spans.len())..]))
            {
                reader.spans.truncate(reader.link_start);
            }
            if let Some(Span::Text(before, _)) = reader.spans.last_mut() {
                before.truncate(before.trim_end().len());
            }
            reader.spans.pop_if(|last| matches!(last, Span::Text(text, _) if text.is_empty()));
            reader.spans.push(Span::Note(*note));
        }
        match event {
            Event::Text(text) => reader.text(&text[done..]),
            event => reader.take(event),
        }
    }
    without_list_of_sources(reader.blocks, report)
}

/// An export lists the sources itself. The report's own list is its last section, if that holds only numbered links.
fn without_list_of_sources(mut blocks: Vec<Block>, report: &str) -> Vec<Block> {
    pattern!(ENTRY, r"^[0-9]+\. (?:\[.*\]\(|<?https?://)");
    let entries = report.trim_end().lines().rev().take_while(|line| ENTRY.is_match(line)).count();
    let heading =
        blocks.len().checked_sub(entries + 1).filter(|at| entries > 0 && matches!(blocks[*at], Block::Heading(2.., _)));
    blocks.truncate(heading.unwrap_or(blocks.len()));
    blocks
}

impl Reader {
    fn text(&mut self, text: &str) {
        self.spans.extend((self.unshown == 0 && !text.is_empty()).then(|| Span::Text(text.into(), self.style.clone())));
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.style.is_bold ^= true,
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.style.is_italic ^= true,
            // A link to anything but the web stays empty, which shows as plain words.
            Event::Start(Tag::Link { dest_url, .. }) => {
                self.style.link = Some(if is_web(&dest_url) { dest_url.to_string() } else { String::new() });
                self.link_start = self.spans.len();
            }
            Event::End(TagEnd::Link) => self.style.link = None,
            Event::Code(code) => {
                self.spans.push(Span::Text(code.to_string(), Style { is_code: true, ..self.style.clone() }))
            }
            Event::Html(text) | Event::InlineHtml(text) if !text.starts_with("<!--") => {
                self.text(&text.replace("<br>", " "))
            }
            Event::SoftBreak | Event::HardBreak => self.text(" "),
            Event::Start(Tag::MetadataBlock(_)) => self.unshown += 1,
            Event::End(TagEnd::MetadataBlock(_)) => self.unshown -= 1,
            Event::Start(Tag::BlockQuote(_)) => self.quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => self.quotes -= 1,
            Event::Start(Tag::List(first)) => {
                self.flush();
                self.lists.push(first);
            }
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            Event::Start(Tag::Item) => {
                self.item = Some((self.lists.len().saturating_sub(1), self.lists.last().copied().flatten()));
                self.lists.last_mut().into_iter().flatten().for_each(|next| *next += 1);
            }
            Event::Start(Tag::TableHead | Tag::TableRow) => self.rows.push(Vec::new()),
            Event::End(TagEnd::TableCell) => {
                self.rows.last_mut().into_iter().for_each(|row| row.push(std::mem::take(&mut self.spans)))
            }
            Event::End(TagEnd::Table) => self.blocks.push(Block::Table(std::mem::take(&mut self.rows))),
            Event::End(TagEnd::Heading(level)) => {
                self.blocks.push(Block::Heading(level as usize, std::mem::take(&mut self.spans)))
            }
            Event::End(TagEnd::CodeBlock) => self.blocks.push(Block::Code(plain(&std::mem::take(&mut self.spans)))),
            Event::Start(Tag::CodeBlock(_) | Tag::Table(_))
            | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::HtmlBlock) => self.flush(),
            _ => {}
        }
    }

    fn flush(&mut self) {
        let spans = std::mem::take(&mut self.spans);
        self.blocks.push(match self.item {
            _ if spans.is_empty() => return,
            _ if self.quotes > 0 => Block::Quote(spans),
            Some((depth, number)) => Block::Item(depth, number, spans),
            None => Block::Paragraph(spans),
        });
        self.item = None;
    }
}

pub(super) fn plain(spans: &[Span]) -> String {
    spans.iter().map(|span| if let Span::Text(text, _) = span { text } else { "" }).collect()
}

pub(super) fn title(blocks: &[Block]) -> String {
    let heading = |block: &Block| if let Block::Heading(_, spans) = block { Some(plain(spans)) } else { None };
    blocks.iter().find_map(heading).unwrap_or_else(|| "Report".into())
}

/// Takes out what is quoted from a private source.
pub(super) fn withhold(blocks: &mut [Block], is_private: impl Fn(usize) -> bool) {
    let cites = |spans: &[Span]| spans.iter().any(|span| matches!(span, Span::Note(note) if is_private(*note)));
    let unquote = |spans: &mut Vec<Span>| {
        let cites = cites(spans);
        for span in spans.iter_mut().filter(|_| cites) {
            if let Span::Text(text, _) = span {
                *text = QUOTATION.replace_all(text, "“…”").into_owned();
            }
        }
    };
    for block in blocks {
        match block {
            Block::Quote(spans) if cites(spans) => {
                spans.retain(|span| matches!(span, Span::Note(_)));
                spans.insert(0, Span::Text(WITHHELD.into(), Style::default()));
            }
            Block::Paragraph(spans) | Block::Item(.., spans) | Block::Heading(_, spans) => unquote(spans),
            Block::Table(rows) => rows.iter_mut().flatten().for_each(unquote),
            Block::Quote(_) | Block::Code(_) => {}
        }
    }
}

/// A quotation may stand under a heading that was taken from its source. A private file's name takes its place.
pub(super) fn withhold_headings<'a>(blocks: &mut [Block], private: impl Fn(usize) -> Option<(&'a str, &'a Document)>) {
    let letters = |text: &str| text.replace(|it: char| !it.is_alphanumeric(), "");
    for at in 1..blocks.len() {
        let [Block::Heading(3.., heading), Block::Quote(spans)] = &mut blocks[at - 1..=at] else { continue };
        let words = letters(&plain(heading));
        let has_them = |(_, file): &(&str, &Document)| {
            file.title.iter().chain([&file.text]).any(|text| letters(text).contains(&words))
        };
        let mut files = spans.iter().filter_map(|span| if let Span::Note(note) = span { private(*note) } else { None });
        if let Some((name, _)) = files.find(has_them) {
            *heading = vec![Span::Text(name.into(), Style::default())];
        }
    }
}
