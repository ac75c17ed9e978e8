//! `pagu research` and `pagu export`.

use std::{
    fs,
    process::Stdio,
    sync::{Arc, Mutex, mpsc},
};

use pagu_testkit::{ChatServer, Say, Site, TestHome, available, call, text};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{command, pagu};

pub const QUESTION: &str = "How far do limpets roam?";
const ROAM: &str = "Limpets roam up to 42 centimetres from their scar on each tide.";
const LIVE: &str = "Limpets live for 16 years on bare rock.";

pub fn shore() -> TestHome {
    TestHome::with_site(Site::new(&[
        ("/roam", "Roaming", ROAM),
        ("/copy", "Roaming, reprinted", ROAM),
        ("/age", "Lifespan", LIVE),
        ("/tea", "Tea", "Green tea is steamed soon after picking."),
    ]))
}

fn prompt(request: &Value) -> &str {
    request["messages"].as_array().unwrap().iter().find(|it| it["role"] == "user").unwrap()["content"].as_str().unwrap()
}

/// The mark of the passage that holds these words.
fn mark(request: &Value, words: &str) -> String {
    mark_in(prompt(request), words)
}

fn mark_in(passages: &str, words: &str) -> String {
    let before = passages.split_once(words).unwrap_or_else(|| panic!("{words} in {passages}")).0;
    format!("[p{}]", before.rsplit_once("[p").unwrap().1.split_once(']').unwrap().0)
}

fn plan(parts: &[(&str, &str)], follows: Option<u32>) -> Say {
    let part =
        |(heading, query): &(&str, &str)| json!({"heading": heading, "needs": [{"ask": query, "queries": [query]}]});
    let unknowns = [json!({"question": "Which shore?", "assumption": "We assume a rocky shore."})];
    let parts: Vec<_> = parts.iter().map(part).collect();
    let labels = json!({"assumptions": "前提", "not_found": "不明", "sources": "出典元", "unconfirmed": "未確認", "nothing": "なし"});
    text(
        &json!({"title": "Limpets", "labels": labels, "parts": parts, "unknowns": unknowns, "follows": follows})
            .to_string(),
    )
}

/// Plans two sections, and writes only what it is shown.
pub fn honest(request: &Value) -> Say {
    let cited =
        |sentence: &str| text(&format!("{} {}.", sentence.trim_end_matches('.'), mark(request, &sentence[..20])));
    match prompt(request) {
        asked if asked.starts_with("Plan the") => {
            plan(&[("Range", "limpets roam"), ("Age", "limpets live years")], None)
        }
        asked if asked.contains("section \"Range\"") => cited(ROAM),
        asked if asked.contains("section \"Age\"") => cited(LIVE),
        _ => text("**We recommend looking near the scar.**"),
    }
}

fn count(server: &ChatServer, words: &str) -> usize {
    server.requests().iter().filter(|request| prompt(request).contains(words)).count()
}

fn research(home: &TestHome, arguments: &[&str]) -> (Value, String) {
    let ran = pagu(home, &[&["research", "--json"], arguments].concat());
    let outcome = ran.json();
    ran.ok();
    let report = fs::read_to_string(outcome["path"].as_str().unwrap()).unwrap();
    (outcome, report)
}

#[test]
fn no_escape_code_reaches_the_report() {
    let server = ChatServer::answering(|request| match prompt(request) {
        asked if asked.starts_with("Plan the") => plan(&[("Range\u{1b}]52;c;eA==\u{7}\u{9b}", "limpets roam")], None),
        asked if asked.contains("section \"Range") => {
            text(&format!("{} {}.", ROAM.trim_end_matches('.'), mark(request, ROAM)))
        }
        _ => text("**We recommend \u{1b}[2Jlooking near the scar.**"),
    });
    let (_, report) = research(&shore().with_model(&server), &[QUESTION]);
    assert!(report.contains("## Range") && !report.contains(['\u{1b}', '\u{7}', '\u{9b}']), "{report:?}");
}

