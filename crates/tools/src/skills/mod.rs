//! Skills: instructions that a model loads when it needs them.

mod allowed;
mod front_matter;

use std::{
    collections::BTreeMap,
    convert::Infallible,
    io,
    path::{Path, PathBuf},
};

use pagu_protocol::text::{decode, one_line};
use pagu_runtime::Scope;
use pagu_sandbox::{DirEntry, Kind, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::allowed::AllowedTools;
use self::front_matter::Parsed;
use crate::{
    FnTool, Role,
    files::{list_on_disk, read_on_disk},
    scoped_tool,
    state::Caller,
};

pub(crate) const SCHEME: &str = "skill://";

/// Weakest first: of two skills with one name, the later wins.
const PROJECT_FOLDERS: [&str; 7] =
    [".claude/skills", ".agents/skills", "skills", ".skills", "skill", ".skill", "Skills"];
const MAX_SKILL_BYTES: u64 = 1 << 20;
const MAX_FOLDER_ENTRIES: usize = 2_000;
const MAX_FILES_NAMED: usize = 40;

/// A project's skills are read through its workspace, so a link among them cannot lead out of it.
#[derive(Clone, Copy)]
enum Shelf<'a> {
    Home,
    Project(&'a dyn Workspace),
}

impl Shelf<'_> {
    fn list(self, folder: &Path) -> Vec<DirEntry> {
        let entries = match self {
            Self::Home => list_on_disk(folder),
            Self::Project(workspace) => workspace.list(folder),
        };
        let visible = entries.into_iter().flatten().filter(|entry| !entry.name.starts_with('.'));
        visible.take(MAX_FOLDER_ENTRIES).collect()
    }

    fn read(self, file: &Path) -> io::Result<Vec<u8>> {
        match self {
            Self::Home => read_on_disk(file, MAX_SKILL_BYTES),
            Self::Project(workspace) => workspace.read(file, MAX_SKILL_BYTES),
        }
    }
}

/// A skill's file, found but not yet read.
struct Source<'a> {
    shelf: Shelf<'a>,
    file: PathBuf,
    default_name: String,
    /// For `NAME/SKILL.md`, the folder `NAME`.
    bundle: Option<PathBuf>,
}

fn sources<'a>(workspace: &'a dyn Workspace, home_folders: &[PathBuf]) -> impl Iterator<Item = Source<'a>> {
    let home = home_folders.iter().map(|folder| (Shelf::Home, folder.clone()));
    let project = PROJECT_FOLDERS.map(|folder| (Shelf::Project(workspace), PathBuf::from(folder)));
    home.chain(project).flat_map(|(shelf, folder)| {
        shelf.list(&folder).into_iter().filter_map(move |DirEntry { name, .. }| {
            let path = folder.join(&name);
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
                let stem = &name[..name.len() - ".md".len()];
                let source = Source { shelf, file: path, default_name: stem.into(), bundle: None };
                return (!stem.eq_ignore_ascii_case("readme")).then_some(source);
            }
            let main = shelf.list(&path).into_iter().find(|entry| entry.name.eq_ignore_ascii_case("SKILL.md"))?;
            Some(Source { shelf, file: path.join(main.name), default_name: name, bundle: Some(path) })
        })
    })
}

