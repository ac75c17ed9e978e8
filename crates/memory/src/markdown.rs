//! Reading a Markdown or text file: its front matter, and its sections by heading.

use serde_json::{Map, Value};

/// About what a small embedder reads at once.
const PASSAGE_BYTES: usize = 1_500;
const MAX_FRONT_MATTER_BYTES: usize = 16 << 10;

pub struct Document<'a> {
    pub front_matter: Map<String, Value>,
    pub body: &'a str,
}

pub(crate) struct Section<'a> {
    /// The headings above it, outermost first.
    pub headings: Vec<&'a str>,
    pub paragraphs: Vec<&'a str>,
}

impl<'a> Document<'a> {
    /// Front matter that cannot be read is taken for text.
    pub fn parse(text: &'a str) -> Self {
        let opened = text.trim_start().split_once('\n').filter(|(fence, _)| fence.trim_end() == "---");
        let split = opened.and_then(|(_, rest)| rest.split_once("\n---"));
        let split = split.filter(|(yaml, _)| yaml.len() <= MAX_FRONT_MATTER_BYTES);
        let parsed = split.and_then(|(yaml, body)| Some((serde_saphyr::from_str::<Map<_, _>>(yaml).ok()?, body)));
        let (fields, body) = parsed.unwrap_or((Map::new(), text));
        let front_matter = fields.into_iter().map(|(key, value): (String, _)| (key.to_lowercase(), value)).collect();
        Self { front_matter, body: body.trim() }
    }

    /// The first of these front matter keys that holds text.
    pub fn field(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.front_matter.get(*key)?.as_str())
    }

    /// From the front matter, or else the first heading.
    pub fn title(&self) -> Option<&str> {
        self.field(&["title"]).or_else(|| self.body.lines().find_map(heading).map(|(_, title)| title))
    }

    /// A heading with nothing under it is its own text.
    pub(crate) fn sections(&self) -> Vec<Section<'a>> {
        let (mut sections, mut trail) = (vec![Section { headings: Vec::new(), paragraphs: Vec::new() }], Vec::new());
        let (mut start, mut offset, mut fence) = (0, 0, None);
        for line in self.body.split_inclusive('\n').chain([""]) {
            let mark = ["```", "~~~"].into_iter().find(|mark| line.trim_start().starts_with(mark));
            fence = if mark == fence { None } else { fence.or(mark) };
            let heading = heading(line).filter(|_| fence.is_none());
            if heading.is_some() || line.is_empty() || line.trim().is_empty() && fence.is_none() {
                let paragraph = Some(self.body[start..offset].trim_end()).filter(|text| !text.is_empty());
                sections.last_mut().into_iter().for_each(|section| section.paragraphs.extend(paragraph));
                start = offset + line.len();
            }
            if let Some((level, title)) = heading {
                trail.retain(|(outer, _)| *outer < level);
                trail.push((level, title));
                sections.push(Section { headings: trail.iter().map(|step| step.1).collect(), paragraphs: Vec::new() });
            }
            offset += line.len();
        }
        for at in 0..sections.len() {
            let has_parts = sections.get(at + 1).is_some_and(|next| next.headings.len() > sections[at].headings.len());
            let Section { headings, paragraphs } = &mut sections[at];
            if paragraphs.is_empty() && !has_parts {
                paragraphs.extend(headings.last().filter(|heading| !heading.is_empty()));
            }
        }
        sections.retain(|section| !section.paragraphs.is_empty());
        sections
    }
}

fn heading(line: &str) -> Option<(usize, &str)> {
    let rest = line.trim_start_matches('#');
    let level = line.len() - rest.len();
    ((1..=6).contains(&level) && rest.starts_with([' ', '\t'])).then(|| (level, rest.trim()))
}

/// Packs paragraphs into passages. One that is too long is cut at a line, a sentence or a word.
pub(crate) fn passages(paragraphs: &[&str]) -> Vec<String> {
    let mut passages: Vec<String> = Vec::new();
    for piece in paragraphs.iter().flat_map(|paragraph| pieces(paragraph)) {
        match passages.last_mut().filter(|last| last.len() + piece.len() < PASSAGE_BYTES) {
            Some(last) => last.extend(["\n\n", piece]),
            None => passages.push(piece.into()),
        }
    }
    passages
}

fn pieces(mut paragraph: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let window = &paragraph[..paragraph.floor_char_boundary(PASSAGE_BYTES)];
        let after = |mark: &&str| window.rfind(mark).map(|at| at + mark.len()).filter(|end| *end > PASSAGE_BYTES / 2);
        let cut = ["\n", ". ", "。", " "].iter().find_map(after).filter(|_| window.len() < paragraph.len());
        let piece;
        (piece, paragraph) = paragraph.split_at(cut.unwrap_or(window.len()));
        (!piece.is_empty()).then(|| piece.trim_end())
    })
    .filter(|piece| !piece.is_empty())
}
