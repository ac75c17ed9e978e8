//! Noticing that a new fact is an old one with a different value.
//!
//! This errs towards no. "The limit is 100" gives way to "The limit is 600", and "The bins go out on Tuesday" to
//! "The bins now go out on Friday". But "Invoice 12 is paid" stands beside "Invoice 13 is paid", and "Ana swims on
//! Monday" beside "Ana swims on Friday". Looser rewordings are left to ranking, which puts the later one first.

use rusqlite::Connection;

use crate::{Memory, Result, rows, words};

const LONGEST_BYTES: usize = 300;
const COPULAS: [&str; 3] = ["is", "are", "="];
const PREPOSITIONS: [&str; 8] = ["on", "at", "in", "to", "for", "after", "every", "by"];
const MARKS_OF_CHANGE: [&str; 4] = [" from now on ", " now ", " instead ", " these days "];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub(crate) struct Statement {
    /// Equal for sentences that differ only in their last value.
    pub key: i64,
    value: String,
    claim: Claim,
}

enum Claim {
    /// It can stand beside the same sentence with another value.
    Adds,
    /// Its value takes the place of any other.
    Replaces,
    /// Its value has stopped being true.
    Ends,
}

impl Statement {
    pub fn of(text: &str) -> Option<Self> {
        if text.len() > LONGEST_BYTES || text.contains('?') {
            return None;
        }
        let mut text = format!(" {} ", words::essence(text));
        let mut take = |mark: &str| {
            let at = text.to_ascii_lowercase().find(mark);
            at.inspect(|at| text.replace_range(*at..at + mark.len(), " ")).is_some()
        };
        let ends = take(" no longer ");
        let changes = MARKS_OF_CHANGE.into_iter().filter(|mark| take(mark)).count() > 0;

        let tokens: Vec<_> = text.split_whitespace().collect();
        let end = tokens.iter().rposition(|token| class(token).is_some())? + 1;
        let start = tokens[..end].iter().rposition(|token| class(token).is_none())? + 1;
        let (link, class) = (tokens[start - 1], class(tokens[start])?);
        let is_copula = COPULAS.contains(&link);
        // One lives in one place, but runs on many systems and writes to many people.
        let links = is_copula || PREPOSITIONS.contains(&link) && (class != "name" || ["in", "at"].contains(&link));
        let subject = tokens[..start - 1].join(" ").to_lowercase();
        if !links || ["", "it", "this", "that", "there", "here", "he", "she", "they"].contains(&subject.as_str()) {
            return None;
        }
        let claim = match (ends, changes || is_copula && class == "number") {
            (true, _) => Claim::Ends,
            (false, true) => Claim::Replaces,
            (false, false) => Claim::Adds,
        };
        let key = words::hash(&[&subject, link, class, &tokens[end..].join(" ").to_lowercase()]);
        Some(Self { key, value: tokens[start..end].join(" ").to_lowercase(), claim })
    }
}

fn class(token: &str) -> Option<&'static str> {
    match token.chars().next()? {
        first if first.is_ascii_digit() => Some("number"),
        first if !first.is_uppercase() || token == "I" => None,
        _ if WEEKDAYS.contains(&token.to_lowercase().trim_end_matches('s')) => Some("weekday"),
        _ => Some("name"),
    }
}

/// The id of the one standing fact that `new` plainly overturns.
pub(crate) fn outdated_by(db: &Connection, new: &Memory) -> Result<Option<String>> {
    let Some(statement) = Statement::of(&new.content) else { return Ok(None) };
    let clause = "WHERE statement = ? AND id != ? AND project IS ? AND author IS ?
                  AND at <= ? AND superseded_by ISNULL AND collection ISNULL ORDER BY n DESC LIMIT 20";
    let mut rivals =
        rows::select(db, clause, (statement.key, &new.id, &new.project, &new.author, new.timestamp.as_microsecond()))?;
    rivals.retain(|rival| {
        let same_value = Statement::of(&rival.memory.content).is_some_and(|old| old.value == statement.value);
        match statement.claim {
            Claim::Adds => false,
            Claim::Replaces => !same_value,
            Claim::Ends => same_value,
        }
    });
    Ok(match rivals.as_slice() {
        [only] if new.source.may_overrule(&only.memory.source) && only.memory.as_of() <= new.timestamp => {
            Some(only.memory.id.clone())
        }
        _ => None,
    })
}
