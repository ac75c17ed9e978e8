//! Cycles for a model too small to find its own way.
//!
//! Left alone, such a model talks about researching instead of doing it. So code makes the calls, and the model does
//! one narrow thing at a time: ask a question for `research`, sum up a file. Each turn is still a round of the one
//! loop, and each call passes the same permissions.

use pagu_agent::Conversation;
use pagu_protocol::{Assistant, Event, Message, ToolCall, Trigger, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Crab, Result, journal,
    life::Life,
    news::News,
    opening::Opening,
    prompt::{data, fill, fit, list, section},
    research::file_name,
};

pub(crate) const GUIDE: &str = include_str!("../prompts/guide.md");
const MOODS: [&str; 6] = ["research", "research", "deep-dive", "deep-dive", "explorer", "writer"];
const PAGE_BYTES: usize = 2_500;

/// Where a guided cycle stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Guide {
    /// The model is choosing a question.
    Asking,
    Looking {
        question: String,
    },
    /// The model is writing what will go into the file `path`, between `heading` and `credit`.
    Writing {
        path: String,
        heading: String,
        credit: String,
        /// It has been told once what its source does not hold.
        #[serde(default)]
        is_mending: bool,
    },
    /// Only the closing thought is left: the model's next words, unless it has said them.
    Closing {
        thought: Option<String>,
    },
}

pub(crate) enum Lead {
    On,
    Finished(String),
}

impl Crab {
    /// The opening of a small model's cycle. A request from the owner has no guide, only a few tools.
    pub(crate) async fn small_nudge(
        &self,
        trigger: Trigger,
        news: Option<&News>,
        life: &Life,
        dice: &mut fastrand::Rng,
    ) -> Result<Opening> {
        let (text, guide, mood) = match news {
            Some(news) if news.has_messages => {
                let (text, guide) = self.small_answer(news).await?;
                (text, guide, None)
            }
            Some(news) => {
                let (name, document) = news.first_document.clone().unwrap_or_default();
                let title = name.rsplit('/').next().unwrap_or_default();
                let guide = writing(file_on("notes", title), format!("# {title}"), format!("Source: {name}"));
                (notes_on(&name, &document), Some(guide), None)
            }
            None => {
                let last = self.prompts().last_thought()?.map(|thought| fit(&thought, 400));
                let is_fresh_start = last.is_none() || life.repeating || trigger != Trigger::Free;
                let mood = if is_fresh_start { MOODS[0] } else { dice.choice(MOODS).unwrap_or_default() };
                let (subject, elsewhere) = (self.small_subject(life, dice)?, self.prompts().curiosity(dice.usize(..)));
                let values = [("subject", &*subject), ("elsewhere", elsewhere), ("last", &last.unwrap_or_default())];
                let poem = || writing(file_on("poems", &subject), format!("# {subject}"), String::new());
                (
                    fill(section(GUIDE, mood), &values),
                    Some(if mood == "writer" { poem() } else { Guide::Asking }),
                    Some(mood),
                )
            }
        };
        Ok(Opening { message: Message::user(text), mood: mood.map(Into::into), shows_room: false, guide })
    }

    fn small_subject(&self, life: &Life, dice: &mut fastrand::Rng) -> Result<String> {
        let given = self.db.read(|tx| match journal::Slot::Focus.get(tx)? {
            true => journal::latest(tx, &["file_dropped", "message"], 1),
            false => Ok(Vec::new()),
        })?;
        let focus = self.prompts().focus();
        Ok(match given.into_iter().next().map(|entry| entry.event) {
            Some(Event::FileDropped { path: given } | Event::Message { text: given, .. }) => {
                text::one_line(&given, 200)
            }
            _ if !focus.is_empty() && !life.repeating && dice.u8(..3) == 0 => fit(&focus, 120),
            _ => self.prompts().subject(dice.usize(..)).into(),
        })
    }

    /// A plain question is answered from memory; anything else is a task.
    async fn small_answer(&self, news: &News) -> Result<(String, Option<Guide>)> {
        let words = news.words.trim();
        let names_a_place =
            |word: &str| word.trim_matches(|letter: char| !letter.is_alphanumeric()).contains(['.', '/']);
        if !words.ends_with(['?', '？']) || words.split_whitespace().any(names_a_place) {
            return Ok((words.into(), None));
        }
        let mut notes = self.prompts().recalled(words, 3, 500, None).await?;
        if notes.is_empty() {
            notes = list(self.vault.recent(2)?.into_iter().map(|memory| memory.content), 300);
        }
        let ask = fill(section(GUIDE, "answer"), &[("notes", notes.as_str()), ("question", words)]);
        Ok((ask, Some(Guide::Closing { thought: None })))
    }

