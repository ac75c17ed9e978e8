//! Behaviour of `pagu-store` through its public surface.

use pagu_store::{Db, Error};

const NOTES: &str = "CREATE TABLE notes (text TEXT)";

fn notes(db: &Db) -> Vec<String> {
    db.read(|c| c.prepare("SELECT text FROM notes")?.query_map([], |row| row.get(0))?.collect()).unwrap()
}

fn add(db: &Db, text: &str) -> Result<(), Error> {
    db.write(|c| Ok(c.execute("INSERT INTO notes VALUES (?)", [text]).map(drop)?))
}

#[test]
fn a_failed_write_takes_back_the_writes_inside_it() {
    let db = Db::in_memory().unwrap();
    db.migrate("notes", &[NOTES]).unwrap();
    let failed: Result<(), Error> = db.write(|c| {
        add(&db, "lost")?;
        Ok(c.execute_batch("not sql")?)
    });
    assert!(failed.is_err());
    db.write_synced(|_| add(&db, "kept")).unwrap();
    assert_eq!(notes(&db), ["kept"]);
}

#[test]
fn a_file_from_a_newer_release_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.db");
    std::fs::write(folder.path().join("state.db.before-0.0.1"), "from the upgrade before").unwrap();
    let newer = Db::open(&path).unwrap();
    newer.migrate("notes", &[NOTES]).unwrap();
    newer.migrate("notes", &[NOTES, "ALTER TABLE notes ADD colour TEXT"]).unwrap();
    drop(newer);
    let before = std::fs::read(&path).unwrap();

    let error = Db::open(&path).unwrap().migrate("notes", &[NOTES]).unwrap_err();
    assert!(error.to_string().contains("newer pagu"), "{error}");
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn a_migration_that_another_connection_made_is_not_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| Db::open(&folder.path().join("shared.db")).unwrap());
    second.migrate("nothing", &[]).unwrap();
    for db in [first, second] {
        db.migrate("notes", &["CREATE TABLE notes (text TEXT)"]).unwrap();
    }
}

const COPY: &str = concat!("state.db.before-", env!("CARGO_PKG_VERSION"));
const COLOURS: &str = "ALTER TABLE notes ADD colour TEXT";

#[test]
fn an_upgrade_leaves_one_copy_that_the_older_release_opens() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.db");
    let copies = || {
        let names = std::fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().file_name());
        names.filter_map(|name| name.into_string().ok()).filter(|name| name.contains("before")).collect::<Vec<_>>()
    };
    let older = Db::open(&path).unwrap();
    older.migrate("notes", &[NOTES]).unwrap();
    older.migrate("tags", &["CREATE TABLE tags (name TEXT)"]).unwrap();
    add(&older, "still in the write-ahead log").unwrap();
    assert!(copies().is_empty(), "a first migration has nothing to lose");

    let newer = Db::open(&path).unwrap();
    newer.migrate("notes", &[NOTES, "DELETE FROM notes"]).unwrap();
    Db::open(&path).unwrap().migrate("tags", &["CREATE TABLE tags (name TEXT)", "DROP TABLE tags"]).unwrap();
    assert_eq!(copies(), [COPY]);
    assert!(pagu_store::is_upgrade_copy(&copies()[0]));

    let copy = Db::open(&folder.path().join(&copies()[0])).unwrap();
    copy.migrate("notes", &[NOTES]).unwrap();
    copy.migrate("tags", &["CREATE TABLE tags (name TEXT)"]).unwrap();
    assert_eq!(notes(&copy), ["still in the write-ahead log"]);
    assert!(notes(&newer).is_empty());

    drop(copy);
    newer.drop_upgrade_copies();
    assert!(copies().is_empty());
}

#[test]
fn nothing_is_migrated_that_could_not_be_copied() {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(&folder.path().join("state.db")).unwrap();
    db.migrate("notes", &[NOTES]).unwrap();
    std::fs::create_dir(folder.path().join(COPY)).unwrap();
    let error = db.migrate("notes", &[NOTES, COLOURS]).unwrap_err();
    assert!(matches!(error, Error::Copy { .. }), "{error}");
    db.migrate("notes", &[NOTES]).unwrap();

    let in_memory = Db::in_memory().unwrap();
    in_memory.migrate("notes", &[NOTES]).unwrap();
    in_memory.migrate("notes", &[NOTES, COLOURS]).unwrap();
}

