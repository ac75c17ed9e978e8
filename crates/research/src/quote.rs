//! Answering with the sources' own words, where no model writes.

use std::collections::HashSet;

use crate::{
    Research,
    draft::{self, escaped},
    plan::{names, need},
    project::{Excerpt, Need},
    shelf::terms,
};

/// A brief has at most this many, with its headings and its list of sources.
pub(crate) const BRIEF_WORDS: usize = 900;
const FULL_QUOTE_WORDS: usize = 150;
const SHORT_QUOTE_WORDS: usize = 100;
/// What a source's line in the list takes.
const SOURCE_WORDS: usize = 12;
const MOST_QUOTES: usize = 9;
/// A passage that speaks of less of the question than this is not offered as an answer.
const LEAST_COVERAGE: f32 = 0.28;

/// Headings that say nothing of a passage, or would make it a list of sources.
const IDLE_HEADINGS: [&str; 12] = [
    "Note",
    "Notes",
    "Tip",
    "Warning",
    "Caution",
    "Description",
    "Introduction",
    "Overview",
    "Summary",
    "Footnotes",
    "References",
    "Sources",
];

// "How far" is answered by a figure, not by the word.
pattern!(HOW, r"(?i)\bhow \w+");
pattern!(LOOKS_CITED, r"(?:\\\[[0-9][0-9, –-]*\\\])+|https?://[^\s`]*[\w/]");

impl Research {
    /// The passages for a part, best first, each with the words that it was chosen for.
    pub(crate) fn chosen(&self, part: usize) -> Vec<(Excerpt, String)> {
        let lists = self.project.parts[part].needs.iter().map(|need| {
            let best = self.shelf.best([&*need.ask].into_iter()).into_iter().filter(|it| it.coverage >= LEAST_COVERAGE);
            best.map(|it| (it.entry.excerpt.clone(), need.ask.clone())).collect::<Vec<_>>()
        });
        let lists: Vec<_> = lists.collect();
        let mut chosen: Vec<(Excerpt, String)> = Vec::new();
        for rank in 0..MOST_QUOTES {
            // A name that was followed up is worth its best passage or two, and no more.
            let needs = self.project.parts[part]
                .needs
                .iter()
                .zip(&lists)
                .filter(|(need, _)| need.after_drafts == 0 || rank < 1);
            for next in needs.filter_map(|(_, list)| list.get(rank)) {
                if chosen.iter().all(|(excerpt, _)| excerpt.text != next.0.text) {
                    chosen.push(next.clone());
                }
            }
        }
        chosen.truncate(MOST_QUOTES);
        chosen
    }

    /// What the best passages name and the question does not may lead to the rest of the answer.
    pub(crate) fn next_hops(&self, part: usize) -> Vec<Need> {
        let [Need { ask, .. }] = &self.project.parts[part].needs[..] else { return Vec::new() };
        let (asked, mut hops) = (terms(ask), Vec::<Need>::new());
        // A passage that covers the whole question leaves nothing to look up.
        let best = self.shelf.rank(ask);
        let is_open = best.first().is_some_and(|it| it.coverage < 0.9) || !self.shelf.lacks(ask).is_empty();
        for ranked in best.iter().take(2).filter(|_| is_open) {
            let (excerpt, title) = (&ranked.entry.excerpt, &self.project.sources[ranked.entry.excerpt.source].title);
            let said = terms(&format!("{title} {}", excerpt.text));
            let open = ask.split_whitespace().filter(|word| terms(word).iter().any(|term| !said.contains(term)));
            let (open, near) = (open.collect::<Vec<_>>().join(" "), window(&excerpt.text, ask, 80));
            let is_new = |name: &&str| {
                (name.contains(' ') || near.contains(&format!("\"{name}\"")))
                    && !title.contains(name)
                    && terms(name).iter().any(|it| !asked.contains(it))
            };
            for name in names(&near).into_iter().filter(is_new).take(2) {
                hops.push(Need { after_drafts: 1, ..need(&format!("{name} {open}"), Vec::new()) });
            }
        }
        hops.truncate(3);
        hops
    }

