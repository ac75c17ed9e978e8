//! What would act by itself, and so waits until the owner confirms it: the old program may still be running.

use pagu_crab::{Crab, Error, NewMonitor};
use pagu_protocol::{JobState, text::one_line};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{Result, Webhooks, storing::migrate};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Held {
    Job(String),
    Webhook { name: String, url: String },
    Setting { key: String, value: String },
    Monitor(NewMonitor),
    Task(String),
}

impl Held {
    /// `None` once the owner has started or removed it by hand.
    fn describe(&self, crab: &Crab) -> Option<String> {
        Some(match self {
            Self::Job(id) => {
                let job = crab.jobs().get(id).ok().filter(|job| job.state == JobState::Paused)?;
                format!("job {id}, at {}: {}", job.schedule, one_line(&job.action.to_string(), 200))
            }
            Self::Webhook { name, url } => format!("webhook {name}, to {url}"),
            Self::Setting { key, value } => format!("{key} = {value}"),
            Self::Monitor(monitor) => format!("monitor {}: {}", monitor.name, one_line(&monitor.command, 200)),
            Self::Task(text) => format!("task: {}", one_line(text, 200)),
        })
    }

    fn start(self, crab: &Crab, webhooks: &dyn Webhooks) -> pagu_crab::Result<()> {
        match self {
            Self::Job(id) => crab.jobs().resume(&id).map(drop),
            Self::Webhook { name, .. } => webhooks.resume(crab, &name),
            Self::Setting { key, value } => {
                Ok(crab.config().home.save_for_crab(&crab.identity().id, &key, Some(&value))?)
            }
            Self::Monitor(monitor) => crab.monitors().save(monitor),
            Self::Task(text) => crab.sessions().queue_task(&text).map(drop),
        }
    }
}

fn all(db: &Connection) -> Result<Vec<Held>> {
    if !db.table_exists(None, "imported")? {
        return Ok(Vec::new());
    }
    let mut select = db.prepare("SELECT held FROM imported WHERE held NOTNULL ORDER BY rowid")?;
    let rows = select.query_map([], |row| row.get::<_, String>(0))?;
    rows.map(|row| Ok(serde_json::from_str(&row?).map_err(Error::from)?)).collect()
}

/// What [`confirm`] would start.
pub fn waiting(crab: &Crab) -> Result<Vec<String>> {
    Ok(crab.database().read(all)?.iter().filter_map(|held| held.describe(crab)).collect())
}

/// Starts all that was on in the crab's source, and says what that was. What cannot start is named with the reason.
pub fn confirm(crab: &Crab, webhooks: &dyn Webhooks) -> Result<Vec<String>> {
    migrate(crab.database())?;
    let started = crab.database().write_synced(|db| {
        let mut started = Vec::new();
        for held in all(db)? {
            let Some(what) = held.describe(crab) else { continue };
            match held.start(crab, webhooks) {
                Ok(()) => started.push(what),
                Err(Error::Missing(_)) => {}
                Err(why @ (Error::Invalid(_) | Error::Config(_))) => {
                    started.push(format!("not started: {what} ({why})"))
                }
                Err(error) => return Err(error.into()),
            }
        }
        db.execute("UPDATE imported SET held = NULL WHERE held NOTNULL", [])?;
        Ok(started)
    });
    started.inspect(|_| crab.journal().ring())
}
