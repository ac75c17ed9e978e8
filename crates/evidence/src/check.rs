//! Checking that a report's sources were fetched, and that they hold its quotations and figures.

use std::{collections::BTreeMap, ops::Range, path::Path};

use crate::{
    Citation, CitationStatus, Error, Evidence, Receipt, Report, Result, Verdict, address, figures,
    page::{Claim, Page},
    quotes,
    report::is_picture,
    statements::{self, Statement},
};

/// Citations, and quotations and figures times the sources of their sentence.
pub(crate) const MOST_CHECKS: usize = 10_000;
const MOST_PASSAGES: usize = 5;

/// One source of one statement, and what the best version of it bears out.
struct Finding {
    statement: usize,
    citation: Citation,
    has: Vec<bool>,
}

impl Evidence {
    /// It changes nothing. `unkept` are further sources, each with its text, that are not stored.
    pub fn check(&self, whole: &Report, unkept: &[(Receipt, String)]) -> Result<Verdict> {
        let (path, report) = (&whole.path, whole.text.as_str());
        let statements = statements::of(report);
        let claimed: Vec<_> = statements.iter().map(Statement::claimed).collect();
        let claims: Vec<_> = statements.iter().zip(&claimed).map(|(it, text)| claims_in(text, it.is_entry)).collect();
        let checks = statements.iter().zip(&claims).map(|(it, claims)| it.sources.len() * (claims.len() + 1));
        if checks.sum::<usize>() > MOST_CHECKS {
            let why = format!("{path} needs over {MOST_CHECKS} checks of citations, quotations and figures. Split it");
            return Err(Error::Invalid(why));
        }
        let lines: Vec<_> = [0].into_iter().chain(report.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let (mut findings, mut by_version) = (Vec::new(), BTreeMap::<_, (Receipt, Vec<usize>)>::new());
        for (number, statement) in statements.iter().enumerate() {
            let sentence = statement.shown();
            for (source, end) in &statement.sources {
                let Some(versions) = self.versions_of(source, whole, unkept)? else { continue };
                for version in versions {
                    let newest_first = (std::cmp::Reverse(version.at), version.hash.clone(), version.source.clone());
                    by_version.entry(newest_first).or_insert((version, Vec::new())).1.push(findings.len());
                }
                let line = lines.partition_point(|start| start < end).max(1);
                let column = report.get(lines[line - 1]..*end).map_or(0, |before| before.chars().count());
                let citation = Citation::unfetched(source, &sentence, line, column);
                findings.push(Finding { statement: number, citation, has: vec![false; claims[number].len()] });
            }
        }
        // One page at a time, so that a report with many sources needs no more memory than its largest.
        for (receipt, mut citing) in by_version.into_values() {
            citing.retain(|at| findings[*at].citation.receipt.is_none() || findings[*at].has.contains(&false));
            let text = match unkept.iter().find(|(it, _)| it.hash == receipt.hash) {
                _ if citing.is_empty() => None,
                Some((_, text)) => Some(text.clone()),
                None => self.text(&receipt.hash)?,
            };
            let Some(page) = text.as_deref().map(Page::new) else { continue };
            for at in citing {
                let number = findings[at].statement;
                findings[at].consult(&page, &receipt, &claimed[number], &claims[number]);
            }
        }
        for sentence in findings.chunk_by_mut(|a, b| a.statement == b.statement) {
            judge(&claims[sentence[0].statement], sentence);
        }
        Ok(Verdict::of(findings.into_iter().map(|finding| finding.citation).collect()))
    }

    /// `None` when the link is no citation: it leads to the writer's own work, or to no source at all.
    fn versions_of(&self, source: &str, report: &Report, unkept: &[(Receipt, String)]) -> Result<Option<Vec<Receipt>>> {
        let keys = report.keys(source);
        for key in &keys {
            let path = address::path_in(key);
            if path == Some(&report.path) {
                return Ok(None);
            }
            let mut versions = self.versions(key)?;
            versions.extend(unkept.iter().map(|(it, _)| it).filter(|it| Some(&*it.source) == path).cloned());
            if !versions.is_empty() {
                return Ok(Some(versions));
            }
            // A page that a model copied into `raw/` is only the model's word for it.
            let exists = |path: &str| report.folder.stat(Path::new(path)).is_ok();
            if path.is_some_and(|path| (!path.starts_with("raw/") || is_picture(path)) && exists(path)) {
                return Ok(None);
            }
        }
        Ok((!keys.is_empty()).then(Vec::new))
    }
}

impl Finding {
    /// Takes this version of the source if it bears out more than any before.
    fn consult(&mut self, page: &Page, receipt: &Receipt, sentence: &str, claims: &[Claim]) {
        let likeness = page.likeness(sentence);
        let spans: Vec<_> = claims.iter().map(|claim| page.find(claim, &likeness)).collect();
        let has: Vec<_> = spans.iter().map(Option::is_some).collect();
        let count = |has: &[bool]| has.iter().filter(|has| **has).count();
        if self.citation.receipt.is_some() && count(&has) <= count(&self.has) {
            return;
        }
        let mut shown: Vec<Range<usize>> = Vec::new();
        for span in spans.into_iter().flatten().filter(|span| !span.is_empty()) {
            if shown.len() < MOST_PASSAGES && !shown.iter().any(|other| other.contains(&span.start)) {
                shown.push(span);
            }
        }
        self.citation.passages = shown.into_iter().map(|span| page.passage(span)).collect();
        self.citation.nearest = (has.is_empty() || has.contains(&false)).then(|| page.nearest(&likeness)).flatten();
        (self.citation.receipt, self.has) = (Some(receipt.clone()), has);
    }
}

/// A claim needs one of its sentence's sources. If none has it, the fault lies with those that bear out nothing
/// else, or with all.
fn judge(claims: &[Claim], sources: &mut [Finding]) {
    let lacking = (0..claims.len()).filter(|claim| sources.iter().all(|source| !source.has[*claim]));
    let missing: Vec<_> = lacking.map(|claim| claims[claim].words()).collect();
    let all_help = sources.iter().all(|source| source.has.contains(&true));
    for Finding { citation, has, .. } in sources.iter_mut().filter(|source| source.citation.receipt.is_some()) {
        citation.found = claims.iter().zip(&*has).filter(|(_, has)| **has).map(|(claim, _)| claim.words()).collect();
        if all_help || citation.found.is_empty() {
            citation.missing.clone_from(&missing);
        }
        citation.status =
            if citation.missing.is_empty() { CitationStatus::Verified } else { CitationStatus::Misquoted };
    }
}

fn claims_in(sentence: &str, quotes_only: bool) -> Vec<Claim<'_>> {
    let figures = if quotes_only { Vec::new() } else { figures::in_sentence(sentence) };
    let figures = figures.into_iter().filter_map(|it| {
        // The fault may lie in the currency alone, so its sign is named too.
        let start = sentence.get(..it.span.start)?.trim_end_matches(['$', '€', '£']).len();
        Some(Claim::Figure(sentence.get(start..it.span.end)?, it))
    });
    quotes::in_sentence(sentence).into_iter().map(Claim::Quote).chain(figures).collect()
}
