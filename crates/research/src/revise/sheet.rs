//! A report's Markdown as numbered statements whose links are marks, and the way back.

use std::{collections::HashSet, ops::Range};

use pagu_evidence::Citation;

use super::{Edits, Place};
use crate::{
    draft::{self, escaped},
    render::{MARK, at_words, offset},
    shelf::terms,
};

const UPDATES: &str = "## Updates";

pattern!(
    LINK,
    r" ?\[\[[0-9]+\]\]\(([^()\s]+)\)|\[([^\[\]]*)\]\(<?([^()\s>]+)>?\)| ?[(<](https?://[^()\s>]+)[)>]|(https?://[^()\s]*[^()\s.,;])"
);
pattern!(LISTED, r"(?m)^([0-9]+)\. \[.*\]\(([^()\s#]+)[^()\s]*\).*\n?");

pub(super) struct Sheet<'a> {
    text: &'a str,
    pub today: String,
    /// Each with its words, in which `[p1]` stands for the first of the links.
    statements: Vec<(Range<usize>, String)>,
    /// Each with a title if the report does not cite it yet.
    links: Vec<(String, Option<String>)>,
}

impl<'a> Sheet<'a> {
    pub fn new(text: &'a str, today: String) -> Self {
        let (mut links, mut statements) = (Vec::new(), Vec::new());
        let listed: Vec<_> = LISTED.find_iter(text).map(|entry| entry.range()).collect();
        for range in draft::statements(text) {
            if listed.iter().any(|entry| entry.contains(&range.start)) {
                continue;
            }
            let marked = LINK.replace_all(&text[range.clone()], |found: &regex::Captures| {
                let url = [1, 3, 4, 5].into_iter().find_map(|group| found.get(group)).map_or("", |it| it.as_str());
                links.push((url.to_owned(), None));
                format!("{} [p{}]", found.get(2).map_or("", |words| words.as_str()), links.len())
            });
            statements.push((range, marked.into_owned()));
        }
        Self { text, today, statements, links }
    }

    pub fn has(&self, statement: usize) -> bool {
        statement < self.statements.len()
    }

    pub fn marked(&self, statement: usize) -> &str {
        &self.statements[statement].1
    }

    pub fn plain(&self, statement: usize) -> String {
        draft::unescaped(&draft::uncited(self.marked(statement)))
    }

    /// The statements that cite something.
    pub fn claims(&self) -> impl Iterator<Item = (usize, String)> {
        (0..self.statements.len()).filter(|at| MARK.is_match(self.marked(*at))).map(|at| (at, self.plain(at)))
    }

    /// The first letter of its line, which tells a quotation or a table.
    pub fn opening_of(&self, statement: usize) -> Option<char> {
        self.text[..self.statements[statement].0.end].rsplit('\n').next()?.chars().next()
    }

    pub fn address(&self, mark: usize) -> &str {
        self.links[mark - 1].0.split('#').next().unwrap_or_default()
    }

    /// A citation may stand at the end of a paragraph, and be about any of its sentences.
    pub fn statement_of(&self, citation: &Citation) -> Option<usize> {
        let (start, end) = (offset(self.text, citation.line, 0), offset(self.text, citation.line, citation.column));
        let words: HashSet<_> = terms(&citation.sentence).into_iter().collect();
        let on_line = (0..self.statements.len()).filter(|at| (start..end).contains(&self.statements[*at].0.start));
        on_line.max_by_key(|at| match self.opening_of(*at) {
            Some('|') => 0,
            _ => terms(&self.plain(*at)).into_iter().collect::<HashSet<_>>().intersection(&words).count(),
        })
    }

    /// The mark for a source that the report does not cite yet.
    pub fn cite(&mut self, url: &str, title: &str, passage: &str) -> usize {
        let url = url.split('#').next().unwrap_or_default().replace('(', "%28").replace(')', "%29").replace('|', "%7C");
        self.links.push((at_words(&url, passage), Some(title.into())));
        self.links.len()
    }

    /// The mark of a statement's link, which from now on opens at the source's new words.
    pub fn cite_anew(&mut self, statement: usize, url: &str, passage: &str) -> usize {
        let own = draft::cited(self.marked(statement));
        let own = own.into_iter().find(|mark| self.links.get(mark.wrapping_sub(1)).is_some_and(|it| it.0 == url));
        let mark = own.unwrap_or_else(|| {
            self.links.push((url.into(), None));
            self.links.len()
        });
        if url.contains(crate::render::AT_WORDS) && !passage.is_empty() {
            self.links[mark - 1].0 = at_words(self.address(mark), passage);
        }
        mark
    }

