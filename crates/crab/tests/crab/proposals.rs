use std::{fs, time::Duration};

use pagu_crab::{Decision, ProposalState};
use pagu_protocol::Clock;
use pagu_testkit::{ScriptedModel, call, text};
use serde_json::{Value, json};

use crate::tank::{Tank, last_message, novel};

/// The owner asks the same three times, and each reflection makes `proposal`, citing the line that holds `cites`.
async fn asked_thrice(proposal: Value, cites: &'static str) -> Tank {
    let model = ScriptedModel::answering(move |request| {
        if request["answer_schema"].is_null() {
            let work = call("ls", json!({})).and_call("write_file", json!({"path": "tide.md", "content": "low"}));
            return if request["messages"][1].is_null() { work } else { text("Low water at six. [importance: 10]") };
        }
        let shown = last_message(request);
        let line = shown.lines().find(|line| line.contains(cites)).and_then(|line| line.split('.').next());
        let mut proposal = proposal.clone();
        proposal["sources"] = json!([line.and_then(|number| number.parse::<u32>().ok()).unwrap_or(1)]);
        text(&json!({"insights": [{"text": novel(1)}], "proposal": proposal}).to_string())
    });
    let tank = Tank::new(model, &[("PAGU_PACE", "off"), ("PAGU_PLAN_EVERY", "100")]);
    ask_thrice(&tank).await;
    tank
}

async fn ask_thrice(tank: &Tank) {
    for _ in 0..3 {
        tank.say("What are the tides doing today?");
        tank.live_until(tank.clock.now() + Duration::from_secs(3600)).await;
    }
}

fn routine(schedule: &str) -> Value {
    json!({"kind": "routine", "title": "Daily tides", "schedule": schedule, "text": "Tell the tides."})
}

#[tokio::test]
async fn what_the_owner_keeps_asking_becomes_a_routine_only_when_accepted() {
    let tank = asked_thrice(routine("0 7 * * *"), "said this 3 times").await;
    let proposal = tank.crab.proposals().list().unwrap().remove(0);
    assert_eq!((proposal.id.as_str(), proposal.evidence.len()), ("PROP-001", 3));
    assert!(tank.field("said", "text").last().unwrap().to_string().contains("PROP-001"));
    assert!(tank.crab.jobs().list().unwrap().is_empty());

    for _ in 0..2 {
        tank.crab.proposals().decide("prop-1", Decision::Accept).unwrap();
    }
    assert_eq!(tank.crab.jobs().list().unwrap().len(), 1);
    tank.live_until(tank.clock.now() + Duration::from_secs(5 * 3600)).await;
    assert!(tank.told().iter().any(|told| told.contains("Tell the tides.")));
    assert!(tank.crab.proposals().decide("1", Decision::Dismiss).is_err());
}

#[tokio::test]
async fn accepted_orders_are_added_and_reach_the_prompt() {
    let tank =
        asked_thrice(json!({"kind": "orders", "title": "Tides first", "text": "Give the tides first."}), "said this")
            .await;
    let path = tank.crab.folder().join("OPERATOR.md");
    fs::write(&path, "Be brief.").unwrap();
    tank.crab.proposals().decide("PROP-001", Decision::Accept).unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), "Be brief.\n\nGive the tides first.\n");
    tank.say("Hello.");
    tank.step().await;
    assert!(tank.model.requests().last().unwrap()["system"].to_string().contains("Give the tides first."));
}

#[tokio::test]
async fn a_skill_comes_only_from_clean_runs() {
    let skill = json!({"kind": "skill", "title": "Tide note: quick", "text": "List the box, then write tide.md."});
    assert!(asked_thrice(skill.clone(), "said this").await.crab.proposals().list().unwrap().is_empty());
    let tank = asked_thrice(skill, "same steps").await;
    assert!(
        tank.crab.proposals().decide("1", Decision::Accept).unwrap().evidence[0]
            .contains("ran ls, write_file with no failure")
    );
    let file = fs::read_to_string(tank.home.path().join("skills/tide-note-quick-1/SKILL.md")).unwrap();
    assert!(file.starts_with("---\nname: tide-note-quick-1\ndescription: \"Tide note: quick\"\n---"), "{file}");
}

#[tokio::test]
async fn nothing_is_proposed_without_evidence_or_a_sound_change() {
    let unknown = json!({"kind": "budget", "title": "More money", "text": "usd_per_day = 100"});
    for (proposal, cites) in
        [(routine("0 7 * * *"), "no such line"), (routine("* * * * *"), "said this"), (unknown, "said this")]
    {
        let tank = asked_thrice(proposal, cites).await;
        assert_eq!((tank.crab.proposals().list().unwrap().len(), tank.events("reflection").len()), (0, 1));
    }
}

#[tokio::test]
async fn a_deferred_proposal_returns_in_a_week_and_a_dismissed_one_never() {
    let tank = asked_thrice(routine("0 7 * * *"), "same steps").await;
    let state = || tank.crab.proposals().list().unwrap().iter().map(|proposal| proposal.state).collect::<Vec<_>>();
    tank.crab.proposals().decide("1", Decision::Defer).unwrap();
    for (days, expected) in [(6, ProposalState::Deferred), (2, ProposalState::Proposed)] {
        tank.live_until(tank.clock.now() + Duration::from_secs(days * 24 * 3600)).await;
        assert_eq!(state(), [expected]);
    }
    tank.crab.proposals().decide("1", Decision::Dismiss).unwrap();
    ask_thrice(&tank).await;
    assert_eq!(state(), [ProposalState::Dismissed]);
}
