-- `rank` is that of the card's next step, if it has one, and `due` when that may be tried. `stamp` is the report's as
-- the card last saw it. `said` is what the owner has typed into the card.
CREATE TABLE projects (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    rank INTEGER,
    due INTEGER NOT NULL DEFAULT 0,
    report TEXT,
    stamp TEXT,
    said TEXT,
    data TEXT NOT NULL
);
CREATE INDEX projects_with_work ON projects (rank, number) WHERE rank NOTNULL;
CREATE INDEX projects_by_report ON projects (report, stamp) WHERE report NOTNULL;
CREATE INDEX projects_with_words ON projects (number) WHERE said NOTNULL;

CREATE TABLE revisions (project INTEGER NOT NULL, at INTEGER NOT NULL, data TEXT NOT NULL);
CREATE INDEX revisions_by_project ON revisions (project);
CREATE INDEX revisions_by_age ON revisions (at);

-- `source` is a page's address, or a document's path.
CREATE TABLE claims (project INTEGER NOT NULL, source TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX claims_by_project ON claims (project);
CREATE INDEX claims_by_source ON claims (source);

CREATE TABLE cited_pages (url TEXT PRIMARY KEY, due INTEGER NOT NULL, data TEXT NOT NULL);
CREATE INDEX cited_pages_by_due ON cited_pages (due);

CREATE TABLE watches (project INTEGER NOT NULL, target TEXT NOT NULL, due INTEGER NOT NULL, seen TEXT, UNIQUE (project, target));

-- The first release kept a question for each folder.
INSERT INTO projects (report, data)
SELECT folder || '/report.md', json_object(
    'question', question, 'title', question, 'state', 'stopped', 'private', json('true'),
    'report', folder || '/report.md', 'files', json_array(folder || '/notes.md')
) FROM research ORDER BY rowid;
DROP TABLE research;
