ALTER TABLE inbox ADD COLUMN origin TEXT NOT NULL DEFAULT 'owner';

INSERT INTO tasks (id, kind, origin, started, ended, status, data)
SELECT 'job run ' || id, 'job', coalesce('schedule:' || job, 'owner'), due,
    iif(is_over, coalesce(ended, due), NULL), iif(is_over, outcome, NULL), data
FROM (
    SELECT *, outcome IN ('done', 'failed', 'interrupted') AS is_over,
        CAST(unixepoch(data ->> 'due', 'subsec') * 1000 AS INTEGER) AS due,
        CAST(unixepoch(data ->> 'ended', 'subsec') * 1000 AS INTEGER) AS ended
    FROM runs
) ORDER BY id;
INSERT INTO slots SELECT 'job_runs', seq FROM sqlite_sequence WHERE name = 'runs';
DROP TABLE runs;

-- The cycle under way, if there is one.
INSERT INTO tasks (id, kind, origin, started, data)
SELECT 'cycle ' || number, 'cycle', origin, started, json_set(cycle, '$.number', number, '$.origin', origin)
FROM (
    SELECT value ->> 'cycles' AS number, value -> 'cycle' AS cycle,
        iif(value ->> '$.cycle.heard' > 0, 'owner', 'crab') AS origin,
        coalesce((SELECT max(at) FROM events WHERE type = 'cycle_start'), 0) AS started
    FROM slots WHERE name = 'life' AND value ->> 'cycle' NOTNULL
);
INSERT INTO task_bases SELECT number, value -> 'messages', 0 FROM tasks, slots WHERE kind = 'cycle' AND name = 'conversation';
INSERT INTO task_states SELECT number, value -> 'state' FROM tasks, slots WHERE kind = 'cycle' AND name = 'conversation';
UPDATE slots SET value = json_remove(value, '$.cycle') WHERE name = 'life';
DELETE FROM slots WHERE name IN ('conversation', 'wish');
