//! The one way to a model: repair the history, reserve, call, retry, fall back, tidy the reply, settle.

mod examples;
mod history;
mod json_repair;
mod markup;
mod retrying;
mod size;
mod tidy;

use std::{sync::Arc, time::Duration};

use pagu_protocol::Clock;
use parking_lot::Mutex;

pub(crate) use self::retrying::{Retrying, backoff};
pub(crate) use self::size::quarter_tokens;
pub use self::{examples::leading_examples, size::estimate_tokens};
use crate::Period;
use crate::{Caps, Charge, Meter, Model, ModelError, ModelInfo, OnText, Reply, Request, meter::Billing};

const COOL_DOWN: Duration = Duration::from_secs(5 * 60);
const QUOTA_COOL_DOWN: Duration = Duration::from_secs(60 * 60);
const MOST_NOTICES: usize = 32;

/// A model, those that stand in when it fails, and the meter that all their calls pass.
pub struct Models {
    chain: Vec<Retrying>,
    chore: Option<Retrying>,
    checker: Option<Arc<dyn crate::Checker>>,
    meter: Meter,
    clock: Arc<dyn Clock>,
    notices: Mutex<Vec<String>>,
    /// The model of `chain` that answered last.
    answering: Mutex<usize>,
}

struct NoModel;

#[async_trait::async_trait]
impl Model for NoModel {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("none", "none", 0)
    }

    async fn complete(&self, _: &Request<'_>, _: OnText<'_>) -> Result<Reply, ModelError> {
        Err(ModelError::Unavailable("this tool was started without a model".into()))
    }
}

impl Models {
    pub fn new(model: Arc<dyn Model>, meter: Meter, caps: Caps, clock: Arc<dyn Clock>) -> Self {
        Self::of(vec![Retrying::new(model, Billing { caps, ..Billing::default() })], None, meter, clock)
    }

    /// For an agent whose tools are called by code: every request is refused.
    pub fn absent(meter: Meter, clock: Arc<dyn Clock>) -> Self {
        Self::new(Arc::new(NoModel), meter, Caps::default(), clock)
    }

    pub(crate) fn of(chain: Vec<Retrying>, chore: Option<Retrying>, meter: Meter, clock: Arc<dyn Clock>) -> Self {
        Self { chain, chore, checker: None, meter, clock, notices: Mutex::default(), answering: Mutex::default() }
    }

    /// Adds a model to try when those before it fail, under the same caps.
    pub fn with_fallback(mut self, model: Arc<dyn Model>) -> Self {
        self.chain.push(Retrying::new(model, Billing { caps: self.caps(), ..Billing::default() }));
        self
    }

    pub fn with_checker(self, checker: Option<Arc<dyn crate::Checker>>) -> Self {
        Self { checker, ..self }
    }

    /// It runs in this process and costs nothing.
    pub fn checker(&self) -> Option<Arc<dyn crate::Checker>> {
        self.checker.clone()
    }

    /// The model that the next call will try first.
    pub fn info(&self) -> ModelInfo {
        self.chain[self.order()[0]].model.info()
    }

    pub(crate) fn main(&self) -> ModelInfo {
        self.chain[0].model.info()
    }

    /// The caps on the model of [`Models::info`].
    pub fn caps(&self) -> Caps {
        self.chain[self.order()[0]].terms.caps
    }

    /// The model whose price stands in for that of [`Models::info`], which the price table lacks.
    pub fn priced_as(&self) -> Option<&str> {
        self.chain[self.order()[0]].priced_as.as_deref()
    }

    /// The weekly, monthly and per-crab caps that are set, with what has been spent under each.
    pub fn periods(&self, crab: Option<&str>) -> Result<Vec<Period>, pagu_store::Error> {
        let caps = self.chain[self.order()[0]].terms.more_caps;
        Ok(self.meter.periods(caps, crab)?)
    }

