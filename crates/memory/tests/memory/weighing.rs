//! What a vault does with the checker's word on two statements.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use pagu_llm::{Checker, Entailment, ModelError};
use pagu_memory::{NewMemory, Source, Vault};
use pagu_store::Db;
use pagu_testkit::TestClock;

use crate::support::*;

const OLD: &str = "Our doctor is Okonjo";
const NEW: &str = "Switched physician: Lindqvist";

/// Finds this chance of a contradiction between Okonjo and Lindqvist, and none elsewhere.
#[derive(Default)]
struct Referee {
    chance: f32,
    asked: AtomicUsize,
    is_down: AtomicBool,
}

#[async_trait::async_trait]
impl Checker for Referee {
    fn name(&self) -> &str {
        "referee"
    }

    async fn judge(&self, pairs: &[(String, String)]) -> Result<Vec<Entailment>, ModelError> {
        self.asked.fetch_add(1, Relaxed);
        if self.is_down.load(Relaxed) {
            return Err(ModelError::Unavailable("it is down".into()));
        }
        let judge = |(one, other): &(String, String)| {
            let clash = ["Okonjo", "Lindqvist"].iter().all(|name| one.contains(name) != other.contains(name));
            Entailment { follows: 0.0, contradicted: if clash { self.chance } else { 0.0 } }
        };
        Ok(pairs.iter().map(judge).collect())
    }
}

fn refereed(vault: &Vault, chance: f32) -> (Vault, Arc<Referee>) {
    let referee = Arc::new(Referee { chance, ..Referee::default() });
    (WordEmbedder::named("a").serving(vault).with_checker(Some(referee.clone())), referee)
}

async fn settle(vault: &Vault) {
    while vault.catch_up().await.unwrap() {}
}

fn successor(vault: &Vault, id: &str) -> Option<String> {
    vault.get(id).unwrap().unwrap().superseded_by
}

#[tokio::test]
async fn a_change_that_shares_no_word_wins_whichever_came_in_first() {
    for chance in [1.0, 0.5] {
        for order in [[0, 1, 2], [2, 1, 0]] {
            let said = [("2026-01-05", OLD), ("2026-04-05", NEW), ("2026-05-05", "Switched bakery: Lenz")];
            let (vault, _) = refereed(&vault(), chance);
            let ids = order.map(|at| vault.add(on(said[at].0, said[at].1)).unwrap().id);
            assert_eq!(find(&vault, "Who is our doctor?"), [OLD]);
            settle(&vault).await;
            assert_eq!(find(&vault, "Who is our doctor?"), [NEW, OLD], "{chance} {order:?}");
            assert_eq!(successor(&vault, &ids[order[0]]), None, "the checker alone retires nothing");
        }
    }
}

#[tokio::test]
async fn a_contradiction_about_the_same_subject_supersedes() {
    let (vault, _) = refereed(&vault(), 1.0);
    let old = vault.add(on("2026-01-05", OLD)).unwrap().id;
    let new = vault.add(on("2026-04-05", "For a doctor we see Lindqvist at the harbour")).unwrap().id;
    assert_eq!(successor(&vault, &old), None);
    settle(&vault).await;
    assert_eq!(successor(&vault, &old), Some(new));
}

#[tokio::test]
async fn a_doubt_that_the_wording_raised_is_dropped_if_both_can_be_true() {
    let (vault, _) = refereed(&vault(), 1.0);
    let old = vault.add(on("2026-01-05", "We rent the studio by the hour")).unwrap().id;
    vault.add(on("2026-02-05", "We signed a yearly lease on the studio")).unwrap();
    assert_eq!(vault.get(&old).unwrap().unwrap().doubted_by.len(), 1);
    settle(&vault).await;
    assert!(vault.get(&old).unwrap().unwrap().doubted_by.is_empty());
}

#[tokio::test]
async fn what_wording_superseded_stands_again_if_both_can_be_true() {
    let said =
        [("2026-01-05", "Sprint planning is on mondays"), ("2026-02-05", "Sprint demos have moved to thursdays")];
    for order in [[0, 1], [1, 0]] {
        let (vault, _) = refereed(&vault(), 1.0);
        let ids = order.map(|at| vault.add(on(said[at].0, said[at].1)).unwrap().id);
        let old = &ids[order[0]];
        assert_eq!(successor(&vault, old).as_ref(), Some(&ids[order[1]]));
        settle(&vault).await;
        assert_eq!(successor(&vault, old), None, "{order:?}");
        assert_eq!(find(&vault, "When is sprint planning?")[0], said[0].1);
    }
}

#[tokio::test]
async fn the_checker_undoes_no_change_that_it_sees_or_that_was_made_on_someones_word() {
    let (vault, _) = refereed(&vault(), 1.0);
    let pairs = [
        ("Our doctor is Okonjo", "Our doctor is now Lindqvist"),
        ("Sprint planning is on mondays", "Sprint demos have moved to thursdays"),
        ("Invoices go out through Stripe", "Switch from Stripe to Paddle"),
    ];
    let ids =
        pairs.map(|(old, new)| [on("2026-01-05", old), on("2026-02-05", new)].map(|it| vault.add(it).unwrap().id));
    vault.supersede(&ids[1][0], &ids[1][1]).unwrap();
    settle(&vault).await;
    for [old, new] in ids {
        let old = vault.get(&old).unwrap().unwrap();
        assert_eq!((old.superseded_by, old.doubted_by), (Some(new), vec![]));
    }
}

