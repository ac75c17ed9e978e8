//! The passages of all that has been read, ranked for a question.

use std::collections::{HashMap, HashSet};

use pagu_documents::{Document, Passage};
use pagu_memory::Splitter;
use url::Url;

use crate::project::{Excerpt, Source};

const MOST_TERMS: usize = 48;
const MOST_RANKED: usize = 40;
/// A passage that scores under this share of the best does not bear on the question.
const LEAST_SHARE: f32 = 0.35;
/// Passages that share this much of their words are copies of one text.
const COPY_SHARE: f32 = 0.8;
const LONGEST_TERM_BYTES: usize = 70;
/// A term is taken to hold for this many passages after its own.
const TERM_REACH: usize = 4;
/// Words this close together are taken to make one statement.
const NEAR_WORDS: usize = 12;
/// Words with which a question asks, and which its answer has no reason to repeat.
const ASKING: [&str; 13] = [
    "purpos", "mani", "much", "happen", "explain", "tell", "pleas", "know", "exact", "realli", "actual", "compar",
    "describ",
];

pattern!(SECOND_HAND, r"(?i)reddit\.|quora\.|medium\.com|pinterest\.|facebook\.|linkedin\.|forum|blogspot\.");
pattern!(FIRST_HAND, r"(?i)\.(?:gov|edu|int)(?:\.\w\w)?$|^(?:doi|arxiv)\.org$|^docs?\.");
pattern!(CHANGES, r"(?i)\brelease (?:notes|history|[0-9])|change ?log|what.s new in");
pattern!(
    REFERS_BACK,
    r"^(?:Th(?:is|ese|at|ose)|Such|No other|Other(?:wise)?|Instead|However|The (?:above|former|latter))\b"
);
pattern!(STRUCTURE, r"^(?:#{1,6} |\[(?:page|slide) [0-9]+\]$)");

type Term = u32;

#[derive(Default)]
pub(crate) struct Shelf {
    terms: HashMap<String, Term>,
    /// For each term, how many passages hold it.
    holders: Vec<u32>,
    entries: Vec<Entry>,
    books: HashMap<usize, Book>,
}

/// What holds for all the passages of one source.
struct Book {
    title: Vec<Term>,
    /// The words of its host and first folder. A site that is named after a subject is a primary source on it.
    site: Vec<Term>,
    weight: f32,
}

pub(crate) struct Entry {
    pub excerpt: Excerpt,
    /// The words and address of each link in it.
    pub links: Vec<(String, String)>,
    words: Vec<Term>,
    /// Those of the nearest heading, and of the term that it defines.
    heading: Vec<Term>,
    weight: f32,
}

pub(crate) struct Ranked<'a> {
    pub entry: &'a Entry,
    pub score: f32,
    /// How much of the question it speaks of, rare words counting most.
    pub coverage: f32,
}

