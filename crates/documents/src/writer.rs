//! Writing a document's Markdown. Every format's reader goes through it, so all come out alike.

use pagu_protocol::{Image, text::one_line};
use url::Url;

use crate::{
    Anchor, Document, Link, Picture, Result,
    find::{fold, words},
    passages,
};

const MAX_TEXT_BYTES: usize = 64 << 20;
const MAX_LINKS: usize = 20_000;
const MAX_URL_BYTES: usize = 2_000;
const MAX_AUTHORS: usize = 12;
/// Deeper lists and quotations are not indented further.
const MAX_INDENT_BYTES: usize = 24;

#[derive(Default)]
pub(crate) struct Writer {
    pub document: Document,
    /// The address that was read, and the one that its links are relative to.
    pub here: Option<Url>,
    pub base: Option<Url>,
    /// How many attachments deep it is. Their headings sink, and their titles and authors are not the document's.
    pub nesting: usize,
    /// What starts each line inside lists and quotations.
    indent: String,
    /// The same for the next line, if that starts an item.
    marked_indent: Option<String>,
    follows_item: bool,
    /// While a table's cell is written, all goes on this one line.
    cell: Option<String>,
}

/// The number of a list's item, in the style of `1`, `a`, `A`, `i` or `I`.
pub(crate) fn numeral(number: i64, style: &str) -> String {
    let numeral = match (style, number) {
        ("a" | "A", 1..=260) => {
            char::from(b'a' + ((number - 1) % 26) as u8).to_string().repeat((number as usize).div_ceil(26))
        }
        ("i" | "I", 1..4000) => {
            let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
            let mut rest = number;
            let letters = "m cm d cd c xc l xl x ix v iv i".split(' ').zip(values).map(|(letters, value)| {
                let times = rest / value;
                rest %= value;
                letters.repeat(times as usize)
            });
            letters.collect()
        }
        _ => number.to_string(),
    };
    if matches!(style, "A" | "I") { numeral.to_uppercase() } else { numeral }
}

/// With single spaces, and without the characters that no reader sees.
pub(crate) fn tidy(text: &str) -> String {
    let mut tidy = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !tidy.is_empty() && !tidy.ends_with(' ') {
            tidy.push(' ');
        }
        tidy.extend(
            word.chars()
                .filter(|it| !it.is_control() && !matches!(it, '\u{AD}' | '\u{200B}' | '\u{2060}' | '\u{FEFF}')),
        );
    }
    tidy.truncate(tidy.trim_end().len());
    tidy
}

impl Writer {
    pub fn new(name: &str) -> Self {
        let here = Url::parse(name).ok().filter(|url| url.scheme().starts_with("http"));
        Self { base: here.clone(), here, ..Self::default() }
    }

    /// A line break in the text is kept.
    pub fn paragraph(&mut self, text: &str) {
        let mut is_first = true;
        for line in text.lines().map(tidy).filter(|line| !line.is_empty()) {
            if self.add_to_cell(&line) {
                continue;
            }
            let marked = self.marked_indent.take();
            if is_first {
                self.separate(marked.is_some() && self.follows_item);
                self.follows_item = marked.is_some();
            } else {
                self.separate(true);
            }
            let indent = marked.as_deref().unwrap_or(&self.indent);
            let is_markup =
                passages::heading(&line).is_some() || passages::fence(&line).or(passages::place(&line)).is_some();
            self.document.text.extend([indent, if indent.is_empty() && is_markup { "\\" } else { "" }, &line]);
            is_first = false;
        }
    }

    pub fn heading(&mut self, level: usize, text: &str) {
        let mut text = tidy(text);
        if text.is_empty() || self.add_to_cell(&text) {
            return;
        }
        if let Some(number) = self.take_number() {
            text = format!("{number} {text}");
        }
        self.block(&format!("{} {text}", "#".repeat((level + 2 * self.nesting).clamp(1, 6))));
    }

