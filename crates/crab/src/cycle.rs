//! A think cycle: one conversation, moved on by one round of the loop at each step.

use std::sync::Arc;

use pagu_agent::{Agent, AgentError, Conversation, Round, Status};
use pagu_llm::Models;
use pagu_protocol::{Event, Message, State, Trigger, text};
use pagu_tools::Output;

use crate::{
    Crab, Error, Next, Result, World,
    changes::Doer,
    guide::{Guide, Lead},
    inbox::{self, Item},
    journal::{self, Slot},
    life::{Cycle, Life},
    recorder::Scribe,
    trust::Sequel,
};

impl Crab {
    pub(crate) async fn think(&self, life: &mut Life, models: &Arc<Models>, world: &World) -> Result<Next> {
        let mut talk: Conversation = self.db.read(|tx| Slot::Conversation.get(tx))?;
        life.state = State::Thinking;
        let mut cycle = match life.cycle.clone() {
            Some(cycle) => cycle,
            None => self.begin_cycle(life, &mut talk, models, world).await?,
        };
        if let Some(until) = cycle.listening_until
            && !self.listen(life, &mut cycle, &mut talk)?
        {
            life.state = State::Listening;
            return Ok(Next::At(until));
        }
        let has_finished = matches!(talk.messages().last(), Some(Message::Assistant(_)));
        let has_room = talk.can_hear() && !has_finished && !life.hears_singly;
        if has_room && cycle.guide.is_none() && talk.rounds() < self.config.life.cycle_rounds {
            self.hear(&mut cycle, &mut talk, models).await?;
        }
        // A guide cannot take in news, so its cycle gives way unless it is about to write or already serves the owner.
        let is_looking = matches!(cycle.guide, Some(Guide::Asking | Guide::Looking { .. }));
        if is_looking && talk.can_hear() && self.db.read(inbox::newest)? > 0 {
            return self.end_cycle(life, &talk, Ok(String::new())).map(|()| Next::Now);
        }
        if let Some(guide) = &mut cycle.guide
            && let Lead::Finished(thought) = self.lead(guide, &mut talk)?
        {
            return self.end_cycle(life, &talk, Ok(thought)).map(|()| Next::Now);
        }
        let (agent, is_guided) = (self.agent(&cycle, models).await?, cycle.guide.is_some());
        life.cycle = Some(cycle);
        self.save_cycle(life, &talk, [])?;

        let round = match agent.round(&mut talk, &Scribe::new(self, life)).await {
            Ok(round) => round,
            Err(AgentError::Model(error)) => {
                return self.set_aside(life, &mut talk, &agent, error).await.map(|()| Next::Now);
            }
            Err(other) => return Err(Error::Io(std::io::Error::other(other))),
        };
        match round {
            Round::Continue | Round::Waiting => {}
            Round::Done(_) if is_guided => {}
            Round::Done(answer) => self.end_cycle(life, &talk, Ok(answer))?,
            Round::Stopped(status) => self.end_cycle(life, &talk, Err(status))?,
        }
        Ok(Next::Now)
    }

    async fn agent(&self, cycle: &Cycle, models: &Arc<Models>) -> Result<Agent> {
        let (settings, model) = (&self.config.life, models.info());
        let assignment = cycle.assignment.as_ref().filter(|_| !cycle.serves_owner());
        let purpose = if cycle.serves_owner() { "talk" } else { assignment.map_or("think", |work| &work.purpose) };
        let (system, tools) = (self.system_prompt(&model)?, self.toolbox(&model).await?);
        let agent = match cycle.guide {
            // The guide makes the calls, and each of its instructions is whole in itself.
            Some(_) => Agent::new(models.clone(), system, tools).without_offering_tools().before_model(|messages| {
                messages.drain(..messages.len().saturating_sub(1));
            }),
            None => Agent::new(models.clone(), system, tools),
        };
        Ok(self
            .asking(self.wary(agent), Sequel::Cycle)
            .configured(&self.config)
            .block_tools(assignment.filter(|work| !work.may_speak()).map(|_| "respond"))
            .charged_to(Some(&self.identity.id), purpose, cycle.serves_owner())
            .max_rounds(settings.cycle_rounds)
            .max_output_tokens(settings.cycle_output_tokens))
    }

