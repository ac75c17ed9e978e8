CREATE TABLE approvals (number INTEGER PRIMARY KEY, is_open INTEGER NOT NULL, data TEXT NOT NULL);
CREATE INDEX approvals_open ON approvals (number) WHERE is_open;
