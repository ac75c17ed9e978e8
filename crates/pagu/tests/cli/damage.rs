//! Files of the home that are emptied, deleted or replaced, and the ways back.

use std::{
    fs,
    io::Read,
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
};

use pagu_testkit::{ChatServer, TestHome, available, call, eventually, text};
use serde_json::json;

use crate::{
    api_support::coral,
    support::{Server, command, pagu},
};

const LOSSES: [fn(&Path); 2] = [|store| fs::write(store, "").unwrap(), |store| fs::remove_file(store).unwrap()];

/// Every kind of store holds something, and `whole.tgz` is a backup of it all.
fn lived_in() -> (TestHome, ChatServer) {
    let model = ChatServer::new([call("write_file", json!({"path": "tide.md", "content": "Six"})), text("Done.")]);
    let (server, home) = coral(TestHome::default().with_model(&model));
    pagu(&home, &["say", "Write down the tide", "--wait"]).ok();
    eventually("the soul file", || home.path().join("crabs/coral/soul.md").exists().then_some(()));
    drop(server);
    pagu(&home, &["webhook", "add", "door"]).ok();
    pagu(&home, &["memory", "add", "The bucket is in the shed"]).ok();
    pagu(&home, &["backup", "whole.tgz", "--with-keys"]).ok();
    (home, model)
}

#[test]
fn a_lost_store_stops_its_users_shows_in_the_doctor_and_the_backup_and_comes_back_alone() {
    let (home, _model) = lived_in();
    let later = home.path().join("crabs/coral/box/later.md");
    fs::write(&later, "Since the backup").unwrap();
    for (name, user, held) in [
        ("crabs/coral/state.db", "memory export --crab coral", "Write down the tide"),
        ("crabs/coral/undo.db", "undo --list --crab coral", "tide.md"),
        ("crabs/coral/connections.db", "webhook list", "door"),
        ("vault.db", "memory export", "bucket"),
        ("home.db", "cost --json", "scripted"),
    ] {
        for (number, lose) in LOSSES.iter().enumerate() {
            let (store, user) = (home.path().join(name), Vec::from_iter(user.split(' ')));
            lose(&store);
            let refusal = pagu(&home, &user).failed();
            assert!(refusal.contains(&format!("{name} is damaged")) && refusal.contains("--damaged"), "{refusal}");
            let doctor = pagu(&home, &["doctor", "--no-call"]);
            assert!(
                doctor.code == Some(1) && doctor.stdout.contains(&format!("{name} is damaged")),
                "{}",
                doctor.stdout
            );
            let file = format!("{}-{number}.tgz", name.replace('/', "-"));
            assert!(pagu(&home, &["backup", &file, "--with-keys"]).failed().contains("not whole"));
            assert!(pagu(&home, &["restore", &file, "--damaged"]).failed().contains("Try an older backup"));
            assert_eq!(fs::read(&store).unwrap_or_default(), b"");

            pagu(&home, &["restore", "whole.tgz", "--damaged"]).ok();
            assert!(pagu(&home, &user).ok().contains(held), "{name}");
        }
    }
    assert!(later.exists());
    assert!(pagu(&home, &["restore", "whole.tgz", "--damaged"]).failed().contains("no store of the home is damaged"));
}

#[test]
fn a_crab_whose_state_is_lost_keeps_its_soul_until_the_owner_starts_it_afresh() {
    for lose in LOSSES {
        let (home, model) = lived_in();
        let folder = home.path().join("crabs/coral");
        let soul = fs::read_to_string(folder.join("soul.md")).unwrap();
        assert!(pagu(&home, &["doctor", "--start-afresh", "crabs/coral/state.db"]).failed().contains("not a damaged"));
        // As in a home from before there were marks.
        fs::remove_file(folder.join(".state.db.made")).unwrap();
        lose(&folder.join("state.db"));
        let server = Server::start(&home);
        eventually("the terminal to say so", || server.output().contains("state.db is damaged").then_some(()));
        server.ask("POST /api/crabs/coral/messages", json!({"text": "Hello"})).refused(500);
        drop(server);
        assert_eq!((fs::read_to_string(folder.join("soul.md")).unwrap(), model.requests().len()), (soul.clone(), 2));

        let said = pagu(&home, &["doctor", "--start-afresh", folder.join("state.db").to_str().unwrap()]).ok();
        let aside = said.split_once("is in ").unwrap().1.trim().trim_end_matches('.');
        assert_eq!(fs::read_to_string(Path::new(aside).join("soul.md")).unwrap(), soul);
        assert_eq!(pagu(&home, &["crabs", "--json"]).json()[0]["problem"], json!(null));
    }
}

