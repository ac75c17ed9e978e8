//! Reading and searching the sources that are kept, with no new fetch.

use jiff::Timestamp;
use pagu_documents::Document;
use regex::{RegexSetBuilder, escape};
use rusqlite::{OptionalExtension, Row};

use crate::{Evidence, Result, address, store::IS_HERE};

const MOST_WORDS: usize = 16;
/// The newest version of each source.
const NEWEST: &str = "SELECT source, max(at), text, structure, validators FROM receipts JOIN pages USING (hash)";

/// A source as it was last read.
#[derive(Clone, Debug)]
pub struct Source {
    /// The address that answered, or the document's path.
    pub name: String,
    pub at: Timestamp,
    pub document: Document,
    /// Whether the document is all that a new fetch would give, and not just its text or the start of that.
    pub is_whole: bool,
    /// What the fetcher needs to ask whether it has changed.
    pub validators: Option<String>,
}

impl Source {
    fn of(row: &Row) -> rusqlite::Result<Self> {
        let (name, at, text, structure, validators): (_, _, String, Option<String>, _) = row.try_into()?;
        let structure: Option<Document> = structure.and_then(|structure| serde_json::from_str(&structure).ok());
        let is_whole = structure.is_some();
        let document = match structure {
            Some(structure) => Document { text, ..structure },
            None => Document::markdown(text),
        };
        Ok(Self { name, at: Timestamp::from_millisecond(at).unwrap_or_default(), document, is_whole, validators })
    }
}

impl Evidence {
    /// By its address, or by its path if it is a document that the owner gave.
    pub fn source(&self, name: &str) -> Result<Option<Source>> {
        let sql = format!("{NEWEST} WHERE {IS_HERE} AND key IN (?2, ?3) GROUP BY true");
        let keys = (&self.folder, address::of_page(name), address::of_file(name));
        Ok(self.db.read(|tx| tx.prepare_cached(&sql)?.query_row(keys, Source::of).optional())?)
    }

    /// The sources that hold most of the words, or with none the newest.
    pub fn sources(&self, words: &str, most: usize) -> Result<Vec<Source>> {
        let words: Vec<_> = words
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .take(MOST_WORDS)
            .collect();
        // The start of a word finds its other forms too.
        let stems = words
            .iter()
            .map(|word| escape(&word.chars().take(if word.is_ascii() { 5 } else { 3 }).collect::<String>()));
        let stems = RegexSetBuilder::new(stems)
            .case_insensitive(true)
            .build()
            .map_err(|why| crate::Error::Invalid(why.to_string()))?;
        let found = self.db.read(|tx| {
            let mut select = tx.prepare_cached(&format!(
                "SELECT source, text FROM (SELECT source, hash, max(at) AS at FROM receipts WHERE {IS_HERE} GROUP BY source)
                 JOIN pages USING (hash) ORDER BY at DESC"
            ))?;
            let held = |row: &Row| Ok((row.get::<_, String>(0)?, stems.matches(row.get_ref(1)?.as_str()?)));
            select.query_map([&self.folder], held)?.take(if words.is_empty() { most } else { usize::MAX }).collect::<Result<Vec<_>, _>>()
        })?;
        let holders: Vec<_> =
            (0..words.len()).map(|word| found.iter().filter(|(_, held)| held.matched(word)).count()).collect();
        // A rare word counts for more.
        let scored =
            found.iter().map(|(name, held)| (name, held.iter().map(|word| 1.0 / holders[word] as f32).sum::<f32>()));
        let mut scored: Vec<_> = scored.filter(|(_, score)| *score > 0.0 || words.is_empty()).collect();
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        scored.into_iter().take(most).filter_map(|(name, _)| self.source(name).transpose()).collect()
    }
}
