-- `waiting` is emptied when the work is over; the row stays for its key.
CREATE TABLE assignments (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, waiting TEXT);
CREATE INDEX assignments_waiting ON assignments (id) WHERE waiting IS NOT NULL;

CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE COLLATE NOCASE,
    due INTEGER,
    data TEXT NOT NULL
);

CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT COLLATE NOCASE, outcome TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX runs_by_job ON runs (job, id);
CREATE INDEX runs_by_outcome ON runs (outcome, id);

CREATE TABLE workflows (name TEXT PRIMARY KEY COLLATE NOCASE, data TEXT NOT NULL);

CREATE TABLE monitors (name TEXT PRIMARY KEY COLLATE NOCASE, data TEXT NOT NULL, heard TEXT NOT NULL);
