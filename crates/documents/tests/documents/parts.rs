use pagu_documents::{Document, Part};

use crate::support::*;

async fn manual() -> Document {
    let filler =
        "<p>This sentence is here so that the section takes up some room, as the sections of manuals do.</p>".repeat(9);
    let section = |number| {
        format!(
            "<a name=s{number}></a><h2>Setting {number}</h2>{filler}<h3>Default of {number}</h3><p>It is {number}0 fathoms."
        )
    };
    let rare =
        "<h2>Vacuuming</h2><dl><dt id=auto>auto_vacuum<dd>Pages that are freed are truncated at every commit.</dl>";
    page(format!("<nav>Moorings</nav><h1>Manual</h1>{}{rare}", (1..=40).map(section).collect::<String>())).await
}

#[tokio::test]
async fn a_long_document_opens_with_its_outline_and_can_be_read_to_the_end() {
    let document = manual().await;
    let opening = document.show(&Part::default(), 3_000);
    assert!(
        opening.text.starts_with("# Manual\n\nOutline:\n- Manual\n  - Setting 1\n  - Setting 2\n"),
        "{}",
        opening.text
    );
    let (mut offset, mut read) = (0, String::new());
    loop {
        let view = document.show(&Part { offset, ..Part::default() }, 3_000);
        assert!(view.text.chars().count() <= 3_000);
        read.extend(view.passages.iter().map(|passage| passage.text));
        offset += view.passages.len();
        if !view.notes.iter().any(|note| note.contains(&format!("offset {offset}"))) {
            break;
        }
    }
    assert_eq!(read.replace('\n', ""), document.main_text().replace('\n', ""));
}

#[tokio::test]
async fn one_request_reaches_a_paragraph() {
    let document = manual().await;
    let found = document.show(&Part { find: Some("when is a freed page truncated?"), ..Part::default() }, 3_000);
    assert_eq!(found.passages[0].section, ["Manual", "Vacuuming"]);
    has(
        &found.text,
        &format!("[{}] Manual > Vacuuming\n## Vacuuming\n\nauto_vacuum\n\nPages that", found.passages[0].id),
    );

    let section = |name| document.show(&Part { section: Some(name), ..Part::default() }, 3_000).text;
    for name in ["#s7", "setting 7", "## Setting 7"] {
        assert!(section(name).starts_with("## Setting 7\n") && section(name).ends_with("It is 70 fathoms."), "{name}");
    }
    assert_eq!(section("#auto"), "auto_vacuum\n\nPages that are freed are truncated at every commit.");
    has(&section(&found.passages[0].id), "every commit");
    has(&section("around the main text"), "Moorings");
    has(&document.show(&Part { find: Some("moorings"), ..Part::default() }, 3_000).text, "Moorings");

    let missed = document.show(&Part { find: Some("albatross"), ..Part::default() }, 3_000);
    assert!(
        missed.passages.is_empty()
            && missed.text.starts_with("Outline:")
            && missed.notes == ["No passage has those words."]
    );
}

#[test]
fn words_are_found_in_any_script_and_form() {
    let document = Document::markdown("# A\n\nCafé CO₂\n\n# B\n\n寄居蟹排队换壳\n\n# C\n\nanchored boats");
    for (words, section) in [("cafe", "A"), ("co2", "A"), ("换壳", "B"), ("Anchors", "C")] {
        assert_eq!(document.show(&Part { find: Some(words), ..Part::default() }, 999).passages[0].section, [section]);
    }
}

#[tokio::test]
async fn a_row_is_shown_under_its_header() {
    let rows: String = (0..2_000).map(|number| format!("port{number},{number}\n")).collect();
    let document = document("a.csv", format!("Port,Boats\n{rows}")).await;
    for part in [Part { find: Some("port1500"), ..Part::default() }, Part { offset: 9, ..Part::default() }] {
        has(&document.show(&part, 3_000).text, "| Port | Boats |\n|---|---|\n| port");
    }
}

#[test]
fn a_passage_keeps_its_id_when_others_change() {
    let ids =
        |text: &str| Document::markdown(text).passages().into_iter().map(|passage| passage.id).collect::<Vec<_>>();
    let (before, after) = (ids("# A\n\none\n\n# B\n\ntwo\n\n# B\n\ntwo"), ids("# New\n\n# A\n\nchanged\n\n# B\n\ntwo"));
    assert!(before[1] == after[2] && before[0] != after[1] && before[1] != before[2], "{before:?} {after:?}");
    assert_eq!(Document::markdown("```\n# a comment\n```\n# A").headings().len(), 1);
    assert_eq!(Document::plain("# a comment").headings().len(), 0);
}
