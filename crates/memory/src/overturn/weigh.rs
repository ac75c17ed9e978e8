//! Asking the checker whether two statements can both be true. It follows embedding, at its own pace.
//!
//! Wording misses a change that is put in other words, as "we switched localisation over to Weblate" is after
//! "translations are managed in Crowdin".

use std::{ops::Range, time::Duration};

use jiff::SignedDuration;
use pagu_llm::{Checker, Entailment, ModelError};
use rusqlite::{Connection, OptionalExtension};

use super::{
    Reading, STATEMENT_KINDS, Verdict, drop_doubt, is_statement, mark, may_change,
    pairs::{self, Pair},
    within_reach,
};
use crate::{Error, Memory, Result, Source, Vault, rows, words};

/// A longer text, like one with a title or several lines, is a piece of writing and not something said.
const LONGEST_BYTES: usize = 300;
/// Of a longer backlog, such as an import, only the latest are weighed.
const MOST_WAITING: u32 = 500;
/// The log-odds at which the earlier statement is put in doubt. They are low, since a needless doubt costs a line of
/// context, and a missing one leaves a stale answer.
const DOUBTS: f32 = -3.1;
/// Those at which it is superseded: in English, and in other languages, which the checker follows less surely.
const SUPERSEDES: (f32, f32) = (2.4, 4.0);
/// What the checker seldom adds more than, so a pair that would need more is not worth its time.
const SELDOM_ABOVE: f32 = 4.0;
/// How long work that nobody asked for waits for the checker, and how long it then does without.
const PATIENCE: Duration = Duration::from_secs(15);
const REST: SignedDuration = SignedDuration::from_mins(2);

/// The statements that the checker has seen, whose marks say all that is known of which changes which.
pub(crate) struct Weighed(Range<i64>);

impl Weighed {
    pub fn read(db: &Connection) -> Result<Self> {
        let mut state = db.prepare_cached("SELECT weighed_from, weighed_through + 1 FROM memory_state")?;
        Ok(state.query_row([], |row| Ok(Self(row.get(0)?..row.get(1)?)))?)
    }

    pub fn holds(&self, n: i64, memory: &Memory) -> bool {
        self.0.contains(&n) && is_said(memory) && matches!(memory.source, Source::Owner | Source::Host(_))
    }
}

pub(super) fn is_said(memory: &Memory) -> bool {
    is_statement(memory)
        && memory.content.len() <= LONGEST_BYTES
        && memory.title.is_none()
        && !memory.content.contains('\n')
}

/// [`is_said`], among those that are embedded and not yet weighed.
fn waiting() -> String {
    format!(
        "WHERE n > (SELECT weighed_through FROM memory_state) AND n <= (SELECT embedded_through FROM memory_state)
         AND kind IN ('{}') AND collection ISNULL AND author ISNULL AND title ISNULL
         AND octet_length(content) <= {LONGEST_BYTES} AND instr(content, char(10)) = 0",
        STATEMENT_KINDS.join("', '")
    )
}

impl Vault {
    /// How many statements and remarks wait for the checker. None without one.
    pub fn unweighed(&self) -> Result<u64> {
        let sql = format!(
            "SELECT min(count(*), {MOST_WAITING}) + (SELECT count(*) FROM memory_remarks) FROM memories {}",
            waiting()
        );
        self.active_checker().map_or(Ok(0), |_| self.number(&sql))
    }

    /// Weighs the next statement or remark against what came in before it, and says whether there was one. The vault is
    /// not held while the model works.
    pub async fn weigh_next(&self) -> Result<bool> {
        let Some(checker) = self.active_checker() else { return Ok(false) };
        self.skip_backlog()?;
        let clause = format!("{} ORDER BY n LIMIT 1", waiting());
        let Some(next) = self.db.read(|db| rows::select(db, &clause, []))?.pop() else {
            return self.weigh_remark(checker).await;
        };
        self.review(checker, &next.memory).await?;
        let next = self.db.read(|db| rows::find(db, &next.memory.id))?.unwrap_or(next);
        let supersedes = "SELECT 1 FROM memories WHERE superseded_by = ?";
        let mut has_replaced = self.db.read(|db| db.prepare_cached(supersedes)?.exists([&next.memory.id]))?;
        let mut weighed = Vec::new();
        for mut pair in self.snapshot(|db| pairs::of_statement(db, next.n, &next.memory))? {
            pair.odds += if has_replaced && pair.is_a_guess { pairs::GUESSES_AGAIN } else { 0.0 };
            if pair.odds + SELDOM_ABOVE > DOUBTS {
                pair.odds += contradiction(checker, &pair.old, &pair.new).await?;
            }
            has_replaced |= pair.odds > SUPERSEDES.0;
            weighed.push(pair);
        }
        let best = weighed.iter().map(|pair| pair.odds).fold(f32::MIN, f32::max);
        self.db.write(|db| {
            // Another process may have weighed it meanwhile.
            let sql = "UPDATE memory_state SET weighed_through = ?1 WHERE weighed_through < ?1";
            if db.execute(sql, [next.n])? > 0 {
                weighed.iter().try_for_each(|pair| note(db, &pair.old.id, verdict(pair, best), &pair.new.id))?;
            }
            Ok::<_, Error>(true)
        })
    }

