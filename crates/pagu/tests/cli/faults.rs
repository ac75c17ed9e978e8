//! Each fault strikes Coral: the owner is told, nothing acknowledged is lost, and Pearl goes on.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::{FileExt, PermissionsExt},
    path::PathBuf,
    process::Command,
};

use pagu_testkit::{ChatServer, TestHome, available, eventually, text};
use serde_json::json;

use crate::support::{Server, pagu};

struct Shore {
    home: TestHome,
    model: ChatServer,
    coral: PathBuf,
    /// What her status says until her first step with a model.
    no_model: String,
}

impl Shore {
    /// Coral has been sent "Limpets", which she has acknowledged but not read.
    fn new() -> Self {
        let home = TestHome::default().set("PAGU_PACE", "off");
        ["Coral", "Pearl"].iter().for_each(|name| drop(pagu(&home, &["hatch", name]).ok()));
        let server = Server::start(&home);
        server.say("coral", "Limpets");
        let no_model = eventually("her complaint", || problem(&server));
        drop(server);
        let (model, coral) = (ChatServer::answering(|_| text("Here I am.")), home.path().join("crabs/coral"));
        let db = rusqlite::Connection::open(coral.join("state.db")).unwrap();
        db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        fs::write(home.path().join("config.toml"), format!("base_url = '{}'", model.url())).unwrap();
        Self { home: home.set("PAGU_PROVIDER", "custom").set("PAGU_MODEL", "scripted"), model, coral, no_model }
    }

    /// Serves in namespaces of its own, after `script`.
    fn unshared(&self, flags: &[&str], script: &str) -> Option<Server> {
        let can = Command::new("unshare").args(flags).arg("true").status().is_ok_and(|status| status.success());
        let mut command = self.home.command("unshare");
        let script = format!("{script} exec \"$0\" serve --port 0");
        command.args(flags).args(["sh", "-ec", &script, env!("CARGO_BIN_EXE_pagu")]).arg(&self.coral);
        available("user namespaces", can).then(|| Server::start_as(&self.home, command))
    }

    #[track_caller]
    fn expect_trouble(&self, server: &Server, words: &[&str]) {
        let problem = eventually("the problem", || problem(server).filter(|problem| *problem != self.no_model));
        assert!(words.iter().all(|word| problem.contains(word)), "{problem}");
        eventually("the terminal to say so", || server.output().contains(&problem).then_some(()));
        server.say("pearl", "Hello");
        server.nth("pearl", "said", 1);
    }

    #[track_caller]
    fn expect_refusal(&self, server: &Server, words: &str) {
        let refusal =
            server.ask("POST /api/crabs/coral/messages", json!({"text": "Whelks ".repeat(4_000)})).refused(500);
        assert!(refusal.contains(words), "{refusal}");
    }

    #[track_caller]
    fn expect_recovery(&self, server: &Server) {
        eventually("Coral to work", || problem(server).is_none().then_some(()));
        server.nth("coral", "said", 1);
        let heard = json!(self.model.requests()).to_string();
        assert!(heard.contains("Limpets") && !heard.contains("Whelks"));
    }
}

fn problem(server: &Server) -> Option<String> {
    server.fetch("/api/crabs")[0]["problem"].as_str().map(String::from)
}

#[test]
fn a_full_disk() {
    let shore = Shore::new();
    // The log's index is made first, as it would be in a pagu that was running when the disk filled.
    let script = r#"cp -a "$1" copy; mount -t tmpfs -o size=3m tmpfs "$1"; cp -a copy/. "$1"
        head -c 32768 /dev/zero > "$1/state.db-shm"; head -c 4000000 /dev/zero > "$1/filler" || true;"#;
    let Some(server) = shore.unshared(&["--map-root-user", "--mount"], script) else { return };
    shore.expect_trouble(&server, &["disk", "space"]);
    shore.expect_refusal(&server, "space");
    fs::remove_file(format!("/proc/{}/root{}/filler", server.child.id(), shore.coral.display())).unwrap();
    shore.expect_recovery(&server);
    assert!(json!(server.events("coral")).to_string().contains("Working again"));
}

#[test]
fn a_read_only_database() {
    let shore = Shore::new();
    let set_mode = |mode| {
        for name in ["state.db", "state.db-wal", "state.db-shm"] {
            let _ = fs::set_permissions(shore.coral.join(name), fs::Permissions::from_mode(mode));
        }
    };
    set_mode(0o400);
    // In a namespace with no users, even root has to obey modes.
    let is_root = rustix::process::geteuid().is_root();
    let Some(server) = (if is_root { shore.unshared(&["--user"], "") } else { Some(Server::start(&shore.home)) })
    else {
        return;
    };
    shore.expect_trouble(&server, &["readonly", "writable"]);
    shore.expect_refusal(&server, "writable");
    set_mode(0o600);
    shore.expect_recovery(&server);
}

#[test]
fn a_damaged_database_is_left_as_it_is_until_a_copy_is_put_back() {
    for spared_bytes in [0, 4096] {
        let shore = Shore::new();
        let path = shore.coral.join("state.db");
        let sound = fs::read(&path).unwrap();
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.write_all_at(&vec![0xAB; sound.len() - spared_bytes], spared_bytes as u64).unwrap();
        let (damaged, server) = (fs::read(&path).unwrap(), Server::start(&shore.home));
        shore.expect_trouble(&server, &["restore"]);
        shore.expect_refusal(&server, "restore");
        assert!(fs::read(&path).unwrap() == damaged);
        fs::write(shore.coral.join("copy"), sound).unwrap();
        fs::rename(shore.coral.join("copy"), &path).unwrap();
        shore.expect_recovery(&server);
    }
}

#[test]
fn a_provider_that_hangs() {
    let (shore, silent) = (Shore::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let settings = shore.coral.join("crab.toml");
    let usual = fs::read_to_string(&settings).unwrap();
    let own = format!("base_url = 'http://{}/v1'\nstall_timeout = '100ms'\n", silent.local_addr().unwrap());
    fs::write(&settings, own + &usual).unwrap();
    let server = Server::start(&shore.home);
    shore.expect_trouble(&server, &["made no progress", "stall_timeout"]);
    fs::write(&settings, usual).unwrap();
    server.say("coral", "Are you there?");
    shore.expect_recovery(&server);
}

#[test]
fn a_damaged_ledger_stops_all_spending() {
    let shore = Shore::new();
    ["home.db-wal", "home.db-shm"].iter().for_each(|name| drop(fs::remove_file(shore.home.path().join(name))));
    fs::write(shore.home.path().join("home.db"), [0xAB; 8192]).unwrap();
    for command in [&["serve", "--port", "0"][..], &["run", "Hello"]] {
        let refusal = pagu(&shore.home, command).failed();
        assert!(refusal.contains("home.db") && refusal.contains("restore"), "{refusal}");
    }
    assert!(shore.model.requests().is_empty());
}
