//! Asking models about claims, and remembering what they answered.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use pagu_llm::{Charged, Checker, Request};
use pagu_protocol::{Message, Usage, text::as_data};
use rusqlite::OptionalExtension;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::{
    Evidence, Result,
    comparison::{Comparison, PASSES, SecondLook},
    quotes::Letters,
    words,
};

/// It holds no text, so there is nothing in it to forget.
pub(crate) const SCHEMA: &str = "
    CREATE TABLE judgements (
        pair BLOB, judge TEXT, follows REAL NOT NULL, contradicted REAL NOT NULL, UNIQUE (pair, judge)
    );
";
const MOST_JUDGEMENTS: i64 = 100_000;
/// The name under which a chat model's answers are kept.
const SECOND_LOOK: &str = "second look";
/// Answers are saved after so many, so that a check that is cut short loses little.
const CLAIMS_AT_ONCE: usize = 8;
/// What one check may ask of a chat model. The next check goes on from there.
const MOST_SECOND_LOOKS: usize = 96;
const TOKENS_AN_ANSWER: u32 = 250;
const FEWEST_WORDS_QUOTED: usize = 3;

/// Hears how many claims have been judged, and of how many.
pub type Progress = Arc<dyn Fn(usize, usize) + Send + Sync>;

/// The models that join the rules. By default there is none.
#[derive(Clone, Default)]
pub struct Judges {
    pub checker: Option<Arc<dyn Checker>>,
    /// For a second look at what stays in doubt.
    pub chat: Option<Charged>,
    /// How long the two may take together. What they have not judged by then is left to the rules.
    pub patience: Option<Duration>,
    pub progress: Option<Progress>,
}

#[derive(Deserialize, JsonSchema)]
struct Looks {
    claims: Vec<Look>,
}

#[derive(Deserialize, JsonSchema)]
struct Look {
    number: usize,
    quote: String,
    supported: bool,
}

fn key(passage: &str, claim: &str) -> Vec<u8> {
    Sha256::new().chain_update(passage).chain_update([0xff]).chain_update(claim).finalize()[..16].into()
}

impl Judges {
    /// The checker that these models come with, and for a second look the chat model if it is a capable one.
    pub fn of(models: Charged) -> Self {
        let (checker, info) = (models.checker(), models.info());
        let is_capable = checker.is_some() && !info.small && !["none", "local"].contains(&&*info.provider);
        Self { chat: is_capable.then(|| models.for_chore("checking")), checker, ..Self::default() }
    }

    /// Says why the work was not done, if it was not.
    async fn in_time(
        &self,
        began: Instant,
        work: impl Future<Output = Result<Option<String>>>,
    ) -> Result<Option<String>> {
        let late = |_| Ok(Some("it needs more time, and goes on at the next check".into()));
        tokio::time::timeout(self.patience.unwrap_or(Duration::MAX).saturating_sub(began.elapsed()), work)
            .await
            .unwrap_or_else(late)
    }
}

impl Evidence {
    /// Fills in what was answered before: by this checker, or with `None` by any.
    pub(crate) fn recall(&self, comparisons: &mut [Comparison], checker: Option<&str>) -> Result<()> {
        self.db.read(|tx| {
            let mut select = tx.prepare_cached(
                "SELECT follows, contradicted FROM judgements
                 WHERE pair = ?1 AND coalesce(judge = ?2, judge != ?3) ORDER BY rowid DESC",
            )?;
            let mut find = |passage: &str, claim: &str, judge: Option<&str>| {
                select
                    .query_row((key(passage, claim), judge, SECOND_LOOK), |row| Ok([row.get(0)?, row.get(1)?]))
                    .optional()
            };
            for it in comparisons {
                for pass in 0..PASSES {
                    if let Some((premise, hypothesis)) = it.question(pass) {
                        it.chances[pass] = find(premise, hypothesis, checker)?;
                    }
                }
                it.second_look = find(&it.wide, &it.claim, Some(SECOND_LOOK))?.map(|chances| match chances {
                    [1.0, _] => SecondLook::Yes,
                    [_, 1.0] => SecondLook::No,
                    _ => SecondLook::Unclear,
                });
            }
            Ok(())
        })
    }

    fn remember(&self, judge: &str, answers: impl Iterator<Item = (Vec<u8>, [f32; 2])>) -> Result<()> {
        self.db.write(|tx| {
            for (pair, [follows, contradicted]) in answers {
                let sql = "INSERT OR REPLACE INTO judgements VALUES (?, ?, ?, ?)";
                tx.prepare_cached(sql)?.execute((pair, judge, follows, contradicted))?;
            }
            let sql = "DELETE FROM judgements WHERE rowid <= (SELECT max(rowid) FROM judgements) - ?";
            tx.prepare_cached(sql)?.execute([MOST_JUDGEMENTS])?;
            Ok(())
        })
    }

