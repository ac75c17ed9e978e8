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
