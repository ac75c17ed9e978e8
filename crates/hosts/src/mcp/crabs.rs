//! Talking to a crab.

use std::time::Duration;

use pagu_crab::{Crab, HomeLock, Reply, crab_ids};
use pagu_protocol::{Entry, Event, Input};
use pagu_runtime::Scope;
use pagu_tools::{FnTool, Output, scoped_tool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Client, memory::given};
use crate::{Error, Result};

const LOOK_EVERY: Duration = Duration::from_millis(100);
const EVENTS_LOOKED_AT: usize = 500;
const LATEST_WORDS: usize = 3;

#[derive(Deserialize, JsonSchema)]
struct Say {
    /// Without it, you get the last things that the crab said
    message: Option<String>,
    /// The crab's id. Needed only if there are several
    crab: Option<String>,
    /// Seconds to wait for an answer, 25 unless given
    #[schemars(range(max = 100))]
    wait: Option<u64>,
}

pub(super) fn say(client: Client) -> FnTool {
    let description = "Send a message to one of the user's crabs, which are long-running pagu agents that research \
                       and work on their own, and wait for its answer.";
    scoped_tool("crab_say", description, move |scope, say| client.clone().say(scope, say)).alias("text", "message")
}

impl Client {
    async fn say(self, scope: Scope, Say { message, crab, wait }: Say) -> Result<Output> {
        let (crab, clock) = (self.crab(given(crab))?, &self.shared.clock);
        let (name, status) = (&crab.identity().name, crab.status()?);
        let spoken = |words: &[String]| Output::ok(words.join("\n\n")).outside(format!("the crab {name}"));
        let Some(message) = given(message) else {
            let words = words(&crab.journal().events_before(status.last_seq + 1, EVENTS_LOOKED_AT)?);
            let latest = &words[words.len().saturating_sub(LATEST_WORDS)..];
            return Ok(if latest.is_empty() {
                format!("{name} has said nothing lately.").into()
            } else {
                spoken(latest)
            });
        };
        let id = crab.inbox().send(Input::Message { text: message, from: scope.origin().clone() }, None)?;
        let held_up = match status.problem {
            _ if !HomeLock::is_held(&self.shared.config.home) => {
                Some("pagu is not running; `pagu serve` starts it".into())
            }
            _ if status.paused => Some("it is paused".into()),
            problem => problem,
        };
        if let Some(why) = held_up {
            return Ok(format!("Sent. {name} will read it later: {why}.").into());
        }
        let deadline = clock.now() + Duration::from_secs(wait.unwrap_or(25));
        loop {
            match crab.inbox().reply_to(&id)? {
                Reply { is_whole: false, .. } if clock.now() < deadline => clock.sleep(LOOK_EVERY).await,
                Reply { words, is_whole: true } if words.is_empty() => {
                    return Ok(format!("{name} has read it, and said nothing.").into());
                }
                Reply { words, .. } if words.is_empty() => {
                    return Ok(
                        format!("Sent. {name} has not answered yet. Call again later, without a message.").into()
                    );
                }
                Reply { words, .. } => return Ok(spoken(&words)),
            }
        }
    }

    fn crab(&self, id: Option<String>) -> Result<Crab> {
        let ids = crab_ids(&self.shared.config.home)?;
        let id = match (id, &ids[..]) {
            (_, []) => return Err(Error::Invalid("there is no crab yet. `pagu hatch NAME` makes one".into())),
            (None, [only]) => only,
            (id, _) => {
                ids.iter().find(|known| id.as_ref().is_some_and(|id| known.eq_ignore_ascii_case(id))).ok_or_else(
                    || Error::Invalid(format!("give `crab` as one of: {}", ids[..ids.len().min(50)].join(", "))),
                )?
            }
        };
        Ok(Crab::open(&self.shared.config, id, self.shared.clock.clone())?)
    }
}

fn words(events: &[Entry]) -> Vec<String> {
    events
        .iter()
        .filter_map(|entry| if let Event::Said { text, .. } = &entry.event { Some(text.clone()) } else { None })
        .collect()
}
