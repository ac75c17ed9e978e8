//! Webhooks: events that a crab posts to an address, and posts that wake it.

mod incoming;
mod outgoing;
mod signature;

pub use incoming::Post;
use jiff::Timestamp;
pub(crate) use outgoing::run;
use pagu_crab::{Error, Result};
use pagu_protocol::{Event, text::one_line};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::connections::{Connections, Record};

const MOST_WEBHOOKS: usize = 50;
const MOST_EVENTS: usize = 50;
const MOST_TEXT_BYTES: usize = 4_000;

/// With `url`, an outgoing webhook. Without, an incoming one.
#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub name: String,
    pub url: Option<String>,
    /// What to post: event types, `tool`, `tool:NAME`, `job`, `job:ID` or `*`. By default `tool` and `job`.
    #[serde(default)]
    pub events: Vec<String>,
    /// What the crab is to do with an incoming post.
    pub prompt: Option<String>,
    /// `whsec_` and 24 to 64 bytes in base64, or for an incoming webhook any 16 characters or more. By default a new one.
    pub secret: Option<String>,
    /// It does nothing until it is resumed.
    #[serde(default)]
    pub paused: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Webhook {
    name: String,
    pub url: Option<String>,
    events: Vec<String>,
    prompt: Option<String>,
    secret: String,
    added: Timestamp,
    /// The journal has been dealt with up to this `seq`.
    cursor: u64,
    delivered: u64,
    failed: u64,
    problem: Option<String>,
    stopped: bool,
}

impl Record for Webhook {
    const KIND: &str = "webhook";
}

impl Webhook {
    /// `job_tool` is the tool that a job which has just ended calls.
    fn wants(&self, event: &Event, kind: &str, job_tool: Option<&str>) -> bool {
        self.events.iter().any(|wanted| match (wanted.split_once(':'), event) {
            (Some(("tool", tool)), Event::ToolResult { name, .. }) => tool == name,
            (Some(("job" | "cron", id)), Event::JobEnd { job, .. }) => [job.as_deref(), job_tool].contains(&Some(id)),
            (None, Event::ToolResult { .. }) if wanted == "tool" => true,
            (None, Event::JobEnd { .. }) if wanted == "job" => true,
            _ => wanted == "*" || wanted == kind,
        })
    }

    fn shown(&self, crab: &str) -> Value {
        let Self { name, url, events, prompt, delivered, failed, problem, stopped, .. } = self;
        match url {
            Some(url) => json!({
                "name": name, "url": url, "events": events,
                "delivered": delivered, "failed": failed, "problem": problem, "stopped": stopped,
            }),
            None => {
                json!({"name": name, "path": format!("/hooks/{crab}/{name}"), "prompt": prompt, "problem": problem, "stopped": stopped})
            }
        }
    }
}

impl Connections {
    /// Without their secrets.
    pub fn webhooks(&self) -> Result<Vec<Value>> {
        Ok(self.all::<Webhook>()?.iter().map(|(_, webhook)| webhook.shown(&self.crab.identity().id)).collect())
    }

    /// Only this answer shows the secret. An outgoing webhook posts what happens from now on.
    pub fn add_webhook(&self, new: NewWebhook) -> Result<Value> {
        new.check().map_err(Error::Invalid)?;
        let NewWebhook { name, url, mut events, prompt, secret, paused } = new;
        let name = name.to_ascii_lowercase();
        if self.named::<Webhook>(&name).is_ok() {
            return Err(Error::Invalid(format!(
                "there is already a webhook `{name}`. Remove it, or choose another name"
            )));
        }
        if self.all::<Webhook>()?.len() >= MOST_WEBHOOKS {
            return Err(Error::Invalid(format!("a crab has at most {MOST_WEBHOOKS} webhooks. Remove one first")));
        }
        if url.is_some() && events.is_empty() {
            events = vec!["tool".into(), "job".into()];
        }
        let problem = paused.then(|| self.paused_words(&name));
        let webhook = Webhook {
            name,
            url,
            events,
            prompt,
            secret: secret.map_or_else(signature::new_secret, |secret| Ok(secret.trim().into()))?,
            added: Timestamp::now(),
            cursor: self.crab.status()?.last_seq,
            delivered: 0,
            failed: 0,
            problem,
            stopped: paused,
        };
        self.put(&webhook.name, &webhook)?;
        let mut shown = webhook.shown(&self.crab.identity().id);
        shown["secret"] = webhook.secret.into();
        Ok(shown)
    }

    /// What happens while an outgoing webhook is paused is never posted.
    pub fn pause_webhook(&self, name: &str, paused: bool) -> Result<()> {
        let (_, webhook) = self.named::<Webhook>(name)?;
        if webhook.stopped == paused {
            return Ok(());
        }
        let (cursor, problem) = (self.crab.status()?.last_seq, paused.then(|| self.paused_words(&webhook.name)));
        self.put(&webhook.name.clone(), &Webhook { stopped: paused, cursor, problem, ..webhook })
    }

    fn paused_words(&self, name: &str) -> String {
        format!("paused until `pagu webhook resume {name} --crab {}`", self.crab.identity().id)
    }

    pub fn remove_webhook(&self, name: &str) -> Result<()> {
        self.delete::<Webhook>(name)
    }
}

impl NewWebhook {
    fn check(&self) -> Result<(), String> {
        let is_plain = self.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let is_web = |url: &str| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let is_password = |secret: &str| {
            self.url.is_none() && !secret.starts_with("whsec_") && (16..=200).contains(&secret.trim().len())
        };
        let mut texts = self.url.iter().chain(&self.prompt).chain(&self.events);
        Err(match &self.url {
            _ if !is_plain || !(1..=64).contains(&self.name.len()) => {
                "a webhook's name is 1 to 64 letters, digits, dashes or underscores".into()
            }
            _ if texts.any(|text| text.len() > MOST_TEXT_BYTES) || self.events.len() > MOST_EVENTS => {
                format!(
                    "an address or a prompt is at most {MOST_TEXT_BYTES} bytes, and there are at most {MOST_EVENTS} events"
                )
            }
            _ if self.secret.as_deref().is_some_and(|secret| signature::key(secret).is_none() && !is_password(secret)) => {
                "a secret is `whsec_` and 24 to 64 bytes in base64, or for an incoming webhook any 16 to 200 characters. \
                 Leave it out to get a new one".into()
            }
            Some(url) if !is_web(url) => "a webhook's address starts with http:// or https://".into(),
            Some(_) if self.prompt.is_some() => "a prompt is for an incoming webhook, which has no address".into(),
            None if !self.events.is_empty() => "events are for an outgoing webhook, which needs an address".into(),
            _ => return self.events.iter().try_for_each(|event| check_event(event)),
        })
    }
}

fn check_event(name: &str) -> Result<(), String> {
    let is_group = matches!(name.split_once(':'), Some(("tool" | "job" | "cron", one)) if !one.is_empty());
    if is_group || ["*", "tool", "job"].contains(&name) {
        return Ok(());
    }
    // The journal's own type knows every event, so no list here can fall behind.
    let error = serde_json::from_value::<Event>(json!({"type": name})).err().map(|error| error.to_string());
    match error.as_deref().and_then(|error| error.rsplit_once("expected one of ")) {
        Some((_, known)) => Err(format!(
            "there is no event `{}`. Use `tool`, `tool:NAME`, `job`, `job:ID`, `*` or one of {known}",
            one_line(name, 64)
        )),
        None => Ok(()),
    }
}
