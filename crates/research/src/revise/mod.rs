//! Bringing a report up to date, sentence by sentence. It works on the Markdown, so on a report by anyone.

mod difference;
mod sheet;

use std::collections::{BTreeMap, HashSet};

use pagu_evidence::{CitationStatus, Report, Verdict};
use pagu_llm::Request;
use pagu_protocol::{
    Message, Usage,
    text::{as_data, counted, one_line},
};
use pagu_runtime::Scope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::difference::is_another_page;
use self::{difference::Difference, sheet::Sheet};
use crate::{
    Item, Result,
    draft::{self, escaped},
    fill,
    quote::window,
    render::offset,
    shelf::terms,
    watch::{OF_CLAIM, nearness},
};

const OUTPUT_TOKENS: u32 = 3_000;
const MOST_ADDITIONS: usize = 3;
const QUOTED_WORDS: usize = 60;

/// One sentence that was changed, removed or added. What does not apply is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Change {
    pub old: String,
    pub new: String,
    pub url: String,
    /// The source's words, before and after.
    pub was: String,
    pub now: String,
}

#[derive(Debug, Default)]
pub struct Revised {
    pub text: String,
    /// Empty if the report stands as it is.
    pub changes: Vec<Change>,
    pub summary: String,
    /// `None` where no model could weigh that.
    pub conclusion_changed: Option<bool>,
    pub usage: Usage,
}

