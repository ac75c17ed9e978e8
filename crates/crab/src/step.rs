//! A life, one step at a time.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use pagu_llm::{Charged, Models, Providers, Request};
use pagu_protocol::{Event, Location, State};

use crate::{
    Crab, Error, Result,
    calls::Call,
    inbox,
    journal::{self, Slot},
    life::Life,
};

const TIDY_EVERY: Duration = Duration::from_secs(3600);

/// When a crab wants its next step. An input ends any wait, and a step that comes early is harmless.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Now,
    At(Timestamp),
    OnInput,
}

impl Next {
    pub(crate) fn no_later_than(self, time: Option<Timestamp>) -> Self {
        match (self, time) {
            (Self::At(own), Some(time)) => Self::At(own.min(time)),
            (Self::OnInput, Some(time)) => Self::At(time),
            _ => self,
        }
    }
}

/// What a driver lends to a step.
pub struct World {
    pub providers: Arc<Providers>,
    /// When the driver started. A crab that sees a new time wakes up.
    pub since: Timestamp,
    pub seed: u64,
    /// How many crabs share the budget and the machine.
    pub crabs: u32,
}

enum Work {
    Call(Call),
    Think,
    Reflect,
    Plan,
    Sleep(Vec<pagu_memory::Memory>),
}

impl Crab {
    /// One model call and its tools, with the answers to whoever speaks while those run. Jobs are the
    /// [`crate::Background`]'s. All that it changes is on disk when it returns, and it may be
    /// dropped or killed at any point.
    pub fn step<'a>(&'a self, world: &'a World) -> BoxFuture<'a, Result<Next>> {
        Box::pin(async move {
            self.forgetting().finish(false)?;
            self.keep_box()?;
            let life = &mut self.wake(world)?;
            self.follow_clock(life)?;
            self.reconsider_rest(life)?;
            self.notice_files()?;
            self.heed_owner(life)?;
            self.tidy(life)?;
            self.notes().index_changes()?;
            let next = self.act(life, world).await;
            self.forgetting().finish(true)?;
            let next = next?;
            if next != Next::Now {
                self.notes().write_soul()?;
            }
            Ok(next)
        })
    }

    async fn act(&self, life: &mut Life, world: &World) -> Result<Next> {
        if self.is_paused()? {
            return Ok(Next::OnInput);
        }
        self.take_reminders(life, world).await?;
        let next_duty = self.duties(life)?;
        Ok(self.attend(life, world).await?.no_later_than(next_duty))
    }

    /// What code does by the clock, with no model. Each duty does what is due, and says when it is next due.
    fn duties(&self, life: &mut Life) -> Result<Option<Timestamp>> {
        let mut times = Vec::new();
        self.boot(life)?;
        times.extend(self.job_runs().tick()?);
        times.extend(self.approvals().expire()?);
        times.extend(self.heartbeats().tick(life)?);
        times.extend(self.monitors().tick()?);
        times.extend(self.sessions().tick()?);
        times.extend(self.proposals().tick()?);
        times.extend(self.projects().tick()?);
        times.extend(self.proposals().check_signs()?);
        Ok(times.into_iter().min())
    }

    pub(crate) async fn attend(&self, life: &mut Life, world: &World) -> Result<Next> {
        let newest = self.db.read(inbox::newest)?;
        let is_held_back = self.clock.now() < life.next_attempt && newest <= life.attempted;
        if let Some(call) = self.next_call(is_held_back)? {
            let absent = |_| Arc::new(Models::absent(world.providers.meter().clone(), self.clock.clone()));
            let models = world.providers.models(&self.config).await.unwrap_or_else(absent);
            return self.carry_out(Work::Call(call), life, models, world).await;
        } else if is_held_back {
            return Ok(Next::At(life.next_attempt));
        }
        life.attempted = newest;
        life.hears_singly &= newest > 0;
        match self.work(life, world, newest > 0 || self.assignments().next()?.is_some()).await {
            Err(Error::Model(error)) => {
                let next = self.assignments().set_back(life, &error).and_then(|()| self.set_back(life, &error))?;
                Ok(if self.next_call(true)?.is_some() { Next::Now } else { next })
            }
            other => other,
        }
    }

