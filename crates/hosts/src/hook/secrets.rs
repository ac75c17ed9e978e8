//! Masking a secret all through a session, though only its first mention may have had a label.

use std::collections::HashSet;

use pagu_memory::{MASK, mask_likely_secrets};
use rusqlite::Connection;

use crate::{Result, shared::hash};

const MARK_BITS: u32 = 18;
const SHORTEST_WORD: usize = 3;

pub(super) struct Secrets<'a> {
    db: &'a Connection,
    session: &'a str,
    marks: HashSet<i64>,
}

impl<'a> Secrets<'a> {
    pub fn of(db: &'a Connection, session: &'a str) -> Result<Self> {
        let mut select = db.prepare_cached("SELECT mark FROM host_secrets WHERE session = ?")?;
        let marks = select.query_map([session], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok(Self { db, session, marks })
    }

    /// The text without its own secrets, or those that came before it.
    pub fn mask(&mut self, text: &str, by_user: bool) -> Result<String> {
        let masked = mask_likely_secrets(text);
        // Such a word by itself may answer "What is the password?".
        let is_an_answer = by_user && !text.trim().contains([' ', '\n', '/', '.', '=']) && has_both(text);
        let secrets = if is_an_answer { vec![text] } else { hidden(text, &masked) };
        for secret in secrets {
            // The plain words in a key, such as "test", are no secret.
            let words = secret.split(is_break).filter(|word| has_both(word)).chain([secret.trim_matches(is_break)]);
            for mark in Vec::from_iter(words.filter(|word| word.len() >= SHORTEST_WORD).map(|word| self.mark(word))) {
                self.marks.insert(mark);
                self.db
                    .prepare_cached("INSERT OR IGNORE INTO host_secrets VALUES (?, ?)")?
                    .execute((self.session, mark))?;
            }
        }
        if self.marks.is_empty() {
            return Ok(masked);
        }
        let mask = |piece: &str| {
            let word = piece.trim_matches(is_break);
            // A password may be "postgres", and the user's decision about Postgres must still be kept.
            let is_suspect = word.len() >= SHORTEST_WORD && (!by_user || has_both(word)) && !MASK.contains(word);
            if is_suspect && self.marks.contains(&self.mark(word)) {
                piece.replacen(word, MASK, 1)
            } else {
                piece.into()
            }
        };
        let masked: String = masked.split_inclusive(char::is_whitespace).map(mask).collect();
        Ok(masked.split_inclusive(is_break).map(mask).collect())
    }

    fn mark(&self, word: &str) -> i64 {
        hash([self.session, &word.to_lowercase()].concat()) & ((1 << MARK_BITS) - 1)
    }
}

/// The parts of `text` in whose place `masked` has a mask.
fn hidden<'a>(text: &'a str, masked: &str) -> Vec<&'a str> {
    let mut kept = masked.split(MASK);
    let (mut rest, mut hidden) =
        (kept.next().and_then(|first| text.strip_prefix(first)).unwrap_or_default(), Vec::new());
    for next in kept {
        let (secret, after) = rest.split_once(next).filter(|_| !next.is_empty()).unwrap_or((rest, ""));
        hidden.extend((secret != MASK).then_some(secret));
        rest = after;
    }
    hidden
}

fn is_break(letter: char) -> bool {
    !letter.is_ascii_alphanumeric()
}

/// Letters and digits.
fn has_both(word: &str) -> bool {
    word.is_ascii() && word.contains(char::is_numeric) && word.contains(char::is_alphabetic)
}
