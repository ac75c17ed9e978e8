//! A stored text as sentences and table cells, each with what it stands under.

use std::{cell::OnceCell, collections::HashMap, ops::Range};

use regex::Regex;
use serde::Serialize;

use crate::{
    figures::{self, Figure},
    quotes::Letters,
    statements, words,
};

const CONTEXT_BYTES: usize = 240;
const LONGEST_PIECE_BYTES: usize = 600;
/// A line of its own that is no longer, and no sentence, is a term or a caption for what follows.
const LONGEST_TERM_BYTES: usize = 60;
/// A longer line that ends in mid-sentence was wrapped.
const SHORTEST_WRAPPED_BYTES: usize = 55;

// What a page holds beside its words: addresses, reference marks, page breaks, and what is struck out.
pattern!(
    NOISE,
    r"\]\([^()\s]*\)|https?://\S+|\[(?:\^?(?:page |note )?[0-9]{1,3}|[a-z]|citation needed| ?edit ?)\]|~~[^~\n]+~~"
);
// A number here counts sections or items, and is no figure.
pattern!(
    MARKER,
    r"^\s*(?:#+ +(?:[0-9]{1,2}(?:\.[0-9]{1,2})*\. +|[0-9]{1,2}(?:\.[0-9]{1,2})+ +)?|[-*+>•] +|[0-9]{1,3}[.)] +|```.*)"
);
pattern!(IDENTIFIER, r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+");
// A term that is defined, as in "wal_level", "fsync (boolean)" or "PRAGMA busy_timeout".
pattern!(DEFINED, r"^(?:[A-Z]+ )?(?:\w+\.)?([A-Za-z]\w*_\w+|[a-z]\w* ?\()");
// A function, a class or a constant, above its description.
pattern!(SIGNATURE, r"^(?:[a-z]+ )?[A-Za-z_](?:[\w.]*\([^\n]{0,200}\)|\w*(?:\.[A-Za-z_]\w*)+)$");
// With the name of a language, which no reader sees.
pattern!(FENCE, r"```[\w+-]*");
pattern!(ASIDE_HEADING, r"(?i)^(?:note|tip|important|warning|caution|example)s?$");

/// A stretch of a stored text, with what stands around it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Passage {
    pub before: String,
    pub text: String,
    pub after: String,
}

/// A sentence, a heading or a table cell.
pub(crate) struct Piece {
    pub span: Range<usize>,
    /// Without markup. A cell's names its row and column.
    pub text: String,
    /// The heading or term that it stands under.
    pub topic: Option<usize>,
    /// It follows another sentence of its paragraph.
    pub follows: bool,
    pub is_topic: bool,
    /// The stem of the one thing that it is about, if it has such a name: its row, the setting that it stands under,
    /// or the identifier last named in its paragraph.
    pub subject: Option<String>,
}

pub(crate) struct Page<'a> {
    text: &'a str,
    /// The same length as `text`.
    words: String,
    letters: OnceCell<Letters>,
    figures: OnceCell<Vec<(usize, Figure)>>,
    pub pieces: Vec<Piece>,
    /// The pieces that hold each stem.
    places: HashMap<String, Vec<usize>>,
}

