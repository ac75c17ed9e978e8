//! Posts a crab's events in order. The journal is the queue: the cursor passes an event only once it is dealt with.

use std::time::Duration;

use jiff::Timestamp;
use pagu_crab::{Action, Step};
use pagu_crab::{Error, Result};
use pagu_protocol::Entry;
use pagu_protocol::Event;
use reqwest::{Client, redirect::Policy};
use serde_json::{Value, json};

use super::{Webhook, signature};
use crate::connections::{Backoff, Failure, Line};

const TIMEOUT: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(72 * 3_600);
/// One event that the receiver cannot take must not hold back the rest for days.
const MOST_REFUSALS: u32 = 5;
const PAGE: usize = 200;

pub(crate) async fn run(line: &Line) -> Result<()> {
    let client = pagu_llm::http_client_builder().timeout(TIMEOUT).redirect(Policy::none()).build();
    let (client, mut news) = (client.map_err(std::io::Error::other)?, line.news.subscribe());
    loop {
        let webhook: Webhook = line.read()?;
        if webhook.stopped {
            return Ok(());
        }
        let entries = line.crab().journal().events_after(webhook.cursor, PAGE)?;
        let Some(last) = entries.last().map(|entry| entry.seq) else {
            let _ = news.changed().await;
            continue;
        };
        for entry in entries {
            let data = json!(entry);
            let job_tool = match entry.event {
                Event::JobEnd { run, .. } => match line.crab().job_runs().get(run).map(|run| run.action) {
                    Ok(Action::Tool(step)) => Some(Step::own_name(&step.tool).to_owned()),
                    _ => None,
                },
                _ => None,
            };
            if webhook.wants(&entry.event, data["type"].as_str().unwrap_or_default(), job_tool.as_deref())
                && deliver(line, &client, &webhook, &entry, data).await?.stopped
            {
                return Ok(());
            }
        }
        line.update(|webhook: &mut Webhook| webhook.cursor = last)?;
        tokio::task::yield_now().await;
    }
}

async fn deliver(line: &Line, client: &Client, webhook: &Webhook, entry: &Entry, data: Value) -> Result<Webhook> {
    let crab = &line.crab().identity().id;
    let id = format!("msg_{}_{}", webhook.added.as_microsecond(), entry.seq);
    let body = json!({"type": data["type"], "timestamp": entry.at, "crab": crab, "data": data}).to_string();
    let mut backoff = Backoff::default();
    loop {
        let Err(failure) = post(client, webhook, &id, &body).await else {
            return line.update(|webhook: &mut Webhook| {
                (webhook.cursor, webhook.problem) = (entry.seq, None);
                webhook.delivered += 1;
            });
        };
        let is_lost = match failure {
            Failure::Passing { .. } => {
                entry.at < line.crab().config().home.time(&pagu_protocol::SystemClock).ago(PATIENCE)
            }
            Failure::Refused(_) => backoff.failures + 1 >= MOST_REFUSALS,
            Failure::Final(_) => true,
        };
        let outlook = if is_lost { "failed for good" } else { "will be tried again" };
        let problem = format!("event {} {outlook}: {}", entry.seq, failure.why());
        if is_lost || backoff.failures == 0 {
            tracing::warn!("{crab}'s webhook `{}`: {problem}", webhook.name);
        }
        let now = line.update(|webhook: &mut Webhook| {
            (webhook.problem, webhook.stopped) = (Some(problem), matches!(failure, Failure::Final(_)));
            if is_lost {
                (webhook.cursor, webhook.failed) = (entry.seq, webhook.failed + 1);
            }
        })?;
        if is_lost {
            return Ok(now);
        }
        backoff.wait(&failure).await;
    }
}

async fn post(client: &Client, webhook: &Webhook, id: &str, body: &str) -> Result<(), Failure> {
    let key = signature::key(&webhook.secret).ok_or_else(|| Error::Invalid("its secret is damaged".into()))?;
    let time = Timestamp::now().as_second().to_string();
    let request = (client.post(webhook.url.as_deref().unwrap_or_default()).body(body.to_owned()))
        .header("content-type", "application/json")
        .header("webhook-id", id)
        .header("webhook-signature", signature::sign(&key, id, &time, body.as_bytes()))
        .header("webhook-timestamp", time);
    let response = request.send().await?;
    let why = format!("the receiver answered {}", response.status());
    let wait = response.headers().get("retry-after").and_then(|wait| wait.to_str().ok()?.parse().ok());
    match response.status().as_u16() {
        200..300 => Ok(()),
        410 => Err(Failure::Final(format!("{why}, so nothing more is posted until `pagu webhook resume`"))),
        400 | 413 | 422 => Err(Failure::Refused(why)),
        _ => Err(Failure::Passing { why, wait }),
    }
}
