use pagu_memory::{NewMemory, Query, Source};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::support::*;

#[test]
fn any_script_and_any_punctuation_is_found_without_a_model() {
    let notes = [
        ("牙医", "下周三去牙医那里复诊"),
        ("図書館", "駅前の図書館で本を返す"),
        ("build-server", "The club's build-server runs v2.4"),
        ("猫", "我的猫不吃鱼"),
        ("도서관", "내일 도서관에서 만나요"),
        ("ห้องสมุด", "พรุ่งนี้ไปห้องสมุดกัน"),
        ("किताब", "मेरी किताब मेज़ पर है"),
        ("Где лежат ключи?", "Запасной ключ лежит под ковриком"),
        ("cafe zurich", "Das Café in Zürich öffnet um acht"),
        ("Fahrrad", "Der Fahrradschlüssel hängt im Flur"),
        ("C++", "The engine is written in C++"),
        ("C#", "The launcher is written in C#"),
        ("ｗｉｆｉ", "The wifi drops in the attic"),
        ("What did we buy?", "We bought a kayak"),
    ];
    let vault = holding(&notes.map(|note| note.1));
    add(&vault, "The other server runs v24, and 4 of its 2 fans");
    for (query, note) in notes.into_iter().chain(["club's", "v2.4"].map(|query| (query, notes[2].1))) {
        assert_eq!(first(&vault, query), note, "{query}");
    }
    for query in ["\"", "", "*", "AND", "NEAR(", "' OR 1=1 --"] {
        assert_eq!(find(&vault, query), [""; 0], "{query}");
    }
}

#[test]
fn an_identifier_is_found_whole_respelled_or_by_its_parts() {
    let notes = ["loadXMLSchema leaks a handle", "loadXMLFile is slow", "E_DISK_77 is harmless", "E_DISK_78 is fatal"];
    let vault = holding(&notes);
    for (query, at) in [("loadXMLSchema", 0), ("load_xml_schema", 0), ("xml file", 1), ("eDisk77", 2), ("E_DISK_78", 3)]
    {
        assert_eq!(first(&vault, query), notes[at], "{query}");
    }
}

#[test]
fn an_irrelevant_prompt_recalls_nothing() {
    let vault = holding(&["The boiler is serviced every autumn", "Write the tax return before May", "Tea is good"]);
    let unasked = |text: &str| find(&vault, Query { unasked: true, ..text.into() });
    for prompt in ["What is the capital of Mongolia?", "how are you today?", "Write a sonnet about lonely lighthouses"]
    {
        assert_eq!(unasked(prompt), [""; 0], "{prompt}");
    }
    assert_eq!(find(&vault, "What is the capital of Mongolia?"), [""; 0]);
    assert_eq!(unasked("When is the boiler serviced?"), ["The boiler is serviced every autumn"]);
}

#[test]
fn relevance_leads_and_the_rest_only_breaks_ties() {
    let vault = vault();
    vault.add(NewMemory { importance: 1, ..on("2020-01-01", "Otters hold hands while sleeping") }).unwrap();
    let loud = vault.add(NewMemory { importance: 10, ..said("Sleeping late is pleasant") }).unwrap().id;
    vault.pin(&loud, true).unwrap();
    assert!(first(&vault, "why do otters hold hands sleeping").starts_with("Otters"));

    let wins = |better: NewMemory, then: &dyn Fn(&pagu_memory::Vault, &str)| {
        let vault = crate::support::vault();
        let id = vault.add(NewMemory { content: "heron one".into(), ..better }).unwrap().id;
        vault.add(on("2026-01-01", "heron two")).unwrap();
        then(&vault, &id);
        find(&vault, Query { project: Some("pond".into()), .."heron".into() })[0] == "heron one"
    };
    let plain = || on("2026-01-01", "");
    assert!(!wins(plain(), &|_, _| {}));
    assert!(wins(on("2026-06-01", ""), &|_, _| {}));
    assert!(wins(NewMemory { importance: 8, ..plain() }, &|_, _| {}));
    assert!(wins(NewMemory { kind: "preference".into(), ..on("2025-01-01", "") }, &|_, _| {}));
    assert!(wins(NewMemory { project: Some("pond".into()), ..plain() }, &|_, _| {}));
    assert!(wins(plain(), &|vault, id| vault.pin(id, true).unwrap()));
    assert!(wins(plain(), &|vault, id| vault.mark_used(id).unwrap()));
}

