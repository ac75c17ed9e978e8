use std::sync::Arc;

use pagu_documents::Document;
use pagu_evidence::{CitationStatus, Evidence, Report, Verdict};
use pagu_protocol::SystemClock;
use pagu_sandbox::MemoryWorkspace;
use pagu_store::Db;

/// Each page is kept as `https://site` and its path.
pub fn keeping(pages: &[(&str, &str)]) -> Evidence {
    let evidence = Evidence::open(Db::in_memory().unwrap(), Arc::new(SystemClock)).unwrap();
    pages.iter().for_each(|(path, text)| keep(&evidence, path, text));
    evidence
}

pub fn keep(evidence: &Evidence, path: &str, text: &str) {
    let url = format!("https://site{path}");
    evidence.keep_page(&url, &url, &Document::markdown(text), None).unwrap();
}

pub fn report(text: &str) -> Report {
    Report { folder: Arc::new(MemoryWorkspace::default()), path: "report.md".into(), text: text.into() }
}

/// By the rules, against one page at `https://site/a`.
pub fn check(page: &str, text: &str) -> Verdict {
    keeping(&[("/a", page)]).check(&report(text), &[]).unwrap()
}

pub fn states(verdict: &Verdict) -> Vec<CitationStatus> {
    verdict.citations.iter().map(|citation| citation.status).collect()
}
