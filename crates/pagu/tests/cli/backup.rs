//! `pagu backup` and `pagu restore`.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use pagu_testkit::{ChatServer, TestHome, call, eventually, text};
use rusqlite::{Connection, types::Value};
use serde_json::json;

use crate::{
    api_support::coral,
    support::{Server, pagu},
};

/// Every path with its mode and content: a link's target, a database's rows, a file's time and bytes.
fn contents(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_name().unwrap().to_string_lossy();
            if [".bell", "sandbox", ".venv"].contains(&&*name)
                || name.ends_with(".lock")
                || name.contains(".db-")
                || name.ends_with(".made")
            {
                continue;
            }
            let about = path.symlink_metadata().unwrap();
            let content = match fs::read_link(&path) {
                Ok(target) => format!("{target:?}"),
                Err(_) if about.is_dir() => (folders.push(path.clone()), "a folder".into()).1,
                Err(_) if name.ends_with(".db") => rows(&path),
                Err(_) => format!("{} {:?}", about.mtime(), fs::read(&path).unwrap()),
            };
            found.insert(path.strip_prefix(root).unwrap().into(), format!("{:o} {content}", about.mode()));
        }
    }
    found
}

fn rows(path: &Path) -> String {
    let db = Connection::open(path).unwrap();
    let all = |query: &str| -> Vec<Vec<Value>> {
        let mut select = db.prepare(query).unwrap();
        let columns = select.column_count();
        select.query_map([], |row| (0..columns).map(|at| row.get(at)).collect()).unwrap().map(Result::unwrap).collect()
    };
    let table = |row: &Vec<Value>| match &row[0] {
        Value::Text(name) => format!("{name} {:?}\n", all(&format!("SELECT * FROM {name}"))),
        other => panic!("{other:?}"),
    };
    all("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name").iter().map(table).collect()
}

fn backup(home: &TestHome, name: &str, flags: &[&str]) -> String {
    pagu(home, &[&["backup", name], flags].concat()).ok();
    home.project().join(name).to_str().unwrap().into()
}

#[test]
fn a_restore_equals_its_source_and_has_keys_only_when_asked() {
    let model =
        ChatServer::new([call("write_file", json!({"path": "notes/tide.md", "content": "Six"})), text("Done.")]);
    let (server, home) = coral(TestHome::default().with_model(&model));
    pagu(&home, &["say", "Write it down", "--wait"]).ok();
    pagu(&home, &["webhook", "add", "door"]).ok();
    pagu(&home, &["memory", "add", "The bucket is in the shed"]).ok();
    // Killed, so that the newest rows are still in the write-ahead logs.
    drop(server);
    let the_box = home.path().join("crabs/coral/box");
    fs::write(home.path().join(".env"), "BRAVE_API_KEY=hush").unwrap();
    fs::write(home.user().join("private"), "hush").unwrap();
    symlink(home.user().join("private"), the_box.join("link")).unwrap();
    let long = the_box.join("é ".repeat(60)).join("x".repeat(200));
    for folder in [the_box.join("empty"), the_box.join(".venv"), long.parent().unwrap().into()] {
        fs::create_dir(folder).unwrap();
    }
    fs::write(&long, [0, 255, 10]).unwrap();
    fs::set_permissions(&long, fs::Permissions::from_mode(0o750)).unwrap();

    let (whole, plain) = (backup(&home, "whole.tgz", &["--with-keys"]), backup(&home, "plain.tgz", &[]));
    assert_eq!(fs::metadata(&whole).unwrap().mode() & 0o777, 0o600);
    let (mut source, [first, second]) = (contents(&home.path()), [(); 2].map(|()| TestHome::default()));
    pagu(&first, &["restore", &whole]).ok();
    assert_eq!(contents(&first.path()), source);
    pagu(&second, &["restore", &plain]).ok();
    [".env", "token", "crabs/coral/connections.db"].iter().for_each(|key| drop(source.remove(Path::new(key)).unwrap()));
    assert_eq!(contents(&second.path()), source);
    assert!(!second.path().join("crabs/coral/box/.venv").exists());
}

#[test]
fn a_backup_made_while_a_crab_works_lives_on() {
    let mut turn = 0;
    let model = ChatServer::answering(move |_| {
        turn += 1;
        let write = call("write_file", json!({"path": format!("{turn}.md"), "content": "A note"}));
        if turn % 2 == 1 { write } else { text(&format!("Thought {turn}")) }.using(10, 1)
    });
    let home = TestHome::default().with_model(&model).set("PAGU_PACE", "0s").set("PAGU_LOCAL_REST", "0");
    pagu(&home, &["hatch", "Coral"]).ok();
    let server = Server::start(&home);
    let files =
        [2, 3, 4].map(|cycle| (server.nth("coral", "cycle_end", cycle), backup(&home, &format!("{cycle}.tgz"), &[])));
    pagu(&home, &["pause"]).ok();
    let journal = server.events("coral");
    drop(server);

    for (before, file) in files {
        let other = TestHome::default().with_model(&model).set("PAGU_PACE", "off");
        pagu(&other, &["restore", &file]).ok();
        let logs = pagu(&other, &["logs", "-n", "100000", "--json"]).ok();
        let mut restored: Vec<serde_json::Value> =
            logs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        restored.iter_mut().for_each(|entry| drop(entry.as_object_mut().unwrap().shift_remove("crab")));
        assert!(restored.contains(&before) && restored == journal[..restored.len()]);
        for wrote in restored.iter().filter(|entry| entry["type"] == "wrote") {
            assert!(other.path().join("crabs/coral/box").join(wrote["path"].as_str().unwrap()).exists(), "{wrote}");
        }
        let cycles = restored.iter().filter(|entry| entry["type"] == "cycle_end").count();
        let server = Server::start(&other);
        server.say("coral", "Still there?");
        server.nth("coral", "cycle_end", cycles + 1);
    }
}

