use std::{fs, path::Path};

use pagu_config::{Config, Sources};
use pagu_crab::Crab;
use pagu_import::{Error, Importer, Webhook, Webhooks};
use pagu_testkit::{TestClock, TestHome, fuzz};

struct Ignored;

impl Webhooks for Ignored {
    fn add_paused(&self, _: &Crab, _: &Webhook) -> pagu_crab::Result<()> {
        Ok(())
    }

    fn resume(&self, _: &Crab, _: &str) -> pagu_crab::Result<()> {
        Ok(())
    }
}

/// ClawMem's vault, with a note for each line of JSON. Damage to the file itself would only test SQLite.
fn write_vault(path: &Path, notes: &[u8]) {
    let columns = "id collection path title hash active pinned tags content_type modified_at archived_at snoozed_until access_count";
    let values = Vec::from_iter(columns.split(' ').map(|column| format!("line ->> '{column}' AS {column}")));
    let db = rusqlite::Connection::open(path).unwrap();
    db.execute_batch("PRAGMA synchronous = OFF; CREATE TABLE lines (line)").unwrap();
    for line in String::from_utf8_lossy(notes).lines() {
        db.execute("INSERT INTO lines SELECT ?1 WHERE json_valid(?1)", [line]).unwrap();
    }
    db.execute(&format!("CREATE TABLE documents AS SELECT {} FROM lines", values.join(", ")), []).unwrap();
    db.execute("CREATE TABLE content AS SELECT line ->> 'hash' AS hash, line ->> 'doc' AS doc FROM lines", []).unwrap();
}

/// With one of its files damaged, a source is refused and leaves no crab, or it gives a crab that opens.
/// Gives how many memories the undamaged source has.
fn import_damaged(files: &[(&str, impl AsRef<[u8]>)]) -> usize {
    let mut memories = None;
    for (case, contents) in fuzz(15, &Vec::from_iter(files.iter().map(|(_, content)| content))).parts().enumerate() {
        let home = TestHome::default();
        for ((name, _), content) in files.iter().zip(contents) {
            let path = home.project().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if name.ends_with(".sqlite") { write_vault(&path, &content) } else { fs::write(path, content).unwrap() }
        }
        let environment = home.variables.iter().cloned().collect();
        let config = Config::load(Sources { environment, ..Sources::default() }).unwrap();
        let clock = TestClock::at("2026-06-17T12:00:00Z");
        match (Importer { config: &config, clock: clock.clone(), webhooks: &Ignored, dry_run: false })
            .import(&home.project())
        {
            Ok(report) => {
                memories.get_or_insert(report.memories);
                let Some(id) = &report.crab else { continue };
                let crab = Crab::open(&config, id, clock.clone()).unwrap();
                crab.jobs().list().and(crab.sessions().list(10)).and(crab.heartbeats().get()).unwrap();
            }
            Err(error) => {
                assert!(case >= files.len() && matches!(error, Error::Refused(_)), "{error:?}");
                assert!(pagu_crab::crab_ids(&config.home).unwrap().is_empty());
            }
        }
    }
    memories.unwrap()
}

#[test]
fn hermitclaw() {
    let identity = format!(
        r#"{{"name":"Whelk","genome":"{}","traits":{{"domains":["fog"],"thinking_styles":["maps"],"temperament":"dry"}},"born":"2026-01-04 09:00:00"}}"#,
        "ab".repeat(32)
    );
    let stream = r#"{"id":"m_0","timestamp":"2026-01-05T10:00:00.25","kind":"thought","content":"Fog.","importance":7,"depth":0}
{"id":"m_1","kind":"reflection","content":"Fog lifts.","importance":3,"depth":1,"references":["m_0"],"embedding":[0.5]}"#;
    let settings = "reflection_threshold: 80\nthinking_pace_seconds: 5\n";
    import_damaged(&[
        ("a_box/identity.json", &*identity),
        ("a_box/memory_stream.jsonl", stream),
        ("config.yaml", settings),
    ]);
}

#[test]
fn hermit() {
    import_damaged(&[
        (
            ".claude-code-hermit/config.json",
            r#"{"agent_name":"Bee","timezone":"Asia/Tokyo","heartbeat":{"every":"3h","active_hours":{"start":"07:00","end":"21:00"}},"budget":{"daily_usd":2.5},"routines":[{"id":"a","schedule":"0 7 * * *","skill":"weigh north","enabled":true}]}"#,
        ),
        (
            ".claude-code-hermit/sessions/S-004-REPORT.md",
            "---\nid: S-004\nstatus: blocked\ndate: 2026-05-02T10:00:00+09:00\nduration: 1h 10m\ncost_usd: 0.25\ntask: Count\n---\n## Lessons\n- Smoke.\n",
        ),
        (
            ".claude-code-hermit/sessions/SHELL.md",
            "- **ID:** S-005\n- **Started:** 2026-05-03 23:50\n## Task\nRequeen\n## Progress Log\n[23:55] Opened\n[00:10] Found\n",
        ),
        (
            ".claude-code-hermit/proposals/PROP-007-a.md",
            "---\nid: PROP-007\ntitle: A\nstatus: proposed\n---\n## Proposed Solution\nBuy.\n",
        ),
        (
            ".claude/cost-log.jsonl",
            r#"{"timestamp":"2026-05-03T10:00:00Z","session_id":"S-005","model":"a","input_tokens":9,"cache_read_tokens":5,"output_tokens":7,"estimated_cost_usd":4}"#,
        ),
    ]);
}