impl Shelf {
    pub fn add(&mut self, number: usize, source: &Source, document: &Document) {
        let mut splitter = Splitter::default();
        let url = Url::parse(&source.name).ok().filter(Url::has_host);
        let host = url.as_ref().and_then(Url::domain).unwrap_or_default();
        let folder = url.as_ref().and_then(|url| url.path()[1..].split_once('/')).unwrap_or_default().0;
        let site = format!("{} {folder}", host.rsplit_once('.').unwrap_or_default().0).replace(['.', '-'], " ");
        let weight = match host {
            _ if source.is_retracted => 0.6,
            host if SECOND_HAND.is_match(host) || CHANGES.is_match(&source.title) => 0.8,
            host if FIRST_HAND.is_match(host) => 1.1,
            _ => 1.0,
        };
        let book =
            Book { title: self.learn(&mut splitter, &source.title), site: self.learn(&mut splitter, &site), weight };
        self.books.insert(number, book);
        let (main, mut carried, mut section) = (document.main_text().len(), ("", 0), Vec::new());
        for passage in document.passages().into_iter().filter(|passage| passage.at < main) {
            let (text, opens_section) = (body(&passage), passage.section != section);
            if opens_section {
                (carried, section) = (("", 0), passage.section.clone());
            }
            let own = defined_in(passage.text);
            let (term, distance) =
                own.first().filter(|term| text.starts_with(**term)).map_or(carried, |term| (*term, 0));
            // A term in the middle of a passage is less surely one.
            carried =
                own.last().map_or((term, distance + 1), |last| (*last, if text.starts_with(last) { 1 } else { 2 }));
            let term = if distance > TERM_REACH { "" } else { term };
            let span = passage.at..passage.at + passage.text.len();
            let links = document.links.iter().filter(|link| span.contains(&link.at));
            let links: Vec<_> = links.map(|link| (link.text.clone(), link.url.clone())).collect();
            // A table of contents names every subject and says nothing on any.
            let is_index = links.iter().map(|(words, _)| words.len()).sum::<usize>() * 2 > text.len()
                || links.len() * 40 > text.len();
            let words = self.learn(&mut splitter, &text);
            if words.len() < 2 {
                continue;
            }
            let nearest = section.last().copied().unwrap_or_default();
            let heading = self.learn(&mut splitter, &format!("{nearest} {term}"));
            words.iter().chain(&heading).collect::<HashSet<_>>().iter().for_each(|it| self.holders[**it as usize] += 1);
            // Further on, the term may have given way to another, which a reader must not be misled about.
            let context = [passage.place.unwrap_or_default(), nearest, if distance <= 1 { term } else { "" }];
            let context = context.into_iter().filter(|it| !it.is_empty() && *it != source.title).collect::<Vec<_>>();
            let weight = match () {
                () if is_index => 0.3,
                () if !is_prose(&text) => 0.7,
                () if opens_section => 1.1,
                () => 1.0,
            };
            let excerpt = Excerpt { source: number, context: context.join(" > "), text };
            self.entries.push(Entry { excerpt, links, words, heading, weight });
        }
    }

    fn learn(&mut self, splitter: &mut Splitter, text: &str) -> Vec<Term> {
        let number = |term: std::rc::Rc<str>| {
            self.terms.get(&*term).copied().unwrap_or_else(|| {
                self.terms.insert(term.to_string(), self.holders.len() as Term);
                self.holders.push(0);
                self.holders.len() as Term - 1
            })
        };
        splitter.terms(text).into_iter().map(number).collect()
    }

    pub fn holding(&self, source: usize, words: &str) -> Option<&Excerpt> {
        let mut own = self.entries.iter().map(|entry| &entry.excerpt).filter(|excerpt| excerpt.source == source);
        own.find(|excerpt| excerpt.text.contains(words))
    }

