//! A skill's `allowed-tools`. It only ever takes permission away.

use std::{
    fmt,
    path::{Component, Path},
};

use globset::GlobBuilder;
use pagu_protocol::Activity;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Role, Target, Tool, long_output};

/// The names that skills written for other agents use, and the tools that do the same work here.
const OTHER_NAMES: [(&str, &[&str]); 12] = [
    ("Read", &["read_file", "ls", "diff"]),
    ("Write", &["write_file"]),
    ("Edit", &["edit_file", "insert_lines"]),
    ("MultiEdit", &["edit_file", "insert_lines"]),
    ("Bash", &["execute"]),
    ("Shell", &["execute"]),
    ("Glob", &["glob", "ls", "tree"]),
    ("LS", &["ls", "tree"]),
    ("WebFetch", &["web_fetch"]),
    ("WebSearch", &["web_search"]),
    ("Agent", &["task"]),
    ("Task", &["task"]),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AllowedTools {
    skill: String,
    rules: Vec<String>,
    /// The skill's own files, which it may always read.
    folder: Option<String>,
}

impl fmt::Display for AllowedTools {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let in_our_words = |rule: &String| {
            let (name, pattern) = split(rule);
            let pattern = pattern.map(|pattern| format!("({pattern})")).unwrap_or_default();
            let names = other_name(name).map_or(vec![name], <[_]>::to_vec);
            names.iter().map(|name| format!("{name}{pattern}")).collect::<Vec<_>>()
        };
        let rules: Vec<_> = self.rules.iter().flat_map(in_our_words).collect();
        formatter.write_str(&if rules.is_empty() { "no tools".into() } else { rules.join(", ") })
    }
}

impl AllowedTools {
    pub fn new(skill: &str, rules: Vec<String>, folder: Option<String>) -> Self {
        Self { skill: skill.into(), rules, folder }
    }

    pub fn refusal(&self, tool: &dyn Tool, arguments: &Value) -> Option<String> {
        let why = || {
            format!(
                "this call is not among the `allowed-tools` of the skill {}, which hold until the task ends: {self}",
                self.skill
            )
        };
        (!self.allows(tool, arguments)).then(why)
    }

    fn allows(&self, tool: &dyn Tool, arguments: &Value) -> bool {
        let text = |key: &str| arguments[key].as_str().unwrap_or(".");
        let rules = self.rules.iter().map(|rule| split(rule)).filter(|(name, _)| names_tool(name, &tool.spec().name));
        let patterns: Vec<_> = rules.map(|(_, pattern)| pattern.unwrap_or("*")).collect();
        let any = |matches: &dyn Fn(&str) -> bool| patterns.iter().any(|pattern| matches(pattern));
        let is_allowed = |target: &Target| match *target {
            Target::CommandLine(key) => simple_commands(text(key)).is_some_and(|all| {
                all.iter().all(|one| any(&|pattern| command_matches(pattern, one))) && !all.is_empty()
            }),
            Target::Address(key) => any(&|pattern| address_matches(pattern, text(key))),
            Target::Path(key) => {
                tool.read_only() && self.is_own(text(key)) || any(&|pattern| path_matches(pattern, text(key)))
            }
        };
        let touches_only_the_talk = tool.role() == Role::Notes || tool.activity() == Activity::Talking;
        touches_only_the_talk
            || patterns.contains(&"*")
            || !tool.targets().is_empty() && tool.targets().iter().all(is_allowed)
    }

    fn is_own(&self, path: &str) -> bool {
        let in_folder = |folder: &String| Path::new(path.trim_start_matches("./")).starts_with(folder) && !climbs(path);
        path.starts_with(long_output::SCHEME) || self.folder.as_ref().is_some_and(in_folder)
    }
}

/// `Bash(git:*)` as `Bash` and `git:*`. With its bracket left open, a rule names no tool.
fn split(rule: &str) -> (&str, Option<&str>) {
    let parts = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
    parts.map_or((rule, None), |(name, pattern)| (name, Some(pattern.trim())))
}

