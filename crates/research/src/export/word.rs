//! A Word file, in which each citation is a real footnote.

use std::io::{self, Cursor, Write};

use pagu_protocol::text::clip;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{
    Export, escaped,
    layout::{Block, Span, Style},
};

const MAIN: &str = "http://schemas.openxmlformats.org/wordprocessingml/2006/main";
const PACKAGE: &str = "http://schemas.openxmlformats.org/package/2006";
const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
/// Beside the document itself.
const PARTS: [&str; 4] = ["styles", "footnotes", "numbering", "settings"];
/// In twentieths of a point, on A4 with margins of an inch.
const TEXT_WIDTH: usize = 9026;
const PASSAGE_CHARS: usize = 260;

struct Writer<'a> {
    export: &'a Export,
    footnotes: Vec<String>,
    /// The first number of each numbered list.
    lists: Vec<(usize, u64)>,
}

pub(super) fn file(export: &Export) -> io::Result<Vec<u8>> {
    let mut writer = Writer { export, footnotes: Vec::new(), lists: Vec::new() };
    let mut body = paragraph("Subtle", &run(&export.summary, &Style::default()));
    for (index, block) in export.blocks.iter().enumerate() {
        let goes_on = index > 0 && matches!(export.blocks[index - 1], Block::Item(..));
        body += &writer.block(block, goes_on);
    }
    body.extend((!export.sources.is_empty()).then(|| paragraph("Heading1", &run("Sources", &Style::default()))));
    for source in &export.sources {
        let title = run(&source.title, &Style { link: source.url.clone(), ..Style::default() });
        body += &item(0, 1, &(title + &run(&format!(", {}", source.particulars()), &Style::default())));
    }
    let page = r#"<w:sectPr><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" w:right="1440" w:bottom="1440" w:left="1440" w:header="720" w:footer="720" w:gutter="0"/></w:sectPr>"#;
    let rule = |kind: &str, id: i8| {
        format!(r#"<w:footnote w:type="{kind}" w:id="{id}"><w:p><w:r><w:{kind}/></w:r></w:p></w:footnote>"#)
    };
    let contents = [
        include_str!("styles.xml").into(),
        rule("separator", -1) + &rule("continuationSeparator", 0) + &writer.footnotes.concat(),
        numbering(&writer.lists),
        r#"<w:footnotePr><w:footnote w:id="-1"/><w:footnote w:id="0"/></w:footnotePr><w:compat><w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>"#.into(),
    ];
    let parts = PARTS.into_iter().zip(contents).chain([("document", format!("<w:body>{body}{page}</w:body>"))]);
    let parts = parts
        .map(|(name, xml)| (format!("word/{name}.xml"), format!(r#"<w:{name} xmlns:w="{MAIN}">{xml}</w:{name}>"#)));
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in manifests().into_iter().chain(parts) {
        zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
        write!(zip, r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>{xml}"#)?;
    }
    Ok(zip.finish()?.into_inner())
}

fn manifests() -> [(String, String); 3] {
    let kind = |name: &str, kind: &str| {
        format!(
            r#"<Override PartName="/word/{name}.xml" ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml"/>"#
        )
    };
    let kinds = PARTS.map(|name| kind(name, name)).concat() + &kind("document", "document.main");
    let relation = |kind: &str, target: &str| {
        format!(r#"<Relationship Id="{kind}" Type="{RELATION}/{kind}" Target="{target}.xml"/>"#)
    };
    let relations = |all: String| format!(r#"<Relationships xmlns="{PACKAGE}/relationships">{all}</Relationships>"#);
    let types = format!(
        r#"<Types xmlns="{PACKAGE}/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>{kinds}</Types>"#
    );
    [
        ("[Content_Types].xml".into(), types),
        ("_rels/.rels".into(), relations(relation("officeDocument", "word/document"))),
        ("word/_rels/document.xml.rels".into(), relations(PARTS.map(|name| relation(name, name)).concat())),
    ]
}

/// The list 1 has bullets, and each numbered list counts for itself.
fn numbering(lists: &[(usize, u64)]) -> String {
    let kind = |id: usize, format: &str| {
        let level = |level: usize| {
            let (text, left) = (if id == 0 { "•".into() } else { format!("%{}.", level + 1) }, 400 * (level + 1));
            format!(
                r#"<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/><w:pPr><w:ind w:left="{left}" w:hanging="400"/></w:pPr></w:lvl>"#
            )
        };
        format!(r#"<w:abstractNum w:abstractNumId="{id}">{}</w:abstractNum>"#, (0..9).map(level).collect::<String>())
    };
    let numbered = lists.iter().zip(2..).map(|((level, first), id): (_, usize)| {
        format!(r#"<w:num w:numId="{id}"><w:abstractNumId w:val="1"/><w:lvlOverride w:ilvl="{level}"><w:startOverride w:val="{first}"/></w:lvlOverride></w:num>"#)
    });
    kind(0, "bullet")
        + &kind(1, "decimal")
        + r#"<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>"#
        + &numbered.collect::<String>()
}

impl Writer<'_> {
    fn block(&mut self, block: &Block, follows_item: bool) -> String {
        match block {
            Block::Heading(1, spans) => paragraph("Title", &self.runs(spans)),
            Block::Heading(level, spans) => {
                paragraph(if *level == 2 { "Heading1" } else { "Heading2" }, &self.runs(spans))
            }
            Block::Paragraph(spans) => paragraph("Normal", &self.runs(spans)),
            Block::Quote(spans) => paragraph("Quote", &self.runs(spans)),
            Block::Code(code) => code.lines().map(|line| paragraph("Code", &run(line, &Style::default()))).collect(),
            Block::Item(depth, None, spans) => item(*depth, 1, &self.runs(spans)),
            Block::Item(depth, Some(number), spans) => {
                if !follows_item || self.lists.is_empty() {
                    self.lists.push((*depth.min(&8), *number));
                }
                item(*depth, self.lists.len() + 1, &self.runs(spans))
            }
            Block::Table(rows) => {
                let columns = rows.first().map_or(1, Vec::len).max(1);
                let grid = format!(r#"<w:gridCol w:w="{}"/>"#, TEXT_WIDTH / columns).repeat(columns);
                let mut xml = format!(
                    r#"<w:tbl><w:tblPr><w:tblStyle w:val="Grid"/><w:tblW w:w="5000" w:type="pct"/></w:tblPr><w:tblGrid>{grid}</w:tblGrid>"#
                );
                for (index, row) in rows.iter().enumerate() {
                    let (style, header) = if index == 0 { ("CellHeading", "<w:tblHeader/>") } else { ("Cell", "") };
                    let cells: String =
                        row.iter().map(|cell| format!("<w:tc>{}</w:tc>", paragraph(style, &self.runs(cell)))).collect();
                    xml += &format!("<w:tr><w:trPr><w:cantSplit/>{header}</w:trPr>{cells}</w:tr>");
                }
                xml + "</w:tbl><w:p/>"
            }
        }
    }

    fn runs(&mut self, spans: &[Span]) -> String {
        let raised = |inner: &str| format!(r#"<w:r><w:rPr><w:rStyle w:val="FootnoteReference"/></w:rPr>{inner}</w:r>"#);
        let mut xml = String::new();
        for (at, span) in spans.iter().enumerate() {
            let note = match span {
                Span::Note(index) => &self.export.notes[*index],
                Span::Text(text, style) => {
                    xml += &run(text, style);
                    continue;
                }
            };
            let (source, id, plain) = (&self.export.sources[note.source], self.footnotes.len() + 1, Style::default());
            let quoted = note.passage.as_ref().map(|[before, words, after]| {
                let words = if words.len() < 40 { format!("{before}{words}{after}") } else { words.clone() };
                format!(": “{}”", whole_words(words.trim()))
            });
            let section = if note.section.is_empty() { String::new() } else { format!(", {}", note.section) };
            let rest =
                format!("{section}, {}; {}{}", source.particulars(), note.status.name(), quoted.unwrap_or_default());
            let title = run(&source.title, &Style { link: note.link.clone(), ..Style::default() });
            let text = [raised("<w:footnoteRef/>"), run(" ", &plain), title, run(&rest, &plain)].concat();
            self.footnotes
                .push(format!(r#"<w:footnote w:id="{id}">{}</w:footnote>"#, paragraph("FootnoteText", &text)));
            xml.extend((at > 0 && matches!(spans[at - 1], Span::Note(_))).then(|| raised("<w:t>,</w:t>")));
            xml += &raised(&format!(r#"<w:footnoteReference w:id="{id}"/>"#));
        }
        xml
    }
}

/// A passage that ends in half a word or half a figure would misquote its source.
fn whole_words(passage: &str) -> String {
    match clip(passage, PASSAGE_CHARS) {
        short if short == passage => passage.into(),
        short => short.rsplit_once(' ').map_or(short.to_string(), |(words, _)| format!("{words} …")),
    }
}

fn paragraph(style: &str, runs: &str) -> String {
    format!(r#"<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{runs}</w:p>"#)
}

fn item(depth: usize, list: usize, runs: &str) -> String {
    let depth = depth.min(8);
    format!(r#"<w:p><w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list}"/></w:numPr></w:pPr>{runs}</w:p>"#)
}

fn run(text: &str, style: &Style) -> String {
    let link = style.link.as_deref().filter(|link| !link.is_empty());
    let looks = [
        (link.is_some(), r#"<w:rStyle w:val="Hyperlink"/>"#),
        (style.is_code, r#"<w:rFonts w:ascii="Consolas" w:hAnsi="Consolas"/>"#),
        (style.is_bold, "<w:b/>"),
        (style.is_italic, "<w:i/>"),
    ];
    let looks: String = looks.into_iter().filter(|(is_set, _)| *is_set).map(|(_, xml)| xml).collect();
    let run = format!(r#"<w:r><w:rPr>{looks}</w:rPr><w:t xml:space="preserve">{}</w:t></w:r>"#, escaped(text));
    let Some(link) = link else { return run };
    let (order, edge) = (format!("HYPERLINK \"{}\"", link.replace('"', "%22")), |kind| {
        format!(r#"<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>"#)
    });
    format!(
        "{}<w:r><w:instrText>{}</w:instrText></w:r>{}{run}{}",
        edge("begin"),
        escaped(&order),
        edge("separate"),
        edge("end")
    )
}
