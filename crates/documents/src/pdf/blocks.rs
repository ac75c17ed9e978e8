//! Lines as paragraphs, headings, items and code.

use std::collections::{BTreeMap, HashSet};

use super::{
    layout::{LEADER, Region, is_bullet, is_marker},
    spans::Span,
};
use crate::{Result, find::is_unspaced, table::Table, writer::Writer};

const LONGEST_HEADING_BYTES: usize = 200;
const HYPHENS: [char; 3] = ['-', '\u{2010}', '\u{AD}'];

/// How the whole document is set.
pub(super) struct Habits {
    body_size: f32,
    /// From one line of a paragraph to the next, in ems.
    step: f32,
    is_bold: bool,
    is_monospaced: bool,
    /// Its words in lower case, with any hyphens inside them.
    words: HashSet<String>,
    breaks_words: bool,
}

fn bare(word: &str) -> String {
    word.trim_matches(|letter: char| !letter.is_alphanumeric()).to_lowercase()
}

/// The two parts of a word that is cut after a hyphen at the end of a line.
fn halves(line: &str, next: &str) -> Option<(String, String)> {
    let start = line.strip_suffix(HYPHENS).filter(|start| start.ends_with(char::is_alphanumeric))?;
    Some((bare(start.rsplit(' ').next()?), bare(next.split(' ').next()?)))
}

/// The words of a cell that no line end cuts.
fn whole_words(cell: &str) -> impl Iterator<Item = String> {
    let is_cut = |piece: &str| piece.split('\n').any(|part| part.ends_with(HYPHENS));
    cell.split(' ').filter(move |piece| !is_cut(piece)).flat_map(str::lines).map(bare)
}

impl Habits {
    pub fn learn<'a>(regions: impl Iterator<Item = &'a Region>) -> Self {
        let (mut lines, mut sizes, mut words, mut cuts) = (Vec::new(), BTreeMap::new(), HashSet::new(), Vec::new());
        for region in regions {
            match region {
                Region::Lines(more) => lines.extend(more),
                Region::Table(rows) => words.extend(rows.iter().flatten().flat_map(|cell| whole_words(cell))),
            }
        }
        let ([mut all, mut bold, mut monospaced, mut flush], mut steps, mut above) =
            ([0; 4], Vec::new(), &Span::default());
        for line in lines {
            *sizes.entry((line.size * 2.0).round() as i32).or_insert(0) += line.text.len();
            all += line.text.len();
            flush += if (above.right - line.right).abs() < 0.5 { line.text.len() } else { 0 };
            bold += if line.is_bold { line.text.len() } else { 0 };
            monospaced += if line.is_monospaced { line.text.len() } else { 0 };
            let (cut, step) = (halves(&above.text, &line.text), (line.baseline - above.baseline) / line.size);
            steps.extend(
                (is_open(&above.text)
                    && !line.text.starts_with(char::is_uppercase)
                    && line.text.len() > 30
                    && (0.9..2.6).contains(&step))
                .then_some(step),
            );
            above = line;
            words.extend(
                line.text.split(' ').skip(usize::from(cut.is_some())).filter(|word| !word.ends_with(HYPHENS)).map(bare),
            );
            cuts.extend(cut);
        }
        let body_size = sizes.into_iter().max_by_key(|(_, bytes)| *bytes).map_or(10.0, |(size, _)| size as f32 / 2.0);
        // Text with a straight right edge is nearly always hyphenated.
        let breaks_words = 3 * flush > all || cuts.into_iter().any(|(start, end)| words.contains(&(start + &end)));
        steps.sort_by(f32::total_cmp);
        let step = steps.get(steps.len() / 2).map_or(1.25, |step| step.max(1.15));
        Self { body_size, step, is_bold: 2 * bold > all, is_monospaced: 2 * monospaced > all, words, breaks_words }
    }

    /// A hyphen at the end of a line stays unless the document shows that the typesetter put it there.
    fn join(&self, text: &mut String, next: &str) {
        if let Some((start, end)) = halves(text, next) {
            let has = |word: &str| self.words.contains(word);
            // No typesetter cuts off a single letter.
            let is_compound = has(&format!("{start}-{end}"))
                || start.len() > 3 && has(&start) && has(&end)
                || start.contains('-')
                || start.len() == 1;
            let is_cut = has(&format!("{start}{end}")) || self.breaks_words && !is_compound;
            if text.ends_with('\u{AD}')
                || is_cut && next.starts_with(char::is_lowercase) && start.ends_with(char::is_alphabetic)
            {
                text.pop();
            }
        } else if !(text.ends_with(is_unspaced) && next.starts_with(is_unspaced)) {
            text.push(' ');
        }
        *text += next;
    }

    fn unwrapped(&self, cell: &str) -> String {
        let mut lines = cell.lines();
        let mut text = lines.next().unwrap_or_default().to_owned();
        lines.for_each(|line| self.join(&mut text, line));
        text
    }

    fn heading_level(&self, block: &Span) -> Option<usize> {
        let text = &block.text;
        let is_title = text.len() <= LONGEST_HEADING_BYTES && text.chars().filter(|it| it.is_alphabetic()).count() > 1;
        match block.size / self.body_size {
            _ if !is_title || text.ends_with(['.', ',', ';']) => None,
            1.6.. => Some(1),
            1.15.. => Some(2),
            0.95.. if block.is_bold && !self.is_bold && text.len() < 100 && !text.contains('\n') => Some(3),
            _ => None,
        }
    }
}

