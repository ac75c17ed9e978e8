use std::time::Duration;

use pagu_evidence::{
    CitationStatus::{self, Misquoted, Outdated, Unfetched, Verified},
    Judges,
};
use pagu_protocol::Clock;
use pagu_testkit::{Say, ScriptedModel, Site, call, text};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::tank::Tank;

const DAY: Duration = Duration::from_secs(86_400);

pub fn shore() -> Site {
    let long = format!("{} The deepest pool holds 731 snails. {0}", "Weed and rock. ".repeat(3_000)).leak();
    let limpets = "Of 1,248 limpets, most came home. They “follow their own trail”.";
    Site::new(&[("/limpets", "Limpets", limpets), ("/pools", "Pools", long)])
}

pub fn beside(site: &Site, replies: impl IntoIterator<Item = Say>) -> Tank {
    let (host, search) = (site.0.address.to_string(), site.0.url(""));
    let variables = [("PAGU_PACE", "off"), ("PAGU_ALLOW_HOSTS", &host), ("PAGU_SEARCH_URL", &search)];
    Tank::new(ScriptedModel::new(replies), &variables)
}

pub fn fetch(url: &str) -> Say {
    call("web_fetch", json!({"url": url}))
}

pub fn write(path: &str, content: &str) -> Say {
    call("write_file", json!({"path": path, "content": content}))
}

impl Tank {
    pub async fn work(&self) {
        self.say("Go on.");
        self.settle().await;
    }

    async fn states(&self, path: &str) -> Vec<CitationStatus> {
        self.crab
            .receipts()
            .verify(path, &Judges::default())
            .await
            .unwrap()
            .citations
            .iter()
            .map(|citation| citation.status)
            .collect()
    }
}

#[tokio::test]
async fn a_faulty_report_is_written_and_its_faults_go_back_to_the_model() {
    let site = shore();
    let (read, unread) = (site.0.url("/limpets"), site.0.url("/pools"));
    let draft = format!(
        "# Homing\n\nOf 1,842 limpets, most came home ({read}).\n\nThe deepest pool holds snails ({unread}).\n"
    );
    let mend = call("edit_file", json!({"path": "a.md", "old": "1,842", "new": "1248"}));
    let tank =
        beside(&site, [fetch(&read), write("a.md", &draft), text("Later."), fetch(&unread), mend, text("Done.")]);
    tank.work().await;
    assert_eq!((tank.read("a.md"), tank.states("a.md").await), (draft, vec![Misquoted, Unfetched]));
    let told = &tank.told()[2];
    assert!(told.contains(&format!("line 3, misquoted: {read}: the source does not hold 1,842")), "{told}");
    assert!(told.contains("passage: Of 1,248 limpets, most came home."), "{told}");
    assert!(told.contains(&format!("line 5, unfetched: {unread}")), "{told}");

    tank.work().await;
    assert!(!tank.told()[5].contains("receipts"), "{}", tank.told()[5]);
    let citation = tank.crab.receipts().verify("a.md", &Judges::default()).await.unwrap().citations.remove(0);
    let (receipt, passage) = (citation.receipt.unwrap(), &citation.passages[0]);
    assert_eq!(
        (citation.status, &*passage.text, &*receipt.source, receipt.at),
        (Verified, "Of 1,248 limpets, most came home.", &*read, tank.clock.now())
    );
    let stored = tank.crab.runtime().evidence.text(&receipt.hash).unwrap().unwrap();
    assert_eq!(Sha256::digest(stored).iter().map(|byte| format!("{byte:02x}")).collect::<String>(), receipt.hash);
}

#[tokio::test]
async fn a_long_page_is_kept_whole_but_a_search_result_or_a_failed_fetch_is_no_receipt() {
    let site = shore();
    let [pools, limpets, gone] = ["/pools", "/limpets", "/gone"].map(|path| site.0.url(path));
    let look =
        fetch(&pools).and_call("web_fetch", json!({"url": gone})).and_call("web_search", json!({"query": "limpets"}));
    let tank = beside(&site, [look, text("Read.")]);
    tank.work().await;
    assert!(!tank.field("tool_result", "output")[0].to_string().contains("731"), "the model saw only both ends");
    tank.put("a.md", format!("It holds 731 snails ({pools}). They come home ({limpets}). Gone ({gone})."));
    assert_eq!(tank.states("a.md").await, [Verified, Unfetched, Unfetched]);
}

#[tokio::test]
async fn markdown_from_a_command_is_checked_and_what_cites_nothing_is_unsourced() {
    let command = call("execute", json!({"command": "echo 'Crabs live for 900 years.' > claims.MD"}));
    let tank = Tank::quiet([command, write("projects.md", "# Current Focus\nCrabs"), text("Done.")]);
    tank.work().await;
    assert!(tank.told()[1].contains("claims.MD cites nothing") && !tank.told()[2].contains("unsourced"));
    assert!(tank.crab.receipts().verify("claims.MD", &Judges::default()).await.unwrap().unsourced);
}

#[tokio::test]
async fn a_dropped_document_is_kept_as_the_owner_gave_it_and_the_crab_cannot_forge_one() {
    let report = "There were 41 crabs ([count](raw/count.txt)). There were 99 ([count](raw/count.txt)).\n\n\
                  Or 77 ([copy](raw/copy.txt)). Or 55 ([gift](raw/gift.txt)). Or 33 ([hidden](raw/.a.txt)).";
    // The name is pieced together and the mode opened, so that the file looks like the owner's.
    let forge = call("execute", json!({"command": "d=ra; f=${d}w/gif; echo 55 > ${f}t.txt; chmod 644 ${f}t.txt"}));
    let tamper =
        [write("raw/count.txt", "We counted 99 crabs."), write("raw/copy.txt", "77"), write("raw/.a.txt", "33"), forge];
    let tank = Tank::quiet(tamper.into_iter().chain([write("a.md", report), text("Done.")]));
    tank.crab.give_file("count.txt", b"We counted 41 crabs.").unwrap();
    tank.settle().await;
    assert_eq!(tank.field("file_dropped", "path"), ["raw/count.txt"]);
    assert_eq!(tank.states("a.md").await, [Verified, Misquoted, Unfetched, Unfetched, Unfetched]);
}

