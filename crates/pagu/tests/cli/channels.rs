//! A crab on Telegram and Discord, against imitations of both.

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use pagu_config::{Config, Sources};
use pagu_crab::{Action, Crab, NewJob, Step};
use pagu_protocol::SystemClock;
use pagu_testkit::{ChatServer, Say, TestHome, call, eventually, text};
use serde_json::{Value, json};

use crate::{
    api_support::coral,
    chat_services::{Chat, FILE, OWNER, TOKEN},
    support::{Server, command, pagu},
};

const CHANNELS: &str = "/api/crabs/coral/channels";

fn crab(home: &TestHome) -> Crab {
    let sources = Sources { environment: home.variables.iter().cloned().collect(), ..Sources::default() };
    Crab::open(&Config::load(sources).unwrap(), "coral", Arc::new(SystemClock)).unwrap()
}

fn tell(home: &TestHome, words: &str) {
    let crab = crab(home);
    crab.assignments().tell_owner(words).unwrap();
    crab.journal().ring();
}

/// A job that needs no model. `job` has its `id`, its `schedule` and perhaps `pending`.
pub fn add_job(home: &TestHome, mut job: Value) {
    job["action"] = json!(Action::Tool(Step { tool: "ls".into(), args: json!({}) }));
    crab(home).jobs().add(serde_json::from_value::<NewJob>(job).unwrap()).unwrap();
}

