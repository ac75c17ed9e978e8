//! The part of a document that a reader asked for, in the room that it has.

use std::{collections::HashSet, ops::Range};

use pagu_protocol::{Image, text::one_line};

use crate::{
    Document, Passage,
    document::MARGINS,
    find::{fold, rank, words},
};

const MOST_FOUND: usize = 10;
const MOST_LINKS: usize = 20;
const MOST_IMAGES: usize = 4;

/// With nothing set, the document from its start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Part<'a> {
    /// The passages that best match these words.
    pub find: Option<&'a str>,
    /// A heading, an `#anchor`, a place such as `page 3`, or a passage's id.
    pub section: Option<&'a str>,
    /// Passages to skip.
    pub offset: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View<'a> {
    /// The document's own words.
    pub text: String,
    /// Those that it shows.
    pub passages: Vec<Passage<'a>>,
    pub images: Vec<Image>,
    /// pagu's words: what is missing, and how to get more.
    pub notes: Vec<String>,
}

fn chars(text: &str) -> usize {
    text.chars().count()
}

/// The passage, under a line that says where it stands.
fn labelled(passage: &Passage, source: Option<&str>) -> String {
    let trail = passage.place.iter().chain(&passage.section).map(|name| one_line(name, 80));
    let label = format!(
        "[{}] {}",
        passage.id,
        source.map(String::from).into_iter().chain(trail).collect::<Vec<_>>().join(" > ")
    );
    [label.trim_end()].into_iter().chain(passage.lead).chain([passage.text]).collect::<Vec<_>>().join("\n")
}

/// The passages of several named documents that best match the words.
pub fn search<'a>(documents: impl Iterator<Item = (&'a str, &'a Document)>, words: &str, max_chars: usize) -> String {
    let named =
        documents.flat_map(|(name, document)| document.passages().into_iter().map(move |passage| (name, passage)));
    let ((names, passages), mut shown): ((Vec<_>, Vec<_>), _) = (named.unzip(), String::new());
    for index in rank(&passages, words).into_iter().take(MOST_FOUND) {
        let text = labelled(&passages[index], Some(names[index]));
        if shown.is_empty() || chars(&shown) + chars(&text) <= max_chars {
            shown.extend([&text, "\n\n"]);
        }
    }
    shown
}