    /// A model that fails costs only its judgement, and the result says why.
    pub(crate) async fn consult(
        &self,
        comparisons: &mut [Comparison],
        judges: &Judges,
        usage: &mut Usage,
    ) -> Result<Option<String>> {
        let Some(checker) = &judges.checker else { return Ok(None) };
        self.recall(comparisons, Some(checker.name()))?;
        let began = Instant::now();
        let failure =
            judges.in_time(began, self.ask_checker(comparisons, &**checker, judges.progress.as_ref())).await?;
        let mut note = failure.map(|why| format!("The checker's model did not judge every claim: {why}"));
        if let Some(chat) = &judges.chat {
            let failure = judges.in_time(began, self.look_again(comparisons, chat, usage)).await?;
            note = note.or(failure.map(|why| format!("The chat model did not look at every doubtful claim: {why}")));
        }
        Ok(note)
    }

    async fn ask_checker(
        &self,
        comparisons: &mut [Comparison],
        checker: &dyn Checker,
        progress: Option<&Progress>,
    ) -> Result<Option<String>> {
        let mut open =
            Vec::from_iter(comparisons.iter_mut().filter(|it| (0..PASSES).any(|pass| it.question(pass).is_some())));
        let all = open.len();
        for (number, batch) in open.chunks_mut(CLAIMS_AT_ONCE).enumerate() {
            for pass in 0..PASSES {
                let questions = batch.iter().filter_map(|it| it.question(pass));
                let pairs =
                    Vec::from_iter(questions.map(|(premise, hypothesis)| (premise.to_owned(), hypothesis.to_owned())));
                if pairs.is_empty() {
                    continue;
                }
                let chances = match checker.judge(&pairs).await {
                    Ok(answers) => Vec::from_iter(answers.iter().map(|it| [it.follows, it.contradicted])),
                    Err(error) => return Ok(Some(error.to_string())),
                };
                self.remember(
                    checker.name(),
                    pairs.iter().map(|(passage, claim)| key(passage, claim)).zip(chances.clone()),
                )?;
                for (it, chances) in batch.iter_mut().filter(|it| it.question(pass).is_some()).zip(chances) {
                    it.chances[pass] = Some(chances);
                }
            }
            progress.inspect(|tell| tell(all.min((number + 1) * CLAIMS_AT_ONCE), all));
        }
        Ok(None)
    }

    /// The model sees nothing but claims and passages, so it cannot be swayed by having written them.
    async fn look_again(
        &self,
        comparisons: &mut [Comparison],
        chat: &Charged,
        usage: &mut Usage,
    ) -> Result<Option<String>> {
        let mut open =
            Vec::from_iter(comparisons.iter_mut().filter(|it| it.needs_second_look()).take(MOST_SECOND_LOOKS));
        for batch in open.chunks_mut(CLAIMS_AT_ONCE) {
            let listed = batch.iter().zip(1..).map(|(it, number)| {
                let (claim, passage) = (format!("claim {number}"), format!("passage {number}"));
                format!("{}\n{}\n\n", as_data(&claim, &it.claim), as_data(&passage, &it.wide))
            });
            let messages = [Message::user(listed.collect::<String>())];
            let request = Request::new(
                include_str!("../prompts/second-look.md"),
                &messages,
                TOKENS_AN_ANSWER * (batch.len() as u32 + 1),
            );
            let looks = match chat.ask::<Looks>(&request).await {
                Ok(answer) => {
                    *usage += answer.reply.usage;
                    answer.value.map(|it| it.claims).unwrap_or_default()
                }
                Err(error) => return Ok(Some(error.to_string())),
            };
            for (it, number) in batch.iter_mut().zip(1..) {
                let is_there = |quote: &str| {
                    let found = Letters::of(&it.wide).find(quote, &it.wide);
                    found.is_some_and(|span| words::of(&it.wide[span]).len() >= FEWEST_WORDS_QUOTED)
                };
                // An answer that cannot be read stands too, since asking again would cost again.
                it.second_look = Some(match looks.iter().find(|look| look.number == number) {
                    Some(look) if !look.supported => SecondLook::No,
                    Some(look) if is_there(&look.quote) => SecondLook::Yes,
                    _ => SecondLook::Unclear,
                });
            }
            let chances =
                |it: &Comparison| [SecondLook::Yes, SecondLook::No].map(|look| f32::from(it.second_look == Some(look)));
            let answers = batch.iter().map(|it| (key(&it.wide, &it.claim), chances(it)));
            self.remember(SECOND_LOOK, answers)?;
        }
        Ok(None)
    }
}
