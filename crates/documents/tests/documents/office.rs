use std::io::{Cursor, Write};

use pagu_testkit::documents::{package, zip};

use crate::support::*;

pub const WORD: &str = "<body><p><pPr><pStyle val='H'/></pPr><r><t>Tides</t></r></p>\
    <p><r><t>10</t></r><r><rPr><vertAlign val='superscript'/></rPr><t>1</t></r><r><rPr><vertAlign val='superscript'/></rPr><t>2</t></r>\
    <del><r><delText>old</delText></r></del><ins><r><t> drops</t></r></ins><r><footnoteReference id='5'/></r></p>\
    <p><pPr><numPr><numId val='1'/></numPr></pPr><r><t>Ebb</t></r></p>\
    <p><pPr><numPr><ilvl val='1'/><numId val='1'/></numPr></pPr><r><t>Slack</t></r></p>\
    <p><oMath><f><fPr/><num><r><t>a+b</t></r></num><den><r><t>2</t></r></den></f></oMath></p>\
    <tbl><tr><tc><tcPr><vMerge val='restart'/></tcPr><p><r><t>Oban</t></r></p></tc><tc><p><r><t>12</t></r></p></tc></tr>\
    <tr><tc><tcPr><vMerge/></tcPr><p/></tc><tc><p><r><t>17</t></r></p></tc></tr></tbl></body>";
pub const SHEET: &str = "<worksheet><sheetData><row r='1'><c r='A1' t='s'><v>0</v></c><c r='C1' t='inlineStr'><is><t>Share</t></is></c>\
    <c r='D1' t='str'><v>Day</v></c></row><row r='2'><c r='A2' t='b'><v>1</v></c><c r='C2' s='1'><v>0.125</v></c><c r='D2' s='2'><v>45360</v></c></row>\
    <row r='3'><c r='C3' s='3'><v>-0.30000000000000004</v></c><c r='D3'><f>A1+1</f></c></row>\
    <row r='1048576'><c r='XFD1048576' s='4'><v>501</v></c></row></sheetData><mergeCell ref='A2:A3'/></worksheet>";

pub fn word(body: &str) -> Vec<u8> {
    let numbering = "<n><abstractNum abstractNumId='0'><lvl ilvl='0'><start val='4'/><lvlText val='%1.'/></lvl>\
        <lvl ilvl='1'><numFmt val='lowerLetter'/><lvlText val='%1(%2)'/></lvl></abstractNum><num numId='1'><abstractNumId val='0'/></num></n>";
    let parts = [
        ("styles", "<styles><style styleId='H'><name val='heading 2'/></style></styles>"),
        ("numbering", numbering),
        ("footnotes", "<notes><footnote id='5'><p><r><t>Roughly.</t></r></p></footnote></notes>"),
        ("comments", "<comments><comment author='Reviewer'><p><r><t>Check</t></r></p></comment></comments>"),
    ];
    package("wordprocessingml", body, &parts)
}

pub fn excel(sheet: &str) -> Vec<u8> {
    let styles = "<s><numFmts><numFmt numFmtId='164' formatCode='[$€-407]#,##0.00;[Red]-0'/><numFmt numFmtId='165' formatCode='00000'/></numFmts>\
        <cellXfs><xf/><xf numFmtId='10'/><xf numFmtId='14'/><xf numFmtId='164'/><xf numFmtId='165'/></cellXfs></s>";
    let parts =
        [("sheet", sheet), ("styles", styles), ("sharedStrings", "<sst><si><t>Open</t><rPh><t>x</t></rPh></si></sst>")];
    package("spreadsheetml", "<sheet name='Ports' r:id='sheet'/>", &parts)
}

#[tokio::test]
async fn word_is_read_whatever_its_name() {
    assert_eq!(
        text("tides.txt", word(WORD)).await,
        "## Tides\n\n10^12 drops[^1]\n\n4. Ebb\n  4(a) Slack\n\n(a+b)/2\n\n| Oban | 12 |\n|---|---|\n| Oban | 17 |\n\n\
         [^1]: Roughly.\n\nComment by Reviewer: Check"
    );
}

#[tokio::test]
async fn a_sheet_keeps_its_columns_and_what_its_numbers_mean() {
    assert_eq!(
        text("a.xlsx", excel(SHEET)).await,
        "## Ports\n\n| Open | Share | Day | |\n|---|---|---|---|\n| TRUE | 12.5% | 2024-03-09 | |\n| TRUE | -€0.3 | =A1+1 | |\n| | | | 00501 |"
    );
}

