//! Claude Code's own history goes into the shared vault: what the hooks would have kept of it, and its memory files.

use std::path::{Path, PathBuf};

use pagu_hosts::history::{self, Transcript};
use pagu_memory::{Document, Memory, Source, Vault};
use pagu_store::Db;

use super::Setting;
use crate::{
    Result,
    collected::Collected,
    reading::{self, name_of},
};

/// `path` is `~/.claude`, its `projects`, or one project's folder in that.
pub(super) fn read(path: &Path, setting: &Setting) -> Result<Option<Collected>> {
    let all = Some(path.join("projects")).filter(|all| all.is_dir()).unwrap_or(path.into());
    let folders = if name_of(&all) == "projects" { reading::entries(&all)? } else { vec![all] };
    let (mut collected, mut transcripts, mut notes) = (Collected::at("claude-code", path), Vec::new(), Vec::new());
    for folder in folders {
        let mut found = Vec::new();
        for file in ending_in(&folder, ".jsonl")? {
            match Transcript::open(&file) {
                Ok(transcript) => found.extend(transcript),
                Err(why) => collected.skip(name_of(&file), why),
            }
        }
        let files = ending_in(&folder.join("memory"), ".md")?;
        match found.first() {
            Some(first) => notes.extend(files.into_iter().map(|file| (file, first.project.clone()))),
            None => {
                files.iter().for_each(|file| collected.skip(file.display(), "no transcript says whose project it is"))
            }
        }
        transcripts.extend(found);
    }
    if transcripts.is_empty() {
        return Ok(None);
    }
    let file = setting.config.vault_file();
    let ours = if pagu_store::existed(&file) { Db::open(&file)? } else { Db::in_memory()? };
    let ours = Vault::open(ours, setting.clock.clone())?;
    for memory in history::replay(transcripts, &setting.bench.config, setting.clock.clone())? {
        // The hooks may have followed this session further.
        if ours.get(&memory.id)?.is_none_or(|known| known.content == memory.content) {
            collected.remember(&[&memory.id.clone()], memory);
        }
    }
    for (file, project) in notes {
        let text = reading::text(&file)?.unwrap_or_default();
        let document = Document::parse(&text);
        let memory = Memory {
            content: document.body.into(),
            title: document.field(&["name", "title"]).map(Into::into),
            source: Source::Host("claude-code".into()),
            timestamp: reading::modified(&file).unwrap_or(setting.clock.now()),
            project,
            ..Memory::default()
        };
        if !memory.content.is_empty() {
            collected.remember(&[&file.to_string_lossy(), &text], memory);
        }
    }
    Ok(Some(collected))
}

fn ending_in(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    Ok(reading::entries(folder)?.into_iter().filter(|file| name_of(file).ends_with(ending) && file.is_file()).collect())
}
