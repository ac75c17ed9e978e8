//! The parts of a crab. Each keeps its own tables, and the rest reach them through it.

use crate::{
    Actions, Approvals, Assignments, Briefs, ClaudeCode, Crab, Forgetting, Heartbeats, Inbox, JobRuns, Jobs, Journal,
    Monitors, Notes, Projects, Prompts, Proposals, Receipts, Sessions, Workflows,
};

impl Crab {
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn inbox(&self) -> Inbox<'_> {
        Inbox { crab: self, db: &self.db, journal: &self.journal }
    }

    pub fn approvals(&self) -> Approvals<'_> {
        Approvals { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn proposals(&self) -> Proposals<'_> {
        Proposals { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn sessions(&self) -> Sessions<'_> {
        Sessions { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn briefs(&self) -> Briefs<'_> {
        Briefs { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn jobs(&self) -> Jobs<'_> {
        Jobs { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock }
    }

    pub fn job_runs(&self) -> JobRuns<'_> {
        JobRuns { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn actions(&self) -> Actions<'_> {
        Actions { crab: self, config: &self.config }
    }

    pub(crate) fn claude_code(&self) -> ClaudeCode<'_> {
        ClaudeCode { crab: self, config: &self.config }
    }

    pub fn workflows(&self) -> Workflows<'_> {
        Workflows { crab: self, db: &self.db, journal: &self.journal }
    }

    pub fn monitors(&self) -> Monitors<'_> {
        Monitors { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn heartbeats(&self) -> Heartbeats<'_> {
        Heartbeats { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn assignments(&self) -> Assignments<'_> {
        Assignments { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn forgetting(&self) -> Forgetting<'_> {
        Forgetting { crab: self, db: &self.db, journal: &self.journal }
    }

    pub fn notes(&self) -> Notes<'_> {
        Notes { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn projects(&self) -> Projects<'_> {
        Projects { crab: self, db: &self.db, journal: &self.journal, clock: &*self.clock, config: &self.config }
    }

    pub fn receipts(&self) -> Receipts<'_> {
        Receipts { crab: self, db: &self.db, clock: &*self.clock, config: &self.config }
    }

    pub(crate) fn prompts(&self) -> Prompts<'_> {
        Prompts { crab: self, db: &self.db, clock: &*self.clock, config: &self.config }
    }
}
