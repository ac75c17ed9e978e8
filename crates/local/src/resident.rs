//! A model that lives on threads of its own: loaded by its first job, unloaded when none has come for a while.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use tokio::sync::oneshot;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Unset, one for each fast core.
    pub threads: Option<usize>,
    pub idle: Duration,
}

type Open<T> = dyn Fn(&Path) -> Result<T> + Send + Sync;
type Job<T> = Box<dyn FnOnce(&mut Option<T>) + Send>;
/// Holds a sender exactly while a thread serves the model.
type Door<T> = Mutex<Option<mpsc::Sender<Job<T>>>>;

pub struct Resident<T> {
    limits: Limits,
    open: Arc<Open<T>>,
    door: Arc<Door<T>>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Send + 'static> Resident<T> {
    pub fn new(limits: Limits, open: impl Fn(&Path) -> Result<T> + Send + Sync + 'static) -> Self {
        Self { limits, open: Arc::new(open), door: Arc::default() }
    }

    /// Jobs run one at a time, in the order they came. Dropping the future skips a job that has not begun, and
    /// tells one that has through its second argument.
    pub async fn run<R: Send + 'static>(
        &self,
        path: PathBuf,
        work: impl FnOnce(&mut T, &dyn Fn() -> bool) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let (answer, answered) = oneshot::channel();
        let open = self.open.clone();
        self.submit(Box::new(move |slot| {
            if answer.is_closed() {
                return;
            }
            let loaded = slot.take().map_or_else(|| open(&path), Ok);
            let result = loaded.and_then(|model| work(slot.insert(model), &|| answer.is_closed()));
            let _ = answer.send(result.with_context(|| format!("cannot use the model at {}", path.display())));
        }))?;
        answered.await.map_err(|_| anyhow!("the model failed while computing; its files may be damaged"))?
    }

    fn submit(&self, job: Job<T>) -> Result<()> {
        let mut door = lock(&self.door);
        let jobs = door.take().map_or_else(|| self.start(), Ok)?;
        door.insert(jobs).send(job).map_err(|_| anyhow!("the model's thread has ended"))
    }

    fn start(&self) -> Result<mpsc::Sender<Job<T>>> {
        let (sender, jobs) = mpsc::channel::<Job<T>>();
        let (door, Limits { threads, idle }) = (Arc::downgrade(&self.door), self.limits);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.unwrap_or_else(fast_cores))
            .thread_name(|_| "pagu-compute".into())
            .build()?;
        // The last look happens behind the door, so that no job slips in as the thread leaves.
        let last_look = move |jobs: &mpsc::Receiver<_>| {
            let door = door.upgrade()?;
            let mut door = lock(&door);
            jobs.try_recv().inspect_err(|_| *door = None).ok()
        };
        std::thread::Builder::new().name("pagu-model".into()).spawn(move || {
            let mut model = None;
            while let Some(job) = jobs.recv_timeout(idle).ok().or_else(|| last_look(&jobs)) {
                if catch_unwind(AssertUnwindSafe(|| pool.install(|| job(&mut model)))).is_err() {
                    model = None;
                }
            }
        })?;
        Ok(sender)
    }
}

/// A second thread on a core gains nothing, and one on a Mac's slow cores holds up the others.
fn fast_cores() -> usize {
    let of_mac = || {
        let printed = Command::new("/usr/sbin/sysctl").args(["-n", "hw.perflevel0.physicalcpu"]).output().ok()?.stdout;
        String::from_utf8_lossy(&printed).trim().parse().ok()
    };
    let cores = cfg!(target_os = "macos").then(of_mac).flatten().unwrap_or_else(num_cpus::get_physical);
    std::thread::available_parallelism().map_or(1, usize::from).min(cores)
}