impl Document {
    /// About `max_chars` of it at most, and never less than one passage.
    pub fn show(&self, part: &Part, max_chars: usize) -> View<'_> {
        let mut view = View { notes: self.notes.clone(), ..View::default() };
        let [find, section] = [part.find, part.section].map(|asked| asked.map(str::trim).filter(|it| !it.is_empty()));
        let all = self.passages();
        let range = section.and_then(|name| self.section(name, &all));
        if let Some(name) = section.filter(|_| range.is_none()) {
            view.notes.push(format!("There is no section `{}`.", one_line(name, 80)));
        }
        let find = find.or(section.filter(|_| range.is_none()));
        let is_opening = range.is_none() && part.offset == 0;
        let range = range.unwrap_or(0..if find.is_some() { self.text.len() } else { self.main_text().len() });
        let first = all.partition_point(|passage| passage.at + passage.text.len() <= range.start);
        let passages = &all[first..all.partition_point(|passage| passage.at < range.end).max(first)];
        if let Some(words) = find {
            let ranked = rank(passages, words);
            if !ranked.is_empty() {
                self.show_found(passages, &ranked, part.offset, max_chars, &mut view);
                return view;
            }
            view.notes.push("No passage has those words.".into());
            view.text = self.outline(max_chars).unwrap_or_default();
            if part.find.is_some() {
                return view;
            }
            return View { notes: view.notes, ..self.show(&Part::default(), max_chars) };
        }
        let mut head: Vec<_> = self.byline().filter(|_| is_opening).into_iter().collect();
        if is_opening && chars(self.main_text()) > max_chars {
            head.extend(self.outline(max_chars / 3));
        }
        let head: String = head.iter().flat_map(|part| [part, "\n\n"]).collect();
        self.show_stretch(passages, range, part.offset, max_chars.saturating_sub(chars(&head)), &mut view);
        let title_end = view.text.find("\n\n").filter(|_| view.text.starts_with("# "));
        view.text.insert_str(title_end.map_or(0, |end| end + 2), &head);
        if is_opening && self.main_text().len() < self.text.len() {
            view.notes
                .push(format!("Menus, comments and the like are in the section `{}`.", &MARGINS[1..MARGINS.len() - 1]));
        }
        view
    }

    fn show_found<'a>(
        &self,
        passages: &[Passage<'a>],
        ranked: &[usize],
        offset: usize,
        mut room: usize,
        view: &mut View<'a>,
    ) {
        let (mut shown, mut ranges) = (Vec::new(), Vec::new());
        for passage in ranked.iter().skip(offset).take(MOST_FOUND).map(|index| &passages[*index]) {
            let text = labelled(passage, None);
            if !shown.is_empty() && chars(&text) + 2 > room {
                break;
            }
            room = room.saturating_sub(chars(&text) + 2);
            shown.push(text);
            view.passages.push(passage.clone());
            ranges.push(passage.at.saturating_sub(2)..passage.at + passage.text.len());
        }
        view.text = shown.join("\n\n") + &self.links_in(&ranges, room, MOST_LINKS);
        let next = offset.saturating_add(shown.len());
        let more = if next < ranked.len() { format!(" The next are at offset {next}.") } else { String::new() };
        view.notes.push(format!(
            "The best {} of {} passages.{more} Give a passage's id as the section to read on from it.",
            shown.len(),
            ranked.len()
        ));
    }

    fn show_stretch<'a>(
        &self,
        passages: &[Passage<'a>],
        range: Range<usize>,
        offset: usize,
        max_chars: usize,
        view: &mut View<'a>,
    ) {
        let rest = passages.get(offset..).unwrap_or_default();
        let start = if offset == 0 { range.start } else { rest.first().map_or(range.end, |first| first.at) };
        let lead = rest.first().and_then(|first| first.lead).map(|lead| format!("{lead}\n")).unwrap_or_default();
        let is_long = self.text[start..range.end].chars().nth(max_chars).is_some();
        // The links get their share of a full page.
        let mut room = max_chars - if is_long && !self.links.is_empty() { max_chars / 10 } else { 0 };
        room = room.saturating_sub(chars(&lead));
        let (mut end, mut shown) = (start, 0);
        let pictures = |end: usize| self.pictures.iter().filter(move |picture| (start..=end).contains(&picture.at));
        for passage in rest {
            let next = (passage.at + passage.text.len()).clamp(end, range.end);
            let size = chars(&self.text[end..next]);
            if shown > 0 && (size > room || max_chars < usize::MAX && pictures(next).count() > MOST_IMAGES) {
                break;
            }
            (end, shown, room) = (next, shown + 1, room.saturating_sub(size));
        }
        view.passages = rest[..shown].into();
        view.images = pictures(end).map(|picture| picture.image.clone()).collect();
        view.text = lead + self.text[start..end].trim_start_matches('\n').trim_end();
        let most_links = if max_chars == usize::MAX { usize::MAX } else { MOST_LINKS };
        let stretch = start.saturating_sub(2)..end;
        view.text += &self.links_in(&[stretch], max_chars.saturating_sub(chars(&view.text)), most_links);
        if shown < rest.len() {
            let (next, total) = (offset + shown, passages.len());
            view.notes.push(format!(
                "Passages {} to {next} of {total}. Continue with offset {next}, or ask for what you need with `find` or `section`.",
                offset + 1
            ));
        } else if rest.is_empty() && offset > 0 {
            view.notes.push(format!("There are {} passages, so the offset must be less.", passages.len()));
        }
    }

    fn links_in(&self, ranges: &[Range<usize>], room: usize, most: usize) -> String {
        const TITLE: &str = "\n\nLinks:";
        let (mut list, mut seen, mut room) = (String::new(), HashSet::new(), room.saturating_sub(TITLE.len()));
        let links = self.links.iter().filter(|link| ranges.iter().any(|range| range.contains(&link.at)));
        for link in links.filter(|link| seen.insert(&link.url)).take(most) {
            let line = format!("\n{}: {}", one_line(&link.text, 60), link.url);
            if let Some(left) = room.checked_sub(chars(&line)) {
                room = left;
                list += &line;
            }
        }
        if list.is_empty() { list } else { format!("{TITLE}{list}") }
    }

    /// As many levels of headings as fit, and the number of pages.
    pub fn outline(&self, max_chars: usize) -> Option<String> {
        let end = self.main_text().len();
        let headings: Vec<_> = self.headings().into_iter().filter(|heading| heading.at < end).collect();
        let places: Vec<_> = self.places().into_iter().filter(|(_, at)| *at < end).collect();
        let top = headings.iter().map(|heading| heading.level).min().unwrap_or(1);
        let down_to = |level: usize| -> Vec<String> {
            let kept = headings.iter().filter(|heading| heading.level <= level);
            kept.map(|it| format!("\n{}- {}", "  ".repeat(it.level - top), one_line(it.text, 80))).collect()
        };
        let mut lines = down_to(6);
        for fewer in (top..6).rev().map(down_to).take_while(|fewer| fewer.len() > 2) {
            if lines.iter().map(|line| chars(line)).sum::<usize>() > max_chars {
                lines = fewer;
            }
        }
        let mut outline = match (places.first(), places.last()) {
            (Some((first, _)), Some((last, _))) => format!("Outline ({first} to {last}):"),
            _ if lines.len() < 2 => return None,
            _ => "Outline:".into(),
        };
        for (index, line) in lines.iter().enumerate() {
            if chars(&outline) + chars(line) + 20 > max_chars {
                return Some(format!("{outline}\n… and {} more", lines.len() - index));
            }
            outline += line;
        }
        Some(outline)
    }

    /// Whether [`Part::section`] would find it.
    pub fn has_section(&self, name: &str) -> bool {
        self.section(name, &self.passages()).is_some()
    }

    fn section(&self, name: &str, passages: &[Passage]) -> Option<Range<usize>> {
        let name = name.trim_start_matches(['#', '[', ' ']).trim_end_matches(']');
        let key = |text: &str| words(&fold(text)).flat_map(|word| [" ", word]).collect::<String>() + " ";
        let (headings, places, wanted) = (self.headings(), self.places(), key(name));
        if let Some(index) = places.iter().position(|(place, _)| key(place) == wanted) {
            return Some(places[index].1..places.get(index + 1).map_or(self.text.len(), |next| next.1));
        }
        let anchor = self.anchors.iter().find(|anchor| anchor.name == name).map(|anchor| anchor.at);
        let passage = || passages.iter().find(|passage| passage.id == name).map(|passage| passage.at);
        let titled = |is_it: &dyn Fn(&str) -> bool| headings.iter().find(|it| is_it(&key(it.text))).map(|it| it.at);
        let start = anchor.or_else(passage).or_else(|| titled(&|heading| heading == wanted));
        let start = start.or_else(|| titled(&|heading| wanted.len() > 1 && heading.contains(&wanted)))?;
        let start = self.text.len() - self.text.get(start..)?.trim_start_matches('\n').len();
        let level = headings.iter().find(|heading| heading.at == start).map_or(6, |heading| heading.level);
        let next = headings.iter().find(|heading| heading.at > start && heading.level <= level);
        let last = Some(self.main_text().len()).filter(|end| *end > start).unwrap_or(self.text.len());
        Some(start..next.map_or(last, |heading| heading.at.min(last)))
    }
}