#[test]
fn what_is_missing_is_looked_up_and_slips_are_mended_or_removed() {
    let server = ChatServer::answering(|request| match prompt(request) {
        asked if asked.starts_with("Plan the") => plan(&[("Range", "roam centimetres")], None),
        asked if asked.contains("Your draft:") => {
            let slips = "Limpets roam up to 24 centimetres [p1]. Limpets roam 900 kilometres [p1]. Limpets sing [p77]. Limpets were first described in 1758.";
            let lure = "\n\n![Chart](https://elsewhere.example/secret)";
            text(&format!(
                "{slips} Limpets live for 16 years {}. {lure}\nMISSING: What do they eat? | diet",
                mark(request, LIVE)
            ))
        }
        asked if asked.contains("section \"Range\"") => {
            assert_eq!((asked.matches(ROAM).count(), asked.contains("steamed")), (1, false), "{asked}");
            text("Limpets roam [p1].\nMISSING: How long do they live? | live years")
        }
        asked if asked.contains("could not confirm") => {
            let number = asked.lines().find(|line| line.contains("24 centimetres")).unwrap().split(':').next().unwrap();
            text(&format!("{number}: {} [p1].", ROAM.trim_end_matches('.')))
        }
        _ => text("**We recommend looking near the scar.**"),
    });
    let home = shore().with_model(&server);
    let (outcome, report) = research(&home, &[QUESTION]);
    assert!(report.starts_with("# Limpets\n\n**We recommend looking near the scar.**"), "{report}");
    for kept in [
        "42 centimetres",
        "16 years",
        "We assume a rocky shore.",
        "in 1758 *(未確認)*.",
        "- What do they eat?",
        "/age#:~:text=Limpets%20live",
    ] {
        assert!(report.contains(kept), "{kept} in {report}");
    }
    for gone in ["24 cent", "900 kilo", "sing", "elsewhere", "[p1]", "MISSING"] {
        assert!(!report.contains(gone), "{gone} in {report}");
    }
    assert_eq!((&outcome["status"], &outcome["removed"]), (&json!("done"), &json!(2)));
    let verdict = pagu(&home, &["verify", "limpets.md", "--json"]).json();
    assert_eq!(
        verdict["citations"].as_array().unwrap().iter().map(|it| &it["status"]).collect::<Vec<_>>(),
        ["verified"; 2]
    );
}

#[test]
fn a_total_stays_and_a_needless_citation_costs_only_itself() {
    let server = ChatServer::answering(|request| match prompt(request) {
        asked if asked.starts_with("Plan the") => plan(&[("Cost", "storage euros, hull metres")], None),
        asked if asked.contains("section \"Cost\"") => {
            let (price, hull) = (mark(request, "Storage costs"), mark(request, "The hull is"));
            let facts = format!(
                "Storage costs 62 euros a metre, plus 180 euros {price}. The hull is 9 metres long {price}{hull}."
            );
            text(&format!("{facts} So the storage comes to 738 euros."))
        }
        _ => text("We recommend paying."),
    });
    let home = TestHome::default().with_model(&server);
    fs::write(home.project().join("price.txt"), "Storage costs 62 euros a metre, plus 180 euros.").unwrap();
    fs::write(home.project().join("hull.txt"), "The hull is 9 metres long.").unwrap();
    let (outcome, report) = research(&home, &["What does storage cost?", "--from", "."]);
    assert!(
        report.contains("738 euros") && report.contains("9 metres long [[2]]") && outcome["removed"] == 0,
        "{report}"
    );
}

