use std::io::{Cursor, Read};

use pagu_documents::{Document, Label, Part, read};
use pagu_testkit::{
    documents::{pdf, zip},
    fuzz,
};

use crate::{office::*, others::*, support::*};

/// A parser that crashes is only an error to its caller, but one with these words.
async fn survives(name: &str, bytes: &[u8]) {
    match read(bytes, Label::file(name)).await {
        Ok(document) => drop(document.show(&Part::default(), 500)),
        Err(error) => assert!(!error.to_string().contains("or needs over"), "{name}: {error}"),
    }
}

/// The first file is undamaged, and must have all of `expected`.
async fn all_survive(name: &str, mut files: impl Iterator<Item = Vec<u8>>, expected: &[&str]) {
    let whole = text(name, files.next().unwrap()).await;
    expected.iter().for_each(|part| has(&whole, part));
    for file in files {
        survives(name, &file).await;
    }
}

/// The parts are damaged before they are packed, or the container's checks would stop nearly every case.
fn zips<'a>(cases: usize, parts: &'a [(&str, &str)]) -> impl Iterator<Item = Vec<u8>> + use<'a> {
    let contents = fuzz(cases, &Vec::from_iter(parts.iter().map(|(_, content)| content))).parts();
    contents.map(|contents| zip(&Vec::from_iter(parts.iter().map(|(name, _)| *name).zip(contents))))
}

/// Each is `KIND=TARGET`, and its kind is also its id.
fn relations(list: &str) -> String {
    let pairs = list.split(' ').filter_map(|pair| pair.split_once('='));
    let all = pairs.map(|(kind, to)| format!("<Relationship Id='{kind}' Type='x/{kind}' Target='{to}'/>"));
    format!("<Relationships>{}</Relationships>", String::from_iter(all))
}

#[tokio::test]
async fn formats() {
    let page = "<title>A</title><ol start=2><li>a<sup>2</sup></ol><table><tr><td rowspan=2 colspan=2>é<td>b<tr><td>c</table><pre>x</pre>\
                <template id=B:0></template><div hidden id=S:0><math><mfrac><mn>1<mn>2</math></div><nav><a href=//a id=b>c</a></nav>";
    let drawing = "BT /F 10 Tf 50 700 Td 12 TL (a b) Tj [(c) -900 (d)] TJ (e-) ' 90 0 Td 4 Ts (f) Tj ET 2 0 0 2 0 0 cm";
    type Wrap = fn(&str) -> Vec<u8>;
    let samples: [(&str, &str, Wrap); 7] = [
        ("a.html", page, |text| text.into()),
        ("a.rtf", RTF, |text| text.into()),
        ("a.rss", FEED, |text| text.into()),
        ("a.eml", &mail(), |text| text.into()),
        ("a.docx", WORD, word),
        ("a.xlsx", SHEET, excel),
        ("a.pdf", drawing, |text| pdf(&[text])),
    ];
    for (name, sample, wrap) in samples {
        for input in fuzz(60, &[sample]) {
            survives(name, &wrap(&String::from_utf8_lossy(&input))).await;
        }
    }
}

#[test]
fn passages_hold_all_the_text() {
    let sample = format!(
        "# A\n\n[page 1]\n\n| a |\n|---|\n| b |\n\n```\n# c\n```\n## é\n{}\n\n[around the main text]\n\nd",
        "word. ".repeat(300)
    );
    for input in fuzz(500, &[sample]) {
        let document = Document::markdown(String::from_utf8_lossy(&input));
        let joined: String = document.passages().iter().flat_map(|passage| passage.text.split_whitespace()).collect();
        assert_eq!(joined, document.text.split_whitespace().collect::<String>());
        for (find, section, offset) in
            [(None, None, 1), (Some("word a"), Some("page 1"), 0), (None, Some("é"), usize::MAX)]
        {
            document.show(&Part { find, section, offset }, 200);
        }
    }
}

const CHART: &str = "<c><p><r><t>Depth</t></r></p><ser><tx><v>Oban</v></tx><cat><pt idx='1'><v>May</v></pt></cat>\
    <val><formatCode>0.0%</formatCode><pt idx='1'><v>0.25</v></pt></val></ser></c>";

