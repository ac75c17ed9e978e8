//! A proposal's sign of success, checked once it has been accepted. Code measures what it can, and asks about the rest.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use super::{Proposal, ProposalState, store};
use crate::{Proposals, Result, SessionStatus, schedule::rows};

const ASKED_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);
const SESSIONS_READ: u32 = 200;

static MEASURE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^(avg_session_cost_usd|completed_share) *(<=?|>=?) *\$?([0-9.]+) over ([0-9]{1,2}) sessions?$").ok()
});

impl Proposals<'_> {
    /// Gives each sign that can be judged now its verdict, and says when the next one can.
    pub(crate) fn check_signs(&self) -> Result<Option<Timestamp>> {
        let query = "SELECT data FROM proposals WHERE data ->> 'sign' NOTNULL AND data ->> 'verdict' ISNULL";
        let mut waits = Vec::new();
        for proposal in self.db.read(|tx| rows::<Proposal>(tx, query, []))? {
            let (ProposalState::Accepted, Some(sign), Some(since)) = (proposal.state, &proposal.sign, proposal.decided)
            else {
                continue;
            };
            let (id, title) = (&proposal.id, &proposal.title);
            self.journal.commit(|tx| {
                let verdict = match MEASURE.as_ref().and_then(|measure| measure.captures(sign)) {
                    Some(found) => self.measure(found.extract().1, since)?.map(|verdict| {
                        self.crab.assignments().tell_owner(&format!("{id} ({title}) {verdict}.")).map(|()| verdict)
                    }),
                    None if self.clock.now() < since + ASKED_AFTER => {
                        waits.push(since + ASKED_AFTER);
                        None
                    }
                    // While the brief has no room for it, it is tried again at each step.
                    None => (self.crab.ask_in_brief(&format!("Did {id} work? Its sign of success: {sign}")).ok())
                        .map(|question| Ok(format!("was put to you as {}", question.id))),
                };
                verdict.map_or(Ok(()), |verdict| store(tx, &Proposal { verdict: Some(verdict?), ..proposal.clone() }))
            })?;
        }
        Ok(waits.into_iter().min())
    }

    /// `None` until enough sessions have begun and closed since.
    fn measure(&self, [what, relation, bound, count]: [&str; 4], since: Timestamp) -> Result<Option<String>> {
        let (bound, count) = (bound.parse().unwrap_or(f64::NAN), count.parse().unwrap_or(1).max(1));
        let sessions = self.crab.sessions().list(SESSIONS_READ)?;
        let closed = sessions.iter().rev().filter(|session| session.started >= since && session.closed.is_some());
        let values = closed.filter_map(|session| match what {
            "completed_share" => Some(f64::from(session.closing.as_ref()?.status == SessionStatus::Completed)),
            // An unknown cost is no evidence of a low one.
            _ => session.usage.usd,
        });
        let values: Vec<_> = values.take(count).collect();
        let mean = values.iter().sum::<f64>() / count as f64;
        let is_met = relation.ends_with('=') && mean == bound
            || if relation.starts_with('<') { mean < bound } else { mean > bound };
        let verdict = if is_met { "has worked" } else { "has not worked" };
        Ok((values.len() == count)
            .then(|| format!("{verdict}: {what} was {mean:.2} over {count} sessions, against {relation} {bound}")))
    }
}
