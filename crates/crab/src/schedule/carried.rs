//! A crab with no model of its own, whose messages, heartbeat, monitors and tasks Claude Code carries.
//!
//! Each is an ordinary cycle with one `claude -p` in place of the rounds, so that stopping it works as ever.

use jiff::{SignedDuration, civil::Date};
use pagu_agent::Status;
use pagu_config::{ClaudeMay, Config, Provider};
use pagu_llm::{Choice, ModelError, ModelInfo, Providers};
use pagu_protocol::{Event, Origin, State, Trigger, text::clip};

use super::Assignment;
use crate::{
    Closing, Crab, MAX_MESSAGE_CHARS, Next, Result, SessionStatus, World,
    cycle::{Cycle, Talk},
    journal::{self, Slot},
    life::Life,
    news::News,
    prompt::{data, fill, list},
};

const WINDOW: u32 = 200_000;
const TALK_SHOWN: usize = 12;
const CLOSING: &str = "End with a line that says only `STATUS: completed`, `STATUS: partial` or `STATUS: blocked`.";
const CUT_SHORT: &str = "pagu stopped while Claude Code worked on this, so it may be half done. It was not run again.";

/// Whether the owner has set Claude Code up, and has chosen no model. pagu falls back on the local one by itself.
pub async fn leaves_work_to_claude(config: &Config, providers: &Providers) -> bool {
    let is_none = |choice: Choice| {
        choice.provider == Provider::None || choice.provider == Provider::Local && config.models.model.is_none()
    };
    config.rhythm.claude_runs_per_day > 0
        && providers.choice(config).await.map_or(config.models.model.is_none(), is_none)
}

impl Crab {
    pub(crate) async fn is_carried(&self, world: &World) -> bool {
        self.identity.project.is_some() && leaves_work_to_claude(&self.config, &world.providers).await
    }

    pub(crate) async fn carry(&self, life: &mut Life) -> Result<Next> {
        if let Some(cycle) = self.open_cycle()? {
            return self.in_task(&cycle.task()).end_carried(life, &self.talk(cycle)?, Err(CUT_SHORT.into()));
        }
        let news = self.news(0, &ModelInfo::new("claude-code", "claude-code", WINDOW), false).await?;
        let assignment = self.assignments().next()?.filter(|_| news.is_none());
        let from = news
            .as_ref()
            .map(|news| news.from.clone())
            .or(assignment.as_ref().map(|work| work.from.clone().unwrap_or(Origin::Crab)));
        let Some(from) = from else {
            if life.state != State::Idle && life.next_attempt <= self.clock.now() {
                life.state = State::Idle;
                self.save(life, [])?;
            }
            return Ok(Next::OnInput);
        };
        let (prompt, runs) = (self.carried_prompt(news.as_ref(), assignment.as_ref())?, self.room_for_a_run(&from)?);
        let model = self.assignments().model()?;
        // Nobody that the owner has not chosen may steer a program which runs outside the sandbox.
        let is_outsiders = from.is_outsider();
        let may =
            if is_outsiders || self.config.agent.dry_run { ClaudeMay::Read } else { self.config.rhythm.claude_may };
        let talk = self.begin_carried(life, from, news, assignment)?;
        self.db.write(|tx| Slot::ClaudeRuns.set(tx, &runs))?;
        let crab = self.in_task(&talk.cycle.task());
        match crab.claude_code().carry(&prompt, model.as_deref(), may).await {
            Ok(report) => crab.end_carried(life, &talk, if report.ok { Ok(report.output) } else { Err(report.output) }),
            // Nothing was done, so the work waits for another try.
            Err(error) => {
                self.db.write(|tx| Slot::ClaudeRuns.set(tx, &(runs.0, runs.1 - 1)))?;
                crab.close_cycle(life, &talk, Status::Error)?;
                Err(ModelError::Unavailable(error.to_string()).into())
            }
        }
    }

