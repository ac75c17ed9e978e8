//! Working out what is being decided, and what has to be found for it.

use pagu_protocol::{
    Message,
    text::{as_data, one_line},
};
use pagu_web::Library;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Research, Result, fill,
    project::{Labels, Need, Part, Project, Unknown},
};

const MOST_PARTS: usize = 8;
const MOST_NEEDS: usize = 6;
const MOST_QUERIES: usize = 3;
const MOST_UNKNOWNS: usize = 3;
const PLAN_TOKENS: u32 = 4_000;

pattern!(ITEM_BREAK, r",\s+(?:and |or )?|\s+(?:and|or)\s+|;\s+");
pattern!(NAME, r"\p{Lu}[\w'’-]*(?:\s+(?:(?:of|the|de|von|van)\s+)*\p{Lu}[\w'’-]*)*");

#[derive(Deserialize, JsonSchema)]
struct Plan {
    title: String,
    #[serde(default)]
    decision: String,
    #[serde(default)]
    unknowns: Vec<Unknown>,
    parts: Vec<PlannedPart>,
    #[serde(default)]
    libraries: Vec<String>,
    since: Option<String>,
    follows: Option<usize>,
    labels: Option<Labels>,
}

#[derive(Deserialize, JsonSchema)]
struct PlannedPart {
    heading: String,
    needs: Vec<PlannedNeed>,
}

#[derive(Deserialize, JsonSchema)]
struct PlannedNeed {
    ask: String,
    #[serde(default)]
    queries: Vec<String>,
}

impl Research {
    /// `earlier` are the projects that the question may follow up. If the owner named one, it is the only one.
    pub(crate) async fn plan(&mut self, earlier: Vec<Project>) -> Result<()> {
        let question = self.project.question().to_owned();
        let plan = if self.is_capable() { self.ask_for_plan(&earlier).await? } else { None };
        if plan.is_none() && self.project.written.is_none() {
            let same = earlier.iter().find(|project| project.questions == self.project.questions);
            self.project.written = same.and_then(|project| project.written.clone());
        }
        let follows = plan.as_ref().and_then(|plan| plan.follows?.checked_sub(1));
        if let Some(followed) =
            earlier.into_iter().nth(if self.is_follow_up { 0 } else { follows.unwrap_or(usize::MAX) })
        {
            self.follow(followed)?;
        }
        let most_unknowns = if self.is_crabs_own() { 0 } else { MOST_UNKNOWNS };
        let project = &mut self.project;
        let facts: Vec<_> = self.asked.facts.iter().filter(|fact| !project.told.contains(fact)).cloned().collect();
        project.told.extend(facts);
        if !self.asked.known.is_empty() {
            project.related.clone_from(&self.asked.known);
        }
        let Some(plan) = plan.filter(|plan| !plan.parts.is_empty() || !project.parts.is_empty()) else {
            if project.title.is_empty() {
                project.title =
                    one_line(crate::draft::sentences(&question).first().map_or("", |it| &question[it.clone()]), 160);
            }
            let parts = parts_of(&question, !project.parts.is_empty());
            parts.into_iter().for_each(|part| place(project, part));
            return Ok(());
        };
        (project.title, project.decision) = (one_line(&plan.title, 160), one_line(&plan.decision, 400));
        project.unknowns = plan.unknowns.into_iter().take(most_unknowns).collect();
        project.libraries = plan.libraries.iter().filter_map(|name| Library::named(name)).take(2).collect();
        (project.since, project.labels) = (plan.since, plan.labels.unwrap_or_default());
        for PlannedPart { heading, needs } in plan.parts.into_iter().take(MOST_PARTS) {
            let mut needs: Vec<_> = needs.into_iter().take(MOST_NEEDS).map(|it| need(&it.ask, it.queries)).collect();
            if needs.is_empty() {
                needs.push(need(&heading, Vec::new()));
            }
            place(project, Part { heading: one_line(&heading, 120), needs, ..Part::default() });
        }
        Ok(())
    }

    async fn ask_for_plan(&mut self, earlier: &[Project]) -> Result<Option<Plan>> {
        let outline = |(project, number): (&Project, usize)| {
            let headings: Vec<_> = project.parts.iter().map(|part| &*part.heading).collect();
            let assumed: Vec<_> = project.unknowns.iter().map(|it| &*it.assumption).collect();
            format!("{number}. {}. Sections: {}. {}\n", project.title, headings.join("; "), assumed.join(" "))
        };
        let reports = as_data("earlier reports", &earlier.iter().zip(1..).map(outline).collect::<String>());
        let earlier = match earlier {
            [] => String::new(),
            _ if self.is_follow_up => {
                fill(include_str!("../prompts/earlier.md"), &[("reports", &format!("{reports}\nIt follows report 1."))])
            }
            _ => fill(include_str!("../prompts/earlier.md"), &[("reports", &reports)]),
        };
        let titles: Vec<_> = self.project.sources.iter().take(30).map(|source| one_line(&source.title, 60)).collect();
        let files = format!("the reader's files, among them\n{}", as_data("their titles", &titles.join("; ")));
        let sources = match (self.asked.web, titles.is_empty()) {
            (true, true) => "the web".into(),
            (true, false) => format!("the web, and {files}"),
            (false, _) => format!("only {files}"),
        };
        let unknowns = match self.is_crabs_own() {
            true => "none. Nobody waits for this report, so write for any informed reader, in 1 to 3 parts.",
            false => "at most 3, and none if the question is one of plain fact.",
        };
        let told = self.asked.facts.iter().map(|fact| format!("\nThe reader has said: {fact}"));
        let known = told.chain([self.known()]).collect::<String>();
        let values = [
            ("question", self.project.question()),
            ("known", known.trim_end()),
            ("earlier", &earlier),
            ("sources", &sources),
            ("unknowns", unknowns),
        ];
        let (system, messages) = (self.system(), [Message::user(fill(include_str!("../prompts/plan.md"), &values))]);
        for _ in 0..2 {
            let request = pagu_llm::Request::new(&system, &messages, self.output_room(PLAN_TOKENS));
            let answer = self.scope.models().ask::<Plan>(&request).await?;
            self.project.usage += answer.reply.usage;
            if answer.value.is_some() {
                return Ok(answer.value);
            }
        }
        Ok(None)
    }