#[test]
fn a_recorded_run_gives_the_same_report() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded");
    let run: Value = serde_json::from_slice(&fs::read(format!("{folder}/storage.json")).unwrap()).unwrap();
    let (mut replies, mut shown) = (run["replies"].as_array().unwrap().clone().into_iter(), String::new());
    let server = ChatServer::answering(move |request| {
        shown += prompt(request).split("Your draft:").next().unwrap();
        let reply = replies.next().unwrap();
        let pieces = reply.as_str().unwrap().split(['«', '»']).enumerate();
        let passages: String = shown
            .split("\n[p")
            .skip(1)
            .map(|it| format!("[p{}", Vec::from_iter(it.lines().take(2)).concat()))
            .collect();
        text(
            &pieces
                .map(|(at, piece)| if at % 2 == 1 { mark_in(&passages, piece) } else { piece.into() })
                .collect::<String>(),
        )
    });
    let home = TestHome::default().with_model(&server);
    let (outcome, report) =
        research(&home, &[run["question"].as_str().unwrap(), "--from", &format!("{folder}/papers")]);
    assert_eq!(outcome["status"], "done");
    assert!(outcome["answer"].as_str().unwrap().contains("North Quay"), "{outcome}");
    for (fact, file) in [("6.4 tonnes", "survey.md"), ("6 tonnes", "offer-mill.md"), ("62 euros", "offer-north.md")] {
        let mut citations = outcome["verdict"]["citations"].as_array().unwrap().iter();
        let is_it = |it: &Value| it["sentence"].to_string().contains(fact) && it["url"].to_string().contains(file);
        assert!(citations.any(|it| is_it(it) && it["status"] != "misquoted"), "{fact} in {report}");
    }
}

#[test]
fn without_a_model_it_quotes_or_says_that_nothing_was_found() {
    let home = shore();
    let (_, report) = research(&home, &[QUESTION]);
    assert_eq!(report.matches(&format!("> {ROAM} [[1]](")).count(), 1, "{report}");
    assert!(!report.contains("steamed"));
    research(&home, &[QUESTION]);
    assert_eq!(fs::read_dir(home.project()).unwrap().count(), 1);
    let (outcome, report) = research(&home, &["Who painted the Sistine ceiling?"]);
    assert!(report.contains("Nothing was found") && outcome["verdict"]["citations"] == json!([]), "{report}");
    assert!(pagu(&home, &["research", "?"]).failed().contains("no question"));
    assert!(pagu(&home, &["research", QUESTION, "--out", "a.xyz"]).failed().contains(".docx"));
    assert!(pagu(&home, &["research", QUESTION, "--from", "gone"]).failed().contains("gone"));
}

#[test]
fn what_a_report_says_that_it_lacks_is_no_claim() {
    let home = shore();
    for (question, lacks) in [
        (QUESTION, None),
        ("How far do limpets roam in Cornwall?", Some("any source: Cornwall\n")),
        ("limpets roam and the price of 40 tonnes of coal at Newcastle docks in 1912", Some("Newcastle")),
        ("We buy 40 tonnes of coal a year. It comes from Newcastle by sea. Is that dear?", Some("Newcastle")),
    ] {
        let (outcome, report) = research(&home, &[question, "--out", "r.md"]);
        let listed = report.split_once("## What could not be found").map(|(_, list)| list);
        assert!(lacks.map_or(listed.is_none(), |words| listed.is_some_and(|it| it.contains(words))), "{report}");
        assert_eq!(outcome["verdict"]["uncited"], json!([]), "{report}");
        assert_eq!(pagu(&home, &["verify", "r.md", "--json"]).json()["uncited"], json!([]), "{report}");
    }
}

#[test]
fn a_quotation_stands_under_a_heading_of_its_own_source_which_is_not_repeated() {
    let home = shore();
    let files = [
        (
            "a.md",
            "# Cornwall\n\n## Introduction\n\nLimpets roam far over granite.\n\n## Notes\n\nFew limpets roam far by day.",
        ),
        ("b.md", "# Devon\n\n## Night walks\n\nSome limpets roam far across mussel beds, however distant those lie."),
    ];
    files.iter().for_each(|(name, text)| fs::write(home.project().join(name), text).unwrap());
    let (_, report) = research(&home, &[QUESTION, "--from", "a.md", "--from", "b.md"]);
    let heading_of = |words: &str| {
        let before = report.split_once(&format!("> {words}")).unwrap_or_else(|| panic!("{words} in {report}")).0;
        before.lines().rev().find_map(|line| line.strip_prefix("### "))
    };
    let headings = ["Limpets roam far", "Few limpets", "Some limpets"].map(heading_of);
    assert_eq!(headings, ["Cornwall", "Cornwall", "Night walks"].map(Some), "{report}");
    assert_eq!(report.matches("### Cornwall").count(), 1, "{report}");
}

