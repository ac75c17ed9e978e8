//! A workspace whose changes can be taken back.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use pagu_sandbox::{DirEntry, DiskWorkspace, Finished, Observer, Record, Refusal, Stat, Workspace};
use parking_lot::Mutex;

use crate::{History, writer::Writer};

pub struct Recorded {
    inner: DiskWorkspace,
    recorder: Arc<Recorder>,
}

struct Recorder {
    history: History,
    work: Box<dyn Fn() -> io::Result<String> + Send + Sync>,
    is_background: AtomicBool,
    written: Arc<Mutex<BTreeSet<PathBuf>>>,
}

impl Recorded {
    /// `work` names the cycle, job or run that a change belongs to. It is asked only when something changes.
    pub fn new(
        inner: DiskWorkspace,
        history: History,
        work: impl Fn() -> io::Result<String> + Send + Sync + 'static,
    ) -> Self {
        let (is_background, written) = Default::default();
        let recorder = Arc::new(Recorder { history, work: Box::new(work), is_background, written });
        Self { inner: inner.observed_by(recorder.clone()), recorder }
    }

    /// See [`DiskWorkspace::follow`]. From here on the workspace works in the background: its change is taken back only
    /// by its id, and its files are [`Author::Background`](crate::Author)'s.
    pub async fn follow(&self, command: &str, on_output: &(dyn Fn(&[u8]) + Sync)) -> io::Result<Finished> {
        self.recorder.is_background.store(true, Ordering::Relaxed);
        self.inner.follow(command, on_output).await
    }

    /// The real paths of the files that its tools and commands have made or changed since the last call.
    pub fn take_written(&self) -> Vec<PathBuf> {
        std::mem::take(&mut *self.recorder.written.lock()).into_iter().collect()
    }
}

impl Observer for Recorder {
    fn record(&self, is_command: bool) -> io::Result<Box<dyn Record>> {
        Ok(Box::new(Writer {
            history: self.history.clone(),
            work: (self.work)()?,
            is_command,
            is_background: self.is_background.load(Ordering::Relaxed),
            written: self.written.clone(),
            state: Default::default(),
        }))
    }
}

#[async_trait]
impl Workspace for Recorded {
    fn root(&self) -> &Path {
        self.inner.root()
    }

    fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
        self.inner.read(path, max_bytes)
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.inner.write(path, content)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.inner.remove(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        self.inner.list(path)
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        self.inner.stat(path)
    }

    async fn execute(&self, command: &str, timeout: Duration) -> io::Result<Finished> {
        self.inner.execute(command, timeout).await
    }

    async fn execute_with_leave(&self, command: &str, timeout: Duration, leave: &[Refusal]) -> io::Result<Finished> {
        self.inner.execute_with_leave(command, timeout, leave).await
    }
}