    /// Takes over an earlier project, with its evidence and its report.
    fn follow(&mut self, earlier: Project) -> Result<()> {
        let new = std::mem::replace(&mut self.project, earlier);
        let project = &mut self.project;
        project.questions.extend(new.questions);
        project.is_offline = new.is_offline || project.is_offline && self.asked.from.is_empty();
        (project.stage, project.usage, project.troubles) = (new.stage, new.usage, new.troubles);
        project.tried.retain(|tried| project.sources.iter().any(|source| source.name == *tried));
        let fresh: Vec<_> =
            new.sources.into_iter().filter(|it| project.sources.iter().all(|old| old.name != it.name)).collect();
        project.sources.extend(fresh);
        self.show(&format!("Revising “{}”", self.project.title));
        self.reshelve()?;
        let report = self.project.written.as_ref().and_then(|(path, _)| self.read_report(path));
        report.filter(|_| !self.is_as_written(&self.project)).map_or(Ok(()), |report| self.absorb(&report))
    }
}

/// A part under a heading that is there already revises that one.
fn place(project: &mut Project, part: Part) {
    match project.parts.iter_mut().find(|old| old.heading.to_lowercase() == part.heading.to_lowercase()) {
        Some(old) => *old = Part { text: std::mem::take(&mut old.text), ..part },
        None => project.parts.push(part),
    }
}

pub(crate) fn need(ask: &str, queries: Vec<String>) -> Need {
    let ask = one_line(ask, 400);
    let queries = queries.iter().map(|query| one_line(query, 200)).filter(|query| !query.is_empty());
    let queries: Vec<_> = queries.take(MOST_QUERIES).collect();
    Need { queries: if queries.is_empty() { vec![ask.clone()] } else { queries }, ask, ..Need::default() }
}

/// What is written with capitals, but for a lone word that opens a sentence.
pub(crate) fn names(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for sentence in crate::draft::sentences(text).into_iter().map(|range| &text[range]) {
        for found in NAME.find_iter(sentence) {
            let name = found.as_str().trim_end_matches("'s").trim_end_matches("’s");
            let is_opening = found.start() == 0 && !name.chars().skip(1).any(char::is_uppercase);
            let asking =
                name.split_once(' ').filter(|(first, _)| found.start() == 0 && crate::shelf::terms(first).is_empty());
            let name = asking.map_or(name, |(_, rest)| rest);
            if !is_opening && name.len() > 2 && !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

/// A plan without a model. A sentence that lists points, after one that names the things, asks for a comparison.
fn parts_of(question: &str, needs_heading: bool) -> Vec<Part> {
    let sentences: Vec<_> = crate::draft::sentences(question).into_iter().map(|range| &question[range]).collect();
    let part = |heading: &str, needs| {
        let mut letters = heading.chars();
        let heading = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        Part { heading, needs, ..Part::default() }
    };
    if let [opening @ .., last] = &sentences[..]
        && let Some((_, list)) = last.split_once(": ").or(last.split_once(' ').filter(|_| !last.ends_with('?')))
        && let points = ITEM_BREAK.split(list.split(", with ").next().unwrap_or(list)).collect::<Vec<_>>()
        && points.len() > 2
        && points.iter().all(|point| point.split(' ').count() <= 4)
        && let about = opening.first().copied().unwrap_or(last.split(": ").next().unwrap_or_default())
        && let things @ [_, ..] = &names(about)[..]
    {
        let needs = |point| things.iter().take(3).map(|thing| need(&format!("{thing} {point}"), Vec::new())).collect();
        let points = points.iter().take(MOST_PARTS).map(|point| point.trim_end_matches(['.', '?']));
        return points.map(|point| part(point, needs(point))).collect();
    }
    // Each name may have a page of its own. And a product's name, which stands on every page about it, can crowd out
    // the words that matter.
    let (long, short): (Vec<_>, Vec<_>) = names(question).into_iter().partition(|name| name.contains(' '));
    let is_kept = |word: &&str| !crate::shelf::terms(word).is_empty() && short.iter().all(|name| !word.contains(name));
    let bare = question.split_whitespace().filter(is_kept).collect::<Vec<_>>().join(" ");
    let bare = Some(&*bare).filter(|bare| !short.is_empty() && bare.contains(' '));
    let queries = [question].into_iter().chain(long).chain(bare).map(Into::into).collect();
    vec![part(&one_line(if needs_heading { question } else { "" }, 120), vec![need(question, queries)])]
}