pub(crate) struct Skills<'a> {
    loaded: BTreeMap<String, (Source<'a>, Parsed)>,
    broken: Vec<(Source<'a>, String)>,
}

impl<'a> Skills<'a> {
    pub fn read(workspace: &'a dyn Workspace, home_folders: &[PathBuf]) -> Self {
        let mut skills = Self { loaded: BTreeMap::new(), broken: Vec::new() };
        for source in sources(workspace, home_folders) {
            let bytes = source.shelf.read(&source.file).map_err(|error| error.to_string());
            match bytes.and_then(|bytes| front_matter::parse(&decode(&bytes), &source.default_name)) {
                Ok(skill) => drop(skills.loaded.insert(skill.name.to_lowercase(), (source, skill))),
                Err(why) => skills.broken.push((source, why)),
            }
        }
        skills
    }

    /// A line for each skill that loaded.
    pub fn summaries(&self) -> impl Iterator<Item = String> {
        self.loaded.values().map(|(_, skill)| format!("- {}: {}", skill.name, skill.description))
    }

    fn list(&self) -> String {
        let broken = self.broken.iter().map(|(source, why)| format!("Broken: {}: {why}", source.file.display()));
        self.summaries().chain(broken).collect::<Vec<_>>().join("\n")
    }

    fn load(&self, name: &str) -> Result<(String, Option<AllowedTools>), String> {
        let Some((source, skill)) = self.loaded.get(&name.trim().to_lowercase()) else {
            return Err(format!("there is no skill named `{}`. The skills are:\n{}", one_line(name, 80), self.list()));
        };
        let mut text = format!("# Skill: {}\n\n{}", skill.name, skill.body);
        let address = source.bundle.as_ref().map(|bundle| match source.shelf {
            Shelf::Home => format!("{SCHEME}{}", source.default_name),
            Shelf::Project(_) => bundle.display().to_string(),
        });
        let bundled = bundled_files(source);
        if let Some(address) = address.as_ref().filter(|_| !bundled.is_empty()) {
            text += &format!("\n\nThis skill's files are in {address}/ for read_file: {}", bundled.join(", "));
            if let (Shelf::Home, Some(bundle)) = (source.shelf, &source.bundle) {
                text += &format!("\nCommands find them in {}/", bundle.display());
            }
        }
        let allowed = skill.allowed_tools.clone().map(|rules| AllowedTools::new(&skill.name, rules, address));
        if let Some(allowed) = &allowed {
            text += &format!("\n\nFrom now on in this task you may use only: {allowed}");
        }
        Ok((text, allowed))
    }
}

fn bundled_files(source: &Source) -> Vec<String> {
    let Some(bundle) = &source.bundle else { return Vec::new() };
    let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
    for next in 0..MAX_FILES_NAMED {
        let Some(folder) = folders.get(next).cloned() else { break };
        for DirEntry { name, stat } in source.shelf.list(&bundle.join(&folder)) {
            match format!("{folder}{name}") {
                path if stat.kind == Kind::Folder => folders.push(path + "/"),
                path if bundle.join(&path) != source.file => files.push(path),
                _ => {}
            }
        }
    }
    if files.len() > MAX_FILES_NAMED {
        files.splice(MAX_FILES_NAMED.., ["and more".into()]);
    }
    files
}

#[derive(Deserialize, JsonSchema)]
struct UseSkill {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct ListSkills {}

/// No tools where there is no skill. Files are read at each call, so an edited skill needs no restart.
pub(crate) fn tools(scope: &Scope) -> Vec<FnTool> {
    if sources(scope.files(), &scope.config().home_skill_folders()).next().is_none() {
        return Vec::new();
    }
    let use_skill = async |scope: Scope, UseSkill { name }| {
        let (text, allowed) = Skills::read(scope.files(), &scope.config().home_skill_folders()).load(&name)?;
        let caller = Caller::current();
        let in_use = &mut caller.state.lock().skills;
        let new = allowed.filter(|allowed| !in_use.contains(allowed));
        in_use.extend(new);
        Ok::<_, String>(text)
    };
    let list_skills = async |scope: Scope, ListSkills {}| {
        Ok::<_, Infallible>(Skills::read(scope.files(), &scope.config().home_skill_folders()).list())
    };
    vec![
        scoped_tool("use_skill", "Load a skill's instructions, to follow them.", use_skill)
            .reads_only()
            .with_role(Role::Notes),
        scoped_tool("list_skills", "List the skills.", list_skills).reads_only().with_role(Role::Notes),
    ]
}
