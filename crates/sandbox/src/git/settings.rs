//! git's settings, as the owner's own git reads them.

use std::{
    collections::BTreeMap,
    fs,
    io::{Seek, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    Stamp,
    reach::{Reach, user_home},
};

/// The sections of the owner's global settings that commands get. The others may hold logins.
#[rustfmt::skip]
const PASSED: &[&str] = &[
    "add", "advice", "alias", "am", "apply", "author", "blame", "branch", "checkout", "clean", "clone", "commit",
    "committer", "core", "diff", "feature", "fetch", "filter", "format", "gc", "grep", "hook", "hooks", "i18n", "index",
    "init", "log", "merge", "notes", "pack", "pretty", "protocol", "pull", "push", "rebase", "rerere", "revert",
    "secrets", "stash", "status", "submodule", "tag", "trailer", "user", "worktree",
];
/// Of those, the keys that need a key, a terminal or a server of the owner's.
#[rustfmt::skip]
const HELD_BACK: &[&str] = &[
    "askpass", "editor", "excludesfile", "forcesignannotated", "fsmonitor", "gitproxy", "gpgsign", "pager", "signingkey",
    "splitindex", "sshcommand",
];
/// Keys that name a file or folder which git reads.
const PATHS: [&str; 5] =
    ["core.hookspath", "core.attributesfile", "core.excludesfile", "commit.template", "init.templatedir"];
/// What a command may change in a repository's settings, as `section.key`. None makes git run a program.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "advice.*", "color.*", "branch.description", "branch.merge", "branch.pushremote", "branch.rebase", "branch.remote",
    "commit.gpgsign", "tag.gpgsign", "core.autocrlf", "core.bare", "core.eol", "core.filemode", "core.ignorecase",
    "core.logallrefupdates", "core.precomposeunicode", "core.quotepath", "core.repositoryformatversion", "core.safecrlf",
    "core.sparsecheckout", "core.sparsecheckoutcone", "core.symlinks", "extensions.objectformat", "extensions.refstorage",
    "extensions.worktreeconfig", "fetch.prune", "gc.auto", "index.sparse", "init.defaultbranch", "merge.conflictstyle",
    "merge.ff", "pull.ff", "pull.rebase", "push.autosetupremote", "push.default", "rebase.autosquash", "rebase.autostash",
    "remote.fetch", "remote.mirror", "remote.partialclonefilter", "remote.promisor", "remote.prune", "remote.push",
    "remote.pushdefault", "remote.pushurl", "remote.tagopt", "remote.url", "rerere.enabled", "submodule.active",
    "submodule.branch", "submodule.ignore", "submodule.url", "user.email", "user.name",
];

type Stamps = Vec<(PathBuf, Option<Stamp>)>;

/// For each workspace, until one of the files that they came from changes. Asking git takes longer than a command.
static KNOWN: Mutex<BTreeMap<PathBuf, (Stamps, Arc<Settings>)>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(crate) struct Settings {
    /// The owner's global settings without credentials, as a file for a command's git.
    pub global: String,
    /// The owner's own list of files to ignore.
    pub ignored: String,
    /// What the settings name, and git therefore reads.
    pub read: Vec<PathBuf>,
    /// The hooks, and the files that the repository's settings include.
    pub run: Vec<PathBuf>,
}

impl Settings {
    pub fn of(reach: &Reach) -> Arc<Self> {
        let is_current = |(stamps, _): &&(Stamps, _)| stamps.iter().all(|(path, known)| stamp(path) == *known);
        let key: PathBuf =
            user_home(&reach.config).unwrap_or_default().join(reach.base().file_name().unwrap_or_default());
        if let Some((_, settings)) = KNOWN.lock().get(&key).filter(is_current) {
            return settings.clone();
        }
        let (settings, sources) = Self::ask_git(reach);
        let stamps = sources.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        KNOWN.lock().entry(key).insert_entry((stamps, Arc::new(settings))).get().1.clone()
    }

