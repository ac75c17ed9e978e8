-- Without it, a request that opens a session reads every run that is kept.
CREATE INDEX runs_by_session ON tasks (data ->> 'session')
WHERE kind = 'run' AND json_valid(data) AND data ->> 'session' NOTNULL;
