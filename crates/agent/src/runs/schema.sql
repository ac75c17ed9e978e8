CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    folder TEXT NOT NULL,
    task TEXT NOT NULL,
    model TEXT NOT NULL,
    process INTEGER NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT,
    result TEXT,
    warning TEXT
);
CREATE INDEX runs_by_folder ON runs (folder);
CREATE INDEX runs_by_age ON runs (started);

-- The state of the loop changes at every step, so it has a row of its own that stays small.
CREATE TABLE run_states (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    state TEXT NOT NULL
);

-- Only ever appended to, so it is also the archive of whatever compaction removes.
CREATE TABLE run_messages (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    message TEXT NOT NULL
);
CREATE INDEX run_messages_by_run ON run_messages (run);

-- What a run inherited, or what compaction last left. Its conversation is this and its messages after `until`.
CREATE TABLE run_bases (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    messages TEXT NOT NULL,
    until INTEGER NOT NULL
);

CREATE TABLE run_turns (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    turn TEXT NOT NULL
);
CREATE INDEX run_turns_by_run ON run_turns (run);
