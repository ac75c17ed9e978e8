//! A report as blocks of plain text, with a mark wherever it names a source.

use std::{collections::HashMap, ops::Range};

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeWithOffset};
use unicode_normalization::UnicodeNormalization;

use crate::quoted::words_taken_for_marks;

/// A mark is `OPEN`, the mention's number, `LABEL`, the link's words, `CLOSE`.
pub(crate) const OPEN: char = '\u{e000}';
const LABEL: char = '\u{e001}';
pub(crate) const CLOSE: char = '\u{e002}';
/// Ends each cell of a row.
pub(crate) const CELL: char = '\u{e003}';
/// A longer range, such as `[1-500]`, is not of citations.
const LONGEST_RANGE: usize = 20;

pattern!(pub(crate) MARK, r"\x{e000}([0-9]+)\x{e001}([^\x{e000}\x{e002}]*)\x{e002}");
pattern!(
    IN_TEXT,
    r#"(?<url>(?i:https?://|\bwww\.)[!#-&(-;=?-\\^-{}~'\p{Latin}\p{Greek}\p{Cyrillic}]+)|\[(?<note>\^[^\]\s]{1,40})\]|[\[【［](?i:(?:sources?|refs?\.?|quelle) ?)?(?<numbers>[0-9]{1,3}(?:(?:[,;，、] ?| ?[-–] ?)[0-9]{1,3})*)(?:[,:] ?(?i:pp?\.|pages?|S\.|§|ch\.|sec\.)[^\]]{1,20}|(?::[0-9]+)?†[^】\]]{0,60})?[\]】］]|\((?i:sources?|refs?\.?) (?<named>[0-9]{1,3}(?:(?:, ?|[-–])[0-9]{1,3})*)\)|(?<raised>[⁰¹²³⁴-⁹]{1,3}(?:[,˒⁻][⁰¹²³⁴-⁹]{1,3})*|\^[0-9]{1,3}\b|\^\([0-9][0-9, –-]{0,40}\))"#
);
pattern!(HREF, r#"(?i)<a\s[^>]*?href\s*=\s*["']([^"']+)["'][^>]*>|</?[a-z!][^>]*>"#);
pattern!(STARTS_ENTRY, r"(?i)^(?:\[[0-9]{1,3}\]|sources?\s*(?::|$))");
pattern!(
    SOURCES,
    r"(?i)^\W*(?:[0-9.]+ )?(?:sources?|references?|bibliography|citations|footnotes|works cited|further reading|links|notes and references|endnotes|quellen\w*|literatur\w*|einzelnachweise|références|bibliographie|fuentes|referencias|bibliograf[ií]a|fonti|fontes|referências|bronnen|källor|źródła|источники|литература|参考文献|参考资料|来源|出典|참고 ?문헌|출처)(?: \w+)?\W*$"
);

pub(crate) enum Target {
    Address(String),
    /// A footnote's label with its `^`, or a number in a list of sources.
    Note(String),
}

pub(crate) struct Mention {
    pub target: Target,
    /// Where it ends in the report.
    pub end: usize,
    /// How it stood in plain text. A link or a footnote has none.
    pub written: Option<String>,
}

#[derive(Default)]
pub(crate) struct Block {
    pub text: String,
    /// Which paragraph, list or table at the top level it is part of.
    pub group: usize,
    pub is_heading: bool,
    pub is_item: bool,
    pub is_row: bool,
    pub is_header: bool,
    pub is_quote: bool,
    /// It stands under a heading such as "Sources".
    pub lists_sources: bool,
    /// The footnote or numbered source that it defines.
    pub defines: Option<String>,
    pub end: usize,
    /// Lengths of the text, each with where that much of it ends in the report.
    ends: Vec<(usize, usize)>,
}

impl Block {
    /// Where the first `length` bytes of its text end in the report.
    pub fn place_of(&self, length: usize) -> usize {
        let next = self.ends.get(self.ends.partition_point(|(written, _)| *written < length));
        next.map_or(self.end, |(written, end)| end.saturating_sub(written - length))
    }

    /// Puts words in the place of marks, which come in order.
    fn restore(&mut self, marks: Vec<(Range<usize>, &str)>) {
        let (mut text, mut done, mut lengths) = (String::new(), 0, self.ends.iter_mut().map(|it| &mut it.0).peekable());
        for (place, words) in marks {
            while let Some(length) = lengths.next_if(|length| **length <= place.start) {
                *length = text.len() + length.saturating_sub(done);
            }
            text.extend([&self.text[done..place.start], words]);
            done = place.end;
        }
        lengths.for_each(|length| *length = text.len() + length.saturating_sub(done));
        self.text = text + &self.text[done..];
    }
}

#[derive(Default)]
pub(crate) struct Blocks {
    pub blocks: Vec<Block>,
    pub mentions: Vec<Mention>,
    /// Addresses given as `[1]: URL`.
    pub defined: HashMap<String, String>,
}

#[derive(Default)]
struct Reader {
    read: Blocks,
    block: Block,
    depth: usize,
    quotes: usize,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    footnote: Option<String>,
    sources_until: usize,
    in_link: bool,
    unread: usize,
}

pub(crate) fn read(report: &str) -> Blocks {
    let options = Options::ENABLE_FOOTNOTES
        | Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let (parser, mut reader) = (Parser::new_ext(report, options), Reader::default());
    let definitions = parser.reference_definitions().iter();
    reader.read.defined = definitions.map(|(label, link)| (label.into(), link.dest.to_string())).collect();
    for (event, range) in TextMergeWithOffset::new(parser.into_offset_iter()) {
        reader.take(event, range, report);
    }
    reader.flush();
    reader.read
}

/// The text as a reader sees it.
pub(crate) fn unmarked(text: &str) -> String {
    MARK.replace_all(text, "$2").into_owned()
}

impl Reader {
    fn take(&mut self, event: Event, range: Range<usize>, report: &str) {
        match event {
            Event::Start(tag) => {
                self.start(tag, range.end, report.get(range).unwrap_or_default());
                self.depth += 1;
            }
            Event::End(tag) => {
                self.depth -= 1;
                self.end(tag);
            }
            _ if self.unread > 0 => {}
            Event::Text(text) => {
                if self.block.text.ends_with('\n') && self.starts_entry(&text) {
                    self.flush();
                }
                self.text(&text, range, report);
            }
            // Quotation marks in code quote nobody.
            Event::Code(code) => self.push(&code.replace(['"', '\''], ""), range.end),
            Event::Html(html) | Event::InlineHtml(html) => self.html(&html, range, report),
            Event::FootnoteReference(label) => self.mark(Target::Note(format!("^{}", label.to_lowercase())), range.end),
            Event::SoftBreak | Event::HardBreak => self.block.text.push('\n'),
            _ => {}
        }
    }

    /// A line may start with `[1]` only because a sentence was wrapped there.
    fn starts_entry(&self, line: &str) -> bool {
        let is_list = self.block.text.starts_with(OPEN) || self.lists_sources() || SOURCES.is_match(&self.block.text);
        !self.in_link && STARTS_ENTRY.is_match(line) && (is_list || !line.starts_with('['))
    }

    fn lists_sources(&self) -> bool {
        self.block.group < self.sources_until
    }

    fn start(&mut self, tag: Tag, end: usize, written: &str) {
        match tag {
            Tag::Link { .. } if self.unread > 0 || self.in_link => {}
            Tag::Link { link_type, dest_url, .. } => {
                // `[1][2]` is two citations, though Markdown reads it as one link.
                let first = written.strip_prefix('[').and_then(|rest| rest.split_once("][")).map(|(first, _)| first);
                if let Some(first) = first.filter(|first| self.read.defined.contains_key(*first)) {
                    self.mark(Target::Note(first.into()), end);
                }
                let address = if link_type == LinkType::Email { "mailto:" } else { &dest_url };
                self.open(Target::Address(address.into()), end);
                self.in_link = true;
            }
            Tag::Image { .. } => self.unread += 1,
            Tag::Emphasis | Tag::Strong | Tag::TableCell => {}
            tag => {
                self.flush();
                self.block.group += usize::from(self.depth == 0);
                self.start_block(tag);
            }
        }
    }

    fn start_block(&mut self, tag: Tag) {
        match tag {
            Tag::CodeBlock(_) | Tag::MetadataBlock(_) => self.unread += 1,
            Tag::Heading { .. } => (self.block.is_heading, self.sources_until) = (true, 0),
            Tag::TableRow => self.block.is_row = true,
            Tag::TableHead => (self.block.is_row, self.block.is_header) = (true, true),
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::List(first) => self.lists.push(first),
            Tag::FootnoteDefinition(label) => self.footnote = Some(format!("^{}", label.to_lowercase())),
            Tag::Item => {
                let lists_sources = self.lists_sources();
                if let Some(Some(number)) = self.lists.last_mut() {
                    self.block.defines = lists_sources.then(|| number.to_string());
                    *number += 1;
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Link if self.in_link && self.unread == 0 => {
                self.block.text.push(CLOSE);
                self.in_link = false;
            }
            TagEnd::Image | TagEnd::CodeBlock | TagEnd::MetadataBlock(_) => self.unread -= 1,
            TagEnd::TableCell => self.block.text.push(CELL),
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link => {}
            tag => {
                self.flush();
                match tag {
                    TagEnd::BlockQuote(_) => self.quotes -= 1,
                    TagEnd::List(_) => drop(self.lists.pop()),
                    TagEnd::FootnoteDefinition => self.footnote = None,
                    _ => self.block.defines = None,
                }
            }
        }
    }

    fn flush(&mut self) {
        if self.block.text.trim().is_empty() {
            return self.block.text.clear();
        }
        let (group, lists_sources) = (self.block.group, self.lists_sources());
        let block = std::mem::replace(&mut self.block, Block { group, ..Block::default() });
        if SOURCES.is_match(&block.text) {
            self.sources_until = if block.is_heading { usize::MAX } else { self.sources_until.max(group + 2) };
        }
        let defines = self.footnote.clone().or(block.defines);
        let (is_item, is_quote) = (!self.lists.is_empty(), self.quotes > 0);
        let mut block = Block { defines, is_item, is_quote, lists_sources, ..block };
        block.restore(words_taken_for_marks(&block, &self.read.mentions));
        self.read.blocks.push(Block { text: block.text.trim().into(), ..block });
    }

    /// Finds the addresses and references that Markdown takes for plain text.
    fn text(&mut self, text: &str, range: Range<usize>, report: &str) {
        let (mut done, mut end, in_link) = (0, range.start, self.in_link);
        for found in IN_TEXT.captures_iter(text).take_while(|_| !in_link) {
            let whole = found.get_match();
            if found.name("raised").is_some() && is_power(&text[..whole.start()]) {
                continue;
            }
            let written =
                if found.name("url").is_some() { without_punctuation(whole.as_str()) } else { whole.as_str() };
            let rest = report.get(end..range.end).unwrap_or_default();
            end = rest.find(written).map_or(range.end, |at| end + at + written.len());
            self.push(&text[done..whole.start()], end.saturating_sub(written.len()));
            done = whole.start() + written.len();
            let first = self.read.mentions.len();
            match (found.name("note"), found.name("numbers").or(found.name("named")).or(found.name("raised"))) {
                (Some(label), _) => self.mark(Target::Note(label.as_str().to_lowercase()), end),
                (_, Some(list)) => {
                    numbers(list.as_str()).iter().for_each(|it| self.mark(Target::Note(it.to_string()), end))
                }
                _ => self.mark(Target::Address(written.into()), end),
            }
            // "[1, 2]" makes two mentions, and was written once.
            for (index, mention) in self.read.mentions[first..].iter_mut().enumerate() {
                mention.written = Some(if index == 0 { written } else { "" }.into());
            }
        }
        self.push(&text[done..], range.end);
    }

    fn html(&mut self, html: &str, range: Range<usize>, report: &str) {
        let mut done = 0;
        for tag in HREF.captures_iter(html) {
            self.text(&html[done..tag.get_match().start()], range.clone(), report);
            done = tag.get_match().end();
            if let Some(address) = tag.get(1).filter(|_| !self.in_link) {
                self.mark(Target::Address(address.as_str().replace("&amp;", "&")), range.end);
            } else if tag[0].to_lowercase().starts_with("<br") {
                self.block.text.push(' ');
            }
        }
        self.text(&html[done..], range, report);
    }

    /// The report cannot write marks of its own.
    fn push(&mut self, text: &str, end: usize) {
        self.block.text.extend(text.chars().filter(|letter| ![OPEN, LABEL, CLOSE, CELL].contains(letter)));
        self.block.end = end;
        self.block.ends.push((self.block.text.len(), end));
    }

    fn open(&mut self, target: Target, end: usize) {
        self.block.text += &format!("{OPEN}{}{LABEL}", self.read.mentions.len());
        self.read.mentions.push(Mention { target, end, written: None });
    }

    fn mark(&mut self, target: Target, end: usize) {
        if !self.in_link {
            self.open(target, end);
            self.block.text.push(CLOSE);
        }
    }
}

/// Whether a raised number after this text is as in 10³ or km².
fn is_power(before: &str) -> bool {
    let word = before.rsplit(|letter: char| !letter.is_alphanumeric()).next().unwrap_or_default();
    (1..=2).contains(&word.len())
}

/// Those of a list such as "1, 3-5", in plain or raised digits.
fn numbers(list: &str) -> Vec<usize> {
    let list: String = list.trim_matches(['^', '(', ')']).nfkd().collect();
    let range = |part: &str| {
        let mut ends = part.split(['-', '–', '−']).filter_map(|end| end.trim().parse::<usize>().ok());
        let first = ends.next()?;
        Some(first..=ends.next().filter(|last| (first..first + LONGEST_RANGE).contains(last)).unwrap_or(first))
    };
    list.split([',', ';', '、', '˒']).filter_map(range).flatten().collect()
}

/// A bare address ends before the sentence's punctuation, and before a bracket that it did not open.
fn without_punctuation(address: &str) -> &str {
    let mut unopened = address.matches(')').count().saturating_sub(address.matches('(').count());
    address.trim_end_matches(|last| match last {
        ')' if unopened > 0 => {
            unopened -= 1;
            true
        }
        _ => ".,;:!?'*".contains(last),
    })
}
