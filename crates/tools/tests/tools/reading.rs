use pagu_testkit::documents::{pdf, word_file};
use pagu_tools::Profile;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn read_file_numbers_lines_and_says_how_to_go_on() {
    for place in Place::both(&[("f", "a\n\nc\nd\n"), ("empty", ""), ("sub/g", "")]) {
        assert_eq!(place.ok("read_file", json!({"path": "f"})).await, "1\ta\n2\t\n3\tc\n4\td");
        let page = place.ok("read_file", json!({"path": "f", "offset": 1, "limit": 2})).await;
        assert_eq!(page, "2\t\n3\tc\n[Lines 2 to 3 of 4: continue with offset 3]");
        assert_eq!(place.ok("read_file", json!({"path": "empty"})).await, "empty is empty");
        has(&place.failed("read_file", json!({"path": "f", "offset": 4})).await, "f has 4 lines");
        has(&place.failed("read_file", json!({"path": "nope"})).await, "nope: no such file");
        has(&place.failed("read_file", json!({"path": "sub"})).await, "a folder");
    }
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let place = Place::in_memory(&[]);
    let forms = ["\u{FEFF}thé\r\njam".into(), "thé\rjam\r".into(), utf16("thé\r\njam\r\n"), b"th\xE9\njam".to_vec()];
    for form in forms {
        place.write("f", form);
        assert_eq!(place.ok("read_file", json!({"path": "f"})).await, "1\tthé\n2\tjam");
        assert_eq!(place.ok("grep", json!({"pattern": "^thé$"})).await, "f:1: thé");
    }
}

#[tokio::test]
async fn images_are_known_by_content_and_travel_as_images() {
    let place = Place::in_memory(&[]);
    place.write("photo.txt", b"\xFF\xD8\xFF\xE0");
    let output = place.tools(Profile::Task).await.call("read_file", json!({"path": "photo.txt"})).await;
    assert_eq!((&*output.images[0].media_type, &*output.images[0].base64), ("image/jpeg", "/9j/4A=="));
    assert!(!output.text.contains("/9j/"));

    place.write("big.png", [b"\x89PNG".to_vec(), vec![0; 15 << 20]].concat());
    has(&place.failed("read_file", json!({"path": "big.png"})).await, "15 MiB");
    place.write("program.png", b"\x7FELF\0\0");
    has(&place.failed("read_file", json!({"path": "program.png"})).await, "binary file");
}

#[tokio::test]
async fn diff_is_unified() {
    let place = Place::in_memory(&[("a", "1\n2\n3\n4\n"), ("b", "1\n2\nx\n4\n"), ("c", "1\r\n2\r\n3\r\n4\r\n")]);
    let diff = place.ok("diff", json!({"file_a": "a", "file_b": "b", "context_lines": 1})).await;
    assert_eq!(diff, "--- a\n+++ b\n@@ -2,3 +2,3 @@\n 2\n-3\n+x\n 4\n");
    has(&place.ok("diff", json!({"file_a": "a", "file_b": "a"})).await, "identical");
    has(&place.ok("diff", json!({"file_a": "a", "file_b": "c"})).await, "only in encoding or line ends");
}

#[tokio::test]
async fn a_document_is_read_grepped_and_asked_for_in_parts_but_not_edited() {
    let place = Place::in_memory(&[("torn.pdf", "%PDF-1.4 and no more"), ("a.html", "<h1>Ebb</h1><p>At six")]);
    place.write("tides", pdf(&["BT /F 12 Tf 20 200 Td (High water) Tj ET", "BT /F 12 Tf 20 200 Td (Low water) Tj ET"]));
    place.write("log.docx", word_file(&["Calm", "A gale at dusk"]));
    has(&place.ok("read_file", json!({"path": "tides"})).await, "\tHigh water");
    assert_eq!(place.ok("read_file", json!({"path": "tides", "section": "page 2"})).await, "[page 2]\n\nLow water");
    assert_eq!(
        place.ok("grep", json!({"pattern": "gale|Low"})).await,
        "log.docx:3: A gale at dusk\ntides:7: Low water"
    );
    has(&place.failed("edit_file", json!({"path": "log.docx", "old": "Calm", "new": "Fog"})).await, "binary");
    has(&place.failed("read_file", json!({"path": "torn.pdf"})).await, "torn.pdf: it is a damaged PDF");
    assert_eq!(place.ok("read_file", json!({"path": "a.html"})).await, "1\t<h1>Ebb</h1><p>At six");
    has(&place.ok("read_file", json!({"path": "a.html", "find": "six"})).await, "# Ebb\n\nAt six");
}
