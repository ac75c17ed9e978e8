//! Who may do what: permissions and hooks. A sub-agent starts from a copy of its parent's, and nothing here can be
//! loosened once it is set.

use std::sync::Arc;

use futures_util::FutureExt;
use pagu_config::AgentSettings;
use pagu_protocol::{Message, ToolCall};
use pagu_runtime::{Answer, Approver, Scope, Why};
use pagu_tools::{Output, Role, Toolbox};

use crate::{Agent, compaction::shorten, subagents};

/// A hook's opinion of a call. The strictest of all opinions holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    Allow,
    /// Runs after a yes from whoever [`Agent::ask_with`] reaches. Where nobody can be asked, the answer is no.
    Ask,
    /// The model is told this reason.
    Block(String),
}

type BeforeModel = dyn Fn(&mut Vec<Message>) + Send + Sync;
type BeforeTool = dyn Fn(&ToolCall) -> Permission + Send + Sync;
type AfterTool = dyn Fn(&ToolCall, &mut Output) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Control {
    bans: Vec<Ban>,
    /// Tools that a ban took out of the toolbox.
    removed: Vec<String>,
    dry_run: bool,
    pub before_model: Vec<Arc<BeforeModel>>,
    before_tool: Vec<Arc<BeforeTool>>,
    pub after_tool: Vec<Arc<AfterTool>>,
}

/// Bans the listed tools, or all the others.
#[derive(Clone)]
struct Ban {
    names: Vec<String>,
    listed: bool,
    cause: &'static str,
}

impl Control {
    /// What bans this tool whatever its arguments.
    pub fn ban(&self, tools: &Toolbox, tool: &str) -> Option<&'static str> {
        let applies = |ban: &&Ban| match ban.listed {
            true => lists(&ban.names, tool) || tools.stands_for(tool).iter().any(|tool| lists(&ban.names, tool)),
            // The tools that it leads to are judged themselves.
            false => !lists(&ban.names, tool) && !tools.leads_to_others(tool),
        };
        self.bans.iter().find(applies).map(|ban| ban.cause)
    }
}

fn lists(names: &[String], tool: &str) -> bool {
    let tool = tool.to_lowercase();
    let mut names = names.iter().map(|name| name.to_lowercase());
    names.any(|name| name.strip_suffix('*').map_or(name == tool, |prefix| tool.starts_with(prefix)))
}

