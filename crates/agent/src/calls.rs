//! Running the calls of one reply.

use std::time::Instant;

use futures_util::future::join_all;
use pagu_protocol::{ToolCall, Usage};
use pagu_runtime::Scope;
use pagu_tools::{Output, Role, Toolbox};

use crate::{Agent, AgentEvent, Conversation, RecordError, Recorder, conversation::INTERRUPTED};

const MAX_CALLS_AT_ONCE: usize = 16;

impl Agent {
    /// Runs the open calls. Neighbouring reads run together; anything else runs alone and in its turn.
    pub(crate) async fn act(
        &self,
        conversation: &mut Conversation,
        recorder: &dyn Recorder,
    ) -> Result<(), RecordError> {
        let open = conversation.open_calls().cloned();
        let (interrupted, fresh): (Vec<_>, Vec<_>) =
            open.partition(|call| conversation.state.started.contains(&call.id));
        for call in &interrupted {
            finish(call, Role::Work, Output::error(INTERRUPTED), conversation, recorder)?;
        }
        let (tools, mut scope) = (self.tools.with_state(conversation.state.tools.clone()), self.scope.clone());
        if self.hears_owner && !fresh.is_empty() {
            scope = conversation.users_words().fold(scope, Scope::told);
        }
        let together = |a: &ToolCall, b: &ToolCall| tools.read_only(a) && tools.read_only(b);
        for batch in fresh.chunk_by(together).flat_map(|calls| calls.chunks(MAX_CALLS_AT_ONCE)) {
            let mut judged = Vec::new();
            for call in batch.iter().map(|call| tools.resolve(call)) {
                let permit = self.scope_for(&scope, &call).await;
                conversation.state.started.push(call.id.clone());
                recorder.record(&AgentEvent::ToolCall(&call, self.role(&call.name)), conversation)?;
                judged.push((call, permit));
            }
            let runs = judged.iter().map(|(call, permit)| self.perform(call, permit, &tools, conversation, recorder));
            for ((call, (resolved, _)), performed) in batch.iter().zip(&judged).zip(join_all(runs).await) {
                let (output, usage) = performed?;
                conversation.state.usage += usage;
                conversation.state.tools = tools.state();
                finish(call, self.role(&resolved.name), output, conversation, recorder)?;
            }
            if conversation.waiting().is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Runs one call outside any conversation, under the same permissions and hooks as in one.
    pub async fn call_tool(&self, name: &str, arguments: serde_json::Value) -> Output {
        let call = self.tools.resolve(&ToolCall { id: "call".into(), name: name.into(), arguments });
        let permit = self.scope_for(&self.scope, &call).await;
        match self.perform(&call, &permit, &self.tools, &Conversation::default(), &()).await {
            Ok((output, _)) => output,
            Err(error) => Output::error(error.to_string()),
        }
    }

    async fn perform(
        &self,
        call: &ToolCall,
        permit: &Result<Scope, String>,
        tools: &Toolbox,
        conversation: &Conversation,
        recorder: &dyn Recorder,
    ) -> Result<(Output, Usage), RecordError> {
        let scope = match permit {
            Ok(scope) => scope,
            Err(reason) => {
                recorder.record(&AgentEvent::Skipped { call, reason }, conversation)?;
                return Ok((Output::error(format!("not run: {reason}")), Usage::default()));
            }
        };
        let began = Instant::now();
        let (mut output, usage) = if self.delegates(&call.name) {
            self.delegate(scope, call, tools, conversation, recorder).await?
        } else {
            (tools.call(scope, &call.name, call.arguments.clone()).await, Usage::default())
        };
        if !output.waiting {
            self.control.after_tool.iter().for_each(|hook| hook(call, &mut output));
            recorder.record(&AgentEvent::Ran { call, output: &output, took: began.elapsed() }, conversation)?;
        }
        Ok((output, usage))
    }
}

fn finish(
    call: &ToolCall,
    role: Role,
    output: Output,
    conversation: &mut Conversation,
    recorder: &dyn Recorder,
) -> Result<(), RecordError> {
    if output.waiting {
        conversation.state.waiting.push(call.id.clone());
        return recorder.record(&AgentEvent::Waiting(call), conversation);
    }
    let result = conversation.add_result(call, role, output);
    recorder.record(&AgentEvent::ToolResult(&result), conversation)
}