#[tokio::test]
async fn the_parts_of_a_word_file() {
    let body = "<d xmlns='wordprocessingml'><p><pPr><pStyle val='H'/></pPr><r><t>Tides</t><endnoteReference id='2'/></r></p>\
        <p><pPr><numPr><ilvl val='1'/><numId val='1'/></numPr></pPr><hyperlink id='header'><r><t>Ebb</t></r></hyperlink>\
        <r><sym font='Symbol' char='F061'/><fldChar fldCharType='begin'/><instrText>HYPERLINK \"http://a.test\"</instrText>\
        <t>A</t><fldChar fldCharType='end'/><chart id='chart'/><txbxContent><p><r><t>Box</t></r></p></txbxContent></r></p>\
        <tbl><tr><trPr><gridBefore val='1'/></trPr><tc><tcPr><gridSpan val='2'/></tcPr><p><r><t>a</t></r></p></tc>\
        <sdt><tc><p><r><t>b</t></r></p></tc></sdt></tr></tbl><altChunk id='chunk'/></d>";
    let numbering = "<n><abstractNum abstractNumId='0'><lvl ilvl='0'><start val='4'/><numFmt val='upperRoman'/></lvl>\
        <lvl ilvl='1'><numFmt val='lowerLetter'/><lvlText val='%1(%2)'/></lvl></abstractNum><num numId='1'>\
        <abstractNumId val='0'/><lvlOverride ilvl='1'><startOverride val='3'/></lvlOverride></num></n>";
    let styles = "<s><style styleId='H'><basedOn val='G'/></style><style styleId='G'><pPr><outlineLvl val='1'/></pPr></style></s>";
    let parts = [
        ("_rels/.rels", &*relations("officeDocument=w/d.xml core-properties=core")),
        ("core", "<c><title>Tides</title><creator>A; B</creator><created>2024-03-09T08:00:00Z</created></c>"),
        ("w/d.xml", body),
        ("w/_rels/d.xml.rels", &relations("styles=s numbering=./n endnotes=/e header=../h chart=c chunk=a%20b.html")),
        ("w/s", styles),
        ("w/n", numbering),
        ("e", "<n><endnote id='2'><p><r><t>Roughly.</t></r></p></endnote></n>"),
        ("h", "<h><p><r><t>Draft</t></r></p></h>"),
        ("w/c", CHART),
        ("w/a b.html", "<p>Inserted"),
    ];
    let expected = ["## Tides[^1]", "IV(c) EbbαA", "| May | 25% |", "Inserted", "Roughly.", "Page header: Draft"];
    all_survive("a.docx", zips(80, &parts), &expected).await;
}

#[tokio::test]
async fn the_parts_of_a_workbook() {
    let styles = r#"<s><numFmts><numFmt numFmtId='164' formatCode='[$€-407]#,##0.00\ "m"_);[Red]-0'/><numFmt numFmtId='165' formatCode='[h]:mm'/>
        </numFmts><cellXfs><xf/><xf numFmtId='10'/><xf numFmtId='14'/><xf numFmtId='164'/><xf numFmtId='165'/></cellXfs></s>"#;
    let parts = [
        ("_rels/.rels", &*relations("officeDocument=w")),
        ("w", "<w xmlns='spreadsheetml'><workbookPr date1904='1'/><sheet name='Ports' state='hidden' id='sheet'/></w>"),
        ("_rels/w.rels", &relations("sheet=a styles=s sharedStrings=t")),
        ("a", SHEET),
        ("_rels/a.rels", &relations("comments=n drawing=d")),
        ("s", styles),
        ("t", "<sst><si><r><t>m</t></r><r><rPr><vertAlign val='superscript'/></rPr><t>2_x000D_</t></r></si></sst>"),
        ("n", "<c><comment ref='A1'><text><t>Check</t></text></comment></c>"),
        ("d", "<d><p><r><t>Box</t></r></p><chart id='chart'/></d>"),
        ("_rels/d.rels", &relations("chart=c")),
        ("c", CHART),
    ];
    let expected =
        ["## Ports (hidden)", "2028-03-10", "-€0.3 m", "12024:00:00", "Comment on A1: Check", "Chart: Depth"];
    all_survive("a.xlsx", zips(80, &parts), &expected).await;
}

