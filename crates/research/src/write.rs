//! What a model writes: a capable one sections and the answer, a small one a sentence at a time.

use std::collections::HashSet;

use pagu_llm::Request;
use pagu_protocol::{
    Assistant, Message,
    text::{as_data, counted, one_line},
};

use crate::{
    Research, Result,
    draft::{self, tidied},
    fill,
    plan::need,
    project::{Excerpt, Need},
    quote::window,
    shelf::terms,
};

pub(crate) const SECTION_TOKENS: u32 = 2_500;
const MOST_MISSING: usize = 4;
/// A reply that the output limit cuts is asked to go on this often.
const MOST_CONTINUATIONS: usize = 8;
/// In a short report, sections are likely to overlap, and it costs little to show them.
const SHOWN_OTHERS_BYTES: usize = 3_000;
const NARROW_PASSAGES: usize = 4;

pattern!(MISSING, r"(?m)^[ \t*-]*MISSING\**:\**[ \t]*(.*)$");

impl Research {
    pub(crate) fn system(&self) -> String {
        fill(include_str!("../prompts/system.md"), &[("today", &self.today())])
    }

    /// The whole reply, however often the output limit cuts it.
    pub(crate) async fn reply(&mut self, prompt: String) -> Result<String> {
        let (system, mut messages, mut whole) = (self.system(), vec![Message::user(prompt)], String::new());
        for _ in 0..=MOST_CONTINUATIONS {
            let request = Request::new(&system, &messages, self.output_room(SECTION_TOKENS));
            let reply = self.scope.models().reply(&request, &|_| {}).await?;
            self.project.usage += reply.usage;
            let mut text = reply.message.text;
            if !reply.cut_off {
                return Ok(whole + &text);
            }
            // A broken sentence is written again, since two halves seldom join.
            text.truncate(draft::statements(&text).last().map_or(0, |last| last.start));
            whole += &text;
            messages.extend(
                (!text.trim().is_empty()).then(|| Message::Assistant(Assistant { text, ..Assistant::default() })),
            );
            messages.push(Message::user("The output limit cut you off. Go on from exactly there, and repeat nothing."));
        }
        self.trouble("The model's output limit cut a section short, though it was asked to go on".into());
        Ok(whole)
    }

    fn brief(&self) -> String {
        let project = &self.project;
        let mut lines = vec![format!("The reader asks: {}", project.questions.join("\nThen they added: "))];
        lines.extend((!project.decision.is_empty()).then(|| format!("At stake: {}", project.decision)));
        lines.extend(project.told.iter().map(|told| format!("Asked and answered: {told}")));
        lines.extend(project.unknowns.iter().map(|unknown| unknown.assumption.clone()));
        lines.join("\n") + &self.known()
    }

    /// What the reader has in other reports.
    pub(crate) fn known(&self) -> String {
        let reports: String = self.asked.known.iter().map(|it| format!("- {}: {}\n", it.title, it.gist)).collect();
        match reports.is_empty() {
            true => reports,
            false => fill(include_str!("../prompts/known.md"), &[("reports", &as_data("earlier reports", &reports))]),
        }
    }

    /// Grouped by source, each under its number.
    pub(crate) fn passages(&self, numbers: &[usize]) -> String {
        let excerpts: Vec<_> = numbers.iter().filter_map(|it| Some((it, self.project.excerpt(*it)?))).collect();
        let mut seen = HashSet::new();
        let of_source = |index: usize| {
            let source = &self.project.sources[index];
            let own = excerpts.iter().filter(|(_, excerpt)| excerpt.source == index);
            let own = own.map(|(number, it)| format!("[p{number}] {}\n{}", it.context, it.text));
            let about = [vec![source.title.clone()], source.particulars()].concat().join(", ");
            as_data(&source.name, &[about].into_iter().chain(own).collect::<Vec<_>>().join("\n\n"))
        };
        let sources = excerpts.iter().map(|(_, excerpt)| excerpt.source).filter(|source| seen.insert(*source));
        sources.map(of_source).collect::<Vec<_>>().join("\n")
    }

