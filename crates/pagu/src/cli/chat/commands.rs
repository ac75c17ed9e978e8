//! The slash commands. None of them needs a model.

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use pagu_crab::{Action, Author, Decision, NewJob, Step};
use pagu_protocol::{Clock, Input, SystemClock, text::one_line};

use super::{Chat, screen::out, shadowclaw};
use crate::cli::{run::printable, wiring};

const HELP: &str = "\
/tool NAME ARGS           call a tool; ARGS is JSON, or words for its required arguments
/run WORKFLOW [ARGS]      run a workflow
/loop WHEN TOOL [ARGS]    add a job: WHEN is 30m, hourly, or words such as: on weekdays at 9
/tools  /skills           list the tools; the workflows and skills
/crons  /webhooks         list the jobs; the webhooks
/brief  /state  /soul     a short account; counts and sizes; the soul file
/approvals                what waits for your yes; /approve ID or /refuse ID answers one
/set KEY VALUE            change a setting, after your yes
/answer ID TEXT           answer a question in a brief
/stop                     end what the crab is doing now, as does Ctrl-C
/pause  /resume           hold the crab's life; let it go on
/clear                    start the conversation afresh; memories stay
/compact                  write everything into state.db and give back unused space
/reconnect                read the settings again and try the model
/exit                     leave, as does Ctrl-D
";

impl Chat {
    pub(super) async fn command(&mut self, line: &str) -> Result<()> {
        let (name, rest) = first_word(line);
        let text = match name.to_lowercase().as_str() {
            "help" => format!(
                "{HELP}\nTools: {}\n{}",
                self.crab.actions().tool_names().await?.join(", "),
                self.skills().await?
            ),
            "tools" => format!(
                "{}\n{}",
                self.crab.actions().tool_names().await?.join("\n"),
                shadowclaw::TOOLS.replace(", ", "\n")
            ),
            "skills" => self.skills().await?,
            "tool" => match first_word(rest) {
                ("list_skills", _) => self.skills().await?,
                (name, args) => match shadowclaw::call(&self.crab, name, args).await? {
                    Some(text) => text,
                    None => self.perform(tool(rest)?).await?,
                },
            },
            "run" => {
                self.perform(Action::Workflow { name: first_word(rest).0.into(), args: first_word(rest).1.into() })
                    .await?
            }
            "loop" => self.add_job(rest).await?,
            "crons" => return self.pagu(&["cron", "list"]).await,
            "webhooks" => return self.pagu(&["webhook", "list"]).await,
            "approvals" => return self.pagu(&["approval", "list"]).await,
            "approve" => self.crab.decide(rest, Decision::Accept)?.to_string(),
            "refuse" => self.crab.decide(rest, Decision::Dismiss)?.to_string(),
            "set" => {
                let (key, value) = first_word(rest);
                format!("{} waits for your yes.", self.crab.proposals().propose_setting(key, value)?.id)
            }
            "answer" => self.crab.answer_question(first_word(rest).0, first_word(rest).1)?,
            "stop" => {
                let words = self.crab.stop_words()?;
                self.crab.inbox().send(Input::Stop, None).map(|_| words)?
            }
            "brief" => self.crab.briefs().write(pagu_crab::BriefKind::Now)?,
            "state" => self.state()?,
            "soul" => self.soul()?,
            "pause" => self.crab.inbox().send(Input::Pause { on: true }, None).map(|_| "Paused.".into())?,
            "resume" => self.crab.inbox().send(Input::Pause { on: false }, None).map(|_| "Resumed.".into())?,
            "clear" => self.crab.clear_talk().map(|()| "The conversation starts afresh. Memories stay.".into())?,
            "compact" => self.crab.compact().and_then(|()| Ok(format!("state.db has {} bytes.", self.size()?)))?,
            "reconnect" => self.reconnect().await?,
            _ => bail!("there is no command /{}. /help lists them", printable(&one_line(name, 40))),
        };
        out(&format!("{}\n", printable(text.trim_end())));
        Ok(())
    }

