//! How long a crab rests, and why.

use std::time::Duration;

use jiff::Timestamp;
use pagu_llm::{Caps, ModelError, ModelInfo, Models};
use pagu_protocol::{Event, State, Usage, text::hex};
use sha2::{Digest, Sha256};

use crate::{
    Crab, Next, Rest, Result, World,
    life::{Effort, Life},
};

/// The part of a cap that free thought may use. The meter keeps the rest for the owner.
const FREE_SHARE: f64 = 0.8;
/// A crab that has just woken does not save up, for this long and until this much of the cap is gone.
const LIVELY_FOR: Duration = Duration::from_secs(600);
const LIVELY_SHARE: f64 = 0.25;
/// Less work than this warms no machine.
const WARMING_WORK: Duration = Duration::from_secs(1);
const LONGEST_COOLING: Duration = Duration::from_secs(15 * 60);
const FIRST_BACK_OFF: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(3600);
/// A reflection or a plan that the model refuses this often is given up, in case its material is the cause.
const MOST_REFUSALS: u32 = 3;
/// A cycle of three calls, with its part of a reflection and a plan.
const TYPICAL_CYCLE: (f64, f64) = (7_000.0, 600.0);

/// About how many cycles of free thought a day the caps buy, or `None` if they set no bound.
pub fn cycles_per_day(model: &ModelInfo, caps: &Caps) -> Option<u64> {
    let (input, output) = TYPICAL_CYCLE;
    let usd = model.price.map_or(0.0, |price| (input * price.input + output * price.output) / 1e6);
    let share = share_of(caps, usd, input + output);
    (share > 0.0).then(|| (FREE_SHARE / share) as u64)
}

/// The part of the tighter cap that this much is.
fn share_of(caps: &Caps, usd: f64, tokens: f64) -> f64 {
    let of_usd = caps.usd.map_or(0.0, |cap| usd / cap);
    of_usd.max(caps.tokens.map_or(0.0, |cap| tokens / cap as f64))
}

impl Crab {
    /// `None` for a crab that acts only on inputs.
    pub(crate) fn pace(&self) -> Option<Duration> {
        self.config.life.pace.value().filter(|_| self.identity.project.is_none()).map(|pace| pace.0)
    }

    /// With nothing due: makes up for the work just done, and says why if that takes longer than the pace.
    pub(crate) fn rest(&self, life: &mut Life, models: &Models, world: &World) -> Result<Next> {
        let Some(pace) = self.pace() else {
            if life.effort.take().is_some() | life.problem.take_if(|_| life.reported.is_none()).is_some()
                || life.state != State::Idle
            {
                life.state = State::Idle;
                self.save(life, [])?;
            }
            return Ok(Next::OnInput);
        };
        let leisure = self.projects().leisure()?.and_then(|rest| Some((rest.reason, rest.until?)));
        let had_worked = life.effort.is_some();
        if let Some(effort) = life.effort.take() {
            let rests = [
                (self.saving(&effort.usage, models, world)?, "making its budget last"),
                (self.cooling(&effort, &models.info(), world), "letting this machine cool down"),
            ];
            let now = self.clock.now();
            let (length, reason) = rests.into_iter().max().unwrap_or_default();
            life.next_thought = life.next_thought.max(now + length.max(pace));
            if leisure.as_ref().is_some_and(|(_, until)| *until > life.next_thought) {
                life.state = State::Idle;
            } else if life.next_thought > now + pace {
                let reason = if length.is_zero() { rests[0].1 } else { reason };
                self.lie_down(life, reason.into(), life.next_thought, [])?;
            } else {
                life.state = State::Idle;
                self.save(life, [])?;
            }
        }
        let Some((reason, until)) = leisure.filter(|(_, until)| *until > life.next_thought) else {
            return Ok(Next::At(life.next_thought));
        };
        if had_worked || life.state != State::Resting || life.rest.as_ref().is_none_or(|rest| rest.until != Some(until))
        {
            self.lie_down(life, reason, until, [])?;
        }
        Ok(Next::At(until))
    }

