//! A claude-code-hermit project gets a crab that works in it.

use std::{collections::HashMap, path::Path};

use jiff::{Timestamp, civil, tz::TimeZone};
use pagu_crab::{
    Action, Change, Closing, NewJob, NewMonitor, Proposal, ProposalState, Session, SessionStatus, Step, time_zone,
};
use pagu_llm::Reported;
use pagu_memory::{Memory, parse_time};
use pagu_protocol::{Usage, text::clip};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Setting;
use crate::{
    Result,
    collected::{Collected, Item},
    held::Held,
    reading::{self, labelled, list, name_of, scalar, without_comments},
};

const STATE: &str = ".claude-code-hermit";
const PLUGIN: &str = "claude-code-hermit:";
const LESSON_IMPORTANCE: u8 = 7;
const MOST_TASK_CHARS: usize = 8_000;

#[derive(Deserialize)]
struct Cost {
    timestamp: Timestamp,
    session_id: Option<String>,
    source: Option<String>,
    model: Option<String>,
    input_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    output_tokens: Option<u64>,
    estimated_cost_usd: Option<f64>,
}

pub(super) fn read(path: &Path, setting: &Setting) -> Result<Option<Collected>> {
    let project = path.parent().filter(|_| name_of(path) == STATE).unwrap_or(path);
    let state = project.join(STATE);
    if !state.is_dir() {
        return Ok(None);
    }
    let config = reading::json(&state.join("config.json"))?;
    let mut collected = Collected::at("hermit", project);
    collected.assistant(config["agent_name"].as_str().or(Some(name_of(project))), "Hermit");
    collected.egg.iter_mut().for_each(|egg| egg.project = Some(project.into()));
    let zone = scalar(&config["timezone"])
        .and_then(|name| time_zone(&name).inspect_err(|why| collected.skip("its time zone", why)).ok());
    let zone_name = zone.as_ref().and_then(TimeZone::iana_name).map(String::from);
    let mut hermit =
        Hermit { collected, zone: zone.unwrap_or(setting.clock.zone()), zone_name, now: setting.clock.now() };
    hermit.settings(&config, state.join("HEARTBEAT.md").is_file());
    hermit.routines(&config);
    let spent = hermit.costs(&project.join(".claude/cost-log.jsonl"))?;
    hermit.sessions(&state.join("sessions"), &spent)?;
    hermit.proposals(&state.join("proposals"))?;

    let mut collected = hermit.collected;
    for name in ["OPERATOR.md", "HEARTBEAT.md", "knowledge-schema.md"] {
        collected.copy(&state.join(name), name)?;
    }
    for (theirs, ours) in
        [("raw", "raw"), ("compiled", "compiled"), ("proposals", "proposals"), ("sessions", "reports")]
    {
        collected.copy_rest(&state.join(theirs), Path::new("box").join(ours), |name| {
            [".status.json", "snapshots"].contains(&name)
        })?;
    }
    if state.join("state/channel-log.sqlite").exists() {
        collected.skip("its chat history", "pagu does not read state/channel-log.sqlite");
    }
    Ok(Some(collected))
}

struct Hermit {
    collected: Collected,
    zone: TimeZone,
    zone_name: Option<String>,
    now: Timestamp,
}

