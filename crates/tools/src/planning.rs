//! Tools that change nothing outside the conversation: thinking aloud, a to-do list, a question.

use std::{convert::Infallible, fmt::Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FnTool, Role, state::Caller, tool};

const MAX_TODOS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Todo {
    text: String,
    done: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Think {
    thought: String,
}

#[derive(Deserialize, JsonSchema)]
struct WriteTodos {
    todos: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct UpdateTodo {
    /// From 0
    index: usize,
}

#[derive(Deserialize, JsonSchema)]
struct AskUser {
    question: String,
}

pub(crate) fn tools() -> [FnTool; 3] {
    let think = async |Think { thought }| Ok::<_, Infallible>(thought);
    [
        tool("think", "Reason before you act. Changes nothing.", think),
        tool("write_todos", "Replace your to-do list. Use it for work of several steps.", write_todos),
        tool("update_todo", "Mark one to-do as done.", update_todo),
    ]
    .map(|tool| tool.reads_only().with_role(Role::Notes))
}

async fn write_todos(WriteTodos { todos }: WriteTodos) -> Result<String, String> {
    if todos.len() > MAX_TODOS {
        return Err(format!("a list holds at most {MAX_TODOS} to-dos. Group them into larger steps"));
    }
    let todos: Vec<_> = todos.into_iter().map(|text| Todo { text, done: false }).collect();
    let shown = show(&todos);
    Caller::current().state.lock().todos = todos;
    Ok(shown)
}

async fn update_todo(UpdateTodo { index }: UpdateTodo) -> Result<String, String> {
    let caller = Caller::current();
    let todos = &mut caller.state.lock().todos;
    match todos.get_mut(index) {
        Some(todo) => todo.done = true,
        None => return Err(format!("there is no to-do {index}. write_todos makes the list.\n{}", show(todos))),
    }
    Ok(show(todos))
}

fn show(todos: &[Todo]) -> String {
    let line = |(index, todo): (_, &Todo)| format!("{index}. [{}] {}\n", if todo.done { 'x' } else { ' ' }, todo.text);
    let done = todos.iter().filter(|todo| todo.done).count();
    format!("{}{done} of {} done", todos.iter().enumerate().map(line).collect::<String>(), todos.len())
}

/// The `ask_user` tool, for a caller that has someone to ask. `ask` takes the question and may wait without limit.
pub fn ask_user<F, E>(ask: impl Fn(String) -> F + Send + Sync + 'static) -> FnTool
where
    F: Future<Output = Result<String, E>> + Send + 'static,
    E: Display + 'static,
{
    let description = "Ask the user something that you cannot find out, and wait for the answer.";
    tool("ask_user", description, move |AskUser { question }| ask(question))
        .with_time_limit(None)
        .with_role(Role::Notes)
}
