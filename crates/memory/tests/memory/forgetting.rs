use std::fs;

use pagu_memory::NewMemory;

use crate::support::*;

#[tokio::test]
async fn no_byte_of_a_forgotten_memory_stays_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let vault = WordEmbedder::named("a").serving(&on_disk(folder.path()));
    let filler = |range: std::ops::Range<u32>| range.for_each(|n| drop(add(&vault, &format!("common zq{n} note"))));
    filler(0..500);
    let id = add(&vault, "common zqxjvw hides under the floorboards");
    filler(500..1_000);
    vault.pin(&id, true).unwrap();
    catch_up(&vault).await;
    let on_disk = |word: &str| {
        let files = fs::read_dir(folder.path()).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        files.flatten().collect::<Vec<_>>().windows(word.len()).any(|bytes| bytes == word.as_bytes())
    };
    assert!(on_disk("zqxjvw") && on_disk("floorboard"));

    vault.forget(&id).unwrap();
    assert!(!on_disk("zqxjvw") && !on_disk("floorboard"));
    let stats = vault.stats().unwrap();
    assert_eq!((stats.memories, stats.embedded), (1_000, 1_000));
    assert_eq!(find(&vault, pagu_memory::Query { limit: 2_000, .."common note".into() }).len(), 1_000);
}

#[test]
fn only_the_owner_can_bring_it_back() {
    let vault = vault();
    let id = add(&vault, "The spare key is under the gnome");
    let mut export = Vec::new();
    vault.export(&mut export).unwrap();
    vault.forget(&id).unwrap();
    assert!(vault.add("the spare key is under the gnome.".into()).unwrap().forgotten);
    assert_eq!(vault.import(&export[..]).unwrap().forgotten, 1);
    assert_eq!(vault.count().unwrap(), 0);
    add(&vault, "The spare key is under the gnome");
    assert_eq!(find(&vault, "gnome").len(), 1);
}

#[test]
fn forgetting_a_correction_lets_the_earlier_fact_stand() {
    let vault = vault();
    let old = add(&vault, "The shed is unlocked");
    let new = vault.add(NewMemory { replaces: Some(old.clone()), ..said("A padlock went on") }).unwrap().id;
    assert_eq!(first(&vault, "shed"), "A padlock went on");
    vault.forget(&new).unwrap();
    assert_eq!(vault.get(&old).unwrap().unwrap().superseded_by, None);
}

#[test]
fn a_quotation_is_erased_and_a_likeness_is_not() {
    let link = "Please read https://tides.example/research/north-sea/report.html and sum up the tide tables for Dover";
    let safe = "Please remember the safe is behind the blue painting. Tell nobody";
    for (memory, text, left) in [
        (link, "See https://tides.example/research/north-sea/report.html for more", None),
        (link, "research/north-sea/report.md", None),
        (link, "research/sum-up-the-tide-tables-for-dover/report.md", None),
        (link, "We sum up the tide tables for Calais", None),
        (link, &format!("You said: {}!", link.to_uppercase()), Some("You said: [forgotten]!")),
        (safe, "I know the safe is behind the blue painting.", Some("I know [forgotten].")),
        (safe, "- Please remember the safe\n  is behi…", Some("- [forgotten]…")),
        (
            safe,
            r#"{"a":"one\nPlease remember the safe is behind the blue painting"}"#,
            Some(r#"{"a":"one\n[forgotten]"}"#),
        ),
        (safe, "Tell nobody", None),
        ("保险箱在客厅那幅蓝色的画后面", "他说保险箱在客厅那幅蓝色的画后面。", Some("他说[forgotten]。")),
        ("保险箱在客厅那幅蓝色的画后面", "客厅那幅蓝色的画很好看", None),
        ("My password is [secret]", "My password is hunter2", Some("[forgotten]")),
    ] {
        assert_eq!(pagu_memory::Eraser::of(memory).erased(text).as_deref(), left, "{text}");
    }
    assert!(!pagu_memory::Eraser::of("Yes").is_in_file("Shall we?\nYes\n", jiff::Timestamp::MAX));
}
