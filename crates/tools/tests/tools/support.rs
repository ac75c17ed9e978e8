use std::{fs, path::Path, sync::Arc};

use pagu_config::{Config, Sources};
use pagu_protocol::{Origin, SystemClock};
use pagu_runtime::{Chooser, Runtime, Scope};
use pagu_sandbox::{DiskWorkspace, MemoryWorkspace, Workspace};
use pagu_testkit::TestHome;
use pagu_tools::{Output, Profile, Toolbox, standard};
use serde_json::Value;

/// A scratch home and a workspace.
pub struct Place {
    pub home: TestHome,
    pub workspace: Arc<dyn Workspace>,
}

impl Place {
    pub fn in_memory(files: &[(&str, &str)]) -> Self {
        let workspace = MemoryWorkspace::default();
        workspace.seed(files.iter().copied()).unwrap();
        Self { home: TestHome::default(), workspace: Arc::new(workspace) }
    }

    pub fn on_disk(files: &[(&str, &str)]) -> Self {
        let place = Self::in_memory(&[]);
        files.iter().for_each(|(path, text)| put(&place.home.project().join(path), text));
        Self { workspace: Arc::new(DiskWorkspace::open(place.home.project(), &place.config()).unwrap()), ..place }
    }

    pub fn both(files: &[(&str, &str)]) -> [Self; 2] {
        [Self::in_memory(files), Self::on_disk(files)]
    }

    pub fn set(self, name: &str, value: &str) -> Self {
        Self { home: self.home.set(name, value), ..self }
    }

    pub fn config(&self) -> Config {
        let environment = self.home.variables.iter().cloned().collect();
        Config::load(Sources { environment, project: Some(self.home.project()), ..Sources::default() }).unwrap()
    }

    pub async fn tools(&self, profile: Profile) -> Tools {
        let scope = self.scope();
        Tools { toolbox: standard(&scope, profile).await, scope }
    }

    pub fn scope(&self) -> Scope {
        scope(self.config(), self.workspace.clone())
    }

    /// Calls through a new toolbox, as each step of a crab and each `pagu tool` does.
    pub async fn ok(&self, name: &str, arguments: Value) -> String {
        ok(&self.tools(Profile::Task).await, name, arguments).await
    }

    pub async fn failed(&self, name: &str, arguments: Value) -> String {
        failed(&self.tools(Profile::Task).await, name, arguments).await
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.workspace.write(path.as_ref(), content.as_ref()).unwrap();
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        self.workspace.read(path.as_ref(), u64::MAX).unwrap()
    }
}

/// That of calls which the owner makes by hand.
pub fn scope(config: Config, workspace: Arc<dyn Workspace>) -> Scope {
    let (db, place) = (pagu_store::Db::in_memory().unwrap(), pagu_runtime::Place::Given(workspace));
    let runtime = Runtime::open(config.into(), db, Arc::new(SystemClock), place).unwrap();
    let mut scope = runtime.scope("test", &Origin::Owner).unwrap();
    scope.chooser = Chooser::Owner;
    scope
}

/// A toolbox, and the scope in which it is called.
#[derive(Clone)]
pub struct Tools {
    pub toolbox: Toolbox,
    pub scope: Scope,
}

impl Tools {
    /// The output's text ends with its notes.
    pub async fn call(&self, name: &str, arguments: Value) -> Output {
        whole(self.toolbox.call(&self.scope, name, arguments).await)
    }

    pub fn using(&self, toolbox: Toolbox) -> Self {
        Self { toolbox, scope: self.scope.clone() }
    }
}

impl std::ops::Deref for Tools {
    type Target = Toolbox;

    fn deref(&self) -> &Toolbox {
        &self.toolbox
    }
}

impl std::ops::DerefMut for Tools {
    fn deref_mut(&mut self) -> &mut Toolbox {
        &mut self.toolbox
    }
}

pub fn whole(output: Output) -> Output {
    Output { text: output.whole(), notes: Vec::new(), ..output }
}

pub async fn ok(tools: &Tools, name: &str, arguments: Value) -> String {
    let output = tools.call(name, arguments.clone()).await;
    assert!(output.ok, "{name} {arguments}: {}", output.text);
    output.text
}

pub async fn failed(tools: &Tools, name: &str, arguments: Value) -> String {
    let output = tools.call(name, arguments.clone()).await;
    assert!(!output.ok, "{name} {arguments} should fail: {}", output.text);
    output.text
}

pub fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn listed(tools: &Tools) -> Vec<String> {
    tools.specs().into_iter().map(|spec| spec.name).collect()
}

pub fn utf16(text: &str) -> Vec<u8> {
    "\u{FEFF}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