impl Hermit {
    fn settings(&mut self, config: &Value, has_checklist: bool) {
        let (collected, heartbeat) = (&mut self.collected, &config["heartbeat"]);
        let hour = |edge: &str, usual: &str| scalar(&heartbeat["active_hours"][edge]).unwrap_or(usual.into());
        let hours =
            format!("{}-{} {}", hour("start", "08:00"), hour("end", "23:00"), self.zone_name.as_deref().unwrap_or(""));
        let settings = [
            ("heartbeat", Some("off".into())),
            ("active_hours", Some(hours.trim().into())),
            ("heartbeat_cooldown", scalar(&heartbeat["clean_recheck_cooldown"])),
            ("crab_usd_per_day", scalar(&config["budget"]["daily_usd"])),
            ("keep_raw", scalar(&config["knowledge"]["raw_retention_days"]).map(|days| days + "d")),
            ("language", scalar(&config["language"])),
            ("escalation", scalar(&config["escalation"])),
            ("compiled_bytes", scalar(&config["knowledge"]["compiled_budget_chars"])),
        ];
        collected.settings.extend(settings.into_iter().filter_map(|(key, value)| Some((key, value?))));
        if has_checklist && heartbeat["enabled"] != false {
            collected.hold_setting("heartbeat", &scalar(&heartbeat["every"]).unwrap_or("30m".into()));
        }
        for key in ["boot_skill", "shutdown_skill"] {
            if let Some(skill) = scalar(&config[key]) {
                collected.hold_setting(key, skill.trim_start_matches('/'));
            }
        }
        let carrying = "To have Claude Code do its work with no other model, run `pagu hermit hatch` in its project";
        collected.notes.push(carrying.into());
        if !config["budget"]["daily_usd"].is_null() {
            collected
                .notes
                .push("Its daily budget is the crab's own cap. The home's `usd_per_day` holds as well".into());
        }
        for (theirs, ours) in [("weekly_usd", "usd_per_week"), ("monthly_usd", "usd_per_month")] {
            if let Some(usd) = scalar(&config["budget"][theirs]) {
                collected.skip(
                    format!("its {theirs}"),
                    format!("pagu has that only for the whole home: set `{ours}` to {usd}"),
                );
            }
        }
        for (name, _) in config["channels"].as_object().into_iter().flatten().filter(|(_, channel)| channel.is_object())
        {
            collected.skip(format!("the channel {name}"), "tokens are not imported. See `pagu channel`");
        }
        for check in list(&config["scheduled_checks"]) {
            let id = scalar(&check["id"]).unwrap_or_default();
            collected.skip(format!("the scheduled check {id}"), "give it a time of its own with `pagu cron add`");
        }
        for monitor in list(&config["monitors"]) {
            let text = |key: &str| scalar(&monitor[key]).unwrap_or_default();
            if monitor["enabled"] == false {
                collected.skip(format!("the monitor {}", text("id")), "it was off");
                continue;
            }
            let name = collected.name("monitor", &text("id"));
            let monitor = NewMonitor { name, command: text("command"), prompt: text("description"), every: None };
            collected.add(&["monitor", &text("id")], Item::Held(Held::Monitor(monitor)));
        }
    }

    fn routines(&mut self, config: &Value) {
        for routine in list(&config["routines"]) {
            let text = |key: &str| scalar(&routine[key]).unwrap_or_default();
            match action(&text("skill")) {
                Ok(action) => {
                    let (id, zone) = (Some(self.collected.name("job", &text("id"))), self.zone_name.clone());
                    let tell = matches!(&action, Action::Tool(step) if step.tool == "brief");
                    // The skill still keeps its notes where the hermit did.
                    let own = |key: &str| scalar(&routine[key]).filter(|_| matches!(action, Action::Claude { .. }));
                    let (model, expect) = (own("model"), own("expect_artifact").map(|file| format!("{STATE}/{file}")));
                    let job = NewJob { id, zone, tell, model, expect, ..NewJob::new(text("schedule"), action) };
                    self.collected.add(&["job", &text("id")], Item::Job { job, was_on: routine["enabled"] != false });
                }
                Err(why) => self.collected.skip(format!("the routine {}", text("id")), why),
            }
        }
    }

