//! What is decided without a model.

use pagu_evidence::{CitationStatus::*, Given};

use crate::support::{check, keep, keeping, report, states};

const LIGHTHOUSE: &str = "The tower has 219 steps.";

/// Each case is a source, a sentence that it bears out, and one that it does not.
#[test]
fn a_figure_counts_only_with_its_unit_sign_and_subject_and_a_sentence_only_in_its_sense() {
    let cases = [
        ("## 10. Speed\n\nWAL is 3 times faster.", "WAL is 3 times faster", "WAL is 10 times faster"),
        ("WAL is 2% slower.", "WAL is 2 percent slower", "WAL is 2 times slower"),
        (
            "WAL came in version 3.7.0. It has 9 modes and 2 files.",
            "WAL came in version 3.7.0",
            "WAL came in version 3.9.2",
        ),
        ("The timeout is 0 for the second through fifth tries.", "The timeout is 0", "The timeout is 5 seconds"),
        ("The night fell to −4 °C.", "The night fell to -4 °C", "The night fell to 4 °C"),
        ("The bridge opened on 3 May 1931.", "The bridge opened on 3 May 1931", "The bridge opened on 3 June 1931"),
        ("该市人口为4.5亿。", "该市人口为4.5亿", "该市人口为4.5万"),
        ("The farm has 20 MW.", "The farm has 20 megawatts", "The farm has 20 GW"),
        (
            "Die Stadt hat 3,2 Millionen Einwohner.",
            "Die Stadt hat 3.200.000 Einwohner",
            "Die Stadt hat 32 Millionen Einwohner",
        ),
        ("WAL does not work over a network.", "WAL doesn't work over a network", "WAL works over a network"),
        ("WAL does not work over a network.", "“WAL does not work”", "“work over a network”"),
        ("The trip was 1.6 m long.", "“The trip was 1.6 m long”", "“The trip was 16 m long”"),
        ("Logging is on by default.", "Logging is on by default", "Logging is off by default"),
        ("Logging is off by default.", "Logging is off by default", "Logging is on by default"),
        ("Crabs eat young snails.", "Crabs eat snails", "Snails eat crabs"),
        ("The drug may cure colds.", "The drug may cure colds", "The drug cures colds"),
        ("Reed described MVCC.", "Reed described MVCC", "Hermit crabs invented MVCC"),
        ("North quay is 14 m deep. South quay is 9 m deep.", "South quay is 9 m deep", "North quay is 9 m deep"),
        ("~~The limit is 5 MB.~~ The limit is 9 MB.", "The limit is 9 MB", "The limit is 5 MB"),
    ];
    for (source, right, wrong) in cases {
        let status = |claim| states(&check(source, &format!("{claim} (https://site/a).")))[0];
        assert_eq!(status(right), Verified, "{right}");
        assert_ne!(status(wrong), Verified, "{wrong}");
    }
}

#[test]
fn a_cell_is_judged_with_its_row_and_column() {
    let source = "| Quay | Depth | Calls |\n|---|---|---|\n| North | 14 | 612 |\n| South | 9 | 905 |";
    let table = |rows: &str| check(source, &format!("| Quay | Depth | Calls | Source |\n|-|-|-|-|\n{rows}"));
    let right = table("| North | 14 | 612 | https://site/a |\n| South | 9 [a](https://site/a) | 905 | |");
    assert_eq!((states(&right), right.claims, right.verified), (vec![Verified; 2], 4, 3));
    assert_eq!(right.uncited[0].sentence, "South, Calls: 905");
    let swapped = table("| North | 612 | 14 | https://site/a |\n| South | 14 | 905 | https://site/a |");
    assert_eq!((states(&swapped).contains(&Verified), swapped.verified), (false, 1));
}