    async fn work(&self, life: &mut Life, world: &World, called: bool) -> Result<Next> {
        if called && self.open_cycle()?.is_none() {
            self.warn_of_planted_orders()?;
        }
        if self.is_carried(world).await {
            return self.carry(life).await;
        }
        let models = world.providers.models_led_by(&self.config, self.assignments().model()?.as_deref()).await?;
        let Some(work) = self.due(life, called)? else { return self.rest(life, &models, world) };
        self.carry_out(work, life, models, world).await
    }

    async fn carry_out(&self, work: Work, life: &mut Life, models: Arc<Models>, world: &World) -> Result<Next> {
        let (began, charged) = (self.clock.now(), |purpose| Charged::new(models.clone(), self.budget(purpose)));
        let next = match work {
            Work::Call(call) => self.make_call(call, life, &models, world).await,
            Work::Think => self.think(life, &models, world).await,
            Work::Reflect => self.reflect(life, &charged("reflect")).await.map(|()| Next::Now),
            Work::Sleep(thoughts) => self.sleep(life, charged("summary"), thoughts).await.map(|()| Next::Now),
            Work::Plan => self.plan(life, &charged("plan")).await.map(|()| Next::Now),
        };
        if next.is_ok() {
            let took = std::time::Duration::try_from(self.clock.now().duration_since(began)).unwrap_or_default();
            life.effort.get_or_insert_default().time += took;
        }
        let notices = models.take_notices().into_iter().map(|text| Event::Notice { text });
        let alerts = models.take_alerts(Some(&self.identity.id))?;
        self.save(
            life,
            notices.chain(alerts.into_iter().map(|text| Event::Said { text, until: None, answers: Vec::new() })),
        )?;
        next
    }

    /// The owner and assignments come first, then chores, then the crab's own projects and thoughts.
    fn due(&self, life: &mut Life, called: bool) -> Result<Option<Work>> {
        let settings = &self.config.life;
        Ok(if called || self.open_cycle()?.is_some() {
            Some(Work::Think)
        } else if life.importance >= settings.reflect_at.max(1) {
            Some(Work::Reflect)
        } else if life.project_ended || life.cycles_since_plan >= settings.plan_every.max(1) {
            Some(Work::Plan)
        } else if life.effort.is_none() && self.clock.now() >= life.next_thought && self.pace().is_some() {
            let has_work = self.projects().leisure()?.is_none();
            if has_work { Some(self.drowsy(life)?.map_or(Work::Think, Work::Sleep)) } else { None }
        } else {
            None
        })
    }

    /// Loads the life. A restart ends any rest, since the owner may have mended its cause.
    fn wake(&self, world: &World) -> Result<Life> {
        let mut life: Life = self.db.read(|tx| Slot::Life.get(tx))?;
        let now = self.clock.now();
        if life.awake_since != world.since {
            let (awake_since, location) = (world.since, Location::default());
            life = Life { awake_since, location, waking: true, next_thought: now, effort: None, ..life };
            (life.next_attempt, life.failures, life.problem) = (Timestamp::default(), 0, None);
            self.save(&life, [])?;
        }
        Ok(life)
    }

    fn tidy(&self, life: &mut Life) -> Result<()> {
        let now = self.clock.now();
        let kept = [self.config.life.keep_prompts, self.config.life.keep_tool_output];
        // Nothing outstays its time by more than a quarter.
        let every = kept.into_iter().filter_map(|keep| Some(keep.value()?.0 / 4)).fold(TIDY_EVERY, Duration::min);
        if now.duration_since(life.tidied).unsigned_abs() >= every {
            life.tidied = now;
            let time = self.config.home.time(&*self.clock);
            self.journal
                .commit(|tx| journal::expire(tx, &time, &self.config.life).and_then(|()| self.save(life, [])))?;
            self.history().expire().unwrap_or_else(|error| tracing::warn!("{error}"));
            self.receipts().expire()?;
            self.notes().expire_raw()?;
            self.warn_of_planted_orders()?;
        }
        Ok(())
    }

    /// Shows that a reflection or a plan has begun, and returns the id of its stored prompt.
    pub(crate) fn begin_chore(&self, life: &mut Life, state: State, request: &Request<'_>) -> Result<u64> {
        let start = if state == State::Planning { Event::PlanningStart } else { Event::ReflectionStart };
        life.state = state;
        self.journal.commit(|tx| {
            // Another try at the same chore is no news.
            self.save(life, (life.next_attempt == Timestamp::default()).then_some(start))?;
            journal::store_prompt(tx, self.clock.now(), request)
        })
    }
}
