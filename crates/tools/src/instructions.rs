//! What a workspace adds to a system prompt: its notes for agents, and the names of the skills.

use std::io::ErrorKind;

use pagu_config::Config;
use pagu_protocol::text::decode;
use pagu_sandbox::Workspace;

use crate::{Profile, long_output::head, skills::Skills};

const MEMORY_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "CLAWAGENTS.md"];
const MAX_MEMORY_BYTES: u64 = 8 << 20;

/// The text to append, once, to a system prompt. It is empty or starts with a blank line.
pub fn instructions(workspace: &dyn Workspace, config: &Config, profile: Profile) -> String {
    let (memory_chars, skill_chars) = match profile {
        Profile::Task | Profile::Job { .. } => (usize::MAX, 8_000),
        Profile::Crab => (2_000, 600),
        Profile::Small => (1_000, 0),
    };
    let sections = [
        (
            include_str!("../prompts/project_memory.md"),
            project_memory(workspace, config.tools.project_memory_chars.min(memory_chars)),
        ),
        (include_str!("../prompts/skills.md"), skill_list(workspace, config, skill_chars)),
    ];
    let sections = sections.iter().filter(|(_, entries)| !entries.is_empty());
    sections.map(|(heading, entries)| format!("\n\n{heading}\n{}", entries.join("\n"))).collect()
}

fn project_memory(workspace: &dyn Workspace, mut room: usize) -> Vec<String> {
    let mut notes: Vec<(&str, String)> = Vec::new();
    for name in MEMORY_FILES.into_iter().filter(|_| room > 0) {
        match workspace.read(name.as_ref(), MAX_MEMORY_BYTES).map(|bytes| decode(&bytes).trim().to_owned()) {
            // CLAUDE.md is often a copy of AGENTS.md, or a link to it.
            Ok(text) if text.is_empty() || notes.iter().any(|(_, earlier)| *earlier == text) => {}
            Ok(text) => notes.push((name, text)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => tracing::warn!("{name} is left out of the prompt: {error}"),
        }
    }
    // Shortest first, each taking at most an equal share of what is left, so that a long file starves no other.
    let mut by_length: Vec<_> = notes.iter_mut().map(|(_, text)| text).collect();
    by_length.sort_by_key(|text| text.len());
    for (left, text) in (1..=by_length.len()).rev().zip(by_length) {
        let shown = head(text, room / left);
        room -= shown.chars().count();
        if shown.len() < text.len() {
            let offset = shown.matches('\n').count();
            *text = format!("{}\n[The file goes on: read_file it from offset {offset}]", shown.trim_end());
        }
    }
    notes
        .iter()
        .map(|(name, text)| format!("<notes from=\"{name}\">\n{}\n</notes>", text.replace("</notes", "<\\/notes")))
        .collect()
}

fn skill_list(workspace: &dyn Workspace, config: &Config, room: usize) -> Vec<String> {
    if room == 0 {
        return Vec::new();
    }
    let mut lines: Vec<_> = Skills::read(workspace, &config.home_skill_folders()).summaries().collect();
    let mut used = 0;
    let overflows = |line: &String| {
        used += line.chars().count() + 1;
        used > room
    };
    if let Some(shown) = lines.iter().position(overflows) {
        let more = format!("list_skills names {} more.", lines.len() - shown);
        lines.splice(shown.., [more]);
    }
    lines
}