    /// That four fifths of a cap are spent, or that today costs far more than usual. Each is handed out once.
    pub fn take_alerts(&self, crab: Option<&str>) -> Result<Vec<String>, pagu_store::Error> {
        Ok(self.meter.alerts(&self.chain[self.order()[0]].terms, crab)?)
    }

    pub fn clock(&self) -> Arc<dyn Clock> {
        self.clock.clone()
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// What the owner should be told. Each is handed out once.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock())
    }

    /// A reply that has text or calls, or was cut off. `on_text` gets its text as it is written; if an attempt
    /// breaks midway, a blank line parts its text from that of the next. The usage is that of all attempts.
    pub async fn ask(
        &self,
        request: &Request<'_>,
        charge: &Charge<'_>,
        on_text: OnText<'_>,
    ) -> Result<Reply, ModelError> {
        let screen = retrying::TextSink::new(on_text);
        let mut first_failure = None;
        for index in self.order() {
            let link = &self.chain[index];
            // A spent cap is no reason to spend somewhere else.
            if matches!(first_failure, Some(ModelError::Budget { .. })) && !link.is_free() {
                continue;
            }
            match link.ask(self, request, charge, &screen).await {
                Ok(reply) => {
                    self.answered(index);
                    return Ok(reply);
                }
                Err(error @ (ModelError::Overflow(_) | ModelError::Budget { until: None, .. })) => return Err(error),
                Err(error) => {
                    self.failed(link, &error);
                    first_failure.get_or_insert(error);
                }
            }
        }
        Err(first_failure.expect("a chain has a first model"))
    }

    /// Like [`Models::ask`], but on the cheaper model if one is named and it answers.
    pub async fn ask_chore(
        &self,
        request: &Request<'_>,
        charge: &Charge<'_>,
        on_text: OnText<'_>,
    ) -> Result<Reply, ModelError> {
        if let Some(link) = self.chore.as_ref().filter(|link| !link.is_cooling(self.clock.now())) {
            match link.ask(self, request, charge, &retrying::TextSink::new(on_text)).await {
                Ok(reply) => {
                    link.recover();
                    return Ok(reply);
                }
                Err(ModelError::Overflow(_) | ModelError::Budget { .. }) => {}
                Err(error) => {
                    if link.trouble().is_none() {
                        self.notify(format!("Chores go to the main model while {} fails: {error}", link.label()));
                    }
                    self.failed(link, &error);
                }
            }
        }
        self.ask(request, charge, on_text).await
    }

    /// Models that are cooling down come last, since one that may fail is better than none.
    fn order(&self) -> Vec<usize> {
        let now = self.clock.now();
        let mut order: Vec<_> = (0..self.chain.len()).collect();
        order.sort_by_key(|index| self.chain[*index].is_cooling(now));
        order
    }

    fn failed(&self, link: &Retrying, error: &ModelError) {
        let pause = match error {
            ModelError::Quota(_) => QUOTA_COOL_DOWN,
            // The next call may be smaller, or the owner's.
            ModelError::Budget { .. } => Duration::ZERO,
            ModelError::Transient { retry_after: Some(wait), .. } => COOL_DOWN.max(*wait),
            _ => COOL_DOWN,
        };
        let now = self.clock.now();
        link.cool(now.checked_add(pause).unwrap_or(now), error);
    }

    fn answered(&self, index: usize) {
        self.chain[index].recover();
        let before = std::mem::replace(&mut *self.answering.lock(), index);
        if before != index {
            let (old, new) = (&self.chain[before], self.chain[index].label());
            self.notify(match old.trouble() {
                Some(why) if index > before => format!("Switched from {} to {new}: {why}", old.label()),
                _ => format!("Switched back to {new}"),
            });
        }
    }

    pub(crate) fn notify(&self, notice: String) {
        let mut notices = self.notices.lock();
        if notices.len() < MOST_NOTICES {
            notices.push(notice);
        }
    }
}
