//! A tool's schema as JSON text. Every request measures, hashes and sends the same schemas, so each is written once.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::{
    Value,
    value::{RawValue, to_raw_value},
};

/// A weak handle keeps the schema's address from being used again.
static KNOWN: Mutex<Vec<(Weak<Value>, Arc<RawValue>)>> = Mutex::new(Vec::new());

pub(crate) fn schema_text(schema: &Arc<Value>) -> Arc<RawValue> {
    let mut known = KNOWN.lock();
    if let Some((_, text)) = known.iter().find(|(it, _)| it.as_ptr() == Arc::as_ptr(schema)) {
        return text.clone();
    }
    known.retain(|(it, _)| it.strong_count() > 0);
    let text: Arc<RawValue> = to_raw_value(schema).unwrap_or_default().into();
    known.push((Arc::downgrade(schema), text.clone()));
    text
}