#[test]
fn a_brief_stays_within_900_words_and_replaces_no_file() {
    let home = TestHome::default();
    let page = |n: usize| {
        format!("# Day {n}\n\n{}", format!("Limpets roam near pool {n} with *whelks* and [gulls]. ").repeat(20))
    };
    (0..30).for_each(|n| fs::write(home.project().join(format!("day {n}.md")), page(n)).unwrap());
    fs::write(home.project().join("how-far-do-limpets-roam.md"), "Mine.").unwrap();
    let (outcome, report) = research(&home, &[QUESTION, "--from", "."]);
    assert!((400..=900).contains(&report.split_whitespace().count()), "{report}");
    assert!(
        outcome["verdict"]["citations"].as_array().unwrap().iter().all(|it| it["status"] == "verified"),
        "{outcome}"
    );
    assert_eq!(fs::read_to_string(home.project().join("how-far-do-limpets-roam.md")).unwrap(), "Mine.");
}

#[test]
fn a_small_models_sentence_stands_only_if_its_passage_bears_it_out() {
    for (said, stands) in
        [("Limpets roam up to 42 centimetres from their scar", true), ("Limpets roam up to 7 centimetres", false)]
    {
        let server = ChatServer::answering(move |_| text(&format!("{said}. I hope that helps!")));
        let (_, report) = research(&shore().with_model(&server).set("PAGU_SMALL_MODEL", "true"), &[QUESTION]);
        assert_eq!(report.contains(&format!("\n{said} [[1]]")), stands, "{report}");
        assert!(report.contains(&format!("> {ROAM}")) && !report.contains("hope") && server.requests().len() == 1);
    }
}

