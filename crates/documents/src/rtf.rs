//! Rich Text Format.

use std::collections::HashMap;

use encoding_rs::{Encoding, WINDOWS_1252};

use crate::{
    Result,
    scripts::{Runs, Script},
    table::Table,
    tree::MAX_DEPTH,
    writer::Writer,
};

/// Groups that hold no text for a reader, though they are not marked as optional.
const UNREAD: [&str; 11] = [
    "colortbl",
    "stylesheet",
    "pict",
    "objdata",
    "listtable",
    "revtbl",
    "xe",
    "tc",
    "nonshppict",
    "shprslt",
    "nonesttables",
];

#[derive(Clone, Copy, Default, PartialEq)]
enum Target {
    #[default]
    Body,
    Nowhere,
    Fonts,
    Title,
    Author,
    Field,
    /// Footnotes, headers and footers, which follow the body.
    Note,
}

/// What a closing brace restores.
#[derive(Clone, Copy, Default)]
struct Group {
    target: Target,
    script: Script,
    font: i32,
    is_hidden: bool,
    /// How many characters stand in for each `\u`, for programs that lack Unicode.
    stand_ins: usize,
}

#[derive(Default)]
struct State {
    group: Group,
    encodings: HashMap<i32, &'static Encoding>,
    encoding: Option<&'static Encoding>,
    /// Text that is yet to be decoded, as a character may be spread over several escapes.
    bytes: Vec<u8>,
    units: Vec<u16>,
    to_skip: usize,
    paragraph: Runs,
    heading: Option<usize>,
    is_in_table: bool,
    row: Vec<String>,
    table: Table,
    aside: Runs,
    notes: Vec<String>,
}

/// The encoding of a Windows code page.
pub(crate) fn code_page(number: i32) -> Option<&'static Encoding> {
    let label = match number {
        932 => "shift_jis".into(),
        936 => "gbk".into(),
        950 => "big5".into(),
        866 => "ibm866".into(),
        10000 => "macintosh".into(),
        65001 => "utf-8".into(),
        _ => format!("windows-{number}"),
    };
    Encoding::for_label(label.as_bytes())
}

pub(crate) fn write(mut bytes: &[u8], out: &mut Writer) -> Result {
    let (mut state, mut outer) = (State::default(), Vec::new());
    state.group.stand_ins = 1;
    while let [byte, rest @ ..] = bytes {
        bytes = rest;
        match (byte, rest) {
            (b'\r' | b'\n' | 0, _) => {}
            (b'{', _) if outer.len() > MAX_DEPTH as usize => {
                return Err(format!("its groups are nested over {MAX_DEPTH} deep"));
            }
            (b'{', _) => {
                state.flush();
                outer.push(state.group);
            }
            (b'}', _) => state.leave(outer.pop().unwrap_or_default(), out),
            (b'\\', [b'\'', high, low, rest @ ..]) => {
                let digits = [high, low].map(|digit| char::from(*digit).to_digit(16).unwrap_or(0) as u8);
                state.byte(digits[0] << 4 | digits[1]);
                bytes = rest;
            }
            (b'\\', [b'a'..=b'z' | b'A'..=b'Z', ..]) => {
                let (word, rest) = rest.split_at(rest.iter().take_while(|it| it.is_ascii_alphabetic()).count());
                let sign = usize::from(rest.starts_with(b"-"));
                let (digits, rest) =
                    rest.split_at(sign + rest[sign..].iter().take_while(|it| it.is_ascii_digit()).count());
                let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
                bytes = rest.strip_prefix(b" ").unwrap_or(rest);
                match str::from_utf8(word).unwrap_or_default() {
                    "bin" => bytes = bytes.get(number.unwrap_or(0) as usize..).unwrap_or_default(),
                    word => state.word(word, number, out)?,
                }
            }
            (b'\\', [symbol, rest @ ..]) => {
                bytes = rest;
                match symbol {
                    b'*' if [&b"\\fldinst"[..], b"\\shpinst", b"\\footnote", b"\\nesttableprops"]
                        .iter()
                        .any(|it| rest.starts_with(it)) => {}
                    b'*' => state.group.target = Target::Nowhere,
                    b'\n' | b'\r' => state.word("par", None, out)?,
                    b'~' => state.byte(b' '),
                    b'_' => state.byte(b'-'),
                    b'\\' | b'{' | b'}' => state.byte(*symbol),
                    _ => {}
                }
            }
            _ => state.byte(*byte),
        }
    }
    if !outer.is_empty() {
        out.note("The file is cut short.");
    }
    state.flush();
    state.is_in_table = false;
    state.end_paragraph(out)?;
    state.notes.iter().for_each(|note| out.paragraph(note));
    Ok(())
}

impl State {
    fn byte(&mut self, byte: u8) {
        if self.to_skip > 0 {
            self.to_skip -= 1;
        } else if self.group.target != Target::Nowhere {
            if !self.units.is_empty() {
                self.flush();
            }
            self.bytes.push(byte);
        }
    }

