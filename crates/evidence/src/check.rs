//! Setting each claim of a report beside its sources, and drawing the verdict.

use std::{cmp::Reverse, collections::BTreeMap, path::Path};

use pagu_protocol::Usage;

use crate::{
    Citation,
    CitationStatus::{Outdated, Unconfirmed, Unfetched, Verified},
    Error, Evidence, Finding, Judges, OtherFault, Receipt, Report, Result, Uncited, Verdict, address,
    claim::Claim,
    comparison::Comparison,
    page::Page,
    report::is_picture,
    sentence::Sentence,
    statements,
};

/// Claims times their sources.
pub(crate) const MOST_CHECKS: usize = 10_000;
/// The share of a claim's terms that a source must hold to count among several that bear it out together.
const LEAST_PART: f32 = 0.3;

/// Sources that are not stored.
#[derive(Clone, Default)]
pub struct Given {
    /// Documents, each with its text.
    pub unkept: Vec<(Receipt, String)>,
    /// What the owner has said.
    pub said: Vec<String>,
}

/// A report's comparisons, which the other fields name by their places.
#[derive(Default)]
struct Examination {
    comparisons: Vec<Comparison>,
    cited: Vec<Cited>,
    uncited: Vec<Bare>,
}

/// A statement: some claims, and the sources that they share.
struct Cited {
    group: usize,
    shown: String,
    parts: Vec<Part>,
    sources: Vec<Source>,
}

struct Part {
    claim: Claim,
    shown: String,
    /// Its comparison with all its sources at once, and the owner's words.
    joint: Option<usize>,
}

struct Source {
    url: String,
    place: (usize, usize),
    /// Newest first, each with the first of its comparisons, of which there is one for each part.
    versions: Vec<(Receipt, usize)>,
}

/// A factual sentence without a source, and its comparisons with the owner's words and its paragraph's cited ones.
struct Bare {
    uncited: Uncited,
    group: usize,
    with_owner: usize,
    with_paragraph: usize,
}

impl Evidence {
    /// By the rules and by what models have answered before. It changes nothing, and asks no model.
    /// `unkept` are further sources, each with its text, that are not stored.
    pub fn check(&self, report: &Report, unkept: &[(Receipt, String)]) -> Result<Verdict> {
        self.check_with(report, &Given { unkept: unkept.into(), said: Vec::new() })
    }

    pub fn check_with(&self, report: &Report, given: &Given) -> Result<Verdict> {
        let mut examination = self.examine(report, given)?;
        self.recall(&mut examination.comparisons, None)?;
        Ok(examination.verdict())
    }

    /// Asks the judges about what is new to them.
    pub async fn judge(&self, report: &Report, given: Given, judges: &Judges) -> Result<Verdict> {
        let (evidence, report) = (self.clone(), report.clone());
        let examined = tokio::task::spawn_blocking(move || evidence.examine(&report, &given)).await;
        let mut examination = examined.map_err(std::io::Error::from)??;
        let mut usage = Usage::default();
        let note = self.consult(&mut examination.comparisons, judges, &mut usage).await?;
        Ok(Verdict { note, usage, ..examination.verdict() })
    }

    /// Each pair is a claim and the text of its source. The note is as in a [`Verdict`].
    pub async fn judge_claims(
        &self,
        pairs: Vec<(String, String)>,
        judges: &Judges,
    ) -> Result<(Vec<Finding>, Option<String>)> {
        let compare = move || {
            let mut comparisons = Vec::new();
            for run in pairs.chunk_by(|a, b| a.1 == b.1) {
                let page = Page::new(&run[0].1);
                comparisons.extend(run.iter().map(|(claim, _)| Comparison::new(&Claim::new(claim), &page)));
            }
            comparisons
        };
        let mut comparisons = tokio::task::spawn_blocking(compare).await.map_err(std::io::Error::from)?;
        let note = self.consult(&mut comparisons, judges, &mut Usage::default()).await?;
        Ok((comparisons.iter().map(Comparison::finding).collect(), note))
    }

