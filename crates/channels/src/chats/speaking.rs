//! Passes the crab's words on. An event leaves the journal's queue and enters the outbox in one transaction.

use std::path::{Component, Path};

use jiff::{SignedDuration, Timestamp};
use pagu_crab::{Crab, Result};
use pagu_protocol::{ApprovalState, Clock, Entry, Event, SystemClock};
use pagu_sandbox::Kind;

use super::{Channel, Content, Piece, note, service::Service, text};
use crate::connections::{Backoff, Failure, Line};

const PAGE: usize = 200;
const MOST_FILES: usize = 3;
/// An owner who writes during quiet hours is awake, and is answered for this long.
const AWAKE: SignedDuration = SignedDuration::from_mins(30);
const BETWEEN_ALARMS: SignedDuration = SignedDuration::from_hours(20);

pub(super) async fn speak(line: &Line, service: &dyn Service) -> Result<()> {
    let (mut news, mut backoff) = (line.news.subscribe(), Backoff::default());
    loop {
        let channel: Channel = line.read()?;
        let (Some(owner), Some(piece)) = (&channel.owner, channel.outbox.first()) else {
            if channel.owner.is_some() && read_on(line, service, &channel)? {
                tokio::task::yield_now().await;
            } else {
                let _ = news.changed().await;
            }
            continue;
        };
        let failure = send(line.crab(), service, &owner.chat, piece).await.err();
        line.update(|channel: &mut Channel| match &failure {
            None => {
                channel.outbox.retain(|waiting| waiting.nonce != piece.nonce);
                channel.sending_problem = None;
            }
            Some(Failure::Refused(why)) => {
                channel.outbox.retain(|waiting| waiting.nonce != piece.nonce);
                (channel.failed, channel.sending_problem) = (channel.failed + 1, None);
                note(line, service, &mut channel.sending_problem, &format!("a message failed for good: {why}"));
                if let Content::File(path) = &piece.content {
                    channel
                        .queue(text::pieces(&format!("I could not send {path}: {why}"), service.limits().utf16_units));
                }
            }
            Some(failure) => note(line, service, &mut channel.sending_problem, failure.why()),
        })?;
        match failure {
            Some(Failure::Final(_)) => return Ok(()),
            Some(failure @ Failure::Passing { .. }) => backoff.wait(&failure).await,
            _ => {
                backoff = Backoff::default();
                tokio::time::sleep(service.limits().gap).await;
            }
        }
    }
}

async fn send(crab: &Crab, service: &dyn Service, chat: &str, piece: &Piece) -> Result<(), Failure> {
    match &piece.content {
        Content::Text(text) => service.say(chat, text, piece.nonce).await,
        Content::File(path) => {
            let (crab, file, most) = (crab.clone(), path.clone(), service.limits().upload_bytes);
            let read = tokio::task::spawn_blocking(move || crab.read_in_box(file.as_ref(), most)).await;
            let content = read.unwrap_or_else(|panic| Err(std::io::Error::from(panic).into()));
            let content = content.map_err(|error| Failure::Refused(error.to_string()))?;
            service.upload(chat, path.rsplit('/').next().unwrap_or(path), &content, piece.nonce).await
        }
    }
}

/// Moves the cursor on, as far as the next thing to tell. False when it cannot move.
fn read_on(line: &Line, service: &dyn Service, channel: &Channel) -> Result<bool> {
    let entries = line.crab().journal().events_after(channel.cursor, PAGE)?;
    let telling = entries.iter().find_map(|entry| Some((entry, words_for(entry, channel)?)));
    let is_quiet = channel.quiet.as_ref().is_some_and(|hours| hours.contains(Timestamp::now(), &SystemClock.zone()));
    let Some((entry, (words, alarm))) = telling else {
        let Some(last) = entries.last() else { return Ok(false) };
        return line.update(|channel: &mut Channel| channel.cursor = last.seq).map(|_| true);
    };
    if is_quiet && entry.at > channel.heard + AWAKE {
        return Ok(false);
    }
    let mut contents = text::pieces(&words, service.limits().utf16_units);
    if alarm.is_none() {
        contents.extend(files_named(line.crab(), &words).into_iter().map(Content::File));
    }
    line.update(|channel: &mut Channel| {
        channel.cursor = entry.seq;
        channel.alarms.retain(|(_, at)| *at + BETWEEN_ALARMS > entry.at);
        channel.alarms.extend(alarm.map(|alarm| (alarm, entry.at)));
        channel.queue(contents);
    })?;
    Ok(true)
}

/// What to tell the owner of an event, and for a trouble the name under which it is told only once.
fn words_for(entry: &Entry, channel: &Channel) -> Option<(String, Option<String>)> {
    let (words, alarm) = match &entry.event {
        Event::Said { text, .. } => return Some((text.clone(), None)),
        Event::Approval { id, state: ApprovalState::Pending, text: call, reason } => {
            let call = text::verbatim(call);
            (
                format!("May I make this call? I ask because {reason}.\n{call}\n/approve {id} or /refuse {id}"),
                id.clone(),
            )
        }
        Event::Error { text } => (format!("Something is wrong: {text}"), text.clone()),
        // The other rests, which only spread the budget or cool the machine, name no cap.
        Event::Resting { reason, until } if reason.contains(" cap") => {
            (format!("I am resting, because {reason}"), format!("budget until {until:?}"))
        }
        _ => return None,
    };
    let is_known = channel.alarms.iter().any(|(told, at)| *told == alarm && *at + BETWEEN_ALARMS > entry.at);
    (!is_known).then_some((words, Some(alarm)))
}

/// The files in the box that the words name by their path.
fn files_named(crab: &Crab, words: &str) -> Vec<String> {
    let (Ok(workspace), mut paths) = (crab.workspace(), Vec::<String>::new()) else { return Vec::new() };
    let is_visible =
        |part: Component| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
    for word in words.split(|letter: char| letter.is_whitespace() || "`*\"'()[]<>,;:!?".contains(letter)) {
        let word = word.trim_end_matches('.');
        let path = Path::new(word);
        if paths.len() < MOST_FILES
            && path.extension().is_some()
            && path.components().all(is_visible)
            && !paths.iter().any(|known| known == word)
            && workspace.stat(path).is_ok_and(|stat| matches!(stat.kind, Kind::File) && stat.size > 0)
        {
            paths.push(word.into());
        }
    }
    paths
}
