//! What a small model is asked: one narrow thing in one call, with no tools. All else is the research workflow's.

use pagu_protocol::{Event, Message, text};

use crate::{
    Crab, Result,
    cycle::Form,
    journal,
    life::Life,
    news::News,
    opening::Opening,
    prompt::{data, fill, fit, list, section},
};

pub(crate) const SMALL: &str = include_str!("../prompts/small.md");
const MOODS: [&str; 5] = ["research", "research", "deep-dive", "deep-dive", "explorer"];
const PAGE_BYTES: usize = 2_500;

impl Crab {
    /// A request from the owner that is no plain question gets a few tools.
    pub(crate) async fn small_opening(
        &self,
        news: Option<&News>,
        life: &Life,
        dice: &mut fastrand::Rng,
    ) -> Result<Opening> {
        let (text, form, mood) = match news {
            Some(news) if news.has_messages && !is_plain_question(&news.words) => {
                (news.words.trim().into(), Form::Open, None)
            }
            Some(news) if news.has_messages => {
                let (text, receipts) = self.small_answer(news.words.trim()).await?;
                (text, Form::Answer { receipts }, None)
            }
            Some(news) => {
                let (path, document) = news.first_document.clone().unwrap_or_default();
                let text = fill(section(SMALL, "summary"), &[("text", data(&path, &fit(&document, PAGE_BYTES)))]);
                (text, Form::Summary { path, opening: text::one_line(&document, 300) }, None)
            }
            None => {
                let last = self.projects().lead(dice)?.map(|project| fit(&project.answer, 400));
                let mood =
                    if last.is_none() || life.repeating { MOODS[0] } else { dice.choice(MOODS).unwrap_or_default() };
                let (subject, elsewhere) = (self.small_subject(dice)?, self.prompts().curiosity(dice.usize(..)));
                let values = [("subject", &*subject), ("elsewhere", elsewhere), ("last", &last.unwrap_or_default())];
                (fill(section(SMALL, mood), &values), Form::Question, Some(mood.into()))
            }
        };
        Ok(Opening { message: Message::user(text), mood, shows_room: false, form })
    }

    fn small_subject(&self, dice: &mut fastrand::Rng) -> Result<String> {
        let given = self.db.read(|tx| match journal::Slot::Focus.get(tx)? {
            true => journal::latest(tx, &["file_dropped", "message"], 1),
            false => Ok(Vec::new()),
        })?;
        Ok(match given.into_iter().next().map(|entry| entry.event) {
            Some(Event::FileDropped { path: given } | Event::Message { text: given, .. }) => {
                text::one_line(&given, 200)
            }
            _ => self.prompts().subject(dice.usize(..)).into(),
        })
    }

    /// The request, from the library or else from memory, and the receipts that code sets under the answer.
    async fn small_answer(&self, question: &str) -> Result<(String, String)> {
        let best = self.projects().bearing_on(question)?.into_iter().find(|found| !found.matches.is_empty());
        let mut notes = match &best {
            Some(best) => list(best.matches.iter().map(|claim| &claim.sentence), 500),
            None => self.prompts().recalled(question, 3, 500, None).await?,
        };
        if notes.is_empty() {
            notes = list(self.vault.recent(2)?.into_iter().map(|memory| memory.content), 300);
        }
        let receipts = best.map(|best| {
            let (project, claim) = (&best.project, &best.matches[0]);
            format!(
                "\n\nFrom “{}” ({}): {} {}",
                project.title,
                project.id,
                text::one_line(&claim.sentence, 400),
                claim.url
            )
        });
        Ok((
            fill(section(SMALL, "answer"), &[("notes", &*notes), ("question", question)]),
            receipts.unwrap_or_default(),
        ))
    }

    /// The cycle's closing thought, made of the model's reply.
    pub(crate) fn small_thought(&self, form: &Form, reply: &str) -> String {
        // It may copy the frame that marks data.
        let lines = reply.lines().filter(|line| !line.starts_with("<data"));
        let reply = lines.collect::<Vec<_>>().join("\n").replace("</data>", "").trim().to_owned();
        match form {
            Form::Question => format!("{0} [question: {0}]", first_question(&reply).replace(['[', ']'], "")),
            Form::Answer { receipts } => reply + receipts,
            Form::Summary { path, opening } => {
                let verdict =
                    self.receipts().check("summary.md", &format!("{reply}\n\nSource: {path}")).unwrap_or_default();
                let is_true = verdict.citations.iter().all(|citation| citation.missing.is_empty());
                if is_true { reply } else { format!("{path} begins: {opening}") }
            }
            Form::Open | Form::Call => reply,
        }
    }
}

fn is_plain_question(words: &str) -> bool {
    let names_a_place = |word: &str| word.trim_matches(|letter: char| !letter.is_alphanumeric()).contains(['.', '/']);
    words.trim().ends_with(['?', '？']) && !words.split_whitespace().any(names_a_place)
}

/// A small model wraps its question in chatter.
fn first_question(reply: &str) -> String {
    let question = reply.find('?').map_or(reply, |end| {
        let starts =
            [". ", "! ", ": ", "\n"].into_iter().filter_map(|stop| Some(reply[..end].rfind(stop)? + stop.len()));
        &reply[starts.max().unwrap_or_default()..=end]
    });
    text::one_line(question.trim_start_matches(|letter: char| !letter.is_alphanumeric()), 200)
}
