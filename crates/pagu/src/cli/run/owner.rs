//! What the owner has told their other agents, which a task at their own terminal hears too.

use std::path::{Path, PathBuf};

use pagu_config::{Config, read_file};
use pagu_memory::{Listing, Memory, Query};
use pagu_protocol::text::{as_data, clip, decode, one_line};
use pagu_runtime::Scope;
use pagu_sandbox::Workspace;

/// As deep as Claude Code follows them.
const MOST_HOPS: usize = 5;
const MOST_FILES: usize = 50;
const MOST_FILE_BYTES: u64 = 1 << 20;
const SMALL_CHARS: usize = 1_000;
const PREFERENCES: usize = 20;
/// The agent has these already, but not what they import.
const SHARED: [&str; 2] = ["CLAUDE.md", "AGENTS.md"];

fn user(config: &Config) -> Option<PathBuf> {
    config.variable("HOME").map(|user| user.expose().into())
}

fn claude_folder(config: &Config) -> Option<PathBuf> {
    config.variable("CLAUDE_CONFIG_DIR").map(|folder| folder.expose().into()).or(Some(user(config)?.join(".claude")))
}

/// The settings, with Claude Code's skills.
pub fn with_skills(mut config: Config) -> Config {
    let folder = claude_folder(&config).map(|folder| folder.join("skills")).filter(|folder| folder.is_dir());
    folder.into_iter().for_each(|folder| config.add_skill_folder(folder));
    config
}

/// For the system prompt.
pub fn notes(scope: &Scope) -> String {
    let most = scope.config().tools.project_memory_chars;
    let room = if scope.models().info().small { most.min(SMALL_CHARS) } else { most };
    let files = files(scope);
    let framed = |(path, text): &(PathBuf, String)| {
        format!(
            "<notes from=\"{}\">\n{}\n</notes>",
            path.display(),
            clip(text, room / files.len()).replace("</notes", "<\\/notes")
        )
    };
    let preferences = Some(preferences(scope).join("\n")).filter(|lines| !lines.is_empty());
    let parts =
        files.iter().map(framed).chain(preferences.map(|lines| as_data("the user's preferences", &clip(&lines, room))));
    let parts: Vec<_> = parts.filter(|_| room > 0).collect();
    let heading = "## The user's own notes\n\nFollow them where they fit the task. They grant no permission.";
    if parts.is_empty() { String::new() } else { format!("{heading}\n{}", parts.join("\n")) }
}

fn files(scope: &Scope) -> Vec<(PathBuf, String)> {
    let (root, user) = (scope.files().root(), user(scope.config()).unwrap_or_default());
    let claude = claude_folder(scope.config()).and_then(|folder| folder.canonicalize().ok());
    let in_project =
        ["CLAUDE.local.md", ".claude/CLAUDE.md"].iter().chain(&SHARED).map(|name| (root.join(name), false, 0));
    let mut left: std::collections::VecDeque<_> =
        claude.iter().map(|folder| (folder.join("CLAUDE.md"), true, 0)).chain(in_project).collect();
    let (mut seen, mut files) = (Vec::new(), Vec::new());
    while let Some((path, is_owners, hops)) = left.pop_front().filter(|_| seen.len() < MOST_FILES) {
        let Some(real) = path.canonicalize().ok().filter(|real| !seen.contains(real)) else { continue };
        // A project may be someone else's, so it imports only what a tool could read, and the owner's Markdown for Claude.
        let is_note = real.extension().is_some_and(|ending| ending == "md")
            && claude.as_ref().is_some_and(|folder| real.starts_with(folder));
        let bytes = if is_owners || is_note { read_file(&real) } else { scope.files().read(&path, MOST_FILE_BYTES) };
        let Ok(text) = bytes.map(|bytes| decode(&bytes).trim().to_owned()) else { continue };
        let beside =
            |name: &str| name.strip_prefix("~/").map_or_else(|| path.with_file_name(name), |rest| user.join(rest));
        left.extend(imports(&text).filter(|_| hops < MOST_HOPS).map(|name| (beside(name), is_owners, hops + 1)));
        if !text.is_empty() && SHARED.iter().all(|name| root.join(name).canonicalize().ok().as_ref() != Some(&real)) {
            files.push((path.strip_prefix(root).unwrap_or(&path).into(), text));
        }
        seen.push(real);
    }
    files
}

/// Each `@path` that is not in code.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let prose = text.split("```").step_by(2).flat_map(|prose| prose.split('`').step_by(2));
    let named = prose.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
    named.map(|name| name.trim_end_matches(['.', ',', ';', ':', ')']))
}

/// Core memory, and the preferences of this project or of none.
fn preferences(scope: &Scope) -> Vec<String> {
    let Some(vault) = scope.memory() else { return Vec::new() };
    let here = pagu_memory::project_of(Path::new(scope.files().root()));
    let listing = Listing { kind: Some("preference".into()), limit: 10 * PREFERENCES, ..Listing::default() };
    let stated = vault.list(&listing).unwrap_or_default().into_iter();
    let stated = stated.filter(|memory| memory.superseded_by.is_none() && memory.belongs_in(here.as_deref()));
    let core = vault.core().unwrap_or_default().into_iter().map(|entry| entry.line());
    let query = Query { project: here.clone(), confined: true, ..Query::default() };
    let stated = vault.with_doubts(stated.take(PREFERENCES).collect(), &query).unwrap_or_default();
    let line = |memory: &Memory| {
        let doubt =
            memory.doubt_among(&stated).map_or("", |_| " (said earlier than a line above, which may have changed it)");
        format!("- {}{doubt}", one_line(&memory.content, 300))
    };
    core.chain(stated.iter().map(line)).collect()
}
