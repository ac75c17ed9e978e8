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
