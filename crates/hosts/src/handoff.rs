//! A session's handoff: one memory, rewritten as the session goes, from which anyone can carry on.
//!
//! Its text is the only copy, so editing or forgetting it leaves nothing behind.

use std::fmt;

use jiff::Timestamp;

use crate::{Caller, Result, SharedVault, shared::hash};

pub(crate) const KIND: &str = "handoff";
const MOST_FILES: usize = 15;
/// What matters most comes first, since a long handoff is cut at its end.
const LABELS: [&str; 6] = ["Summary: ", "Left at: ", "To do: ", "Last asked: ", "First asked: ", "Files changed: "];

#[derive(Default)]
pub(crate) struct Handoff {
    /// Only a model writes it.
    pub summary: String,
    pub left_at: String,
    pub to_do: String,
    pub last_asked: String,
    pub first_asked: String,
    pub files: Vec<String>,
}

/// All of the session's id goes into it, so that no two sessions share a handoff.
pub(crate) fn id(session: &str) -> String {
    format!("{:012x}", hash(session) as u64 >> 16)
}

impl Handoff {
    pub fn parse(text: &str) -> Self {
        let field = |label| text.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default().to_owned();
        let [summary, left_at, to_do, last_asked, first_asked, files] = LABELS.map(field);
        let files = files.split(", ").filter(|file| !file.is_empty()).map(String::from).collect();
        Self { summary, left_at, to_do, last_asked, first_asked, files }
    }

    pub fn asked(&mut self, request: String) {
        *if self.first_asked.is_empty() { &mut self.first_asked } else { &mut self.last_asked } = request;
    }

    pub fn changed(&mut self, file: String) {
        self.files.retain(|known| *known != file);
        self.files.push(file);
        self.files.drain(..self.files.len().saturating_sub(MOST_FILES));
    }
}

impl fmt::Display for Handoff {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { summary, left_at, to_do, last_asked, first_asked, files } = self;
        let files = files.join(", ");
        let fields = LABELS.into_iter().zip([summary, left_at, to_do, last_asked, first_asked, &files]);
        let lines = fields.filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}{text}"));
        formatter.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl SharedVault {
    pub(crate) fn update_handoff(
        &self,
        caller: &Caller,
        at: Option<Timestamp>,
        change: impl FnOnce(&mut Handoff),
    ) -> Result<()> {
        let at = at.unwrap_or(self.clock.now()).min(self.clock.now());
        let Some(id) = caller.session.as_deref().map(id) else { return Ok(()) };
        self.db.write(|_| {
            let old = self.vault.get(&id)?.map(|memory| memory.content);
            let mut handoff = Handoff::parse(old.as_deref().unwrap_or_default());
            change(&mut handoff);
            match (old, handoff.to_string()) {
                (Some(old), new) if old != new && !new.is_empty() => self.vault.revise(&id, &new, at)?,
                (None, new) if !new.is_empty() => {
                    self.vault.add(pagu_memory::NewMemory {
                        id: Some(id),
                        timestamp: Some(at),
                        ..caller.memory(KIND, new)
                    })?;
                }
                _ => {}
            }
            Ok(())
        })
    }
}
