ALTER TABLE memory_collections ADD COLUMN project TEXT;

CREATE TABLE memory_marks (
    id TEXT PRIMARY KEY,
    collection TEXT,
    fingerprint INTEGER NOT NULL,
    pinned INTEGER NOT NULL,
    snoozed_until INTEGER,
    archived_at INTEGER,
    superseded_by TEXT,
    uses INTEGER NOT NULL
);
CREATE INDEX memory_marks_by_text ON memory_marks (collection, fingerprint);

-- Words are split differently, and more of a file's front matter is kept.
ALTER TABLE memory_state ADD COLUMN index_is_old INTEGER NOT NULL DEFAULT 0;
UPDATE memory_state SET index_is_old = memories > 0;
UPDATE memory_files SET size = -1;