#[test]
fn one_damaged_crab_keeps_nothing_else_from_being_restored_and_replaces_no_sound_one() {
    let (home, _model) = lived_in();
    pagu(&home, &["hatch", "Kelp"]).ok();
    fs::write(home.path().join("crabs/kelp/box/notes.md"), "Worth having").unwrap();
    fs::write(home.path().join("crabs/kelp/state.db"), [0xAB; 8192]).unwrap();
    pagu(&home, &["backup", "partly.tgz"]).failed();
    let file = home.project().join("partly.tgz");

    let empty = TestHome::default();
    assert!(pagu(&empty, &["restore", file.to_str().unwrap()]).failed().contains("kelp/state.db is damaged"));
    assert!(pagu(&empty, &["logs", "coral"]).ok().contains("Write down the tide"));
    assert!(pagu(&empty, &["memory", "export"]).ok().contains("bucket"));
    assert!(empty.path().join("crabs/kelp/box/notes.md").exists());

    let other = TestHome::default();
    pagu(&other, &["hatch", "Kelp"]).ok();
    assert!(pagu(&other, &["restore", file.to_str().unwrap(), "--replace"]).failed().contains("stays as the home has"));
    ["coral", "kelp"].iter().for_each(|id| drop(pagu(&other, &["logs", id]).ok()));
}

#[test]
fn a_home_on_a_full_disk_is_backed_up_and_exported() {
    let ((home, _model), flags) = (lived_in(), ["--map-root-user", "--mount"]);
    let can = Command::new("unshare").args(flags).arg("true").status().is_ok_and(|status| status.success());
    if !available("user namespaces", can) {
        return;
    }
    let script = r#"cp -a "$PAGU_HOME" copy; mount -t tmpfs -o size=8m tmpfs "$PAGU_HOME"; cp -a copy/. "$PAGU_HOME"
        find "$PAGU_HOME" -name '*-shm' -delete; cat /dev/zero > "$PAGU_HOME/filler.log" || true
        "$0" backup file.tgz; "$0" backup - > piped.tgz
        "$0" memory export; "$0" memory export --crab coral; "$0" soul; "$0" status
        "$0" memory add More 2>&1 || true"#;
    let ran = home.command("unshare").args(flags).args(["sh", "-ec", script, env!("CARGO_BIN_EXE_pagu")]).output();
    let (ran, other) = (ran.unwrap(), TestHome::default());
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let said = String::from_utf8_lossy(&ran.stdout);
    assert!(["bucket", "Write down the tide", "Free some space"].iter().all(|part| said.contains(part)), "{said}");
    for file in ["file.tgz", "piped.tgz"] {
        pagu(&other, &["restore", home.project().join(file).to_str().unwrap(), "--replace"]).ok();
        assert!(pagu(&other, &["logs", "coral"]).ok().contains("Write down the tide"));
    }
}

#[test]
fn a_deleted_box_is_made_again_and_watched() {
    let model = ChatServer::answering(|_| text("Here I am."));
    let (server, home) = coral(TestHome::default().with_model(&model));
    let the_box = home.path().join("crabs/coral/box");
    server.say("coral", "Hello");
    server.nth("coral", "cycle_end", 1);
    fs::remove_dir_all(&the_box).unwrap();
    server.say("coral", "Are you there?");
    server.nth("coral", "cycle_end", 2);
    assert!(json!(server.events("coral")).to_string().contains("The box was gone"));
    for (count, name) in [(1, "gift.md"), (2, "another.md")] {
        fs::write(the_box.join(name), "A cowrie").unwrap();
        assert_eq!(server.nth("coral", "file_dropped", count)["path"], name);
        server.nth("coral", "cycle_end", 2 + count);
    }
}

