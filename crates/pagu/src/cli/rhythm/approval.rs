//! `pagu approval`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use pagu_config::Config;
use pagu_crab::{Approval, Decision};
use pagu_protocol::ApprovalState;
use serde_json::json;

pub type Args = super::Args<Command>;

#[derive(Subcommand)]
pub enum Command {
    /// List the calls, jobs and proposals that wait for your yes (the default)
    List {
        /// Also those that are decided
        #[arg(long)]
        all: bool,
    },
    /// Say yes. A call is made once
    Approve {
        id: String,
        /// For an address: never ask about its host again
        #[arg(long)]
        always: bool,
    },
    /// Say no
    Refuse { id: String },
}

pub fn run(Args { command, common }: Args, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    if !matches!(command, None | Some(Command::List { .. })) {
        super::owner_only(config)?;
    }
    let (id, decision, always) = match command.unwrap_or(Command::List { all: false }) {
        Command::Approve { id, always } => (id, Decision::Accept, always),
        Command::Refuse { id } => (id, Decision::Dismiss, false),
        Command::List { all } => {
            let mut calls = crab.approvals().list()?;
            calls.retain(|call| all || call.state == ApprovalState::Pending);
            let mut others = crab.waiting()?;
            others.retain(|it| calls.iter().all(|call| call.id != it.id));
            let lines = others.iter().map(|it| format!("{} waits, {}:\n  {}", it.id, it.title, it.text));
            let text = calls.iter().map(describe).chain(lines).collect::<Vec<_>>().join("\n");
            let others =
                others.iter().map(|it| json!({"id": it.id, "text": it.text, "reason": it.title, "state": "pending"}));
            let all = calls.iter().map(|call| json!(call)).chain(others).collect();
            return common.show(all, &text, "Nothing waits for your yes.");
        }
    };
    let decided = crab.decide(&id, decision)?;
    let Some(call) = crab.approvals().list()?.into_iter().find(|call| call.id == decided.id) else {
        return common.show(json!({"id": id, "outcome": decided.to_string()}), &decided.to_string(), "");
    };
    call.host.iter().filter(|_| always).try_for_each(|host| crate::cli::trust_host(config, host))?;
    common.show(json!(call), &describe(&call), "")
}

fn describe(Approval { id, text, reason, state, expires, .. }: &Approval) -> String {
    let standing = match state {
        ApprovalState::Pending => format!("waits until {}, because {reason}", super::local(Some(*expires))),
        ApprovalState::Approved => "is approved".into(),
        ApprovalState::Refused => "is refused".into(),
        ApprovalState::Expired => "got no answer in time".into(),
    };
    format!("{id} {standing}:\n  {text}")
}
