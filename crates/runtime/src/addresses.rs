//! An address that a model makes up can carry out whatever it has read. So only the addresses that somebody else
//! wrote are fetched unasked, and this is the record of them.

use pagu_store::Db;
use sha2::{Digest, Sha256};
use url::{Position, Url};

use crate::Result;

/// A crab's first release made this table along with another.
const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS known_addresses (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE)";
const MOST_KNOWN: u32 = 20_000;
const MOST_FROM_ONE_TEXT: usize = 2_000;

/// Only digests are stored, so that a forgotten address leaves no trace.
#[derive(Clone)]
pub struct KnownAddresses(Db);

impl KnownAddresses {
    pub(crate) fn open(db: Db) -> Result<Self> {
        db.migrate("addresses", &[SCHEMA])?;
        Ok(Self(db))
    }

    /// Remembers the addresses in a document that the owner has handed over.
    pub fn learn_given(&self, text: &str) -> Result<()> {
        self.learn(written_in(text, false))
    }

    pub(crate) fn learn(&self, urls: impl Iterator<Item = Url>) -> Result<()> {
        self.add(urls.take(MOST_FROM_ONE_TEXT).map(|url| key(&url).into()))
    }

    pub(crate) fn has(&self, url: &Url) -> Result<bool> {
        self.holds(key(url))
    }

    /// Whether a model has wanted this address before, and was told to search for it.
    pub(crate) fn is_wanted_again(&self, url: &Url) -> Result<bool> {
        let wish = format!("wanted {}", key(url));
        Ok(self.holds(&wish)? || self.add([wish].into_iter()).map(|()| false)?)
    }

    fn holds(&self, key: &str) -> Result<bool> {
        let known = "SELECT 1 FROM known_addresses WHERE digest = ?";
        Ok(self.0.read(|tx| tx.prepare_cached(known)?.exists([digest(key)]))?)
    }

    fn add(&self, mut keys: impl Iterator<Item = String>) -> Result<()> {
        self.0.write(|tx| {
            let mut insert = tx.prepare_cached("REPLACE INTO known_addresses (digest) VALUES (?)")?;
            keys.try_for_each(|key| insert.execute([digest(&key)]).map(drop))?;
            let old = "DELETE FROM known_addresses WHERE id <= (SELECT max(id) FROM known_addresses) - ?";
            Ok(tx.prepare_cached(old)?.execute([MOST_KNOWN]).map(drop)?)
        })
    }
}

/// Whether a person's text holds this very address.
pub(crate) fn names(text: &str, url: &Url) -> bool {
    written_in(text, true).any(|written| key(&written) == key(url))
}

/// Each address in the text, both with and without the punctuation after it. People leave out `https://`.
pub(crate) fn written_in(text: &str, is_typed: bool) -> impl Iterator<Item = Url> {
    let words = text.split(|letter: char| letter.is_whitespace() || "<>\"`“”".contains(letter));
    let starts = words.flat_map(|word| word.split("](")).filter_map(move |word| match word.find("http") {
        Some(start) if word.contains("://") => Some(&word[start..]),
        _ => Some(word.trim_start_matches(['(', '[', '*', '\''])).filter(|word| is_typed && word.contains('.')),
    });
    let endings =
        |word| std::iter::successors(Some(word), |word: &&str| word.strip_suffix(|it| ".,;:!?)]*'".contains(it)));
    starts.flat_map(move |word| endings(word).take(5)).filter_map(|word| pagu_web::address(word).ok())
}

/// What the server gets to see, but for the scheme and a slash at the end.
pub(crate) fn key(url: &Url) -> &str {
    let sent = &url[Position::BeforeUsername..Position::AfterQuery];
    sent.strip_suffix('/').unwrap_or(sent)
}

fn digest(key: &str) -> Vec<u8> {
    Sha256::digest(key)[..16].into()
}
