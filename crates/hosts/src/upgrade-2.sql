-- What the session is working on, if anyone said so.
ALTER TABLE host_sessions ADD COLUMN focus TEXT;
