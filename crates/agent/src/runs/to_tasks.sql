INSERT INTO tasks (id, kind, origin, started, ended, status, data)
SELECT 'run ' || id, 'run', 'owner', started, ended, status,
    json_object('folder', folder, 'task', task, 'model', model, 'process', process, 'result', result, 'warning', warning)
FROM runs ORDER BY number;

CREATE TEMP VIEW moved AS SELECT runs.number AS run, tasks.number AS task FROM runs JOIN tasks ON tasks.id = 'run ' || runs.id;
INSERT INTO task_states SELECT task, state FROM run_states JOIN moved USING (run);
INSERT INTO task_messages SELECT number, task, message FROM run_messages JOIN moved USING (run);
INSERT INTO task_bases SELECT task, messages, until FROM run_bases JOIN moved USING (run);
INSERT INTO task_turns SELECT task, turn FROM run_turns JOIN moved USING (run) ORDER BY run_turns.rowid;
DROP VIEW moved;

-- A message must be numbered after every `until`, even where the one of that number has expired.
DELETE FROM sqlite_sequence WHERE name = 'task_messages';
INSERT INTO sqlite_sequence SELECT 'task_messages', seq FROM sqlite_sequence WHERE name = 'run_messages';

DROP TABLE run_turns;
DROP TABLE run_bases;
DROP TABLE run_messages;
DROP TABLE run_states;
DROP TABLE runs;