#[test]
fn after_a_stop_there_is_a_report_and_after_a_kill_nothing_is_paid_twice() {
    for signal in [Signal::INT, Signal::KILL] {
        let ((reached, waiting), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let released = Arc::new(Mutex::new(released));
        let server = ChatServer::answering(move |request| {
            if prompt(request).contains("section \"Age\"") && reached.send(()).is_ok() {
                let _ = released.lock().unwrap().recv();
            }
            honest(request)
        });
        let home = shore().with_model(&server);
        let mut child = command(&home, &["research", QUESTION, "-q"]).stdout(Stdio::null()).spawn().unwrap();
        waiting.recv().unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        if child.wait().unwrap().success() {
            let report = fs::read_to_string(home.project().join("limpets.md")).unwrap();
            assert!(report.contains("was stopped") && report.contains(&format!("> {LIVE}")), "{report}");
        } else {
            assert_eq!(signal, Signal::KILL);
        }
        drop((waiting, release));
        let (outcome, report) = research(&home, &[QUESTION]);
        assert!(outcome["path"].as_str().unwrap().ends_with("/limpets.md") && !report.contains("> "), "{report}");
        assert_eq!(["Plan the", "section \"Range\"", "section \"Age\""].map(|words| count(&server, words)), [1, 1, 2]);
    }
}

#[test]
fn the_cost_is_named_first_and_at_the_cap_the_rest_is_quoted() {
    let server = ChatServer::answering(|request| honest(request).using(800, 500));
    let home = shore().with_model(&server).set("PAGU_PRICE_INPUT", "10").set("PAGU_PRICE_OUTPUT", "100");
    let ran = pagu(&home, &["research", QUESTION, "--max-usd", "0.15", "--json"]);
    assert!(ran.stderr.lines().next().unwrap().contains("expect $"), "{}", ran.stderr);
    let outcome = ran.json();
    assert!(outcome["status"] == "budget" && outcome["usage"]["usd"].as_f64().unwrap() <= 0.15, "{outcome}");
    assert!(
        ["budget ran out", "42 centimetres", "16 years"].iter().all(|it| outcome["report"].to_string().contains(it))
    );
    ran.ok();
}

#[test]
fn a_reply_that_the_output_limit_cuts_is_continued() {
    let server = ChatServer::answering(|request| match request.to_string() {
        all if all.contains("cut you off") => text("We recommend patience."),
        all if all.contains("Write the opening") => text("We recommend a torch. We recomm").cut_off(),
        _ => honest(request),
    });
    let (outcome, _) = research(&shore().with_model(&server), &[QUESTION]);
    assert_eq!(outcome["answer"], "We recommend a torch. We recommend patience.");
}

#[test]
fn a_follow_up_finds_its_report_and_revises_it_unless_the_owner_has() {
    let server = ChatServer::answering(|request| match prompt(request) {
        asked if asked.contains("1. Limpets. Sections: Range") => plan(&[("Age", "limpets live years")], Some(1)),
        asked if asked.starts_with("Plan the") => plan(&[("Range", "limpets roam")], None),
        _ => honest(request),
    });
    let home = shore().with_model(&server);
    let (first, _) = research(&home, &[QUESTION]);
    let (second, report) = research(&home, &["And how old do they get?"]);
    assert!(
        first["path"] == second["path"] && report.contains("42 centimetres") && report.contains("16 years"),
        "{report}"
    );
    assert_eq!(count(&server, "section \"Range\""), 1);

    fs::write(home.project().join("limpets.md"), "My own edits.").unwrap();
    let (third, _) = research(&home, &["Are you sure?", "--follow", "limpets.md"]);
    assert!(third["path"].as_str().unwrap().ends_with("limpets-2.md"), "{third}");
    assert_eq!(fs::read_to_string(home.project().join("limpets.md")).unwrap(), "My own edits.");
}

#[test]
fn a_run_hands_a_question_to_research() {
    let server = ChatServer::answering(|request| match request["messages"].as_array().unwrap().last().unwrap() {
        _ if !request["tools"].is_array() => honest(request),
        last if last["role"] == "tool" => text(last["content"].as_str().unwrap()),
        _ => call("research", json!({"question": QUESTION})),
    });
    let home = shore().with_model(&server);
    assert!(pagu(&home, &["run", "find out"]).ok().contains("looking near the scar"));
    assert!(fs::read_to_string(home.project().join("research/limpets.md")).unwrap().contains("16 years"));
}

#[test]
fn every_format_carries_the_passages() {
    let server = ChatServer::answering(honest);
    let home = shore().with_model(&server);
    research(&home, &[QUESTION]);
    let path = home.project().join("limpets.md");
    let added = format!("Limpets live 61 years [here]({}). <script>x</script>\n\n## 出典元", home.site().0.url("/age"));
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("## 出典元", &added)).unwrap();
    let export = |name: &str| {
        pagu(&home, &["export", "limpets.md", "--out", name]).ok();
        String::from_utf8_lossy(&fs::read(home.project().join(name)).unwrap()).into_owned()
    };
    let page = export("a.html");
    assert!(
        page.contains("class=\"mark verified\" popovertarget=note-1") && page.contains("<aside popover id=note-1>")
    );
    assert!(page.contains("mark misquoted") && page.contains("on bare rock") && !page.contains("<script"), "{page}");
    assert_eq!(page.matches(">Sources<").count(), 1);
    assert_eq!(export("a.docx").matches("<w:footnoteReference ").count(), 3);
    assert!(pagu(&home, &["read", "a.docx"]).ok().contains("Lifespan, read 20"));
    let again = pagu(&home, &["verify", "a.docx", "--json"]).json();
    let statuses = Vec::from_iter(again["citations"].as_array().unwrap().iter().map(|it| &it["status"]));
    assert_eq!(statuses[..3], ["verified", "verified", "misquoted"], "{again}");
    assert!(export("a.md").contains("(misquoted)") && export("a.bib").contains("title = {{Lifespan}}"));
    assert!(pagu(&home, &["export", "limpets.md", "--out", "limpets.md"]).failed().contains("itself"));
    let has_browser = std::process::Command::new("chromium").arg("--version").output().is_ok();
    if available("Chromium", has_browser) {
        assert!(export("a.pdf").starts_with("%PDF") && pagu(&home, &["read", "a.pdf"]).ok().contains("bare rock"));
    }
}

