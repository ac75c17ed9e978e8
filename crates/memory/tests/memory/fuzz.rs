use pagu_memory::{Eraser, FileStamp, mask_secrets, parse_time};
use pagu_testkit::fuzz;

use crate::support::*;

#[test]
fn questions_dates_and_secrets() {
    let samples = [
        "What did Ann say about \"rock pools\" 3 weeks ago, before 12 March 2025?",
        "the latest NEAR(a b) OR tides* since last Tuesday, between 2024-02-29 and May 2026, in the past 10 days",
        "password: hunter2-x9 and https://me:secret@db.example/a, Bearer sk-abcdefghijklmnopqrstuvwx",
        "昨日の潮 2026-06-17T12:00:00+02:00",
        "1750000000.5",
    ];
    let vault = holding(&samples);
    for text in fuzz(500, &samples).texts() {
        match vault.search_words(&text.as_str().into()) {
            Ok(_) | Err(pagu_memory::Error::Invalid(_)) => {}
            Err(error) => panic!("{error}"),
        }
        parse_time(&text, &jiff::tz::TimeZone::UTC);
        Eraser::of(&mask_secrets(&text)).is_in(&text);
    }
}

#[test]
fn imports_and_markdown_files() {
    let samples = [
        "{\"id\":\"a1\",\"content\":\"Tides turn.\",\"timestamp\":\"2026-01-02T03:04:05Z\",\"importance\":7,\"kind\":\"note\"}\n\
         {\"content\":\"I live in Oban.\",\"session\":3,\"author\":\"Ann\",\"timestamp\":1750000000}\n",
        "---\ntitle: Tides\ntags: [sea, 2]\ndate: 2026-01-02\n---\n# High\n\nAt six.\n\n```\n# code\n```\n## Low ##\nAt noon.\n",
    ];
    for input in fuzz(100, &samples) {
        let (vault, copy, mut exported) = (vault(), vault(), Vec::new());
        drop(vault.import(&input[..]));
        vault.export(&mut exported).unwrap();
        copy.import(&exported[..]).expect("what was exported can be imported");
        let file = FileStamp { path: "a.md".into(), size: 1, modified: std::time::UNIX_EPOCH };
        vault.index_files("notes", &[file], |_| Ok(pagu_protocol::text::decode(&input))).unwrap();
        find(&vault, "tides at six last week");
    }
}
