//! The text that ends a cycle: its importance, and whether the crab has thought it before.

use std::sync::LazyLock;

use pagu_memory::{NewMemory, Source};
use pagu_protocol::{Event, Origin};
use regex::Regex;

use crate::{Crab, Result, cycle::Cycle, journal, life::Life};

const THOUGHTS_COMPARED: usize = 6;
/// Two thoughts that share this much of their wording are the same thought.
const SAME_THOUGHT: f64 = 0.6;

static IMPORTANCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(?:[\[(]|\n|^|[.!?] )\**importance[*:= ]+([0-9]{1,2})(?: ?/ ?10)?\**(?:[\])]|\.?\s*$)").ok()
});
static QUESTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?i)\[question:([^\]]*)\]|\[rest\]").ok());
const PROJECT_DONE: &str = "[project done]";

/// A reply with its marks taken off.
pub(crate) struct Thought {
    pub text: String,
    importance: Option<u8>,
    ends_project: bool,
    /// What it wants researched next. An empty one means that nothing is worth it.
    question: Option<String>,
}

impl Thought {
    pub fn parse(reply: &str) -> Self {
        let mut text = reply.to_owned();
        let done = text.to_ascii_lowercase().find(PROJECT_DONE);
        done.inspect(|at| text.replace_range(*at..at + PROJECT_DONE.len(), ""));
        let asked = QUESTION.as_ref().and_then(|mark| mark.captures(&text));
        let asked =
            asked.map(|mark| (mark.get_match().range(), mark.get(1).map_or("", |it| it.as_str().trim()).to_owned()));
        asked.iter().for_each(|(range, _)| text.replace_range(range.clone(), ""));
        let mark = IMPORTANCE.as_ref().and_then(|mark| mark.captures_iter(&text).last());
        let mark = mark.map(|mark| (mark.get_match().range(), mark[1].parse::<u8>().unwrap_or_default().clamp(1, 10)));
        if let Some((range, _)) = &mark {
            let full_stop = usize::from(text[range.start..].starts_with(['.', '!', '?']));
            text.replace_range(range.start + full_stop..range.end, "");
        }
        Self {
            text: text.trim().into(),
            importance: mark.map(|(_, importance)| importance),
            ends_project: done.is_some(),
            question: asked.map(|(_, question)| question),
        }
    }

    /// For a model that gave no mark: what the cycle did says more than how the thought is worded.
    fn estimate(&self, cycle: &Cycle, has_written: bool) -> u8 {
        let is_specific = self.text.contains(|letter: char| letter.is_ascii_digit());
        let signs = [has_written, has_written, cycle.has_heard(), cycle.has_read, is_specific, self.text.len() > 80];
        3 + signs.into_iter().map(u8::from).sum::<u8>()
    }
}

impl Crab {
    /// Remembers a cycle's last words. If the owner still waits for an answer, they are that answer.
    pub(crate) fn keep_thought(&self, life: &mut Life, cycle: &Cycle, reply: &str, has_written: bool) -> Result<()> {
        let thought = Thought::parse(reply);
        // Straight after a plan, the project that "ends" is the one already closed.
        life.project_ended |= thought.ends_project && (life.cycles_since_plan > 1 || life.cycles == 1 || has_written);
        if thought.ends_project && cycle.step.is_none() {
            self.finish_project(cycle.after_seq)?;
        }
        self.remember_thought(life, cycle, &thought, has_written)?;
        // What an agent or a webhook has the crab say is no curiosity of its own.
        match thought.question.as_deref().filter(|_| cycle.origin == Origin::Crab || cycle.origin.is_owner()) {
            Some("") => self.projects().run_dry(),
            Some(question) => self.projects().wonder(question),
            None => Ok(()),
        }
    }

    pub(crate) fn remember_thought(
        &self,
        life: &mut Life,
        cycle: &Cycle,
        thought: &Thought,
        has_written: bool,
    ) -> Result<()> {
        if thought.text.is_empty() {
            return Ok(());
        }
        let importance = thought.importance.unwrap_or_else(|| thought.estimate(cycle, has_written));
        life.importance += u32::from(importance);
        life.repeating = !cycle.has_heard() && self.has_thought(&thought.text)?;
        let (content, kind, source) = (thought.text.clone(), "thought".into(), Source::Thought);
        let memory = self.vault.add(NewMemory { content, kind, source, importance, ..NewMemory::default() })?.id;
        self.journal.log(if cycle.owes_answer {
            Event::Said { text: thought.text.clone(), until: None, answers: cycle.answers.clone() }
        } else {
            Event::Thought {
                text: thought.text.clone(),
                importance: Some(importance),
                memory: Some(memory),
                prompt: cycle.prompt,
            }
        })
    }

    fn has_thought(&self, text: &str) -> Result<bool> {
        let recent = self.db.read(|tx| journal::latest(tx, &["thought"], THOUGHTS_COMPARED))?;
        Ok(recent.iter().any(
            |entry| matches!(&entry.event, Event::Thought { text: old, memory: Some(_), .. } if is_same(old, text)),
        ))
    }
}

pub(crate) fn is_same(old: &str, new: &str) -> bool {
    Wording::of(old).is_like(&Wording::of(new))
}

/// Runs of four letters, which need no word boundaries and so work in any script. They are sorted.
pub(crate) struct Wording(Vec<u128>);

impl Wording {
    pub fn of(text: &str) -> Self {
        let letters: Vec<_> = text.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect();
        let packed = |run: &[char]| run.iter().fold(0, |all, letter| all << 32 | u128::from(*letter));
        let mut runs: Vec<_> = letters.windows(letters.len().clamp(1, 4)).map(packed).collect();
        runs.sort_unstable();
        runs.dedup();
        Self(runs)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let (mut mine, mut theirs, mut shared) = (0, 0, 0);
        while mine < self.0.len() && theirs < other.0.len() {
            let (a, b) = (self.0[mine], other.0[theirs]);
            (mine, theirs, shared) = (mine + (a <= b) as usize, theirs + (b <= a) as usize, shared + (a == b) as usize);
        }
        shared as f64 >= SAME_THOUGHT * (self.0.len() + other.0.len() - shared) as f64
    }
}