    /// Returns what each session cost.
    fn costs(&mut self, log: &Path) -> Result<HashMap<String, Usage>> {
        let mut sessions = HashMap::<_, Usage>::new();
        for cost in self.collected.json_lines::<Cost>(log)? {
            let [fresh, cache_write_tokens, cache_read_tokens, output_tokens] =
                [cost.input_tokens, cost.cache_write_tokens, cost.cache_read_tokens, cost.output_tokens]
                    .map(Option::unwrap_or_default);
            let input_tokens = fresh.saturating_add(cache_write_tokens).saturating_add(cache_read_tokens);
            let (usd, estimated) = (cost.estimated_cost_usd, false);
            let usage = Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, usd, estimated };
            let (session, model) = (cost.session_id.unwrap_or_default(), cost.model.unwrap_or("unknown".into()));
            let key = self.collected.key(&[
                "cost",
                &cost.timestamp.to_string(),
                &session,
                &model,
                &usage.tokens().to_string(),
            ]);
            let source =
                cost.source.filter(|source| source != "other").map_or("hermit".into(), |it| format!("hermit:{it}"));
            self.collected.costs.push(Reported { key, at: cost.timestamp, crab: None, model, source, usage });
            *sessions.entry(session).or_default() += usage;
        }
        Ok(sessions)
    }

    fn sessions(&mut self, folder: &Path, spent: &HashMap<String, Usage>) -> Result<()> {
        let mut closed = Vec::new();
        for file in reading::entries(folder)? {
            let Some(id) = name_of(&file).strip_suffix("-REPORT.md") else { continue };
            let Some(text) = reading::text(&file)? else { continue };
            self.report(id, &Page::parse(&text), reading::modified(&file), spent.get(id));
            closed.push(number(id));
        }
        let shell = Page::parse(&reading::text(&folder.join("SHELL.md"))?.unwrap_or_default());
        let written = labelled(shell.section("Session Info"), "ID").map(number).filter(|number| *number > 0);
        let open = written.unwrap_or(closed.iter().max().map_or(1, |last| last.saturating_add(1)));
        if !shell.section("Task").is_empty() && !closed.contains(&open) {
            let id = format!("S-{open:03}");
            self.open_session(&id, &shell, spent.get(&id));
        }
        let next = without_comments(&reading::text(&folder.join("NEXT-TASK.md"))?.unwrap_or_default());
        if !next.trim().is_empty() {
            self.collected.add(&["task", &next], Item::Held(Held::Task(clip(next.trim(), MOST_TASK_CHARS).into())));
        }
        Ok(())
    }

    fn report(&mut self, id: &str, page: &Page, modified: Option<Timestamp>, spent: Option<&Usage>) {
        let closed = page.time("date", &self.zone).or(modified).unwrap_or(self.now);
        let took =
            page.field("duration").and_then(|text| text.parse::<jiff::SignedDuration>().ok()).unwrap_or_default();
        let status = match page.field("status") {
            Some("completed") => SessionStatus::Completed,
            Some("blocked") => SessionStatus::Blocked,
            _ => SessionStatus::Partial,
        };
        let lessons: Vec<String> = page.items("Lessons").map(Into::into).collect();
        for lesson in &lessons {
            let (content, kind, session) = (lesson.clone(), "lesson".into(), Some(id.into()));
            let memory = Memory {
                content,
                kind,
                session,
                importance: LESSON_IMPORTANCE,
                timestamp: closed,
                ..Memory::default()
            };
            self.collected.remember(&["lesson", id, lesson], memory);
        }
        let mut session = page.session(id, closed.checked_sub(took).unwrap_or(closed));
        session.task = page.field("task").unwrap_or(page.section("Overview")).into();
        let input_tokens = page.field("tokens").and_then(|tokens| tokens.parse().ok()).unwrap_or_default();
        let usd = page.field("cost_usd").and_then(|usd| usd.parse().ok());
        session.usage = if usd.is_some() {
            Usage { input_tokens, usd, ..Usage::default() }
        } else {
            spent.copied().unwrap_or_default()
        };
        session.progress = page.findings().into_iter().map(|line| (closed, line)).collect();
        session.closed_by = if page.field("closed_via") == Some("auto") { "auto" } else { "owner" }.into();
        (session.closing, session.closed) = (Some(Closing { status, lessons }), Some(closed));
        self.collected.add(&["report", id], Item::Session(session));
    }

    fn open_session(&mut self, id: &str, shell: &Page, spent: Option<&Usage>) {
        let started = labelled(shell.section("Session Info"), "Started").and_then(|text| parse_time(text, &self.zone));
        let mut session = shell.session(id, started.unwrap_or(self.now));
        (session.task, session.usage) = (shell.section("Task").into(), spent.copied().unwrap_or_default());
        let mut at = session.started;
        for line in shell.items("Progress Log") {
            let stamped = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
            let stamped = stamped.and_then(|(time, rest)| Some((time.parse::<civil::Time>().ok()?, rest.trim())));
            if let Some((time, _)) = stamped {
                // A line has only its time of day, so an earlier one is the next day's.
                let day = self.zone.to_datetime(at).date();
                let days = [Some(day), day.tomorrow().ok()].into_iter().flatten();
                at = days
                    .filter_map(|day| self.zone.to_timestamp(day.to_datetime(time)).ok())
                    .find(|next| *next >= at)
                    .unwrap_or(at);
            }
            session.progress.push((at, stamped.map_or(line, |(_, rest)| rest).into()));
        }
        session.progress.extend(shell.findings().into_iter().map(|line| (at, line)));
        self.collected.add(&["session", id], Item::Session(session));
    }

    fn proposals(&mut self, folder: &Path) -> Result<()> {
        for file in reading::entries(folder)? {
            let Some(stem) = name_of(&file).strip_suffix(".md").filter(|stem| stem.starts_with("PROP-")) else {
                continue;
            };
            let page = Page::parse(&reading::text(&file)?.unwrap_or_default());
            let (state, decided) = match page.field("status") {
                Some("proposed") => (ProposalState::Proposed, ""),
                Some("accepted" | "resolved") => (ProposalState::Accepted, "accepted_date"),
                Some("deferred") => (ProposalState::Deferred, "deferred_date"),
                Some("dismissed") => (ProposalState::Dismissed, "dismissed_date"),
                _ => {
                    self.collected
                        .skip(format!("the proposal {stem}"), "its status cannot be read. Its file is in the box");
                    continue;
                }
            };
            let title = page.field("title").unwrap_or(stem);
            let parts =
                ["Problem", "Proposed Solution", "Verification"].into_iter().map(|name| (name, page.section(name)));
            let text: String =
                parts.filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("\n\n{name}: {text}")).collect();
            let proposal = Proposal {
                id: format!("PROP-{:03}", number(stem)),
                title: title.into(),
                change: Change::Task { text: clip(&format!("{title}{text}"), MOST_TASK_CHARS).into() },
                evidence: page.items("Context").chain(page.items("References")).map(Into::into).collect(),
                state,
                created: page.time("created", &self.zone).unwrap_or(self.now),
                decided: (state != ProposalState::Proposed).then(|| page.time(decided, &self.zone).unwrap_or(self.now)),
                patterns: Vec::new(),
                sign: page.field("success_signal").filter(|_| page.field("status") != Some("resolved")).map(Into::into),
                verdict: None,
            };
            self.collected.add(&["proposal", stem], Item::Proposal(proposal));
        }
        Ok(())
    }
}

