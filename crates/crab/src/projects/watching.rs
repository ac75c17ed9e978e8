//! Following feeds, pages and saved searches for a project.

use jiff::SignedDuration;
use pagu_protocol::{Origin, text::one_line};
use pagu_research::{Sieve, is_address};
use pagu_runtime::Chooser;
use serde_json::json;

use super::{Project, Projects};
use crate::{Error, Result};

const MOST_TARGETS: usize = 20;
const MOST_NEWS: usize = 12;
const WATCHES_AT_ONCE: u32 = 20;
const EVERY: SignedDuration = SignedDuration::from_hours(24);
/// Wikipedia has no new papers to offer.
const WATCHED_LIBRARIES: [&str; 3] = ["arxiv", "openalex", "pubmed"];

impl Projects<'_> {
    /// With no `target`, it searches for the project's subject where its research did.
    pub(super) fn watch(&self, project: &mut Project, target: &str) -> Result<()> {
        let subject = one_line(if project.question.len() < 120 { &project.question } else { &project.title }, 200);
        let targets = match target {
            "" if project.offline || !project.from.is_empty() || is_address(&subject) => Vec::new(),
            "" => {
                let libraries = project.libraries.iter().filter(|name| WATCHED_LIBRARIES.contains(&name.as_str()));
                libraries.map(|name| format!("{name}: {subject}")).chain([subject.clone()]).collect()
            }
            _ if is_address(target) => {
                vec![pagu_web::address(target).map_err(|why| Error::Invalid(why.to_string()))?.into()]
            }
            _ => vec![one_line(target, 200)],
        };
        for target in targets.into_iter().filter(|target| !project.watching.contains(target)).collect::<Vec<String>>() {
            if project.watching.len() >= MOST_TARGETS {
                return Err(Error::Invalid(format!(
                    "a project watches at most {MOST_TARGETS} things. Unwatch one first"
                )));
            }
            let sql = "INSERT OR IGNORE INTO watches VALUES (?, ?, 0, NULL)";
            self.db.write(|tx| tx.execute(sql, (project.number(), &target)))?;
            project.watching.push(target);
        }
        Ok(())
    }

    /// With no `target`, all.
    pub(super) fn unwatch(&self, project: &mut Project, target: &str) -> Result<()> {
        if !target.is_empty() && !project.watching.iter().any(|it| it == target) {
            return Err(Error::Missing(format!("{} does not watch `{}`", project.id, one_line(target, 200))));
        }
        project.watching.retain(|it| !target.is_empty() && it != target);
        let sql = "DELETE FROM watches WHERE project = ?1 AND ?2 IN ('', target)";
        Ok(self.db.write(|tx| tx.execute(sql, (project.number(), target)).map(drop))?)
    }

    pub(super) async fn look_at_watches(&self) -> Result<()> {
        let query = "SELECT project, target, seen FROM watches WHERE due <= ? ORDER BY due LIMIT ?";
        let due: Vec<(i64, String, Option<String>)> = self.db.read(|tx| {
            let params = (self.clock.now().as_millisecond(), WATCHES_AT_ONCE);
            tx.prepare_cached(query)?.query_map(params, |row| row.try_into())?.collect::<Result<_, _>>()
        })?;
        for (number, target, seen) in due {
            let project = self.get(&number.to_string())?;
            let mut seen: Option<Vec<String>> = seen.map(|seen| serde_json::from_str(&seen)).transpose()?;
            // News waits where it is until there is a report that has room for it.
            let can_take = seen.is_none() || project.report.is_some() && project.news.len() < MOST_NEWS;
            let news = if can_take { self.look(&project, &target, &mut seen).await? } else { Ok(Vec::new()) };
            self.journal.commit(|tx| {
                let (due, seen) = (self.clock.now() + EVERY, seen.as_ref().map(serde_json::to_string).transpose()?);
                let sql = "UPDATE watches SET due = ?, seen = ? WHERE project = ? AND target = ?";
                let is_watched = tx.execute(sql, (due.as_millisecond(), seen, number, &target))? > 0;
                let trouble = format!("Could not look at {target}");
                match news {
                    Err(why) => drop(self.edit(&project.id, |it| it.problem = Some(format!("{trouble}: {why}")))?),
                    Ok(mut news) if is_watched => {
                        self.edit(&project.id, |project| {
                            project.problem.take_if(|problem| problem.starts_with(&trouble));
                            news.retain(|item| project.news.iter().all(|known| known.text != item.text));
                            project.news.extend(news.iter().cloned());
                        })?;
                        if !news.is_empty() {
                            self.needs_revising(&project.id)?;
                        }
                    }
                    Ok(_) => {}
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    async fn look(
        &self,
        project: &Project,
        target: &str,
        seen: &mut Option<Vec<String>>,
    ) -> Result<Result<Vec<pagu_research::Item>, String>> {
        let refusal = match self.refusal("web_fetch", json!({"url": target})).await? {
            None if !is_address(target) => self.refusal("web_search", json!({"query": target})).await?,
            refusal => refusal,
        };
        if let Some(why) = refusal {
            return Ok(Err(why));
        }
        let mut scope = self.crab.scope(&format!("watching {}", project.id), &Origin::Crab, false)?;
        (scope.chooser, scope.budget.purpose) = (Chooser::Plan, "watching".into());
        let claims = self.claims_of(project)?;
        let cited = claims.iter().filter_map(|claim| claim.url.split('#').next()).map(Into::into).collect();
        let words = target.split_once(": ").map_or(target, |(_, words)| words);
        let subjects = [&*project.question, &project.title, words].into_iter().filter(|it| !is_address(it));
        let sentences: Vec<_> = claims.iter().map(|claim| &*claim.sentence).collect();
        let sieve = Sieve::new(&subjects.collect::<Vec<_>>(), &sentences, cited);
        Ok(sieve.look(&scope, target, seen).await.map_err(|why| one_line(&why.to_string(), 200)))
    }
}