    /// The words of a question that nothing here holds.
    pub fn lacks<'a>(&self, question: &'a str) -> Vec<&'a str> {
        let words = question.split(|letter: char| !letter.is_alphanumeric()).filter(|word| word.len() > 2);
        let is_lacking = |word: &&str| {
            let terms = terms(word);
            !terms.is_empty()
                && terms.iter().all(|term| !self.terms.contains_key(term) && !ASKING.contains(&term.as_str()))
        };
        words.filter(is_lacking).collect()
    }

    /// BM25 over a passage with its heading and title, raised by neighbouring words and by how much it covers.
    pub fn rank(&self, question: &str) -> Vec<Ranked<'_>> {
        let (mut asked, mut seen) = (terms(question), HashSet::new());
        let has_subject = asked.iter().filter(|term| !ASKING.contains(&term.as_str())).count() > 1;
        asked.retain(|term| seen.insert(term.clone()) && !(has_subject && ASKING.contains(&term.as_str())));
        asked.truncate(MOST_TERMS);
        let asked: Vec<_> = asked.iter().map(|term| self.terms.get(term).copied()).collect();
        let all = self.entries.len() as f32;
        let rarity = |term: &Option<Term>| {
            let holders = term.map_or(0, |term| self.holders[term as usize]).max(1) as f32;
            (1.0 + (all - holders + 0.5) / (holders + 0.5)).ln().max(0.1)
        };
        let rarities: Vec<_> = asked.iter().map(rarity).collect();
        let mut slots = vec![None; self.holders.len()];
        asked.iter().zip(0..).for_each(|(term, slot)| term.iter().for_each(|it| slots[*it as usize] = Some(slot)));
        let slot = |term: &Term| -> Option<usize> { slots[*term as usize] };
        // A site is named by a word of its own. The `sqlite` in `sqlite3.connect` names none.
        let words = question.split([' ', '\'', '’']).map(terms).filter(|terms| terms.len() == 1).flatten();
        let words: HashSet<_> = words.filter_map(|word| self.terms.get(&word)).collect();
        let site_slot = |term: &Term| slot(term).filter(|_| words.contains(term));
        let sites: HashSet<_> = self.books.values().flat_map(|book| &book.site).filter_map(site_slot).collect();
        let usual = self.entries.iter().map(|entry| entry.words.len()).sum::<usize>() as f32 / all;
        let mut ranked = Vec::new();
        for entry in &self.entries {
            let (mut counts, mut pairs, mut before) = ([0.0f32; MOST_TERMS], [false; MOST_TERMS], None::<usize>);
            let (mut last_at, mut closest) = ([None; MOST_TERMS], 0.0f32);
            for (at, now) in entry.words.iter().map(slot).enumerate() {
                if let Some(now) = now {
                    (counts[now], last_at[now]) = (counts[now] + 1.0, Some(at));
                    pairs[now] |= before.is_some_and(|before| before + 1 == now);
                    let near =
                        rarities.iter().zip(last_at).filter(|(_, last)| last.is_some_and(|it| it + NEAR_WORDS > at));
                    closest = closest.max(near.map(|(rarity, _)| rarity).sum());
                }
                before = now;
            }
            entry.heading.iter().filter_map(slot).for_each(|slot| counts[slot] += 1.0);
            if counts.iter().all(|count| *count == 0.0) {
                continue;
            }
            let book = &self.books[&entry.excerpt.source];
            book.title.iter().chain(&book.site).filter_map(slot).for_each(|slot| counts[slot] += 0.6);
            let damping = 0.55 + 0.35 * (entry.words.len() as f32 / usual).max(0.7);
            let (mut score, mut covered) = (0.0, 0.0);
            for (slot, rarity) in rarities.iter().enumerate().filter(|(slot, _)| counts[*slot] > 0.0) {
                score += rarity * (counts[slot] / (counts[slot] + damping) + if pairs[slot] { 0.2 } else { 0.0 });
                covered += tempered(rarity);
            }
            let coverage = covered / rarities.iter().map(tempered).sum::<f32>();
            let standing = match book.site.iter().any(|term| site_slot(term).is_some()) {
                true => 1.25,
                false if !sites.is_empty() && sites.iter().all(|slot| counts[*slot] == 0.0) => 0.7,
                false => 1.0,
            };
            // A section that is named after the question is about it, and does not just mention it.
            let named = |words: &[Term]| words.iter().filter_map(slot).count() as f32 / (words.len() + 1) as f32;
            let aboutness = 1.0 + 0.5 * named(&entry.heading).max(named(&book.title));
            let score = (score + 0.4 * closest) * aboutness * (0.5 + coverage) * standing * book.weight * entry.weight;
            ranked.push(Ranked { entry, score, coverage });
        }
        // A passage that speaks of "these" or "no other" owes its words to the one before it, which is then as good.
        for at in
            (1..ranked.len()).filter(|at| REFERS_BACK.is_match(&ranked[*at].entry.excerpt.text)).collect::<Vec<_>>()
        {
            let (before, own) = (&ranked[at - 1].entry.excerpt, &ranked[at].entry.excerpt);
            if (before.source, &before.context) == (own.source, &own.context) {
                ranked[at - 1].score = ranked[at - 1].score.max(ranked[at].score * 0.95);
                ranked[at - 1].coverage = ranked[at - 1].coverage.max(ranked[at].coverage);
            }
        }
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        // One page that says a thing in six ways must leave room for the others.
        let mut taken = HashMap::<_, f32>::new();
        for next in &mut ranked {
            let share = taken.entry(next.entry.excerpt.source).or_insert(1.0);
            next.score *= *share;
            *share = (*share * 0.93).max(0.7);
        }
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        let least = ranked.first().map_or(0.0, |best| best.score * LEAST_SHARE);
        ranked.into_iter().take_while(|it| it.score >= least).take(MOST_RANKED).collect()
    }

    /// The best passages for several wordings, taken from each in turn, and each text once.
    pub fn best<'a>(&self, wordings: impl Iterator<Item = &'a str>) -> Vec<Ranked<'_>> {
        let mut lists: Vec<_> = wordings.map(|wording| self.rank(wording).into_iter()).collect();
        let mut chosen: Vec<(Ranked, HashSet<Term>)> = Vec::new();
        for _ in 0..MOST_RANKED {
            for next in lists.iter_mut().filter_map(Iterator::next) {
                let words: HashSet<_> = next.entry.words.iter().copied().collect();
                let is_copy = |(other, theirs): &(Ranked, HashSet<Term>)| {
                    let shared = words.intersection(theirs).count();
                    // Near twins may differ in just the figure that matters, and then both are wanted.
                    shared as f32 >= COPY_SHARE * (words.len() + theirs.len() - shared) as f32
                        && figures(&other.entry.excerpt.text).eq(figures(&next.entry.excerpt.text))
                        && (shared == words.len() || other.entry.excerpt.source != next.entry.excerpt.source)
                };
                if !chosen.iter().any(is_copy) {
                    chosen.push((next, words));
                }
            }
        }
        chosen.into_iter().map(|(ranked, _)| ranked).collect()
    }
}

