//! What a client of OpenAI's protocol sends.

use pagu_protocol::{Image, Message};
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    one_off::OneOff,
    refusal::{Refusal, Result},
};

/// Hints on sampling that are not named here, such as `top_p` and `seed`, are accepted and have no effect.
#[derive(Deserialize, ToSchema)]
pub(super) struct ChatRequest {
    /// `pagu`, `research` or `crab/ID`.
    pub model: String,
    messages: Vec<ChatMessage>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    temperature: Option<f32>,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    /// The answer ends before the first of these.
    stop: Option<Stop>,
    /// For `pagu` alone.
    response_format: Option<ResponseFormat>,
    /// Only 1.
    n: Option<u32>,
    /// Refused.
    logprobs: Option<bool>,
    /// Refused: pagu calls its own tools.
    #[serde(alias = "functions")]
    tools: Option<Vec<Value>>,
    tool_choice: Option<Value>,
}

#[derive(Deserialize, ToSchema)]
pub(super) struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
enum Stop {
    One(String),
    Any(Vec<String>),
}

#[derive(Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseFormat {
    Text,
    JsonObject,
    JsonSchema { json_schema: Value },
}

#[derive(Deserialize, ToSchema)]
struct ChatMessage {
    /// `system`, `developer`, `user` or `assistant`.
    role: String,
    content: Option<Content>,
}

#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<ContentPart>),
}

#[derive(Deserialize, ToSchema)]
struct ContentPart {
    /// `text` or `image_url`.
    r#type: String,
    text: Option<String>,
    image_url: Option<ImageUrl>,
}

#[derive(Deserialize, ToSchema)]
struct ImageUrl {
    /// `data:image/png;base64,…`
    url: String,
}

impl ChatMessage {
    fn read(&self) -> Result<(String, Vec<Image>)> {
        let parts = match &self.content {
            None => return Ok(Default::default()),
            Some(Content::Text(text)) => return Ok((text.clone(), Vec::new())),
            Some(Content::Parts(parts)) => parts,
        };
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for part in parts {
            let image =
                part.image_url.as_ref().and_then(|image| image.url.strip_prefix("data:")?.split_once(";base64,"));
            match (part.r#type.as_str(), &part.text, image) {
                ("text", Some(text), _) => texts.push(text.as_str()),
                ("image_url", _, Some((kind, base64))) => {
                    images.push(Image { media_type: kind.into(), base64: base64.into() })
                }
                _ => {
                    return Err(Refusal::invalid(
                        "a part of a message is `text`, or an `image_url` with a `data:` address",
                    ));
                }
            }
        }
        Ok((texts.join("\n\n"), images))
    }
}

impl ChatRequest {
    pub fn task(&self) -> Result<OneOff> {
        let has_tools = self.tools.as_ref().is_some_and(|tools| !tools.is_empty());
        if has_tools && self.tool_choice.as_ref().is_none_or(|choice| choice != "none") {
            return Err(Refusal::invalid(
                "pagu calls its own tools. Leave out `tools`, and give it yours as an MCP server",
            ));
        } else if self.n.is_some_and(|count| count != 1) || self.logprobs == Some(true) {
            return Err(Refusal::invalid("pagu gives one answer, with no probabilities. Leave out `n` and `logprobs`"));
        }
        let max_output_tokens = self.max_completion_tokens.or(self.max_tokens);
        let mut task = OneOff { max_output_tokens, temperature: self.temperature, ..OneOff::default() };
        for message in &self.messages {
            match (message.role.as_str(), message.read()?) {
                ("system" | "developer", (text, _)) => task.context.push(text),
                ("user", (text, images)) => task.messages.push(Message::User { text, images }),
                ("assistant", (text, _)) => task.messages.extend((!text.is_empty()).then(|| Message::assistant(text))),
                _ => {
                    return Err(Refusal::invalid("a message's `role` is `system`, `developer`, `user` or `assistant`"));
                }
            }
        }
        let Some(Message::User { text, images }) = task.messages.last() else {
            return Err(Refusal::invalid("`messages` must end with one whose `role` is `user`"));
        };
        if text.trim().is_empty() && images.is_empty() {
            return Err(Refusal::invalid("the last message is empty. Write something in it"));
        } else if self.model != "pagu" && (self.wants_json() || !images.is_empty()) {
            return Err(Refusal::invalid("only the model `pagu` takes pictures and `response_format`"));
        }
        task.context.extend(match &self.response_format {
            Some(ResponseFormat::JsonSchema { json_schema }) => {
                Some(format!("Your last message must be only JSON that follows this schema: {}", json_schema["schema"]))
            }
            Some(ResponseFormat::JsonObject) => Some("Your last message must be only a JSON object.".into()),
            _ => None,
        });
        Ok(task)
    }

    pub fn wants_json(&self) -> bool {
        !matches!(self.response_format, None | Some(ResponseFormat::Text))
    }

    fn stops(&self) -> &[String] {
        match &self.stop {
            Some(Stop::One(stop)) => std::slice::from_ref(stop),
            Some(Stop::Any(stops)) => stops,
            None => &[],
        }
    }

    /// Whether the answer can be passed on before it is whole.
    pub fn takes_pieces(&self) -> bool {
        self.stream == Some(true) && !self.wants_json() && self.stops().is_empty()
    }

    /// The answer as `stop` and `response_format` want it.
    pub fn trimmed(&self, mut answer: String) -> Result<String> {
        if self.wants_json() {
            // Models like to put JSON in a code block, or a sentence before it.
            let json = answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end));
            let json = json.filter(|json| serde_json::from_str::<Value>(json).is_ok()).map(Into::into);
            return json.ok_or_else(|| Refusal::internal("the model did not answer with JSON. Try a more capable one"));
        }
        let end = self.stops().iter().filter(|stop| !stop.is_empty()).filter_map(|stop| answer.find(stop)).min();
        answer.truncate(end.unwrap_or(answer.len()));
        Ok(answer)
    }
}
