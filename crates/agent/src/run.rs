//! A run: rounds until the conversation ends.

use std::{future::pending, sync::Arc};

use pagu_llm::ModelError;
use pagu_protocol::{Clock, Usage, text::one_line};
use pagu_tools::Output;
use serde::Serialize;

use crate::{
    Agent, AgentError, AgentEvent, CallRecord, Conversation, RecordError, Recorder, Round, Score, Status, Turn,
    guards::is_bookkeeping, trajectory::Tally,
};

/// How a run ended, by the runtime's own record.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    pub status: Status,
    /// The model's answer when the status is `Done`; otherwise why the run stopped.
    pub result: String,
    pub tool_calls: Vec<CallRecord>,
    pub usage: Usage,
    pub rounds: u32,
    /// Why the answer should be doubted: the last call before it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip)]
    pub turns: Vec<Turn>,
}

impl Outcome {
    pub fn score(&self) -> Score {
        Score::of(&self.turns, self.status)
    }

    pub(crate) fn new(status: Status, result: String, turns: Vec<Turn>, conversation: &Conversation) -> Self {
        let tool_calls: Vec<_> = turns.iter().flat_map(|turn| turn.calls.clone()).collect();
        let last = tool_calls.iter().rfind(|call| !is_bookkeeping(&call.name));
        let warning = (last.filter(|call| !call.ok && status == Status::Done))
            .map(|call| format!("the last tool call failed ({}: {})", call.name, one_line(&call.output, 600)));
        Self { status, result, tool_calls, usage: conversation.usage(), rounds: conversation.rounds(), warning, turns }
    }
}

impl Agent {
    /// Runs one task in a fresh conversation. Dropping the future cancels it.
    pub async fn run(&self, task: impl Into<String>) -> Outcome {
        self.resume(&mut Conversation::new(task), &(), pending()).await
    }

    /// Runs a conversation until it ends or `cancelled` completes, with a fresh count of rounds and usage.
    pub async fn resume(
        &self,
        conversation: &mut Conversation,
        recorder: &dyn Recorder,
        cancelled: impl Future<Output = ()>,
    ) -> Outcome {
        conversation.begin_run();
        let mut run = Run { clock: self.models.clock(), recorder, tally: Tally::new(self.excerpts), turns: Vec::new() };
        let ending = tokio::select! {
            biased;
            () = cancelled => Ok((Status::Cancelled, "the run was cancelled".into())),
            ending = self.rounds(conversation, &mut run) => ending,
        };
        conversation.state.usage += *run.tally.delegated();
        let last_turn = run.end_turn(conversation).map_err(AgentError::from);
        let (status, result) = last_turn.and(ending).unwrap_or_else(|error| match error {
            AgentError::Model(ModelError::Budget { .. }) => (Status::Budget, error.to_string()),
            _ => (Status::Error, error.to_string()),
        });
        let outcome = Outcome::new(status, result, run.turns, conversation);
        if let Err(error) = recorder.record(&AgentEvent::Finished(&outcome), conversation) {
            tracing::warn!("cannot record the end of the run: {error}");
        }
        outcome
    }

    async fn rounds(&self, conversation: &mut Conversation, run: &mut Run<'_>) -> Result<(Status, String), AgentError> {
        run.recorder.record(&AgentEvent::Started, conversation)?;
        loop {
            let round = self.round(conversation, &(&run.tally, run.recorder)).await;
            let alerts = self.models.take_alerts(None).unwrap_or_default();
            for notice in self.models.take_notices().into_iter().chain(alerts) {
                run.recorder.record(&AgentEvent::Warning(&notice), conversation)?;
            }
            run.end_turn(conversation)?;
            match round? {
                // A model and tools that never wait must not keep a cancellation from being seen.
                Round::Continue => tokio::task::yield_now().await,
                Round::Waiting => {
                    if let Some(result) = conversation.resolve(Output::error("nobody can answer here. Go on without."))
                    {
                        run.recorder.record(&AgentEvent::ToolResult(&result), conversation)?;
                    }
                }
                Round::Done(answer) => return Ok((Status::Done, answer)),
                Round::Stopped(status) => return Ok((status, self.why_stopped(status))),
            }
        }
    }

    /// Explains a [`Round::Stopped`].
    pub fn why_stopped(&self, status: Status) -> String {
        match status {
            Status::MaxRounds => format!("stopped unfinished at the limit of {} rounds", self.max_rounds),
            Status::Loop => "stopped for repetition: the model kept repeating calls that brought nothing new".into(),
            _ => "stopped because the model's replies kept being cut off. Raise `max_output_tokens`".into(),
        }
    }
}

struct Run<'a> {
    clock: Arc<dyn Clock>,
    recorder: &'a dyn Recorder,
    tally: Tally,
    turns: Vec<Turn>,
}

impl Run<'_> {
    fn end_turn(&mut self, conversation: &Conversation) -> Result<(), RecordError> {
        let Some(turn) = self.tally.turn().take() else { return Ok(()) };
        let turn = self.turns.push_mut(Turn { at: self.clock.now(), ..turn });
        self.recorder.record(&AgentEvent::Turn(turn), conversation)
    }
}
