//! What `HEARTBEAT.md` asks for, however its owner laid it out.

use std::{fmt, sync::LazyLock};

use pagu_protocol::text::clip;
use regex::Regex;

use crate::planted::is_planted;

static LIST_ITEM: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^ *(?:(?:[-*+]|[0-9]{1,3}[.)])(?: +|$)|-\b|[•◦▪●‣·・‐‑–—−＊－☐⬜□] *)(.*)$").ok());
static TICK_BOX: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(?:\[ ?\]|(\[[xX-]\]|[☑☒]|~~[^~]*~~$))(.*)$").ok());

const MOST_LEAD_CHARS: usize = 300;
/// A heading of these words alone only names the file.
const TITLE: [&str; 6] = ["heartbeat", "heartbeat.md", "checklist", "checks", "my", "the"];

// How deep a block lies, beside the six levels of headings. An item lies deeper by its indent.
const RULE: usize = 0;
const BOLD: usize = 7;
const PARAGRAPH: usize = 8;
const ITEM: usize = 9;

pub(super) struct Check {
    /// The headings and lead-ins that it stands under, each with a colon and a space.
    pub lead: String,
    pub words: String,
}

impl fmt::Display for Check {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.lead, self.words)
    }
}

struct Block {
    depth: usize,
    words: String,
    is_ticked: bool,
}

/// The items that are not ticked off, and the paragraphs.
pub(super) fn checks(file: &str) -> Vec<Check> {
    let blocks = blocks(&visible(file));
    let (mut checks, mut above) = (Vec::new(), Vec::<(usize, String)>::new());
    for (at, Block { depth, words, is_ticked }) in blocks.iter().enumerate() {
        above.retain(|(higher, _)| higher < depth);
        if *is_ticked || !has_words(words) || is_planted(words) {
            continue;
        }
        let lead = above.last().map_or("", |(_, lead)| lead).to_owned();
        let has_more = blocks.get(at + 1).is_some_and(|next| next.depth > *depth);
        let leads = *depth < PARAGRAPH || words.ends_with([':', '：']);
        let is_title = *depth < PARAGRAPH && words.to_lowercase().split(' ').all(|word| TITLE.contains(&word));
        if (leads || *depth >= ITEM) && !is_title {
            let longer = format!("{lead}{}", words.trim_end_matches([':', '：', '.']));
            above.push((*depth, format!("{}: ", clip(&longer, MOST_LEAD_CHARS))));
        }
        let is_a_check = if *depth < BOLD { words.ends_with(['?', '？']) } else { !(leads && has_more) };
        // A template says "Keep this file empty unless…".
        let is_about_the_file = *depth == PARAGRAPH && words.contains("this file empty");
        if is_a_check && !is_about_the_file {
            checks.push(Check { lead, words: words.clone() });
        }
    }
    checks
}

/// The file with one more item, which stands under nothing that is already there.
pub(super) fn with_item(file: &str, item: &str) -> String {
    let plain = format!("{}\n- {item}\n", file.trim_end()).trim_start().to_owned();
    let is_led = checks(&plain).last().is_some_and(|check| !check.lead.is_empty());
    if is_led { format!("{}\n\n---\n\n- {item}\n", file.trim_end()) } else { plain }
}

/// The file without its comments and front matter.
fn visible(file: &str) -> String {
    // Word processors and phones put in spaces of other kinds, and marks that take no room.
    let file = file.replace(['\u{200B}', '\u{200E}', '\u{200F}', '\u{2060}', '\u{FEFF}'], "").replace("\r\n", "\n");
    let file = file.replace(['\u{85}', '\u{2028}', '\u{2029}'], "\n");
    let file = file.replace(|letter: char| letter != '\n' && letter.is_whitespace(), " ");
    let matter = file.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    let is_keyed = |matter: &str| matter.split_whitespace().next().is_some_and(|key| key.ends_with(':'));
    let body = matter.filter(|(matter, _)| is_keyed(matter)).map_or(&*file, |(_, body)| body);
    format!("-->{body}").split("<!--").filter_map(|piece| Some(piece.split_once("-->")?.1)).collect()
}

fn blocks(file: &str) -> Vec<Block> {
    let (mut blocks, mut is_open, mut is_code) = (Vec::<Block>::new(), false, false);
    for line in file.lines() {
        let line = line.trim_start().strip_prefix("> ").unwrap_or(line);
        let (text, block) = (line.trim(), block_in(line));
        is_code ^= text.starts_with("```");
        // People put `#` before a line to turn it off, too.
        let is_comment = text.starts_with('#') && (is_code || block_in(text.trim_start_matches('#')).depth >= ITEM);
        let is_text = has_words(text) && !text.starts_with("```") && !is_comment;
        let is_line = text.len() > 2 && text.trim_matches(['=', '-']).is_empty();
        match blocks.last_mut() {
            Some(last) if is_line && is_open && last.depth <= PARAGRAPH => last.depth = last.depth.min(BOLD),
            _ if is_line => blocks.push(Block { depth: RULE, ..block }),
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
    let bold = text.strip_prefix("**").and_then(|it| it.strip_suffix("**")).filter(|it| !it.contains("**"));
    let unmarked = text.trim_start_matches('#');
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
