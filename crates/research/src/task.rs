//! Research as a task: each step is stored, so none is paid for twice.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use pagu_evidence::{Receipt, Verdict};
use pagu_llm::{Allowance, ModelError};
use pagu_protocol::{
    Usage,
    text::{counted, decode, dollars, one_line},
};
use pagu_runtime::{Kind, NewTask, Record, Scope, Task, drive};
use pagu_sandbox::Workspace;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    project::{Earlier, Project, Stage},
    shelf::Shelf,
    standing::Standing,
};

const MOST_QUESTION_CHARS: usize = 8_000;
const PROJECTS_OFFERED: usize = 5;
const MOST_REPORT_BYTES: u64 = 2 << 20;
pub(crate) const QUOTED: &str = "No model wrote this report: it quotes the passages that best match the question.";

pattern!(ADDRESS, r#"https?://[^\s<>"]*[^\s<>".,;:!?)]"#);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Asked {
    pub question: String,
    /// Files and folders to read.
    pub from: Vec<PathBuf>,
    /// Whether to search the web.
    pub web: bool,
    /// The report, from the top of the workspace. With none, it is named after its title.
    pub out: Option<String>,
    /// The folder for a report that is not named.
    pub folder: String,
    /// An earlier report to revise.
    pub follow: Option<String>,
    /// An allowance for this research alone.
    pub max_usd: Option<f64>,
    /// A person asked, and no model. So the paths may lie anywhere, and finding nothing is worth a report too.
    pub is_typed: bool,
    /// What the owner has said of their situation.
    pub facts: Vec<String>,
    pub known: Vec<Earlier>,
}

/// A project's row in the history of tasks.
#[derive(Serialize, Deserialize)]
struct About {
    root: PathBuf,
    asked: Asked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Done,
    Stopped,
    Budget,
    /// The model failed, so the rest is quoted.
    Error,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub id: String,
    pub status: Ending,
    pub title: String,
    /// The report's opening, without links or tables.
    pub answer: String,
    /// How it falls short of a whole report, if it does.
    pub note: Option<String>,
    pub path: PathBuf,
    pub report: String,
    /// How many sources were read, and how many statements the check took out.
    pub sources_read: usize,
    pub removed: usize,
    pub verdict: Verdict,
    pub usage: Usage,
    #[serde(skip)]
    pub standing: Standing,
}

type Show = Arc<dyn Fn(&str, &Project) + Send + Sync>;
type Ask = Arc<dyn Fn(String) -> BoxFuture<'static, Option<String>> + Send + Sync>;

pub struct Research {
    pub(crate) scope: Scope,
    pub(crate) asked: Asked,
    pub(crate) project: Project,
    pub(crate) shelf: Shelf,
    pub(crate) is_follow_up: bool,
    /// Why no model is asked any more.
    pub(crate) halt: Option<(Ending, String)>,
    id: String,
    on_progress: Option<Show>,
    ask_owner: Option<Ask>,
}

