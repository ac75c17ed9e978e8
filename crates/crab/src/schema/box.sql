-- The first release made these along with the receipts. `unkept` lists the owner's documents that have yet to be read.
CREATE TABLE IF NOT EXISTS unkept (path TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS research (folder TEXT PRIMARY KEY, question TEXT NOT NULL);