    pub fn code(&mut self, language: &str, code: &str) {
        let code = printable(code).replace('\u{A0}', " ");
        if self.cell.is_some() || code.is_empty() {
            return self.paragraph(&code);
        }
        let longest = code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        self.block(&format!("{fence}{language}\n{code}\n{fence}"));
    }

    /// Plain text, with its own layout.
    pub fn lines(&mut self, text: &str) {
        self.block(&printable(text));
    }

    /// Markdown that stands by itself at the left margin.
    pub fn block(&mut self, markdown: &str) {
        if markdown.is_empty() || self.cell.is_some() && self.add_to_cell(&tidy(markdown)) {
            return;
        }
        if let Some(number) = self.take_number() {
            self.block(&number);
        }
        self.separate(false);
        self.document.text += markdown;
        self.follows_item = false;
    }

    /// Starts a page or a slide.
    pub fn place(&mut self, kind: &str, number: usize) {
        self.block(&format!("[{kind} {number}{}]", if self.nesting > 0 { " of the attachment" } else { "" }));
    }

    /// What is written until [`Self::close`] is an item with this marker, or a quotation if the marker is `>`.
    pub fn open(&mut self, marker: &str) -> usize {
        let outer = self.indent.len();
        if outer < MAX_INDENT_BYTES {
            if marker != ">" || self.marked_indent.is_some() {
                let start = self.marked_indent.take().unwrap_or_else(|| self.indent.clone());
                self.marked_indent = Some(format!("{start}{marker} "));
            }
            self.indent += &if marker == ">" { "> ".into() } else { " ".repeat(marker.chars().count().min(4) + 1) };
        }
        outer
    }

    pub fn close(&mut self, outer: usize) {
        self.indent.truncate(outer);
        self.marked_indent = None;
    }

    /// An item of a list, in a format that gives each its depth.
    pub fn item(&mut self, depth: usize, marker: &str, text: &str) {
        let outer = self.indent.len();
        self.indent += &"  ".repeat(depth.min(8));
        self.open(marker);
        self.paragraph(text);
        self.close(outer);
    }

    /// All that `write` writes, on one line.
    pub fn cell(&mut self, write: impl FnOnce(&mut Self)) -> String {
        let outer = self.begin_cell();
        write(self);
        self.end_cell(outer)
    }

    pub fn begin_cell(&mut self) -> [Option<String>; 2] {
        [self.cell.replace(String::new()), self.marked_indent.take()]
    }

    pub fn end_cell(&mut self, [cell, marked_indent]: [Option<String>; 2]) -> String {
        self.marked_indent = marked_indent;
        std::mem::replace(&mut self.cell, cell).unwrap_or_default()
    }

    pub fn is_in_cell(&self) -> bool {
        self.cell.is_some()
    }

    fn add_to_cell(&mut self, text: &str) -> bool {
        let number = if self.cell.is_some() { self.take_number() } else { None };
        let Some(cell) = &mut self.cell else { return false };
        if !cell.is_empty() {
            *cell += if cell.ends_with(['.', ',', ':', ';', '!', '?']) { " " } else { "; " };
        }
        cell.extend(number.iter().flat_map(|number| [number, " "]).chain([text]));
        true
    }

    fn take_number(&mut self) -> Option<String> {
        let marked = self.marked_indent.take()?;
        Some(marked.trim_matches([' ', '>', '-']).to_owned()).filter(|number| !number.is_empty())
    }

    fn separate(&mut self, is_tight: bool) {
        if !self.document.text.is_empty() {
            self.document.text += if is_tight { "\n" } else { "\n\n" };
        }
    }

    pub fn anchor(&mut self, name: &str) {
        self.document.anchors.push(Anchor { name: name.into(), at: self.document.text.len() });
    }

    /// Only links to other pages are kept.
    pub fn link(&mut self, text: &str, target: &str) {
        self.link_at(self.document.text.len(), text, target);
    }