    /// Today's count with one more run. The last fifth of them is kept for the owner's own messages.
    fn room_for_a_run(&self, from: &Origin) -> Result<(Date, u32)> {
        let (time, most) = (self.config.home.time(&*self.clock), self.config.rhythm.claude_runs_per_day);
        let (day, runs): (Date, u32) = self.db.read(|tx| Slot::ClaudeRuns.get(tx))?;
        let runs = if day == time.date() { runs } else { 0 };
        if runs < if from.is_owner() { most } else { most - most / 5 } {
            return Ok((time.date(), runs + 1));
        }
        let midnight = time.date().tomorrow().and_then(|day| time.zone.to_timestamp(day.into()));
        let until =
            midnight.map_or(self.clock.now() + SignedDuration::from_hours(1), |midnight| midnight + time.jump());
        let message = format!(
            "Claude Code has had {runs} of its {most} runs today (`claude_runs_per_day`). The rest waits for midnight"
        );
        Err(ModelError::Budget { message, until: Some(until) }.into())
    }

    fn carried_prompt(&self, news: Option<&News>, assignment: Option<&Assignment>) -> Result<String> {
        let cleared: u64 = self.db.read(|tx| Slot::Cleared.get(tx))?;
        let mut talk = self.db.read(|tx| journal::latest(tx, &["message", "said"], TALK_SHOWN))?;
        talk.sort_by_key(|entry| entry.seq);
        let lines = talk.iter().filter(|entry| entry.seq > cleared).filter_map(|entry| match &entry.event {
            Event::Message { text, id, from: Origin::Owner } if news.is_some_and(|news| !news.ids.contains(id)) => {
                Some(format!("Your owner: {text}"))
            }
            Event::Said { text, .. } if news.is_some() => Some(format!("You: {text}")),
            _ => None,
        });
        let work = assignment.map(|work| self.assignments().nudge_for(work).message.text().to_owned());
        let values = [
            ("name", self.identity.name.clone()),
            ("skills", self.config.home.path().join("skills").display().to_string()),
            ("orders", self.handover()?.orders),
            ("talk", data("the conversation", &list(lines, 1_500))),
            ("work", work.or(news.map(|news| news.text.clone())).unwrap_or_default()),
            ("closing", assignment.filter(|work| work.is_session()).map(|_| CLOSING.into()).unwrap_or_default()),
        ];
        Ok(fill(include_str!("../../prompts/carried.md"), &values))
    }

    fn begin_carried(
        &self,
        life: &mut Life,
        origin: Origin,
        news: Option<News>,
        assignment: Option<Assignment>,
    ) -> Result<Talk> {
        life.state = State::Thinking;
        let trigger = if assignment.is_some() { Trigger::Assignment } else { Trigger::Message };
        let mood = assignment.as_ref().map(|work| work.purpose.clone());
        let mut cycle = Cycle { assignment, ..Cycle::new(origin, trigger) };
        news.iter().for_each(|news| cycle.take_in(news));
        self.begin(life, cycle, Vec::new(), mood)
    }

    fn end_carried(&self, life: &mut Life, talk: &Talk, answer: Result<String, String>) -> Result<Next> {
        let (cycle, status) = (&talk.cycle, if answer.is_ok() { Status::Done } else { Status::Error });
        let (mut words, mut closing) = (answer.clone().unwrap_or_else(|why| why), SessionStatus::Partial);
        self.journal.commit(|tx| {
            if cycle.assignment.as_ref().is_some_and(Assignment::is_session) && self.sessions().open()?.is_some() {
                if let Some((before, after)) = words.clone().rsplit_once("STATUS:") {
                    let word = after.split(|letter: char| !letter.is_alphabetic()).find(|word| !word.is_empty());
                    closing = serde_json::from_value(word.unwrap_or_default().to_lowercase().into()).unwrap_or(closing);
                    words = before.trim_end_matches(['`', '*', ' ', '\n']).to_owned()
                        + after.split_once('\n').map_or("", |(_, rest)| rest);
                }
                self.sessions().close_after_cycle(Closing { status: closing, lessons: Vec::new() })?;
            }
            let text = clip(&words, MAX_MESSAGE_CHARS).into_owned();
            self.keep_heard(tx, life, cycle, "")?;
            match (&cycle.assignment, &answer) {
                (None, _) => self.journal.log(Event::Said { text, until: None, answers: cycle.answers.clone() })?,
                (Some(_), Ok(_)) => self.assignments().hand_in(tx, cycle, &Ok(text))?,
                (Some(_), Err(_)) => {
                    self.assignments().abandon(cycle, &text)?;
                    self.journal.log(Event::Error { text })?;
                }
            }
            life.replied(pagu_protocol::Usage::default());
            life.effort = None;
            self.close_cycle(life, talk, status)
        })?;
        Ok(Next::Now)
    }
}