impl<'a> Page<'a> {
    pub fn new(text: &'a str) -> Self {
        let words = blanked(text, &NOISE);
        let (pieces, mut stems, mut places) = (pieces(&words), HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (number, piece) in pieces.iter().enumerate() {
            for word in words::of(&piece.text) {
                let stem: &String = stems.entry(word.plain.clone()).or_insert_with(|| word.stem());
                let places = places.entry(stem.clone()).or_default();
                places.extend((places.last() != Some(&number)).then_some(number));
            }
        }
        Self { text, words, letters: OnceCell::new(), figures: OnceCell::new(), pieces, places }
    }

    pub fn places(&self, stem: &str) -> &[usize] {
        self.places.get(stem).map_or(&[], Vec::as_slice)
    }

    /// Each with its piece, in order.
    pub fn figures(&self) -> &[(usize, Figure)] {
        let of =
            |(number, piece): (usize, &Piece)| figures::in_page(&piece.text).into_iter().map(move |it| (number, it));
        self.figures.get_or_init(|| self.pieces.iter().enumerate().flat_map(of).collect())
    }

    pub fn are_near(&self, one: usize, other: usize) -> bool {
        one.abs_diff(other) <= 2 && self.pieces[one].topic == self.pieces[other].topic
    }

    /// A quotation without the addresses and reference marks that it has copied from this page.
    pub fn without_noise(&self, quote: &str) -> String {
        let copied = |found: &regex::Captures| {
            let is_ours = self.text.contains(found[0].trim_end_matches(['.', ',', ')']));
            if is_ours { " ".to_owned() } else { found[0].to_owned() }
        };
        NOISE.replace_all(quote, copied).into_owned()
    }

    pub fn find_quote(&self, quote: &str) -> Option<Range<usize>> {
        self.letters.get_or_init(|| Letters::of(&blanked(&self.words, &FENCE))).find(quote, &self.words)
    }

    /// The pieces as running text, in the page's order, each after its topic.
    pub fn prose(&self, chosen: &[usize]) -> String {
        let mut all: Vec<_> = chosen.iter().flat_map(|at| self.pieces[*at].topic.into_iter().chain([*at])).collect();
        all.sort_unstable();
        all.dedup();
        let ended = |at: &usize| match &self.pieces[*at] {
            Piece { text, .. } if text.ends_with(['.', '!', '?', ':', '。', '"', '”']) => text.clone(),
            Piece { text, is_topic, .. } => format!("{text}{}", if *is_topic { ':' } else { '.' }),
        };
        all.iter().map(ended).collect::<Vec<_>>().join(" ")
    }

    pub fn passage(&self, span: Range<usize>) -> Passage {
        let text = self.text;
        let (start, end) = (text.floor_char_boundary(span.start), text.ceil_char_boundary(span.end));
        let from = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES));
        let (before, after) = (&text[from..start], &text[end..text.ceil_char_boundary(end + CONTEXT_BYTES)]);
        let cut_before = before.split_once(' ').filter(|_| from > 0).map(|(_, rest)| format!("…{rest}"));
        let cut_after =
            after.rsplit_once(' ').filter(|_| end + after.len() < text.len()).map(|(rest, _)| format!("{rest}…"));
        Passage {
            before: cut_before.unwrap_or(before.into()),
            text: text[start..end].into(),
            after: cut_after.unwrap_or(after.into()),
        }
    }
}

/// Paragraphs, items, headings and rows, with their wrapped lines joined.
fn blocks(text: &str) -> Vec<&str> {
    let (mut blocks, mut start, mut at, mut last) = (Vec::new(), 0, 0, "");
    for line in text.split_inclusive('\n') {
        let is_open = last.len() >= SHORTEST_WRAPPED_BYTES && !last.ends_with(['.', '!', '?', ':', '"', '”']);
        let is_plain = !line.trim().is_empty() && !line.starts_with('|') && !MARKER.is_match(line);
        let may_go_on = !last.is_empty() && !last.starts_with(['#', '|']);
        if !(is_plain && may_go_on && (is_open || line.trim_start().starts_with(char::is_lowercase))) {
            blocks.push(&text[start..at]);
            start = at;
        }
        (at, last) = (at + line.len(), line.trim());
    }
    blocks.push(&text[start..]);
    blocks.retain(|block| block.contains(char::is_alphanumeric) || block.starts_with(['|', '`']));
    blocks
}

