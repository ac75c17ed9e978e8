//! The doctor's regular visit to a running pagu. The owner hears only of what the last visit did not find.

use std::{fs, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use pagu_config::{Config, write_atomically};
use pagu_crab::Driver;
use pagu_protocol::text::one_line;
use serde::{Deserialize, Serialize};
use tokio::{runtime::Handle, task::spawn_blocking};

use super::{Finding, Level, MOST_SHOWN, examine};

/// Timers stand still while a laptop is suspended, so the wall clock is read this often.
const ROUND: Duration = Duration::from_secs(3600);

#[derive(Default, Serialize, Deserialize)]
struct Visit {
    at: Timestamp,
    found: Vec<String>,
}

pub async fn repeat(config: Config, driver: Arc<dyn Driver>) {
    let Some(every) = config.duty.checkup.value().map(|span| span.0.max(Duration::from_secs(1))) else { return };
    let record = config.home.path().join("cache/checkup.json");
    loop {
        tokio::time::sleep(every.min(ROUND)).await;
        let last: Visit =
            fs::read(&record).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        if Timestamp::now().duration_since(last.at).unsigned_abs() >= every
            && let Err(error) = visit(&config, &*driver, &last, &record).await
        {
            tracing::warn!("the regular check failed: {error:#}. `pagu doctor` looks into it");
        }
    }
}

async fn visit(config: &Config, driver: &dyn Driver, last: &Visit, record: &Path) -> Result<()> {
    let (home, now, runtime) = (config.home.clone(), config.reload(), Handle::current());
    // It reads every page of every database.
    let mut findings = spawn_blocking(move || runtime.block_on(examine(&home, now, None, false))).await??.0;
    findings.retain(|finding| finding.level != Level::Ok);
    let news = findings.iter().filter(|finding| !last.found.contains(&finding.key()));
    let news: String = news.take(MOST_SHOWN).map(Finding::to_line).collect();
    if !news.is_empty() {
        let text = format!("The regular check found something new; `pagu doctor` has it all.{news}");
        let ids = pagu_crab::crab_ids(&config.home)?;
        if !ids.iter().any(|id| driver.crab(id).and_then(|crab| crab.assignments().tell_owner(&text)).is_ok()) {
            tracing::warn!("{text}");
        }
    }
    let visit = Visit { at: Timestamp::now(), found: findings.iter().map(Finding::key).collect() };
    record.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(write_atomically(record, &serde_json::to_vec(&visit)?)?)
}

impl Finding {
    /// Its text may hold a figure that changes from visit to visit.
    fn key(&self) -> String {
        format!("{} {} {}", self.check, self.level as u8, self.fix.as_deref().unwrap_or_default())
    }

    fn to_line(&self) -> String {
        format!("\n- {}. Fix: {}", one_line(&self.text, 300), self.fix.as_deref().unwrap_or_default())
    }
}
