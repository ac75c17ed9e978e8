//! What the owner can do from a chat without any model.

use std::time::Duration;

use jiff::Timestamp;
use pagu_crab::{BriefKind, Crab, Decision, Result, Schedule};
use pagu_protocol::{Clock, Event, Input, SystemClock};
use serde_json::json;

use super::{Channel, Content, Snooze};
use crate::connections::Line;

pub(super) const HELP: &str = "/status: what I am doing\n/brief: the day so far\n/stop: end what I am doing\n/pause, /resume\n\
    /snooze 2h: pause for a while\n/approvals: what waits for your yes\n/approve ID, /refuse ID, /defer ID\n\
    /set KEY VALUE: change a setting, after your yes\n/answer ID TEXT: answer a brief's question\n\
    /file PATH: a file from my box\nAnything else, and any file, goes to me.";

pub(super) enum Command {
    Help,
    Status,
    Brief,
    Stop,
    Pause(bool),
    Snooze(Result<Timestamp>),
    Approvals,
    Decide(Decision, String),
    File(String),
    Set(String, String),
    Answer(String, String),
}

/// The slash may be left out, where the words cannot be the start of a sentence.
pub(super) fn parse(text: &str, crab: &Crab) -> Result<Option<Command>> {
    let (first, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    let (has_slash, rest) = (first.starts_with('/'), rest.trim());
    let word = first.trim_start_matches('/').trim_end_matches(['.', '!', '?']).to_lowercase();
    let is_alone = has_slash || rest.is_empty();
    let decision = match &*word {
        "approve" | "accept" => Decision::Accept,
        "refuse" | "dismiss" => Decision::Dismiss,
        "defer" => Decision::Defer,
        "help" | "start" if has_slash => return Ok(Some(Command::Help)),
        "file" if has_slash => return Ok(Some(Command::File(rest.into()))),
        "set" | "answer" if has_slash => {
            let (name, value) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            let command = if word == "set" { Command::Set } else { Command::Answer };
            return Ok(Some(command(name.into(), value.into())));
        }
        "status" if is_alone => return Ok(Some(Command::Status)),
        "brief" if is_alone => return Ok(Some(Command::Brief)),
        "stop" if is_alone => return Ok(Some(Command::Stop)),
        "pause" if is_alone => return Ok(Some(Command::Pause(true))),
        "resume" if is_alone => return Ok(Some(Command::Pause(false))),
        "approvals" if is_alone => return Ok(Some(Command::Approvals)),
        "snooze" => {
            let until = match rest {
                "" => {
                    Err(pagu_crab::Error::Invalid("Say for how long, as in /snooze 2h or /snooze until monday.".into()))
                }
                _ => Schedule::moment(rest, SystemClock.zone(), Timestamp::now()),
            };
            return Ok((is_alone || until.is_ok()).then_some(Command::Snooze(until)));
        }
        _ => return Ok(None),
    };
    let is_meant = has_slash || crab.waiting()?.iter().any(|it| it.id.eq_ignore_ascii_case(rest));
    Ok(is_meant.then(|| Command::Decide(decision, rest.into())))
}

/// The answer to the owner.
pub(super) async fn carry_out(line: &Line, command: Command, key: &str) -> Result<Option<Content>> {
    let crab = line.crab();
    let words = match command {
        Command::Help => HELP.into(),
        Command::Status => status(line)?,
        Command::Brief => crab.briefs().write(BriefKind::Now)?,
        Command::Stop => {
            let words = crab.stop_words()?;
            line.driver.send(&crab.identity().id, Input::Stop, Some(key)).await.map(|()| words)?
        }
        Command::Pause(on) => {
            pause(line, on, Some(key), None).await?;
            if on { "Paused. /resume wakes me." } else { "Resumed." }.into()
        }
        Command::Snooze(Err(why)) => why.to_string(),
        Command::Snooze(Ok(until)) => {
            pause(line, true, Some(key), Some(until)).await?;
            format!("Snoozing until {}.", local(until))
        }
        // Opened anew, because a proposal is applied under today's settings.
        Command::Decide(decision, id) if !id.is_empty() => {
            line.driver.crab(&crab.identity().id)?.decide(&id, decision)?.to_string()
        }
        Command::Approvals | Command::Decide(..) => {
            let waiting: Vec<_> = crab
                .waiting()?
                .iter()
                .map(|it| format!("{}: {}\n{}\n\n", it.id, it.title, super::text::verbatim(&it.text)))
                .collect();
            match waiting.is_empty() {
                true => "Nothing waits for your yes.".into(),
                false => format!("{}Answer with /approve ID or /refuse ID.", waiting.concat()),
            }
        }
        // The crab itself asks for the yes.
        Command::Set(key, value) => {
            return line.driver.crab(&crab.identity().id)?.proposals().propose_setting(&key, &value).map(|_| None);
        }
        Command::Answer(id, answer) => crab.answer_question(&id, &answer)?,
        Command::File(path) if path.is_empty() => "Say which, as in /file projects.md.".into(),
        Command::File(path) => return Ok(Some(Content::File(path))),
    };
    Ok(Some(Content::Text(words)))
}

async fn pause(line: &Line, on: bool, key: Option<&str>, until: Option<Timestamp>) -> Result<()> {
    line.driver.send(&line.crab().identity().id, Input::Pause { on }, key).await?;
    let seq = line.crab().status()?.last_seq;
    line.update(|channel: &mut Channel| channel.snooze = until.map(|until| Snooze { until, seq })).map(drop)
}

pub(super) async fn end_snoozes(line: &Line) -> Result<()> {
    let mut news = line.news.subscribe();
    loop {
        let Some(snooze) = line.read::<Channel>()?.snooze else {
            let _ = news.changed().await;
            continue;
        };
        if let Ok(left) = Duration::try_from(snooze.until.duration_since(Timestamp::now())) {
            let _ = tokio::time::timeout(left, news.changed()).await;
        } else if is_overruled(line.crab(), snooze)? {
            line.update(|channel: &mut Channel| channel.snooze = None)?;
        } else {
            pause(line, false, None, None).await?;
        }
    }
}

/// Whether the owner has paused or resumed since, from anywhere.
fn is_overruled(crab: &Crab, Snooze { mut seq, .. }: Snooze) -> Result<bool> {
    loop {
        let entries = crab.journal().events_after(seq, 200)?;
        let Some(last) = entries.last() else { return Ok(false) };
        if entries.iter().any(|entry| matches!(entry.event, Event::Pause { .. })) {
            return Ok(true);
        }
        seq = last.seq;
    }
}

fn status(line: &Line) -> Result<String> {
    let (crab, snooze) = (line.crab(), line.read::<Channel>()?.snooze);
    let status = crab.status()?;
    let state = match snooze {
        Some(snooze) if !is_overruled(crab, snooze)? => format!("snoozing until {}", local(snooze.until)),
        _ => json!(status.state).as_str().unwrap_or_default().into(),
    };
    let mut lines = vec![format!("{} is {state}. Cycles so far: {}.", status.name, status.cycles)];
    lines.extend(status.resting.map(|rest| format!("Why: {}.", rest.reason)));
    lines.extend(status.problem.map(|problem| format!("Problem: {problem}")));
    let waiting = crab.waiting()?.len();
    lines.extend((waiting > 0).then(|| format!("Waiting for your yes: {waiting}. See /approvals.")));
    Ok(lines.join("\n"))
}

fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(SystemClock.zone()).strftime("%a %-d %b, %H:%M").to_string()
}
