//! The soul file: what a crab is and knows, for a person to read. pagu never reads it back.

use std::fs;

use pagu_memory::{Listing, Memory};

use crate::Notes;
use crate::{
    Result,
    prompt::{fill, fit},
};

pub(crate) const SOUL: &str = "soul.md";
/// The copy in the crab's folder is rewritten after every cycle, so it holds only the latest of each kind.
const LATEST: usize = 100;
const NOTE_BYTES: usize = 4_000;
const MEMORY_CHARS: usize = 1_000;

impl Notes<'_> {
    /// One Markdown file. With `whole`, it holds every memory that is in use and every note in full.
    pub fn soul(&self, whole: bool) -> Result<String> {
        let (limit, note_bytes, chars) =
            if whole { (u32::MAX as usize, usize::MAX, usize::MAX) } else { (LATEST, NOTE_BYTES, MEMORY_CHARS) };
        let line = |memory: &Memory| {
            let cited =
                if memory.sources.is_empty() { String::new() } else { format!("; from {}", memory.sources.join(", ")) };
            let outdated = memory.superseded_by.as_ref().map(|id| format!("; outdated by {id}")).unwrap_or_default();
            let (date, Memory { id, source, .. }) = (memory.timestamp.strftime("%F"), memory);
            format!("- {} *({date}, {source}, `{id}`{cited}{outdated})*\n", memory.text(chars))
        };
        let listed = |kind: Option<&str>, pinned: bool| -> Result<String> {
            let memories =
                self.crab.vault.list(&Listing { limit, kind: kind.map(Into::into), pinned, ..Listing::default() })?;
            let is_listed_above = |memory: &&Memory| {
                !pinned && (memory.pinned || kind.is_none() && ["message", "reflection"].contains(&&*memory.kind))
            };
            Ok(memories.iter().filter(|memory| !is_listed_above(memory)).map(line).collect())
        };
        let (files, notes) = if whole {
            let files: Vec<_> = self.box_files().into_iter().map(|(path, _)| path).collect();
            (files.clone(), self.notes_among(files)?)
        } else {
            (self.crab.newest_files(LATEST as u32)?, self.compiled_notes()?)
        };
        let notes = notes.into_iter().take(limit);
        let (identity, traits) = (&self.crab.identity, &self.crab.identity.traits);
        let collections = self.crab.vault.collections()?;
        let values = [
            ("name", identity.name.clone()),
            ("born", identity.born.strftime("%-d %B %Y").to_string()),
            ("cycles", self.crab.status()?.cycles.to_string()),
            ("count", self.crab.vault.count()?.to_string()),
            ("temperament", traits.temperament.clone()),
            ("domains", traits.domains.join("; ")),
            ("styles", traits.thinking_styles.join("; ")),
            ("genome", identity.genome.to_string()),
            ("about", identity.about.clone().unwrap_or_default()),
            ("project", identity.project.iter().map(|project| project.display().to_string()).collect()),
            ("orders", quoted(&self.crab.prompts().orders()?)),
            ("core", self.crab.vault.core()?.iter().map(|entry| entry.line() + "\n").collect()),
            ("plan", quoted(&fit(&self.crab.read_plan(), note_bytes))),
            (
                "notes",
                notes.map(|note| format!("### {}\n{}\n", note.path, quoted(&fit(&note.text, note_bytes)))).collect(),
            ),
            ("files", files.iter().map(|path| format!("- {path}\n")).collect()),
            (
                "folders",
                collections
                    .iter()
                    .map(|it| format!("- {}: {} ({})\n", it.name, it.path.display(), it.pattern))
                    .collect(),
            ),
            ("pinned", listed(None, true)?),
            ("heard", listed(Some("message"), false)?),
            ("insights", listed(Some("reflection"), false)?),
            ("memories", listed(None, false)?),
            ("id", if whole { String::new() } else { identity.id.clone() }),
        ];
        Ok(fill(include_str!("../../prompts/soul.md"), &values) + "\n")
    }

    /// Brings the copy in the crab's folder up to date.
    pub fn write_soul(&self) -> Result<()> {
        let (path, soul) = (self.crab.folder().join(SOUL), self.soul(false)?);
        // The draft has one name, so that a crash leaves no copy behind for a forgotten memory to live on in.
        let draft = self.crab.folder().join(".soul-draft");
        if !draft.exists() && pagu_config::read_file(&path).is_ok_and(|old| old == soul.as_bytes()) {
            return Ok(());
        }
        // The database's lock keeps other processes off it. It is not synced, since it can always be written again.
        self.db.write(|_| Ok(fs::write(&draft, &soul).and_then(|()| fs::rename(&draft, &path))?))
    }
}

/// Keeps another file's headings out of this one's outline.
fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}").trim_end().to_owned() + "\n").collect()
}