#[tokio::test]
async fn the_parts_of_a_presentation() {
    let slide = "<s><sp><nvSpPr><nvPr><ph type='title'/></nvPr></nvSpPr><p><r><t>Tides</t></r></p></sp>\
        <sp><p><pPr lvl='1'><buAutoNum type='romanLc' startAt='3'/></pPr><r><t>10</t></r><r><rPr baseline='30000'/><t>6</t></r>\
        <br/><m><oMath><rad><deg/><e><r><t>x</t></r></e></rad></oMath></m></p></sp><pic><cNvPr descr='A crab'/></pic>\
        <tbl><tr><tc gridSpan='2' rowSpan='2'><p><r><t>a</t></r></p></tc><tc hMerge='1'/><tc><p><r><t>b</t></r></p></tc></tr>\
        <tr><tc><p><r><t>c</t></r></p></tc></tr></tbl><chart id='chart'/><relIds dm='chart'/></s>";
    let parts = [
        ("_rels/.rels", &*relations("officeDocument=p")),
        ("p", "<p xmlns='presentationml'><sldId id='256' r:id='slide'/></p>"),
        ("_rels/p.rels", &relations("slide=s")),
        ("s", slide),
        ("_rels/s.rels", &relations("notesSlide=n chart=c")),
        ("n", "<n><sp><nvSpPr><nvPr><ph/></nvPr></nvSpPr><p><r><t>Slowly</t></r></p></sp></n>"),
        ("c", CHART),
    ];
    let expected = ["## Tides", "iii. 10^6", "[picture: A crab]", "| a | a | c |", "- Depth", "notes: Slowly"];
    all_survive("a.pptx", zips(80, &parts), &expected).await;
}

#[tokio::test]
async fn the_parts_of_an_open_document() {
    let content = "<d><body><page><frame class='title'><p>Tides</p></frame><notes><p>Slowly</p></notes></page>\
        <h outline-level='3'>Ebb</h><p>10<span style-name='up'>6</span><s/><a href='http://a.test'>drops</a><note>\
        <note-citation>1</note-citation><p>Roughly.</p></note><frame><object href='./o'/></frame></p>\
        <list style-name='n'><list-item start-value='4'><p>Flow</p><list><list-item><p>Slack</p></list-item></list></list-item></list>\
        <table><table-row><table-cell number-rows-spanned='2' number-columns-spanned='2'><p>a</p></table-cell>\
        <table-cell value='6'/></table-row><table-row number-rows-repeated='2'><table-cell value='7'/></table-row></table></body></d>";
    let styles = "<s><style name='up'><text-properties text-position='super 58%'/></style>\
        <list-style name='n'><l num-format='I'/><l num-format='a'/></list-style></s>";
    let parts = [
        ("content.xml", content),
        ("styles.xml", styles),
        ("meta.xml", "<m><title>Tides</title><creation-date>2024-03-09</creation-date></m>"),
        ("o/content.xml", "<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>"),
    ];
    let expected = ["## Tides", "10^6 drops[^1]", "IV. Flow", "a. Slack", "| a | a |", "1/"];
    all_survive("a.odt", zips(80, &parts), &expected).await;
}

#[tokio::test]
async fn an_open_spreadsheet() {
    let sheet = "<office:spreadsheet><style name='up'><text-properties text-position='33%'/></style><table:table name='Ports'>\
        <table-row><table-cell number-columns-repeated='2'><p>a</p></table-cell><table-cell number-columns-repeated='16382'/></table-row>\
        <table-row number-rows-repeated='2'><table-cell number-columns-repeated='3'/><table-cell date-value='2024-03-09'>\
        <annotation><p>Check</p></annotation></table-cell></table-row></table:table></office:spreadsheet>";
    all_survive("a.ods", zips(60, &[("content.xml", sheet)]), &["## Ports", "| | | 2024-03-09 |", "Check"]).await;
}

