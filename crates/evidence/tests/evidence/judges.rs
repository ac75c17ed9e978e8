//! How models are asked. They are scripted here; `bench/claims` measures the real one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use pagu_evidence::{CitationStatus::*, Evidence, Given, Judges, Verdict};
use pagu_llm::{Budget, Caps, Charged, Checker, Entailment, Meter, ModelError, Models};
use pagu_protocol::SystemClock;
use pagu_testkit::{ScriptedModel, text};
use serde_json::json;

use crate::support::{keeping, report, states};

const PAGE: &str = "Limpets return to their scar before the rock dries. Crabs hide under weed by day.";

/// It goes by a word in the claim, and one in the passage.
#[derive(Default)]
struct Scripted(AtomicUsize);

#[async_trait::async_trait]
impl Checker for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn judge(&self, pairs: &[(String, String)]) -> Result<Vec<Entailment>, ModelError> {
        self.0.fetch_add(pairs.len(), Relaxed);
        let mut answers = Vec::new();
        for (passage, claim) in pairs {
            let (follows, contradicted) = match claim {
                it if it.contains("offline") => return Err(ModelError::Unavailable("no hub".into())),
                it if it.contains("forever") => std::future::pending().await,
                it if it.contains("go back") && passage.contains("return") || it.starts_with("Yes, ") => (0.99, 0.0),
                it if it.contains("after") => (0.0, 0.99),
                _ => (0.01, 0.01),
            };
            answers.push(Entailment { follows, contradicted });
        }
        Ok(answers)
    }
}

fn with(checker: &Arc<Scripted>) -> Judges {
    Judges { checker: Some(checker.clone()), ..Judges::default() }
}

fn cited(claims: &[&str]) -> String {
    claims.iter().map(|claim| format!("{claim} (https://site/a).\n")).collect()
}

async fn judge(evidence: &Evidence, claims: &[&str], judges: &Judges) -> Verdict {
    evidence.judge(&report(&cited(claims)), Given::default(), judges).await.unwrap()
}

#[tokio::test]
async fn the_model_decides_a_paraphrase_and_is_asked_only_what_is_new() {
    let (evidence, checker) = (keeping(&[("/a", PAGE)]), Arc::default());
    let mut claims = [
        "Limpets go back to their scar before the rock dries",
        "Limpets return to their scar after the rock dries",
        "Crabs like weed",
        "Some 40 limpets go back to their scar",
    ];
    let verdict = judge(&evidence, &claims, &with(&checker)).await;
    assert_eq!(states(&verdict), [Verified, Misquoted, Unconfirmed, Misquoted]);
    assert_eq!(verdict.summary(), "1 of 4 claims verified; citations: 2 misquoted, 1 unconfirmed");
    assert_eq!(verdict.citations[2].nearest.as_ref().unwrap().text, "Crabs hide under weed by day.");
    assert_eq!(evidence.check(&report(&cited(&claims)), &[]).unwrap(), verdict);
    assert_eq!(states(&judge(&evidence, &claims, &Judges::default()).await)[0], Unconfirmed);

    checker.0.store(0, Relaxed);
    claims[2] = "Crabs eat weed";
    judge(&evidence, &claims, &with(&checker)).await;
    assert_eq!(checker.0.load(Relaxed), 1);
}

#[tokio::test]
async fn a_model_that_fails_or_hangs_leaves_the_rules_and_a_note() {
    let judges = Judges { patience: Some(Duration::from_millis(50)), ..with(&Arc::default()) };
    for (claim, why) in [("Crabs hide offline", "no hub"), ("Crabs hide forever", "more time")] {
        let verdict = judge(&keeping(&[("/a", PAGE)]), &[claim, "Crabs hide under weed"], &judges).await;
        assert_eq!(states(&verdict), [Unconfirmed, Verified]);
        assert!(verdict.note.unwrap().contains(why));
    }
}

