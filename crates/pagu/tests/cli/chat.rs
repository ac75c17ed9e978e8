//! `pagu chat`, in a real terminal.

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::{fd::FromRawFd, unix::process::CommandExt},
    process::Child,
    ptr::null_mut,
    sync::{Arc, Mutex},
};

use pagu_testkit::{ChatServer, TestHome, call, eventually, text};
use serde_json::json;

use crate::support::{Server, command, pagu};

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    seen: usize,
}

impl Terminal {
    fn start(home: &TestHome, arguments: &[&str]) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: `openpty` fills in two new descriptors, which nothing else owns.
        let [master, slave] = unsafe {
            assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null_mut(), null_mut()), 0);
            [master, slave].map(|descriptor| File::from_raw_fd(descriptor))
        };
        let side = || slave.try_clone().unwrap();
        let mut command = command(home, arguments);
        command.env("TERM", "xterm").stdin(side()).stdout(side()).stderr(side());
        let terminal = side();
        let take_terminal =
            move || Ok(rustix::process::setsid().and_then(|_| rustix::process::ioctl_tiocsctty(&terminal))?);
        // SAFETY: two plain system calls, which neither allocate nor lock.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();
        let (keyboard, screen) = (master, Arc::new(Mutex::new(Vec::new())));
        let (mut output, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut piece) {
                shown.lock().unwrap().extend(&piece[..length]);
            }
        });
        Self { child, keyboard, screen, seen: 0 }
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and returns all that came before it.
    fn expect(&mut self, text: &str) -> String {
        let before = eventually(text, || {
            let screen = self.screen.lock().unwrap()[self.seen..].to_vec();
            screen.windows(text.len()).position(|part| part == text.as_bytes()).map(|at| screen[..at].to_vec())
        });
        self.seen += before.len() + text.len();
        String::from_utf8_lossy(&before).into()
    }

    /// Waits until the line editor has taken the terminal, types, and waits for the answer.
    fn ask(&mut self, keys: &str, answer: &str) -> String {
        let before = self.expect("\x1b[?2004h");
        self.press(&format!("{keys}\r"));
        before + &self.expect(answer)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", String::from_utf8_lossy(&self.screen.lock().unwrap()));
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn alone_or_attached_it_edits_remembers_streams_and_is_interrupted() {
    for attached in [false, true] {
        let slow = call("execute", json!({"command": "echo x > begun; sleep 100"}));
        let model =
            ChatServer::new([text("It is [very] low. [importance: 3]"), text("Still low."), slow, text("Here again.")]);
        let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
        pagu(&home, &["hatch", "Coral"]).ok();
        let _server = attached.then(|| Server::start(&home));
        let mut chat = Terminal::start(&home, &["chat"]);
        chat.expect(if attached { "through the running server" } else { "with no server" });

        chat.ask("is the tide?\x01How ", "Coral: It is [very] low.");
        let between = chat.ask("\x1b[A", "Coral: Still low.");
        assert!(!between.contains("importance") && !between.contains("very"), "{between}");
        assert!(model.requests()[1].to_string().matches("How is the tide?").count() > 1);

        chat.ask("/clear", "afresh");
        chat.ask("Wait.", "execute");
        assert!(!model.requests()[2].to_string().contains("You said"));
        eventually("the command", || fs::metadata(home.path().join("crabs/coral/box/begun")).ok());
        chat.press("\x03");
        chat.expect("Interrupted.");
        chat.ask("Hello?", "Coral: Here again.");
        assert!(!model.requests()[3].to_string().contains("sleep 100"));
        chat.expect("\x1b[?2004h");
        chat.press("\x04");
        assert!(chat.child.wait().unwrap().success());
    }
}

#[test]
fn a_request_is_shown_and_answered() {
    let model =
        ChatServer::new([call("math", json!({"expression": "6 * 7"})), text("I have asked."), text("It is 42.")]);
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off").set("PAGU_ASK_TOOLS", "math");
    pagu(&home, &["hatch", "Coral"]).ok();
    let mut chat = Terminal::start(&home, &["chat"]);
    assert!(chat.ask("Work it out.", "I have asked.").contains(r#"asks to call: math {"expression":"6 * 7"}"#));
    chat.ask("/approve ASK-1", "It is 42.");
}

#[test]
fn with_no_model_commands_tools_jobs_and_workflows_work() {
    let home = TestHome::default();
    let double = json!({"name": "double", "desc": "Twice", "steps": [{"tool": "math", "args": "{args} * 2"}]});
    fs::write(home.project().join("double.json"), double.to_string()).unwrap();
    pagu(&home, &["hatch", "Coral"]).ok();
    pagu(&home, &["workflow", "add", "double.json"]).ok();
    let posted = Arc::new(Mutex::new(String::new()));
    let post = posted.clone();
    let receiver =
        pagu_testkit::serve(axum::Router::new().fallback(async move |body: String| *post.lock().unwrap() += &body));
    let mut chat = Terminal::start(&home, &["chat", "coral"]);
    for (typed, answer) in [
        ("/help", "double (workflow): Twice"),
        ("/tools", "web_fetch"),
        ("/tool math 7/2", "3.5"),
        ("/run double 21", "42"),
        ("/state", "memories"),
        ("/soul", "soul.md"),
        ("/compact", "state.db has"),
        ("/reconnect", "no model is set"),
        ("/nonsense", "/help lists"),
        ("Hello?", "Your message waits."),
        ("/loop 1h math 111*3", "runs every 1h"),
        ("/loop on weekdays at 9 math 5*5", "runs every weekday at 09:00"),
        (r#"/tool skill_add {"name":"half","desc":"Halves","steps":[{"tool":"math","args":"{args}/2"}]}"#, "Saved."),
        ("/tool skill_run half 63", "31.5"),
        ("/tool list_skills", "half (workflow)"),
        (r#"/tool cron_add {"schedule":"@daily","tool":"skill_run","args":"half 8"}"#, "Added job-3"),
        ("/tool cron_remove 5*5", "Removed job-2"),
        ("/tool cron_list", "workflow half 8"),
        (r#"/tool update_core_memory {"harbour":"Oslo"}"#, "harbour: Oslo"),
        ("/tool heartbeat", "is alive"),
        ("/loop 'every 3 hours' heartbeat", "runs every 3h"),
        (r#"/loop every other day at 9am update_core_memory {"tide":"low"}"#, "runs every 2 days at 09:00, from"),
        (&format!(r#"/tool webhook_add {{"url":"{}","event":"cron:math"}}"#, receiver.url("/")), "job:math"),
        ("/set sandbox off", "use `pagu config set`"),
        ("/set heartbeat often", "expected a length of time"),
        ("/set heartbeat 7h", "PROP-001 waits"),
        ("/approve PROP-001", "is approved"),
        ("/crons", "job-1"),
    ] {
        chat.ask(typed, answer);
    }
    chat.ask("/set heartbeat 9h", "PROP-002 waits");
    assert_eq!(pagu(&home, &["approval", "--json"]).json()[0]["id"], "PROP-002");
    chat.expect("\x1b[?2004h");
    pagu(&home, &["cron", "run", "job-1"]).ok();
    chat.expect("333");
    assert_eq!(pagu(&home, &["heartbeat", "--json"]).json()["every"], "7h");
    eventually("the webhook", || posted.lock().unwrap().contains("333").then_some(()));
}

#[test]
fn stop_typed_into_a_busy_chat_ends_the_work_and_other_lines_wait() {
    let slow = call("execute", json!({"command": "echo x > begun; sleep 1000", "timeout": 600_000}));
    let model = ChatServer::new([slow]);
    let home = TestHome::default().with_model(&model);
    let mut chat = Terminal::start(&home, &["chat"]);
    chat.ask("Wait.", "execute");
    eventually("the command", || fs::metadata(home.path().join("crabs/pagu/box/begun")).ok());
    chat.press("/tool math 6*7\r/stop\r");
    chat.expect("Interrupted.");
    chat.expect("42");
    eventually("the stop", || pagu(&home, &["logs", "--json"]).ok().contains(r#""stopped":true"#).then_some(()));
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_session_carries_on_undoes_stops_and_changes_its_model() {
    let slow = call("execute", json!({"command": "echo x > begun; sleep 1000", "timeout": 600_000}));
    let write = call("write_file", json!({"path": "a.txt", "content": "tide"}));
    let model =
        ChatServer::new([write, text("Written."), slow, call("math", json!({"expression": "6*7"})), text("It is 42.")]);
    let home = TestHome::default().with_model(&model);
    let mut session = Terminal::start(&home, &["run", "--model", "first", "--ask", "math"]);
    session.ask("Write it.", "Written.");
    session.ask("/undo", "a.txt");
    assert!(!home.project().join("a.txt").exists());
    session.ask("Wait.", "execute");
    eventually("the command", || fs::metadata(home.project().join("begun")).ok());
    session.press("/model second\rWork it out.\r/cost\r/stop\r");
    session.expect("cancelled");
    session.expect("[y]es");
    session.press("y\r");
    session.expect("It is 42.");
    session.expect("This session: ");
    session.ask("/exit", "\n");
    assert!(session.child.wait().unwrap().success());
    let requests = model.requests();
    assert_eq!([&requests[0]["model"], &requests[4]["model"]], ["first", "second"]);
    let last = requests[4].to_string();
    assert!(last.contains("Write it.") && last.contains("undid a change") && !last.contains("said no"), "{last}");
}

#[test]
fn a_dry_run_changes_nothing_in_tools_or_jobs() {
    let home = TestHome::default();
    let mut chat = Terminal::start(&home, &["chat", "--dry-run"]);
    chat.ask("/tool write_file a.txt hello", "would call write_file");
    chat.ask("/loop 1s write_file b.txt hello", "would call write_file");
    assert_eq!(fs::read_dir(home.path().join("crabs/pagu/box")).unwrap().count(), 0);
}

#[test]
fn the_first_start_asks_for_a_name_and_keys_and_saves_nothing_that_was_not_chosen() {
    let home = TestHome::default();
    let mut terminal = Terminal::start(&home, &["--port", "0"]);
    for (question, keys) in [("Name your crab", "Coral\r"), ("subject", "tides\r"), ("Mash the keyboard", "asdfjkl\r")]
    {
        terminal.expect(question);
        terminal.press(keys);
    }
    terminal.expect("Coral has hatched.");
    terminal.expect("Type a line to talk.");
    terminal.press("Good morning\r");
    terminal.expect("hears  Good morning");
    terminal.press("\x03");
    assert!(terminal.child.wait().unwrap().success() && !home.path().join("config.toml").exists());
}