fn other_name(name: &str) -> Option<&'static [&'static str]> {
    let is_ours = ["glob", "ls"].contains(&name);
    OTHER_NAMES.iter().find(|(other, _)| other.eq_ignore_ascii_case(name) && !is_ours).map(|(_, tools)| *tools)
}

fn names_tool(name: &str, tool: &str) -> bool {
    let whole_server = name.starts_with("mcp__") && tool.strip_prefix(name).is_some_and(|rest| rest.starts_with("__"));
    whole_server
        || other_name(name).is_some_and(|tools| tools.contains(&tool))
        || wildcard_matches(&name.to_lowercase(), &tool.to_lowercase())
}

fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let regex = format!("(?s)^{}$", regex::escape(pattern).replace(r"\*", ".*"));
    regex::Regex::new(&regex).is_ok_and(|regex| regex.is_match(text))
}

/// `git:*` and `git *` allow `git` with any arguments, but not `gitk`.
fn command_matches(pattern: &str, command: &str) -> bool {
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => wildcard_matches(start, command) || wildcard_matches(&format!("{start} *"), command),
        None => wildcard_matches(pattern, command),
    }
}

fn climbs(path: &str) -> bool {
    Path::new(path).components().any(|part| part == Component::ParentDir)
}

fn path_matches(pattern: &str, path: &str) -> bool {
    let (pattern, path) = (pattern.trim_start_matches("./").trim_start_matches('/'), path.trim_start_matches("./"));
    let pattern = if pattern.contains('/') { pattern.into() } else { format!("**/{pattern}") };
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build().map(|glob| glob.compile_matcher());
    let is_the_folder = pattern.strip_suffix("/**") == Some(path.trim_end_matches('/'));
    !climbs(path) && (is_the_folder || glob.is_ok_and(|glob| glob.is_match(path)))
}

fn address_matches(pattern: &str, address: &str) -> bool {
    let host = url::Url::parse(address).ok().and_then(|url| url.host_str().map(String::from));
    let wanted = pattern.strip_prefix("domain:").unwrap_or(pattern).to_lowercase();
    host.is_some_and(|host| wildcard_matches(&wanted, &host))
}

/// The commands that a line of shell would run. `None` if it could run or write something that its words do not
/// show: a substitution, a subshell, a comment that hides a quote, a redirection other than the harmless ones.
fn simple_commands(line: &str) -> Option<Vec<String>> {
    const HARMLESS: [&str; 5] = [">&1", ">&2", ">/dev/null", "> /dev/null", "</dev/null"];
    let (mut commands, mut command, mut quote, mut rest) = (Vec::new(), String::new(), None, line);
    while let Some(character) = rest.chars().next() {
        let ends_word = |after: &str| after.chars().next().is_none_or(|next| " \t\n;|&".contains(next));
        let mut length = character.len_utf8();
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (_, '`') => return None,
            (_, '$') if rest[1..].starts_with(['(', '{', '[', '\\']) || quote.is_none() && rest.starts_with("$'") => {
                return None;
            }
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, '(' | ')') => return None,
            (None, '#') if command.is_empty() || command.ends_with([' ', '\t', '\n']) => return None,
            (None, '<' | '>') => {
                length = HARMLESS.iter().find(|it| rest.strip_prefix(**it).is_some_and(ends_word))?.len()
            }
            (None, ';' | '|' | '&' | '\n') => {
                commands.push(std::mem::take(&mut command));
                rest = &rest[1..];
                continue;
            }
            (None, _) => {}
        }
        command += &rest[..length];
        rest = &rest[length..];
    }
    commands.push(command);
    let commands = commands.iter().map(|command| command.trim().to_owned()).filter(|command| !command.is_empty());
    quote.is_none().then(|| commands.collect())
}
