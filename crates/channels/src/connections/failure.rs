//! Why a call to the outside failed, and how long to wait before the next.

use std::{error::Error, time::Duration};

const LONGEST_WAIT: Duration = Duration::from_secs(300);
const LONGEST_ASKED_WAIT: f64 = 86_400.0;

#[derive(Debug)]
pub(crate) enum Failure {
    /// It may work later. The other side may have said how many seconds later.
    Passing { why: String, wait: Option<f64> },
    /// This request will never work; others may.
    Refused(String),
    /// Nothing will work until the owner mends it.
    Final(String),
}

impl Failure {
    pub fn passing(why: impl ToString) -> Self {
        Self::Passing { why: why.to_string(), wait: None }
    }

    pub fn why(&self) -> &str {
        let (Self::Passing { why, .. } | Self::Refused(why) | Self::Final(why)) = self;
        why
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // An address can hold a token.
        let error = error.without_url();
        let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
        Self::passing(cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")))
    }
}

impl From<pagu_crab::Error> for Failure {
    fn from(error: pagu_crab::Error) -> Self {
        Self::passing(error)
    }
}

/// Waits one second, then twice as long each time, up to five minutes.
#[derive(Default)]
pub(crate) struct Backoff {
    pub failures: u32,
}

impl Backoff {
    pub async fn wait(&mut self, failure: &Failure) {
        let own = Duration::from_secs(1 << self.failures.min(16)).min(LONGEST_WAIT);
        let asked = match failure {
            Failure::Passing { wait: Some(wait), .. } => Duration::try_from_secs_f64(wait.min(LONGEST_ASKED_WAIT)).ok(),
            _ => None,
        };
        self.failures += 1;
        tokio::time::sleep(own.max(asked.unwrap_or_default())).await;
    }
}
