//! Shadowclaw's state becomes a crab that acts when it is asked or scheduled.

mod records;
mod steps;

use std::path::{Component, Path};

use jiff::{SignedDuration, Timestamp};
use pagu_crab::{Action, NewJob, Step, Workflow};
use pagu_memory::{Memory, Source};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use self::{
    records::{Kind, Record},
    steps::{Call, Skill, steps, tool_name},
};
use super::Setting;
use crate::{
    Result, Webhook,
    collected::{Collected, Item},
    damaged,
    reading::{self, name_of},
};

const STATE: &str = "shadowclaw.bin";
const DATA: &str = "shadowclaw_data";
const SOUL: &str = "shadowsoul.md";

#[derive(Deserialize)]
struct Job {
    schedule: String,
    #[serde(flatten)]
    call: Call,
}

#[derive(Deserialize)]
struct Hook {
    url: String,
    event: String,
}

pub(super) fn read(path: &Path, setting: &Setting) -> Result<Option<Collected>> {
    let near = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let folder = near.parent().filter(|_| name_of(near) == DATA).unwrap_or(near);
    let usual = [folder.join(STATE), folder.join(DATA).join(SOUL), folder.join(SOUL)];
    // With `-f`, a state file can have any name. The soul file is only read when there is no state to read.
    let (files, mark) = match name_of(path) {
        name if path.is_dir() || [STATE, SOUL].contains(&name) => (usual.to_vec(), folder),
        _ if records::is_shadowclaws(path) => (vec![path.into()], path),
        _ => return Ok(None),
    };
    let (mut collected, mut unread) = (Collected::at("shadowclaw", mark), None);
    for file in files {
        let Some(bytes) = reading::bytes(&file)? else { continue };
        let Some(records) = records::read(&bytes, name_of(&file), &mut collected) else {
            collected.skip(name_of(&file), "nothing in it can be read, so the soul file stands in");
            unread.get_or_insert(file);
            continue;
        };
        collected.assistant(None, "Shadowclaw");
        turns(&records, reading::modified(&file).unwrap_or(setting.clock.now()), &mut collected);
        core(&records, &mut collected);
        tools(&records, folder, &mut collected)?;
        return Ok(Some(collected));
    }
    unread.map_or(Ok(None), |file| Err(damaged(&file, "it is not as Shadowclaw 3.2 or 3.3 writes it")))
}

/// Turns have no times, so they lead up to the last save, a millisecond apart.
fn turns(records: &[Record], saved: Timestamp, collected: &mut Collected) {
    for (Record { kind, text }, from_end) in records.iter().zip((0..records.len() as i64).rev()) {
        let (author, source, kind) = match kind {
            Kind::User => ("user", Source::Owner, "message"),
            Kind::Assistant => ("assistant", Source::Thought, "thought"),
            _ => continue,
        };
        let timestamp = saved.checked_sub(SignedDuration::from_millis(from_end)).unwrap_or(saved);
        let (content, kind, session) = (text.trim().to_owned(), kind.into(), Some("shadowclaw".into()));
        if !content.is_empty() {
            let memory =
                Memory { content, kind, source, timestamp, session, author: Some(author.into()), ..Memory::default() };
            collected.remember(&["turn", author, text.trim()], memory);
        }
    }
    if records.iter().any(|record| record.kind == Kind::Tool) {
        collected.notes.push("The conversation's tool calls and their results were left".into());
    }
}

fn parsed<T: DeserializeOwned>(records: &[Record], kind: Kind, what: &str, collected: &mut Collected) -> Vec<T> {
    let texts = records.iter().filter(|record| record.kind == kind).map(|record| &record.text);
    let parse = |text: &String| {
        serde_json::from_str(text).inspect_err(|why| collected.skip(format!("{what} {text}"), why)).ok()
    };
    texts.filter_map(parse).collect()
}

/// Of a key that occurs twice, the later value is the newer.
fn core(records: &[Record], collected: &mut Collected) {
    let all: Map<_, _> =
        parsed::<Map<String, Value>>(records, Kind::Core, "the core memory", collected).into_iter().flatten().collect();
    for (key, value) in all.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
        let value = steps::as_text(&value);
        collected.add(&["core", &key, &value], Item::Core { key: key.clone(), value: value.clone() });
    }
}

