//! Filling in the Markdown files in `prompts/`.

/// Replaces each `{name}` in one pass, so a value is never read as a template. A paragraph whose value is empty is
/// left out, with its heading.
pub(crate) fn fill(template: &str, values: &[(&str, impl AsRef<str>)]) -> String {
    let paragraph = |paragraph: &str| {
        let mut pieces = paragraph.split('{');
        let mut text = pieces.next()?.to_owned();
        for piece in pieces {
            let known = piece.split_once('}').and_then(|(name, rest)| {
                values.iter().find(|(known, _)| *known == name).map(|(_, value)| (value.as_ref().trim(), rest))
            });
            match known {
                Some(("", _)) => return None,
                Some((value, rest)) => text.extend([value, rest]),
                None => text.extend(["{", piece]),
            }
        }
        Some(text)
    };
    template.trim().split("\n\n").filter_map(paragraph).collect::<Vec<_>>().join("\n\n")
}

/// At most `bytes` of the text. Tokens follow bytes more closely than characters, across scripts.
pub(crate) fn fit(text: &str, bytes: usize) -> String {
    let text = text.trim();
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

/// A Markdown list, each item on one line of at most `bytes`.
pub(crate) fn list(items: impl IntoIterator<Item = impl AsRef<str>>, bytes: usize) -> String {
    let line = |item: &str| format!("- {}\n", fit(&pagu_protocol::text::one_line(item, bytes + 2), bytes));
    items.into_iter().map(|item| line(item.as_ref())).collect()
}

/// Outside text, framed as data; nothing when there is none.
pub(crate) fn data(source: &str, text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { pagu_protocol::text::as_data(source, text) }
}

/// Each `# heading` of a prompt file, with its text.
pub(crate) fn sections(file: &str) -> Vec<(&str, &str)> {
    let sections = file.trim_start_matches("# ").split("\n# ");
    sections.filter_map(|section| section.split_once('\n')).map(|(heading, text)| (heading, text.trim())).collect()
}

pub(crate) fn section<'a>(file: &'a str, name: &str) -> &'a str {
    sections(file).into_iter().find(|(heading, _)| *heading == name).map_or("", |(_, text)| text)
}
