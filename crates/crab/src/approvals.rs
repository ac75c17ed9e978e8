//! Calls that wait for the owner's yes, while the crab goes on with other work.
//!
//! After a yes pagu itself makes the call that the owner saw, once. No tool leads to [`Crab::answer`].

use jiff::Timestamp;
use pagu_agent::Agent;
use pagu_protocol::{ApprovalState, Event, Origin, ToolCall, text};
use pagu_runtime::{Answer, Approver, Kind, NewTask, Question, Why};
use pagu_tools::Output;
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Journal;
use crate::{
    Author, Crab, Error, MAX_MESSAGE_CHARS, Report, Result, Step,
    background::Halt,
    journal,
    prompt::{fill, fit},
    recorder::result_event,
    schedule::{Progress as Steps, rows},
};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

const MOST_PENDING: usize = 10;
const KEPT: u32 = 200;
const ASKERS_KEPT: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// `ASK-7`.
    pub id: String,
    /// The whole call, with nothing in it that does not show.
    pub text: String,
    /// Why it needs a yes.
    pub reason: String,
    pub state: ApprovalState,
    pub asked: Timestamp,
    pub expires: Timestamp,
    pub decided: Option<Timestamp>,
    /// For a made-up address: what `trusted_hosts` would have to list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

/// What goes on once an approved call has run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sequel {
    /// The model gets the result.
    Cycle,
    /// The rest of a job or a workflow.
    Steps { steps: Vec<Step>, args: Option<String>, author: Author },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    number: u32,
    pub approval: Approval,
    call: ToolCall,
    sequel: Sequel,
    /// The owner's words that the crab was working on.
    cause: String,
    /// What a yes agrees to.
    #[serde(default = "the_call")]
    granted: Vec<Why>,
    progress: Progress,
    /// The latest tasks that have stopped at it.
    #[serde(default)]
    askers: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Waiting,
    Running,
    /// The call has been made, and the steps after it are under way.
    Called,
    Over,
}

fn the_call() -> Vec<Why> {
    vec![Why::Listed]
}

