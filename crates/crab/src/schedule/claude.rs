//! A routine that Claude Code carries out in the crab's project. Its permissions hold there, and no sandbox of ours.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
    process::ExitStatus,
    time::Duration,
};

use pagu_llm::{Charge, Fee, ModelError, Reservation};
use pagu_protocol::text::{clip, one_line};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{process::Command, time::timeout};

use super::{
    Author, Call, Report,
    claude_output::{Answer, book},
    invalid,
};
use crate::{Crab, MAX_MESSAGE_CHARS, Result};
use pagu_config::{ClaudeMay, Config};

/// Set for Claude Code, and so for its hooks and commands, while it carries out a routine.
pub const ROUTINE_VARIABLE: &str = "CRAB_ROUTINE";
const MOST_OUTPUT_BYTES: u64 = 64 << 20;
const MOST_USD: f64 = 8.0;
const LEAST_USD: f64 = 0.25;
const USUAL_API: &str = "https://api.anthropic.com";
const TIME_TO_STOP: Duration = Duration::from_secs(5);

/// Asks a process group to stop when it is dropped, as it is when pagu stops in mid-run.
struct Group(Option<Pid>);

impl Group {
    fn signal(&self, signal: Signal) {
        // It may have ended already.
        let _ = self.0.map(|group| kill_process_group(group, signal));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::TERM);
    }
}

/// Books what Claude Code has used, whether it ends, runs out of time or is stopped.
struct Bill<'a> {
    crab: &'a Crab,
    model: Option<&'a str>,
    printed: File,
    reserved: Option<Reservation>,
}

impl Drop for Bill<'_> {
    fn drop(&mut self) {
        let printed = text_of(&self.printed).unwrap_or_default();
        if let Err(error) = book(self.crab, self.model, &printed, self.reserved.take()) {
            tracing::warn!("the cost of a Claude Code routine cannot be recorded: {error}");
        }
    }
}

/// Runs a routine in Claude Code.
#[derive(Clone, Copy)]
pub(crate) struct ClaudeCode<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) config: &'a Config,
}