#[tokio::test]
async fn a_second_look_counts_only_with_words_that_are_there_and_is_paid_for_once() {
    let look = |number, quote, supported| json!({"number": number, "quote": quote, "supported": supported});
    let looks = [
        look(1, "hide under weed by day", true),
        look(2, "crabs eat all weed", true),
        look(3, "Crabs hide under", false),
        look(4, "", false),
    ];
    let (model, clock) = (ScriptedModel::new([text(&json!({"claims": looks}).to_string())]), Arc::new(SystemClock));
    let models = Models::new(model.clone(), Meter::in_memory(clock.clone()), Caps::default(), clock);
    let budget = Budget { crab: None, purpose: "task".into(), for_owner: true, allowance: None };
    let judges = Judges::of(Charged::new(models.with_checker(Some(Arc::new(Scripted::default()))).into(), budget));
    let evidence = keeping(&[("/a", PAGE)]);
    for _ in 0..2 {
        // The checker passes the last two. The chat model says no to one, and nothing of the other.
        let reworded = ["Limpets seldom go back to their scar", "Limpets go back to their scar"];
        let claims = [&["Crabs shelter in daylight", "Crabs eat weed", "Crabs fear weed"], &reworded[..]];
        let verdict = judge(&evidence, &claims.concat(), &judges).await;
        assert_eq!(
            (states(&verdict), verdict.note),
            (vec![Verified, Unconfirmed, Unconfirmed, Unconfirmed, Verified], None)
        );
    }
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn the_models_yes_does_not_make_one_identifier_another() {
    let evidence = keeping(&[("/a", "With pg_dump, changes return to their old state.\n\nArchives need pg_restore.")]);
    let claims = ["pg_dump", "pg_restore"].map(|name| format!("With {name}, changes go back to their old state"));
    let verdict = judge(&evidence, &[&claims[0], &claims[1]], &with(&Arc::default())).await;
    assert_eq!(states(&verdict), [Verified, Unconfirmed]);
}

#[tokio::test]
async fn nor_one_class_another() {
    let page = "## Nets\n\nA full net raises TangleError when it is cast.\n\n## Boats\n\nA leak raises HullError.";
    let claims = ["TangleError", "HullError", "KnotError"].map(|name| format!("a full net raises {name} when cast"));
    assert_eq!(green_by_a_yes(page, &claims.each_ref().map(String::as_str)).await, [true, false, false]);
}

#[tokio::test]
async fn a_dotted_name_heads_what_follows_it() {
    let page =
        "class nets.Seine(depth)\n\nIt hangs in the water.\n\nclass nets.Trawl\n\nIt is towed.\n\nNew in version 3.7.";
    assert_eq!(green_by_a_yes(page, &["Trawl came in 3.7", "Seine came in 3.7"]).await, [true, false]);
}

/// Which of the claims are green when the model agrees with all of them.
async fn green_by_a_yes(page: &str, claims: &[&str]) -> Vec<bool> {
    let claims = Vec::from_iter(claims.iter().map(|claim| format!("Yes, {claim}")));
    let claims = Vec::from_iter(claims.iter().map(String::as_str));
    let verdict = judge(&keeping(&[("/a", page)]), &claims, &with(&Arc::default())).await;
    verdict.citations.iter().map(|it| it.status == Verified).collect()
}

#[tokio::test]
async fn only_the_sum_that_the_words_and_units_call_for_is_worked_out() {
    for (page, claim, right, wrong) in [
        (
            "A probe makes 3 dives. Each dive takes 200 ms.",
            "a probe dives for # ms in total",
            "600",
            &["203", "197"][..],
        ),
        ("A map costs $12 and a pen costs $5.", "a map and a pen cost $# in total", "17", &["60", "7"]),
        ("The pier has 100 berths, of which 3 are shut.", "the pier has # berths left", "97", &["103", "300"]),
        ("Visits rose from 40,000 to 50,000.", "visits rose by #", "25%", &["20%", "80%", "125%", "90,000"]),
        ("The bell rings for five minutes.", "the bell rings for # seconds", "300", &["5", "500"]),
        ("The tower is 62 metres tall.", "the tower is about # feet tall", "203", &["62", "260"]),
        ("The log is cut at 1000 pages.", "the log is cut at 1000 #", "pages", &["kilobytes", "seconds"]),
        ("The pond froze at −4 °C.", "the pond froze at 4 °C#", " below zero", &[""]),
    ] {
        let claims = Vec::from_iter([&right].into_iter().chain(wrong).map(|it| claim.replace('#', it)));
        let green = green_by_a_yes(page, &Vec::from_iter(claims.iter().map(String::as_str))).await;
        assert_eq!(green, Vec::from_iter((0..claims.len()).map(|at| at == 0)), "{claims:?}");
    }
}

#[tokio::test]
async fn what_is_said_of_one_setting_or_row_is_not_said_of_its_neighbour() {
    let page = "## tide_gap (integer)\n\nThe default is zero.\n\n## tide_runs (integer)\n\nIt is counted before tide_gap. \
        Mind the gulls. The default is 40 waves.\n\n## Boats\n\n| Boat | Range |\n|---|---|\n| skiff | up to 30 km |\n| yawl | up to 900 km |";
    let claims = [
        "the default of tide_runs is 40 waves",
        "the default of tide_gap is 40 waves",
        "the range of a skiff is up to 30 km",
        "the range of a yawl is up to 30 km",
    ];
    assert_eq!(green_by_a_yes(page, &claims).await, [true, false, true, false]);
}