impl Research {
    /// Takes up the same question where it was left unfinished in this place, or else begins it.
    pub fn open(mut scope: Scope, mut asked: Asked) -> Result<Self> {
        asked.question = asked.question.trim().into();
        if !asked.question.contains(char::is_alphanumeric) {
            return Err(Error::Invalid("there is no question. Say what you want to find out".into()));
        } else if asked.question.chars().count() > MOST_QUESTION_CHARS {
            let why = format!(
                "a question may have {MOST_QUESTION_CHARS} characters. Put the background in a file, and name that as a source"
            );
            return Err(Error::Invalid(why));
        }
        let (tasks, root) = (scope.runtime().tasks.clone(), scope.files().root().to_owned());
        let is_same = |it: &Record<About>| {
            let old = &it.data.asked;
            (&old.question, &old.from, old.web, &old.follow) == (&asked.question, &asked.from, asked.web, &asked.follow)
        };
        let unfinished = records(&scope)?.into_iter().find(is_same).filter(|it| it.status.as_deref() != Some("done"));
        let saved = unfinished.as_ref().map(|record| tasks.saved::<Project>(&record.id)).transpose()?.flatten();
        let project =
            saved.unwrap_or_else(|| Project { questions: vec![asked.question.clone()], ..Project::default() });
        // What was spent before a crash counts. Asking again after the money ran out gives new money.
        let spent = project.usage.usd.filter(|_| unfinished.as_ref().is_some_and(|it| it.ended.is_none()));
        if let Some(usd) = asked.max_usd {
            scope.budget.allowance = Some(Allowance::new((usd - spent.unwrap_or_default()).max(0.0)));
        }
        scope.budget.purpose = "research".into();
        let id = unfinished.as_ref().map_or_else(new_id, |it| it.id.clone());
        if unfinished.is_none() {
            let task = NewTask { id: &id, kind: Kind::Research, origin: scope.origin() };
            tasks.start(task, &About { root, asked: asked.clone() })?;
        }
        let (shelf, is_follow_up) = Default::default();
        Ok(Self { scope, asked, project, shelf, is_follow_up, halt: None, id, on_progress: None, ask_owner: None })
    }

