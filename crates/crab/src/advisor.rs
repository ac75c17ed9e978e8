//! What a crab adds to its tasks' scopes: its owner's words and its memory.

use std::path::Path;

use async_trait::async_trait;
use pagu_runtime::Advisor;

use crate::{
    Crab, Error, Result,
    prompt::{data, fill, section},
    research::{RESEARCH, is_report},
};

/// All that the owner has written for the crab and that names the host `?1`.
const OWNERS_TEXTS: &str = "
    SELECT text FROM (
        SELECT data ->> 'text' AS text FROM events WHERE type = 'message' AND coalesce(data ->> 'from', 'owner') = 'owner'
        UNION ALL SELECT data ->> 'task' FROM work_sessions
        UNION ALL SELECT atom FROM projects, json_each(said) WHERE said NOTNULL
        UNION ALL SELECT atom FROM jobs, json_tree(data, '$.action') WHERE data ->> 'author' = 'owner'
        UNION ALL SELECT atom FROM workflows, json_tree(data, '$.steps') WHERE data ->> 'author' = 'owner'
        UNION ALL SELECT atom FROM tasks, json_tree(data, '$.action') WHERE kind = 'job' AND origin = 'owner'
    ) WHERE instr(lower(text), ?1)";

fn or_nothing<T: Default>(advice: Result<T>) -> T {
    advice.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default()
}

#[async_trait]
impl Advisor for Crab {
    fn owners_texts(&self, host: &str) -> Vec<String> {
        or_nothing(self.db.read(|tx| {
            let mut select = tx.prepare_cached(OWNERS_TEXTS)?;
            let mut texts: Vec<String> = select.query_map([host], |row| row.get(0))?.collect::<Result<_, _>>()?;
            texts.extend([
                self.prompts().orders()?,
                self.heartbeats().get()?.text,
                self.identity.about.clone().unwrap_or_default(),
            ]);
            Ok::<_, Error>(texts)
        }))
    }

    async fn before_search(&self, query: &str) -> Option<String> {
        Some(data("your memory", &or_nothing(self.already_known(query).await))).filter(|known| !known.is_empty())
    }

    fn look_at_files(&self) {
        or_nothing(self.notice_files());
    }

    async fn after_write(&self, whole: &Path) -> (bool, Option<String>) {
        let Some(path) = self.in_box(whole).filter(|path| is_report(path)) else { return (false, None) };
        for cited in self.runtime.report(whole).map(|report| report.files_cited()).unwrap_or_default() {
            or_nothing(self.receipts().keep_document(&cited).await);
        }
        let remark = |twin: String| {
            fill(section(RESEARCH, "twin"), &[("file", &self.name_of(&path)), ("twin", &self.name_of(&twin))])
        };
        (true, or_nothing(self.twin_of(&path)).map(remark))
    }
}
