//! Workflows: tool calls in a row, run with no model.

use pagu_protocol::{Event, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Author, Step, check_name, check_room, invalid, missing, rows};
use crate::Journal;
use crate::{Crab, Result};
use pagu_store::Db;

const MOST_WORKFLOWS: u32 = 200;
const MOST_STEPS: usize = 50;
const MOST_BYTES: usize = 64 << 10;
/// As many as a placeholder can name.
const MOST_WORDS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    pub name: String,
    #[serde(default, alias = "desc")]
    pub description: String,
    #[serde(default)]
    pub steps: Vec<Step>,
    /// A command that runs last, with the words as its arguments and the last result as its input.
    #[serde(default, alias = "interpreter_command")]
    pub interpreter: Option<String>,
    #[serde(default)]
    pub author: Author,
}

impl Workflow {
    /// Reads a workflow's JSON file.
    pub fn parse(file: &[u8]) -> Result<Self> {
        let example = r#"{"name": "double", "steps": [{"tool": "math", "args": "({args}) * 2"}]}"#;
        let refuse = |error| invalid(format!("this is not a workflow: {error}. One looks like {example}"));
        serde_json::from_str(&text::decode(file)).or_else(refuse)
    }

    pub(super) fn steps_for(&self, args: &str) -> Vec<Step> {
        let interpreter = self.interpreter.iter().filter(|command| !command.trim().is_empty()).map(|command| {
            let words = (0..args.split_whitespace().count().min(MOST_WORDS)).map(|place| format!(" {{{place}}}"));
            let command = format!("printf %s {{result}} | {}{}", command.trim(), words.collect::<String>());
            Step { tool: "execute".into(), args: json!({"command": command}) }
        });
        self.steps.iter().cloned().chain(interpreter).collect()
    }
}

/// Named lists of steps.
#[derive(Clone, Copy)]
pub struct Workflows<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
}

impl Workflows<'_> {
    pub fn list(&self) -> Result<Vec<Workflow>> {
        self.db.read(|tx| rows(tx, "SELECT data FROM workflows ORDER BY name", []))
    }

    pub fn get(&self, name: &str) -> Result<Workflow> {
        let mut found = self.db.read(|tx| rows(tx, "SELECT data FROM workflows WHERE name = ?", [name]))?;
        found.pop().ok_or_else(|| missing("workflow", name))
    }

    /// Refuses a workflow with a step that cannot run.
    pub async fn check(&self, workflow: &Workflow) -> Result<()> {
        let tools = self.crab.actions().rehearsal(workflow.author).await?;
        for (number, step) in (1..).zip(&workflow.steps_for("")) {
            tools.read(step).or_else(|why| invalid(format!("step {number}: {why}")))?;
        }
        Ok(())
    }

    /// Adds a workflow, or replaces the one of that name. A crab cannot replace one that its owner wrote or runs.
    pub fn save(&self, workflow: &Workflow) -> Result<()> {
        check_name("workflow", &workflow.name)?;
        let data = serde_json::to_string(workflow)?;
        if !(1..=MOST_STEPS).contains(&workflow.steps_for("").len()) || data.len() > MOST_BYTES {
            return invalid(format!("a workflow has 1 to {MOST_STEPS} steps, in at most {} KiB", MOST_BYTES >> 10));
        }
        self.journal.change(|tx| {
            let old = self.get(&workflow.name).ok();
            let is_the_owners = old.as_ref().is_some_and(|old| old.author == Author::Owner)
                || self.jobs_running(&workflow.name)?.iter().any(|job| job.author == Author::Owner);
            if workflow.author == Author::Crab && is_the_owners {
                return invalid(format!("only your owner can change `{}`. Choose another name", workflow.name));
            }
            if old.is_none() {
                check_room(tx, "workflows", MOST_WORKFLOWS, "workflows")?;
            }
            tx.execute("REPLACE INTO workflows VALUES (?, ?)", (&workflow.name, &data))?;
            self.journal.log(Event::Notice { text: format!("the workflow `{}` was saved", workflow.name) })
        })
    }

    /// Saves it in the place of `old` or, with none, as a new one. No other workflow is overwritten.
    pub fn save_in_place_of(&self, old: Option<&str>, workflow: &Workflow) -> Result<()> {
        self.journal.change(|_| {
            let is_renamed = super::check_free("workflow", &workflow.name, old, self.get(&workflow.name).is_ok())?;
            old.filter(|_| is_renamed).map_or(Ok(()), |old| self.remove(old))?;
            self.save(workflow)
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.journal.change(|tx| {
            let name = self.get(name)?.name;
            if let Some(job) = self.jobs_running(&name)?.first() {
                return invalid(format!("the job `{}` runs this workflow. Remove the job first", job.id));
            }
            tx.execute("DELETE FROM workflows WHERE name = ?", [&name])?;
            self.journal.log(Event::Notice { text: format!("the workflow `{name}` was removed") })
        })
    }

    fn jobs_running(&self, workflow: &str) -> Result<Vec<super::Job>> {
        let query = "SELECT data FROM jobs WHERE data ->> '$.action.type' = 'workflow'
                     AND data ->> '$.action.name' = ? COLLATE NOCASE AND data ->> 'state' != 'finished'";
        self.db.read(|tx| rows(tx, query, [workflow]))
    }
}
