//! `pagu session`, `pagu brief` and `pagu proposal`.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Args, Subcommand};
use pagu_config::Config;
use pagu_crab::{BriefKind, Closing, Decision, Proposal, Session, SessionStatus};
use pagu_protocol::{Clock, SystemClock, text::one_line};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Common;

#[derive(Args)]
pub struct SessionArgs {
    #[command(subcommand)]
    command: Option<SessionCommand>,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum SessionCommand {
    /// Give the crab a task. It waits in a queue while another is open
    Start { task: String },
    /// Open a session now, for work that you or another agent will do
    Open { task: String },
    /// List the queue and the latest sessions (the default)
    List,
    /// Print the open session, or the report of another
    Show { id: Option<String> },
    /// Add a line to the open session's progress
    Log { note: String },
    /// Close the open session into a report
    Close {
        /// completed, partial or blocked
        #[arg(long, default_value = "completed", value_parser = word::<SessionStatus>)]
        status: SessionStatus,
        /// Something worth knowing next time; may be repeated
        #[arg(long)]
        lesson: Vec<String>,
    },
    /// Take a task out of the queue
    Drop { number: u32 },
}

pub fn session(SessionArgs { command, common }: SessionArgs, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    let whole = |session: Session| common.show(json!(session), &session.to_markdown(&SystemClock.zone()), "");
    match command.unwrap_or(SessionCommand::List) {
        SessionCommand::Start { task } => {
            let task = crab.sessions().queue_task(&task)?;
            let text =
                format!("Task {} is queued. While pagu runs, the crab takes it up when it is free.", task.number);
            common.show(json!(task), &text, "")
        }
        SessionCommand::Open { task } => {
            let session = crab.sessions().host(&task)?;
            common.show(json!(session), &session.summary(), "")
        }
        SessionCommand::List => {
            let (queued, sessions) = (crab.sessions().queued_tasks()?, crab.sessions().list(30)?);
            let waiting =
                queued.iter().map(|task| format!("task {} queued: {}", task.number, one_line(&task.text, 80)));
            let text = waiting.chain(sessions.iter().map(Session::summary)).collect::<Vec<_>>().join("\n");
            common.show(json!({"queued": queued, "sessions": sessions}), &text, "None yet: `pagu session start TASK`.")
        }
        SessionCommand::Show { id: Some(id) } => whole(crab.sessions().get(&id)?),
        SessionCommand::Show { id: None } => whole(crab.sessions().list(1)?.pop().ok_or(anyhow!(
            "no session has opened yet. `pagu session start TASK` queues one, which opens while pagu runs"
        ))?),
        SessionCommand::Log { note } => {
            common.show(json!(crab.sessions().note_progress(Some(&note), None)?), "", "Noted.")
        }
        SessionCommand::Close { status, lesson } => whole(crab.sessions().close(Closing { status, lessons: lesson })?),
        SessionCommand::Drop { number } => common.show(json!(crab.sessions().drop_task(number)?), "", "Dropped."),
    }
}

#[derive(Args)]
pub struct BriefArgs {
    /// now, morning, evening or weekly
    #[arg(default_value = "now", value_parser = word::<BriefKind>)]
    kind: BriefKind,
    /// Have the crab say it regularly, at its usual time or on this schedule
    #[arg(long, value_name = "WHEN", num_args = 0..=1)]
    schedule: Option<Option<String>>,
    /// Put a question that can wait into the owner's briefs
    #[arg(long, value_name = "QUESTION", conflicts_with = "schedule")]
    ask: Option<String>,
    /// Answer one of a brief's questions
    #[arg(long, num_args = 2, value_names = ["ID", "ANSWER"], conflicts_with_all = ["schedule", "ask"])]
    answer: Vec<String>,
    #[command(flatten)]
    common: Common,
}

pub fn brief(BriefArgs { kind, schedule, ask, answer, common }: BriefArgs, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    if let Some(question) = ask.map(|text| crab.ask_in_brief(&text)).transpose()? {
        return common.show(json!(question), &format!("{} is in the next brief.", question.id), "");
    } else if let [id, answer] = &answer[..] {
        super::owner_only(config)?;
        let text = crab.answer_question(id, answer)?;
        return common.show(json!({"text": text}), &text, "");
    }
    let Some(schedule) = schedule else {
        let text = crab.briefs().write(kind)?;
        return common.show(json!({"text": text}), &text, "");
    };
    let job = crab.briefs().schedule(kind, schedule.as_deref())?;
    let text = format!("It comes {}. `pagu cron remove {}` ends that.", crab.jobs().words(&job), job.id);
    common.show(json!(job), &text, "")
}

#[derive(Args)]
pub struct ProposalArgs {
    #[command(subcommand)]
    command: Option<ProposalCommand>,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum ProposalCommand {
    /// List the proposals, each with its change and evidence (the default)
    List,
    /// Propose a standing order, as an agent that works in the crab's project may
    Add {
        title: String,
        /// The words to add to OPERATOR.md
        text: String,
        /// An occasion on which the order would have helped; give at least three
        #[arg(long, required = true)]
        evidence: Vec<String>,
        /// How to tell that it has worked, in words or as `avg_session_cost_usd < 0.50 over 5 sessions`
        #[arg(long, value_name = "TEXT")]
        sign: Option<String>,
    },
    /// Apply a proposal
    Accept { id: String },
    /// Have it put to you again in a week
    Defer { id: String },
    /// Refuse it for good
    Dismiss { id: String },
}

pub fn proposal(ProposalArgs { command, common }: ProposalArgs, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    if !matches!(command, None | Some(ProposalCommand::List | ProposalCommand::Add { .. })) {
        super::owner_only(config)?;
    }
    let decided = match command.unwrap_or(ProposalCommand::List) {
        ProposalCommand::Add { title, text, evidence, sign } => {
            crab.proposals().propose_order(&title, &text, &evidence, sign.as_deref())?
        }
        ProposalCommand::Accept { id } => crab.proposals().decide(&id, Decision::Accept)?,
        ProposalCommand::Defer { id } => crab.proposals().decide(&id, Decision::Defer)?,
        ProposalCommand::Dismiss { id } => crab.proposals().decide(&id, Decision::Dismiss)?,
        ProposalCommand::List => {
            let proposals = crab.proposals().list()?;
            let text = proposals.iter().map(describe).collect::<Vec<_>>().join("\n");
            return common.show(json!(proposals), &text, "The crab has proposed nothing yet.");
        }
    };
    common.show(json!(decided), &describe(&decided), "")
}

fn describe(Proposal { id, title, change, evidence, state, sign, verdict, .. }: &Proposal) -> String {
    let evidence: String = evidence.iter().map(|line| format!("  - {line}\n")).collect();
    let sign = sign.iter().map(|sign| format!("Sign of success: {sign}\n"));
    let sign: String = sign.chain(verdict.iter().map(|verdict| format!("It {verdict}.\n"))).collect();
    format!("{id} ({}): {title}\n{change}\n{sign}Evidence:\n{evidence}", format!("{state:?}").to_lowercase())
}

fn word<T: DeserializeOwned>(word: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(word.to_lowercase().into())
}