    fn examine(&self, report: &Report, given: &Given) -> Result<Examination> {
        let (statements, bare) = statements::of(&report.text);
        let checks = statements.iter().map(|it| it.sources.len() * it.parts.len()).sum::<usize>() + bare.len();
        if checks > MOST_CHECKS {
            return Err(Error::Invalid(format!(
                "{} has over {MOST_CHECKS} claims and citations. Split it",
                report.path
            )));
        }
        let (mut it, mut bare, lines) = (Examination::default(), bare, Lines::of(&report.text));
        for statement in statements {
            let mut sources = Vec::new();
            for (url, end) in &statement.sources {
                let Some(versions) = self.versions_of(url, report, &given.unkept)? else { continue };
                let versions = versions.into_iter().map(|receipt| (receipt, 0)).collect();
                sources.push(Source { url: url.clone(), place: lines.place(*end), versions });
            }
            if sources.is_empty() {
                bare.extend(statement.parts.into_iter().filter(|part| !statement.is_entry && part.is_factual()));
                continue;
            }
            let parts = statement.claims().into_iter().map(|(claim, shown)| Part {
                claim: Claim::new(&claim),
                shown,
                joint: None,
            });
            let parts = parts.filter(|part| !part.claim.terms.is_empty()).collect();
            let Sentence { group, .. } = statement.parts[0];
            it.cited.push(Cited { group, shown: statement.parts[0].shown(), parts, sources });
        }
        self.compare(&mut it, &given.unkept)?;
        // A question is not the owner's word for anything.
        let said =
            given.said.iter().flat_map(|text| statements::sentences(text)).filter(|it| !it.ends_with(['?', '？']));
        let said = said.collect::<Vec<_>>().join("\n\n");
        let said = Page::new(&said);
        it.join_sources(&said);
        for sentence in bare {
            it.add_uncited(&sentence, lines.place(sentence.end), &said);
        }
        Ok(it)
    }

    /// One page at a time, so that a report with many sources needs no more memory than its largest.
    fn compare(&self, it: &mut Examination, unkept: &[(Receipt, String)]) -> Result<()> {
        let mut by_text = BTreeMap::<_, Vec<_>>::new();
        for Cited { parts, sources, .. } in &mut it.cited {
            for (age, (receipt, first)) in sources.iter_mut().flat_map(|source| source.versions.iter_mut().enumerate())
            {
                by_text.entry(receipt.hash.clone()).or_default().push((&*parts, first, age == 0));
            }
        }
        for (hash, citing) in by_text {
            let given = unkept.iter().find(|(receipt, _)| receipt.hash == hash).map(|(_, text)| text.clone());
            let text = given.map_or_else(|| self.text(&hash), |text| Ok(Some(text)))?.unwrap_or_default();
            let page = Page::new(&text);
            for (parts, first, is_newest) in citing {
                *first = it.comparisons.len();
                let compare =
                    |part: &Part| Comparison { is_worth_paying_for: is_newest, ..Comparison::new(&part.claim, &page) };
                it.comparisons.extend(parts.iter().map(compare));
            }
        }
        Ok(())
    }

