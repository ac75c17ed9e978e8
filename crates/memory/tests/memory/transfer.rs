use pagu_memory::{NewMemory, Source, Vault};

use crate::support::*;

fn export(vault: &Vault) -> String {
    let mut bytes = Vec::new();
    vault.export(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn an_export_imports_to_the_same_vault_and_only_once() {
    let vault = holding(&["The rent is 900", "The rent is 950", "twice\n\"quoted\" 話", "twice\n\"quoted\" 話"]);
    let cited = add(&vault, "cited");
    let label = |text: &str| Some(text.to_string());
    let full = NewMemory {
        kind: "decision".into(),
        source: Source::Host("hermes".into()),
        importance: 9,
        sources: vec![cited.clone()],
        session: label("s"),
        author: label("a"),
        project: label("p"),
        path: label("https://example.org"),
        title: label("t"),
        .."full".into()
    };
    let id = vault.add(full).unwrap().id;
    vault.pin(&id, true).and(vault.mark_used(&id)).and(vault.archive(&cited)).unwrap();
    vault.snooze(&id, "2030-01-01T00:00:00Z".parse().unwrap()).unwrap();
    vault.set_core("owner", "likes tea", Source::Thought).unwrap();
    vault.import(&br#"{"content": "foreign", "tags": ["x"], "source": "slack"}"#[..]).unwrap();

    let (exported, copy) = (export(&vault), crate::support::vault());
    assert_eq!(copy.import(exported.as_bytes()).unwrap().added, 7);
    assert_eq!(export(&copy), exported);
    assert_eq!((copy.get(&id).unwrap(), copy.core().unwrap()), (vault.get(&id).unwrap(), vault.core().unwrap()));
    assert!(exported.contains(r#""extra":{"tags":["x"],"source":"slack"}"#), "{exported}");
    assert_eq!(copy.import(exported.as_bytes()).unwrap().known, 7);
}

#[test]
fn a_bad_line_costs_only_itself() {
    let lines = [
        r#"{"id": 7, "content": "seven", "timestamp": "2024-02-03", "importance": "8", "author": null}"#,
        "",
        r#"{"content": "torn"#,
        r#"{"text": "misnamed"}"#,
        r#"{"content": "when", "timestamp": "soon"}"#,
        r#"{"id": "7", "content": "a different seven"}"#,
        r#"{"content": "last", "timestamp": 1700000000}"#,
    ];
    let text = lines.join("\r\n");
    let utf16: Vec<_> = [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{text}").into_bytes(), utf16, lines.join("\r").into_bytes()] {
        let vault = vault();
        let imported = vault.import(&saved[..]).unwrap();
        assert_eq!((imported.added, imported.skipped.iter().map(|line| line.0).collect()), (2, vec![3, 4, 5, 6]));
        let seven = vault.get("7").unwrap().unwrap();
        assert_eq!(
            (&*seven.content, seven.importance, &*seven.timestamp.to_string()),
            ("seven", 8, "2024-02-03T00:00:00Z")
        );
    }
}
