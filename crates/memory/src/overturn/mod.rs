//! Noticing that someone has changed their mind: which statements take back which, in the order of their own times.
//!
//! Where the wording leaves no doubt, the earlier one is superseded. Where it only may have been changed, it is marked
//! as doubted: it still stands, but is never recalled without the later one. The checker then has its say on both
//! (`review`, `weigh`).

mod judge;
mod pairs;
mod remarks;
mod review;
mod weigh;

use std::collections::{BTreeMap, HashSet};

use rusqlite::Connection;

use self::judge::{Reading, Verdict};
pub(crate) use self::weigh::Weighed;
use crate::{
    Memory, Result, Sign, Source, Vault,
    index::Reader,
    rows,
    statement::{self, Statement},
};

/// The kinds of memory that can take each other back.
pub const STATEMENT_KINDS: [&str; 4] = ["decision", "antipattern", "preference", "note"];
const LONGEST_BYTES: usize = 600;
/// A word that more memories hold points at none of them.
const MOST_HOLDERS: usize = 300;
/// What a related word or a lone ideograph counts for, where a word has 1.
const HINT: f32 = 0.4;
/// How many of the latest memories are read for a word inside another.
const SCANNED: i64 = 1_000;
const MOST_RIVALS: usize = 40;
/// A statement that shares this much with a change, where the best has 1, is as likely to be the one meant.
const AS_LIKELY: f32 = 0.8;
const MOST_TAKEN_BACK: usize = 3;
const MOST_IN_A_RETRACTION: usize = 4;
const A_MOMENT_SECONDS: i64 = 1_800;
const LONGEST_CHAIN: usize = 100;

pub(crate) fn is_statement(memory: &Memory) -> bool {
    STATEMENT_KINDS.contains(&memory.kind.as_str())
        && memory.content.len() <= LONGEST_BYTES
        && memory.collection.is_none()
        && memory.author.is_none()
}

/// What was said in one project changes nothing in another.
fn may_change(new: &Memory, speaker: &Source, old: &Memory) -> bool {
    is_statement(new)
        && is_statement(old)
        && old.id != new.id
        && old.superseded_by.is_none()
        && old.as_of() <= new.timestamp
        && matches!(speaker, Source::Owner | Source::Host(_))
        && speaker.may_overrule(&old.source)
        && !new.content.contains(['?', '？'])
        && old.belongs_in(new.project.as_deref())
}

/// A preference that holds in all projects goes on holding in the others, where a doubt is not seen.
fn within_reach(verdict: Verdict, new: &Memory, old: &Memory) -> Verdict {
    let is_wider = old.project.is_none() && new.project.is_some() && old.kind == "preference";
    if is_wider { Verdict::Doubted } else { verdict }
}

impl Vault {
    /// Has imported statements take back what the vault held from before them, and give way to what it held from after.
    /// Among themselves they stay as they came.
    pub fn put_in_order(&self, ids: &[String]) -> Result<()> {
        self.db.write(|db| {
            let imported: Vec<_> = ids.iter().filter_map(|id| rows::find(db, id).transpose()).collect::<Result<_>>()?;
            let theirs = HashSet::from_iter(imported.iter().map(|stored| stored.n));
            for new in imported.iter().map(|stored| &stored.memory).filter(|memory| is_statement(memory)) {
                let said = Reading::of(new);
                let earlier = alike(db, &said, &theirs, |old| may_change(new, &new.source, old))?;
                if earlier.iter().any(|(old, _)| might_take_back(new, &said, &Reading::of(old))) {
                    for (verdict, old) in taken_back(db, new, &new.source)? {
                        if earlier.iter().any(|(known, _)| known.id == old) {
                            mark(db, &old, verdict, &new.id)?;
                        }
                    }
                }
                give_way(db, &new.id, &theirs)?;
            }
            Ok(())
        })
    }
}

/// Judging a pair is cheap, and rules most out before the whole vault is looked through.
fn might_take_back(new: &Memory, said: &Reading, old: &Reading) -> bool {
    Statement::of(&new.content).is_some() || said.may_overturn() && said.judge(old).is_some()
}

