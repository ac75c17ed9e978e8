//! A crab's `research` tool: it writes, deepens or revises a project's report, and tells the owner.

use std::{future::pending, path::Path, time::Duration};

use jiff::SignedDuration;
use pagu_evidence::{CitationStatus, Report, Verdict};
use pagu_protocol::{Activity, Event, Origin, Usage, text::one_line};
use pagu_research::{Asked, Earlier, Ending, Outcome, Research, Standing, export::Export};
use pagu_runtime::Scope;
use pagu_sandbox::Workspace;
use pagu_tools::{FnTool, Output};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Claim, PROMPTS, Progress, Project, ProjectState, ProjectStep, Projects, Revision, RevisionKind, StepKind};
use crate::{
    Crab, Error, Result,
    journal::Slot,
    life::Life,
    prompt::{fill, section},
};

const FOLDER: &str = "research";
const MOST_ANSWER_CHARS: usize = 600;
const CHANGES_TOLD: usize = 3;
const LOOK_FOR_DROP: Duration = Duration::from_millis(500);

#[derive(Deserialize, JsonSchema)]
struct Question {
    #[serde(default)]
    question: String,
    /// Files, not the web
    #[serde(default)]
    from: Vec<String>,
    /// Such as P3: revise its report
    project: Option<String>,
}

impl Crab {
    pub(crate) fn research_tool(&self) -> FnTool {
        let research = |crab: Crab, scope, asked: Question| async move { crab.projects().research(scope, asked).await };
        let tool = self.own("research", "Write a cited report, or add to a project's.", research);
        tool.with_time_limit(None).shown_as(Activity::Searching).standing_for(&pagu_tools::RESEARCH_USES)
    }
}