    /// [`Vault::weigh_next`], but a checker that fails, or is still being downloaded, is left alone for a while.
    pub async fn weigh_if_able(&self) -> Result<bool> {
        let now = self.clock.now();
        let rests_until = rows::instant(self.number("SELECT checker_rests_until FROM memory_state")? as i64);
        // A longer rest was dated by a wrong clock.
        if now < rests_until && rests_until.duration_since(now) <= REST {
            return Ok(false);
        }
        match tokio::time::timeout(PATIENCE, self.weigh_next()).await {
            Ok(Err(Error::Model(error))) => {
                tracing::warn!("changes of mind are found by their wording alone for now: {error}");
            }
            Ok(weighed) => return weighed,
            Err(_) => {}
        }
        let until = now.checked_add(REST).unwrap_or(now).as_microsecond();
        self.db.write(|db| db.execute("UPDATE memory_state SET checker_rests_until = ?", [until]))?;
        Ok(false)
    }

    fn active_checker(&self) -> Option<&dyn Checker> {
        self.active_embedder().and(self.checker.as_deref())
    }

    fn skip_backlog(&self) -> Result<()> {
        let sql = format!("SELECT n FROM memories {} ORDER BY n DESC LIMIT 1 OFFSET {MOST_WAITING}", waiting());
        if let Some(n) = self.db.read(|db| db.query_row(&sql, [], |row| row.get::<_, i64>(0)).optional())? {
            let sql = "UPDATE memory_state SET weighed_from = ?1 + 1, weighed_through = max(weighed_through, ?1)";
            self.db.write(|db| db.execute(sql, [n]))?;
        }
        Ok(())
    }
}

/// A change of mind is about one thing, so a guess counts only if it has the `best` odds of its statement's pairs.
fn verdict(Pair { old, new, odds, is_a_guess }: &Pair, best: f32) -> Option<Verdict> {
    let is_english = words::is_english(&old.content) && words::is_english(&new.content);
    // The checker finds contradictions between strangers too, so by itself it can only raise a doubt.
    let (old, new) = (Reading::of(old), Reading::of(new));
    let is_tied = old.shares_a_subject_with(&new) && !new.opens_apart_from(&old);
    let is_sure = is_tied && *odds > if is_english { SUPERSEDES.0 } else { SUPERSEDES.1 };
    (*odds > DOUBTS && (!is_a_guess || *odds >= best)).then_some(if is_sure {
        Verdict::Changed
    } else {
        Verdict::Doubted
    })
}

/// The checker's log-odds that the two cannot both be true.
pub(super) async fn contradiction(checker: &dyn Checker, old: &Memory, new: &Memory) -> Result<f32, ModelError> {
    let [earlier, later] = [old, new].map(|memory| memory.content.trim().trim_end_matches(['.', '。']));
    // Given two bare sentences, an entailment model takes them to be about one thing, and so any two that differ to
    // contradict. The first of these frames still leans that way, and the second the other.
    let pairs = [
        (format!("{later}."), format!("It is still the case that {earlier}.")),
        (format!("{earlier}."), format!("It is also true that {later}.")),
    ];
    let odds = |it: &Entailment| (it.contradicted / (1.0 - it.contradicted)).ln().clamp(-10.0, 10.0);
    Ok(checker.judge(&pairs).await?.iter().map(odds).sum::<f32>() / 2.0)
}

/// With no verdict, a doubt that the wording raised is dropped.
fn note(db: &Connection, old: &str, verdict: Option<Verdict>, new: &str) -> Result<()> {
    // Either may have been forgotten or overturned while the model worked.
    let (Some(earlier), Some(later)) = (rows::find(db, old)?, rows::find(db, new)?) else { return Ok(()) };
    let (earlier, later) = (earlier.memory, later.memory);
    let verdict = verdict.filter(|_| may_change(&later, &later.source, &earlier));
    let verdict = verdict.map(|verdict| within_reach(verdict, &later, &earlier));
    verdict.map_or(Ok(()), |verdict| mark(db, old, verdict, new))?;
    if verdict == Some(Verdict::Doubted) { Ok(()) } else { drop_doubt(db, old, new) }
}
