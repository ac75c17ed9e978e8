-- The numbers of the memories that the checker has weighed, and when it is next asked after a failure.
ALTER TABLE memory_state ADD COLUMN weighed_from INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memory_state ADD COLUMN weighed_through INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memory_state ADD COLUMN checker_rests_until INTEGER NOT NULL DEFAULT 0;

-- What the owner said and capture passed over, until the checker has seen it.
CREATE TABLE memory_remarks (
    n INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT NOT NULL, source TEXT NOT NULL, session TEXT, project TEXT, at INTEGER NOT NULL
);
