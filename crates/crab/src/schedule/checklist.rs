//! What `HEARTBEAT.md` asks for, however its owner laid it out.

use std::sync::LazyLock;

use regex::Regex;

static LIST_ITEM: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^ *(?:(?:[-*+]|[0-9]{1,3}[.)])(?: +|$)|-\b|[•◦▪●‣·・‐‑–—−＊－] *)(.*)$").ok());
static TICK_BOX: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(?:\[ ?\]|[☐⬜□]|(\[[xX-]\]|[☑✅✓✔☒]|~~.*~~$))(.*)$").ok());

// How deep a block lies, after the six levels of headings. An item lies deeper by its indent.
const BOLD: usize = 7;
const PARAGRAPH: usize = 8;
const ITEM: usize = 9;

struct Block {
    depth: usize,
    words: String,
    is_ticked: bool,
}

/// The items that are not ticked off, and the paragraphs, each after the headings and lead-ins that it stands under.
pub(super) fn items(file: &str) -> Vec<String> {
    let blocks = blocks(&visible(file));
    let has_title = blocks.iter().filter(|block| block.depth == 1).count() == 1 && blocks[0].depth == 1;
    let (mut items, mut above) = (Vec::new(), Vec::<&Block>::new());
    for (at, block) in blocks.iter().enumerate() {
        let Block { depth, words, is_ticked } = block;
        let has_more = blocks.get(at + 1).is_some_and(|next| next.depth > *depth);
        let leads = *depth < PARAGRAPH || words.ends_with([':', '：']);
        let is_a_check = if *depth < BOLD { words.ends_with(['?', '？']) } else { !(leads && has_more) };
        above.retain(|it| it.depth < *depth);
        if *is_ticked || !has_words(words) {
            continue;
        }
        if is_a_check {
            let leads = above.iter().map(|it| format!("{}: ", it.words.trim_end_matches([':', '：', '.'])));
            items.push(leads.chain([words.clone()]).collect());
        }
        if (leads || *depth >= ITEM) && !(at == 0 && has_title) {
            above.push(block);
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
    let uncommented = |piece| str::split_once(piece, "-->").map_or(piece, |(_, rest)| rest);
    format!("-->{body}").split("<!--").map(uncommented).collect()
}

fn blocks(file: &str) -> Vec<Block> {
    let (mut blocks, mut is_open) = (Vec::<Block>::new(), false);
    for line in file.lines() {
        let line = line.trim_start().strip_prefix("> ").unwrap_or(line);
        let (text, block) = (line.trim(), block_in(line));
        let is_text = has_words(text) && !text.starts_with("```");
        let is_underline = text.len() > 2 && text.trim_matches(['=', '-']).is_empty();
        match blocks.last_mut() {
            Some(last) if is_underline && is_open && last.depth == PARAGRAPH => last.depth = BOLD,
            _ if !is_text && block.depth < ITEM => {}
            Some(last) if block.depth == PARAGRAPH && last.goes_on_in(line, is_open) => last.words.extend([" ", text]),
            _ => blocks.push(block),
        }
        is_open = is_text;
    }
    blocks
}

impl Block {
    /// `is_open` is whether no blank line lies between them.
    fn goes_on_in(&self, line: &str, is_open: bool) -> bool {
        match self.depth {
            PARAGRAPH => is_open || self.words.ends_with([':', '：']),
            depth => depth >= ITEM && line.starts_with(' '),
        }
    }
}

fn block_in(line: &str) -> Block {
    let (text, listed) = (line.trim(), LIST_ITEM.as_ref().and_then(|item| item.captures(line)));
    let marked = listed.as_ref().map_or(text, |item| item.get(1).map_or("", |words| words.as_str().trim()));
    let boxed = TICK_BOX.as_ref().and_then(|tick| tick.captures(marked));
    let (unmarked, bold) = (text.trim_start_matches('#'), text.strip_prefix("**").and_then(|it| it.strip_suffix("**")));
    let (depth, words) = match (text.len() - unmarked.len(), bold) {
        _ if listed.is_some() || boxed.is_some() => {
            (ITEM + line.len() - line.trim_start().len(), boxed.as_ref().map_or(marked, |boxed| &boxed[2]))
        }
        (level @ 1..BOLD, _) if unmarked.starts_with(' ') => (level, unmarked),
        (_, Some(words)) => (BOLD, words),
        _ => (PARAGRAPH, text),
    };
    Block { depth, words: words.trim().into(), is_ticked: boxed.as_ref().is_some_and(|boxed| boxed.get(1).is_some()) }
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}