    /// Adds the next turn to a guided conversation, if the last one is over.
    pub(crate) fn lead(&self, guide: &mut Guide, talk: &mut Conversation) -> Result<Lead> {
        let last = talk.messages().last().filter(|_| talk.can_hear()).cloned();
        let id = format!("led{}", talk.messages().len());
        let call = |name: &str, arguments: Value| {
            let calls = vec![ToolCall { id, name: name.into(), arguments }];
            Message::Assistant(Assistant { calls, ..Assistant::default() })
        };
        let (turn, next) = match (guide.clone(), last) {
            (Guide::Asking, Some(Message::Assistant(said))) => {
                let question = first_question(&said.text);
                (call("research", json!({"question": question})), Guide::Looking { question })
            }
            (Guide::Looking { .. }, Some(Message::Tool(found))) if found.ok && found.name == "research" => {
                return Ok(Lead::Finished(unframed(found.text.split("</data>").next().unwrap_or_default())));
            }
            // With nothing to read, the model's own answer is marked as such.
            (Guide::Looking { question }, Some(Message::Tool(_))) => (
                Message::user(fill(section(GUIDE, "unaided"), &[("question", &question)])),
                writing("musings.md".into(), format!("## {question}"), "*From my own head, with no source.*".into()),
            ),
            (Guide::Writing { path, heading, credit, is_mending }, Some(Message::Assistant(said))) => {
                let words = unframed(&said.text);
                match self.mending(&path, &format!("{words}\n\n{credit}"), talk).filter(|_| !is_mending) {
                    Some(again) => (again, Guide::Writing { path, heading, credit, is_mending: true }),
                    None => {
                        let old = self.read_own(&path)?;
                        let is_new = |line: &&str| !old.lines().any(|old| old == *line);
                        let parts = [old.trim()].into_iter().chain(heading.lines().filter(is_new));
                        let parts: Vec<_> = parts.chain([&*words, &credit]).filter(|part| !part.is_empty()).collect();
                        let file = json!({"path": self.name_of(&path), "content": parts.join("\n\n") + "\n"});
                        (call("write_file", file), Guide::Closing { thought: Some(words) })
                    }
                }
            }
            (Guide::Closing { thought: Some(thought) }, Some(Message::Tool(_))) => return Ok(Lead::Finished(thought)),
            (Guide::Closing { .. }, Some(Message::Assistant(said))) => return Ok(Lead::Finished(said.text)),
            _ => return Ok(Lead::On),
        };
        talk.push(turn);
        *guide = next;
        Ok(Lead::On)
    }

    /// The last instruction again, if the answer to it holds a quotation or a figure that its source does not.
    fn mending(&self, path: &str, answer: &str, talk: &Conversation) -> Option<Message> {
        let missing =
            self.receipts().check(path, answer).ok()?.citations.into_iter().flat_map(|citation| citation.missing);
        let missing = fit(&missing.collect::<Vec<_>>().join(", "), 200);
        let Message::User { text: ask, .. } = talk.messages().iter().nth_back(1)? else { return None };
        (!missing.is_empty())
            .then(|| Message::user(fill(section(GUIDE, "mend"), &[("ask", ask), ("missing", &missing)])))
    }
}

/// The text without the frame that marks data, which a small model may copy along with it.
fn unframed(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.starts_with("<data"));
    lines.collect::<Vec<_>>().join("\n").replace("</data>", "").trim().into()
}

fn notes_on(source: &str, text: &str) -> String {
    fill(section(GUIDE, "notes"), &[("text", data(source, &fit(text, PAGE_BYTES)))])
}

fn writing(path: String, heading: String, credit: String) -> Guide {
    Guide::Writing { path, heading, credit, is_mending: false }
}

fn file_on(folder: &str, title: &str) -> String {
    format!("{folder}/{}.md", file_name(title))
}

/// A small model wraps its question in chatter.
pub(crate) fn first_question(reply: &str) -> String {
    let mut sentences = reply.split_inclusive(['.', '?', '!', ':', '\n']);
    let question = sentences.find(|sentence| sentence.ends_with('?')).unwrap_or(reply);
    text::one_line(question.trim_start_matches(|letter: char| !letter.is_alphanumeric()), 200)
}
