-- The sandbox says what a command is about to change, so no folder is copied ahead.
DELETE FROM files;
DROP TABLE files;
DROP TABLE folders;
DROP INDEX changes_running;
ALTER TABLE changes DROP COLUMN began;
ALTER TABLE changes DROP COLUMN alive;
ALTER TABLE changes DROP COLUMN process;
-- A monitor's change is taken back only by its id.
ALTER TABLE changes ADD COLUMN background INTEGER NOT NULL DEFAULT 0;

-- Where the old content is, if no copy is here: `git ID`, or `moved INODE BYTES` for another path of the change.
ALTER TABLE edits ADD COLUMN old_elsewhere TEXT;
-- Someone else built on an earlier edit of the same change, which therefore stays.
ALTER TABLE edits ADD COLUMN built_on INTEGER NOT NULL DEFAULT 0;
ALTER TABLE edits ADD COLUMN undone INTEGER NOT NULL DEFAULT 0;
CREATE INDEX edits_elsewhere ON edits (old_elsewhere) WHERE old_elsewhere NOTNULL;
UPDATE edits SET undone = 1 WHERE change IN (SELECT number FROM changes WHERE undone);

-- A command or a tool's call that is changing files, and when it last was.
CREATE TABLE writers (id INTEGER PRIMARY KEY AUTOINCREMENT, process INTEGER NOT NULL, alive INTEGER NOT NULL);
-- What was at the paths that it has not finished with. `change` is NULL where undo is off.
CREATE TABLE pending (
    change INTEGER REFERENCES changes ON DELETE CASCADE,
    root TEXT NOT NULL,
    path TEXT NOT NULL,
    old_mode INTEGER,
    old_hash TEXT,
    old_elsewhere TEXT,
    writer INTEGER NOT NULL REFERENCES writers,
    background INTEGER NOT NULL,
    PRIMARY KEY (root, path, writer)
) WITHOUT ROWID;
CREATE INDEX pending_by_change ON pending (change);
CREATE INDEX pending_by_old ON pending (old_hash) WHERE old_hash NOTNULL;
CREATE TRIGGER pending_dropped AFTER DELETE ON pending WHEN old.old_hash NOTNULL BEGIN
    INSERT OR IGNORE INTO loose VALUES (old.old_hash);
END;

-- The files of a crab's box as its own work last left them.
CREATE TABLE written (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, background INTEGER NOT NULL) WITHOUT ROWID;