impl Projects<'_> {
    async fn research(&self, scope: Scope, asked: Question) -> Result<Output> {
        let (project, step) = self.step_for(&scope, asked)?;
        if project.state != ProjectState::Working {
            self.begin(&project.id)?;
        }
        let work = async {
            match step.kind {
                StepKind::Revise => self.revise(&scope, &project, &step).await,
                _ => self.write(&scope, &project, &step).await,
            }
        };
        let dropped = async {
            while self.get(&project.id).is_ok_and(|project| project.state != ProjectState::Dropped) {
                tokio::time::sleep(LOOK_FOR_DROP).await;
            }
        };
        tokio::select! {
            biased;
            done = work => done.or_else(|error| self.set_back(&project.id, &error.to_string()).and(Err(error))),
            () = dropped => Ok(Output::error("your owner has dropped this project")),
        }
    }

    /// A call with no question does what is next on the card.
    fn step_for(
        &self,
        scope: &Scope,
        Question { question, from, project }: Question,
    ) -> Result<(Project, ProjectStep)> {
        let (question, by_owner) = (question.trim(), scope.origin().is_owner());
        let named = project.filter(|id| !id.trim().is_empty()).map(|id| self.get(&id)).transpose()?;
        let refuse = |project: &Project, why: &str| {
            Err(Error::Invalid(format!("{} “{}” {why}", project.id, one_line(&project.title, 200))))
        };
        let known = if by_owner { None } else { self.known(question)? };
        let project = match named {
            Some(project) if project.state == ProjectState::Dropped && !by_owner => {
                return refuse(&project, "was dropped by your owner");
            }
            Some(project) if question.is_empty() || project.report.is_none() => project,
            Some(project) => {
                let step = ProjectStep { kind: StepKind::Deepen, text: question.into(), by_owner };
                let project = self.edit(&project.id, |project| {
                    project.add_step(step.kind, &step.text, by_owner);
                    project.from.extend(from);
                    project.reopen();
                })?;
                return Ok((project, step));
            }
            None if let Some(known) = known.as_ref().filter(|it| it.state == ProjectState::Dropped) => {
                return refuse(known, "was dropped by your owner");
            }
            // A routine or an agent may well ask the same again.
            None if let Some(known) = known.as_ref().filter(|_| scope.origin() == &Origin::Crab) => {
                return refuse(known, "covers that");
            }
            None => self.edit(&self.asked(question, by_owner)?.id, |project| {
                // The owner wants it anew, or from other files.
                if project.steps.iter().all(|step| !step.is_a_call()) {
                    project.add_step(StepKind::Deepen, question, by_owner);
                }
                project.from = from;
            })?,
        };
        match project.steps.iter().find(|step| step.is_a_call()).cloned() {
            Some(step) => Ok((project, step)),
            None => refuse(&project, "has nothing open. Give a `question`"),
        }
    }

    async fn write(&self, scope: &Scope, project: &Project, step: &ProjectStep) -> Result<Output> {
        let model = scope.models().info();
        let is_capable = !model.small && model.provider != "none";
        let report = project.report.as_ref().filter(|_| step.kind == StepKind::Deepen);
        let before = report.map(|path| self.crab.read_own(path)).transpose()?;
        let related = if report.is_some() { Vec::new() } else { self.related_to(&project.question)? };
        let earlier = |other: &Project| {
            let headings = other.outline.iter().map(|section| &*section.heading).collect::<Vec<_>>().join("; ");
            let link = other.report.as_ref()?.strip_prefix(FOLDER)?.strip_prefix('/')?.into();
            Some(Earlier {
                title: other.title.clone(),
                link,
                gist: one_line(&format!("{headings}. {}", other.answer), 600),
            })
        };
        let asked = Asked {
            question: if report.is_some() { follow_up(project, step, is_capable) } else { project.question.clone() },
            from: project.from.iter().map(Into::into).collect(),
            web: project.from.is_empty() && !project.offline,
            out: report.map(|path| self.crab.name_of(path)),
            follow: report.map(|path| self.crab.name_of(path)),
            folder: self.crab.name_of(FOLDER),
            facts: project.facts.clone(),
            known: related.iter().filter(|other| !other.private).filter_map(earlier).collect(),
            ..Asked::default()
        };
        let (crab, id) = (self.crab.clone(), project.id.clone());
        let show = move |line: &str, standing| {
            crab.projects().show(&id, line, standing).unwrap_or_else(|error| tracing::warn!("{error}"));
        };
        let outcome = match async { Research::open(scope.clone(), asked)?.on_standing(show).run(pending()).await }.await
        {
            Err(error @ pagu_research::Error::NothingFound { may_pass: false, .. }) => {
                return self.give_up(scope, project, step, &error.to_string());
            }
            outcome => outcome.map_err(|error| Error::Invalid(error.to_string()))?,
        };
        self.spent(outcome.usage)?;
        self.write_page(scope, &outcome.path, &outcome.report, &outcome.verdict)?;
        let is_whole = outcome.status == Ending::Done;
        let project = self.journal.commit(|_| {
            self.edit(&project.id, |project| project.related.extend(related.iter().map(|other| other.id.clone())))?;
            let project = self.take(&outcome, Some(&project.id), before)?;
            if !is_whole {
                self.wait_for_the_model(scope, &project, &outcome)?;
                return Ok(project);
            }
            if is_capable && !project.unchecked.is_empty() {
                self.edit(&project.id, |project| _ = project.add_step(StepKind::Confirm, "", false))?;
            }
            self.found_something(scope.origin() == &Origin::Crab)?;
            self.done(&project.id, step)
        })?;
        if is_whole || step.by_owner && project.tries == 1 {
            let verb = if report.is_some() { "revised the report" } else { "finished a report," };
            let verb = if is_whole { verb } else { "begun a report," };
            let (title, id, page, summary) =
                (&project.title, &project.id, page_of(&project), outcome.verdict.summary());
            let note =
                outcome.note.as_ref().filter(|_| !is_whole).map(|note| format!("\n\n{note}")).unwrap_or_default();
            let text = format!("I have {verb} “{title}” ({id}): {page} ({summary}).\n\n{}{note}", project.answer);
            let asks = project
                .assumptions
                .iter()
                .filter(|_| is_whole)
                .map(|it| format!("\n- {} {}", it.assumption, it.question));
            let asks = Some(asks.collect::<String>()).filter(|asks| !asks.is_empty());
            let asks = asks.map(|asks| format!("\n\nTell me if these are wrong, and I will revise it:{asks}"));
            self.crab.announce(Some(text + &asks.unwrap_or_default()), scope.origin() == &Origin::Crab)?;
        }
        self.write_index()?;
        let told = if step.by_owner { ". Your owner has been told" } else { "" };
        let path = self.crab.name_of(project.report.as_deref().unwrap_or_default());
        let note = format!("The report is in {path} ({}){told}", outcome.verdict.summary());
        Ok(Output::ok(&*outcome.answer).outside("the report").noting(outcome.note.into_iter().chain([note])))
    }

    fn show(&self, id: &str, line: &str, standing: Standing) -> Result<()> {
        let Standing { outline, questions, sources, reading, usage, .. } = standing;
        self.journal.commit(|_| {
            let progress = Some(Progress { line: line.into(), questions, sources, reading, usage });
            self.edit(id, |project| {
                project.progress = progress;
                if !outline.is_empty() {
                    project.outline = outline;
                }
            })?;
            self.journal.log(Event::Progress { project: id.into(), text: line.into() })
        })
    }

    fn give_up(&self, scope: &Scope, project: &Project, step: &ProjectStep, why: &str) -> Result<Output> {
        // What is watched needs a report, for the news to go into.
        let empty = Some(format!("{FOLDER}/watching-{}.md", project.id));
        let empty =
            empty.filter(|_| self.get(&project.id).is_ok_and(|it| it.report.is_none() && !it.watching.is_empty()));
        if let Some(path) = &empty {
            let text = format!("# {}\n\nNothing was found at first.\n", project.title.replace("://", " "));
            scope.files().write(&self.crab.box_path().join(path), text.as_bytes())?;
        }
        self.journal.commit(|_| {
            self.edit(&project.id, |project| project.report = project.report.take().or(empty))?;
            self.assess(&project.id)?;
            self.done(&project.id, step)?;
            let project = self.edit(&project.id, |project| {
                project.problem = Some(one_line(why, 300));
                project.state = if project.report.is_some() { project.state } else { ProjectState::Unanswered };
            })?;
            match step.by_owner {
                true => {
                    self.crab.assignments().tell_owner(&format!("On “{}” ({}), {why}", project.title, project.id))?
                }
                false => self.found_nothing(None)?,
            }
            self.tell(&project, why).map(|()| Output::error(why))
        })
    }

    /// The unfinished report stands meanwhile. A cap costs no try, since it is known to lift.
    fn wait_for_the_model(&self, scope: &Scope, project: &Project, outcome: &Outcome) -> Result<()> {
        if outcome.status == Ending::Budget {
            let models = scope.models();
            let lifts = models.meter().today(&models.caps())?.resets_at;
            self.edit(&project.id, |project| {
                (project.tries, project.not_before) = (project.tries.min(2), lifts + SignedDuration::from_secs(1));
            })?;
        }
        self.set_back(&project.id, outcome.note.as_deref().unwrap_or_default())
    }

    /// Puts a report that `pagu research` has written in the box into the library.
    pub fn take_in(&self, question: &str, outcome: &Outcome) -> Result<()> {
        if self.crab.in_box(&outcome.path).is_none() {
            return Ok(());
        }
        self.journal.change(|_| {
            let project = self.take(outcome, None, None)?;
            self.edit(&project.id, |project| {
                (project.by_owner, project.is_typed) = (true, true);
                if project.question == project.title {
                    project.question = question.into();
                }
                project.reopen();
            })
        })?;
        self.write_index()
    }

    /// A question may turn out to follow an earlier report, and then that report's card is the one.
    fn take(&self, outcome: &Outcome, id: Option<&str>, before: Option<String>) -> Result<Project> {
        let outside = || Error::Invalid(format!("{} is not in the box", outcome.path.display()));
        let path = self.crab.in_box(&outcome.path).ok_or_else(outside)?;
        let (own, earlier) = (id.map(|id| self.get(id)).transpose()?, self.select("report = ?", [&path])?.pop());
        if let Some(own) = own.as_ref().filter(|own| earlier.as_ref().is_some_and(|earlier| earlier.id != own.id)) {
            self.db.write(|tx| {
                tx.execute("DELETE FROM watches WHERE project = ?", [own.number()])?;
                tx.execute("DELETE FROM projects WHERE number = ?", [own.number()])
            })?;
        }
        let is_new = earlier.is_none() || before.is_none() && earlier.as_ref().is_some_and(|it| Some(&*it.id) == id);
        let mut project = earlier.or(own).map_or_else(|| self.create(&outcome.title), Ok)?;
        let Standing { outline, missing, assumptions, libraries, is_offline, is_personal, .. } =
            outcome.standing.clone();
        (project.title, project.report) = (outcome.title.clone(), Some(path));
        (project.outline, project.open_questions, project.assumptions) = (outline, missing, assumptions);
        (project.offline, project.private) = (is_offline, project.private || is_personal || is_offline);
        project.libraries = libraries.iter().map(|library| format!("{library:?}").to_lowercase()).collect();
        self.store(&project)?;
        self.assess(&project.id)?;
        let (kind, verb) = if is_new { (RevisionKind::Written, "Wrote") } else { (RevisionKind::Deepened, "Added to") };
        let summary = format!("{verb} the report: {}", outcome.verdict.summary());
        self.record(&project.id, Revision { kind, summary, before, ..Revision::default() })
    }

    /// The checker first has its say on what the rules took for a change, so a mere rewording troubles nobody.
    async fn revise(&self, scope: &Scope, project: &Project, step: &ProjectStep) -> Result<Output> {
        let path = project.report.clone().unwrap_or_default();
        let report = self.crab.runtime.report(Path::new(&path))?;
        let verdict = scope.check(&report).await?;
        let revised = pagu_research::revise(scope, &report, &verdict, &project.news).await;
        let revised = revised.map_err(|error| Error::Invalid(error.to_string()))?;
        self.spent(verdict.usage)?;
        self.spent(revised.usage)?;
        if !revised.changes.is_empty() {
            let new = Report { text: revised.text.clone(), ..report.clone() };
            let verdict = self.marking_gone(scope.check(&new).await?)?;
            if self.crab.read_own(&path)? != report.text {
                return Err(Error::Invalid("the report was edited while it was being revised".into()));
            }
            let whole = self.crab.box_path().join(&path);
            scope.files().write(&whole, new.text.as_bytes())?;
            self.write_page(scope, &whole, &new.text, &verdict)?;
        }
        self.journal.commit(|_| {
            self.assess(&project.id)?;
            self.edit(&project.id, |now| now.news.retain(|item| !project.news.contains(item)))?;
            let now = self.done(&project.id, step)?;
            // A source may have changed meanwhile.
            let was_outdated =
                |claim: &Claim| verdict.faults().any(|it| it.url == claim.url && it.sentence == claim.sentence);
            let is_stale = |claim: &Claim| claim.status == CitationStatus::Outdated && !was_outdated(claim);
            if !now.news.is_empty() || self.claims_of(&now)?.iter().any(is_stale) {
                self.needs_revising(&project.id)?;
            }
            if revised.changes.is_empty() {
                return self.tell(&now, "The report stands as it is");
            }
            let is_news = revised.changes.iter().all(|change| change.was.is_empty());
            let revision = Revision {
                kind: if is_news { RevisionKind::News } else { RevisionKind::Revised },
                summary: revised.summary.clone(),
                conclusion_changed: revised.conclusion_changed,
                changes: revised.changes.clone(),
                before: Some(report.text.clone()),
                ..Revision::default()
            };
            self.crab.assignments().tell_owner(&told(&now, &revision))?;
            self.record(&project.id, revision).map(drop)
        })?;
        self.write_index()?;
        Ok(Output::ok(if revised.changes.is_empty() { "The report stands." } else { &revised.summary })
            .outside("the report"))
    }

    /// A page that can be sent on, beside the report.
    fn write_page(&self, scope: &Scope, path: &Path, report: &str, verdict: &Verdict) -> Result<()> {
        let export = Export::new(report, verdict, &self.crab.runtime.evidence, false).map_err(std::io::Error::other)?;
        Ok(scope.files().write(&path.with_extension("html"), export.html().as_bytes())?)
    }

    /// The crab rests for this as for any other call.
    fn spent(&self, usage: Usage) -> Result<()> {
        self.db.write(|tx| {
            let mut life: Life = Slot::Life.get(tx)?;
            life.effort.get_or_insert_default().usage += usage;
            Slot::Life.set(tx, &life)
        })
    }
}