#[test]
fn an_export_is_judged_as_its_report_is() {
    let long = "Each limpet grinds a \"home scar\" into the rock, which its shell then fits so closely that no water \
                escapes at low tide. A limpet that is moved finds its way back there, even after several days away. \
                The deepest of them measured 1,250 micrometres, on a sheltered ledge of unusually soft limestone.";
    let listed = "The depths are at http://127.0.0.1:9/depths for everybody, and scars[1] is the deepest of them.";
    let scars = format!("{long} {listed} They are listed in shore.csv, and at http://127.0.0.1:9/scars too.").leak();
    let pages = [("/roam", "Roaming", ROAM), ("/age", "Lifespan", LIVE), ("/scar", "Scars", &*scars)];
    let home = TestHome::with_site(Site::new(&pages));
    let [roam, age, scar] = pages.map(|(path, ..)| home.site().0.url(path));
    let sound = format!("{ROAM} [[1]]({roam}) {LIVE} [[2]]({age}) [[1]]({roam})\n\n> {long} [[3]]({scar})\n\n");
    let coded =
        listed.replace("http://127.0.0.1:9/depths", "`http://127.0.0.1:9/depths`").replace("scars[1]", "`scars[1]`");
    let sound = format!("{sound}> {coded} [[3]]({scar})\n\n");
    let faulty = format!("- Limpets live for 61 years on bare rock [[2]]({age}).\n- Limpets sing at night.\n");
    let table = format!(
        "| Limpets | Range | Age |\n|---|---|---|\n| Adults | {ROAM} [[1]]({roam}) | {LIVE} [[2]]({age}) |\n\
         | Young | They roam as far as 9 metres from their scar on each of the tides [[1]]({roam}) | Nobody has counted their years |\n\n"
    );
    let report = format!("# Limpets\n\n{}{table}{faulty}", format!("### scar_depth\n\n{sound}").repeat(12));
    fs::write(home.project().join("r.md"), report).unwrap();
    let judged = |file: &str| {
        let verdict = pagu(&home, &["verify", file, "--fetch", "--json"]).json();
        let citations = verdict["citations"].as_array().unwrap().iter();
        let faults =
            citations.filter(|it| it["status"] != "verified").map(|it| (it["url"].clone(), it["status"].clone()));
        let uncited = verdict["uncited"].as_array().unwrap().iter().map(|it| it["sentence"].clone());
        (Vec::from_iter(faults), Vec::from_iter(uncited), verdict["verified"].as_u64().unwrap())
    };
    let (faults, uncited, verified) = judged("r.md");
    assert_eq!((&faults.last().unwrap().1, uncited.len(), verified >= 36), (&json!("misquoted"), 2, true));
    let has_browser = std::process::Command::new("chromium").arg("--version").output().is_ok();
    for file in ["a.md", "a.html", "a.docx"].into_iter().chain(available("Chromium", has_browser).then_some("a.pdf")) {
        pagu(&home, &["export", "r.md", "--out", file]).ok();
        let again = judged(file);
        assert_eq!((&again.0, &again.1), (&faults, &uncited), "{file}");
        // Word's footnotes quote the passages, and each such quotation is checked too.
        assert!(again.2 == verified || file == "a.docx" && again.2 > verified, "{file}: {}", again.2);
    }
}

#[test]
fn a_printed_row_whose_every_cell_wraps_is_read_as_one() {
    if !available("Chromium", std::process::Command::new("chromium").arg("--version").output().is_ok()) {
        return;
    }
    let row = |name: &str| format!("| {name} | {ROAM} | {LIVE} No weed grows over their shells there. |\n");
    let rows = row("Adult limpets of the upper rocky shore in winter")
        + &row("Young limpets found on the sheltered ledges of North Devon and South Wales");
    let home = shore();
    fs::write(home.project().join("r.md"), format!("| Limpets | Range | Age |\n|---|---|---|\n{rows}")).unwrap();
    pagu(&home, &["export", "r.md", "--out", "a.pdf"]).ok();
    let read = pagu(&home, &["read", "a.pdf"]).ok().to_owned();
    assert!(read.contains(&rows), "{read}");
}