/// The plugin's own skills have equivalents that need no model. Any other skill is still Claude Code's to run.
fn action(skill: &str) -> Result<Action, &'static str> {
    let skill = skill.trim_start_matches('/');
    let tool = |tool: &str, args| Ok(Action::Tool(Step { tool: tool.into(), args }));
    let Some(own) = skill.strip_prefix(PLUGIN) else {
        return if skill.is_empty() {
            Err("it names no skill")
        } else {
            Ok(Action::Claude { text: format!("/{skill}") })
        };
    };
    match own.split(' ').next().unwrap_or_default() {
        "brief" => {
            tool("brief", ["morning", "evening"].into_iter().find(|kind| own.contains(kind)).unwrap_or("now").into())
        }
        "weekly-review" => tool("brief", "weekly".into()),
        "session-close" => tool("close_session", json!({"status": "partial"})),
        "heartbeat" | "hermit-routines" | "reflect" => Err("pagu does that by itself"),
        name if name.contains("doctor") => Err("`pagu doctor` takes its place"),
        _ => Err("pagu has no equivalent of its skill. See `pagu cron add --help`"),
    }
}

/// The 7 of `S-007` and of `PROP-007-title-120000`.
fn number(id: &str) -> u32 {
    id.split('-').nth(1).and_then(|number| number.parse().ok()).unwrap_or_default()
}

/// A file with flat front matter, which is not always YAML, and `##` sections.
struct Page {
    fields: HashMap<String, String>,
    sections: HashMap<String, String>,
}

impl Page {
    fn parse(text: &str) -> Self {
        let opened = text.trim_start().strip_prefix("---");
        let (front, body) = opened.and_then(|rest| rest.split_once("\n---")).unwrap_or(("", text));
        let fields = front.lines().filter_map(|line| line.split_once(':')).filter_map(|(key, value)| {
            let value = match value.trim() {
                quoted if quoted.starts_with(['"', '\'']) => {
                    let inner =
                        || quoted[1..].rsplit_once(&quoted[..1]).map_or(&quoted[1..], |(inner, _)| inner).into();
                    serde_json::from_str(quoted).unwrap_or_else(|_| inner())
                }
                bare => Some(bare.split(" #").next()?.trim().to_owned()).filter(|bare| bare != "null")?,
            };
            Some((key.trim().to_lowercase(), value)).filter(|(_, value): &(_, String)| !value.is_empty())
        });
        let body = format!("\n{}\n", without_comments(body));
        let sections = body.split("\n## ").skip(1).map(|section| section.split_once('\n').unwrap_or((section, "")));
        let sections = sections.map(|(heading, text)| (heading.trim().to_lowercase(), text.trim().into()));
        Self { fields: fields.collect(), sections: sections.collect() }
    }

    fn field(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(String::as_str)
    }

    fn time(&self, key: &str, zone: &TimeZone) -> Option<Timestamp> {
        parse_time(self.field(key)?, zone)
    }

    fn section(&self, heading: &str) -> &str {
        self.sections.get(&heading.to_lowercase()).map_or("", String::as_str)
    }

    fn items(&self, heading: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.section(heading).lines().map(|line| line.trim().trim_start_matches("- ")).filter(|line| !line.is_empty())
    }

    /// What pagu keeps as lines of progress.
    fn findings(&self) -> Vec<String> {
        let kinds =
            [("Completed", "Done"), ("Findings", "Found"), ("Blockers", "Blocked"), ("Next Start Point", "Next")];
        kinds
            .into_iter()
            .flat_map(|(heading, label)| self.items(heading).map(move |line| format!("{label}: {line}")))
            .collect()
    }

    fn session(&self, id: &str, started: Timestamp) -> Session {
        let mut session = Session::default();
        (session.id, session.started) = (id.into(), started);
        session.plan = self.items("Plan").map(Into::into).collect();
        session.changed = self.items("Changed").map(|line| line.split('`').nth(1).unwrap_or(line).into()).collect();
        session
    }
}
