//! Word 97 to 2003, by [MS-DOC]: its text, headings and tables.

use encoding_rs::WINDOWS_1252;

use super::{LOCKED, u16_at, u32_at, utf16};
use crate::{
    Result,
    scripts::{Runs, Script},
    table::Table,
    writer::Writer,
};

const CHARACTER_PAGES: usize = 0xFA;
const PARAGRAPH_PAGES: usize = 0x102;
const PIECES: usize = 0x1A2;

const DELETED: usize = 0x0800;
const HIDDEN: usize = 0x083C;
const SCRIPT: usize = 0x2A48;
const HEIGHT: usize = 0x4845;
const IN_TABLE: usize = 0x2416;
const ENDS_ROW: usize = 0x2417;
const LIST: usize = 0x460B;

/// Stretches of the file, each by where it ends, with its formatting.
struct Formatting<'a>(Vec<(usize, &'a [u8])>);

pub(super) fn write(file: &[u8], mut stream: impl FnMut(&str) -> Option<Vec<u8>>, out: &mut Writer) -> Result {
    let flags = u16_at(file, 10).unwrap_or(0);
    if flags & 0x100 != 0 {
        return Err(LOCKED.into());
    }
    let damaged = || "it is damaged, or older than Word 97".to_owned();
    let tables = stream(if flags & 0x200 != 0 { "1Table" } else { "0Table" }).ok_or_else(damaged)?;
    let part = |at| tables.get(u32_at(file, at)?..)?.get(..u32_at(file, at + 4)?);
    let characters = Formatting::read(file, part(CHARACTER_PAGES).unwrap_or_default(), false);
    let paragraphs = Formatting::read(file, part(PARAGRAPH_PAGES).unwrap_or_default(), true);
    let (mut runs, mut row, mut table, mut fields) = (Runs::default(), Vec::new(), Table::default(), Vec::new());
    for (at, letter) in part(PIECES).and_then(|pieces| letters(file, pieces)).ok_or_else(damaged)? {
        let (style, formatting) = paragraphs.at(at).split_at_checked(2).unwrap_or_default();
        let is = |formatting, what| property(formatting, what).is_some_and(|value| value != 0);
        match letter {
            // A field's instruction, and then its result.
            '\u{13}' => fields.push(true),
            '\u{14}' => fields.last_mut().into_iter().for_each(|is_instruction| *is_instruction = false),
            '\u{15}' => drop(fields.pop()),
            _ if fields.contains(&true) || is(characters.at(at), DELETED) || is(characters.at(at), HIDDEN) => {}
            '\u{7}' if is(formatting, ENDS_ROW) => table.push_texts(row.drain(..))?,
            '\u{7}' => row.push(out.cell(|out| out.paragraph(&runs.take()))),
            '\r' | '\u{C}' if !is(formatting, IN_TABLE) => {
                table.push_texts(row.drain(..))?;
                std::mem::take(&mut table).write(out)?;
                match u16_at(style, 0) {
                    Some(level @ 1..=9) => out.heading(level, &runs.take()),
                    _ if is(formatting, LIST) => out.item(0, "-", &runs.take()),
                    _ => out.paragraph(&runs.take()),
                }
            }
            '\r' | '\u{B}' => runs.push(Script::Normal, "\n"),
            '\u{1E}' => runs.push(Script::Normal, "-"),
            _ => {
                let script = match [SCRIPT, HEIGHT].map(|what| property(characters.at(at), what).unwrap_or(0) as i8) {
                    [1, _] | [_, 5..=127] => Script::Raised,
                    [2, _] | [_, -128..=-3] => Script::Lowered,
                    _ => Script::Normal,
                };
                runs.push(script, letter.encode_utf8(&mut [0; 4]));
            }
        }
    }
    table.write(out)?;
    out.paragraph(&runs.take());
    Ok(())
}

/// Each character of the text, with its place in the file.
fn letters<'a>(file: &'a [u8], mut pieces: &'a [u8]) -> Option<impl Iterator<Item = (usize, char)> + 'a> {
    while *pieces.first()? == 1 {
        pieces = pieces.get(3 + u16_at(pieces, 1)?..)?;
    }
    let pieces = pieces.get(5..)?;
    let count = pieces.len().checked_sub(4)? / 12;
    let piece = move |index: usize| {
        let length = u32_at(pieces, 4 * index + 4)?.checked_sub(u32_at(pieces, 4 * index)?)?;
        let place = u32_at(pieces, 4 * (count + 1) + 8 * index + 2)?;
        let (start, width) = if place & 1 << 30 != 0 { ((place ^ 1 << 30) / 2, 1) } else { (place, 2) };
        let bytes = file.get(start..start + length * width)?;
        let text =
            if width == 2 { utf16(bytes) } else { WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned() };
        let placed = text
            .chars()
            .scan(start, |at, letter| Some((std::mem::replace(at, *at + width * letter.len_utf16()), letter)));
        Some(placed.collect::<Vec<_>>())
    };
    Some((0..count).filter_map(piece).flatten())
}

impl<'a> Formatting<'a> {
    fn read(file: &'a [u8], list: &[u8], is_of_paragraphs: bool) -> Self {
        let count = list.len().saturating_sub(4) / 8;
        let pages = (0..count).filter_map(|index| file.get(u32_at(list, 4 * (count + 1 + index))? * 512..)?.get(..512));
        let stretch = |page: &'a [u8], index: usize| {
            let entry = 4 * (usize::from(page[511]) + 1) + index * if is_of_paragraphs { 13 } else { 1 };
            let formatting = match page.get(2 * usize::from(*page.get(entry)?)..)? {
                whole if whole.len() == page.len() => &[][..],
                [0, words, rest @ ..] if is_of_paragraphs => rest.get(..2 * usize::from(*words))?,
                [words, rest @ ..] if is_of_paragraphs => rest.get(..(2 * usize::from(*words)).checked_sub(1)?)?,
                [bytes, rest @ ..] => rest.get(..usize::from(*bytes))?,
                [] => return None,
            };
            Some((u32_at(page, 4 * index + 4)?, formatting))
        };
        Self(pages.flat_map(|page| (0..usize::from(page[511])).filter_map(move |index| stretch(page, index))).collect())
    }

    fn at(&self, place: usize) -> &'a [u8] {
        self.0.get(self.0.partition_point(|(end, _)| *end <= place)).map_or(&[], |(_, formatting)| formatting)
    }
}

/// The first byte of a property's value. Its top three bits give the value's size.
fn property(mut formatting: &[u8], wanted: usize) -> Option<u8> {
    loop {
        let (name, first) = (u16_at(formatting, 0)?, *formatting.get(2)?);
        let size = match name >> 13 {
            _ if name == wanted => return Some(first),
            0 | 1 => 1,
            3 => 4,
            7 => 3,
            6 if name == 0xD608 => 1 + u16_at(formatting, 2)?,
            6 => 1 + usize::from(first),
            _ => 2,
        };
        formatting = formatting.get(2 + size..)?;
    }
}
