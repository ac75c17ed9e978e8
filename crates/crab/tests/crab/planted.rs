//! False alarms and misses, on reports with planted faults.
//!
//! In `reports/`, `=== /path` begins a page and `=== name.md` a report. `{{right|wrong}}` plants a fault: the report is
//! checked once with every right side, and once for each wrong one.

use pagu_testkit::{ScriptedModel, Site, text};
use serde_json::json;

use crate::tank::Tank;

#[derive(Debug, Default)]
struct Score {
    citations: usize,
    false_alarms: Vec<String>,
    faults: usize,
    misses: Vec<String>,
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

async fn score(set: &'static str) -> Score {
    let parts = set.split("=== ").skip(1).map(|part| part.split_once('\n').unwrap());
    let (pages, reports): (Vec<_>, Vec<_>) = parts.partition(|(name, _)| name.starts_with('/'));
    let site = Site::new(&pages.iter().map(|(path, html)| (*path, "Page", *html)).collect::<Vec<_>>());
    let fetch =
        |say: pagu_testkit::Say, (path, _): &(&str, &str)| say.and_call("web_fetch", json!({"url": site.0.url(path)}));
    let model = ScriptedModel::new([pages.iter().fold(text(""), fetch), text("Read.")]);
    let tank = Tank::new(model, &[("PAGU_PACE", "off"), ("PAGU_ALLOW_HOSTS", &site.0.address.to_string())]);
    tank.say("Read them.");
    tank.settle().await;
    assert_eq!(tank.field("tool_result", "ok"), vec![true; pages.len()]);

    let mut score = Score::default();
    for (name, report) in reports {
        let check = async |wrong| {
            tank.put(name, variant(report, wrong).replace("https://site", &site.0.url("")));
            tank.crab.receipts().verify(name).await.unwrap()
        };
        let clean = check(None).await;
        score.citations += clean.citations.len();
        score.false_alarms.extend(clean.faults().map(|it| format!("{name}:{} {:?}", it.line, it.fault().unwrap())));
        let weight =
            |verdict: &pagu_evidence::Verdict| verdict.faults().map(|it| it.missing.len().max(1)).sum::<usize>();
        for (number, piece) in report.split("{{").skip(1).enumerate() {
            score.faults += 1;
            if weight(&check(Some(number)).await) <= weight(&clean) {
                score.misses.push(format!("{name}: {}", piece.split("}}").next().unwrap()));
            }
        }
    }
    score
}

/// The figures in docs/receipts.md: false alarms, citations, misses, faults.
#[track_caller]
fn expect(score: Score, figures: [usize; 4]) {
    assert_eq!([score.false_alarms.len(), score.citations, score.misses.len(), score.faults], figures, "{score:#?}");
}

#[tokio::test]
async fn the_set_that_the_rules_were_tuned_on() {
    expect(score(include_str!("reports/tuned.txt")).await, [0, 32, 1, 40]);
}

#[tokio::test]
async fn the_set_that_they_were_not_tuned_on() {
    expect(score(include_str!("reports/unseen.txt")).await, [4, 41, 5, 60]);
}

#[tokio::test]
async fn a_unit_of_another_size_is_a_fault_and_another_spelling_is_not() {
    let set = "=== /farm
<p>The farm has 20 MW, made 57 gigawatt-hours on 340 hectares, and logs 12 gigabytes at 50 hertz.</p>
=== farm.md
It has 20 {{megawatts|GW}} and made 57 {{GWh|MWh}} on 340 {{ha|acres}} ([farm](https://site/farm)).

It logs 12 {{GB|MB}} at 50 {{Hz|kHz}} ([farm](https://site/farm)).
";
    expect(score(set).await, [0, 2, 0, 5]);
}
