//! Which words of a report rest on which sources.

use std::collections::{HashMap, HashSet};

use pagu_protocol::text::one_line;
use regex::Captures;

use crate::{
    blocks::{self, Block, Blocks, CLOSE, MARK, OPEN, Target, unmarked},
    quotes,
};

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
pattern!(CREDIT, r"(?i)^\W*(?:sources?|references?|from|via|url)\s*(?::\s*|\W*$)");
pattern!(CALLOUT, r"^(?:\[!|\w+(?:[ ;]\w+)?:)");
pattern!(FILE_NAME, r"(?i)[\w./-]+\.(?:pdf|txt|md|markdown|csv|tsv|json|html?|xml|rst|log)\b");
pattern!(REFERENCE, r"(?i)\((?:1[5-9]|20)[0-9]{2}\)|\bet al\b|\bdoi\b|\bisbn\b|, (?:1[5-9]|20)[0-9]{2}\b");
pattern!(ASIDE, r"\([^()]*\x{e000}[^()]*\)");
pattern!(YEAR, r"\b(?:1[5-9]|20)[0-9]{2}\b");

pub(crate) struct Statement {
    /// With its marks.
    text: String,
    /// Each source as it is written, and where its mention ends in the report.
    pub sources: Vec<(String, usize)>,
    /// An entry in a list of sources, whose numbers are dates, volumes and pages.
    pub is_entry: bool,
}

impl Statement {
    pub fn shown(&self) -> String {
        let words = MARK.replace_all(&self.text, |mark: &Captures| words_of(&mark[2]).to_owned());
        one_line(&words.replace(" ()", "").replace(" .", "."), 600)
    }

    /// Without what only names a source: an address, a reference's number, the year in "Smith 2019".
    pub fn claimed(&self) -> String {
        let text = ASIDE.replace_all(&self.text, |aside: &Captures| {
            let marks_kept = MARK.replace_all(&aside[0], |mark: &Captures| format!(" {} ", words_of(&mark[2])));
            YEAR.replace_all(&marks_kept, "").into_owned()
        });
        let label = |mark: &Captures| match words_of(&mark[2]) {
            "" => " ".into(),
            title if title.starts_with(char::is_uppercase) => YEAR.replace_all(title, "").into_owned(),
            words => words.into(),
        };
        MARK.replace_all(&text, label).into_owned()
    }
}

/// A link's label, unless it is only an address, a file's name or a reference's number.
fn words_of(label: &str) -> &str {
    let is_number = label.trim_matches(['[', ']', '^']).parse::<u8>().is_ok_and(|number| number < 100);
    let is_address = !label.contains(' ') && label.contains(['/', '.', ':']) && label.contains(char::is_alphabetic);
    if is_number || is_address { "" } else { label }
}

/// Every sentence that cites something, in order, and the entries that no sentence refers to.
pub(crate) fn of(report: &str) -> Vec<Statement> {
    let mut read = blocks::read(report);
    let notes = notes(&mut read);
    let (mut statements, mut entries) = (Vec::<Statement>::new(), Vec::new());
    // The words of the latest blocks that cite nothing themselves, by group.
    let mut uncited: Vec<(&Block, String)> = Vec::new();
    let mut introduced = None;
    for block in &read.blocks {
        let plain = unmarked(&block.text);
        let is_signature = plain.starts_with(['—', '–']) && uncited.last().is_some_and(|(last, _)| last.is_quote);
        let is_credit = block.defines.is_none() && !block.lists_sources && (is_signature || CREDIT.is_match(&plain));
        if is_credit || block.defines.is_some() || block.lists_sources {
            let mut sources = sources_in(&block.text, &read, &notes);
            if sources.is_empty() && (is_credit || block.defines.is_none()) {
                sources.extend(named_file(&CREDIT.replace(&plain, "")).map(|file| (file, block.end)));
            }
            if is_credit && !sources.is_empty() {
                let is_inside = block.is_item && uncited.last().is_some_and(|(last, _)| last.group == block.group);
                let covered = uncited.split_off(if is_inside { uncited.len() - 1 } else { 0 });
                let text = covered.into_iter().map(|(_, words)| words).collect::<Vec<_>>().join(" | ");
                let text = text.trim_matches([' ', '|']);
                statements.extend((!text.is_empty()).then(|| Statement::new(text, sources.clone(), false)));
            }
            entries.push(Statement::new(&block.text, sources, true));
            continue;
        }
        if block.is_heading || uncited.last().is_some_and(|(last, _)| last.group != block.group) {
            uncited.clear();
        }
        let (text, mut rest) =
            (if block.is_quote { as_quotation(&block.text) } else { block.text.clone() }, Vec::new());
        let lead = introduced.filter(|(group, _)| group + 1 == block.group && (block.is_item || block.is_quote));
        for sentence in if block.is_row { vec![&*text] } else { sentences(&text) } {
            let sources = sources_in(sentence, &read, &notes);
            match lead.and_then(|(_, at)| statements.get_mut(at)) {
                Some(Statement { text, .. }) if sources.is_empty() => text.extend([" | ", sentence]),
                _ if sources.is_empty() => rest.push(sentence),
                _ => {
                    if lead.is_none() && unmarked(sentence).trim_end().ends_with(':') {
                        introduced = Some((block.group, statements.len()));
                    }
                    statements.push(Statement::new(sentence, sources, false));
                }
            }
        }
        uncited.extend((!block.is_heading).then(|| (block, rest.join(" "))));
    }
    let cited: HashSet<_> = statements.iter().flat_map(|it| &it.sources).map(|(source, _)| source.clone()).collect();
    for entry in entries.iter_mut().filter(|entry| quotes::in_sentence(&entry.claimed()).is_empty()) {
        entry.sources.retain(|(source, _)| !cited.contains(source));
    }
    statements.extend(entries.into_iter().filter(|entry| !entry.sources.is_empty()));
    statements
}