#[test]
fn a_date_in_the_question_picks_the_memory_from_then() {
    let vault = vault();
    let days = ["2025-11-20", "2026-03-08", "2026-05-02", "2026-06-09", "2026-06-14", "2026-06-16", "2026-06-17"];
    for (day, dish) in days.iter().zip(["pie", "stew", "soup", "dal", "risotto", "noodles", "salad"]) {
        vault.add(on(day, &format!("Cooked {dish}"))).unwrap();
    }
    let asked = [
        ("on 8 March 2026", "stew"),
        ("on March 8th", "stew"),
        ("on 2026-03-08", "stew"),
        ("2026年3月8日", "stew"),
        ("am 8. März", "stew"),
        ("in May", "soup"),
        ("in November", "pie"),
        ("in 2025", "pie"),
        ("yesterday", "noodles"),
        ("three days ago", "risotto"),
        ("last Tuesday", "noodles"),
        ("last month", "soup"),
    ];
    for (when, dish) in asked {
        assert_eq!(first(&vault, &format!("What did I cook {when}?")), format!("Cooked {dish}"), "{when}");
    }
    assert_eq!(first(&vault, "What happened yesterday?"), "Cooked noodles");
}

#[test]
fn a_conversation_gives_the_named_persons_answer() {
    let vault = vault();
    let turns = [
        ("one", "Host", "Which instrument did you pick up?"),
        ("one", "Guest", "The cello, in the end."),
        ("two", "Host", "My favourite fruit is quince."),
        ("two", "Guest", "Fine."),
        ("three", "Guest", "My favourite fruit is mango."),
    ];
    for (session, author, text) in turns {
        vault.add(NewMemory { session: Some(session.into()), author: Some(author.into()), ..said(text) }).unwrap();
    }
    assert_eq!(first(&vault, "Which instrument does Guest play?"), turns[1].2);
    assert_eq!(first(&vault, "What is Host's favourite fruit?"), turns[2].2);
    assert_eq!(
        find(&vault, "Guest")[..3].iter().filter(|text| turns.iter().any(|t| t.1 == "Guest" && t.2 == *text)).count(),
        3
    );
}

#[test]
fn the_latest_word_comes_first_unless_the_past_is_asked_for() {
    let vault = vault();
    let (old, new) =
        ("The choir rehearses in the chapel.", "Choir rehearsals moved over to the school gym after the leak.");
    vault.add(on("2026-01-05", old)).unwrap();
    vault.add(on("2026-04-05", new)).unwrap();
    vault
        .add(NewMemory {
            source: Source::Web,
            ..on("2026-05-05", "Rumour has it that choir rehearsals have now moved to a ship at sea.")
        })
        .unwrap();
    assert_eq!(find(&vault, "Where does the choir rehearse now?")[..2], [new, old]);
    assert_eq!(first(&vault, "Where did the choir rehearse originally?"), old);
}

#[test]
fn filters_reach_past_many_better_matches() {
    let vault = vault();
    vault
        .add(NewMemory { kind: "decision".into(), ..on("2025-01-01", "We chose a long and winding name for the kiln") })
        .unwrap();
    (0..300).for_each(|n| drop(add(&vault, &format!("kiln {n}"))));
    assert_eq!(find(&vault, Query { kind: Some("decision".into()), .."kiln".into() }).len(), 1);
    assert_eq!(find(&vault, Query { before: "2026-01-01T00:00:00Z".parse().ok(), .."kiln".into() }).len(), 1);
    assert_eq!(find(&vault, Query { limit: 250, .."kiln".into() }).len(), 250);
}

