//! Which words of a report rest on which sources.

use std::collections::{HashMap, HashSet};

use pagu_protocol::text::one_line;
use regex::Captures;

use crate::{
    blocks::{self, Block, Blocks, CELL, CLOSE, MARK, OPEN, Target, unmarked},
    page::cell_in_words,
    quotes,
    sentence::{Sentence, words_of},
};

/// What an export has in place of a quotation from the owner's files. It claims nothing.
pub const WITHHELD: &str = "[A passage of a private file is left out.]";
/// A footnote that names more sources stands for only this many.
const MOST_SOURCES_A_NOTE: usize = 20;

pattern!(FULL_STOP, r#"[.!?]+["”’»«“')]*(?:\s|\x{e000}|$)|[。！？]+[」』”]*"#);
pattern!(
    ABBREVIATION,
    r"(?:^|[^\w’'°])(?:\p{Lu}|(?i:c|ca|cf|al|vs|dr|mr|mrs|ms|prof|st|mt|no|nos|fig|vol|pp?|approx|est|e\.g|i\.e|inc|ltd|jr|sen|gov|gen|rep|jan|feb|aug|sept?|oct|nov|dec))$"
);
pattern!(
    TRAILING,
    r"^\s*[(\[—–]?\s*(?:(?i:sources?|see|via):?\s*)?(?:\x{e000}[^\x{e002}]*\x{e002}(?:[\s,;]|and\s)*)+[)\]]?\.?\s*"
);
pattern!(CREDIT, r"(?i)^\W*(?:sources?|references?|from|via|url|quellen?|fuentes?|fonte|bron)\s*(?::\s*|\W*$)");
// An entry as pagu's own reports write it, under a heading in any language.
pattern!(LISTED, r"^\x{e000}[^\x{e002}]*\x{e002},(?: [^,]{1,60},){0,4} read [0-9]{4}-[0-9]{2}-[0-9]{2}$");
// In the list of sources of pagu's own pages and PDFs, this heads a source's passage.
pattern!(PASSAGE, r"^[0-9]+ · (?:verified|unconfirmed|misquoted|unfetched|outdated)\b");
// The `[1]` or `[1][4]` that an entry begins with.
pattern!(NUMBERS, r"^(?:\x{e000}[0-9]+\x{e001}\x{e002} ?)+");
pattern!(CALLOUT, r"^(?:\[!|\w+(?:[ ;]\w+)?:)");
pattern!(FILE_NAME, r"(?i)[\w./-]+\.(?:pdf|txt|md|markdown|csv|tsv|json|html?|xml|rst|log)\b");
pattern!(REFERENCE, r"(?i)\((?:1[5-9]|20)[0-9]{2}\)|\bet al\b|\bdoi\b|\bisbn\b|, (?:1[5-9]|20)[0-9]{2}\b");

/// Sentences, items or cells, and the sources that they share.
pub(crate) struct Statement {
    /// Never empty.
    pub parts: Vec<Sentence>,
    /// Each source as it is written, and where its mention ends in the report.
    pub sources: Sources,
    /// An entry in a list of sources, whose numbers are dates, volumes and pages.
    pub is_entry: bool,
}

type Sources = Vec<(String, usize)>;

impl Statement {
    /// What is to be checked, and how each is shown. An entry claims only what it quotes.
    pub fn claims(&self) -> Vec<(String, String)> {
        let of = |part: &Sentence| match part.claimed() {
            text if self.is_entry => {
                quotes::in_sentence(&text).iter().map(|quote| (format!("“{quote}”"), part.shown())).collect()
            }
            text if text.trim_matches(['“', '”']) == WITHHELD => Vec::new(),
            // It only introduces the others.
            text if text.ends_with(':') && self.parts.len() > 1 && !text.contains(char::is_numeric) => Vec::new(),
            text => vec![(text, part.shown())],
        };
        self.parts.iter().flat_map(of).collect()
    }
}

struct Reader<'a> {
    read: &'a Blocks,
    notes: HashMap<String, Vec<String>>,
    statements: Vec<Statement>,
    entries: Vec<Statement>,
    uncited: Vec<Sentence>,
    /// The latest blocks of one group, each with where its sentences begin among the uncited.
    latest: Vec<(&'a Block, usize)>,
    /// The group and the number of the last statement that ended in a colon.
    introduced: Option<(usize, usize)>,
    columns: Vec<String>,
}

/// Every sentence that cites something, in order, with the entries that no sentence refers to; and the factual
/// sentences that cite nothing.
pub(crate) fn of(report: &str) -> (Vec<Statement>, Vec<Sentence>) {
    let mut read = blocks::read(report);
    drop_passages(&mut read.blocks);
    let notes = notes(&mut read);
    let (statements, entries, uncited, latest, columns) = Default::default();
    let mut reader = Reader { read: &read, notes, statements, entries, uncited, latest, introduced: None, columns };
    read.blocks.iter().for_each(|block| reader.take(block));
    let Reader { mut statements, mut entries, mut uncited, .. } = reader;
    let cited: HashSet<_> = statements.iter().flat_map(|it| &it.sources).map(|(source, _)| source.clone()).collect();
    for entry in entries.iter_mut().filter(|entry| entry.claims().is_empty()) {
        entry.sources.retain(|(source, _)| !cited.contains(source));
    }
    statements.extend(entries.into_iter().filter(|entry| !entry.sources.is_empty()));
    uncited.retain(Sentence::is_factual);
    (statements, uncited)
}

impl<'a> Reader<'a> {
    fn take(&mut self, block: &'a Block) {
        let plain = unmarked(&block.text);
        let is_signature = plain.starts_with(['—', '–']) && self.latest.last().is_some_and(|(last, _)| last.is_quote);
        let is_credit = block.defines.is_none() && !block.lists_sources && (is_signature || CREDIT.is_match(&plain));
        if is_credit || block.defines.is_some() || block.lists_sources || block.is_item && LISTED.is_match(&block.text)
        {
            return self.entry(block, &plain, is_credit);
        }
        if block.is_heading || self.latest.last().is_some_and(|(last, _)| last.group != block.group) {
            self.latest.clear();
        }
        self.latest.extend((!block.is_heading).then_some((block, self.uncited.len())));
        if block.is_row {
            return self.row(block);
        }
        let text = if block.is_quote { as_quotation(&block.text) } else { block.text.clone() };
        let lead = self.introduced.filter(|(group, _)| group + 1 == block.group && (block.is_item || block.is_quote));
        for words in sentences(&text) {
            let end = block.place_of(words.as_ptr().addr() - text.as_ptr().addr() + words.len());
            let (sentence, sources) =
                (Sentence { text: words.into(), end, group: block.group }, self.sources_in(words));
            match lead.and_then(|(_, at)| self.statements.get_mut(at)) {
                Some(statement) if sources.is_empty() => statement.parts.push(sentence),
                _ if sources.is_empty() => self.uncited.extend((!block.is_heading).then_some(sentence)),
                _ => {
                    if lead.is_none() && unmarked(words).trim_end().ends_with(':') {
                        self.introduced = Some((block.group, self.statements.len()));
                    }
                    self.statements.push(Statement { parts: vec![sentence], sources, is_entry: false });
                }
            }
        }
    }

    fn sources_in(&self, text: &str) -> Sources {
        sources_in(text, self.read, &self.notes)
    }

    /// A line that names sources. A credit, such as "Source: …", covers what stands above it.
    fn entry(&mut self, block: &Block, plain: &str, is_credit: bool) {
        let mut sources = self.sources_in(&block.text);
        if sources.is_empty() && (is_credit || block.defines.is_none()) {
            sources.extend(named_file(&CREDIT.replace(plain, "")).map(|file| (file, block.end)));
        }
        if is_credit && !sources.is_empty() {
            let inside = self.latest.last().filter(|(last, _)| block.is_item && last.group == block.group);
            let from = inside.or(self.latest.first()).map_or(self.uncited.len(), |(_, from)| *from);
            let parts = Vec::from_iter(self.uncited.drain(from..).filter(Sentence::is_factual));
            self.latest.clear();
            self.statements.extend((!parts.is_empty()).then(|| Statement {
                parts,
                sources: sources.clone(),
                is_entry: false,
            }));
        }
        let parts = vec![Sentence { text: block.text.replace(CELL, " "), end: block.end, group: block.group }];
        self.entries.push(Statement { parts, sources, is_entry: true });
    }

    /// A cell rests on its own links. Without any, it rests on those that stand for its whole row or column: in a
    /// cell of their own, in the first or the last cell alone, or in the header.
    fn row(&mut self, block: &Block) {
        let cells = Vec::from_iter(block.text.split_terminator(CELL));
        if block.is_header {
            self.columns = cells.iter().map(|cell| (*cell).into()).collect();
            return;
        }
        let sentence = |text: &str, end| Sentence { text: text.into(), end, group: block.group };
        let says = |cell: &str| MARK.replace_all(cell, "").contains(char::is_alphanumeric);
        let linked = Vec::from_iter((0..cells.len()).filter(|at| MARK.is_match(cells[*at])));
        let name = sentence(cells.first().unwrap_or(&""), 0).claimed();
        let (mut for_row, mut rest, mut length) = (Vec::new(), Vec::new(), 0);
        for (at, cell) in cells.iter().enumerate() {
            length += cell.len() + CELL.len_utf8();
            let (header, mut sources) = (self.columns.get(at).map_or("", String::as_str), self.sources_in(cell));
            if !says(cell) || at == 0 || linked == [at] && at + 1 == cells.len() {
                for_row.append(&mut sources);
            }
            if !says(cell) || at == 0 && cells.len() > 1 {
                continue;
            }
            let (column, end) = (sentence(header, 0).claimed(), block.place_of(length - CELL.len_utf8()));
            if sources.is_empty() {
                sources.extend(self.sources_in(header).into_iter().map(|(source, _)| (source, end)));
            }
            let part = sentence(&cell_in_words(&name, &column, &sentence(cell, 0).claimed()), end);
            match sources.is_empty() {
                true => rest.push(part),
                false => self.statements.push(Statement { parts: vec![part], sources, is_entry: false }),
            }
        }
        let lead = self.introduced.filter(|(group, _)| group + 1 == block.group);
        match lead.and_then(|(_, at)| self.statements.get_mut(at)) {
            _ if !for_row.is_empty() => {
                rest.extend(rest.is_empty().then(|| sentence(if linked.len() > 1 { "" } else { &name }, block.end)));
                self.statements.push(Statement { parts: rest, sources: for_row, is_entry: false });
            }
            Some(statement) => statement.parts.append(&mut rest),
            None => self.uncited.append(&mut rest),
        }
    }
}

/// The addresses and files that a source's passage names are not the report's sources.
fn drop_passages(blocks: &mut Vec<Block>) {
    let mut has_begun = false;
    blocks.retain(|block| {
        has_begun = block.lists_sources && (has_begun || PASSAGE.is_match(&block.text));
        !has_begun || NUMBERS.is_match(&block.text) && !block.is_quote
    });
}

/// The sources that each footnote and each numbered entry stands for. A mere remark stands for none.
fn notes(read: &mut Blocks) -> HashMap<String, Vec<String>> {
    let mut notes: HashMap<_, _> = read.defined.iter().map(|(label, url)| (label.clone(), vec![url.clone()])).collect();
    for block in &mut read.blocks {
        let addresses = MARK.captures_iter(&block.text).filter_map(|mark| match target(&mark, &read.mentions)? {
            (Target::Address(address), _) => Some(address.clone()),
            _ => None,
        });
        let sources: Vec<_> = addresses.take(MOST_SOURCES_A_NOTE).collect();
        let leading = NUMBERS.find(&block.text).filter(|_| block.lists_sources || !sources.is_empty());
        let numbers = MARK.captures_iter(leading.map_or("", |it| it.as_str())).map_while(|mark| {
            let (Target::Note(label), _) = target(&mark, &read.mentions)? else { return None };
            Some((label.clone(), mark.get_match().end()))
        });
        let (mut labels, ends): (Vec<_>, Vec<_>) = numbers.unzip();
        match ends.last() {
            Some(end) => (block.defines, block.text) = (labels.first().cloned(), block.text[*end..].into()),
            None => labels.extend(block.defines.clone()),
        }
        let Some(first) = labels.first() else { continue };
        let plain = unmarked(&block.text);
        let is_reference = !first.starts_with('^') || REFERENCE.is_match(&plain);
        let named = named_file(&plain).or(is_reference.then(|| one_line(&plain, 200)));
        for label in labels {
            let known = notes.entry(label).or_default();
            if sources.is_empty() && known.is_empty() {
                known.extend(named.clone());
            }
            known.extend(sources.iter().cloned());
            known.truncate(MOST_SOURCES_A_NOTE);
        }
    }
    notes
}

fn target<'a>(mark: &Captures, mentions: &'a [blocks::Mention]) -> Option<(&'a Target, usize)> {
    mentions.get(mark[1].parse::<usize>().ok()?).map(|mention| (&mention.target, mention.end))
}