    pub fn link_at(&mut self, at: usize, text: &str, target: &str) {
        if target.starts_with('#') || target.len() > MAX_URL_BYTES || self.document.links.len() >= MAX_LINKS {
            return;
        }
        let text = one_line(&tidy(text), 200);
        let url = Url::options().base_url(self.base.as_ref()).parse(target).ok();
        let page = |url: &Url| url[..url::Position::AfterQuery].to_owned();
        let is_elsewhere = |url: &Url| self.here.as_ref().is_none_or(|here| page(here) != page(url));
        if let Some(url) = url.filter(|url| !text.is_empty() && url.scheme().starts_with("http") && is_elsewhere(url)) {
            self.document.links.push(Link { text, url: url.into(), at });
        }
    }

    pub fn picture(&mut self, image: Image) {
        self.document.pictures.push(Picture { image, at: self.document.text.len() });
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.document.notes.push(note.into());
    }

    /// The first title given stands, as does the first date.
    pub fn title(&mut self, title: &str) {
        if self.nesting == 0 && self.document.title.is_none() {
            self.document.title = Some(one_line(&tidy(title), 300)).filter(|title| !title.is_empty());
        }
    }

    /// Takes ISO 8601, or the form of e-mail and feeds.
    pub fn date(&mut self, written: &str) {
        let written = written.trim();
        let iso = written.get(..10).and_then(|day| day.replace('/', "-").parse::<jiff::civil::Date>().ok());
        let mail = || mail_parser::DateTime::parse_rfc822(written)?.to_rfc3339().get(..10)?.parse().ok();
        if self.nesting == 0 && self.document.date.is_none() {
            self.document.date = iso.or_else(mail).filter(|date| date.year() > 1000).map(|date| date.to_string());
        }
    }

    pub fn author(&mut self, name: &str) {
        let (name, authors) = (one_line(&tidy(name), 100), &mut self.document.authors);
        let is_name = name.contains(char::is_alphabetic) && !name.contains("://");
        if self.nesting == 0 && is_name && !authors.contains(&name) && authors.len() < MAX_AUTHORS {
            authors.push(name);
        }
    }

    /// Puts the title above a text that does not have it already.
    pub fn show_title(&mut self) {
        let document = &mut self.document;
        let Some(title) = document.title.as_ref().filter(|_| self.nesting == 0) else { return };
        let key = |text: &str| words(&fold(text)).collect::<String>();
        let opening = &document.text[..document.text.floor_char_boundary(1500)];
        let (wanted, headings) = (key(title), opening.lines().filter_map(passages::heading));
        if headings.map(|(level, text)| (level, key(text))).any(|(level, text)| level == 1 || text.contains(&wanted)) {
            return;
        }
        let line = format!("# {title}{}", if document.text.is_empty() { "" } else { "\n\n" });
        document.text.insert_str(0, &line);
        let places =
            document.links.iter_mut().map(|it| &mut it.at).chain(document.anchors.iter_mut().map(|it| &mut it.at));
        places.for_each(|at| *at += line.len());
    }

    /// A small file can ask for the same text again and again, so loops ask this.
    pub fn check_size(&self, coming: usize) -> Result {
        match self.document.text.len().saturating_add(coming) > MAX_TEXT_BYTES {
            true => Err(format!("its text is over the limit of {} MiB. Split it", MAX_TEXT_BYTES >> 20)),
            false => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<Document> {
        self.check_size(0)?;
        if self.document.title.is_none() {
            let first = self.document.headings().first().filter(|it| it.level == 1).map(|it| it.text.to_owned());
            self.title(&first.unwrap_or_default());
        }
        Ok(self.document)
    }
}

/// Without control characters, or blank lines at either end.
fn printable(text: &str) -> String {
    text.trim_end().trim_start_matches('\n').replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "")
}
