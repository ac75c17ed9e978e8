//! `pagu chat`: a conversation in the terminal, with a running server or without one.

mod commands;
mod line;
mod screen;
mod shadowclaw;
#[cfg(feature = "server")]
mod socket;

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use pagu_config::Config;
use pagu_crab::{Crab, Hatching};
use pagu_protocol::{Entry, Event, Input, State, SystemClock};
use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::signal::unix::{SignalKind, signal};

use self::{
    line::{Line, News},
    screen::Screen,
};
use super::run::keyboard;

const PROMPT: &str = "> ";
/// A crab that is still resting this long after a message cannot answer it now.
const PATIENCE: Duration = Duration::from_millis(1_500);

#[derive(clap::Args)]
pub struct Args {
    /// Which crab [default: the first]
    crab: Option<String>,
    /// Run only the tools that change nothing, in jobs too
    #[arg(long)]
    dry_run: bool,
    /// Use no model: commands, tools, jobs and workflows still work
    #[arg(long)]
    no_llm: bool,
    /// Shadowclaw's. The shell is always on, in the sandbox
    #[arg(long = "enable-shell", hide = true)]
    _enable_shell: bool,
}

impl Args {
    /// What its flags mean as settings. Without a server, the crab thinks only when spoken to.
    pub fn settings(&self) -> impl Iterator<Item = (String, String)> {
        let settings = [(true, "pace", "off"), (self.dry_run, "dry_run", "on"), (self.no_llm, "provider", "none")];
        settings.into_iter().filter(|(is_set, ..)| *is_set).map(|(_, key, value)| (key.into(), value.into()))
    }
}

struct Chat {
    crab: Crab,
    line: Line,
    screen: Screen,
}

pub async fn run(args: Args, config: Config) -> Result<ExitCode> {
    let id = match args.crab.or(pagu_crab::crab_ids(&config.home)?.into_iter().next()) {
        Some(id) => id,
        None => {
            pagu_crab::hatch(&config.home, Hatching { name: "Pagu".into(), ..Hatching::default() }, &SystemClock)?.id
        }
    };
    let crab = Crab::open(&config, &id, Arc::new(SystemClock))?;
    let line = Line::open(&crab, config).await?;
    if line.is_attached && (args.dry_run || args.no_llm) {
        bail!("a running pagu decides how this crab works. Stop it to chat with --dry-run or --no-llm");
    }
    let through = if line.is_attached { "through the running server" } else { "with no server" };
    eprintln!("Talking to {}, {through}. /help lists the commands.", crab.identity().name);
    crab.status()?.alerts.iter().for_each(|alert| eprintln!("Alert: {}", super::run::printable(&alert.text)));

    let (mut editor, history) = (DefaultEditor::new()?, crab.forgetting().chat_history());
    let _ = editor.load_history(&history);
    let mut chat = Chat { screen: Screen::new(&crab, &mut editor), crab, line };
    loop {
        let typed;
        (editor, typed) = match keyboard::next_typed_ahead() {
            Some(line) => (editor, Ok(line)),
            None => chat.read(editor).await?,
        };
        let typed = match typed {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            typed => typed?,
        };
        if super::hatch::is_interactive() && editor.add_history_entry(&typed)? {
            // Losing the history is no reason to lose the line.
            let _ = editor.append_history(&history);
        }
        match typed.trim() {
            "" => {}
            "/exit" | "/quit" => break,
            typed => chat.obey(typed).await.unwrap_or_else(|error| eprintln!("{error:#}")),
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Chat {
    /// Reads a line, and meanwhile shows what the crab says of its own accord.
    async fn read(&mut self, mut editor: DefaultEditor) -> Result<(DefaultEditor, rustyline::Result<String>)> {
        let mut reading = tokio::task::spawn_blocking(move || {
            let typed = editor.readline(PROMPT);
            (editor, typed)
        });
        loop {
            tokio::select! {
                typed = &mut reading => return Ok(typed?),
                news = self.line.next() => self.screen.aside(&news?),
            }
        }
    }

    async fn obey(&mut self, typed: &str) -> Result<()> {
        // Listening from now, so that Ctrl-C stops the work and not the chat.
        let mut interrupt = signal(SignalKind::interrupt())?;
        let crab = self.crab.clone();
        let work = async {
            match keyboard::command_in(typed) {
                Some(command) => self.command(command).await,
                None => self.say(typed).await,
            }
        };
        tokio::select! {
            done = work => return done,
            _ = interrupt.recv() => {}
            () = keyboard::stop_is_typed() => {}
        }
        crab.inbox().send(Input::Stop, None)?;
        self.screen.interrupted();
        Ok(())
    }

    /// Whether all of the answer has been shown, by the event with this number.
    fn is_answered(&self, message: &str, seq: u64) -> Result<bool> {
        let is_more = |entry: &Entry| matches!(&entry.event, Event::Said { answers, .. } if answers.iter().any(|it| it == message));
        Ok(self.crab.inbox().reply_to(message)?.is_whole
            && !self.crab.journal().events_after(seq, usize::MAX)?.iter().any(is_more))
    }

    async fn say(&mut self, text: &str) -> Result<()> {
        self.screen.expect_answer_after(self.crab.status()?.last_seq);
        let id = self.crab.inbox().send(Input::message(text), None)?;
        loop {
            match tokio::time::timeout(PATIENCE, self.line.next()).await {
                Ok(Ok(News::Fragment(text))) if self.crab.inbox().is_answering(&id)? => {
                    self.screen.stream(&text);
                }
                Ok(Ok(News::Fragment(_))) => {}
                Ok(Ok(News::Entry(entry))) => {
                    if self.screen.show(&entry) && self.is_answered(&id, entry.seq)? {
                        return Ok(());
                    }
                }
                Ok(Err(error)) => return Err(error),
                Err(_quiet) => {
                    let status = self.crab.status()?;
                    let why = status.problem.or(status.resting.map(|rest| rest.reason));
                    match (status.state, why) {
                        (State::Paused, _) => bail!("{} is paused, and will answer after /resume.", status.name),
                        (State::Resting, Some(why)) => {
                            bail!("{} cannot answer now: {why}\nYour message waits.", status.name)
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}