#[test]
fn every_common_way_of_citing_is_followed() {
    let marks = ["【2】", "【2†source】", " [1-2]", "²", "^2", "^(1,2)", " [Source 2]", " [2, p. 4]", " [2]"];
    for (mark, heading) in marks.into_iter().zip(["Sources", "Quellen", "参考文献"].into_iter().cycle()) {
        let list = format!("## {heading}\n\n1. https://site/b\n2. https://site/a\n");
        for (steps, status) in [(219, Verified), (500, Misquoted)] {
            let verdict = check(LIGHTHOUSE, &format!("The tower has {steps} steps{mark}.\n\n{list}"));
            let cited = verdict.citations.iter().find(|it| it.line == 1 && it.url.ends_with("/a"));
            assert_eq!(cited.map(|it| it.status), Some(status), "{mark} under {heading}");
        }
    }
    assert_eq!(
        states(&check("The lake covers 5 km².", "The lake covers 5 km² [1].\n\n[1]: https://site/a")),
        [Verified]
    );
}

#[test]
fn facts_without_a_source_are_listed_and_counted_but_opinion_and_framing_are_not() {
    let text = "# The tower\n\nThis memo looks at the tower. It was built in 1802. The tower has 219 steps \
                (https://site/a). Its lamp is the brightest on the coast. I think that it is worth a visit. \
                You should go early.\n\nIs it open in winter?\n\nFurther reading:\n\n- https://site/a";
    let verdict = check(LIGHTHOUSE, text);
    let uncited: Vec<_> = verdict.uncited.iter().map(|it| (it.line, &*it.sentence)).collect();
    assert_eq!(uncited, [(3, "It was built in 1802."), (3, "Its lamp is the brightest on the coast.")]);
    assert_eq!(verdict.uncited[0].column, "This memo looks at the tower. It was built in 1802.".len());
    assert_eq!((&*verdict.summary(), verdict.is_sound()), ("1 of 3 claims verified; 2 uncited", false));
}

#[test]
fn a_source_that_is_only_listed_is_not_green() {
    let verdict = check(LIGHTHOUSE, "## Sources\n\n- https://site/a");
    assert_eq!((states(&verdict), verdict.faults().count(), verdict.is_sound()), (vec![Unconfirmed], 0, false));
}

#[test]
fn a_sum_a_translation_and_the_owners_figure_are_not_blamed() {
    let source = "The delay is three times the interval, which is 200 ms. Of 100 slots, 3 slots are reserved.";
    let status = |claim: &str| states(&check(source, &format!("{claim} (https://site/a).")))[0];
    assert_eq!(status("So the delay is 600 ms"), Unconfirmed);
    assert_eq!(status("So the delay is 700 ms"), Misquoted);
    assert_eq!(check(source, "That leaves 97 slots (https://site/a).").citations[0].found, ["97 (100 − 3 = 97)"]);
    let german = check("Die Stadt hat 3,2 Millionen Einwohner.", "The city has 3.2 million people (https://site/a).");
    assert_eq!(states(&german), [Unconfirmed]);

    let text = "We have 40 writers. We have 90 readers. The 100 slots cover our 40 writers (https://site/a).";
    let given = Given { said: vec!["We have 40 writers. Do we have 90 readers?".into()], ..Given::default() };
    let verdict = keeping(&[("/a", source)]).check_with(&report(text), &given).unwrap();
    assert_eq!((states(&verdict), verdict.verified, verdict.uncited.len()), (vec![Unconfirmed], 1, 1));
    assert_eq!(states(&check(source, text)), [Misquoted]);
}

#[test]
fn what_a_source_no_longer_says_is_outdated() {
    let evidence = keeping(&[("/a", LIGHTHOUSE)]);
    keep(&evidence, "/a", "The tower has 220 steps.");
    let text = [219, 220, 221].map(|steps| format!("The tower has {steps} steps (https://site/a).\n")).concat();
    let verdict = evidence.check(&report(&text), &[]).unwrap();
    assert_eq!((states(&verdict), verdict.verified), (vec![Outdated, Verified, Misquoted], 1));
    let old = &verdict.citations[0];
    assert_eq!([&old.passages[0].text, &old.nearest.as_ref().unwrap().text], [LIGHTHOUSE, "The tower has 220 steps."]);
}

