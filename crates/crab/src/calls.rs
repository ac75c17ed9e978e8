//! Cycles in which code makes the one call: a project's next step, or an order of the owner's in a set phrase.
//!
//! Such a call passes the same permissions as a model's, can be stopped and undone, and needs no model.

use std::sync::Arc;

use pagu_llm::Models;
use pagu_protocol::{Assistant, Event, Message, Origin, State, ToolCall, ToolResult, Trigger};
use serde_json::{Value, json};

use crate::{
    Crab, Next, Project, Result, StepKind, World,
    cycle::{Cycle, Form, Talk},
    inbox::{self, Item},
    life::Life,
};

const REPORT_IMPORTANCE: u8 = 7;

pub(crate) enum Call {
    UnderWay(Box<Cycle>),
    Order { heard: i64, id: String, words: String, arguments: Value },
    Step(Box<Project>),
}

impl Crab {
    /// A step gives way to what waits for the model, unless that `is_held_back`.
    pub(crate) fn next_call(&self, is_held_back: bool) -> Result<Option<Call>> {
        let open = self.open_cycle()?;
        if let Some(cycle) = open.as_ref().filter(|cycle| cycle.form == Form::Call) {
            return Ok(Some(Call::UnderWay(cycle.clone().into())));
        }
        let oldest = self.db.read(|tx| inbox::waiting(tx, 0, 1))?.pop();
        if let Some(inbox::Unheard { number, id, from: Origin::Owner, item: Item::Message(words) }) = &oldest
            && open.as_ref().is_none_or(|cycle| cycle.heard < *number && cycle.listening_until.is_none())
            && let Some(order) = self.projects().order_in(words)?
        {
            return Ok(Some(Call::Order {
                heard: *number,
                id: id.clone(),
                words: words.clone(),
                arguments: json!(order),
            }));
        }
        let is_free = open.is_none() && oldest.is_none() && self.assignments().next()?.is_none();
        let may_begin = self.busy_with == 0 && (is_free || is_held_back);
        Ok(if may_begin { self.projects().urgent()?.map(|project| Call::Step(project.into())) } else { None })
    }

    pub(crate) async fn make_call(
        &self,
        call: Call,
        life: &mut Life,
        models: &Arc<Models>,
        world: &World,
    ) -> Result<Next> {
        life.state = State::Thinking;
        let talk = match call {
            Call::UnderWay(cycle) => self.talk(*cycle)?,
            Call::Step(project) => self.begin_step(life, &project)?,
            Call::Order { heard, id, words, arguments } => {
                let cycle =
                    Cycle { heard, answers: vec![id], form: Form::Call, ..Cycle::new(Origin::Owner, Trigger::Message) };
                self.begin(life, cycle, vec![Message::user(words), calling("project", arguments)], None)?
            }
        };
        self.in_task(&talk.cycle.task()).go_on(life, talk, models, world).await
    }

    /// The card opens the cycle. Research is then called for the model, and any other step is left to it.
    pub(crate) fn begin_step(&self, life: &mut Life, project: &Project) -> Result<Talk> {
        self.journal.commit(|_| {
            let project = self.projects().begin(&project.id)?;
            let step = project
                .steps
                .first()
                .cloned()
                .ok_or_else(|| crate::Error::Missing("the project has no step".into()))?;
            let (form, call) = match step.is_a_call() {
                true => (Form::Call, Some(calling("research", json!({"project": project.id})))),
                false => (Form::Open, None),
            };
            let (origin, mood) =
                (if step.by_owner { Origin::Owner } else { Origin::Crab }, format!("{}: {step}", project.id));
            let messages = [Message::user(self.projects().opening(&project))].into_iter().chain(call).collect();
            let cycle = Cycle { form, step: Some((project.id, step)), ..Cycle::new(origin, Trigger::Project) };
            self.begin(life, cycle, messages, Some(mood))
        })
    }

    pub(crate) fn end_call(&self, life: &mut Life, talk: &Talk, result: &ToolResult) -> Result<Next> {
        let (cycle, words) = (&talk.cycle, result.text.trim_start_matches("Error: "));
        self.journal.commit(|tx| {
            match &cycle.step {
                None => {
                    self.keep_heard(tx, life, cycle, "")?;
                    self.journal.log(Event::Said {
                        text: words.into(),
                        until: None,
                        answers: cycle.answers.clone(),
                    })?;
                }
                Some((id, step)) => {
                    self.projects().end(id, step, cycle.after_seq, Some(words).filter(|_| !result.ok))?;
                    // Upkeep leads to no reflection and no plan, so it costs its own calls and no more.
                    if let Some(project) =
                        self.projects().get(id).ok().filter(|_| result.ok && step.kind != StepKind::Revise)
                    {
                        let (title, path) = (&project.title, project.report.as_deref().unwrap_or_default());
                        let thought =
                            format!("{title} ({id}, in {path}): {} [importance: {REPORT_IMPORTANCE}]", project.answer);
                        life.cycles_since_plan += 1;
                        (life.cycles_only_reading, life.waking) = (0, false);
                        self.remember_thought(life, cycle, &crate::thought::Thought::parse(&thought), true)?;
                    }
                }
            }
            self.close_cycle(life, talk, if result.ok { pagu_agent::Status::Done } else { pagu_agent::Status::Error })?;
            // Whatever held the model back still does.
            if life.next_attempt > self.clock.now() {
                life.state = State::Resting;
                self.save(life, [])?;
            }
            Ok(Next::Now)
        })
    }
}

fn calling(name: &str, arguments: Value) -> Message {
    let calls = vec![ToolCall { id: "by_code".into(), name: name.into(), arguments }];
    Message::Assistant(Assistant { calls, ..Assistant::default() })
}
