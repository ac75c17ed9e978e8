//! How much a model is shown and asked, so that the money lasts to the end of the report.

use pagu_protocol::{Usage, text::dollars};

use crate::{Research, write::SECTION_TOKENS};

/// The passages of all first drafts together, and of any one.
const REPORT_BYTES: usize = 130_000;
const SECTION_BYTES: usize = 24_000;
const LEAST_BYTES: usize = 3_000;
const BYTES_A_TOKEN: usize = 4;
/// What a request holds beside its passages, and what a reply usually takes.
const PROMPT_TOKENS: u64 = 1_000;
const REPLY_TOKENS: u64 = 700;

impl Research {
    pub(crate) fn has_model(&self) -> bool {
        self.halt.is_none() && self.scope.models().info().provider != "none"
    }

    pub(crate) fn is_capable(&self) -> bool {
        self.has_model() && !self.scope.models().info().small
    }

    /// A call reserves its longest reply, so with little money left it must ask for less.
    pub(crate) fn output_room(&self, wanted: u32) -> u32 {
        let share = self.affordable(Usage { output_tokens: wanted.into(), ..Usage::default() }) / 3.0;
        ((f64::from(wanted) * share.min(1.0)) as u32).min(self.scope.models().info().context_window / 4).max(600)
    }

    /// The bytes of passages for a part that has had so many drafts.
    pub(crate) fn passage_room(&self, drafts: usize) -> usize {
        let window = self.scope.models().info().context_window as usize;
        let usual = self.usual_room(drafts).min(window.saturating_sub(2 * SECTION_TOKENS as usize) * 2);
        ((usual as f64 * self.affordable(self.still_needed()).min(1.0)) as usize).max(LEAST_BYTES)
    }

    fn usual_room(&self, drafts: usize) -> usize {
        (REPORT_BYTES / self.project.parts.len().max(1)).min(SECTION_BYTES) / if drafts == 0 { 1 } else { 2 }
    }

    /// Whether a part may be looked into again, with enough kept back for the rest of the report.
    pub(crate) fn affords_draft(&self, drafts: usize) -> bool {
        let mut needed = self.still_needed();
        needed += calls(1, self.usual_room(drafts));
        drafts < if self.project.parts.len() > 2 { 2 } else { 3 } && self.affordable(needed) >= 1.0
    }

    /// The first drafts that are still to come, the answer and the mending.
    fn still_needed(&self) -> Usage {
        let undrafted = self.project.parts.iter().filter(|part| part.drafts == 0 && !part.is_done).count();
        let mut needed = calls(undrafted, self.usual_room(0));
        needed += calls(2, 3_000 * self.project.parts.len());
        needed
    }

    /// How many times over that could be paid for, under the tightest limit.
    fn affordable(&self, usage: Usage) -> f64 {
        let (models, budget) = (self.scope.models(), &self.scope.budget);
        let (caps, share) = (models.caps(), if budget.for_owner { 1.0 } else { 0.8 });
        let Ok(today) = models.meter().today(&caps) else { return f64::INFINITY };
        let usd = budget.allowance.as_ref().map(|it| it.left()).or(caps.usd.map(|cap| cap * share - today.usd));
        let price = models.info().price.filter(|price| !price.is_free());
        let by_money = usd.zip(price).map(|(usd, price)| usd / price.usd(&usage));
        let tokens = caps.tokens.filter(|_| price.is_none()).map(|cap| cap as f64 * share - today.tokens as f64);
        by_money.or(tokens.map(|tokens| tokens / usage.tokens() as f64)).unwrap_or(f64::INFINITY).max(0.0)
    }

    /// What it expects to spend, said before it spends anything: from one section to five, each drafted twice.
    pub(crate) fn estimate(&self) -> String {
        let model = self.scope.models().info();
        if !self.has_model() {
            return "No model: the report will be the best passages, quoted".into();
        }
        let [least, most] = [calls(3, SECTION_BYTES / 2), calls(14, SECTION_BYTES * 3 / 4)];
        let cost = match model.price {
            _ if model.small => "a few short requests".into(),
            Some(price) if !price.is_free() => {
                format!("{} to {}", dollars(price.usd(&least)), dollars(price.usd(&most)))
            }
            _ => format!("{},000 to {},000 tokens", least.tokens() / 1000, most.tokens() / 1000),
        };
        let limit =
            self.asked.max_usd.filter(|_| model.price.is_some()).map(|usd| format!(", and at most {}", dollars(usd)));
        format!("{} on {}: expect {cost}{}", model.name, model.provider, limit.unwrap_or_default())
    }
}

fn calls(count: usize, bytes: usize) -> Usage {
    let (count, read) = (count as u64, (bytes / BYTES_A_TOKEN) as u64 + PROMPT_TOKENS);
    Usage { input_tokens: count * read, output_tokens: count * REPLY_TOKENS, ..Usage::default() }
}
