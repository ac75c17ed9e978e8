-- A call's role, which its score rests on, was once read from its name.
UPDATE task_turns SET turn = json_set(turn, '$.calls', json((
    SELECT json_group_array(json_set(value, '$.role', CASE
        WHEN value ->> 'name' IN ('think', 'write_todos', 'update_todo', 'use_skill', 'list_skills', 'ask_user') THEN 'notes'
        WHEN value ->> 'name' = 'execute' THEN 'command'
        ELSE 'work'
    END))
    FROM json_each(turn, '$.calls')
)))
WHERE json_valid(turn);
