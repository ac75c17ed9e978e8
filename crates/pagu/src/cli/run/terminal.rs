//! What a run takes from its user: piped input, permission and answers.

use std::{
    fs::File,
    io::{BufRead, BufReader, IsTerminal, Read, stderr, stdin},
    os::fd::AsRawFd,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use pagu_config::Config;
use pagu_protocol::text::decode;
use pagu_runtime::{Answer, Approver, Question, Why};
use pagu_tools::FnTool;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::sync::Mutex;

use super::{keyboard, printable};

const MAX_INPUT_BYTES: u64 = 16 << 20;
/// A pipe inherited from a script or a service may stay open and silent for ever.
const FIRST_BYTE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// Standard input, unless it is a terminal, is empty or (without `wait`) stays silent.
pub fn piped_input(wait: bool) -> Result<Option<String>> {
    if stdin().is_terminal() {
        return Ok(None);
    }
    if !wait && poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&FIRST_BYTE)) == Ok(0) {
        eprintln!("pagu: no piped input came in 2 s, so going on without. --stdin waits for it; </dev/null skips this");
        return Ok(None);
    }
    Ok(Some(read_input()?).filter(|text| !text.trim().is_empty()))
}

pub fn read_input() -> Result<String> {
    let mut bytes = Vec::new();
    stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes).context("cannot read the piped input")?;
    ensure!(bytes.len() as u64 <= MAX_INPUT_BYTES, "the piped input is over 16 MiB. Save it here and name the file");
    let text = decode(&bytes);
    ensure!(!text.contains('\0'), "the piped input is not text. Save it here and name the file");
    Ok(text)
}

/// A typed line, or `None` at the end of input. Erasing an accented letter can leave half of it behind.
pub fn typed_line(terminal: &mut impl BufRead) -> std::io::Result<Option<String>> {
    let mut line = Vec::new();
    Ok((terminal.read_until(b'\n', &mut line)? > 0).then(|| decode(&line).trim().into()))
}

fn watched_terminal() -> Option<File> {
    File::open("/dev/tty").ok().filter(|_| stderr().is_terminal())
}

/// Whether someone can be asked. A question from the background would stop the whole process.
pub fn is_attended() -> bool {
    watched_terminal().is_some_and(|terminal| is_in_front(&terminal))
}

/// Whether this process is in the terminal's foreground.
pub fn is_in_front(terminal: &impl AsRawFd) -> bool {
    // SAFETY: neither call takes a pointer. rustix's cannot return the 0 of a group outside the process's namespace.
    unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp() }
}

/// The answer of whoever is at the terminal. `None` where nobody is.
pub fn ask(question: &str) -> Option<String> {
    let terminal = watched_terminal().filter(|_| is_attended())?;
    eprint!("{} ", printable(question));
    typed_line(&mut BufReader::new(terminal)).ok()?
}

/// The `ask_user` tool, if someone is watching.
pub fn ask_user() -> Option<FnTool> {
    is_attended().then_some(())?;
    Some(pagu_tools::ask_user(|question: String| async move {
        let answer = keyboard::answer(&format!("{}\n> ", question.trim())).await;
        answer.filter(|answer| !answer.is_empty()).context("the user gave no answer. Go on without one")
    }))
}

/// Asks on the terminal, if someone is watching one. It works while standard input is a pipe.
pub fn approver(config: &Config) -> Approver {
    if watched_terminal().is_none() {
        return Approver::default();
    }
    let asker = Arc::new(Mutex::new(Asker { always: Vec::new(), config: config.clone() }));
    Approver::new(move |question| {
        let asker = asker.clone();
        async move { asker.lock().await.ask(question).await }
    })
}

struct Asker {
    /// A tool's name, with the reason for which it need not be asked about again.
    always: Vec<(String, Why)>,
    config: Config,
}

impl Asker {
    async fn ask(&mut self, Question { call, why, .. }: Question) -> Answer {
        let case = (call.name.clone(), why.clone());
        if self.always.contains(&case) {
            return Answer::Standing;
        }
        // Shown whole: nobody can agree to what they cannot see.
        for (name, value) in call.arguments.as_object().into_iter().flatten() {
            let value =
                value.as_str().map_or_else(|| value.to_string(), |text| text.trim_end().replace('\n', "\n    "));
            eprintln!("  {}: {}", printable(name), printable(&value));
        }
        if why != Why::Listed {
            eprintln!("It needs your yes, because {}.", printable(&why.to_string()));
        }
        let always =
            if let Why::Address(host) = &why { format!("for this host, {host}") } else { "in this run".into() };
        let question = format!("Run {} with these? [y]es, [n]o, [a]lways {always}: ", call.name);
        match keyboard::answer(&question).await.unwrap_or_default().to_lowercase().as_str() {
            "y" | "yes" => Answer::Yes,
            "a" | "always" => {
                if let Why::Address(host) = &why {
                    crate::cli::trust_host(&self.config, host).unwrap_or_else(|error| tracing::warn!("{error}"));
                }
                self.always.push(case);
                Answer::Yes
            }
            _ => Answer::NotNow("the user said no.".into()),
        }
    }
}
