//! What a scripted model says, and a model in the test's own process that says it.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use pagu_llm::{Model, ModelError, ModelInfo, OnText, Reply, Request};
use pagu_protocol::{Assistant, Message, ToolCall, Usage};
use serde_json::Value;

/// One scripted reply.
#[derive(Clone, Debug)]
pub enum Say {
    Reply(Reply),
    Fail(ModelError),
    /// Exactly this HTTP response. Only a [`crate::ChatServer`] can say it.
    Http {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: String,
    },
}

pub fn text(text: &str) -> Say {
    let usage = Usage { input_tokens: 100, output_tokens: 10, ..Usage::default() };
    Say::Reply(Reply { message: Assistant { text: text.into(), ..Assistant::default() }, cut_off: false, usage })
}

pub fn call(name: &str, arguments: Value) -> Say {
    text("").and_call(name, arguments)
}

impl Say {
    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let id = format!("k{}", CALLS.fetch_add(1, Ordering::Relaxed));
        self.edit(|reply| reply.message.calls.push(ToolCall { id, name: name.into(), arguments }))
    }

    pub fn cut_off(self) -> Self {
        self.edit(|reply| reply.cut_off = true)
    }

    /// With two zeros the reply carries no usage.
    pub fn using(self, input_tokens: u64, output_tokens: u64) -> Self {
        self.edit(|reply| reply.usage = Usage { input_tokens, output_tokens, ..Usage::default() })
    }

    fn edit(mut self, edit: impl FnOnce(&mut Reply)) -> Self {
        let Self::Reply(reply) = &mut self else { panic!("only a reply can be edited") };
        edit(reply);
        self
    }
}

/// Answers each request, given as JSON, and keeps them all.
pub(crate) struct Script {
    answer: Mutex<Answer>,
    pub requests: Mutex<Vec<Value>>,
}

type Answer = Box<dyn FnMut(&Value) -> Say + Send>;

impl Script {
    pub fn new(answer: impl FnMut(&Value) -> Say + Send + 'static) -> Self {
        Self { answer: Mutex::new(Box::new(answer)), requests: Mutex::default() }
    }

    pub fn answer(&self, request: Value) -> Say {
        self.requests.lock().unwrap().push(request.clone());
        self.answer.lock().unwrap()(&request)
    }
}

pub(crate) fn in_order(replies: impl IntoIterator<Item = Say>) -> impl FnMut(&Value) -> Say + Send + 'static {
    let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
    move |_| replies.next().unwrap_or(Say::Fail(ModelError::Refused("the script has no more replies".into())))
}

/// The id of the first call or result that lacks its partner, given each turn's calls and the call it answers.
pub(crate) fn first_unpaired<'a>(turns: impl Iterator<Item = (Vec<&'a str>, Option<&'a str>)>) -> Option<&'a str> {
    let mut open = Vec::new();
    for (calls, answers) in turns {
        match answers {
            Some(id) if open.contains(&id) => open.retain(|call| *call != id),
            Some(id) => return Some(id),
            None if open.is_empty() => open = calls,
            None => break,
        }
    }
    open.first().copied()
}

/// The id of the first call or result in `messages` that lacks its partner.
pub fn unpaired(messages: &[Message]) -> Option<&str> {
    first_unpaired(messages.iter().map(|message| match message {
        Message::Assistant(turn) => (turn.calls.iter().map(|call| call.id.as_str()).collect(), None),
        Message::Tool(result) => (Vec::new(), Some(result.call_id.as_str())),
        Message::User { .. } => (Vec::new(), None),
    }))
}

/// A model that follows a script, with no socket in between. Its requests are [`Request`]s as JSON.
pub struct ScriptedModel {
    pub info: Mutex<ModelInfo>,
    script: Script,
}

impl ScriptedModel {
    pub fn new(replies: impl IntoIterator<Item = Say>) -> Arc<Self> {
        Self::answering(in_order(replies))
    }

    pub fn answering(answer: impl FnMut(&Value) -> Say + Send + 'static) -> Arc<Self> {
        Arc::new(Self { info: Mutex::new(ModelInfo::new("test", "scripted", 128_000)), script: Script::new(answer) })
    }

    pub fn requests(&self) -> Vec<Value> {
        self.script.requests.lock().unwrap().clone()
    }
}

#[async_trait::async_trait]
impl Model for ScriptedModel {
    fn info(&self) -> ModelInfo {
        self.info.lock().unwrap().clone()
    }

    async fn complete(&self, request: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        assert_eq!(unpaired(request.messages), None, "a call and its result were parted");
        match self.script.answer(serde_json::to_value(request).unwrap()) {
            Say::Reply(reply) => {
                reply.message.text.split_inclusive(' ').for_each(on_text);
                Ok(reply)
            }
            Say::Fail(error) => Err(error),
            Say::Http { .. } => panic!("only a server can send an HTTP response"),
        }
    }
}
