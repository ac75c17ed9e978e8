//! CSV and its kin.

use crate::{Result, table::Table, writer::Writer};

const SAMPLE_ROWS: usize = 50;

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = csv::StringRecord> {
    let reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    reader.into_records().map_while(|record| record.ok())
}

pub(crate) fn write(text: &str, out: &mut Writer) -> Result {
    let (text, delimiter) = match text.as_bytes() {
        // Excel's way of naming the delimiter.
        [b's', b'e', b'p', b'=', delimiter @ ..0x80, b'\n', ..] => (&text[6..], *delimiter),
        _ => (text, delimiter(text)),
    };
    let mut table = Table::default();
    records(text, delimiter).try_for_each(|record| table.push_texts(record.iter().map(String::from)))?;
    table.write(out)
}

/// The one that gives most rows the same width. A comma is the last choice, since it also stands inside numbers.
fn delimiter(text: &str) -> u8 {
    let agreement = |delimiter: &u8| {
        let widths: Vec<_> = records(text, *delimiter).take(SAMPLE_ROWS).map(|record| record.len()).collect();
        widths
            .iter()
            .filter(|width| **width > 1)
            .map(|width| widths.iter().filter(|other| *other == width).count())
            .max()
    };
    b"|,;\t".iter().copied().max_by_key(agreement).filter(|best| agreement(best).is_some()).unwrap_or(b',')
}