    /// The crab's driver runs it, so it is in the journal and under the crab's permissions.
    async fn perform(&self, action: Action) -> Result<String> {
        self.crab.actions().check(&action, Author::Owner).await?;
        if self.crab.status()?.paused {
            bail!("the crab is paused. /resume lets it go on");
        }
        let mut run = self.crab.job_runs().start_action(action)?;
        while !run.outcome.is_over() {
            tokio::time::sleep(Duration::from_millis(50)).await;
            run = self.crab.job_runs().get(run.id)?;
        }
        Ok(run.output)
    }

    async fn add_job(&self, words: &str) -> Result<String> {
        // The time is all that comes before a tool's name.
        let tools = self.crab.actions().tool_names().await?;
        let is_tool = |word: &str| word == "skill_run" || tools.iter().any(|tool| tool == Step::own_name(word));
        let mut splits = words.match_indices(' ').map(|(at, _)| words.split_at(at));
        let (when, call) = splits.find(|(_, call)| is_tool(first_word(call).0)).unwrap_or(first_word(words));
        let when = when.trim_matches(['"', '\'']);
        let is_length = serde_json::from_value::<pagu_config::Span>(when.into()).is_ok() && !when.contains(':');
        let schedule = if is_length || when.parse::<u32>().is_ok() { format!("@every {when}") } else { when.into() };
        let action = tool(call)?;
        self.crab.actions().check(&action, Author::Owner).await?;
        let job = self.crab.jobs().add(NewJob { tell: true, ..NewJob::new(schedule, action) })?;
        Ok(format!("{0} runs {1}. `pagu cron remove {0}` ends it.", job.id, self.crab.jobs().words(&job)))
    }

    async fn skills(&self) -> Result<String> {
        let workflows =
            self.crab.workflows().list()?.into_iter().map(|it| format!("{} (workflow): {}\n", it.name, it.description));
        // A crab has this tool only if there are skills.
        let list = Action::Tool(Step { tool: "list_skills".into(), args: serde_json::Value::Null });
        let skills = self.crab.actions().rehearse(&list, Author::Owner).await.map(|report| report.output);
        let text: String = workflows.chain(skills).collect();
        Ok(if text.is_empty() { "There are no workflows or skills yet.".into() } else { text })
    }

    fn state(&self) -> Result<String> {
        let (status, memories) = (self.crab.status()?, self.crab.vault().count()?);
        let (state, jobs) = (format!("{:?}", status.state).to_lowercase(), self.crab.jobs().list()?.len());
        let counts = format!("{} cycles, {} events, {memories} memories, {jobs} jobs", status.cycles, status.last_seq);
        Ok(format!("{} is {state}: {counts}.\nstate.db has {} bytes.\n{}", status.name, self.size()?, self.soul()?))
    }

    fn size(&self) -> pagu_crab::Result<u64> {
        Ok(std::fs::metadata(self.crab.folder().join("state.db"))?.len())
    }

    fn soul(&self) -> Result<String> {
        let path = self.crab.folder().join("soul.md");
        let Ok(file) = std::fs::metadata(&path) else { return Ok(format!("{} is not written yet.", path.display())) };
        let written = Timestamp::try_from(file.modified()?)?.to_zoned_datetime(SystemClock.zone());
        Ok(format!("{}: {} bytes, written {}", path.display(), file.len(), written.strftime("%Y-%m-%d %H:%M")))
    }

    async fn reconnect(&self) -> Result<String> {
        let config = self.crab.config().for_crab(&self.crab.folder().join("crab.toml"))?;
        let model = wiring::providers(&config)?.models(&config).await?.info();
        self.crab.retry()?;
        Ok(format!("The model is {} on {}. Any message that waits is tried now.", model.name, model.provider))
    }

    /// Shows what a command of the command line shows.
    async fn pagu(&self, arguments: &[&str]) -> Result<()> {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.args(arguments).args(["--crab", &self.crab.identity().id]).stdin(std::process::Stdio::null());
        Ok(command.kill_on_drop(true).status().await.map(drop)?)
    }
}

fn tool(words: &str) -> Result<Action> {
    match first_word(words) {
        ("", _) => bail!("name a tool. /tools lists them"),
        (tool, args) => Ok(shadowclaw::action(tool, args.into())),
    }
}

fn first_word(words: &str) -> (&str, &str) {
    words.trim().split_once(' ').map_or((words.trim(), ""), |(first, rest)| (first, rest.trim_start()))
}