fn pieces(text: &str) -> Vec<Piece> {
    let span = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    };
    let (mut pieces, mut topic, mut columns) = (Vec::new(), None, Vec::new());
    let mut in_code = false;
    let mut blocks = blocks(text).into_iter().map(str::trim).peekable();
    while let Some(block) = blocks.next() {
        if let Some(row) = block.strip_prefix('|') {
            let cells: Vec<_> = row.trim_end_matches('|').split('|').map(str::trim).collect();
            let is_header = blocks.next_if(|next| next.chars().all(|letter| "|-: \r\n".contains(letter))).is_some();
            // A table of names and values has no header, though Markdown gives it one.
            let is_value = |cell: &str| cell.starts_with(char::is_numeric) || cell.len() > LONGEST_TERM_BYTES;
            if is_header && !(cells.len() == 2 && is_value(cells[1])) {
                columns = cells;
                continue;
            }
            for (at, cell) in cells.iter().enumerate().skip(usize::from(cells.len() > 1)) {
                let text = plain(&cell_in_words(cells[0], columns.get(at).copied().unwrap_or_default(), cell));
                let subject = Some(words::of(cells[0])).filter(|it| it.len() == 1 && at > 0).map(|it| it[0].stem());
                let piece = Piece { span: span(cell), text, topic, follows: false, is_topic: false, subject };
                pieces.extend((!cell.is_empty()).then_some(piece));
            }
            continue;
        }
        columns.clear();
        in_code ^= block.matches("```").count() % 2 == 1;
        let marker = MARKER.find(block).map_or("", |marker| marker.as_str());
        let body = &block[marker.len()..];
        let is_term = !in_code
            && body.len() <= LONGEST_TERM_BYTES
            && !body.contains(['.', '!', '?', ':', ';', '。', '='])
            && !marker.contains(['-', '*', '>', '•'])
            && blocks.peek().is_some_and(|next| next.len() > LONGEST_TERM_BYTES);
        if body.is_empty() || ASIDE_HEADING.is_match(body) {
            continue;
        }
        let is_named = is_term || marker.starts_with('#') && !in_code && body.len() <= LONGEST_PIECE_BYTES;
        if is_named || !in_code && !marker.contains(['-', '*', '•']) && SIGNATURE.is_match(body) {
            topic = Some(pieces.len());
            let text = plain(body);
            let subject =
                DEFINED.captures(&text).filter(|_| is_named).and_then(|it| words::of(&it[1]).pop()).map(|it| it.stem());
            pieces.push(Piece { span: span(body), text, topic: None, follows: false, is_topic: true, subject });
            continue;
        }
        let (defined, mut named) = (topic.and_then(|topic| pieces[topic].subject.clone()), None);
        for (at, part) in statements::sentences(body).into_iter().flat_map(shortened).enumerate() {
            let text = plain(part);
            named = IDENTIFIER.find(&text).map(|it| it.as_str().to_lowercase()).or(named);
            let subject = defined.clone().or(named.clone());
            pieces.push(Piece { span: span(part), text, topic, follows: at > 0, is_topic: false, subject });
        }
    }
    pieces
}

/// A report's cells and a source's are put in the same words, so that they can be compared.
pub(crate) fn cell_in_words(row: &str, column: &str, value: &str) -> String {
    let [row, column] = [row, column].map(|name| &name[..name.floor_char_boundary(LONGEST_PIECE_BYTES / 4)]);
    let value = &value[..value.floor_char_boundary(4 * LONGEST_PIECE_BYTES)];
    match column {
        _ if row == value || row.is_empty() && column.is_empty() => value.into(),
        "" => format!("{row}: {value}"),
        _ => format!("{row}, {column}: {value}"),
    }
}

fn shortened(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let window = &rest[..rest.floor_char_boundary(LONGEST_PIECE_BYTES)];
        let after = |stop: &&str| window.rfind(stop).filter(|at| *at > window.len() / 3).map(|at| at + stop.len());
        let cut = [". ", "; ", ", ", " "].iter().find_map(after).filter(|_| window.len() < rest.len());
        let part;
        (part, rest) = rest.split_at(cut.unwrap_or(window.len()));
        Some(part).filter(|part| !part.is_empty())
    })
}

pub(crate) fn plain(text: &str) -> String {
    let text = text.replace("-\n", "").replace("**", "").replace(['`', '[', ']', '\\'], "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Spaces in place of each match, so that all else keeps its place.
pub(crate) fn blanked(text: &str, pattern: &Regex) -> String {
    pattern.replace_all(text, |found: &regex::Captures| " ".repeat(found[0].len())).into_owned()
}