#[tokio::test]
async fn slides_come_in_their_order_with_titles_first() {
    let shape = |role: &str, text: &str| {
        format!("<sp><nvSpPr><nvPr><ph {role}/></nvPr></nvSpPr><p><r><t>{text}</t></r></p></sp>")
    };
    let (a, b) = (
        format!("<sld>{}</sld>", shape("", "End")),
        format!("<sld>{}{}</sld>", shape("", "Ebb"), shape("type='title'", "Tides")),
    );
    let file =
        package("presentationml", "<sldId id='256' r:id='b'/><sldId id='257' r:id='a'/>", &[("a", &a), ("b", &b)]);
    assert_eq!(text("a.pptx", file).await, "[slide 1]\n\n## Tides\n\n- Ebb\n\n[slide 2]\n\n- End");
}

#[tokio::test]
async fn open_document_texts_and_sheets() {
    let body = "<d><style name='up'><text-properties text-position='super 58%'/></style><list-style name='n'><l num-format='1'/></list-style>\
        <body><h outline-level='2'>Tides</h><p>10<span style-name='up'>6</span><s/>drops</p>\
        <list style-name='n'><list-item><p>Ebb</p></list-item><list-item><p>Flow</p></list-item></list></body></d>";
    assert_eq!(text("a.odt", zip(&[("content.xml", body)])).await, "## Tides\n\n10^6 drops\n\n1. Ebb\n2. Flow");
    let sheet = "<office:spreadsheet><table:table name='Ports'><table-row><table-cell number-columns-repeated='2'><p>a</p></table-cell>\
        <table-cell number-columns-repeated='16382'/></table-row><table-row><table-cell/><table-cell><p>5%</p></table-cell></table-row>\
        <table-row number-rows-repeated='1048574'><table-cell number-columns-repeated='16384'/></table-row></table:table></office:spreadsheet>";
    assert_eq!(text("a.ods", zip(&[("content.xml", sheet)])).await, "## Ports\n\n| a | a |\n|---|---|\n| | 5% |");
}

pub fn compound(streams: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    streams.iter().for_each(|(name, content)| file.create_stream(name).unwrap().write_all(content.as_ref()).unwrap());
    file.into_inner().into_inner()
}

/// LibreOffice 7.4 saved the first two.
#[tokio::test]
async fn the_formats_of_office_97() {
    assert_eq!(
        text("a.doc", include_bytes!("tides.doc")).await,
        "# Tides\n\n10^6 drops in 潮\n\n| Port | Boats |\n|---|---|\n| Oban | 17 |\n\nThe end."
    );
    let sheet = "| Port | Share | Day | Depth |\n|---|---|---|---|\n| Oban 潮 | 12.5% | 2024-03-09 | 3.25 |";
    has(&text("a.xls", include_bytes!("tides.xls")).await, sheet);
    let slides = b"\x0F\0\xEE\x03\x24\0\0\0\0\0\x9F\x0F\x04\0\0\0\0\0\0\0\0\0\xA8\x0F\x05\0\0\0Tides";
    assert_eq!(text("a.ppt", compound(&[("PowerPoint Document", slides)])).await, "## Tides");
}

#[tokio::test]
async fn what_cannot_be_read_says_why() {
    has(&refusal("a.docx", compound(&[("EncryptionInfo", b"")])).await, "password");
    has(&refusal("a.docx", &word(WORD)[..300]).await, "damaged");
    has(&refusal("a.docx", word(&"<p>".repeat(5_000))).await, "nested over 1000 deep");
    has(&refusal("a.zip", zip(&[("a.txt", "a")])).await, "Unpack it");

    let mut bomb = zip(&[("content.xml", " ".repeat(1 << 20))]);
    let size_at = bomb.len() - 22 - "content.xml".len() - 22;
    for (declared, why) in [(3u32 << 30, "over the limit of 256 MiB"), (100, "size that it declares")] {
        bomb[size_at..size_at + 4].copy_from_slice(&declared.to_le_bytes());
        has(&refusal("a.odt", &bomb).await, why);
    }
    let repeated = format!(
        "<office:spreadsheet><table:table a=''><table-row number-rows-repeated='999999'>\
        <table-cell number-columns-repeated='999'><p>{}</p></table-cell></table-row></table:table>",
        "a".repeat(999)
    );
    has(&refusal("a.ods", zip(&[("content.xml", repeated)])).await, "over the limit of 64 MiB");
}
