//! Shadowclaw's records, from the state file of 3.3 or 3.2, or from the soul file.

use std::{fs::File, io::Read, path::Path};

use pagu_protocol::text::decode;

use crate::collected::Collected;

const SOUL_TITLE: &str = "# ShadowSoul";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    User,
    Assistant,
    /// A call or its result.
    Tool,
    Core,
    Skill,
    Job,
    Webhook,
    /// The system prompt, or a deleted record.
    Other,
}

/// Oldest first.
pub(super) struct Record {
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Copy)]
enum Format {
    V33,
    V32,
    Soul,
}

fn format(bytes: &[u8]) -> Option<Format> {
    if bytes.starts_with(b"BLHS") {
        Some(Format::V33)
    } else if number::<4>(bytes, 16) == Some(0xDEAD_BEEF) {
        Some(Format::V32)
    } else {
        decode(&bytes[..bytes.len().min(64)]).trim_start().starts_with(SOUL_TITLE).then_some(Format::Soul)
    }
}

pub(super) fn is_shadowclaws(file: &Path) -> bool {
    let mut start = Vec::new();
    file.is_file()
        && File::open(file).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok()
        && format(&start).is_some()
}

/// `None` when nothing in the file can be read.
pub(super) fn read(bytes: &[u8], name: &str, collected: &mut Collected) -> Option<Vec<Record>> {
    let (mut at, bytes, record): (_, _, fn(&[u8]) -> _) = match format(bytes)? {
        Format::Soul => return Some(soul(&decode(bytes))),
        Format::V33 => (16, bytes, record_33),
        Format::V32 => (32, &bytes[..bytes.len().min(number::<8>(bytes, 8)?.saturating_add(32))], record_32),
    };
    let (mut records, mut torn, mut is_lost) = (Vec::new(), Vec::new(), false);
    while at < bytes.len() {
        let found = record(&bytes[at..]);
        if found.is_none() && !is_lost {
            torn.push(at);
        }
        is_lost = found.is_none();
        // After damage, the next record is found by its shape.
        at += found.as_ref().map_or(1, |(_, length)| *length);
        records.extend(found.map(|(record, _)| record));
    }
    if records.is_empty() && (!torn.is_empty() || at > bytes.len()) {
        return None;
    }
    torn.into_iter().for_each(|at| collected.skip(format!("{name}, the record at byte {at}"), "it is torn"));
    Some(records)
}

/// Little-endian.
fn number<const BYTES: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    bytes.get(at..at + BYTES)?.iter().rev().fold(0_u64, |sum, byte| sum << 8 | u64::from(*byte)).try_into().ok()
}

/// A record, and how many bytes it takes.
fn record_33(bytes: &[u8]) -> Option<(Record, usize)> {
    use Kind::*;
    let kinds = [Other, User, Assistant, Tool, Tool, Core, Skill, Job, Webhook];
    with_text(*kinds.get(number::<4>(bytes, 0)?.checked_sub(1)?)?, bytes, 20, number::<8>(bytes, 12)?)
}

fn record_32(bytes: &[u8]) -> Option<(Record, usize)> {
    use Kind::*;
    let kinds = [Other, User, Assistant, Tool, Tool, Webhook, Job, Skill, Core];
    let kind =
        number::<4>(bytes, 8).and_then(|kind| if kind == 255 { Some(Other) } else { kinds.get(kind).copied() })?;
    with_text(kind, bytes, 24, number::<8>(bytes, 0)?.checked_sub(1)?)
}

/// The text must end at its only NUL, which the middle of a damaged record is unlikely to imitate.
fn with_text(kind: Kind, bytes: &[u8], start: usize, length: usize) -> Option<(Record, usize)> {
    let text = bytes.get(start..=start.checked_add(length)?)?;
    let is_whole = text.iter().position(|byte| *byte == 0) == Some(length);
    is_whole.then(|| (Record { kind, text: String::from_utf8_lossy(&text[..length]).into() }, start + length + 1))
}

fn soul(text: &str) -> Vec<Record> {
    let (head, log) = text.split_once("\n## Conversation Log").unwrap_or((text, ""));
    let mut records = Vec::new();
    for (heading, body) in head.split("\n## ").filter_map(|section| section.split_once('\n')) {
        let kind = match heading.trim() {
            "Skills" => Kind::Skill,
            "Cron Jobs" => Kind::Job,
            "Webhooks" => Kind::Webhook,
            "Core Memory" => {
                let text = body.trim().trim_start_matches("```json").trim_end_matches("```").trim();
                records.extend(text.starts_with('{').then(|| Record { kind: Kind::Core, text: text.into() }));
                continue;
            }
            _ => continue,
        };
        let mut texts: Vec<_> = body.lines().filter_map(|line| line.strip_prefix("- ")).collect();
        // 3.3 lists the newest first. Only 3.2 logs its system prompt.
        if !log.trim_start().starts_with("### System\n") {
            texts.reverse();
        }
        records.extend(texts.into_iter().map(|text| Record { kind, text: text.into() }));
    }
    records.extend(conversation(log));
    records
}

/// A turn's text can imitate a heading, so one counts only where such a turn could stand.
fn conversation(log: &str) -> Vec<Record> {
    let (mut turns, mut last) = (Vec::<Record>::new(), "");
    let log = format!("\n\n{}", log.trim_start());
    let mut pieces = log.split("\n\n### ").skip(1).peekable();
    while let Some(piece) = pieces.next() {
        let (heading, text) = piece.split_once('\n').unwrap_or((piece, ""));
        let is_answered =
            pieces.peek().is_some_and(|next| next.starts_with("Assistant\n") || next.starts_with("Tool Call\n"));
        let follows_headings = last == "Assistant" && turns.last().is_some_and(|turn| turn.text.contains("\n#"));
        let kind = match heading {
            "System" if last.is_empty() => Some(Kind::Other),
            "User" if is_answered || !follows_headings => Some(Kind::User),
            "Assistant" => Some(Kind::Assistant),
            "Tool Call" if text.trim_start().starts_with('{') => Some(Kind::Tool),
            "Tool Result" if last == "Tool Call" => Some(Kind::Tool),
            _ => None,
        };
        match (kind, turns.last_mut()) {
            (Some(kind), _) => {
                turns.push(Record { kind, text: text.into() });
                last = heading;
            }
            (None, Some(turn)) => turn.text.extend(["\n\n### ", piece]),
            (None, None) => {}
        }
    }
    turns
}
