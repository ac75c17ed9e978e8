//! The three things that answer as a model: a task, research and a crab.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use pagu_agent::{Event, Status};
use pagu_protocol::{Input, State, Usage, text::one_line};
use tokio::{sync::mpsc::UnboundedSender, time::timeout};

use crate::{
    App,
    one_off::OneOff,
    refusal::{Refusal, Result},
};

/// A crab that still rests this long after its last news cannot answer now.
const PATIENCE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(super) enum Piece {
    Content(String),
    /// A line on the work under way.
    Progress(String),
}

/// A client that has left hears nothing, and that is no error.
pub(super) type Pieces = UnboundedSender<Piece>;

pub(super) struct Answer {
    pub text: String,
    /// What the pieces have not told of it.
    pub untold: String,
    pub is_whole: bool,
    pub usage: Usage,
}

pub(super) async fn task(app: &App, task: OneOff, pieces: Pieces) -> Result<Answer> {
    let mut told = String::new();
    let tell = |event| match event {
        Event::Text { text } => {
            told += &text;
            drop(pieces.send(Piece::Content(text)));
        }
        Event::ToolCall { name, arguments, .. } => {
            if !std::mem::take(&mut told).is_empty() {
                drop(pieces.send(Piece::Content("\n\n".into())));
            }
            drop(pieces.send(Piece::Progress(one_line(&format!("{name} {arguments}"), 200))));
        }
        _ => {}
    };
    let (_, outcome) = task.run(app, tell).await?;
    match outcome.status {
        Status::Budget => Err(Refusal::new(StatusCode::PAYMENT_REQUIRED, outcome.result)),
        Status::Error | Status::Cancelled => Err(Refusal::new(StatusCode::BAD_GATEWAY, outcome.result)),
        status => {
            let (text, is_whole) = (outcome.result, status == Status::Done);
            let rest = text.strip_prefix(told.trim()).or(told.contains(&text).then_some(""));
            let untold = rest.map_or_else(|| format!("\n\n{text}"), Into::into);
            Ok(Answer { text, untold, is_whole, usage: outcome.usage })
        }
    }
}

pub(super) async fn research(app: &App, question: String, pieces: Pieces) -> Result<Answer> {
    let tell = move |line: &str| drop(pieces.send(Piece::Progress(line.into())));
    let outcome = crate::research::carry_out(app, question, tell).await?;
    Ok(Answer { untold: outcome.report.clone(), text: outcome.report, is_whole: true, usage: outcome.usage })
}

/// A crab remembers the conversation itself, so it is sent only the last message.
pub(super) async fn crab(app: &App, id: &str, text: String, pieces: Pieces) -> Result<Answer> {
    let (crab, mut news) = (app.driver.crab(id)?, app.driver.watch());
    let (start, key) = (crab.status()?.last_seq, format!("message {:016x}", fastrand::u64(..)));
    let used_before = crab.usage_after(start)?;
    app.driver.send(id, Input::message(text), Some(&key)).await?;
    let (mut told, mut cursor, mut last_news, mut has_arrived) = (0, start, Instant::now(), false);
    loop {
        // In a cluster this is a copy, which takes a moment to show the message.
        let crab = app.driver.crab(id)?;
        for entry in crab.journal().events_after(cursor, usize::MAX)? {
            (cursor, last_news) = (entry.seq, Instant::now());
            match entry.event {
                pagu_protocol::Event::Message { id, .. } => has_arrived |= id == key,
                pagu_protocol::Event::ToolCall { name, arguments, .. } if crab.inbox().is_answering(&key)? => {
                    drop(pieces.send(Piece::Progress(one_line(&format!("{name} {arguments}"), 200))));
                }
                _ => {}
            }
        }
        let reply = crab.inbox().reply_to(&key)?;
        let text = reply.words.join("\n\n");
        if let Some(fresh) = text.get(told..).filter(|fresh| !fresh.is_empty()) {
            told = text.len();
            drop(pieces.send(Piece::Content(fresh.into())));
        }
        if has_arrived && reply.is_whole {
            let mut usage = crab.usage_after(start)?;
            usage.input_tokens = usage.input_tokens.saturating_sub(used_before.input_tokens);
            usage.output_tokens = usage.output_tokens.saturating_sub(used_before.output_tokens);
            return Ok(Answer { text, untold: String::new(), is_whole: true, usage });
        }
        let status = crab.status()?;
        let is_stuck = status.state == State::Resting && last_news.elapsed() > PATIENCE;
        let trouble = status.problem.or(status.resting.map(|rest| rest.reason)).filter(|_| is_stuck);
        if let Some(why) = status.paused.then(|| "it is paused".to_owned()).or(trouble) {
            let why = format!("{} has the message, and will answer in its room. It cannot now: {why}", status.name);
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, why));
        }
        let journal_grows =
            async { while !matches!(news.recv().await, Ok(pagu_protocol::Live::Journal { .. }) | Err(_)) {} };
        let _ = timeout(LOOK_EVERY, journal_grows).await;
    }
}
