//! Asking one model of a chain until it gives a usable reply.

use std::{
    borrow::Cow,
    sync::{
        Arc, Once,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use pagu_protocol::{Message, Usage};
use parking_lot::Mutex;

use super::{Models, estimate_tokens, examples, history, markup::Filter, size, tidy};
use crate::{
    Billed, Charge, Failed, Model, ModelError, ModelInfo, OnText, Reply, Request, Turns,
    meter::{Billing, MaxUsage, Reservation},
};

const RETRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A longer delay is left to the caller, who may have better things to do than wait.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// What one hosted search is taken to add to a prompt at most.
const MOST_SEARCH_TOKENS: u64 = 128_000;
const BEGIN_IN_THOUGHT: [&str; 3] = ["deepseek-r1", "qwq", "-thinking"];

pub(crate) struct Retrying {
    pub model: Arc<dyn Model>,
    /// With no tariff here, the model's own price holds.
    pub terms: Billing,
    /// The most searches that the provider may run during a call that offers tools.
    pub hosted_searches: u32,
    /// Added to the output limit of a request without tools, which was sized for its answer alone.
    pub thinking_room: u32,
    /// The listed model whose tariff stands in for this one's.
    pub priced_as: Option<String>,
    /// Shared by every model of its provider. Only crabs queue here; tasks have their lanes.
    pub turns: Option<Arc<Turns>>,
    prefixes: size::Prefixes,
    cooling: Mutex<Option<(Timestamp, String)>>,
    /// Its template opens a reasoning tag in the prompt, so a reply begins inside one.
    begins_in_thought: AtomicBool,
    unpriced: Once,
    uncounted: Once,
}

impl Retrying {
    pub fn new(model: Arc<dyn Model>, terms: Billing) -> Self {
        let name = model.info().name.to_lowercase();
        let begins_in_thought = BEGIN_IN_THOUGHT.iter().any(|family| name.contains(family)) || name == "qwen3:4b";
        Self {
            model,
            terms,
            hosted_searches: 0,
            thinking_room: 0,
            priced_as: None,
            turns: None,
            prefixes: size::Prefixes::default(),
            cooling: Mutex::default(),
            begins_in_thought: begins_in_thought.into(),
            unpriced: Once::new(),
            uncounted: Once::new(),
        }
    }

    pub fn label(&self) -> String {
        label(&self.model.info())
    }

    pub fn is_free(&self) -> bool {
        self.model.info().price.is_some_and(|price| price.is_free())
    }

    pub fn is_cooling(&self, now: Timestamp) -> bool {
        self.cooling.lock().as_ref().is_some_and(|(until, _)| now < *until)
    }

    /// Why it failed, unless it has answered since.
    pub fn trouble(&self) -> Option<String> {
        self.cooling.lock().as_ref().map(|(_, why)| why.clone())
    }

    pub fn cool(&self, until: Timestamp, why: &ModelError) {
        let mut cooling = self.cooling.lock();
        let until = cooling.as_ref().map_or(until, |(before, _)| until.max(*before));
        *cooling = Some((until, why.to_string()));
    }

    pub fn recover(&self) {
        *self.cooling.lock() = None;
    }

    pub(super) fn ask<'a>(
        &'a self,
        models: &'a Models,
        request: &'a Request<'a>,
        charge: &'a Charge<'a>,
        screen: &'a TextSink<'a>,
    ) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            let mut usage = Usage::default();
            let mut nudge = None;
            let mut failures = 0;
            loop {
                let info = self.model.info();
                let mut messages = history::repair(request.messages, info.sees_images);
                if info.small && !request.tools.is_empty() {
                    messages = Cow::Owned([examples::for_request(request), messages.into_owned()].concat());
                }
                if let Some(nudge) = nudge {
                    messages.to_mut().push(Message::user(nudge));
                }
                let request = Request { messages: &messages, ..*request };
                match self.attempt(models, &info, &request, charge, screen).await {
                    Ok((reply, flaw)) => {
                        usage += reply.usage;
                        let Some(flaw) = flaw else { return Ok(Reply { usage, ..reply }) };
                        if failures == RETRIES {
                            let (label, tries) = (label(&info), RETRIES + 1);
                            return Err(ModelError::Refused(format!("{label} {} in {tries} tries", flaw.complaint())));
                        }
                        // One slip is usually chance, and an unchanged request keeps the provider's cache.
                        nudge = (failures > 0).then(|| flaw.nudge());
                    }
                    Err(error) if info.sees_images && !self.model.info().sees_images => {
                        models.notify(format!("{} cannot see images, so they are left out: {error}", label(&info)));
                        continue;
                    }
                    Err(error) => models.clock.sleep(backoff(&error, failures).ok_or(error)?).await,
                }
                failures += 1;
            }
        })
    }

    async fn attempt(
        &self,
        models: &Models,
        info: &ModelInfo,
        request: &Request<'_>,
        charge: &Charge<'_>,
        screen: &TextSink<'_>,
    ) -> Result<(Reply, Option<tidy::Flaw>), ModelError> {
        let _turn = match self.turns.as_ref().filter(|_| charge.crab.is_some()) {
            Some(turns) => Some(turns.take(charge.for_owner).await),
            None => None,
        };
        let label = label(info);
        let terms = Billing { tariff: self.terms.tariff.clone().or(info.price.map(Into::into)), ..self.terms };
        if terms.tariff.is_none() {
            self.unpriced.call_once(|| models.notify(no_price(&label, &terms)));
        } else if let Some(other) = &self.priced_as {
            self.unpriced.call_once(|| models.notify(stand_in_price(&label, other)));
        }
        let (input_tokens, fingerprint) = match self.is_free() && terms.caps.tokens.is_none() {
            true => (0, None),
            false => self.prefixes.most_tokens(request),
        };
        let searches = if request.tools.is_empty() { 0 } else { self.hosted_searches };
        let input_tokens = input_tokens + u64::from(searches) * MOST_SEARCH_TOKENS;
        let thinking = if request.tools.is_empty() { self.thinking_room.min(info.context_window / 8) } else { 0 };
        let worst =
            MaxUsage { input_tokens, output_tokens: request.max_output_tokens.saturating_add(thinking), searches };
        let reservation = models.meter.reserve(&label, &terms, charge, worst, self.model.date()).await?;
        let request = Request { max_output_tokens: reservation.worst.output_tokens, ..*request };

        let filter = Mutex::new(Filter::new(!request.tools.is_empty(), self.begins_in_thought.load(Relaxed)));
        let shown = Mutex::new(String::new());
        let show = |text: &str| {
            let mut shown = shown.lock();
            screen.show(text, shown.is_empty());
            shown.push_str(text);
        };
        let on_text = |fragment: &str| show(filter.lock().push(fragment));
        let mut reply = match self.model.attempt(&request, reservation.hang_up_after, &on_text).await {
            Ok(reply) => reply,
            Err(Failed { error, billed }) => {
                settle_failure(reservation, billed, &terms, &request);
                return Err(error);
            }
        };

        if reply.usage.input_tokens == 0 {
            let output_tokens = reply.usage.output_tokens.max(size::estimate_reply(&reply.message));
            let input_tokens = estimate_tokens(&request);
            reply.usage = Usage { input_tokens, output_tokens, estimated: true, ..reply.usage };
            if !self.is_free() && !reply.cut_off {
                let notice = format!("{label} reports no usage, so its tokens are estimated from the text");
                self.uncounted.call_once(|| models.notify(notice));
            }
        } else if let Some(fingerprint) = fingerprint {
            self.prefixes.learn(fingerprint, reply.usage.input_tokens);
        }
        let listed = terms.tariff.map(|tariff| tariff.usd(&reply.usage));
        reply.usage.usd = reply.usage.usd.or(listed);
        reservation.settle(&reply.usage);

        let tidied = tidy::tidy(&mut reply, &request);
        self.begins_in_thought.fetch_or(tidied.began_in_thought, Relaxed);
        if tidied.flaw.is_none() {
            let rest = reply.message.text.strip_prefix(shown.lock().as_str());
            match rest {
                Some(rest) => show(rest),
                None => screen.show(&reply.message.text, true),
            }
        }
        Ok((reply, tidied.flaw))
    }
}

