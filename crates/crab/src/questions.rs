//! Small questions that can wait: each stands in the briefs until it is answered, or has been in two morning briefs.

use pagu_protocol::{Event, Input, text::one_line};
use serde::{Deserialize, Serialize};

use crate::{Crab, Error, Result, journal::Slot, sessions::number_in};

const MOST_OPEN: usize = 3;
const MOST_CHARS: usize = 300;
const MORNINGS: usize = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    /// `Q-1`.
    pub id: String,
    pub text: String,
    /// The days whose morning brief has shown it.
    mornings: Vec<jiff::civil::Date>,
}

#[derive(Default, Serialize, Deserialize)]
struct Questions {
    asked: u32,
    open: Vec<Question>,
}

impl Crab {
    fn with_questions<T>(&self, change: impl FnOnce(&mut Questions) -> Result<T>) -> Result<T> {
        self.journal.commit(|tx| {
            let mut questions = Slot::Questions.get(tx)?;
            let value = change(&mut questions)?;
            Slot::Questions.set(tx, &questions).map(|()| value)
        })
    }

    pub fn ask_in_brief(&self, text: &str) -> Result<Question> {
        self.with_questions(|questions| {
            let text = one_line(text, MOST_CHARS);
            if text.is_empty() || questions.open.len() >= MOST_OPEN {
                return Err(Error::Invalid(format!(
                    "a question has some words, and at most {MOST_OPEN} wait at a time"
                )));
            }
            questions.asked += 1;
            let question = Question { id: format!("Q-{}", questions.asked), text, mornings: Vec::new() };
            questions.open.push(question.clone());
            Ok(question)
        })
    }

    /// A brief's lines for them.
    pub(crate) fn question_lines(&self, is_morning: bool) -> Result<String> {
        let (today, mut open) =
            (self.clock.local().date(), self.db.read(|tx| Slot::Questions.get::<Questions>(tx))?.open);
        if is_morning && !open.is_empty() {
            open = self.with_questions(|Questions { open, .. }| {
                open.iter_mut().filter(|it| !it.mornings.contains(&today)).for_each(|it| it.mornings.push(today));
                for Question { id, text, .. } in open.extract_if(.., |it| it.mornings.len() > MORNINGS) {
                    self.journal.log(Event::Notice { text: format!("{id} has expired unanswered: {text}") })?;
                }
                Ok(open.clone())
            })?;
        }
        Ok(open.iter().map(|Question { id, text, .. }| format!("\nQuestion: {text} (/answer {id} …)")).collect())
    }

    /// The crab hears the answer as a message of its owner's.
    pub fn answer_question(&self, id: &str, answer: &str) -> Result<String> {
        let open = self.db.read(|tx| Slot::Questions.get::<Questions>(tx))?.open;
        let Some(Question { id, text, .. }) = open.iter().find(|it| number_in(&it.id) == number_in(id)) else {
            return Err(Error::Missing(format!("no question `{}` is open. A brief lists them", one_line(id, 20))));
        };
        if answer.trim().is_empty() {
            return Err(Error::Invalid(format!("write the answer after {id}")));
        }
        // The key makes a repeat after a crash harmless.
        let words = format!("You asked: {}\nMy answer: {answer}", pagu_protocol::text::as_data("your question", text));
        self.inbox().send(Input::message(words), Some(&format!("answer {id}")))?;
        self.with_questions(|questions| {
            questions.open.retain(|it| it.id != *id);
            Ok(format!("{id} is answered."))
        })
    }
}
