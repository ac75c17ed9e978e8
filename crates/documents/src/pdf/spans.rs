//! Joining glyphs into spans: text on one line with no wide gap in it.

use unicode_normalization::UnicodeNormalization;

use super::{font::Font, links::Links};
use crate::find::is_unspaced;
use crate::scripts::{Marks, Script};

/// In ems, like every distance here.
const WORD_GAP: f32 = 0.13;
pub(super) const COLUMN_GAP: f32 = 0.8;
/// More on one page is a map or an attack, and laying it out would take long.
const MAX_SPANS: usize = 50_000;

pub(super) struct Glyph<'a> {
    pub text: &'a str,
    pub start: (f32, f32),
    pub end: (f32, f32),
    /// The way in which its line runs.
    pub heading: (f32, f32),
    pub size: f32,
    pub font: &'a Font,
}

/// Measured as if the page were turned to make it upright.
#[derive(Clone, Default)]
pub(super) struct Span {
    pub text: String,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    /// Quarter turns.
    pub turn: u8,
    pub is_bold: bool,
    pub is_monospaced: bool,
    /// Its place in the order of drawing.
    pub order: usize,
    pub marks: Marks,
}

#[derive(Default)]
pub(super) struct Spans {
    pub all: Vec<Span>,
    pub links: Links,
    follows_space: bool,
    /// The last glyph's left edge.
    last_left: f32,
}

impl Spans {
    pub fn add(&mut self, glyph: Glyph) {
        self.links.notice(&glyph);
        let (across, down) = glyph.heading;
        let turn = if across.abs() >= down.abs() { 2 * u8::from(across < 0.0) } else { 1 + 2 * u8::from(down < 0.0) };
        let upright = |(x, y): (f32, f32)| [(x, y), (y, -x), (-x, -y), (-y, x)][usize::from(turn)];
        let ((left, baseline), (right, _)) = (upright(glyph.start), upright(glyph.end));
        // A font that draws its own glyphs may be set at any nominal size.
        let size = if glyph.size < (right - left) / 4.0 { 2.0 * (right - left) } else { glyph.size };
        if !glyph.text.is_empty() && glyph.text.trim().is_empty() {
            self.follows_space = true;
            return;
        } else if !(left + right + baseline + size).is_finite() {
            return;
        }
        let (follows_space, last_left) =
            (std::mem::take(&mut self.follows_space), std::mem::replace(&mut self.last_left, left));
        let is_full = self.all.len() >= MAX_SPANS;
        let is_next = |span: &&mut Span| {
            let is_level = (span.baseline - baseline).abs() < 0.12 * size && (span.size - size).abs() < 0.15 * size;
            is_full
                || span.turn == turn
                    && is_level
                    && left > last_left - 0.3 * size
                    && left - span.right < COLUMN_GAP * size
        };
        let Font { is_bold, is_monospaced, .. } = *glyph.font;
        // Text that runs leftward is put in order later, by turning whole lines round.
        let text: String =
            if glyph.text.contains(is_leftward) { glyph.text.chars().rev().collect() } else { glyph.text.into() };
        let Some(span) = self.all.last_mut().filter(is_next) else {
            let order = self.all.len();
            let marks = Marks::default();
            return self.all.push(Span {
                text,
                left,
                right,
                baseline,
                size,
                turn,
                is_bold,
                is_monospaced,
                order,
                marks,
            });
        };
        let is_on_top = left < span.right - 0.2 * size;
        match span.text.chars().next_back().and_then(combining) {
            Some(accent) if is_on_top => {
                span.text.pop();
                span.text.extend(text.replace('ı', "i").chars().chain([accent]).nfc());
            }
            // Some programs make bold by drawing a glyph twice.
            _ if is_on_top && right > left && (left - last_left).abs() < 0.08 * size && span.text.ends_with(&text) => {}
            // A space that takes no room only fills up a ligature.
            _ => span.append(
                &text,
                if follows_space && (left - span.right).abs() > 0.03 * size { size } else { left - span.right },
            ),
        }
        span.right = span.right.max(right);
        span.is_bold &= is_bold;
        span.is_monospaced &= is_monospaced;
    }
}

impl Span {
    pub fn append(&mut self, text: &str, gap: f32) {
        self.append_as(Script::Normal, text, gap);
    }

    pub fn append_as(&mut self, script: Script, text: &str, gap: f32) {
        let needs_no_space = self.text.ends_with(is_unspaced) && text.starts_with(is_unspaced) && gap < 0.6 * self.size;
        if gap > WORD_GAP * self.size && !needs_no_space {
            self.text.push(' ');
        }
        self.marks.push(&mut self.text, script, text);
    }
}

/// TeX draws an accent and then its letter.
fn combining(accent: char) -> Option<char> {
    let mut pairs = "`´ˆ˜¯˘˙¨˚˝ˇ¸"
        .chars()
        .zip("\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30A}\u{30B}\u{30C}\u{327}".chars());
    pairs.find(|(alone, _)| *alone == accent).map(|(_, mark)| mark)
}

/// Hebrew and Arabic, but for the digits.
fn is_leftward(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{8FF}') && !letter.is_numeric()
}

/// From the order on the page to the order of reading.
pub(super) fn in_reading_order(line: &str) -> String {
    let count = |is_it: fn(char) -> bool| line.chars().filter(|letter| is_it(*letter)).count();
    if count(is_leftward) == 0 {
        return line.into();
    }
    let words: Vec<_> = line.split(' ').collect();
    let mirrored = |letter| "()[]".find(letter).and_then(|at| ")(][".chars().nth(at)).unwrap_or(letter);
    let turned = |run: &[&str]| match run.iter().any(|word| word.contains(is_leftward)) {
        true => {
            let letters: Vec<_> = run.join(" ").chars().collect();
            let pieces = letters.chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric());
            pieces.rev().flatten().copied().map(mirrored).collect()
        }
        false => run.join(" "),
    };
    let mut runs: Vec<String> =
        words.chunk_by(|a, b| a.contains(is_leftward) == b.contains(is_leftward)).map(turned).collect();
    if 2 * count(is_leftward) > count(char::is_alphabetic) {
        runs.reverse();
    }
    runs.join(" ")
}