fn settle_failure(reservation: Reservation, billed: Billed, terms: &Billing, request: &Request) {
    let worst = reservation.worst;
    let (usage, searches) = match billed {
        Billed::Nothing => return reservation.release(),
        Billed::Exactly(usage) if usage.input_tokens > 0 => (usage, 0),
        Billed::Exactly(usage) => (Usage { input_tokens: estimate_tokens(request), estimated: true, ..usage }, 0),
        Billed::AtLeast(usage) => {
            let input_tokens = if usage.input_tokens > 0 { usage.input_tokens } else { worst.input_tokens };
            let output_tokens = usage.output_tokens.max(worst.output_tokens.into());
            (Usage { input_tokens, output_tokens, usd: None, estimated: true, ..usage }, worst.searches)
        }
    };
    let listed = terms.tariff.as_ref().map(|tariff| tariff.usd(&usage) + f64::from(searches) * tariff.per_search);
    reservation.settle(&Usage { usd: usage.usd.or(listed), ..usage });
}

/// How long to wait before another try, if one is worth making.
pub(crate) fn backoff(error: &ModelError, failures: u32) -> Option<Duration> {
    let retry_after = match error {
        ModelError::Transient { retry_after, .. } => *retry_after,
        ModelError::Fault(_) => None,
        _ => return None,
    };
    let doubling = || (FIRST_BACKOFF * (1 << failures)).mul_f64(1.0 + fastrand::f64() / 4.0);
    Some(retry_after.unwrap_or_else(doubling)).filter(|wait| failures < RETRIES && *wait <= LONGEST_WAIT)
}

fn label(info: &ModelInfo) -> String {
    format!("{}:{}", info.provider, info.name)
}

fn stand_in_price(label: &str, other: &str) -> String {
    format!(
        "No price is listed for {label}, so it is booked as {other}, the dearest of its family. \
         Set `price_input` and `price_output` to book what it really costs"
    )
}

fn no_price(label: &str, terms: &Billing) -> String {
    let guard = match terms.caps.tokens {
        Some(tokens) => format!("A cap of {tokens} tokens a day applies"),
        None => "It has no token cap either".into(),
    };
    format!(
        "No price is known for {label}, so its cost is unknown and no limit in dollars can stop it. {guard}. \
         Set `price_input` and `price_output` (0 if it is free)"
    )
}

/// The caller's `on_text`, across attempts.
pub(super) struct TextSink<'a> {
    on_text: OnText<'a>,
    used: AtomicBool,
}

impl<'a> TextSink<'a> {
    pub fn new(on_text: OnText<'a>) -> Self {
        Self { on_text, used: AtomicBool::new(false) }
    }

    fn show(&self, text: &str, afresh: bool) {
        if text.is_empty() {
            return;
        }
        if self.used.swap(true, Relaxed) && afresh {
            (self.on_text)("\n\n");
        }
        (self.on_text)(text);
    }
}