fn sources_in(text: &str, read: &Blocks, notes: &HashMap<String, Vec<String>>) -> Sources {
    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    for (target, end) in MARK.captures_iter(text).filter_map(|mark| target(&mark, &read.mentions)) {
        let named = match target {
            Target::Address(address) => vec![address.clone()],
            // With no list of sources, `[2]` may be an index.
            Target::Note(label) if !label.starts_with('^') && !notes.contains_key("1") => Vec::new(),
            Target::Note(label) => notes.get(label).cloned().unwrap_or_else(|| vec![format!("[{label}]")]),
        };
        sources.extend(named.into_iter().filter(|source| seen.insert(source.clone())).map(|source| (source, end)));
    }
    sources
}

/// A name with spaces counts only when it is all that there is.
fn named_file(text: &str) -> Option<String> {
    let (text, name) = (text.trim(), FILE_NAME.find(text.trim())?);
    Some(if name.end() == text.len() && !text.contains([',', ':']) { text } else { name.as_str() }.into())
}

/// Puts a block quote between quotation marks, unless it has some or is the writer's own remark.
fn as_quotation(text: &str) -> String {
    let (words, credit) = text.split_at(text.find(OPEN).unwrap_or(text.len()));
    let signed = words.rfind(['—', '–']).filter(|at| words.len() - at < 80 && words[..*at].ends_with([' ', '\n']));
    let signed = signed.filter(|at| !credit.is_empty() || words[..*at].ends_with('\n'));
    let is_apart = signed.is_some()
        || words.trim_end().ends_with(['.', '!', '?', '('])
        || !unmarked(credit).contains(char::is_alphabetic);
    let ends_there = !credit.rsplit(CLOSE).next().unwrap_or_default().contains(char::is_alphabetic);
    if !is_apart || !ends_there || CALLOUT.is_match(text) || quotes::spans(text).first().is_some_and(|it| it.start < 4)
    {
        return text.into();
    }
    let (words, signature) = words.split_at(signed.unwrap_or(words.len()));
    format!("“{}” {signature}{credit}", words.replace(['“', '”', '"'], " ").trim_end_matches([' ', '(']))
}

