//! Cutting a response into JSON events, be it server-sent events, JSON lines or one JSON document.

use serde_json::Value;

#[derive(Default)]
pub(super) struct Frames {
    line: Vec<u8>,
    /// The lines of an event that is not yet whole.
    data: String,
    /// The stream said `[DONE]`.
    pub done: bool,
    /// The start of whatever was not JSON, such as a proxy's error page.
    pub noise: String,
    /// An event was lost, so the reply cannot be trusted.
    pub garbled: bool,
}

impl Frames {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Value> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                events.extend(self.end_line());
            }
        }
        events
    }

    pub fn finish(&mut self) -> Vec<Value> {
        [self.end_line(), self.end_event()].into_iter().flatten().collect()
    }

    fn end_line(&mut self) -> Option<Value> {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{FEFF}').trim();
        let data = match line.split_once(':') {
            _ if line.is_empty() => return self.end_event(),
            Some(("" | "event" | "id" | "retry", _)) => return None,
            Some(("data", data)) => data.trim_start(),
            Some(("error", error)) => {
                let error = serde_json::from_str(error).unwrap_or_else(|_| Value::from(error));
                return Some(serde_json::json!({ "error": error }));
            }
            _ => line,
        };
        if data == "[DONE]" {
            self.done = true;
            return self.end_event();
        }
        // Not every server puts a blank line between events.
        if self.data.is_empty()
            && let Ok(event) = serde_json::from_str(data)
        {
            return Some(event);
        }
        self.data.extend([data, "\n"]);
        None
    }

    fn end_event(&mut self) -> Option<Value> {
        let data = std::mem::take(&mut self.data);
        let event = serde_json::from_str(&data).ok();
        self.garbled |= event.is_none() && data.starts_with('{');
        if event.is_none() && self.noise.is_empty() {
            self.noise = data.trim().into();
        }
        event
    }
}