impl ClaudeCode<'_> {
    /// The folder in which such a routine of this author would run.
    pub(super) fn project(&self, author: Author) -> Result<&Path> {
        match &self.crab.identity.project {
            _ if author != Author::Owner => invalid("only the owner can give Claude Code a routine"),
            None => invalid("Claude Code runs in a crab's project, and this crab has none. Hatch one with --in DIR"),
            Some(project) if !project.is_dir() => invalid(format!("the project {} is gone", project.display())),
            Some(project) => Ok(project),
        }
    }

    pub(super) async fn ask(&self, prompt: &str, author: Author, model: Option<&str>) -> Result<Report> {
        self.project(author)?;
        let report = self.carry(prompt, model, ClaudeMay::Permitted).await?;
        if report.ok && !report.output.trim().is_empty() {
            self.crab.assignments().tell_owner(&clip(&report.output, MAX_MESSAGE_CHARS))?;
        }
        Ok(report)
    }

    /// An error means that it did nothing: it is not there, not signed in, or at its limit.
    pub(super) async fn carry(&self, prompt: &str, model: Option<&str>, may: ClaudeMay) -> Result<Report> {
        let Some((status, stdout, stderr)) = self.run(prompt, model, may).await? else {
            return Ok(Report::of(false, "Claude Code ran past `claude_timeout`, and was stopped"));
        };
        let has_acted = stdout.contains(r#""type":"tool_use""#);
        let Some(answer) = Answer::last_in(&stdout) else {
            let words = one_line(if stderr.trim().is_empty() { &stdout } else { &stderr }, 400);
            let why = format!("Claude Code gave no answer ({status}): {words}");
            return if has_acted { Ok(Report::of(false, why)) } else { invalid(why) };
        };
        let denied: Vec<_> = answer.permission_denials.iter().map(|denial| denial.tool_name.as_str()).collect();
        let mut output = if answer.is_error && answer.result.is_empty() { answer.subtype } else { answer.result };
        if !denied.is_empty() {
            output += &format!("\n\n(Claude Code's permissions refused: {})", one_line(&denied.join(", "), 200));
        }
        let ok = status.success() && !answer.is_error;
        if !ok && !has_acted {
            return invalid(output);
        }
        let calls = denied.iter().map(|tool| Call::of(tool, false, "Claude Code's permissions refused it")).collect();
        Ok(Report { ok, output, calls })
    }

    /// With a key in the environment Claude Code spends real money, which counts against the caps like any other.
    async fn reserve(&self) -> Result<Option<(f64, Reservation)>> {
        if std::env::var_os("ANTHROPIC_API_KEY").is_none_or(|key| key.is_empty()) {
            return Ok(None);
        }
        let payer = Charge { crab: Some(&self.crab.identity.id), ..Charge::owner("claude-code-routine") };
        let api = std::env::var("ANTHROPIC_BASE_URL").ok().filter(|url| !url.is_empty());
        let api = format!("{}/v1/models", api.as_deref().unwrap_or(USUAL_API).trim_end_matches('/'));
        let (client, mut usd) = (pagu_llm::http_client_builder().build().map_err(io::Error::other)?, MOST_USD);
        loop {
            let fee = Fee { service: "claude-code", usd, free_request: client.get(&api) };
            // It looks at its budget only after a reply, so it is given less than is set aside.
            match pagu_llm::reserve_fee(self.config, fee, &payer).await {
                Ok(reserved) => return Ok(Some((usd / 2.0, reserved))),
                Err(ModelError::Budget { .. }) if usd > LEAST_USD => usd /= 2.0,
                Err(error) => return invalid(error.to_string()),
            }
        }
    }

    /// `None` if it ran out of time. Files stand in for pipes, which a command that Claude Code leaves running would hold open.
    async fn run(
        &self,
        prompt: &str,
        model: Option<&str>,
        may: ClaudeMay,
    ) -> Result<Option<(ExitStatus, String, String)>> {
        let project = self.project(Author::Owner)?;
        let Some((program, arguments)) = self.config.rhythm.claude_command.split_first() else {
            return invalid("the setting `claude_command` is empty");
        };
        let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(prompt.as_bytes())?;
        stdin.rewind()?;
        let mut command = Command::new(program);
        command.args(arguments).args(model.map(|model| format!("--model={model}")));
        let (usd, reserved) = self.reserve().await?.unzip();
        command.args(usd.map(|usd| format!("--max-budget-usd={usd}")));
        command.args(match may {
            ClaudeMay::Read => &["--tools=Read,Glob,Grep", "--strict-mcp-config"][..],
            ClaudeMay::Permitted => &[],
            ClaudeMay::Edit => &["--permission-mode=acceptEdits"],
        });
        command.args(["-p", "--output-format", "stream-json", "--verbose", "--disallowedTools"]);
        // This holds whether or not the plugin is on. A rule's absolute path starts with two slashes.
        command.arg(format!("Edit(/{})", self.crab.folder().join("OPERATOR.md").display()));
        command.env(ROUTINE_VARIABLE, "1").env("PAGU_HOME", self.config.home.path());
        command.env_remove("PAGU_TOKEN").env_remove("PAGU_API_KEY").env_remove("CLAUDECODE");
        command.current_dir(project).process_group(0);
        let mut child = match command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn() {
            Ok(child) => child,
            Err(error) => {
                reserved.into_iter().for_each(Reservation::release);
                return invalid(format!(
                    "cannot start `{program}`: {error}. Install Claude Code, or put its path in `claude_command`"
                ));
            }
        };
        let _bill = Bill { crab: self.crab, model, printed: stdout.try_clone()?, reserved };
        let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let limit = self.config.rhythm.claude_timeout;
        let Ok(status) = timeout(limit.0, child.wait()).await else {
            group.signal(Signal::TERM);
            let _ = timeout(TIME_TO_STOP, child.wait()).await;
            group.signal(Signal::KILL);
            return Ok(None);
        };
        Ok(Some((status?, text_of(&stdout)?, text_of(&stderr)?)))
    }
}

/// The end of the file, where the answer is.
fn text_of(mut file: &File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(MOST_OUTPUT_BYTES)))?;
    file.take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