/// Connects the bot from the command line while pagu serves, and returns the code.
fn connect(chat: &Chat, home: &TestHome, service: &str) -> String {
    let file = home.user().join("token.txt");
    fs::write(&file, format!("\u{feff}{TOKEN}\r\n")).unwrap();
    let output = command(home, &["channel", "add", service]).stdin(fs::File::open(file).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    eventually("a session", || (service == "telegram" || chat.world().sessions > 0).then_some(()));
    String::from_utf8(output.stdout).unwrap().split_whitespace().last().unwrap().into()
}

pub fn paired(chat: &Chat, home: TestHome, service: &str) -> (Server, TestHome) {
    let (server, home) = coral(home);
    let code = connect(chat, &home, service);
    assert!(chat.ask(&code.to_lowercase()).starts_with("Paired"));
    (server, home)
}

fn messages(server: &Server) -> Vec<Value> {
    let messages = server.events("coral").into_iter().filter(|event| event["type"] == "message");
    messages.map(|event| event["text"].clone()).collect()
}

fn a_conversation_with_files_outlasts_downtime(service: &str) {
    let write = call("write_file", json!({"path": "tides.md", "content": "Twice a day."}));
    let mut script = [write, text("It is in tides.md.")].into_iter();
    let (chat, model) = (Chat::start(), ChatServer::answering(move |_| script.next().unwrap_or(text("Noted."))));
    let (server, home) = paired(&chat, chat.home().with_model(&model), service);
    chat.write(99, "/pause", Some("trap.txt"));
    chat.write(OWNER, "Write about tides", None);
    assert!(chat.expect("filename=\"tides.md\"").contains("\r\n\r\nTwice a day.\r\n"));
    assert!(chat.delivered_to(99)[0].contains("only talk to my owner"));
    assert_eq!(server.fetch(CHANNELS)[0]["owner"], "ann");

    chat.world().outage = Some(502);
    tell(&home, "Said during an outage");
    let problem = eventually("the problem", || server.fetch(CHANNELS)[0]["problem"].as_str().map(String::from));
    let seen = format!("{problem}{}{:?}{}", server.output(), server.events("coral"), pagu(&home, &["channel"]).ok());
    assert!(seen.contains("502") && !seen.contains("secret-half"), "{seen}");
    drop(server);

    chat.write(OWNER, "One", None);
    chat.write(OWNER, "Two", Some("../table.txt"));
    chat.world().outage = None;
    let server = Server::start(&home);
    server.nth("coral", "message", 3);
    chat.expect("Noted.");
    assert_eq!(messages(&server), ["Write about tides", "One", "Two"]);
    assert_eq!(chat.delivered_to(OWNER).iter().filter(|text| text.contains("during an outage")).count(), 1);
    let folder = crab(&home).folder();
    assert_eq!(fs::read_to_string(folder.join("box/raw/table.txt")).unwrap(), FILE);
    assert!(!folder.join("box/raw/trap.txt").exists() && chat.world().faults.is_empty());
    assert_eq!(fs::metadata(folder.join("connections.db")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_telegram_conversation_with_files_outlasts_downtime() {
    a_conversation_with_files_outlasts_downtime("telegram");
}

#[test]
fn a_discord_conversation_with_files_outlasts_downtime() {
    a_conversation_with_files_outlasts_downtime("discord");
}

#[test]
fn telegram_gets_long_replies_in_pieces_and_refused_markup_as_plain_text() {
    let chat = Chat::start();
    let (server, home) = paired(&chat, chat.home(), "telegram");
    let (long, odd) = ("🦀".repeat(3000), "use old_name *or <new> & [see");
    tell(&home, &long);
    tell(&home, "**Run** `a<b`");
    chat.expect("<b>Run</b> <code>a&lt;b</code>");
    chat.world().refuses_markup = true;
    tell(&home, odd);
    chat.expect(odd);
    let delivered = chat.delivered_to(OWNER);
    assert_eq!((delivered[1..3].concat(), &delivered[4..]), (long, &[odd.to_owned()][..]));

    chat.world().outage = Some(400);
    tell(&home, "Never taken");
    eventually("the failure", || (server.fetch(CHANNELS)[0]["failed"] == 1).then_some(()));
    assert!(server.output().contains("failed for good") && chat.world().faults.is_empty());
}

#[test]
fn discord_survives_limits_lost_answers_and_new_sessions() {
    let chat = Chat::start();
    let (_server, home) = paired(&chat, chat.home(), "discord");
    let long = format!("{}@everyone", "tide ".repeat(900));
    chat.world().outage = Some(429);
    tell(&home, &long);
    eventually("a try", || (chat.world().turned_away > 0).then_some(()));
    chat.world().loses_an_answer = true;
    chat.world().outage = None;
    chat.expect("@everyone");
    assert_eq!(chat.delivered_to(OWNER)[1..].concat(), long);

    chat.world().wants_quick_heartbeats = true;
    chat.world().asks_to_reconnect = true;
    assert!(chat.ask("status").starts_with("Coral is"));
    eventually("heartbeats", || (chat.world().heartbeats > 2).then_some(()));
    assert!(chat.world().sessions > 1 && chat.world().faults.is_empty());
}

#[test]
fn commands_need_no_model() {
    let (chat, model) = (Chat::start(), ChatServer::answering(|_| text("Noted.")));
    let (server, home) = paired(&chat, chat.home().with_model(&model), "discord");
    let is_paused = || crab(&home).status().unwrap().paused;
    assert!(chat.ask("Stop!").starts_with("Nothing was under way") && !is_paused());
    assert!(chat.ask("/pause").starts_with("Paused") && is_paused());
    assert!(chat.ask("/status").contains("Coral is paused"));
    assert!(chat.ask("resume").starts_with("Resumed") && !is_paused());
    assert!(chat.ask("snooze 1s").starts_with("Snoozing"));
    assert_eq!(server.nth("coral", "pause", 4)["on"], false);
    assert!(chat.ask("/brief").contains("Coral"));

    for id in ["tidy", "sweep"] {
        add_job(&home, json!({"id": id, "schedule": "0 0 29 2 *", "pending": true}));
        chat.expect(&format!("approve {id}"));
    }
    assert!(chat.ask("/approvals").contains("sweep: a job at 00:00"));
    assert_eq!([chat.ask("approve tidy"), chat.ask("/refuse sweep")], ["tidy is approved.", "sweep is refused."]);
    let jobs = json!(crab(&home).jobs().list().unwrap());
    assert_eq!((&jobs[0]["state"], &jobs[1]), (&json!("active"), &Value::Null));
    add_job(&home, json!({"id": "mend", "schedule": "0 0 29 2 *", "pending": true}));
    chat.expect("approve mend");
    let ask = |method, path| server.request(method, &format!("/api/crabs/coral/{path}"), &Value::Null).unwrap().1;
    assert_eq!(ask("GET", "waiting")[0]["id"], "mend");
    assert_eq!(ask("POST", "waiting/mend/accept")["decision"], "accept");
    assert_eq!(ask("GET", "waiting"), json!([]));
    assert!(chat.ask("/approve job-1").contains("does not wait"));
    assert!(chat.ask("/approve PROP-001").contains("no proposal"));
    assert!(chat.ask("/file ../connections.db").contains("out of the crab's box"));
    assert!(model.requests().is_empty());
    assert_eq!(chat.ask("Stop reading about tides"), "Noted.");
}

#[test]
fn only_the_owner_answers_a_request_in_a_chat() {
    let chat = Chat::start();
    let (_server, home) = paired(&chat, chat.home().set("PAGU_ASK_TOOLS", "execute"), "discord");
    let step = Step { tool: "execute".into(), args: json!({"command": "echo `echo ran`"}) };
    crab(&home).job_runs().start_action(Action::Tool(step)).unwrap();
    assert!(chat.expect("/approve ASK-1").contains(r#"execute {"command":"echo \u0060echo ran\u0060"}"#));
    chat.write(99, "/refuse ASK-1", None);
    chat.write(OWNER, "approve ask-1", None);
    chat.expect("the run ended: ran");
}

#[test]
fn quiet_hours_hold_the_crabs_words_until_they_end() {
    let chat = Chat::start();
    let (server, home) = paired(&chat, chat.home(), "discord");
    let hour = |hours| (Timestamp::now() + SignedDuration::from_hours(hours)).strftime("%H:%M").to_string();
    pagu(&home, &["channel", "quiet", "discord", &format!("{}-{}", hour(-1), hour(1))]).ok();
    tell(&home, "You just wrote, so you are awake");
    chat.expect("awake");

    // The owner last wrote long ago.
    let db = rusqlite::Connection::open(crab(&home).folder().join("connections.db")).unwrap();
    db.execute("UPDATE channels SET data = json_remove(data, '$.heard')", []).unwrap();
    tell(&home, "It can wait");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(chat.delivered_to(OWNER).len(), 2);
    assert!(
        server.ask(&format!("POST {CHANNELS}/discord/quiet"), json!({"hours": "night"})).refused(400).contains("off")
    );
    assert_eq!(server.ask(&format!("POST {CHANNELS}/discord/quiet"), json!({"hours": "off"})).status, 200);
    chat.expect("It can wait");
}

#[test]
fn an_error_and_a_spent_budget_are_told_once() {
    let (chat, model) = (Chat::start(), ChatServer::answering(|_| text("Noted.")));
    let broken = ChatServer::answering(|_| Say::Http { status: 401, headers: Vec::new(), body: "{}".into() });
    let (server, _home) = paired(&chat, chat.home().with_model(&broken), "discord");
    assert!(chat.ask("Hello").starts_with("Something is wrong"));
    drop(server);

    let chat = Chat::start();
    let (server, home) = paired(&chat, chat.home().with_model(&model).set("PAGU_TOKENS_PER_DAY", "10"), "discord");
    assert!(chat.ask("Hello").contains("daily cap"));
    chat.write(OWNER, "Hello again", None);
    server.nth("coral", "message", 2);
    tell(&home, "The end");
    chat.expect("The end");
    assert_eq!(chat.delivered_to(OWNER).len(), 3);
}

#[test]
fn a_code_works_once_and_is_spent_by_wrong_guesses() {
    let chat = Chat::start();
    let (server, home) = coral(chat.home());
    let spent = connect(&chat, &home, "telegram");
    server.nth("coral", "error", 1);
    (0..20).for_each(|guess| chat.write(99, &format!("0000{guess:02}"), None));
    chat.write(99, &spent, None);
    eventually("the code's end", || server.fetch(CHANNELS)[0]["code"].is_null().then_some(()));
    let code = pagu(&home, &["channel", "pair", "telegram", "--json"]).json()["code"].as_str().unwrap().to_owned();
    let greeting = chat.ask(&format!("/start {code}"));
    assert!(greeting.starts_with("Paired") && greeting.contains("Something is wrong"), "{greeting}");
    chat.write(99, &code, None);
    assert!(chat.ask("status").starts_with("Coral is"));
    assert!(chat.delivered_to(99).iter().all(|text| text.contains("only talk")) && messages(&server).is_empty());
}

#[test]
fn a_refused_token_is_reported_with_the_fix() {
    let chat = Chat::start();
    let (server, _home) = coral(chat.home());
    let add = |service, token| server.ask(&format!("POST {CHANNELS}"), json!({"service": service, "token": token}));
    assert!(add("telegram", "short").refused(400).contains("BotFather"));
    assert!(add("pigeon", TOKEN).refused(400).contains("discord"));
    for service in ["discord", "telegram"] {
        assert_eq!(add(service, "4242:the-secret-half-but-wrong").status, 201);
        let problem = eventually("the problem", || server.fetch(CHANNELS)[0]["problem"].as_str().map(String::from));
        assert!(problem.contains(&format!("pagu channel add {service}")), "{problem}");
        assert_eq!(server.ask(&format!("DELETE {CHANNELS}/{service}"), "").status, 204);
    }
    assert!(!server.output().contains("secret-half"));
}

#[test]
fn a_finished_report_comes_as_a_short_answer_with_its_page_attached() {
    let (chat, shore) = (Chat::start(), crate::research::shore());
    let hosts = format!(
        "{},{}",
        shore.site().0.address,
        chat.home().variables.iter().find(|it| it.0 == "PAGU_ALLOW_HOSTS").unwrap().1
    );
    let home = chat.home().set("PAGU_ALLOW_HOSTS", &hosts).set("PAGU_SEARCH_URL", &shore.site().0.url(""));
    let (_server, _home) = paired(&chat, home, "telegram");
    chat.write(OWNER, "Keep me up to date on how far limpets roam", None);
    assert!(chat.expect("I have finished a report").contains("42 centimetres"));
    assert!(chat.expect("filename=\"how-far-limpets-roam.html\"").contains("<mark>Limpets roam"));
}