impl Statement {
    fn new(text: &str, sources: Vec<(String, usize)>, is_entry: bool) -> Self {
        Self { text: text.into(), sources, is_entry }
    }
}

/// The sources that each footnote and each numbered entry stands for. A mere remark stands for none.
fn notes(read: &mut Blocks) -> HashMap<String, Vec<String>> {
    let mut notes: HashMap<_, _> = read.defined.iter().map(|(label, url)| (label.clone(), vec![url.clone()])).collect();
    for block in &mut read.blocks {
        let addresses = MARK.captures_iter(&block.text).filter_map(|mark| match target(&mark, &read.mentions)? {
            (Target::Address(address), _) => Some(address.clone()),
            _ => None,
        });
        let mut sources: Vec<_> = addresses.take(MOST_SOURCES_A_NOTE).collect();
        let first = MARK.captures(&block.text).filter(|mark| mark.get_match().start() == 0);
        if let Some(first) = first.filter(|_| block.lists_sources || !sources.is_empty())
            && let Some((Target::Note(label), _)) = target(&first, &read.mentions)
        {
            (block.defines, block.text) = (Some(label.clone()), block.text[first.get_match().end()..].into());
        }
        let Some(label) = &block.defines else { continue };
        let (plain, known) = (unmarked(&block.text), notes.entry(label.clone()).or_default());
        if sources.is_empty() && known.is_empty() {
            let is_reference = !label.starts_with('^') || REFERENCE.is_match(&plain);
            sources.extend(named_file(&plain).or(is_reference.then(|| one_line(&plain, 200))));
        }
        known.extend(sources);
        known.truncate(MOST_SOURCES_A_NOTE);
    }
    notes
}

fn target<'a>(mark: &Captures, mentions: &'a [blocks::Mention]) -> Option<(&'a Target, usize)> {
    mentions.get(mark[1].parse::<usize>().ok()?).map(|mention| (&mention.target, mention.end))
}

fn sources_in(text: &str, read: &Blocks, notes: &HashMap<String, Vec<String>>) -> Vec<(String, usize)> {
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
    let is_apart = signed.is_some() || words.trim_end().ends_with(['.', '!', '?', '(']) || unmarked(credit).len() < 2;
    let ends_there = !credit.rsplit(CLOSE).next().unwrap_or_default().contains(char::is_alphabetic);
    if !is_apart || !ends_there || CALLOUT.is_match(text) || quotes::spans(text).first().is_some_and(|it| it.start < 4)
    {
        return text.into();
    }
    let (words, signature) = words.split_at(signed.unwrap_or(words.len()));
    format!("“{}” {signature}{credit}", words.replace(['“', '”', '"'], " ").trim_end_matches([' ', '(']))
}

/// A citation that follows a full stop belongs to the sentence before it.
fn sentences(text: &str) -> Vec<&str> {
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
            if stands_apart || next.is_none_or(|next| next.is_uppercase() || "\"“".contains(next)) {
                end += trailing.end();
            }
        }
        if !text[end..].trim_start().starts_with(char::is_lowercase) {
            sentences.push(text[start..end].trim());
            start = end;
        }
    }
    sentences.extend(Some(text[start..].trim()).filter(|rest| !rest.is_empty()));
    sentences
}