    /// The rest after which spending like this would last until every cap lifts.
    fn saving(&self, usage: &Usage, models: &Models, world: &World) -> Result<Duration> {
        let (now, usd, today) = (self.clock.now(), usage.usd.unwrap_or(0.0), models.meter().today(&models.caps())?);
        let rest = |cost: f64, used: f64, crabs: u32, resets_at: Timestamp| {
            let left = Duration::try_from(resets_at.duration_since(now)).unwrap_or_default();
            let part = cost * f64::from(crabs) / (FREE_SHARE - used);
            match part {
                _ if cost == 0.0 || now < world.since + LIVELY_FOR && used < LIVELY_SHARE => Duration::ZERO,
                0.0..1.0 => left.mul_f64(part),
                _ => left,
            }
        };
        let (cost, used) =
            (share_of(&today.caps, usd, usage.tokens() as f64), share_of(&today.caps, today.usd, today.tokens as f64));
        let others = models.periods(Some(&self.identity.id))?.into_iter().map(|period| {
            let crabs = if period.is_crabs_own { 1 } else { world.crabs };
            rest(usd / period.cap, period.usd / period.cap, crabs, period.resets_at)
        });
        Ok(others.fold(rest(cost, used, world.crabs, today.resets_at), Duration::max))
    }

    fn cooling(&self, effort: &Effort, model: &ModelInfo, world: &World) -> Duration {
        let factor = if model.on_this_machine && effort.time >= WARMING_WORK { self.config.life.local_rest } else { 0 };
        effort.time.saturating_mul(factor).min(LONGEST_COOLING).saturating_mul(world.crabs)
    }

    /// Waits out a cap or a failure. The owner hears of each once, and nothing in the inbox is lost.
    pub(crate) fn set_back(&self, life: &mut Life, error: &ModelError) -> Result<Next> {
        let now = self.clock.now();
        if let ModelError::Budget { message, until } = error {
            life.next_attempt = until.unwrap_or(now + LONGEST_BACK_OFF);
            self.lie_down(life, message.clone(), life.next_attempt, [])?;
            return Ok(Next::At(life.next_attempt));
        }
        life.failures += 1;
        let mut wait = FIRST_BACK_OFF.saturating_mul(2u32.saturating_pow(life.failures - 1));
        if let ModelError::Transient { retry_after: Some(asked), .. } = error {
            wait = wait.max(*asked);
        }
        life.next_attempt = now + wait.min(LONGEST_BACK_OFF);
        let is_news = life.problem.replace(error.to_string()).is_none();
        let is_hopeless = match error {
            ModelError::Overflow(_) => true,
            ModelError::Refused(_) => life.failures >= MOST_REFUSALS,
            _ => false,
        };
        self.journal.commit(|_| {
            if is_hopeless {
                life.end_chore();
            }
            let events = is_news.then(|| Event::Error { text: error.to_string() });
            let reason = if matches!(error, ModelError::Unavailable(_)) {
                "there is no model to think with"
            } else {
                "the model is not answering"
            };
            self.lie_down(life, reason.into(), life.next_attempt, events)
        })?;
        Ok(Next::At(life.next_attempt))
    }

    /// A rest is worked out from the settings and keys, so it ends when any of them changes.
    pub(crate) fn reconsider_rest(&self, life: &mut Life) -> Result<()> {
        if life.rest.is_none() || life.rests_on == self.settings_digest()? {
            return Ok(());
        }
        (life.rest, life.next_attempt, life.failures, life.problem) = Default::default();
        life.next_thought = life.next_thought.min(self.clock.now());
        if life.state == State::Resting {
            life.state = State::Idle;
        }
        self.save(life, [])
    }

    fn settings_digest(&self) -> Result<String> {
        let mut digest = Sha256::new_with_prefix(serde_json::to_string(&**self.config)?);
        self.config.keys().for_each(|key| digest.update(key.expose()));
        Ok(hex(&digest.finalize()[..8]))
    }

    fn lie_down(
        &self,
        life: &mut Life,
        reason: String,
        until: Timestamp,
        events: impl IntoIterator<Item = Event>,
    ) -> Result<()> {
        let old = life.rest.replace(Rest { reason: reason.clone(), until: Some(until) });
        let is_news = life.failures <= 1 && old.is_none_or(|old| old.until != Some(until));
        (life.state, life.rests_on) = (State::Resting, self.settings_digest()?);
        self.save(life, events.into_iter().chain(is_news.then_some(Event::Resting { reason, until: Some(until) })))
    }
}
