//! From the codes in a string to the letters that they show, and their widths.

use std::{collections::HashMap, rc::Rc};

use hayro_cmap::{BfString, CMap, CMapName, CidFamily, WritingMode, load_embedded};
use hayro_syntax::object::{Array, Dict, Name, Object, ObjectIdentifier, Stream};
use pdf_encoding::{ForwardMap, MACROMAN, STANDARD, SYMBOL, WINANSI, ZDINGBAT};
use unicode_normalization::UnicodeNormalization;

/// A file may leave out the widths of the standard fonts. These are for the characters from space to `~`.
#[rustfmt::skip]
const HELVETICA: [u16; 95] = [
    278, 278, 355, 556, 556, 889, 667, 191, 333, 333, 389, 584, 278, 333, 278, 278, 556, 556, 556, 556, 556, 556, 556, 556,
    556, 556, 278, 278, 584, 584, 584, 556, 1015, 667, 667, 722, 722, 667, 611, 778, 722, 278, 500, 667, 556, 833, 722, 778,
    667, 778, 722, 667, 611, 722, 667, 944, 667, 667, 611, 278, 278, 278, 469, 556, 333, 556, 556, 500, 556, 556, 278, 556,
    556, 222, 222, 500, 222, 833, 556, 556, 556, 556, 333, 500, 278, 556, 500, 722, 500, 500, 500, 334, 260, 334, 584,
];
#[rustfmt::skip]
const TIMES: [u16; 95] = [
    250, 333, 408, 500, 500, 833, 778, 180, 333, 333, 500, 564, 250, 333, 250, 278, 500, 500, 500, 500, 500, 500, 500, 500,
    500, 500, 278, 278, 564, 564, 564, 444, 921, 722, 667, 667, 722, 611, 556, 722, 722, 333, 389, 722, 611, 889, 722, 722,
    556, 722, 667, 556, 611, 722, 722, 944, 722, 722, 611, 333, 278, 333, 469, 500, 333, 444, 500, 444, 500, 444, 333, 500,
    500, 278, 278, 500, 278, 778, 500, 500, 500, 500, 333, 389, 278, 500, 500, 722, 500, 500, 444, 480, 200, 480, 541,
];
const UNKNOWN: &str = "\u{FFFD}";

#[derive(Default)]
pub(super) struct Fonts {
    by_object: HashMap<ObjectIdentifier, Rc<Font>>,
    /// The character maps that come with every reader take long to unpack.
    maps: HashMap<Vec<u8>, Option<Rc<CMap>>>,
}

#[derive(Default)]
pub(super) struct Font {
    pub is_bold: bool,
    pub is_monospaced: bool,
    pub is_vertical: bool,
    /// By code, in a font of one byte a letter.
    simple: Vec<(String, f32)>,
    composite: Option<Composite>,
}

/// A font whose codes name glyphs by number, as most outside Western Europe do.
struct Composite {
    codes: Rc<CMap>,
    by_code: Option<Rc<CMap>>,
    by_number: Option<Rc<CMap>>,
    /// What the font program itself says, if nothing else does.
    by_glyph: HashMap<u32, char>,
    /// The first and last number of each range, in order.
    widths: Vec<(u32, u32, f32)>,
    usual_width: f32,
}

fn mapped(map: Option<&Rc<CMap>>, code: u32) -> Option<String> {
    let text = match map?.lookup_bf_string(code)? {
        BfString::Char(letter) => letter.to_string(),
        BfString::String(text) => text,
    };
    Some(text).filter(|text| !text.starts_with(['\0', '\u{FFFD}']))
}

/// Ligatures, and the forms of Arabic letters and Chinese characters that only fonts use, become ordinary letters.
fn plain(text: String) -> String {
    let is_form = |letter| matches!(letter, '\u{2F00}'..='\u{2FDF}' | '\u{FB00}'..='\u{FEFC}');
    match &*text {
        "\u{F0B7}" | "\u{F0A7}" => "•".into(),
        "\u{F0FC}" => "✓".into(),
        _ if text.contains(is_form) => text.nfkc().collect(),
        _ => text,
    }
}

/// By Adobe's rules for the names of glyphs.
fn named(name: &str) -> Option<String> {
    let part = |part: &str| {
        let digits = part.strip_prefix("uni").or(part.strip_prefix('u')).filter(|digits| digits.len() >= 4);
        let numbered = || char::from_u32(u32::from_str_radix(digits?, 16).ok()?).map(String::from);
        pdf_encoding::glyphname_to_unicode(part).map(String::from).or_else(numbered)
    };
    let sized = ["display", "text", "bigg", "Bigg", "big", "Big"].iter().find_map(|size| name.strip_suffix(size));
    name.split('.').next()?.split('_').map(part).collect::<Option<String>>().or_else(|| part(sized?))
}

fn program(descriptor: &Dict, key: &str) -> Option<Vec<u8>> {
    Some(descriptor.get::<Stream>(key)?.decoded().ok()?.into_owned())
}