    /// Hears a line for each thing that happens.
    pub fn on_progress(self, show: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(move |line, _| show(line))), ..self }
    }

    /// The same, with where the research then stands.
    pub fn on_standing(self, show: impl Fn(&str, Standing) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(move |line, project| show(line, Standing::of(project)))), ..self }
    }

    /// For when the owner is there to answer. Without it, or without an answer, the report states its assumptions.
    pub fn asking(self, ask: impl Fn(String) -> BoxFuture<'static, Option<String>> + Send + Sync + 'static) -> Self {
        Self { ask_owner: Some(Arc::new(ask)), ..self }
    }

    /// Works to the end, or until `stop` completes, and writes the report either way.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<Outcome> {
        let outcome = self.work(stop).await;
        let status = match outcome.as_ref().map(|outcome| outcome.status) {
            Ok(Ending::Done) => "done",
            Ok(Ending::Stopped) => "stopped",
            Ok(Ending::Budget) => "budget",
            Ok(Ending::Error) | Err(_) => "error",
        };
        // There is nothing to go on from, and a search that failed must be made again.
        if matches!(outcome, Err(Error::NothingFound { .. })) {
            self.scope.runtime().tasks.discard_state(&self.id)?;
        }
        self.scope.runtime().tasks.end(&self.id, status)?;
        outcome
    }

    async fn work(&mut self, stop: impl Future<Output = ()>) -> Result<Outcome> {
        self.show(&self.estimate());
        if self.project.stage != Stage::Plan {
            self.show("Going on from where it stopped");
            self.reshelve()?;
        }
        let mut stop = std::pin::pin!(stop);
        let (mut ended, mut resumable) = (drive(self, &mut stop).await, None);
        if let Some(Err(Error::Model(error))) = ended {
            let ending = if matches!(error, ModelError::Budget { .. }) { Ending::Budget } else { Ending::Error };
            self.show(&format!("Going on without the model: {error}"));
            let why = if ending == Ending::Budget { "The budget ran out" } else { "The model failed" };
            resumable = Some(self.project.clone());
            self.halt = Some((ending, why.into()));
            ended = drive(self, &mut stop).await;
        }
        if ended.transpose()?.is_none() {
            // The step that was dropped may have noted searches whose results it never read.
            if resumable.is_none() {
                resumable = self.scope.runtime().tasks.saved(&self.id)?;
            }
            self.halt = Some((Ending::Stopped, "The research was stopped".into()));
            if self.project.parts.is_empty() {
                self.plan(Vec::new()).await?;
            }
        }
        let mut resumable = resumable.unwrap_or_else(|| self.project.clone());
        let outcome = self.finish().await?;
        (resumable.written, resumable.usage) = (self.project.written.clone(), self.project.usage);
        self.scope.runtime().tasks.save(&self.id, &resumable)?;
        Ok(outcome)
    }

    fn advance(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let parts = &self.project.parts;
            let ungathered = |part: usize| Some((part, parts[part].needs.iter().position(|need| !need.is_gathered)?));
            let (next_need, next_part) =
                ((0..parts.len()).find_map(ungathered), parts.iter().position(|it| !it.is_done));
            self.project.stage = match (self.project.stage, next_need, next_part) {
                (Stage::Plan, ..) => self.begin().await.map(|()| Stage::Ask)?,
                (Stage::Ask, ..) => self.ask().await,
                (Stage::Parts, Some((part, index)), _) => {
                    let need = parts[part].needs[index].clone();
                    let needs = parts.iter().flat_map(|part| &part.needs);
                    let (done, all) = (needs.clone().filter(|need| need.is_gathered).count(), needs.count());
                    self.show(&format!("[{}/{all}] {} ({})", done + 1, one_line(&need.ask, 110), self.tally()));
                    self.gather(&need).await?;
                    self.project.parts[part].needs[index].is_gathered = true;
                    Stage::Parts
                }
                (Stage::Parts, None, Some(part)) if self.is_capable() => {
                    self.write_part(part).await.map(|()| Stage::Parts)?
                }
                (Stage::Parts, None, Some(part)) => self.write_plainly(part).await.map(|()| Stage::Parts)?,
                (Stage::Parts, None, None) if self.is_capable() => Stage::Answer,
                (Stage::Answer, ..) if self.is_capable() => self.write_answer().await.map(|()| Stage::Mend)?,
                (Stage::Mend, ..) if self.is_capable() => self.mend(&self.path()).await.map(|()| Stage::Finish)?,
                _ => Stage::Finish,
            };
            // What is done without the model is left for it to do properly, when the question is asked again.
            if self.halt.is_none() {
                self.scope.runtime().tasks.save(&self.id, &self.project)?;
            }
            Ok(())
        })
    }

    async fn begin(&mut self) -> Result<()> {
        // An earlier try may have left sources here that are no longer on the shelf.
        (self.project.sources, self.shelf) = Default::default();
        self.project.is_offline = !self.asked.web;
        let mut earlier = Vec::<Project>::new();
        // A crab has checked that a question of its own is new.
        let may_follow = !self.is_crabs_own() || self.asked.follow.is_some() || !self.asked.from.is_empty();
        for record in records(&self.scope)?.into_iter().filter(|record| may_follow && record.id != self.id) {
            let project = self.scope.runtime().tasks.saved::<Project>(&record.id)?;
            earlier
                .extend(project.filter(|it| {
                    it.written.is_some() && earlier.iter().all(|newer| report_of(newer) != report_of(it))
                }));
        }
        let reports: Vec<_> = earlier.iter().map(|project| report_of(project).to_owned()).collect();
        if let Some(follow) = &self.asked.follow {
            earlier.retain(|project| report_of(project) == follow);
            // A report from elsewhere is taken as it stands, if it was named as the one to replace.
            if earlier.is_empty() && self.asked.out.as_ref() == Some(follow) && self.read_report(follow).is_some() {
                let text = self.read_report(follow).unwrap_or_default();
                let title = pagu_documents::Document::markdown(text).title.unwrap_or_default();
                earlier.push(Project { title, written: Some((follow.clone(), String::new())), ..Project::default() });
            } else if earlier.is_empty() {
                return Err(Error::Invalid(format!(
                    "{follow} is not a report that research wrote here. Name it as a source instead"
                )));
            }
            self.is_follow_up = true;
        } else {
            // A report that drew on other files, or that was not asked for by name, is not this one's to revise.
            let is_open = |project: &Project| self.asked.out.as_deref().is_none_or(|out| out == report_of(project));
            let is_public = |project: &Project| project.sources.iter().all(|source| source.name.contains("://"));
            earlier.retain(|it| is_open(it) && self.is_as_written(it) && self.asked.from.is_empty() && is_public(it));
            earlier.truncate(PROJECTS_OFFERED);
        }
        for path in self.asked.from.clone() {
            self.read_given(&path, &reports).await?;
        }
        self.plan(earlier).await?;
        if !self.project.is_offline {
            self.read(ADDRESS.find_iter(&self.asked.question).take(10).map(|it| it.as_str().into()).collect()).await;
        }
        Ok(())
    }

    async fn ask(&mut self) -> Stage {
        let Some(ask) = self.ask_owner.clone() else { return Stage::Parts };
        for unknown in self.project.unknowns.clone() {
            if let Some(answer) = ask(format!("{}\n(With no answer: {})", unknown.question, unknown.assumption)).await {
                self.project.told.push(format!("{} {answer}", unknown.question));
                self.project.unknowns.retain(|open| open.question != unknown.question);
            }
        }
        Stage::Parts
    }

    /// Without a capable model, code takes the next hop.
    async fn write_plainly(&mut self, index: usize) -> Result<()> {
        let part = &self.project.parts[index];
        if part.drafts == 0 {
            let hops = self.next_hops(index);
            let part = &mut self.project.parts[index];
            part.drafts = 1;
            part.needs.extend(hops);
        } else if self.has_model() {
            self.write_narrowly(index).await?;
        } else if part.text.is_empty() {
            self.quote_part(index);
        } else {
            self.project.parts[index].is_done = true;
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<Outcome> {
        for index in 0..self.project.parts.len() {
            if !self.project.parts[index].is_done && self.project.parts[index].text.is_empty() {
                self.quote_part(index);
            }
        }
        if !self.asked.is_typed && self.project.texts().all(|text| text.is_empty()) {
            let halted = self.halt.as_ref().map(|(_, why)| format!(" {why}, so it was looked for without a model."));
            let why = halted.or(self.project.troubles.first().map(|trouble| format!(" {trouble}"))).unwrap_or_default();
            let has_failed = self.project.troubles.iter().any(|trouble| trouble.starts_with("Not searched"));
            return Err(Error::NothingFound { why, may_pass: has_failed || self.halt.is_some() });
        }
        let (path, model) = (self.path(), self.scope.models().info());
        let is_quoted = self.project.texts().any(|text| text.contains("> "));
        let note = match &self.halt {
            Some((_, why)) => {
                Some(format!("{why}, so this report is unfinished; ask the same question again to go on."))
            }
            None if !self.has_model() && is_quoted => Some(QUOTED.into()),
            None => None,
        };
        // Marks and removals are the report's. A follow-up starts from the text before them.
        let removed = self.settle(&path, !model.small).await?;
        let (rendered, verdict) = self.check(&path, note.as_deref(), false).await?;
        self.scope.runtime().evidence.hold(&verdict)?;
        self.scope.before_change().await.map_err(Error::Invalid)?;
        self.scope.files().write(Path::new(&path), rendered.text.as_bytes())?;
        self.project.written = Some((path.clone(), self.hash(&rendered.text)));
        // Without a model, a follow-up's answer is the part that it has added.
        let asked = one_line(&self.asked.question, 400);
        let added = self.project.parts.iter().filter(|part| part.needs.first().is_some_and(|need| need.ask == asked));
        let parts = added.chain(&self.project.parts).map(|part| &part.text);
        let texts = [&self.project.answer].into_iter().chain(parts);
        let mut opening = texts.flat_map(|text| text.split("\n\n"));
        let opening =
            opening.find(|block| !block.is_empty() && !block.starts_with(['|', '#'])).map(crate::draft::uncited);
        Ok(Outcome {
            id: self.id.clone(),
            status: self.halt.as_ref().map_or(Ending::Done, |(ending, _)| *ending),
            title: self.project.title.clone(),
            answer: opening.unwrap_or_else(|| self.project.labels.nothing.clone()),
            path: self.scope.files().root().join(path),
            note,
            report: rendered.text,
            sources_read: self.project.sources.len(),
            removed,
            verdict,
            usage: self.project.usage,
            standing: Standing::of(&self.project),
        })
    }

    /// Where the report goes. Unless it was named, it replaces no file but its own last version.
    fn path(&self) -> String {
        let own = Some(report_of(&self.project).to_owned()).filter(|_| self.is_as_written(&self.project));
        self.asked.out.clone().or(own).unwrap_or_else(|| {
            let title = self.project.title.to_lowercase();
            let words: Vec<_> =
                title.split(|letter: char| !letter.is_alphanumeric()).filter(|it| !it.is_empty()).take(8).collect();
            let name =
                if words.is_empty() { "report".into() } else { words.join("-").chars().take(60).collect::<String>() };
            let name = Path::new(&self.asked.folder).join(name).to_string_lossy().into_owned();
            let mut paths = [format!("{name}.md")].into_iter().chain((2..).map(|number| format!("{name}-{number}.md")));
            paths.find(|path| self.scope.files().stat(Path::new(path)).is_err()).unwrap_or_default()
        })
    }

    pub(crate) fn is_as_written(&self, project: &Project) -> bool {
        let written = project.written.as_ref();
        written.is_some_and(|(path, hash)| self.read_report(path).is_some_and(|now| self.hash(&now) == *hash))
    }

    pub(crate) fn read_report(&self, path: &str) -> Option<String> {
        self.scope.files().read(Path::new(path), MOST_REPORT_BYTES).ok().map(|bytes| decode(&bytes))
    }

    fn hash(&self, text: &str) -> String {
        Receipt::of("", text, self.scope.runtime().clock.now()).hash
    }

    /// Fills the shelf from the receipts, with no new fetch.
    pub(crate) fn reshelve(&mut self) -> Result<()> {
        self.shelf = Shelf::default();
        for (number, source) in self.project.sources.iter().enumerate() {
            if let Some(kept) = self.scope.runtime().evidence.source(&source.name)? {
                self.shelf.add(number, source, &kept.document);
            }
        }
        Ok(())
    }

    fn tally(&self) -> String {
        let Project { usage, sources, .. } = &self.project;
        let spent = match usage.usd {
            Some(usd) if usd > 0.0 => format!(", {}", dollars(usd)),
            _ if usage.tokens() > 0 => format!(", {} tokens", usage.tokens()),
            _ => String::new(),
        };
        format!("{} read{spent}", counted(sources.len(), "source"))
    }

    pub(crate) fn show(&self, line: &str) {
        self.on_progress.iter().for_each(|show| show(line, &self.project));
    }

    pub(crate) fn is_crabs_own(&self) -> bool {
        self.scope.budget.crab.is_some() && !self.scope.budget.for_owner
    }

    pub(crate) fn today(&self) -> String {
        self.scope.runtime().clock.local().date().to_string()
    }
}

impl Task for Research {
    type End = Result<()>;

    async fn step(&mut self) -> Option<Self::End> {
        if self.project.stage == Stage::Finish { Some(Ok(())) } else { self.advance().await.err().map(Err) }
    }
}

/// With the owner's models. Research also works with none, so that is no failure.
pub async fn with_models(scope: Scope, providers: &pagu_llm::Providers) -> Result<Scope> {
    match providers.models(scope.config()).await {
        Err(ModelError::Unavailable(why)) => {
            if scope.config().models.provider != Some(pagu_config::Provider::None) {
                tracing::warn!("{why}");
            }
            Ok(scope)
        }
        models => Ok(scope.with_models(models?)),
    }
}

pub fn new_id() -> String {
    format!("research {:08x}", fastrand::u32(..))
}

/// The projects of this workspace, newest first.
fn records(scope: &Scope) -> Result<Vec<Record<About>>> {
    let here = "kind = 'research' AND data ->> 'root' = ? ORDER BY number DESC LIMIT 200";
    Ok(scope.runtime().tasks.select(here, [scope.files().root().to_string_lossy()])?)
}

fn report_of(project: &Project) -> &str {
    project.written.as_ref().map_or("", |(path, _)| path)
}