fn owned(names: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl Agent {
    /// These tools never run, and the model is not offered them. A name may end in `*`.
    pub fn block_tools(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.ban(owned(names), true, "`block_tools`")
    }

    /// Blocks every other tool.
    pub fn allow_only_tools(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.ban(owned(names), false, "`allow_tools`")
    }

    /// These tools run only after a yes.
    pub fn ask_tools(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let names = owned(names);
        self.before_tool(move |call| if lists(&names, &call.name) { Permission::Ask } else { Permission::Allow })
    }

    /// How to ask whether a call may run.
    pub fn ask_with<F>(self, ask: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        let answer = |yes| if yes { Answer::Yes } else { Answer::NotNow("the user said no.".into()) };
        self.approver(Approver::new(move |question| ask(question.call).map(answer)))
    }

    /// In place of [`Agent::ask_with`], for whoever also wants to know why it is asked.
    pub fn approver(mut self, approver: Approver) -> Self {
        self.scope.approver = approver;
        self
    }

    /// Only tools that change nothing run.
    pub fn dry_run(mut self) -> Self {
        self.control.dry_run = true;
        self
    }

    /// Edits the messages of each request. The conversation itself keeps none of the edits, so they never pile up.
    pub fn before_model(mut self, hook: impl Fn(&mut Vec<Message>) + Send + Sync + 'static) -> Self {
        self.control.before_model.push(Arc::new(hook));
        self
    }

    /// Judges each call before it runs.
    pub fn before_tool(mut self, hook: impl Fn(&ToolCall) -> Permission + Send + Sync + 'static) -> Self {
        self.control.before_tool.push(Arc::new(hook));
        self
    }

    /// Edits each result before the model or a record sees it.
    pub fn after_tool(mut self, hook: impl Fn(&ToolCall, &mut Output) + Send + Sync + 'static) -> Self {
        self.control.after_tool.push(Arc::new(hook));
        self
    }

    /// Adds `text` to the system prompt, once.
    pub fn inject_context(self, text: &str) -> Self {
        Self { scope: self.scope.clone().told(text), ..self.add_context(text) }
    }

    /// For text that is not the owner's.
    #[doc(hidden)]
    pub fn add_context(mut self, text: &str) -> Self {
        let text = text.trim();
        if !text.is_empty() && self.context.iter().all(|earlier| earlier != text) {
            self.context.push(text.into());
        }
        self
    }

    /// Keeps about `max_chars` of each result: its start and its end.
    pub fn truncate_output(self, max_chars: usize) -> Self {
        self.after_tool(move |_, output| _ = shorten(&mut output.text, max_chars))
    }

    pub(crate) fn permitted_by(mut self, settings: &AgentSettings) -> Self {
        self.control.dry_run |= settings.dry_run;
        if !settings.allow_tools.is_empty() {
            self = self.allow_only_tools(&settings.allow_tools);
        }
        if !settings.shell {
            self = self.ban_commands("`shell = off`");
        }
        self.block_tools(&settings.block_tools).ask_tools(&settings.ask_tools)
    }

    /// Blocks every tool that runs a program. The model is told `cause`.
    #[doc(hidden)]
    pub fn ban_commands(self, cause: &'static str) -> Self {
        let commands = owned(self.tools.names().filter(|name| self.tools.role(name) == Role::Command));
        self.ban(commands, true, cause)
    }

    /// What the tool of this name is for.
    #[doc(hidden)]
    pub fn role(&self, name: &str) -> Role {
        if self.delegates(name) { Role::Delegation } else { self.tools.role(name) }
    }

    pub(crate) fn ban(mut self, names: Vec<String>, listed: bool, cause: &'static str) -> Self {
        self.control.bans.push(Ban { names, listed, cause });
        let banned: Vec<_> = owned(self.tools.names().filter(|name| self.control.ban(&self.tools, name).is_some()));
        self.tools.retain(|name| banned.iter().all(|banned| banned != name));
        self.control.removed.extend(banned);
        self
    }

    /// Whether a name in a list of permissions matches any tool, blocked or not. If not, it is probably misspelt.
    pub fn knows_tool(&self, name: &str) -> bool {
        let removed = self.control.removed.iter().map(String::as_str);
        self.tools.names().chain(removed).chain([subagents::TOOL]).any(|tool| lists(&[name.into()], tool))
    }

    /// Whether the call may run, or why not.
    pub async fn permit(&self, call: &ToolCall) -> Result<(), String> {
        self.scope_for(&self.scope, call).await.map(drop)
    }

    /// The scope in which a call runs, if it may.
    pub(crate) async fn scope_for(&self, scope: &Scope, call: &ToolCall) -> Result<Scope, String> {
        let (control, name, scope) = (&self.control, &call.name, scope.for_call(call));
        if let Some(cause) = control.ban(&self.tools, name) {
            return Err(format!("`{name}` is blocked by {cause}."));
        }
        if control.dry_run && !self.tools.read_only(call) && !self.delegates(name) {
            return Err("this is a dry run (`dry_run`). Carry on as if the call had worked.".into());
        }
        let others: Vec<_> =
            self.tools.stands_for(name).iter().map(|name| ToolCall { name: (*name).into(), ..call.clone() }).collect();
        match others.iter().chain([call]).flat_map(|call| control.before_tool.iter().map(move |hook| hook(call))).max()
        {
            Some(Permission::Block(reason)) => Err(reason),
            Some(Permission::Ask) if !self.tools.is_harmless(call) => scope.approve(Why::Listed).await.map(|()| scope),
            _ => Ok(scope),
        }
    }
}
