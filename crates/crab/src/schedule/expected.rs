//! The file that a job must leave behind. A model that says "done" has not always done it.

use std::{
    fs,
    path::{Component, Path},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{Job, invalid, time_zone};
use crate::{Crab, Result};

const MOST_PATH_BYTES: usize = 1_000;

/// The file as it was when a run began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Expected {
    path: String,
    /// In the box, and in the project if there is one.
    before: Vec<Option<(SystemTime, u64)>>,
}

impl Expected {
    pub fn check(path: &str) -> Result<()> {
        let is_inside =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if is_inside && (1..=MOST_PATH_BYTES).contains(&path.trim().len()) {
            return Ok(());
        }
        invalid("name the expected file from the crab's box or project, as in `compiled/report-{date}.md`")
    }

    pub fn of(job: &Job, crab: &Crab) -> Option<Self> {
        let zone = job.zone.as_deref().and_then(|zone| time_zone(zone).ok()).unwrap_or(crab.clock.zone());
        let path = job.expect.as_ref()?.replace("{date}", &zone.to_datetime(crab.clock.now()).date().to_string());
        Some(Self { before: stamps(&path, crab), path })
    }

    pub fn complaint(&self, crab: &Crab) -> Option<String> {
        let now = stamps(&self.path, crab);
        let is_met = now.iter().zip(&self.before).any(|(now, before)| now.is_some() && now != before);
        (!is_met).then(|| format!("it did not write {}", self.path))
    }
}

fn stamps(path: &str, crab: &Crab) -> Vec<Option<(SystemTime, u64)>> {
    let stamp = |folder: &Path| {
        fs::symlink_metadata(folder.join(path)).and_then(|file| Ok((file.modified()?, file.len()))).ok()
    };
    std::iter::once(&crab.box_path()).chain(&crab.identity.project).map(|folder| stamp(folder)).collect()
}
