//! Checking the citations in what a task writes.

use std::{path::Path, time::Duration};

use pagu_evidence::{CitationStatus, Error, Verdict, is_markdown};
use pagu_protocol::text::{as_data, one_line};
use pagu_sandbox::Workspace;

use crate::{Chooser, Scope};

const FILES_CHECKED: usize = 10;
const FAULTS_TOLD: usize = 8;
/// For all the files of one call, since the owner's messages wait for its result.
const PATIENCE: Duration = Duration::from_secs(20);

impl Scope {
    /// Checks the Markdown that the call under way has written, and tells the model what is wrong with it.
    pub async fn review(&self) {
        let written = self.files().take_written();
        self.advisor.iter().filter(|_| !written.is_empty()).for_each(|advisor| advisor.look_at_files());
        let written = written.into_iter().filter(|path| is_markdown(&path.to_string_lossy()));
        let written = Vec::from_iter(written.filter(|_| self.chooser == Chooser::Model).take(FILES_CHECKED));
        for path in &written {
            let name = one_line(&path.strip_prefix(self.files().root()).unwrap_or(path).to_string_lossy(), 300);
            let (must_cite, remark) = match &self.advisor {
                Some(advisor) => advisor.after_write(path).await,
                None => (false, None),
            };
            let judged = self.judge(path, &name, must_cite, PATIENCE / written.len() as u32).await;
            // The work is done, so a failure to check it must not read as a failure to do it.
            let failed = |error: Error| must_cite.then(|| format!("{name} was not checked: {error}"));
            let note = judged.unwrap_or_else(failed);
            note.into_iter().chain(remark).for_each(|note| self.advise(note));
        }
    }

    /// What is wrong with a file's claims. One that is not meant to cite, such as a project's README, is judged
    /// only if it cites something that was kept.
    async fn judge(
        &self,
        path: &Path,
        name: &str,
        must_cite: bool,
        patience: Duration,
    ) -> Result<Option<String>, Error> {
        let (report, evidence) = (self.runtime.report(path)?, &self.runtime.evidence);
        let cites_files = self.keep_owners_files(&report).await?;
        // A crab's files are sources only if they were handed to it. In a folder, a link to one may be a README's.
        let cites_kept =
            || Ok::<_, Error>(evidence.check(&report, &[])?.citations.iter().any(|it| it.receipt.is_some()));
        let is_research = must_cite
            || report.addresses_cited().iter().any(|url| evidence.page(url).is_ok_and(|it| it.is_some()))
            || (self.runtime.crab().is_some() || report.cites_formally()) && cites_kept()?;
        if !is_research {
            return if cites_files { evidence.hold(&evidence.check(&report, &[])?) } else { Ok(()) }.map(|()| None);
        }
        let verdict = self.check_within(&report, patience).await?;
        if self.runtime.crab().is_none() {
            evidence.hold(&verdict)?;
        }
        // Rules alone confirm few paraphrases, and a sound one should not be rewritten for that.
        let is_judged = self.models().checker().is_some() && verdict.note.is_none();
        Ok(advice(name, &verdict, is_judged))
    }
}

fn advice(file: &str, verdict: &Verdict, is_judged: bool) -> Option<String> {
    if verdict.unsourced {
        return Some(include_str!("../prompts/unsourced.md").trim().replace("{file}", file));
    }
    let mut faults = Vec::from_iter(
        verdict.faults().filter(|it| is_judged || !it.missing.is_empty() || it.status != CitationStatus::Unconfirmed),
    );
    faults.sort_by_key(|it| std::cmp::Reverse(it.status));
    let faults = faults.into_iter().take(FAULTS_TOLD).map(|it| {
        let (url, fault) = (one_line(&it.url, 200), it.fault().unwrap_or_default());
        let nearest = it.nearest.as_ref().map(|passage| format!("  passage: {}\n", one_line(&passage.text, 400)));
        let sentence = one_line(&it.sentence, 200);
        let others = it.other_faults.iter().take(FAULTS_TOLD);
        let others: String =
            others.map(|it| format!("  also: {}: {}\n", one_line(&it.sentence, 200), it.fault)).collect();
        format!(
            "- line {}, {}: {url}: {fault}\n  sentence: {sentence}\n{}{others}",
            it.line,
            it.status.name(),
            nearest.unwrap_or_default()
        )
    });
    let uncited = verdict.uncited.iter().take(FAULTS_TOLD);
    let uncited = uncited.map(|it| format!("- line {}, uncited: {}\n", it.line, one_line(&it.sentence, 120)));
    let list = Some(faults.chain(uncited).collect::<String>()).filter(|list| !list.is_empty())?;
    let advice = include_str!("../prompts/faults.md").trim().replace("{summary}", &verdict.summary());
    // The list repeats the words of pages.
    Some(advice.replace("{file}", file).replacen("{faults}", &as_data(file, &list), 1))
}
