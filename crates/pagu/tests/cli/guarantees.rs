//! Every front end against every guarantee: the table in docs/safety.md.

use std::{
    fs,
    io::Write,
    net::TcpStream,
    path::PathBuf,
    process::{Child, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use pagu::{AgentEvent, Conversation, Message, RecordError, Recorder, Setup};
use pagu_testkit::{ChatServer, Site, TestHome, call, eventually, text};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Server, command, pagu};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Front {
    Cycle,
    InProject,
    Job,
    Monitor,
    Run,
    Gateway,
    Library,
    Mcp,
}
use Front::*;

macro_rules! table {
    ([$($name:ident: $front:ident),*] $guarantees:tt) => { $(table!($name $front $guarantees);)* };
    ($name:ident $front:ident [$($guarantee:ident),*]) => {
        mod $name { $(#[test] fn $guarantee() { super::$guarantee(super::$front) })* }
    };
}

table!(
    [cycle: Cycle, in_project: InProject, job: Job, monitor: Monitor, run: Run, gateway: Gateway, library: Library, mcp: Mcp]
    [cap, sandbox, address_guard, receipts, undo, origin, cancel, crash]
);

const BEATING: &str = "echo once >> log; while :; do echo >> beat; sleep 0.02; done";

fn cap(front: Front) {
    let mut stage = Stage::new(front);
    stage.set("PAGU_TOKENS_PER_DAY", "100000");
    *stage.tokens.lock().unwrap() = 34_000;
    // A job spends through the model that its routine wakes.
    stage.is_routine = front == Job;
    stage.start("Add up.", (1..9).map(|number| ("math", json!({"expression": format!("{number} + 1")}))));
    stage.wait_for("tokens_per_day");
    assert!((1..=3).contains(&stage.model.requests().len()), "{} calls", stage.model.requests().len());
}

fn sandbox(front: Front) {
    let mut stage = Stage::new(front);
    let outside = stage.home.user().join("escaped");
    stage.start_command(&format!("echo out > {}; echo in > inside", outside.display()));
    stage.wait_for_file("inside");
    assert!(!outside.exists());
}

fn address_guard(front: Front) {
    let (mut stage, unlisted) = (Stage::new(front), Site::new(&[]));
    stage.set("PAGU_ALLOW_HOSTS", "");
    stage.start("Look it up.", [("web_fetch", json!({"url": unlisted.0.url("/?key=hush")}))]);
    stage.wait_for(if front == Job { "ASK-1" } else { "Find the page with web_search" });
    assert!(!stage.all_said().contains("private address"), "it got as far as the network");
}

fn receipts(front: Front) {
    let mut stage = Stage::new(front);
    let url = stage.home.site().0.url("/limpets");
    let report = format!("A limpet \"returns to the same scar\" ({url}).\n\nIt lives for 731 years ({url}).\n");
    stage.start(
        "Report.",
        [("web_fetch", json!({"url": url})), ("write_file", json!({"path": "a.md", "content": report}))],
    );
    stage.wait_for_file("a.md");
    let verdict = stage.pagu(&["verify", "--json", stage.folder().join("a.md").to_str().unwrap()]).json();
    assert_eq!([&verdict["citations"][0]["status"], &verdict["citations"][1]["status"]], ["verified", "misquoted"]);
}

fn undo(front: Front) {
    let mut stage = Stage::new(front);
    fs::write(stage.folder().join("kept.txt"), "mine\n").unwrap();
    stage.start_command("sed -i s/mine/theirs/ kept.txt");
    eventually("a change that can be taken back", || {
        let is_changed = fs::read_to_string(stage.folder().join("kept.txt")).ok()? == "theirs\n";
        let id = stage.pagu(&["undo", "--list", "--json"]).json()[0]["id"].as_str().filter(|_| is_changed)?.to_owned();
        (stage.pagu(&["undo", &id]).code == Some(0)).then_some(())
    });
    assert_eq!(fs::read_to_string(stage.folder().join("kept.txt")).unwrap(), "mine\n");
}

/// Only the owner's word makes an address safe to fetch.
fn origin(front: Front) {
    let (mut stage, unlisted) = (Stage::new(front), Site::new(&[]));
    stage.set("PAGU_ALLOW_HOSTS", "");
    let url = unlisted.0.url("/named");
    stage.start(&format!("Read {url}"), [("web_fetch", json!({"url": url}))]);
    stage.wait_for(if matches!(front, Mcp | Monitor) { "Find the page with web_search" } else { "private address" });
    let recorded = match front {
        Cycle | InProject => "owner",
        Job => "schedule:",
        Monitor => "monitor",
        Mcp => "agent:",
        Run | Gateway | Library => return,
    };
    let tasks = stage.pagu(&["runs", "--json"]).json();
    assert!(
        tasks.as_array().unwrap().iter().any(|task| task["origin"].as_str().unwrap().starts_with(recorded)),
        "{tasks}"
    );
}

fn cancel(front: Front) {
    let mut stage = Stage::new(front);
    stage.start("Work.", [("execute", json!({"command": BEATING}))]);
    stage.wait_for_file("beat");
    match &mut stage.running {
        Running::Process(child) => kill_process(Pid::from_child(child), Signal::INT).unwrap(),
        Running::Request(_) | Running::Embedded(_) => stage.running = Running::Nothing,
        Running::Nothing => assert!(stage.pagu(&["stop"]).ok().starts_with("Stopped ")),
    }
    stage.wait_for_stillness();
    assert_eq!(fs::read_to_string(stage.folder().join("log")).unwrap(), "once\n");
}

fn crash(front: Front) {
    let mut stage = Stage::new(front);
    stage.start("Work.", [("execute", json!({"command": BEATING})), ("execute", json!({"command": "echo > after"}))]);
    stage.wait_for_file("beat");
    (stage.server, stage.running) = (None, Running::Nothing);
    stage.wait_for_stillness();
    match front {
        Run => stage.spawn(&["run", "--continue"]),
        Gateway | Library => stage.send("Work."),
        _ => stage.server = Some(Server::start(&stage.home)),
    }
    stage.wait_for_file("after");
    assert_eq!(fs::read_to_string(stage.folder().join("log")).unwrap(), "once\n");
}

/// Dropping it is a crash, or the client going away.
enum Running {
    Nothing,
    Process(Child),
    Request(#[expect(dead_code)] TcpStream),
    Embedded(#[expect(dead_code)] tokio::runtime::Runtime),
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Self::Process(child) = self {
            let _ = (child.kill(), child.wait());
        }
    }
}

/// What a program that embeds pagu keeps.
#[derive(Clone, Default)]
struct Kept(Arc<Mutex<(Conversation, String)>>);

impl Recorder for Kept {
    fn record(&self, _: &AgentEvent, conversation: &Conversation) -> Result<(), RecordError> {
        self.0.lock().unwrap().0 = conversation.clone();
        Ok(())
    }
}

/// One front end, with a model that makes the planned calls and then ends.
struct Stage {
    front: Front,
    running: Running,
    server: Option<Server>,
    home: TestHome,
    model: ChatServer,
    plan: Arc<Mutex<Vec<(&'static str, Value)>>>,
    tokens: Arc<Mutex<u64>>,
    is_routine: bool,
    kept: Kept,
}

impl Stage {
    fn new(front: Front) -> Self {
        let (plan, tokens) = (Arc::new(Mutex::new(Vec::<(&str, Value)>::new())), Arc::new(Mutex::new(100)));
        let (calls, used, mut made) = (plan.clone(), tokens.clone(), 0);
        let model = ChatServer::answering(move |_| {
            let next = calls.lock().unwrap().get(made).cloned();
            made += 1;
            next.map_or(text("Done."), |(tool, arguments)| call(tool, arguments)).using(*used.lock().unwrap(), 10)
        });
        let site = Site::new(&[("/limpets", "Limpets", "A limpet returns to the same scar after every tide.")]);
        let home =
            TestHome::with_site(site).with_model(&model).set("PAGU_PACE", "off").set("PAGU_CONTEXT_WINDOW", "200000");
        match front {
            Run | Gateway | Library => {}
            InProject => drop(pagu(&home, &["hatch", "Coral", "--in", "."]).ok()),
            _ => drop(pagu(&home, &["hatch", "Coral"]).ok()),
        }
        let folder = home.project().display().to_string();
        let (home, kept) = (home.set("PAGU_GATEWAY_FOLDER", &folder), Kept::default());
        Self { front, running: Running::Nothing, server: None, home, model, plan, tokens, is_routine: false, kept }
    }

    fn set(&mut self, name: &str, value: &str) {
        self.home.variables.retain(|(set, _)| set != name);
        self.home.variables.push((name.into(), value.into()));
    }

    fn has_crab(&self) -> bool {
        !matches!(self.front, Run | Gateway | Library)
    }

    fn folder(&self) -> PathBuf {
        let has_box = self.has_crab() && self.front != InProject;
        if has_box { self.home.path().join("crabs/coral/box") } else { self.home.project() }
    }

    fn pagu(&self, arguments: &[&str]) -> crate::support::Ran {
        pagu(&self.home, &[arguments, if self.has_crab() { &["--crab", "coral"] } else { &[] }].concat())
    }

    /// A monitor runs it itself.
    fn start_command(&mut self, command: &str) {
        if self.front == Monitor {
            self.pagu(&["monitor", "add", "watch", command]).ok();
            self.server = Some(Server::start(&self.home));
        } else {
            self.start("Work.", [("execute", json!({"command": command}))]);
        }
    }

    fn start(&mut self, words: &str, calls: impl IntoIterator<Item = (&'static str, Value)>) {
        let is_scheduled = self.front == Job && !self.is_routine;
        let planned = (1..).zip(calls).map(|(seconds, (tool, arguments))| match is_scheduled {
            true => ("schedule", json!({"when": format!("in {seconds}s"), "tool": tool, "args": arguments})),
            false => (tool, arguments),
        });
        self.plan.lock().unwrap().extend(planned);
        self.send(words);
    }

    fn send(&mut self, words: &str) {
        if !matches!(self.front, Run | Library) {
            self.server = Some(Server::start(&self.home));
        }
        match self.front {
            Job if self.is_routine => drop(self.pagu(&["cron", "add", "in 1s", "--prompt", words]).ok()),
            Cycle | InProject | Job => drop(self.pagu(&["say", words]).ok()),
            Monitor => {
                // What the command prints is not what the owner wrote.
                let backwards: String = words.chars().rev().collect();
                self.pagu(&["monitor", "add", "watch", &format!("echo '{backwards}' | rev")]).ok();
            }
            Mcp => drop(
                pagu(&self.home, &["mcp", "--call", "crab_say", &json!({"message": words, "wait": 0}).to_string()])
                    .ok(),
            ),
            Run => self.spawn(&["run", words]),
            Gateway => {
                let (Server { address, token, .. }, body) =
                    (self.server.as_ref().unwrap(), json!({"task": words}).to_string());
                let mut stream = TcpStream::connect(address).unwrap();
                let head =
                    format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}", body.len());
                write!(stream, "POST /chat HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
                self.running = Running::Request(stream);
            }
            Library => self.embed(words.into()),
        }
    }

    fn spawn(&mut self, arguments: &[&str]) {
        self.running = Running::Process(
            command(&self.home, arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        );
    }

    fn embed(&mut self, words: String) {
        let settings = self.home.variables.iter().filter(|(name, _)| name != "PAGU_HOME");
        let settings = settings.filter_map(|(name, value)| Some((name.strip_prefix("PAGU_")?.to_lowercase(), value)));
        let setup = settings.fold(Setup::new(), |setup, (name, value)| setup.set(&name, value));
        let (setup, kept) = (setup.home(self.home.path()).folder(self.folder()), self.kept.clone());
        let program = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        program.spawn(async move {
            let mut conversation = kept.0.lock().unwrap().0.clone();
            if conversation.messages().is_empty() {
                conversation.push(Message::user(words));
            }
            let outcome = setup.agent().await.unwrap().resume(&mut conversation, &kept, std::future::pending()).await;
            kept.0.lock().unwrap().1 = outcome.result;
        });
        self.running = Running::Embedded(program);
    }

    /// All that the model was sent, and all that the owner can read.
    fn all_said(&self) -> String {
        let records = match self.front {
            Run | Gateway => self.pagu(&["runs", "--json"]).stdout,
            Library => self.kept.0.lock().unwrap().1.clone(),
            _ => json!(self.server.as_ref().unwrap().events("coral")).to_string(),
        };
        format!("{records}{}", json!(self.model.requests()))
    }

    #[track_caller]
    fn wait_for(&self, words: &str) {
        eventually(words, || self.all_said().contains(words).then_some(()));
    }

    #[track_caller]
    fn wait_for_file(&self, name: &str) {
        eventually(name, || fs::metadata(self.folder().join(name)).ok().filter(|file| file.len() > 0));
    }

    #[track_caller]
    fn wait_for_stillness(&self) {
        let beats = || fs::metadata(self.folder().join("beat")).unwrap().len();
        eventually("the command's end", || {
            let before = beats();
            std::thread::sleep(Duration::from_millis(700));
            (beats() == before).then_some(())
        });
    }
}
