//! The one file watcher. It only says where to look: a crab's own scan decides what changed.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, Once},
};

use notify::{ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::mpsc;

use crate::journal::BELL;

/// pagu's own folders hold databases, whose every write would wake the watcher. So there it hears of a write only when
/// the file is closed, if the system tells that.
const IN_OWN_FOLDERS: EventKindMask = match cfg!(target_os = "linux") {
    true => EventKindMask::CORE.difference(EventKindMask::MODIFY_DATA).union(EventKindMask::ACCESS_CLOSE),
    false => EventKindMask::CORE,
};

pub(super) struct Watcher {
    own_folders: Mutex<Option<RecommendedWatcher>>,
    contents: Mutex<Option<RecommendedWatcher>>,
}

impl Watcher {
    pub fn new(home: PathBuf, changed: mpsc::UnboundedSender<PathBuf>) -> Self {
        let on_event = move |event: notify::Result<notify::Event>| {
            let paths = event.into_iter().flat_map(|event| event.paths);
            paths
                .filter(|path| matters(&home, path) || super::Indexer::owns(&home, path))
                .for_each(|path| drop(changed.send(path)));
        };
        let of = |kinds| {
            let config = notify::Config::default().with_follow_symlinks(false).with_event_kinds(kinds);
            let watcher = RecommendedWatcher::new(on_event.clone(), config);
            Mutex::new(watcher.inspect_err(|error| warn(Path::new("any folder"), error)).ok())
        };
        Self { own_folders: of(IN_OWN_FOLDERS), contents: of(EventKindMask::CORE) }
    }

    pub fn watch_own_folder(&self, path: &Path) {
        watch(&self.own_folders, path, RecursiveMode::NonRecursive);
    }

    /// Every write to a file, or to anything below a folder.
    pub fn watch_contents(&self, path: &Path) {
        watch(&self.contents, path, RecursiveMode::Recursive);
    }
}

fn watch(watcher: &Mutex<Option<RecommendedWatcher>>, path: &Path, mode: RecursiveMode) {
    if let Ok(mut watcher) = watcher.lock()
        && let Some(Err(error)) = watcher.as_mut().map(|watcher| watcher.watch(path, mode))
    {
        warn(path, &error);
    }
}

/// pagu's own files change at every step, and must not cause the next one.
fn matters(home: &Path, path: &Path) -> bool {
    let Ok(inside) = path.strip_prefix(home) else { return true };
    let names: Vec<_> = inside.iter().filter_map(|name| name.to_str()).collect();
    matches!(names[..], ["config.toml" | ".env" | super::lock::FILE] | ["crabs", _] | ["crabs", _, "box", ..])
        || matches!(names[..], ["crabs", _, "crab.toml" | "HEARTBEAT.md" | BELL])
}

fn warn(path: &Path, error: &notify::Error) {
    static FULL: Once = Once::new();
    let later = "Changes there are noticed when a crab next wakes";
    match error.kind {
        ErrorKind::MaxFilesWatch => FULL.call_once(|| {
            tracing::warn!("cannot watch any more folders. {later}; raising fs.inotify.max_user_watches mends it");
        }),
        _ => tracing::warn!("cannot watch {}: {error}. {later}", path.display()),
    }
}