#[derive(Default, Deserialize, JsonSchema)]
struct Proposal {
    #[serde(default)]
    edits: Vec<Wording>,
    #[serde(default)]
    beside: Vec<Wording>,
    #[serde(default)]
    additions: Vec<String>,
    summary: String,
    conclusion_changed: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Wording {
    sentence: usize,
    text: String,
}

/// A sentence whose source has changed.
struct Stale {
    statement: usize,
    mark: usize,
    difference: Difference,
    /// Another source still bears it out.
    is_upheld: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Instead(usize),
    After(usize),
    /// Among the updates, in this order.
    End(usize),
}

/// The new words for each place, with marks for citations.
type Edits = BTreeMap<Place, String>;

/// `verdict` is the check of the report as it is. Where no capable model answers, or its sentence fails the check,
/// the source's new words are quoted.
pub async fn revise(scope: &Scope, report: &Report, verdict: &Verdict, news: &[Item]) -> Result<Revised> {
    let mut sheet = Sheet::new(&report.text, scope.runtime().clock.local().date().to_string());
    let stale = stale(scope, &mut sheet, verdict)?;
    let news: Vec<_> = news.iter().map(|item| (sheet.cite(&item.url, &item.title, &item.text), item)).collect();
    if stale.is_empty() && news.is_empty() {
        return Ok(Revised::default());
    }
    let (mut usage, quoted) = (Usage::default(), corrections(&sheet, &stale));
    let proposal = propose(scope, &sheet, &stale, &news, &mut usage).await;
    let (mut edits, mut is_as_proposed) = (quoted.clone(), proposal.is_some());
    match &proposal {
        None => edits.extend(additions(scope, &sheet, &news).await?),
        Some(proposal) => {
            edits.extend(proposal.edits(&sheet));
            let (text, places) = sheet.apply(&edits);
            let checked = scope.check(&Report { text: text.clone(), ..report.clone() }).await?;
            usage += checked.usage;
            let ends = checked.faults().map(|it| (it.line, it.column));
            let ends = ends.chain(checked.uncited.iter().map(|it| (it.line, it.column)));
            let ends: Vec<_> = ends.map(|(line, column)| offset(&text, line, column)).collect();
            for (place, range) in places {
                if !range.is_empty() && ends.iter().any(|end| (range.start + 1..=range.end + 1).contains(end)) {
                    is_as_proposed = false;
                    let failed = edits.remove(&place).unwrap_or_default();
                    let cited = news.iter().find(|(mark, _)| draft::cited(&failed).contains(mark));
                    let instead = match (place, cited) {
                        (Place::Instead(_), _) => Some(format!("{failed} *(unconfirmed)*")),
                        (_, cited) => cited.map(|(mark, item)| quoted_at(place, item, &failed, *mark)),
                    };
                    edits.extend(quoted.get(&place).cloned().or(instead).map(|words| (place, words)));
                }
            }
        }
    }
    let changes: Vec<_> = edits.iter().flat_map(|(place, new)| changes(&sheet, *place, new, &stale, &news)).collect();
    let conclusion_changed = proposal.as_ref().map(|proposal| proposal.conclusion_changed);
    let summary = match proposal.filter(|proposal| is_as_proposed && !proposal.summary.trim().is_empty()) {
        Some(proposal) => one_line(&draft::uncited(&draft::tidied(&proposal.summary)), 400),
        None => summary(&changes),
    };
    Ok(Revised { text: sheet.apply(&edits).0, changes, summary, conclusion_changed, usage })
}

fn stale(scope: &Scope, sheet: &mut Sheet, verdict: &Verdict) -> Result<Vec<Stale>> {
    let (evidence, mut all) = (&scope.runtime().evidence, Vec::<Stale>::new());
    let sound = verdict.citations.iter().filter(|it| it.status == CitationStatus::Verified);
    let upheld: HashSet<_> = sound.filter_map(|citation| sheet.statement_of(citation)).collect();
    for citation in verdict.citations.iter().filter(|it| it.status == CitationStatus::Outdated) {
        let Some((statement, receipt)) = sheet.statement_of(citation).zip(citation.receipt.as_ref()) else { continue };
        let address = citation.url.split('#').next().unwrap_or_default();
        let new = evidence.source(address)?.or(evidence.source(&receipt.source)?);
        let new = new.map(|source| source.document.text).unwrap_or_default();
        let old = evidence.text(&receipt.hash)?.unwrap_or_default();
        if crate::is_address(address) && is_another_page(&old, &new) {
            continue;
        }
        let difference = Difference::new(citation, &old, &new);
        let mark = sheet.cite_anew(statement, &citation.url, &difference.now());
        all.push(Stale { statement, mark, difference, is_upheld: upheld.contains(&statement) });
    }
    Ok(all)
}

/// Each stale sentence in the words that its source now has.
fn corrections(sheet: &Sheet, stale: &[Stale]) -> Edits {
    let mut edits = Edits::new();
    for Stale { statement, mark, difference, is_upheld } in stale {
        let (place, now) = (Place::Instead(*statement), escaped(&difference.now()));
        let quotation = match sheet.opening_of(*statement) {
            _ if now.is_empty() => String::new(),
            Some('>') => format!("{} [p{mark}]", difference.carried_into(&sheet.plain(*statement)).unwrap_or(now)),
            _ => format!("“{}” [p{mark}].", now.trim_end_matches('.')),
        };
        let kept = is_upheld.then(|| sheet.marked(*statement).replace(&format!(" [p{mark}]"), ""));
        let before = edits.remove(&place).or(kept).unwrap_or_default();
        edits.insert(place, format!("{before} {quotation}").trim().into());
    }
    edits
}

/// Each new passage, quoted: beside a claim that it contradicts, or else among the updates.
async fn additions(scope: &Scope, sheet: &Sheet<'_>, news: &[(usize, &Item)]) -> Result<Edits> {
    let (mut edits, words) = (Edits::new(), |text: &str| terms(text).into_iter().collect::<HashSet<_>>());
    for (number, (mark, item)) in news.iter().enumerate() {
        let held = words(&item.text);
        let near = sheet.claims().filter(|(_, claim)| nearness(&words(claim), &held) >= OF_CLAIM);
        let (statements, pairs): (Vec<_>, Vec<_>) = near.map(|(at, claim)| (at, (claim, item.text.clone()))).unzip();
        let findings = scope.check_claims(&pairs).await?;
        let against = findings.iter().position(|finding| finding.status == CitationStatus::Misquoted);
        let place = against.map_or(Place::End(number), |at| Place::After(statements[at]));
        let words = quoted_at(place, item, against.map_or(&item.title, |at| &pairs[at].0), *mark);
        edits.entry(place).and_modify(|earlier| *earlier += &format!(" {words}")).or_insert(words);
    }
    Ok(edits)
}

fn quoted_at(place: Place, item: &Item, about: &str, mark: usize) -> String {
    let lead = if matches!(place, Place::After(_)) { "But: " } else { "" };
    format!("{lead}“{}” [p{mark}].", escaped(&window(&item.text, about, QUOTED_WORDS)).trim_end_matches('.'))
}

async fn propose(
    scope: &Scope,
    sheet: &Sheet<'_>,
    stale: &[Stale],
    news: &[(usize, &Item)],
    usage: &mut Usage,
) -> Option<Proposal> {
    let (models, info) = (scope.models(), scope.models().info());
    if info.small || info.provider == "none" {
        return None;
    }
    let changes = stale.iter().map(|Stale { statement, mark, difference, .. }| {
        let now = Some(difference.around()).filter(|now| !now.is_empty()).unwrap_or("nothing of the kind".into());
        format!("Sentence {}, source [p{mark}]\nIt said: {}\nIt now says: {now}\n", statement + 1, difference.was())
    });
    let items = news.iter().map(|(mark, item)| format!("[p{mark}] {}\n{}\n", item.title, item.text));
    let block = |heading: &str, lines: Vec<String>| match lines.is_empty() {
        true => String::new(),
        false => format!("{heading}\n{}\n\n", as_data("sources", &lines.join("\n"))),
    };
    let values = [
        ("report", &*as_data("the report", &sheet.numbered())),
        ("changes", &block("These sources have changed:", changes.collect())),
        ("news", &block("These sources are new:", items.collect())),
    ];
    let system = fill(include_str!("../../prompts/system.md"), &[("today", &sheet.today)]);
    let messages = [Message::user(fill(include_str!("../../prompts/revise.md"), &values))];
    // A report that is true in the source's own words is better than one that waits for a model.
    let answer = models.ask::<Proposal>(&Request::new(&system, &messages, OUTPUT_TOKENS)).await.ok()?;
    *usage += answer.reply.usage;
    answer.value
}

impl Proposal {
    fn edits(&self, sheet: &Sheet) -> Edits {
        let clean = |text: &str| one_line(&draft::tidied(text), 1_500);
        let known =
            |it: &Wording| it.sentence.checked_sub(1).filter(|at| sheet.has(*at)).map(|at| (at, clean(&it.text)));
        let instead = self.edits.iter().filter_map(known).filter(|(at, text)| *text != sheet.marked(*at));
        let after = self.beside.iter().filter_map(known).map(|(at, text)| (Place::After(at), text));
        let added = self.additions.iter().take(MOST_ADDITIONS).enumerate().map(|(at, it)| (Place::End(at), clean(it)));
        let new = after.chain(added).filter(|(_, text)| !draft::cited(text).is_empty());
        instead.map(|(at, text)| (Place::Instead(at), text)).chain(new).collect()
    }
}

fn changes(sheet: &Sheet, place: Place, new: &str, stale: &[Stale], news: &[(usize, &Item)]) -> Vec<Change> {
    let old = if let Place::Instead(at) | Place::After(at) = place { sheet.plain(at) } else { String::new() };
    let bare = Change { old, new: draft::unescaped(&draft::uncited(new)), ..Change::default() };
    let sourced = |mark: usize, was, now| Change { url: sheet.address(mark).into(), was, now, ..bare.clone() };
    let own = stale.iter().filter(|it| place == Place::Instead(it.statement));
    let own = own.map(|it| sourced(it.mark, it.difference.was(), it.difference.now()));
    let cited = news.iter().filter(|(mark, _)| draft::cited(new).contains(mark));
    let all: Vec<_> = own.chain(cited.map(|(mark, item)| sourced(*mark, String::new(), item.text.clone()))).collect();
    if all.is_empty() { vec![bare] } else { all }
}

fn summary(changes: &[Change]) -> String {
    let Some(first) = changes.iter().find(|change| !change.url.is_empty()).or(changes.first()) else {
        return String::new();
    };
    let [old, was, now] = [&first.old, &first.was, &first.now].map(|text| one_line(text, 200));
    let told = match (old.is_empty(), was.is_empty(), now.is_empty()) {
        (_, false, false) => format!("A source said “{was}” and now says “{now}”"),
        (_, false, true) => format!("A source no longer says “{was}”"),
        (false, true, false) => format!("The report says “{old}”, but a new source says “{now}”"),
        (true, true, false) => format!("A new source says “{now}”"),
        (_, true, true) => format!("It now says “{}”", one_line(&first.new, 200)),
    };
    told + &if changes.len() > 1 {
        format!(" (and {})", counted(changes.len() - 1, "other change"))
    } else {
        String::new()
    }
}