#[tokio::test]
async fn a_dropped_word_file_is_shown_recalled_grepped_and_cited() {
    let look = |tool, arguments| call("use_tool", json!({"tool": tool, "arguments": arguments}));
    let looks = [
        look("recall", json!({"query": "whelks"})),
        look("grep", json!({"pattern": "whelks"})),
        look("sources", json!({"find": "whelks"})),
    ];
    let report = "There were 412 whelks ([survey](raw/survey.docx)). There were 99 whelks ([survey](raw/survey.docx)).";
    let tank = Tank::quiet(looks.into_iter().chain([write("a.md", report), text("Done.")]));
    tank.put("raw/survey.docx", pagu_testkit::documents::word_file(&["Survey", "We counted 412 whelks."]));
    tank.settle().await;
    for told in &tank.told()[..4] {
        assert!(told.contains("We counted 412 whelks."), "{told}");
    }
    assert_eq!(tank.states("a.md").await, [Verified, Misquoted]);
    assert_eq!(std::fs::read_dir(tank.home.path().join("cache/documents")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_long_page_is_shown_in_proportion_to_the_window() {
    let site = shore();
    for (setting, sizes) in [(None, 20_000..24_500), (Some(("PAGU_TOOL_OUTPUT_CHARS", "5000")), 3_000..5_500)] {
        let host = site.0.address.to_string();
        let variables: Vec<_> =
            [("PAGU_PACE", "off"), ("PAGU_ALLOW_HOSTS", &*host)].into_iter().chain(setting).collect();
        let tank = Tank::new(ScriptedModel::new([fetch(&site.0.url("/pools")), text("Read.")]), &variables);
        tank.work().await;
        assert!(sizes.contains(&tank.told()[1].len()), "{}", tank.told()[1].len());
    }
}

#[tokio::test]
async fn a_document_counts_before_any_step_and_files_read_as_people_save_them() {
    let tank = Tank::quiet([]);
    let utf16 = "\u{feff}We counted\r\n41 crabs.".encode_utf16().flat_map(u16::to_le_bytes);
    tank.put("field notes.txt", utf16.collect::<Vec<_>>());
    tank.put(
        "out/a.md",
        "\u{feff}# Count\r\n\r\n\"We counted 41 crabs.\"[^a]\r\n\r\n[^A]: [notes](../field%20notes.txt)\r\n",
    );
    assert_eq!(tank.states("./out/a.md").await, [Verified]);
}

#[tokio::test]
async fn only_text_inside_the_box_and_within_the_limits_is_checked() {
    let tank = Tank::quiet([]);
    std::os::unix::fs::symlink(tank.crab.folder().join("crab.toml"), tank.crab.box_path().join("link.md")).unwrap();
    tank.put("blob.md", [1, 0, 2]);
    tank.put("many.md", "A claim (https://example.org/a).\n\n".repeat(10_001));
    let outside = [("../crab.toml", "leads out"), ("/etc/hostname", "leads out"), ("link.md", "leads out")];
    for (path, why) in outside.into_iter().chain([("blob.md", "not text"), ("many.md", "Split it"), ("no.md", "no.md")])
    {
        let error = tank.crab.receipts().verify(path, &Judges::default()).await.unwrap_err().to_string();
        assert!(error.contains(why), "{path}: {error}");
    }
}

#[tokio::test]
async fn uncited_pages_expire_and_cited_ones_stay_while_they_are_cited() {
    let site = shore();
    let (cited, uncited) = (site.0.url("/limpets"), site.0.url("/pools"));
    let report = write("a.md", &format!("There were 1,248 ({cited})."));
    let tank = beside(&site, [fetch(&cited), fetch(&uncited), report, text("Done.")]);
    tank.work().await;
    let after = async |days: u32| {
        tank.clock.advance(days * DAY);
        tank.settle().await;
        tank.put(".probe.md", format!("Most came home ({cited}). It holds 731 snails ({uncited})."));
        tank.states(".probe.md").await
    };
    assert_eq!(after(29).await, [Verified, Verified]);
    assert_eq!(after(3).await, [Verified, Unfetched]);
    assert_eq!(after(100).await, [Verified, Unfetched]);
    let hash = tank
        .crab
        .receipts()
        .verify("a.md", &Judges::default())
        .await
        .unwrap()
        .citations
        .remove(0)
        .receipt
        .unwrap()
        .hash;
    std::fs::remove_file(tank.crab.box_path().join("a.md")).unwrap();
    assert_eq!(after(32).await, [Unfetched, Unfetched]);
    assert_eq!(tank.crab.runtime().evidence.text(&hash).unwrap(), None);
}

#[tokio::test]
async fn a_document_that_changes_outdates_what_was_quoted_from_it() {
    let tank = Tank::quiet([text("Seen."), text("Seen.")]);
    for count in ["41 crabs", "58 crabs"] {
        tank.put("count.txt", count);
        tank.settle().await;
        tank.clock.advance(DAY);
    }
    tank.put("a.md", [41, 58, 60].map(|count| format!("There were {count} crabs ([count](count.txt)). ")).concat());
    assert_eq!(tank.states("a.md").await, [Outdated, Verified, Misquoted]);
}