/// Without a capable model the question is searched for as it stands, so it holds no instruction.
fn follow_up(project: &Project, step: &ProjectStep, is_capable: bool) -> String {
    let open = project.open_questions.join(" ");
    match (&*step.text, is_capable) {
        ("", true) => fill(section(PROMPTS, "deeper"), &[("open", open)]),
        ("", false) => project.open_questions.iter().find(|it| it.ends_with('?')).unwrap_or(&project.title).clone(),
        (fact, true) if project.facts.contains(&step.text) => fill(section(PROMPTS, "fact"), &[("fact", fact)]),
        (text, _) => text.into(),
    }
}

/// A chat attaches the file that a message names.
fn page_of(project: &Project) -> String {
    Path::new(project.report.as_deref().unwrap_or_default()).with_extension("html").to_string_lossy().into()
}

fn told(project: &Project, revision: &Revision) -> String {
    let conclusion = match revision.conclusion_changed {
        Some(true) => " The conclusion has changed.",
        Some(false) => " The conclusion stands.",
        None => " No model has weighed whether the conclusion stands.",
    };
    let lines = revision.changes.iter().take(CHANGES_TOLD).map(|change| {
        match [&change.old, &change.new].map(|text| one_line(text, MOST_ANSWER_CHARS / 3)) {
            [old, new] if new.is_empty() => format!("\n- Removed: {old}"),
            [old, new] if old.is_empty() => format!("\n- Added: {new}"),
            [old, new] if change.was.is_empty() && !change.now.is_empty() => {
                format!("\n- Beside: {old}\n  Added: {new}")
            }
            [old, new] => format!("\n- Was: {old}\n  Now: {new}"),
        }
    });
    let more = revision.changes.len().saturating_sub(CHANGES_TOLD);
    let more = (more > 0).then(|| format!("\n- and {more} more"));
    let (title, id, page, summary) = (&project.title, &project.id, page_of(project), &revision.summary);
    let summary = Some(format!(" {summary}")).filter(|_| revision.conclusion_changed.is_some()).unwrap_or_default();
    format!(
        "I have updated “{title}” ({id}): {page}\n\n{}{summary}{}",
        conclusion.trim(),
        lines.chain(more).collect::<String>()
    )
}