fn is_alike(a: &Span, b: &Span) -> bool {
    (a.size - b.size).abs() < 0.08 * a.size && a.is_bold == b.is_bold
}

/// Whether its sentence goes on. A citation's number may follow the full stop, held to it by a word joiner.
fn is_open(mut text: &str) -> bool {
    while let Some(rest) = text.strip_suffix(']').and_then(|it| it.trim_end_matches(char::is_numeric).strip_suffix('['))
    {
        text = rest.trim_end_matches([' ', '\u{2060}']);
    }
    !text.ends_with(['.', '!', '?', ':', '。', '”', '"'])
}

pub(super) fn write(regions: Vec<Region>, habits: &Habits, out: &mut Writer) -> Result {
    // The last block of a column waits, as the next column may go on with it.
    let mut waiting: Option<Span> = None;
    for region in regions {
        match region {
            Region::Lines(lines) => {
                for (index, block) in blocks(&lines, habits).into_iter().enumerate() {
                    let goes_on =
                        |last: &&mut Span| is_alike(last, &block) && is_open(&last.text) && !last.is_monospaced;
                    match waiting
                        .as_mut()
                        .filter(|_| index == 0 && block.text.starts_with(char::is_lowercase))
                        .filter(goes_on)
                    {
                        Some(last) => habits.join(&mut last.text, &block.text),
                        None => write_block(waiting.replace(block), habits, out),
                    }
                }
            }
            Region::Table(rows) => {
                write_block(waiting.take(), habits, out);
                let mut table = Table::default();
                rows.iter().try_for_each(|row| table.push_texts(row.iter().map(|cell| habits.unwrapped(cell))))?;
                table.write(out)?;
            }
        }
    }
    write_block(waiting, habits, out);
    Ok(())
}

fn write_block(block: Option<Span>, habits: &Habits, out: &mut Writer) {
    let Some(block) = block else { return };
    match (habits.heading_level(&block), block.text.split_once(' ')) {
        _ if block.is_monospaced && block.text.contains('\n') => out.code("", &block.text),
        (_, Some((bullet, text))) if is_bullet(bullet) => out.item(0, "-", text),
        (Some(level), _) => out.heading(level, &block.text),
        (None, _) => out.paragraph(&block.text),
    }
}

fn blocks(lines: &[Span], habits: &Habits) -> Vec<Span> {
    let edge = lines.iter().map(|line| line.right).fold(f32::MIN, f32::max);
    let mut blocks: Vec<Span> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let is_code = line.is_monospaced && !habits.is_monospaced;
        let (Some(block), Some(above)) = (blocks.last_mut(), lines.get(index.wrapping_sub(1))) else {
            blocks.push(Span { is_monospaced: is_code, ..line.clone() });
            continue;
        };
        let (step, first_word) =
            ((line.baseline - above.baseline) / line.size, line.text.split(' ').next().unwrap_or_default());
        let word_width = (line.right - line.left) * (first_word.len() + 1) as f32 / line.text.len() as f32;
        // If the word would have fitted on the line above, that line was ended on purpose.
        let is_ended =
            above.right + word_width.min(12.0 * line.size) + 1.5 * line.size < edge || above.text.contains(LEADER);
        let is_indented = line.left > above.left + 0.7 * line.size && !is_open(&above.text);
        let is_item = is_bullet(first_word) || is_marker(first_word) && (is_ended || !is_open(&above.text));
        let is_short = is_ended && above.right - above.left < 0.4 * (edge - above.left);
        let goes_on = !is_short
            && line.text.starts_with(char::is_lowercase)
            && is_open(&above.text)
            && (above.size - line.size).abs() < 0.2 * line.size;
        if is_code && block.is_monospaced && step < 3.0 * habits.step {
            let indent = ((line.left - block.left) / (0.6 * line.size)).round().clamp(0.0, 80.0) as usize;
            block.text.extend([if step > 1.6 * habits.step { "\n\n" } else { "\n" }, &" ".repeat(indent), &line.text]);
        } else if step > if goes_on { 2.0 } else { 1.22 } * habits.step
            || is_item
            || is_indented
            || !is_alike(above, line) && !goes_on
            || is_code != block.is_monospaced && is_ended
        {
            blocks.push(Span { is_monospaced: is_code, ..line.clone() });
        } else {
            block.is_monospaced = false;
            block.is_bold &= line.is_bold;
            match is_ended && !goes_on && halves(&above.text, &line.text).is_none() {
                true => block.text.extend(["\n", &line.text]),
                false => habits.join(&mut block.text, &line.text),
            }
        }
    }
    blocks
}
