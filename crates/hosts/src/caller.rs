//! Who is asking, and from which project.

use pagu_config::Config;
use pagu_crab::ROUTINE_VARIABLE;
use pagu_memory::{Memory, NewMemory, Query, Source};

use crate::general::is_general;

#[derive(Clone, Debug)]
pub struct Caller {
    /// Such as `claude-code`.
    pub host: String,
    pub session: Option<String>,
    pub project: Option<String>,
    pub may_write: bool,
}

impl Caller {
    /// Sub-agents, scheduled runs and flushes speak for nobody, so only the `primary` context writes.
    pub fn is_primary(config: &Config, context: Option<&str>) -> bool {
        config.variable(ROUTINE_VARIABLE).is_none()
            && context.is_none_or(|context| context.trim().is_empty() || context.trim().eq_ignore_ascii_case("primary"))
    }

    pub(crate) fn memory(&self, kind: &str, content: String) -> NewMemory {
        let (session, project) = (self.session.clone(), self.project.clone());
        let source = Source::Host(self.host.clone());
        NewMemory { content, kind: kind.into(), source, session, project, ..NewMemory::default() }
    }

    /// A statement of the user's, which stays in the project unless it is about them.
    pub(crate) fn statement(&self, kind: &str, content: String) -> NewMemory {
        let mut memory = self.memory(kind, content);
        memory.project.take_if(|_| is_general(&memory.content));
        memory
    }

    pub(crate) fn sees(&self, memory: &Memory) -> bool {
        memory.belongs_in(self.project.as_deref())
    }

    /// A search that stays in the caller's project.
    pub(crate) fn query(&self, text: &str) -> Query {
        Query { project: self.project.clone(), confined: true, ..text.into() }
    }
}