/// A citation that follows a full stop belongs to the sentence before it.
pub(crate) fn sentences(text: &str) -> Vec<&str> {
    let mut unbroken = quotes::spans(text);
    unbroken.extend(MARK.find_iter(text).map(|mark| mark.start()..mark.end() - CLOSE.len_utf8()));
    unbroken.sort_by_key(|span| span.start);
    let (mut sentences, mut start, mut unbroken) = (Vec::new(), 0, unbroken.into_iter().peekable());
    for stop in FULL_STOP.find_iter(text) {
        let mut end = stop.start() + stop.as_str().trim_end().trim_end_matches(OPEN).len();
        while unbroken.next_if(|span| span.end < end).is_some() {}
        let before = &text[text.floor_char_boundary(stop.start().saturating_sub(10))..stop.start()];
        let is_inside = unbroken.peek().is_some_and(|span| span.start <= stop.start());
        if stop.start() < start || is_inside || stop.as_str().starts_with('.') && ABBREVIATION.is_match(before) {
            continue;
        }
        if let Some(trailing) = TRAILING.find(&text[end..]) {
            let next = text[end + trailing.end()..].chars().next();
            let has_words = MARK.captures_iter(trailing.as_str()).any(|mark| !words_of(&mark[2]).is_empty());
            let stands_apart = !has_words || trailing.as_str().contains('(');
            // After a sentence that has its citation, a link is a sentence of its own.
            let lacks_one = !text[start..end].contains(OPEN);
            if stands_apart || lacks_one && next.is_none_or(|next| next.is_uppercase() || "\"“".contains(next)) {
                end += trailing.end();
            }
        }
        // A sentence may begin with a name such as pg_dump, but a short word before the stop may be an abbreviation.
        let is_whole_word = before.chars().rev().take_while(|letter| letter.is_alphanumeric()).count() > 4;
        let next = text[end..].trim_start();
        let is_name = next.chars().take_while(|letter| !letter.is_whitespace()).take(40).any(|letter| letter == '_');
        if !next.starts_with(char::is_lowercase)
            || stop.as_str() == ". " && (is_whole_word || is_name || before.ends_with([CLOSE, ')']))
        {
            sentences.push(text[start..end].trim());
            start = end;
        }
    }
    sentences.extend(Some(text[start..].trim()).filter(|rest| !rest.is_empty()));
    sentences
}
