//! The room on disk that a crab's box may take, with its caches and temporary files, and that any command may.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{command::bytes, guard::Guard, reach::Reach};

/// So that empty files are not free.
const LEAST_BYTES: u64 = 4096;
/// A box that took longer than this to measure is measured in the background, and judged by its last figure.
const QUICK: Duration = Duration::from_millis(2);
/// That figure stands for this many times as long as it took, so that measuring is a small part of the time.
const KEPT_FOR: u32 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// What a command leaves free of a disk, or a twentieth of a small one.
const RESERVE_BYTES: u64 = 1 << 30;
/// On a disk that is nearly full already, a command may still take this much.
const SLACK_BYTES: u64 = 32 << 20;

/// For each large box: its bytes, and when to measure it again, unless that is under way.
static MEASURED: Mutex<BTreeMap<PathBuf, (u64, Option<Instant>)>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub(crate) struct Quota {
    pub the_box: PathBuf,
    pub caches: PathBuf,
    pub bytes: u64,
}

impl Quota {
    pub fn of(reach: &Reach) -> Option<Self> {
        let (the_box, bytes) = reach.the_box.clone().zip(bytes(reach.config.sandbox.box_mb))?;
        Some(Self { the_box, caches: reach.base(), bytes })
    }

    pub fn used(&self) -> u64 {
        // A full box is measured every time, so that making room counts at once.
        if let Some((used, due)) = MEASURED.lock().get_mut(&self.the_box).filter(|(used, _)| *used < self.bytes) {
            if due.is_some_and(|due| due <= Instant::now()) {
                let quota = self.clone();
                *due = std::thread::Builder::new().spawn(move || quota.measure()).err().and(*due);
            }
            return *used;
        }
        self.measure()
    }

    fn measure(&self) -> u64 {
        let (started, mut used) = (Instant::now(), 0u64);
        let mut ahead = vec![self.the_box.clone(), self.caches.clone()];
        while let Some(folder) = ahead.pop() {
            // A folder that cannot be looked into could hold anything.
            let unseen = |error: io::Error| match error.kind() {
                ErrorKind::PermissionDenied | ErrorKind::InvalidFilename => self.bytes,
                _ => 0,
            };
            let entries = fs::read_dir(folder).map_err(|error| used = used.saturating_add(unseen(error)));
            for entry in entries.into_iter().flatten().flatten() {
                let metadata = entry.metadata();
                ahead.extend(metadata.as_ref().is_ok_and(fs::Metadata::is_dir).then(|| entry.path()));
                used = used.saturating_add(metadata.map_or_else(unseen, |it| (it.blocks() * 512).max(LEAST_BYTES)));
            }
        }
        match started.elapsed() {
            took if took < QUICK => MEASURED.lock().remove(&self.the_box),
            took => MEASURED.lock().insert(self.the_box.clone(), (used, Some(Instant::now() + took * KEPT_FOR))),
        };
        used
    }

    /// Makes room for `more` bytes, or says that there is none.
    pub fn take(&self, more: u64) -> io::Result<()> {
        let is_over = |used: u64| used.saturating_add(more) > self.bytes;
        if more > 0 && is_over(self.used()) && is_over(self.measure()) {
            return Err(io::Error::new(ErrorKind::QuotaExceeded, self.full()));
        }
        MEASURED.lock().entry(self.the_box.clone()).and_modify(|(used, _)| *used += more);
        Ok(())
    }

    pub fn full(&self) -> String {
        format!(
            "the box is full: with $HOME and $TMPDIR it may hold {} MiB (`box_mb`). Delete files to make room, and \
             leave no folder unreadable",
            self.bytes >> 20
        )
    }
}

/// What one command may add to the disk.
#[derive(Clone)]
pub(crate) struct Room {
    /// With what the box held before.
    quota: Option<(Quota, u64)>,
    /// The most that it may add to a project.
    growth: Option<u64>,
    guard: Weak<Mutex<Guard>>,
    /// A folder on each disk that it writes to, and the least that must stay free there.
    disks: Vec<(PathBuf, u64)>,
}

impl Room {
    pub fn new(reach: &Reach, quota: Option<Quota>, used: u64, guard: &Arc<Mutex<Guard>>, is_off: bool) -> Self {
        let least = |folder: &PathBuf| {
            let (free, all) = space(folder)?;
            Some((folder.clone(), RESERVE_BYTES.min(all / 20).min(free.saturating_sub(SLACK_BYTES).max(free / 2))))
        };
        let disks = [&reach.roots[0], &reach.pagu_home].into_iter().filter(|_| !is_off).filter_map(least).collect();
        let growth = bytes(reach.config.sandbox.box_mb).filter(|_| !is_off);
        Self { quota: quota.map(|quota| (quota, used)), growth, guard: Arc::downgrade(guard), disks }
    }

    /// Completes, with the reason, when the command has taken too much.
    pub async fn overrun(self) -> String {
        let started = Instant::now();
        loop {
            // A monitor runs for weeks, and must cost next to nothing.
            tokio::time::sleep((started.elapsed() / 20).clamp(FIRST_PAUSE, LONGEST_PAUSE)).await;
            let room = self.clone();
            if let Ok(Some(why)) = tokio::task::spawn_blocking(move || room.lack()).await {
                return format!("The command was stopped because {why}.");
            }
        }
    }

    fn lack(&self) -> Option<String> {
        // A command can still tidy a box that is full.
        if let Some((quota, _)) = self.quota.as_ref().filter(|(quota, before)| quota.used() > quota.bytes.max(*before))
        {
            return Some(quota.full());
        }
        if let Some(most) = self.growth.filter(|most| self.guard.upgrade().is_some_and(|it| it.lock().grown() > *most))
        {
            return Some(format!("it added over {} MiB to the workspace (`box_mb`)", most >> 20));
        }
        let (folder, _) =
            self.disks.iter().find(|(folder, least)| space(folder).is_some_and(|(free, _)| free < *least))?;
        Some(format!("the disk of {} is nearly full. Delete files to make room", folder.display()))
    }
}

/// The bytes of a disk that are free, and all.
fn space(folder: &PathBuf) -> Option<(u64, u64)> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    Some((disk.f_bavail.saturating_mul(disk.f_frsize), disk.f_blocks.saturating_mul(disk.f_frsize)))
}
