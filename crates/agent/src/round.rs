//! The loop.

use std::borrow::Cow;

use futures_util::future::BoxFuture;
use pagu_llm::{ModelError, Request, estimate_tokens};
use pagu_protocol::{Message, Usage};

use crate::{Agent, AgentError, AgentEvent, Conversation, Recorder, Round, Status};

impl Agent {
    /// At most one model call and its tools.
    ///
    /// In a conversation loaded after a crash, a call that had started is reported as interrupted and never run
    /// again; calls that had not started run now.
    pub fn round<'a>(
        &'a self,
        conversation: &'a mut Conversation,
        recorder: &'a dyn Recorder,
    ) -> BoxFuture<'a, Result<Round, AgentError>> {
        Box::pin(async move {
            if self.standing(conversation) == Round::Continue {
                if conversation.can_hear() {
                    self.think(conversation, recorder).await?;
                }
                self.act(conversation, recorder).await?;
            }
            Ok(self.standing(conversation))
        })
    }

    /// Asks the least that this agent can ask. If that works, a refusal was for something in the conversation.
    pub async fn sound_out(&self) -> Result<Usage, ModelError> {
        let (system, tools, messages) = (&self.system(), &self.specs(), [Message::user("Say OK.")]);
        let request = Request { tools, temperature: self.temperature, ..Request::new(system, &messages, 256) };
        Ok(self.scope.models().reply(&request, &|_| {}).await?.usage)
    }

    fn standing(&self, conversation: &Conversation) -> Round {
        let spent = (conversation.rounds() >= self.max_rounds).then_some(Status::MaxRounds);
        if conversation.waiting().is_some() {
            Round::Waiting
        } else if !conversation.can_hear() {
            Round::Continue
        } else if let Some(answer) = conversation.answer() {
            Round::Done(answer)
        } else {
            conversation.state.guards.verdict().or(spent).map_or(Round::Continue, Round::Stopped)
        }
    }

    /// One model call: for the next reply or, when the history no longer fits, for its summary.
    async fn think(&self, conversation: &mut Conversation, recorder: &dyn Recorder) -> Result<(), AgentError> {
        if let Some(advice) = conversation.state.guards.take_advice(self.rethink) {
            conversation.messages.push(Message::user(advice));
            recorder.record(&AgentEvent::Advice(advice), conversation)?;
        }
        let models = self.scope.models();
        let (system, tools, window) = (&self.system(), &self.specs(), models.info().context_window);
        let max_output_tokens = conversation.state.room.for_output(window, self.max_output_tokens);
        let empty = Request { tools, temperature: self.temperature, ..Request::new(system, &[], max_output_tokens) };
        let estimate = estimate_tokens(&Request { messages: &conversation.messages, ..empty });
        // A round that changes nothing records nothing, so one that is loaded afresh would do the same for ever.
        if conversation.state.room.is_crowded(window, estimate) && self.compact(&empty, conversation, recorder).await? {
            return Ok(());
        }

        let mut messages = Cow::Borrowed(conversation.messages());
        self.control.before_model.iter().for_each(|hook| hook(messages.to_mut()));
        let request = Request { messages: &messages, ..empty };
        recorder.record(&AgentEvent::Request(&request), conversation)?;
        // Fragments are never stored, so a recorder that fails on one has lost nothing.
        let on_text = |text: &str| drop(recorder.record(&AgentEvent::Text(text), conversation));
        match models.reply(&request, &on_text).await {
            Ok(reply) => {
                conversation.state.room.replied(estimate, reply.usage.input_tokens);
                conversation.add_reply(&reply);
                Ok(recorder.record(&AgentEvent::Reply(&reply), conversation)?)
            }
            Err(ModelError::Overflow(why)) => {
                conversation.state.room.overflowed(estimate, &why)?;
                let warning = format!("the request was too long for the model, so it will be shortened ({why})");
                Ok(recorder.record(&AgentEvent::Warning(&warning), conversation)?)
            }
            Err(error) => Err(error.into()),
        }
    }
}
