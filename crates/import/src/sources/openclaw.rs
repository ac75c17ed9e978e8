//! An OpenClaw agent becomes a crab that acts when it is asked or scheduled.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use pagu_crab::{Action, MOST_ORDERS_BYTES, NewJob};
use pagu_memory::{Document, Memory, Source};
use serde_json::Value;

use super::Setting;
use crate::{
    Result,
    collected::{Collected, Item},
    damaged,
    reading::{self, labelled, list, name_of, scalar, without_comments},
};

const CONFIG: &str = "openclaw.json";
const OLD_JOBS: &str = "cron/jobs.json";
const DATABASE: &str = "state/openclaw.sqlite";
const MAIN: &str = "main";
/// These become orders and memories. The originals are kept beside the box, where the crab does not find them twice.
const READ: [&str; 8] =
    ["IDENTITY.md", "SOUL.md", "AGENTS.md", "USER.md", "MEMORY.md", "BOOT.md", "BOOTSTRAP.md", "memory"];

pub(super) fn read(path: &Path, setting: &Setting) -> Result<Option<Collected>> {
    let is_workspace = |folder: &Path| ["SOUL.md", "IDENTITY.md"].iter().any(|name| folder.join(name).is_file());
    let is_home = |folder: &Path| {
        [CONFIG, OLD_JOBS, DATABASE].iter().any(|name| folder.join(name).is_file())
            || is_workspace(&folder.join("workspace"))
    };
    let home = match path {
        home if is_home(home) => Some(home),
        workspace if is_workspace(workspace) => workspace.parent().filter(|home| is_home(home)),
        _ => return Ok(None),
    };
    let config = home.map_or(Ok(Value::Null), |home| reading::json(&home.join(CONFIG)))?;
    let defaults = &config["agents"]["defaults"];
    let workspace = if home == Some(path) { workspace_of(path, defaults, setting) } else { path.into() };
    let mut collected = Collected::at("openclaw", &workspace);
    let text = |name: &str| reading::text(&workspace.join(name)).map(Option::unwrap_or_default);
    let identity = text("IDENTITY.md")?;
    // A name that was never filled in is a hint in brackets.
    collected.assistant(labelled(&identity, "Name").filter(|name| !name.starts_with(['_', '('])), "OpenClaw");

    let preferences = memories(&workspace, setting, &mut collected)?;
    let preferences = if preferences.is_empty() { preferences } else { format!("# About your owner\n\n{preferences}") };
    let orders = [identity.clone(), preferences, text("SOUL.md")?, text("AGENTS.md")?];
    let orders = orders.map(|text| without_comments(Document::parse(&text).body).trim().to_owned());
    let orders = orders.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
    if orders.len() > MOST_ORDERS_BYTES {
        collected.notes.push(format!(
            "The crab reads the first {MOST_ORDERS_BYTES} bytes of its OPERATOR.md, which has {}. Shorten it",
            orders.len()
        ));
    }
    if !orders.is_empty() {
        collected.write("OPERATOR.md", orders + "\n");
    }
    let agent = name_of(&workspace).strip_prefix("workspace-").unwrap_or(MAIN);
    let jobs = home.map_or(Ok(Vec::new()), |home| jobs(home, agent, setting, &mut collected))?;
    let (beats, jobs): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| job["payload"]["kind"] == "heartbeat");
    jobs.iter().for_each(|it| job(it, &mut collected));
    heartbeat(beats.first(), text("HEARTBEAT.md")?, defaults, &mut collected);

    READ.iter().try_for_each(|name| collected.copy(&workspace.join(name), Path::new("imported").join(name)))?;
    skills(home.into_iter().chain([&*workspace]), &mut collected)?;
    collected.copy_rest(&workspace, "box", |name| {
        READ.contains(&name) || ["skills", "HEARTBEAT.md"].contains(&name) || name.starts_with('.')
    })?;
    for (name, _) in config["channels"].as_object().into_iter().flatten() {
        collected.skip(format!("the channel {name}"), "tokens are not imported. See `pagu channel`");
    }
    collected.notes.push("Models, keys, chat transcripts and the workspace's hidden files were left".into());
    Ok(Some(collected))
}

fn workspace_of(home: &Path, defaults: &Value, setting: &Setting) -> PathBuf {
    let named =
        scalar(&defaults["workspace"]).map(|path| home.join(reading::expanded(&path, setting.path("HOME").as_deref())));
    let mut places =
        [named, Some(home.join("workspace")), setting.path("OPENCLAW_WORKSPACE_DIR")].into_iter().flatten();
    places.find_map(|place| place.canonicalize().ok()).unwrap_or(home.join("workspace"))
}

