use pagu_tools::{Profile, read_document};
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
    assert_eq!(read_document(&*place.workspace, "photo.txt", 10).await, output);

    place.write("big.png", [b"\x89PNG".to_vec(), vec![0; 15 << 20]].concat());
    has(&place.failed("read_file", json!({"path": "big.png"})).await, "15 MiB");
    place.write("program.png", b"\x7FELF\0\0");
    has(&place.failed("read_file", json!({"path": "program.png"})).await, "binary file");
}

#[tokio::test]
async fn a_document_is_read_without_numbers_up_to_a_size() {
    let place = Place::in_memory(&[("f", "one\r\ntwo\r\nthree")]);
    let whole = read_document(&*place.workspace, "f", 100).await;
    assert_eq!((&*whole.text, whole.source.as_deref()), ("one\ntwo\nthree", Some("f")));
    let start = read_document(&*place.workspace, "f", 10).await;
    assert_eq!(start.whole(), "one\ntwo\n[The file goes on: use read_file for the rest]");
    assert!(!read_document(&*place.workspace, "nope", 10).await.ok);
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
async fn a_pdf_is_read_as_text() {
    let place = Place::in_memory(&[("torn.pdf", "%PDF-1.4 and no more")]);
    place.write("tides", crate::web::pdf(&["BT /F 12 Tf 20 200 Td (High water at noon) Tj ET"]));
    has(&place.ok("read_file", json!({"path": "tides"})).await, "\tHigh water at noon");
    has(&read_document(&*place.workspace, "tides", 100).await.text, "High water at noon");
    has(&place.failed("read_file", json!({"path": "torn.pdf"})).await, "torn.pdf: ");
}
