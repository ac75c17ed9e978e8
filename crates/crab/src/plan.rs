//! Planning: `projects.md` and the daily log.

use std::{io::ErrorKind, path::Path};

use pagu_llm::{Answer, Charged, Request};
use pagu_protocol::{Event, Message, State, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Crab, Result,
    life::Life,
    projects::Finding,
    prompt::{data, fill, fit, list},
};

pub(crate) const PLAN: &str = "projects.md";
const HEADINGS: [&str; 4] = ["Current Focus", "Active Projects", "Ideas Backlog", "Recently Completed"];
const MOST_FILE_BYTES: u64 = 4 << 20;
const OUTPUT_TOKENS: u32 = 2_000;

/// A model is asked for every field, and forgiven for leaving one out.
#[derive(Deserialize, JsonSchema)]
struct Plan {
    #[serde(default)]
    #[schemars(!default, length(min = 5, max = 500))]
    log: String,
    #[schemars(length(min = 5, max = 250))]
    focus: String,
    #[serde(default)]
    #[schemars(!default, length(max = 5), inner(length(min = 5, max = 200)))]
    projects: Vec<String>,
    #[serde(default)]
    #[schemars(!default, length(max = 5), inner(length(min = 5, max = 200)))]
    ideas: Vec<String>,
    #[serde(default)]
    #[schemars(!default, length(max = 5), inner(length(min = 5, max = 200)))]
    completed: Vec<String>,
    #[serde(default)]
    #[schemars(!default, length(max = 2))]
    steps: Vec<Finding>,
}

impl Crab {
    pub(crate) async fn plan(&self, life: &mut Life, models: &Charged) -> Result<()> {
        let old = self.read_plan();
        if models.info().small {
            (life.cycles_since_plan, life.project_ended) = (0, false);
            return self.keep_plan(life, Some(self.plan_from_cards()?), &old, None);
        }
        let memories = list(self.vault.recent(10)?.into_iter().map(|memory| memory.content), 250);
        let values = [
            ("core", self.notes().core_memory()?),
            ("projects", self.projects().overview()?),
            ("plan", fit(&old, 2_000)),
            ("files", self.newest_files(30)?.join(", ")),
            ("memories", data("your memory", &memories)),
        ];
        let messages = [Message::user(fill(include_str!("../prompts/plan.md"), &values))];
        let system = self.prompts().persona(&models.info());
        let request = Request::new(&system, &messages, OUTPUT_TOKENS).asking_for::<Plan>();
        let prompt = self.begin_chore(life, State::Planning, &request)?;
        let Answer::<Plan> { value: plan, reply } = models.ask(&request).await?;
        life.replied(reply.usage);
        life.end_chore();
        self.keep_plan(life, plan.filter(|plan| !reply.cut_off && !plan.focus.trim().is_empty()), &old, Some(prompt))
    }

    fn keep_plan(&self, life: &Life, plan: Option<Plan>, old: &str, prompt: Option<u64>) -> Result<()> {
        let outcome = match plan {
            None => Err("the model's plan was cut off or had no focus".into()),
            Some(_) if self.read_plan() != old => Err("it was edited while the crab was planning".into()),
            Some(plan) => self.write_plan(&plan, old).map(|()| plan).map_err(|error| error.to_string()),
        };
        self.journal.commit(|_| match outcome {
            Ok(plan) => {
                self.save(life, [Event::Plan { focus: text::one_line(&plan.focus, 300), text: plan.log, prompt }])?;
                self.projects().take_up(plan.steps)
            }
            Err(why) => self.save(life, [Event::Notice { text: format!("{PLAN} stays as it was: {why}") }]),
        })
    }

    /// A small model's plan would only repeat the cards.
    fn plan_from_cards(&self) -> Result<Plan> {
        let open = self.projects().list()?.into_iter().filter(|it| !it.steps.is_empty());
        let projects: Vec<_> = open.take(5).map(|it| it.title).collect();
        let completed: Vec<_> = self.projects().library()?.into_iter().take(5).filter_map(|it| it.report).collect();
        let log = if completed.is_empty() { String::new() } else { format!("Latest work: {}.", completed.join(", ")) };
        let focus = projects.first().cloned().unwrap_or(self.prompts().subject(0).into());
        Ok(Plan { focus, projects, ideas: self.identity.traits.domains.clone(), completed, log, steps: Vec::new() })
    }

    /// Empty when there is none that can be read.
    pub(crate) fn read_plan(&self) -> String {
        self.read_own(PLAN).unwrap_or_default()
    }

    pub(crate) fn read_own(&self, path: &str) -> Result<String> {
        match self.workspace()?.read(Path::new(path), MOST_FILE_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            file => Ok(text::decode(&file?)),
        }
    }

    fn write_plan(&self, plan: &Plan, old: &str) -> Result<()> {
        // A plan that could not be read must not be replaced.
        self.read_own(PLAN)?;
        self.write_chore(PLAN, &plan.to_markdown(old))?;
        if !plan.log.trim().is_empty() {
            let now = self.clock.local();
            let path = format!("logs/{}.md", now.date());
            let log = format!("{}\n## {}\n{}\n", self.read_own(&path)?, now.strftime("%H:%M"), plan.log.trim());
            self.write_chore(&path, log.trim_start())?;
        }
        Ok(())
    }
}

impl Plan {
    /// Sections under other headings, which the owner or the crab added, are kept.
    fn to_markdown(&self, old: &str) -> String {
        let lists = [&self.projects, &self.ideas, &self.completed]
            .map(|items| list(items.iter().filter(|item| !item.trim().is_empty()), 400));
        let bodies = std::iter::once(format!("{}\n", text::one_line(&self.focus, 300))).chain(lists);
        let ours = HEADINGS.iter().zip(bodies).map(|(heading, body)| format!("# {heading}\n{body}"));
        let others = sections(old).into_iter().filter(|(heading, text)| heading.is_none() && !text.trim().is_empty());
        let (before, after): (Vec<_>, Vec<_>) =
            others.map(|(_, text)| format!("{}\n", text.trim_end())).partition(|text| !text.starts_with('#'));
        before.into_iter().chain(ours).chain(after).collect::<Vec<_>>().join("\n")
    }
}

/// The text under `# Current Focus`, on one line.
pub(crate) fn focus_of(plan: &str) -> String {
    let focus = sections(plan).into_iter().find(|(heading, _)| *heading == Some(HEADINGS[0]));
    let lines = focus.iter().flat_map(|(_, text)| text.lines().skip(1));
    text::one_line(&lines.collect::<Vec<_>>().join(" "), 300)
}

/// Each section with its heading line, and which of [`HEADINGS`] that is.
fn sections(plan: &str) -> Vec<(Option<&'static str>, String)> {
    let mut sections = vec![(None, String::new())];
    for line in plan.lines() {
        let title = line.trim_matches(['#', '*', '_', ':', ' ', '\t']);
        let ours = HEADINGS.into_iter().find(|heading| line.starts_with('#') && heading.eq_ignore_ascii_case(title));
        if ours.is_some() || line.starts_with("# ") {
            sections.push((ours, String::new()));
        }
        if let Some((_, text)) = sections.last_mut() {
            text.extend([line, "\n"]);
        }
    }
    sections
}
