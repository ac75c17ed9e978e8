//! `pagu run` as a session: each line is a run that carries on from the one before.

use std::process::ExitCode;

use anyhow::{Result, bail};
use pagu_agent::{Conversation, Status};
use pagu_protocol::{Usage, text::dollars};
use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::signal::unix::{SignalKind, signal};

use super::{Runner, at_terminal, cost, keyboard, progress::Progress, show_change};

const HELP: &str = "\
/undo          take back the files of the latest change
/cost          what this session and this day have cost
/model [NAME]  show the model, or use another for the rest of the session
/stop          end the work under way, as does Ctrl-C
/clear         start the conversation afresh
/exit          leave, as does Ctrl-D";

struct Session<'a> {
    runner: Runner<'a>,
    usage: Usage,
    /// What the model must hear with the next message.
    news: String,
    is_terminated: bool,
}

pub async fn run(runner: Runner<'_>, mut first: Option<String>) -> Result<ExitCode> {
    let mut session = Session { runner, usage: Usage::default(), news: String::new(), is_terminated: false };
    session.command("model").await.unwrap_or_else(|error| eprintln!("{error:#}"));
    eprintln!("Say what to do in this folder. /help lists the commands.");
    let mut editor = DefaultEditor::new()?;
    while !session.is_terminated {
        let typed;
        (editor, typed) = match first.take().or_else(keyboard::next_typed_ahead) {
            Some(line) => (editor, Ok(line)),
            None => {
                let mut terminate = signal(SignalKind::terminate())?;
                let reading = tokio::task::spawn_blocking(move || {
                    let typed = editor.readline("> ");
                    (editor, typed)
                });
                tokio::select! {
                    read = reading => read?,
                    _ = terminate.recv() => break,
                }
            }
        };
        let typed = match typed {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            typed => typed?,
        };
        editor.add_history_entry(&typed)?;
        let done = match (typed.trim(), keyboard::command_in(typed.trim())) {
            ("", _) => Ok(()),
            (_, Some("exit" | "quit")) => break,
            (_, Some(command)) => session.command(command).await,
            (message, None) => session.carry_out(message).await,
        };
        done.unwrap_or_else(|error| eprintln!("{error:#}"));
    }
    Ok(ExitCode::SUCCESS)
}

impl Session<'_> {
    async fn carry_out(&mut self, message: &str) -> Result<()> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (runner, is_terminated) = (&mut self.runner, &mut self.is_terminated);
        let (agent, log) = runner.begin(Some(format!("{message}{}", self.news)), at_terminal).await?;
        self.news.clear();
        let stopped = async {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => *is_terminated = true,
                () = keyboard::stop_is_typed() => {}
            }
        };
        let progress = Progress::new(runner.arguments.quiet, false).in_session();
        let booked = runner.providers.meter().booked_here();
        let outcome = agent.resume(&mut runner.conversation, &(&log, &progress), stopped).await;
        let outcome = super::costing(outcome, runner.providers.meter().booked_here() - booked);
        self.usage += outcome.usage;
        if outcome.status == Status::Done {
            progress.answer(&outcome.result)?;
        }
        show_change(log.id(), runner.config, &progress)?;
        progress.end(log.id(), &outcome);
        Ok(())
    }

    async fn command(&mut self, line: &str) -> Result<()> {
        let (name, rest) = line.split_once(' ').map_or((line, ""), |(name, rest)| (name, rest.trim()));
        match name.to_lowercase().as_str() {
            "help" => println!("{HELP}"),
            "undo" => {
                let restored = self.runner.runtime.history().undo(Some(rest).filter(|id| !id.is_empty()), false)?;
                println!("{restored}");
                self.news +=
                    &format!("\n\n[pagu] Before this message the user undid a change to the files: {restored}");
            }
            "cost" => {
                let caps = self.runner.models().await?.caps();
                let (today, tokens) = (self.runner.providers.meter().today(&caps)?, self.usage.tokens());
                let cap = caps.usd.map(|cap| format!(" of {}", dollars(cap))).unwrap_or_default();
                println!("This session: {tokens} tokens, {}. Today: {}{cap}.", cost(&self.usage), dollars(today.usd));
            }
            "model" => {
                let wanted = Some(rest.to_owned()).filter(|name| !name.is_empty()).or(self.runner.model.clone());
                let models = self.runner.providers.models_led_by(self.runner.config, wanted.as_deref()).await?;
                self.runner.model = wanted;
                Progress::new(false, false).begin(&models, self.runner.arguments.max_usd);
            }
            "stop" => println!("Nothing was under way."),
            "clear" => {
                (self.runner.conversation, self.news) = (Conversation::default(), String::new());
                println!("The conversation starts afresh.");
            }
            _ => bail!("there is no command /{name}. /help lists them"),
        }
        Ok(())
    }
}
