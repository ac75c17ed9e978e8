use std::fs;

use pagu_testkit::{Site, TestHome, documents::word_file};

use crate::support::pagu;

#[test]
fn files_and_addresses_are_read_whole_or_in_part() {
    let home = TestHome::with_site(Site::new(&[("/tides", "Tides", "The moon pulls the sea.")]));
    assert_eq!(
        pagu(&home, &["read", &home.site().0.url("/tides")]).ok().trim_end(),
        "# Tides\n\nThe moon pulls the sea."
    );

    let page = home.user().join("a #1.html");
    fs::write(&page, "<h1>Manual</h1><h2>Ebb</h2><p>At six.<h2 id=up>Flow</h2><p>At noon.").unwrap();
    let name = page.to_str().unwrap();
    assert_eq!(pagu(&home, &["read", &format!("{name}#up")]).ok().trim_end(), "## Flow\n\nAt noon.");
    let found = pagu(&home, &["read", name, "--find", "six", "--json"]).json();
    assert_eq!((&found["title"], &found["passages"][0]["section"][1]), (&"Manual".into(), &"Ebb".into()));
    assert!(pagu(&home, &["read", name, "--find", "gull"]).failed().contains("No passage"));
    assert!(pagu(&home, &["read", name, "--section", "Slack"]).failed().contains("- Ebb"));
    assert!(pagu(&home, &["read", "notes.md"]).failed().contains("no such file"));
}

#[test]
fn a_collection_holds_documents() {
    let home = TestHome::default();
    let folder = home.user().join("papers");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("survey.docx"), word_file(&["We counted 412 whelks."])).unwrap();
    pagu(&home, &["memory", "collection", "add", folder.to_str().unwrap()]).ok();
    assert_eq!(pagu(&home, &["memory", "search", "whelks", "--json"]).json()[0]["content"], "We counted 412 whelks.");
}
