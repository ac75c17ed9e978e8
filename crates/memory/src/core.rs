//! Core memory: a few facts by name, small enough to be in every prompt.

use jiff::Timestamp;
use pagu_protocol::text::one_line;
use serde::Serialize;

use crate::{Error, Result, Source, Vault, mask_secrets, rows};

/// The most that all keys and values may take together, in bytes of UTF-8: about 300 tokens of English.
const CORE_BYTES: usize = 1_200;
const KEY_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CoreEntry {
    pub key: String,
    pub value: String,
    pub source: Source,
    pub timestamp: Timestamp,
}

impl CoreEntry {
    pub fn line(&self) -> String {
        format!("- {}: {}", self.key, self.value)
    }
}

impl Vault {
    /// In the order of the keys.
    pub fn core(&self) -> Result<Vec<CoreEntry>> {
        self.db.read(|db| {
            let mut all = db.prepare_cached("SELECT key, value, source, at FROM memory_core ORDER BY key")?;
            let entries = all.query_map([], |row| {
                let (key, value, source, at): (_, _, String, _) = row.try_into()?;
                Ok(CoreEntry { key, value, source: source.parse().unwrap_or_default(), timestamp: rows::instant(at) })
            })?;
            Ok(entries.collect::<Result<_, _>>()?)
        })
    }

    pub fn set_core(&self, key: &str, value: &str, source: Source) -> Result<()> {
        self.put_core(CoreEntry { key: key.into(), value: value.into(), source, timestamp: self.clock.now() })
    }

    pub(crate) fn put_core(&self, entry: CoreEntry) -> Result<()> {
        let key = canonical(&entry.key);
        if key.is_empty() || key.chars().count() > KEY_CHARS || entry.value.trim().is_empty() {
            return Err(Error::Invalid(format!("core memory needs a key of 1 to {KEY_CHARS} characters and a value")));
        }
        // The key can be what gives a secret away, as in `password: …`.
        let line = mask_secrets(&format!("{key}: {}", entry.value)).into_owned();
        let value = line.strip_prefix(&format!("{key}: ")).unwrap_or("[secret]");
        let entry = CoreEntry { value: one_line(value, CORE_BYTES + 1), key, ..entry };
        self.db.write(|db| {
            let others = self.core()?.into_iter().filter(|other| other.key != entry.key);
            let size: usize = others.chain([entry.clone()]).map(|entry| entry.line().len()).sum();
            if size > CORE_BYTES {
                return Err(Error::Invalid(format!(
                    "core memory would take {size} of its {CORE_BYTES} bytes. Shorten this, remove another key, or \
                     keep it as an ordinary memory"
                )));
            }
            let row = (&entry.key, &entry.value, entry.source.to_string(), entry.timestamp.as_microsecond());
            db.execute("REPLACE INTO memory_core VALUES (?, ?, ?, ?)", row)?;
            Ok(())
        })
    }

    /// Whether the key was there.
    pub fn remove_core(&self, key: &str) -> Result<bool> {
        Ok(self.db.write(|db| db.execute("DELETE FROM memory_core WHERE key = ?", [canonical(key)]))? > 0)
    }
}

fn canonical(key: &str) -> String {
    one_line(key, KEY_CHARS + 1).to_lowercase()
}
