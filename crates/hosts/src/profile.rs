//! Who the owner is, as far as the vault knows.

use pagu_memory::{Listing, Memory};

use crate::{
    Caller, Result, SharedVault,
    show::{doubt, labels},
};

/// `(heading, kind, memories)`. Pinned memories have no kind of their own.
const PARTS: [(&str, Option<&str>, usize); 3] =
    [("Pinned", None, 20), ("Preferences", Some("preference"), 40), ("Lately decided", Some("decision"), 10)];
const CHARS_EACH: usize = 400;

impl SharedVault {
    /// As Markdown: core memory, what is pinned, preferences and the latest decisions. It is put together when asked
    /// for, so nothing that was forgotten or taken back lingers in it. Without a caller, of every project.
    pub fn profile(&self, caller: Option<&Caller>) -> Result<String> {
        let core: Vec<_> = self.vault.core()?.iter().map(|entry| entry.line()).collect();
        let mut parts = vec![("Core", core)];
        for (heading, kind, count) in PARTS {
            let listing = Listing { kind: kind.map(Into::into), pinned: kind.is_none(), ..Listing::default() };
            let memories = self.latest(caller, listing, count, |_| true)?;
            let line = |it: &Memory| {
                let text = pagu_protocol::text::one_line(&it.content, CHARS_EACH);
                let labels = labels(it, caller.and_then(|caller| caller.project.as_deref()));
                format!("- {labels}{}{text}", doubt(it, &memories))
            };
            parts.push((heading, memories.iter().map(line).collect()));
        }
        let parts = parts.into_iter().filter(|(_, lines)| !lines.is_empty());
        Ok(Vec::from_iter(parts.map(|(heading, lines)| format!("## {heading}\n{}", lines.join("\n")))).join("\n\n"))
    }
}
