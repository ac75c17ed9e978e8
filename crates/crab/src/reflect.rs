//! Reflection: recent memories become a few insights, each citing what it came from.

use pagu_llm::{Models, Request};
use pagu_memory::{Memory, NewMemory, Source};
use pagu_protocol::{Event, Message, State, text};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Crab, Result,
    duty::Suggestion,
    guide::GUIDE,
    journal,
    life::Life,
    prompt::{data, fill, json_in, section},
};

const MEMORIES: usize = 15;
/// Earlier insights are always among the material, so that reflection can build on itself.
const EARLIER_INSIGHTS: usize = 3;
const MOST_INSIGHTS: usize = 3;
const INSIGHT_IMPORTANCE: u8 = 8;
const OUTPUT_TOKENS: u32 = 1_500;

#[derive(Deserialize)]
struct Insights {
    insights: Vec<Insight>,
}

/// Read on its own, so that a bad proposal does not cost the insights.
#[derive(Deserialize)]
struct Proposing {
    proposal: Suggestion,
}

#[derive(Deserialize)]
struct Insight {
    text: String,
    /// Positions in the list that the model was shown, from 1.
    #[serde(default)]
    sources: Vec<usize>,
}

impl Crab {
    pub(crate) async fn reflect(&self, life: &mut Life, models: &Models) -> Result<()> {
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
        let patterns = if is_small { Vec::new() } else { self.patterns()? };
        let shown = material.iter().map(|memory| text::one_line(&memory.content, 300));
        let shown = shown.chain(patterns.iter().map(|pattern| pattern.text.clone()));
        let numbered = shown.zip(1..).map(|(text, number)| format!("{number}. {text}\n"));
        let memories = data("your memory", &numbered.collect::<String>());
        let template = if is_small { section(GUIDE, "reflect") } else { include_str!("../prompts/reflect.md") };
        let messages = [Message::user(fill(template, &[("memories", &memories)]))];
        let (system, schema) =
            (self.persona(&models.info()), (!is_small).then(|| schema(material.len() + patterns.len())));
        let request = Request { answer_schema: schema.as_ref(), ..Request::new(&system, &messages, OUTPUT_TOKENS) };
        let (reply, prompt) = self.ponder(life, models, State::Reflecting, &request).await?;

        life.importance = 0;
        let mut insights = parse(&reply.message.text, reply.cut_off);
        // Repeating a memory is not an insight.
        insights.retain(|insight| material.iter().all(|memory| !memory.content.contains(insight.text.trim())));
        self.commit(|_| {
            insights.into_iter().take(MOST_INSIGHTS).try_for_each(|it| self.keep_insight(it, &material, prompt))?;
            if let Some(Proposing { proposal }) = json_in(&reply.message.text) {
                self.propose(proposal, &material, &patterns)?;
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
        self.log(Event::Reflection { text, memory: added.id, sources, depth: added.depth, prompt: Some(prompt) })
    }
}

fn schema(memories: usize) -> serde_json::Value {
    let source = json!({"type": "integer", "minimum": 1, "maximum": memories});
    let insight = json!({
        "type": "object",
        "properties": {
            "sources": {"type": "array", "items": source, "minItems": 1, "maxItems": 5},
            "text": {"type": "string", "minLength": 20, "maxLength": 400},
        },
        "required": ["sources", "text"],
        "additionalProperties": false,
    });
    let insights = json!({"type": "array", "items": insight, "minItems": 2, "maxItems": MOST_INSIGHTS});
    let words = json!({"type": "string", "maxLength": 1_500});
    let proposal = json!({
        "type": "object",
        "properties": {
            "sources": {"type": "array", "items": source, "minItems": 1, "maxItems": 10},
            "kind": {"enum": ["routine", "orders", "skill"]},
            "title": words,
            "text": words,
            "schedule": words,
        },
        "required": ["sources", "kind", "title", "text"],
        "additionalProperties": false,
    });
    let properties = json!({"insights": insights, "proposal": proposal});
    json!({"type": "object", "properties": properties, "required": ["insights"], "additionalProperties": false})
}

/// A model that answers in prose gives one insight a line, each citing all the material.
fn parse(reply: &str, cut_off: bool) -> Vec<Insight> {
    let mut insights = match json_in::<Insights>(reply) {
        Some(reply) => reply.insights,
        None if cut_off || reply.contains("\"insights\"") => Vec::new(),
        None => {
            let lines =
                reply.lines().map(|line| crate::thought::Thought::parse(line.trim_start_matches(['-', '*', ' '])));
            lines
                .filter(|line| !line.text.ends_with(':'))
                .map(|line| Insight { text: line.text, sources: Vec::new() })
                .collect()
        }
    };
    insights.retain(|insight| insight.text.contains(char::is_alphanumeric));
    insights
}
