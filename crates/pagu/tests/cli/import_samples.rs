//! `pagu import`, on larger samples that are not part of this repository: `PAGU_TEST_FIXTURES`, or `../shared/fixtures`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pagu_testkit::TestHome;
use serde_json::{Value, json};

use crate::{
    import::{counts, each, exported, found, import, shown},
    support::pagu,
};

/// A home with the sample imported twice, and the first report.
fn imported(sample: &str) -> Option<(TestHome, Value, PathBuf)> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/fixtures");
    let source = std::env::var_os("PAGU_TEST_FIXTURES").map_or(beside, PathBuf::from).join(sample);
    pagu_testkit::available(&format!("{}, or PAGU_TEST_FIXTURES", source.display()), source.is_dir()).then_some(())?;
    let home = TestHome::default().set("TZ", "Europe/Lisbon");
    let (first, again) = (import(&home, &source), import(&home, &source));
    assert_eq!((&again["crab"], &counts(&again)[..4]), (&first["crab"], &[0; 4][..]));
    Some((home, first, source))
}

#[test]
fn hermitclaw() {
    let Some((home, report, _)) = imported("hermitclaw/coral_box") else { return };
    assert_eq!((&report["crab"], counts(&report)), (&json!("coral"), [25, 9, 0, 0, 0]));
    let mut memories = exported(&home, &["--crab", "coral"]);
    memories.retain(|memory| memory["collection"].is_null());
    assert_eq!(memories.iter().map(|memory| memory["importance"].as_u64().unwrap()).sum::<u64>(), 153);
    let cited = memories.iter().map(|memory| memory["sources"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(cited.filter(|count| *count > 0)), [9, 9, 9, 15, 15]);
    assert_eq!(found(&home, &["--crab", "coral"], "潮だまり")[0]["id"], "m_0016");
}

#[test]
fn clawmem() {
    let Some((home, report, _)) = imported("clawmem") else { return };
    assert_eq!((counts(&report), &report["also"]["archived"]), ([21, 0, 0, 0, 2], &json!(1)));
    let backup = &found(&home, &[], "How long do we keep the nightly snapshots?")[0];
    assert!(backup["path"] == "backup.md" && backup["content"].as_str().unwrap().contains("30 days"), "{backup}");
    assert_eq!(
        found(&home, &[], "Why were the north pier readings dated in the future?")[0]["path"],
        "incidents/clock-skew.md"
    );
    assert_eq!(found(&home, &[], "walrus zeppelin marmalade"), json!([]));
    let all = exported(&home, &[]);
    let with = |field: &str| all.iter().find(|memory| !memory[field].is_null()).unwrap()["path"].clone();
    assert_eq!([with("pinned"), with("snoozed_until")], ["decisions/storage.md", "ideas/public-map.md"]);
    assert!(all.iter().any(|memory| memory["path"] == "sites/Île du Phare.md"));
}

#[test]
fn hermit() {
    let Some((home, report, _)) = imported("hermit") else { return };
    assert_eq!(
        (counts(&report), &report["also"]),
        ([1, 9, 3, 0, 0], &json!({"costs": 8, "proposals": 2, "sessions": 3}))
    );
    assert_eq!(each(&shown(&home, &["proposal"]), "state"), ["proposed", "accepted"]);
    let days = shown(&home, &["cost", "--by", "day", "--days", "36500"]);
    assert_eq!(each(&days, "day"), ["2026-08-10", "2026-08-11", "2026-08-12", "2026-08-13"]);
    let all = &shown(&home, &["cost", "--by", "crab", "--days", "36500"])[0];
    assert!(all["tokens"] == 1_309_600 && (all["usd"].as_f64().unwrap() - 1.2779).abs() < 1e-6, "{all}");
    pagu(&home, &["import", "--confirm", "greenhouse"]).ok();
    assert_eq!(each(&shown(&home, &["cron"]), "state"), ["active", "active", "paused"]);
    let heartbeat = shown(&home, &["heartbeat"]);
    assert_eq!([&heartbeat["every"], &heartbeat["active_hours"]], ["2h", "07:00-21:00 Europe/Lisbon"]);
    assert_eq!(heartbeat["items"].as_array().unwrap().len(), 3);
}

#[test]
fn shadowclaw() {
    let Some((home, report, source)) = imported("shadowclaw") else { return };
    assert_eq!((counts(&report), &report["also"]), ([18, 0, 3, 2, 0], &json!({"core": 3, "webhooks": 2})));
    assert!(pagu(&home, &["memory", "core", "--crab", "shadowclaw"]).ok().contains("Zürich"));
    assert_eq!(pagu(&home, &["workflow", "run", "double", "2+3"]).ok().trim(), "10");
    assert_eq!(pagu(&home, &["cron", "run", "math"]).ok().trim(), "2");
    let older = import(&home, &source.join("v3.2"));
    assert_eq!((&older["crab"], counts(&older)), (&json!("shadowclaw-2"), [4, 0, 2, 0, 0]));

    for (folder, expected) in [("", counts(&report)), ("v3.2", counts(&older))] {
        let alone = TestHome::default();
        fs::copy(source.join(folder).join("shadowclaw_data/shadowsoul.md"), alone.project().join("shadowsoul.md"))
            .unwrap();
        assert_eq!(counts(&import(&alone, &alone.project())), expected);
    }
}

#[test]
fn openclaw() {
    let Some((home, report, _)) = imported("openclaw") else { return };
    assert_eq!((&report["crab"], counts(&report)), (&json!("trellis"), [10, 9, 3, 1, 0]));
    let first = |question| found(&home, &["--crab", "trellis"], question)[0]["path"].clone();
    assert_eq!(first("Where do we keep the spare fuse for the heater?"), "MEMORY.md");
    assert_eq!(first("Why did the roof vent get stuck?"), "memory/2026-03-14.md");
    pagu(&home, &["import", "--confirm", "trellis"]).ok();
    assert_eq!(each(&shown(&home, &["cron"]), "state"), ["active", "paused", "active"]);
}