/// Calls that wait for the owner's yes.
#[derive(Clone, Copy)]
pub struct Approvals<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Approvals<'_> {
    /// The latest 200, newest first.
    pub fn list(&self) -> Result<Vec<Approval>> {
        let requests = self.db.read(|tx| select(tx, "true ORDER BY number DESC", []))?;
        Ok(requests.into_iter().map(|request| self.as_of_now(request.approval)).collect())
    }

    /// The owner's answer, on disk when this returns. The driver then makes the call.
    pub fn answer(&self, id: &str, yes: bool) -> Result<Approval> {
        self.journal.change(|tx| {
            let number = id.trim().to_uppercase().trim_start_matches("ASK-").parse::<u32>().ok();
            let missing = || Error::Missing(format!("there is no request `{}`", text::one_line(id, 40)));
            let request = select(tx, "number = ?", [number])?.pop().ok_or_else(missing)?;
            let (approval, state) = (
                self.as_of_now(request.approval.clone()),
                if yes { ApprovalState::Approved } else { ApprovalState::Refused },
            );
            match approval.state {
                ApprovalState::Pending => self.enter(tx, request, state),
                old if old == state => Ok(approval),
                old => Err(Error::Invalid(format!(
                    "{} is already {}",
                    approval.id,
                    json!(old).as_str().unwrap_or_default()
                ))),
            }
        })
    }

    /// The open request at which a task has stopped.
    pub(crate) fn awaited_by(&self, task: &str) -> Result<Option<String>> {
        let open = self.db.read(|tx| select(tx, "is_open ORDER BY number DESC", []))?.into_iter();
        Ok(open.filter(|it| it.askers.iter().any(|asker| asker == task)).map(|it| it.approval.id).next())
    }

    /// Time runs out even while the crab is paused or pagu is stopped.
    fn as_of_now(&self, approval: Approval) -> Approval {
        let is_late = approval.state == ApprovalState::Pending && approval.expires <= self.clock.now();
        Approval { state: if is_late { ApprovalState::Expired } else { approval.state }, ..approval }
    }

    /// Stores each question for the owner, and tells the model that the call waits.
    pub(crate) fn approver(&self, sequel: Sequel, origin: &Origin) -> Approver {
        let (crab, is_owners) = (self.crab.clone(), origin.is_owner());
        Approver::new(move |question| {
            let told =
                crab.approvals().request_yes(question, &sequel, is_owners).unwrap_or_else(|error| error.to_string());
            std::future::ready(Answer::NotNow(told))
        })
    }

    /// Says why the call does not run now.
    fn request_yes(
        &self,
        Question { task, call, why, mut granted }: Question,
        sequel: &Sequel,
        is_owners: bool,
    ) -> Result<String> {
        let (now, patience) = (self.clock.now(), self.config.sandbox.approval_timeout.0);
        let (text, reason) = (visible(&format!("{} {}", call.name, call.arguments)), visible(&why.to_string()));
        if text.chars().count() > MAX_MESSAGE_CHARS {
            return Ok(format!(
                "it needs the owner's yes, and at over {MAX_MESSAGE_CHARS} characters is too long to ask for."
            ));
        }
        let host = if let Why::Address(host) = &why { Some(host.clone()) } else { None };
        granted.push(why);
        let waits = |id: &str| format!("it waits for the owner's yes as {id}, and will run by itself then ({reason}).");
        self.journal.commit(|tx| {
            let earlier = select(tx, "true ORDER BY number DESC", [])?;
            let owners =
                "WHERE type = 'message' AND coalesce(data ->> 'from', 'owner') = 'owner' ORDER BY seq DESC LIMIT 1";
            let spoken = journal::select(tx, owners, [])?.pop();
            // A no stands until the owner speaks again, or for as long as the question would have.
            let stands = |no: Timestamp| now < no + patience && spoken.as_ref().is_none_or(|words| words.at <= no);
            match earlier.iter().find(|old| old.approval.text == text) {
                Some(old) if old.progress == Progress::Waiting => {
                    let askers = std::iter::once(task).chain(old.askers.clone()).take(ASKERS_KEPT).collect();
                    return store(tx, &Request { askers, ..old.clone() }).map(|()| waits(&old.approval.id));
                }
                Some(Request {
                    approval: Approval { id, state: ApprovalState::Refused, decided: Some(no), .. },
                    ..
                }) if stands(*no) => {
                    return Ok(format!("the owner said no to this ({id})."));
                }
                _ => {}
            }
            if earlier.iter().filter(|old| old.approval.state == ApprovalState::Pending).count() >= MOST_PENDING {
                return Ok(format!("{reason}, and {MOST_PENDING} requests already wait for the owner."));
            }
            let cause = match spoken.map(|entry| entry.event) {
                Some(Event::Message { text, .. }) if is_owners => fit(&text, 4_000),
                _ => String::new(),
            };
            let number = earlier.first().map_or(1, |last| last.number + 1);
            let (id, state) = (format!("ASK-{number}"), ApprovalState::Pending);
            let call = ToolCall { id: id.clone(), ..call.clone() };
            let approval = Approval {
                id,
                text,
                reason: reason.clone(),
                state,
                asked: now,
                expires: now + patience,
                decided: None,
                host,
            };
            tx.execute("DELETE FROM approvals WHERE NOT is_open AND number <= ?", [number.saturating_sub(KEPT)])?;
            let (sequel, progress, askers) = (sequel.clone(), Progress::Waiting, vec![task]);
            let request = Request { number, approval, call, sequel, cause, granted, progress, askers };
            Ok(waits(&self.enter(tx, request, state)?.id))
        })
    }

    fn enter(&self, tx: &Connection, mut request: Request, state: ApprovalState) -> Result<Approval> {
        request.approval.state = state;
        request.approval.decided = (state != ApprovalState::Pending).then(|| self.clock.now());
        if matches!(state, ApprovalState::Refused | ApprovalState::Expired) {
            request.progress = Progress::Over;
            let why = if state == ApprovalState::Refused { "was refused" } else { "got no answer in time" };
            let id = &request.approval.id;
            self.crab.job_runs().answered(id, &Report::of(false, format!("not run: {id} {why}")))?;
        }
        let Approval { id, text, reason, .. } = request.approval.clone();
        self.journal.log(Event::Approval { id, state, text, reason })?;
        store(tx, &request).map(|()| request.approval)
    }

    /// Ends what has waited too long, and says when the next will have.
    pub(crate) fn expire(&self) -> Result<Option<Timestamp>> {
        let pending = |tx: &Connection| select(tx, "is_open AND data ->> '$.approval.state' = 'pending'", []);
        if self.db.read(pending)?.is_empty() {
            return Ok(None);
        }
        // Read again under the lock, so that an answer given just in time stands.
        self.journal.commit(|tx| {
            let mut requests = pending(tx)?;
            let is_late = |it: &mut Request| self.as_of_now(it.approval.clone()).state == ApprovalState::Expired;
            requests.extract_if(.., is_late).try_for_each(|it| self.enter(tx, it, ApprovalState::Expired).map(drop))?;
            Ok(requests.iter().map(|request| request.approval.expires).min())
        })
    }

    pub(crate) fn approved(&self) -> Result<Vec<Request>> {
        self.db.read(|tx| select(tx, "is_open AND data ->> '$.approval.state' = 'approved' ORDER BY number", []))
    }

    /// Makes the call as a task of its own, and then goes on with whatever it had held up.
    pub(crate) async fn run(&self, mut request: Request, halt: &Halt) -> Result<()> {
        let (Approval { id, text, .. }, tasks) = (request.approval.clone(), &self.crab.runtime.tasks);
        let crab = self.crab.in_task(&id);
        if request.progress != Progress::Called {
            let is_new = std::mem::replace(&mut request.progress, Progress::Running) == Progress::Waiting;
            let output = match is_new {
                true => crab
                    .approvals()
                    .make_call(&request, halt)
                    .await
                    .unwrap_or_else(|error| Output::error(error.to_string())),
                false => Output::error(crab.why_halted(&id)?),
            };
            let result = output.clone().into_result(&request.call);
            request.progress = Progress::Called;
            crab.journal.commit(|tx| {
                crab.journal.log(result_event(&result))?;
                if let Sequel::Steps { steps, args, .. } = &request.sequel {
                    tasks.save(&id, &Steps::after(&request.call.name, &output, steps.clone(), args.clone()))?;
                    return store(tx, &request);
                }
                let values = [("cause", &request.cause), ("call", &fit(&text, 2_000)), ("result", &result.text)];
                let prompt = fill(include_str!("../prompts/approved.md"), &values);
                // A crab that has no room for more work still has the result in its journal.
                let goes_on = !tasks.any("id = ? AND stopping", [&id])?;
                match goes_on.then(|| crab.assignments().add(&text::clip(&prompt, MAX_MESSAGE_CHARS), "approval", None))
                {
                    None | Some(Ok(_) | Err(Error::Invalid(_))) => {
                        crab.approvals().end_approved(tx, &mut request, result.ok)
                    }
                    Some(Err(error)) => Err(error),
                }
            })?;
        }
        let Sequel::Steps { author, .. } = request.sequel else { return Ok(()) };
        let Some(report) = crab.actions().resume_steps(&id, &Origin::Crab, author, halt).await? else {
            return Ok(());
        };
        crab.journal.commit(|tx| {
            crab.job_runs().answered(&id, &report)?;
            let Report { ok, output, .. } = report;
            let outcome = if ok { "ended" } else { "stopped" };
            crab.assignments()
                .tell_owner(&format!("After your yes to {id}, the run {outcome}: {}", text::clip(&output, 2_000)))?;
            crab.approvals().end_approved(tx, &mut request, ok)
        })
    }

    /// Every other rule still holds, as the settings are now.
    async fn make_call(&self, request: &Request, halt: &Halt) -> Result<Output> {
        let ToolCall { id, name, arguments } = request.call.clone();
        let mut scope = self.crab.scope(&id, &Origin::Crab, false)?.granting(request.granted.clone());
        scope.approver = self.approver(request.sequel.clone(), &Origin::Crab);
        let agent = match request.sequel {
            Sequel::Cycle => Agent::new(scope.clone(), String::new(), self.crab.toolbox(&scope, false).await),
            Sequel::Steps { author, .. } => self.crab.actions().job_tools(scope, author).await.agent,
        };
        let (activity, task) =
            (agent.toolbox().activity(&name), NewTask { id: &id, kind: Kind::Approved, origin: &Origin::Crab });
        self.journal.commit(|tx| {
            self.crab.runtime.tasks.start(task, &())?;
            store(tx, request)?;
            self.journal.log(Event::ToolCall {
                id: id.clone(),
                name: name.clone(),
                arguments: arguments.clone(),
                activity,
            })
        })?;
        tokio::select! {
            output = agent.call_tool(&name, arguments) => Ok(output),
            () = halt.of(self.crab, &id) => Ok(Output::error(self.crab.why_halted(&id)?)),
        }
    }

    fn end_approved(&self, tx: &Connection, request: &mut Request, ok: bool) -> Result<()> {
        let (id, tasks) = (&request.approval.id, &self.crab.runtime.tasks);
        request.progress = Progress::Over;
        store(tx, request)?;
        tasks.end(id, if ok { "done" } else { "failed" })?;
        tasks.discard_state(id)?;
        tasks.delete("kind = 'approved' AND ended NOTNULL ORDER BY started DESC LIMIT -1 OFFSET ?", [KEPT])?;
        self.crab.report_change(tx, id)
    }
}

/// Spells out the characters by which a call could look other than it is.
fn visible(call: &str) -> String {
    let shown = |letter: char| match letter {
        '"' | '\'' | '\\' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    };
    call.chars().map(shown).collect()
}

fn store(tx: &Connection, request: &Request) -> Result<()> {
    let row = (request.number, request.progress != Progress::Over, serde_json::to_string(request)?);
    Ok(tx.execute("REPLACE INTO approvals VALUES (?, ?, ?)", row).map(drop)?)
}

fn select(tx: &Connection, condition: &str, params: impl Params) -> Result<Vec<Request>> {
    rows(tx, &format!("SELECT data FROM approvals WHERE {condition}"), params)
}