/// Marks what `new` takes back, and returns the id of the likeliest that it supersedes.
pub(crate) fn overturn(db: &Connection, new: &Memory, speaker: &Source) -> Result<Option<String>> {
    let taken = taken_back(db, new, speaker)?;
    if taken.iter().any(|(verdict, _)| *verdict > Verdict::Doubted) {
        // It may be one that was superseded and is now said again. A chain must never become a ring.
        db.prepare_cached("UPDATE memories SET superseded_by = NULL WHERE id = ?")?.execute([&new.id])?;
    }
    taken.iter().try_for_each(|(verdict, old)| mark(db, old, *verdict, &new.id))?;
    Ok(taken.into_iter().find(|(verdict, _)| *verdict > Verdict::Doubted).map(|(_, old)| old))
}

/// A memory that arrives late is marked as it would have been, had it been there when the later ones came.
pub(crate) fn give_way(db: &Connection, id: &str, except: &HashSet<i64>) -> Result<()> {
    let old = rows::require(db, id)?.memory;
    let sql = "SELECT 1 FROM memories WHERE at > ? AND kind != 'handoff' AND collection ISNULL";
    if !is_statement(&old) || !db.prepare_cached(sql)?.exists([old.as_of().as_microsecond()])? {
        return Ok(());
    }
    let reading = Reading::of(&old);
    let is_later = |new: &Memory| new.timestamp > old.as_of() && may_change(new, &new.source, &old);
    let mut later = alike(db, &reading, except, is_later)?;
    later.sort_by_key(|(new, _)| new.timestamp);
    for (new, _) in later.iter().filter(|(new, _)| might_take_back(new, &Reading::of(new), &reading)) {
        let verdicts = taken_back(db, new, &new.source)?;
        if let Some((verdict, _)) = verdicts.into_iter().find(|(_, taken)| taken == id) {
            mark(db, id, verdict, &new.id)?;
            if verdict > Verdict::Doubted {
                break;
            }
        }
    }
    Ok(())
}

fn mark(db: &Connection, old: &str, verdict: Verdict, new: &str) -> Result<()> {
    if verdict > Verdict::Doubted {
        // The owner has put the two the other way round.
        if successors(db, new)?.iter().any(|later| later.id == old) {
            return Ok(());
        }
        db.prepare_cached("UPDATE memories SET superseded_by = ?2 WHERE id = ?1")?.execute((old, new))?;
    }
    let sql = "UPDATE memories SET doubted_by = json_insert(ifnull(doubted_by, '[]'), '$[#]', ?2)
               WHERE id = ?1 AND ?2 NOT IN (SELECT value FROM json_each(doubted_by))";
    Ok(db.prepare_cached(sql)?.execute((old, new)).map(drop)?)
}

pub(crate) fn drop_doubt(db: &Connection, old: &str, new: &str) -> Result<()> {
    let sql = "UPDATE memories
               SET doubted_by = nullif((SELECT json_group_array(value) FROM json_each(doubted_by) WHERE value != ?2), '[]')
               WHERE id = ?1 AND doubted_by NOTNULL";
    Ok(db.prepare_cached(sql)?.execute((old, new)).map(drop)?)
}

/// The memory that superseded this one, the one that superseded that, and so on.
pub(crate) fn successors(db: &Connection, id: &str) -> Result<Vec<Memory>> {
    let (mut chain, mut next) = (Vec::new(), rows::find(db, id)?.and_then(|stored| stored.memory.superseded_by));
    while chain.len() < LONGEST_CHAIN
        && let Some(stored) = next.map(|id| rows::find(db, &id)).transpose()?.flatten()
    {
        next = stored.memory.superseded_by.clone();
        chain.push(stored.memory);
    }
    Ok(chain)
}

