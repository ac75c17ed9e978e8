//! Settings for a server, which needs the latest at every request and seldom finds them changed.

use std::{
    os::unix::fs::MetadataExt,
    sync::{Arc, Mutex, PoisonError},
    time::{SystemTime, UNIX_EPOCH},
};

use crate::{Config, Error};

/// A file that changed this lately may change again within the same tick of its clock.
const SETTLES_IN_SECONDS: i64 = 2;

/// Each file's inode and time of last change, if it is there.
type Stamps = Vec<Option<(u64, i64, i64)>>;

/// What [`Config::reload`] gives, without parsing files that are as they were.
pub struct Current {
    first: Config,
    latest: Mutex<Option<(Stamps, Arc<Config>)>>,
}

impl From<Config> for Current {
    fn from(first: Config) -> Self {
        Self { first, latest: Mutex::default() }
    }
}

impl Current {
    pub fn get(&self) -> Result<Arc<Config>, Error> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let stamps = self.stamps();
        if let Some((_, config)) = latest.as_ref().filter(|(then, _)| *then == stamps) {
            return Ok(config.clone());
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        let is_settled = stamps.iter().flatten().all(|(_, changed, _)| now - changed > SETTLES_IN_SECONDS);
        let config = Arc::new(self.first.reload()?);
        *latest = is_settled.then(|| (stamps, config.clone()));
        Ok(config)
    }

    fn stamps(&self) -> Stamps {
        let Config { home, sources, .. } = &self.first;
        let own = [home.config(), home.keys(), home.caps_file(), home.path().join(crate::time::FILE)];
        let files = own.into_iter().chain(sources.project.as_ref().map(|project| project.join(".env")));
        files.map(|file| file.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))).collect()
    }
}
