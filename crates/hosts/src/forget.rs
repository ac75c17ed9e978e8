//! Forgetting a shared memory everywhere that it went.

use pagu_agent::Runs;
use pagu_crab::{Crab, crab_ids};
use pagu_memory::{Eraser, Error, Listing, Memory, Traces};
use pagu_undo::History;

use crate::{Result, SharedVault, handoff};

impl SharedVault {
    /// The memory goes last, so that after a crash it is still there to be forgotten again.
    pub fn forget(&self, id: &str) -> Result<Memory> {
        let memory = self.vault.get(id)?.ok_or_else(|| Error::NoSuchMemory(id.into()))?;
        // Handoffs resemble each other, so the text of one is not taken out of the rest.
        self.erase_copies(&self.vault.eraser(&memory)?, memory.kind != handoff::KIND)?;
        Ok(self.vault.forget(id)?)
    }

    /// Takes a text that was removed from the vault out of all that may have quoted it.
    pub fn erase(&self, eraser: &Eraser) -> Result<()> {
        self.erase_copies(eraser, true).and_then(|()| Ok(self.vault.scrub()?))
    }

    /// What [`SharedVault::erase`] would take. It changes nothing.
    pub fn traces(&self, eraser: &Eraser) -> Result<Traces> {
        let runs = Runs::open(&self.config, self.clock.clone())?;
        let receipts = runs.sources_holding(eraser)?.into_iter().map(|receipt| receipt.source).collect();
        let records = eraser.find(&self.db, "host_backlog", "text", "true")?.len()
            + self.cleaned_handoffs(eraser)?.len()
            + runs.count_holding(eraser)?;
        let undo_copies = self.history().files_holding(|copy, made| eraser.is_in_file(copy, made))?;
        let mut traces = Traces { records, undo_copies, receipts };
        for crab in self.readers()? {
            traces.add(crab.forgetting().traces(eraser)?);
        }
        Ok(traces)
    }

    /// Hosts' sessions and one-off runs recall from the shared vault, and so do the crabs that are allowed to.
    fn erase_copies(&self, eraser: &Eraser, from_handoffs: bool) -> Result<()> {
        self.db.write(|_| -> Result<()> {
            eraser.clean(&self.db, "host_backlog", "text", "true")?;
            let handoffs = if from_handoffs { self.cleaned_handoffs(eraser)? } else { Vec::new() };
            Ok(handoffs.iter().try_for_each(|(id, clean)| self.vault.edit(id, clean))?)
        })?;
        Runs::open(&self.config, self.clock.clone())?.erase(eraser)?;
        pagu_documents::Reader::in_home(self.config.home.path()).clear()?;
        self.history().erase(|copy, made| eraser.is_in_file(copy, made))?;
        Ok(self.readers()?.try_for_each(|crab| crab.forgetting().erase(eraser))?)
    }

    /// The id of each captured handoff that quotes the text, with what is left of it.
    fn cleaned_handoffs(&self, eraser: &Eraser) -> Result<Vec<(String, String)>> {
        let mut cleaned = Vec::new();
        for hidden in [false, true] {
            let all =
                Listing { kind: Some(handoff::KIND.into()), limit: u32::MAX as usize, hidden, ..Listing::default() };
            for memory in self.vault.list(&all)? {
                let is_captured = memory.session.as_deref().is_some_and(|session| handoff::id(session) == memory.id);
                let clean = is_captured.then(|| eraser.erased(&memory.content)).flatten();
                cleaned.extend(clean.map(|clean| (memory.id, clean)));
            }
        }
        Ok(cleaned)
    }

    fn history(&self) -> History {
        History::of_runs(self.config.home.path(), &self.config)
    }

    fn readers(&self) -> Result<impl Iterator<Item = Crab>> {
        let open = |id: String| {
            let crab = Crab::open(&self.config, &id, self.clock.clone());
            crab.inspect_err(|error| tracing::warn!("the journal of {id} could not be checked for it: {error}")).ok()
        };
        Ok(crab_ids(&self.config.home)?.into_iter().filter_map(open).filter(|crab| crab.config().memory.shared_vault))
    }
}