#[test]
fn a_sentence_that_runs_over_a_page_is_one_claim() {
    let home = shore();
    let end = format!("years on bare rock {}", home.site().0.url("/age"));
    let pages = ["Limpets live for 61", &end].map(|text| format!("BT /F 10 Tf 50 700 Td ({text}) Tj ET"));
    fs::write(home.project().join("a.pdf"), pagu_testkit::documents::pdf(&[&pages[0], &pages[1]])).unwrap();
    let verdict = pagu(&home, &["verify", "a.pdf", "--fetch", "--json"]).json();
    let citation = &verdict["citations"][0];
    assert_eq!(
        (&verdict["claims"], &citation["status"], &citation["line"]),
        (&json!(1), &json!("misquoted"), &json!(7))
    );
}

#[test]
fn the_owners_files_are_quoted_in_an_export_only_with_their_say() {
    let home = shore();
    fs::create_dir(home.user().join("diary")).unwrap();
    fs::write(home.user().join("diary/may.txt"), "Our limpets roam as far as the secret cove.").unwrap();
    let notes = "# My secret year\n\nIn June the limpets roam far by night.\n\n## The secret plan\n\nHow far will limpets roam once we fence the bay? Ten yards.";
    fs::write(home.user().join("diary/june.md"), notes).unwrap();
    let (_, report) =
        research(&home, &[QUESTION, "--from", home.user().join("diary").to_str().unwrap(), "--out", "out/r.md"]);
    let private = ["secret cove", "### My secret year", "### The secret plan"];
    assert!(private.iter().all(|words| report.contains(words)) && !report.contains("42"), "{report}");
    for name in ["r.html", "r.docx", "r.md", "r.bib"] {
        pagu(&home, &["export", "out/r.md", "--out", name]).ok();
        let file = String::from_utf8_lossy(&fs::read(home.project().join(name)).unwrap()).into_owned();
        assert!(file.contains("may.txt") && !file.contains("secret") && !file.contains("diary"), "{file}");
    }
    let (outcome, _) = research(&home, &["How long do limpets live?", "--follow", "out/r.md"]);
    assert_eq!(outcome["sources_read"], 2, "a follow-up stays off the web too");
    pagu(&home, &["export", "out/r.md", "--out", "r.html", "--quote-private"]).ok();
    assert!(fs::read_to_string(home.project().join("r.html")).unwrap().contains("secret cove"));
}