#[test]
fn a_gap_in_a_quotation_may_not_hide_a_denial() {
    let page = "The ferry does not always sail on Sundays, whatever the weather.";
    let quoted = |words: &str| states(&check(page, &format!("“{words}” (https://site/a).")))[0] == Verified;
    assert!(quoted("The ferry does not … sail on Sundays") && !quoted("The ferry does … sail on Sundays"));
}

#[test]
fn a_fact_that_is_led_in_as_advice_or_framing_still_needs_a_source() {
    let text = "You should note that the pier has 500 lamps.\nThis report shows that the pier opened in 1850.\n\
        Consider that the pier burned down twice.\nWe judge it the better choice.\nIt is long (Source 1).\n\n\
        ## Sources\n\n1. https://site/a";
    let verdict = check("It is long.", text);
    assert_eq!(Vec::from_iter(verdict.uncited.iter().map(|it| it.line)), [1, 2, 3]);
}

#[test]
fn each_wrong_item_under_one_citation_is_named() {
    let text = "The harbour has these (https://site/a):\n\n- The pier has 500 lamps.\n- The quay has 70 cranes.";
    let listing = check("The pier has 50 lamps. The quay has 7 cranes.", text).listing();
    assert!(listing.contains("500 lamps") && listing.contains("70 cranes"), "{listing}");
}

#[test]
fn a_quotation_may_hold_code_and_signs() {
    let page =
        "Its period is 2**19937-1. Read it so:\n\n```python3\nimport tides\n```\n\nSo \"-2000\" means 2000*1024 bytes.";
    for quote in ["Its period is 2\\*\\*19937-1", "Read it so: import tides", "So -2000 means 2000\\*1024 bytes"] {
        assert_eq!(states(&check(page, &format!("“{quote}” (https://site/a)."))), [Verified], "{quote}");
    }
}

#[test]
fn an_address_or_an_index_in_a_quotation_is_the_sources_word_and_no_citation() {
    let words = "Tables are at https://tides.example/all every day, and heap[2] or grid[1, 2] is the next tide";
    let judged = |text: &str| {
        let verdict = check(&format!("{words}."), &format!("{text}\n\n## Sources\n\n1. https://site/a"));
        Vec::from_iter(verdict.citations.iter().map(|it| (it.url.clone(), it.status, it.line)))
    };
    let once = |status| [("https://site/a".to_owned(), status, 1)];
    for form in ["“Q” [1].", "It says \"Q.\" (https://site/a)", "> Q. [[1]](https://site/a)"] {
        assert_eq!(judged(&form.replace('Q', words)), once(Verified), "{form}");
        assert_eq!(judged(&form.replace('Q', &words.replace("tides.", "tricks."))), once(Misquoted), "{form}");
    }
    let opening = "“Tables are at https://tides.example/all every day”";
    assert_eq!(judged(&format!("According to [the port](https://site/a), {opening}.")), once(Verified));
    for inside in ["“is the next tide [1].”", "“is the next tide https://site/a”"] {
        assert_eq!(judged(inside), once(Verified), "{inside}");
    }
}

#[test]
fn the_nearest_passage_is_the_one_with_the_right_figure() {
    let page = "Storage under a roof costs 62 euros a metre. Owners may visit on Saturdays only.";
    let verdict = check(page, &format!("> {} (https://site/a)", page.replace("62", "52")));
    assert!(verdict.citations[0].nearest.as_ref().unwrap().text.contains("62 euros"), "{}", verdict.listing());
}

#[test]
fn a_description_is_read_with_the_signature_above_it_and_a_condition_asserts_nothing() {
    let page =
        "> result(timeout=None)\n\n> Waits up to 30 seconds.\n\n> exception(timeout=None)\n\n> Waits up to 5 seconds.";
    let report = "result(timeout=None) waits up to 30 seconds (https://site/a).\n\n\
        We recommend threads only if a benchmark shows that your jobs scale across cores.";
    let verdict = check(page, report);
    assert_eq!((states(&verdict), verdict.uncited.len()), (vec![Verified], 0), "{}", verdict.listing());
}
