//! False alarms and misses of the rules alone, on reports with planted faults.
//!
//! In `reports/`, `=== /path` begins a page and `=== name.md` a report. `{{right|wrong}}` plants a fault: the report is
//! checked once with every right side, and once for each wrong one.

use pagu_documents::Label;
use pagu_evidence::{Citation, CitationStatus::*, Verdict};
use pagu_testkit::fuzz;

use crate::support::{keep, keeping, report};

const TUNED: &str = include_str!("reports/tuned.txt");

#[derive(Debug, Default)]
struct Score {
    citations: usize,
    /// Sound citations that are called misquoted or unfetched.
    false_alarms: Vec<String>,
    faults: usize,
    /// Faults that are at most called unconfirmed.
    unnamed: Vec<String>,
    green: Vec<String>,
}

fn variant(report: &str, wrong: Option<usize>) -> String {
    let mut pieces = report.split("{{");
    let start = pieces.next().unwrap().to_owned();
    pieces.enumerate().fold(start, |text, (number, piece)| {
        let (sides, rest) = piece.split_once("}}").unwrap();
        let (right, planted) = sides.split_once('|').unwrap();
        text + if wrong == Some(number) { planted } else { right } + rest
    })
}

fn alarms(verdict: &Verdict) -> impl Iterator<Item = &Citation> {
    verdict.faults().filter(|it| [Misquoted, Unfetched].contains(&it.status))
}

async fn score(set: &str) -> Score {
    let parts = set.split("=== ").skip(1).map(|part| part.split_once('\n').unwrap());
    let (pages, reports): (Vec<_>, Vec<_>) = parts.partition(|(name, _)| name.starts_with('/'));
    let (evidence, mut score) = (keeping(&[]), Score::default());
    for (path, html) in pages {
        keep(&evidence, path, &pagu_documents::read(html.as_bytes(), Label::file("page.html")).await.unwrap().text);
    }
    for (name, text) in reports {
        let check = |wrong| {
            let report = report(&variant(text, wrong));
            report.folder.write("inline.md".as_ref(), b"The writer's own notes.").unwrap();
            evidence.check(&report, &[]).unwrap()
        };
        let clean = check(None);
        score.citations += clean.citations.len();
        score.false_alarms.extend(alarms(&clean).map(|it| format!("{name}:{} {:?}", it.line, it.fault)));
        let weight = |verdict: &Verdict| alarms(verdict).map(|it| it.missing.len().max(1)).sum::<usize>();
        let is_new = |it: &Citation| clean.citations.iter().all(|old| old.sentence != it.sentence);
        for (number, piece) in text.split("{{").skip(1).enumerate() {
            let (verdict, fault) = (check(Some(number)), format!("{name}: {}", piece.split("}}").next().unwrap()));
            score.faults += 1;
            score.unnamed.extend((weight(&verdict) <= weight(&clean)).then(|| fault.clone()));
            score.green.extend(verdict.citations.iter().any(|it| it.status == Verified && is_new(it)).then_some(fault));
        }
    }
    score
}

#[tokio::test]
async fn few_sound_citations_are_blamed_most_faults_are_named_and_hardly_any_is_green() {
    for set in [TUNED, include_str!("reports/unseen.txt")] {
        let score = score(set).await;
        println!("{score:#?}");
        assert!(score.citations > 30 && score.false_alarms.len() * 10 <= score.citations);
        assert!(score.unnamed.len() * 4 <= score.faults && score.green.len() * 40 <= score.faults);
    }
}

/// One sample is both the source and the report, so that its quotations and figures are looked up and found.
#[test]
fn fuzzed_text_can_be_a_report_and_a_source() {
    let pieces = TUNED.split("=== ").skip(1).map(|part| part.replace("https://site/limpets)", "https://site/a)"));
    let samples: Vec<_> = pieces.map(|part| format!("{part}\nSource: https://site/a\n")).collect();
    for text in fuzz(100, &samples).texts() {
        let Ok(verdict) = keeping(&[("/a", &text)]).check(&report(&text), &[]) else { continue };
        let lines: Vec<_> = text.split('\n').map(|line| line.chars().count()).collect();
        assert!(verdict.verified + verdict.uncited.len() <= verdict.claims);
        for citation in verdict.citations {
            assert!(citation.column <= lines[citation.line - 1] + 1, "{citation:?}");
            assert_eq!(citation.receipt.is_none(), citation.status == Unfetched);
        }
    }
}
