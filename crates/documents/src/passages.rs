//! A text's headings, pages and passages.

use std::{collections::HashMap, ops::Range};

use pagu_protocol::text::hex;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Document, Format, document::MARGINS};

/// A shorter block, such as a term or a caption, belongs with the next.
const SHORTEST_BYTES: usize = 120;
const LONGEST_BYTES: usize = 1200;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Heading<'a> {
    pub level: usize,
    pub text: &'a str,
    pub at: usize,
}

/// About a paragraph. A document's passages hold all its text, and none spans two sections or pages.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Passage<'a> {
    /// From its words alone, so it outlasts changes to the rest of the document.
    pub id: String,
    pub text: &'a str,
    pub at: usize,
    /// The headings that it stands under, outermost first.
    pub section: Vec<&'a str>,
    /// Such as `page 2`.
    pub place: Option<&'a str>,
    /// If it starts inside a table or code: the table's header, or the fence.
    pub lead: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Line<'a> {
    Blank,
    Heading(usize, &'a str),
    Place(&'a str),
    Fence,
    Text,
}

/// The name in a line such as `[page 2]`.
pub(crate) fn place(line: &str) -> Option<&str> {
    let name = line.strip_prefix('[')?.strip_suffix(']')?;
    let number = name.strip_prefix("page ").or_else(|| name.strip_prefix("slide "));
    (line == MARGINS || number.is_some_and(|number| number.parse::<u32>().is_ok())).then_some(name)
}

pub(crate) fn heading(line: &str) -> Option<(usize, &str)> {
    let text = line.trim_start_matches('#');
    let level = line.len() - text.len();
    ((1..=6).contains(&level) && text.starts_with(' ')).then(|| (level, text.trim()))
}

pub(crate) fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| ['`', '~'].contains(mark))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !rest.contains(mark)).then_some(fence)
}

impl Document {
    fn lines(&self) -> impl Iterator<Item = (Range<usize>, Line<'_>)> {
        let (mut at, mut open) = (0, None);
        self.text.split_inclusive('\n').map(move |whole| {
            let (line, start) = (whole.trim_end(), at);
            at += whole.len();
            let kind = match open {
                Some(opened) => {
                    open = open.filter(|_| fence(line).is_none_or(|fence| !fence.starts_with(opened) || fence != line));
                    Line::Text
                }
                None if line.is_empty() => Line::Blank,
                None if self.format == Format::Text => Line::Text,
                None => {
                    open = fence(line);
                    let kind = heading(line).map(|(level, text)| Line::Heading(level, text));
                    kind.or(place(line).map(Line::Place)).or(open.map(|_| Line::Fence)).unwrap_or(Line::Text)
                }
            };
            (start..start + line.len(), kind)
        })
    }

    pub fn headings(&self) -> Vec<Heading<'_>> {
        let heading = |(range, line): (Range<usize>, _)| match line {
            Line::Heading(level, text) => Some(Heading { level, text, at: range.start }),
            _ => None,
        };
        self.lines().filter_map(heading).collect()
    }

    /// Each page's name, such as `page 2`, and where it starts.
    pub fn places(&self) -> Vec<(&str, usize)> {
        let place = |(range, line): (Range<usize>, _)| match line {
            Line::Place(name) => Some((name, range.start)),
            _ => None,
        };
        self.lines().filter_map(place).collect()
    }

    pub fn passages(&self) -> Vec<Passage<'_>> {
        let mut passages: Vec<Passage> = Vec::new();
        let (mut trail, mut place, mut lead) = (Vec::<(usize, &str)>::new(), None, None);
        let (mut previous, mut block_start, mut is_closed) = (Line::Blank, 0, true);
        for (range, line) in self.lines() {
            let so_far = passages.last().map_or(0, |last| last.text.len());
            if previous == Line::Blank || line == Line::Fence {
                block_start = range.start;
                lead = None;
            }
            previous = line;
            match line {
                Line::Blank => is_closed |= so_far >= SHORTEST_BYTES,
                Line::Heading(level, text) => {
                    trail.retain(|(above, _)| *above < level);
                    trail.push((level, text));
                    is_closed = true;
                }
                Line::Place(name) => {
                    trail.retain(|_| !MARGINS.contains(name));
                    (place, is_closed) = (Some(name), true);
                }
                Line::Fence | Line::Text => {}
            }
            for piece in pieces(&self.text, range.clone()) {
                let has_room =
                    |last: &&mut Passage| last.text.len() < SHORTEST_BYTES || piece.end - last.at <= LONGEST_BYTES;
                if let Some(last) = passages.last_mut().filter(|_| !is_closed).filter(has_room) {
                    last.text = &self.text[last.at..piece.end];
                } else {
                    let (at, section) = (piece.start, trail.iter().map(|(_, text)| *text).collect());
                    passages.push(Passage { id: String::new(), text: &self.text[piece], at, section, place, lead });
                }
                is_closed = false;
            }
            if line == Line::Fence || lead.is_none() && self.text[range.clone()].starts_with("|---") {
                lead = Some(&self.text[block_start..range.end]).filter(|lead| lead.len() <= LONGEST_BYTES);
            }
        }
        name(&mut passages);
        passages
    }
}

/// A long line is cut after sentences, or failing that after words.
fn pieces(text: &str, mut line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let mut end = line.end;
        if line.len() > LONGEST_BYTES {
            let window = &text[line.start..text.floor_char_boundary(line.start + LONGEST_BYTES)];
            let after = |stop: &&str| window.rfind(stop).filter(|at| *at > LONGEST_BYTES / 3).map(|at| at + stop.len());
            end = line.start + [". ", "。", " "].iter().find_map(after).unwrap_or(window.len());
        }
        Some(std::mem::replace(&mut line.start, end)..end).filter(|piece| !piece.is_empty())
    })
}

fn name(passages: &mut [Passage]) {
    let mut seen = HashMap::new();
    for passage in passages {
        let mut hash = Sha256::new();
        passage.text.split_whitespace().for_each(|word| hash.update(word));
        let id = hex(&hash.finalize()[..4]);
        let count = *seen.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
        passage.id = if count == 1 { id } else { format!("{id}-{count}") };
    }
}
