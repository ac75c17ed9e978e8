use std::{
    fs,
    time::{Duration, SystemTime},
};

use pagu_tools::Profile;
use regex::Regex;
use serde_json::json;

use crate::support::*;

fn address(cut: &str) -> String {
    Regex::new(r"output://\w+").unwrap().find(cut).unwrap_or_else(|| panic!("{cut}")).as_str().into()
}

/// Reads as a model would, doing what each page's last line says.
async fn page_through(place: &Place, path: &str) -> String {
    let footer = Regex::new(r"\n\[.*continue with offset (\d+)(?:, column (\d+))?\]$").unwrap();
    let (number, tools) = (Regex::new(r"(?m)^\d+\t").unwrap(), place.tools(Profile::Task).await);
    let (mut whole, mut arguments) = (String::new(), json!({"path": path}));
    loop {
        let page = ok(&tools, "read_file", arguments).await;
        assert!(page.chars().count() <= 1_000 && !page.contains("characters cut"), "{page}");
        whole += &number.replace_all(&footer.replace(&page, ""), "");
        let Some(next) = footer.captures(&page) else { return whole };
        whole += if next.get(2).is_some() { "" } else { "\n" };
        arguments = json!({"path": path, "offset": &next[1], "column": next.get(2).map(|column| column.as_str())});
    }
}

#[tokio::test]
async fn long_output_shows_both_ends_and_can_be_read_whole() {
    let place = Place::on_disk(&[]).set("PAGU_TOOL_OUTPUT_CHARS", "1000");
    let lines = (0..900).map(|n| format!("line {n}")).collect::<Vec<_>>().join("\n");
    for text in [lines.clone(), format!("a{}", "€".repeat(9_000)), format!("{lines}\n{}\n\nend", "🦀".repeat(3_000))]
    {
        let cut = place.ok("think", json!({"thought": text})).await;
        assert!(cut.chars().count() <= 1_000 && !cut.contains('\u{FFFD}'), "{cut}");
        let (shown, _advice) = cut.rsplit_once('\n').unwrap();
        assert!(shown.starts_with(&text[..100]) && shown.ends_with(&text[text.len() - 3..]), "{cut}");
        assert_eq!(page_through(&place, &address(&cut)).await, text);
        assert_eq!(place.ok("think", json!({"thought": text})).await, cut, "a repeat must look like one");
    }
    let path = address(&place.ok("think", json!({"thought": lines})).await);
    assert_eq!(place.ok("grep", json!({"path": path, "pattern": "450"})).await, format!("{path}:451: line 450"));
    has(&place.failed("write_file", json!({"path": path, "content": ""})).await, "can only be read");
    assert_eq!(fs::read_dir(place.home.project()).unwrap().count(), 0, "nothing is left in the project");
}

#[tokio::test]
async fn saved_output_belongs_to_one_workspace() {
    let place = Place::on_disk(&[]);
    let path = address(&place.ok("think", json!({"thought": "x".repeat(12_001)})).await);
    let neighbour = Place { workspace: Place::in_memory(&[]).workspace, ..place };
    has(&neighbour.failed("read_file", json!({"path": path})).await, "not saved");
    put(&neighbour.home.path().join("token.txt"), "secret");
    has(&neighbour.failed("read_file", json!({"path": "output:///../../token"})).await, "not saved");
}

#[tokio::test]
async fn saved_output_is_bounded_by_age_count_and_size() {
    for (files, bytes, hours_old, left) in [(3, 1, 24 * 8, 1), (600, 1, 1, 500), (5, 100 << 20, 1, 3)] {
        let place = Place::in_memory(&[]);
        let folder = place.home.path().join("output");
        fs::create_dir(&folder).unwrap();
        for n in 0..files {
            let file = fs::File::create(folder.join(format!("{n}.txt"))).unwrap();
            file.set_len(bytes).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(hours_old * 3_600)).unwrap();
        }
        let path = address(&place.ok("think", json!({"thought": "x".repeat(12_001)})).await);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), left);
        place.ok("read_file", json!({"path": path})).await;
    }
}

#[tokio::test]
async fn output_that_cannot_be_saved_still_arrives() {
    let place = Place::in_memory(&[]);
    put(&place.home.path().join("output"), "a file in the way");
    has(&place.ok("think", json!({"thought": "x".repeat(12_001)})).await, "What was cut is not saved");
}
