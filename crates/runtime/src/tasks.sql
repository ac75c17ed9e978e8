-- `id` is also the name under which undo keeps the task's changes. `data` is what a task of that kind is about.
CREATE TABLE tasks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    origin TEXT NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    status TEXT,
    stopping INTEGER NOT NULL DEFAULT 0,
    data TEXT NOT NULL
);
CREATE INDEX tasks_open ON tasks (kind) WHERE ended IS NULL;
CREATE INDEX tasks_by_origin ON tasks (kind, origin);
CREATE INDEX tasks_by_age ON tasks (kind, started);

-- Where a task stands. It changes at every step, so it has a row of its own that stays small.
CREATE TABLE task_states (
    task INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    state TEXT NOT NULL
);

-- Only ever appended to, so it is also the archive of whatever compaction removes.
CREATE TABLE task_messages (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    message TEXT NOT NULL
);
CREATE INDEX task_messages_by_task ON task_messages (task);

-- What a task inherited, or what compaction last left. Its conversation is this and its messages after `until`.
CREATE TABLE task_bases (
    task INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    messages TEXT NOT NULL,
    until INTEGER NOT NULL
);

CREATE TABLE task_turns (
    task INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    turn TEXT NOT NULL
);
CREATE INDEX task_turns_by_task ON task_turns (task);