/// Each list item and paragraph is one memory. Returns the preferences that still hold, as a list.
fn memories(workspace: &Path, setting: &Setting, collected: &mut Collected) -> Result<String> {
    let mut files = vec![workspace.join("USER.md"), workspace.join("MEMORY.md")];
    files
        .extend(reading::entries(&workspace.join("memory"))?.into_iter().filter(|file| name_of(file).ends_with(".md")));
    let mut preferences = String::new();
    for file in files {
        let Some(text) = reading::text(&file)? else { continue };
        let path = file.strip_prefix(workspace).unwrap_or(&file).to_string_lossy();
        let day = name_of(&file).get(..10).and_then(|day| setting.time(day));
        let written = day.or(reading::modified(&file)).unwrap_or(setting.clock.now());
        for Entry { heading, comment, text } in entries(Document::parse(&text).body) {
            let label = |name: &str| comment.split('|').find_map(|part| labelled(part, name));
            let (is_owners, is_outdated) = (path == "USER.md", label("status") == Some("superseded"));
            if is_owners && !is_outdated {
                preferences += &format!("- {text}\n");
            }
            let memory = Memory {
                content: text.clone(),
                kind: if is_owners { "preference" } else { "note" }.into(),
                source: Source::Host("openclaw".into()),
                timestamp: label("observed").and_then(|day| setting.time(day)).unwrap_or(written),
                archived_at: is_outdated.then(|| setting.clock.now()),
                path: Some(path.to_string()),
                title: Some(heading).filter(|heading| !heading.is_empty()),
                ..Memory::default()
            };
            collected.remember(&["memory", &path, &text], memory);
        }
    }
    Ok(preferences)
}

#[derive(Default)]
struct Entry {
    heading: String,
    /// The comment just before it.
    comment: String,
    text: String,
}

fn entries(markdown: &str) -> Vec<Entry> {
    let (mut entries, mut heading, mut comment) = (Vec::<Entry>::new(), "", String::new());
    let (mut is_open, mut in_fence, mut in_comment) = (false, false, false);
    for mut line in markdown.lines() {
        if !in_fence && (in_comment || line.trim_start().starts_with("<!--")) {
            let (inside, rest) = line.split_once("-->").unwrap_or((line, ""));
            (comment, in_comment, is_open) = (inside.replace("<!--", ""), !line.contains("-->"), false);
            line = rest.trim_start();
        }
        let item = ["- ", "* ", "+ "].iter().find_map(|mark| line.strip_prefix(mark)).filter(|_| !in_fence);
        let is_heading = !in_fence && line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        in_fence ^= line.trim_start().starts_with("```");
        match entries.last_mut() {
            _ if is_heading => (heading, is_open) = (line.trim_start_matches('#').trim(), false),
            _ if line.trim().is_empty() && !in_fence => is_open = false,
            Some(entry) if is_open && item.is_none() => entry.text.extend(["\n", line]),
            _ => {
                let text = item.unwrap_or(line).trim().into();
                entries.push(Entry { heading: heading.into(), comment: std::mem::take(&mut comment), text });
                is_open = true;
            }
        }
    }
    entries.retain(|entry| entry.text.contains(char::is_alphanumeric));
    entries
}

/// From the database and from the older file. A job's checklist is put into it as `scratch`.
fn jobs(home: &Path, agent: &str, setting: &Setting, collected: &mut Collected) -> Result<Vec<Value>> {
    let (file, mut jobs) = (home.join(DATABASE), Vec::new());
    if file.is_file() {
        let db = reading::database(&file, setting.bench)?;
        let table = |name: &str| match db.table_exists(None, name) {
            Ok(true) => reading::rows(&db, &format!("SELECT * FROM {name}")).map_err(|why| damaged(&file, why)),
            absent => absent.map(|_| Vec::new()).map_err(|why| damaged(&file, why)),
        };
        let scratch = table("cron_job_scratch")?;
        for (number, row) in (1..).zip(table("cron_jobs")?) {
            let Ok(mut job @ Value::Object(_)) = serde_json::from_str(row["job_json"].as_str().unwrap_or_default())
            else {
                collected.skip(format!("{DATABASE}, job {number}"), "it is torn, or not JSON");
                continue;
            };
            let own = scratch.iter().find(|scratch| scratch["job_id"] == job["id"]);
            job["scratch"] = own.map(|own| own["content"].clone()).unwrap_or_default();
            jobs.push(job);
        }
    }
    let old = reading::json(&home.join(OLD_JOBS))?;
    for job in list(old.get("jobs").unwrap_or(&old)) {
        if job["id"].is_null() || jobs.iter().all(|known| known["id"] != job["id"]) {
            jobs.push(job.clone());
        }
    }
    jobs.retain(|job| {
        let theirs = job["agentId"].as_str().unwrap_or(MAIN);
        let workspace = home.join(format!("workspace-{theirs}"));
        let owner = if workspace.is_dir() { theirs } else { MAIN };
        if owner != agent && agent == MAIN {
            collected.skip(
                format!("the job {}", title(job)),
                format!("it is another agent's. Import {}", workspace.display()),
            );
        }
        owner == agent
    });
    Ok(jobs)
}

