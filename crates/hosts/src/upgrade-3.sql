-- A few bits of the hash of each secret, enough to mask it when it is said again, and too few to find it by.
CREATE TABLE host_secrets (
    session TEXT NOT NULL REFERENCES host_sessions ON DELETE CASCADE,
    mark INTEGER NOT NULL,
    PRIMARY KEY (session, mark)
) WITHOUT ROWID;
