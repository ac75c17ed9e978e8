//! The one way to ask for the owner's yes.

use std::{fmt, sync::Arc};

use futures_util::future::BoxFuture;
use pagu_protocol::ToolCall;
use pagu_sandbox::Refusal;
use serde::{Deserialize, Serialize};

use crate::Scope;

/// Why a call needs a yes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// A permission or a hook says so.
    Listed,
    /// It fetches an address on this host that nobody but the model has written.
    Address(String),
    /// The sandbox kept its command from these changes.
    Risk(Vec<Refusal>),
}

impl fmt::Display for Why {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Listed => "`ask_tools` lists this tool",
            Self::Address(_) => {
                "the address is not from the owner, a search result or a fetched page, and could carry private data"
            }
            Self::Risk(refused) => {
                let refused: Vec<_> = refused.iter().map(Refusal::to_string).collect();
                return write!(out, "it changes {}", refused.join("; "));
            }
        })
    }
}

#[derive(Clone, Debug)]
pub struct Question {
    /// The task that makes the call.
    pub task: String,
    pub call: ToolCall,
    pub why: Why,
    /// What the owner has already agreed to for this call.
    pub granted: Vec<Why>,
}

pub enum Answer {
    Yes,
    /// A yes from an earlier "always": the owner has not seen this call.
    Standing,
    /// The model is told this.
    NotNow(String),
}

/// Who is asked. A terminal waits for the answer; a crab stores the question, and makes the call after a yes.
#[derive(Clone, Default)]
pub struct Approver(Option<Arc<dyn Fn(Question) -> BoxFuture<'static, Answer> + Send + Sync>>);

impl Approver {
    pub fn new<F>(ask: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self(Some(Arc::new(move |question| Box::pin(ask(question)))))
    }
}

impl Scope {
    /// The changes that the owner has agreed to for the call under way.
    pub fn leave(&self) -> Vec<Refusal> {
        let granted = self.call.granted.lock();
        granted.iter().flat_map(|why| if let Why::Risk(changes) = why { &changes[..] } else { &[] }).cloned().collect()
    }

    /// Whether the call under way may go on, or what to tell the model.
    pub async fn approve(&self, why: Why) -> Result<(), String> {
        let granted = self.call.granted.lock().clone();
        // An owner who has seen the whole call has seen its address.
        if granted.contains(&why) || matches!(why, Why::Address(_) | Why::Listed) && !granted.is_empty() {
            return Ok(());
        }
        let (Some(ask), Some(call)) = (&self.approver.0, self.call.made.clone()) else {
            let fix = match &why {
                Why::Address(host) => format!(" The owner can list {host} in `trusted_hosts`."),
                _ => String::new(),
            };
            return Err(format!("it needs the user's permission ({why}), and nobody can be asked here.{fix}"));
        };
        match ask(Question { task: self.task().into(), call, why: why.clone(), granted }).await {
            Answer::Yes => self.call.granted.lock().push(why),
            Answer::Standing => {}
            Answer::NotNow(told) => return Err(told),
        }
        Ok(())
    }
}
