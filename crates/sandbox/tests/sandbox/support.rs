use std::{
    env, fs,
    path::{Path, PathBuf},
    time::Duration,
};

use pagu_config::{Config, Sources};
use pagu_sandbox::{Confinement, DiskWorkspace, Exit, Finished, Workspace};
use tempfile::TempDir;

pub type Settings<'a> = &'a [(&'a str, &'a str)];

pub const NAMESPACES: Settings = &[];
pub const BASIC: Settings = &[("PAGU_SANDBOX", "basic")];
/// As on Linux 5.19, whose Landlock knows nothing of truncation, signals or sockets.
pub const OLD_NAMESPACES: Settings = &[("PAGU_SANDBOX_LANDLOCK", "2")];
pub const OLD_BASIC: Settings = &[("PAGU_SANDBOX", "basic"), ("PAGU_SANDBOX_LANDLOCK", "2")];
/// As on Linux 5.13, the oldest that pagu runs commands on.
pub const OLDEST_NAMESPACES: Settings = &[("PAGU_SANDBOX_LANDLOCK", "1")];
pub const OLDEST_BASIC: Settings = &[("PAGU_SANDBOX", "basic"), ("PAGU_SANDBOX_LANDLOCK", "1")];
pub const PATIENCE: Duration = Duration::from_secs(300);

/// A user's home with pagu's home and a project in it.
pub struct Machine {
    folder: TempDir,
    pub variables: Vec<(String, String)>,
}

impl Machine {
    pub fn new(settings: Settings) -> Self {
        // Not in /tmp, so that commands get a /tmp of their own.
        Self::under("/var/tmp", settings)
    }

    pub fn under(parent: &str, settings: Settings) -> Self {
        let folder = tempfile::tempdir_in(Path::new(parent).canonicalize().unwrap()).unwrap();
        let machine = Self { variables: vec![("HOME".into(), folder.path().display().to_string())], folder };
        fs::create_dir(machine.path("project")).unwrap();
        settings.iter().fold(machine, |machine, (name, value)| machine.set(name, value))
    }

    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file and gives its full path.
    pub fn file(&self, name: &str, content: &str) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self.path(name).display().to_string()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a script in the project as the owner would, outside the sandbox.
    pub fn owner(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("/bin/bash");
        shell.env_clear().env("PATH", "/usr/bin:/bin").envs(self.variables.clone()).current_dir(self.path("project"));
        let said = shell.args(["-ec", script]).output().unwrap();
        assert!(said.status.success(), "`{script}`: {}", String::from_utf8_lossy(&said.stderr));
        String::from_utf8(said.stdout).unwrap()
    }

    pub fn config(&self) -> Config {
        Config::load(Sources { environment: self.variables.iter().cloned().collect(), ..Sources::default() }).unwrap()
    }

    pub fn workspace(&self) -> DiskWorkspace {
        DiskWorkspace::open(self.path("project"), &self.config()).unwrap()
    }

    /// The workspace of a crab that has no project.
    pub fn crab(&self, id: &str) -> DiskWorkspace {
        let the_box = self.path(&format!(".pagu/crabs/{id}/box"));
        fs::create_dir_all(&the_box).unwrap();
        DiskWorkspace::open(&the_box, &self.config()).unwrap().with_box(the_box).unwrap()
    }

    pub async fn run(&self, command: &str) -> Finished {
        self.workspace().execute(command, PATIENCE).await.unwrap()
    }

    /// The output of a command that must succeed.
    pub async fn ok(&self, command: &str) -> String {
        let finished = self.run(command).await;
        assert_eq!(finished.exit, Exit::Code(0), "`{command}` with {:?}: {}", self.variables, finished.output);
        finished.output
    }

    /// A command that must fail because the kernel said no, not because of a slip in the test.
    pub async fn refused(&self, command: &str) -> Finished {
        let finished = self.run(command).await;
        let signs = [
            "denied",
            "not permitted",
            "Read-only",
            "busy",
            "unreachable",
            "refused",
            "No such process",
            "cross-device",
            "not supported",
        ];
        let was_refused = finished.exit != Exit::Code(0) && signs.iter().any(|sign| finished.output.contains(sign));
        assert!(was_refused, "`{command}` with {:?}: {finished:?}", self.variables);
        finished
    }
}

/// One machine for each way of confining that works here.
pub async fn machines(kinds: &[Settings<'_>]) -> Vec<Machine> {
    let mut machines = Vec::new();
    for settings in kinds {
        let machine = Machine::new(settings);
        let confinement = machine.workspace().confinement().await.unwrap();
        let wants_namespaces = settings.iter().all(|(name, _)| *name != "PAGU_SANDBOX");
        if !wants_namespaces || pagu_testkit::available("user namespaces", confinement == Confinement::Namespaces) {
            machines.push(machine);
        }
    }
    machines
}

pub async fn both_modes() -> Vec<Machine> {
    machines(&[NAMESPACES, BASIC]).await
}

pub async fn every_machine() -> Vec<Machine> {
    machines(&[NAMESPACES, BASIC, OLD_NAMESPACES, OLD_BASIC]).await
}

/// Also as on the oldest kernel, where some ordinary work fails but every wall must hold, and on Linux 6.2 and 6.12.
pub async fn every_kernel() -> Vec<Machine> {
    let basic = |version| [("PAGU_SANDBOX", "basic"), ("PAGU_SANDBOX_LANDLOCK", version)];
    let more = [OLDEST_NAMESPACES, OLDEST_BASIC, &basic("3"), &basic("6"), &[("PAGU_SANDBOX_LANDLOCK", "6")]];
    every_machine().await.into_iter().chain(machines(&more).await).collect()
}

pub fn on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    pagu_testkit::available(program, env::split_paths(&path).any(|bin| bin.join(program).exists()))
}

/// The real user's toolchains, with pagu's home still the test's own.
pub fn with_real_toolchains(machine: Machine) -> Machine {
    let pagu_home = machine.path(".pagu").display().to_string();
    let names = ["HOME", "PATH", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT"];
    let real = names.iter().filter_map(|name| Some((name, env::var(name).ok()?)));
    real.fold(machine.set("PAGU_HOME", &pagu_home), |machine, (name, value)| machine.set(name, &value))
}

pub fn has_python() -> bool {
    pagu_testkit::available("/usr/bin/python3", Path::new("/usr/bin/python3").exists())
}

pub fn python(script: &str) -> String {
    format!("/usr/bin/python3 -S - <<'END'\nimport os, socket\n{script}\nEND")
}
