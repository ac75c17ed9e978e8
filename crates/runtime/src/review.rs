//! Checking the citations in what a task writes.

use std::{path::Path, sync::Arc};

use pagu_evidence::{Error, Report, Verdict, is_markdown};
use pagu_protocol::text::{as_data, one_line};
use pagu_sandbox::{DiskWorkspace, Workspace};

use crate::{Chooser, Place, Runtime, Scope};

const FILES_CHECKED: usize = 10;
const FAULTS_TOLD: usize = 8;

impl Runtime {
    /// A report here, by its whole path, or by its path in the folder or the crab's box.
    pub fn report(&self, path: &Path) -> Result<Report, Error> {
        let open = |root: &Path| DiskWorkspace::open(root, &self.config).map(|it| Arc::new(it) as Arc<dyn Workspace>);
        let folder = match &*self.place {
            Place::Given(workspace) => workspace.clone(),
            Place::Folder(root) => open(root)?,
            Place::Crab { project: Some(project), .. } if path.starts_with(project) => open(project)?,
            Place::Crab { the_box, .. } => open(the_box)?,
        };
        Report::read(folder, &path.to_string_lossy())
    }

    /// What is wrong with a file's citations. One that is not meant to cite, such as a project's README, is judged
    /// only if it cites something that was fetched.
    fn judge(&self, path: &Path, name: &str, must_cite: bool) -> Result<Option<String>, Error> {
        let verdict = self.evidence.check(&self.report(path)?, &[])?;
        let is_research = verdict.citations.iter().any(|citation| citation.receipt.is_some());
        if is_research && self.crab().is_none() {
            self.evidence.hold(&verdict)?;
        }
        Ok((must_cite || is_research).then(|| advice(name, &verdict)).flatten())
    }
}

impl Scope {
    /// Checks the Markdown that the call under way has written, and tells the model what is wrong with it.
    pub async fn review(&self) {
        let written = self.files().take_written();
        self.advisor.iter().filter(|_| !written.is_empty()).for_each(|advisor| advisor.look_at_files());
        let written = written.into_iter().filter(|path| is_markdown(&path.to_string_lossy()));
        for path in written.filter(|_| self.chooser == Chooser::Model).take(FILES_CHECKED) {
            let name = one_line(&path.strip_prefix(self.files().root()).unwrap_or(&path).to_string_lossy(), 300);
            let (must_cite, remark) = match &self.advisor {
                Some(advisor) => advisor.after_write(&path).await,
                None => (false, None),
            };
            let (runtime, shown) = (self.runtime.clone(), name.clone());
            let judged = tokio::task::spawn_blocking(move || runtime.judge(&path, &shown, must_cite)).await;
            // The work is done, so a failure to check it must not read as a failure to do it.
            let failed = |error: Error| must_cite.then(|| format!("{name} was not checked: {error}"));
            let note = judged.unwrap_or_else(|panic| Err(Error::Io(panic.into()))).unwrap_or_else(failed);
            note.into_iter().chain(remark).for_each(|note| self.advise(note));
        }
    }
}

fn advice(file: &str, verdict: &Verdict) -> Option<String> {
    if verdict.unsourced {
        return Some(include_str!("../prompts/unsourced.md").trim().replace("{file}", file));
    }
    verdict.faults().next()?;
    let faults = verdict.faults().take(FAULTS_TOLD).map(|it| {
        let (url, fault) = (one_line(&it.url, 200), it.fault().unwrap_or_default());
        format!("- line {}, {}: {url}: {fault}\n", it.line, it.status.name())
    });
    // The list repeats the file's words, which may have come from a page.
    let faults = as_data(file, &faults.collect::<String>());
    let advice = include_str!("../prompts/faults.md").trim().replace("{summary}", &verdict.summary());
    Some(advice.replace("{file}", file).replacen("{faults}", &faults, 1))
}