    fn flush(&mut self) {
        let encoding = self.encodings.get(&self.group.font).copied().or(self.encoding).unwrap_or(WINDOWS_1252);
        let text =
            encoding.decode_without_bom_handling(&self.bytes).0.into_owned() + &String::from_utf16_lossy(&self.units);
        self.bytes.clear();
        self.units.clear();
        self.text(&text);
    }

    fn text(&mut self, text: &str) {
        match self.group.target {
            _ if text.is_empty() || self.group.is_hidden => {}
            Target::Body => self.paragraph.push(self.group.script, text),
            Target::Nowhere | Target::Fonts => {}
            _ => self.aside.push(self.group.script, text),
        }
    }

    fn leave(&mut self, outer: Group, out: &mut Writer) {
        self.flush();
        self.to_skip = 0;
        match std::mem::replace(&mut self.group, outer).target {
            left if left == outer.target => {}
            Target::Title => out.title(&self.aside.take()),
            Target::Author => out.author(&self.aside.take()),
            Target::Field => {
                let field = self.aside.take();
                let address = field.split('"').nth(1).unwrap_or_default();
                out.link(address, address);
            }
            Target::Note => self.notes.push(self.aside.take()),
            _ => {}
        }
    }

    fn word(&mut self, word: &str, number: Option<i32>, out: &mut Writer) -> Result {
        if word != "u" || !self.bytes.is_empty() {
            self.flush();
        }
        let (value, is_on, is_body) = (number.unwrap_or(0), number != Some(0), self.group.target == Target::Body);
        let group = &mut self.group;
        match word {
            "title" => group.target = Target::Title,
            "author" => group.target = Target::Author,
            _ if group.target == Target::Nowhere => {}
            "info" | "sp" => group.target = Target::Nowhere,
            "fldinst" => group.target = if is_body { Target::Field } else { Target::Nowhere },
            "fonttbl" => group.target = Target::Fonts,
            "footnote" | "header" | "footer" | "headerr" | "footerr" | "headerf" | "footerf" => {
                group.target = Target::Note
            }
            "headerl" | "footerl" => group.target = Target::Nowhere,
            _ if UNREAD.contains(&word) => group.target = Target::Nowhere,
            "ansicpg" => self.encoding = code_page(value),
            "f" | "deff" => group.font = value,
            "fcharset" => {
                let sets = [
                    (77, 10000),
                    (128, 932),
                    (129, 949),
                    (134, 936),
                    (136, 950),
                    (161, 1253),
                    (162, 1254),
                    (163, 1258),
                ];
                let sets = sets.into_iter().chain([
                    (177, 1255),
                    (178, 1256),
                    (186, 1257),
                    (204, 1251),
                    (222, 874),
                    (238, 1250),
                ]);
                let page = sets.filter(|(set, _)| *set == value).find_map(|(_, page)| code_page(page));
                self.encodings.extend(page.map(|page| (group.font, page)));
            }
            "uc" => group.stand_ins = value.clamp(0, 8) as usize,
            "u" => {
                // Word's bullet, in a font of symbols.
                self.units.push(if value as u16 == 0xF0B7 { 0x2022 } else { value as u16 });
                self.to_skip = group.stand_ins;
            }
            "super" => group.script = Script::Raised,
            "sub" => group.script = Script::Lowered,
            "strike" if is_on => group.script = Script::Struck,
            "nosupersub" | "strike" => group.script = Script::Normal,
            "plain" => (group.script, group.is_hidden) = (Script::Normal, false),
            "v" | "deleted" => group.is_hidden = is_on,
            "pard" if is_body => (self.heading, self.is_in_table) = (None, false),
            "outlinelevel" if is_body => self.heading = (0..9).contains(&value).then(|| value as usize + 1),
            "intbl" if is_body => self.is_in_table = true,
            "par" | "sect" | "page" if is_body && !self.is_in_table => self.end_paragraph(out)?,
            "cell" if is_body => self.row.push(out.cell(|out| out.paragraph(&self.paragraph.take()))),
            "row" if is_body => self.table.push_texts(self.row.drain(..))?,
            "chftn" => self.text(&(self.notes.len() + 1).to_string()),
            _ => self.text(match word {
                "par" | "line" | "row" | "nestrow" => "\n",
                "tab" | "cell" | "nestcell" | "emspace" | "enspace" => " ",
                "emdash" => "—",
                "endash" => "–",
                "bullet" => "•",
                "lquote" => "‘",
                "rquote" => "’",
                "ldblquote" => "“",
                "rdblquote" => "”",
                _ => "",
            }),
        }
        Ok(())
    }

    fn end_paragraph(&mut self, out: &mut Writer) -> Result {
        std::mem::take(&mut self.table).write(out)?;
        let text = self.paragraph.take();
        match (self.heading, text.trim_start().strip_prefix(['•', '·'])) {
            (Some(level), _) => out.heading(level, &text),
            (None, Some(item)) => out.item(0, "-", item),
            (None, None) => out.paragraph(&text),
        }
        Ok(())
    }
}