#[test]
fn similar_and_timeline_show_what_is_around_a_memory() {
    let vault = vault();
    let texts = ["Rye starter needs feeding", "The gutter leaks", "Feeding the rye starter twice helped", "Buy stamps"];
    let ids = texts.map(|text| add(&vault, text));
    assert_eq!(vault.similar(&ids[0], 5).unwrap().iter().map(|hit| &hit.memory.id).collect::<Vec<_>>(), [&ids[2]]);
    assert_eq!(
        vault.timeline(&ids[2], 1, 5).unwrap().into_iter().map(|memory| memory.id).collect::<Vec<_>>(),
        ids[1..]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_can_be_stored_searched_and_forgotten(
        text in r"(\PC{1,6}|[ .:_'’#+-]| is | now |May|last|ago|of|月|年|-9|99999999999|İ|[0-9]{1,4}| ){1,16}x",
    ) {
        let vault = holding(&["an anchor note"]);
        let id = add(&vault, &text);
        let hits = vault.search_words(&text.as_str().into()).unwrap();
        prop_assert!(hits.iter().all(|hit| (0.0..=1.001).contains(&hit.score)));
        vault.forget(&id).unwrap();
        prop_assert_eq!(find(&vault, "anchor"), ["an anchor note"]);
    }
}

#[test]
fn a_glance_reaches_back_by_a_rare_word_and_not_by_a_common_one() {
    let vault = holding(&["A cowrie on the shore", "Shore"]);
    (0..1_000).for_each(|number| drop(add(&vault, &format!("Walk number {number} along the windy shore"))));
    let glance = |text: &str| find(&vault, Query { at_a_glance: true, ..text.into() });
    assert_eq!(glance("shore cowrie")[0], "A cowrie on the shore");
    assert_eq!(first(&vault, "shore"), "Shore");
    assert!(glance("shore").iter().all(|found| found.starts_with("Walk")));
}

#[test]
fn a_name_is_found_however_a_keyboard_spells_it() {
    let spellings = [
        ("Irmak", "ırmak"),
        ("Müller", "Mueller"),
        ("Müller", "Muller"),
        ("Søren", "Soeren"),
        ("Søren", "Soren"),
        ("Łódź", "Lodz"),
        ("İzmir", "izmir"),
        ("Weiß", "WEISS"),
    ];
    for (written, asked) in spellings.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]) {
        let vault = holding(&[&format!("Ring {written} on Friday"), "The blue queue is true"]);
        assert_eq!(find(&vault, asked), [format!("Ring {written} on Friday")], "{asked}");
        vault.forget(&vault.search_words(&asked.into()).unwrap()[0].memory.id).unwrap();
        assert!(find(&vault, written).is_empty());
    }
}

#[test]
fn a_name_in_the_first_hit_leads_to_the_rest_of_the_answer() {
    let vault =
        holding(&["The weather station firmware was written by Oduya Labs.", "Oduya Labs\nIts office is in Kisumu."]);
    for town in ["Graz", "Lund", "Cork", "Brno", "Faro", "Gent"] {
        add(&vault, &format!("The makers of the {town} weather map have a city office."));
    }
    (0..30).for_each(|n| drop(add(&vault, &format!("Parcel {n} arrived"))));
    let found = find(&vault, "In which city is the office of the makers of the weather station firmware?");
    assert!(found[..3].iter().any(|text| text.contains("Kisumu")), "{found:?}");
}

#[test]
fn a_focus_and_a_rewording_each_bring_their_memory_up() {
    let vault =
        holding(&["The invoice timeout is a minute", "The upload timeout is an hour", "The sedan is on level two"]);
    for topic in ["invoice", "upload"] {
        assert!(find(&vault, Query { focus: Some(topic.into()), .."timeout".into() })[0].contains(topic));
    }
    let reworded = Query { rewordings: vec!["sedan".into()], .."Where is the car?".into() };
    let hits =
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(vault.search(&reworded)).unwrap();
    assert_eq!(hits[0].memory.content, "The sedan is on level two");
}

#[test]
fn a_manual_stays_silent_until_a_prompt_is_about_it() {
    let filler = "It works in any file, and you can try it again to fix or change the code. ".repeat(5);
    let vault = holding(&[
        &format!(
            "The debugger\nUse step to go on, next to continue with the next line, and continue to leave. {filler}"
        ),
        &format!(
            "Archives\nA zipfile is opened with a password, and a zipfile lists its members on one page. {filler}"
        ),
    ]);
    let unasked = |text: &str| find(&vault, Query { unasked: true, ..text.into() });
    for prompt in [
        "ok continue with the next step please",
        "try again and fix the file",
        "add a coupon to the checkout page",
        "mach bitte weiter",
    ] {
        assert_eq!(unasked(prompt), [""; 0], "{prompt}");
    }
    assert!(unasked("list the members of a zipfile")[0].starts_with("Archives"));
}
