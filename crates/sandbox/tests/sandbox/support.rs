use std::{
    fs,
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

    pub fn config(&self) -> Config {
        Config::load(Sources { environment: self.variables.iter().cloned().collect(), ..Sources::default() }).unwrap()
    }

    pub fn workspace(&self) -> DiskWorkspace {
        DiskWorkspace::open(self.path("project"), &self.config()).unwrap()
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

pub async fn every_machine() -> Vec<Machine> {
    machines(&[NAMESPACES, BASIC, OLD_NAMESPACES, OLD_BASIC]).await
}

pub fn has_python() -> bool {
    pagu_testkit::available("/usr/bin/python3", Path::new("/usr/bin/python3").exists())
}

pub fn python(script: &str) -> String {
    format!("/usr/bin/python3 -S - <<'END'\nimport os, socket\n{script}\nEND")
}