#[test]
fn a_deleted_lock_lets_no_second_server_in_and_is_written_again() {
    let (server, home) = coral(TestHome::default());
    // Stopped, it cannot write the file again yet.
    server.signal(rustix::process::Signal::STOP);
    fs::remove_file(home.path().join("serve.lock")).unwrap();
    assert!(pagu(&home, &["serve", "--port", "0"]).failed().contains("another pagu already runs"));
    server.signal(rustix::process::Signal::CONT);
    server.fetch("/api/crabs");
    eventually("the lock", || {
        let lock = home.path().join("serve.lock");
        fs::read_to_string(lock).ok().filter(|holder| holder.contains(&server.address))
    });
}

#[test]
fn a_named_pipe_in_a_files_place_is_named_and_not_waited_for() {
    let model = ChatServer::answering(|_| text("Done."));
    let home = TestHome::default().with_model(&model);
    pagu(&home, &["hatch", "Coral"]).ok();
    let with_pipe = |path: &Path, arguments: &[&str]| {
        let _ = fs::remove_file(path);
        assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
        let mut child = command(&home, arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("pagu to end", || child.try_wait().unwrap());
        let ran = child.wait_with_output().unwrap();
        fs::remove_file(path).unwrap();
        let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
        assert!(said.contains("is a named pipe"), "{path:?}, {arguments:?}: {said}");
        ran.status.success()
    };
    for arguments in [&["run", "Hello"][..], &["status"], &["doctor", "--no-call"]] {
        assert!(with_pipe(&home.project().join(".env"), arguments), "a project's file is only ignored");
        assert!(!with_pipe(&home.path().join(".env"), arguments));
        assert!(!with_pipe(&home.path().join("config.toml"), arguments));
    }
    with_pipe(&home.path().join("token"), &["serve", "--port", "0"]);
    with_pipe(&home.path().join("crabs/coral/HEARTBEAT.md"), &["heartbeat"]);
    with_pipe(&home.path().join("crabs/coral/OPERATOR.md"), &["soul"]);
}

#[test]
fn idle_strangers_take_no_files_from_the_crabs_and_lock_nobody_out() {
    let model = ChatServer::answering(|_| text("Here I am."));
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
    pagu(&home, &["hatch", "Coral"]).ok();
    let mut limited = home.command("sh");
    limited.args(["-c", "ulimit -n 256; exec \"$0\" serve --port 0", env!("CARGO_BIN_EXE_pagu")]);
    let server = Server::start_as(&home, limited);
    let mut owners = server.socket("/api/crabs/coral/live", &[("authorization", &server.bearer())]).unwrap();
    let mut idle = Vec::from_iter((0..300).map(|_| TcpStream::connect(&server.address).unwrap()));
    server.say("coral", "Are you there?");
    server.nth("coral", "said", 1);
    owners.until(|frame| frame.to_string().contains("Here I am."));
    assert_eq!(idle[0].read(&mut [0]).unwrap_or(0), 0, "the oldest stranger was closed");
    assert!(!server.output().contains("Too many open files"), "{}", server.output());
}

#[test]
fn a_box_a_thousand_folders_deep_is_listed_near_its_top() {
    let (server, home) = coral(TestHome::default());
    let the_box = home.path().join("crabs/coral/box");
    fs::create_dir_all(the_box.join("d/".repeat(1000))).unwrap();
    [2, 100].iter().for_each(|depth| fs::write(the_box.join("d/".repeat(*depth)).join("a.md"), "").unwrap());
    let listing = server.fetch("/api/crabs/coral/files");
    assert_eq!((listing["files"].as_array().unwrap().len(), &listing["complete"]), (1, &json!(false)));
    assert!(Command::new("rm").arg("-r").arg(the_box.join("d")).status().unwrap().success());
}