    /// Writes a part as quotations, within its share of a brief.
    pub(crate) fn quote_part(&mut self, index: usize) {
        let parts = self.project.parts.len();
        let fixed = 60 + self.project.title.split(' ').count() + 8 * parts;
        let (mut left, chosen) = (BRIEF_WORDS.saturating_sub(fixed) / parts, self.chosen(index));
        let needs = self.project.parts[index].needs.iter().filter(|need| need.after_drafts == 0).count().max(1);
        let fair = (left / needs).saturating_sub(SOURCE_WORDS + 8);
        let (mut quotes, mut sources, mut above) = (Vec::new(), HashSet::new(), String::new());
        for (rank, (excerpt, ask)) in chosen.into_iter().enumerate() {
            let most = if rank < 3 { FULL_QUOTE_WORDS } else { SHORT_QUOTE_WORDS }.min(fair);
            let listed = self.project.sources[excerpt.source].title.split(' ').count() + 5;
            let listed = if sources.contains(&excerpt.source) { 0 } else { listed };
            let source = excerpt.source;
            let heading = self.heading(&excerpt);
            let lead = if heading == above { String::new() } else { format!("### {heading}\n\n") };
            let quote = lead + &self.quotation(excerpt, &ask, most);
            if let Some(rest) = left.checked_sub(quote.split_whitespace().count() + listed) {
                (left, above) = (rest, heading);
                sources.insert(source);
                quotes.push(quote);
            }
        }
        let part = &self.project.parts[index];
        let needs = part.needs.iter().filter(|need| need.after_drafts == 0);
        let missing = needs.filter_map(|need| match self.shelf.lacks(&HOW.replace_all(&need.ask, "")).join(", ") {
            _ if self.shelf.rank(&need.ask).iter().all(|it| it.coverage < LEAST_COVERAGE) => Some(need.as_question()),
            words => (!words.is_empty()).then(|| format!("These words could not be found in any source: {words}")),
        });
        let missing = missing.collect();
        let part = &mut self.project.parts[index];
        (part.text, part.missing, part.is_done) = (quotes.join("\n\n"), missing, true);
    }

    /// The nearest heading or term says what "this parameter" is. Without one of its own, a quotation would seem to
    /// belong under that of the one before it.
    fn heading(&self, excerpt: &Excerpt) -> String {
        let title = &self.project.sources[excerpt.source].title;
        let nearest = excerpt.context.rsplit(" > ").next().unwrap_or_default();
        let names = [nearest.trim_start_matches(|it: char| !it.is_alphabetic()), title];
        let says_much = |name: &&str| !name.is_empty() && !IDLE_HEADINGS.iter().any(|it| it.eq_ignore_ascii_case(name));
        uncited(&names.into_iter().find(says_much).map_or_else(|| format!("From “{title}”"), Into::into))
    }

    fn quotation(&mut self, excerpt: Excerpt, ask: &str, most_words: usize) -> String {
        let term = excerpt.context.rsplit(" > ").next().unwrap_or_default();
        let text = excerpt.text.strip_prefix(term).and_then(|rest| rest.strip_prefix('\n')).unwrap_or(&excerpt.text);
        let words = uncited(&window(text, ask, most_words));
        format!("> {words} [p{}]", self.project.number(excerpt))
    }
}

/// A source's words as Markdown. As code, its own `heap[0]` or address is no citation of the report's.
fn uncited(words: &str) -> String {
    let as_code = |found: &regex::Captures| format!("`{}`", draft::unescaped(&found[0]));
    LOOKS_CITED.replace_all(&escaped(words), as_code).into_owned()
}

/// The run of sentences that holds most of the question, in at most so many words.
pub(crate) fn window(text: &str, question: &str, most_words: usize) -> String {
    let lines = text.lines().filter(|line| !line.starts_with("```") && !line.starts_with("|---"));
    let sentences: Vec<_> = lines.flat_map(|line| draft::sentences(line).into_iter().map(|it| &line[it])).collect();
    let asked: HashSet<_> = terms(question).into_iter().collect();
    let held: Vec<Vec<_>> =
        sentences.iter().map(|it| terms(it).into_iter().filter(|it| asked.contains(it)).collect()).collect();
    let run = |start: usize| {
        let mut words = 0;
        let fitting = sentences[start..].iter().take_while(|sentence| {
            words += sentence.split_whitespace().count();
            words <= most_words
        });
        start..start + fitting.count().max(1)
    };
    let worth = |run: &std::ops::Range<usize>| held[run.clone()].iter().flatten().collect::<HashSet<_>>().len();
    let best = (0..sentences.len()).rev().map(run).max_by_key(worth).unwrap_or_default();
    let words: Vec<_> = sentences[best].iter().flat_map(|sentence| sentence.split_whitespace()).collect();
    words[..words.len().min(most_words)].join(" ") + if words.len() > most_words { " …" } else { "" }
}
