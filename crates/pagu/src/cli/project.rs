//! `pagu project`: a crab's projects and its library of reports.

use std::process::ExitCode;

use anyhow::{Context, Result};
use pagu_config::Config;
use pagu_crab::{Crab, HomeLock, Project, Revision, Steer};
use pagu_protocol::text::one_line;
use pagu_runtime::Fetching;
use serde_json::json;

use super::{
    rhythm::{Common, local, owner_only, table},
    verify,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Which {
    /// Its id, such as P3, or its report
    project: String,
    text: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// All projects, the latest change first; with words, those whose reports speak of them
    List { words: Vec<String> },
    /// A project's card, and the history of its report
    Show { project: String },
    /// Give the crab a question to research
    Add {
        #[arg(required = true)]
        question: Vec<String>,
        /// And keep you up to date on it
        #[arg(long)]
        watch: bool,
    },
    /// Take a Markdown report in the box into the library, so that it is kept true
    Keep { report: String },
    /// Add to the report: on TEXT, or on what it leaves open
    Deeper(Which),
    /// Give a fact about your situation, which the report then takes into account
    Tell(Which),
    /// Follow a feed, a page or search words, which may start with `arxiv:`, `openalex:` or `pubmed:` [default: its subject]
    Watch(Which),
    /// Follow TEXT no more [default: all]
    Unwatch(Which),
    /// Ask for more like it
    More { project: String },
    /// End all work on it, and keep the crab off its subject. Its files stay
    Drop { project: String },
    /// Go on with one that was stopped or dropped
    Resume { project: String },
    /// Reread its sources and watches now [default: those of all projects]
    Recheck { project: Option<String> },
}

pub async fn run(Args { command, common }: Args, config: &Config) -> Result<ExitCode> {
    let crab = common.open(config)?;
    let (projects, command) = (crab.projects(), command.unwrap_or(Command::List { words: Vec::new() }));
    if !matches!(command, Command::List { .. } | Command::Show { .. }) {
        owner_only(config)?;
    }
    let steer = |Which { project, text }, steer| projects.steer(&project, steer, &text.join(" "));
    let (project, words) = match command {
        Command::List { words } => return list(&crab, &words.join(" "), &common),
        Command::Show { project } => return show(&crab, &project, &common),
        Command::Recheck { project } => return recheck(&crab, project, &common).await,
        Command::Add { question, watch } => match projects.add(&question.join(" "))? {
            project if watch => projects.steer(&project.id, Steer::Watch, "")?,
            project => (project.clone(), format!("{} is {}.", project.id, project.state.name())),
        },
        Command::Keep { report } => {
            let fetching = Some(Fetching { again: false, for_person: true });
            let (_, report, verdict) = verify::check(&report, fetching, &common, config).await?;
            let path = crab.in_box(&report.folder.root().join(&report.path));
            let project =
                projects.keep(&path.with_context(|| format!("put it in {}", crab.box_path().display()))?, true)?;
            (project.clone(), format!("{}: {}", project.id, verdict.summary()))
        }
        Command::Deeper(which) => steer(which, Steer::Deeper)?,
        Command::Tell(which) => steer(which, Steer::Tell)?,
        Command::Watch(which) => steer(which, Steer::Watch)?,
        Command::Unwatch(which) => steer(which, Steer::Unwatch)?,
        Command::More { project } => projects.steer(&project, Steer::More, "")?,
        Command::Drop { project } => projects.steer(&project, Steer::Drop, "")?,
        Command::Resume { project } => projects.steer(&project, Steer::Resume, "")?,
    };
    if !project.steps.is_empty() && !HomeLock::is_held(&config.home) {
        eprintln!("pagu is not running, so the work waits. `pagu` starts it.");
    }
    common.ended(json!(project), &words, true)
}

fn list(crab: &Crab, words: &str, common: &Common) -> Result<ExitCode> {
    if !words.is_empty() {
        let found = crab.projects().search(words)?;
        let entries = found.iter().take(10).map(|it| {
            let claims = it
                .matches
                .iter()
                .map(|claim| format!("  {}: {}\n", claim.status.name(), one_line(&claim.sentence, 300)));
            format!("{} {}\n{}", it.project.id, it.project.title, claims.collect::<String>())
        });
        return common.show(json!(found), &entries.collect::<String>(), "No project speaks of that.");
    }
    let all = crab.projects().list()?;
    let row = |it: &Project| {
        let checked = it.report.as_ref().map(|_| format!("{} of {}", it.verified, it.claims)).unwrap_or_default();
        [it.id.clone(), it.state.name(), local(Some(it.updated)), checked, one_line(&it.title, 70)]
    };
    let text = if all.is_empty() {
        String::new()
    } else {
        table(["ID", "STATE", "CHANGED", "VERIFIED", "TITLE"], all.iter().map(row))
    };
    common.show(json!(all), &text, "There is no project yet. `pagu project add QUESTION` begins one.")
}

fn show(crab: &Crab, id: &str, common: &Common) -> Result<ExitCode> {
    let (project, history) = (crab.projects().get(id)?, crab.projects().history(id)?);
    let entry = |revision: &Revision| {
        let changes = revision.changes.iter().flat_map(|it| {
            let rows =
                [("was", &it.old), ("now", &it.new), ("source", &it.url), ("  said", &it.was), ("  says", &it.now)];
            rows.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("\n  {name:7} {text}"))
        });
        format!("\n\n{}  {}{}", local(Some(revision.at)), revision.summary, changes.collect::<String>())
    };
    let sources = crab.projects().sources(id)?;
    let unread = sources.iter().filter_map(|it| Some(format!("\nNot reread: {} ({})", it.url, it.problem.as_ref()?)));
    let text = project.described() + &unread.chain(history.iter().map(entry)).collect::<String>();
    let mut shown = json!(project);
    (shown["history"], shown["sources"]) = (json!(history), json!(sources));
    common.ended(shown, &text, true)
}

/// A running pagu does the reading. Otherwise this process does, and the revising waits.
async fn recheck(crab: &Crab, id: Option<String>, common: &Common) -> Result<ExitCode> {
    let projects = crab.projects();
    projects.make_due(id.map(|id| projects.get(&id)).transpose()?.as_ref())?;
    if HomeLock::is_held(&crab.config().home) {
        return common.ended(
            json!({"done": false}),
            "The crab rereads them now, and tells you what has changed.",
            true,
        );
    }
    while projects.read_due().await? {}
    let outdated = projects.list()?.into_iter().filter(|it| it.state == pagu_crab::ProjectState::Outdated);
    let outdated: Vec<_> = outdated.map(|it| it.id).collect();
    let text = match outdated.is_empty() {
        true => "No cited passage was found to have changed.".into(),
        false => format!("To be revised when pagu next runs: {}", outdated.join(", ")),
    };
    common.ended(json!({"done": true, "outdated": outdated}), &text, true)
}
