//! Monitors: sandboxed commands whose output wakes the crab. The driver runs them, and a step batches what they said.

use std::{convert::Infallible, sync::Mutex, time::Duration};

use jiff::{SignedDuration, Timestamp};
use pagu_config::Span;
use pagu_protocol::{Event, Origin, text};
use pagu_runtime::Scope;
use pagu_sandbox::{Exit, Finished};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{
    Author, Step,
    assignment::{self, Kind},
    check_name, check_room, invalid, missing, rows,
    trial::refused_hosts,
};
use crate::Journal;
use crate::{
    Crab, Result,
    journal::Slot,
    prompt::{data, fill},
};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

const MOST_MONITORS: u32 = 20;
const MOST_TEXT_BYTES: usize = 8_000;
const MOST_LINE_BYTES: usize = 400;
/// The newest lines of a batch are kept, and the rest counted.
const MOST_LINES: usize = 30;
const LINES_COMPARED: usize = 1_000;
/// Lines that follow each other this closely arrive together.
const GATHERING: SignedDuration = SignedDuration::from_secs(2);
const SAVING_EVERY: Duration = Duration::from_millis(500);
const PURPOSE: &str = "monitor";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewMonitor {
    pub name: String,
    pub command: String,
    /// What the crab is to do about the output.
    #[serde(default)]
    pub prompt: String,
    /// A command that ends is started again after this long: 5 minutes when absent.
    pub every: Option<Span>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Monitor {
    #[serde(flatten)]
    pub setup: NewMonitor,
    pub last_line: Option<String>,
    pub last_heard: Option<Timestamp>,
    /// Why its last run failed.
    pub problem: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Heard {
    /// Lines that the crab has not been given, and since when.
    lines: Vec<String>,
    left_out: u64,
    since: Option<Timestamp>,
    last: Option<(Timestamp, String)>,
    /// Digests of the lines of the latest run.
    printed: Vec<u64>,
    problem: Option<String>,
}

/// The output of one run, cut into lines. Those that the run before it printed too are no news.
#[derive(Default)]
struct Ear {
    partial: Vec<u8>,
    earlier: Vec<u64>,
    printed: Vec<u64>,
    news: Vec<String>,
    left_out: u64,
}

impl Ear {
    fn hear(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend(piece.iter().take(MOST_LINE_BYTES.saturating_sub(self.partial.len())));
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.partial)).trim().to_owned();
        if line.is_empty() {
            return;
        }
        // FNV-1a, which stays the same from release to release.
        let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let digest = line.bytes().fold(0xcbf2_9ce4_8422_2325, mix);
        self.printed.push(digest);
        if self.printed.len() > 2 * LINES_COMPARED {
            keep_last(&mut self.printed, LINES_COMPARED);
        }
        match self.earlier.iter().position(|earlier| *earlier == digest) {
            Some(place) => _ = self.earlier.swap_remove(place),
            None => {
                self.news.push(line);
                self.left_out += keep_last(&mut self.news, MOST_LINES);
            }
        }
    }
}

/// Returns how many were dropped.
fn keep_last<T>(items: &mut Vec<T>, most: usize) -> u64 {
    items.drain(..items.len().saturating_sub(most)).len() as u64
}

/// Commands whose output wakes the crab.
#[derive(Clone, Copy)]
pub struct Monitors<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl NewMonitor {
    pub(super) fn check(&self) -> Result<()> {
        check_name("monitor", &self.name)?;
        if self.command.trim().is_empty() || self.command.len() + self.prompt.len() > MOST_TEXT_BYTES {
            return invalid(format!("a monitor needs a command, of at most {MOST_TEXT_BYTES} bytes with its prompt"));
        }
        if self.every.is_some_and(|every| every.0 < Duration::from_secs(1)) {
            return invalid("a monitor starts again after a second or more");
        }
        Ok(())
    }
}

