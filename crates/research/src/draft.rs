//! A model's Markdown as the statements that can each be checked, mended or removed.

use std::ops::Range;

pattern!(CITATION, r" ?[\[【](p[0-9]{1,5}(?:\s*[,;]\s*p?[0-9]{1,5})*)[\]】]");
pattern!(STOP, r#"(?:[.!?]["”’»)*]*(?: ?\[p[0-9]+\])*(?:\s+|$)|[。！？][」』”]*(?: ?\[p[0-9]+\])*\s*)"#);
pattern!(
    ABBREVIATION,
    r"(?:^|[\s(.])(?:\p{Lu}|(?i:cf|al|vs|dr|mr|mrs|ms|prof|st|no|fig|approx|e\.g|i\.e|z\.b|inc|jr))$"
);
pattern!(MARKER, r"^\s*(?:[-*+]|[0-9]{1,2}[.)])\s+");
pattern!(LINK, r"!?\[([^\]]*)\]\((?:https?:|file:|//|www\.)[^)]*\)");
pattern!(CELL, r"(?:\\.|[^|\\])+");

/// The excerpts that a text cites.
pub(crate) fn cited(text: &str) -> Vec<usize> {
    CITATION.captures_iter(text).flat_map(|mark| numbers(&mark[1])).collect()
}

fn numbers(list: &str) -> Vec<usize> {
    list.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// With each citation as ` [p7]`, no heading above the third level, and none of the model's own links: an address that
/// it makes up can carry out what it has read.
pub(crate) fn tidied(reply: &str) -> String {
    let one_each = |mark: &regex::Captures| numbers(&mark[1]).iter().map(|it| format!(" [p{it}]")).collect::<String>();
    let text = LINK.replace_all(reply.trim(), "$1").replace("![", "[");
    let text = CITATION.replace_all(&text, one_each);
    let mut in_code = false;
    let line = |(index, line): (usize, &str)| {
        in_code ^= line.trim_start().starts_with("```");
        match line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#') && !in_code) {
            Some(heading) => (index > 0).then(|| format!("### {heading}")),
            // Only code writes a block quote, so that one is always the source's own words.
            None => Some(line.trim_start_matches('>').trim_end().to_owned()),
        }
    };
    text.lines().enumerate().filter_map(line).collect::<Vec<_>>().join("\n").trim().into()
}

/// Each sentence, quotation and table cell.
pub(crate) fn statements(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut next, mut in_code) = (Vec::new(), 0, false);
    for whole in text.split_inclusive('\n') {
        let (line, at) = (whole.trim_end(), next);
        next += whole.len();
        in_code ^= line.trim_start().starts_with("```");
        let ranges = match line.chars().next() {
            _ if in_code => Vec::new(),
            _ if line.starts_with("##") || line.starts_with("```") => Vec::new(),
            Some('>') => Vec::from([trimmed(line, 1..line.len())]),
            Some('|') if is_rule(line) || text[next..].lines().next().is_some_and(is_rule) => Vec::new(),
            Some('|') => CELL.find_iter(line).map(|cell| trimmed(line, cell.range())).collect(),
            _ => {
                let start = MARKER.find(line).map_or(0, |marker| marker.end());
                sentences(&line[start..]).into_iter().map(|it| start + it.start..start + it.end).collect()
            }
        };
        found.extend(ranges.into_iter().filter(|it| !it.is_empty()).map(|it| at + it.start..at + it.end));
    }
    found
}

fn is_rule(line: &str) -> bool {
    line.starts_with('|') && line.contains("--") && line.chars().all(|letter| "|-: ".contains(letter))
}

pub(crate) fn sentences(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for stop in STOP.find_iter(text) {
        let before = &text[start..stop.start()];
        let is_cited = before.ends_with(']') || stop.as_str().contains(']');
        let goes_on = stop.as_str().starts_with('.') && (ABBREVIATION.is_match(before) || before.ends_with(".."))
            || text[stop.end()..].starts_with(char::is_lowercase)
            || before.matches('`').count() % 2 == 1;
        if is_cited || !goes_on {
            found.push(trimmed(text, start..stop.end()));
            start = stop.end();
        }
    }
    found.push(trimmed(text, start..text.len()));
    found.retain(|range| !range.is_empty());
    found
}

fn trimmed(text: &str, range: Range<usize>) -> Range<usize> {
    let start = range.end - text[range.clone()].trim_start().len();
    start..start + text[range].trim().len()
}

/// Puts `new` in the place of a statement. Emphasis that opened or closed in it stays balanced, and a table whole.
pub(crate) fn replace(text: &mut String, range: Range<usize>, new: &str) {
    let line_start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
    let is_odd = |text: &str| text.matches("**").count() % 2 == 1;
    let mut new = new.to_owned();
    if text[line_start..].starts_with('|') {
        new = for_cell(&new);
    }
    let unbalances = is_odd(&text[range.clone()]) != is_odd(&new);
    let end = range.end + usize::from(new.is_empty() && text[range.end..].starts_with(' '));
    text.replace_range(range.start..end, &new);
    if unbalances {
        // Blanked and not removed, so that the places of earlier statements hold.
        let line_end = text[line_start..].find('\n').map_or(text.len(), |at| line_start + at);
        let line = text[line_start..line_end].replace("**", "\0\0");
        text.replace_range(line_start..line_end, &line);
    }
}

pub(crate) fn for_cell(words: &str) -> String {
    if words.is_empty() { "–".into() } else { words.replace("\\|", "|").replace('|', "\\|") }
}

/// Without what `replace` left empty.
pub(crate) fn swept(text: &str) -> String {
    pattern!(EMPTY, r"(?m)^[ \t]*(?:[-*+>]|[0-9]{1,2}[.)])[ \t]*$\n?|[ \t]+$");
    pattern!(GAP, r"\n{3,}");
    GAP.replace_all(&EMPTY.replace_all(&text.replace('\0', ""), ""), "\n\n").trim().into()
}

/// Outside text on one line, such that Markdown shows it as it is.
pub(crate) fn escaped(text: &str) -> String {
    pattern!(ACTIVE, r"[\\`*\[\]<|]|\b_+|_+\b|^[#>+-]|&[#\w]+;");
    let escape = |found: &regex::Captures| match found[0].starts_with('_') {
        true => "\\_".repeat(found[0].len()),
        false => format!("\\{}", &found[0]),
    };
    ACTIVE.replace_all(&text.split_whitespace().collect::<Vec<_>>().join(" "), escape).into_owned()
}

pub(crate) fn unescaped(text: &str) -> String {
    pattern!(ESCAPED, r"\\([[:punct:]])|\*\*");
    ESCAPED.replace_all(text, "$1").into_owned()
}

pub(crate) fn uncited(text: &str) -> String {
    CITATION.replace_all(text, "").into_owned()
}

/// A report's first paragraph, without its citations and without pagu's note on how it came about.
pub fn opening(report: &str) -> String {
    pattern!(CITED, r" ?\[\[[0-9]+\]\]\([^()\s]*\)");
    let is_note = |block: &str| block.starts_with('*') && !block.starts_with("**") && block.ends_with('*');
    let lines =
        report.lines().map(|line| if line.starts_with(['#', '|']) { "" } else { line.trim_start_matches("> ") });
    let text = lines.collect::<Vec<_>>().join("\n");
    let first = text.split("\n\n").map(str::trim).find(|it| !it.is_empty() && !is_note(it) && !it.starts_with("---"));
    unescaped(&LINK.replace_all(&CITED.replace_all(first.unwrap_or_default(), ""), "$1"))
}
