//! Excel 97 to 2003, by the records of [MS-XLS].

use std::collections::HashMap;

use super::{
    LOCKED,
    cells::{Format, Sheet},
    u16_at, u32_at, utf16,
};
use crate::{Result, writer::Writer};

const FORMULA: usize = 0x06;
const END: usize = 0x0A;
const DATES_FROM_1904: usize = 0x22;
const PASSWORD: usize = 0x2F;
const CONTINUED: usize = 0x3C;
const SHEET: usize = 0x85;
const SHORT_NUMBERS: usize = 0xBD;
const STYLE: usize = 0xE0;
const MERGED: usize = 0xE5;
const STRINGS: usize = 0xFC;
const SHARED_STRING: usize = 0xFD;
const NUMBER: usize = 0x203;
const LABEL: usize = 0x204;
const BOOLEAN: usize = 0x205;
const FORMULA_STRING: usize = 0x207;
const SHORT_NUMBER: usize = 0x27E;
const FORMAT: usize = 0x41E;

#[derive(Default)]
struct Workbook {
    strings: Vec<String>,
    formats: Vec<Format>,
    is_from_1904: bool,
}

/// Up to the end of the workbook's own records, or of one sheet's.
fn records(mut bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(move || {
        let (kind, data);
        (kind, (data, bytes)) = (u16_at(bytes, 0)?, bytes.get(4..)?.split_at_checked(u16_at(bytes, 2)?)?);
        (kind != END).then_some((kind, data))
    })
}

pub(super) fn write(bytes: &[u8], out: &mut Writer) -> Result {
    let (mut workbook, mut own, mut sheets) = (Workbook::default(), HashMap::new(), Vec::new());
    let mut records = records(bytes).peekable();
    while let Some((kind, data)) = records.next() {
        match kind {
            PASSWORD => return Err(LOCKED.into()),
            DATES_FROM_1904 => workbook.is_from_1904 = u16_at(data, 0) == Some(1),
            FORMAT => own.extend(u16_at(data, 0).zip(string(data, 2))),
            STYLE => workbook.formats.push(Format::numbered(u16_at(data, 2).unwrap_or(0), &own)),
            SHEET if data.len() > 8 => {
                let name = Pieces(vec![&data[7..]]).string(data[6].into()).unwrap_or_default();
                sheets.push((u32_at(data, 0).unwrap_or(0), name, data[4] & 3 != 0));
            }
            STRINGS => {
                let mut pieces = vec![data.get(8..).unwrap_or_default()];
                pieces.extend(
                    std::iter::from_fn(|| records.next_if(|(kind, _)| *kind == CONTINUED)).map(|(_, data)| data),
                );
                pieces.reverse();
                let mut pieces = Pieces(pieces);
                workbook
                    .strings
                    .extend(std::iter::from_fn(|| pieces.number(2).and_then(|length| pieces.string(length))));
            }
            _ => {}
        }
    }
    for (start, name, is_hidden) in sheets {
        workbook
            .sheet(bytes.get(start..).ok_or("it is damaged (a sheet is missing)")?)?
            .write(&name, is_hidden, out)?;
    }
    Ok(())
}

impl Workbook {
    fn sheet(&self, bytes: &[u8]) -> Result<Sheet> {
        let (mut sheet, mut last_formula) = (Sheet::default(), (0, 0));
        for (kind, data) in records(bytes) {
            let (at, value) = (|at| u16_at(data, at).unwrap_or(0), data.get(6..).unwrap_or_default());
            let place = (at(0), at(2));
            let show =
                |style, number| self.formats.get(style).unwrap_or(&Format::Plain).show(number, self.is_from_1904);
            let truth = |value: u8| Some(if value == 0 { "FALSE" } else { "TRUE" }.into());
            let text = match (kind, value) {
                (SHARED_STRING, _) => u32_at(value, 0).and_then(|index| self.strings.get(index).cloned()),
                (LABEL, _) => string(data, 6),
                (BOOLEAN, [value, 0]) | (FORMULA, [1, _, value, _, _, _, 0xFF, 0xFF, ..]) => truth(*value),
                (BOOLEAN, _) | (FORMULA, [2, _, _, _, _, _, 0xFF, 0xFF, ..]) => Some("#ERROR".into()),
                (FORMULA, [_, _, _, _, _, _, 0xFF, 0xFF, ..]) => {
                    last_formula = place;
                    None
                }
                (NUMBER | FORMULA, _) => value.first_chunk().map(|bytes| show(at(4), f64::from_le_bytes(*bytes))),
                _ => None,
            };
            sheet.set(place, text.unwrap_or_default())?;
            match kind {
                FORMULA_STRING => sheet.set(last_formula, string(data, 0).unwrap_or_default())?,
                SHORT_NUMBER | SHORT_NUMBERS => {
                    for (&[low, high, a, b, c, d], column) in
                        data.get(4..).unwrap_or_default().as_chunks().0.iter().zip(place.1..)
                    {
                        let number = short_number(i32::from_le_bytes([a, b, c, d]));
                        sheet.set((place.0, column), show(u16::from_le_bytes([low, high]).into(), number))?;
                    }
                }
                MERGED => (2..data.len())
                    .step_by(8)
                    .try_for_each(|it| sheet.merge((at(it), at(it + 4)), (at(it + 2), at(it + 6))))?,
                _ => {}
            }
        }
        Ok(sheet)
    }
}

/// The two low bits say whether it is an integer, and whether it counts hundredths.
fn short_number(bits: i32) -> f64 {
    let number = if bits & 2 != 0 { f64::from(bits >> 2) } else { f64::from_bits(u64::from(bits as u32 & !3) << 32) };
    if bits & 1 != 0 { number / 100.0 } else { number }
}

fn string(data: &[u8], at: usize) -> Option<String> {
    Pieces(vec![data.get(at + 2..)?]).string(u16_at(data, at)?)
}

/// A record and those that continue it, the last first.
struct Pieces<'a>(Vec<&'a [u8]>);

impl<'a> Pieces<'a> {
    /// At most `count` bytes, from one piece.
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        while self.0.last()?.is_empty() {
            self.0.pop();
        }
        let piece = self.0.last_mut()?;
        piece.split_off(..count.min(piece.len()))
    }

    fn number(&mut self, bytes: usize) -> Option<usize> {
        (0..bytes).try_fold(0, |number, index| Some(number | usize::from(self.take(1)?[0]) << (8 * index)))
    }

    fn string(&mut self, mut length: usize) -> Option<String> {
        let (mut flags, mut text) = (self.number(1)?, String::new());
        let runs = if flags & 8 != 0 { self.number(2)? } else { 0 };
        let mut unread = 4 * runs + if flags & 4 != 0 { self.number(4)? } else { 0 };
        while length > 0 {
            // Each piece says anew how wide its characters are.
            if self.0.last()?.is_empty() {
                flags = self.number(1)?;
            }
            let width = 1 + (flags & 1);
            let bytes = self.take(length * width)?;
            text += &if width == 2 { utf16(bytes) } else { bytes.iter().copied().map(char::from).collect() };
            length -= bytes.len().div_ceil(width);
        }
        while unread > 0 {
            unread -= self.take(unread)?.len();
        }
        Some(text)
    }
}
