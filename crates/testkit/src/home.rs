use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use crate::{ChatServer, Site};

/// Variables that describe the machine rather than its user, and so reach the program under test.
const INHERITED: [&str; 6] = ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy", "NO_PROXY"];

/// A scratch home and project folder, with settings under which pagu reaches nothing but the test's own servers.
pub struct TestHome {
    root: TempDir,
    pub variables: Vec<(String, String)>,
    site: Site,
}

impl Default for TestHome {
    fn default() -> Self {
        Self::with_site(Site::new(&[]))
    }
}

impl TestHome {
    pub fn with_site(site: Site) -> Self {
        let home = Self { root: tempfile::tempdir().unwrap(), variables: Vec::new(), site };
        [home.path(), home.project(), home.user()].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let variables = [
            ("HOME", home.user().display().to_string()),
            ("TZ", "UTC".into()),
            ("PAGU_HOME", home.path().display().to_string()),
            ("PAGU_PROVIDER", "none".into()),
            ("PAGU_EMBEDDER", "none".into()),
            ("PAGU_CHECKER", "none".into()),
            ("PAGU_ALLOW_HOSTS", home.site.0.address.to_string()),
            ("PAGU_SEARCH_URL", home.site.0.url("")),
        ];
        variables.iter().fold(home, |home, (name, value)| home.set(name, value))
    }

    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.variables.retain(|(set, _)| set != name);
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn with_model(self, server: &ChatServer) -> Self {
        self.set("PAGU_PROVIDER", "custom").set("PAGU_BASE_URL", &server.url()).set("PAGU_MODEL", "scripted")
    }

    /// `PAGU_HOME`.
    pub fn path(&self) -> PathBuf {
        self.root.path().join("pagu")
    }

    /// The folder in which commands start.
    pub fn project(&self) -> PathBuf {
        self.root.path().join("project")
    }

    /// `HOME`.
    pub fn user(&self) -> PathBuf {
        self.root.path().join("user")
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(std::env::vars().filter(|(name, _)| INHERITED.contains(&name.as_str())));
        command.envs(self.variables.iter().cloned()).current_dir(self.project()).stdin(Stdio::null());
        command
    }
}
