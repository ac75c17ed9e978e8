//! What `HEARTBEAT.md` asks for, however its owner laid it out.

use std::sync::LazyLock;

use regex::Regex;

static LIST_ITEM: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^ *(?:(?:[-*+]|[0-9]{1,3}[.)])(?: +|$)|-\b|[•◦▪●‣·・‐‑–—−＊－] *)(.*)$").ok());
static TICK_BOX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^\[([ xX]?)\](.*)$").ok());

enum Block {
    Item { words: String, is_ticked: bool },
    Paragraph(String),
    Heading,
}

/// The list items that are not ticked off, and the paragraphs. One that ends in a colon leads into each item below it.
pub(super) fn items(file: &str) -> Vec<String> {
    let (mut items, mut lead) = (Vec::new(), String::new());
    let mut blocks = blocks(&visible(file)).into_iter().peekable();
    while let Some(block) = blocks.next() {
        match block {
            Block::Item { words, is_ticked: false } if has_words(&words) => items.push(format!("{lead}{words}")),
            Block::Item { .. } => {}
            Block::Heading => lead.clear(),
            Block::Paragraph(words) if !words.ends_with([':', '：']) => {
                lead.clear();
                items.push(words);
            }
            Block::Paragraph(words) => match blocks.next_if(|next| matches!(next, Block::Paragraph(_))) {
                Some(Block::Paragraph(rest)) => items.push(format!("{words} {rest}")),
                _ => lead = format!("{words} "),
            },
        }
    }
    items
}

/// The file without its comments and front matter.
fn visible(file: &str) -> String {
    // Word processors and phones put in spaces of other kinds, and marks that take no room.
    let file = file.replace(['\u{200B}', '\u{200E}', '\u{200F}', '\u{2060}', '\u{FEFF}'], "").replace("\r\n", "\n");
    let file = file.replace(['\u{85}', '\u{2028}', '\u{2029}'], "\n");
    let file = file.replace(|letter: char| letter != '\n' && letter.is_whitespace(), " ");
    let matter = file.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    let is_keyed = |matter: &str| matter.split(' ').next().is_some_and(|key| key.ends_with(':'));
    let body = matter.filter(|(matter, _)| is_keyed(matter)).map_or(&*file, |(_, body)| body);
    format!("-->{body}").split("<!--").filter_map(|piece| Some(piece.split_once("-->")?.1)).collect()
}

fn blocks(file: &str) -> Vec<Block> {
    let (mut blocks, mut is_open) = (Vec::new(), false);
    for line in file.lines() {
        let (text, listed) = (line.trim(), LIST_ITEM.as_ref().and_then(|item| item.captures(line)));
        let is_text = has_words(text) && !text.starts_with("```");
        let marked = listed.as_ref().map_or(text, |item| item.get(1).map_or("", |words| words.as_str().trim()));
        let boxed = TICK_BOX.as_ref().and_then(|tick| tick.captures(marked));
        match (boxed, blocks.last_mut().filter(|_| is_open)) {
            (_, Some(last @ Block::Paragraph(_))) if text.starts_with("===") => *last = Block::Heading,
            (Some(boxed), _) => {
                blocks.push(Block::Item { words: boxed[2].trim().into(), is_ticked: !boxed[1].trim().is_empty() });
            }
            _ if listed.is_some() => blocks.push(Block::Item { words: marked.into(), is_ticked: false }),
            _ if !is_text => {}
            (_, Some(Block::Item { words, .. })) if line.starts_with(' ') => words.extend([" ", text]),
            _ if is_heading(text) => blocks.push(Block::Heading),
            (_, Some(Block::Paragraph(words))) => words.extend([" ", text]),
            // An indented paragraph is part of the item above it, and is ticked off with it.
            _ => match blocks.last_mut() {
                Some(Block::Item { words, .. }) if line.starts_with(' ') => words.extend([" ", text]),
                _ => blocks.push(Block::Paragraph(text.into())),
            },
        }
        is_open = is_text;
    }
    blocks
}

/// People also use a few words in bold as one.
fn is_heading(line: &str) -> bool {
    let bold = line.strip_prefix("**").and_then(|rest| rest.strip_suffix("**"));
    line.starts_with('#') || bold.is_some_and(|words| words.split(' ').count() <= 2 && !words.ends_with(['?', ':']))
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}