impl Fonts {
    pub fn get(&mut self, font: &Dict, id: Option<ObjectIdentifier>) -> Rc<Font> {
        if let Some(known) = id.and_then(|id| self.by_object.get(&id)) {
            return known.clone();
        }
        let read = Rc::new(self.read(font));
        self.by_object.extend(id.map(|id| (id, read.clone())));
        read
    }

    fn standard_map(&mut self, name: &[u8]) -> Option<Rc<CMap>> {
        let load = || match CMapName::from_bytes(name) {
            CMapName::IdentityH => Some(CMap::identity_h()),
            CMapName::IdentityV => Some(CMap::identity_v()),
            name => CMap::parse(load_embedded(name)?, load_embedded),
        };
        self.maps.entry(name.into()).or_insert_with(|| load().map(Rc::new)).clone()
    }

    fn map(&mut self, font: &Dict, key: &str) -> Option<Rc<CMap>> {
        match font.get::<Object>(key)? {
            Object::Name(name) => self.standard_map(&name),
            other => CMap::parse(&other.into_stream()?.decoded().ok()?, load_embedded).map(Rc::new),
        }
    }

    fn read(&mut self, font: &Dict) -> Font {
        let inner = font.get::<Array>("DescendantFonts").and_then(|fonts| fonts.iter::<Dict>().next());
        let descriptor = inner.as_ref().unwrap_or(font).get::<Dict>("FontDescriptor").unwrap_or_default();
        let name = font.get::<Name>("BaseFont").map(|name| name.as_str().to_lowercase()).unwrap_or_default();
        let is = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let (is_bold, is_monospaced) = (
            is(&["bold", "black", "-medi", "cmbx", "sfbx"]),
            is(&["courier", "mono", "consol", "cmtt", "sftt", "menlo", "nimbusmon"]),
        );
        let by_code = self.map(font, "ToUnicode");
        let Some(inner) = inner else {
            let letters = simple_letters(font, &descriptor, &name, by_code.as_ref());
            let scale = font.get::<[f32; 6]>("FontMatrix").map_or(0.001, |matrix| matrix[0]);
            let (first, widths) = (font.get::<usize>("FirstChar").unwrap_or(0), font.get::<Vec<f32>>("Widths"));
            let width = |code: usize, text: &str| match &widths {
                Some(widths) => code.checked_sub(first).and_then(|index| widths.get(index).copied()).unwrap_or(0.0),
                None if is_monospaced => 600.0,
                None => {
                    let letter = text.nfd().next().map_or(0, |letter| (letter as usize).wrapping_sub(32));
                    let width = (if is(&["times"]) { TIMES } else { HELVETICA }).get(letter).copied().unwrap_or(556);
                    f32::from(width) * if is_bold { 1.06 } else { 1.0 }
                }
            };
            let simple = letters.into_iter().enumerate().map(|(code, text)| (width(code, &text) * scale, text));
            return Font {
                is_bold,
                is_monospaced,
                simple: simple.map(|(width, text)| (text, width)).collect(),
                ..Font::default()
            };
        };
        let codes = self.map(font, "Encoding").unwrap_or_else(|| Rc::new(CMap::identity_h()));
        let system = inner.get::<Dict>("CIDSystemInfo").unwrap_or_default();
        let ordering = system.get::<hayro_syntax::object::String>("Ordering");
        let family = CidFamily::from_registry_ordering(b"Adobe", ordering.as_deref().unwrap_or_default());
        let own = codes.metadata().character_collection.as_ref().and_then(|it| it.family.ucs2_cmap());
        let by_number = own.or(family.ucs2_cmap()).and_then(|name| self.standard_map(name.to_bytes()));
        let by_glyph = if by_code.is_none() && by_number.is_none() { glyph_letters(&inner, &descriptor) } else { None };
        let is_vertical = codes.metadata().writing_mode == Some(WritingMode::Vertical);
        let (widths, usual_width) = (width_ranges(&inner), inner.get("DW").unwrap_or(1000.0));
        let composite =
            Some(Composite { codes, by_code, by_number, by_glyph: by_glyph.unwrap_or_default(), widths, usual_width });
        Font { is_bold, is_monospaced, is_vertical, simple: Vec::new(), composite }
    }
}

fn simple_letters(font: &Dict, descriptor: &Dict, name: &str, by_code: Option<&Rc<CMap>>) -> Vec<String> {
    let encoding = font.get::<Dict>("Encoding").unwrap_or_default();
    let base = font.get::<Name>("Encoding").or_else(|| encoding.get("BaseEncoding"));
    let mut names = if base.is_none() && by_code.is_none() { built_in_names(descriptor) } else { HashMap::new() };
    let mut code = 0u8;
    for entry in encoding.get::<Array>("Differences").unwrap_or_default().iter::<Object>() {
        match entry {
            Object::Name(name) => {
                names.insert(code, name.as_str().into());
                code = code.wrapping_add(1);
            }
            other => code = other.into_u8().unwrap_or(0),
        }
    }
    let base: &ForwardMap = match base.as_ref().map(Name::as_str) {
        Some("MacRomanEncoding") => &MACROMAN,
        _ if name.contains("symbol") && !name.contains("segoe") => &SYMBOL,
        _ if name.contains("dingbats") => &ZDINGBAT,
        None if font.get::<Name>("Subtype").is_some_and(|kind| kind.as_str() == "Type1") => &STANDARD,
        _ => &WINANSI,
    };
    let letter = |code: u8| {
        let usual = || base.get(code).or(WINANSI.get(code)).filter(|letter| !letter.is_control());
        // The tables give one code both as a hyphen and as a soft one.
        let usual = || usual().map(|letter| if letter == '\u{AD}' { "-".into() } else { letter.to_string() });
        let text = mapped(by_code, code.into()).or_else(|| named(names.get(&code)?)).or_else(usual);
        text.map_or(UNKNOWN.into(), plain)
    };
    (0..=255).map(letter).collect()
}

