//! A think cycle: a task that is one conversation, moved on by one round of the loop at each step.

use std::sync::Arc;

use jiff::Timestamp;
use pagu_agent::{Agent, AgentError, Conversation, Round, Status};
use pagu_llm::Models;
use pagu_protocol::{Event, Message, Origin, State, Trigger, text};
use pagu_runtime::{Kind, NewTask, Transcript};
use pagu_tools::Output;
use serde::{Deserialize, Serialize};

use crate::{
    Crab, Error, Next, ProjectStep, Result, World,
    approvals::Sequel,
    inbox::{self, Item},
    journal::{self, Slot},
    life::Life,
    news::News,
    recorder::{CycleRecorder, result_event},
    schedule::Assignment,
};

const CYCLES_KEPT: u32 = 200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cycle {
    pub number: u64,
    /// Whom it works for now. The owner can take over a cycle that began without them.
    pub origin: Origin,
    pub trigger: Trigger,
    pub assignment: Option<Assignment>,
    /// The journal's length when the cycle began.
    pub after_seq: u64,
    /// The newest inbox item in the conversation.
    pub heard: i64,
    /// The ids of the messages that its next words answer.
    #[serde(default)]
    pub answers: Vec<String>,
    pub owes_answer: bool,
    pub listening_until: Option<Timestamp>,
    pub has_read: bool,
    #[serde(default)]
    pub form: Form,
    /// The project that it works on, and the step.
    pub step: Option<(String, ProjectStep)>,
    /// The stored request behind the latest reply.
    pub prompt: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Form {
    /// The model has its tools, and hears what arrives.
    #[default]
    Open,
    /// Code makes the one call.
    Call,
    /// A small model says one thing: its next question, an answer, or what a file says.
    Question,
    Answer {
        receipts: String,
    },
    Summary {
        path: String,
        opening: String,
    },
}

/// A cycle with its conversation.
pub(crate) struct Talk {
    pub cycle: Cycle,
    pub conversation: Conversation,
    pub transcript: Transcript,
}

impl Cycle {
    /// [`Crab::begin`] gives it its number.
    pub fn new(origin: Origin, trigger: Trigger) -> Self {
        Self {
            number: 0,
            origin,
            trigger,
            assignment: None,
            after_seq: 0,
            heard: 0,
            answers: Vec::new(),
            owes_answer: false,
            listening_until: None,
            has_read: false,
            form: Form::Open,
            step: None,
            prompt: None,
        }
    }

    pub fn task(&self) -> String {
        format!("cycle {}", self.number)
    }

    /// Whether somebody waits for it.
    pub fn has_heard(&self) -> bool {
        self.heard > 0
    }

    /// An agent's words and the owner's never share a cycle, so that neither acts with the other's rights.
    pub fn may_hear(&self, from: &Origin) -> bool {
        match (&self.origin, from) {
            (Origin::Agent(_), _) | (_, Origin::Agent(_)) => self.origin == *from,
            _ => true,
        }
    }

    pub fn take_in(&mut self, news: &News) {
        (self.heard, self.origin) = (news.up_to, news.from.clone());
        self.answers.extend(news.ids.iter().cloned());
        self.owes_answer |= news.has_messages;
    }
}

impl Crab {
    /// The newest, if the owner has spoken while another was held up.
    pub(crate) fn open_cycle(&self) -> Result<Option<Cycle>> {
        Ok(self.open_cycles()?.pop().filter(|cycle| cycle.number > self.busy_with))
    }

    /// Oldest first.
    pub(crate) fn open_cycles(&self) -> Result<Vec<Cycle>> {
        let open = self.runtime.tasks.select("kind = 'cycle' AND ended IS NULL", [])?;
        let mut cycles: Vec<Cycle> = open.into_iter().map(|task| task.data).collect();
        cycles.sort_by_key(|cycle| cycle.number);
        Ok(cycles)
    }

    pub(crate) fn talk(&self, cycle: Cycle) -> Result<Talk> {
        let (conversation, transcript) = Conversation::load(&self.runtime.tasks, &cycle.task())?;
        Ok(Talk { cycle, conversation, transcript })
    }

    pub(crate) async fn think(&self, life: &mut Life, models: &Arc<Models>, world: &World) -> Result<Next> {
        life.state = State::Thinking;
        let talk = match self.open_cycle()? {
            Some(cycle) => self.talk(cycle)?,
            None => self.begin_cycle(life, models, world).await?,
        };
        self.in_task(&talk.cycle.task()).go_on(life, talk, models, world).await
    }

    pub(crate) async fn go_on(
        &self,
        life: &mut Life,
        mut talk: Talk,
        models: &Arc<Models>,
        world: &World,
    ) -> Result<Next> {
        if let Some(until) = talk.cycle.listening_until
            && !self.listen(&mut talk)?
        {
            life.state = State::Listening;
            return Ok(Next::At(until));
        }
        let Talk { cycle, conversation, .. } = &mut talk;
        let has_finished = matches!(conversation.messages().last(), Some(Message::Assistant(_)));
        let has_room = conversation.can_hear() && !has_finished && !life.hears_singly;
        if has_room && cycle.form == Form::Open && conversation.rounds() < self.config.life.cycle_rounds {
            self.hear(cycle, conversation, models).await?;
        }
        // A small model's question cannot take in news, so it gives way.
        if cycle.form == Form::Question && !has_finished && self.db.read(inbox::newest)? > 0 {
            return self.end_cycle(life, &talk, Ok(String::new()));
        }
        if let Some(Message::Tool(result)) = conversation.messages().last().filter(|_| cycle.form == Form::Call) {
            let result = result.clone();
            return self.end_call(life, &talk, &result);
        }
        let agent = self.agent(cycle, models).await?;
        self.journal.commit(|_| self.save_cycle(&talk, false).and_then(|()| self.save(life, [])))?;

        let recorder = CycleRecorder::new(self, &agent, talk.cycle, &talk.transcript);
        let round = agent.round(&mut talk.conversation, &recorder);
        let round = self.answering_meanwhile(round, &recorder, world).await?;
        (talk.cycle, *life) = (recorder.into_cycle(), self.db.read(|tx| Slot::Life.get(tx))?);
        match round {
            Ok(_) if talk.cycle.form == Form::Call => Ok(Next::Now),
            Ok(Round::Continue | Round::Waiting) => Ok(Next::Now),
            Ok(Round::Done(answer)) if talk.cycle.form != Form::Open => {
                self.end_cycle(life, &talk, Ok(self.small_thought(&talk.cycle.form, &answer)))
            }
            Ok(Round::Done(answer)) => self.end_cycle(life, &talk, Ok(answer)),
            Ok(Round::Stopped(status)) => self.end_cycle(life, &talk, Err(status)),
            Err(AgentError::Model(error)) => self.set_aside(life, talk, &agent, error).await.map(|()| Next::Now),
            Err(other) => Err(Error::Io(std::io::Error::other(other))),
        }
    }

    async fn agent(&self, cycle: &Cycle, models: &Arc<Models>) -> Result<Agent> {
        let (settings, model) = (&self.config.life, models.info());
        let assignment = cycle.assignment.as_ref().filter(|_| !cycle.has_heard());
        let mut scope = self.scope(&cycle.task(), &cycle.origin, true)?.with_models(models.clone());
        scope.budget.purpose =
            if cycle.has_heard() { "talk" } else { assignment.map_or("think", |work| &work.purpose) }.into();
        scope.approver = self.approvals().approver(Sequel::Cycle, &cycle.origin);
        let mut tools = self.toolbox(&scope, model.small).await;
        if cycle.form == Form::Call {
            tools.add(self.research_tool()).add(self.project_tool());
        }
        let agent = Agent::new(scope, self.prompts().system_prompt(&model)?, tools);
        let agent = if cycle.form == Form::Open { agent } else { agent.without_offering_tools() };
        Ok(agent
            .block_tools(assignment.filter(|work| !work.may_speak()).map(|_| "respond"))
            .max_rounds(settings.cycle_rounds)
            .max_output_tokens(settings.cycle_output_tokens))
    }

    async fn begin_cycle(&self, life: &mut Life, models: &Models, world: &World) -> Result<Talk> {
        let model = models.info();
        let news = self.news(0, &model, life.hears_singly).await?;
        let assignment = self.assignments().next()?.filter(|_| news.is_none());
        if let Some(project) = self.projects().next()?.filter(|_| news.is_none() && assignment.is_none()) {
            return self.begin_step(life, &project);
        }
        let trigger = match &news {
            Some(news) if news.has_files => Trigger::File,
            Some(_) => Trigger::Message,
            None if assignment.is_some() => Trigger::Assignment,
            None if life.waking => Trigger::Wake,
            None if self.db.read(|tx| Slot::Focus.get(tx))? => Trigger::Focus,
            None => Trigger::Free,
        };
        let nudge = match &assignment {
            Some(assignment) => self.assignments().nudge_for(assignment),
            None => self.prompts().nudge(trigger, news.as_ref(), life, &model, world).await?,
        };
        life.waking &= news.is_some() || trigger == Trigger::Assignment;
        let origin = assignment.as_ref().and_then(|assignment| assignment.from.clone()).unwrap_or(Origin::Crab);
        let owes_answer = news.is_some() && model.small;
        let mut cycle = Cycle { assignment, owes_answer, form: nudge.form, ..Cycle::new(origin, trigger) };
        news.iter().for_each(|news| cycle.take_in(news));
        self.journal.commit(|tx| {
            if nudge.shows_room {
                Slot::Snapshot.clear(tx)?;
            }
            if cycle.origin.is_owner() {
                self.projects().rouse()?;
            }
            self.begin(life, cycle, vec![nudge.message], nudge.mood)
        })
    }

    pub(crate) fn begin(
        &self,
        life: &mut Life,
        cycle: Cycle,
        messages: Vec<Message>,
        mood: Option<String>,
    ) -> Result<Talk> {
        life.cycles += 1;
        let cycle = Cycle { number: life.cycles, after_seq: self.db.read(journal::last_seq)?, ..cycle };
        let (task, tasks, trigger) = (cycle.task(), &self.runtime.tasks, cycle.trigger);
        let mut talk = Talk { cycle, conversation: Conversation::default(), transcript: tasks.transcript(&task) };
        messages.into_iter().for_each(|message| talk.conversation.push(message));
        self.journal.commit(|_| {
            tasks.start(NewTask { id: &task, kind: Kind::Cycle, origin: &talk.cycle.origin }, &talk.cycle)?;
            self.save_cycle(&talk, false)?;
            self.in_task(&task).save(life, [Event::CycleStart { cycle: life.cycles, trigger, mood }])
        })?;
        Ok(talk)
    }

    /// Adds what has arrived since the last model call.
    async fn hear(&self, cycle: &mut Cycle, conversation: &mut Conversation, models: &Models) -> Result<()> {
        // What the model has not answered yet is enough for one request.
        let oldest = self.db.read(|tx| inbox::waiting(tx, 0, 1))?.pop();
        if oldest.is_some_and(|oldest| oldest.number > cycle.heard && cycle.may_hear(&oldest.from))
            && let Some(news) = self.news(cycle.heard, &models.info(), false).await?
        {
            cycle.take_in(&news);
            conversation.push(Message::User { text: news.text, images: news.images });
        }
        Ok(())
    }

    /// Gives `respond` its result if an answer has come or the window has closed. False while it stays open.
    fn listen(&self, talk: &mut Talk) -> Result<bool> {
        let cycle = &mut talk.cycle;
        let (output, answered) = match self.db.read(|tx| inbox::waiting(tx, cycle.heard, 1))?.pop() {
            Some(inbox::Unheard { number, id, from, item: Item::Message(reply) }) if cycle.may_hear(&from) => {
                let words = format!("{} answers: {reply}", crate::news::speaker(&from));
                (cycle.heard, cycle.origin, cycle.answers, cycle.owes_answer) = (number, from, vec![id], true);
                (words, true)
            }
            None if cycle.listening_until > Some(self.clock.now()) => return Ok(false),
            _ => {
                cycle.answers.clear();
                ("Your owner got the message and has not answered. Do not say it again.".into(), false)
            }
        };
        cycle.listening_until = None;
        let result = talk.conversation.resolve(Output::ok(output));
        self.journal.commit(|_| {
            self.journal.log(Event::ReplyWindowClosed { answered })?;
            result.iter().try_for_each(|result| self.journal.log(result_event(result)))?;
            self.save_cycle(talk, false).map(|()| true)
        })
    }

    fn end_cycle(&self, life: &mut Life, talk: &Talk, outcome: Result<String, Status>) -> Result<Next> {
        let (cycle, status) = (&talk.cycle, outcome.as_ref().err().copied().unwrap_or(Status::Done));
        self.journal.commit(|tx| {
            self.assignments().hand_in(tx, cycle, &outcome)?;
            self.note_alerts(tx, cycle)?;
            if let Some((id, step)) = &cycle.step {
                self.projects().end(id, step, cycle.after_seq, outcome.as_ref().err().map(|status| status.name()))?;
            }
            // Work by the clock leads to no reflection and no plan, so it costs its own calls and no more.
            if cycle.assignment.is_some() && !cycle.has_heard() && outcome.is_ok() {
                return self.close_cycle(life, talk, status);
            }
            let written = journal::select(tx, "WHERE type = 'wrote' AND seq > ?", [journal::sql(cycle.after_seq)])?;
            let has_written =
                written.iter().any(|it| !matches!(&it.event, Event::Wrote { path } if path == "projects.md"));
            life.cycles_only_reading =
                if has_written { 0 } else { life.cycles_only_reading + u32::from(cycle.has_read) };
            // Work that the owner has just handed over is not planned away.
            life.cycles_since_plan = if cycle.trigger == Trigger::File { 0 } else { life.cycles_since_plan + 1 };
            match outcome {
                Ok(answer) => self.keep_thought(life, cycle, &answer, has_written)?,
                Err(status) => {
                    life.repeating = status == Status::Loop;
                    let why = if life.repeating { "it was repeating itself" } else { "it reached `cycle_rounds`" };
                    let unanswered = if cycle.owes_answer { ", before it had answered you" } else { "" };
                    let name = text::one_line(&self.identity.name, 40);
                    self.journal
                        .log(Event::Notice { text: format!("{name}'s cycle was stopped because {why}{unanswered}") })?;
                }
            }
            self.close_cycle(life, talk, status)
        })?;
        Ok(Next::Now)
    }

    /// The journal has all that was said, so only the cycle's line in the history stays.
    pub(crate) fn close_cycle(&self, life: &mut Life, talk: &Talk, status: Status) -> Result<()> {
        let (task, tasks) = (talk.cycle.task(), &self.runtime.tasks);
        let crab = self.in_task(&task);
        self.runtime.release(&task);
        self.journal.commit(|tx| {
            tasks.update(&task, &())?;
            tasks.end(&task, status.name())?;
            tasks.discard_state(&task)?;
            let old = "kind = 'cycle' AND ended NOTNULL ORDER BY started DESC LIMIT -1 OFFSET ?";
            tasks.delete(old, [CYCLES_KEPT])?;
            crab.report_change(tx, &task)?;
            life.state = if self.open_cycles()?.is_empty() { State::Idle } else { State::Thinking };
            let (usage, stopped) = (talk.conversation.usage(), status == Status::Cancelled);
            crab.save(life, [Event::CycleEnd { cycle: talk.cycle.number, usage, stopped }])
        })
    }

    pub(crate) fn save_cycle(&self, talk: &Talk, is_rewritten: bool) -> Result<()> {
        self.runtime.tasks.update(&talk.cycle.task(), &talk.cycle)?;
        Ok(talk.conversation.store(&talk.transcript, is_rewritten)?)
    }
}
