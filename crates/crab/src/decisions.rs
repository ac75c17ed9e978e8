//! The one way in which a crab waits for its owner's yes. Whatever waits (a call, a job or a proposal) is listed,
//! put to the owner and decided here, and its own part only carries the decision out.

use std::fmt;

use pagu_protocol::{ApprovalState, JobState, text::one_line};
use serde::{Deserialize, Serialize};

use crate::{Approval, Crab, Error, Job, Proposal, ProposalState, Result};

#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    /// `ASK-7`, `PROP-002`, or a job's id.
    pub id: String,
    pub title: String,
    /// All that a yes would bring about.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Accept,
    Defer,
    Dismiss,
}

#[derive(Clone, Debug, Serialize)]
pub struct Decided {
    pub id: String,
    pub decision: Decision,
}

impl fmt::Display for Decided {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let state = match self.decision {
            Decision::Accept => "approved",
            Decision::Dismiss => "refused",
            Decision::Defer => "left for later",
        };
        write!(out, "{} is {state}.", self.id)
    }
}

impl From<Approval> for Waiting {
    fn from(call: Approval) -> Self {
        Self { id: call.id, title: call.reason, text: call.text }
    }
}

impl From<Proposal> for Waiting {
    fn from(proposal: Proposal) -> Self {
        Self { id: proposal.id, title: proposal.title, text: proposal.change.to_string() }
    }
}

impl Crab {
    pub fn waiting(&self) -> Result<Vec<Waiting>> {
        let calls = self.approvals().list()?.into_iter().filter(|it| it.state == ApprovalState::Pending);
        let proposals = self.proposals().list()?.into_iter().filter(|it| it.state == ProposalState::Proposed);
        let jobs = self.jobs().list()?.into_iter().filter(|it| it.state == JobState::Pending);
        let jobs = jobs.map(|job| self.waiting_job(job));
        Ok(calls.map(Into::into).chain(proposals.map(Into::into)).chain(jobs).collect())
    }

    pub(crate) fn waiting_job(&self, job: Job) -> Waiting {
        Waiting { title: format!("a job {}", self.jobs().words(&job)), text: job.action.to_string(), id: job.id }
    }

    /// In the crab's own words. A call is no speech of the crab's, and has its event.
    pub(crate) fn put_to_owner(&self, Waiting { id, title, text }: Waiting) -> Result<()> {
        let how = format!("/approve {id}, or with `pagu approval approve {id} --crab {}`", self.identity.id);
        self.assignments().tell_owner(&format!("{id}: {title}\n\n{text}\n\nSay yes in my room, with {how}."))
    }

    /// The owner's answer, on disk when this returns.
    pub fn decide(&self, id: &str, decision: Decision) -> Result<Decided> {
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
        Ok(Decided { id, decision })
    }
}