fn tools(records: &[Record], folder: &Path, collected: &mut Collected) -> Result<()> {
    let mut skills: Vec<Skill> = Vec::new();
    for skill in parsed::<Skill>(records, Kind::Skill, "the skill", collected) {
        if let Some(older) = skills.iter().position(|older| older.name == skill.name) {
            collected.skip(format!("an older skill {}", skills.remove(older).name), "a newer one has its name");
        }
        skills.push(skill);
    }
    let (mut workflows, mut all_steps) = (Vec::new(), Vec::new());
    for skill in &skills {
        match steps(&skill.steps, true, &skills) {
            Ok(steps) => {
                let name = collected.name("workflow", &skill.name);
                workflows.push((skill.name.as_str(), name.clone()));
                all_steps.extend(steps.clone());
                let (description, interpreter) = (skill.desc.clone(), skill.interpreter_command.clone());
                let workflow = Workflow { name, description, steps, interpreter, ..Workflow::default() };
                collected.add(
                    &["skill", &skill.name, &serde_json::json!(workflow.steps).to_string()],
                    Item::Workflow(workflow),
                );
            }
            Err(why) => collected.skip(format!("the skill {}", skill.name), why),
        }
    }
    let mut jobs = Vec::new();
    for Job { schedule, call } in parsed(records, Kind::Job, "the job", collected) {
        if call.tool == "heartbeat" {
            continue;
        }
        let (args, what) = (call.args(), format!("the job {} at {schedule}", call.tool));
        let (skill, rest) = args.split_once(' ').unwrap_or((&args, ""));
        let workflow = workflows.iter().find(|(theirs, _)| call.tool == "skill_run" && *theirs == skill);
        let id = collected.name("job", workflow.map_or(&call.tool, |(_, name)| name));
        let action = match (workflow, steps(std::slice::from_ref(&call), false, &skills)) {
            (Some((_, name)), _) => Action::Workflow { name: name.clone(), args: rest.into() },
            (None, Ok(mut steps)) if steps.len() == 1 => {
                all_steps.extend(steps.clone());
                Action::Tool(steps.remove(0))
            }
            (None, Ok(steps)) => {
                let name = collected.name("workflow", &id);
                collected.add(
                    &["steps", &args],
                    Item::Workflow(Workflow { name: name.clone(), steps, ..Workflow::default() }),
                );
                Action::Workflow { name, args: String::new() }
            }
            (None, Err(why)) => {
                collected.skip(what, why);
                continue;
            }
        };
        let job = NewJob { id: Some(id.clone()), ..NewJob::new(schedule.replace("@heartbeat", "@every 2m"), action) };
        collected.add(&["job", &schedule, &call.tool, &args], Item::Job { job, was_on: true });
        jobs.push((call.tool, id));
    }
    for hook in parsed(records, Kind::Webhook, "the webhook", collected) {
        webhook(hook, &jobs, collected);
    }
    bring_files(&all_steps, folder, collected)
}

/// `jobs` has each job's tool and id.
fn webhook(Hook { url, event }: Hook, jobs: &[(String, String)], collected: &mut Collected) {
    let events = match (event.strip_prefix("cron:"), tool_name(event.trim_start_matches("tool:"))) {
        (Some(tool), _) => jobs.iter().filter(|(runs, _)| runs == tool).map(|(_, id)| format!("job:{id}")).collect(),
        (None, tool) => Vec::from_iter(tool.map(|tool| format!("tool:{tool}"))),
    };
    if events.is_empty() {
        return collected
            .skip(format!("the webhook to {url}"), format!("no tool or job here causes its event `{event}`"));
    }
    let note = "Webhooks post pagu's own body, {type, timestamp, crab, data}, so check what receives them".to_owned();
    if !collected.notes.contains(&note) {
        collected.notes.push(note);
    }
    let webhook = Webhook { name: collected.name("webhook", &event), url: url.clone(), events };
    collected.add(&["webhook", &url, &event], Item::Webhook(webhook));
}

/// The steps now run in the crab's box, so what they read by name comes along.
fn bring_files(steps: &[Step], folder: &Path, collected: &mut Collected) -> Result<()> {
    let paths_of = |tools: &'static [&str]| {
        steps
            .iter()
            .filter(move |step| tools.contains(&step.tool.as_str()))
            .filter_map(|step| step.args["path"].as_str())
    };
    let read: std::collections::BTreeSet<_> =
        paths_of(&["read_file", "ls"]).filter(|path| !path.contains('{')).collect();
    for written in read {
        let parts = || Path::new(written).components().filter(|part| *part != Component::CurDir);
        let path: std::path::PathBuf = parts().collect();
        let (from, to) = (folder.join(&path), Path::new("box").join(&path));
        let is_inside = parts().all(|part| matches!(part, Component::Normal(_)))
            && from.canonicalize().ok().is_none_or(|real| real.starts_with(folder));
        if !is_inside {
            collected.notes.push(format!(
                "A job or skill reads {written}, outside the crab's box. Allow that with `sandbox_read`"
            ));
        } else if !from.exists() && paths_of(&["write_file"]).all(|made| made != written) {
            collected
                .notes
                .push(format!("A job or skill reads {written}, which is not in the source. Put it in the crab's box"));
        } else if parts().next().is_some() && collected.files.iter().all(|file| file.to != to) {
            collected.copy(&from, to)?;
        }
    }
    Ok(())
}