#[test]
fn one_crab_comes_back_beside_or_in_place_of_itself_and_nothing_is_lost() {
    let site = pagu_testkit::serve(axum::Router::new().fallback(async || "ok"));
    let (server, home) = coral(TestHome::default().set("PAGU_ALLOW_HOSTS", &site.address.to_string()));
    pagu(&home, &["hatch", "Kelp"]).ok();
    let (whole, one) = (backup(&home, "whole.tgz", &[]), backup(&home, "one.tgz", &["--crab", "Coral"]));
    (0..20).for_each(|_| server.say("coral", "Later"));
    pagu(&home, &["webhook", "add", "out", &site.url("/"), "--on", "message", "--crab", "coral"]).ok();

    assert!(pagu(&home, &["restore", &one]).failed().contains("already has crabs/coral. --replace"));
    assert!(pagu(&home, &["restore", &one, "--replace"]).failed().contains("pagu is running"));
    assert!(pagu(&home, &["restore", &whole, "--crab", "eel"]).failed().contains("no such crab"));
    assert_eq!(
        pagu(&home, &["restore", &whole, "--crab", "kelp", "--as", "Kelp 2", "--json"]).json()["crabs"],
        json!(["kelp-2"])
    );
    assert_eq!(server.events("kelp-2")[0]["name"], "Kelp");
    drop(server);

    let aside = pagu(&home, &["restore", &one, "--replace", "--json"]).json()["replaced"].clone();
    assert!(rows(&Path::new(aside.as_str().unwrap()).join("crabs/coral/state.db")).contains("Later"));
    assert!(!pagu(&home, &["logs", "coral"]).ok().contains("Later"));
    let server = Server::start(&home);
    eventually("the webhook, which stayed, to follow the shorter journal", || {
        assert!(server.events("coral").len() < 20);
        server.say("coral", "Anew");
        std::thread::sleep(std::time::Duration::from_secs(2));
        (pagu(&home, &["webhook", "--crab", "coral", "--json"]).json()[0]["delivered"] != 0).then_some(())
    });
}

#[test]
fn going_back_to_a_backup_refunds_nothing() {
    let model = ChatServer::answering(|_| text("Done.").using(10, 1));
    let home = TestHome::default().with_model(&model);
    pagu(&home, &["run", "First"]).ok();
    let file = backup(&home, "first.tgz", &[]);
    pagu(&home, &["run", "Second"]).ok();
    pagu(&home, &["restore", &file, "--replace"]).ok();
    assert!(!pagu(&home, &["runs"]).ok().contains("Second"));
    assert_eq!(pagu(&home, &["status", "--json"]).json()["today"]["tokens"], 22);
    assert_eq!(pagu(&home, &["cost", "--json"]).json()[0]["tokens"], 22);
}

#[test]
fn a_file_that_is_not_a_whole_backup_changes_nothing() {
    let home = TestHome::default();
    pagu(&home, &["hatch", "Coral"]).ok();
    let good = fs::read(backup(&home, "good.tgz", &[])).unwrap();
    assert!(pagu(&home, &["backup", "good.tgz"]).failed().contains("already there"));
    assert!(pagu(&home, &["backup", home.path().to_str().unwrap()]).failed().contains("inside the home"));

    let made = |version: &str, link: &str| {
        let manifest = json!({"version": version, "made": "2027-01-01T00:00:00Z", "with_keys": false}).to_string();
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        let mut header = tar::Header::new_gnu();
        header.set_size(manifest.len() as u64);
        archive.append_data(&mut header, "pagu-backup.json", manifest.as_bytes()).unwrap();
        header.set_size(0);
        header.set_entry_type(tar::EntryType::Symlink);
        archive.append_link(&mut header, link, home.user()).unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    };
    let mut flipped = good.clone();
    flipped[good.len() - 6] ^= 1;
    for (bytes, why) in [
        (b"Dear diary".to_vec(), "not a file that `pagu backup` wrote"),
        (good[..good.len() / 2].to_vec(), "cut short"),
        (flipped, "damaged"),
        (made("99.0.0", "home/crabs/a/box/link"), "Upgrade pagu"),
        (made("0.1.0", "home/crabs/a/box"), "which no backup does"),
    ] {
        let other = TestHome::default();
        fs::write(other.project().join("bad"), bytes).unwrap();
        let refusal = pagu(&other, &["restore", "bad"]).failed();
        assert!(refusal.contains(why), "{refusal}");
        assert_eq!(fs::read_dir(other.path()).unwrap().count(), 0);
    }

    fs::write(home.path().join("vault.db"), "this was once a database, and is not one now").unwrap();
    assert!(pagu(&home, &["backup", "partly.tgz"]).failed().contains("vault.db is damaged"));
    pagu(&home, &["restore", "partly.tgz", "--crab", "coral", "--as", "rescued"]).ok();
}