#[test]
fn openclaw() {
    import_damaged(&[
        ("workspace/IDENTITY.md", "- **Name:** Bosun\n"),
        ("workspace/USER.md", "<!-- observed: 2026-01-02 | status: superseded -->\n- Call me\n  Captain.\n"),
        ("openclaw.json", "{agents: {defaults: {heartbeat: {every: '45m'},},},} // mine"),
        (
            "cron/jobs.json",
            r#"{"jobs":[{"id":"a","name":"A","schedule":{"kind":"cron","expr":"0 15 6 * * *","tz":"UTC"},"payload":{"message":"Go."}},{"id":"b","name":"B","schedule":{"kind":"every","everyMs":5400000},"payload":{"message":"Go."}}]}"#,
        ),
    ]);
}

#[test]
fn shadowclaw() {
    let records = [
        (2_u32, "Where?"),
        (3, "Here."),
        (6, r#"{"boat":"Tern"}"#),
        (7, r#"{"name":"a","steps":[{"tool":"math","args":"{args}*3"},{"tool":"file_write","args":"a {result}"}]}"#),
        (8, r#"{"schedule":"@every 2m","tool":"skill_run","args":"a 1","last_run":0}"#),
    ];
    let state = records.iter().fold([*b"BLHS\x01\0\0\0", [0; 8]].concat(), |state, (kind, text)| {
        [&state[..], &kind.to_le_bytes(), &[1; 8], &(text.len() as u64).to_le_bytes(), text.as_bytes(), &[0]].concat()
    });
    import_damaged(&[("shadowclaw.bin", state)]);
    let [_, _, core, skill, job] = records.map(|(_, text)| text);
    let soul = format!(
        "# ShadowSoul\n\n## Core Memory\n```json\n{core}\n```\n\n## Skills\n- {skill}\n\n## Cron Jobs\n- {job}\n\n\
         ## Conversation Log\n### User\nWhere?\n\n### Assistant\nHere.\n"
    );
    import_damaged(&[("shadowsoul.md", soul)]);
}

#[test]
fn chat_exports() {
    import_damaged(&[(
        "conversations.json",
        r#"[{"id":"a","title":"A","current_node":"b","mapping":{"b":{"parent":"c","message":{"author":{"role":"user"},"content":{"parts":["Hi."]},"create_time":1700000000}}}},{"uuid":"d","chat_messages":[{"sender":"human","text":"When?","created_at":"2026-01-01T00:00:00Z"}]}]"#,
    )]);
}

#[test]
fn claude_code() {
    let transcript = r#"{"type":"user","sessionId":"s","cwd":"/nowhere/tides","isSidechain":false,"timestamp":"2026-05-01T10:00:00Z","message":{"role":"user","content":"Remember that we use tabs."}}
{"type":"assistant","timestamp":"2026-05-01T10:00:09Z","message":{"id":"m","role":"assistant","content":[{"type":"text","text":"We decided to keep SQLite, because it is faster."}]}}
"#;
    let note = "---\nname: Tides\ntype: project\n---\nHigh water is at six.\n";
    assert!(import_damaged(&[("projects/a/s.jsonl", transcript), ("projects/a/memory/tides.md", note)]) >= 2);
}

#[test]
fn clawmem() {
    let notes = r##"{"id":1,"collection":"notes","path":"a/b.md","title":"Tides","hash":"a","active":1,"pinned":1,"tags":"[\"sea\"]","modified_at":"2026-05-01T10:00:00Z","access_count":3,"doc":"# Tides\n\nHigh water is at six."}
{"id":2,"collection":"_clawmem","path":"c.md","content_type":"decision","hash":"b","active":0,"archived_at":"2026-05-02 10:00:00","snoozed_until":"2026-07-01","doc":"---\ntags: [a]\n---\nKeep SQLite."}
{"id":3,"collection":"notes","path":"gone.md","hash":"c","active":0,"doc":"Forgotten."}"##;
    let settings = "collections:\n  notes:\n    path: ~\n    pattern: '**/*.md'\n    update: git pull\n";
    assert_eq!(import_damaged(&[("index.sqlite", notes), ("config.yaml", settings)]), 1);
}