fn title(job: &Value) -> String {
    scalar(&job["name"]).or(scalar(&job["id"])).unwrap_or_default()
}

fn job(theirs: &Value, collected: &mut Collected) {
    let (payload, title) = (&theirs["payload"], title(theirs));
    let text = scalar(&payload["message"]).or(scalar(&payload["text"])).ok_or("it has no message for the agent");
    match text.and_then(|text| Ok(NewJob::new(schedule(&theirs["schedule"])?, Action::Prompt { text }))) {
        Ok(job) => {
            let job =
                NewJob { id: Some(collected.name("job", &title)), zone: scalar(&theirs["schedule"]["tz"]), ..job };
            let id = scalar(&theirs["id"]).unwrap_or(title);
            collected.add(&["job", &id], Item::Job { job, was_on: theirs["enabled"] != false });
        }
        Err(why) => collected.skip(format!("the job {title}"), why),
    }
}

fn schedule(theirs: &Value) -> Result<String, &'static str> {
    let schedule = match theirs["kind"].as_str() {
        Some("cron") => match scalar(&theirs["expr"]).unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..] {
            [second, ref rest @ ..] if rest.len() == 5 && second.parse::<u8>().is_ok() => Some(rest.join(" ")),
            [_, ref rest @ ..] if rest.len() == 5 => {
                return Err("it runs several times a minute. Use `@every` for that");
            }
            ref fields => Some(fields.join(" ")),
        },
        Some("every") => every(theirs).map(|span| format!("@every {span}")),
        Some("at") => scalar(&theirs["at"])
            .or_else(|| Some(Timestamp::from_millisecond(theirs["atMs"].as_i64()?).ok()?.to_string())),
        _ => return Err("pagu's jobs run by the clock. A monitor can follow a command: see `pagu monitor`"),
    };
    schedule.ok_or("its schedule has no time")
}

fn every(schedule: &Value) -> Option<String> {
    let seconds = schedule["everyMs"].as_u64()?.div_ceil(1_000);
    Some(if seconds.is_multiple_of(60) { format!("{}m", seconds / 60) } else { format!("{seconds}s") })
}

fn heartbeat(job: Option<&Value>, file: String, defaults: &Value, collected: &mut Collected) {
    let (settings, job) = (&defaults["heartbeat"], job.unwrap_or(&Value::Null));
    let checklist = scalar(&job["scratch"]).map_or(file, |text| text + "\n");
    if checklist.trim().is_empty() {
        return;
    }
    collected.write("HEARTBEAT.md", checklist);
    let hours = &settings["activeHours"];
    let zone = scalar(&hours["timezone"]).filter(|zone| zone != "user").or(scalar(&defaults["userTimezone"]));
    let zone = zone.filter(|zone| zone != "local").unwrap_or_default();
    let hours = scalar(&hours["start"]).zip(scalar(&hours["end"])).map(|(start, end)| format!("{start}-{end} {zone}"));
    collected
        .settings
        .extend([("heartbeat", "off".into()), ("active_hours", hours.as_deref().unwrap_or("off").trim().into())]);
    let every = every(&job["schedule"]).or(scalar(&settings["every"])).unwrap_or("30m".into());
    if job["enabled"] != false && every.contains(|digit| ('1'..='9').contains(&digit)) {
        collected.hold_setting("heartbeat", &every);
    }
}

/// Of two skills with one name, the one in the later folder is the one that OpenClaw used.
fn skills<'a>(folders: impl Iterator<Item = &'a Path>, collected: &mut Collected) -> Result<()> {
    let mut skills = std::collections::BTreeMap::new();
    for folder in folders {
        skills.extend(
            reading::entries(&folder.join("skills"))?.into_iter().map(|skill| (name_of(&skill).to_owned(), skill)),
        );
    }
    skills.retain(|name, _| !name.starts_with('.'));
    skills.iter().try_for_each(|(name, skill)| collected.copy(skill, Path::new("skills").join(name)))
}
