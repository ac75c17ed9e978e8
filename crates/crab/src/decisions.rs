//! All that waits for the owner's yes, in one list and answered in one way: calls, routines and proposals.

use pagu_protocol::{ApprovalState, JobState, text::one_line};
use serde::Serialize;

use crate::{Crab, Decision, Error, ProposalState, Result};

#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    /// `ASK-7`, `PROP-002`, or a job's id.
    pub id: String,
    pub title: String,
    /// All that a yes would bring about.
    pub text: String,
}

impl Crab {
    pub fn waiting(&self) -> Result<Vec<Waiting>> {
        let proposals =
            self.proposals().list()?.into_iter().filter(|proposal| proposal.state == ProposalState::Proposed);
        let proposals = proposals.map(|it| Waiting { id: it.id, title: it.title, text: it.change.to_string() });
        let calls = self.approvals().list()?.into_iter().filter(|call| call.state == ApprovalState::Pending);
        let calls = calls.map(|call| Waiting { id: call.id, title: call.reason, text: call.text });
        let jobs = self.jobs().list()?.into_iter().filter(|job| job.state == JobState::Pending);
        let jobs = jobs.map(|job| Waiting {
            id: job.id,
            title: format!("a job at {}", job.schedule),
            text: job.action.to_string(),
        });
        Ok(calls.chain(proposals).chain(jobs).collect())
    }

    /// The owner's answer, on disk when this returns. It says what became of it.
    pub fn decide(&self, id: &str, decision: Decision) -> Result<String> {
        let job = self.jobs().get(id).ok().filter(|job| job.state == JobState::Pending);
        let is_call = id.to_lowercase().starts_with("ask-") || id.parse::<u32>().is_ok();
        let id = match (job, decision) {
            (Some(job), Decision::Accept) => self.jobs().approve(&job.id)?.id,
            (Some(job), Decision::Dismiss) => self.jobs().refuse(&job.id)?.id,
            (Some(job), Decision::Defer) => job.id,
            (None, Decision::Defer) if is_call => id.to_uppercase(),
            (None, _) if is_call => self.approvals().answer(id, decision == Decision::Accept)?.id,
            // A job's id holds a number too, and must never be taken for a proposal's.
            (None, _) if id.to_lowercase().starts_with("prop") => self.proposals().decide(id, decision)?.id,
            (None, _) => return Err(Error::Missing(format!("`{}` does not wait for a yes", one_line(id, 64)))),
        };
        Ok(match decision {
            Decision::Accept => format!("{id} is approved."),
            Decision::Dismiss => format!("{id} is refused."),
            Decision::Defer => format!("{id} is left for later."),
        })
    }
}