/// The ids of the standing statements that `new` takes back, on the word of `speaker`.
fn taken_back(db: &Connection, new: &Memory, speaker: &Source) -> Result<Vec<(Verdict, String)>> {
    if let Some(old) = statement::outdated_by(db, new)? {
        return Ok(vec![(Verdict::Changed, old)]);
    }
    if !is_statement(new) || !matches!(speaker, Source::Owner | Source::Host(_)) {
        return Ok(Vec::new());
    }
    let said = Reading::of(new);
    if !said.may_overturn() {
        return Ok(Vec::new());
    }
    let earlier = alike(db, &said, &HashSet::new(), |old| may_change(new, speaker, old))?;
    let judge = |(old, weight): (Memory, f32)| {
        said.judge(&Reading::of(&old)).map(|verdict| (within_reach(verdict, new, &old), weight, old.id))
    };
    let mut rivals = Vec::from_iter(earlier.into_iter().filter_map(judge));
    // "Drop Redis" ends all that rested on it. "Drop Redis for sessions" ends only what is about sessions.
    let surest = rivals.iter().map(|rival| rival.0).max();
    if surest.is_none_or(|surest| surest == Verdict::Doubted)
        && let Some(old) = retracted(db, new, speaker, &said)?
    {
        return Ok(vec![(Verdict::Changed, old)]);
    }
    rivals.retain(|rival| Some(rival.0) == surest);
    let best = rivals.first().map_or(0.0, |best| best.1);
    rivals.retain(|(verdict, weight, _)| *verdict > Verdict::Doubted || *weight >= AS_LIKELY * best);
    rivals.truncate(if surest == Some(Verdict::Changed) { 1 } else { MOST_TAKEN_BACK });
    Ok(rivals.into_iter().map(|(verdict, _, id)| (verdict, id)).collect())
}

/// The memories that share most with a statement, best first, each with the weight of what it shares.
fn alike(
    db: &Connection,
    said: &Reading,
    except: &HashSet<i64>,
    is_wanted: impl Fn(&Memory) -> bool,
) -> Result<Vec<(Memory, f32)>> {
    let (index, mut weights) = (Reader::new(db, false)?, BTreeMap::<u32, f32>::new());
    let mut weigh = |holders: Vec<u32>, share: f32| {
        for n in holders.iter().filter(|_| holders.len() <= MOST_HOLDERS) {
            *weights.entry(*n).or_default() += share * index.rarity(holders.len());
        }
    };
    let holders = |term: &str| index.postings(term).map(|all| all.into_iter().map(|(n, _)| n).collect());
    for term in &said.subject {
        weigh(holders(term)?, 1.0);
        weigh(index.relatives(term)?, HINT);
    }
    // The index finds a word by its start, and a German compound has its subject at its end.
    let sql =
        "SELECT n FROM memories WHERE n > ? AND collection ISNULL AND octet_length(content) <= ? AND content LIKE ?";
    for term in said.subject.iter().filter(|term| !said.is_english && term.len() > 3 && term.is_ascii()) {
        let values = (index.end as i64 - SCANNED, LONGEST_BYTES as i64, format!("%{term}%"));
        weigh(db.prepare_cached(sql)?.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?, HINT);
    }
    for ideograph in &said.ideographs {
        weigh(holders(ideograph)?, HINT);
    }
    let mut weights = Vec::from_iter(weights.into_iter().rev().filter(|(n, _)| !except.contains(&i64::from(*n))));
    weights.sort_by(|a, b| b.1.total_cmp(&a.1));
    let load = |(n, weight)| Ok(rows::numbered(db, n)?.filter(&is_wanted).map(|memory| (memory, weight)));
    weights.into_iter().map(load).filter_map(Result::transpose).take(MOST_RIVALS).collect()
}

/// "Scratch that, use Redis" names nothing, because it means what was chosen a moment ago.
fn retracted(db: &Connection, new: &Memory, speaker: &Source, said: &Reading) -> Result<Option<String>> {
    if !said.wording.has(Sign::Retracts) || said.subject.len() > MOST_IN_A_RETRACTION || !said.purpose.is_empty() {
        return Ok(None);
    }
    let clause = "WHERE session = ? AND id != ? AND kind IN ('decision', 'preference') AND at <= ?
                  ORDER BY n DESC LIMIT 1";
    let last = rows::select(db, clause, (&new.session, &new.id, new.timestamp.as_microsecond()))?.pop();
    let is_recent = |old: &Memory| new.timestamp.duration_since(old.as_of()).as_secs() < A_MOMENT_SECONDS;
    Ok(last.map(|stored| stored.memory).filter(|old| may_change(new, speaker, old) && is_recent(old)).map(|old| old.id))
}