#[tokio::test]
async fn the_parts_of_a_book() {
    let package = "<package><metadata><title>Tides</title><creator>A</creator><date>2024-03-09</date></metadata>\
        <item id='a' href='a%201.xhtml#b'/><item id='b' href='../b'/><itemref idref='b'/><itemref idref='a'/></package>";
    let parts = [
        ("META-INF/container.xml", "<c><rootfile full-path='o/p.opf'/></c>"),
        ("META-INF/encryption.xml", "<e><CipherReference URI='o/font.otf'/></e>"),
        ("o/p.opf", package),
        ("o/a 1.xhtml", "<html><body><ol start=3><li>Second<br>part</body></html>"),
        (
            "b",
            "<?xml version='1.0' encoding='latin1'?><html><body><p>First&#x20;&eacute;<![CDATA[<]]></p></body></html>",
        ),
    ];
    all_survive("a.epub", zips(60, &parts), &["# Tides\n\nFirst é<\n\n3. Second"]).await;
}

#[tokio::test]
async fn the_streams_of_office_97() {
    let stream = |file: &[u8], name: &str| {
        let mut content = Vec::new();
        cfb::CompoundFile::open(Cursor::new(file))
            .unwrap()
            .open_stream(name)
            .unwrap()
            .read_to_end(&mut content)
            .unwrap();
        content
    };
    let (text, sheet) = (include_bytes!("tides.doc"), include_bytes!("tides.xls"));
    let slides = b"\x0F\0\xEE\x03\x25\0\0\0\0\0\x9F\x0F\x04\0\0\0\0\0\0\0\0\0\xA8\x0F\x05\0\0\0Tides\0\0\xA0\x0F\x04\0\0\0a\0\x0B\0";
    let files: [(&[&str], _, _); 3] = [
        (&["WordDocument", "1Table"], vec![stream(text, "WordDocument"), stream(text, "1Table")], "| Oban | 17 |"),
        (&["Workbook"], vec![stream(sheet, "Workbook")], "| Oban 潮 | 12.5% |"),
        (&["PowerPoint Document"], vec![slides.into()], "## Tides"),
    ];
    for (names, streams, expected) in files {
        let packed = |streams| compound(&Vec::from_iter(names.iter().copied().zip::<Vec<_>>(streams)));
        all_survive("a.doc", fuzz(60, &streams).binary().parts().map(packed), &[expected]).await;
    }
}

#[tokio::test]
async fn containers() {
    all_survive("a", fuzz(80, &[&word(WORD)[..], include_bytes!("tides.xls")]).binary(), &["## Tides"]).await;
}

#[tokio::test]
async fn tables_as_text_and_atom_feeds() {
    let tables =
        ["Port,Depth\nOban,\"3,\"\"5\n\"\n", "sep=|\nPort|Depth\r\nOban|3", "\u{FEFF}Tides\t\t\ra\tb\tc\r1;2\t\t3"];
    all_survive("a.csv", fuzz(50, &tables), &["| Port | Depth |\n|---|---|\n| Oban | 3,\"5 |"]).await;
    let feed = "<feed><title type='html'>&lt;b>Sea</title><updated>2024-03-09T08:00:00Z</updated><entry><title>Ebb</title>\
        <link rel='alternate' href='https://sea.test/1'/><author><name>A</name></author><summary>Low</summary></entry>\
        <entry><title>Flow</title><content type='xhtml'><div><p>High</p></div></content></entry></feed>";
    all_survive("a.atom", fuzz(40, &[feed]), &["# Sea", "A\nhttps://sea.test/1\n\nLow", "High"]).await;
}

