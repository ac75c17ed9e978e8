//! PowerPoint 97 to 2003, by [MS-PPT]: its text, in the order of the file.

use super::{u16_at, u32_at, utf16};
use crate::{Result, writer::Writer};

const MASTERS: [usize; 2] = [0x03F8, 0x0FC9];
const TEXT_KIND: usize = 0x0F9F;
const WIDE_TEXT: usize = 0x0FA0;
const NARROW_TEXT: usize = 0x0FA8;

pub(super) fn write(mut bytes: &[u8], out: &mut Writer) -> Result {
    let mut is_title = false;
    while let (Some(version), Some(kind), Some(length)) = (u16_at(bytes, 0), u16_at(bytes, 2), u32_at(bytes, 4)) {
        // Stepping over a container's header alone leads to the records in it.
        let is_entered = version & 0xF == 0xF && !MASTERS.contains(&kind);
        let data;
        (data, bytes) =
            bytes[8..].split_at_checked(if is_entered { 0 } else { length }).ok_or("it is damaged (cut short)")?;
        let text = match kind {
            WIDE_TEXT => utf16(data),
            NARROW_TEXT => data.iter().copied().map(char::from).collect(),
            _ => String::new(),
        };
        match kind {
            TEXT_KIND => is_title = matches!(u32_at(data, 0), Some(0 | 6)),
            // A field, such as the slide's number.
            _ if text == "*" => {}
            _ if is_title => out.heading(2, &text),
            _ => out.paragraph(&text.replace(['\r', '\u{B}'], "\n")),
        }
    }
    Ok(())
}
