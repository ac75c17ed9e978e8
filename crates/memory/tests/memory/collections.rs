use std::{fs, path::Path};

use pagu_memory::{Collection, Indexed, Memory, Vault};

use crate::support::*;

const GARDEN: &str = "---\ntitle: Garden\ntags: [home]\n---\n## Roses\nPrune in March.\n\n```sh\n# not a heading\n\nwater\n```\n\n## Pond\nThe pump clogs.\n\nNewts live there.\n";

fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
    fs::write(folder.join(name), content).unwrap();
}

fn index(vault: &Vault, folder: &Path) -> [usize; 3] {
    let collection = Collection {
        name: "notes".into(),
        path: folder.into(),
        pattern: Collection::DEFAULT_PATTERN.into(),
        project: None,
    };
    vault.put_collection(&collection).unwrap();
    let Indexed { added, changed, removed, .. } = vault.index_collection(&collection).unwrap();
    [added, changed, removed]
}

fn hit(vault: &Vault, query: &str) -> Memory {
    vault.search_words(&query.into()).unwrap().remove(0).memory
}

#[test]
fn sections_follow_their_file_and_keep_their_ids() {
    let (vault, folder) = (vault(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    write(folder, "garden.md", GARDEN);
    assert_eq!(index(&vault, folder), [2, 0, 0]);
    assert_eq!(index(&vault, folder), [0, 0, 0]);
    let pond = hit(&vault, "pond");
    assert_eq!((pond.title.as_deref(), pond.path.as_deref()), (Some("Garden > Pond"), Some("garden.md")));
    vault.pin(&pond.id, true).unwrap();
    vault.archive(&hit(&vault, "roses").id).unwrap();

    write(folder, "garden.md", GARDEN.replace("clogs", "rattles").replace("## Roses", "## Shed\nLeaks.\n## Roses"));
    assert_eq!(index(&vault, folder), [1, 1, 0]);
    let edited = hit(&vault, "rattles");
    assert_eq!((edited.id, edited.pinned), (pond.id, true));
    assert!(find(&vault, "clogs").is_empty() && find(&vault, "prune").is_empty());

    fs::remove_file(folder.join("garden.md")).unwrap();
    assert_eq!(index(&vault, folder), [0, 0, 3]);
}

#[test]
fn a_forgotten_section_stays_out_though_its_file_is_edited_or_renamed() {
    let (vault, folder) = (vault(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    write(folder, "garden.md", GARDEN);
    index(&vault, folder);
    vault.forget(&hit(&vault, "newts").id).unwrap();
    write(folder, "garden.md", GARDEN.replace("Newts live", "Six newts live"));
    write(folder, "copy.md", GARDEN.replace("## Pond", "## Water\nA new line.\n"));
    index(&vault, folder);
    assert_eq!(find(&vault, "newts pump"), [""; 0]);
    assert_eq!(first(&vault, "line"), "A new line.");

    let (mut export, moved) = (Vec::new(), crate::support::vault());
    vault.export(&mut export).unwrap();
    moved.import(&export[..]).unwrap();
    assert_eq!(index(&moved, folder), [0, 0, 0]);
}

#[test]
fn only_the_owners_text_files_are_read_however_they_were_saved() {
    let (vault, folder, outside) = (vault(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    write(folder, "WINDOWS.MD", format!("\u{feff}{}", GARDEN.replace('\n', "\r\n")));
    write(folder, "deep/long.txt", "A sentence about moss. ".repeat(200));
    for skipped in [".hidden/a.md", "node_modules/a.md", "ignored.md", "a.rs"] {
        write(folder, skipped, "stray");
    }
    write(folder, ".gitignore", "ignored.md");
    write(folder, "binary.md", "stray\0");
    write(outside.path(), "a.md", "stray");
    std::os::unix::fs::symlink(outside.path().join("a.md"), folder.join("link.md")).unwrap();
    assert_eq!(index(&vault, folder), [6, 0, 0]);
    assert_eq!(hit(&vault, "pond").content, "The pump clogs.\n\nNewts live there.");
    assert_eq!(find(&vault, "stray"), [""; 0]);
}

#[test]
fn a_missing_folder_is_an_error_and_loses_nothing() {
    let (vault, folder) = (vault(), tempfile::tempdir().unwrap());
    write(folder.path(), "garden.md", GARDEN);
    index(&vault, folder.path());
    drop(folder);
    assert!(vault.index_collection(&vault.collections().unwrap()[0]).is_err());
    assert_eq!(vault.count().unwrap(), 2);
    assert_eq!(vault.remove_collection("notes").unwrap().removed, 2);
}

#[test]
fn what_the_owner_did_to_a_section_outlasts_renaming_moving_and_absence() {
    let (vault, folder) = (vault(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    write(folder, "garden.md", GARDEN);
    index(&vault, folder);
    vault.pin(&hit(&vault, "pond").id, true).unwrap();
    vault.archive(&hit(&vault, "roses").id).unwrap();
    let holds = |step: &str| {
        index(&vault, folder);
        assert!(hit(&vault, "newts").pinned && find(&vault, "prune").is_empty(), "{step}");
    };
    write(folder, "garden.md", GARDEN.replace("## Pond", "## Water").replace("clogs", "clogs often"));
    holds("a new heading and new words");
    fs::rename(folder.join("garden.md"), folder.join("yard.md")).unwrap();
    holds("a new name");
    fs::rename(folder.join("yard.md"), folder.join("yard.away")).unwrap();
    assert_eq!(index(&vault, folder), [0, 0, 2]);
    fs::rename(folder.join("yard.away"), folder.join("yard.md")).unwrap();
    holds("a while on another branch");

    vault.edit(&hit(&vault, "newts").id, "Newts and frogs live there.").unwrap();
    write(folder, "yard.md", fs::read_to_string(folder.join("yard.md")).unwrap() + "## Shed\nLeaks.\n");
    holds("a change elsewhere in the file");
    assert_eq!(first(&vault, "frogs"), "Newts and frogs live there.");
}

#[test]
fn all_that_a_file_says_of_its_note_is_found() {
    let (vault, folder) = (vault(), tempfile::tempdir().unwrap());
    let matter = "---\ntags: [plumbing]\naliases: [geyser]\nowner: {name: Ravi}\ndomain: household\n---\n";
    write(folder.path(), "winter-checklist.md", format!("{matter}# Boiler\nBleed it.\n# Call the sweep\n"));
    write(folder.path(), "card.md", "---\ndescription: Dentist in Lund\n---\n");
    index(&vault, folder.path());
    for query in ["plumbing", "geyser", "Ravi", "household", "winter checklist"] {
        assert!(find(&vault, query).contains(&"Bleed it.".into()), "{query}");
    }
    assert_eq!(hit(&vault, "geyser").extra["owner"]["name"], "Ravi");
    assert_eq!([first(&vault, "sweep"), first(&vault, "dentist")], ["Call the sweep", "description: Dentist in Lund"]);
}

#[test]
fn the_note_whose_title_is_the_question_comes_first() {
    let (vault, folder) = (vault(), tempfile::tempdir().unwrap());
    write(
        folder.path(),
        "a.md",
        format!("# Why readings have gaps\n{}", "The radio sleeps when its battery is cold. ".repeat(9)),
    );
    for name in ["Charts", "Export", "Alerts"] {
        write(
            folder.path(),
            &format!("{name}.md"),
            format!("# {name}\n{name} skip gaps in readings, as readings have gaps."),
        );
    }
    index(&vault, folder.path());
    assert!(first(&vault, "Why do the readings have gaps?").starts_with("The radio"));
}
