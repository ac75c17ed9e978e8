//! What becomes of a message: a pairing, a refusal, a command, or an input to the crab.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use pagu_crab::{Error, Result};
use pagu_protocol::{Input, text::one_line};

use super::{
    CODE_LENGTH, Channel, Content, commands, note,
    service::{Attachment, Heard, MOST_DOWNLOAD_BYTES, Service, too_large},
    text,
};
use crate::connections::{Backoff, Failure, Line};

const DOWNLOAD_TRIES: u32 = 3;
/// Strangers must not use up the bot's allowance of messages.
const SECONDS_BETWEEN_REFUSALS: i64 = 60;
/// A connection that lasted this long was a good one, and the next failure is a first.
const STEADY: Duration = Duration::from_secs(30 * 60);

pub(super) struct Ear<'a> {
    line: &'a Line,
    service: &'a dyn Service,
    refused_at: AtomicI64,
}

pub(super) async fn listen(line: &Line, service: &dyn Service) -> Result<()> {
    let (ear, mut backoff) = (Ear { line, service, refused_at: AtomicI64::new(0) }, Backoff::default());
    loop {
        let began = Instant::now();
        let failure = match service.listen(&ear).await {
            // The service asked for a new connection.
            Ok(()) => Failure::passing(""),
            Err(failure) => {
                line.update(|channel: &mut Channel| {
                    note(line, service, &mut channel.listening_problem, failure.why())
                })?;
                failure
            }
        };
        if matches!(failure, Failure::Final(_)) {
            return Ok(());
        }
        if began.elapsed() > STEADY {
            backoff = Backoff::default();
        }
        backoff.wait(&failure).await;
    }
}

impl Ear<'_> {
    pub fn channel(&self) -> Result<Channel> {
        self.line.read()
    }

    pub fn connected(&self) -> Result<()> {
        if self.channel()?.listening_problem.is_some() {
            self.line.update(|channel: &mut Channel| channel.listening_problem = None)?;
        }
        Ok(())
    }

    /// Once this returns, the message is on disk and the service may forget it.
    pub async fn hear(&self, heard: Heard) -> Result<()> {
        let channel = self.channel()?;
        let guess = heard.text.trim().trim_start_matches("/start").trim_start_matches("/pair").trim();
        let is_owner = channel.owner.as_ref().is_some_and(|owner| owner.user == heard.from.user);
        let replies = if channel.open_code().is_some_and(|code| code.eq_ignore_ascii_case(guess)) {
            let status = self.line.crab().status()?;
            self.line.update(|channel: &mut Channel| {
                (channel.owner, channel.code) = (Some(heard.from.clone()), None);
                if !is_owner {
                    (channel.cursor, channel.outbox) = (status.last_seq, Vec::new());
                }
            })?;
            // Its event lies behind the cursor, and the crab does not repeat it.
            let problem =
                status.problem.map(|problem| format!("\n\nSomething is wrong: {problem}")).unwrap_or_default();
            self.words(&format!("Paired. You are talking to {}.\n\n{}{problem}", status.name, commands::HELP))
        } else if is_owner {
            self.obey(&heard).await?
        } else {
            return self.refuse(&heard, guess.len() == CODE_LENGTH && channel.open_code().is_some()).await;
        };
        self.line.update(|channel: &mut Channel| {
            (channel.position, channel.heard) = (Some(heard.id), Timestamp::now());
            channel.queue(replies);
        })?;
        self.line.news.send_replace(());
        Ok(())
    }

    fn words(&self, words: &str) -> Vec<Content> {
        text::pieces(words, self.service.limits().utf16_units)
    }

    async fn refuse(&self, heard: &Heard, is_guess: bool) -> Result<()> {
        if is_guess {
            self.line.update(|channel: &mut Channel| {
                channel.code.iter_mut().for_each(|code| code.guesses_left = code.guesses_left.saturating_sub(1));
            })?;
        }
        let now = Timestamp::now().as_second();
        if now - self.refused_at.load(Ordering::Relaxed) >= SECONDS_BETWEEN_REFUSALS {
            self.refused_at.store(now, Ordering::Relaxed);
            let words = "I only talk to my owner. If that is you, send me the pairing code that pagu shows you.";
            // A stranger is owed no second try.
            let _ = self.service.say(&heard.from.chat, words, fastrand::u64(..)).await;
        }
        Ok(())
    }

    async fn obey(&self, heard: &Heard) -> Result<Vec<Content>> {
        let key = format!("{}:{}:{}", self.service.name(), heard.from.chat, heard.id);
        let mut replies = Vec::new();
        for file in &heard.files {
            if let Err(failure) = self.take(file).await {
                replies.extend(self.words(&format!(
                    "I could not take {}: {}.",
                    one_line(&file.name, 100),
                    failure.why()
                )));
            }
        }
        let crab = self.line.crab();
        let answer = match commands::parse(&heard.text, crab)?.filter(|_| heard.files.is_empty()) {
            Some(command) => commands::carry_out(self.line, command, &key).await,
            None if heard.text.trim().is_empty() && heard.files.is_empty() => {
                Ok(Some(Content::Text("I can read only text and files.".into())))
            }
            None if heard.text.trim().is_empty() => Ok(None),
            None => {
                let input = Input::message(&heard.text);
                let sent = self.line.driver.send(&crab.identity().id, input, Some(&key)).await;
                let note = || Content::Text("I am paused, and will read that once you send /resume.".into());
                sent.and_then(|()| Ok(crab.status()?.paused.then(note)))
            }
        };
        match answer {
            Ok(Some(Content::Text(words))) => replies.extend(self.words(&words)),
            Ok(other) => replies.extend(other),
            Err(error @ (Error::Store(_) | Error::NoSuchCrab(_) | Error::Unreachable(_))) => return Err(error),
            // Trying again would only hold back the owner's next message.
            Err(error) => replies.extend(self.words(&format!("That did not work: {error}"))),
        }
        Ok(replies)
    }

    async fn take(&self, file: &Attachment) -> Result<(), Failure> {
        if file.size > MOST_DOWNLOAD_BYTES {
            return Err(too_large());
        }
        let mut backoff = Backoff::default();
        let content = loop {
            match self.service.download(file).await {
                Err(failure @ Failure::Passing { .. }) if backoff.failures + 1 < DOWNLOAD_TRIES => {
                    backoff.wait(&failure).await;
                }
                downloaded => break downloaded?,
            }
        };
        self.line.crab().give_file(&file.name, &content)?;
        self.line.crab().journal().ring();
        Ok(())
    }
}