    /// `None` when the link is no citation: it leads to the writer's own work, or to no source at all.
    fn versions_of(&self, source: &str, report: &Report, unkept: &[(Receipt, String)]) -> Result<Option<Vec<Receipt>>> {
        let keys = report.keys(source);
        for key in &keys {
            let path = address::path_in(key);
            if path == Some(&report.path) {
                return Ok(None);
            }
            let given = unkept.iter().map(|(it, _)| it).filter(|it| Some(&*it.source) == path).cloned();
            let mut versions: Vec<_> = given.chain(self.versions(key)?).collect();
            versions.sort_by_key(|receipt| Reverse(receipt.at));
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

impl Examination {
    fn add(&mut self, comparison: Comparison) -> usize {
        self.comparisons.push(comparison);
        self.comparisons.len() - 1
    }

    /// A sentence may take one fact from each of its sources, and a figure from the owner.
    fn join_sources(&mut self, said: &Page) {
        for Cited { parts, sources, .. } in &mut self.cited {
            for (number, part) in parts.iter_mut().enumerate() {
                let newest = sources.iter().filter_map(|source| source.versions.first());
                let mut all = Vec::from_iter(newest.map(|(_, first)| &self.comparisons[first + number]));
                let owners = Comparison::new(&part.claim, said);
                let is_lacking = |figure: &String| all.iter().all(|it| !it.found.contains(figure));
                if owners.found.iter().any(is_lacking) {
                    all.push(&owners);
                }
                if all.len() > 1 {
                    let text = Vec::from_iter(all.iter().map(|it| &*it.wide)).join("\n\n");
                    part.joint = Some(self.comparisons.len());
                    self.comparisons.push(Comparison::new(&part.claim, &Page::new(&text)));
                }
            }
        }
    }

    fn add_uncited(&mut self, sentence: &Sentence, (line, column): (usize, usize), said: &Page) {
        let (claim, group) = (Claim::new(&sentence.claimed()), sentence.group);
        let cited = self.cited.iter().filter(|it| it.group == group).flat_map(|it| &it.parts).take(20);
        let paragraph = Vec::from_iter(cited.map(|part| &*part.claim.text)).join(" ");
        // No model is asked about what is plainly not there.
        let kept_if = |is_near: fn(&Comparison) -> bool, it: Comparison| {
            if is_near(&it) { Comparison { is_worth_paying_for: false, ..it } } else { Comparison::default() }
        };
        let with_owner = self.add(kept_if(|it| it.overlap.in_wide >= 0.5, Comparison::new(&claim, said)));
        let with_paragraph = self.add(kept_if(|it| it.is_worked_out, Comparison::new(&claim, &Page::new(&paragraph))));
        let uncited = Uncited { line, column, sentence: sentence.shown() };
        self.uncited.push(Bare { uncited, group, with_owner, with_paragraph });
    }

    fn verdict(self) -> Verdict {
        let (mut verdict, mut shaky_groups) = (Verdict::default(), Vec::new());
        for cited in &self.cited {
            let mut is_verified = vec![false; cited.parts.len()];
            verdict.citations.extend(cited.sources.iter().map(|source| self.citation(cited, source, &mut is_verified)));
            verdict.claims += is_verified.len();
            verdict.verified += is_verified.iter().filter(|it| **it).count();
            shaky_groups.extend(is_verified.contains(&false).then_some(cited.group));
        }
        verdict.claims += self.uncited.len();
        for Bare { uncited, group, with_owner, with_paragraph } in self.uncited {
            let holds = |at: usize| self.comparisons[at].status() == Verified;
            if holds(with_owner) || holds(with_paragraph) && !shaky_groups.contains(&group) {
                verdict.verified += 1;
            } else {
                verdict.uncited.push(uncited);
            }
        }
        verdict.citations.sort_by_key(|it| (it.line, it.column));
        verdict.uncited.sort_by_key(|it| (it.line, it.column));
        Verdict { unsourced: verdict.citations.is_empty(), ..verdict }
    }

    /// Notes in `is_verified` the parts that this source bears out.
    fn citation(&self, cited: &Cited, source: &Source, is_verified: &mut [bool]) -> Citation {
        let mut citation = Citation {
            url: source.url.clone(),
            status: Unfetched,
            line: source.place.0,
            column: source.place.1,
            sentence: cited.shown.clone(),
            score: 0.0,
            claims: cited.parts.len(),
            fault: Some("it was never fetched, nor given by the owner".into()),
            found: Vec::new(),
            missing: Vec::new(),
            receipt: None,
            passages: Vec::new(),
            nearest: None,
            other_faults: Vec::new(),
            unreachable: None,
        };
        let Some((newest, first)) = source.versions.first() else { return citation };
        (citation.status, citation.fault, citation.receipt) = (Unconfirmed, None, Some(newest.clone()));
        for (number, part) in cited.parts.iter().enumerate() {
            let own = &self.comparisons[first + number];
            let holds = |it: &&Comparison| it.status() == Verified;
            let joint = part
                .joint
                .map(|at| &self.comparisons[at])
                .filter(|_| !holds(&own) && own.overlap.in_wide >= LEAST_PART);
            // What another source holds is not this one's fault.
            let deciding = joint.filter(|joint| joint.status() < own.status() && !own.is_contradicted()).unwrap_or(own);
            let (mut finding, mut shown, mut receipt) = (deciding.finding(), own, newest);
            let older =
                source.versions[1..].iter().map(|(receipt, first)| (receipt, &self.comparisons[first + number]));
            let is_doubted = finding.status != Verified;
            let mut bore_out = older.filter(|(_, old)| is_doubted && holds(old)).peekable();
            let latest = bore_out.peek().copied();
            if let Some((_, same)) = bore_out.find(|(_, old)| own.rests_on_the_same(old)) {
                finding = same.finding();
            } else if let Some(old) = latest {
                let fault = Some(format!("the source said so on {}, and has since changed", old.0.at.strftime("%F")));
                (finding, receipt, shown) = (Finding { status: Outdated, fault, ..finding }, old.0, old.1);
            }
            is_verified[number] |= finding.status == Verified;
            let fault = |fault| OtherFault { sentence: part.shown.clone(), status: finding.status, fault };
            citation.other_faults.extend(finding.fault.clone().map(fault));
            citation.found.extend(shown.found.iter().cloned());
            citation
                .missing
                .extend(deciding.wrong.iter().chain(&deciding.astray).filter(|_| finding.status > Outdated).cloned());
            if number == 0 || finding.status > citation.status {
                citation.passages.clear();
                citation.nearest = own.passages.first().filter(|_| finding.status != Verified).cloned();
                (citation.status, citation.score, citation.fault) = (finding.status, finding.score, finding.fault);
                (citation.sentence, citation.receipt) = (part.shown.clone(), Some(receipt.clone()));
            }
            if finding.status == citation.status && finding.status <= Outdated {
                citation.passages.extend(shown.passages.iter().cloned());
            }
        }
        citation.other_faults.retain(|other| other.sentence != citation.sentence);
        citation
    }
}

struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    /// The line, from 1, of what ends here, and the characters before that in it.
    fn place(&self, end: usize) -> (usize, usize) {
        let end = self.text.floor_char_boundary(end);
        let line = self.starts.partition_point(|start| *start < end).max(1);
        (line, self.text[self.starts[line - 1]..end].chars().count())
    }
}
