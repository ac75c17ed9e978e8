//! Shadowclaw's tools for jobs, webhooks and skills, which only the owner may call.

use anyhow::{Context, Result, ensure};
use pagu_channels::{Connections, NewWebhook};
use pagu_crab::{Action, Author, Crab, Job, NewJob, Step, Workflow};
use serde::Deserialize;
use serde_json::Value;

pub const TOOLS: &str = "cron_add, cron_list, cron_remove, webhook_add, skill_add, skill_run, list_skills";

#[derive(Deserialize)]
struct Cron {
    schedule: String,
    tool: String,
    #[serde(default)]
    args: Value,
}

#[derive(Deserialize)]
struct Hook {
    url: String,
    event: String,
}

/// What a call does, at once or as a job.
pub fn action(tool: &str, args: Value) -> Action {
    match (tool, args.as_str().map(|words| words.split_once(' ').unwrap_or((words, "")))) {
        ("skill_run", Some((name, args))) => Action::Workflow { name: name.into(), args: args.into() },
        _ => Action::Tool(Step { tool: tool.into(), args }),
    }
}

/// `None` for a tool that is none of these.
pub async fn call(crab: &Crab, tool: &str, args: &str) -> Result<Option<String>> {
    let takes = |example: &str| format!("{tool} takes JSON such as {example}");
    let line = |job: &Job| format!("{}: {}, {}", job.id, crab.jobs().words(job), job.action);
    Ok(Some(match tool {
        "cron_add" => {
            let example = r#"{"schedule": "@every 30m", "tool": "math", "args": "1+1"}"#;
            let Cron { schedule, tool, args } = serde_json::from_str(args).with_context(|| takes(example))?;
            let (schedule, action) = (schedule.replace("@heartbeat", "@every 2m"), action(&tool, args));
            crab.actions().check(&action, Author::Owner).await?;
            format!("Added {}", line(&crab.jobs().add(NewJob { tell: true, ..NewJob::new(schedule, action) })?))
        }
        "cron_list" => Some(crab.jobs().list()?.iter().map(line).collect::<Vec<_>>().join("\n"))
            .filter(|lines| !lines.is_empty())
            .unwrap_or("There are no jobs.".into()),
        "cron_remove" => {
            let mut jobs = crab.jobs().list()?;
            // `job-1` is part of `job-10` too.
            let is_id = jobs.iter().any(|job| job.id == args);
            jobs.retain(
                |job| if is_id { job.id == args } else { format!("{} {}", job.schedule, line(job)).contains(args) },
            );
            ensure!(!args.is_empty() && !jobs.is_empty(), "name a job, or a part of what it does. /crons lists them");
            let removed = jobs.iter().map(|job| Ok(format!("Removed {}\n", line(&crab.jobs().remove(&job.id)?))));
            removed.collect::<Result<_>>()?
        }
        "webhook_add" => {
            ensure!(
                cfg!(feature = "server"),
                "this build of pagu posts no webhooks. Build it with `--features server`"
            );
            let example = r#"{"url": "https://example.com/hook", "event": "http_get"}"#;
            add_webhook(crab, serde_json::from_str(args).with_context(|| takes(example))?)?
        }
        "skill_add" => {
            let workflow = Workflow { author: Author::Owner, ..Workflow::parse(args.as_bytes())? };
            crab.workflows().check(&workflow).await?;
            crab.workflows().save(&workflow)?;
            format!("Saved. /run {} runs it.", workflow.name)
        }
        _ => return Ok(None),
    }))
}

fn add_webhook(crab: &Crab, Hook { url, event }: Hook) -> Result<String> {
    let tool = Step::own_name(event.trim_start_matches("tool:").trim_start_matches("cron:"));
    let direct = (!event.starts_with("cron:")).then(|| format!("tool:{tool}"));
    let events = [format!("job:{tool}")].into_iter().chain(direct).collect();
    let connections = Connections::open(crab.clone())?;
    let taken = connections.webhooks()?;
    let name =
        (1..).map(|number| format!("hook-{number}")).find(|name| taken.iter().all(|hook| hook["name"] != **name));
    let new = NewWebhook { name: name.unwrap_or_default(), url: Some(url), events, ..NewWebhook::default() };
    let added = connections.add_webhook(new)?;
    let [name, secret] = ["name", "secret"].map(|field| added[field].as_str().unwrap_or_default());
    Ok(format!("{name} posts {}. Its secret, shown only now: {secret}", added["events"]))
}
