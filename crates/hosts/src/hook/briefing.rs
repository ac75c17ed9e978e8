//! What a session is told when it starts, and after its context was compacted.

use pagu_memory::{Listing, Memory, Query, Source};

use super::is_own_handoff;
use crate::{Caller, Result, SharedVault, general::is_general, handoff, show::Page};

/// `(heading, kind, memories, characters)`
const HISTORY: [(&str, &str, usize, usize); 2] =
    [("Latest sessions:", handoff::KIND, 3, 2_200), ("Approaches that failed:", "antipattern", 4, 800)];
const PINNED: (usize, usize) = (6, 1_000);
const PREFERENCES: (usize, usize) = (8, 900);
const TO_REVIEW: (usize, usize) = (3, 500);
/// Memories of other projects, and outdated ones, are skipped among this many.
const LOOKED_AT: usize = 60;

impl SharedVault {
    pub(super) fn brief(&self, caller: &Caller, page: &mut Page, with_history: bool) -> Result<()> {
        self.vault.core()?.iter().for_each(|entry| page.push(&entry.line()));
        let pinned = self.latest(Some(caller), Listing { pinned: true, ..Listing::default() }, PINNED.0, |_| true)?;
        page.list("Pinned:", &pinned, "", PINNED.1);
        page.list("Preferences:", &self.to_tell(caller, "preference", PREFERENCES.0)?, "", PREFERENCES.1);
        for (heading, kind, count, chars) in HISTORY.into_iter().filter(|_| with_history) {
            page.list(heading, &self.to_tell(caller, kind, count)?, "", chars);
        }
        if with_history {
            let mut due =
                self.latest(Some(caller), Listing { to_review: true, ..Listing::default() }, LOOKED_AT, |_| true)?;
            due.dedup_by(|one, other| one.path.is_some() && one.path == other.path);
            page.list("Past their review date:", &due[..due.len().min(TO_REVIEW.0)], "", TO_REVIEW.1);
        }
        self.tell_settled(caller, page)
    }

    /// What has no project may be about anything in the owner's life. Unless it says how they like to work, it waits until
    /// a prompt touches on it.
    pub(super) fn to_tell(&self, caller: &Caller, kind: &str, count: usize) -> Result<Vec<Memory>> {
        let is_from_callers_host = |it: &Memory| it.source == Source::Host(caller.host.clone());
        let is_stored_on_purpose =
            |it: &Memory| it.session.is_none() && (!matches!(it.source, Source::Host(_)) || is_from_callers_host(it));
        let concerns_caller = |it: &Memory| match (it.kind.as_str(), &caller.project) {
            _ if !it.belongs_in(None) => true,
            ("note", None) => is_from_callers_host(it),
            (_, None) => true,
            (handoff::KIND, Some(_)) => false,
            (kind, Some(_)) => kind == "preference" && is_stored_on_purpose(it) || is_general(&it.content),
        };
        self.latest(Some(caller), Listing { kind: Some(kind.into()), ..Listing::default() }, count, concerns_caller)
    }

    /// The caller's project's first, then those of no project, each with what may have changed it. Without a caller, those
    /// of every project.
    pub(crate) fn latest(
        &self,
        caller: Option<&Caller>,
        listing: Listing,
        count: usize,
        is_wanted: impl Fn(&Memory) -> bool,
    ) -> Result<Vec<Memory>> {
        let listing = Listing { limit: LOOKED_AT.max(count), ..listing };
        self.vault.current(|| {
            let mut memories = Vec::new();
            if let Some(project) = caller.and_then(|caller| caller.project.clone()) {
                memories = self.vault.list(&Listing { project: Some(project), ..listing.clone() })?;
            }
            // A project may also be given by its folder's name alone.
            for general in [false, true] {
                let mut more = self.vault.list(&Listing { general, ..listing.clone() })?;
                more.retain(|it| {
                    caller.is_none_or(|caller| caller.sees(it)) && memories.iter().all(|known| known.id != it.id)
                });
                memories.extend(more);
            }
            memories.retain(|it| {
                it.superseded_by.is_none() && !caller.is_some_and(|caller| is_own_handoff(caller, &it.id))
            });
            let memories = memories.into_iter().filter(&is_wanted).take(count).collect();
            let mut memories =
                self.vault.with_doubts(memories, &caller.map_or_else(Query::default, |it| it.query("")))?;
            // A statement goes untold if what was said against it may not be told.
            let withheld =
                Vec::from_iter(memories.extract_if(.., |it| it.session.is_some() && !is_wanted(it)).map(|it| it.id));
            memories.retain(|it| !it.doubted_by.iter().any(|later| withheld.contains(later)));
            Ok(memories)
        })
    }

    /// Where the caller's own session stands.
    pub(super) fn state(&self, caller: &Caller, page: &mut Page) -> Result<()> {
        let Some(session) = caller.session.clone() else { return Ok(()) };
        let handoff = Vec::from_iter(self.vault.get(&handoff::id(&session))?);
        page.list("This session, before its context was compacted:", &handoff, "", 1_800);
        let mut found = self.vault.list(&Listing { session: Some(session), ..Listing::default() })?;
        found.retain(|memory| memory.superseded_by.is_none());
        page.list("Settled in this session:", &found, "", 2_000);
        Ok(())
    }
}
