//! What a job does, and what comes of it.

use pagu_protocol::{Origin, text::one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Author, Progress, invalid, steps::JobTools};
use crate::{Crab, MAX_MESSAGE_CHARS, Result};
use pagu_config::Config;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    /// Says this to the owner.
    Remind {
        text: String,
    },
    Tool(Step),
    Workflow {
        name: String,
        #[serde(default)]
        args: String,
    },
    /// A routine: a cycle on this prompt.
    Prompt {
        text: String,
    },
    /// A routine: a cycle that follows this skill.
    Skill {
        name: String,
        #[serde(default)]
        args: String,
    },
    /// A routine that `claude -p` carries out in the crab's project. Only the owner can have one.
    Claude {
        text: String,
    },
}

/// One call of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub tool: String,
    // An object, or words that fill the tool's required arguments in order.
    #[serde(default, alias = "arguments")]
    pub args: Value,
}

/// What came of an action.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub ok: bool,
    pub output: String,
    /// pagu's own record of the tools that ran.
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub ok: bool,
    pub error: Option<String>,
}

impl Report {
    pub(crate) fn of(ok: bool, output: impl Into<String>) -> Self {
        Self { ok, output: output.into(), calls: Vec::new() }
    }
}

impl Call {
    pub(super) fn of(tool: &str, ok: bool, output: &str) -> Self {
        Self { tool: tool.into(), ok, error: (!ok).then(|| one_line(output, 200)) }
    }
}

impl Action {
    pub fn needs_model(&self) -> bool {
        matches!(self, Self::Prompt { .. } | Self::Skill { .. })
    }

    pub(super) fn is_routine(&self) -> bool {
        self.needs_model() || matches!(self, Self::Claude { .. })
    }

    pub(super) fn check_size(&self) -> Result<()> {
        let (Self::Remind { text: main }
        | Self::Prompt { text: main }
        | Self::Claude { text: main }
        | Self::Workflow { name: main, .. }
        | Self::Skill { name: main, .. }
        | Self::Tool(Step { tool: main, .. })) = self;
        if main.trim().is_empty() || self.to_string().chars().count() > MAX_MESSAGE_CHARS {
            return invalid(format!("say what the job is to do, in 1 to {MAX_MESSAGE_CHARS} characters"));
        }
        Ok(())
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let words = match self {
            Self::Remind { text } => format!("remind: {text}"),
            Self::Prompt { text } => format!("prompt: {text}"),
            Self::Claude { text } => format!("claude: {text}"),
            Self::Workflow { name, args } => format!("workflow {name} {args}"),
            Self::Skill { name, args } => format!("skill {name} {args}"),
            Self::Tool(Step { tool, args: Value::Null }) => tool.clone(),
            Self::Tool(Step { tool, args: Value::String(words) }) => format!("{tool} {words}"),
            Self::Tool(Step { tool, args }) => format!("{tool} {args}"),
        };
        out.write_str(words.trim_end())
    }
}

/// Checks and carries out what a job does. It stores nothing.
#[derive(Clone, Copy)]
pub struct Actions<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) config: &'a Config,
}

impl Actions<'_> {
    /// The tools that the owner's jobs and workflows can call.
    pub async fn tool_names(&self) -> Result<Vec<String>> {
        Ok(self.rehearsal(Author::Owner).await?.agent.toolbox().names().map(Into::into).collect())
    }

    /// A job's tools, of which only those run that change nothing.
    pub(super) async fn rehearsal(&self, author: Author) -> Result<JobTools> {
        let origin = if author == Author::Owner { Origin::Owner } else { Origin::Crab };
        Ok(JobTools { dry_run: true, ..self.job_tools(self.crab.scope("rehearsal", &origin, false)?, author).await })
    }

    /// Refuses an action whose tool, workflow or skill is not there, so that a slip shows now and not at its hour.
    pub async fn check(&self, action: &Action, author: Author) -> Result<()> {
        action.check_size()?;
        match action {
            Action::Tool(step) => self.rehearsal(author).await?.read(step).map(drop).or_else(invalid),
            Action::Workflow { name, .. } => self.crab.workflows().get(name).map(drop),
            Action::Skill { name, .. } => {
                let step = Step { tool: "use_skill".into(), args: json!({"name": name}) };
                let tools = self.rehearsal(author).await?;
                if tools.read(&step).is_err() {
                    return invalid("this crab has no skills. Put one in the `skills` folder of pagu's home");
                }
                let loaded = tools.run(Progress::new(vec![step], None)).await;
                if loaded.ok { Ok(()) } else { invalid(loaded.output) }
            }
            Action::Claude { .. } => self.crab.claude_code().project(author).map(drop),
            Action::Remind { .. } | Action::Prompt { .. } => Ok(()),
        }
    }

    /// A dry run: tools that change nothing run, and all else is only described. No model is called.
    pub async fn rehearse(&self, action: &Action, author: Author) -> Result<Report> {
        self.check(action, author).await?;
        Ok(match (self.steps_of(action)?, action) {
            (Some(steps), _) => self.rehearsal(author).await?.run(steps).await,
            (None, Action::Remind { text }) => Report::of(true, format!("would say: {text}")),
            (None, Action::Claude { text }) => Report::of(true, format!("would give Claude Code: {text}")),
            (None, routine) => Report::of(true, format!("would give the model the {routine}")),
        })
    }

    /// `None` unless the action is a row of tool calls.
    pub(super) fn steps_of(&self, action: &Action) -> Result<Option<Progress>> {
        Ok(match action {
            Action::Tool(step) => Some(Progress::new(vec![step.clone()], None)),
            Action::Workflow { name, args } => {
                Some(Progress::new(self.crab.workflows().get(name)?.steps_for(args), Some(args.clone())))
            }
            _ => None,
        })
    }
}