    /// Drafts a part. What it finds missing becomes the next sub-questions, while drafts and money are left.
    pub(crate) async fn write_part(&mut self, index: usize) -> Result<()> {
        let part = self.project.parts[index].clone();
        let needs: Vec<_> = part.needs.iter().filter(|need| need.after_drafts == part.drafts).collect();
        let (mut left, mut numbers) = (self.passage_room(part.drafts), Vec::new());
        let best = self.shelf.best(needs.iter().flat_map(|need| need.wordings()));
        let is_shown = |excerpt: &Excerpt| part.shown.iter().any(|it| self.project.excerpt(*it) == Some(excerpt));
        let best: Vec<_> = best.iter().map(|it| &it.entry.excerpt).filter(|it| !is_shown(it)).cloned().collect();
        for excerpt in best {
            let Some(rest) = left.checked_sub(excerpt.text.len() + excerpt.context.len() + 40) else { break };
            left = rest;
            numbers.push(self.project.number(excerpt));
        }
        if numbers.is_empty() {
            let part = &mut self.project.parts[index];
            (part.missing, part.is_done) = (needs.iter().map(|need| need.as_question()).collect(), true);
            return Ok(());
        }
        self.show(&format!("Writing “{}” from {}", part.heading, counted(numbers.len(), "passage")));
        let headings: Vec<_> = self.project.parts.iter().map(|part| &*part.heading).collect();
        let mut asks = HashSet::new();
        let asks = part.needs.iter().filter(|need| asks.insert(&need.ask)).map(|need| format!("- {}", need.ask));
        let asks = asks.collect::<Vec<_>>().join("\n");
        let draft = Some(&part.text).filter(|text| !text.is_empty());
        let draft = draft.map(|text| fill(include_str!("../prompts/redraft.md"), &[("draft", text)]));
        let others = self.project.parts.iter().filter(|other| other.heading != part.heading && !other.text.is_empty());
        let others = others.map(|other| &*other.text).collect::<Vec<_>>().join("\n\n");
        let others = match others.len() {
            1..SHOWN_OTHERS_BYTES => {
                fill(include_str!("../prompts/others.md"), &[("others", &as_data("the report", &others))])
            }
            _ => String::new(),
        };
        let lacking = self.project.parts.iter().filter(|other| other.heading != part.heading);
        let lacking = lacking.flat_map(|other| &other.missing).cloned().collect::<Vec<_>>().join(" ");
        let lacking = if lacking.is_empty() { lacking } else { format!(" These are listed already: {lacking}") };
        let values = [
            ("lacking", &*lacking),
            ("others", &*others),
            ("brief", &self.brief()),
            ("headings", &headings.join("; ")),
            ("heading", &part.heading),
            ("needs", &asks),
            ("passages", &self.passages(&numbers)),
            ("draft", &draft.unwrap_or_default()),
            ("rules", include_str!("../prompts/rules.md").trim()),
            ("words", if headings.len() > 3 { "280" } else { "400" }),
        ];
        let reply = self.reply(fill(include_str!("../prompts/section.md"), &values)).await?;
        let open = MISSING.captures_iter(&reply).filter_map(|line| {
            let (ask, query) = line[1].split_once('|').unwrap_or((&line[1], ""));
            let is_one = ask.split_whitespace().count() > 1 || !ask.is_ascii();
            is_one.then(|| Need { after_drafts: part.drafts + 1, ..need(ask, vec![query.into()]) })
        });
        let open: Vec<_> = open.take(MOST_MISSING).collect();
        // Two searches that find nothing are enough.
        let is_barren = part.drafts > 0 && draft::cited(&reply).is_empty();
        let goes_on = !open.is_empty() && !is_barren && self.affords_draft(part.drafts + 1);
        let (text, part) = (tidied(&MISSING.replace_all(&reply, "")), &mut self.project.parts[index]);
        if !text.is_empty() {
            part.text = text;
        }
        part.shown.extend(numbers);
        (part.drafts, part.is_done) = (part.drafts + 1, !goes_on);
        part.missing = open.iter().map(|need| need.as_question()).collect();
        part.needs.extend(open.into_iter().filter(|_| goes_on));
        Ok(())
    }

    pub(crate) async fn write_answer(&mut self) -> Result<()> {
        let parts = self.project.parts.iter().filter(|part| !part.text.is_empty());
        let sections: String = parts.map(|part| format!("## {}\n{}\n\n", part.heading, part.text)).collect();
        let missing = self.project.missing();
        if sections.is_empty() {
            return Ok(());
        }
        self.show("Writing the answer");
        let missing = if missing.is_empty() { "nothing".into() } else { missing.join(" ") };
        let values =
            [("brief", &*self.brief()), ("sections", &as_data("the report", &sections)), ("missing", &missing)];
        self.project.answer = tidied(&self.reply(fill(include_str!("../prompts/answer.md"), &values)).await?);
        Ok(())
    }

    /// A small model answers one sub-question in one sentence, and code finds the passage that it rests on. The
    /// quotations stand below it, and alone if the sentence fails the check.
    pub(crate) async fn write_narrowly(&mut self, index: usize) -> Result<()> {
        let (chosen, part) = (self.chosen(index), &self.project.parts[index]);
        let asks: Vec<_> =
            part.needs.iter().filter(|need| need.after_drafts == 0).map(|need| need.ask.clone()).collect();
        let mut sentences = Vec::new();
        for ask in &asks {
            let own = chosen.iter().filter(|(_, chosen_for)| asks.len() == 1 || chosen_for == ask);
            let own: Vec<_> = own.take(NARROW_PASSAGES).map(|(it, _)| (it, window(&it.text, ask, 110))).collect();
            if own.is_empty() {
                continue;
            }
            let titled = |(excerpt, text): &(&Excerpt, String)| {
                format!("{}: {text}", self.project.sources[excerpt.source].title)
            };
            // It attends most to what comes last.
            let passages = as_data("sources", &own.iter().rev().map(titled).collect::<Vec<_>>().join("\n\n"));
            let prompt = fill(include_str!("../prompts/narrow.md"), &[("passages", &passages), ("question", ask)]);
            let messages = [Message::user(prompt)];
            let request = Request { temperature: Some(0.0), ..Request::new("", &messages, 80) };
            let reply = self.scope.models().reply(&request, &|_| {}).await?;
            self.project.usage += reply.usage;
            let said = one_line(&reply.message.text, 600);
            let first = draft::sentences(&said).first().map_or("", |range| &said[range.clone()]);
            let words: HashSet<_> = terms(first).into_iter().collect();
            let shared = |text: &str| terms(text).into_iter().collect::<HashSet<_>>().intersection(&words).count();
            let (excerpt, text) = own.iter().rev().max_by_key(|it| shared(&titled(it))).unwrap_or(&own[0]);
            let is_whole = !reply.cut_off || first.len() < said.len();
            if is_whole && words.len() > 1 && shared(&titled(&(excerpt, text.clone()))) * 2 > words.len() {
                let number = self.project.number((*excerpt).clone());
                sentences.push(format!("{} [p{number}].", draft::escaped(first.trim_end_matches('.'))));
            }
        }
        self.quote_part(index);
        let part = &mut self.project.parts[index];
        part.text = format!("{}\n\n{}", sentences.join(" "), part.text).trim().into();
        Ok(())
    }
}