    pub fn numbered(&self) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        for ((range, marked), number) in self.statements.iter().zip(1..) {
            shown += &format!("{}({number}) {marked}", LISTED.replace_all(&self.text[done..range.start], ""));
            done = range.end;
        }
        shown
    }

    /// The report with these edits, and where each now stands.
    pub fn apply(&self, edits: &Edits) -> (String, Vec<(Place, Range<usize>)>) {
        let entries = LISTED.captures_iter(self.text).map(|entry| (entry[2].to_owned(), entry[1].to_owned()));
        let (mut numbers, mut new_entries) = (entries.collect::<Vec<_>>(), String::new());
        let mut linked = |words: &str| {
            let link = |mark: &regex::Captures| {
                let mark = mark[1].parse().ok().filter(|mark| (1..=self.links.len()).contains(mark));
                let Some(mark) = mark else { return String::new() };
                let ((url, title), address) = (&self.links[mark - 1], self.address(mark));
                let at = numbers.iter().position(|(listed, _)| listed == address).unwrap_or_else(|| {
                    let (number, title) = (numbers.len() + 1, escaped(title.as_deref().unwrap_or(address)));
                    new_entries += &format!("{number}. [{title}]({url}), read {}\n", self.today);
                    numbers.push((address.into(), number.to_string()));
                    number - 1
                });
                format!(" [[{}]]({url})", numbers[at].1)
            };
            MARK.replace_all(words, link).into_owned()
        };
        let mut splices = Vec::new();
        let updates = self.text.find(&format!("\n{UPDATES}\n\n")).map(|at| at + UPDATES.len() + 3);
        let list = LISTED.find_iter(self.text).last().filter(|last| self.text[last.end()..].trim().is_empty());
        let before_list = list.and_then(|last| self.text[..last.start()].rfind("\n## ")).map(|at| at + 1);
        let end = updates.or(before_list).unwrap_or(self.text.len());
        let has_additions = edits.keys().any(|place| matches!(place, Place::End(_)));
        if has_additions {
            let gap = if before_list.is_some() { "" } else { "\n" };
            let heading = if updates.is_some() { String::new() } else { format!("{gap}{UPDATES}\n\n") };
            splices.push((end..end, format!("{heading}### {}\n\n", self.today), None));
        }
        for (place, words) in edits {
            let words = linked(words);
            let (range, words) = match *place {
                Place::End(_) => (end..end, format!("{words}\n\n")),
                Place::Instead(at) => (self.statements[at].0.clone(), self.fitted(at, words)),
                Place::After(at) => {
                    let words = match self.opening_of(at) {
                        Some('>') => format!("\n\n{words}"),
                        Some('|') => format!(" {}", draft::for_cell(&words)),
                        _ => format!(" {words}"),
                    };
                    (self.statements[at].0.end..self.statements[at].0.end, words)
                }
            };
            splices.push((range, words, Some(*place)));
        }
        splices.sort_by_key(|(range, ..)| range.start);
        let (mut text, mut places, mut done) = (String::new(), Vec::new(), 0);
        for (range, words, place) in splices {
            text += &self.text[done.min(range.start)..range.start];
            places.extend(place.map(|place| (place, text.len()..text.len() + words.len())));
            done = range.end + usize::from(words.is_empty() && self.text[range.end..].starts_with(' '));
            // An item or a quotation goes with its only sentence.
            let line = text.rfind('\n').map_or(0, |at| at + 1);
            if words.is_empty() && ["- ", "* ", "> "].contains(&&text[line..]) && self.text[done..].starts_with('\n') {
                text.truncate(line);
                done += 1;
            }
            text += &words;
        }
        text += &self.text[done..];
        if list.is_some() && !new_entries.is_empty() {
            text = format!("{}\n{new_entries}", text.trim_end());
        }
        (text, places)
    }

    /// New words for a statement, such that its table stays whole and its emphasis balanced.
    fn fitted(&self, statement: usize, words: String) -> String {
        let words = if self.opening_of(statement) == Some('|') { draft::for_cell(&words) } else { words };
        let (old, is_odd) = (self.marked(statement), |text: &str| text.matches("**").count() % 2 == 1);
        match is_odd(old) {
            odd if odd == is_odd(&words) => words,
            false => words.replace("**", ""),
            true if old.starts_with("**") => format!("**{words}"),
            true => format!("{words}**"),
        }
    }
}