    /// With the files that they depend on.
    fn ask_git(reach: &Reach) -> (Self, Vec<PathBuf>) {
        let (user, repository) = (user_home(&reach.config).unwrap_or_default(), reach.repository());
        let variable = |name: &str| reach.config.variable(name).map(|value| PathBuf::from(value.expose()));
        let xdg = variable("XDG_CONFIG_HOME").unwrap_or_else(|| user.join(".config")).join("git");
        let top = repository.map_or(&reach.roots[0], |repository| &repository.top);
        let real =
            |from: &Path, written: &str| written.strip_prefix("~/").map_or(from.join(written), |it| user.join(it));
        let mut sources =
            vec![user.join(".gitconfig"), xdg.join("config"), top.join(".git/config"), "/etc/gitconfig".into()];
        let (mut settings, mut paths, mut identity) = (Self::default(), BTreeMap::new(), Vec::new());

        let mut git = git(reach);
        git.envs(
            ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"].iter().filter_map(|name| Some((name, variable(name)?))),
        );
        git.args(["config", "--list", "-z", "--show-scope", "--show-origin"]);
        // Without a repository of the workspace's own, git must not find one further up.
        git.current_dir(top).env("GIT_DIR", repository.map_or(Path::new("/dev/null"), |repository| &repository.own));
        let listing = git.output().map(|said| String::from_utf8_lossy(&said.stdout).into_owned()).unwrap_or_default();
        for [scope, origin, entry] in listing.split('\0').collect::<Vec<_>>().as_chunks().0 {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            let (file, (section, inner, name)) = (top.join(origin.trim_start_matches("file:")), parts(key));
            if section.starts_with("include") {
                let included = real(file.parent().unwrap_or(top), value);
                settings.run.extend((*scope != "global").then(|| included.clone()));
                sources.push(included);
            }
            paths.extend(PATHS.contains(&key).then(|| (key, real(top, value))));
            identity.extend((section == "user").then_some(name));
            let has_login = value.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
            if *scope == "global" && PASSED.contains(&section) && !HELD_BACK.contains(&name) && !has_login {
                let inner = inner.map(|inner| format!(" {}", quoted(inner))).unwrap_or_default();
                settings.global += &format!("[{section}{inner}]\n{name} = {}\n", quoted(value));
            }
            sources.push(file);
        }
        for (name, value) in
            [("name", "pagu"), ("email", "pagu@localhost")].iter().filter(|(it, _)| !identity.contains(it))
        {
            settings.global += &format!("[user]\n{name} = {value}\n");
        }

        let ignored = paths.entry("core.excludesfile").or_insert(xdg.join("ignore")).clone();
        settings.ignored = fs::read(&ignored).map(|bytes| pagu_protocol::text::decode(&bytes)).unwrap_or_default();
        paths.entry("core.attributesfile").or_insert(xdg.join("attributes"));
        let hooks =
            paths.get("core.hookspath").cloned().or(repository.map(|repository| repository.shared.join("hooks")));
        let each_hook = hooks.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        settings.run.extend(each_hook.filter(|hook| hook.is_symlink()).chain(paths.get("core.hookspath").cloned()));
        settings.read = paths.into_values().chain(settings.run.clone()).collect();
        sources.extend(hooks.into_iter().chain([ignored]));
        sources.sort();
        sources.dedup();
        (settings, sources)
    }

    /// Whether two files of a repository's settings differ only in what makes git run nothing.
    pub fn differ_harmlessly(reach: &Reach, old: &[u8], new: &[u8], is_submodule: bool) -> bool {
        let risky = |content: &[u8]| {
            let mut input = tempfile::tempfile().ok()?;
            input.write_all(content).and_then(|()| input.rewind()).ok()?;
            let said =
                git(reach).args(["config", "--list", "-z", "--no-includes", "--file", "-"]).stdin(input).output();
            let listing = String::from_utf8(said.ok().filter(|said| said.status.success())?.stdout).ok()?;
            Some(
                listing
                    .split_terminator('\0')
                    .filter(|entry| !is_harmless(entry, is_submodule))
                    .map(String::from)
                    .collect::<Vec<_>>(),
            )
        };
        risky(new).is_some_and(|new| if old.is_empty() { new.is_empty() } else { risky(old) == Some(new) })
    }
}

/// The owner's git, never one that a command could have written.
pub(super) fn git(reach: &Reach) -> Command {
    let path = reach.config.variable("PATH").map_or("/usr/local/bin:/usr/bin:/bin", |path| path.expose());
    let is_installed = |real: &PathBuf| !reach.guarded().iter().any(|folder| real.starts_with(folder));
    let found = std::env::split_paths(path).filter_map(|bin| reach.settled(&bin.join("git"))).find(is_installed);
    let mut git = Command::new(found.unwrap_or("/usr/bin/git".into()));
    git.env_clear().current_dir("/").stdin(Stdio::null());
    git
}

fn is_harmless(entry: &str, is_submodule: bool) -> bool {
    let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
    let (section, _, name) = parts(key);
    let is_listed =
        |listed: &&str| listed.split_once('.').is_some_and(|it| it == (section, name) || it == (section, "*"));
    // An address with `::` names a program, and so does one that passes for an option.
    let names_program =
        ["remote", "submodule", "branch"].contains(&section) && (value.contains("::") || value.starts_with('-'));
    // A submodule's data, in `.git/modules`, names the way back up to its files.
    let is_way_back = is_submodule
        && key == "core.worktree"
        && value.starts_with("../../../")
        && !value.trim_start_matches("../").split('/').any(|part| matches!(part, "" | "." | ".." | ".git"));
    HARMLESS.iter().any(is_listed) && !names_program || is_way_back
}

/// The section, the part between that some keys have, and the name.
fn parts(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    rest.rsplit_once('.').map_or((section, None, rest), |(inner, name)| (section, Some(inner), name))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// Through a link, as dotfiles often are, and with the time of a folder.
fn stamp(path: &Path) -> Option<Stamp> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|found| Stamp { modified: (found.ctime(), found.ctime_nsec()), ..Stamp::of(&found) })
}