/// In lower case, a name such as PostgreSQL stays one word.
pub(crate) fn terms(text: &str) -> Vec<String> {
    Splitter::default().terms(&text.to_lowercase()).iter().map(ToString::to_string).collect()
}

/// The terms of a question that say what it is about.
pub fn subject_terms(question: &str) -> HashSet<String> {
    terms(question).into_iter().filter(|term| !ASKING.contains(&term.as_str())).collect()
}

pub(crate) fn asks_the_same(a: &str, b: &str) -> bool {
    let (a, b) = (subject_terms(a), subject_terms(b));
    let shared = a.intersection(&b).count();
    shared > 0 && shared * 4 >= (a.len() + b.len() - shared) * 3
}

/// In a few files on one subject, the subject's own words are not rare at all, and still count.
fn tempered(rarity: &f32) -> f32 {
    2.0 + rarity
}

/// Code, signatures and captions repeat a subject's words more than the sentences that explain it.
fn is_prose(text: &str) -> bool {
    let signs = text.bytes().filter(|byte| b"=()[]{}<>`*;:'\"".contains(byte)).count();
    text.starts_with('|')
        || signs * 16 < text.len()
            && text.lines().any(|line| line.ends_with(['.', '。', '!', ':']) || line.contains(". "))
}

fn figures(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty())
}

/// Without its headings, and with the header of the table that it starts in.
pub(crate) fn body(passage: &Passage) -> String {
    let lines =
        passage.lead.into_iter().chain(passage.text.lines().skip_while(|it| it.is_empty() || STRUCTURE.is_match(it)));
    let lines = lines.map(|line| line.trim().strip_prefix("> ").unwrap_or(line.trim()));
    lines.filter(|line| !["", ">"].contains(line)).collect::<Vec<_>>().join("\n")
}

/// Short lines that are no sentences and lead into a paragraph, such as a setting's name or a function's signature.
/// The paragraphs after one seldom repeat it.
fn defined_in(text: &str) -> Vec<&str> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !STRUCTURE.is_match(line));
    let lines: Vec<_> = lines.take_while(|line| !line.starts_with("```")).collect();
    let terms = lines.windows(2).filter(|pair| pair[1].len() > LONGEST_TERM_BYTES / 2).filter_map(|pair| {
        let name = pair[0].split_once('(').filter(|(name, _)| !name.contains(' ') && pair[0].ends_with(')'));
        let term = name.map_or(pair[0], |(name, _)| name);
        let is_term = term.len() <= LONGEST_TERM_BYTES && term.starts_with(char::is_alphanumeric);
        (is_term && !term.ends_with(['.', ':', ','])).then_some(term)
    });
    terms.collect()
}