#[test]
fn a_report_named_beside_pagus_home_is_whole_and_can_be_checked_exported_and_followed_up() {
    let home = shore();
    // As the user's home folder does.
    let user = home.path().parent().unwrap().to_owned();
    let at_home = |arguments: &[&str]| {
        let output = command(&home, arguments).current_dir(&user).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let read = |name: &str| fs::read_to_string(user.join(name)).unwrap();
    fs::create_dir(user.join("pagu-reports")).unwrap();
    for (name, text) in [("a.txt", ROAM), ("b.txt", LIVE), ("r.md", "To be replaced."), ("pagu-reports/r.md", "Mine.")]
    {
        fs::write(user.join(name), text).unwrap();
    }
    at_home(&["research", QUESTION, "--from", "a.txt", "--from", "b.txt", "--out", "r.md"]);
    let first = read("r.md");
    assert!(first.contains(ROAM) && read("pagu-reports/r.md") == "Mine.", "{first}");
    at_home(&["verify", "r.md", "--strict"]);
    at_home(&["export", "r.md", "--out", "r.html", "--quote-private"]);
    assert!(read("r.html").contains(ROAM));

    at_home(&["research", "For how many years do they live?", "--follow", "r.md", "--out", "next.md"]);
    assert!(read("next.md").contains(LIVE) && read("r.md") == first, "{}", read("next.md"));
    at_home(&["verify", "next.md", "--strict"]);

    for secret in [user.join(".netrc"), home.path().join("notes.txt")] {
        fs::write(&secret, ROAM).unwrap();
        let refused = pagu(&home, &["research", QUESTION, "--from", secret.to_str().unwrap()]);
        assert!(refused.code == Some(1) && !refused.stdout.contains("42"), "{}", refused.stdout);
    }
}

#[test]
fn with_no_model_a_follow_up_answers_the_new_question_and_word_keeps_its_quotations() {
    let home = shore();
    fs::write(home.project().join("a.txt"), "Our limpets roam as far as the cove. They are home by low water.")
        .unwrap();
    fs::write(home.project().join("b.txt"), "The crane lifts boats of up to 6 tonnes.").unwrap();
    research(&home, &[QUESTION, "--from", "a.txt", "--from", "b.txt", "--out", "r.md"]);
    let (outcome, _) = research(&home, &["How much can the crane lift?", "--follow", "r.md"]);
    assert!(outcome["answer"].as_str().unwrap().contains("6 tonnes"), "{outcome}");
    pagu(&home, &["export", "r.md", "--out", "r.docx", "--quote-private"]).ok();
    assert_eq!(pagu(&home, &["verify", "r.docx", "--json"]).json()["uncited"], json!([]));
    for file in ["withheld.docx", "withheld.html"] {
        pagu(&home, &["export", "r.md", "--out", file]).ok();
        let verdict = pagu(&home, &["verify", file, "--fetch", "--json"]).json();
        assert!(verdict["claims"] == 0 && !verdict.to_string().contains("misquoted"), "{verdict}");
    }
}

#[test]
fn at_a_terminal_the_owner_is_asked_and_the_answer_replaces_the_assumption() {
    let server = ChatServer::answering(honest);
    let home = shore().with_model(&server);
    let Some(mut child) = crate::terminal::on_a_terminal(&home, "research limpets", b"A granite one.\n") else {
        return;
    };
    let _keyboard = child.stdin.take();
    assert!(child.wait().unwrap().success());
    assert_eq!(count(&server, "Asked and answered: Which shore? A granite one."), 3);
    assert!(!fs::read_to_string(home.project().join("limpets.md")).unwrap().contains("We assume"));
}

#[test]
fn the_route_and_the_mcp_tool_give_a_report() {
    let (server, home) = crate::api_support::coral(shore());
    let outcome = server.ask("POST /api/research", json!({"question": QUESTION})).json();
    assert!(outcome["answer"].to_string().contains("42 centimetres") && outcome["status"] == "done", "{outcome}");
    assert_eq!(fs::read_to_string(outcome["path"].as_str().unwrap()).unwrap(), outcome["report"]);
    assert!(server.ask("POST /api/research", json!({"question": " ?"})).refused(400).contains("no question"));

    let asked = |question| pagu(&home, &["mcp", "--call", "research", &json!({"question": question}).to_string()]);
    let report = asked("How long do limpets live?").ok();
    assert!(report.contains("16 years") && report.contains("1 of 1 claim verified"), "{report}");
    let nothing = asked("Why volcanoes?");
    assert!(nothing.code == Some(1) && nothing.stdout.contains("nothing was found"), "{}", nothing.stdout);
}

#[test]
fn a_rule_on_any_tool_whose_work_it_does_holds_for_research() {
    let arguments = json!({"question": QUESTION}).to_string();
    let rules =
        ["web_search", "web_fetch", "read_file", "write_file", "web_*", "research"].map(|it| ("PAGU_BLOCK_TOOLS", it));
    for (setting, value) in rules.into_iter().chain([("PAGU_ASK_TOOLS", "web_fetch"), ("PAGU_DRY_RUN", "on")]) {
        let home = shore().set(setting, value);
        let ran = pagu(&home, &["tool", "research", &arguments]);
        assert!(!home.project().join("research").exists(), "{setting}={value}: {}{}", ran.stdout, ran.stderr);
    }
    let home = shore().set("PAGU_BLOCK_TOOLS", "execute");
    assert!(pagu(&home, &["tool", "research", &arguments]).ok().contains("42 centimetres"));
}

#[test]
fn what_looks_like_a_citation_inside_a_quotation_is_none() {
    let home = shore();
    let page = "# Footnotes\n\nLimpets roam as far as heap[0] says, or [5, 2] (see https://limpets.example/a_b).";
    fs::write(home.project().join("a.md"), format!("# Limpets\n\n#{page}")).unwrap();
    let (outcome, report) = research(&home, &[QUESTION, "--from", "a.md"]);
    let statuses = Vec::from_iter(outcome["verdict"]["citations"].as_array().unwrap().iter().map(|it| &it["status"]));
    assert_eq!(statuses, ["verified"], "{report}");
}
