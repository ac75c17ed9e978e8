//! A project as a report in ordinary Markdown.

use std::ops::Range;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    draft::{self, escaped},
    project::{Project, Source},
};

/// A browser opens a link with this at the words that follow, and an export finds the passage by them.
pub(crate) const AT_WORDS: &str = "#:~:text=";
const ANCHOR_WORDS: usize = 6;
const TROUBLES_TOLD: usize = 3;

pattern!(pub(crate) MARK, r" ?\[p([0-9]+)\]");

#[derive(Default)]
pub(crate) struct Rendered {
    pub text: String,
    pub statements: Vec<Placed>,
    /// The sources cited, in order, each with the first link to it.
    sources: Vec<(usize, String)>,
}

#[derive(Clone)]
pub(crate) struct Placed {
    pub in_report: Range<usize>,
    /// Which of [`Project::texts`] it is in, and where.
    pub text: usize,
    pub range: Range<usize>,
}

/// `depth` is how many folders down the report lies, and `note` is pagu's own word on how it came about.
pub(crate) fn render(project: &Project, depth: usize, note: Option<&str>) -> Rendered {
    let (mut out, labels) = (Rendered::default(), &project.labels);
    out.text = format!("# {}\n\n", escaped(&project.title));
    out.text.extend(note.map(|note| format!("*{}*\n\n", escaped(note))));
    let is_empty = project.parts.iter().all(|part| part.text.is_empty());
    if is_empty && project.answer.is_empty() {
        out.text += &format!("**{}**\n\n", escaped(&labels.nothing));
    }
    out.write(project, depth, 0, &project.answer);
    let assumed = project.unknowns.iter().filter(|_| !is_empty);
    out.list(&labels.assumptions, assumed.map(|it| format!("{} *{}*", escaped(&it.assumption), escaped(&it.question))));
    for (part, number) in project.parts.iter().zip(1..).filter(|(part, _)| !part.text.is_empty()) {
        out.text.extend((!part.heading.is_empty()).then(|| format!("## {}\n\n", escaped(&part.heading))));
        out.write(project, depth, number, &part.text);
    }
    let troubles = project.troubles.iter().filter(|it| is_empty || it.starts_with("Not searched")).take(TROUBLES_TOLD);
    let missing = project.missing().into_iter().map(escaped);
    // As code, an address in an error is no citation.
    out.list(&labels.not_found, missing.chain(troubles.map(|it| format!("`{}`", it.replace('`', "'")))));
    let related = project.related.iter().filter(|_| !is_empty);
    out.list(&labels.related, related.map(|it| format!("[{}]({})", escaped(&it.title), crate::files::link(&it.link))));
    if !out.sources.is_empty() {
        out.text += &format!("## {}\n\n", escaped(&labels.sources));
    }
    for ((source, link), number) in out.sources.iter().zip(1..) {
        let source = &project.sources[*source];
        let particulars =
            [Vec::from_iter(site(&source.name)), source.particulars(), vec![format!("read {}", source.read)]];
        out.text += &format!("{number}. [{}]({link}), {}\n", escaped(&source.title), particulars.concat().join(", "));
    }
    out.text.truncate(out.text.trim_end().len());
    out.text.push('\n');
    // `cat` would pass an escape code to the terminal. Each space is as long as what it replaces, so places hold.
    let is_code = |c: char| c.is_control() && !"\n\r\t".contains(c);
    out.text = out.text.replace(|c: char| is_code(c) && c.is_ascii(), " ").replace(is_code, "\u{a0}");
    out
}

impl Rendered {
    fn list(&mut self, heading: &str, items: impl Iterator<Item = String>) {
        let items: String = items.map(|item| format!("- {item}\n")).collect();
        self.text.extend((!items.is_empty()).then(|| format!("## {}\n\n{items}\n", escaped(heading))));
    }

    fn write(&mut self, project: &Project, depth: usize, number: usize, text: &str) {
        let mut done = 0;
        for range in draft::statements(text) {
            self.text += &MARK.replace_all(&text[done..range.start], "");
            let start = self.text.len();
            let mut cited = Vec::new();
            let linked = MARK.replace_all(&text[range.clone()], |mark: &regex::Captures| {
                let excerpt = mark[1].parse().ok().and_then(|it| project.excerpt(it));
                let Some(excerpt) = excerpt.filter(|it| !cited.contains(&it.source)) else { return String::new() };
                cited.push(excerpt.source);
                let link = at_words(&link(&project.sources[excerpt.source], depth), &excerpt.text);
                let before = self.sources.iter().take_while(|(source, _)| *source != excerpt.source).count();
                self.sources.extend((before == self.sources.len()).then(|| (excerpt.source, link.clone())));
                format!(" [[{}]]({link})", before + 1)
            });
            self.text += &linked;
            done = range.end;
            self.statements.push(Placed { in_report: start..self.text.len(), text: number, range });
        }
        self.text += &MARK.replace_all(&text[done..], "");
        self.text += if text.is_empty() { "" } else { "\n\n" };
    }
}

/// A title such as "Introduction" says nothing without it.
pub(crate) fn site(address: &str) -> Option<String> {
    Some(url::Url::parse(address).ok()?.domain()?.trim_start_matches("www.").into())
}

pub(crate) fn link(source: &Source, depth: usize) -> String {
    let up = if source.link.contains("://") { String::new() } else { "../".repeat(depth) };
    up + &source.link.replace('(', "%28").replace(')', "%29").replace('|', "%7C")
}

/// A link that opens at the passage.
pub(crate) fn at_words(link: &str, passage: &str) -> String {
    format!("{link}{AT_WORDS}{}", utf8_percent_encode(&anchor(passage), NON_ALPHANUMERIC))
}

/// The first words of the longest line, which is likeliest to be prose and to occur only here.
fn anchor(text: &str) -> String {
    let line = text.lines().flat_map(|line| line.split('|')).max_by_key(|line| line.len()).unwrap_or_default();
    let words = line.split_whitespace().skip_while(|word| !word.contains(char::is_alphabetic));
    let words = words.take(ANCHOR_WORDS).collect::<Vec<_>>().join(" ");
    words[..words.floor_char_boundary(60)].into()
}

/// Where a line and a column, as a verdict counts them, lie in the text.
pub(crate) fn offset(text: &str, line: usize, column: usize) -> usize {
    let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    start + text[start..].chars().take(column).map(char::len_utf8).sum::<usize>()
}