    async fn begin_cycle(
        &self,
        life: &mut Life,
        talk: &mut Conversation,
        models: &Models,
        world: &World,
    ) -> Result<Cycle> {
        let model = models.info();
        let news = self.news(0, &model, life.hears_singly).await?;
        let assignment = self.next_assignment()?.filter(|_| news.is_none());
        let trigger = match &news {
            Some(news) if news.has_files => Trigger::File,
            Some(_) => Trigger::Message,
            None if assignment.is_some() => Trigger::Assignment,
            None if life.waking => Trigger::Wake,
            None if self.db.read(|tx| Slot::Focus.get(tx))? => Trigger::Focus,
            None => Trigger::Free,
        };
        let nudge = match &assignment {
            Some(assignment) => self.nudge_for(assignment),
            None => self.nudge(trigger, news.as_ref(), life, &model, world).await?,
        };
        let cycle = Cycle {
            trigger,
            assignment,
            after_seq: self.db.read(journal::last_seq)?,
            heard: news.as_ref().map_or(0, |news| news.up_to),
            owes_answer: news.as_ref().is_some_and(|news| news.has_messages || model.small),
            listening_until: None,
            has_read: false,
            guide: nudge.guide,
            prompt: None,
        };
        *talk = Conversation::default();
        talk.push(nudge.message);
        life.cycles += 1;
        life.waking &= news.is_some() || trigger == Trigger::Assignment;
        life.cycle = Some(cycle.clone());
        self.commit(|tx| {
            if nudge.shows_room {
                Slot::Snapshot.clear(tx)?;
            }
            self.save_cycle(life, talk, [Event::CycleStart { cycle: life.cycles, trigger, mood: nudge.mood }])
        })?;
        Ok(cycle)
    }

    /// Adds what has arrived since the last model call.
    async fn hear(&self, cycle: &mut Cycle, talk: &mut Conversation, models: &Models) -> Result<()> {
        // What the model has not answered yet is enough for one request.
        let oldest = self.db.read(|tx| inbox::waiting(tx, 0, 1))?.pop();
        let is_behind = oldest.is_some_and(|(id, _)| id <= cycle.heard);
        if !is_behind && let Some(news) = self.news(cycle.heard, &models.info(), false).await? {
            cycle.heard = news.up_to;
            cycle.owes_answer |= news.has_messages;
            talk.push(Message::User { text: news.text, images: news.images });
        }
        Ok(())
    }

    /// Gives `respond` its result if the owner has answered or the window has closed. False while it stays open.
    fn listen(&self, life: &mut Life, cycle: &mut Cycle, talk: &mut Conversation) -> Result<bool> {
        let next = self.db.read(|tx| inbox::waiting(tx, cycle.heard, 1))?.pop();
        let (output, answered) = match next {
            Some((id, Item::Message(reply))) => {
                (cycle.heard, cycle.owes_answer) = (id, true);
                (format!("Your owner answers: {reply}"), true)
            }
            None if cycle.listening_until > Some(self.clock.now()) => return Ok(false),
            _ => ("Your owner got the message and has not answered. Do not say it again.".into(), false),
        };
        cycle.listening_until = None;
        life.cycle = Some(cycle.clone());
        let result = talk.resolve(Output::ok(output)).map(|result| Scribe::result_event(&result));
        self.save_cycle(life, talk, [Event::ReplyWindowClosed { answered }].into_iter().chain(result))?;
        Ok(true)
    }

    fn end_cycle(&self, life: &mut Life, talk: &Conversation, outcome: Result<String, Status>) -> Result<()> {
        let Some(cycle) = life.cycle.take() else { return Ok(()) };
        self.commit(|tx| {
            self.hand_in(tx, &cycle, &outcome)?;
            // Work by the clock leads to no reflection and no plan, so it costs its own calls and no more.
            if cycle.assignment.is_some() && !cycle.serves_owner() && outcome.is_ok() {
                return self.close_cycle(life, talk);
            }
            let written = journal::select(tx, "WHERE type = 'wrote' AND seq > ?", [journal::sql(cycle.after_seq)])?;
            let has_written =
                written.iter().any(|it| !matches!(&it.event, Event::Wrote { path } if path == "projects.md"));
            life.cycles_only_reading =
                if has_written { 0 } else { life.cycles_only_reading + u32::from(cycle.has_read) };
            // Work that the owner has just handed over is not planned away.
            life.cycles_since_plan = if cycle.trigger == Trigger::File { 0 } else { life.cycles_since_plan + 1 };
            match outcome {
                Ok(answer) => self.keep_thought(life, &cycle, &answer, has_written)?,
                Err(status) => {
                    life.repeating = status == Status::Loop;
                    let why = if life.repeating { "it was repeating itself" } else { "it reached `cycle_rounds`" };
                    let unanswered = if cycle.owes_answer { ", before it had answered you" } else { "" };
                    let name = text::one_line(&self.identity.name, 40);
                    self.log(Event::Notice { text: format!("{name}'s cycle was stopped because {why}{unanswered}") })?;
                }
            }
            self.close_cycle(life, talk)
        })
    }

    pub(crate) fn close_cycle(&self, life: &mut Life, talk: &Conversation) -> Result<()> {
        life.state = State::Idle;
        self.commit(|tx| {
            Slot::Conversation.clear(tx)?;
            self.report_change(tx, Doer::Cycle(life.cycles))?;
            self.save(life, [Event::CycleEnd { cycle: life.cycles, usage: talk.usage() }])
        })
    }

    pub(crate) fn save_cycle(
        &self,
        life: &Life,
        talk: &Conversation,
        events: impl IntoIterator<Item = Event>,
    ) -> Result<()> {
        self.commit(|tx| Slot::Conversation.set(tx, talk).and_then(|()| self.save(life, events)))
    }
}