#[test]
fn a_damaged_page_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.db");
    let db = Db::open(&path).unwrap();
    db.migrate("notes", &[NOTES]).unwrap();
    (0..50).for_each(|_| add(&db, &"tide ".repeat(100)).unwrap());
    drop(db);
    pagu_store::check(&path).unwrap();

    let mut bytes = std::fs::read(&path).unwrap();
    let last_page = bytes.len() - 4096;
    bytes[last_page..].fill(0xFF);
    std::fs::write(&path, bytes).unwrap();
    assert!(matches!(pagu_store::check(&path), Err(Error::Damaged { .. })));
    assert!(matches!(pagu_store::copy(&path, &folder.path().join("copy")), Err(Error::Damaged { .. })));
}

#[test]
fn a_store_that_is_now_gone_or_empty_is_damage_and_its_log_is_kept() {
    let losses: [fn(&std::path::Path); 4] = [
        |path| std::fs::remove_file(path).unwrap(),
        |path| std::fs::write(path, "").unwrap(),
        |path| std::fs::write(path, "\n").unwrap(),
        |path| std::fs::remove_file(path).and_then(|()| std::fs::create_dir(path)).unwrap(),
    ];
    for (lose, keeps_log) in losses.into_iter().flat_map(|lose| [(lose, true), (lose, false)]) {
        let folder = tempfile::tempdir().unwrap();
        let (path, log) = (folder.path().join("vault.db"), folder.path().join("vault.db-wal"));
        assert!(!pagu_store::existed(&path));
        let db = Db::open(&path).unwrap();
        db.migrate("notes", &[NOTES]).unwrap();
        if keeps_log {
            db.close_lightly().unwrap();
        }
        drop(db);
        let logged = std::fs::read(&log).ok();
        assert_eq!(logged.is_some(), keeps_log);
        lose(&path);

        assert!(matches!(Db::open(&path), Err(Error::Damaged { .. })));
        assert!(matches!(pagu_store::check(&path), Err(Error::Damaged { .. })));
        assert!(matches!(pagu_store::copy(&path, &folder.path().join("copy")), Err(Error::Damaged { .. })));
        assert_eq!(Vec::from_iter(pagu_store::stores_in(folder.path())), std::slice::from_ref(&path));
        assert_eq!(std::fs::read(&log).ok(), logged);

        pagu_store::set_aside(&path, &folder.path().join("aside")).unwrap();
        pagu_store::create(&path).unwrap();
        let afresh = Db::open(&path).unwrap();
        afresh.migrate("notes", &[NOTES]).unwrap();
        assert!(notes(&afresh).is_empty());
    }
}

#[test]
fn a_blank_database_in_a_stores_place_is_damage() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("home.db");
    drop(Db::open(&path).unwrap());
    std::fs::remove_file(&path).unwrap();
    rusqlite::Connection::open(&path).unwrap().execute_batch("VACUUM").unwrap();
    assert!(matches!(Db::open(&path), Err(Error::Damaged { .. })));
}

#[test]
fn nothing_is_written_to_a_store_that_was_lost_while_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("home.db");
    let db = Db::open(&path).unwrap();
    db.migrate("notes", &[NOTES]).unwrap();
    std::fs::remove_file(&path).unwrap();
    let refusal = add(&db, "into the void").unwrap_err().to_string();
    assert!(refusal.contains("home.db: it is gone"), "{refusal}");
}

#[test]
fn many_who_open_a_new_store_at_once_share_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("vault.db");
    let write = || {
        let db = Db::open(&path).unwrap();
        db.migrate("notes", &[NOTES]).and_then(|()| add(&db, "one")).unwrap();
    };
    std::thread::scope(|threads| (0..8).for_each(|_| drop(threads.spawn(write))));
    assert_eq!(notes(&Db::open(&path).unwrap()).len(), 8);
}