#[tokio::test]
async fn the_same_thing_said_of_another_subject_takes_nothing_back() {
    let (vault, _) = refereed(&vault(), 1.0);
    let [old, new] = ["The Tuesday clinic rota lists Okonjo", "The Friday clinic rota now lists Lindqvist"];
    let id = vault.add(on("2026-01-05", old)).unwrap().id;
    vault.add(on("2026-02-05", new)).unwrap();
    settle(&vault).await;
    assert_eq!(successor(&vault, &id), None);
    assert_eq!(find(&vault, "Who does the Tuesday clinic rota list?")[0], old);
}

#[tokio::test]
async fn only_the_owners_word_in_the_same_project_takes_a_statement_back() {
    let in_project = |name: &str, memory| NewMemory { project: Some(name.into()), ..memory };
    for later in [in_project("blog", said(NEW)), in_project("clinic", NewMemory { source: Source::Web, ..said(NEW) })] {
        let (vault, referee) = refereed(&vault(), 1.0);
        let old = vault.add(in_project("clinic", on("2026-01-05", OLD))).unwrap().id;
        vault.add(later).unwrap();
        settle(&vault).await;
        assert_eq!((successor(&vault, &old), referee.asked.load(Relaxed)), (None, 0));
    }
}

#[tokio::test]
async fn what_the_owner_restored_stays() {
    let (vault, _) = refereed(&vault(), 1.0);
    let [old, new] = [("2026-01-05", OLD), ("2026-04-05", NEW)].map(|(day, text)| vault.add(on(day, text)).unwrap().id);
    settle(&vault).await;
    vault.restore(&old).unwrap();
    vault.edit(&new, &format!("{NEW}!")).unwrap();
    settle(&vault).await;
    assert_eq!((successor(&vault, &old), successor(&vault, &new)), (None, None));
}

#[tokio::test]
async fn a_remark_is_kept_only_if_it_contradicts_a_statement() {
    let (vault, _) = refereed(&vault(), 1.0);
    vault.add(on("2026-01-05", OLD)).unwrap();
    let remarks = ["our doctor kept me waiting", "ugh, make Lindqvist our doctor"];
    remarks.iter().for_each(|remark| vault.overhear(said(remark)).unwrap());
    assert_eq!(find(&vault, "doctor"), [OLD]);
    settle(&vault).await;
    assert_eq!((find(&vault, "doctor"), vault.unweighed().unwrap()), (vec![remarks[1].into(), OLD.into()], 0));
}

#[tokio::test]
async fn forgetting_leaves_no_remark_that_repeats_it() {
    let folder = tempfile::tempdir().unwrap();
    let vault = on_disk(folder.path());
    let id = add(&vault, OLD);
    vault.overhear(said(&format!("{OLD}, as I said"))).unwrap();
    vault.forget(&id).unwrap();
    let bytes = std::fs::read(folder.path().join("vault.db")).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("Okonjo"));
}

#[tokio::test]
async fn a_checker_that_fails_holds_up_no_embedding_and_is_asked_again_later() {
    let clock = TestClock::at(NOW);
    let (vault, referee) = refereed(&Vault::open(Db::in_memory().unwrap(), clock.clone()).unwrap(), 1.0);
    referee.is_down.store(true, Relaxed);
    let old = vault.add(on("2026-01-05", OLD)).unwrap().id;
    for text in [NEW, "The ferry leaves at noon"] {
        add(&vault, text);
        settle(&vault).await;
    }
    assert_eq!((vault.unembedded().unwrap(), referee.asked.load(Relaxed)), (0, 1));
    referee.is_down.store(false, Relaxed);
    clock.advance(Duration::from_secs(180));
    settle(&vault).await;
    assert_eq!(vault.get(&old).unwrap().unwrap().doubted_by.len(), 1);
}

#[tokio::test]
async fn of_a_long_backlog_only_the_latest_cost_the_checkers_time() {
    let (vault, _) = refereed(&vault(), 1.0);
    let old = vault.add(on("2026-01-05", OLD)).unwrap().id;
    add(&vault, NEW);
    (0..500).for_each(|n| drop(vault.add(NewMemory::from(&*format!("Shell{n} lies in drawer{n}"))).unwrap()));
    settle(&vault).await;
    assert_eq!((successor(&vault, &old), vault.unweighed().unwrap()), (None, 0));
}

#[tokio::test]
async fn the_checker_retires_nothing_for_a_statement_on_another_kind_of_the_thing() {
    for (kind, retires) in [("Dental", true), ("Eye", false)] {
        let (vault, _) = refereed(&vault(), 1.0);
        let old = add(&vault, "Dental checkups are with Okonjo in the old town");
        add(&vault, &format!("{kind} checkups: we switched to Lindqvist after a long and tiresome wait"));
        settle(&vault).await;
        assert_eq!(successor(&vault, &old).is_some(), retires, "{kind}");
    }
}
