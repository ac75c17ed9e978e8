//! Trajectories as JSON Lines, in the layout that ClawAgents writes, for tools that already read it.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use pagu_protocol::text::clip;
use serde_json::{Value, json};

use super::Run;
use crate::CallRecord;

pub fn file(folder: &Path, run: &str) -> PathBuf {
    folder.join(format!("{run}.jsonl"))
}

pub fn write(folder: &Path, run: &Run) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let file = file(folder, &run.id);
    let mut cumulative_score = 0;
    let turns = run.turns.iter().enumerate().map(|(index, turn)| {
        cumulative_score += turn.score();
        let line = json!({
            "run_id": run.id, "turn_index": index, "timestamp": seconds(turn.at), "response_text": turn.text,
            "model": run.model, "tokens_used": turn.usage.tokens(),
            "tool_calls": turn.calls.iter().map(call).collect::<Vec<_>>(),
            "score": turn.score(), "cumulative_score": cumulative_score, "metadata": {},
        });
        format!("{line}\n")
    });
    fs::write(&file, turns.collect::<String>())?;

    let score = &run.score;
    let summary = json!({
        "run_id": run.id, "task": clip(&run.task, 200), "model": run.model, "total_turns": run.turns.len(),
        "total_tool_calls": run.turns.iter().map(|turn| turn.calls.len()).sum::<usize>(),
        "tool_success_rate": score.tool_success_rate, "turn_scores": score.turn_scores,
        "outcome": if run.status == "max_rounds" { "max_iterations" } else { &run.status },
        "aggregate_score": score.aggregate_score, "run_score": score.run_score, "quality": score.quality,
        "mid_run_failures": score.mid_run_failures,
        "duration_s": run.ended.unwrap_or(run.started).duration_since(run.started).as_secs_f64(),
        "tokens_total": run.usage.tokens(), "trajectory_file": file.to_string_lossy(),
    });
    // One write, so that the lines of runs that end together do not mix.
    let mut all = fs::OpenOptions::new().create(true).append(true).open(folder.join("runs.jsonl"))?;
    all.write_all(format!("{summary}\n").as_bytes())
}

fn call(call: &CallRecord) -> Value {
    json!({
        "tool_name": call.name, "args": call.arguments, "success": call.ok, "output_preview": call.output,
        "error": (!call.ok).then_some(&call.output), "duration_ms": call.duration_ms,
    })
}

fn seconds(instant: Timestamp) -> f64 {
    instant.as_duration().as_secs_f64()
}