/// The names that an embedded Type 1 font gives its codes.
fn built_in_names(descriptor: &Dict) -> HashMap<u8, String> {
    if let Some(program) = program(descriptor, "FontFile3") {
        let table = ttf_parser::cff::Table::parse(&program);
        let name =
            |code| table.as_ref().and_then(|table| Some((code, table.glyph_name(table.glyph_index(code)?)?.into())));
        return (0..=255).filter_map(name).collect();
    }
    let program = program(descriptor, "FontFile").unwrap_or_default();
    let entry = |entry: &str| {
        let (code, name) = entry.split_once('/')?;
        Some((code.trim().parse().ok()?, name.split_whitespace().next()?.into()))
    };
    String::from_utf8_lossy(&program[..program.len().min(16 << 10)]).split("dup").filter_map(entry).collect()
}

/// An embedded TrueType font's own map from letters to glyphs, turned round.
fn glyph_letters(font: &Dict, descriptor: &Dict) -> Option<HashMap<u32, char>> {
    let program = program(descriptor, "FontFile2").or_else(|| program(descriptor, "FontFile3"))?;
    let table = ttf_parser::RawFace::parse(&program, 0).ok()?.table(ttf_parser::Tag::from_bytes(b"cmap"))?;
    let map = ttf_parser::cmap::Table::parse(table)?.subtables.into_iter().find(|map| map.is_unicode())?;
    let letters =
        (' '..='\u{FFFF}').rev().filter_map(|letter| Some((u32::from(map.glyph_index(letter.into())?.0), letter)));
    let letters: HashMap<_, _> = letters.collect();
    let Some(glyphs) = self::program(font, "CIDToGIDMap") else { return Some(letters) };
    let numbered = glyphs.as_chunks().0.iter().zip(0..);
    Some(
        numbered
            .filter_map(|(glyph, number)| Some((number, *letters.get(&u16::from_be_bytes(*glyph).into())?)))
            .collect(),
    )
}

fn width_ranges(font: &Dict) -> Vec<(u32, u32, f32)> {
    let (list, mut ranges) = (font.get::<Array>("W").unwrap_or_default(), Vec::new());
    let mut entries = list.iter::<Object>();
    while let Some(first) = entries.next().and_then(Object::into_u16).map(u32::from) {
        match entries.next() {
            Some(Object::Array(widths)) => {
                ranges.extend(widths.iter::<f32>().zip(first..).map(|(width, it)| (it, it, width)))
            }
            last => {
                let (last, width) = (last.and_then(Object::into_u16), entries.next().and_then(Object::into_f32));
                ranges.extend(last.zip(width).map(|(last, width)| (first, last.into(), width)));
            }
        }
    }
    ranges.sort_by_key(|(first, ..)| *first);
    ranges
}

impl Font {
    /// Gives `show` each glyph's text, its width in ems, and whether it is the space that word spacing widens.
    pub fn each_glyph(&self, mut bytes: &[u8], mut show: impl FnMut(&str, f32, bool)) {
        let Some(font) = &self.composite else {
            let glyphs = bytes.iter().filter_map(|code| Some((self.simple.get(usize::from(*code))?, *code == b' ')));
            return glyphs.for_each(|((text, width), is_space)| show(text, *width, is_space));
        };
        while !bytes.is_empty() {
            let code = |length: usize| bytes.iter().take(length).fold(0, |code, byte| code << 8 | u32::from(*byte));
            let known = (1..=bytes.len().min(4))
                .find_map(|length| Some((length, font.codes.lookup_cid_code(code(length), length as u8)?)));
            let (length, number) = known.unwrap_or((bytes.len().min(2), 0));
            let text = mapped(font.by_code.as_ref(), code(length)).or_else(|| mapped(font.by_number.as_ref(), number));
            let text = text.or_else(|| font.by_glyph.get(&number).map(char::to_string)).map_or(UNKNOWN.into(), plain);
            let range = font.widths[..font.widths.partition_point(|(first, ..)| *first <= number)].last();
            let width = range.filter(|(_, last, _)| number <= *last).map_or(font.usual_width, |(.., width)| *width);
            show(&text, if self.is_vertical { 1.0 } else { width / 1000.0 }, bytes[..length] == *b" ");
            bytes = &bytes[length..];
        }
    }
}