/// A PDF with one page. The parts are its drawing, its fonts, its other entries and its objects from number 4 on.
/// In an object, `stream` parts a dictionary's entries from the content.
#[cfg(feature = "pdf")]
fn pdfs(cases: usize, parts: &[&str]) -> impl Iterator<Item = Vec<u8>> {
    let object = |part: Vec<u8>| match String::from_utf8_lossy(&part).split_once(" stream ") {
        Some((entries, content)) => format!("<<{entries}/Length {}>>\nstream\n{content}\nendstream", content.len()),
        None => String::from_utf8_lossy(&part).into(),
    };
    fuzz(cases, parts).parts().map(move |parts| {
        let parts = Vec::from_iter(parts.into_iter().map(object));
        let parts = Vec::from_iter(parts.iter().map(String::as_str));
        pagu_testkit::documents::pdf_with(&parts[..1], parts[1], parts[2], &parts[3..])
    })
}

#[cfg(feature = "pdf")]
#[tokio::test]
async fn the_fonts_of_a_pdf() {
    let parts = [
        "BT /A 10 Tf 50 700 Td (ABC) Tj /B 10 Tf 0 -40 Td <00010002> Tj /C 10 Tf 0 -40 Td <0001> Tj ET",
        "/A 4 0 R/B 6 0 R/C<</Encoding/Identity-V/DescendantFonts[<</FontDescriptor<</FontFile2 8 0 R>>/CIDToGIDMap 9 0 R>>]>>",
        "/Rotate 0",
        "<</Subtype/Type1/BaseFont/Times-Bold/FirstChar 65/Widths[500 600 700]/FontMatrix[0.001 0 0 0.001 0 0]\
         /Encoding<</Differences[66/f_i/uni00E9]>>/FontDescriptor<</FontFile 5 0 R>>>>",
        " stream dup 65 /d put dup 70 /summationdisplay put",
        "<</Encoding/Identity-H/ToUnicode 7 0 R/DescendantFonts[<</DW 900/W[1[500 600]3 9 700]>>]>>",
        " stream 1 begincodespacerange <0000> <FFFF> endcodespacerange 1 beginbfchar <0001> <6F6E> endbfchar \
         1 beginbfrange <0002> <0004> <FB01> endbfrange",
        // A TrueType font with one table, which gives `Z` the glyph 5.
        "/Filter/ASCIIHexDecode stream 00010000 0001 0000 0000 0000 636D6170 00000000 0000001C 00000018 \
         0000 0001 0000 0003 0000000C 0006 000C 0000 005A 0001 0005>",
        "/Filter/ASCIIHexDecode stream 0000 0005>",
    ];
    all_survive("a.pdf", pdfs(80, &parts), &["dfié", "潮fi", "Z"]).await;
}

#[cfg(feature = "pdf")]
#[tokio::test]
async fn the_annotations_and_scans_of_a_pdf() {
    let form = [
        "BT /F 10 Tf 50 700 Td (Vessel) Tj 0 -22 Td (Insured) Tj 0 -60 Td /S<</ActualText(the table)>>BDC (x) Tj EMC ET /X Do",
        "",
        "/CropBox[0 0 600 800]/UserUnit 1/Annots[5 0 R 7 0 R<</Subtype/Text/F 4/Contents<FEFF6F6E>>>\
         <</Subtype/Link/Rect[45 610 200 630]/A<</URI(https://a.test/b)>>>><</Subtype/FreeText/Rect[9 9 99 29]/Contents(Seen)>>]",
        "/Subtype/Form/Matrix[1 0 0 1 5 5] stream BT /F 8 Tf 50 400 Td (Drawn) Tj ET",
        "<</Subtype/Widget/Rect[150 695 300 712]/Parent 6 0 R>>",
        "<</FT/Ch/Ff 131072/V(k)/Opt[[(k)(Kittiwake)][(t)(Tern)]]>>",
        "<</Subtype/Widget/FT/Btn/AS/Yes/Rect[150 675 162 690]>>",
    ];
    all_survive("a.pdf", pdfs(80, &form), &["Kittiwake", "☑", "the table", "Drawn", "Seen", "Comment: 潮"]).await;
    let picture = "/Subtype/Image/Width 4/Height 2/BitsPerComponent 4/Decode[1 0]/ColorSpace[/Indexed/DeviceRGB 1<000000FFFFFF>] stream abcd";
    all_survive("a.pdf", pdfs(40, &["600 0 0 800 0 0 cm /X Do", "", "", picture]), &["[a picture"]).await;
}
