use pagu_agent::{CallRecord, Quality::*, Score, Status::*, Turn};
use pagu_tools::Role;

/// Spaces part turns and commas their calls; `+` worked, `-` failed, and `T` is a turn of text.
fn turns(notation: &str) -> Vec<Turn> {
    let call = |call: &str| {
        let role = match &call[..call.len() - 1] {
            "execute" => Role::Command,
            "think" | "write_todos" | "update_todo" => Role::Notes,
            _ => Role::Work,
        };
        CallRecord { role, ok: call.ends_with('+'), ..Default::default() }
    };
    let turn =
        |turn: &str| Turn { calls: turn.split(',').filter(|call| *call != "T").map(call).collect(), ..Turn::default() };
    notation.split_whitespace().map(turn).collect()
}

#[test]
fn runs_are_scored_by_what_their_calls_did() {
    let cases: [(_, _, &[i32], f64, f64, _, _); _] = [
        ("", Done, &[], 1.0, 0.0, 0, Failed),
        ("T", Done, &[0], 1.0, 0.0, 3, Clean),
        ("ls+ execute+ T", Done, &[1, 1, 0], 1.0, 2.0 / 3.0, 3, Clean),
        ("ls- ls+ ls+ ls+ ls+ T", Done, &[-1, 1, 1, 1, 1, 0], 0.8, 0.5, 2, Clean),
        ("ls- ls+ ls+ ls+ T", Done, &[-1, 1, 1, 1, 0], 0.75, 0.4, 1, Clean),
        ("ls- ls- ls+ ls+ T", Done, &[-1, -1, 1, 1, 0], 0.5, 0.0, 1, Clean),
        ("ls- ls- ls+ T", Done, &[-1, -1, 1, 0], 1.0 / 3.0, -0.25, 1, Noisy),
        ("execute+,ls- T", Done, &[1, 0], 0.5, 0.5, 3, Clean),
        ("execute-,ls+ T", Done, &[-1, 0], 0.5, -0.5, 1, Noisy),
        ("ls+,grep- think- T", Done, &[0, 0, 0], 1.0 / 3.0, 0.0, 3, Clean),
        // Keeping a to-do list is not work, so it is not scored.
        ("write_todos+ update_todo- T", Done, &[0, 0, 0], 0.5, 0.0, 3, Clean),
        ("ls+", Error, &[1], 1.0, 1.0, -1, Failed),
    ];
    for (notation, status, turn_scores, rate, mean, run_score, quality) in cases {
        let score = Score::of(&turns(notation), status);
        assert_eq!(
            (&score.turn_scores[..], score.run_score, score.quality),
            (turn_scores, run_score, quality),
            "{notation}"
        );
        assert_eq!((score.tool_success_rate, score.aggregate_score), (rate, mean), "{notation}");
    }
}

#[test]
fn no_stopped_run_scores_as_done() {
    for status in [MaxRounds, Loop, Budget, Cancelled] {
        let score = Score::of(&turns("ls+ ls+"), status);
        assert_eq!((score.run_score, score.quality), (-1, Failed));
    }
}