impl Monitors<'_> {
    /// Adds a monitor, or replaces the one of that name.
    pub fn save(&self, mut monitor: NewMonitor) -> Result<()> {
        monitor.check()?;
        monitor.every.get_or_insert(Span::seconds(300));
        self.journal.change(|tx| {
            // It goes on running, so what it has heard would not be heard again.
            if all(tx)?.iter().any(|(known, _)| *known == monitor) {
                return Ok(());
            }
            tx.execute("DELETE FROM monitors WHERE name = ?", [&monitor.name])?;
            check_room(tx, "monitors", MOST_MONITORS, "monitors")?;
            tx.execute("INSERT INTO monitors VALUES (?, ?, '{}')", (&monitor.name, serde_json::to_string(&monitor)?))?;
            self.journal.log(Event::Notice { text: format!("the monitor `{}` was saved", monitor.name) })
        })
    }

    /// Saves it in the place of `old` or, with none, as a new one. No other monitor is overwritten.
    pub fn save_in_place_of(&self, old: Option<&str>, monitor: NewMonitor) -> Result<()> {
        self.journal.change(|tx| {
            let exists = tx.prepare_cached("SELECT 1 FROM monitors WHERE name = ?")?.exists([&monitor.name])?;
            let is_renamed = super::check_free("monitor", &monitor.name, old, exists)?;
            old.filter(|_| is_renamed).map_or(Ok(()), |old| self.remove(old))?;
            self.save(monitor)
        })
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        self.journal.change(|tx| match tx.execute("DELETE FROM monitors WHERE name = ?", [name])? {
            0 => Err(missing("monitor", name)),
            _ => self.journal.log(Event::Notice { text: format!("the monitor `{name}` was removed") }),
        })
    }

    pub fn list(&self) -> Result<Vec<Monitor>> {
        let monitors = self.db.read(all)?.into_iter().map(|(setup, heard)| {
            let (last_heard, last_line) = heard.last.unzip();
            Monitor { setup, last_line, last_heard, problem: heard.problem }
        });
        Ok(monitors.collect())
    }

    /// The monitors that the driver should have running now.
    pub(crate) fn wanted(&self) -> Result<Vec<NewMonitor>> {
        let may_run = !self.crab.is_paused()? && !self.config.agent.dry_run;
        Ok(self.list()?.into_iter().filter(|_| may_run).map(|monitor| monitor.setup).collect())
    }

    /// Keeps a monitor's command going. Dropping the future kills it.
    pub(crate) async fn keep_running(self, monitor: NewMonitor) -> Infallible {
        loop {
            let problem = self.watch_once(&monitor).await.err().map(|error| error.to_string());
            let noted = self.note(&monitor.name, |heard| {
                if let (None, Some(problem)) = (&heard.problem, &problem) {
                    self.crab.assignments().tell_owner(&format!("The monitor `{}` failed: {problem}", monitor.name))?;
                }
                heard.problem = problem;
                Ok(())
            });
            noted.unwrap_or_else(|error| tracing::error!("the monitor {} cannot be recorded: {error}", monitor.name));
            self.clock.sleep(monitor.every.map_or(SAVING_EVERY, |every| every.0)).await;
        }
    }

    /// The scope in which its command runs, unless the owner's settings forbid that.
    pub(super) async fn scope_of(&self, monitor: &NewMonitor) -> Result<Scope> {
        let step = Step { tool: "execute".into(), args: serde_json::json!({"command": monitor.command}) };
        let scope = self.crab.scope(&format!("monitor {}", monitor.name), &Origin::Monitor, false)?;
        self.crab.actions().job_tools(scope.clone(), Author::Owner).await.permit(&step).await.or_else(invalid)?;
        Ok(scope)
    }

    async fn watch_once(&self, monitor: &NewMonitor) -> Result<()> {
        let scope = self.scope_of(monitor).await?;
        // What it printed would be of the sandbox, and read as news of the server.
        self.advice(&self.unlisted_ports(&monitor.command)).map_or(Ok(()), invalid)?;
        let earlier = self.note(&monitor.name, |heard| Ok(heard.printed.clone()))?;
        let (ear, spoke) = (Mutex::new(Ear { earlier, ..Ear::default() }), Notify::new());
        let ear = || ear.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let on_output = |bytes: &[u8]| {
            ear().hear(bytes);
            spoke.notify_one();
        };
        let saving = async {
            loop {
                spoke.notified().await;
                tokio::time::sleep(SAVING_EVERY).await;
                if let Err(error) = self.pass_on(&monitor.name, &mut ear()) {
                    return error;
                }
            }
        };
        let finished = tokio::select! {
            finished = scope.files().follow(&monitor.command, &on_output) => finished?,
            error = saving => return Err(error),
        };
        let mut ear = ear();
        ear.end_line();
        ear.earlier.clear();
        self.advice(&refused_hosts(&finished.notes)).map_or(Ok(()), invalid)?;
        self.pass_on(&monitor.name, &mut ear)?;
        failure(&finished).map_or(Ok(()), invalid)
    }

    fn pass_on(&self, name: &str, ear: &mut Ear) -> Result<()> {
        let is_first = self.note(name, |heard| {
            // Until the run is over, it may yet print the rest of the earlier lines.
            heard.printed = [&ear.earlier[..], &ear.printed].concat();
            keep_last(&mut heard.printed, LINES_COMPARED);
            let Some(last) = ear.news.last() else { return Ok(false) };
            heard.last = Some((self.clock.now(), last.clone()));
            heard.lines.append(&mut ear.news);
            heard.left_out += std::mem::take(&mut ear.left_out) + keep_last(&mut heard.lines, MOST_LINES);
            let is_first = heard.since.is_none();
            heard.since.get_or_insert(self.clock.now());
            Ok(is_first)
        })?;
        if is_first {
            self.journal.ring();
        }
        Ok(())
    }

    fn note<T>(&self, name: &str, change: impl FnOnce(&mut Heard) -> Result<T>) -> Result<T> {
        self.db.write(|tx| {
            let heard = rows(tx, "SELECT heard FROM monitors WHERE name = ?", [name])?.pop();
            let mut heard: Heard = heard.unwrap_or_default();
            let value = change(&mut heard)?;
            tx.execute("UPDATE monitors SET heard = ? WHERE name = ?", (serde_json::to_string(&heard)?, name))?;
            Ok(value)
        })
    }

    /// Hands what all monitors have said to the model as one batch, or says when it will.
    pub(crate) fn tick(&self) -> Result<Option<Timestamp>> {
        let Some(since) = self.db.read(all)?.iter().filter_map(|(_, heard)| heard.since).min() else { return Ok(None) };
        let (last, now): (Timestamp, _) = (self.db.read(|tx| Slot::MonitorsHeard.get(tx))?, self.clock.now());
        let rested = if last > now { now } else { last + self.config.rhythm.monitor_gap.0 };
        let due = rested.max(since.min(now) + GATHERING);
        // The end of the batch before this one brings another step.
        if due > now || self.db.read(|tx| assignment::is_waiting(tx, PURPOSE))? {
            return Ok(Some(due).filter(|due| *due > now));
        }
        self.journal.commit(|tx| {
            let mut reports = Vec::new();
            for (monitor, _) in all(tx)?.into_iter().filter(|(_, heard)| heard.since.is_some()) {
                let (lines, left_out) = self.note(&monitor.name, |heard| {
                    heard.since = None;
                    Ok((std::mem::take(&mut heard.lines), std::mem::take(&mut heard.left_out)))
                })?;
                let cut = if left_out > 0 { format!("[{left_out} earlier lines left out]\n") } else { String::new() };
                let output = data(&format!("monitor {}", monitor.name), &(cut + &lines.join("\n")));
                reports.push(format!("{}\n{output}", monitor.prompt).trim().to_owned());
            }
            let prompt = fill(include_str!("../../prompts/monitors.md"), &[("reports", reports.join("\n\n"))]);
            assignment::add(tx, &prompt, PURPOSE, None, Kind::Other, Origin::Monitor)?;
            Slot::MonitorsHeard.set(tx, &now).map(|()| None)
        })
    }
}

fn all(tx: &Connection) -> Result<Vec<(NewMonitor, Heard)>> {
    rows(tx, "SELECT '[' || data || ',' || heard || ']' FROM monitors ORDER BY name", [])
}

pub(super) fn failure(finished: &Finished) -> Option<String> {
    let last = text::one_line(finished.output.trim().lines().last().unwrap_or_default(), 200);
    match finished.exit {
        // 1 is how grep, diff and test say no. A trial alone has a time limit.
        Exit::Code(0 | 1) | Exit::TimedOut => None,
        Exit::Code(code) => Some(format!("exit code {code}. {last}")),
        Exit::Signal(_) => Some(format!("it was killed. {last}")),
    }
}
