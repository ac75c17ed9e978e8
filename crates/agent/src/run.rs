//! A run: rounds until the conversation ends.

use std::{borrow::Cow, future::pending};

use pagu_llm::ModelError;
use pagu_protocol::{Usage, text::one_line};
use pagu_runtime::{Kind, NewTask, Task, drive};
use pagu_tools::Output;
use serde::Serialize;

use crate::{
    Agent, AgentError, AgentEvent, CallRecord, Conversation, RecordError, Recorder, Round, Score, Status, Turn,
    runs::new_run_id, trajectory::Tally,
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
    /// Why the answer should be doubted: the last call before it failed. Or that it could not be stored.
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
        let last = tool_calls.iter().rfind(|call| call.role != pagu_tools::Role::Notes);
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
        let agent = match self.for_this_run() {
            Ok(agent) => agent,
            Err(error) => return Outcome::new(Status::Error, error.to_string(), Vec::new(), conversation),
        };
        let mut run =
            Run { agent: &agent, conversation, recorder, tally: Tally::new(self.excerpts), turns: Vec::new() };
        let ending = match run.record(&AgentEvent::Started) {
            Ok(()) => {
                drive(&mut run, cancelled).await.unwrap_or(Ok((Status::Cancelled, "the run was cancelled".into())))
            }
            Err(error) => Err(error.into()),
        };
        run.conversation.state.usage += *run.tally.delegated();
        let last_turn = run.end_turn().map_err(AgentError::from);
        let (status, result) = last_turn.and(ending).unwrap_or_else(|error| match error {
            AgentError::Model(ModelError::Budget { .. }) => (Status::Budget, error.to_string()),
            _ => (Status::Error, error.to_string()),
        });
        let mut outcome = Outcome::new(status, result, std::mem::take(&mut run.turns), run.conversation);
        if let Err(error) = run.finish(&outcome) {
            outcome.warning = Some(format!("the end of the run is not stored: {error}"));
            tracing::warn!("cannot record the end of the run: {error}");
        }
        outcome
    }

    fn for_this_run(&self) -> std::io::Result<Cow<'_, Self>> {
        if !self.starts_tasks {
            return Ok(Cow::Borrowed(self));
        }
        let task = NewTask { id: &new_run_id(), kind: Kind::Library, origin: self.scope.origin() };
        Ok(Cow::Owned(Self { scope: self.scope.start_another(task)?, ..self.clone() }))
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
    agent: &'a Agent,
    conversation: &'a mut Conversation,
    recorder: &'a dyn Recorder,
    tally: Tally,
    turns: Vec<Turn>,
}

impl Task for Run<'_> {
    type End = Result<(Status, String), AgentError>;

    async fn step(&mut self) -> Option<Self::End> {
        self.round().await.transpose()
    }
}

impl Run<'_> {
    async fn round(&mut self) -> Result<Option<(Status, String)>, AgentError> {
        let round = self.agent.round(self.conversation, &(&self.tally, self.recorder)).await;
        let models = self.agent.scope.models();
        for notice in models.take_notices().into_iter().chain(models.take_alerts(None).unwrap_or_default()) {
            self.record(&AgentEvent::Warning(&notice))?;
        }
        self.end_turn()?;
        Ok(match round? {
            Round::Continue => None,
            Round::Waiting => {
                let result = self.conversation.resolve(Output::error("nobody can answer here. Go on without."));
                result.iter().try_for_each(|result| self.record(&AgentEvent::ToolResult(result)))?;
                None
            }
            Round::Done(answer) => Some((Status::Done, answer)),
            Round::Stopped(status) => Some((status, self.agent.why_stopped(status))),
        })
    }

    fn record(&self, event: &AgentEvent) -> Result<(), RecordError> {
        self.recorder.record(event, self.conversation)
    }

    fn end_turn(&mut self) -> Result<(), RecordError> {
        let Some(turn) = self.tally.turn().take() else { return Ok(()) };
        let turn = self.turns.push_mut(Turn { at: self.agent.scope.runtime().clock.now(), ..turn });
        self.recorder.record(&AgentEvent::Turn(turn), self.conversation)
    }

    fn finish(&self, outcome: &Outcome) -> Result<(), RecordError> {
        let Agent { scope, starts_tasks, .. } = self.agent;
        if *starts_tasks {
            scope.runtime().tasks.end(scope.task(), outcome.status.name())?;
        }
        self.record(&AgentEvent::Finished(outcome))
    }
}
