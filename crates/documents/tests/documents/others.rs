use base64::{Engine, prelude::BASE64_STANDARD};
use pagu_documents::{Label, Reader};
use pagu_testkit::documents::{word_file, zip};

use crate::support::*;

pub const RTF: &str = r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset204 Arial;}}{\*\generator x}{\info{\title Tides}}
\pard\outlinelevel0 Ebb\par\pard caf\'e9 {\f1 \'e4\'e0} \u28526?\u-10178?\u-8832? 10{\super 6}{\v hidden}\par
\intbl Port\cell Boats\cell\row\intbl Oban\cell 17\cell\row\pard End\par}";
pub const FEED: &str = "<?xml version='1.0'?><rss><channel><title>Sea &amp; sky</title><item><title>Ebb&nbsp;tide</title>\
    <link>https://sea.test/1</link><pubDate>Sat, 09 Mar 2024</pubDate><description>&lt;p>10&lt;sup>6&lt;/sup></description></item></channel></rss>";

pub fn mail() -> String {
    let attached = |name: &str, bytes: &[u8]| {
        let head = format!("Content-Disposition: attachment; filename={name}\nContent-Transfer-Encoding: base64");
        format!("--b\nContent-Type: application/octet-stream\n{head}\n\n{}\n", BASE64_STANDARD.encode(bytes))
    };
    format!(
        "From: A <a@sea.test>\nSubject: =?utf-8?q?Mar=C3=A9e?=\nDate: Sat, 9 Mar 2024 08:00:00 +0000\nMIME-Version: 1.0\n\
         Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/plain; charset=latin1\n\
         Content-Transfer-Encoding: quoted-printable\n\nTh=E9 at six\n{}{}--b--\n",
        attached("tides.docx", &word_file(&["High water"])),
        attached("a.bin", b"\0\0")
    )
}

#[tokio::test]
async fn mail_is_read_with_its_attachments() {
    let document = document("a.eml", mail()).await;
    assert_eq!((document.title.as_deref(), document.date.as_deref()), (Some("Marée"), Some("2024-03-09")));
    has(
        &document.text,
        "Thé at six\n\n## Attachment: tides.docx\n\nHigh water\n\n## Attachment: a.bin\n\n[not read: it is a binary",
    );
    assert_eq!(document.notes, ["Attachment 2 could not be read."]);
}

#[tokio::test]
async fn rich_text_feeds_and_books() {
    assert_eq!(
        text("a.doc", RTF).await,
        "# Ebb\n\ncafé да 潮🦀 10^6\n\n| Port | Boats |\n|---|---|\n| Oban | 17 |\n\nEnd"
    );
    assert_eq!(text("feed", FEED).await, "# Sea & sky\n\n## Ebb tide\n\nSat, 09 Mar 2024\nhttps://sea.test/1\n\n10^6");
    let package = "<package><metadata><dc:title>Tides</dc:title></metadata><item id='a' href='a%201.xhtml'/><item id='b' href='../b.xhtml'/>\
                   <itemref idref='b'/><itemref idref='a'/></package>";
    let book = zip(&[
        ("META-INF/container.xml", "<c><rootfile full-path='o/p.opf'/></c>"),
        ("o/p.opf", package),
        ("o/a 1.xhtml", "<html><body><p>Second<br>part</body></html>"),
        ("b.xhtml", "<html><head><title/></head><body><p>First</p></body></html>"),
    ]);
    assert_eq!(text("a.epub", book).await, "# Tides\n\nFirst\n\nSecond\npart");
}

#[tokio::test]
async fn a_table_reads_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{FEFF}Port\tDepth\r\nOban\t3,5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        "Port,Depth\nOban,\"3,5\"",
        "\u{FEFF}Port;Depth\r\n\r\nOban;3,5\r\n",
        "sep=|\nPort|Depth\nOban|3,5",
        "Port;Depth;;\rOban;3,5;;\r;;;",
    ];
    for form in forms.map(Vec::from).into_iter().chain([utf16]) {
        assert_eq!(text("a.csv", form).await, "| Port | Depth |\n|---|---|\n| Oban | 3,5 |");
    }
    let japanese = encoding_rs::SHIFT_JIS.encode("港,天気\n横浜,晴れのち曇り\n").0;
    assert_eq!(text("a.csv", japanese).await, "| 港 | 天気 |\n|---|---|\n| 横浜 | 晴れのち曇り |");
}

#[tokio::test]
async fn each_content_is_parsed_once() {
    let home = tempfile::tempdir().unwrap();
    let (reader, file) = (Reader::in_home(home.path()), word_file(&["High water"]));
    assert_eq!(reader.read(&file, Label::file("a.docx")).await.unwrap().text, "High water");
    let kept = std::fs::read_dir(home.path().join("cache/documents")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(&kept, std::fs::read_to_string(&kept).unwrap().replace("High", "Kept")).unwrap();
    assert_eq!(reader.read_blocking(&file, Label::file("copy.docx")).unwrap().text, "Kept water");
    std::fs::write(&kept, "torn").unwrap();
    assert_eq!(reader.read_blocking(&file, Label::file("a.docx")).unwrap().text, "High water");
}
