//! The owner's standing orders, as they read and edit them.

use std::io::ErrorKind;

use pagu_config::{read_file, write_atomically};
use pagu_protocol::text;

use crate::{Crab, Error, Result, opening::MOST_ORDERS_BYTES};

const FILE: &str = "OPERATOR.md";

impl Crab {
    /// The whole file, and the part of it that the crab is given: all but its comments.
    pub fn standing_orders(&self) -> Result<(String, String)> {
        let file = match read_file(&self.folder().join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            file => file?,
        };
        Ok((text::decode(&file), self.prompts().orders()?))
    }

    /// Replaces the file, unless it is no longer the `old` text that the owner was editing.
    pub fn set_standing_orders(&self, text: &str, old: Option<&str>) -> Result<()> {
        if text.len() > MOST_ORDERS_BYTES {
            return Err(Error::Invalid(format!("orders are at most {MOST_ORDERS_BYTES} bytes. Shorten them")));
        }
        self.journal.change(|_| match (old, self.standing_orders()?.0) {
            (Some(old), now) if old != now => {
                Err(Error::Invalid("the orders have changed since you opened them. Open them again".into()))
            }
            _ => Ok(write_atomically(&self.folder().join(FILE), text.as_bytes())?),
        })
    }
}
