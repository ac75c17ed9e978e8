//! A task's workspace, with a note of what it has read and written.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use pagu_sandbox::{DirEntry, Finished, Refusal, Stat, Workspace};
use pagu_undo::Recorded;
use parking_lot::Mutex;

const MOST_NOTED: usize = 2_000;

#[derive(Clone)]
pub struct Files {
    workspace: Arc<dyn Workspace>,
    /// The same, unless an embedding program brought its own.
    recorded: Option<Arc<Recorded>>,
    read: Arc<Mutex<BTreeSet<PathBuf>>>,
    written: Arc<Mutex<BTreeSet<PathBuf>>>,
}

impl Files {
    pub(crate) fn given(workspace: Arc<dyn Workspace>) -> Self {
        Self { workspace, recorded: None, read: Arc::default(), written: Arc::default() }
    }

    pub(crate) fn recorded(recorded: Recorded) -> Self {
        let recorded = Arc::new(recorded);
        Self { recorded: Some(recorded.clone()), ..Self::given(recorded) }
    }

    /// See [`Recorded::follow`].
    pub async fn follow(&self, command: &str, on_output: &(dyn Fn(&[u8]) + Sync)) -> io::Result<Finished> {
        self.recorded.as_ref().ok_or(io::ErrorKind::Unsupported)?.follow(command, on_output).await
    }

    pub(crate) fn having_read(self, other: &Self) -> Self {
        self.read.lock().extend(other.read_so_far());
        self
    }

    pub(crate) fn read_so_far(&self) -> BTreeSet<PathBuf> {
        self.read.lock().clone()
    }

    /// The whole paths of what has been written since the last call.
    pub(crate) fn take_written(&self) -> BTreeSet<PathBuf> {
        let by_tools = std::mem::take(&mut *self.written.lock());
        self.recorded.as_ref().map_or(by_tools, |recorded| recorded.take_written().into_iter().collect())
    }

    fn note(&self, paths: &Mutex<BTreeSet<PathBuf>>, path: &Path) {
        let mut paths = paths.lock();
        if paths.len() < MOST_NOTED {
            paths.insert(self.root().join(path));
        }
    }
}

#[async_trait]
impl Workspace for Files {
    fn root(&self) -> &Path {
        self.workspace.root()
    }

    fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
        self.workspace.read(path, max_bytes).inspect(|_| self.note(&self.read, path))
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.workspace.write(path, content).inspect(|()| self.note(&self.written, path))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.workspace.remove(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        self.workspace.list(path)
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        self.workspace.stat(path)
    }

    async fn execute(&self, command: &str, timeout: Duration) -> io::Result<Finished> {
        self.workspace.execute(command, timeout).await
    }

    async fn execute_with_leave(&self, command: &str, timeout: Duration, leave: &[Refusal]) -> io::Result<Finished> {
        self.workspace.execute_with_leave(command, timeout, leave).await
    }
}
