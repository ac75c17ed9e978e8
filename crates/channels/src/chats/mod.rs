//! Channels: a crab and its owner in a private chat.

mod commands;
mod discord;
mod hearing;
mod service;
mod speaking;
mod telegram;
mod text;

use jiff::{SignedDuration, Timestamp};
use pagu_config::{Hours, Secret};
use pagu_crab::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use service::Service;

use crate::connections::{Connections, Line, Record, random};

const SERVICES: [&str; 2] = ["telegram", "discord"];
const CODE_LIFE: SignedDuration = SignedDuration::from_hours(1);
/// Without the letters and digits that look alike.
const CODE_LETTERS: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
const CODE_LENGTH: usize = 6;
const MOST_GUESSES: u32 = 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Channel {
    service: String,
    token: String,
    code: Option<Code>,
    owner: Option<Person>,
    quiet: Option<Hours>,
    /// The service's id of the last message that was dealt with.
    position: Option<u64>,
    /// When the owner last wrote.
    heard: Timestamp,
    /// The journal has been passed on up to this `seq`.
    cursor: u64,
    /// What is still to be sent, in order.
    outbox: Vec<Piece>,
    snooze: Option<Snooze>,
    /// The troubles that the owner has been told of lately, and when.
    alarms: Vec<(String, Timestamp)>,
    listening_problem: Option<String>,
    sending_problem: Option<String>,
    /// Pieces that the service refused for good.
    failed: u64,
}

impl Record for Channel {
    const KIND: &str = "channel";
}

#[derive(Serialize, Deserialize)]
struct Code {
    text: String,
    until: Timestamp,
    guesses_left: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Person {
    user: String,
    name: String,
    chat: String,
}

/// One message on the service.
#[derive(Clone, Serialize, Deserialize)]
struct Piece {
    /// The same on every try, so that a service can drop a repeat.
    nonce: u64,
    content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Text(String),
    /// A path in the box.
    File(String),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Snooze {
    until: Timestamp,
    /// The journal's length once the crab was paused.
    seq: u64,
}

impl Code {
    fn new() -> Result<Self> {
        let text =
            random::<CODE_LENGTH>()?.iter().map(|byte| char::from(CODE_LETTERS[usize::from(byte % 32)])).collect();
        Ok(Self { text, until: Timestamp::now() + CODE_LIFE, guesses_left: MOST_GUESSES })
    }
}

impl Channel {
    fn open_code(&self) -> Option<&str> {
        self.code.as_ref().filter(|code| code.guesses_left > 0 && Timestamp::now() < code.until).map(|code| &*code.text)
    }

    fn queue(&mut self, contents: impl IntoIterator<Item = Content>) {
        self.outbox.extend(contents.into_iter().map(|content| Piece { nonce: fastrand::u64(..), content }));
    }

    fn shown(&self) -> Value {
        json!({
            "service": self.service,
            "owner": self.owner.as_ref().map(|owner| &owner.name),
            "code": self.open_code(),
            "quiet": self.quiet,
            "problem": self.listening_problem.as_ref().or(self.sending_problem.as_ref()),
            "failed": self.failed,
        })
    }
}

impl Connections {
    /// Without their tokens.
    pub fn channels(&self) -> Result<Vec<Value>> {
        Ok(self.all::<Channel>()?.iter().map(|(_, channel)| channel.shown()).collect())
    }

    /// Connects a bot. A new token of the same bot keeps the owner and whatever waits to be sent.
    pub fn add_channel(&self, service: &str, token: &Secret) -> Result<Value> {
        let (service, token) = (service.to_ascii_lowercase(), token.expose().trim());
        if !SERVICES.contains(&&*service) {
            return Err(Error::Invalid("a channel is `telegram` or `discord`".into()));
        }
        let is_plain = token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":._-".contains(&byte));
        if !is_plain || !(20..=200).contains(&token.len()) {
            let why =
                "that is not a bot's token. Copy it whole from Telegram's @BotFather or Discord's developer portal";
            return Err(Error::Invalid(why.into()));
        }
        let bot = |token: &str| token.split([':', '.']).next().map(String::from);
        let old = self.named::<Channel>(&service).ok().map(|(_, old)| old).filter(|old| bot(&old.token) == bot(token));
        let old = old.unwrap_or_default();
        let code = old.owner.is_none().then(Code::new).transpose()?;
        let channel =
            Channel { service, token: token.into(), code, listening_problem: None, sending_problem: None, ..old };
        self.put(&channel.service, &channel).map(|()| channel.shown())
    }

    /// A new code. Whoever sends it to the bot takes the owner's place.
    pub fn pair_channel(&self, service: &str) -> Result<Value> {
        let code = Code::new()?;
        Ok(self.edit(service, |channel: &mut Channel| channel.code = Some(code))?.shown())
    }

    /// `hours` is like `22:00-07:00`, or `off`.
    pub fn set_quiet_hours(&self, service: &str, hours: &str) -> Result<Value> {
        let hours = Some(hours.trim()).filter(|hours| !hours.is_empty() && !hours.eq_ignore_ascii_case("off"));
        let hours = hours.map(|hours| Hours::try_from(hours.to_owned())).transpose();
        let hours = hours.map_err(|why| Error::Invalid(format!("{why}, or `off`")))?;
        Ok(self.edit(service, |channel: &mut Channel| channel.quiet = hours)?.shown())
    }

    pub fn remove_channel(&self, service: &str) -> Result<()> {
        self.delete::<Channel>(service)
    }
}

pub(crate) async fn run(line: &Line) -> Result<()> {
    let Channel { service, token, .. } = line.read()?;
    // Opened anew for today's settings.
    let settings = line.driver.crab(&line.crab().identity().id)?.config().channels.clone();
    let (client, token) = (service::client()?, Secret::new(token));
    let service: Box<dyn Service> = match &*service {
        "telegram" => Box::new(telegram::Telegram { client, token, base: settings.telegram_url }),
        _ => Box::new(discord::Discord { client, token, base: settings.discord_url }),
    };
    tokio::try_join!(hearing::listen(line, &*service), speaking::speak(line, &*service), commands::end_snoozes(line))?;
    Ok(())
}

/// Logs a trouble when it begins.
fn note(line: &Line, service: &dyn Service, slot: &mut Option<String>, why: &str) {
    if slot.replace(why.into()).is_none() {
        tracing::warn!("{} on {}: {why}", line.crab().identity().name, service.name());
    }
}
