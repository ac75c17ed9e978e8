use pagu_tools::Profile;
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;

use crate::support::*;

async fn edited(before: impl AsRef<[u8]>, target: &str, replacement: &str) -> Vec<u8> {
    let place = Place::in_memory(&[]);
    place.write("f", before);
    place.ok("edit_file", json!({"path": "f", "target": target, "replacement": replacement})).await;
    place.read("f")
}

#[tokio::test]
async fn edit_file_keeps_a_byte_order_mark_and_windows_line_ends() {
    for place in Place::both(&[("f", "\u{FEFF}red\r\ngreen\r\nblue")]) {
        place.ok("edit_file", json!({"path": "f", "old": "red\ngreen", "new": "red\nlime\nteal"})).await;
        assert_eq!(place.read("f"), b"\xEF\xBB\xBFred\r\nlime\r\nteal\r\nblue");
    }
}

#[tokio::test]
async fn edit_file_keeps_any_encoding() {
    assert_eq!(edited(utf16("a\r\n€b"), "€", "x\ny").await, utf16("a\r\nx\r\nyb"));
    assert_eq!(edited(b"caf\xE9 \x81 noir", "café", "thé").await, b"th\xE9 \x81 noir");
    assert_eq!(edited(b"\xC3\xA9 \xFF one", "one", "two").await, b"\xC3\xA9 \xFF two");
    assert_eq!(edited("a\rb\r", "a\nb", "a\nc").await, b"a\rc\r");
    assert_eq!(edited("a\r\nb\n", "a\r\nb", "a\nb").await, b"a\nb\n", "a spelled-out \\r is meant");
    assert_eq!(edited("a\nb\n", "a\r\nb", "a\r\nc").await, b"a\nc\n");
}

#[tokio::test]
async fn edit_file_refuses_what_it_cannot_do_exactly() {
    let refusals: [(&[u8], _, _, _); 8] = [
        (b"tea\njam\ntea\n", "tea", "x", "more than once in f, at lines 1, 3"),
        (b"aaa", "aa", "x", "more than once"),
        (
            b"fn a() {\n\treturn 1;\n}\n",
            "    return 1;",
            "x",
            "\treturn 1;\n[`target` is not in f. Spaces count. Above is the nearest text, from line 2",
        ),
        (b"tea", "coffee", "x", "Read the file"),
        (b"tea", "", "x", "`target` is empty"),
        (b"tea", "tea", "tea", "nothing would change"),
        (b"tea\0", "tea", "x", "binary"),
        (b"th\xE9 tea", "tea", "茶", "windows-1252"),
    ];
    let place = Place::in_memory(&[]);
    for (content, target, replacement, why) in refusals {
        place.write("f", content);
        has(&place.failed("edit_file", json!({"path": "f", "target": target, "replacement": replacement})).await, why);
        assert_eq!(place.read("f"), content);
    }
}

#[tokio::test]
async fn replace_all_follows_each_lines_own_end() {
    let place = Place::in_memory(&[("f", "x\r\nx\n")]);
    let edit = json!({"path": "f", "target": "x", "replacement": "a\nb", "replace_all": true});
    assert_eq!(place.ok("edit_file", edit).await, "Edited f: 2 replacements at lines 1, 2");
    assert_eq!(place.read("f"), b"a\r\nb\r\na\nb\n");
}

#[tokio::test]
async fn insert_lines_inserts_after_the_line() {
    let place = Place::in_memory(&[]);
    for (before, line, content, after) in [
        ("a\nb\n", 1, "x", "a\nx\nb\n"),
        ("\u{FEFF}a\r\nb", 0, "x\ny\n", "\u{FEFF}x\r\ny\r\na\r\nb"),
        ("a\r\nb", 2, "x", "a\r\nb\r\nx"),
        ("a\n", 1, "", "a\n\n"),
        ("", 0, "x", "x\n"),
    ] {
        place.write("f", before);
        place.ok("insert_lines", json!({"path": "f", "line": line, "content": content})).await;
        assert_eq!(place.read("f"), after.as_bytes());
    }
    has(&place.failed("insert_lines", json!({"path": "f", "line": 2, "content": "x"})).await, "from 0 to 1");
}

#[tokio::test]
async fn write_file_makes_folders_and_stays_inside() {
    for place in Place::both(&[]) {
        assert_eq!(
            place.ok("write_file", json!({"path": "a/b/c", "content": "€\r\n"})).await,
            "Wrote 5 bytes to a/b/c"
        );
        assert_eq!(place.read("a/b/c"), "€\r\n".as_bytes());
        has(&place.failed("write_file", json!({"path": "../c", "content": ""})).await, "outside the workspace");
    }
}

#[tokio::test]
async fn edits_made_at_once_all_land() {
    let place = Place::on_disk(&[("f", &(0..20).map(|n| format!("<{n}>")).collect::<String>())]);
    let tools = place.tools(Profile::Task).await;
    let edit = |n| ok(&tools, "edit_file", json!({"path": "f", "target": format!("<{n}>"), "replacement": "x"}));
    futures_util::future::join_all((0..20).map(edit)).await;
    assert_eq!(place.read("f"), [b'x'; 20]);
}

#[test]
fn any_edit_changes_its_target_and_no_other_byte() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let place = Place::in_memory(&[]);
    let tools = runtime.block_on(place.tools(Profile::Task));
    let pieces = prop::collection::vec(select(&["a", "b", " ", "é", "🦀", "\n", "\r\n"][..]), 1..30);
    let cases = (pieces, any::<(Index, Index)>(), "[X€\n]{0,4}X", 0..3);
    let config = Config { cases: 1_000, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() };
    let check = |(pieces, (from, length), replacement, form): (Vec<&str>, (Index, Index), String, i32)| {
        let save = |text: &str| match form {
            0 => text.as_bytes().to_vec(),
            1 => format!("\u{FEFF}{text}").into_bytes(),
            _ => utf16(text),
        };
        let (before, rest) = pieces.split_at(from.index(pieces.len()));
        let (target, after) = rest.split_at(1 + length.index(rest.len()));
        let plain = |pieces: &[&str]| pieces.concat().replace('\r', "");
        let places = (0..pieces.len()).filter(|at| plain(&pieces[*at..]).starts_with(&plain(target))).count();
        let line_end = rest.iter().chain(before.iter().rev()).find(|piece| piece.ends_with('\n')).unwrap_or(&"\n");
        let expected = match places {
            1 => before.concat() + &replacement.replace('\n', line_end) + &after.concat(),
            _ => pieces.concat(),
        };

        place.write("f", save(&pieces.concat()));
        let edit = json!({"path": "f", "target": plain(target), "replacement": replacement});
        prop_assert_eq!(runtime.block_on(tools.call("edit_file", edit)).ok, places == 1);
        prop_assert_eq!(place.read("f"), save(&expected));
        Ok(())
    };
    TestRunner::new(config).run(&cases, check).unwrap();
}

#[tokio::test]
async fn write_file_takes_neither_a_tilde_nor_a_folders_name_for_a_file() {
    for place in Place::both(&[]) {
        has(&place.failed("write_file", json!({"path": "~/notes.md", "content": "x"})).await, "not expanded");
        has(&place.failed("write_file", json!({"path": "notes/", "content": ""})).await, "names a folder");
        assert_eq!(place.ok("ls", json!({})).await, "The folder is empty");
    }
}
