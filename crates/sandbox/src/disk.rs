//! A workspace in a real folder.

use std::{
    io::{self, ErrorKind, Read, Write},
    path::{Component, Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use cap_std::{
    ambient_authority,
    fs::{Dir, Metadata, OpenOptions, OpenOptionsExt},
};
use pagu_config::Config;

use crate::{
    Confinement, DirEntry, Finished, Kind, Observer, Refusal, Stat, Workspace,
    command::{self, Order, Shell},
    guard::{Act, Guard, Instead, Verb},
    quota::Quota,
    reach::{Access, Reach, real_path_from},
    workspace::{at, refusal, too_large},
};

const MAX_PATH_BYTES: usize = 4096;

/// A folder that file operations cannot leave and commands are confined to. Cheap to open.
pub struct DiskWorkspace {
    reach: Arc<Reach>,
    observers: Vec<Arc<dyn Observer>>,
    shell: Shell,
}

impl DiskWorkspace {
    /// Refuses a folder that contains pagu's home.
    pub fn open(root: impl AsRef<Path>, config: &Config) -> io::Result<Self> {
        Ok(Self { reach: Arc::new(Reach::new(root.as_ref(), config)?), observers: Vec::new(), shell: Shell::default() })
    }

    /// Makes `folder` a crab's box, which has a quota and holds the Python environment. If it is not the root, tools
    /// reach it by its absolute path.
    pub fn with_box(mut self, folder: impl AsRef<Path>) -> io::Result<Self> {
        let reach = Arc::make_mut(&mut self.reach);
        reach.add_root(folder.as_ref())?;
        reach.roots.dedup();
        reach.the_box = reach.roots.last().cloned();
        Ok(self)
    }

    /// Lets tools read one more file, which the owner has named.
    pub fn with_file(mut self, file: &Path) -> io::Result<Self> {
        let real = file.canonicalize().map_err(|error| at(file, error))?;
        if real.starts_with(&self.reach.pagu_home) {
            return Err(at(file, refusal("it lies in pagu's home, with the keys and settings. Copy it out first")));
        }
        Arc::make_mut(&mut self.reach).granted.push((real, Access::Read));
        Ok(self)
    }

    /// Tells `observer` of each path that a tool or a command changes.
    pub fn observed_by(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observers.push(observer);
        self
    }

    /// Lets `hold` make its commands stand still.
    pub fn held_by(mut self, hold: crate::Hold) -> Self {
        self.shell.hold = hold;
        self
    }

    /// Where a path leads, without `..` or links. It need not exist, or be within reach.
    pub fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        real_path_from(self.root(), path)
    }

    /// How commands will be confined, as the self-test proved it, or why they are refused.
    pub async fn confinement(&self) -> io::Result<Confinement> {
        command::confinement(&self.reach).await
    }

    /// Like `execute` with no time limit, but hands on the output as it comes.
    pub async fn follow(&self, command: &str, on_output: &(dyn Fn(&[u8]) + Sync)) -> io::Result<Finished> {
        self.shell
            .run(&self.reach, &self.observers, Order { command, timeout: Duration::MAX, leave: &[], on_output })
            .await
    }

    /// Has the guard judge and record a tool's change, as it does a command's.
    fn guarded(&self, verb: Verb, real: &Path, act: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut guard = Guard::for_tool(self.reach.clone(), self.observers.clone());
        let missing = real.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err());
        let mut acts: Vec<_> = missing.map(|folder| Act::of_tool(Verb::MakeFolder, folder)).collect();
        acts.insert(0, Act::of_tool(verb, real));
        let outcome = acts.iter().try_for_each(|act| guard.begin(act).map(drop)).and_then(|()| act());
        guard.end(&acts[0], true);
        guard.settle(true);
        outcome
    }

    /// Judges the real path, then acts through a handle that no link swapped in meanwhile can lead out of.
    fn within<T>(
        &self,
        path: &Path,
        resolve: fn(&Path, &Path) -> io::Result<PathBuf>,
        access: Access,
        act: impl FnOnce(&Dir, &Path, &Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let attempt = || {
            if path.as_os_str().len() > MAX_PATH_BYTES {
                return Err(io::Error::other(format!("a path may have at most {MAX_PATH_BYTES} bytes")));
            }
            // Every task looks for notes and skills under a dozen names, of which most do not exist.
            if let (Access::Read, Some(Component::Normal(first))) = (access, path.components().next())
                && !path.components().any(|part| part == Component::ParentDir)
            {
                self.root().join(first).symlink_metadata()?;
            }
            let real = resolve(self.root(), path)?;
            let permitted = self.reach.permit(&real, access)?;
            // The owner may have granted a single file.
            let folder = permitted.parent().filter(|_| permitted.is_file()).unwrap_or(permitted);
            let inside = Path::new(".").join(real.strip_prefix(folder).map_err(io::Error::other)?);
            act(&Dir::open_ambient_dir(folder, ambient_authority())?, &inside, &real)
        };
        attempt().map_err(|error| at(path, error))
    }
}

#[async_trait]
impl Workspace for DiskWorkspace {
    fn root(&self) -> &Path {
        &self.reach.roots[0]
    }

    fn read(&self, path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
        self.within(path, real_path_from, Access::Read, |folder, path, real| {
            let judge = || Guard::for_tool(self.reach.clone(), Vec::new()).begin(&Act::of_tool(Verb::Read, real));
            match self.reach.screen().covers(real).then(judge).transpose()? {
                None | Some(Instead::Nothing) => read(folder, path, max_bytes),
                Some(Instead::Text(text)) => Ok(text),
                Some(Instead::File(_)) => Err(refusal("it holds a copy of a secret, so only git can read in it")),
            }
        })
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let in_box = |quota: &Quota| real_path_from(self.root(), path).is_ok_and(|it| it.starts_with(&quota.the_box));
        let quota = Quota::of(&self.reach).filter(in_box);
        self.within(path, real_path_from, Access::Write, |folder, path, real| {
            let more = (content.len() as u64).saturating_sub(folder.metadata(path).map_or(0, |old| old.len()));
            quota.map_or(Ok(()), |quota| quota.take(more))?;
            self.guarded(Verb::Write, real, || replace(folder, path, content))
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let keep_last_link = |root: &Path, path: &Path| match path.parent().zip(path.file_name()) {
            Some((parent, name)) => Ok(real_path_from(root, parent)?.join(name)),
            None => real_path_from(root, path),
        };
        self.within(path, keep_last_link, Access::Write, |folder, path, real| {
            let is_folder = folder.symlink_metadata(path)?.is_dir();
            self.guarded(
                Verb::Remove,
                real,
                || if is_folder { folder.remove_dir(path) } else { folder.remove_file(path) },
            )
        })
    }

    fn list(&self, path: &Path) -> io::Result<Vec<DirEntry>> {
        self.within(path, real_path_from, Access::Read, |folder, path, _| {
            // An entry that vanishes while the folder is read is simply not listed.
            let entries = folder.read_dir(path)?.flatten().filter_map(|entry| {
                Some(DirEntry { name: entry.file_name().to_string_lossy().into(), stat: stat(&entry.metadata().ok()?) })
            });
            let mut entries: Vec<_> = entries.collect();
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(entries)
        })
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        self.within(path, real_path_from, Access::Read, |folder, path, _| Ok(stat(&folder.metadata(path)?)))
    }

    async fn execute(&self, command: &str, timeout: Duration) -> io::Result<Finished> {
        self.execute_with_leave(command, timeout, &[]).await
    }

    async fn execute_with_leave(&self, command: &str, timeout: Duration, leave: &[Refusal]) -> io::Result<Finished> {
        self.shell.run(&self.reach, &self.observers, Order { command, timeout, leave, on_output: &|_| {} }).await
    }
}

pub(crate) fn read(folder: &Dir, path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = folder.open_with(path, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK))?;
    let size = regular(file.metadata()?)?.len();
    if size > max_bytes {
        return Err(too_large(size, max_bytes));
    }
    let mut content = Vec::with_capacity(size as usize);
    file.take(max_bytes).read_to_end(&mut content)?;
    Ok(content)
}

pub(crate) fn replace(folder: &Dir, path: &Path, content: &[u8]) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let permissions = match folder.metadata(path) {
        Ok(old) => Some(regular(old)?.permissions()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    if permissions.as_ref().is_some_and(|permissions| permissions.readonly()) {
        return Err(refusal("the file is read-only; `chmod u+w` changes that"));
    }
    path.parent().map_or(Ok(()), |parent| folder.create_dir_all(parent))?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = path.with_file_name(format!(".pagu-{now:x}-{}.tmp", WRITES.fetch_add(1, Ordering::Relaxed)));
    let mut file = folder.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
    (permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions)))
        .and_then(|()| file.write_all(content))
        .and_then(|()| file.sync_data())
        .and_then(|()| folder.rename(&draft, folder, path))
        .inspect_err(|_| drop(folder.remove_file(&draft)))
}

fn regular(metadata: Metadata) -> io::Result<Metadata> {
    match stat(&metadata).kind {
        Kind::File => Ok(metadata),
        Kind::Folder => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "it is a pipe, socket or device, not a file")),
    }
}

fn stat(metadata: &Metadata) -> Stat {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => Kind::File,
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_symlink() => Kind::Link,
        _ => Kind::Other,
    };
    let modified = metadata.modified().map_or(SystemTime::UNIX_EPOCH, |time| time.into_std());
    Stat { kind, size: metadata.len(), modified }
}
