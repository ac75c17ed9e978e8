//! Reflection: recent memories become a few insights, each citing what it came from.

use pagu_llm::{Answer, Charged, Reply, Request};
use pagu_memory::{Memory, NewMemory, Source};
use pagu_protocol::{Event, Message, State, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Crab, Result, journal,
    life::Life,
    projects::Finding,
    prompt::{data, fill, section},
    proposals::Suggestion,
    small::SMALL,
};

const MEMORIES: usize = 15;
/// Earlier insights are always among the material, so that reflection can build on itself.
const EARLIER_INSIGHTS: usize = 3;
const MOST_INSIGHTS: usize = 3;
const INSIGHT_IMPORTANCE: u8 = 8;
const OUTPUT_TOKENS: u32 = 1_500;

#[derive(Deserialize, JsonSchema)]
struct Insights {
    #[schemars(length(min = 2, max = MOST_INSIGHTS))]
    insights: Vec<Insight>,
    #[serde(default)]
    #[schemars(length(max = 2))]
    steps: Vec<Finding>,
    /// Read on its own, so that a bad proposal does not cost the insights.
    #[serde(default)]
    #[schemars(with = "Suggestion")]
    proposal: serde_json::Value,
}

#[derive(Deserialize, JsonSchema)]
struct Insight {
    /// Positions in the list that the model was shown, from 1.
    #[serde(default)]
    #[schemars(!default, length(min = 1, max = 5), inner(range(min = 1, max = 30)))]
    sources: Vec<usize>,
    #[schemars(length(min = 20, max = 400))]
    text: String,
}

impl Crab {
    pub(crate) async fn reflect(&self, life: &mut Life, models: &Charged) -> Result<()> {
        let mut material = self.material()?;
        let is_small = models.info().small;
        if is_small && material.len() > 2 {
            // A small model can connect two notes, and only copies more.
            let older = material.remove(life.cycles as usize % (material.len() - 1));
            material = [older].into_iter().chain(material.pop()).collect();
        }
        if material.is_empty() {
            life.importance = 0;
            return Ok(());
        }
        let patterns = if is_small { Vec::new() } else { self.proposals().patterns()? };
        let shown = material.iter().map(|memory| text::one_line(&memory.content, 300));
        let shown = shown.chain(patterns.iter().map(|pattern| pattern.text.clone()));
        let numbered = shown.zip(1..).map(|(text, number)| format!("{number}. {text}\n"));
        let memories = data("your memory", &numbered.collect::<String>());
        let template = if is_small { section(SMALL, "reflect") } else { include_str!("../prompts/reflect.md") };
        let messages =
            [Message::user(fill(template, &[("memories", memories), ("projects", self.projects().overview()?)]))];
        let system = self.prompts().persona(&models.info());
        let request = Request::new(&system, &messages, OUTPUT_TOKENS);
        let request = if is_small { request } else { request.asking_for::<Insights>() };
        let prompt = self.begin_chore(life, State::Reflecting, &request)?;
        let Answer { value, reply } = match is_small {
            true => Answer { value: None, reply: models.reply(&request, &|_| {}).await? },
            false => models.ask(&request).await?,
        };
        life.replied(reply.usage);
        life.end_chore();
        let Insights { mut insights, steps, proposal } = value.unwrap_or_else(|| in_prose(&reply));
        insights.retain(|insight| insight.text.contains(char::is_alphanumeric));
        // Repeating a memory is not an insight.
        insights.retain(|insight| material.iter().all(|memory| !memory.content.contains(insight.text.trim())));
        self.journal.commit(|_| {
            insights.into_iter().take(MOST_INSIGHTS).try_for_each(|it| self.keep_insight(it, &material, prompt))?;
            self.projects().take_up(steps)?;
            if let Ok(proposal) = Suggestion::deserialize(proposal) {
                self.proposals().propose(proposal, &material, &patterns)?;
            }
            self.save(life, [])
        })
    }

    /// Oldest first.
    fn material(&self) -> Result<Vec<Memory>> {
        let mut material = self.vault.recent(MEMORIES)?;
        for entry in self.db.read(|tx| journal::latest(tx, &["reflection"], EARLIER_INSIGHTS))? {
            if let Event::Reflection { memory, .. } = entry.event
                && material.iter().all(|known| known.id != memory)
            {
                material.extend(self.vault.get(&memory)?);
            }
        }
        material.sort_by_key(|memory| memory.timestamp);
        Ok(material)
    }

    fn keep_insight(&self, mut insight: Insight, material: &[Memory], prompt: u64) -> Result<()> {
        insight.sources.retain(|source| (1..=material.len()).contains(source));
        let is_cited = |position| insight.sources.is_empty() || insight.sources.contains(&position);
        let cited = material.iter().zip(1..).filter(|(_, position)| is_cited(*position));
        let sources: Vec<_> = cited.map(|(memory, _)| memory.id.clone()).collect();
        let text = insight.text.trim().to_owned();
        let added = self.vault.add(NewMemory {
            content: text.clone(),
            kind: "reflection".into(),
            source: Source::Thought,
            importance: INSIGHT_IMPORTANCE,
            sources: sources.clone(),
            ..NewMemory::default()
        })?;
        if added.merged {
            return Ok(());
        }
        if !insight.sources.is_empty() {
            // One that was forgotten while the model thought is no longer there to mark.
            sources.iter().for_each(|id| drop(self.vault.mark_used(id)));
        }
        self.journal.log(Event::Reflection {
            text,
            memory: added.id,
            sources,
            depth: added.depth,
            prompt: Some(prompt),
        })
    }
}

/// A model that answers in prose gives one insight a line, each citing all the material.
fn in_prose(Reply { message, cut_off, .. }: &Reply) -> Insights {
    let lines = message.text.lines().filter(|_| !cut_off && !message.text.contains("\"insights\""));
    let texts = lines.map(|line| crate::thought::Thought::parse(line.trim_start_matches(['-', '*', ' '])).text);
    let insights = texts.filter(|text| !text.ends_with(':')).map(|text| Insight { text, sources: Vec::new() });
    Insights { insights: insights.collect(), steps: Vec::new(), proposal: serde_json::Value::Null }
}
